// Package cdcl is a SAT solver for callers that add a few clauses and ask again, thousands of times.
//
// gini does not suit them in two ways. It forgets its last values whenever there is a new variable, so each
// answer is unlike the one before. And only a clock can stop it, so what it gives up on differs from run to run.
package cdcl

import (
	"slices"

	"github.com/go-air/gini/z"
)

// Answer is the result of Solve.
type Answer int

const (
	Unfinished Answer = iota // the work was spent
	Satisfiable
	Unsatisfiable
)

// Solver learns clauses from conflicts. Its answers depend on the calls made to it, and on nothing else.
type Solver struct {
	// Work counts the clauses that propagation has looked at, and the literals that it has set.
	Work int

	// arena has each clause as its size, its glue and its literals. The first two literals are watched.
	arena  []z.Lit
	learnt []clause
	// watches and truth are by literal. A literal that is true has 1, and its negation -1.
	watches   [][]watch
	truth     []int8
	variables []variable
	order     queue

	// trail has the true literals in the order in which they were set, of which head have been propagated.
	// levels has the place in it of each decision.
	trail  []z.Lit
	head   int
	levels []int

	// pending is the clause that Add is collecting. refuted says that the clauses alone have no model.
	pending []z.Lit
	refuted bool
	core    []z.Lit
	analysis
}

// clause is a place in the arena. Zero is no clause.
type clause int32

const headerSize = 2

type watch struct {
	clause clause
	// blocker is another literal of the clause. While it is true, the clause needs no look.
	blocker z.Lit
}

type variable struct {
	level  int32
	reason clause
	// wasTrue is the value that it had last, and so the one that a decision gives it.
	wasTrue bool
	mark    mark
}

// New gives a solver with no clauses.
func New() *Solver {
	s := &Solver{}
	s.Reset()
	return s
}

// Reset drops all variables and clauses, and keeps their memory.
func (s *Solver) Reset() {
	*s = Solver{
		Work:      s.Work,
		arena:     append(s.arena[:0], z.LitNull),
		watches:   s.watches[:0],
		truth:     s.truth[:0],
		variables: s.variables[:0],
		trail:     s.trail[:0],
		order:     queue{links: s.order.links[:0]},
		analysis:  analysis{maxLearnt: firstMaxLearnt},
	}
	// Variable 0 is none.
	s.Lit()
}

// Lit gives a new variable. It is decided after all others, and as false.
func (s *Solver) Lit() z.Lit {
	v := z.Var(len(s.variables))
	s.variables = append(s.variables, variable{})
	s.truth = append(s.truth, 0, 0)
	s.watches = slices.Grow(s.watches, 2)[:len(s.truth)]
	s.watches[v.Pos()], s.watches[v.Neg()] = s.watches[v.Pos()][:0], s.watches[v.Neg()][:0]
	s.order.add(v)
	return v.Pos()
}

// Promote has a literal's variable decided before all others.
func (s *Solver) Promote(literal z.Lit) { s.order.promote(literal.Var()) }

// Add adds a literal to a clause, or with z.LitNull ends the clause. The last model is then gone.
func (s *Solver) Add(literal z.Lit) {
	if literal != z.LitNull {
		s.pending = append(s.pending, literal)
		return
	}
	literals := s.pending
	s.pending = s.pending[:0]
	s.backtrack(0)
	slices.Sort(literals)
	literals = slices.Compact(literals)
	for i, own := range literals {
		if s.truth[own] > 0 || i > 0 && literals[i-1] == own.Not() {
			return
		}
	}
	literals = slices.DeleteFunc(literals, func(own z.Lit) bool { return s.truth[own] < 0 })
	switch len(literals) {
	case 0:
		s.refuted = true
	case 1:
		s.assign(literals[0], 0)
	default:
		s.store(literals, 0)
	}
}

func (s *Solver) store(literals []z.Lit, glue int) clause {
	c := clause(len(s.arena))
	s.arena = append(append(s.arena, z.Lit(len(literals)), z.Lit(glue)), literals...)
	literals = s.literals(c)
	s.watches[literals[0]] = append(s.watches[literals[0]], watch{c, literals[1]})
	s.watches[literals[1]] = append(s.watches[literals[1]], watch{c, literals[0]})
	return c
}

