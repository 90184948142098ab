package generate

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// hasPassed is the condition that a beat came before the present one.
func (a *arguer) hasPassed(beat *term.Term) *term.Term { return a.terms.Ult(beat, a.beat) }

func (a *arguer) frontierBeat(c *cut) *term.Term {
	return a.terms.Slice(c.frontier, a.laneBits(), a.beatBits())
}

// isSettled is the condition that the runs at a cut have not rejected, and read only bytes that have passed.
func (a *arguer) isSettled(c *cut) *term.Term {
	return a.terms.And(a.isAlive(c.state), a.hasPassed(a.frontierBeat(c)))
}

// holds is the condition that the runs at a cut need all the values in a term.
func (a *arguer) holds(c *cut, t *term.Term) *term.Term {
	var places []*term.Term
	for _, at := range c.places {
		isLacking := func(ghost *term.Term) bool { return !slices.Contains(at.ghosts(), ghost) }
		if !slices.ContainsFunc(clocked.Symbols(t), isLacking) {
			places = append(places, at.condition)
		}
	}
	return a.terms.Or(places...)
}

// captures is what the argument knows of a stage's bytes.
type captures struct {
	// fact is the invariant about them, and timely says that each offset is known before it is too late.
	fact, timely *term.Term
	// factNumber and timelyNumber index those among what is known.
	factNumber, timelyNumber int
	registers                []*term.Term
	reads                    [][2]int
	// isRight says of each byte that it is the packet's, once the present beat is over.
	isRight map[*capture]*term.Term
	windows []*window
}

func (a *arguer) capturesOf(s *stage, windows []*window) *captures {
	b := a.terms
	c := &captures{isRight: map[*capture]*term.Term{}, windows: windows}
	histories := make([]term.Wide, latest(windows)+1)
	for late := 1; late < len(histories); late++ {
		histories[late] = term.MakeWide(a.order.Width, func(low, width int) *term.Term {
			return rtl.Current.Symbol(b, rtl.LimbName(historyName(s, late), low), width)
		})
		c.registers = append(c.registers, histories[late]...)
	}
	var facts, timely []*term.Term
	for i, w := range windows {
		for _, read := range w.bytes {
			if !a.kept[byteName(s, i, read)] {
				continue
			}
			held, wanted := rtl.Current.Symbol(b, byteName(s, i, read), 8), b.Byte(read.offset)
			c.registers, c.reads = append(c.registers, held), append(c.reads, [2]int{a.table.Add(w.base), int(read.distance)})
			c.isRight[read] = a.after.Read(b.Eq(held, wanted))
			isDue := a.atBeat(w, read, 0, a.hasPassed)
			if !w.base.IsConst() {
				isTimely := a.atBeat(w, read, read.late, func(beat *term.Term) *term.Term { return a.isKnownBy(s, beat) })
				isDue = b.And(isDue, a.isSettled(s.from), a.holds(s.from, w.base), isTimely)
				timely = append(timely, b.Implies(a.reads(s, read), isTimely))
			}
			facts = append(facts, b.Implies(isDue, b.Eq(held, wanted)))
			for late := 1; late <= read.late; late++ {
				lane := clocked.Lane(b, a.lanesOf(histories[late]), w.base, int(read.distance))
				facts = append(facts, b.Implies(a.atBeat(w, read, late, a.isPresent), b.Eq(lane, wanted)))
			}
		}
	}
	c.fact, c.timely = b.And(facts...), b.And(timely...)
	return c
}

func (a *arguer) isPresent(beat *term.Term) *term.Term { return a.terms.Eq(a.beat, beat) }

// isKnownBy is the condition that the runs at a stage have read nothing behind a beat.
func (a *arguer) isKnownBy(s *stage, beat *term.Term) *term.Term {
	return a.terms.Ule(a.frontierBeat(s.from), beat)
}

// reads is the condition that a run comes to a stage at a place from which it may read a byte.
func (a *arguer) reads(s *stage, read *capture) *term.Term {
	var places []*term.Term
	for _, at := range s.from.places {
		doesRead := func(g guarded) bool { return slices.Contains(g.origins, at.node) && slices.Contains(g.reads, read) }
		if slices.ContainsFunc(s.guards, doesRead) {
			places = append(places, at.condition)
		}
	}
	return a.terms.Or(places...)
}

// arithmetic gives all that the invariant about a window needs of sums and comparisons. With that out of the way,
// a solver has only to choose among lanes.
func (a *arguer) arithmetic(s *stage, w *window) []*term.Term {
	b := a.terms
	isUsed := map[*term.Term]bool{}
	for _, read := range w.bytes {
		for late := range read.late + 1 {
			a.atBeat(w, read, late, func(beat *term.Term) *term.Term {
				isUsed[beat] = true
				return b.Bool(true)
			})
		}
	}
	wasKnown := a.hasPassed(a.frontierBeat(s.from))
	laws := []*term.Term{b.Implies(wasKnown, a.after.Read(wasKnown))}
	lastBeat := int(w.bytes[len(w.bytes)-1].distance/a.bytes()) + latest([]*window{w}) + 1
	for beats := int(w.bytes[0].distance / a.bytes()); beats <= lastBeat; beats++ {
		beat, next := a.beatsPast(w, beats), a.beatsPast(w, beats+1)
		if !isUsed[beat] {
			continue
		}
		passed, present := a.hasPassed(beat), a.isPresent(beat)
		whole := b.AddConst(b.UDiv(w.base, b.Const(a.bytes(), term.MaxWidth)), int64(beats))
		laws = append(laws,
			b.Eq(a.after.Read(passed), b.Or(passed, present)),
			b.Not(b.And(passed, present)),
			b.Implies(present, b.Eq(whole, b.ZeroExtend(a.position, term.MaxWidth))),
			b.Implies(b.And(passed, a.isKnownBy(s, beat)), wasKnown))
		if isUsed[next] && latest([]*window{w}) > 0 {
			laws = append(laws,
				b.Eq(passed, b.Or(a.hasPassed(next), a.isPresent(next))),
				b.Implies(a.after.Read(a.isPresent(next)), present))
		}
	}
	return laws
}

func (a *arguer) lanesOf(bus term.Wide) (lanes []*term.Term) {
	for low := 0; low < bus.Width(); low += 8 {
		lanes = append(lanes, a.terms.Wide().Bits(bus, low, 8))
	}
	return lanes
}
