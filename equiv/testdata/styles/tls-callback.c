#include "common.h"

struct scan { struct xdp_md *ctx; struct key *key; u32 off; int verdict; };

static long extension(u32 i, struct scan *s)
{
	struct { __be16 type, len, list; u8 kind; __be16 name; } __attribute__((packed)) e;
	if (bpf_xdp_load_bytes(s->ctx, s->off, &e, sizeof(e)))
		return 1;
	if (e.type) {
		s->off += 4 + bpf_ntohs(e.len);
		return bpf_ntohs(e.len) > 2048;
	}
	s->key->a = bpf_ntohs(e.name);
	s->key->b = i;
	s->verdict = e.kind ? XDP_DROP : XDP_PASS;
	return 1;
}

PARSER {
	struct scan s = { ctx, key, 98, XDP_DROP };
	__be16 suites;
	u8 methods;
	NEED(data, 98);
	if (data[54] != 22 || data[97] > 32)
		return XDP_DROP;
	s.off += data[97];
	if (bpf_xdp_load_bytes(ctx, s.off, &suites, 2) || bpf_ntohs(suites) > 256)
		return XDP_DROP;
	s.off += 2 + bpf_ntohs(suites);
	if (bpf_xdp_load_bytes(ctx, s.off, &methods, 1))
		return XDP_DROP;
	s.off += 1 + methods + 2;
	bpf_loop(FAULT(24, 23), extension, &s, 0);
	return s.verdict;
}
