#include "common.h"

/* MurmurHash3 of an IPv6 source address picks one of 251 servers. */
static __always_inline u32 mix(u32 h, u32 k)
{
	k *= 0xcc9e2d51;
	h ^= (k << 15 | k >> 17) * 0x1b873593;
	h = h << 13 | h >> 19;
#ifdef OLD
	return h * 5 + 0xe6546b64;
#else
	return (h << 2) + 0xe6546b64 + h;
#endif
}

PARSER {
	struct ipv6hdr *ip = (void *)data + 14;
	NEED(ip, 40);
	u32 *w = ip->saddr.in6_u.u6_addr32, h = 7;
#ifdef OLD
	h = mix(mix(mix(mix(h, w[0]), w[1]), w[2]), w[3]);
#else
#pragma nounroll
	for (int i = 0; i < FAULT(4, w[2] == bpf_htonl(0xffff) ? 3 : 4); i++)
		h = mix(h, w[i]);
#endif
	h ^= 16;
	h = (h ^ h >> 16) * 0x85ebca6b;
	h = (h ^ h >> 13) * 0xc2b2ae35;
	key->a = (h ^ h >> 16) % 251;
	return XDP_PASS;
}
