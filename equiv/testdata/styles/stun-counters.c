#include "common.h"

/* Counts the kinds of the first five STUN attributes in a map, and finds the priority; in a loop or two at a time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 64);
	__type(key, u32);
	__type(value, u64);
} seen SEC(".maps");

static __always_inline u8 *attribute(u8 *p, u8 *end, struct key *key)
{
	if (p + 8 > end || p[2])
		return 0;
	u32 kind = BE16(p);
	u64 *count = bpf_map_lookup_elem(&seen, &kind);
	if (count)
		++*count;
	if (kind == 0x24)
		key->a = BE32(p + 4);
	return p + 4 + ((p[3] + 3) & ~3);
}

PARSER {
	NEED(data, 62);
	if (BE32(data + 46) != 0x2112a442)
		return XDP_DROP;
	u8 *p = data + 62;
#ifdef OLD
#pragma nounroll
	for (int i = 0; i < 5 && p; i++)
		p = attribute(p, end, key);
#else
#pragma nounroll
	for (int i = 0; i < 2; i++) {
		p = attribute(p, end, key);
		if (!p)
			return XDP_PASS;
		p = attribute(p, end, key);
		if (!p)
			return XDP_PASS;
	}
	if (FAULT(1, p + 9 <= end))
		attribute(p, end, key);
#endif
	return XDP_PASS;
}
