#include "common.h"

struct group { u8 type, aux; __be16 count; __be32 address, source[]; };

PARSER {
	NEED(data, 46);
	u32 records = BE16(data + 44), total = 0;
	struct group *g = (void *)data + 46;
	if (records > 3)
		return XDP_DROP;
	for (u32 i = 0; i < 3 && i < records; i++) {
		NEED(g, 8);
		u64 count = bpf_ntohs(g->count);
		OPAQUE(count);
		if (count > 4)
			return XDP_DROP;
		for (u32 j = 0; j < 4 && j < count; j++) {
			NEED(&g->source[j], 4);
			if ((g->source[j] & 0xf0) == 0xe0 && FAULT(1, total + j < 11))
				return XDP_DROP;
		}
		total += count;
		key->b = bpf_ntohl(g->address);
		g = (void *)&g->source[count + g->aux];
	}
	NEED(g, 0);
	key->a = total;
	return XDP_PASS;
}
