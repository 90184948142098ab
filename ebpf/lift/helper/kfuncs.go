package helper

import "slices"

// networkKfuncs leaves out, as generalKfuncs does, those that only a program that may sleep can call.
var networkKfuncs = []Function{
	// Most drivers answer from the packet's descriptor. The lifter adds what the others read.
	kfunc("xdp_metadata_rx_hash", XDP, Pure, intStatus, ctx, out.of(4), out.of(4)),
	kfunc("xdp_metadata_rx_timestamp", XDP, Pure, intStatus, ctx, out.of(8)),
	kfunc("xdp_metadata_rx_vlan_tag", XDP, Pure, intStatus, ctx, out.of(2), out.of(2)),
	kfunc("xdp_pull_data", XDP, Pure, intStatus, ctx, u32).changing(PacketLength | Geometry).moving(),

	kfunc("dynptr_from_xdp", XDP, Special, intStatus, ctx, u64, newDynptr).reading(PacketLength),
	kfunc("dynptr_from_skb", TC, Special, intStatus, ctx, u64, newDynptr).reading(PacketLength),
	kfunc("dynptr_from_skb_meta", TC, Special, intStatus, ctx, u64, newDynptr).reading(Metadata),

	// The options come back with the error and the direction.
	connectionLookup("xdp_ct_lookup", XDP, Pure, "nf_conn"),
	connectionLookup("skb_ct_lookup", TC, Pure, "nf_conn"),
	connectionLookup("xdp_ct_alloc", XDP, Effect, "nf_conn___init").writing(Kernel),
	connectionLookup("skb_ct_alloc", TC, Effect, "nf_conn___init").writing(Kernel),
	kfunc("ct_insert_entry", both, Effect, found("nf_conn"), newConnection).changing(Kernel),
	kfunc("ct_release", both, Bracket, void, connection),
	kfunc("ct_set_timeout", both, Effect, void, newConnection, u32).changing(Kernel),
	kfunc("ct_set_status", both, Effect, intStatus, newConnection, u32).changing(Kernel),
	kfunc("ct_set_nat_info", both, Effect, intStatus, newConnection, in.of(16), s32, u32).changing(Kernel),
	kfunc("ct_change_timeout", both, Effect, intStatus, connection, u32).changing(Kernel),
	kfunc("ct_change_status", both, Effect, intStatus, connection, u32).changing(Kernel),
	// Finding a flow puts off its expiry.
	kfunc("xdp_flow_lookup", XDP, Effect, found("flow_offload_tuple_rhash"), ctx, in.of(64), out.of(4), u32).
		changing(Kernel),

	kfunc("xdp_get_xfrm_state", XDP, Pure, found("xfrm_state"), ctx, updated, u32).reading(Kernel),
	kfunc("xdp_xfrm_state_release", XDP, Bracket, void, object("xfrm_state")),
	kfunc("skb_get_xfrm_info", TC, Pure, intStatus, ctx, out.of(8)).reading(Route),
	kfunc("skb_set_xfrm_info", TC, Pure, intStatus, ctx, in.of(8)).changing(Route),
	kfunc("skb_get_fou_encap", TC, Pure, intStatus, ctx, out.of(4)).reading(Route),
	kfunc("skb_set_fou_encap", TC, Pure, intStatus, ctx, in.of(4), s32).changing(Route),
	kfunc("sk_assign_tcp_reqsk", TC, Effect, intStatus, ctx, object("sock"), in, s32).
		reading(Kernel, "protocol").writing(Owner | Kernel),

	// The third dynptr holds the initialisation vector, which the cipher advances.
	kfunc("crypto_encrypt", both, Pure, intStatus, object("bpf_crypto_ctx"), dynptr, dynptr, dynptr.orNull()).
		changing(Referent),
	kfunc("crypto_decrypt", both, Pure, intStatus, object("bpf_crypto_ctx"), dynptr, dynptr, dynptr.orNull()).
		changing(Referent),
}

