package generate

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// hasPassed is the condition that a word came before the present beat.
func (a *arguer) hasPassed(word *term.Term) *term.Term { return a.terms.Ult(word, a.word) }

// isSettled is the condition that the runs at a cut have not rejected, and read only bytes that have passed.
func (a *arguer) isSettled(c *cut) *term.Term {
	return a.terms.And(a.isAlive(c.state), a.hasPassed(a.wordOf(c.frontier)))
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
	batches []*batch
	// timely says that each offset is known before it is too late. timelyNumber indexes it among what is known.
	timely       *term.Term
	timelyNumber int
	// isRight says of each byte that it is the packet's, once the present beat is over.
	isRight map[*capture]*term.Term
}

// batchBytes is the most bytes of one lemma, whose time grows faster than its size.
const batchBytes = 16

// batch is some bytes of a window, which are proven together.
type batch struct {
	window
	// fact is the invariant about them. factNumber indexes it among what is known.
	fact       *term.Term
	factNumber int
	registers  []*term.Term
	reads      [][2]int
}

func (a *arguer) capturesOf(s *stage, windows []*window) *captures {
	b := a.terms
	c := &captures{isRight: map[*capture]*term.Term{}, timely: b.Bool(true)}
	histories := make([]term.Wide, latest(windows)+1)
	for late := 1; late < len(histories); late++ {
		histories[late] = term.MakeWide(a.order.Width, func(low, width int) *term.Term {
			return rtl.Current.Symbol(b, rtl.LimbName(historyName(s, late), low), width)
		})
	}
	for i, w := range windows {
		for bytes := range slices.Chunk(w.bytes, batchBytes) {
			part := &batch{window: window{w.base, bytes}, fact: b.Bool(true), registers: slices.Concat(histories...)}
			for _, read := range bytes {
				if a.kept[byteName(s, i, read)] {
					a.describeByte(s, c, part, read, rtl.Current.Symbol(b, byteName(s, i, read), 8))
					part.fact = b.And(part.fact, a.isInHistory(w, read, histories))
				}
			}
			c.batches = append(c.batches, part)
		}
	}
	return c
}

// describeByte adds what is known of the register that captures a byte.
func (a *arguer) describeByte(s *stage, c *captures, part *batch, read *capture, held *term.Term) {
	b, w := a.terms, &part.window
	isRight := b.Eq(held, b.Byte(read.offset))
	part.registers = append(part.registers, held)
	part.reads = append(part.reads, [2]int{a.table.Add(w.base), int(read.distance)})
	c.isRight[read] = a.after.Read(isRight)
	isDue := a.atWord(w, read, 0, a.hasPassed)
	if !w.base.IsConst() {
		isTimely := a.atWord(w, read, read.late, func(word *term.Term) *term.Term { return a.isKnownBy(s, word) })
		isDue = b.And(isDue, a.isSettled(s.from), a.holds(s.from, w.base), isTimely)
		c.timely = b.And(c.timely, b.Implies(a.reads(s, read), isTimely))
	}
	part.fact = b.And(part.fact, b.Implies(isDue, isRight))
}

// isInHistory says that a byte whose offset may be known late is in the copy of the beat in which it passed.
func (a *arguer) isInHistory(w *window, read *capture, histories []term.Wide) *term.Term {
	b := a.terms
	var facts []*term.Term
	for late := 1; late <= read.late; late++ {
		lane := a.laneOf(histories[late], w, int(read.distance)+late*int(a.bytes()))
		facts = append(facts, b.Implies(a.atWord(w, read, late, a.isPresent), b.Eq(lane, b.Byte(read.offset))))
	}
	return b.And(facts...)
}

func (a *arguer) isPresent(word *term.Term) *term.Term { return a.bus().Has(a.terms, a.word, word) }

// isKnownBy is the condition that the runs at a stage have read nothing behind a word.
func (a *arguer) isKnownBy(s *stage, word *term.Term) *term.Term {
	return a.terms.Ule(a.wordOf(s.from.frontier), word)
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
	b, bus := a.terms, a.bus()
	isUsed := map[*term.Term]bool{}
	for _, read := range w.bytes {
		for late := range read.late + 1 {
			a.atWord(w, read, late, func(word *term.Term) *term.Term {
				isUsed[word] = true
				return b.Bool(true)
			})
		}
	}
	wasKnown := a.hasPassed(a.wordOf(s.from.frontier))
	laws := []*term.Term{b.Implies(wasKnown, a.after.Read(wasKnown))}
	late, step := latest([]*window{w}), int(bus.Words())
	lastWord := int(w.bytes[len(w.bytes)-1].distance/bus.Word()) + late*step + 1
	for words := int(w.bytes[0].distance / bus.Word()); words <= lastWord; words++ {
		word, next := a.wordsPast(w, words), a.wordsPast(w, words+step)
		if !isUsed[word] {
			continue
		}
		passed, present := a.hasPassed(word), a.isPresent(word)
		whole := b.AddConst(b.UDiv(w.base, b.Const(bus.Word(), term.MaxWidth)), int64(words))
		laws = append(laws,
			b.Eq(a.after.Read(passed), b.Or(passed, present)),
			b.Not(b.And(passed, present)),
			b.Implies(present, bus.Has(b, a.firstWord(), whole)),
			b.Implies(b.And(passed, a.isKnownBy(s, word)), wasKnown))
		if isUsed[next] && late > 0 {
			laws = append(laws,
				b.Eq(passed, b.Or(a.hasPassed(next), a.isPresent(next))),
				b.Implies(a.after.Read(a.isPresent(next)), present))
		}
	}
	return laws
}

// laneOf picks from a bus as the design does, at some distance from a window's base.
func (a *arguer) laneOf(bus term.Wide, w *window, distance int) *term.Term {
	var lanes []*term.Term
	for low := 0; low < bus.Width(); low += 8 {
		lanes = append(lanes, a.terms.Wide().Bits(bus, low, 8))
	}
	count, turn := a.ring(w, a.firstWord())
	return clocked.Lane(a.terms, a.bus().Padded(a.terms, lanes)[:count], turn, distance)
}
