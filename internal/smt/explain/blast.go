package explain

import (
	"errors"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// blast has the search's SAT solver refute some facts, and gives the steps by which the checker can do so without
// a search. It gives nil if they can hold together.
func (w *writer) blast(facts []fact) (*derivation, error) {
	// The solver is quickest with the goal last, and its reasons shortly before it.
	var conditions, goals []*term.Term
	byCondition := map[*term.Term]*derivation{}
	for _, f := range slices.Backward(facts) {
		byCondition[f.Left] = f.derivation
		if f.isGoal {
			goals = append(goals, f.Left)
		} else {
			conditions = append(conditions, f.Left)
		}
	}
	proof, err := w.lazy.Refute(w.ctx, append(conditions, w.terms.And(goals...)))
	if proof == nil {
		return nil, err
	}
	if proof.Whole != nil {
		return w.sweep(proof.Whole, func(condition *term.Term) *derivation { return byCondition[condition] }), nil
	}
	var from []*derivation
	for _, condition := range proof.Core {
		from = append(from, byCondition[condition])
	}
	refuted := from
	for _, lemma := range proof.Lemmas {
		from = append(from, w.derive(lemma.Rule, nil, lemma.Terms, lemma.Numbers...))
	}
	for _, sweep := range proof.Sweeps {
		from = append(from, w.sweep(sweep, w.assume))
	}
	if slices.Contains(from, nil) {
		return nil, errors.New("internal error: the embedded solver used a lemma that no rule gives")
	}
	return &derivation{
		Fact: w.refutationOf(refuted), rule: step.Blast,
		from: from, terms: proof.Opened, numbers: []int64{int64(len(refuted))},
	}, nil
}

func (w *writer) sweep(proof *sat.Sweep, premise func(*term.Term) *derivation) *derivation {
	var from []*derivation
	for _, condition := range proof.Refuted {
		from = append(from, premise(condition))
	}
	return &derivation{
		Fact: w.refutationOf(from), rule: step.Sweep,
		from: from, terms: proof.Terms, circuit: &proof.Circuit,
	}
}

// refutationOf gives the fact of a step that is too dear to check twice.
func (w *writer) refutationOf(premises []*derivation) *step.Fact {
	fact := step.Resting(factsOf(premises))
	fact.Left, fact.Right = w.terms.Bool(false), w.terms.Bool(true)
	return fact
}
