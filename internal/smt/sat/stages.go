package sat

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/go-air/gini/z"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// queryViews are tried on a swept query before its whole circuit is. Two builds of a program mostly differ
// in a few operations on top of much that they share.
var queryViews = []view{
	{gates: 2000, congruences: 4},
	{gates: math.MaxInt, congruences: 4},
	{gates: math.MaxInt, congruences: math.MaxInt},
	{gates: 6000, heavy: true},
}

const (
	// firstEffort is some tens of milliseconds. Most proofs about one wire end within the first tick.
	firstEffort = 16
	// queryEffort is how many times longer than one wire a whole query may take.
	queryEffort = 8
	// effortGrowth makes all earlier attempts together take a third of the time of the last.
	effortGrowth = 4
)

// decideHard reports whether conditions can hold that gini did not settle at once. It gives no model,
// since its circuit depends on which proofs ended in time.
func decideHard(ctx context.Context, conditions []*term.Term) (bool, error) {
	refutation, err := RefuteBySweep(ctx, conditions)
	return refutation == nil && err == nil, err
}

// RefuteBySweep gives the sweeper's proof that conditions cannot hold together, or nil if they can.
func RefuteBySweep(ctx context.Context, conditions []*term.Term) (*Sweep, error) {
	for effort := firstEffort; ; effort *= effortGrowth {
		s := newSweeper(effort)
		found, err := s.decide(ctx, conditions)
		if found == nil && err == nil {
			return s.proof(), nil
		}
		if !errors.Is(err, errNotBrief) {
			return nil, err
		}
	}
}

// decide gives values of the gates that meet the conditions, or nil if there are none. The error is
// errNotBrief if that takes more effort.
func (s *sweeper) decide(ctx context.Context, conditions []*term.Term) (levels, error) {
	start := time.Now()
	roots := s.take(ctx, conditions)
	if roots == nil {
		return nil, context.Cause(ctx)
	}
	if slices.Contains(roots, low) {
		return nil, nil
	}
	for _, view := range queryViews {
		w := s.window(roots, view)
		if w.complete {
			break
		}
		for _, root := range roots {
			w.require(root)
		}
		holds, err := w.try(ctx, queryEffort*s.effort)
		if !holds && !errors.Is(err, errNotBrief) {
			s.logRefutation(slices.Concat(roots, w.facts), w.edge)
			return nil, err
		}
	}
	sparse, err := s.fromZeros(ctx, roots)
	if sparse != nil || err != nil {
		return sparse, err
	}
	c := newClauses(&s.circuit, roots, true)
	facts := slices.Concat(slices.Collect(maps.Values(s.facts))...)
	slices.Sort(facts)
	facts = slices.Concat(roots, slices.Compact(facts))
	for _, w := range facts {
		c.require(w)
	}
	if s.isCounted {
		c.ticks = queryEffort * s.effort
	} else {
		// The whole circuit gets at least as long as all else took, so a query that none of that helps loses half.
		patience := time.Since(start) + time.Duration(s.effort)*briefSolve
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, patience, errNotBrief)
		defer stop()
	}
	s.onLemma = func(pair [2]symbol, lemma wire) {
		x, y := slices.Concat(pair[0].bits, pair[0].args), slices.Concat(pair[1].bits, pair[1].args)
		agree := step.Move{Kind: step.Reads, X: logged(x...), Y: logged(y...), Wire: blast.Wire(lemma)}
		s.log.write(agree, pair[0].term, pair[1].term)
		facts = append(facts, lemma)
	}
	found, err := s.refine(ctx, c, func() []z.Lit { return nil })
	s.logRefutation(facts, nil)
	return found, err
}

// fromZeros looks for values that are mostly zeros. gini alone is slow to make a long sum small.
func (s *sweeper) fromZeros(ctx context.Context, roots []wire) (levels, error) {
	w := s.window(roots, view{gates: math.MaxInt, heavy: true})
	for _, root := range roots {
		w.add(w.premise.Not(), w.literal(root))
	}
	return s.preferZeros(ctx, w.clauses, roots, w.premise)
}
