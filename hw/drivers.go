package hw

import (
	"fmt"
	"slices"
	"strconv"
)

// This file holds what drivers do with a native XDP program and do not tell. Each entry was read in Linux
// 6.12, in the functions that it names. Wherever the running kernel gives an answer, that counts instead.

// tablePage is the size of page for which the MTUs and buffers below hold.
const tablePage = 4096

// driver is one entry of the table.
type driver struct {
	// maxMTU is the largest MTU for a program that takes one buffer, or zero if the driver sets none.
	// legacyMTU stands in for it while the private flag legacy-rx is on.
	maxMTU, legacyMTU int
	// multiBuffer is the first release in which it takes a program for several buffers.
	multiBuffer release
	// firstBuffer is the least of a split frame that lies in its first buffer, or nil if the source does not say.
	firstBuffer *int
	// splitsAbove is Native.SplitsAbove.
	splitsAbove *int
	// late says that it had no native XDP before Linux began to report that.
	late bool
	// metadata says that bpf_xdp_adjust_meta works: the last argument of its xdp_prepare_buff is true.
	metadata bool
	// unbondable says that it lacks ndo_xdp_xmit, which bond_xdp_set demands of a member.
	unbondable bool
	// attach is what the first attach and the detach do to the device, and swap what a replacement does.
	attach, swap Interruption
	// refusedWith names the offloads that must be off.
	refusedWith []string
	// rule gives whatever else makes it refuse the device as it is.
	rule func(*NIC) []Obstacle
	// needs is what else it demands. That cannot be read, or not always.
	needs string
}

// release places a feature relative to Linux 6.3, which began to report XDP features.
type release int

const (
	never release = iota
	beforeReports
	withReports
)

