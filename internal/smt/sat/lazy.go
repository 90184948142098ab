package sat

import (
	"context"
	"errors"
	"slices"

	"github.com/go-air/gini/z"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/cdcl"
)

// Lazy is an smt.Solver for queries about whole programs, whose terms are vast and whose reasons are small.
//
// Each term starts closed: its bits are free. gini gives values, the symbols among them make a World, and
// the query is evaluated there. If that fails, the terms on which gini and the World disagree are opened:
// tied to their operands. Every clause is true of the real terms, so "none" is final at any stage.
type Lazy struct {
	// Rounds counts the calls of gini.
	Rounds int
	// Patience, if set, is the work after which a query ends with ErrImpatient. A million take some 30 ms.
	Patience int
	// Proofs has the refutations so far.
	Proofs []Proof

	terms *term.Builder
	// cores has, by the last condition of a query, the sets of conditions that could not hold together.
	cores   map[*term.Term][][]*term.Term
	seed    uint64
	heights term.Memo[int]
	// valid has the sweeper's proof of some equalities, and tried has the effort last spent on each.
	valid map[*term.Term]*Sweep
	tried map[*term.Term]int
	// favoured is the effort with which the sweeper has just settled a whole query, or zero.
	favoured int

	// The rest belongs to one query.
	rescue
	proof   Proof
	near    *World
	blaster blaster
	clauses *clauses
	solver  *cdcl.Solver
	opened  term.Memo[bool]
	draft   term.Memo[uint64]
	// congruent has the pairs of symbols that are known to agree if their arguments do.
	congruent map[[2]*term.Term]bool
	// forks has the equalities that were opened by cases. implied has the premises that gini knows to imply
	// an equality.
	forks   map[*term.Term]fork
	implied map[*term.Term][][]*term.Term
	// pivots marks the equalities that were opened by openByPivot.
	pivots map[*term.Term]bool
	// spared counts the rounds in which a costly term was wrong, and yet was left closed.
	spared map[*term.Term]int
	// listed marks the query's conditions, and blamed the terms that a round has looked at.
	listed, blamed term.Memo[bool]
}

// ErrImpatient says that a query took more work than Lazy.Patience.
var ErrImpatient = errors.New("the query takes too much work")

// NewLazy returns a Lazy for the terms of b.
func NewLazy(b *term.Builder) *Lazy {
	return &Lazy{
		terms:  b,
		solver: cdcl.New(),
		cores:  map[*term.Term][][]*term.Term{},
		valid:  map[*term.Term]*Sweep{},
		tried:  map[*term.Term]int{},
	}
}

// ExpectSums says that the hard queries will be about checksums, so that the sweeper need not wait for its turn.
func (s *Lazy) ExpectSums() { s.favoured = firstEffort }

// Name gives "gini".
func (s *Lazy) Name() string { return "gini" }

// Check implements smt.Solver. Its models leave out the symbols that make no difference.
func (s *Lazy) Check(ctx context.Context, conditions []*term.Term) (smt.Answer, smt.Model, error) {
	world, _, err := s.Solve(ctx, conditions, nil)
	switch {
	case err != nil:
		return smt.Unknown, nil, err
	case world == nil:
		return smt.Unsat, nil, nil
	}
	return smt.Sat, world.Model(), nil
}

// Solve gives a world that meets the conditions, or else some of their conjuncts that none meets. It is
// quickest when the last condition is the one in question, and its reasons come shortly before it. If near is
// set, symbols keep their values there unless they must change, so the conditions that it meets cost little.
func (s *Lazy) Solve(
	ctx context.Context, conditions []*term.Term, near *World,
) (world *World, core []*term.Term, err error) {
	// The conjuncts go last first.
	var conjuncts []*term.Term
	s.listed.Reset()
	for _, condition := range slices.Backward(conditions) {
		if condition.Width != 1 {
			return nil, nil, errors.New("internal error: a condition is wider than one bit")
		}
		for _, conjunct := range condition.Conjuncts() {
			if conjunct.IsZero() {
				return nil, []*term.Term{conjunct}, nil
			}
			if !conjunct.IsOnes() && !s.isListed(conjunct) {
				s.listed.Set(conjunct, true)
				conjuncts = append(conjuncts, conjunct)
			}
		}
	}
	s.seed++
	if len(conjuncts) == 0 {
		return newWorld(s.seed), nil, nil
	}
	for _, core := range s.cores[conjuncts[0]] {
		if !slices.ContainsFunc(core, func(t *term.Term) bool { return !s.isListed(t) }) {
			return nil, core, nil
		}
	}
	s.forget()
	s.near = near
	// The parts of the condition in question often contradict each other.
	for _, conjunct := range conditions[len(conditions)-1].Conjuncts() {
		s.word(conjunct)
		if isChoice(conjunct) {
			s.open(conjunct, 0)
		}
	}
	world, core, err = s.search(ctx, conjuncts)
	if world == nil && err == nil {
		s.cores[conjuncts[0]] = append(s.cores[conjuncts[0]], core)
		s.proof.Core = core
		s.Proofs = append(s.Proofs, s.proof)
	}
	return world, core, err
}

