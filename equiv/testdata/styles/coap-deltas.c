#include "common.h"

static __always_inline int extended(u8 **p, u8 *end, int nibble)
{
	if (nibble < 13)
		return nibble;
	if (nibble > 13 || *p + 1 > end)
		return -1;
	return 13 + *(*p)++;
}

PARSER {
	NEED(data, 46);
	u32 token = data[42] & 15, number = 0;
	u8 *p = data + 46 + token;
	if (token > 8)
		return XDP_DROP;
	for (int i = 0; i <= 5; i++) {
		NEED(p, 1);
		u8 head = *p++;
		if (head == 0xff) {
			key->b = number;
			return XDP_PASS;
		}
		int delta = extended(&p, end, head >> 4), len = extended(&p, end, head & 15);
		if (delta < 0 || len < 0)
			break;
		number += delta;
		if (FAULT(number, number & 1023) == 11)
			key->a++;
		p += len;
	}
	return XDP_DROP;
}
