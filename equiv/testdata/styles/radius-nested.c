#include "common.h"

PARSER {
	u8 *attr = data + 62;
	for (int i = 0; i < 4; i++) {
		NEED(attr, 2);
		u32 len = attr[1], used = 6;
		if (len < 2)
			return XDP_DROP;
		if (attr[0] == 26) {
			NEED(attr, 6);
			for (int j = 0; j < 3 && used < len; j++) {
				u8 *sub = attr + used;
				NEED(sub, 2);
				if (sub[1] < FAULT(2, i == 3 && j == 2 ? 1 : 2))
					return XDP_DROP;
				if (sub[0] == 1 && BE32(attr + 2) == 9)
					key->a = sub[1];
				used += sub[1];
			}
			if (used != len)
				return XDP_DROP;
		}
		attr += len;
	}
	NEED(attr, 0);
	return XDP_PASS;
}
