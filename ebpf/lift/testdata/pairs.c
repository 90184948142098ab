/* Each program is built twice, with NEW as 0 and as 1. Its name begins with what a comparison must find. */
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "GPL";

#define MAP(name, kind, K, V, entries) struct { \
	__uint(type, BPF_MAP_TYPE_##kind); __uint(max_entries, entries); __type(key, K); __type(value, V); \
} name SEC(".maps")

#define XDP(name) SEC("xdp") int name(struct xdp_md *ctx)
#define FRAGS(name) SEC("xdp.frags") int name(struct xdp_md *ctx)
#define TC(name) SEC("tc") int name(struct __sk_buff *ctx)
#define HIDE(x) ({ typeof(x) hidden = x; asm volatile("" : "+r"(hidden)); hidden; })
#define KEY(k) (&(__u32){k})
#define DROP_IF(condition) return (condition) ? XDP_DROP : XDP_PASS

/* Declares p and end, and passes a frame of less than 16 bytes. */
#define FRAME \
	__u8 *p = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end; \
	if (p + 16 > end) \
		return XDP_PASS

/* Declares a pointer to the value of a key, and passes the frame if there is none. */
#define FIND(name, map, k) \
	volatile __u32 *name = bpf_map_lookup_elem(&map, KEY(k)); \
	if (!name) \
		return XDP_PASS

extern int bpf_dynptr_from_xdp(struct xdp_md *, __u64, struct bpf_dynptr *) __ksym;
extern int bpf_dynptr_from_skb(struct __sk_buff *, __u64, struct bpf_dynptr *) __ksym;
extern void *bpf_dynptr_slice(const struct bpf_dynptr *, __u64, void *, __u64) __ksym;
extern void *bpf_dynptr_slice_rdwr(const struct bpf_dynptr *, __u64, void *, __u64) __ksym;
extern int bpf_dynptr_adjust(const struct bpf_dynptr *, __u64, __u64) __ksym;
extern int bpf_dynptr_clone(const struct bpf_dynptr *, struct bpf_dynptr *) __ksym;
extern int bpf_dynptr_copy(const struct bpf_dynptr *, __u64, const struct bpf_dynptr *, __u64, __u64) __ksym;
extern int bpf_dynptr_memset(const struct bpf_dynptr *, __u64, __u64, __u8) __ksym;
extern __u32 bpf_dynptr_size(const struct bpf_dynptr *) __ksym;

/* Older headers do not define struct bpf_iter_num, and the kernel wants that name. */
#ifndef bpf_for_each
struct bpf_iter_num { __u64 state; } __attribute__((aligned(8)));
#endif
extern int bpf_iter_num_new(struct bpf_iter_num *, int, int) __ksym;
extern int *bpf_iter_num_next(struct bpf_iter_num *) __ksym;
extern void bpf_iter_num_destroy(struct bpf_iter_num *) __ksym;

struct locked { struct bpf_spin_lock lock; __u32 count; };
struct timed { struct bpf_timer timer; };

MAP(array, ARRAY, __u32, __u32, 4);
MAP(hash, HASH, __u32, __u32, 4);
MAP(lru, LRU_HASH, __u32, __u32, 4);
MAP(lru_per_cpu, LRU_PERCPU_HASH, __u32, __u32, 4);
MAP(per_cpu, PERCPU_ARRAY, __u32, __u32, 4);
MAP(locks, HASH, __u32, struct locked, 4);
MAP(timers, ARRAY, __u32, struct timed, 4);
MAP(next, PROG_ARRAY, __u32, __u32, 4);
struct { __uint(type, BPF_MAP_TYPE_HASH); __uint(max_entries, 4); __uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u32); __type(value, __u32); } on_demand SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_LPM_TRIE); __uint(max_entries, 4); __uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, __u64); __type(value, __u32); } trie SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_SK_STORAGE); __uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int); __type(value, __u32); } storage SEC(".maps");
struct ring { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 4096); } ring SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __uint(max_entries, 4); __type(key, __u32);
	__array(values, struct ring); } rings SEC(".maps");
struct { __uint(type, BPF_MAP_TYPE_QUEUE); __uint(max_entries, 4); __type(value, __u32); } queue SEC(".maps");

