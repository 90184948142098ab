package helper

import "github.com/cilium/ebpf/asm"

const (
	frame = PacketBytes | PacketLength
	// reshaped is what adding or removing bytes of an sk_buff can touch.
	reshaped = frame | Metadata | Geometry | Checksum
	// wholeSKB is all that travels with an sk_buff besides its fields.
	wholeSKB = reshaped | HashKind | Route | Owner
)

var (
	vlanFields = []string{"protocol", "vlan_present", "vlan_tci", "vlan_proto"}
	// resizedFields are those that describe the packet's outer protocol and its segments.
	resizedFields = []string{"protocol", "gso_size", "gso_segs", "hash"}
	// everyField has all that a program or a helper can change.
	everyField = []string{
		"pkt_type", "mark", "queue_mapping", "protocol", "vlan_present", "vlan_tci", "vlan_proto", "priority",
		"tc_index", "cb", "hash", "tc_classid", "tstamp", "tstamp_type", "gso_size", "gso_segs",
	}
)

// packetHelpers read or change the packet and what travels with it. They are in net/core/filter.c.
var packetHelpers = []Function{
	helper(asm.FnXdpAdjustHead, "xdp_adjust_head", XDP, Pure, status, ctx, s32).
		changing(frame | Metadata | Geometry).moving(),
	helper(asm.FnXdpAdjustMeta, "xdp_adjust_meta", XDP, Pure, status, ctx, s32).changing(Metadata | Geometry).moving(),
	helper(asm.FnXdpAdjustTail, "xdp_adjust_tail", XDP, Pure, status, ctx, s32).changing(frame | Geometry).moving(),
	helper(asm.FnXdpGetBuffLen, "xdp_get_buff_len", XDP, Pure, unsigned32, ctx).reading(PacketLength),
	helper(asm.FnXdpLoadBytes, "xdp_load_bytes", XDP, Pure, status, ctx, u32, out, u32).reading(frame),
	helper(asm.FnXdpStoreBytes, "xdp_store_bytes", XDP, Pure, status, ctx, u32, in, u32).
		reading(PacketLength).writing(PacketBytes),

	// Before Linux 6.13 the sum has 32 bits, and since then it is folded to 16.
	helper(asm.FnCsumDiff, "csum_diff", both, Pure, long, in.orNull(), u32, in.orNull(), u32, u32),

	// These two give zeros when they fail.
	helper(asm.FnSkbLoadBytes, "skb_load_bytes", TC, Pure, status, ctx, u32, filled, u32).reading(frame),
	// A header may lie before data, where the metadata is.
	helper(asm.FnSkbLoadBytesRelative, "skb_load_bytes_relative", TC, Pure, status, ctx, u32, filled, u32, u32).
		reading(frame | Metadata | Geometry),
	// Making bytes writable pulls them before data_end, so a store changes PacketLength.
	helper(asm.FnSkbStoreBytes, "skb_store_bytes", TC, Pure, status, ctx, u32, in, u32, u64).
		reading(frame|Checksum).writing(frame|Checksum|HashKind, "hash").moving(),
	helper(asm.FnSkbPullData, "skb_pull_data", TC, Pure, status, ctx, u32).changing(PacketLength).moving(),
	helper(asm.FnL3CsumReplace, "l3_csum_replace", TC, Pure, status, ctx, u32, u64, u64, u64).changing(frame).moving(),
	helper(asm.FnL4CsumReplace, "l4_csum_replace", TC, Pure, status, ctx, u32, u64, u64, u64).
		changing(frame | Checksum).moving(),
	helper(asm.FnCsumUpdate, "csum_update", TC, Pure, long, ctx, u32).changing(Checksum),
	helper(asm.FnCsumLevel, "csum_level", TC, Pure, long, ctx, u64).changing(Checksum),
	helper(asm.FnSkbVlanPush, "skb_vlan_push", TC, Pure, status, ctx, u16, u16).
		reading(reshaped, vlanFields...).writing(reshaped, vlanFields...).moving(),
	helper(asm.FnSkbVlanPop, "skb_vlan_pop", TC, Pure, status, ctx).
		reading(reshaped, vlanFields...).writing(reshaped, vlanFields...).moving(),
	// A change of protocol drops the route.
	helper(asm.FnSkbChangeProto, "skb_change_proto", TC, Pure, status, ctx, u16, u64).
		reading(reshaped|Route, resizedFields...).writing(reshaped|HashKind|Route, resizedFields...).moving(),
	helper(asm.FnSkbAdjustRoom, "skb_adjust_room", TC, Pure, status, ctx, s32, u32, u64).
		reading(reshaped|Route, resizedFields...).writing(reshaped|Route, resizedFields...).moving(),
	helper(asm.FnSkbChangeTail, "skb_change_tail", TC, Pure, status, ctx, u32, u64).
		reading(reshaped, resizedFields...).writing(reshaped, "gso_size", "gso_segs").moving(),
	helper(asm.FnSkbChangeHead, "skb_change_head", TC, Pure, status, ctx, u32, u64).
		reading(reshaped, "gso_size").writing(reshaped).moving(),
	// This writes in place, and only if the header is already writable.
	helper(asm.FnSkbEcnSetCe, "skb_ecn_set_ce", TC, Pure, unsigned32, ctx).
		reading(frame|Geometry|Checksum, vlanFields...).writing(PacketBytes | Checksum),

	helper(asm.FnSkbChangeType, "skb_change_type", TC, Pure, status, ctx, u32).
		reading(0, "pkt_type").writing(0, "pkt_type"),
	helper(asm.FnSkbSetTstamp, "skb_set_tstamp", TC, Pure, status, ctx, u64, u32).
		reading(0, "protocol").writing(0, "tstamp", "tstamp_type"),
	helper(asm.FnGetHashRecalc, "get_hash_recalc", TC, Pure, unsigned32, ctx).
		reading(frame|Geometry|HashKind|Route, append([]string{"hash"}, vlanFields...)...).writing(HashKind, "hash"),
	helper(asm.FnSetHash, "set_hash", TC, Pure, status, ctx, u32).writing(HashKind, "hash"),
	helper(asm.FnSetHashInvalid, "set_hash_invalid", TC, Pure, status, ctx).writing(HashKind, "hash"),

	helper(asm.FnSkbGetTunnelKey, "skb_get_tunnel_key", TC, Pure, status, ctx, filled, u32, u64).reading(Route),
	helper(asm.FnSkbSetTunnelKey, "skb_set_tunnel_key", TC, Pure, status, ctx, in, u32, u64).writing(Route),
	helper(asm.FnSkbGetTunnelOpt, "skb_get_tunnel_opt", TC, Pure, long, ctx, filled, u32).reading(Route),
	helper(asm.FnSkbSetTunnelOpt, "skb_set_tunnel_opt", TC, Pure, status, ctx, in, u32).changing(Route),
	helper(asm.FnGetRouteRealm, "get_route_realm", TC, Pure, unsigned32, ctx).reading(Route),
	helper(asm.FnSkbGetXfrmState, "skb_get_xfrm_state", TC, Pure, status, ctx, u32, filled, u32, u64).reading(Kernel),
}

