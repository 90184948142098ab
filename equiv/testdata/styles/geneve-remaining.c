#include "common.h"

struct option { __be16 class; u8 type, words : 5, r : 3; __be32 value[]; };

PARSER {
	NEED(data, 50);
	int remaining = (data[42] & 63) * 4;
	struct option *o = (void *)data + 50;
	NEED(o, remaining);
	key->a = BE32(data + 46) >> 8;
	for (int i = 0; i < 8 && remaining > 0; i++) {
		NEED(o, 4);
		int size = 4 + o->words * 4;
		if (o->class == bpf_htons(0x108) && o->type == 1 && size == 8) {
			NEED(o, 8);
			key->b = bpf_ntohl(o->value[0]);
		} else if (o->type & 0x80 && FAULT(1, i < 7)) {
			return XDP_DROP;
		}
		remaining -= size;
		o = (void *)o + size;
	}
	return remaining ? XDP_DROP : XDP_PASS;
}