__u8 scratch[8];

/* Values that have left their map */

XDP(same_replaced_value_stays)
{
	FIND(value, hash, 1);
	__u32 before = *value;
	bpf_map_update_elem(&hash, KEY(1), KEY(7), BPF_ANY);
	DROP_IF((NEW ? *value : before) == 7);
}

XDP(differ_replaced_value_is_not_the_new_one)
{
	FIND(value, hash, 1);
	bpf_map_update_elem(&hash, KEY(1), KEY(7), BPF_ANY);
	DROP_IF(NEW || *value == 7);
}

XDP(same_write_to_replaced_value_is_lost)
{
	FIND(value, hash, 1);
	bpf_map_update_elem(&hash, KEY(1), KEY(7), BPF_ANY);
	if (NEW)
		*value = 9;
	return XDP_PASS;
}

XDP(same_deleted_value_has_aliases)
{
	FIND(first, hash, 1);
	FIND(second, hash, 1);
	bpf_map_delete_elem(&hash, KEY(1));
	*first = 9;
	DROP_IF(NEW || *second == 9);
}

XDP(differ_deleted_value_is_reused)
{
	FIND(value, hash, 1);
	bpf_map_delete_elem(&hash, KEY(1));
	bpf_map_update_elem(&hash, KEY(2), KEY(7), BPF_ANY);
	if (NEW)
		*value = 9;
	return XDP_PASS;
}

#define READ_ACROSS_UPDATE(map) { \
	FIND(value, map, 1); \
	__u32 before = *value; \
	bpf_map_update_elem(&map, KEY(2), KEY(7), BPF_ANY); \
	DROP_IF((NEW ? *value : before) == 7); \
}
XDP(same_hash_keeps_other_values) READ_ACROSS_UPDATE(hash)
XDP(differ_lru_evicts_other_values) READ_ACROSS_UPDATE(lru)

XDP(differ_lru_update_may_succeed_on_retry)
{
	if (bpf_map_update_elem(&lru, KEY(1), KEY(7), BPF_ANY) == 0)
		return XDP_PASS;
	DROP_IF(bpf_map_update_elem(&lru, KEY(1), KEY(7), BPF_ANY) == 0 && NEW);
}

#define REPLACE_FOUND(map) { \
	FIND(value, map, 1); \
	bpf_map_update_elem(&map, KEY(1), KEY(7), NEW ? BPF_EXIST : BPF_ANY); \
	return XDP_PASS; \
}
XDP(same_hash_update_finds_its_key) REPLACE_FOUND(hash)
XDP(differ_lru_update_may_evict_its_own_key) REPLACE_FOUND(lru)
XDP(differ_per_cpu_lru_update_may_lack_a_node) REPLACE_FOUND(lru_per_cpu)

XDP(same_per_cpu_lru_replaces_without_a_node)
{
	FIND(value, lru_per_cpu, 1);
	DROP_IF(bpf_map_update_elem(&lru_per_cpu, KEY(1), KEY(7), BPF_EXIST) == 0 || NEW);
}

#define STORE_OR_UPDATE(map) { \
	FIND(value, map, 1); \
	if (NEW) \
		bpf_map_update_elem(&map, KEY(1), KEY(7), BPF_EXIST); \
	else \
		*value = 7; \
	return XDP_PASS; \
}
XDP(same_preallocated_update_needs_no_memory) STORE_OR_UPDATE(hash)
XDP(differ_update_on_demand_needs_memory) STORE_OR_UPDATE(on_demand)

XDP(same_locked_update_is_in_place)
{
	struct locked *value = bpf_map_lookup_elem(&locks, KEY(1)), fresh = { .count = 7 };
	if (!value)
		return XDP_PASS;
	bpf_map_update_elem(&locks, KEY(1), &fresh, BPF_F_LOCK);
	DROP_IF(NEW || value->count == 7);
}

XDP(same_unknown_update_flags_fail)
{
	DROP_IF(NEW || (int)bpf_map_update_elem(&hash, KEY(1), KEY(7), 3) == -22);
}

/* Other maps */

