// Programs that rewrite only some packets, and mend their checksums. HOLE spoils that.
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_endian.h>

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16);
	__type(key, __be32);
	__type(value, __u32);
} chosen SEC(".maps");

static __always_inline struct iphdr *ipv4_of(long data, long end)
{
	struct ethhdr *eth = (void *)data;
	struct iphdr *ip = (void *)(eth + 1);
	return (void *)(ip + 1) <= (void *)end && eth->h_proto == bpf_htons(ETH_P_IP) ? ip : NULL;
}

// It sums the header anew.
SEC("xdp") int remark(struct xdp_md *ctx)
{
	struct iphdr *ip = ipv4_of(ctx->data, ctx->data_end);
	if (!ip)
		return XDP_PASS;
#ifndef HOLE
	if (ip->ihl != 5)
		return XDP_DROP;
#endif
	__be32 source = ip->saddr;
	__u32 *class = bpf_map_lookup_elem(&chosen, &source);
	if (!class)
		return XDP_PASS;
	ip->tos = *class << 2 | (ip->tos & 3);
	ip->check = 0;
	__u64 sum = bpf_csum_diff(NULL, 0, (void *)ip, sizeof(*ip), 0);
	for (int i = 0; i < 4; i++)
		if (sum >> 16)
			sum = (sum & 0xffff) + (sum >> 16);
	ip->check = ~sum;
	return XDP_PASS;
}

// It updates the header's checksum, and on one path TCP's too.
SEC("tc") int translate(struct __sk_buff *skb)
{
	struct iphdr *ip = ipv4_of(skb->data, skb->data_end);
	if (!ip)
		return TC_ACT_OK;
	__be32 from = ip->daddr, *found = bpf_map_lookup_elem(&chosen, &from);
	if (!found)
		return TC_ACT_OK;
	__be32 to = *found;
	int tcp_check = ETH_HLEN + ip->ihl * 4 + 16;
	if (ip->protocol == IPPROTO_TCP && bpf_l4_csum_replace(skb, tcp_check, from, to, BPF_F_PSEUDO_HDR | 4))
		return TC_ACT_SHOT;
#ifdef HOLE
	int size = 2;
#else
	int size = 4;
#endif
	if (bpf_l3_csum_replace(skb, ETH_HLEN + offsetof(struct iphdr, check), from, to, size))
		return TC_ACT_SHOT;
	return bpf_skb_store_bytes(skb, ETH_HLEN + offsetof(struct iphdr, daddr), &to, 4, 0) ? TC_ACT_SHOT : TC_ACT_OK;
}

char LICENSE[] SEC("license") = "GPL";
