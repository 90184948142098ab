package hw

import (
	"errors"
	"math"
	"net"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/mdlayher/genetlink"
	attributes "github.com/mdlayher/netlink"
	"github.com/safchain/ethtool"
	"github.com/vishvananda/netlink"

	"github.com/parsegate/parsegate/internal/diag"
)

// Everything here goes through sockets, because /sys shows the namespace that mounted it.

// attachModes names the values of IFLA_XDP_ATTACHED.
var attachModes = map[uint32]string{1: "native", 2: "generic", 3: "offload", 4: "several"}

func listLinks() ([]netlink.Link, error) {
	links, err := netlink.LinkList()
	// A device that comes or goes meanwhile spoils the list.
	for tries := 0; errors.Is(err, netlink.ErrDumpInterrupted) && tries < 10; tries++ {
		links, err = netlink.LinkList()
	}
	if err != nil {
		return nil, diag.Machinef("cannot list network devices: %w", err)
	}
	return links, nil
}

func identify(device *netlink.LinkAttrs) Identity {
	identity := Identity{Index: device.Index, Name: device.Name, AltNames: device.AltNames}
	identity.PermanentAddress = device.PermHWAddr.String()
	if device.Xdp != nil && device.Xdp.Attached {
		identity.Program = &Program{ID: device.Xdp.ProgId, Mode: attachModes[device.Xdp.AttachMode]}
	}
	return identity
}

func identities() (all []Identity, err error) {
	links, err := listLinks()
	for _, link := range links {
		all = append(all, identify(link.Attrs()))
	}
	return all, err
}

// describe gives the device called only, or all if that is empty.
func describe(only string) ([]NIC, error) {
	links, err := listLinks()
	if err != nil {
		return nil, err
	}
	tool, err := ethtool.NewEthtool()
	if err != nil {
		return nil, diag.Machinef("cannot ask the drivers: %w", err)
	}
	defer tool.Close()
	var nics []NIC
	for _, link := range links {
		device := link.Attrs()
		identity := identify(device)
		if only != "" && !identity.IsCalled(only) {
			continue
		}
		nics = append(nics, topology(links).describe(link, tool))
	}
	slices.SortFunc(nics, func(x, y NIC) int { return x.Index - y.Index })
	return nics, nil
}

// describe gives one device, with those beneath it.
func (t topology) describe(link netlink.Link, tool *ethtool.Ethtool) NIC {
	device := link.Attrs()
	nic := NIC{
		Name:     device.Name,
		Index:    device.Index,
		MTU:      device.MTU,
		Up:       device.Flags&net.FlagUp != 0,
		Ethernet: device.EncapType == "ether" || device.EncapType == "loopback",
		Kind:     kindOf(link),
		Program:  identify(device).Program,

		ProgramAbove:     t.programAbove(link),
		host:             thisHost(),
		virtualFunctions: len(device.Vfs),
		bondLacksXDP:     bondLacksXDP(link),
	}
	nic.HasVLANs, nic.HasStackedVLANs = t.vlansAbove(link)
	for _, lower := range t.beneath(link) {
		nic.Beneath = append(nic.Beneath, t.describe(lower, tool))
	}
	nic.Stacked = len(nic.Beneath) > 0 || hasMembers(link) || hasParent(link)
	nic.Elsewhere = (hasParent(link) || nic.Kind == Veth) && t.linked(link) == nil
	if nic.Kind == Veth && !nic.Elsewhere {
		peer := t.linked(link)
		hasVLANs, _ := t.vlansAbove(peer)
		nic.Peer = &Peer{
			Name:      peer.Attrs().Name,
			MTU:       peer.Attrs().MTU,
			SendsTags: hasVLANs || peer.Attrs().MasterIndex != 0,
			Offloads:  readOffloads(tool, peer.Attrs().Name, peerOffloads),
		}
		if channels, err := tool.GetChannels(nic.Peer.Name); err == nil {
			nic.Peer.TxQueues = int(channels.TxCount)
		}
	}
	nic.askDriver(tool)
	nic.findModes()
	nic.consultTable()
	return nic
}

func thisHost() host {
	cpus, _ := ebpf.PossibleCPU() // zero breaks no rule
	return host{pageSize: os.Getpagesize(), possibleCPUs: cpus}
}

