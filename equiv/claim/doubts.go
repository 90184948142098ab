package claim

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/ir"
)

// doubts lists those that a claim must allow for in an object with this role.
func (i ignored) doubts(role Role) []lift.Doubt {
	all := lift.Doubts()
	switch {
	case role.Deployed:
		return nil
	case role.Rival == nil:
		// The others are about a second program, or about what an action means, which LoadOptions.Accept says.
		all = []lift.Doubt{lift.Egress, lift.OtherHeadroom, lift.Hints}
	}
	return slices.DeleteFunc(all, func(doubt lift.Doubt) bool { return i.has(string(doubt)) })
}

// IgnoredDoubts lists those that the options rule out.
func (o ClaimOptions) IgnoredDoubts() []lift.Doubt {
	return slices.DeleteFunc(lift.Doubts(), func(doubt lift.Doubt) bool { return !ignored(o.Ignore).has(string(doubt)) })
}

// Ignoring gives the options with some more doubts ruled out.
func (o ClaimOptions) Ignoring(doubts []lift.Doubt) ClaimOptions {
	for _, doubt := range doubts {
		o.Ignore = canonical(append(slices.Clip(o.Ignore), string(doubt)))
	}
	return o
}

// Ignoring makes the weaker statement about the same two sides that leaves some doubts out.
func (s *Statement) Ignoring(doubts []lift.Doubt) (*Statement, error) {
	terms, err := ParseTerms(s.terms)
	if err != nil {
		return nil, err
	}
	terms.ClaimOptions = terms.Ignoring(doubts)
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
