// A firewall that drops TCP and UDP to the ports in a map. It counts a hop, and as XDP tags what it passes.
// It has none of the holes that an audit looks for. Each -D plants one, or something that only looks like one.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>

#ifdef TC
#define CONTEXT struct __sk_buff
#define PASS TC_ACT_OK
#define DROP TC_ACT_SHOT
#define SECTION "tc"
#else
#define CONTEXT struct xdp_md
#define PASS XDP_PASS
#define DROP XDP_DROP
#define SECTION "xdp"
#endif

#ifndef TAGS
#define TAGS 2
#endif
#define EXTENSIONS 3
#define NEED(header) if ((void *)((header) + 1) > end) return DROP

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 64);
	__type(key, __u16);
	__type(value, __u8);
} blocked SEC(".maps");

struct tag { __be16 tci, type; };
struct ports { __be16 source, destination; };
struct extension { __u8 next, length; __be16 place; __be32 id; };

static __always_inline int is_tag(__be16 type)
{
#ifdef NO_SERVICE_TAG
	return type == bpf_htons(ETH_P_8021Q);
#else
	return type == bpf_htons(ETH_P_8021Q) || type == bpf_htons(ETH_P_8021AD);
#endif
}

static __always_inline int transport(__u8 protocol, struct ports *ports, void *end)
{
	if (protocol != IPPROTO_TCP && protocol != IPPROTO_UDP)
		return PASS;
	NEED(ports);
	__u16 port = bpf_ntohs(ports->destination);
	return bpf_map_lookup_elem(&blocked, &port) ? DROP : PASS;
}

static __always_inline void count_hop(struct iphdr *ip)
{
	ip->ttl--;
#ifndef NO_CHECKSUM
	__u32 sum = ip->check + bpf_htons(0x0100);
#ifdef NO_CARRY
	ip->check = sum;
#else
	ip->check = sum + (sum >= 0xffff);
#endif
#endif
}

static __always_inline int ipv4(struct iphdr *ip, void *end)
{
	NEED(ip);
	if (ip->ihl < 5 || ip->ttl == 0)
		return DROP;
#ifdef SAMPLE
	if ((bpf_ntohs(ip->check) * 0x9e3779b1u) >> 29 == 0)
		return DROP;
#endif
	count_hop(ip);
#ifndef NO_FRAGMENTS
	if (ip->frag_off & bpf_htons(0x1fff))
		return PASS;
#endif
#ifdef NO_OPTIONS
	return transport(ip->protocol, (void *)(ip + 1), end);
#else
	return transport(ip->protocol, (void *)ip + 4 * ip->ihl, end);
#endif
}

static __always_inline int ipv6(struct ipv6hdr *ip, void *end)
{
	NEED(ip);
	struct extension *header = (void *)(ip + 1);
	__u8 next = ip->nexthdr;
#pragma unroll
	for (int i = 0; i < EXTENSIONS; i++) {
		if (next == IPPROTO_FRAGMENT) {
			NEED(header);
#if defined(PASS_FRAGMENTS)
			return PASS;
#elif !defined(NO_FRAGMENTS6)
			if (header->place & bpf_htons(0xfff8))
				return PASS;
#endif
			next = header++->next;
		} else if (next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS) {
			NEED(header);
			next = header->next;
			header += 1 + header->length;
		} else {
			return transport(next, (void *)header, end);
		}
	}
#ifdef PASS_LONG_CHAINS
	return PASS;
#else
	return DROP;
#endif
}

static __always_inline int filter(CONTEXT *ctx)
{
	void *end = (void *)(long)ctx->data_end;
	struct ethhdr *ethernet = (void *)(long)ctx->data;
	NEED(ethernet);
#ifdef LEAST_LENGTH
	if ((void *)ethernet + 64 > end)
		return DROP;
#endif
#ifdef RATE
	if (bpf_get_prandom_u32() % 16 == 0)
		return DROP;
#endif
#ifdef TRUST_TAGGED
	if (ctx->vlan_present)
		return PASS;
#endif
	struct tag *tag = (void *)(ethernet + 1);
	__be16 type = ethernet->h_proto;
#pragma unroll
	for (int i = 0; i < TAGS && is_tag(type); i++) {
		NEED(tag);
		type = tag++->type;
	}
#ifndef PASS_MANY_TAGS
	if (is_tag(type))
		return DROP;
#endif
	if (type == bpf_htons(ETH_P_IP))
		return ipv4((void *)tag, end);
	if (type == bpf_htons(ETH_P_IPV6))
		return ipv6((void *)tag, end);
	return PASS;
}

#ifndef TC
// push_tag puts a tag on a frame that is passed.
static __always_inline int push_tag(struct xdp_md *ctx)
{
	if (bpf_xdp_adjust_head(ctx, -(int)sizeof(struct tag)))
		return DROP;
	void *end = (void *)(long)ctx->data_end;
	struct ethhdr *ethernet = (void *)(long)ctx->data;
	struct tag *tag = (void *)(ethernet + 1);
	NEED(tag);
#ifdef STALE_HEADROOM
	__builtin_memmove(ethernet->h_source, ethernet->h_source + sizeof(*tag), ETH_ALEN);
#else
	__builtin_memmove(ethernet, (void *)ethernet + sizeof(*tag), 2 * ETH_ALEN);
#endif
	ethernet->h_proto = bpf_htons(ETH_P_8021Q);
#ifdef STALE_STACK
	volatile __be16 tci;
	tag->tci = tci;
#else
	tag->tci = bpf_htons(7);
#endif
	return PASS;
}
#endif

SEC(SECTION) int firewall(CONTEXT *ctx)
{
	int action = filter(ctx);
#ifndef TC
	if (action == PASS)
		return push_tag(ctx);
#endif
	return action;
}

char LICENSE[] SEC("license") = "GPL";
