// Spreads flows over CPUs, by the 5-tuple that a proven parser finds. docs/objects.md has the commands.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#include "parser.h"

// The number of slots of the map that the loader fills, each with the size of that CPU's queue.
#ifndef CPUS
#define CPUS 2
#endif

struct {
	__uint(type, BPF_MAP_TYPE_CPUMAP);
	__uint(max_entries, CPUS);
	__type(key, __u32);
	__type(value, __u32);
} cpus SEC(".maps");

// Both directions of a flow get the same hash, and so the same CPU.
static __u32 hash(const struct record *flow)
{
	__u32 sum = flow->protocol + flow->sport + flow->dport;

	for (int i = 0; i < (int)sizeof(flow->src); i++)
		sum = sum * 31 + flow->src[i] + flow->dst[i];
	// Knuth's multiplier mixes every bit of the sum into the upper half.
	return (sum * 2654435761u) >> 16;
}

SEC("xdp")
int steer(struct xdp_md *ctx)
{
	struct record flow = {};

	// What the parser rejects, such as ARP, stays on this CPU. So does a flow whose slot is empty.
	if (FiveTuple(ctx, &flow) != FiveTuple_ACCEPT)
		return XDP_PASS;
	return bpf_redirect_map(&cpus, hash(&flow) % CPUS, XDP_PASS);
}