func (s *Solver) literals(c clause) []z.Lit {
	first := int(c) + headerSize
	return s.arena[first : first+int(s.arena[c])]
}

// Value gives a literal's value in the model that Solve has just found.
func (s *Solver) Value(literal z.Lit) bool { return s.truth[literal] > 0 }

// Core gives assumptions that cannot hold together, after Solve has said that all of them cannot.
func (s *Solver) Core() []z.Lit { return s.core }

// Solve looks for a model in which the assumptions are true, for about so much more Work. If it is
// Unfinished, a call with the same assumptions goes on where it stopped.
func (s *Solver) Solve(assumptions []z.Lit, work int) Answer {
	if !slices.Equal(assumptions, s.assumed) {
		s.backtrack(0)
		s.assumed = append(s.assumed[:0], assumptions...)
	}
	s.core = nil
	for limit := s.Work + work; !s.refuted; {
		if conflict := s.propagate(); conflict != 0 {
			s.learn(conflict)
			continue
		}
		if s.Work > limit {
			return Unfinished
		}
		if s.isRestartDue() {
			s.restart()
		}
		var decision z.Lit
		if level := len(s.levels); level < len(assumptions) {
			decision = assumptions[level]
		} else {
			decision = s.choose()
		}
		switch {
		case decision == z.LitNull:
			return Satisfiable
		case s.truth[decision] < 0:
			s.core = s.assumptionsAgainst(decision)
			return Unsatisfiable
		}
		// An assumption that holds already gets an empty level, so that levels and assumptions stay in step.
		s.levels = append(s.levels, len(s.trail))
		if s.truth[decision] == 0 {
			s.assign(decision, 0)
		}
	}
	return Unsatisfiable
}

// choose gives the next decision, or z.LitNull if every variable has a value.
func (s *Solver) choose() z.Lit {
	for q := &s.order; q.next != 0; q.next = q.links[q.next].later {
		switch v := q.next; {
		case s.truth[v.Pos()] != 0:
		case s.variables[v].wasTrue:
			return v.Pos()
		default:
			return v.Neg()
		}
	}
	return z.LitNull
}

func (s *Solver) assign(literal z.Lit, reason clause) {
	s.truth[literal], s.truth[literal.Not()] = 1, -1
	v := &s.variables[literal.Var()]
	v.level, v.reason, v.wasTrue = int32(len(s.levels)), reason, literal.IsPos()
	s.trail = append(s.trail, literal)
}

func (s *Solver) backtrack(level int) {
	if level >= len(s.levels) {
		return
	}
	kept := s.levels[level]
	for _, literal := range s.trail[kept:] {
		s.truth[literal], s.truth[literal.Not()] = 0, 0
		s.order.release(literal.Var())
	}
	s.trail, s.levels, s.head = s.trail[:kept], s.levels[:level], kept
}

// propagate sets each literal that is the last hope of a clause. It gives a clause that has none, if there is one.
func (s *Solver) propagate() (conflict clause) {
	for conflict == 0 && s.head < len(s.trail) {
		falsified := s.trail[s.head].Not()
		s.head++
		watches, kept := s.watches[falsified], 0
		s.Work++
		for _, w := range watches {
			if conflict == 0 && s.truth[w.blocker] <= 0 {
				s.Work++
				literals := s.literals(w.clause)
				other := literals[0] ^ literals[1] ^ falsified
				literals[0], literals[1], w.blocker = other, falsified, other
				switch {
				case s.truth[other] > 0:
				case s.rewatch(literals, w):
					continue
				case s.truth[other] < 0:
					conflict = w.clause
				default:
					s.assign(other, w.clause)
				}
			}
			watches[kept] = w
			kept++
		}
		s.watches[falsified] = watches[:kept]
	}
	return conflict
}

// rewatch puts a literal that is not false in the place of a clause's second, and reports whether there was one.
func (s *Solver) rewatch(literals []z.Lit, w watch) bool {
	for i := 2; i < len(literals); i++ {
		if literal := literals[i]; s.truth[literal] >= 0 {
			literals[1], literals[i] = literal, literals[1]
			s.watches[literal] = append(s.watches[literal], w)
			return true
		}
	}
	return false
}
