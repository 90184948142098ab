/* The type and the name's length of a DNS query. Reference: dns.p4. */
#include <linux/types.h>

struct key { __u32 client; __u16 id, kind, name_len; __u8 labels; };

#include "front.h"

struct dns { __be16 id, flags, questions, counts[3]; };
struct question { __be16 kind, class; };

SEC("xdp")
int dns(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct ipv4 *ip = (void *)(long)ctx->data + sizeof(struct eth);

	if ((void *)(ip + 1) > end)
		return XDP_DROP;

	struct udp *udp = front(ctx, end, 17);

	if (!udp)
		return XDP_DROP;

	struct dns *dns = (void *)(udp + 1);
	__u8 *p = (void *)(dns + 1);
	__u16 name_len = 0;

	if ((void *)p > end || udp->dport != bpf_htons(53) || dns->flags & bpf_htons(0xf800) || dns->questions != bpf_htons(1))
		return XDP_DROP;
#pragma unroll
	for (int labels = 0; labels < 9; labels++) {
		struct question *question = (void *)(p + 1);

		/* The question is still to come, whatever this byte is. */
		if ((void *)(question + 1) > end || *p > 63)
			return XDP_DROP;
		if (!*p) {
			if (question->class != bpf_htons(1))
				return XDP_DROP;
			key->client = bpf_ntohl(ip->src);
			key->id = bpf_ntohs(dns->id);
			key->kind = bpf_ntohs(question->kind);
			key->name_len = name_len;
			key->labels = labels;
			return XDP_PASS;
		}
		name_len += *p + 1;
		p += *p + 1;
	}
	return XDP_DROP;
}