// networkHelpers send the packet on, or ask the network stack.
var networkHelpers = []Function{
	// These return the action to take: a redirect, or an abort or a drop if the flags are wrong.
	helper(asm.FnRedirect, "redirect", both, Pure, unsigned32, u32, u64).writing(Target),
	helper(asm.FnRedirectMap, "redirect_map", XDP, Pure, unsigned32, aMap, u64, u64).
		reading(MapContents).writing(Target),
	helper(asm.FnRedirectNeigh, "redirect_neigh", TC, Pure, unsigned32, u32, in.orNull(), s32, u64).writing(Target),
	helper(asm.FnRedirectPeer, "redirect_peer", TC, Pure, unsigned32, u32, u64).writing(Target),
	// The result may be positive: what the device's queue said.
	helper(asm.FnCloneRedirect, "clone_redirect", TC, Effect, long, ctx, u32, u64).
		reading(wholeSKB, everyField...).moving(),
	helper(asm.FnTailCall, "tail_call", both, Special, void, ctx, aMap, u32).reading(MapContents).moving(),
	// Bits 32 to 51 of the flags say how many of the packet's bytes follow the record.
	helper(asm.FnPerfEventOutput, "perf_event_output", both, Effect, status, ctx, aMap, u64, in, u64).reading(frame),

	helper(asm.FnFibLookup, "fib_lookup", XDP, Pure, long, ctx, updated, s32, u32).reading(Kernel),
	// If tot_len is zero, the packet itself must fit the device.
	helper(asm.FnFibLookup, "fib_lookup", TC, Pure, long, ctx, updated, s32, u32).
		reading(Kernel|PacketLength|Geometry, "gso_size"),
	helper(asm.FnCheckMtu, "check_mtu", XDP, Pure, long, ctx, u32, updated.of(4), s32, u64).
		reading(Kernel | PacketLength),
	helper(asm.FnCheckMtu, "check_mtu", TC, Pure, long, ctx, u32, updated.of(4), s32, u64).
		reading(Kernel|frame|Geometry, "gso_size"),

	// For XDP the number of the network namespace has 32 bits.
	socketLookup(asm.FnSkLookupTcp, "sk_lookup_tcp", XDP, u32, "bpf_sock"),
	socketLookup(asm.FnSkLookupUdp, "sk_lookup_udp", XDP, u32, "bpf_sock"),
	socketLookup(asm.FnSkcLookupTcp, "skc_lookup_tcp", XDP, u32, "sock_common"),
	socketLookup(asm.FnSkLookupTcp, "sk_lookup_tcp", TC, u64, "bpf_sock"),
	socketLookup(asm.FnSkLookupUdp, "sk_lookup_udp", TC, u64, "bpf_sock"),
	socketLookup(asm.FnSkcLookupTcp, "skc_lookup_tcp", TC, u64, "sock_common"),
	helper(asm.FnSkRelease, "sk_release", both, Bracket, status, socket),
	helper(asm.FnSkAssign, "sk_assign", TC, Pure, status, ctx, socket, u64).reading(Kernel).writing(Owner),
	socketCast(asm.FnSkFullsock, "sk_fullsock", TC, "bpf_sock"),
	socketCast(asm.FnTcpSock, "tcp_sock", TC, "bpf_tcp_sock"),
	socketCast(asm.FnSkcToTcpSock, "skc_to_tcp_sock", both, "tcp_sock"),
	socketCast(asm.FnSkcToTcp6Sock, "skc_to_tcp6_sock", both, "tcp6_sock"),
	socketCast(asm.FnSkcToTcpTimewaitSock, "skc_to_tcp_timewait_sock", both, "tcp_timewait_sock"),
	socketCast(asm.FnSkcToTcpRequestSock, "skc_to_tcp_request_sock", both, "tcp_request_sock"),
	socketCast(asm.FnSkcToUdp6Sock, "skc_to_udp6_sock", both, "udp6_sock"),
	socketCast(asm.FnSkcToUnixSock, "skc_to_unix_sock", both, "unix_sock"),
	helper(asm.FnSkcToMptcpSock, "skc_to_mptcp_sock", both, Pure, found("mptcp_sock"), socket).reading(Kernel),
	helper(asm.FnGetListenerSock, "get_listener_sock", TC, Pure, found("bpf_sock"), socket).reading(Kernel),

	// A cookie is in the low 32 bits and its MSS in the next 16. Making one marks the listener as flooded.
	helper(asm.FnTcpGenSyncookie, "tcp_gen_syncookie", both, Effect, long, socket, in, u32, in, u32).changing(Kernel),
	helper(asm.FnTcpCheckSyncookie, "tcp_check_syncookie", both, Pure, status, socket, in, u32, in, u32).
		reading(Kernel),
	helper(asm.FnTcpRawGenSyncookieIpv4, "tcp_raw_gen_syncookie_ipv4", both, Pure, long, in.of(20), in, u32),
	helper(asm.FnTcpRawGenSyncookieIpv6, "tcp_raw_gen_syncookie_ipv6", both, Pure, long, in.of(40), in, u32),
	helper(asm.FnTcpRawCheckSyncookieIpv4, "tcp_raw_check_syncookie_ipv4", both, Pure, status, in.of(20), in.of(20)),
	helper(asm.FnTcpRawCheckSyncookieIpv6, "tcp_raw_check_syncookie_ipv6", both, Pure, status, in.of(40), in.of(20)),

	aboutOwner(asm.FnGetSocketCookie, "get_socket_cookie", unsigned64, ctx),
	aboutOwner(asm.FnGetNetnsCookie, "get_netns_cookie", unsigned64, ctx.orNull()),
	aboutOwner(asm.FnGetSocketUid, "get_socket_uid", unsigned32, ctx),
	aboutOwner(asm.FnGetCgroupClassid, "get_cgroup_classid", unsigned32, ctx),
	aboutOwner(asm.FnSkbCgroupClassid, "skb_cgroup_classid", unsigned32, ctx),
	aboutOwner(asm.FnSkbCgroupId, "skb_cgroup_id", unsigned64, ctx),
	aboutOwner(asm.FnSkbAncestorCgroupId, "skb_ancestor_cgroup_id", unsigned64, ctx, s32),
	helper(asm.FnSkbUnderCgroup, "skb_under_cgroup", TC, Pure, long, ctx, aMap, u32).
		reading(Owner | Kernel | MapContents),
}

