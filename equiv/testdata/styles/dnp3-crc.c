#include "common.h"

PARSER {
	u8 *link = data + 54;
	u16 crc = 0;
	NEED(link, 10);
	if (link[0] != 5 || link[1] != 0x64)
		return XDP_DROP;
	for (int i = 0; i < 8; i++) {
		crc ^= FAULT(link[i], i == 7 ? link[i] & 127 : link[i]);
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (0xa6bc & -(crc & 1));
	}
	key->a = link[3];
	return (u16)~crc == *(u16 *)(link + 8) ? XDP_PASS : XDP_DROP;
}