#define ON_CPU(cpu) { \
	__u32 *value = NEW ? bpf_map_lookup_percpu_elem(&per_cpu, KEY(1), cpu) : bpf_map_lookup_elem(&per_cpu, KEY(1)); \
	DROP_IF(value && *value); \
}
XDP(same_value_of_this_cpu) ON_CPU(bpf_get_smp_processor_id())
XDP(differ_value_of_another_cpu) ON_CPU(0)

XDP(same_queue_ignores_the_buffer)
{
	__u32 value = NEW;
	bpf_map_peek_elem(&queue, &value);
	DROP_IF(value);
}

#define CHANGE_TRIE(early) { \
	__u64 key = 32; \
	int found = early && bpf_map_lookup_elem(&trie, &key); \
	bpf_map_delete_elem(&trie, &key); \
	DROP_IF(early ? found : !!bpf_map_lookup_elem(&trie, &key)); \
}
XDP(same_lookup_in_changed_trie) CHANGE_TRIE(0)
XDP(differ_lookup_in_changed_trie) CHANGE_TRIE(NEW)

static __noinline int hand_over(struct xdp_md *ctx, int slot)
{
	bpf_tail_call(ctx, &next, slot);
	return HIDE(XDP_DROP);
}

XDP(same_tail_call_in_function)
{
	if (NEW)
		return hand_over(ctx, 1);
	bpf_tail_call(ctx, &next, 1);
	return XDP_DROP;
}

XDP(differ_tail_call_in_function) { return hand_over(ctx, 1 + NEW); }
XDP(undecided_work_after_tail_call) { return hand_over(ctx, 2) ^ 1; }

#define SEND(slot, reserves) { \
	void *inner = bpf_map_lookup_elem(&rings, KEY(slot)); \
	__u32 *record; \
	if (inner && !reserves) \
		bpf_ringbuf_output(inner, KEY(7), 4, 0); \
	else if (inner && (record = bpf_ringbuf_reserve(inner, 4, 0))) \
		*record = 7, bpf_ringbuf_submit(record, 0); \
	return XDP_PASS; \
}
XDP(same_inner_ring) SEND(1, NEW)
XDP(differ_inner_ring) SEND(1 + NEW, 0)

#define FORMAT(address) { \
	FRAME; \
	__u8 copy[4] = {p[0], p[1], p[2], p[3]}; \
	BPF_SNPRINTF((char *)scratch, sizeof(scratch), "%s %pI4 %d%%", "at", address, p[9]); \
	return XDP_PASS; \
}
XDP(same_formatted_address) FORMAT(NEW ? copy : p)
XDP(differ_formatted_address) FORMAT(p + NEW)

static int expire(void *map, __u32 *key, struct timed *value) { return 0; }

static int expire_and_delete(void *map, __u32 *key, struct timed *value)
{
	bpf_map_delete_elem(&hash, KEY(NEW));
	return 0;
}

#define ARM(slot, callback, delay) { \
	struct timed *value = bpf_map_lookup_elem(&timers, KEY(slot)); \
	if (value && !bpf_timer_init(&value->timer, &timers, 1) && !bpf_timer_set_callback(&value->timer, callback)) \
		bpf_timer_start(&value->timer, delay, 0); \
	return XDP_PASS; \
}
XDP(same_timer) ARM(1, expire, 5)
XDP(differ_timer_delay) ARM(1, expire, 5 + NEW)
XDP(differ_timer_slot) ARM(1 + NEW, expire, 5)
XDP(undecided_timer_callback) ARM(1, expire_and_delete, 5)

/* Dynptrs */

XDP(same_slice_and_direct_read)
{
	struct bpf_dynptr frame;
	__u8 buffer[16];
	if (!NEW) {
		FRAME;
		DROP_IF(p[12] == 8);
	}
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	__u8 *p = bpf_dynptr_slice(&frame, 0, buffer, sizeof(buffer));
	DROP_IF(p && p[12] == 8);
}

XDP(same_adjusted_clone)
{
	struct bpf_dynptr frame, part;
	__u8 byte;
	if (!NEW) {
		FRAME;
		DROP_IF(p[1] <= 12 && p[(p[1] + 3) & 15] < 4);
	}
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	bpf_dynptr_clone(&frame, &part);
	if (bpf_dynptr_read(&byte, 1, &frame, 1, 0) || bpf_dynptr_adjust(&part, byte, 16))
		return XDP_PASS;
	DROP_IF(!bpf_dynptr_read(&byte, 1, &part, 3, 0) && byte < 4 && bpf_dynptr_size(&frame) >= 16);
}