// bondLacksXDP follows bond_xdp_check.
func bondLacksXDP(link netlink.Link) string {
	bond, isBond := link.(*netlink.Bond)
	if !isBond {
		return ""
	}
	switch bond.Mode {
	case netlink.BOND_MODE_BALANCE_RR, netlink.BOND_MODE_ACTIVE_BACKUP:
		return ""
	case netlink.BOND_MODE_802_3AD, netlink.BOND_MODE_BALANCE_XOR:
		if bond.XmitHashPolicy == netlink.BOND_XMIT_HASH_POLICY_VLAN_SRCMAC {
			return "with the hash policy vlan+srcmac"
		}
		return ""
	default:
		return "in mode " + bond.Mode.String()
	}
}

// askDriver leaves unknown whatever the driver does not answer.
func (n *NIC) askDriver(tool *ethtool.Ethtool) {
	if info, err := tool.DriverInfo(n.Name); err == nil {
		n.Driver, n.Firmware, n.Bus = info.Driver, info.FwVersion, info.BusInfo
	}
	// GetLinkSettings would print a warning on standard output.
	if speed, err := tool.CmdGet(&ethtool.EthtoolCmd{}, n.Name); err == nil && isSpeed(speed) {
		n.SpeedMbps, n.LineRatePPS = new(int(speed)), new(LineRate(int(speed)))
	}
	if channels, err := tool.GetChannels(n.Name); err == nil {
		n.RxQueues = new(int(channels.RxCount + channels.CombinedCount))
		n.TxQueues = new(int(channels.TxCount + channels.CombinedCount))
		n.Channels = &Channels{
			Rx: int(channels.RxCount), Tx: int(channels.TxCount), Combined: int(channels.CombinedCount),
			MaxRx: int(channels.MaxRx), MaxTx: int(channels.MaxTx), MaxCombined: int(channels.MaxCombined),
		}
	}
	n.privateFlags, _ = tool.PrivFlags(n.Name) // most drivers have none
	n.Offloads = readOffloads(tool, n.Name, offloads)
}

func readOffloads(tool *ethtool.Ethtool, device string, wanted []Offload) []Offload {
	states, _ := tool.FeaturesWithState(device) // without an answer, all stay Unknown
	read := slices.Clone(wanted)
	for i := range read {
		if state, found := states[read[i].Name]; found {
			read[i].On = answer(state.Active)
			read[i].Fixed = !state.Available || state.NeverChanged
		}
	}
	return read
}

// isSpeed is false for the three ways in which drivers say "unknown".
func isSpeed(mbps uint32) bool { return mbps != 0 && mbps != math.MaxUint16 && mbps != math.MaxUint32 }

// xdpFeatures names the bits of enum netdev_xdp_act, lowest first.
var xdpFeatures = []string{"basic", "redirect", "ndo-xmit", "xsk-zerocopy", "hw-offload", "rx-sg", "ndo-xmit-sg"}

func (n *NIC) findModes() {
	n.Modes.Generic = Yes
	if bits, known := readXDPFeatures(n.Index); known {
		n.XDPFeatures = []string{}
		for bit, name := range xdpFeatures {
			if bits>>bit&1 != 0 {
				n.XDPFeatures = append(n.XDPFeatures, name)
			}
		}
		n.Modes.Native = answer(slices.Contains(n.XDPFeatures, "basic"))
		n.Modes.Offload = answer(slices.Contains(n.XDPFeatures, "hw-offload"))
	}
	switch {
	case n.Program == nil:
	case n.Program.Mode == "native":
		n.Modes.Native = Yes
	case n.Program.Mode == "offload":
		n.Modes.Offload = Yes
	}
}

// readXDPFeatures asks the generic netlink family "netdev", whose numbers are in linux/netdev.h.
func readXDPFeatures(index int) (bits uint64, known bool) {
	const getDevice, indexAttribute, featuresAttribute = 1, 1, 3
	connection, err := genetlink.Dial(nil)
	if err != nil {
		return 0, false
	}
	defer func() { _ = connection.Close() }()
	family, err := connection.GetFamily("netdev")
	if err != nil {
		return 0, false
	}
	encoder := attributes.NewAttributeEncoder()
	encoder.Uint32(indexAttribute, uint32(index))
	request, err := encoder.Encode()
	if err != nil {
		return 0, false
	}
	message := genetlink.Message{Header: genetlink.Header{Command: getDevice, Version: family.Version}, Data: request}
	replies, err := connection.Execute(message, family.ID, attributes.Request)
	if err != nil || len(replies) != 1 {
		return 0, false
	}
	decoder, err := attributes.NewAttributeDecoder(replies[0].Data)
	for err == nil && decoder.Next() {
		if decoder.Type() == featuresAttribute {
			return decoder.Uint64(), decoder.Err() == nil
		}
	}
	return 0, false
}
