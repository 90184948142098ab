package claim

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/ir"
)

// doubts lists those that a claim about two objects must allow for.
func (i ignored) doubts() []lift.Doubt {
	return slices.DeleteFunc(lift.Doubts(), func(doubt lift.Doubt) bool { return i.has(string(doubt)) })
}

// Ignoring makes the weaker statement about the same pair of programs that leaves some doubts out.
func (s *Statement) Ignoring(doubts []lift.Doubt) (*Statement, error) {
	terms, err := ParseTerms(s.terms)
	if err != nil {
		return nil, err
	}
	for _, doubt := range doubts {
		terms.Ignore = canonical(append(terms.Ignore, string(doubt)))
	}
	return stateSides(s.inputs, s.roles, terms)
}

// addClassifierGoals compares the packet after TC_ACT_SHOT, if that may be a class like any other.
func (d *draft) addClassifierGoals() error {
	mayClassify := func(side *Reading) bool { return side.Code != nil && side.Code.MayReturnClass }
	if !slices.ContainsFunc(d.sides[:], mayClassify) {
		return nil
	}
	travelsOn := d.Terms.Input(lift.Classes.Input(), 1)
	d.Usual = d.Terms.And(d.Usual, d.Terms.Not(travelsOn))
	for _, goal := range d.Effects {
		if goal.Subject.Kind.SeenFrom() == ir.Onward {
			goal.Holds = d.Terms.Implies(travelsOn, goal.Holds)
			d.onShot = append(d.onShot, goal)
		}
	}
	return nil
}
