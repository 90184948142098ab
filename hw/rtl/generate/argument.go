package generate

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/internal/order"
)

// Advise gives the argument for a design that says it was written here, or nil. It plans the pipeline again, from
// the claim's spec. If either file has changed since, the argument may well be refused.
func Advise(ctx context.Context, c *claim.Claim) (*clocked.Argument, []term.Entry) {
	_, rest, isOurs := bytes.Cut(c.Automata[c.Design.Side].Sources[0].Data, []byte("\n"+exportsMark))
	if !isOurs {
		return nil, nil
	}
	exports, _, _ := bytes.Cut(rest, []byte("\n"))
	ordered := claim.DesignOrder{Export: strings.Fields(string(exports)), Width: 8 * len(c.Design.Circuit.Lanes)}
	plan, err := New(ctx, c.Automata[c.Design.Side.Other()].Clone(), ordered)
	if err != nil {
		return nil, nil
	}
	return plan.Advise(ctx, c)
}

// arguer writes the argument for a plan. Each obligation is about one stage, so the work grows with their number.
//
// The ghosts are what each stage computes from the whole packet. The invariant is that a captured byte is the
// packet's, once it has passed and so have all that its offset depends on. During a beat, lemmas then go from
// stage to stage: its bytes are right; if all that it has read has passed, its values are the ghosts; and at a last
// beat it rejects just if the ghosts do.
type arguer struct {
	*Plan
	clocked.Argument
	table term.Table
	// kept has the registers that are left in the circuit.
	kept     map[string]bool
	isNeeded map[*term.Term]bool
	// known counts what clocked.Reason.Using can index so far.
	known  int
	within clocked.State

	position, last *term.Term
	// isCounted says that the design holds the frame's length, which is so unless that is beyond all that it parses.
	isCounted *term.Term
	// beat is what the design's counter holds. after reads a fact as it must be once the present beat is over.
	beat  *term.Term
	after *clocked.Scope
}

// Advise gives the argument for the plan's Verilog.
func (p *Plan) Advise(_ context.Context, c *claim.Claim) (*clocked.Argument, []term.Entry) {
	b := p.terms
	a := &arguer{Plan: p, kept: map[string]bool{}, isNeeded: p.needed(), last: rtl.Stream.Symbol(b, "last", 1)}
	for _, register := range c.Design.Circuit.Registers {
		a.kept[rtl.NameOf(register.Symbol)] = true
	}
	position, owed := clocked.Monitor(b)
	a.position = position
	stop := b.Const(term.Mask(p.beatBits()), position.Width)
	a.beat = b.Slice(b.Ite(b.Ule(position, stop), position, stop), 0, p.beatBits())
	a.after = clocked.NewScope(b, func(symbol *term.Term) *term.Term {
		switch {
		case symbol == position:
			return b.AddConst(position, 1)
		case rtl.KindOf(symbol) == rtl.Current:
			return clocked.Next.Of(b, symbol)
		default:
			return nil
		}
	})
	a.runSpec()
	a.followStages()

	between := clocked.State{Between: true, Within: &clocked.Move{To: 1}}
	between.Equations = [][2]int{a.pair(owed, b.Const(0, owed.Width))}
	a.within.Equations = slices.Clone(between.Equations)
	if counter := rtl.Current.Symbol(b, beatCounter, p.beatBits()); a.kept[beatCounter] {
		between.Equations = append(between.Equations, a.pair(counter, b.Const(0, counter.Width)))
		a.within.Equations = append(a.within.Equations, a.pair(counter, a.beat))
	}
	a.within.Idle.To, a.within.More.To = 1, 1
	a.States = []clocked.State{between, a.within}
	return &a.Argument, a.table.Entries
}

func (a *arguer) pair(x, y *term.Term) [2]int { return [2]int{a.table.Add(x), a.table.Add(y)} }

func (a *arguer) indices(terms ...*term.Term) (indices []int) {
	for _, t := range terms {
		indices = append(indices, a.table.Add(t))
	}
	return indices
}

// opaque gives the index of a symbol that stays one unless it is unfolded.
func (a *arguer) opaque(symbols ...*term.Term) []int {
	indices := a.indices(symbols...)
	a.Opaque = append(a.Opaque, indices...)
	return indices
}

// learn adds a lemma to a list, and gives its number.
func (a *arguer) learn(list *[]clocked.Lemma, holds *term.Term, reason clocked.Reason) int {
	*list = append(*list, clocked.Lemma{Holds: a.table.Add(holds), Reason: reason})
	a.known++
	return a.known - 1
}

