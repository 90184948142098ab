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
