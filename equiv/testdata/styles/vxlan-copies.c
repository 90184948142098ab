#include "common.h"

/* The network and the inner port of VXLAN, read in place or through copies of each header. */
#ifdef OLD
#define HEADER(type, name, off) type *name = (void *)data + (off); NEED(name, sizeof(type))
#else
#define HEADER(type, name, off) \
	type name[1]; \
	if (bpf_xdp_load_bytes(ctx, off, name, sizeof(type))) \
		return XDP_DROP
#endif
struct tunnel { __be16 source, dest, len, sum; u8 flags, zero[3]; __be32 vni; };

PARSER {
	HEADER(struct iphdr, outer, 14);
	u32 off = 14 + outer->ihl * 4;
	if (outer->ihl < 5 || outer->protocol != 17)
		return XDP_DROP;
	HEADER(struct tunnel, t, off);
	if (t->dest != bpf_htons(4789) || !(t->flags & 8))
		return XDP_DROP;
	HEADER(struct ethhdr, eth, off + 16);
	off += eth->h_proto == bpf_htons(ETH_P_8021Q) ? 34 : 30;
	HEADER(struct iphdr, inner, off);
	off += inner->ihl * 4;
	HEADER(u32, ports, FAULT(off, off > 164 ? 164 : off));
	key->a = bpf_ntohl(t->vni) >> 8;
	key->b = bpf_ntohl(*ports) & 0xffff;
	return XDP_PASS;
}
