package clocked

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// splitter takes equalities of choices apart, without changing their meaning: x == (c ? y : z) becomes
// c ? x == y : x == z. A solver then reasons once about a word where it would about each of its bits.
type splitter struct {
	terms      *term.Builder
	conditions map[*term.Term]*term.Term
	equalities map[[2]*term.Term]*term.Term
}

func split(b *term.Builder, condition *term.Term) *term.Term {
	s := &splitter{b, map[*term.Term]*term.Term{}, map[[2]*term.Term]*term.Term{}}
	return s.condition(condition)
}

func (s *splitter) condition(t *term.Term) *term.Term {
	switch {
	case s.conditions[t] != nil:
	case t.Op == term.OpAnd, t.Op == term.OpNot:
		s.conditions[t] = s.terms.Rebuild(t, each(t.Args, s.condition)...)
	case t.Op == term.OpEq && t.Args[0].Width > 1:
		s.conditions[t] = s.equality(t.Args[0], t.Args[1])
	default:
		return t
	}
	return s.conditions[t]
}

func (s *splitter) equality(x, y *term.Term) *term.Term {
	b, key := s.terms, [2]*term.Term{x, y}
	switch {
	case s.equalities[key] != nil:
	case x == y:
		return b.Bool(true)
	case x.Op == term.OpIte:
		s.equalities[key] = b.Ite(x.Args[0], s.equality(x.Args[1], y), s.equality(x.Args[2], y))
	case y.Op == term.OpIte, y.Op == term.OpConcat && x.Op != term.OpConcat:
		return s.equality(y, x)
	case x.Op == term.OpConcat:
		var parts []*term.Term
		low := 0
		for _, part := range slices.Backward(x.Args) {
			parts, low = append(parts, s.equality(part, b.Slice(y, low, part.Width))), low+part.Width
		}
		s.equalities[key] = b.And(parts...)
	default:
		return b.Eq(x, y)
	}
	return s.equalities[key]
}

// propagate gives a condition that can hold just if another can, with what its conjuncts say of single symbols
// put in their place. So a stage of a design and its model become one term where their inputs are equal.
func propagate(b *term.Builder, condition *term.Term) *term.Term {
	for {
		condition = resolve(b, condition)
		// No value has a symbol that gets one, so the order in which they are put in does not matter.
		values, inValues := map[*term.Term]*term.Term{}, map[*term.Term]bool{}
		for _, conjunct := range condition.Conjuncts() {
			symbol, value := fixes(b, conjunct)
			if symbol == nil || values[symbol] != nil || inValues[symbol] {
				continue
			}
			within := Symbols(value)
			if !slices.ContainsFunc(within, func(other *term.Term) bool { return other == symbol || values[other] != nil }) {
				values[symbol] = value
				for _, other := range within {
					inValues[other] = true
				}
			}
		}
		if len(values) == 0 {
			return condition
		}
		condition = NewScope(b, func(symbol *term.Term) *term.Term { return values[symbol] }).Read(condition)
	}
}

// resolve applies the conjuncts of a condition to those among them that are implications, until none changes:
// p && q && !(p && q && r) becomes p && q && !r.
func resolve(b *term.Builder, condition *term.Term) *term.Term {
	for {
		isKnown := map[*term.Term]bool{}
		for _, conjunct := range condition.Conjuncts() {
			isKnown[conjunct] = true
		}
		// A conjunct is only ever changed by smaller ones, so no two justify each other.
		resolved := b.And(each(condition.Conjuncts(), func(conjunct *term.Term) *term.Term {
			if conjunct.Op != term.OpNot || conjunct.Args[0].Op != term.OpAnd {
				return conjunct
			}
			open := slices.DeleteFunc(slices.Clone(conjunct.Args[0].Args), func(t *term.Term) bool { return isKnown[t] })
			return b.Not(b.And(open...))
		})...)
		if resolved == condition {
			return condition
		}
		condition = resolved
	}
}

// fixes gives the symbol whose value a condition states, or nil. Of two, it takes the design's.
func fixes(b *term.Builder, condition *term.Term) (symbol, value *term.Term) {
	switch {
	case condition.Op == term.OpInput:
		return condition, b.Bool(true)
	case condition.Op == term.OpNot && condition.Args[0].Op == term.OpInput:
		return condition.Args[0], b.Bool(false)
	case condition.Op != term.OpEq:
		return nil, nil
	}
	x, y := condition.Args[0], condition.Args[1]
	isSymbol := func(t *term.Term) bool { return t.Op == term.OpInput || t.Op == term.OpLength }
	if !isSymbol(x) || rtl.KindOf(y) == Next {
		x, y = y, x
	}
	if !isSymbol(x) {
		return nil, nil
	}
	return x, y
}
