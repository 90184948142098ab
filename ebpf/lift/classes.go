package lift

import (
	"errors"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Tallied is what a deployed variant did to one word of the tallies in object.ClassesMap.
type Tallied struct {
	// Slot is zero if the word changed in no tally. Otherwise it rose by Amount in slot Slot-1, and in no other.
	Slot, Amount *term.Term
}

// tallyWords counts the words of an object.Tally: the packets, and then the bytes.
const tallyWords = 2

func (l *lifter) talliedSlot(word int) location { return l.location("slot of tally+%d", word*wordSize) }
func (l *lifter) talliedAmount(word int) location {
	return l.location("rise of tally+%d", word*wordSize)
}

func (l *lifter) checkClassesMap() error {
	spec := l.object.Maps[object.ClassesMap]
	if spec != nil && (spec.Type != ebpf.PerCPUArray || spec.ValueSize != tallyWords*wordSize || spec.MaxEntries < 2) {
		return errors.New("its classes are not in a per-CPU array of two 64-bit counters each")
	}
	return nil
}

func (m *machine) startTallies() {
	for word := range tallyWords {
		m.set(m.talliedSlot(word), number(m.number(0)))
		m.set(m.talliedAmount(word), number(m.number(0)))
	}
}

// tallyFacts gives the terms of a Tallied for each word.
func (l *lifter) tallyFacts() (facts []*term.Term) {
	for word := range tallyWords {
		facts = append(facts, l.b.Reg(int(l.talliedSlot(word)), wordBits), l.b.Reg(int(l.talliedAmount(word)), wordBits))
	}
	return facts
}

func (m *machine) isTally(r *region) bool {
	return m.deployed && r.kind == sharedRegion && r.home.spec == m.object.Maps[object.ClassesMap] && r.home.spec != nil
}

// tally is a store into a tally. Each word may be written once, so until then it holds what it began with.
func (m *machine) tally(r *region, offset *term.Term, size int, v value) {
	if size != wordSize || !offset.IsConst() || offset.Value%wordSize != 0 {
		m.refuse("a write to part of a class's counter")
		return
	}
	word, key := int(offset.Value/wordSize), m.keyOf(r)
	before := m.readBytes(offset, size, func(at *term.Term) *term.Term { return r.home.underneath(key, at) })
	m.require(m.b.Eq(m.now(m.talliedSlot(word)), m.number(0)), m.unmodelled("a second count of a class"))
	m.set(m.talliedSlot(word), number(m.b.AddConst(key[0], 1)))
	m.set(m.talliedAmount(word), number(m.b.Sub(m.needNumber(v, size), before)))
	// Tallied accounts for the write, so it is no effect. Nothing may depend on reading it back.
	m.set(m.contents(r.home), m.opaque("a class's counter that is read after it was counted"))
}
