package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// Code for scattered frames checks its offsets against ir.DirectBytes where other code has the length.
// This file gives that input the same standing in the search.

// directAxis follows the fixed axes, if the claim has the input.
const directAxis = lengthAxis + 1

// findDirect looks for the input in the claim's domain.
func (p *problem) findDirect() {
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpInput && t.Name == ir.DirectBytes {
			p.direct = t
		}
		return true
	}, p.claim.Domain)
	p.inOneBuffer = term.Rewriter{Terms: p.terms, Symbol: func(symbol *term.Term) *term.Term {
		if symbol == p.direct {
			return p.terms.Slice(p.terms.LengthSymbol(), 0, symbol.Width)
		}
		return symbol
	}}
}

// pacingGuard gives a guard as it would be if the frame were in one buffer. The other side can never settle
// the guard itself, but it settles this one just when the sides are level.
func (s *stepper) pacingGuard(p position, guard *term.Term) *term.Term {
	guard = s.machine.Value(guard)
	if s.direct != nil && guard.Contains(term.OpInput) {
		guard = s.inOneBuffer.Rewrite(guard)
	}
	return p.facts.Simplify(guard)
}

// isMereSplit reports whether a node has a choice only because the frame may be scattered. One arm then
// starts over at once, so the choice does not count towards a cut.
func (s *stepper) isMereSplit(p position, node *ir.Node) bool {
	isOpen := func(edge ir.Edge) bool { return !s.pacingGuard(p, edge.Guard).IsConst() }
	testsInput := func(edge ir.Edge) bool { return edge.Guard.Contains(term.OpInput) }
	return s.direct != nil && slices.ContainsFunc(node.Edges, testsInput) && !slices.ContainsFunc(node.Edges, isOpen)
}

func (g *generaliser) addDirectAxis() {
	if g.direct != nil {
		form := words.Form{Addends: []words.Addend{{Atom: g.direct, Coef: 1}}}
		g.addAxis(g.direct, g.direct.Hash(), slices.Repeat([]words.Form{form}, len(g.samples)))
	}
}

// boundDirect asks how far the direct bytes reach beyond each number, and whether they are all that there are.
func (g *generaliser) boundDirect(directions *directionSet, numbers directionSet) {
	if g.direct == nil {
		return
	}
	direct := []int64{directAxis: 1}
	for _, x := range slices.Backward(numbers) {
		directions.add(g.difference(direct, x))
	}
	directions.add(g.difference(direct, nil))
	directions.add(g.difference(direct, []int64{lengthAxis: 1}))
}
