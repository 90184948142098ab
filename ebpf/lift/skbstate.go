package lift

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// An sk_buff has state that no program can read, yet that decides what the stack and the device do with
// the packet. It is kept in hidden fields, named as in the kernel, and compared like the others.

const (
	// ipSummed is one of the kinds of checksum below. csumLevel is zero unless that is sumUnnecessary.
	ipSummed  = "ip_summed"
	csumLevel = "csum_level"
	// csumChange is what has been added to skb->csum, as a signed sum of halves that is never folded.
	csumChange = "csum"
	// networkHeader counts from ctx->data, which is always where the MAC header begins.
	networkHeader = "network_header"
	// These four count from the first byte that arrived, as the head does.
	csumStart            = "csum_start"
	transportHeader      = "transport_header"
	innerNetworkHeader   = "inner_network_header"
	innerTransportHeader = "inner_transport_header"

	encapsulation  = "encapsulation"
	innerMACLength = "inner_mac_len"
	innerProtocol  = "inner_protocol"
	gsoType        = "gso_type"
	l4Hash         = "l4_hash"
	softwareHash   = "sw_hash"
	routeDropped   = "dst_dropped"
)

// The values of ip_summed.
const (
	sumNone = iota
	sumUnnecessary
	sumComplete
	sumPartial
)

// noHeader is the place of a header that is not set. It lies beyond every packet.
const noHeader = 1 << 30

// The values of skb->protocol, as a little-endian machine reads them.
const (
	protocolIPv4   = 0x0008
	protocolIPv6   = 0xdd86
	protocol8021Q  = 0x0081
	protocol8021AD = 0xa888
	protocol8023   = 0x0100
	protocol8022   = 0x0400
)

const (
	ipv4Header = 20
	ipv6Header = 40
	vlanHeader = 4
)

type hiddenField struct {
	name string
	// bits is the width of the unknown that it arrives as, or zero if it starts at zero.
	bits int
	part helper.State
}

var hiddenFields = []hiddenField{
	{ipSummed, 2, helper.Checksum},
	{csumLevel, 2, helper.Checksum},
	{csumChange, 0, helper.Checksum},
	{csumStart, lengthBits, helper.Checksum},
	{networkHeader, 0, helper.Geometry},
	{transportHeader, lengthBits, helper.Geometry},
	{encapsulation, 1, helper.Geometry},
	{innerMACLength, 0, helper.Geometry},
	{innerNetworkHeader, 0, helper.Geometry},
	{innerTransportHeader, lengthBits, helper.Geometry},
	{innerProtocol, 0, helper.Geometry},
	{gsoType, 19, helper.Geometry},
	{l4Hash, 1, helper.HashKind},
	{softwareHash, 1, helper.HashKind},
	{routeDropped, 0, helper.Route},
}

// settableHidden are the hidden fields that Options.Set can fix.
var settableHidden = []field{{name: ipSummed, size: 1, bits: 2}, {name: networkHeader, size: 1, bits: 8}}

// The unknowns that place the network header.
const (
	noMACHeader = "whether the device has no MAC header"
	tagsInFrame = "the number of VLAN tags before the network header"
)

func hiddenUnknown(name string) string {
	if name == ipSummed {
		name += " (0 none, 1 unnecessary, 2 complete, 3 partial)"
	}
	return "the sk_buff's " + name
}

// arrivingHidden gives a hidden field as the program is handed it. Where its unknowns are zero, it is as
// in a test run.
func (l *lifter) arrivingHidden(name string) *term.Term {
	b := l.b
	if fixed := l.fixed[contextPrefix+name]; fixed != nil {
		return l.constantWord(fixed, 0)
	}
	given := l.number(0)
	f := hiddenFields[slices.IndexFunc(hiddenFields, func(f hiddenField) bool { return f.name == name })]
	if f.bits > 0 {
		given = b.ZeroExtend(l.unusual(hiddenUnknown(name), f.bits), wordBits)
	}
	switch {
	case name == csumLevel:
		return l.onlyIf(l.is(l.arrivingHidden(ipSummed), sumUnnecessary), given)
	case name == transportHeader:
		// Zero stands for a header that is not set, as in a test run, unless a second unknown says otherwise.
		isFirst := l.unusual("whether the transport header is at the first byte", 1)
		return b.Ite(b.And(l.is(given, 0), b.Not(isFirst)), l.number(noHeader), given)
	case name == networkHeader && l.rival == nil:
		return l.number(ethernetHeader)
	case name == networkHeader:
		behindTags := b.Sum(wordBits, ethernetHeader, []*term.Term{l.unusual(tagsInFrame, 2)}, []uint64{vlanHeader})
		return b.Ite(l.unusual(noMACHeader, 1), l.number(0), behindTags)
	default:
		return given
	}
}

func (m *machine) startSKB() {
	for _, f := range hiddenFields {
		m.startWith(m.fieldLocation(f.name), m.arrivingHidden(f.name))
	}
	m.set(m.location(sumHistoryName), number(m.number(0)))
	isMeasured := m.b.Or(m.atIngress(), m.unusual("whether the sk_buff's mac_len is set", 1))
	m.startWith(m.location(macMeasuredName), m.b.ZeroExtend(isMeasured, wordBits))
	m.set(m.location(ownCopyName), m.derived(m.b.Bool(m.startsWithOwnCopy)))
}

