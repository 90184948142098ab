/* What an LLDP neighbour says of itself. Reference: lldp.p4. */
#include <linux/types.h>

struct key { __u16 ttl, enabled, vlan; };

#include "front.h"

#define TLV(kind, len) ((kind) << 9 | (len))

SEC("xdp")
int lldp(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct eth *eth = (void *)(long)ctx->data;
	__be16 *p = (void *)(eth + 1);

	if ((void *)p > end || eth->type != bpf_htons(0x88cc))
		return XDP_DROP;
	*key = (struct key){};
	for (int i = 0; i < 12; i++) {
		if ((void *)(p + 1) > end)
			return XDP_DROP;

		__u16 tlv = bpf_ntohs(*p++);

		if (tlv >> 9 == 0)
			return XDP_PASS;
		if (tlv == TLV(3, 2)) {
			if ((void *)(p + 1) > end)
				return XDP_DROP;
			key->ttl = bpf_ntohs(p[0]);
		} else if (tlv == TLV(7, 4)) {
			if ((void *)(p + 2) > end)
				return XDP_DROP;
			key->enabled = bpf_ntohs(p[1]);
		} else if (tlv == TLV(127, 6)) {
			if ((void *)(p + 3) > end)
				return XDP_DROP;
			if (*(__be32 *)p == bpf_htonl(0x0080c201))
				key->vlan = bpf_ntohs(p[2]);
		}
		p = (void *)p + (tlv & 0x1ff);
	}
	return XDP_DROP;
}
