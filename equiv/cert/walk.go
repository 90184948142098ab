package cert

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxDepth keeps a hostile tree or measure from exhausting the stack. Real trees are a few hundred deep.
const maxDepth = 1 << 16

// walker runs both automata symbolically along one tree at a time.
type walker struct {
	agenda *agenda
	claim  *claim.Claim
	terms  *term.Builder
	states []state
	// arbitrary has a symbol for each register.
	arbitrary []*term.Term

	// pending are the states that a leaf has led to, and whose own trees are yet to be walked.
	pending []*state
	// current is the state being checked. next indexes its tree, and steps are those still to come.
	current *state
	next    int
	steps   []lemma

	// registers and path are in terms of the registers at the tree's root.
	registers []*term.Term
	path      []*term.Term
	// depth counts steps from the root. It makes each visit to a havoc a new symbol.
	depth int
	// now rewrites a term over the registers into one over their values at the root.
	now     term.Rewriter
	settled *claim.Settled
}

func newWalker(a *agenda, states []state) *walker {
	c := a.claim
	w := &walker{agenda: a, claim: c, terms: c.Terms, states: states, registers: make([]*term.Term, len(c.Registers))}
	w.settled = claim.NewSettled(c.Goals)
	for reg, register := range c.Registers {
		w.arbitrary = append(w.arbitrary, c.Terms.Reg(reg, register.Width))
	}
	w.now = term.Rewriter{Terms: c.Terms, Symbol: func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			return w.terms.Slice(w.registers[symbol.Value], symbol.Low, symbol.Width)
		case term.OpHavoc:
			return w.terms.Havoc(int(symbol.Value), w.depth, symbol.Width)
		default:
			return symbol
		}
	}}
	return w
}

// checkFrom checks the start, and each state that is reached from it. The rest play no part.
func (w *walker) checkFrom(start *state) error {
	for w.pending = []*state{start}; len(w.pending) > 0; w.pending = w.pending[1:] {
		if err := w.check(w.pending[0]); err != nil {
			return err
		}
	}
	return nil
}

// check walks a state's tree from every configuration in the state. A register without an equation
// is a symbol of its own, so nothing is assumed about which registers matter.
func (w *walker) check(s *state) error {
	copy(w.registers, w.arbitrary)
	for _, list := range s.shared {
		list.assume(w.registers)
	}
	for _, equation := range s.equations {
		w.registers[equation.reg] = w.terms.Splice(w.registers[equation.reg], equation.low, equation.value)
	}
	w.current, w.next, w.steps, w.depth = s, 0, s.steps, 0
	w.path = with(nil, w.claim.Domain)
	for _, fact := range s.facts {
		w.path = with(w.path, fact)
	}
	if err := w.walk(s.nodes); err != nil {
		return err
	}
	if w.next < len(s.tree) || len(w.steps) > 0 {
		return refuse("%s has moves or steps left over", s.name)
	}
	return nil
}

func (w *walker) walk(at [2]ir.NodeID) error {
	if w.next == len(w.current.tree) || w.depth > maxDepth {
		return refuse("the tree of %s does not cover every edge", w.current.name)
	}
	w.now.Reset()
	w.takeSteps()
	move := w.current.tree[w.next]
	w.next++
	exits := w.claim.Exits(at)
	switch {
	case move == StepLeft && exits[claim.Left] == nil:
		return w.step(at, claim.Left)
	case move == StepRight && exits[claim.Right] == nil:
		return w.step(at, claim.Right)
	case move == Infeasible:
		w.require(w.terms.Bool(false), "an edge called infeasible can be taken")
	case move == Excluded:
		w.require(w.excluded(exits), "a packet called excluded can meet the assumption")
	case move == Finished && exits[claim.Left] != nil && exits[claim.Right] != nil:
		w.finish(exits)
	case move >= 0 && int(move) < len(w.states) && w.place(&w.states[move], at):
		w.enter(&w.states[move])
	default:
		return refuse("%s has a move that does not fit these parsers", w.current.name)
	}
	return nil
}

func (w *walker) excluded(exits claim.Exits) *term.Term {
	return w.terms.Not(w.now.Rewrite(w.claim.Assumption(exits)))
}

