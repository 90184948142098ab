#include "common.h"

/* CRC-32 of the destination address, as multicast filters use it. */
PARSER {
	u32 crc = ~0u;
	NEED(data, 14);
	for (int i = 0; i < 6; i++) {
#ifdef OLD
		u8 byte = data[i];
		for (int bit = 0; bit < 8; bit++, byte >>= 1)
			crc = crc >> 1 ^ ((crc ^ byte) & 1) * 0xedb88320;
#else
		crc ^= FAULT(data[i], i == 5 ? (u32)(signed char)data[i] : data[i]);
#pragma unroll
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
#endif
	}
	key->a = ~crc;
	return XDP_PASS;
}