func socketLookup(number asm.BuiltinFunc, name string, caller Callers, namespace Arg, result string) Function {
	return helper(number, name, caller, Pure, found(result), ctx, in, u32, namespace, u64).reading(Kernel)
}

func socketCast(number asm.BuiltinFunc, name string, callers Callers, result string) Function {
	return helper(number, name, callers, Pure, cast(result), socket).reading(Kernel)
}

func aboutOwner(number asm.BuiltinFunc, name string, result Result, args ...Arg) Function {
	return helper(number, name, TC, Pure, result, args...).reading(Owner | Kernel)
}

// mapHelpers work on maps and on the special members of their values. Most are in kernel/bpf/helpers.c.
var mapHelpers = []Function{
	// In a map of maps the result is the inner map.
	helper(asm.FnMapLookupElem, "map_lookup_elem", both, Special, valueOrNull, aMap, key).reading(MapContents),
	helper(asm.FnMapLookupPercpuElem, "map_lookup_percpu_elem", both, Special, valueOrNull, aMap, key, u32).
		reading(MapContents),
	helper(asm.FnMapUpdateElem, "map_update_elem", both, Effect, mapStatus, aMap, key, valueIn, u64).
		changing(MapContents),
	helper(asm.FnMapDeleteElem, "map_delete_elem", both, Effect, mapStatus, aMap, key).changing(MapContents),
	helper(asm.FnMapPushElem, "map_push_elem", both, Effect, mapStatus, aMap, valueIn, u64).changing(MapContents),
	helper(asm.FnMapPopElem, "map_pop_elem", both, Effect, mapStatus, aMap, valueOut).changing(MapContents),
	// A Bloom filter reads the value, and a queue or a stack writes it.
	helper(asm.FnMapPeekElem, "map_peek_elem", both, Pure, mapStatus, aMap, Arg{Kind: MapValue, Access: Updated}).
		reading(MapContents),
	helper(asm.FnForEachMapElem, "for_each_map_elem", both, Special, long, aMap, callback, callbackContext, u64).
		changing(MapContents),

	storageGet(asm.FnSkStorageGet, "sk_storage_get", TC, socket),
	storageGet(asm.FnTaskStorageGet, "task_storage_get", both, task),
	storageGet(asm.FnCgrpStorageGet, "cgrp_storage_get", both, cgroup),
	storageDelete(asm.FnSkStorageDelete, "sk_storage_delete", TC, socket),
	storageDelete(asm.FnTaskStorageDelete, "task_storage_delete", both, task),
	storageDelete(asm.FnCgrpStorageDelete, "cgrp_storage_delete", both, cgroup),

	helper(asm.FnRingbufOutput, "ringbuf_output", both, Effect, status, aMap, in, u64, u64).changing(MapContents),
	// A record's place in the buffer is that of its reservation. Its bytes start unknown.
	helper(asm.FnRingbufReserve, "ringbuf_reserve", both, Special, memoryOrNull(1), aMap, u64, u64).
		changing(MapContents),
	helper(asm.FnRingbufSubmit, "ringbuf_submit", both, Effect, void, record, u64),
	helper(asm.FnRingbufDiscard, "ringbuf_discard", both, Effect, void, record, u64),
	// What the program itself has put into the buffer counts, and the lifter adds that.
	helper(asm.FnRingbufQuery, "ringbuf_query", both, Fresh, unsigned64, aMap, u64).reading(MapContents),
	helper(asm.FnRingbufReserveDynptr, "ringbuf_reserve_dynptr", both, Special, status, aMap, u32, u64, newDynptr).
		changing(MapContents),
	helper(asm.FnRingbufSubmitDynptr, "ringbuf_submit_dynptr", both, Effect, void, changedDynptr, u64).
		reading(Referent),
	helper(asm.FnRingbufDiscardDynptr, "ringbuf_discard_dynptr", both, Effect, void, changedDynptr, u64),
	helper(asm.FnUserRingbufDrain, "user_ringbuf_drain", both, Special, long, aMap, callback, callbackContext, u64).
		changing(MapContents),

	helper(asm.FnSpinLock, "spin_lock", both, Bracket, void, field("bpf_spin_lock")),
	helper(asm.FnSpinUnlock, "spin_unlock", both, Bracket, void, field("bpf_spin_lock")),
	helper(asm.FnTimerInit, "timer_init", both, Effect, status, field("bpf_timer"), aMap, u64),
	helper(asm.FnTimerSetCallback, "timer_set_callback", both, Effect, status, field("bpf_timer"), callback, unused),
	helper(asm.FnTimerStart, "timer_start", both, Effect, status, field("bpf_timer"), u64, u64),
	helper(asm.FnTimerCancel, "timer_cancel", both, Effect, long, field("bpf_timer")),
	helper(asm.FnKptrXchg, "kptr_xchg", both, Special, found(""), field(""), object("").orNull()),
}