func connectionLookup(name string, caller Callers, nature Nature, result string) Function {
	return kfunc(name, caller, nature, found(result), ctx, in, u32, updated, u32).reading(Kernel)
}

var generalKfuncs = slices.Concat(dynptrKfuncs, iteratorKfuncs, allocationKfuncs, lockKfuncs, taskKfuncs, stringKfuncs,
	[]Function{
		kfunc("cast_to_kern_ctx", both, Special, Result{Kind: SameObject}, ctx),
		kfunc("rdonly_cast", both, Special, Result{Kind: SameObject}, address, u32),
		kfunc("throw", both, Special, void, u64),
		// The compiler calls this where it takes code to be unreachable. The verifier refuses a path to it.
		{Name: "__bpf_trap", Callers: both, Nature: Special},
		kfunc("cpu_relax", both, Pure, void),
		kfunc("map_sum_elem_count", both, Fresh, long, aMap).reading(MapContents),
		kfunc("stream_vprintk", both, Log, integer, s32, text, in, u32).reading(AnyMemory),
		kfunc("stream_print_stack", both, Log, integer, s32),

		kfunc("timer_cancel_async", both, Effect, integer, field("bpf_timer")),
		kfunc("wq_init", both, Effect, intStatus, field("bpf_wq"), aMap, u32),
		kfunc("wq_start", both, Effect, intStatus, field("bpf_wq"), u32),
		kfunc("wq_set_callback", both, Effect, intStatus, field("bpf_wq"), callback, u32),
		kfunc("wq_set_callback_impl", both, Effect, intStatus, field("bpf_wq"), callback, u32, unused),
		kfunc("task_work_schedule_resume", both, Effect, intStatus, task, field("bpf_task_work"), aMap, callback),
		kfunc("task_work_schedule_signal", both, Effect, intStatus, task, field("bpf_task_work"), aMap, callback),
	})

var dynptrKfuncs = []Function{
	// A slice is the dynptr's own memory if that is in one piece, and else a copy in the buffer.
	kfunc("dynptr_slice", both, Special, memoryOrNull(3), dynptr, u64, out.orNull(), u64).reading(Referent),
	kfunc("dynptr_slice_rdwr", both, Special, memoryOrNull(3), dynptr, u64, out.orNull(), u64).reading(Referent),
	kfunc("dynptr_adjust", both, Pure, intStatus, changedDynptr, u64, u64),
	kfunc("dynptr_clone", both, Special, intStatus, dynptr, newDynptr),
	kfunc("dynptr_is_null", both, Pure, boolean, dynptr),
	kfunc("dynptr_is_rdonly", both, Pure, boolean, dynptr),
	kfunc("dynptr_size", both, Pure, unsigned64, dynptr),
	kfunc("dynptr_copy", both, Pure, intStatus, dynptr, u64, dynptr, u64, u64).changing(Referent),
	kfunc("dynptr_memset", both, Pure, intStatus, dynptr, u64, u64, u8).changing(Referent),
	kfunc("dynptr_from_file", both, Special, intStatus, object("file"), u32, newDynptr),
	kfunc("dynptr_file_discard", both, Bracket, intStatus, changedDynptr),
	probeInto("probe_read_kernel_dynptr", Pure),
	probeInto("probe_read_kernel_str_dynptr", Pure),
	probeInto("probe_read_user_dynptr", Fresh),
	probeInto("probe_read_user_str_dynptr", Fresh),
}

func probeInto(name string, nature Nature) Function {
	return kfunc(name, both, nature, integer, dynptr, u64, u64, address).reading(AnyMemory | Referent).writing(Referent)
}

// intOrNull is what an iterator over numbers gives: the next one, or null at the end.
var intOrNull = Result{Kind: MemoryPointer, Size: 4, MayBeNull: true}

