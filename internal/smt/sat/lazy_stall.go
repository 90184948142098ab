package sat

import (
	"context"
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// effortPerStall is how many units of the sweeper's effort are worth one brief solve. So it gets
	// firstEffort after eight, and few queries without long sums need as many.
	effortPerStall = 2
	// slightEffort comes before that, for single equalities. It is enough for two cuts of one sum, as hashes have.
	slightEffort = firstEffort / effortGrowth
	// roundsPerStall makes a long run of quick rounds count too. Each step of a CRC takes one.
	roundsPerStall = 16
	// termsPerEffort keeps the sweeper from building vast terms before the solver has had as long. It takes about
	// a tick over this many.
	termsPerEffort = 250
	// effortForPaths leaves the solver a few seconds for a query about many paths, which it is better at.
	effortForPaths = 1024
	// workPerEffort is what a sweep counts for against Patience.
	workPerEffort = briefWork / effortPerStall
	// worldsAgainst is how many arbitrary worlds an equality must hold in, to be worth a sweep.
	worldsAgainst = 8
)

// rescue is what the sweeper has done for one query of Lazy.
type rescue struct {
	// stalls counts the brief solves that did not end, and effort is that of the next attempt.
	stalls, effort int
	// stubborn are the equalities that held in a world, though the solver had them false and their shapes differ.
	stubborn []*term.Term
}

func (r *rescue) noteStubborn(equality *term.Term) {
	if !slices.Contains(r.stubborn, equality) {
		r.stubborn = append(r.stubborn, equality)
	}
}

// isStuck reports whether a round counts as a stall, though the solver ended it in time. If the goal is that two long
// sums of other shapes differ, all do until the sweeper has tried: the solver would only get there by stalling.
func (r *rescue) isStuck(conjuncts []*term.Term, round int) bool {
	goal := conjuncts[0]
	if r.effort <= firstEffort && goal.Op == term.OpNot && slices.Contains(r.stubborn, goal.Args[0]) {
		sides := goal.Args[0].Args
		if isLongSum(sides[0]) && isLongSum(sides[1]) {
			return true
		}
	}
	return round%roundsPerStall == roundsPerStall-1 && !isAboutPaths(conjuncts)
}

// isLongSum reports whether t, or one of its operands, has more addends than a SAT solver can regroup.
func isLongSum(t *term.Term) bool {
	const fewAddends = 4
	isLong := func(t *term.Term) bool { return t.Op == term.OpSum && len(t.Args) > fewAddends }
	return isLong(t) || slices.ContainsFunc(t.Args, isLong)
}

func countedSweeper(effort int) *sweeper {
	sweep := newSweeper(effort)
	sweep.isCounted = true
	return sweep
}

// stalled lets the sweeper help, if the solver has had its share of time. It reports whether that settled the
// query, and gives a world if the conjuncts can hold.
func (s *Lazy) stalled(ctx context.Context, conjuncts []*term.Term) (world *World, settled bool) {
	s.stalls++
	effort := s.effort
	isTooDear := s.Patience > 0 && s.solver.Work+effort*workPerEffort > s.Patience
	if s.stalls*effortPerStall < effort || isTooDear {
		return nil, false
	}
	s.effort *= effortGrowth
	// An equality without the parts that its sides share is far less to sweep than the query.
	if s.proveStubborn(ctx, effort) {
		s.effort = effort
		return nil, false
	}
	if effort < firstEffort {
		return nil, false
	}
	sweep := countedSweeper(effort)
	if sweep.size(conjuncts...) > termsPerEffort*effort || effort < effortForPaths && isAboutPaths(conjuncts) {
		return nil, false
	}
	s.solver.Work += effort * workPerEffort
	found, err := sweep.decide(ctx, conjuncts)
	s.favoured = 0
	if found == nil {
		if err == nil {
			s.proof.Whole, s.favoured = sweep.proof(), effort
		}
		return nil, err == nil
	}
	world = newWorld(s.seed)
	s.draft.Reset()
	world.draft = &s.draft
	world.fix = func(symbol *term.Term, _ uint64) uint64 { return found.number(sweep.built(symbol)) }
	if !world.Meets(conjuncts) {
		return nil, false
	}
	world.keep()
	return world, true
}

// proveStubborn tells the solver which of the stubborn equalities always hold, and reports whether it found one. The
// latest are the smallest.
func (s *Lazy) proveStubborn(ctx context.Context, effort int) bool {
	room := termsPerEffort * max(effort, firstEffort)
	var worlds []*World
	for seed := range uint64(worldsAgainst) {
		worlds = append(worlds, newWorld(seed))
	}
	for _, equality := range slices.Backward(s.stubborn) {
		if s.valid[equality] != nil || s.tried[equality] >= effort {
			continue
		}
		if slices.ContainsFunc(worlds, func(w *World) bool { return w.Value(equality) == 0 }) {
			s.tried[equality] = math.MaxInt
			continue
		}
		sweep := countedSweeper(effort)
		sweep.isClosed = sharedBy(equality.Args[0], equality.Args[1])
		room -= sweep.size(equality)
		if room < 0 {
			break
		}
		s.tried[equality] = effort
		s.solver.Work += effort * workPerEffort
		found, err := sweep.decide(ctx, []*term.Term{s.terms.Not(equality)})
		if found == nil && err == nil {
			s.clauses.require(s.word(equality)[0])
			s.valid[equality] = sweep.proof()
			s.proof.Sweeps = append(s.proof.Sweeps, s.valid[equality])
			return true
		}
		if found != nil {
			s.tried[equality] = math.MaxInt
		}
	}
	return false
}

// branchSize is what a choice or a conjunction counts for. Samples seldom tell those apart, so each may cost
// the sweeper a proof that fails, and Lazy is better at them.
const branchSize = 16

// size counts the terms that s would build.
func (s *sweeper) size(roots ...*term.Term) (count int) {
	term.Walk(func(t *term.Term) bool {
		count++
		if t.Op == term.OpIte || t.Op == term.OpAnd && t.Width == 1 {
			count += branchSize - 1
		}
		return !s.isClosed(t)
	}, roots...)
	return count
}

// sharedBy gives a test for the parts that two terms share and that can be left out of their comparison.
// A sum cannot, nor a test of one: the sums above it have taken in its addends.
func sharedBy(x, y *term.Term) func(*term.Term) bool {
	sides := map[*term.Term]int{}
	for _, side := range []*term.Term{x, y} {
		term.Walk(func(t *term.Term) bool {
			sides[t]++
			return true
		}, side)
	}
	return func(t *term.Term) bool { return sides[t] == 2 && !isWiring(t) && !isNearSum(t, foldDepth) }
}

// foldDepth reaches from a conditional fold down to the sum: through its choice, test and slice.
const foldDepth = 4

func isNearSum(t *term.Term, depth int) bool {
	if t.Op == term.OpSum || t.IsSymbol() || depth == 0 {
		return t.Op == term.OpSum
	}
	return slices.ContainsFunc(t.Args, func(arg *term.Term) bool { return isNearSum(arg, depth-1) })
}
