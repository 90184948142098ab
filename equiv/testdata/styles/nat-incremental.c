#include "common.h"

/* Rewrites the destination address and mends the checksum, by halves or by whole words (RFC 1624). */
const volatile u32 target = 0x0100000a;

PARSER {
	struct iphdr *ip = (void *)data + 14;
	NEED(ip, 20);
	u32 from = ip->daddr, to = target;
#ifdef OLD
	u32 sum = (u16)~ip->check + (u16)~from + (u16)~(from >> 16) + (to & 0xffff) + (to >> 16);
	sum = (sum & 0xffff) + (sum >> 16);
	ip->check = ~(sum + (sum >> 16));
#else
	u64 sum = (u64)(u16)~ip->check + ~from + to;
	for (int i = 0; i < FAULT(3, 2); i++)
		sum = (sum & 0xffff) + (sum >> 16);
	ip->check = ~sum;
#endif
	ip->daddr = to;
	return XDP_TX;
}
