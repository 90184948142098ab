/* A case with NAME.p4 equals that spec; any other equals itself built with -DOLD. -DBUG plants a fault. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;

struct key { u32 a, b; };
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct key);
} record SEC(".maps");
char LICENSE[] SEC("license") = "GPL";

#ifdef BUG
#define FAULT(right, wrong) (wrong)
#else
#define FAULT(right, wrong) (right)
#endif
#define OPAQUE(x) asm volatile("" : "+r"(x))
#define NEED(p, n) do { if ((u8 *)(p) + (n) > end) return XDP_DROP; } while (0)
#define BE16(p) bpf_ntohs(*(u16 *)(p))
#define BE32(p) bpf_ntohl(*(u32 *)(p))

static __always_inline int parse(struct xdp_md *ctx, u8 *data, u8 *end, struct key *key);

SEC("xdp") int entry(struct xdp_md *ctx)
{
	u32 zero = 0;
	struct key *key = bpf_map_lookup_elem(&record, &zero);

	if (!key)
		return XDP_ABORTED;
	key->a = key->b = 0;
	return parse(ctx, (u8 *)(long)ctx->data, (u8 *)(long)ctx->data_end, key);
}
#define PARSER static __always_inline int parse(struct xdp_md *ctx, u8 *data, u8 *end, struct key *key)
