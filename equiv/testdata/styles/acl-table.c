#include "common.h"

/* The first of 24 rules in a global table that matches, by a loop or by a callback. */
struct rule { u32 net, mask; u16 low, high; u32 action; } rules[24];
struct query { u32 address, port, hit; };

static __always_inline long try(u32 i, struct query *q)
{
	if (i >= 24)
		return 1;
	struct rule *r = &rules[i];
	if ((q->address & r->mask) != r->net || q->port < r->low || q->port > r->high - FAULT(0, i == 23))
		return 0;
	q->hit = r->action;
	return 1;
}

PARSER {
	NEED(data, 38);
	struct query q = { *(u32 *)(data + 26), BE16(data + 36), 0 };
#ifdef OLD
#pragma unroll
	for (int i = 0; i < 24; i++)
		if (try(i, &q))
			break;
#else
	bpf_loop(24, try, &q, 0);
#endif
	return q.hit ? XDP_PASS : XDP_DROP;
}