FRAGS(same_slice_of_fragments)
{
	struct bpf_dynptr frame;
	__u8 buffer[4];
	if (!NEW)
		DROP_IF(!bpf_xdp_load_bytes(ctx, 5000, buffer, sizeof(buffer)) && buffer[1] == 8);
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	__u8 *p = bpf_dynptr_slice(&frame, 5000, buffer, sizeof(buffer));
	DROP_IF(p && p[1] == 8);
}

FRAGS(undecided_distance_between_fragments)
{
	struct bpf_dynptr frame;
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	__u8 *first = bpf_dynptr_slice(&frame, 5000, 0, 1), *second = bpf_dynptr_slice(&frame, 9000, 0, 1);
	if (!first || !second || ctx->data_end - ctx->data > 4000)
		return XDP_PASS;
	DROP_IF(NEW || second - first == 4000);
}

#define WRITE_SLICE(writes_back) { \
	struct bpf_dynptr frame; \
	__u8 buffer[2] = {1, 2}; \
	if (!NEW) { \
		bpf_xdp_store_bytes(ctx, 5000, buffer, sizeof(buffer)); \
		return XDP_PASS; \
	} \
	bpf_dynptr_from_xdp(ctx, 0, &frame); \
	__u8 *p = bpf_dynptr_slice_rdwr(&frame, 5000, buffer, sizeof(buffer)); \
	if (!p) \
		return XDP_PASS; \
	p[0] = 1, p[1] = 2; \
	if (writes_back) \
		bpf_dynptr_write(&frame, 5000, p, sizeof(buffer), 0); \
	return XDP_PASS; \
}
FRAGS(same_slice_written_back) WRITE_SLICE(1)
FRAGS(same_copy_written_back) WRITE_SLICE(p == buffer)
FRAGS(differ_copy_not_written_back) WRITE_SLICE(0)

TC(same_dynptr_of_skb)
{
	struct bpf_dynptr frame;
	__u16 word;
	bpf_dynptr_from_skb(ctx, 0, &frame);
	if (NEW ? bpf_dynptr_read(&word, 2, &frame, 20, 0) : bpf_skb_load_bytes(ctx, 20, &word, 2))
		return 2;
	return (NEW ? bpf_dynptr_write(&frame, 16, &word, 2, 0) : bpf_skb_store_bytes(ctx, 16, &word, 2, 0)) ? 2 : 0;
}

#define RECORD(length) { \
	struct bpf_dynptr record; \
	__u32 word = ctx->rx_queue_index; \
	if (!NEW) { \
		bpf_ringbuf_output(&ring, &word, 4, 0); \
		return XDP_PASS; \
	} \
	bpf_ringbuf_reserve_dynptr(&ring, 4, 0, &record); \
	bpf_dynptr_write(&record, 0, &word, length, 0); \
	bpf_ringbuf_submit_dynptr(&record, 0); \
	return XDP_PASS; \
}
XDP(same_record_through_dynptr) RECORD(4)
XDP(differ_record_left_short) RECORD(3)

XDP(same_dynptr_of_memory)
{
	struct bpf_dynptr memory;
	__u8 byte = 7;
	bpf_dynptr_from_mem(scratch, sizeof(scratch), 0, &memory);
	if (NEW)
		bpf_dynptr_write(&memory, 3, &byte, 1, 0);
	else
		scratch[3] = byte;
	return XDP_PASS;
}

XDP(same_copy_and_fill)
{
	struct bpf_dynptr frame, memory;
	if (!NEW) {
		bpf_xdp_load_bytes(ctx, 13, scratch + 1, 3);
		scratch[5] = scratch[6] = 7;
		return XDP_PASS;
	}
	bpf_dynptr_from_xdp(ctx, 0, &frame);
	bpf_dynptr_from_mem(scratch, sizeof(scratch), 0, &memory);
	bpf_dynptr_copy(&memory, 1, &frame, 13, 3);
	bpf_dynptr_memset(&memory, 5, 2, 7);
	return XDP_PASS;
}

