#include "common.h"

PARSER {
	u32 *words = (u32 *)(data + 22);
	u64 sum = (u64)bpf_htonl(24) + bpf_htonl(58);
	NEED(words, 56);
	if (data[54] != 135)
		return XDP_DROP;
	for (int i = 13; i >= 0; i--)
		sum += words[i];
	sum = (sum & 0xffffffff) + (sum >> 32);
	sum = (sum & 0xffffffff) + (sum >> 32);
	sum = (sum & 0xffff) + (sum >> 16);
	sum = (sum & 0xffff) + FAULT(sum >> 16, 0);
	return sum == 0xffff ? XDP_PASS : XDP_DROP;
}
