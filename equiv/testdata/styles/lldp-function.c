#include "common.h"

struct tlv { u32 type, len; };

static __noinline int read16(struct xdp_md *ctx, u32 at)
{
	__be16 v;
	return bpf_xdp_load_bytes(ctx, at, &v, 2) ? -1 : bpf_ntohs(v);
}

static __noinline int read_tlv(struct xdp_md *ctx, u32 at, struct tlv *t)
{
	int v = read16(ctx, at);
	t->type = v >> 9;
	t->len = v & 511;
	return v < 0;
}

PARSER {
	struct tlv t;
	for (u32 at = 14, n = 0; n < 10 && !read_tlv(ctx, at, &t); n++, at += 2 + t.len) {
		if (t.type == 0) {
			key->b = n;
			return t.len ? XDP_DROP : XDP_PASS;
		}
		if (t.type == 3 && t.len == 2 && FAULT(1, at < 2048))
			key->a = read16(ctx, at + 2);
	}
	return XDP_DROP;
}
