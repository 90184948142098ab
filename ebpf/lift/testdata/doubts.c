/* Each program is built twice, with NEW as 0 and as 1. Its name begins with what a comparison must find, or with
 * the doubt that keeps it from holding. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

#define MAP(name, kind, entries) struct { \
	__uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, entries); __type(key, __u32); __type(value, __u32); \
} name SEC(".maps")

#define XDP(name) SEC("xdp") int name(struct xdp_md *ctx)
#define TC(name) SEC("tc") int name(struct __sk_buff *ctx)
#define KEY(k) (&(__u32){k})
#define HIDE(x) ({ typeof(x) hidden = x; asm volatile("" : "+r"(hidden)); hidden; })
/* The old program does a and then b, and the new one b and then a. */
#define SWAP(a, b) do { if (!NEW) { a; } b; if (NEW) { a; } } while (0)
#define NEED(n) volatile __u8 *p = (void *)(long)ctx->data; if (p + (n) > (__u8 *)(long)ctx->data_end) return 0
#define FIND(name, map) volatile __u32 *name = bpf_map_lookup_elem(&map, KEY(0)); if (!name) return 0
#define MOVE(by) if (bpf_xdp_adjust_head(ctx, by)) return XDP_DROP
#define CLONE bpf_clone_redirect(ctx, 2, 0)

MAP(array, ARRAY, 1);
MAP(hash, HASH, 4);
MAP(lru, LRU_HASH, 4);
MAP(next, PROG_ARRAY, 1);
struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 1); __uint(map_flags, BPF_F_RDONLY_PROG);
	__type(key, __u32); __type(value, __u32); } settings SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_LPM_TRIE); __uint(max_entries, 4); __uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64); __type(value, __u32); } trie SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");

volatile __u32 global;

/* Programs that meet a clone */

TC(egress_read_moves) { __u32 x; SWAP(x = global, CLONE); ctx->mark = x; return 0; }
TC(egress_write_moves) { FIND(v, array); SWAP(*v = 1, CLONE); return 0; }
TC(egress_flag_is_overwritten) { global = NEW; CLONE; global = 0; return 0; }
TC(egress_flag_before_second_clone) { CLONE; global = NEW; CLONE; global = 0; return 0; }
TC(egress_write_is_repeated) { global = 1; CLONE; if (NEW) global = 1; return 0; }
TC(egress_lookup_moves) { void *v; SWAP(v = bpf_map_lookup_elem(&hash, KEY(0)), CLONE); return v ? 2 : 0; }
TC(egress_prefix_moves) { void *v; SWAP(v = bpf_map_lookup_elem(&trie, &(__u64){8}), CLONE); return v ? 2 : 0; }
TC(egress_delete_moves) { SWAP(bpf_map_delete_elem(&hash, KEY(0)), CLONE); return 0; }
TC(egress_target_moves) { long to; SWAP(to = bpf_redirect(3, 0), CLONE); return to; }
TC(egress_record_moves) { SWAP(bpf_ringbuf_output(&ring, KEY(1), 4, 0), CLONE); return 0; }

TC(egress_pointer_outlives_its_entry)
{
	FIND(early, hash);
	CLONE;
	FIND(late, hash);
	ctx->mark = NEW ? *early : *late;
	return 0;
}

TC(same_clone_for_ingress) { SWAP(global = 1, bpf_clone_redirect(ctx, 2, BPF_F_INGRESS)); return 0; }
TC(same_frozen_read_moves) { FIND(v, settings); __u32 x; SWAP(x = *v, CLONE); ctx->mark = x; return 0; }

TC(same_work_between_clones)
{
	FIND(v, lru);
	FIND(count, array);
	SWAP(*count += 1, global = *v);
	CLONE;
	SWAP(*v += 1, *count += 2);
	bpf_map_update_elem(&hash, KEY(1), KEY(2), BPF_ANY);
	CLONE;
	return 0;
}

MAP(members, HASH, 1024);

static long deliver(void *map, __u32 *key, __u32 *device, struct __sk_buff **ctx)
{
	return bpf_clone_redirect(*ctx, *device, 0) != 0;
}

