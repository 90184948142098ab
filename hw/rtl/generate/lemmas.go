package generate

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// behind is what the lemmas so far say of the cut in front of a stage.
type behind struct {
	// isSure is a ghost for isSettled once the present beat is over, and meaning the lemma that says so.
	isSure                   *term.Term
	meaning, values, verdict []int
}

// followStages gives the state within a frame.
func (a *arguer) followStages() {
	var all []*captures
	for _, s := range a.stages {
		c := a.capturesOf(s, a.neededWindows(s, a.isNeeded))
		c.timelyNumber, all = a.learn(&a.Lemmas, c.timely, clocked.Reason{Using: factsBefore(s)}), append(all, c)
	}
	for _, c := range all {
		c.factNumber, a.within.Facts = a.known, append(a.within.Facts, a.table.Add(c.fact))
		a.within.Idle.Using = append(a.within.Idle.Using, a.known)
		a.known++
	}
	length := a.learnLength()
	before := behind{isSure: a.terms.Bool(true)}
	for i, s := range a.stages {
		bytes := a.learnBytes(s, all[i], before)
		after := a.learnValues(s, all[i], before, bytes)
		after.verdict = a.learnVerdict(s, all[i], before, []int{bytes, length})
		before = after
	}
	a.within.Result.Using = slices.Concat(before.meaning, before.values, before.verdict, []int{len(a.stages) - 1, length})
}

func (a *arguer) isHeld(ghost *term.Term) *term.Term {
	return a.terms.Eq(clocked.Next.Of(a.terms, ghost), ghost)
}

// learnBytes shows that a beat keeps the invariant about a stage's bytes.
func (a *arguer) learnBytes(s *stage, c *captures, before behind) int {
	b := a.terms
	var captured, bases, held, laws []*term.Term
	for _, register := range c.registers {
		captured = append(captured, clocked.Next.Of(b, register))
	}
	for _, w := range c.windows {
		bases, laws = append(bases, w.base), append(laws, a.arithmetic(s, w)...)
	}
	for _, ghost := range clocked.Symbols(bases...) {
		held = append(held, a.isHeld(ghost))
	}
	// Each law is quick alone. Many together are not, since a solver then mixes their sums.
	using := slices.Concat(before.meaning, before.values, []int{c.factNumber})
	for _, law := range laws {
		using = append(using, a.learn(&a.within.Lemmas, law, clocked.Reason{}))
	}
	bytes := a.learn(&a.within.Lemmas, a.after.Read(c.fact), clocked.Reason{
		Using:  using,
		Unfold: a.opaque(captured...),
		Reads:  c.reads,
		Cases:  a.indices(b.And(held...)),
	})
	a.within.Idle.Unfold = append(a.within.Idle.Unfold, a.indices(captured...)...)
	a.within.More.Using = append(a.within.More.Using, bytes)
	return bytes
}

// computed gives the symbols to unfold for all that a stage computes, in the design and as ghosts.
func (a *arguer) computed(s *stage) []int {
	registers := []*term.Term{clocked.Next.Symbol(a.terms, wholeName(s), 1)}
	for _, v := range s.values {
		registers = append(registers, clocked.Next.Of(a.terms, v.ghost))
	}
	return append(a.opaque(registers...), a.ghostsOf(s)...)
}

// learnValues shows that a stage's values are the ghosts, once all that its runs read has passed.
func (a *arguer) learnValues(s *stage, c *captures, before behind, bytes int) (after behind) {
	b, isSettled := a.terms, a.after.Read(a.isSettled(s.to))
	after.isSure = clocked.Ghost.Symbol(b, fmt.Sprint("sure ", s.number), 1)
	a.Ghosts = append(a.Ghosts, a.pair(after.isSure, isSettled))
	reason := clocked.Reason{Unfold: a.indices(after.isSure)}
	after.meaning = []int{a.learn(&a.within.Lemmas, b.Eq(after.isSure, isSettled), reason)}
	// The comparisons of offsets are done with first, apart from the wide values.
	inputs := []*term.Term{before.isSure}
	for _, g := range s.guards {
		inputs = append(inputs, b.Implies(g.reached, a.areRight(c, g.reads)))
	}
	areRight := a.learn(&a.within.Lemmas, b.Implies(after.isSure, b.And(inputs...)), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.meaning, []int{bytes, c.timelyNumber}),
		Unfold: append(a.ghostsOf(s), reason.Unfold...),
		Cases:  a.byPlace(s.from),
	})
	isAlive := a.learn(&a.within.Lemmas, b.Implies(after.isSure, a.isAlive(s.to.state)), reason)
	after.values = []int{a.learn(&a.within.Lemmas, b.Implies(after.isSure, a.agrees(s.to)), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.values, []int{areRight, isAlive}),
		Unfold: a.computed(s),
		Cases:  a.byPlace(s.from, before.isSure),
		Split:  true,
	})}
	return after
}

