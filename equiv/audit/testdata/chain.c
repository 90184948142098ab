// entry hands IPv4 to filter, which hands what it refuses to refuse. The object fills their slots, with an
// initialiser, with tags or with the names of sections. With HOLE, filter overlooks options.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

enum { ENTRY, FILTER, REFUSE, SLOTS };

int entry(struct xdp_md *), filter(struct xdp_md *), refuse(struct xdp_md *);

#if defined(SECTIONS)
#define IN_SLOT(index) SEC("7/" #index)
// iproute2's struct bpf_elf_map, with the id 7.
struct { __u32 type, key_size, value_size, count, flags, id, pinning; } next SEC("maps") = {
	BPF_MAP_TYPE_PROG_ARRAY, sizeof(__u32), sizeof(__u32), SLOTS, 0, 7,
};
#elif defined(TAGGED)
#define IN_SLOT(index) SEC("xdp") __attribute__((btf_decl_tag("tail:next/" #index)))
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, SLOTS);
	__type(key, __u32);
	__type(value, __u32);
} next SEC(".maps");
#else
#define IN_SLOT(index) SEC("xdp")
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, SLOTS);
	__uint(key_size, sizeof(__u32));
	__array(values, int(struct xdp_md *));
} next SEC(".maps") = {.values = {
	[ENTRY] = entry,
	[FILTER] = filter,
#ifndef VACANT
	[REFUSE] = refuse,
#endif
}};
#endif

volatile __u32 seen;

#ifdef IN_FUNCTION
static __noinline
#else
static __always_inline
#endif
int hand_on(struct xdp_md *ctx, __u32 slot)
{
	bpf_tail_call(ctx, &next, slot);
	// No run gets here. The compiler must not know the result.
	int action = XDP_PASS;
	asm volatile("" : "+r"(action));
	return action;
}

SEC("xdp") int entry(struct xdp_md *ctx)
{
	__u8 *frame = (void *)(long)ctx->data;
	if (frame + 34 > (__u8 *)(long)ctx->data_end || frame[12] != 8 || frame[13] != 0)
		return XDP_PASS;
#ifdef ANY_SLOT
	return hand_on(ctx, FILTER + (frame[0] & 1));
#else
	return hand_on(ctx, FILTER);
#endif
}

IN_SLOT(1) int filter(struct xdp_md *ctx)
{
	__u8 *frame = (void *)(long)ctx->data;
	if (frame + 34 > (__u8 *)(long)ctx->data_end)
		return XDP_DROP;
#ifdef LONG
#pragma unroll
	for (int i = 0; i < 600; i++)
		seen = 1;
#endif
#ifdef HOLE
	if (frame[14] != 0x45)
		return XDP_PASS;
#endif
	return frame[23] == 17 ? hand_on(ctx, REFUSE) : XDP_PASS;
}

IN_SLOT(2) int refuse(struct xdp_md *ctx)
{
#ifdef BACK
	bpf_tail_call(ctx, &next, ENTRY);
#endif
	return XDP_DROP;
}

#ifdef TWICE
IN_SLOT(2) int rival(struct xdp_md *ctx) { return XDP_PASS; }
#endif
