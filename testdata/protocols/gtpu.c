/* The tunnel and the user of a GTP-U packet. Reference: gtpu.p4. */
#include <linux/types.h>

struct key { __u32 teid, user; __u8 qfi, proto; };

#include "front.h"

struct gtp { __u8 flags, message; __be16 len; __be32 teid; };

SEC("xdp")
int gtpu(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct udp *udp = front(ctx, end, 17);

	if (!udp)
		return XDP_DROP;

	struct gtp *gtp = (void *)(udp + 1);
	__u8 *p = (void *)(gtp + 1);
	__u8 qfi = 0;

	if ((void *)p > end || udp->dport != bpf_htons(2152) || (gtp->flags & 0xf0) != 0x30 || gtp->message != 255)
		return XDP_DROP;
	if (gtp->flags & 7) {
		if ((void *)(p + 4) > end)
			return XDP_DROP;

		__u8 next = gtp->flags & 4 ? p[3] : 0;

		p += 4;
#pragma unroll
		for (int i = 0; i < 3 && next; i++) {
			if ((void *)(p + 4) > end || !p[0])
				return XDP_DROP;
			if (next == 0x85)
				qfi = p[2] & 0x3f;
			p += p[0] * 4 - 1;
			if ((void *)(p + 1) > end)
				return XDP_DROP;
			next = *p++;
		}
		if (next)
			return XDP_DROP;
	}

	struct ipv4 *inner = (void *)p;

	if ((void *)(inner + 1) > end || inner->ver_ihl >> 4 != 4)
		return XDP_DROP;
	key->teid = bpf_ntohl(gtp->teid);
	key->user = bpf_ntohl(inner->src);
	key->qfi = qfi;
	key->proto = inner->proto;
	return XDP_PASS;
}
