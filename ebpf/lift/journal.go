package lift

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A journal is the list of records sent to one buffer, or of calls made to one function. No program reads
// it back, so it is not kept whole. A few locations watch the one entry that the probes choose, and
// whatever is proven of those is proven of every entry.

func (l *lifter) journalCount(subject ir.Subject) location {
	return l.location("%s %s.count", subject.Kind, subject.Name)
}

// turns counts the entries of all the journals of one kind, which puts them in order.
func (l *lifter) turns(kind ir.EffectKind) location { return l.location("%s.turns", kind) }

// part is one aspect of an entry. A Byte is the one at the probed offset.
type part struct {
	aspect ir.Aspect
	value  value
}

// enter adds an entry to a journal if a condition holds. Each entry of one journal has the same aspects.
func (m *machine) enterInJournal(subject ir.Subject, happens *term.Term, parts ...part) {
	b := m.b
	count, turns := m.journalCount(subject), m.turns(subject.Kind)
	watch := func(aspect ir.Aspect) location { return m.location("%s %s.%s", subject.Kind, subject.Name, aspect) }
	views := []watched{{ir.Count, count}}
	step := b.ZeroExtend(happens, wordBits)
	if m.describes(subject) {
		isProbed := b.And(happens, b.Eq(m.now(count), b.ZeroExtend(b.Input(ir.ProbeNumber, 32), wordBits)))
		for _, p := range append([]part{{ir.Turn, m.get(turns)}}, parts...) {
			loc := watch(p.aspect)
			m.set(loc, number(b.Ite(isProbed, m.compared(subject, p.value).bits, m.now(loc))))
			views = append(views, watched{p.aspect, loc})
		}
	}
	switch {
	case subject.Kind == ir.Calls && m.digestsCalls:
		digest := m.digest(m.now(turns), m.nameless("a call of "+subject.Name, wordBits))
		for _, p := range parts {
			digest = m.digest(digest, m.needNumber(p.value, wordSize))
		}
		m.setIf(happens, turns, number(digest))
	case subject.Kind == ir.Calls, m.describes(subject):
		// A buffer that is not compared takes no turn, so that it cannot put the others out of order.
		m.set(turns, number(b.Add(m.now(turns), step)))
	}
	m.set(count, number(b.Add(m.now(count), step)))
	m.changes(subject, func(read reader) (all []shown) {
		for _, view := range views {
			all = append(all, show(view.aspect, read(view.loc)))
		}
		return all
	})
}

type watched struct {
	aspect ir.Aspect
	loc    location
}
