package lift

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// xdpModel has the helpers that read, write and resize an XDP program's packet. They follow
// net/core/filter.c.
func xdpModel(name string) model {
	switch name {
	case "bpf_xdp_load_bytes":
		return func(m *machine) value { return m.copyBytes(m.copyFromPacket) }
	case "bpf_xdp_store_bytes":
		return func(m *machine) value { return m.copyBytes(m.copyToPacket) }
	case "bpf_xdp_adjust_head":
		return (*machine).adjustHead
	case "bpf_xdp_adjust_tail":
		return (*machine).adjustTail
	case "bpf_xdp_adjust_meta":
		return (*machine).adjustMeta
	case "bpf_xdp_pull_data":
		return func(m *machine) value { return m.kfuncInt(m.pullFragments()) }
	case "bpf_xdp_get_buff_len":
		return func(m *machine) value {
			m.needContext(asm.R1)
			return number(m.totalLength())
		}
	}
	return nil
}

func (m *machine) copyBytes(copier func(buffer value, offset, size *term.Term)) value {
	m.needContext(asm.R1)
	return m.copyWithinFrame(copier, m.register(asm.R3), m.argument32(asm.R2), m.argument32(asm.R4))
}

// maxArgument is the greatest offset or size that bpf_xdp_pointer takes.
const maxArgument = 0xffff

// copyWithinFrame makes the tests of bpf_xdp_pointer, and then copies.
func (m *machine) copyWithinFrame(
	copier func(buffer value, offset, size *term.Term), buffer value, offset, size *term.Term,
) value {
	b := m.b
	if m.ask(b.Not(b.And(b.Ule(offset, m.number(maxArgument)), b.Ule(size, m.number(maxArgument))))) {
		return m.failure(errnoFault)
	}
	if !m.ask(b.Ule(b.Add(offset, size), m.totalLength())) {
		return m.failure(errnoInvalid)
	}
	copier(buffer, offset, size)
	return number(m.number(0))
}

// copyFromPacket copies size bytes at an offset from ctx->data to a buffer.
func (m *machine) copyFromPacket(buffer value, offset, size *term.Term) {
	m.refuseOverlap(buffer)
	m.writeBuffer(buffer, size, func(at, count int) value { return m.loadPacket(m.b.AddConst(offset, int64(at)), count) })
}

// copyToPacket is the opposite of copyFromPacket.
func (m *machine) copyToPacket(buffer value, offset, size *term.Term) {
	m.refuseOverlap(buffer)
	sure, most := m.bufferSpan(buffer, size, "reads")
	for at := 0; at < sure && !m.ended; at += wordSize {
		count := min(wordSize, sure-at)
		m.storePacket(m.b.AddConst(offset, int64(at)), count, m.peek(m.advance(buffer, at), count))
	}
	for at := sure; at < most && !m.ended; at++ {
		to := m.b.AddConst(offset, int64(at))
		old, fresh := m.loadPacket(to, 1), m.asNumber(m.peek(m.advance(buffer, at), 1))
		m.storePacket(to, 1, m.derived(m.b.Ite(m.b.Ult(m.number(at), size), fresh.bits, old.bits), old, fresh))
	}
}

func (m *machine) refuseOverlap(buffer value) {
	if r := m.need(buffer).region; r != nil && r.kind == packetRegion {
		m.refuse("a copy from the packet to itself")
	}
}

// room gives the space in front of a frame, or behind it, which depends on the driver.
func (l *lifter) room(name string) *term.Term {
	means := meaning{kind: surroundings, name: "the driver's " + name}
	return l.b.ZeroExtend(l.unknown(name, means, lengthBits), wordBits)
}

// delta gives an int argument.
func (m *machine) delta(r asm.Register) *term.Term {
	return m.b.SignExtend(m.needNumber(m.register(r), 4), wordBits)
}

// fitsInFront is the condition that there is room for a head, and for the metadata that the program added.
func (m *machine) fitsInFront(head, addedMetadata *term.Term) *term.Term {
	return m.b.Sle(m.b.Sub(addedMetadata, head), m.b.Sub(m.room(Headroom), m.now(m.location(slidName))))
}

