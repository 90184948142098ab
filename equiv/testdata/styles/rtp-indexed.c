#include "common.h"

PARSER {
	u32 *rtp = (u32 *)(data + 42);
	NEED(rtp, 12);
	u8 first = data[42];
	u32 *last = &rtp[2 + (first & 15)];
	if (first >> 6 != 2)
		return XDP_DROP;
	NEED(last, 5);
	if (first & 15)
		key->a = bpf_ntohl(*last);
	u8 *p = (u8 *)(last + 1);
	if (first & 16 && FAULT(1, (first & 15) != 15)) {
		NEED(p, 4);
		if (p[2] || p[3] > 63)
			return XDP_DROP;
		p += 4 + 4 * p[3];
		NEED(p, 1);
	}
	key->b = *p;
	return XDP_PASS;
}
