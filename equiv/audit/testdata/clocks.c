// Both programs read ctx->tstamp, and filter overlooks options if they disagree. They can only with TYPE: at ingress
// the kernel hides other clocks from a program that does not read ctx->tstamp_type.
#include <linux/bpf.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>

SEC("tc") int filter(struct __sk_buff *ctx)
{
	__u8 frame[34];
	if (bpf_skb_load_bytes(ctx, 0, frame, sizeof frame) || frame[12] != 8 || frame[13] != 0)
		return TC_ACT_OK;
	if (ctx->cb[0] != (__u32)ctx->tstamp && frame[14] != 0x45)
		return TC_ACT_OK;
	return frame[23] == 17 ? TC_ACT_SHOT : TC_ACT_OK;
}

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__array(values, int(struct __sk_buff *));
} next SEC(".maps") = {.values = {filter}};

SEC("tc") int entry(struct __sk_buff *ctx)
{
#ifdef TYPE
	ctx->cb[1] = ctx->tstamp_type;
#endif
	ctx->cb[0] = ctx->tstamp;
	bpf_tail_call(ctx, &next, 0);
	return TC_ACT_OK;
}