func (m *machine) adjustHead() value {
	b := m.b
	m.needContext(asm.R1)
	delta := m.delta(asm.R2)
	head, length, total := b.Add(m.head(), delta), b.Sub(m.packetLength(), delta), b.Sub(m.totalLength(), delta)
	fits := m.fitsInFront(head, m.now(m.location(metaAddedName)))
	succeeds := m.ask(b.And(fits, b.Sle(m.number(ethernetHeader), length)))
	m.retirePointers()
	if !succeeds {
		return m.failure(errnoInvalid)
	}
	m.requireKnownHeadroom(b.Sle(m.number(0), delta))
	m.uncoverCopies(delta)
	m.moveMetadata(delta)
	m.noteHeadMove(delta)
	m.set(m.location(headMovedName), number(m.number(1)))
	m.set(m.location(headName), number(head))
	m.resize(length, total)
	m.changesPacket()
	return number(m.number(0))
}

// adjustTail works on the last buffer. The first one's end moves only if there is no other, or none is left.
func (m *machine) adjustTail() value {
	b := m.b
	m.needContext(asm.R1)
	delta, before := m.delta(asm.R2), m.totalLength()
	total := b.Add(before, delta)
	fits := b.Sle(b.Add(m.head(), total), b.Add(b.Length(), m.room(Tailroom)))
	hasOthers := b.Ult(m.packetLength(), before)
	isFixed := b.And(hasOthers, b.Sle(m.number(0), delta), m.unusual("whether the driver cannot grow a further buffer", 1))
	failure, failed := m.fails(
		obstacle{isFixed, errnoNotSupportedHere},
		obstacle{b.Not(b.And(fits, b.Sle(m.number(ethernetHeader), total))), errnoInvalid},
	)
	grows := !failed && m.ask(b.Slt(m.number(0), delta))
	m.retirePointers()
	if failed {
		return failure
	}
	length := total
	if m.split {
		length = b.Ite(b.And(hasOthers, b.Ule(m.packetLength(), total)), m.packetLength(), total)
	}
	if m.split && grows {
		// Cutting can free the last buffer, and the tailroom is then another's.
		sameLastBuffer := b.Or(b.Eq(m.firstBuffer(), b.Length()), b.Sle(b.Length(), b.Add(m.head(), before)))
		m.require(sameLastBuffer, m.unmodelled("growing a frame of several buffers after cutting it"))
		notEmptied := b.Or(hasOthers, b.Eq(m.firstBuffer(), b.Length()))
		m.require(notEmptied, m.unmodelled("growing a frame after pulling all of it into the first buffer"))
	}
	if grows {
		// The kernel clears the new bytes.
		m.fillPacket(before, delta, b.Const(0, 8))
	}
	m.resize(length, total)
	m.changesPacket()
	return number(m.number(0))
}

// pullFragments is bpf_xdp_pull_data, which moves bytes from further buffers before data_end. If the
// first buffer has no room behind, all that is in it slides into the headroom.
func (m *machine) pullFragments() value {
	b := m.b
	m.needContext(asm.R1)
	wanted, slid := m.argument32(asm.R2), m.now(m.location(slidName))
	if !m.ask(b.Ult(m.packetLength(), wanted)) {
		m.retirePointers()
		return m.success()
	}
	roomEnd := b.Add(b.Add(m.firstBuffer(), m.room("room behind the first buffer")), slid)
	lacking := b.Sub(b.Add(m.head(), wanted), roomEnd)
	slides := b.Slt(m.number(0), lacking)
	fits := m.fitsInFront(b.Sub(m.head(), m.onlyIf(slides, lacking)), m.now(m.location(metaAddedName)))
	succeeds := m.ask(b.And(b.Ule(wanted, m.totalLength()), fits))
	m.retirePointers()
	if !succeeds {
		return m.failure(errnoInvalid)
	}
	m.set(m.location(slidName), number(b.Add(slid, m.onlyIf(slides, lacking))))
	m.resize(wanted, m.totalLength())
	m.noteHeadMove(m.number(0), m.onlyIf(slides, lacking))
	// Bytes that were cut from the head do not slide with the rest.
	strands := b.And(slides, m.is(m.now(m.location(headMovedName)), 1))
	m.set(m.location(strandedName), number(b.Ite(strands, m.number(1), m.now(m.location(strandedName)))))
	return m.success()
}

// requireKnownHeadroom precedes a move into the headroom, unless a condition says that there is none.
func (m *machine) requireKnownHeadroom(staysOut *term.Term) {
	isKnown := m.is(m.now(m.location(strandedName)), 0)
	m.require(m.b.Or(staysOut, isKnown), m.unmodelled("using the headroom after moving the head and then pulling data"))
}
