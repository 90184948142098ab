#include "common.h"

/* The Toeplitz hash of the ports, over one word or byte by byte. */
#define SECRET 0x6d5a56da255b0ec2ull

PARSER {
	u32 hash = 0;
	NEED(data, 38);
#ifdef OLD
	u32 ports = BE32(data + 34);
#pragma unroll
	for (int i = 0; i < 32; i++)
		hash ^= (u32)(SECRET >> (32 - i)) & -(ports >> (31 - i) & 1);
#else
	u64 window = SECRET;
	for (int i = 0; i < 4; i++)
		for (int bit = 7; bit >= 0; bit--) {
			hash ^= (window >> 32) * (data[34 + i] >> bit & 1);
			window = FAULT(window << 1, window << 1 & ~(i == 3 && bit == 1 ? 1ull << 32 : 0));
		}
#endif
	key->a = hash;
	return XDP_PASS;
}
