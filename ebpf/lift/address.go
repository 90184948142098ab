package lift

import (
	"strconv"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A privileged program may take a pointer for a number. Where its region lies is then an unknown, which
// both sides share. Nothing leads back from such a number to the region, so no memory depends on it.

const (
	// The kernel's memory lies in the upper half of the addresses, and at least farOffset from its ends.
	lowestAddress  = 1<<63 + farOffset
	highestAddress = 1<<64 - 2*farOffset
	// usualAddress stands in for an unknown outside that range, and so appears in witnesses.
	usualAddress = 0xffff888100000100
)

// packetMovesName counts the helpers that may have copied an sk_buff's data elsewhere.
const packetMovesName = "packet.moves"

// placeOf gives the address of something, which may depend on some words.
func (l *lifter) placeOf(what string, args ...*term.Term) *term.Term {
	b := l.b
	chosen := l.surrounding("the address of "+what, wordBits, args...)
	inRange := b.And(b.Ule(b.Const(lowestAddress, wordBits), chosen), b.Ule(chosen, b.Const(highestAddress, wordBits)))
	return b.Ite(inRange, chosen, b.Const(usualAddress, wordBits))
}

// asNumber gives v's bytes. Those of a pointer are its address.
func (m *machine) asNumber(v value) value {
	if v.region == nil {
		return v
	}
	start := m.startOf(v.region)
	if start == nil {
		return m.opaque("the address of " + v.region.name)
	}
	return number(m.b.Add(start, v.bits))
}

// startOf gives the address of a region's offset 0, or nil if that is not modelled.
func (m *machine) startOf(r *region) *term.Term {
	switch r.kind {
	case kernelRegion:
		return m.number(0)
	case packetRegion:
		if r != m.packet() {
			// No fragment follows the first buffer, or another fragment, in memory.
			return nil
		}
		return m.b.Add(m.startOfFrame(), m.head())
	case metadataRegion:
		return m.b.Sub(m.startOf(m.packet()), m.metadataLength(m.now))
	case formerRegion:
		if m.isTC() {
			return nil
		}
		return m.startOfFrame()
	case sharedRegion:
		return m.startOfValue(r)
	case parkedRegion:
		return m.startOfParked(r)
	case cellRegion:
		return m.startOfCells(r)
	case contextRegion, mapRegion:
		return m.placeOf(r.name, m.keyOf(r)...)
	default:
		return nil
	}
}

// isContiguous reports whether two pointers into a region lie as far apart as their offsets.
func (l *lifter) isContiguous(r *region) bool { return r != l.fragments() }

// startOfFrame is the address of the first byte that arrived.
func (m *machine) startOfFrame() *term.Term {
	if m.isTC() {
		return m.placeOf("the packet", m.now(m.location(packetMovesName)))
	}
	return m.b.Sub(m.placeOf("the packet"), m.now(m.location(slidName)))
}

func (m *machine) startOfValue(r *region) *term.Term {
	h, key := r.home, m.keyOf(r)
	switch {
	case h.spec != nil && h.spec.Type == ebpf.Array:
		last := len(key) - 1
		stride := m.number(wordsFor(h.size) * wordSize)
		return m.b.Add(m.placeOf("the values of "+h.name, key[:last]...), m.b.Mul(key[last], stride))
	case h.spec != nil && isHash(h.spec):
		// An update puts the value of a key somewhere else.
		return m.placeOf(r.name, append(key, m.now(m.history(h)), m.now(m.detached(r)))...)
	default:
		return m.placeOf(r.name, key...)
	}
}

// startOfCells tells stacks apart by the calls that lead to them, since each function has a frame of its own size.
func (m *machine) startOfCells(r *region) *term.Term {
	if r.home != nil || r.id == recordID {
		return m.placeOf(r.name)
	}
	for f := m.block.frame; f != nil; f = f.parent {
		if r != m.stack(f) {
			continue
		}
		name := r.name
		for ; f.parent != nil; f = f.parent {
			name += " under instruction " + strconv.Itoa(m.code[f.call].Number)
		}
		return m.placeOf(name)
	}
	return nil
}

// areApart is a condition under which two pointers differ, whatever the addresses: they point inside
// two objects.
func (m *machine) areApart(left, right value) *term.Term {
	x, y := left.region, right.region
	if x == nil || y == nil || x == y || x.kind == packetRegion && y.kind == packetRegion {
		return m.b.Bool(false)
	}
	apart := m.b.And(m.isInside(left), m.isInside(right))
	switch {
	case x.home == nil || y.home == nil:
		return apart
	case x.home.name == y.home.name && len(x.key) == len(y.key):
		return m.b.And(apart, m.b.Not(m.sameWords(m.keyOf(x), m.keyOf(y))))
	case x.home.spec == nil && y.home.spec == nil, !x.home.inner && !y.home.inner && x.home.subject != y.home.subject:
		return apart
	default:
		return m.b.Bool(false)
	}
}

// isInside is a condition under which a pointer lies in its region, and in no other.
func (m *machine) isInside(pointer value) *term.Term {
	switch r := pointer.region; r.kind {
	case packetRegion:
		if r != m.packet() {
			return m.b.Ult(pointer.bits, m.totalLength())
		}
		return m.b.Ult(pointer.bits, m.packetLength())
	case cellRegion, sharedRegion:
		return m.b.Ult(pointer.bits, m.number(r.size))
	case contextRegion, mapRegion:
		return m.b.Eq(pointer.bits, m.number(0))
	default:
		return m.b.Bool(false)
	}
}

func (l *lifter) sameWords(x, y []*term.Term) *term.Term {
	same := l.b.Bool(true)
	for i := range x {
		same = l.b.And(same, l.b.Eq(x[i], y[i]))
	}
	return same
}