TC(same_clone_for_each_member)
{
	struct __sk_buff *passed = ctx;
	bpf_for_each_map_elem(&members, deliver, &passed, 0);
	__u32 *count = bpf_map_lookup_elem(&hash, KEY(0));
	if (count)
		*count += ctx->len;
	else
		bpf_map_update_elem(&hash, KEY(0), KEY(ctx->len), BPF_ANY);
	return TC_ACT_SHOT;
}

TC(differ_beside_a_doubt) { NEED(60); __u8 x = p[59]; SWAP(global = 1, CLONE); return NEW && x == 77 ? 2 : 0; }

/* Headroom */

XDP(headroom_cut_bytes_before_tail_call)
{
	NEED(20);
	p[0] = NEW;
	MOVE(4);
	bpf_tail_call(ctx, &next, 0);
	return XDP_DROP;
}

XDP(headroom_cut_in_two_before_tail_call)
{
	MOVE(NEW ? 4 : 8);
	if (NEW)
		MOVE(4);
	bpf_tail_call(ctx, &next, 0);
	return XDP_DROP;
}

XDP(headroom_cut_and_grown_again)
{
	NEED(30);
	if (NEW) {
		bpf_xdp_adjust_head(ctx, 4);
		bpf_xdp_adjust_head(ctx, -4);
	}
	return XDP_PASS;
}

#define META(name) volatile __u32 *name = (void *)(long)ctx->data_meta; \
	if ((void *)(name + 1) > (void *)(long)ctx->data) return XDP_DROP
#define CUTS_WITH_METADATA(before) { \
	META(early); before; MOVE(8); META(late); *late = 7; bpf_tail_call(ctx, &next, 0); return XDP_DROP; }

XDP(headroom_copy_of_other_metadata) CUTS_WITH_METADATA(*early = NEW)
XDP(same_copy_of_metadata) CUTS_WITH_METADATA(if (NEW) *early = 2; *early = 1)
XDP(same_cut_bytes_of_a_passed_frame) { NEED(20); p[0] = NEW; MOVE(4); return XDP_PASS; }

XDP(same_grown_bytes_are_written)
{
	MOVE(NEW ? -2 : -4);
	if (NEW)
		MOVE(-2);
	NEED(4);
	*(__u32 *)p = 7;
	return XDP_PASS;
}

XDP(same_tag_popped_before_tail_call)
{
	NEED(20);
	__u8 first = p[0];
	if (NEW)
		p[4] = first;
	MOVE(4);
	if (!NEW) {
		NEED(1);
		p[0] = first;
	}
	bpf_tail_call(ctx, &next, 0);
	return XDP_DROP;
}

/* Receive hints */

enum xdp_rss_hash_type { XDP_RSS_TYPE_NONE };
extern int bpf_xdp_metadata_rx_hash(const struct xdp_md *, __u32 *, enum xdp_rss_hash_type *) __ksym;
extern int bpf_xdp_metadata_rx_timestamp(const struct xdp_md *, __u64 *) __ksym;
#define HASH ({ __u32 h = 0; enum xdp_rss_hash_type kind = 0; bpf_xdp_metadata_rx_hash(ctx, &h, &kind); h; })
#define TIME ({ __u64 t = 0; bpf_xdp_metadata_rx_timestamp(ctx, &t); t; })

XDP(hints_hash_after_rewrite) { NEED(34); SWAP(global = HASH, p[30] = 1); return XDP_PASS; }
XDP(hints_hash_after_cut) { SWAP(global = HASH, bpf_xdp_adjust_head(ctx, 4)); return XDP_PASS; }
XDP(hints_hash_is_remembered) { NEED(34); if (NEW) HASH; p[30] = 1; global = HASH; return XDP_PASS; }
XDP(hints_hash_is_handed_on) { NEED(34); if (NEW) HASH; p[30] = 1; bpf_tail_call(ctx, &next, 0); return XDP_DROP; }
XDP(same_time_after_rewrite) { NEED(34); SWAP(global = TIME, p[30] = 1); return XDP_PASS; }
XDP(same_hash_taken_twice) { NEED(34); SWAP(p[30] = 1, p[31] = 2); if (NEW) HASH; global = HASH; return XDP_PASS; }