/* Loops */

static long add(void *map, __u32 *key, __u32 *value, __u32 *sum)
{
	*sum += *value;
	return 0;
}

static long number(void *map, __u32 *key, __u32 *value, void *unused)
{
	*value = *key;
	return 0;
}

#define NUMBER_SLOTS(count) { \
	if (NEW) \
		return bpf_for_each_map_elem(&array, number, 0, 0) - 2; \
	for (int i = 0; i < count; i++) \
		bpf_map_update_elem(&array, KEY(i), KEY(i), BPF_ANY); \
	return XDP_PASS; \
}
XDP(same_for_each_slot) NUMBER_SLOTS(4)
XDP(differ_for_each_slot) NUMBER_SLOTS(3)

static long is_last(void *map, __u32 *key, __u32 *value, __u32 *last) { return *key == *last; }

XDP(same_for_each_until)
{
	FRAME;
	__u32 last = p[0];
	DROP_IF(NEW ? bpf_for_each_map_elem(&array, is_last, &last, 0) == 4 : last >= 3);
}

#define RAISE_LEAST(unrolled, test) { \
	__u32 *least = 0; \
	_Pragma(unrolled) for (int i = 0; i < 3; i++) { \
		__u32 *value = bpf_map_lookup_elem(&array, KEY(i)); \
		if (value && (!least || *value test *least)) \
			least = value; \
	} \
	if (least) \
		++*least; \
	return XDP_PASS; \
}
#if NEW
XDP(same_pointer_kept_across_turns) RAISE_LEAST("nounroll", <)
XDP(differ_pointer_kept_across_turns) RAISE_LEAST("nounroll", <=)
#else
XDP(same_pointer_kept_across_turns) RAISE_LEAST("unroll", <)
XDP(differ_pointer_kept_across_turns) RAISE_LEAST("unroll", <)
#endif

XDP(same_for_each_entry)
{
	__u32 sum = NEW;
	bpf_for_each_map_elem(&hash, add, &sum, 0);
	DROP_IF(HIDE(sum) - NEW == 7);
}

static long prune(void *map, __u32 *key, __u32 *value, __u32 *limit)
{
	if (*value > *limit)
		bpf_map_delete_elem(map, key);
	return 0;
}

XDP(same_entries_pruned) { return bpf_for_each_map_elem(&hash, prune, KEY(5), 0) ? XDP_DROP : XDP_PASS; }
XDP(differ_entries_pruned) { return bpf_for_each_map_elem(&hash, prune, KEY(5 + NEW), 0) ? XDP_DROP : XDP_PASS; }

#define ITERATE(count) { \
	FRAME; \
	struct bpf_iter_num counter; \
	__u8 sum = 0; \
	if (!NEW) \
		DROP_IF((p[1] ^ p[2] ^ p[3]) == 7); \
	bpf_iter_num_new(&counter, 1, 1 + count); \
	for (int *i; (i = bpf_iter_num_next(&counter));) \
		sum ^= p[*i & 15]; \
	bpf_iter_num_destroy(&counter); \
	DROP_IF(sum == 7); \
}
XDP(same_iterator) ITERATE(3)
XDP(differ_iterator) ITERATE(4)

#define BUDGETED(count) { \
	FRAME; \
	__u8 sum = 0; \
	if (!NEW) \
		DROP_IF((p[0] ^ p[1] ^ p[2]) == 7); \
	for (int i = HIDE(0); i < count; i++) { \
		asm goto("1: .byte 0xe5, 0; .long ((%l[spent] - 1b - 8) / 8) & 0xffff; .short 0" :::: spent); \
		sum ^= p[i & 15]; \
	} \
spent: \
	DROP_IF(sum == 7); \
}
XDP(same_may_goto) BUDGETED(3)
XDP(differ_may_goto) BUDGETED(2)

/* A buffer that was full may have room at the next try. */
struct ring ring SEC(".maps");
XDP(differ_retried_output)
{
	if (bpf_ringbuf_output(&ring, KEY(7), 4, 0) && NEW)
		bpf_ringbuf_output(&ring, KEY(7), 4, 0);
	return XDP_PASS;
}

