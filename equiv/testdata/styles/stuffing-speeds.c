#include "common.h"

PARSER {
	u8 *p = data + 46;
	u64 n = 0;
	NEED(p, 36);
#pragma nounroll
	while (n < 32 && *(u32 *)(p + n) == ~0u)
		n += 4;
#pragma nounroll
	while (n < FAULT(33, 32) && p[n] == 0xff)
		n++;
	if (n > 32)
		return XDP_DROP;
	key->a = n;
	key->b = p[n];
	return XDP_PASS;
}
