package smttest

import (
	"errors"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/explain"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Steps has steps written against conditions, and gives them with their table. They are nil if the conditions
// can hold.
func Steps(t testing.TB, b *term.Builder, areVast bool, conditions ...*term.Term) ([]step.Step, []*term.Term) {
	t.Helper()
	obligations := &step.Obligations{Terms: b, AreVast: areVast}
	obligations.Add(conditions)
	steps, entries, err := explain.Steps(t.Context(), obligations.Copy())
	if errors.Is(err, step.Unmet(0)) {
		return nil, nil
	}
	if err != nil {
		t.Fatal(err)
	}
	table, err := b.Recall(entries)
	if err != nil {
		t.Fatal(err)
	}
	return append([]step.Step{}, steps...), table
}

// Recheck answers a query as a certificate does. It fails the test if steps are written that do not refute it.
func Recheck(t testing.TB, b *term.Builder, areVast bool, conditions ...*term.Term) smt.Answer {
	t.Helper()
	steps, table := Steps(t, b, areVast, conditions...)
	if steps == nil {
		return smt.Sat
	}
	var found step.Refutations
	if err := step.NewChecker(t.Context(), b).Replay(steps, table, &found); err != nil {
		t.Fatal(err)
	}
	var path step.Path
	path.Set(conditions)
	if !path.ContradictsItself() && found.Find(&path, len(conditions)) == nil {
		t.Fatal("the steps refute something else")
	}
	return smt.Unsat
}