var iteratorKfuncs = slices.Concat(
	iterator("num", 8, intOrNull, 0, s32, s32),
	iterator("bits", 16, intOrNull, AnyMemory, address, u32),
	iterator("task", 24, found("task_struct"), Kernel, task.orNull(), u32),
	iterator("task_vma", 8, found("vm_area_struct"), Kernel, task, u64),
	iterator("css", 24, found("cgroup_subsys_state"), Kernel, object("cgroup_subsys_state"), u32),
	iterator("css_task", 8, found("task_struct"), Kernel, object("cgroup_subsys_state"), u32),
)

// iterator gives the three functions of an open-coded iterator whose state has size bytes.
func iterator(name string, size int, item Result, reads State, args ...Arg) []Function {
	state := Arg{Kind: Iterator, Access: Updated, Size: size}
	fresh := Arg{Kind: Iterator, Access: Filled, Size: size}
	// An item that is a number lies in the iterator itself.
	nature := Fresh
	if item.Kind == MemoryPointer {
		nature = Special
	}
	return []Function{
		kfunc("iter_"+name+"_new", both, nature, intStatus, append([]Arg{fresh}, args...)...).reading(reads),
		kfunc("iter_"+name+"_next", both, nature, item, state).reading(reads),
		kfunc("iter_"+name+"_destroy", both, Bracket, void, state),
	}
}

var (
	localType = Arg{Kind: LocalType}
	allocated = object("")
	listHead  = field("bpf_list_head")
	listNode  = field("bpf_list_node")
	treeRoot  = field("bpf_rb_root")
	treeNode  = field("bpf_rb_node")
)

// allocationKfuncs make objects that a program writes directly, and link them into lists and trees.
var allocationKfuncs = slices.Concat(
	withImpl(1, kfunc("obj_new", both, Effect, found(""), localType)),
	withImpl(1, kfunc("percpu_obj_new", both, Special, found(""), u64)),
	withImpl(1, kfunc("obj_drop", both, Effect, void, allocated)),
	withImpl(1, kfunc("percpu_obj_drop", both, Effect, void, allocated)),
	withImpl(1, kfunc("refcount_acquire", both, Effect, cast(""), allocated)),
	withImpl(2, kfunc("list_push_front", both, Effect, intStatus, listHead, listNode)),
	withImpl(2, kfunc("list_push_back", both, Effect, intStatus, listHead, listNode)),
	withImpl(2, kfunc("rbtree_add", both, Special, intStatus, treeRoot, treeNode, callback)),
	[]Function{
		kfunc("list_add", both, Effect, intStatus, listHead, listNode, listNode),
		kfunc("list_del", both, Effect, found("bpf_list_node"), listHead, listNode),
		kfunc("list_pop_front", both, Effect, found("bpf_list_node"), listHead),
		kfunc("list_pop_back", both, Effect, found("bpf_list_node"), listHead),
		kfunc("list_front", both, Effect, found("bpf_list_node"), listHead),
		kfunc("list_back", both, Effect, found("bpf_list_node"), listHead),
		kfunc("list_empty", both, Effect, boolean, listHead),
		kfunc("list_is_first", both, Effect, boolean, listHead, listNode),
		kfunc("list_is_last", both, Effect, boolean, listHead, listNode),
		kfunc("rbtree_remove", both, Effect, found("bpf_rb_node"), treeRoot, treeNode),
		kfunc("rbtree_first", both, Effect, found("bpf_rb_node"), treeRoot),
		kfunc("rbtree_root", both, Effect, found("bpf_rb_node"), treeRoot),
		kfunc("rbtree_left", both, Effect, found("bpf_rb_node"), treeRoot, treeNode),
		kfunc("rbtree_right", both, Effect, found("bpf_rb_node"), treeRoot, treeNode),
	})

// withImpl adds a kfunc's older name, under which it has further arguments for the verifier to fill in.
func withImpl(hidden int, f Function) []Function {
	impl := f
	impl.Name += "_impl"
	impl.Args = slices.Concat(f.Args, slices.Repeat([]Arg{unused}, hidden))
	return []Function{f, impl}
}

