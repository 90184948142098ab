#include "common.h"

/* Whether a port is in a sorted list, by a scan or by bisection. */
static const u16 open[16] = { 22, 25, 53, 80, 123, 179, 443, 465, 587, 853, 993, 1194, 3478, 5060, 8080, 51820 };

PARSER {
	NEED(data, 38);
	u16 port = BE16(data + 36);
#ifdef OLD
	for (int i = 0; i < 16; i++)
		if (open[i] == port)
			return XDP_PASS;
	return XDP_DROP;
#else
	u32 low = 0, high = FAULT(16, 15);
	for (int turn = 0; turn < 5 && low < high; turn++) {
		u32 middle = (low + high) / 2;
		u16 here = open[middle & 15];
		if (here == port)
			return XDP_PASS;
		if (here < port)
			low = middle + 1;
		else
			high = middle;
	}
	return XDP_DROP;
#endif
}
