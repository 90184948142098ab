package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// A length that is padded to whole words is the high bits of a sum. To linear reasoning those are an atom
// with no tie to the length, so (n+3)/4 on one side and (n-1)/4 + 1 on the other would be unrelated.

// maxPadding is the exponent of the largest unit that protocols pad to.
const maxPadding = 4

// relateQuotients goes through the high parts of sums that stores add to an offset, and gives what is true of
// them. One that is a constant away from an earlier one is spelled by that, so that both sides read the packet
// at the same terms.
func (s *stepper) relateQuotients(p position, side claim.Side, stores []ir.Assign) (truths []*term.Term) {
	edges := s.layout.nodes[side][p.at[side]].Edges
	for i, store := range stores {
		isOffsetAfter := func(edge ir.Edge) bool { return s.futures[side][edge.To].uses.Of(store.Reg).position }
		if !addsQuotient(store.Value) || !slices.ContainsFunc(edges, isOffsetAfter) {
			continue
		}
		form, ok := p.facts.Congruent(p.facts.Simplify(store.Value))
		for _, addend := range form.Addends {
			if !ok || !isQuotient(addend.Atom) {
				continue
			}
			excess, isKnown := s.overEarlier(p.facts, addend.Atom)
			if !isKnown {
				truths = append(truths, s.boundsOfQuotient(p.facts, addend.Atom)...)
			} else if respelled, fits := form.Plus(excess, -addend.Coef); fits && len(excess.Addends) > 0 {
				truths = append(truths, excess.NonNegative(s.terms), excess.Negated().NonNegative(s.terms))
				form, stores[i].Value = respelled, respelled.Term(s.terms, store.Value.Width)
			}
		}
	}
	return slices.DeleteFunc(truths, func(truth *term.Term) bool { return truth == nil })
}

func isQuotient(t *term.Term) bool {
	return t.Op == term.OpSlice && t.Args[0].Op == term.OpSum && t.Low > 0 && t.Low <= maxPadding
}

func addsQuotient(t *term.Term) bool {
	return isQuotient(t) || (t.Op == term.OpSum || t.Op == term.OpConcat) && slices.ContainsFunc(t.Args, addsQuotient)
}

// widePaddedBytes is the size of the usual padded length. An offset of no more symbols than that is still easy.
const widePaddedBytes = 2

// addsWideQuotient is addsQuotient for lengths of several bytes, such as SCTP's and Diameter's. Two of those in one
// offset take long to bit-blast.
func (s *stepper) addsWideQuotient(t *term.Term) bool {
	if isQuotient(t) {
		return len(s.words.Symbols(t)) > 1
	}
	return (t.Op == term.OpSum || t.Op == term.OpConcat) && slices.ContainsFunc(t.Args, s.addsWideQuotient)
}

func formOfAtom(atom *term.Term) words.Form {
	return words.Form{Addends: []words.Addend{{Atom: atom, Coef: 1}}}
}

// boundsOfQuotient gives what is true of any quotient q of n by 4, or by its own divisor: 4q <= n <= 4q + 3.
func (s *stepper) boundsOfQuotient(facts *words.Facts, quotient *term.Term) []*term.Term {
	whole, ok := facts.Linear(quotient.Args[0])
	rest, fits := whole.Plus(formOfAtom(quotient), -1<<quotient.Low)
	if !ok || !fits {
		return nil
	}
	room := rest.Negated()
	room.Const += 1<<quotient.Low - 1
	return []*term.Term{rest.NonNegative(s.terms), room.NonNegative(s.terms)}
}

// overEarlier gives a form that is zero: a quotient, less one that facts speak of, less a constant.
func (s *stepper) overEarlier(facts *words.Facts, quotient *term.Term) (zero words.Form, found bool) {
	whole, ok := facts.Linear(quotient.Args[0])
	if !ok {
		return zero, false
	}
	for _, row := range facts.Rows() {
		for _, addend := range row.Addends {
			earlier := addend.Atom
			if !isQuotient(earlier) || earlier.Low != quotient.Low {
				continue
			}
			other, ok := facts.Linear(earlier.Args[0])
			gap, fits := whole.Plus(other, -1)
			if ok && fits && len(gap.Addends) == 0 && gap.Const%(1<<quotient.Low) == 0 {
				zero, found = formOfAtom(quotient).Plus(formOfAtom(earlier), -1)
				zero.Const = -(gap.Const >> quotient.Low)
				return zero, found
			}
		}
	}
	return zero, false
}