func (s *Lazy) isListed(t *term.Term) bool {
	listed, _ := s.listed.Get(t)
	return listed
}

// forget drops all clauses.
func (s *Lazy) forget() {
	s.blaster.reset()
	s.opened.Reset()
	s.proof = Proof{}
	s.congruent = map[[2]*term.Term]bool{}
	s.solver.Reset()
	s.solver.Work = 0
	s.clauses = &clauses{circuit: &s.blaster.circuit, sink: s.solver, onInput: s.solver.Promote}
	s.pivots = map[*term.Term]bool{}
	s.forks, s.implied = map[*term.Term]fork{}, map[*term.Term][][]*term.Term{}
}

func (s *Lazy) search(ctx context.Context, conjuncts []*term.Term) (*World, []*term.Term, error) {
	s.spared, s.rescue = map[*term.Term]int{}, rescue{effort: slightEffort}
	if s.favoured > 0 {
		// Hard queries come in rows, such as a checksum for each length of a header. So the sweeper need not wait.
		s.rescue = rescue{effort: s.favoured, stalls: s.favoured / effortPerStall}
	}
	if goal := conjuncts[0]; goal.Op == term.OpNot && goal.Args[0].Op == term.OpEq {
		s.openDifference(goal.Args[0].Args[0], goal.Args[0].Args[1])
	}
	s.word(conjuncts[0])
	for round := 0; ; round++ {
		s.Rounds++
		// A conjunct that has no bits yet is left out, which only admits more.
		var assumed []*term.Term
		var literals []z.Lit
		for _, conjunct := range conjuncts {
			if s.hasWord(conjunct) || conjunct.Op == term.OpNot && s.hasWord(conjunct.Args[0]) {
				assumed = append(assumed, conjunct)
				literals = append(literals, s.literal(s.word(conjunct)[0]))
			}
		}
		holds, err := s.solveBriefly(ctx, literals)
		if holds && s.isStuck(conjuncts, round) {
			err = errNotBrief
		}
		for errors.Is(err, errNotBrief) {
			world, settled := s.stalled(ctx, conjuncts)
			switch {
			case world != nil:
				return world, nil, nil
			case settled:
				return nil, conjuncts, nil
			}
			// gini keeps what it has learned.
			holds, err = s.solveBriefly(ctx, literals)
		}
		if err != nil {
			return nil, nil, err
		}
		if !holds {
			return nil, s.core(assumed, literals), nil
		}
		world := newWorld(term.Mix(s.seed, uint64(round)))
		s.solver.Work += len(s.blaster.gates)
		s.draft.Reset()
		world.draft, world.fix = &s.draft, s.fix
		if world.Meets(conjuncts) {
			world.keep()
			return world, nil, nil
		}
		if !s.refine(world, conjuncts, round, false) && !s.refine(world, conjuncts, round, true) {
			return nil, nil, errors.New("internal error: the embedded solver's model does not meet the query")
		}
	}
}

// briefWork is about 25 ms, as briefSolve is.
const briefWork = 800_000

// solveBriefly reports whether the clauses and the assumptions can all hold, or gives errNotBrief.
func (s *Lazy) solveBriefly(ctx context.Context, assumptions []z.Lit) (bool, error) {
	switch {
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case s.Patience > 0 && s.solver.Work > s.Patience:
		return false, ErrImpatient
	}
	answer := s.solver.Solve(assumptions, briefWork)
	if answer == cdcl.Unfinished {
		return false, errNotBrief
	}
	return answer == cdcl.Satisfiable, nil
}

// isAboutPaths reports whether a query has many joins of paths. Its many rounds are then no sign of arithmetic.
func isAboutPaths(conjuncts []*term.Term) bool {
	// A checksum with its conditional folds has a few, and a whole program has hundreds.
	const manyJoins = 32
	joins := 0
	term.Walk(func(t *term.Term) bool {
		isEither := t.Op == term.OpNot && t.Args[0].Op == term.OpAnd && t.Width == 1
		if isEither {
			joins++
		}
		return joins < manyJoins
	}, conjuncts...)
	return joins >= manyJoins
}

// core gives the assumed conjuncts that gini's refutation used.
func (s *Lazy) core(assumed []*term.Term, literals []z.Lit) (core []*term.Term) {
	for i, conjunct := range assumed {
		if slices.Contains(s.solver.Core(), literals[i]) {
			core = append(core, conjunct)
		}
	}
	return core
}

func (s *Lazy) literal(w wire) z.Lit {
	c := s.clauses
	c.literals = append(c.literals, make([]z.Lit, len(c.circuit.gates)-len(c.literals))...)
	return c.literal(w)
}

func (s *Lazy) hasWord(t *term.Term) bool {
	_, found := s.blaster.words.Get(t)
	return found
}

// isWiring reports whether t only rearranges bits, so that it costs nothing to have it open.
func isWiring(t *term.Term) bool {
	return t.Op == term.OpConst || t.Op == term.OpSlice || t.Op == term.OpConcat || t.Op == term.OpNot
}

