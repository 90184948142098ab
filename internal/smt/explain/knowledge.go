package explain

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// knowledge is what has been derived from the conditions of one obligation. It only grows.
type knowledge struct {
	*writer
	// conflict is a refutation, once there is one.
	conflict *derivation
	// facts are conditions, none a conjunction.
	facts []fact
	// truths has the fact about each condition that is no negation, and constants each of the form t == constant.
	truths, constants term.Memo[*derivation]
	values            term.Memo[values]
	// version rises with each new row and set of values, so that nothing is tried twice with the same means.
	// added is the version at which the rows were last added up.
	version, added int
	// rows are what the facts say about integers, and inRows marks the terms of their atoms.
	rows   []keptRow
	inRows term.Memo[bool]
	// atoms has the equation of each atom that was unwrapped, and wrapped the version at which that last failed.
	atoms   map[step.Atom]*derivation
	wrapped map[step.Atom]int
	system  system
	rewriter
}

type fact struct {
	*derivation
	// isGoal marks what stems from the obligation's last condition.
	isGoal bool
	// isReplaced says that it was rewritten, and isBounded that an x != y has become an inequality.
	isReplaced, isBounded bool
	// tried is the version at which that last failed.
	tried int
}

// values are those that the facts leave for a small symbol.
type values struct {
	step.Set
	isNarrowed bool
}

// maxRounds bounds the rewriting of one obligation. Each round settles one more level of offsets that depend on
// bytes, in the goal or in the other facts. A path through the labels of a DNS name takes over 20. The limit is
// generous because rewriting stops once nothing changes, and offsets that are left over take minutes to bit-blast.
const maxRounds = 200

// refute gives a refutation of the conditions, or nil if they can hold together.
func (k *knowledge) refute(conditions []*term.Term, areVast bool) (*derivation, error) {
	k.reset()
	for i, condition := range slices.Backward(conditions) {
		for _, conjunct := range condition.Conjuncts() {
			k.add(k.assume(conjunct), i == len(conditions)-1)
		}
	}
	given := slices.Clone(k.facts)
	// The long paths of a whole program are worth adding up only if the goal is linear.
	if !areVast || len(k.rows) > 0 && k.rows[0].from == k.asRow(given[0].derivation) {
		k.addRows()
	}
	isRewritten := false
	for round := 0; round < maxRounds && k.conflict == nil && !areVast; round++ {
		// The dearer means wait until the cheaper ones give nothing new.
		if k.rewrite(true) || k.unwrapRows() || k.boundDifferences() || k.rewrite(false) {
			isRewritten = true
			k.addRows()
			continue
		}
		break
	}
	if k.conflict != nil {
		return k.conflict, nil
	}
	if isRewritten {
		// Two facts may each have been simplified by the other, so these may say less than the given ones.
		refutation, err := k.blast(slices.DeleteFunc(k.facts, func(f fact) bool { return f.isReplaced }))
		if refutation != nil || err != nil {
			return refutation, err
		}
	}
	return k.blast(given)
}

func (k *knowledge) reset() {
	k.conflict, k.facts, k.rows = nil, k.facts[:0], k.rows[:0]
	k.version++
	clear(k.atoms)
	k.truths.Reset()
	k.constants.Reset()
	k.values.Reset()
	k.inRows.Reset()
}

// add takes a condition.
func (k *knowledge) add(d *derivation, isGoal bool) {
	condition := d.Left
	base, _ := step.Literal(condition)
	earlier, isKnown := k.truths.Get(base)
	switch {
	case k.conflict != nil, condition.IsOnes(), isKnown && earlier.Left == condition:
		return
	case condition.IsZero():
		k.conflict = d
		return
	case isKnown:
		k.conflict = k.derive(step.Rewrite, []*derivation{d, earlier}, nil)
		return
	case condition.Op == term.OpAnd:
		for _, conjunct := range condition.Args {
			k.add(k.derive(step.Part, []*derivation{d}, []*term.Term{conjunct}), isGoal)
		}
		return
	}
	k.truths.Set(base, d)
	k.facts = append(k.facts, fact{derivation: d, isGoal: isGoal})
	if symbol := k.rules.Symbol(condition); symbol != nil {
		left := k.valuesOf(symbol).And(k.rules.Truth(condition))
		k.values.Set(symbol, values{left, true})
		k.version++
		if left == (step.Set{}) {
			k.conflict = k.split(symbol, k.terms.Bool(false), k.terms.Bool(true))
		}
		return
	}
	if condition.Op == term.OpEq && condition.Args[1].IsConst() {
		k.constants.Set(condition.Args[0], d)
	}
	k.addRow(d)
}

func (k *knowledge) valuesOf(symbol *term.Term) values {
	if known, found := k.values.Get(symbol); found {
		return known
	}
	return values{Set: step.Every(symbol)}
}

// split derives that two functions of a small symbol are equal.
func (k *knowledge) split(symbol, left, right *term.Term) *derivation {
	lefts, rights := k.rules.Table(left), k.rules.Table(right)
	differ := func(value uint64) bool { return lefts[value%uint64(len(lefts))] != rights[value%uint64(len(rights))] }
	return k.derive(step.Split, k.excluding(symbol, differ), []*term.Term{symbol, left, right})
}

// excluding gives few facts that together rule out some values of a small symbol. A refutation that rests on
// little serves many obligations.
func (k *knowledge) excluding(symbol *term.Term, isUnwanted func(value uint64) bool) (chosen []*derivation) {
	var unwanted step.Set
	for value := range step.Every(symbol).All() {
		if isUnwanted(value) {
			unwanted.Add(value)
		}
	}
	for _, f := range k.facts {
		if k.rules.Symbol(f.Left) == symbol {
			chosen = append(chosen, f.derivation)
		}
	}
	// Each is dropped if the others suffice. Those before it are all still there, and before has what they leave.
	before := make([]step.Set, len(chosen)+1)
	before[0] = unwanted
	for i, d := range chosen {
		before[i+1] = before[i].And(k.rules.Truth(d.Left))
	}
	kept := step.Every(symbol)
	for i, d := range slices.Backward(chosen) {
		if before[i].And(kept) == (step.Set{}) {
			chosen[i] = nil
		} else {
			kept = kept.And(k.rules.Truth(d.Left))
		}
	}
	return slices.DeleteFunc(chosen, func(d *derivation) bool { return d == nil })
}
