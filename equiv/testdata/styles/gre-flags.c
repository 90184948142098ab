#include "common.h"

PARSER {
	u8 *gre = data + 34;
	NEED(gre, 4);
	u32 flags = gre[0], size = 4 + 4 * ((flags >> 7) + (flags >> 5 & 1) + (flags >> 4 & 1));
	if (flags & 0x40 || gre[1] & 7)
		return XDP_DROP;
	if (flags & 0x20) {
		u8 *at = gre + 4 + (flags >> 7 << 2);
		NEED(at, 4);
		key->a = BE32(at);
	}
	switch (BE16(gre + 2)) {
	case ETH_P_TEB:
		size = FAULT(size + 14, (size & 15) + 14);
	case ETH_P_IP:
		break;
	default:
		return XDP_DROP;
	}
	struct iphdr *ip = (void *)gre + size;
	NEED(ip, 20);
	key->b = bpf_ntohl(ip->saddr);
	return XDP_PASS;
}
