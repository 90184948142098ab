/* What a label switch balances on. Reference: mpls.p4. */
#include <linux/types.h>

struct key { __u32 top, bottom, flow; __u8 depth, payload; };

#include "front.h"

SEC("xdp")
int mpls(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct eth *eth = (void *)(long)ctx->data;
	__be32 *label = (void *)(eth + 1);
	__u8 depth = 1;

	if ((void *)(label + 1) > end || (eth->type != bpf_htons(0x8847) && eth->type != bpf_htons(0x8848)))
		return XDP_DROP;
	key->top = bpf_ntohl(*label) >> 12;
#pragma unroll
	for (; depth < 6 && !(*label & bpf_htonl(0x100)); depth++) {
		label++;
		if ((void *)(label + 1) > end)
			return XDP_DROP;
	}

	__u8 *p = (void *)(label + 1);

	/* A control word and an Ethernet header are the least that can follow. */
	if (!(*label & bpf_htonl(0x100)) || (void *)(p + 18) > end)
		return XDP_DROP;
	key->bottom = bpf_ntohl(*label) >> 12;
	key->depth = depth;
	key->payload = *p >> 4;
	switch (*p >> 4) {
	case 4: {
		struct ipv4 *ip = (void *)p;

		if ((void *)(ip + 1) > end)
			return XDP_DROP;
		key->flow = bpf_ntohl(ip->src ^ ip->dst);
		return XDP_PASS;
	}
	case 6: {
		struct ipv6 *ip = (void *)p;

		if ((void *)(ip + 1) > end)
			return XDP_DROP;
		key->flow = bpf_ntohl(ip->ver_flow) & 0xfffff;
		return XDP_PASS;
	}
	case 0:
		key->flow = bpf_ntohl(*(__be32 *)(p + 12));
		return XDP_PASS;
	}
	return XDP_DROP;
}
