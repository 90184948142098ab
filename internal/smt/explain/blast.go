package explain

import (
	"context"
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
	return w.repeat(proof, func(condition *term.Term) *derivation { return byCondition[condition] })
}

// Repeat gives the steps of refutations that a search has made already, which spares Steps from making them again.
func Repeat(ctx context.Context, b *term.Builder, proofs []sat.Proof) ([]step.Step, []term.Entry, error) {
	w := newWriter(ctx, b)
	for i := range proofs {
		refutation, err := w.repeat(&proofs[i], w.assume)
		if err != nil {
			return nil, nil, err
		}
		w.write(refutation)
	}
	return w.steps, w.table.Entries, nil
}

// repeat gives the step for a proof. premise gives the derivation of each condition that it refutes.
func (w *writer) repeat(proof *sat.Proof, premise func(*term.Term) *derivation) (*derivation, error) {
	if proof.Whole != nil {
		return w.sweep(proof.Whole, premise), nil
	}
	var from []*derivation
	for _, condition := range proof.Core {
		from = append(from, premise(condition))
	}
	refuted := from
	for _, lemma := range proof.Lemmas {
		from = append(from, w.derive(lemma.Rule, nil, lemma.Terms, lemma.Numbers...))
	}
	for _, sweep := range proof.Sweeps {
		if w.swept[sweep] == nil {
			w.swept[sweep] = w.sweep(sweep, w.assume)
		}
		from = append(from, w.swept[sweep])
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