func (a *arguer) ghostsOf(s *stage) (ghosts []int) {
	for _, v := range slices.Concat(s.values, s.ghosts) {
		ghosts = append(ghosts, a.table.Add(v.ghost))
	}
	return ghosts
}

// factsBefore gives the lemma about the cut in front of a stage. Those about cuts are the first that are known.
func factsBefore(s *stage) []int {
	if s.number == 0 {
		return nil
	}
	return []int{s.number - 1}
}

// runSpec has the checker run the spec stage by stage, and shows that it arrives where the ghosts say.
func (a *arguer) runSpec() {
	b, g := a.terms, a.graph
	ranks := order.Ranks(g.spec.Nodes)
	var doomed []int
	for _, id := range slices.Concat(g.groups...) {
		if g.doomed[id] && g.nodes[id].Exit == nil {
			doomed = append(doomed, ranks[id])
		}
	}
	rejects, canReject := g.ends[ir.Reject]
	for _, s := range a.stages {
		for _, v := range slices.Concat(s.values, s.ghosts) {
			a.Ghosts = append(a.Ghosts, a.pair(v.ghost, v.definition))
		}
		leg := clocked.Leg{Reason: clocked.Reason{Using: factsBefore(s), Unfold: a.ghostsOf(s)}}
		leg.Cases = a.byPlace(s.from)
		a.learn(&a.Lemmas, s.to.facts, leg.Reason)
		leg.Split = true
		for _, id := range s.nodes {
			leg.Nodes = append(leg.Nodes, ranks[id])
		}
		leg.Nodes = append(leg.Nodes, doomed...)
		for _, at := range s.to.places {
			restated := clocked.Restated{Node: ranks[at.node], Condition: a.table.Add(at.condition)}
			for reg, value := range at.registers {
				if value != nil {
					restated.Values = append(restated.Values, [2]int{reg, a.table.Add(value)})
				}
			}
			leg.Cut = append(leg.Cut, restated)
		}
		if canReject {
			leg.Cut = append(leg.Cut, clocked.Restated{Node: ranks[rejects], Condition: a.table.Add(b.Not(a.isAlive(s.to.state)))})
		}
		a.Legs = append(a.Legs, leg)
	}
}

func (a *arguer) isAlive(state *term.Term) *term.Term {
	return a.terms.Ne(state, a.terms.Const(0, state.Width))
}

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
func (a *arguer) arithmetic(s *stage, w *window) *term.Term {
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
	return b.And(laws...)
}

func (a *arguer) lanesOf(bus term.Wide) (lanes []*term.Term) {
	for low := 0; low < bus.Width(); low += 8 {
		lanes = append(lanes, a.terms.Wide().Bits(bus, low, 8))
	}
	return lanes
}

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
		after := a.learnValues(s, before, []int{bytes, all[i].timelyNumber})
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
		bases, laws = append(bases, w.base), append(laws, a.arithmetic(s, w))
	}
	for _, ghost := range clocked.Symbols(bases...) {
		held = append(held, a.isHeld(ghost))
	}
	arithmetic := a.learn(&a.within.Lemmas, b.And(laws...), clocked.Reason{})
	bytes := a.learn(&a.within.Lemmas, a.after.Read(c.fact), clocked.Reason{
		Using:  slices.Concat(before.meaning, before.values, []int{c.factNumber, arithmetic}),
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
func (a *arguer) learnValues(s *stage, before behind, bytes []int) (after behind) {
	b, isSettled := a.terms, a.after.Read(a.isSettled(s.to))
	after.isSure = clocked.Ghost.Symbol(b, fmt.Sprint("sure ", s.number), 1)
	a.Ghosts = append(a.Ghosts, a.pair(after.isSure, isSettled))
	reason := clocked.Reason{Unfold: a.indices(after.isSure)}
	after.meaning = []int{a.learn(&a.within.Lemmas, b.Eq(after.isSure, isSettled), reason)}
	after.values = []int{a.learn(&a.within.Lemmas, b.Implies(after.isSure, a.agrees(s.to)), clocked.Reason{
		Using:  slices.Concat(factsBefore(s), before.meaning, before.values, bytes),
		Unfold: append(a.computed(s), reason.Unfold...),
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
		cases = append(cases, b.And(isHere, a.isCounted, b.And(failed...)), b.And(isHere, b.Not(a.isCounted), a.areRight(c, all)))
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
