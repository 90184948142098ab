package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// Code without branches holds a condition as the sign of a number, such as that of (x ^ 0x8100) - 1. Once the other
// side has branched on the same bytes, the sign is settled. But where that side only knows what the bytes are not,
// no rewriting shows it, and an offset or an output that depends on it would be unrelated to the other side's.

// maxSignBytes keeps the queries about a sign small. It is the bytes of one load.
const maxSignBytes = 8

// signsIn gives the signs of computed numbers in t, inner ones first.
func (p *problem) signsIn(t *term.Term) []*term.Term {
	if !t.Contains(term.OpSum) {
		return nil
	}
	signs, found := p.signs.Get(t)
	if found {
		return signs
	}
	for _, arg := range t.Args {
		for _, inner := range p.signsIn(arg) {
			if !slices.Contains(signs, inner) {
				signs = append(signs, inner)
			}
		}
	}
	if t.Op == term.OpSlice && t.Low == term.MaxWidth-1 && p.isOfFewBytes(t) {
		signs = append(signs, t)
	}
	p.signs.Set(t, signs)
	return signs
}

// isOfFewBytes leaves out a term of one byte too, since that is settled by the byte's values.
func (p *problem) isOfFewBytes(t *term.Term) bool {
	symbols := p.words.Symbols(t)
	isWide := func(symbol *term.Term) bool { return symbol.Width > words.SmallWidth }
	return len(symbols) > 1 && len(symbols) <= maxSignBytes && !slices.ContainsFunc(symbols, isWide)
}

// settleSigns adds to some facts the value of each sign in t that they imply.
func (p *problem) settleSigns(facts *words.Facts, t *term.Term) *words.Facts {
	for _, sign := range p.signsIn(t) {
		sign = facts.Simplify(sign)
		switch {
		case sign.IsConst():
		case p.refuted(facts.Assume(sign), words.Quick):
			facts = facts.Assume(p.terms.Not(sign))
		case p.refuted(facts.Assume(p.terms.Not(sign)), words.Quick):
			facts = facts.Assume(sign)
		}
	}
	return facts
}

// settleSignsAt is settleSigns for the guards of the present node.
func (s *stepper) settleSignsAt(facts *words.Facts, node *ir.Node) *words.Facts {
	for _, edge := range node.Edges {
		if edge.Guard.Contains(term.OpSum) || edge.Guard.Contains(term.OpReg) {
			facts = s.settleSigns(facts, s.machine.Value(edge.Guard))
		}
	}
	return facts
}

// awaitsSign reports whether the follower's node tests an offset that depends on a sign which the leader is going to
// settle. Past that node, a cut would forget which bytes the follower has read.
func (s *stepper) awaitsSign(p position) bool {
	follower := s.strategy.leader.Other()
	for _, edge := range s.layout.nodes[follower][p.at[follower]].Edges {
		guard := s.machine.Value(edge.Guard)
		if len(s.signsIn(guard)) == 0 {
			continue
		}
		for _, sign := range s.signsIn(s.settleSigns(p.facts, guard).Simplify(guard)) {
			if s.leaderHolds(p, sign) || s.readsAhead(p, sign) {
				return true
			}
		}
	}
	return false
}