func (s *Lazy) isOpen(t *term.Term) bool {
	opened, _ := s.opened.Get(t)
	return opened || isWiring(t)
}

// word gives the bits of t, which are free if it has had none so far.
func (s *Lazy) word(t *term.Term) word {
	bits, found := s.blaster.words.Get(t)
	switch {
	case found:
		return bits
	case isWiring(t):
		bits = s.compute(t)
	case s.valid[t] != nil:
		s.proof.Sweeps = append(s.proof.Sweeps, s.valid[t])
		bits = word{high}
	default:
		signs := s.preferred(t, term.Mix(s.seed, t.Hash()))
		bits = build(t.Width, func(i int) wire {
			if t.Max()>>i == 0 {
				return low
			}
			// gini leans one way where it has the choice. Arbitrary signs keep its values from being all zeros.
			return s.blaster.input() ^ wire(signs>>i&1)
		})
	}
	s.blaster.words.Set(t, bits)
	return bits
}

func (s *Lazy) compute(t *term.Term) word {
	args := make([]word, len(t.Args))
	for i, arg := range t.Args {
		args[i] = s.word(arg)
	}
	return s.blaster.operation(t, args)
}

// open ties t to its operands. It goes on through those that are choices or conjunctions, as far as depth
// allows, since they are cheap and come in long chains.
func (s *Lazy) open(t *term.Term, depth int) {
	if t.IsSymbol() || t.IsConst() || s.isOpen(t) && !isWiring(t) {
		s.word(t)
		return
	}
	if isWiring(t) {
		for _, arg := range t.Args {
			s.open(arg, depth)
		}
		s.word(t)
		return
	}
	if canFork(t) {
		s.openForks(t)
		return
	}
	s.opened.Set(t, true)
	s.proof.Opened = append(s.proof.Opened, t)
	for _, arg := range t.Args {
		if depth > 0 && isChoice(arg) {
			s.open(arg, depth-1)
		}
	}
	if t.Op == term.OpAnd && t.Width == 1 {
		s.openConjunction(t)
		return
	}
	bits := s.compute(t)
	free, found := s.blaster.words.Get(t)
	if !found {
		s.blaster.words.Set(t, bits)
		return
	}
	for i, bit := range bits {
		s.clauses.require(bit.not(), free[i])
		s.clauses.require(bit, free[i].not())
	}
}

// openConjunction spares the gates between the conjuncts, of which a path has dozens.
func (s *Lazy) openConjunction(t *term.Term) {
	all := s.word(t)[0]
	otherwise := []wire{all}
	// The solver decides the newest variables first. So it is the oldest conjunct, and the simplest, that has to give.
	for _, arg := range slices.SortedFunc(slices.Values(t.Args), func(x, y *term.Term) int { return x.ID() - y.ID() }) {
		conjunct := s.word(arg)[0]
		s.clauses.require(all.not(), conjunct)
		otherwise = append(otherwise, conjunct.not())
	}
	s.clauses.require(otherwise...)
}

// openDifference opens the parts that only one of two conditions has. Often that is all it takes.
func (s *Lazy) openDifference(x, y *term.Term) {
	isCondition := func(t *term.Term) bool { return t.Width == 1 && !t.IsSymbol() }
	for _, t := range slices.Backward(differing(x, y, isCondition, maxOpenedAtOnce)) {
		if !isWiring(t) && !canFork(t) {
			s.open(t, 0)
		}
	}
}

// maxOpenedAtOnce keeps openDifference to a few milliseconds.
const maxOpenedAtOnce = 512

func isChoice(t *term.Term) bool {
	if t.Op == term.OpNot || t.Op == term.OpConcat && len(t.Args) == 2 && t.Args[0].IsZero() {
		t = t.Args[len(t.Args)-1]
	}
	return t.Op == term.OpIte || t.Op == term.OpAnd && t.Width == 1
}

// chosen gives gini's value for t, and marks the bits that gini has seen.
func (s *Lazy) chosen(t *term.Term) (value, seen uint64) {
	bits, _ := s.blaster.words.Get(t)
	literals := s.clauses.literals
	for i, bit := range bits {
		level := false
		switch gate := bit.gate(); {
		case gate == low.gate():
		case gate < len(literals) && literals[gate] != z.LitNull:
			level = s.solver.Value(literals[gate])
		default:
			continue
		}
		seen |= 1 << i
		if level != bit.negated() {
			value |= 1 << i
		}
	}
	return value, seen
}

func (s *Lazy) fix(symbol *term.Term, arbitrary uint64) uint64 {
	value, seen := s.chosen(symbol)
	return value | s.preferred(symbol, arbitrary)&^seen
}

// preferred gives the value of t in the near world, if it is a conjunction or has been asked for there.
func (s *Lazy) preferred(t *term.Term, otherwise uint64) uint64 {
	if s.near == nil {
		return otherwise
	}
	if t.Op == term.OpAnd && t.Width == 1 {
		return s.near.Value(t)
	}
	if value, found := s.near.values[t]; found {
		return value
	}
	return otherwise
}