func storageGet(number asm.BuiltinFunc, name string, callers Callers, owner Arg) Function {
	return helper(number, name, callers, Special, valueOrNull, aMap, owner.orNull(), valueIn.orNull(), u64).
		changing(MapContents)
}

func storageDelete(number asm.BuiltinFunc, name string, callers Callers, owner Arg) Function {
	return helper(number, name, callers, Effect, status, aMap, owner.orNull()).changing(MapContents)
}

// generalHelpers are those that every kind of program has.
var generalHelpers = []Function{
	helper(asm.FnLoop, "loop", both, Special, long, u32, callback, callbackContext, u64),

	helper(asm.FnKtimeGetNs, "ktime_get_ns", both, Clock, unsigned64),
	helper(asm.FnKtimeGetBootNs, "ktime_get_boot_ns", both, Clock, unsigned64),
	helper(asm.FnKtimeGetCoarseNs, "ktime_get_coarse_ns", both, Clock, unsigned64),
	helper(asm.FnJiffies64, "jiffies64", both, Clock, unsigned64),
	// This clock can be set back.
	helper(asm.FnKtimeGetTaiNs, "ktime_get_tai_ns", both, Fresh, unsigned64),
	helper(asm.FnGetPrandomU32, "get_prandom_u32", both, Fresh, unsigned32),
	// A program stays on its CPU, and in the task that it interrupted.
	helper(asm.FnGetSmpProcessorId, "get_smp_processor_id", both, Pure, unsigned32),
	helper(asm.FnGetNumaNodeId, "get_numa_node_id", both, Pure, unsigned32),
	helper(asm.FnGetCurrentPidTgid, "get_current_pid_tgid", both, Pure, unsigned64),
	helper(asm.FnGetCurrentUidGid, "get_current_uid_gid", both, Pure, unsigned64),
	helper(asm.FnGetCurrentComm, "get_current_comm", both, Pure, status, filled, u32),
	helper(asm.FnGetNsCurrentPidTgid, "get_ns_current_pid_tgid", both, Pure, status, u64, u64, filled, u32),
	helper(asm.FnGetCurrentCgroupId, "get_current_cgroup_id", both, Pure, unsigned64),
	helper(asm.FnGetCurrentAncestorCgroupId, "get_current_ancestor_cgroup_id", both, Pure, unsigned64, s32),
	helper(asm.FnGetCgroupClassid, "get_cgroup_classid", XDP, Pure, unsigned32),
	helper(asm.FnCurrentTaskUnderCgroup, "current_task_under_cgroup", both, Pure, long, aMap, u32).
		reading(MapContents),
	helper(asm.FnGetCurrentTask, "get_current_task", both, Pure, unsigned64),
	helper(asm.FnGetCurrentTaskBtf, "get_current_task_btf", both, Pure, pointer("task_struct")),
	helper(asm.FnTaskPtRegs, "task_pt_regs", both, Pure, pointer("pt_regs"), task),
	helper(asm.FnGetTaskStack, "get_task_stack", both, Fresh, long, task, filled, u32, u64),
	helper(asm.FnFindVma, "find_vma", both, Special, status, task, u64, callback, callbackContext, u64),
	helper(asm.FnSendSignal, "send_signal", both, Effect, status, u32),
	helper(asm.FnSendSignalThread, "send_signal_thread", both, Effect, status, u32),
	helper(asm.FnPerfEventRead, "perf_event_read", both, Fresh, long, aMap, u64),
	helper(asm.FnPerfEventReadValue, "perf_event_read_value", both, Fresh, status, aMap, u64, filled, u32),
	helper(asm.FnGetBranchSnapshot, "get_branch_snapshot", both, Fresh, long, out, u32, u64),
	helper(asm.FnPerCpuPtr, "per_cpu_ptr", both, Pure, found(""), object(""), u32),
	helper(asm.FnThisCpuPtr, "this_cpu_ptr", both, Pure, pointer(""), object("")),

	helper(asm.FnProbeReadKernel, "probe_read_kernel", both, Pure, status, filled, u32, address).reading(AnyMemory),
	helper(asm.FnProbeReadUser, "probe_read_user", both, Fresh, status, filled, u32, address).reading(AnyMemory),
	helper(asm.FnProbeReadKernelStr, "probe_read_kernel_str", both, Pure, long, out, u32, address).reading(AnyMemory),
	helper(asm.FnProbeReadUserStr, "probe_read_user_str", both, Fresh, long, out, u32, address).reading(AnyMemory),

	// A format may follow its arguments as pointers, as %s and %pI4 do.
	helper(asm.FnTracePrintk, "trace_printk", both, Log, long, in, u32, address, address, address).reading(AnyMemory),
	helper(asm.FnTraceVprintk, "trace_vprintk", both, Log, long, in, u32, in.orNull(), u32).reading(AnyMemory),
	helper(asm.FnSnprintf, "snprintf", both, Pure, long, out.orNull(), u32, text, in.orNull(), u32).reading(AnyMemory),
	// The memory that this reads holds a pointer.
	helper(asm.FnSnprintfBtf, "snprintf_btf", both, Special, long, out, u32, in, u32, u64).reading(AnyMemory),
	helper(asm.FnStrncmp, "strncmp", both, Pure, long, in, u32, text),
	helper(asm.FnStrtol, "strtol", both, Pure, long, in, u64, u64, out.of(8)),
	helper(asm.FnStrtoul, "strtoul", both, Pure, long, in, u64, u64, out.of(8)),

	// Offsets and lengths have 32 bits in Linux 6.12, and 64 in later kernels.
	helper(asm.FnDynptrFromMem, "dynptr_from_mem", both, Special, status, updated, u64, u64, newDynptr),
	helper(asm.FnDynptrRead, "dynptr_read", both, Pure, status, out, u64, dynptr, u64, u64).reading(Referent),
	helper(asm.FnDynptrWrite, "dynptr_write", both, Pure, status, dynptr, u64, in, u64, u64).changing(Referent),
	helper(asm.FnDynptrData, "dynptr_data", both, Special, memoryOrNull(2), dynptr, u64, u64),
}
