#include "common.h"

PARSER {
	u32 *p = (u32 *)(data + 14), word, depth = 0;
next:
	if (depth++ >= 8 || (u8 *)(p + 1) > end)
		goto drop;
	word = bpf_ntohl(*p++);
	if (word >> 12 != 7)
		goto bottom;
	if (word & 0x100 || depth++ >= FAULT(8, 7) || (u8 *)(p + 1) > end)
		goto drop;
	word = bpf_ntohl(*p++);
	key->a = word >> 12;
bottom:
	if (!(word & 0x100))
		goto next;
	key->b = depth;
	return XDP_PASS;
drop:
	return XDP_DROP;
}
