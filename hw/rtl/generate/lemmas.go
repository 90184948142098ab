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
		for _, part := range c.batches {
			part.factNumber, a.within.Facts = a.known, append(a.within.Facts, a.table.Add(part.fact))
			a.within.Idle.Using = append(a.within.Idle.Using, a.known)
			a.known++
		}
	}
	length := a.learnLength()
	before := behind{isSure: a.terms.Bool(true)}
	for i, s := range a.stages {
		var bytes []int
		for _, part := range all[i].batches {
			bytes = append(bytes, a.learnBytes(s, part, before))
		}
		after := a.learnValues(s, all[i], before, bytes)
		after.verdict = a.learnVerdict(s, all[i], before, bytes, length)
		before = after
	}
	a.within.Result.Using = slices.Concat(before.meaning, before.values, before.verdict, []int{len(a.stages) - 1, length})
}

func (a *arguer) isHeld(ghost *term.Term) *term.Term {
	return a.terms.Eq(clocked.Next.Of(a.terms, ghost), ghost)
}

// learnBytes shows that a beat keeps the invariant about some of a stage's bytes.
func (a *arguer) learnBytes(s *stage, part *batch, before behind) int {
	b := a.terms
	var captured, held []*term.Term
	for _, register := range part.registers {
		captured = append(captured, clocked.Next.Of(b, register))
	}
	for _, ghost := range clocked.Symbols(part.base) {
		held = append(held, a.isHeld(ghost))
	}
	// Each law is quick alone. Many together are not, since a solver then mixes their sums.
	using := slices.Concat(before.meaning, before.values, []int{part.factNumber})
	for _, law := range a.arithmetic(s, &part.window) {
		using = append(using, a.learn(&a.within.Lemmas, law, clocked.Reason{}))
	}
	bytes := a.learn(&a.within.Lemmas, a.after.Read(part.fact), clocked.Reason{
		Using:  using,
		Unfold: a.opaque(captured...),
		Reads:  part.reads,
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
func (a *arguer) learnValues(s *stage, c *captures, before behind, bytes []int) (after behind) {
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
	cases := a.byPlace(s.from, before.isSure)
	if s.mixesBytes() {
		var sound *term.Term
		cases, sound = a.byLastRead(s, c, before)
		inputs = append(inputs, sound)
	}
	areRight := a.learn(&a.within.Lemmas, b.Implies(after.isSure, b.And(inputs...)), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.meaning, bytes, []int{c.timelyNumber}),
		Unfold: append(a.ghostsOf(s), reason.Unfold...),
		Cases:  a.byPlace(s.from),
	})
	isAlive := a.learn(&a.within.Lemmas, b.Implies(after.isSure, a.isAlive(s.to.state)), reason)
	after.values = []int{a.learn(&a.within.Lemmas, b.Implies(after.isSure, a.agrees(s.to)), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.values, []int{areRight, isAlive}),
		Unfold: a.computed(s),
		Cases:  cases,
		Split:  true,
	})}
	return after
}

// byLastRead gives a case for each place and for the furthest read of its run, and what makes those all the cases.
// Each says outright which bytes are the packet's. The checker puts those in, so the design's sums become the spec's.
func (a *arguer) byLastRead(s *stage, c *captures, before behind) (cases []int, sound *term.Term) {
	b := a.terms
	sound = b.Bool(true)
	for _, at := range s.from.places {
		isHere := b.And(before.isSure, at.condition)
		for _, g := range s.longestFirst(at) {
			right := a.areRight(c, g.reads)
			sound = b.And(sound, b.Implies(b.And(at.condition, g.reached), right))
			cases = append(cases, a.table.Add(b.And(isHere, g.reached, right)))
			isHere = b.And(isHere, b.Not(g.reached))
		}
		cases = append(cases, a.table.Add(isHere))
	}
	return cases, sound
}

// learnVerdict shows that, at a last beat, a stage rejects just if the ghosts do. Bytes beyond the frame's end are
// junk of another kind on each side. So there is a case for each place and for the longest test of the length that
// the frame passes, in which the bytes behind that test are the same.
func (a *arguer) learnVerdict(s *stage, c *captures, before behind, bytes []int, length int) []int {
	b := a.terms
	var sound, cases []*term.Term
	for _, at := range s.from.places {
		isHere := b.And(a.last, before.isSure, at.condition)
		var failed []*term.Term
		var all []*capture
		for _, g := range s.longestFirst(at) {
			right := a.areRight(c, g.reads)
			sound = append(sound, b.Implies(b.And(isHere, g.has), right))
			cases = append(cases, b.And(isHere, a.isCounted, b.And(failed...), g.has, right))
			failed, all = append(failed, b.Not(g.has)), append(all, g.reads...)
		}
		cases = append(cases, b.And(isHere, a.isCounted, b.And(failed...)),
			b.And(isHere, b.Not(a.isCounted), a.areRight(c, all)))
	}
	guarding := a.learn(&a.within.Lemmas, b.And(sound...), clocked.Reason{
		Using: slices.Concat(factsBefore(s), before.meaning, bytes, []int{length, c.timelyNumber}),
	})
	goesOn := b.And(clocked.Next.Symbol(b, wholeName(s), 1), a.isAlive(clocked.Next.Of(b, s.to.state)))
	return []int{a.learn(&a.within.Lemmas, b.Implies(a.last, b.Eq(goesOn, a.isAlive(s.to.state))), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.meaning, before.values, before.verdict, []int{length, guarding}),
		Unfold: a.computed(s),
		Cases:  a.indices(cases...),
	})}
}

// longestFirst gives the guards that the runs from a place can meet. Each has the reads of those in its window that are
// no longer, since these have passed whenever its own have.
func (s *stage) longestFirst(at *place) []guarded {
	own := slices.DeleteFunc(slices.Clone(s.guards), func(g guarded) bool { return !slices.Contains(g.origins, at.node) })
	slices.SortStableFunc(own, func(x, y guarded) int { return int(y.distance) - int(x.distance) })
	guards := slices.Clone(own)
	for i, g := range own {
		guards[i].reads = nil
		for _, shorter := range own {
			if shorter.base == g.base && shorter.distance <= g.distance {
				guards[i].reads = append(guards[i].reads, shorter.reads...)
			}
		}
	}
	return guards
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
	counted := clocked.Next.Symbol(b, lengthName, a.lengthBits())
	symbols := []*term.Term{a.last, counted}
	for i := range a.bytes() {
		symbols = append(symbols, rtl.Stream.Symbol(b, fmt.Sprint("keep", i), 1))
		a.opaque(rtl.Stream.Symbol(b, fmt.Sprint("lane", i), 8))
	}
	stop := b.Const(a.lastBeat()*a.bytes(), term.MaxWidth)
	isShort, length := b.Ule(b.Length(), stop), b.ZeroExtend(counted, term.MaxWidth)
	passed := b.Sum(term.MaxWidth, 0, []*term.Term{a.after.Read(a.word)}, []uint64{a.bus().Word()})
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
