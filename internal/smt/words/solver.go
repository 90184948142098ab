// Package words decides most questions about parsers without bit-blasting. It tracks the possible
// values of single bytes, substitutes what is known, and treats offsets and lengths as integers
// wherever it can show that they do not wrap. What is left goes to another solver.
//
// It is in the trusted base. Its one duty is that every fact it derives follows from the
// conditions assumed; failing to derive one costs only time.
package words

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// Solver is an smt.Solver, and the source of Facts for callers that work incrementally.
type Solver struct {
	// BackendCalls counts the queries that words could not settle.
	BackendCalls int

	terms   *term.Builder
	backend smt.Solver
	// path holds the facts after each condition of the last query: the next usually shares a prefix.
	path []*Facts
	// answered holds the backend's answers to Refuted, by the hash of the conditions.
	answered map[uint64][]answered
	shapes   term.Memo[*shape]
	tables   term.Memo[[]uint64]
	searched term.Memo[struct{}]

	// The memos belong to one Facts at a time.
	memoOwner  *Facts
	simplified term.Memo[*term.Term]
	forms      term.Memo[*Form]
	scratch    system
	guess      term.Evaluator
}

type answered struct {
	conditions []*term.Term
	unsat      bool
}

// New returns a Solver for the terms of b that leaves the hard cases to backend.
func New(b *term.Builder, backend smt.Solver) *Solver {
	return &Solver{terms: b, backend: backend, answered: map[uint64][]answered{}}
}

// Name is the backend's.
func (s *Solver) Name() string { return s.backend.Name() }

// Check implements smt.Solver. It is quickest when the last condition is the one in question.
func (s *Solver) Check(ctx context.Context, conditions []*term.Term) (smt.Answer, smt.Model, error) {
	if err := context.Cause(ctx); err != nil {
		return smt.Unknown, nil, err
	}
	facts := s.NoFacts()
	for i, condition := range conditions {
		if i >= len(s.path) || s.path[i].assumed != condition {
			s.path = append(s.path[:i], facts.Assume(condition))
		}
		facts = s.path[i]
	}
	refuted, err := facts.Refuted(ctx, Thorough)
	switch {
	case err != nil:
		return smt.Unknown, nil, err
	case refuted:
		return smt.Unsat, nil, nil
	}
	s.BackendCalls++
	return s.backend.Check(ctx, conditions)
}

// Effort says how hard Refuted tries.
type Effort int

const (
	// Quick takes linear facts that have a rational solution to be satisfiable, and does not
	// look for a conflict between facts about offsets and facts about bytes.
	Quick Effort = iota
	// Thorough asks the backend about them.
	Thorough
)

// Refuted reports whether the latest condition contradicts the facts that share symbols with it.
// True is certain. False is not: the other facts, and reads at offsets that are equal but look
// different, are left out.
func (f *Facts) Refuted(ctx context.Context, effort Effort) (bool, error) {
	if f.impossible {
		return true, nil
	}
	// Any subset of the facts that is unsatisfiable refutes them, so every choice below is sound.
	related := f.related()
	// A fact is a set of values, linear rows, or else opaque. Sets were checked as they were recorded.
	hasRows := slices.ContainsFunc(related, func(r *fact) bool { return len(r.rows) > 0 })
	hasOpaque := slices.ContainsFunc(related, func(r *fact) bool {
		return r.symbol == nil && len(r.rows) == 0 && (effort == Thorough || !hasRows || f.nearLatest(r))
	})
	switch {
	case !hasRows && !hasOpaque:
		return false, nil
	case hasRows && f.rowsConflict(related):
		return true, nil
	case !hasOpaque && effort == Quick:
		return false, nil
	}
	if effort == Quick {
		related = f.withoutOffsets(related)
	}
	if f.luckyGuess(related) {
		return false, nil
	}
	conditions := make([]*term.Term, len(related))
	for i, r := range related {
		conditions[i] = r.condition
	}
	return f.solver.unsat(ctx, conditions)
}

// withoutOffsets drops the linear facts about wide symbols, which are dear to bit-blast, unless the
// latest condition is about such a symbol itself.
func (f *Facts) withoutOffsets(facts []*fact) []*fact {
	isWide := func(r *fact) bool {
		return slices.ContainsFunc(f.solver.Symbols(r.condition), func(symbol *term.Term) bool { return !isSmall(symbol) })
	}
	if slices.ContainsFunc(facts, func(r *fact) bool { return r.depth == f.depth && isWide(r) }) {
		return facts
	}
	return slices.DeleteFunc(facts, func(r *fact) bool { return len(r.rows) > 0 && isWide(r) })
}

// related gives the facts linked to the latest ones through shared symbols.
func (f *Facts) related() []*fact {
	var related []*fact
	var symbols []*term.Term
	isLinked := func(symbol *term.Term) bool { return slices.Contains(symbols, symbol) }
	taken := make([]bool, len(f.facts))
	for grew := true; grew; {
		grew = false
		for i, candidate := range slices.Backward(f.facts) {
			if taken[i] {
				continue
			}
			own := f.solver.Symbols(candidate.condition)
			if candidate.depth != f.depth && !slices.ContainsFunc(own, isLinked) {
				continue
			}
			taken[i], grew = true, true
			related = append(related, candidate)
			for _, symbol := range own {
				if !isLinked(symbol) {
					symbols = append(symbols, symbol)
				}
			}
		}
	}
	return related
}

// nearLatest reports whether a fact shares a symbol with a latest one that is not a length check.
func (f *Facts) nearLatest(other *fact) bool {
	if other.depth == f.depth {
		return true
	}
	for _, latest := range f.facts {
		if latest.depth != f.depth || f.solver.mentions(latest.condition, f.solver.terms.LengthSymbol()) {
			continue
		}
		for _, symbol := range f.solver.Symbols(latest.condition) {
			if slices.Contains(f.solver.Symbols(other.condition), symbol) {
				return true
			}
		}
	}
	return false
}

// guesses is how often luckyGuess tries. What a few arbitrary values miss has few solutions, if any.
const guesses = 3

// luckyGuess tries arbitrary values, which nearly always meet a list of disequalities.
func (f *Facts) luckyGuess(facts []*fact) bool {
	for seed := range uint64(guesses) {
		guess := &f.solver.guess
		guess.Reset()
		guess.Symbol = func(symbol *term.Term, _ []uint64) uint64 {
			value := term.Mix(symbol.Hash(), seed) & term.Mask(symbol.Width)
			if isSmall(symbol) {
				for allowed := f.Values(symbol); !allowed.Has(value); {
					value = (value + 1) & term.Mask(symbol.Width)
				}
			}
			return value
		}
		if !slices.ContainsFunc(facts, func(r *fact) bool { return guess.Value(r.condition) == 0 }) {
			return true
		}
	}
	return false
}

// unsat asks the backend, once for each set of conditions. It keeps the slice.
func (s *Solver) unsat(ctx context.Context, conditions []*term.Term) (bool, error) {
	slices.SortFunc(conditions, term.Compare)
	var key uint64
	for _, condition := range conditions {
		key = term.Mix(key, condition.Hash())
	}
	for _, earlier := range s.answered[key] {
		if slices.Equal(earlier.conditions, conditions) {
			return earlier.unsat, nil
		}
	}
	s.BackendCalls++
	answer, err := smt.Decide(ctx, s.backend, conditions)
	if answer == smt.Unknown {
		return false, err
	}
	s.answered[key] = append(s.answered[key], answered{conditions, answer == smt.Unsat})
	return answer == smt.Unsat, nil
}
