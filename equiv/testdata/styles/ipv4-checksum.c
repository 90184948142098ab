#include "common.h"

PARSER {
	struct iphdr *ip = (void *)data + 14;
	NEED(ip, 20);
	if (ip->version != 4 || ip->ihl < 5)
		return XDP_DROP;
	u16 *word = (u16 *)ip;
	u32 sum = 0, count = ip->ihl * 2;
	for (u32 i = 0; i < FAULT(30, 29) && i < count; i++) {
		OPAQUE(word);
		NEED(word, 2);
		sum += *word++;
	}
	sum = (sum & 0xffff) + (sum >> 16);
	sum += sum >> 16;
	return (u16)~sum ? XDP_DROP : XDP_PASS;
}