/* Pointers into several maps */

/* Three pointers, each null or into one of three maps, would make 64 copies of the code that carries them. */
static __noinline long pick(__u32 which)
{
	void *map = (which & 3) == 0 ? (void *)&array : (which & 3) == 1 ? (void *)&hash : (void *)&per_cpu;
	return (long)bpf_map_lookup_elem(map, KEY(which >> 2 & 1));
}

#define CARRY(work) { \
	FRAME; \
	volatile __u32 *a = (void *)pick(p[0]), *b = (void *)pick(p[1]), *c = (void *)pick(p[2]); \
	if (p[3] & 1) \
		bpf_map_delete_elem(&hash, KEY(0)); \
	work; \
	DROP_IF(c && *c); \
}
#define ADD(to, amount) if (to) *to += amount
XDP(same_carried_pointers) CARRY(if (NEW) { ADD(a, 1); ADD(a, 2); } else ADD(a, 3); ADD(b, 1))
XDP(differ_carried_pointers_swapped) CARRY(if (NEW && p[4] == 9) { ADD(b, 1); } else ADD(a, 1))
XDP(differ_carried_pointers_alias) CARRY(if (a && b) { if (NEW) *a = 1; *b = 2; if (!NEW) *a = 1; })

/* One side swaps and copies its pointers on the way, and the other swaps and copies what it looks up. */
XDP(same_carried_pointers_reordered)
{
	FRAME;
	__u32 x = p[0], y = p[1], z = p[2];
	if (!NEW && p[3] & 1)
		x = p[1], y = p[0];
	if (!NEW && p[4] & 1)
		z = x;
	volatile __u32 *a = (void *)pick(x), *b = (void *)pick(y), *c = (void *)pick(z), *was = a;
	if (NEW && p[3] & 1) {
		asm volatile("");
		a = b, b = was;
	}
	if (NEW && p[4] & 1) {
		asm volatile("");
		c = a;
	}
	if (p[5] & 1)
		bpf_map_delete_elem(&hash, KEY(0));
	ADD(a, 1);
	ADD(b, 2);
	DROP_IF(c && *c == 1);
}

/* Allocated objects and the kernel's iterators */

struct item { __u32 number; };
extern void *bpf_obj_new_impl(__u64, void *) __ksym;
extern void bpf_obj_drop_impl(void *, void *) __ksym;

#define ALLOCATE(work) { \
	struct item *item = bpf_obj_new_impl(__builtin_btf_type_id(*(struct item *)0, 0), 0); \
	if (!item) \
		return XDP_DROP; \
	work; \
	bpf_obj_drop_impl(item, 0); \
	return XDP_PASS; \
}
XDP(same_allocation) ALLOCATE(item->number = NEW ? HIDE(2) + 1 : 3)
XDP(differ_allocation) ALLOCATE(item->number = 3 + NEW)
XDP(differ_allocation_not_atomic) ALLOCATE(NEW ? item->number++ : __sync_fetch_and_add(&item->number, 1))

struct bpf_iter_task { __u64 state[3]; };
extern int bpf_iter_task_new(struct bpf_iter_task *, void *, __u32) __ksym;
extern void *bpf_iter_task_next(struct bpf_iter_task *) __ksym;
extern void bpf_iter_task_destroy(struct bpf_iter_task *) __ksym;

#define FIRST_TASK(flags) { \
	struct bpf_iter_task tasks; \
	bpf_iter_task_new(&tasks, 0, flags); \
	int found = bpf_iter_task_next(&tasks) != 0; \
	bpf_iter_task_destroy(&tasks); \
	DROP_IF(found); \
}
XDP(same_task_iterator) FIRST_TASK(NEW ? HIDE(1) : 1)
XDP(differ_task_iterator) FIRST_TASK(NEW)

extern int bpf_probe_read_kernel_dynptr(struct bpf_dynptr *, __u64, __u64, const void *) __ksym;

