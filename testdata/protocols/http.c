/* Sorts TCP segments by their first bytes. Reference: http.p4. */
#include <linux/types.h>

struct key { __u16 sport, dport, status; __u8 kind; };

#include "front.h"

struct tcp { __be16 sport, dport; __be32 seq, ack; __u8 doff, rest[7]; };
enum { OTHER, GET, PUT, POST, HEAD, DELETE, RESPONSE };

#define WORD(a, b, c, d) bpf_htonl((a) << 24 | (b) << 16 | (c) << 8 | (d))

SEC("xdp")
int http(struct xdp_md *ctx)
{
	struct key *key = find_key();

	if (!key)
		return XDP_ABORTED;

	void *end = (void *)(long)ctx->data_end;
	struct tcp *tcp = front(ctx, end, 6);

	if (!tcp || (void *)(tcp + 1) > end || tcp->doff < 0x50)
		return XDP_DROP;

	__u8 *p = (void *)tcp + (tcp->doff >> 4) * 4;
	__be32 *words = (void *)p;
	__u16 status = 0;
	__u8 kind = OTHER;

	if ((void *)(p + 12) > end)
		return XDP_DROP;

	__be32 rest = words[1] & bpf_htonl(0xffffff00);

	switch (words[0]) {
	case WORD('G', 'E', 'T', ' '):
		kind = GET;
		break;
	case WORD('P', 'U', 'T', ' '):
		kind = PUT;
		break;
	case WORD('P', 'O', 'S', 'T'):
		kind = p[4] == ' ' ? POST : OTHER;
		break;
	case WORD('H', 'E', 'A', 'D'):
		kind = p[4] == ' ' ? HEAD : OTHER;
		break;
	case WORD('D', 'E', 'L', 'E'):
		kind = rest == WORD('T', 'E', ' ', 0) ? DELETE : OTHER;
		break;
	case WORD('H', 'T', 'T', 'P'):
		if (rest != WORD('/', '1', '.', 0))
			break;
		if (p[8] != ' ' || p[9] < '1' || p[9] > '5' || p[10] < '0' || p[10] > '9' || p[11] < '0' || p[11] > '9')
			return XDP_DROP;
		kind = RESPONSE;
		status = (p[9] & 15) * 100 + (p[10] & 15) * 10 + (p[11] & 15);
	}
	key->sport = bpf_ntohs(tcp->sport);
	key->dport = bpf_ntohs(tcp->dport);
	key->status = status;
	key->kind = kind;
	return XDP_PASS;
}