// learnVerdict shows that, at a last beat, a stage rejects just if the ghosts do. Bytes beyond the frame's end are
// junk of another kind on each side. So there is a case for each place and for the longest test of the length that
// the frame passes, in which the bytes behind that test are the same.
func (a *arguer) learnVerdict(s *stage, c *captures, before behind, using []int) []int {
	b := a.terms
	var sound, cases []*term.Term
	for _, at := range s.from.places {
		guards := slices.DeleteFunc(slices.Clone(s.guards), func(g guarded) bool {
			return !slices.Contains(g.origins, at.node)
		})
		slices.SortStableFunc(guards, func(x, y guarded) int { return int(y.distance) - int(x.distance) })
		isHere := b.And(a.last, before.isSure, at.condition)
		var failed []*term.Term
		var all []*capture
		for _, g := range guards {
			var reads []*capture
			for _, shorter := range guards {
				if shorter.base == g.base && shorter.distance <= g.distance {
					reads = append(reads, shorter.reads...)
				}
			}
			right := a.areRight(c, reads)
			sound = append(sound, b.Implies(b.And(isHere, g.has), right))
			cases = append(cases, b.And(isHere, a.isCounted, b.And(failed...), g.has, right))
			failed, all = append(failed, b.Not(g.has)), append(all, g.reads...)
		}
		cases = append(cases, b.And(isHere, a.isCounted, b.And(failed...)),
			b.And(isHere, b.Not(a.isCounted), a.areRight(c, all)))
	}
	guarding := a.learn(&a.within.Lemmas, b.And(sound...), clocked.Reason{
		Using: slices.Concat(factsBefore(s), before.meaning, using, []int{c.timelyNumber}),
	})
	goesOn := b.And(clocked.Next.Symbol(b, wholeName(s), 1), a.isAlive(clocked.Next.Of(b, s.to.state)))
	return []int{a.learn(&a.within.Lemmas, b.Implies(a.last, b.Eq(goesOn, a.isAlive(s.to.state))), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.meaning, before.values, before.verdict, using[1:], []int{guarding}),
		Unfold: a.computed(s),
		Cases:  a.indices(cases...),
	})}
}

// areRight says that some bytes are the packet's, of those that the design has.
func (a *arguer) areRight(c *captures, reads []*capture) *term.Term {
	var right []*term.Term
	for _, read := range reads {
		if c.isRight[read] != nil {
			right = append(right, c.isRight[read])
		}
	}
	return a.terms.And(right...)
}

// learnLength shows that, at a last beat, all has passed that a stage can ask for, and that the design knows the
// frame's length as far as that matters.
func (a *arguer) learnLength() int {
	b := a.terms
	counted := clocked.Next.Symbol(b, lengthName, a.beatBits()+a.laneBits())
	symbols := []*term.Term{a.last, counted}
	for i := range a.bytes() {
		symbols = append(symbols, rtl.Stream.Symbol(b, fmt.Sprint("keep", i), 1))
		a.opaque(rtl.Stream.Symbol(b, fmt.Sprint("lane", i), 8))
	}
	stop := b.Const(term.Mask(a.beatBits())*a.bytes(), term.MaxWidth)
	isShort, length := b.Ule(b.Length(), stop), b.ZeroExtend(counted, term.MaxWidth)
	passed := b.Sum(term.MaxWidth, 0, []*term.Term{a.after.Read(a.beat)}, []uint64{a.bytes()})
	holds := b.Ule(b.Ite(isShort, b.Length(), stop), passed)
	a.isCounted = b.Bool(true)
	if a.kept[lengthName] {
		a.isCounted = b.Eq(length, b.Length())
		holds = b.And(holds, b.Or(a.isCounted, b.And(b.Not(isShort), b.Ule(stop, length))))
	}
	return a.learn(&a.within.Lemmas, b.Implies(a.last, holds), clocked.Reason{Unfold: a.opaque(symbols...)})
}

// byPlace gives a case for each place of a cut, with more conditions.
func (a *arguer) byPlace(c *cut, also ...*term.Term) (cases []int) {
	for _, at := range c.places {
		cases = append(cases, a.table.Add(a.terms.And(at.condition, a.terms.And(also...))))
	}
	return cases
}

// agrees is the condition that the design holds the ghosts of a cut, wherever a run needs them.
func (a *arguer) agrees(c *cut) *term.Term {
	b := a.terms
	conditions := []*term.Term{a.isHeld(c.state)}
	for _, at := range c.places {
		var held []*term.Term
		for _, ghost := range at.ghosts() {
			if a.isNeeded[ghost] && a.kept[rtl.NameOf(ghost)] {
				held = append(held, a.isHeld(ghost))
			}
		}
		conditions = append(conditions, b.Implies(at.condition, b.And(held...)))
	}
	return b.And(conditions...)
}

func (at *place) ghosts() []*term.Term {
	isDead := func(t *term.Term) bool { return t == nil }
	return clocked.Symbols(slices.DeleteFunc(slices.Clone(at.registers), isDead)...)
}