// drivers goes by the name that ethtool gives.
var drivers = map[string]driver{
	// ena_xdp_allowed, ena_xdp_set, ena_xdp_handle_buff
	"ena": {maxMTU: 3498, attach: Stops, swap: Seamless, rule: enaQueues},
	// verify_xdp_configuration, gve_set_xdp, gve_rx
	"gve": {
		maxMTU: 2032, late: true, attach: Stops, swap: Stops, refusedWith: []string{LargeReceive}, rule: gveQueues,
		needs: "the queue format GQI-QPL, which depends on the type of machine",
	},
	// netvsc_xdp_set, netvsc_bpf, netvsc_run_xdp
	"hv_netvsc": {maxMTU: 3506, attach: Seamless, swap: Seamless, refusedWith: []string{LargeReceive}},
	// mana_xdp_set, mana_run_xdp
	"mana": {maxMTU: 3506, attach: Seamless, swap: Seamless},
	// virtnet_xdp_set, mergeable_min_buf_len. The driver turns hardware GRO off by itself, if it can.
	// The buffers that it gave the host before the attach are small, and mergeable_xdp_get_buf joins them only
	// for a program that takes one.
	"virtio_net": {
		maxMTU: 3506, multiBuffer: withReports, firstBuffer: new(1518), splitsAbove: new(1500), metadata: true,
		attach: Pauses, swap: Pauses, rule: virtioOffloads,
		needs: "a host that lets the guest turn off its receive offloads",
	},
	// vmxnet3_xdp_set, vmxnet3_process_xdp
	"vmxnet3": {maxMTU: 3494, late: true, attach: Stops, swap: Seamless},
	// mlx5e_xdp_allowed, mlx5e_xdp_max_mtu, mlx5e_xdp_set. Above maxMTU, mlx5e_skb_from_cqe_mpwrq_nonlinear
	// leaves the first buffer empty, however short the frame.
	"mlx5_core": {
		maxMTU: 3498, multiBuffer: beforeReports, firstBuffer: new(0), metadata: true,
		attach: Stops, swap: Seamless, refusedWith: []string{LargeReceive, HardwareGRO}, rule: mlx5Striding,
	},
	// mlx4_en_check_xdp_mtu, mlx4_xdp_set
	"mlx4_en": {maxMTU: 3498, metadata: true, unbondable: true, attach: Stops, swap: Seamless},
	// ice_xdp_setup_prog, ice_max_xdp_frame_size, ice_vsi_determine_xdp_res. With legacy-rx a buffer has no
	// headroom, here and in the next three.
	"ice": {
		maxMTU: 3046, legacyMTU: 1638, multiBuffer: withReports, firstBuffer: new(1664), metadata: true,
		attach: Stops, swap: Seamless,
		needs: "a free transmit queue for every second CPU; ethtool -L with fewer channels frees some",
	},
	// i40e_xdp_setup, i40e_max_vsi_frame_size
	"i40e": {
		maxMTU: 3046, legacyMTU: 1702, multiBuffer: withReports, firstBuffer: new(1664), metadata: true,
		attach: Stops, swap: Seamless,
	},
	// ixgbe_xdp_setup, ixgbe_rx_bufsz
	"ixgbe": {
		maxMTU: 3050, legacyMTU: 2026, metadata: true, attach: Stops, swap: Seamless,
		refusedWith: []string{LargeReceive}, rule: ixgbeLimits, needs: "DCB to be off",
	},
	// igb_xdp_setup, igb_rx_bufsz
	"igb": {maxMTU: 3046, legacyMTU: 2022, metadata: true, attach: Stops, swap: Seamless},
	// igc_xdp_set_prog
	"igc": {maxMTU: 1500, metadata: true, attach: Stops, swap: Stops},
	// bnxt_xdp_set, bnxt_xdp_buff_init
	"bnxt_en": {
		maxMTU: 3502, multiBuffer: beforeReports, metadata: true, attach: Stops, swap: Stops, rule: bnxtChannels,
		needs: "one more transmit ring for each channel; ethtool -L with fewer channels frees some",
	},
	// efx_xdp_max_mtu with the EF10's prefix, efx_xdp_setup_prog, efx_do_xdp
	"sfc": {maxMTU: 3530, attach: Seamless, swap: Seamless},
	// nfp_net_check_config, nfp_net_xdp_setup_drv. Firmware with a fixed receive offset allows 64 bytes more.
	"nfp": {maxMTU: 3370, metadata: true, unbondable: true, attach: Stops, swap: Seamless, rule: nfpRings},
	// veth_xdp_set, skb_pp_cow_data. The MTU is the peer's.
	"veth": {
		maxMTU: 3506, multiBuffer: beforeReports, firstBuffer: new(3520), metadata: true,
		attach: Seamless, swap: Seamless, rule: vethQueues,
		needs: "as many receive queues as its peer has transmit queues; ethtool -L sets both",
	},
	// tun_xdp_set, tun_build_skb
	"tun": {attach: Seamless, swap: Seamless},
}

