package holes

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// sure has conditions that a run has met on its way. Each has one value throughout a run, so it still holds. A value
// of this type is never changed in place.
//
// They settle tests that the domain alone does not. A program tests for each kind of tag in turn, and would seem to
// find neither. A switch on the next header becomes a range and then a mask, which is wrong outside that range.
type sure []*term.Term

// with adds a condition, if it is about one input of one bit, or about the upper protocol.
func (s sure) with(v *viewer, condition *term.Term) sure {
	isInput := condition.Op == term.OpInput || condition.Op == term.OpNot && condition.Args[0].Op == term.OpInput
	if !isInput && !v.isAboutUpper(condition) {
		return s
	}
	return append(slices.Clip(s), condition)
}

// common gives the conditions that both have.
func (s sure) common(other sure) sure {
	return slices.DeleteFunc(slices.Clone(s), func(fact *term.Term) bool { return !slices.Contains(other, fact) })
}

// settle gives a guard's value if the conditions fix that, and else the guard.
func (s sure) settle(v *viewer, guard *term.Term) *term.Term {
	switch {
	case slices.Contains(s, guard):
		return v.b.Bool(true)
	case slices.Contains(s, v.b.Not(guard)):
		return v.b.Bool(false)
	case !v.isAboutUpper(guard):
		return guard
	}
	given := slices.DeleteFunc(slices.Clone(s), func(fact *term.Term) bool { return !v.isAboutUpper(fact) })
	return v.settleByUpper(guard, v.b.And(given...))
}

// isAboutUpper reports whether a condition reads the upper protocol and nothing else.
func (v *viewer) isAboutUpper(condition *term.Term) bool {
	// That is only a digest, but rules out nearly all others at once.
	if v.upper == nil || condition.Symbols() != v.upper.Symbols() {
		return false
	}
	readsUpper, readsOther := false, false
	term.Walk(func(t *term.Term) bool {
		readsUpper = readsUpper || t == v.upper
		readsOther = readsOther || t != v.upper && t.IsSymbol()
		return !t.IsSymbol()
	}, condition)
	return readsUpper && !readsOther
}

// settleByUpper gives a condition's value if that is the same for each upper protocol which meets given, and else the
// condition. Both read nothing else. A switch is compiled to ranges and masks, so each value is tried.
func (v *viewer) settleByUpper(condition, given *term.Term) *term.Term {
	var protocol uint64
	var seen [2]bool
	eval := term.Evaluator{Symbol: func(*term.Term, []uint64) uint64 { return protocol }}
	for ; protocol <= term.Mask(v.upper.Width); protocol++ {
		eval.Reset()
		if slices.Contains(extensionHeaders, protocol) || eval.Value(given) == 0 {
			continue
		}
		value := eval.Value(condition)
		seen[value] = true
		if seen[1-value] {
			return condition
		}
	}
	return v.b.Bool(seen[1])
}