#define PROBE_INTO_DYNPTR(size) { \
	FIND(slot, array, 0); \
	struct bpf_dynptr into; \
	bpf_dynptr_from_mem((void *)slot, size, 0, &into); \
	DROP_IF(bpf_probe_read_kernel_dynptr(&into, 0, 2, (void *)4096)); \
}
XDP(same_unknown_function_of_a_dynptr) PROBE_INTO_DYNPTR(4)
XDP(differ_unknown_function_of_a_dynptr) PROBE_INTO_DYNPTR(4 - NEW)

/* A cipher whose output lies over the rest of its input reads back what it wrote. */
struct text { __u64 words[4]; };
MAP(texts, ARRAY, __u32, struct text, 2);
extern int bpf_crypto_encrypt(void *, struct bpf_dynptr *, struct bpf_dynptr *, struct bpf_dynptr *) __ksym;

#define ENCRYPT(key, word) { \
	volatile __u64 *in = bpf_map_lookup_elem(&texts, KEY(0)), *out = bpf_map_lookup_elem(&texts, KEY(key)); \
	struct bpf_dynptr from, to; \
	if (!in || !out) \
		return XDP_PASS; \
	in[0] = in[1] = in[2] = in[3] = 0; \
	bpf_dynptr_from_mem((void *)in, 16, 0, &from); \
	bpf_dynptr_from_mem((void *)(out + (word)), 16, 0, &to); \
	bpf_crypto_encrypt((void *)4096, &from, &to, 0); \
	__u64 last = out[(word) + 1]; \
	in[0] = in[1] = in[2] = in[3] = 0; \
	DROP_IF(last); \
}
XDP(same_cipher_in_place) ENCRYPT(0, NEW ? 0 : 2)
XDP(same_cipher_into_another_value) ENCRYPT(1, 1)
XDP(undecided_cipher_over_its_input) ENCRYPT(0, NEW ? 1 : 2)

/* Globals */

volatile __u64 total;
#define ADD_IF(condition, amount) if (condition) total += amount
#define TWO_ADDITIONS(second) { \
	FRAME; \
	ADD_IF(!NEW && p[0], *(__u32 *)(p + 4)); \
	ADD_IF(second, *(__u64 *)(p + 8)); \
	ADD_IF(NEW && p[0], *(__u32 *)(p + 4)); \
	return XDP_PASS; \
}
XDP(same_swapped_additions) TWO_ADDITIONS(p[1])
XDP(differ_swapped_additions) TWO_ADDITIONS(p[1] > NEW)

const volatile _Bool enabled;
const volatile struct { __u8 level; _Bool verbose; } options;
#if NEW
const volatile _Bool was_a_byte;
#else
const volatile __u8 was_a_byte;
#endif

#define TEST_BYTE(variable) { __u8 byte = HIDE(*(volatile __u8 *)&variable); DROP_IF(NEW ? byte & 1 : byte); }
XDP(same_bool_is_one_bit) TEST_BYTE(enabled)
XDP(same_bool_member_is_one_bit) TEST_BYTE(options.verbose)
XDP(differ_byte_beside_a_bool) TEST_BYTE(options.level)
XDP(differ_byte_made_a_bool) TEST_BYTE(was_a_byte)

/* Exceptions */

extern void bpf_throw(__u64) __ksym;

static __noinline int insist(int condition)
{
	if (!condition)
		bpf_throw(XDP_DROP);
	return HIDE(XDP_PASS);
}

__noinline int handler(__u64 cookie) { return XDP_TX; }

XDP(same_throw) { FRAME; return NEW ? insist(p[0]) : p[0] ? XDP_PASS : XDP_DROP; }
__attribute__((btf_decl_tag("exception_callback:handler"))) XDP(undecided_throw_to_handler) { FRAME; return insist(p[0]); }

/* The kernel's memory */

#define RELOCATED __attribute__((preserve_access_index))
#define OFFSET(type, member) __builtin_preserve_field_info(((type *)0)->member, 0)
#define EXISTS(type, member) __builtin_preserve_field_info(((type *)0)->member, 2)

/* The two builds declare the members in different places. */
#if NEW
struct task_struct { int tgid, pid; struct task_struct *real_parent; } RELOCATED;
#else
struct task_struct { struct task_struct *real_parent; int pid, tgid; } RELOCATED;
#endif
struct sk_buff { unsigned int truesize; } RELOCATED;

