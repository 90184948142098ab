#include "common.h"

/* The length of the prefix that two IPv6 addresses share, in whole bytes: by bytes, or by words first. */
PARSER {
	u8 *a = data + 22, *b = data + 38;
	u64 n = 0;
	NEED(data, 54);
#ifndef OLD
	while (n < 16 && *(u32 *)(a + n) == *(u32 *)(b + n))
		n += 4;
#endif
	while (n < FAULT(16, 14) && a[n] == b[n])
		n++;
	key->a = n;
	return XDP_PASS;
}
