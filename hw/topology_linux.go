package hw

import (
	"slices"

	"github.com/vishvananda/netlink"
)

// topology is the devices of a namespace, which say how they are stacked. The kernel lets no stack
// have a cycle.
type topology []netlink.Link

// kindOf gives the kernel's IFLA_INFO_KIND, which the netlink package renames in two cases.
func kindOf(link netlink.Link) string {
	switch link.Type() {
	case "device":
		return ""
	case "tuntap":
		return Tap
	default:
		return link.Type()
	}
}

// hasMembers reports whether the device is of a kind that gathers the frames of its members.
func hasMembers(link netlink.Link) bool {
	return slices.Contains([]string{Bridge, Bond, Team, "openvswitch", "hsr", "vrf"}, link.Type())
}

// hasParent reports whether the device is of a kind that takes some of the frames of the one that it
// is linked to. A tunnel is linked to a device too, but its frames come out of packets.
func hasParent(link netlink.Link) bool {
	return slices.Contains([]string{VLAN, "macvlan", "macvtap", "ipvlan", "ipvtap", "macsec"}, link.Type())
}

// linked gives the device that IFLA_LINK names: a parent, or a veth's peer. It is nil if there is none here.
func (t topology) linked(link netlink.Link) netlink.Link {
	// With IFLA_LINK_NETNSID, the index is one of another namespace.
	if link.Attrs().NetNsID >= 0 {
		return nil
	}
	for _, other := range t {
		if other.Attrs().Index == link.Attrs().ParentIndex {
			return other
		}
	}
	return nil
}

// feeds reports whether upper gets frames straight from lower.
func (t topology) feeds(lower, upper netlink.Link) bool {
	return lower.Attrs().MasterIndex == upper.Attrs().Index || hasParent(upper) && t.linked(upper) == lower
}

func (t topology) beneath(upper netlink.Link) (lowers []netlink.Link) {
	for _, lower := range t {
		if t.feeds(lower, upper) {
			lowers = append(lowers, lower)
		}
	}
	return lowers
}

// programAbove names a device that gets frames straight from lower and has an XDP program.
func (t topology) programAbove(lower netlink.Link) string {
	for _, upper := range t {
		if t.feeds(lower, upper) && identify(upper.Attrs()).Program != nil {
			return upper.Attrs().Name
		}
	}
	return ""
}

// vlansAbove reports whether a VLAN device gets its frames through lower, at any height, and whether
// the frames of one have more than a single 802.1Q tag.
func (t topology) vlansAbove(lower netlink.Link) (tagged, stacked bool) {
	for _, upper := range t {
		if !t.feeds(lower, upper) {
			continue
		}
		upperTagged, upperStacked := t.vlansAbove(upper)
		vlan, isVLAN := upper.(*netlink.Vlan)
		// A VLAN on a bridge's VLAN port, or on another VLAN, has a second tag on the wire.
		isStacked := isVLAN && (upperTagged || vlan.VlanProtocol == netlink.VLAN_PROTOCOL_8021AD)
		tagged = tagged || upperTagged || isVLAN
		stacked = stacked || upperStacked || isStacked
	}
	return tagged, stacked
}
