#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

/* Two calls together use more than any kernel is sure to allow one. */
static __noinline int lasts(int turns)
{
	for (int i = 0; i < turns; i++)
		asm goto("1: .byte 0xe5, 0; .long ((%l[spent] - 1b - 8) / 8) & 0xffff; .short 0" :::: spent);
	return 1;
spent:
	return 0;
}

SEC("xdp") int two_calls(struct xdp_md *ctx) { return lasts(0x8800) && lasts(0x8801) ? XDP_PASS : XDP_DROP; }
SEC("xdp") int one_call(struct xdp_md *ctx) { return lasts(0x11001) ? XDP_PASS : XDP_DROP; }
