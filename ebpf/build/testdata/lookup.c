// lookup.p4 by hand. TRIE is as there. With DIRECT the program names the list itself, which then
// cannot be replaced. With RESTART it takes split frames, and the test says where it starts over. The other
// macros plant faults.
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#ifndef BITS
#define BITS 32
#endif

#ifdef RESTART
#define STARTS_OVER "\"restart\":99,"
#else
#define STARTS_OVER
#endif

#ifdef TRIE
struct key { __u32 bits, address; };
#define KEY(address) { BITS, address }
#define KIND __uint(type, BPF_MAP_TYPE_LPM_TRIE); __uint(map_flags, BPF_F_NO_PREALLOC)
#define FIELD "{\"width\":32}"
#else
struct key { __u32 address; };
#define KEY(address) { address }
#define KIND __uint(type, BPF_MAP_TYPE_HASH)
#define FIELD "{\"width\":32,\"exact\":true}"
#endif

struct list {
	KIND;
	__uint(max_entries, 100000);
	__uint(key_size, sizeof(struct key));
	__uint(value_size, 1);
} list_of_set_s SEC(".maps");

#ifndef DIRECT
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct list);
} set_s SEC(".maps") = { .values = { &list_of_set_s } };

const char build[] SEC(".parsegate") = "{\"version\":1,\"unspecified\":\"any\"," STARTS_OVER
	"\"live\":[{\"name\":\"s\",\"size\":100000,\"map\":\"set_s\",\"fields\":[" FIELD "]}]}";
#endif

static __always_inline void *find_list(void)
{
#ifdef DIRECT
	return &list_of_set_s;
#else
	__u32 slot = 0;
	return bpf_map_lookup_elem(&set_s, &slot);
#endif
}

#ifdef RESTART
SEC("xdp.frags")
int lookup(struct xdp_md *ctx)
{
	void *earlier = find_list();
	if (!earlier)
		return XDP_DROP;
	void *list = find_list();
	if (!list)
		return XDP_DROP;
#ifndef KEEP_LIST
	earlier = list;
#endif
	__u16 kind;
	struct key addresses[2];
	bpf_xdp_load_bytes(ctx, 12, &kind, sizeof kind);
	if (kind != __builtin_bswap16(0x0800))
		return XDP_PASS;
	if (bpf_xdp_get_buff_len(ctx) < 34)
		return XDP_DROP;
	bpf_xdp_load_bytes(ctx, 26, addresses, sizeof addresses);
	return bpf_map_lookup_elem(earlier, &addresses[0]) || bpf_map_lookup_elem(list, &addresses[1]) ? XDP_DROP : XDP_PASS;
}
#else
SEC("xdp")
int lookup(struct xdp_md *ctx)
{
	void *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
	if (data + 14 > end)
		return XDP_DROP;
	if (*(__u16 *)(data + 12) != __builtin_bswap16(0x0800))
		return XDP_PASS;
	if (data + 34 > end)
		return XDP_DROP;
	void *list = find_list();
	if (!list)
		return XDP_DROP;
	struct key source = KEY(*(__u32 *)(data + 26));
	if (bpf_map_lookup_elem(list, &source))
		return XDP_DROP;
#ifdef FIND_AGAIN
	list = find_list();
	if (!list)
		return XDP_DROP;
#endif
#ifdef SWAPPED
	struct key destination = KEY(__builtin_bswap32(*(__u32 *)(data + 30)));
#else
	struct key destination = KEY(*(__u32 *)(data + 30));
#endif
	return bpf_map_lookup_elem(list, &destination) ? XDP_DROP : XDP_PASS;
}
#endif

char LICENSE[] SEC("license") = "Apache-2.0";
