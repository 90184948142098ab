package explain

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// rewriter is the part of knowledge that looks for equations with which a fact can be simplified.
type rewriter struct {
	// equations has the answers of equationOf in one round.
	equations term.Memo[*derivation]
	// found are the equations for the present fact. visited says, of each of its parts, whether any lies in it.
	found   []*derivation
	visited term.Memo[bool]
	// budget is how many more terms may be looked into.
	budget int
}

// maxVisits bounds the terms that are looked into for one fact. One with more is a hash or the like, whose reason
// lies in its bits.
const maxVisits = 1000

func (r *rewriter) refill() { r.budget = maxVisits }

func (r *rewriter) spend() bool {
	r.budget--
	return r.budget >= 0
}

// rewrite simplifies the facts that stem from the goal, or else the others. It reports whether any changed.
func (k *knowledge) rewrite(goals bool) (changed bool) {
	k.equations.Reset()
	for i := range len(k.facts) {
		f := k.facts[i]
		if f.isReplaced || f.isGoal != goals || k.conflict != nil {
			continue
		}
		k.found = []*derivation{f.derivation}
		k.visited.Reset()
		k.refill()
		// What the fact itself says of a term would only make it true.
		subject, _ := step.Literal(f.Left)
		if symbol := k.rules.Symbol(subject); symbol != nil {
			subject = symbol
		}
		k.visitArgs(subject)
		if len(k.found) == 1 {
			continue
		}
		simpler := k.derive(step.Rewrite, k.found, nil)
		if simpler != nil && simpler.Left != f.Left && !k.wasReplaced(simpler.Left) && k.isStable(simpler.Left) {
			k.facts[i].isReplaced, changed = true, true
			k.add(simpler, f.isGoal)
		}
	}
	return changed
}

// wasReplaced reports whether a condition is an earlier form of some fact. Rewriting may lead back to one, as
// fixedBits cuts a byte and regroup restores it. The fact must then stay, or no form of it would be left.
func (k *knowledge) wasReplaced(condition *term.Term) bool {
	return slices.ContainsFunc(k.facts, func(f fact) bool { return f.isReplaced && f.Left == condition })
}

// visit finds equations for the outermost parts of t that have any, and reports whether it did.
func (k *knowledge) visit(t *term.Term) bool {
	hasAny, isVisited := k.visited.Get(t)
	if isVisited || t.IsConst() || !k.spend() {
		return hasAny
	}
	equation, isKnown := k.equations.Get(t)
	if !isKnown {
		equation = k.equationOf(t)
		k.equations.Set(t, equation)
	}
	if equation == k.found[0] {
		equation = nil
	}
	hasAny = equation == nil && k.visitArgs(t)
	if equation == nil && !hasAny && t.IsSymbol() {
		// This waits until the symbol's place is as simple as it gets, since it hides that.
		equation = k.fixedBits(t)
	}
	hasAny = k.take(equation) || hasAny
	k.visited.Set(t, hasAny)
	return hasAny
}

func (k *knowledge) take(equation *derivation) bool {
	if equation != nil {
		k.found = append(k.found, equation)
	}
	return equation != nil
}

func (k *knowledge) visitArgs(t *term.Term) (hasAny bool) {
	// Two offsets that are equal must become one term, so an offset that is no plain sum is made one.
	if t.Op == term.OpByte && t.Args[0].Op != term.OpSum && k.take(k.regroup(t.Args[0])) {
		return true
	}
	for i, arg := range t.Args {
		hasAny = k.visit(arg) || hasAny
		if settled, _ := k.equations.Get(arg); i == 0 && t.Op == term.OpIte && settled != nil {
			// One arm is about to go.
			break
		}
	}
	return hasAny
}

