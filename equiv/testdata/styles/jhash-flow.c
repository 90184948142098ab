#include "common.h"

static __always_inline u32 rol(u32 x, u32 n) { return x << n | x >> (-n & 31); }
#define STEP(x, y, n) x ^= y, x -= rol(y, n)

PARSER {
	NEED(data, 38);
	u32 seed = 0xdeadbeef + (3 << 2), ports = BE32(data + 34);
	u32 a = BE32(data + 26) + seed, b = BE32(data + 30) + seed;
	u32 c = FAULT(ports + seed, __builtin_elementwise_max(ports + seed, 1u));
	STEP(c, b, 14); STEP(a, c, 11); STEP(b, a, 25); STEP(c, b, 16);
	STEP(a, c, 4); STEP(b, a, 14); STEP(c, b, 24);
	key->a = c;
	key->b = c % 1024;
	return XDP_PASS;
}
