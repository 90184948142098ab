#include "common.h"

/* Lowers the time to live and sums the header anew, in a loop or with the helper. */
PARSER {
	struct iphdr *ip = (void *)data + 14;
	NEED(ip, 20);
	if (ip->version != 4 || ip->ttl < 2)
		return XDP_DROP;
	ip->ttl--;
	ip->check = 0;
#ifdef OLD
	u32 sum = 0;
	for (int i = 0; i < 10; i++)
		sum += BE16((u16 *)ip + i);
	while (sum >> 16 && sum < 1 << 20) {
		sum = (sum & 0xffff) + (sum >> 16);
		sum = (u16)(sum + (sum >> 16));
	}
	ip->check = bpf_htons(~sum);
#else
	u32 sum = bpf_csum_diff(0, 0, (__be32 *)ip, 20, 0);
	sum = (sum & 0xffff) + (sum >> 16);
	u16 check = ~(sum + (sum >> 16));
	ip->check = FAULT(check, check ?: 0xffff);
#endif
	return XDP_TX;
}
