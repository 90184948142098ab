#include "common.h"

#define BYTE() ({ OPAQUE(p); NEED(p, 1); *p++; })
#define SKIP(count, most) do { u64 n = (count); OPAQUE(n); if (n > (most)) return XDP_DROP; p += n; } while (0)
#define VARINT(most) ({ \
	u32 v = BYTE(), size = 1 << (v >> 6); \
	if (size > (most)) \
		return XDP_DROP; \
	v &= 63; \
	_Pragma("unroll") for (u32 i = 1; i < (most) && i < size; i++) \
		v = v << 8 | BYTE(); \
	v; })

PARSER {
	u8 *p = data + 47;
	NEED(data, 47);
	if ((data[42] & 0xf0) != 0xc0 || BE32(data + 43) != 1)
		return XDP_DROP;
	SKIP(BYTE(), 20);
	SKIP(BYTE(), 20);
	SKIP(key->a = VARINT(2), FAULT(512, 511));
	key->b = VARINT(4);
	return XDP_PASS;
}
