/* The subscriber of an L2TP data message. Reference: l2tp.p4. */
#include <linux/types.h>

struct key { __u32 subscriber; __u16 tunnel, session, protocol; };

#include "front.h"

enum { CONTROL = 0x8000, LENGTH = 0x4000, SEQUENCE = 0x0800, OFFSET = 0x0200, VERSION = 0x000f };

SEC("xdp")
int l2tp(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct udp *udp = front(ctx, end, 17);

	if (!udp)
		return XDP_DROP;

	__be16 *p = (void *)(udp + 1);

	/* The flags, both ids, and one more field whatever they say. */
	if ((void *)(p + 4) > end || udp->dport != bpf_htons(1701))
		return XDP_DROP;

	__be16 flags = *p++;

	if ((flags & bpf_htons(CONTROL | VERSION)) != bpf_htons(2))
		return XDP_DROP;
	if (flags & bpf_htons(LENGTH))
		p++;
	key->tunnel = bpf_ntohs(p[0]);
	key->session = bpf_ntohs(p[1]);
	p += flags & bpf_htons(SEQUENCE) ? 4 : 2;
	if (flags & bpf_htons(OFFSET)) {
		if ((void *)(p + 1) > end)
			return XDP_DROP;

		__u64 offset = bpf_ntohs(*p);

		barrier_var(offset);
		if (offset > 64)
			return XDP_DROP;
		p = (void *)(p + 1) + offset;
	}
	if ((void *)(p + 1) > end)
		return XDP_DROP;
	if (*p == bpf_htons(0xff03)) {
		p++;
		if ((void *)(p + 1) > end)
			return XDP_DROP;
	}

	__u16 protocol = bpf_ntohs(*p++);

	key->protocol = protocol;
	if (protocol == 0x0021) {
		struct ipv4 *ip = (void *)p;

		if ((void *)(ip + 1) > end)
			return XDP_DROP;
		key->subscriber = bpf_ntohl(ip->src);
	} else if (protocol == 0x0057) {
		struct ipv6 *ip = (void *)p;

		if ((void *)(ip + 1) > end)
			return XDP_DROP;
		key->subscriber = bpf_ntohl(((__be32 *)ip->src)[1]);
	} else if (protocol & 0x8000) {
		key->subscriber = 0;
	} else {
		return XDP_DROP;
	}
	return XDP_PASS;
}
