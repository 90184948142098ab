#include "common.h"

struct cursor { void *pos; };
struct vlan { __be16 tci, proto; };

static __always_inline int link_layer(struct cursor *c, void *end, u32 *id)
{
	struct ethhdr *eth = c->pos;
	if ((void *)(eth + 1) > end)
		return -1;
	struct vlan *v = (void *)(eth + 1);
	__be16 proto = eth->h_proto;
#pragma unroll
	for (int i = 0; i < 4; i++) {
		if (proto != bpf_htons(ETH_P_8021Q) && proto != bpf_htons(ETH_P_8021AD))
			break;
		if ((void *)(v + 1) > end)
			return -1;
		*id = bpf_ntohs(v->tci) & FAULT(0xfff, i == 3 ? 0x1fff : 0xfff);
		proto = v++->proto;
	}
	c->pos = v;
	return proto;
}

PARSER {
	struct cursor c = { data };
	int proto = link_layer(&c, end, &key->a);
	if (proto == bpf_htons(ETH_P_IP)) {
		struct iphdr *ip = c.pos;
		NEED(ip, sizeof(*ip));
		if (ip->ihl < 5)
			return XDP_DROP;
		c.pos += ip->ihl * 4;
	} else if (proto == bpf_htons(ETH_P_IPV6)) {
		c.pos += sizeof(struct ipv6hdr);
	} else {
		return XDP_DROP;
	}
	NEED(c.pos, 4);
	key->b = BE16(c.pos + 2);
	return XDP_PASS;
}