// state gives a field that never holds what is opaque.
func (m *machine) state(name string) *term.Term { return m.now(m.fieldLocation(name)) }

// setState changes a field where a condition holds.
func (m *machine) setState(name string, when, to *term.Term) {
	when = m.bounds.settle(when)
	if !when.IsZero() {
		m.setField(name, number(m.b.Ite(when, m.b.ZeroExtend(to, wordBits), m.state(name))))
	}
}

// fieldSubject counts a field as part of the packet if it decides what goes on the wire.
func fieldSubject(name string) ir.Subject {
	isShown := findField(name, tcFields) != nil
	switch name {
	case "protocol", "vlan_present", "vlan_tci", "vlan_proto", "gso_size", "gso_segs":
		isShown = false
	case l4Hash, softwareHash, routeDropped:
		isShown = true
	}
	if isShown {
		return ir.Subject{Kind: ir.Context, Name: name}
	}
	return ir.Subject{Kind: ir.Packet, Name: name}
}

// viewField gives as much of a field as means something. Whatever changes that must note the field as changed.
func (l *lifter) viewField(read reader, name string) *term.Term {
	b := l.b
	get := func(name string) *term.Term { return read(l.fieldLocation(name)) }
	fromHead := b.Ite(l.is(get(name), noHeader), get(name), b.Sub(get(name), read(l.location(headName))))
	switch name {
	case csumChange:
		// The change is far smaller than this multiple of 0xffff, which makes it positive.
		const bias = allOnes << 46
		return l.onlyIf(l.is(get(ipSummed), sumComplete), b.URem(b.AddConst(get(name), bias), l.number(allOnes)))
	case csumStart:
		// It stays where it is, so this shows how far it has moved in the packet.
		return l.onlyIf(l.is(get(ipSummed), sumPartial), b.Neg(read(l.location(headName))))
	case transportHeader:
		return fromHead
	case innerNetworkHeader, innerTransportHeader:
		return l.onlyIf(l.is(get(encapsulation), 1), fromHead)
	case "vlan_tci", "vlan_proto":
		return l.onlyIf(l.is(get("vlan_present"), 1), get(name))
	default:
		return get(name)
	}
}

// hiddenState gives the hidden fields that an unknown function reads.
func (m *machine) hiddenState(state helper.State) (operands []value) {
	for _, f := range hiddenFields {
		if m.isTC() && f.part&state != 0 {
			operands = append(operands, m.derived(m.viewField(m.now, f.name), m.field(f.name)))
		}
	}
	return operands
}

// networkBase is the length of a network header without options, for IPv4 or IPv6.
func (l *lifter) networkBase(protocol *term.Term) *term.Term {
	return l.b.Ite(l.is(protocol, protocolIPv6), l.number(ipv6Header), l.number(ipv4Header))
}

func (l *lifter) isIP(protocol *term.Term) *term.Term {
	return l.b.Or(l.is(protocol, protocolIPv4), l.is(protocol, protocolIPv6))
}

func (l *lifter) isVLAN(protocol *term.Term) *term.Term {
	return l.b.Or(l.is(protocol, protocol8021Q), l.is(protocol, protocol8021AD))
}

// skbConditions are what every sk_buff meets, as far as they bear on the unknowns that are used. Those that
// they bring in then count as used, so that their own conditions apply.
func (l *lifter) skbConditions(used map[string]bool) (given []*term.Term) {
	b := l.b
	add := func(condition *term.Term) {
		given = append(given, condition)
		maps.Copy(used, namesIn(condition))
	}
	arriving := func(name string) *term.Term { return l.starts[l.fieldLocation(name)] }
	network, linear := arriving(networkHeader), l.starts[l.location(lengthName)]
	if used[hiddenUnknown(transportHeader)] {
		transport := arriving(transportHeader)
		behindNetwork := b.Ule(b.Add(network, l.networkBase(arriving("protocol"))), transport)
		inPacket := b.And(behindNetwork, b.Ule(transport, b.Length()))
		add(b.Or(l.is(transport, noHeader), b.Eq(transport, network), inPacket))
	}
	if used[tagsInFrame] {
		untagged := l.is(l.unusual(tagsInFrame, 2), 0)
		add(b.And(b.Ule(network, linear), b.Or(untagged, l.isVLAN(arriving("protocol")))))
	}
	if used[contextPrefix+"vlan_present"] && used[contextPrefix+"vlan_proto"] {
		add(b.Or(l.is(arriving("vlan_present"), 0), l.isVLAN(arriving("vlan_proto"))))
	}
	if l.writesDirectly && l.rival != nil {
		// The kernel copies a shared packet before such a program starts, and drops it if it cannot.
		add(b.Not(l.cannotCopy()))
	}
	return given
}

func skbAssumptions(used map[string]bool) (list []string) {
	if used[memoryShort] {
		list = append(list, "if memory is short it stays so for the packet, and the kernel can start both programs")
	}
	if used[hiddenUnknown(transportHeader)] {
		list = append(list, "a transport header that is set lies at the network header, or behind it in the packet")
	}
	if used[tagsInFrame] {
		list = append(list, "the network header comes first, or behind an Ethernet header with up to three tags")
	}
	return list
}