// takeSteps requires the lemmas that come before the next move, and adds them to the path.
func (w *walker) takeSteps() {
	for ; len(w.steps) > 0 && w.steps[0].move == w.next; w.steps = w.steps[1:] {
		for _, condition := range w.steps[0].conditions {
			lemma := w.now.Rewrite(condition)
			w.require(lemma, "a lemma can be false")
			w.path = with(w.path, lemma)
		}
	}
}

// place reports whether a state lies at these nodes. The first leaf that leads to it decides where
// it lies, and its tree is then walked from there.
func (w *walker) place(s *state, at [2]ir.NodeID) bool {
	if !s.reached {
		s.reached, s.nodes = true, at
		w.pending = append(w.pending, s)
	}
	return s.nodes == at
}

func (w *walker) step(at [2]ir.NodeID, side claim.Side) error {
	if err := context.Cause(w.agenda.ctx); err != nil {
		return undecided(err)
	}
	node := &w.claim.Nodes[side][at[side]]
	guards := make([]*term.Term, len(node.Edges))
	for i, edge := range node.Edges {
		guards[i] = w.now.Rewrite(edge.Guard)
	}
	values := make([]*term.Term, len(node.Assigns))
	for i, assign := range node.Assigns {
		values[i] = w.now.Rewrite(assign.Value)
	}
	swap := func() {
		for i, assign := range node.Assigns {
			w.registers[assign.Reg], values[i] = values[i], w.registers[assign.Reg]
		}
	}
	swap()
	w.depth++
	passed := w.path
	for i, edge := range node.Edges {
		at[side], w.path = edge.To, with(passed, guards[i])
		if err := w.walk(at); err != nil {
			return err
		}
		passed = with(passed, w.terms.Not(guards[i]))
	}
	w.depth--
	swap()
	return nil
}

func (w *walker) finish(exits claim.Exits) {
	excluded := w.excluded(exits)
	for _, goal := range w.settled.Open(exits, w.registers, w.now.Rewrite) {
		holds := w.now.Rewrite(goal.Holds)
		w.require(w.terms.Or(excluded, holds), "the "+goal.Kind.String()+" goal "+goal.Name+" can fail")
	}
}

// enter requires that the configuration lies in target, at a smaller measure.
func (w *walker) enter(target *state) {
	for _, list := range target.shared {
		if !list.isKnownAt(w.registers) && w.requireEquations(list.equations) {
			list.noteMet(w.registers)
		}
	}
	w.requireEquations(target.equations)
	for _, fact := range target.facts {
		w.require(w.now.Rewrite(fact), "a fact of the next state can be false")
	}
	if w.current.measure == nil {
		return
	}
	falls := w.terms.Bool(false)
	for i, before := range slices.Backward(w.current.measure) {
		after := w.now.Rewrite(target.measure[i])
		if falls.IsZero() {
			falls = w.terms.Ult(after, before)
		} else {
			falls = w.terms.And(w.terms.Ule(after, before), w.terms.Or(w.terms.Ult(after, before), falls))
		}
	}
	w.require(falls, "a cycle may neither consume input nor move a counter")
}

// requireEquations reports whether they are plainly true, whatever the path.
func (w *walker) requireEquations(equations []equation) (arePlain bool) {
	arePlain = true
	for _, equation := range equations {
		have := w.terms.Slice(w.registers[equation.reg], equation.low, equation.value.Width)
		want := w.now.Rewrite(equation.value)
		if have == want {
			continue
		}
		arePlain = false
		name := w.claim.Registers[equation.reg].Name
		w.require(w.terms.Eq(have, want), "the next state's equation for "+name+" can be false")
	}
	return arePlain
}

// with adds a condition to a path, leaving out what says nothing. It may overwrite what an
// earlier call added to the same path.
func with(path []*term.Term, condition *term.Term) []*term.Term {
	if condition.IsOnes() || len(path) > 0 && path[len(path)-1].IsZero() {
		return path
	}
	return append(path, condition)
}

// require notes the obligation that the path implies condition.
func (w *walker) require(condition *term.Term, otherwise string) {
	if len(w.path) > 0 && w.path[len(w.path)-1].IsZero() {
		return
	}
	for _, conjunct := range condition.Conjuncts() {
		if !conjunct.IsOnes() {
			w.agenda.add(with(w.path, w.terms.Not(conjunct)), failure{w.current.name, otherwise})
		}
	}
}
