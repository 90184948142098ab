package cover

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/words"
)

const (
	// maxSpent bounds the conjuncts of all walks in one round, so that a spec with many hard edges
	// still ends in seconds. One that reaches the bit-level solver counts bitLevelCost times.
	maxSpent     = 100_000
	bitLevelCost = 40
	// maxConjuncts ends the walk round a loop that only ever adds to its condition.
	maxConjuncts = 96
	// maxMeetings bounds the kept ways that are tried against one condition. Each costs a query
	// with all the facts of its way.
	maxMeetings = 4
)

// budgets are the conditions for each backward walk, by round. Most dead edges contradict a test
// a few nodes back, so the first round is short. The last can go round a loop with an 8-bit counter.
var budgets = []int{40, 200, 2000}

// goal is a condition on entry to a node. Every run that takes the edge in question meets one of
// the goals that lead from it.
type goal struct {
	at        ir.NodeID
	condition *term.Term
}

// trail is a goal with the steps from it to the edge.
type trail struct {
	goal
	step  ir.Step
	later *trail
	depth int
}

// walk says how to go backwards.
type walk struct {
	// forgetful drops what does not bear on the edge's own guard. That makes loops and joins end, and
	// can only make a goal easier to meet.
	forgetful bool
	// zeroed takes inputs and unspecified values as zero.
	zeroed bool
	budget int
	effort words.Effort
}

// settle tries to reach an edge that is still open, or to show that nothing does.
func (f *finder) settle(step ir.Step, round int) {
	status := f.status(step)
	for _, w := range []walk{{forgetful: true}, {}, {forgetful: true, zeroed: true}, {zeroed: true}} {
		if *status != NotReached || w.zeroed && !f.isOpen {
			return
		}
		w.budget = budgets[round]
		if !w.forgetful {
			// Its conditions grow with every step, and each is tried against the kept ways.
			w.budget /= 4
		}
		if round == 1 {
			// Only the middle round can afford the bit-level solver for every sum.
			w.effort = words.Thorough
		}
		if f.walkBackwards(step, w) {
			*status = Unreachable
			if w.zeroed {
				*status = NeedsInputs
			}
		}
	}
}

// walkBackwards reports whether it has shown that no run takes the edge. If it is not forgetful, it
// also looks for a packet that does.
//
// Every run that takes the edge meets, at some node, a goal that is still in the queue. So if the queue
// runs dry, and no goal could hold at the start, there is no such run.
func (f *finder) walkBackwards(target ir.Step, w walk) bool {
	shown, seen := true, map[goal]bool{}
	queue := []*trail{f.stepBack(target, &trail{goal: goal{condition: f.terms.Bool(true)}}, w)}
	for ; len(queue) > 0; queue = queue[1:] {
		t := queue[0]
		if seen[t.goal] {
			continue
		}
		seen[t.goal] = true
		f.spent += len(t.condition.Conjuncts())
		// Even when the round has spent all, an edge's own guard is still looked at.
		exhausted := len(seen) > w.budget || f.spent > maxSpent && t.depth > 1
		if exhausted || f.stopped() {
			return false
		}
		if f.refuted(t.condition, w.effort) {
			continue
		}
		if !w.forgetful && f.meet(t, target) {
			return false
		}
		tooLong := len(t.condition.Conjuncts()) > maxConjuncts
		if tooLong || t.at == ir.Start && !f.refuted(f.atStart(t.condition), w.effort) {
			shown = false
			if w.forgetful {
				return false
			}
			continue
		}
		for _, step := range f.nodes[t.at].into {
			status := *f.status(step)
			if status != Unreachable && (status != NeedsInputs || !w.zeroed) {
				queue = append(queue, f.stepBack(step, t, w))
			}
		}
	}
	return shown && !f.stopped()
}

