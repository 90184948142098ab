/* DHCP snooping. Reference: dhcp.p4. */
#include <linux/types.h>

struct key { __u32 xid, requested; __u8 message; };

#include "front.h"

struct bootp { __be32 op, xid; __u8 rest[228]; __be32 magic; };

SEC("xdp")
int dhcp(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct udp *udp = front(ctx, end, 17);

	if (!udp)
		return XDP_DROP;

	struct bootp *bootp = (void *)(udp + 1);
	__u8 *p = (void *)(bootp + 1);

	if ((void *)p > end || (udp->dport != bpf_htons(67) && udp->dport != bpf_htons(68)))
		return XDP_DROP;
	if (bootp->magic != bpf_htonl(0x63825363))
		return XDP_DROP;
	key->xid = bpf_ntohl(bootp->xid);
	key->requested = 0;
	key->message = 0;
	for (int i = 0; i < 12; i++) {
		if ((void *)(p + 1) > end)
			return XDP_DROP;

		__u8 code = p[0];

		if (code == 255)
			return XDP_PASS;
		if (code == 0) {
			p++;
			continue;
		}
		/* The length, and at least the end option after it. */
		if ((void *)(p + 3) > end)
			return XDP_DROP;

		__u8 len = p[1];

		if (code == 53 && len == 1) {
			key->message = p[2];
		} else if (code == 50 && len == 4) {
			if ((void *)(p + 6) > end)
				return XDP_DROP;
			key->requested = bpf_ntohl(*(__be32 *)(p + 2));
		}
		p += 2 + len;
	}
	return XDP_DROP;
}
