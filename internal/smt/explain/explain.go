// Package explain writes the steps that settle a certificate's obligations. It searches for them, and is not
// trusted: package step checks each one again.
//
// It tries the cheap reasons first. Most obligations repeat an earlier one's reason, and most of the rest fall to
// the values of one byte or to a sum of inequalities. What is left is rewritten until one of those works, and
// last goes to the search's own SAT solvers, which say what the checker has to bit-blast.
package explain

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// derivation is a step, with the fact that it gives.
type derivation struct {
	*step.Fact
	rule    step.Rule
	from    []*derivation
	terms   []*term.Term
	numbers []int64
	circuit *step.Circuit
	// row is the inequalities of an equality, once they were asked for.
	row *derivation
	// position is one more than the step's index, once it has been written.
	position int
}

type writer struct {
	ctx   context.Context
	terms *term.Builder
	rules *step.Checker
	lazy  *sat.Lazy

	path        step.Path
	refutations step.Refutations
	assumed     term.Memo[*derivation]
	swept       map[*sat.Sweep]*derivation
	// unwrapped has the values that were found for an atom under earlier obligations.
	unwrapped map[step.Atom][]*derivation
	// copies is how many terms came with the obligations, and stable has the answers of isStable.
	copies int
	stable term.Memo[bool]

	table term.Table
	steps []step.Step
}

func newWriter(ctx context.Context, b *term.Builder) *writer {
	return &writer{
		ctx: ctx, terms: b, rules: step.NewChecker(ctx, b), lazy: sat.NewLazy(b),
		swept: map[*sat.Sweep]*derivation{}, unwrapped: map[step.Atom][]*derivation{}, copies: b.Count(),
	}
}

// Steps gives steps that settle each obligation, over a table of terms. If an obligation is false, the error
// is a step.Unmet.
func Steps(ctx context.Context, obligations *step.Obligations) ([]step.Step, []term.Entry, error) {
	w := newWriter(ctx, obligations.Terms)
	known := &knowledge{writer: w, atoms: map[step.Atom]*derivation{}, wrapped: map[step.Atom]int{}}
	for index, conditions := range obligations.All() {
		w.path.Set(conditions)
		if w.path.ContradictsItself() || w.refutations.Find(&w.path, 1) != nil {
			continue
		}
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		refutation, err := known.refute(conditions, obligations.AreVast)
		if err != nil {
			return nil, nil, err
		}
		if refutation == nil {
			return nil, nil, step.Unmet(index)
		}
		w.refutations.Add(refutation.Fact)
		w.write(refutation)
	}
	return w.steps, w.table.Entries, nil
}

// write appends a step after all that it needs, and gives its index.
func (w *writer) write(d *derivation) int {
	if d.position == 0 {
		written := step.Step{Rule: d.rule, Numbers: d.numbers, Circuit: d.circuit}
		for _, premise := range d.from {
			written.From = append(written.From, w.write(premise))
		}
		for _, t := range d.terms {
			written.Terms = append(written.Terms, w.table.Add(t))
		}
		w.steps = append(w.steps, written)
		d.position = len(w.steps)
	}
	return d.position - 1
}

func factsOf(derivations []*derivation) []*step.Fact {
	facts := make([]*step.Fact, len(derivations))
	for i, d := range derivations {
		facts[i] = d.Fact
	}
	return facts
}

// derive applies a rule as the checker will. It gives nil if the step does not follow, or a premise is nil.
func (w *writer) derive(rule step.Rule, from []*derivation, terms []*term.Term, numbers ...int64) *derivation {
	if slices.Contains(from, nil) {
		return nil
	}
	fact := w.rules.Apply(rule, step.Operands{From: factsOf(from), Terms: terms, Numbers: numbers})
	if fact == nil {
		return nil
	}
	return &derivation{Fact: fact, rule: rule, from: from, terms: terms, numbers: numbers}
}

func (w *writer) assume(condition *term.Term) *derivation {
	d, found := w.assumed.Get(condition)
	if !found {
		d = w.derive(step.Given, nil, []*term.Term{condition})
		w.assumed.Set(condition, d)
	}
	return d
}

// isStable reports whether the checker gets this very term when it loads it, and not another normal form.
func (w *writer) isStable(t *term.Term) bool {
	if t.ID() < w.copies {
		return true
	}
	stable, found := w.stable.Get(t)
	if !found {
		isUnstable := func(arg *term.Term) bool { return !w.isStable(arg) }
		stable = !slices.ContainsFunc(t.Args, isUnstable) && w.terms.Rebuild(t, t.Args...) == t
		w.stable.Set(t, stable)
	}
	return stable
}
