/* Programs that must not get a verdict. A comment on the offending line gives the exit that a
 * frame of 32 zero bytes reaches, and words from its reason. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

#define MAP(name, kind, K, V) struct { \
	__uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, 4); __type(key, K); __type(value, V); \
} name SEC(".maps")

MAP(record, PERCPU_ARRAY, __u32, __u64);
MAP(counts, ARRAY, __u32, __u64);
MAP(next, PROG_ARRAY, __u32, __u32);

#define PROGRAM(name) SEC("xdp") int name(struct xdp_md *ctx)
#define DATA ((__u8 *)(long)ctx->data)
#define END ((__u8 *)(long)ctx->data_end)
#define SLOT(map, index) ({ __u32 key = index; (volatile __u64 *)bpf_map_lookup_elem(&map, &key); })
#define HIDE(x) ({ typeof(x) hidden = x; asm volatile("" : "+r"(hidden)); hidden; })

struct net_device { int mtu; } __attribute__((preserve_access_index));
extern int bpf_xdp_metadata_rx_timestamp(const struct xdp_md *, __u64 *) __ksym;
extern unsigned int LINUX_KERNEL_VERSION __kconfig;
volatile __u64 counter;

static __noinline int recurse(int n) { return HIDE(n) ? recurse(HIDE(n)) + recurse(HIDE(n)) : 0; } /* recursion unmodelled frames deep */
static __noinline void leak(__u8 **to) { __u8 local = 1; *to = HIDE(&local); }

PROGRAM(recursion) { return recurse(1); }
PROGRAM(past_end) { return DATA[31] + DATA[32]; } /* past_end fault reads outside the packet */
PROGRAM(before_start) { return DATA[HIDE(-1L)]; } /* before_start fault reads outside the packet */
PROGRAM(wraps) { __u8 *p = DATA + (DATA[0] - 1L); return HIDE(p)[0] + HIDE(p)[2]; } /* wraps fault reads outside the packet */
PROGRAM(write_past_end) { DATA[32] = 1; return 1; } /* write_past_end fault writes outside the packet */
PROGRAM(null) { return *SLOT(counts, 4); } /* null fault null pointer */
PROGRAM(past_value) { return SLOT(counts, 0)[DATA[0] + 1]; } /* past_value fault outside a value of map counts */
PROGRAM(past_stack) { volatile __u8 local[8] = {}; return local[DATA[0] + 8]; } /* past_stack fault outside the stack */
PROGRAM(address_result) { return HIDE((long)DATA) >> 3; } /* address_result reject invalid XDP action */
PROGRAM(address_in_record) { *SLOT(record, 0) = (long)DATA; return 1; } /* address_in_record reject XDP_DROP */
PROGRAM(far_pointer) { return HIDE(HIDE(DATA) + ((DATA[0] + 1L) << 62)) > END ? 1 : 2; } /* far_pointer unmodelled far outside the packet */
PROGRAM(two_regions) { return DATA > (__u8 *)SLOT(counts, 0) ? 1 : 2; } /* two_regions accept XDP_PASS */
PROGRAM(dangling) { __u8 *p; leak(&p); return *p; } /* dangling unmodelled function that has returned */
PROGRAM(stale) { __u8 *p = DATA; bpf_xdp_adjust_head(ctx, 2); return *p; } /* stale unmodelled before a helper moved it */
PROGRAM(alias) { *SLOT(counts, DATA[0] & 3) = 1; return *SLOT(counts, DATA[1] & 3); } /* alias reject XDP_DROP */
PROGRAM(racy) { counter = 2; return counter; } /* racy accept XDP_PASS */
PROGRAM(checksum) { __u32 word = 1; return bpf_csum_diff(0, 0, &word, 4, 0) ? 2 : 1; } /* checksum accept XDP_PASS */
PROGRAM(helper) { struct bpf_fib_lookup p = {}; return bpf_fib_lookup(ctx, &p, sizeof(p), 0); } /* helper reject XDP_DROP */
PROGRAM(kfunc) { __u64 t; return bpf_xdp_metadata_rx_timestamp(ctx, &t); } /* kfunc reject invalid XDP action */
PROGRAM(core) { return __builtin_preserve_field_info(((struct net_device *)0)->mtu, 0); } /* core reject XDP_DROP */
PROGRAM(kconfig) { return LINUX_KERNEL_VERSION; } /* kconfig reject invalid XDP action */
PROGRAM(metadata) { return *(__u8 *)(long)ctx->data_meta; } /* metadata reject XDP_DROP */
PROGRAM(unset) { int r; asm volatile("%0 = r5" : "=r"(r)); return r; } /* unset fault never set */
PROGRAM(tail_call) { bpf_tail_call(ctx, &next, 0); return 1; } /* tail_call unmodelled tail call finds in map next */

PROGRAM(unwritten) { volatile int local; return local; }
