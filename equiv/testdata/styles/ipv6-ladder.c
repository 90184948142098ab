#include "common.h"

/* The protocol and offset behind up to six IPv6 extension headers: a ladder of macros, or a callback. */
#ifdef OLD
#define STEP \
	if (next != 0 && next != 43 && next != 44 && next != 51 && next != 60) \
		goto done; \
	NEED(p, 2); \
	size = next == 44 ? 8 : next == 51 ? (p[1] + 2) * 4 : (p[1] + 1) * 8; \
	next = p[0]; \
	p += size;

PARSER {
	NEED(data, 54);
	u8 *p = data + 54, next = data[20];
	u32 size;
	STEP STEP STEP STEP STEP STEP
done:
	key->a = next;
	key->b = p - data;
	return XDP_PASS;
}
#else
struct walk { struct xdp_md *ctx; u32 off, next, cut; };

static long step(u32 i, struct walk *w)
{
	u8 h[2];
	long cut = bpf_xdp_load_bytes(w->ctx, w->off, h, 2);
	switch (w->next) {
	case 0: case 43: case 60: w->off += 8 + (h[1] << 3); break;
	case 51: w->off += 8 + (h[1] << FAULT(2, i == 5 ? 3 : 2)); break;
	case 44: w->off += 8; break;
	default: return 1;
	}
	w->next = h[0];
	w->cut = cut != 0;
	return w->cut;
}

PARSER {
	NEED(data, 54);
	struct walk w = { ctx, 54, data[20], 0 };
	bpf_loop(6, step, &w, 0);
	if (w.cut)
		return XDP_DROP;
	key->a = w.next;
	key->b = w.off;
	return XDP_PASS;
}
#endif
