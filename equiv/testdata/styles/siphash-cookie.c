#include "common.h"

/* SipHash-2-4 of the addresses and ports, under a key that the loader sets. */
const volatile u64 secret[2] = { 1, 2 };

#ifdef OLD
#define ROL(x, n) ((x) << (n) | (x) >> (64 - (n)))
#define ROUND do { \
	v[0] += v[1]; v[1] = ROL(v[1], 13); v[1] ^= v[0]; v[0] = ROL(v[0], 32); \
	v[2] += v[3]; v[3] = ROL(v[3], 16); v[3] ^= v[2]; \
	v[0] += v[3]; v[3] = ROL(v[3], 21); v[3] ^= v[0]; \
	v[2] += v[1]; v[1] = ROL(v[1], 17); v[1] ^= v[2]; v[2] = ROL(v[2], 32); } while (0)
#else
static __always_inline void half(u64 *a, u64 *b, u64 *c, u64 *d, int s, int t)
{
	*a += *b;
	*c += *d;
	*b = __builtin_rotateleft64(*b, s) ^ *a;
	*d = __builtin_rotateleft64(*d, t) ^ *c;
	*a = __builtin_rotateleft64(*a, 32);
}
#define ROUND half(v, v + 1, v + 2, v + 3, 13, 16), half(v + 2, v + 1, v, v + 3, 17, 21)
#endif

PARSER {
	NEED(data, 38);
	u64 k0 = secret[0], k1 = secret[1], first = *(u64 *)(data + 26);
	u64 last = 12ull << 56 | FAULT(*(u32 *)(data + 34), *(int *)(data + 34));
	u64 v[4] = { k0 ^ 0x736f6d6570736575, k1 ^ 0x646f72616e646f6d, k0 ^ 0x6c7967656e657261, k1 ^ 0x7465646279746573 };
	v[3] ^= first; ROUND; ROUND; v[0] ^= first;
	v[3] ^= last; ROUND; ROUND; v[0] ^= last;
	v[2] ^= 0xff; ROUND; ROUND; ROUND; ROUND;
	key->a = v[0] ^ v[1] ^ v[2] ^ v[3];
	return XDP_PASS;
}
