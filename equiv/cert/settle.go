package cert

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/smtlib"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Writer finds steps for obligations, and gives them with the table of their terms. It is not trusted: it gets a
// copy, and what it gives is checked as stored steps are.
type Writer func(context.Context, *step.Obligations) ([]step.Step, []term.Entry, error)

// agenda collects the obligations of one walk, and then settles them.
type agenda struct {
	Recheck
	ctx   context.Context
	claim *claim.Claim

	obligations step.Obligations
	// failures says, for each of them, what it would mean if its conditions could hold.
	failures []failure
	path     step.Path
	found    step.Refutations
	tally    Tally
}

type failure struct{ state, what string }

func (f failure) refusal() error {
	if f.state == "" {
		return refuse("%s", f.what)
	}
	return refuse("in %s, %s", f.state, f.what)
}

// add takes conditions that must not hold together. It does not keep the slice.
func (a *agenda) add(conditions []*term.Term, otherwise failure) {
	// Many are settled at a glance, and are worth keeping only for another solver.
	if a.Solver == Embedded && a.Record == nil {
		a.path.Set(conditions)
		if a.path.ContradictsItself() {
			a.tally.BySteps++
			return
		}
	}
	a.obligations.Add(conditions)
	a.failures = append(a.failures, otherwise)
}

// settle shows that no obligation's conditions can hold: by the stored steps, else by those of the Writer, and
// else with the solver. It gives the stored reasons and the new ones.
func (a *agenda) settle(stored []Reasons) (all []Reasons, err error) {
	if a.Record != nil {
		defer func() { a.record(err == nil) }()
	}
	rules := step.NewChecker(a.ctx, a.claim.Terms)
	for _, reasons := range stored {
		if err := a.replay(rules, reasons); err != nil {
			return nil, err
		}
	}
	open, failures := &a.obligations, a.failures
	if len(stored) > 0 || a.Record != nil {
		open, failures = a.sift(open, failures)
	}
	if a.Solver == Embedded && a.Write != nil && len(failures) > 0 {
		fresh, err := a.write(open, failures)
		if err == nil {
			err = a.replay(rules, fresh)
		}
		if err != nil {
			return nil, err
		}
		stored = append(slices.Clip(stored), fresh)
		open, failures = a.sift(open, failures)
	}
	solver := a.Solver.New(a.claim.Terms)
	for i, conditions := range open.All() {
		switch answer, _, err := solver.Check(a.ctx, conditions); answer {
		case smt.Unsat:
			a.tally.BySolver++
		case smt.Sat:
			return nil, failures[i].refusal()
		default:
			return nil, undecided(err)
		}
	}
	return stored, nil
}

func (a *agenda) write(open *step.Obligations, failures []failure) (fresh Reasons, err error) {
	fresh.Steps, fresh.Terms, err = a.Write(a.ctx, open.Copy())
	// A refusal needs no proof.
	if unmet, isUnmet := errors.AsType[step.Unmet](err); isUnmet {
		return fresh, failures[unmet].refusal()
	}
	if err != nil {
		return fresh, undecided(err)
	}
	if slices.ContainsFunc(fresh.Terms, func(entry term.Entry) bool { return entry.Op == term.OpReg }) {
		fresh.Registers = registerNames(a.claim)
	}
	return fresh, nil
}

// replay checks steps, and keeps the refutations among them. Each is true for all values of its symbols, so any
// symbol may occur in them.
func (a *agenda) replay(rules *step.Checker, reasons Reasons) error {
	l := &loader{claim: a.claim, registers: resolveNames(a.claim, reasons.Registers)}
	if err := l.loadTerms(reasons.Terms, a.claim.Terms.Recall); err != nil {
		return err
	}
	err := rules.Replay(reasons.Steps, l.terms, &a.found)
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, step.ErrInvalid):
		return undecided(err)
	case !l.keptShapes(reasons.Terms):
		// The steps are of a release with other normal forms, or other numbers of registers, by which those are
		// ordered. What the steps from there on would have settled stays open.
		return nil
	default:
		return refuse("%v", err)
	}
}

// sift counts the obligations that steps have settled, and gives the others. Another solver gets them all.
func (a *agenda) sift(from *step.Obligations, failures []failure) (open *step.Obligations, theirs []failure) {
	if a.Solver != Embedded {
		return from, failures
	}
	open = &step.Obligations{Terms: from.Terms, AreVast: from.AreVast}
	for i, conditions := range from.All() {
		a.path.Set(conditions)
		if a.path.ContradictsItself() {
			a.tally.BySteps++
			continue
		}
		switch refutation := a.found.Find(&a.path, len(conditions)); {
		case refutation == nil:
			open.Add(conditions)
			theirs = append(theirs, failures[i])
		case refutation.Blasted:
			a.tally.BySolver++
		default:
			a.tally.BySteps++
		}
	}
	return open, theirs
}

func (a *agenda) record(areMet bool) {
	expected := smt.Unknown
	if areMet {
		expected = smt.Unsat
	}
	for _, conditions := range a.obligations.All() {
		a.Record(smtlib.Script(conditions, expected))
	}
}

// Tally counts the obligations of a proof by what settled them.
type Tally struct {
	// BySteps needed no solver. The others needed Solver, for all of the obligation or for some steps.
	BySteps  int    `json:"by_steps"`
	BySolver int    `json:"by_solver"`
	Solver   string `json:"solver"`
}

// Plus gives the tally of two proofs by one solver.
func (t Tally) Plus(other Tally) Tally {
	return Tally{t.BySteps + other.BySteps, t.BySolver + other.BySolver, max(t.Solver, other.Solver)}
}

func (t Tally) String() string {
	switch {
	case t.BySteps+t.BySolver == 0:
		return "the normal forms of terms, which leave no obligation"
	case t.Solver != Embedded.Name():
		return fmt.Sprintf("%s (all %d obligations)", t.Solver, t.BySolver)
	case t.BySolver == 0:
		return fmt.Sprintf("steps (all %d obligations)", t.BySteps)
	default:
		const format = "steps (%d of %d obligations) and bit-blasting with %s (%d)"
		return fmt.Sprintf(format, t.BySteps, t.BySteps+t.BySolver, t.Solver, t.BySolver)
	}
}