XDP(hints_time_after_metadata)
{
	if (bpf_xdp_adjust_meta(ctx, -4))
		return XDP_DROP;
	volatile __u32 *meta = (void *)(long)ctx->data_meta;
	if ((void *)(meta + 1) > (void *)(long)ctx->data)
		return XDP_DROP;
	SWAP(global = TIME, *meta = 1);
	return XDP_PASS;
}

/* The clock of ctx->tstamp */

const volatile int one_setting, another_setting;
#define CLOCK (*(volatile __u8 *)&ctx->tstamp_type)

TC(tstamp_type_under_another_setting)
{
	if (NEW ? one_setting : another_setting)
		(void)CLOCK;
	ctx->mark = ctx->tstamp;
	return 0;
}

TC(tstamp_type_against_a_byte_of_the_packet)
{
	NEED(200);
	if (one_setting)
		(void)(NEW ? p[180] : CLOCK);
	ctx->mark = ctx->tstamp;
	return 0;
}

TC(same_clock_read_first_or_last) { __u32 x, y; SWAP(x = CLOCK, y = HIDE(ctx->tstamp)); ctx->mark = x + y; return 0; }
TC(same_code_with_a_dead_clock) { if (one_setting) (void)CLOCK; ctx->mark = ctx->tstamp; return 0; }

/* Locks */

struct locked { struct bpf_spin_lock lock; __u32 count; };
struct { __uint(type, BPF_MAP_TYPE_ARRAY); __uint(max_entries, 2); __type(key, __u32); __type(value, struct locked); }
	counts SEC(".maps");

#define COUNTS(how) { \
	struct locked *v[2] = {bpf_map_lookup_elem(&counts, KEY(0)), bpf_map_lookup_elem(&counts, KEY(1))}; \
	if (!v[0] || !v[1]) \
		return XDP_DROP; \
	how; \
	return XDP_PASS; \
}
#define UNDER(holder, work) (bpf_spin_lock(&v[holder]->lock), work, bpf_spin_unlock(&v[holder]->lock))
#define ATOMIC (void)__sync_fetch_and_add(&v[0]->count, 1)
#define UPDATE (void)bpf_map_update_elem(&counts, KEY(0), &(struct locked){.count = 7}, BPF_F_LOCK)

XDP(locks_of_another_entry) COUNTS(UNDER(NEW, v[0]->count++))
XDP(locks_before_the_last) COUNTS(UNDER(NEW, v[0]->count++); UNDER(0, v[0]->count++))
XDP(locks_give_way_to_an_atomic) COUNTS(NEW ? ATOMIC : UNDER(0, v[0]->count++))
XDP(locks_replace_an_atomic) COUNTS(NEW ? UNDER(0, v[0]->count++) : ATOMIC)
XDP(locks_of_an_update) COUNTS(NEW ? UNDER(1, v[0]->count = 7) : UPDATE)
XDP(same_lock_as_an_update) COUNTS(NEW ? UNDER(0, v[0]->count = 7) : UPDATE)
XDP(same_lock_is_gained) COUNTS(NEW ? UNDER(0, v[0]->count++) : (void)v[0]->count++)
XDP(same_lock) COUNTS(UNDER(0, (*(volatile __u32 *)&v[0]->count += NEW, v[0]->count += 2 - NEW)))

/* Classes */

#define MARKS_CLASS_2(result) { \
	NEED(20); \
	__u8 kind = p[15]; \
	if (NEW || kind != 2) \
		ctx->mark = 1; \
	return result; \
}

TC(classes_are_computed) MARKS_CLASS_2(kind)
TC(classes_are_constants) MARKS_CLASS_2(kind == 2 ? 2 : kind == 9 ? 0x10001 : 1)
TC(same_shot_beside_actions) MARKS_CLASS_2(kind == 2 ? TC_ACT_SHOT : kind == 9 ? TC_ACT_UNSPEC : TC_ACT_OK)
TC(same_shot_by_shifting) MARKS_CLASS_2(HIDE(kind) == 2 ? TC_ACT_SHOT : TC_ACT_OK)
SEC("tcx/ingress") int same_tcx_has_no_classes(struct __sk_buff *ctx) MARKS_CLASS_2(kind)

/* What needs no doubt */

struct { __uint(XDP_PASS, 1); __uint(XDP_DROP, 1); } _differ_drop_is_chained SEC(".xdp_run_config");
XDP(differ_drop_is_chained) { NEED(14); p[0] = NEW; return XDP_DROP; }

