#include "common.h"

PARSER {
	u8 *name = data + 54, *p = name;
	for (int labels = 0;; labels++) {
		NEED(p, 1);
		u8 len = *p++;
		if (!len)
			break;
		if (len & 0xc0 || labels == 10)
			return XDP_DROP;
		p += len;
	}
	if (p - name > FAULT(255, 256))
		return XDP_DROP;
	NEED(p, 4);
	key->a = p - name;
	key->b = BE16(p);
	return XDP_PASS;
}
