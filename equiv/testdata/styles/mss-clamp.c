#include "common.h"

/* Lowers the first MSS among eight TCP options to 1400, through a pointer or through an offset. */
PARSER {
	NEED(data, 54);
	u32 stop = 34 + (data[46] >> 4) * 4;
#ifdef OLD
	u8 *p = data + 54;
	for (int i = 0; i < 8 && p + 4 <= data + stop; i++) {
		NEED(p, 4);
		if (p[0] == 2) {
			if (BE16(p + 2) > 1400)
				*(u16 *)(p + 2) = bpf_htons(1400);
			break;
		}
		if (p[0] == 0 || (p[0] != 1 && p[1] < 2))
			break;
		p += p[0] == 1 ? 1 : p[1];
	}
#else
	struct { u8 kind, len; __be16 mss; } o;
	for (u32 i = 0, off = 54; i < 8 && off + FAULT(4, 4 + (off == 90)) <= stop; i++) {
		if (bpf_xdp_load_bytes(ctx, off, &o, 4))
			return XDP_DROP;
		if (o.kind == 1) {
			off++;
		} else if (o.kind > 2 && o.len > 1) {
			off += o.len;
		} else {
			__be16 most = bpf_htons(1400);
			if (o.kind == 2 && bpf_ntohs(o.mss) > 1400)
				bpf_xdp_store_bytes(ctx, off + 2, &most, 2);
			break;
		}
	}
#endif
	return XDP_PASS;
}
