/* What front.p4 is to the specs. Define struct key before including this. */
#include <linux/bpf.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

struct eth { __u8 dst[6], src[6]; __be16 type; };
struct ipv4 {
	__u8 ver_ihl, tos;
	__be16 len, id, frag;
	__u8 ttl, proto;
	__be16 csum;
	__be32 src, dst;
};
struct ipv6 {
	__be32 ver_flow;
	__be16 len;
	__u8 next, hops;
	__u64 src[2], dst[2];
};
struct udp { __be16 sport, dport, len, csum; };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct key);
} record SEC(".maps");

static __always_inline struct key *find_key(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&record, &zero);
}

/* Gives what follows IPv4, or NULL. The caller checks that it is there. */
static __always_inline void *front(struct xdp_md *ctx, void *end, __u8 proto)
{
	struct eth *eth = (void *)(long)ctx->data;
	struct ipv4 *ip = (void *)(eth + 1);

	if ((void *)(ip + 1) > end || eth->type != bpf_htons(0x0800))
		return NULL;
	if (ip->ver_ihl < 0x45 || ip->ver_ihl > 0x4f || ip->proto != proto || ip->frag & bpf_htons(0x1fff))
		return NULL;
	return (void *)ip + (ip->ver_ihl & 0x0f) * 4;
}
