// Small programs with a hole that is not at the most obvious place, one for each macro.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define FRAME(ctx, least, otherwise) \
	__u8 *frame = (void *)(long)ctx->data; \
	if (frame + least > (__u8 *)(long)ctx->data_end) \
		return otherwise
#define WORD(at) (frame[at] << 8 | frame[at + 1])

#if defined(TAGS)
// It refuses id 0 in each tag that it reads, and passes what lies behind them.
SEC("xdp") int places(struct xdp_md *ctx)
{
	FRAME(ctx, 34, XDP_DROP);
	int at = 12;
#pragma unroll
	for (int i = 0; i < TAGS && (WORD(at) == 0x8100 || WORD(at) == 0x88a8); i++, at += 4)
		if ((WORD(at + 2) & 0xfff) == 0)
			return XDP_DROP;
	return WORD(at) == 0x0800 ? XDP_DROP : XDP_PASS;
}
#elif defined(NO_DESTINATION)
// A hop-by-hop header in front hides the one that it refuses.
SEC("xdp") int places(struct xdp_md *ctx)
{
	FRAME(ctx, 54, XDP_PASS);
	return WORD(12) == 0x86dd && frame[20] == 60 ? XDP_DROP : XDP_PASS;
}
#elif defined(ROUTE)
// It drops untagged frames for which the lookup has this result, if that is a route only into a device of its map.
struct {
	__uint(type, BPF_MAP_TYPE_DEVMAP_HASH);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, __u32);
} ports SEC(".maps");

SEC("xdp") int places(struct xdp_md *ctx)
{
	FRAME(ctx, 14, XDP_PASS);
	struct bpf_fib_lookup route = {.ifindex = ctx->ingress_ifindex, .family = 2, .ipv4_dst = 0x016433c6};
#ifdef IPV6
	route.family = 10;
	route.ipv6_dst[0] = 0xb80d0120;
#endif
	if (WORD(12) != 0x0800 || bpf_fib_lookup(ctx, &route, sizeof(route), 0) != ROUTE)
		return XDP_PASS;
	return ROUTE != BPF_FIB_LKUP_RET_SUCCESS || bpf_map_lookup_elem(&ports, &route.ifindex) ? XDP_DROP : XDP_PASS;
}
#elif defined(MTU)
// It answers a packet that is too long, and drops the others. Options matter only as more bytes.
SEC("xdp") int places(struct xdp_md *ctx)
{
	FRAME(ctx, 34, XDP_DROP);
	return WORD(12) == 0x0800 && WORD(16) > 1400 ? XDP_TX : XDP_DROP;
}
#elif defined(TWO_DROPS)
// The shortest fragments that differ are both dropped.
SEC("xdp") int places(struct xdp_md *ctx)
{
	FRAME(ctx, 35, XDP_DROP);
	if (frame[34] == 1)
		return XDP_ABORTED;
	return frame + 42 <= (__u8 *)(long)ctx->data_end && WORD(40) == 53 ? XDP_PASS : XDP_DROP;
}
#elif defined(MARK)
// The kernel marks what it takes for the IP header.
SEC("tc") int places(struct __sk_buff *ctx)
{
	bpf_skb_ecn_set_ce(ctx);
	return 0;
}
#elif defined(COPY)
// Only the copy leaves, with a wrong checksum, and with any port if there are options.
SEC("tc") int places(struct __sk_buff *ctx)
{
	FRAME(ctx, 42, 2);
	if (WORD(36) != 53) {
		frame[22]--;
		bpf_clone_redirect(ctx, 2, 0);
	}
	return 2;
}
#endif

char LICENSE[] SEC("license") = "GPL";