var (
	resilientLock = field("bpf_res_spin_lock")

	lockKfuncs = []Function{
		kfunc("rcu_read_lock", both, Bracket, void),
		kfunc("rcu_read_unlock", both, Bracket, void),
		kfunc("preempt_disable", both, Bracket, void),
		kfunc("preempt_enable", both, Bracket, void),
		kfunc("local_irq_save", both, Bracket, void, filled.of(8)),
		kfunc("local_irq_restore", both, Bracket, void, in.of(8)),
		// Taking this kind of lock may time out.
		kfunc("res_spin_lock", both, Effect, intStatus, resilientLock),
		kfunc("res_spin_lock_irqsave", both, Effect, intStatus, resilientLock, out.of(8)),
		kfunc("res_spin_unlock", both, Bracket, void, resilientLock),
		kfunc("res_spin_unlock_irqrestore", both, Bracket, void, resilientLock, in.of(8)),
	}
)

var memoryGroup = object("mem_cgroup")

var taskKfuncs = []Function{
	finder("task_acquire", "task_struct", task),
	finder("task_from_pid", "task_struct", s32),
	finder("task_from_vpid", "task_struct", s32),
	kfunc("task_release", both, Bracket, void, task),
	kfunc("task_under_cgroup", both, Pure, long, task, cgroup).reading(Kernel),
	kfunc("send_signal_task", both, Effect, intStatus, task, s32, u32, u64),

	finder("task_get_cgroup1", "cgroup", task, s32),
	finder("cgroup_acquire", "cgroup", cgroup),
	finder("cgroup_ancestor", "cgroup", cgroup, s32),
	finder("cgroup_from_id", "cgroup", u64),
	kfunc("cgroup_release", both, Bracket, void, cgroup),
	kfunc("cgroup_read_xattr", both, Pure, integer, cgroup, text, dynptr).reading(Kernel).writing(Referent),

	finder("get_mem_cgroup", "mem_cgroup", object("cgroup_subsys_state")),
	finder("get_root_mem_cgroup", "mem_cgroup"),
	kfunc("put_mem_cgroup", both, Bracket, void, memoryGroup),
	kfunc("mem_cgroup_usage", both, Fresh, unsigned64, memoryGroup),
	kfunc("mem_cgroup_memory_events", both, Fresh, unsigned64, memoryGroup, u32),
	kfunc("mem_cgroup_vm_events", both, Fresh, unsigned64, memoryGroup, u32),
	kfunc("mem_cgroup_page_state", both, Fresh, unsigned64, memoryGroup, s32),
	kfunc("mem_cgroup_node_page_state", both, Fresh, unsigned64, memoryGroup, s32, s32),

	finder("lookup_system_key", "bpf_key", u64),
	kfunc("key_put", both, Bracket, void, object("bpf_key")),
	kfunc("get_kmem_cache", both, Pure, found("kmem_cache"), address).reading(Kernel),
}

// finder looks for an object of the kernel and takes a reference to it.
func finder(name, result string, args ...Arg) Function {
	return kfunc(name, both, Pure, found(result), args...).reading(Kernel)
}

var stringKfuncs = []Function{
	onStrings("strlen", address),
	onStrings("strnlen", address, u64),
	onStrings("strcmp", address, address),
	onStrings("strcasecmp", address, address),
	onStrings("strncasecmp", address, address, u64),
	onStrings("strchr", address, u8),
	onStrings("strchrnul", address, u8),
	onStrings("strnchr", address, u64, u8),
	onStrings("strrchr", address, s32),
	onStrings("strspn", address, address),
	onStrings("strcspn", address, address),
	onStrings("strstr", address, address),
	onStrings("strnstr", address, address, u64),
	onStrings("strcasestr", address, address),
	onStrings("strncasestr", address, address, u64),
}

func onStrings(name string, args ...Arg) Function {
	return kfunc(name, both, Pure, integer, args...).reading(AnyMemory)
}
