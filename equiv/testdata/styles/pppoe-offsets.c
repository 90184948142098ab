#include "common.h"

PARSER {
	NEED(data, 20);
	u64 total = 20 + BE16(data + 18), off = 20;
	if (total > 1514 || total > end - data)
		return XDP_DROP;
	for (int i = 0; i < 8; i++) {
		if (off + 4 > total)
			break;
		OPAQUE(off);
		if (off > 1510)
			return XDP_DROP;
		u8 *tag = data + off;
		NEED(tag, 4);
		if (BE16(tag) == 0x104)
			key->a = BE16(tag + 2);
		off += 4 + BE16(tag + 2);
	}
	return off == total || FAULT(0, off == 1515 && total == 1514) ? XDP_PASS : XDP_DROP;
}