struct { __uint(XDP_PASS, 1); __uint(XDP_DROP, 0); } _same_drop_is_not_chained SEC(".xdp_run_config");
XDP(same_drop_is_not_chained) { NEED(14); p[0] = NEW; return XDP_DROP; }

#define WAITING bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA)
#define DISCARD(size) { void *r = bpf_ringbuf_reserve(&ring, size, 0); if (r) bpf_ringbuf_discard(r, 0); }
XDP(differ_query_before_output) { SWAP(global = WAITING, bpf_ringbuf_output(&ring, KEY(1), 4, 0)); return XDP_PASS; }
XDP(differ_query_after_discard) { DISCARD(NEW ? 8 : 64); global = WAITING; return XDP_PASS; }
XDP(same_query_before_a_write) { NEED(14); SWAP(global = WAITING, p[0] = 1); return XDP_PASS; }

#define DISCARD_WITH(flags) { void *r = bpf_ringbuf_reserve(&ring, 8, 0); if (r) bpf_ringbuf_discard(r, flags); }
#define QUIETLY bpf_ringbuf_output(&ring, KEY(1), 4, BPF_RB_NO_WAKEUP)
XDP(differ_discard_wakes_nobody) { DISCARD_WITH(NEW ? BPF_RB_NO_WAKEUP : 0); return XDP_PASS; }
XDP(differ_discard_has_another_flag) { DISCARD_WITH(NEW ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP); return XDP_PASS; }
XDP(differ_discard_wakes_too_early) { SWAP(QUIETLY, DISCARD_WITH(BPF_RB_FORCE_WAKEUP)); return XDP_PASS; }
XDP(same_discard_wakes) { NEED(14); SWAP(p[0] = 1, DISCARD_WITH(BPF_RB_FORCE_WAKEUP)); return XDP_PASS; }
XDP(same_plain_discard_is_gone) { if (!NEW) DISCARD_WITH(0); return XDP_PASS; }

/* A vacant slot leaves the index of the latest choice as a device's. */
MAP(ports, DEVMAP, 4);
#define MISS bpf_redirect_map(&ports, 9, 0)
#define FLOOD(key) bpf_redirect_map(&ports, key, BPF_F_BROADCAST)
XDP(differ_device_before_a_miss) { bpf_redirect(5 + NEW, 0); MISS; return XDP_REDIRECT; }
XDP(differ_flood_before_a_miss) { FLOOD(NEW); MISS; return XDP_REDIRECT; }
XDP(differ_miss_undoes_what_was_inherited) { if (NEW) MISS; bpf_tail_call(ctx, &next, 0); return XDP_DROP; }
XDP(same_miss_keeps_the_device) { bpf_redirect(5, 0); if (NEW) MISS; return XDP_REDIRECT; }
XDP(same_miss_before_passing) { if (NEW) MISS; return XDP_PASS; }
XDP(same_flood_has_no_key) { return FLOOD(NEW); }

extern void bpf_preempt_disable___old(int) __ksym __weak;
extern void bpf_preempt_disable___new(void) __ksym __weak;

XDP(differ_second_flavour)
{
	if (HIDE((long)bpf_preempt_disable___old))
		return XDP_PASS;
	return HIDE((long)bpf_preempt_disable___new) && NEW ? XDP_DROP : XDP_PASS;
}

XDP(differ_without_support_for_metadata)
{
	void *meta = (void *)(long)ctx->data_meta, *data = (void *)(long)ctx->data;
	return (NEW ? meta == data : meta >= data) ? XDP_DROP : XDP_PASS;
}

TC(undecided_upper_half_of_a_short_field) { return NEW ? ((volatile __u16 *)&ctx->protocol)[1] : 0; }
TC(same_upper_byte_of_a_short_field) { return NEW ? ((volatile __u8 *)&ctx->protocol)[1] : HIDE(ctx->protocol) >> 8; }

XDP(undecided_probe_over_its_source)
{
	__u8 bytes[16] = {1, 2};
	bpf_probe_read_kernel(bytes + 1, 15, bytes);
	return bytes[9] ? XDP_DROP : XDP_PASS;
}
