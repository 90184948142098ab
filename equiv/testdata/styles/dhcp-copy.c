#include "common.h"

PARSER {
	u8 copy[32] __attribute__((aligned(8)));
	if (bpf_xdp_load_bytes(ctx, 282, copy, sizeof(copy)))
		return XDP_DROP;
	u64 at = 0;
	for (int turn = 0; turn < FAULT(30, 29); turn++) {
		OPAQUE(at);
		if (at >= 30)
			break;
		u8 *o = copy + at;
		if (o[0] == 255)
			break;
		if (o[0] == 53) {
			key->a = o[2];
			return o[1] == 1 ? XDP_PASS : XDP_DROP;
		}
		at += o[0] ? 2 + o[1] : 1;
	}
	return XDP_DROP;
}
