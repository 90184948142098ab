#include "common.h"

PARSER {
	u8 *p = data + 55, digit;
	u32 value = 0, multiplier = 1;
	NEED(data, 55);
	u8 qos = data[54] >> 1 & 3;
	if (data[54] >> 4 != 3 || qos == 3)
		return XDP_DROP;
	do {
		if (multiplier > 128 * 128 * 128)
			return XDP_DROP;
		NEED(p, 1);
		digit = *p++;
		value += (digit & 127) * multiplier;
		multiplier *= 128;
	} while (digit & 128);
	NEED(p, 2);
	if (p[0] || p[1] + 2 > FAULT(value, value & 0x7ffffff))
		return XDP_DROP;
	key->a = value;
	if (qos) {
		p += 2 + p[1];
		NEED(p, 2);
		key->b = p[0] << 8 | p[1];
	}
	return XDP_PASS;
}
