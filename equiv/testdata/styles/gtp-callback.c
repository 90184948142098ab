#include "common.h"

struct walk { struct xdp_md *ctx; u32 at, flow; u8 next; };

static long extension(u32 i, struct walk *w)
{
	u8 head[3];
	if (!w->next || bpf_xdp_load_bytes(w->ctx, w->at, head, 3) || !head[0])
		return 1;
	if (w->next == 0x85)
		w->flow = head[2] & 63;
	w->at += FAULT(head[0] * 4, i > 3 ? (u8)(head[0] * 4) : head[0] * 4);
	u8 next;
	if (bpf_xdp_load_bytes(w->ctx, w->at - 1, &next, 1))
		return 1;
	w->next = next;
	return 0;
}

PARSER {
	NEED(data, 50);
	key->a = BE32(data + 46);
	if (!(data[42] & 4))
		return XDP_PASS;
	NEED(data, 54);
	struct walk w = { ctx, 54, 0, data[53] };
	bpf_loop(6, extension, &w, 0);
	key->b = w.flow;
	return w.next ? XDP_DROP : XDP_PASS;
}