// FirstBuffers lists the values that Native.FirstBuffer can have, least first.
func FirstBuffers() (sizes []int) {
	for _, d := range drivers {
		if d.firstBuffer != nil {
			sizes = append(sizes, *d.firstBuffer)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// withoutNativeXDP are common kinds of device that have no ndo_bpf.
var withoutNativeXDP = []string{Bridge, VLAN, Team, "macvlan", "ipvlan", "vxlan", "dummy"}

func (n *NIC) setChannels(settings ...string) []string {
	return append([]string{"ethtool", "-L", n.Name}, settings...)
}

func enaQueues(n *NIC) []Obstacle {
	c := n.Channels
	if c == nil || 2*c.Combined <= c.MaxCombined {
		return nil
	}
	why := fmt.Sprintf("%s uses %d of its %d queues, and XDP needs half of them free", n.Name, c.Combined, c.MaxCombined)
	if c.MaxCombined < 2 {
		return []Obstacle{{Why: why}}
	}
	return []Obstacle{{Why: why, Remedy: n.setChannels("combined", strconv.Itoa(c.MaxCombined/2))}}
}

func gveQueues(n *NIC) []Obstacle {
	c := n.Channels
	if c == nil || c.Rx == c.Tx && 2*c.Tx <= c.MaxTx {
		return nil
	}
	why := fmt.Sprintf("%s has %d receive and %d transmit queues, and XDP needs equal numbers, of at most %d",
		n.Name, c.Rx, c.Tx, c.MaxTx/2)
	if c.MaxTx < 2 {
		return []Obstacle{{Why: why}}
	}
	count := strconv.Itoa(min(c.MaxTx/2, c.MaxRx, max(c.Rx, c.Tx)))
	return []Obstacle{{Why: why, Remedy: n.setChannels("rx", count, "tx", count)}}
}

func bnxtChannels(n *NIC) []Obstacle {
	c := n.Channels
	if c == nil || c.Combined > 0 {
		return nil
	}
	count := strconv.Itoa(max(min(c.Rx, c.MaxCombined/2), 1))
	return []Obstacle{{
		Why:    n.Name + " has separate receive and transmit queues, and XDP needs them combined",
		Remedy: n.setChannels("rx", "0", "tx", "0", "combined", count),
	}}
}

// nfpRings cannot be sure: the most that ethtool shows is also capped by the number of interrupts.
func nfpRings(n *NIC) []Obstacle {
	c := n.Channels
	if c == nil || c.Rx+c.Tx+2*c.Combined <= c.MaxTx || c.MaxTx < 2 {
		return nil
	}
	return []Obstacle{{
		Why:      n.Name + " may lack the spare transmit queue that XDP needs for each receive queue",
		Remedy:   n.setChannels("rx", "0", "tx", "0", "combined", strconv.Itoa(c.MaxTx/2)),
		Doubtful: true,
	}}
}

func vethQueues(n *NIC) []Obstacle {
	if n.Peer == nil || n.RxQueues == nil || n.Peer.TxQueues <= *n.RxQueues {
		return nil
	}
	return []Obstacle{{
		Why: fmt.Sprintf("XDP needs a receive queue on %s for each of the %d transmit queues of its peer, and it has %d",
			n.Name, n.Peer.TxQueues, *n.RxQueues),
		Remedy: []string{"ethtool", "-L", n.Peer.Name, "tx", strconv.Itoa(*n.RxQueues)},
	}}
}

func virtioOffloads(n *NIC) []Obstacle {
	if gro := n.Offload(HardwareGRO); gro.On != Yes || !gro.Fixed {
		return nil
	}
	return []Obstacle{{Why: "the host merges segments for " + n.Name + ", and does not let the guest turn that off"}}
}

// mlx5Striding is a rule of the kernels that report no features. Later ones split frames in any kind of queue.
func mlx5Striding(n *NIC) []Obstacle {
	const flag = "rx_striding_rq"
	if n.XDPFeatures != nil || !n.privateFlags[flag] || n.Native.MaxMTU == nil || n.MTU <= *n.Native.MaxMTU {
		return nil
	}
	return []Obstacle{{
		Why:    fmt.Sprintf("at MTU %d this kernel has no XDP on the striding queues of %s", n.MTU, n.Name),
		Remedy: []string{"ethtool", "--set-priv-flags", n.Name, flag, "off"},
	}}
}

func ixgbeLimits(n *NIC) (obstacles []Obstacle) {
	const mostCPUs = 128 // twice IXGBE_MAX_XDP_QS
	if n.virtualFunctions > 0 {
		obstacles = append(obstacles, Obstacle{Why: n.Name + " has no XDP while SR-IOV is on"})
	}
	if n.host.possibleCPUs > mostCPUs {
		why := fmt.Sprintf("%s has no XDP on a machine with room for over %d CPUs", n.Name, mostCPUs)
		obstacles = append(obstacles, Obstacle{Why: why})
	}
	return obstacles
}
