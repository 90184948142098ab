package lift

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Under Options.Wire the automaton's packet is the frame as it is on the wire, and the program is handed
// that in any way that the kernel may. Any number of its bytes lie before data_end. For TC, the four bytes
// at typeAt may be held in the sk_buff's fields: the buffers then lack them, as after skb_vlan_untag, and
// the driver or __vlan_hwaccel_push_inside puts them back. The program may not change the packet.

const (
	// HeldTag is the unknown that says whether the kernel holds the frame's tag apart.
	HeldTag = "whether the kernel holds the VLAN tag apart"
	// heldName is a location with that value, which is a constant once the program has asked.
	heldName = "packet.tag-held"
	// directBits holds any length that a claim covers.
	directBits = 21
)

// wireHelpers are those whose models are right for a frame with its tag held apart.
var wireHelpers = []asm.BuiltinFunc{
	asm.FnSkbLoadBytes, asm.FnMapLookupElem, asm.FnKtimeGetBootNs, asm.FnTailCall, asm.FnLoop,
}

func (l *lifter) mayHoldTag() bool { return l.wire && l.isTC() }

// holdsTag is 1 or 0, as a word.
func (l *lifter) holdsTag() *term.Term {
	if !l.mayHoldTag() {
		return l.number(0)
	}
	return l.b.ZeroExtend(l.unusual(HeldTag, 1), wordBits)
}

// heldBytes is how many bytes of the frame are in no buffer.
func (m *machine) heldBytes() *term.Term {
	if !m.mayHoldTag() {
		return m.number(0)
	}
	held := m.now(m.location(heldName))
	if !held.IsConst() {
		held = m.holdsTag()
	}
	return m.b.Mul(held, m.number(vlanHeader))
}

// askForTag precedes a read of vlan_present. From there on, each path knows where the frame's bytes are.
func (m *machine) askForTag() value {
	held := m.derived(m.b.Bool(m.ask(m.b.Not(m.is(m.heldBytes(), 0)))))
	m.set(m.location(heldName), held)
	return held
}

// tagField gives a field of the sk_buff that describes the tag. Without a tag it may hold anything.
func (m *machine) tagField(f *field) value {
	b := m.b
	if f.name == "vlan_present" {
		return m.askForTag()
	}
	bytes := b.Concat(b.Byte(m.number(typeAt+1)), b.Byte(m.number(typeAt)))
	if f.name == "vlan_tci" {
		bytes = b.Concat(b.Byte(m.number(typeAt+2)), b.Byte(m.number(typeAt+3)))
	}
	return m.derived(b.Ite(m.is(m.heldBytes(), 0), m.surrounding("what "+f.name+" holds without a tag", f.bits), bytes))
}

// byteBesideTag gives the byte at an offset in the buffers.
func (m *machine) byteBesideTag(offset *term.Term) *term.Term {
	isBehind := m.bounds.settle(m.b.Ule(m.number(typeAt), offset))
	return m.b.Ite(isBehind, m.b.Byte(m.b.Add(offset, m.heldBytes())), m.b.Byte(offset))
}

// loadFromWire is bpf_xdp_load_bytes and bpf_skb_load_bytes for the calls that a compiled parser makes:
// they cannot fail, and an offset that varies lies behind the tag's place. So a call is as plain as a load.
func (m *machine) loadFromWire() value {
	const maxXDPArgument = 0xffff
	b := m.b
	m.needContext(asm.R1)
	offset, buffer, size := m.argument64(asm.R2), m.register(asm.R3), m.argument32(asm.R4)
	fails := m.unmodelled("a copy from beyond the frame by a compiled parser")
	// A near offset fits the 32 bits that the kernel looks at.
	m.requireNear(offset, fails)
	m.require(b.Ule(b.Add(offset, size), m.totalLength()), fails)
	if !m.isTC() {
		m.require(b.And(b.Ule(offset, m.number(maxXDPArgument)), b.Ule(size, m.number(maxXDPArgument))), fails)
	}
	isBehind := !m.heldBytes().IsZero() && !offset.IsConst()
	if isBehind {
		m.require(b.Ule(m.number(typeAt), offset), m.unmodelled("a copy from an offset that may lie before a held tag"))
	}
	m.refuseOverlap(buffer)
	m.writeBuffer(buffer, size, func(at, count int) value {
		from := b.AddConst(offset, int64(at))
		if isBehind {
			return m.derived(m.readBytes(b.Add(from, m.heldBytes()), count, b.Byte))
		}
		return m.loadPacket(from, count)
	})
	return m.success()
}

// wireCondition is what every real run meets: the buffers hold the bytes before data_end, and
// a frame with a tag has a whole Ethernet header besides.
func (l *lifter) wireCondition() *term.Term {
	b := l.b
	held := b.Mul(l.holdsTag(), l.number(vlanHeader))
	hasHeader := b.Or(l.is(held, 0), b.Has(l.number(ethernetHeader+vlanHeader)))
	direct := b.Add(l.firstBuffer(), held)
	hasLeast := b.Or(b.Ule(l.number(l.leastFirst), direct), b.Eq(direct, b.Length()))
	return b.And(hasHeader, b.Has(direct), hasLeast)
}