// equationOf gives a fact that makes t simpler, or nil.
func (k *knowledge) equationOf(t *term.Term) *derivation {
	if known, found := k.truths.Get(t); found {
		return known
	}
	if known, found := k.constants.Get(t); found {
		return known
	}
	symbol := k.rules.Symbol(t)
	if symbol != nil {
		if equation := k.constantOf(t, symbol); equation != nil {
			return equation
		}
	}
	isLinear := symbol == nil || k.isInRows(symbol)
	switch {
	case isLinear && (t.Op == term.OpEq || t.Op == term.OpUle || t.Op == term.OpSle):
		return k.decide(t)
	case isLinear && t.Op == term.OpSlice && t.Low > 0:
		return k.highBits(t)
	case t.Op == term.OpSum:
		return k.regroup(t)
	default:
		return nil
	}
}

// constantOf derives that a function of a small symbol has one value for all that are left, or gives nil.
func (k *knowledge) constantOf(t, symbol *term.Term) *derivation {
	left := k.valuesOf(symbol)
	if t.Width == 1 {
		holding := left.And(k.rules.Truth(t))
		if holding != left.Set && holding != (step.Set{}) {
			return nil
		}
		return k.split(symbol, t, k.terms.Bool(holding == left.Set))
	}
	if !left.isNarrowed {
		return nil
	}
	mask, ones := commonBits(k.rules.Table(t), left.Set)
	if mask != ^uint64(0) {
		return nil
	}
	return k.split(symbol, t, k.terms.Const(ones, t.Width))
}

// commonBits gives the bits in which some entries of a table all agree, and their values.
func commonBits(table []uint64, entries step.Set) (mask, ones uint64) {
	ones, zeros := ^uint64(0), ^uint64(0)
	for value := range entries.All() {
		ones, zeros = ones&table[value], zeros&^table[value]
	}
	return ones | zeros, ones
}

// fixedBits derives that a small symbol equals itself with constants for the bits that cannot vary, or gives nil.
func (k *knowledge) fixedBits(symbol *term.Term) *derivation {
	left, isNarrowed := k.values.Get(symbol)
	if !isNarrowed {
		return nil
	}
	b := k.terms
	mask, ones := commonBits(k.rules.Table(symbol), left.Set)
	simpler := b.Or(b.And(symbol, b.Const(^mask, symbol.Width)), b.Const(ones, symbol.Width))
	if simpler == symbol {
		return nil
	}
	return k.split(symbol, symbol, simpler)
}

// highBits derives that a slice is constant because of the range of the whole, as the sign of a counter is.
func (k *knowledge) highBits(t *term.Term) *derivation {
	whole := t.Args[0]
	if whole.Op != term.OpSum && !k.isInRows(whole) {
		return nil
	}
	for _, reading := range k.readings(whole) {
		form := k.rules.Congruent(whole, reading)
		k.unwrapAll(form)
		_, size := step.Atom{Term: k.terms.Const(0, t.Low)}.Window()
		if quotient, from, multiples, ok := k.quotient(form, size); ok {
			return k.derive(step.Shift, from, []*term.Term{t}, slices.Insert(multiples, 0, int64(reading), quotient)...)
		}
	}
	return nil
}

// regroup derives that t equals one flat sum, in which the atoms that do not wrap here are opened. It gives nil if
// there are none.
func (k *knowledge) regroup(t *term.Term) *derivation {
	form := k.rules.Congruent(t, step.Opened)
	k.unwrapAll(form)
	var from []*derivation
	var multiples []int64
	for !form.IsTooLarge && k.spend() {
		at := slices.IndexFunc(form.Addends, func(a step.Addend) bool { return k.atoms[a.Atom] != nil })
		if at < 0 {
			break
		}
		// The equation has the atom with the coefficient -1.
		equation, coef := k.atoms[form.Addends[at].Atom], form.Addends[at].Coef
		from, multiples, form = append(from, equation), append(multiples, coef), form.Plus(coef, equation.Row.Form)
	}
	if len(from) == 0 {
		return nil
	}
	flat := k.derive(step.Regroup, from, []*term.Term{t}, multiples...)
	if flat == nil || flat.Right == t {
		return nil
	}
	return flat
}
