#include "common.h"

PARSER {
	u8 *s = data + 54;
	u32 slashes = 0;
	NEED(s, 5);
	if (s[0] == 'G' && s[1] == 'E' && s[2] == 'T' && s[3] == ' ')
		s += 4;
	else if (s[0] == 'P' && s[1] == 'O' && s[2] == 'S' && s[3] == 'T' && s[4] == ' ')
		s += 5;
	else
		return XDP_DROP;
	for (u32 i = 0; i < 48; i++, s++) {
		NEED(s, 1);
		if (*s <= ' ') {
			key->a = i;
			key->b = FAULT(slashes, slashes & 31);
			return *s == ' ' ? XDP_PASS : XDP_DROP;
		}
		slashes += *s == '/';
	}
	return XDP_DROP;
}
