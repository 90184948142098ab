/* Where an SRv6 packet goes next. Reference: srv6.p4. */
#include <linux/types.h>

struct key { __u8 next[16] __attribute__((aligned(8))); __u32 flow; __u16 tag; __u8 left, payload; };

#include "front.h"

struct routing { __u8 next, len, kind, left, last, flags; __be16 tag; };

SEC("xdp")
int srv6(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct eth *eth = (void *)(long)ctx->data;
	struct ipv6 *ip = (void *)(eth + 1);
	struct routing *routing = (void *)(ip + 1);

	if ((void *)routing > end || eth->type != bpf_htons(0x86dd) || *(__u8 *)ip >> 4 != 6)
		return XDP_DROP;

	__u64 *next = ip->dst;

	key->flow = bpf_ntohl(ip->ver_flow) & 0xfffff;
	if (ip->next == 43) {
		if ((void *)(routing + 1) > end)
			return XDP_DROP;

		__u64 left = routing->left, last = routing->last;

		if (routing->kind != 4 || last >= 16 || left > last + 1 || routing->len < 2 * last + 2)
			return XDP_DROP;
		key->tag = bpf_ntohs(routing->tag);
		key->left = left;
		key->payload = routing->next;
		if (left) {
			next = (void *)(routing + 1) + (left - 1) * 16;
			if ((void *)(next + 2) > end)
				return XDP_DROP;
		}
	} else {
		key->tag = 0;
		key->left = 0;
		key->payload = ip->next;
	}
	((__u64 *)key->next)[0] = next[0];
	((__u64 *)key->next)[1] = next[1];
	return XDP_PASS;
}
