#include "common.h"

PARSER {
	u8 options[64] = {};
	NEED(data, 54);
	u64 size = (data[46] >> 4) * 4 - 20, at = 0;
	OPAQUE(size);
	if (size == 0)
		return XDP_PASS;
	OPAQUE(size);
	if (size < 1 || size > 40 || bpf_xdp_load_bytes(ctx, 54, options, size))
		return XDP_DROP;
	for (int i = 0; i < 40 && at < size; i++) {
		u8 kind = options[at & 63];
		if (kind == 0)
			break;
		if (kind == 1) {
			at++;
			continue;
		}
		u8 len = options[(at + 1) & 63];
		if (len < 2 || at + len > size)
			return XDP_DROP;
		if (kind == 3 && len == 3 && FAULT(1, at < 37))
			key->a = options[(at + 2) & 63];
		at += len;
	}
	return XDP_PASS;
}
