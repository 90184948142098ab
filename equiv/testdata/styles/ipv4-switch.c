#include "common.h"

PARSER {
	struct iphdr *ip = (void *)data + 14;
	NEED(ip, 20);
	u8 *p = (u8 *)(ip + 1), *stop = (u8 *)ip + ip->ihl * 4;
	if (ip->ihl < 5)
		return XDP_DROP;
	for (int n = 1; n <= 12 && p < stop; n++) {
		NEED(p, 1);
		key->b = n;
		switch (*p) {
		case 0:
			return XDP_PASS;
		case 1:
			p++;
			break;
		case 131:
		case 137:
			return FAULT(XDP_DROP, stop - p == 3 && n > 9 ? XDP_PASS : XDP_DROP);
		case 148:
			NEED(p, 4);
			if (p[1] != 4)
				return XDP_DROP;
			key->a = BE16(p + 2);
		default:
			NEED(p, 2);
			if (p[1] < 2)
				return XDP_DROP;
			p += p[1];
			if (p > stop || p > end)
				return XDP_DROP;
		}
	}
	return XDP_PASS;
}
