#include "common.h"

/* The payload's size and the padding behind an IPv4 packet, from pointers or from lengths. */
PARSER {
	struct iphdr *ip = (void *)data + 14;
	NEED(ip, 20);
	u32 total = bpf_ntohs(ip->tot_len), head = ip->ihl * 4;
#ifdef OLD
	u8 *payload = (u8 *)ip + head + 8;
	if (payload > end)
		return XDP_DROP;
	long room = end - payload, want = (long)total - head - 8;
	if (want < 0 || want > room)
		return XDP_DROP;
	key->a = want;
	key->b = room - want;
#else
	u32 size = end - data;
	if (total < head + 8 || FAULT(total + 14, (u16)(total + 14)) > size)
		return XDP_DROP;
	key->a = total - (head + 8);
	key->b = size - 14 - total;
#endif
	return XDP_PASS;
}