extern void *bpf_cast_to_kern_ctx(void *) __ksym;
extern unsigned int LINUX_KERNEL_VERSION __kconfig;
extern const void bpf_prog_active __ksym __weak;

XDP(same_member_wherever_it_lies) { DROP_IF(bpf_get_current_task_btf()->real_parent->pid == 1); }

XDP(differ_member)
{
	struct task_struct *task = bpf_get_current_task_btf();
	DROP_IF((NEW ? task->pid : task->tgid) == 1);
}

XDP(differ_member_may_be_missing) { DROP_IF(NEW || EXISTS(struct task_struct, pid)); }

XDP(same_probe)
{
	int pid = NEW;
	bpf_probe_read_kernel(&pid, sizeof(pid), (void *)bpf_get_current_task() + OFFSET(struct task_struct, pid));
	DROP_IF(pid == 1);
}

XDP(same_probe_of_the_packet)
{
	FRAME;
	__u8 byte = p[3];
	if (NEW)
		bpf_probe_read_kernel(&byte, 1, p + 3);
	DROP_IF(byte == 1);
}

XDP(undecided_relocated_offset_in_the_packet) { FRAME; DROP_IF(p[OFFSET(struct task_struct, pid)]); }

TC(undecided_behind_a_changed_context)
{
	struct sk_buff *skb = bpf_cast_to_kern_ctx(ctx);
	ctx->mark = 1;
	return skb->truesize > 1000 ? 2 : 0;
}

XDP(same_setting) { DROP_IF(NEW ? !(HIDE(LINUX_KERNEL_VERSION) <= 0x60000) : LINUX_KERNEL_VERSION > 0x60000); }
XDP(differ_setting) { DROP_IF(LINUX_KERNEL_VERSION > 0x60000 + NEW); }
XDP(differ_weak_symbol) { DROP_IF(NEW || &bpf_prog_active); }

#define SOCKET \
	struct bpf_sock *sk = ctx->sk; \
	if (!sk || !(sk = bpf_sk_fullsock(sk))) \
		return 0

TC(same_socket) { SOCKET; return (NEW ? HIDE(sk->mark) & 0xff : *(__u8 *)&sk->mark) == 1 ? 2 : 0; }
TC(differ_socket_member) { SOCKET; return (NEW ? sk->mark : sk->priority) == 1 ? 2 : 0; }

#define STORE(first, step) { \
	SOCKET; \
	__u32 *count = bpf_sk_storage_get(&storage, sk, first, BPF_SK_STORAGE_GET_F_CREATE); \
	if (count) \
		*count += step; \
	return 0; \
}
TC(same_storage) STORE(NEW ? KEY(0) : 0, 1)
TC(differ_storage_start) STORE(NEW ? KEY(1) : 0, 1)
TC(differ_storage_step) STORE(0, 1 + NEW)

/* Both members lie at offset 4. */
TC(differ_socket_layouts)
{
	SOCKET;
	struct bpf_tcp_sock *tcp = bpf_tcp_sock(sk);
	return tcp && (NEW ? tcp->srtt_us : sk->family) == 2 ? 2 : 0;
}

/* Pointers as numbers */

XDP(same_signed_comparison)
{
	__u8 *p = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
	DROP_IF(NEW ? HIDE((long)(p + 20)) > HIDE((long)end) : p + 20 > end);
}

XDP(same_pointer_before_the_packet) { FRAME; DROP_IF(NEW || HIDE(p - 2) < end); }
XDP(differ_address_decides) { FRAME; DROP_IF(NEW && HIDE((__u32)HIDE((long)p)) & 64); }
XDP(same_stack_is_not_the_packet) { FRAME; __u8 local[4] = {}; DROP_IF(NEW && HIDE(&local[0]) == p); }

XDP(same_values_are_equal_as_keys_are)
{
	FRAME;
	__u8 x = p[0], y = p[1];
	FIND(first, hash, x);
	FIND(second, hash, y);
	DROP_IF(NEW ? first == second : x == y);
}

/* A frame of several buffers may be longer than any jumbo frame. */
FRAGS(differ_beyond_jumbo_frames) { DROP_IF(NEW && bpf_xdp_get_buff_len(ctx) > 20000); }
