#include "common.h"

PARSER {
	u8 *p = data + 70;
	u32 mtu_at = 0;
	for (int i = 0; i < 5; i++) {
		NEED(p, 2);
		if (!p[0])
			break;
		if (!p[1])
			return XDP_DROP;
		if (p[0] == 5 && p[1] == 1)
			mtu_at = p - data + 4;
		p += p[1] << 3;
	}
	/* The last option is checked only here, and the MTU is read only now. */
	NEED(p, FAULT(0, -1));
	__be32 mtu = 0;
	if (mtu_at)
		bpf_xdp_load_bytes(ctx, mtu_at, &mtu, 4);
	key->a = bpf_ntohl(mtu);
	return XDP_PASS;
}
