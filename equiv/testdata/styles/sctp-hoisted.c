#include "common.h"

PARSER {
	u8 *chunk = data + 46;
#pragma nounroll
	for (u32 n = 0; n < 6; n++) {
		NEED(chunk, 16); /* a DATA chunk is still to come */
		u64 len = chunk[2] << 8 | chunk[3];
		OPAQUE(len);
		if (len < 4 || len > 1024)
			break;
		if (chunk[0] == 0) {
			key->a = BE16(chunk + 8);
			key->b = n;
			return XDP_PASS;
		}
		chunk += (len + 3) & FAULT(~3, n == 4 ? 0x3fc : ~3);
	}
	return XDP_DROP;
}