// stepBack gives the goal before a step, for meeting the later one after it.
func (f *finder) stepBack(step ir.Step, later *trail, w walk) *trail {
	b, n := f.terms, &f.nodes[step.Node]
	// Each visit to a node has arbitrary values of its own.
	own := term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		switch {
		case w.zeroed && isUnknown(symbol):
			return b.Const(0, symbol.Width)
		case symbol.Op == term.OpHavoc:
			return b.Havoc(int(symbol.Value), later.depth+1, symbol.Width)
		default:
			return symbol
		}
	}}
	localise := func(t *term.Term) *term.Term {
		if !t.Contains(term.OpHavoc) && !t.Contains(term.OpInput) && !t.Contains(term.OpApply) {
			return t
		}
		return own.Rewrite(t)
	}
	f.rewriter.Reset()
	f.rewriter.Symbol = func(symbol *term.Term) *term.Term {
		if value := n.assigns[ir.Reg(symbol.Value)]; symbol.Op == term.OpReg && value != nil {
			return localise(value)
		}
		return symbol
	}
	needed, guard := later.condition, localise(n.edges[step.Edge].taken)
	if w.forgetful && n.assigns[f.automaton.Cursor] != nil {
		cursor := b.Reg(int(f.automaton.Cursor), term.MaxWidth)
		needed = keepConjuncts(b, needed, func(t *term.Term) bool { return !slices.Contains(term.SymbolsIn(t), cursor) })
	}
	needed = f.rewriter.Rewrite(needed)
	if w.forgetful && later.depth > 0 {
		symbols := term.SymbolsIn(needed)
		isNeeded := func(symbol *term.Term) bool { return slices.Contains(symbols, symbol) }
		guard = keepConjuncts(b, guard, func(t *term.Term) bool {
			return t.IsConst() || slices.ContainsFunc(f.words.Symbols(t), isNeeded)
		})
	}
	return &trail{goal{step.Node, b.And(guard, needed)}, step, later, later.depth + 1}
}

func keepConjuncts(b *term.Builder, condition *term.Term, keep func(*term.Term) bool) *term.Term {
	drop := func(t *term.Term) bool { return !keep(t) }
	return b.And(slices.DeleteFunc(slices.Clone(condition.Conjuncts()), drop)...)
}

// substitute replaces the registers in t.
func (f *finder) substitute(t *term.Term, register func(*term.Term) *term.Term) *term.Term {
	f.rewriter.Reset()
	f.rewriter.Symbol = func(symbol *term.Term) *term.Term {
		if symbol.Op == term.OpReg {
			return register(symbol)
		}
		return symbol
	}
	return f.rewriter.Rewrite(t)
}

func (f *finder) atStart(t *term.Term) *term.Term {
	return f.substitute(t, func(register *term.Term) *term.Term { return f.terms.Const(0, register.Width) })
}

// refuted reports whether a condition on the registers is certainly false. The cursor is within the
// packet, so it is no wider than the length and sums with it do not wrap.
func (f *finder) refuted(condition *term.Term, effort words.Effort) bool {
	b := f.terms
	condition = f.substitute(condition, func(register *term.Term) *term.Term {
		if ir.Reg(register.Value) == f.automaton.Cursor {
			return b.ZeroExtend(b.RegPart(int(register.Value), 0, term.LengthWidth), term.MaxWidth)
		}
		return register
	})
	calls := f.words.BackendCalls
	refuted, err := f.words.NoFacts().Assume(condition).Refuted(f.ctx, effort)
	f.spent += bitLevelCost * (f.words.BackendCalls - calls) * len(condition.Conjuncts())
	if f.err == nil {
		f.err = err
	}
	return refuted && err == nil
}

// meet tries the kept ways to the trail's node, and reports whether one gave a packet for the target.
func (f *finder) meet(t *trail, target ir.Step) bool {
	tried := 0
	for _, kept := range f.ways[t.at] {
		f.focus(kept, false)
		condition := f.machine.Value(t.condition)
		if condition.IsZero() {
			continue
		}
		tried++
		if tried > maxMeetings || f.solves > f.maxSolves {
			break
		}
		facts := []*fact{{condition: condition}}
		for known := kept.facts; known != nil; known = known.earlier {
			facts = append(facts, known)
		}
		f.solves += len(facts) + len(condition.Conjuncts())
		if model := f.solve(kept, facts); model != nil {
			f.replay(kept, model, t)
		}
		if *f.status(target) == Reached {
			return true
		}
	}
	return false
}

// replay follows a trail from a kept way with the bytes of a model, and keeps the packet.
func (f *finder) replay(kept *way, model smt.Model, t *trail) {
	b, eval, w := f.terms, model.Evaluator(), new(*kept)
	var bytes []*term.Term
	for _, symbol := range slices.SortedFunc(maps.Keys(model), term.Compare) {
		if symbol.Op == term.OpByte {
			offset := b.Const(eval.Value(symbol.Args[0]), term.MaxWidth)
			bytes = append(bytes, b.Eq(b.Byte(offset), b.Const(model[symbol], 8)))
		}
	}
	if !f.assume(w, b.And(bytes...)) {
		return
	}
	for ; t.later != nil && w != nil; t = t.later {
		w = f.follow(w, t.step.Edge, smallest)
	}
	if w != nil {
		f.keep(f.packet(f.finish(w)), false)
	}
}
