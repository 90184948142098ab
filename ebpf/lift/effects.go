package lift

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// reader gives the value of each location in one state: at an exit, or before the first instruction.
type reader func(location) *term.Term

// shown is an ir.View in one state.
type shown struct {
	aspect ir.Aspect
	words  []*term.Term
}

func show(aspect ir.Aspect, words ...*term.Term) shown { return shown{aspect, words} }

// viewer shows a subject in a state. It must show the same aspects in each.
type viewer func(read reader) []shown

// describes reports whether the caller wants to compare a subject.
func (l *lifter) describes(subject ir.Subject) bool { return l.describe != nil && l.describe(subject) }

// changes notes that the current instruction has an effect, and how to see what became of its subject.
func (m *machine) changes(subject ir.Subject, view viewer) {
	if !m.ended {
		m.block.effects = append(m.block.effects, ir.Effect{Subject: subject, Pos: m.pos()})
		m.viewers[subject] = view
	}
	if subject.Kind == ir.Packet || subject.Kind == ir.Context {
		m.disturbContext()
	}
	m.wrote(subject, ir.Value, m.number(1))
}

// wrote notes, for reports, which part of a subject the current instruction changes.
func (m *machine) wrote(subject ir.Subject, aspect ir.Aspect, count *term.Term, address ...*term.Term) {
	if !m.ended && m.describes(subject) {
		write := ir.Write{Subject: subject, Pos: m.pos(), Aspect: aspect, Address: address, Count: count}
		m.block.writes = append(m.block.writes, write)
	}
}

// compared gives a number that is about to become part of a subject. If that is compared, the number
// must be known. Otherwise it may be opaque, and only spoils what it is stored in.
func (m *machine) compared(subject ir.Subject, v value) value {
	v = m.asNumber(v)
	if m.describes(subject) {
		m.need(v)
	}
	return v
}

// effectsOf lists each subject that the blocks change, with its views if it is described.
func (l *lifter) effectsOf(blocks []*block) (effects []ir.Effect) {
	for _, b := range blocks {
		for _, effect := range b.effects {
			if slices.ContainsFunc(effects, func(e ir.Effect) bool { return e.Subject == effect.Subject }) {
				continue
			}
			if l.describes(effect.Subject) {
				effect.Views = l.viewsOf(l.viewers[effect.Subject])
			}
			effects = append(effects, effect)
		}
	}
	return effects
}

func (l *lifter) viewsOf(view viewer) (views []ir.View) {
	untouched := view(l.atStart)
	for i, final := range view(l.atExit) {
		views = append(views, ir.View{Aspect: final.aspect, Final: final.words, Untouched: untouched[i].words})
	}
	return views
}

func (l *lifter) atExit(loc location) *term.Term { return l.b.Reg(int(loc), wordBits) }

// atStart relies on registers starting at zero, and on the prologue setting the others by startWith.
func (l *lifter) atStart(loc location) *term.Term {
	if start := l.starts[loc]; start != nil {
		return start
	}
	return l.number(0)
}

func (m *machine) startWith(loc location, bits *term.Term) {
	m.starts[loc] = bits
	m.set(loc, number(bits))
}

// now is the reader of the present state, for locations that are never opaque.
func (m *machine) now(loc location) *term.Term { return m.get(loc).bits }

// probedOffset reaches beyond the largest value of a map, and the longest frame.
func (l *lifter) probedOffset() *term.Term {
	return l.b.ZeroExtend(l.b.Input(ir.ProbeOffset, term.BitsFor(farOffset)), wordBits)
}

// within gives a byte if its offset lies below a length, and else zero.
func (l *lifter) within(offset, length, byteThere *term.Term) *term.Term {
	return l.b.Ite(l.b.Ult(offset, length), byteThere, l.b.Const(0, 8))
}

// writeBytes puts the low bytes of a word into a memory, from an offset on.
func (l *lifter) writeBytes(
	memory *term.Term, key []*term.Term, offset *term.Term, size int, word *term.Term,
) *term.Term {
	for i := range size {
		memory = l.b.Put(memory, l.b.Slice(word, 8*i, 8), l.number(1), addressOf(key, l.b.AddConst(offset, int64(i)))...)
	}
	return memory
}

// readBytes joins the bytes from an offset on into a number, the first the least significant.
func (l *lifter) readBytes(offset *term.Term, size int, byteAt func(offset *term.Term) *term.Term) *term.Term {
	bytes := make([]*term.Term, size)
	for i := range size {
		bytes[size-1-i] = byteAt(l.b.AddConst(offset, int64(i)))
	}
	return l.b.Concat(bytes...)
}

func addressOf(key []*term.Term, offset *term.Term) []*term.Term {
	return append(slices.Clip(key), offset)
}
