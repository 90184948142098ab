package lift

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// XDP programs that run one after another share the headroom. bpf_xdp_adjust_head copies an earlier program's
// metadata about in it, and shows a later program how large it is and what was cut off. Where the copies lie is
// not modelled: it is an unknown function of the moves.

const (
	// movesName is a digest of the moves of the head, in their order, each with the metadata that it copied.
	movesName = "packet.head-moves"
	// movedBlindName is 1 once the head has moved before the program looked at the metadata.
	movedBlindName = "packet.moved-blind"
)

var headroomSubject = ir.Subject{Kind: ir.Packet, Name: "headroom"}

func (l *lifter) tracksMoves() bool { return !l.isTC() && (l.doubts(OtherHeadroom) || l.readsHints) }

func (m *machine) startHeadroom() {
	if m.tracksMoves() {
		m.set(m.location(movesName), number(m.number(0)))
		m.set(m.location(movedBlindName), number(m.number(0)))
		m.set(m.location(metaFingerprintName), number(m.number(0)))
	}
}

// noteHeadMove follows each move of the head, and each slide of the packet.
func (m *machine) noteHeadMove(words ...*term.Term) {
	if !m.tracksMoves() {
		return
	}
	words = append(words, m.now(m.location(metaFingerprintName)))
	m.set(m.location(movesName), number(m.digest(m.now(m.location(movesName)), words...)))
	isBlind := m.bounds.settle(m.is(m.now(m.location(metaUsedName)), 0))
	m.setIf(isBlind, m.location(movedBlindName), number(m.number(1)))
}

func (l *lifter) comesWithMetadata() *term.Term { return l.b.Not(l.is(l.metadataLength(l.atStart), 0)) }

// uncoverCopies comes before the head moves. If that grows the packet, the bytes that it gains may be those that
// an earlier move has copied there, of metadata that the program never looked at.
func (m *machine) uncoverCopies(delta *term.Term) {
	b := m.b
	if m.bounds.of(delta).high <= farOffset || m.bounds.of(m.now(m.location(headMovedName))).high == 0 {
		return
	}
	if !m.doubts(OtherHeadroom) {
		if m.rival != nil && m.bounds.of(m.now(m.location(metaUsedName))).low == 0 {
			m.assume("a packet whose head moves and then grows has no metadata, unless the program looks at it")
		}
		return
	}
	movedBlind := m.bounds.settle(m.is(m.now(m.location(movedBlindName)), 1))
	mayShow := b.And(m.doubt(OtherHeadroom), m.comesWithMetadata(), movedBlind)
	gained := m.onlyIf(b.Slt(delta, m.number(0)), b.Neg(delta))
	most := min(m.bounds.of(gained).high, maxHeaders)
	m.require(b.Implies(mayShow, b.Ule(gained, m.number(int(most)))),
		m.unmodelled("growing a packet with metadata by over %d bytes after moving its head", maxHeaders))
	moves := m.now(m.location(movesName))
	for distance := int(most); distance > 0 && !mayShow.IsZero() && !m.ended; distance-- {
		at := m.number(-distance)
		isCopy := b.And(mayShow, b.Ule(m.number(distance), gained), m.nameless("a copy of metadata lies", 1, moves, at))
		copied := m.nameless("a byte of a copy of metadata", 8, moves, at)
		m.storePacket(at, 1, m.derived(b.Ite(isCopy, copied, m.packetByte(m.now, at, true)), m.get(m.location(writtenName))))
	}
}

// handOnHeadroom comes before a tail call that finds a program.
func (m *machine) handOnHeadroom() {
	mayBeSet := func(name string) bool { return m.bounds.of(m.now(m.location("%s", name))).high > 0 }
	switch {
	case m.rival == nil, m.isTC(), !mayBeSet(headMovedName) && !mayBeSet(slidName):
	case m.doubts(OtherHeadroom):
		m.changes(headroomSubject, m.viewHeadroom)
	default:
		m.assume("the program that a tail call finds does not depend on the headroom, or on bytes that were cut off")
	}
}

// viewHeadroom is all zeros for a program that leaves the headroom as it was, or makes no tail call.
func (l *lifter) viewHeadroom(read reader) []shown {
	b := l.b
	get := func(name string) *term.Term { return read(l.location("%s", name)) }
	isSeen := b.And(l.doubt(OtherHeadroom), b.Not(l.is(get(nextWayName), 0)))
	inFront := b.Sub(l.number(-1), l.probedOffset())
	change := b.Xor(l.packetByte(read, inFront, true), l.headroomByte(inFront))
	hasCopies := b.Or(l.comesWithMetadata(), l.is(get(metaLeftName), 1), l.is(get(strandedName), 1))
	return []shown{
		show(ir.Length, l.onlyIf(isSeen, b.Sub(get(headName), get(slidName)))),
		show(ir.Byte, l.onlyIf(isSeen, change)),
		show(ir.Value, l.onlyIf(b.And(isSeen, hasCopies), get(movesName))),
	}
}
