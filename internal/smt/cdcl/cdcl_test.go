package cdcl_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-air/gini"
	"github.com/go-air/gini/z"

	"github.com/parsegate/parsegate/internal/smt/cdcl"
)

func add(s interface{ Add(z.Lit) }, clause ...z.Lit) {
	for _, literal := range clause {
		s.Add(literal)
	}
	s.Add(z.LitNull)
}

// finish solves in small portions of work, so that going on is tested too.
func finish(s *cdcl.Solver, assumptions ...z.Lit) cdcl.Answer {
	for {
		if answer := s.Solve(assumptions, 100); answer != cdcl.Unfinished {
			return answer
		}
	}
}

func TestAgreesWithGini(t *testing.T) {
	random, s := rand.New(rand.NewPCG(1, 2)), cdcl.New()
	answers := map[cdcl.Answer]int{}
	for range 40 {
		s.Reset()
		count := 5 + random.IntN(90)
		for range count {
			s.Lit()
		}
		some := func(size int) (literals []z.Lit) {
			for range size {
				literals = append(literals, z.Lit(2+random.IntN(2*count)))
			}
			return literals
		}
		var clauses [][]z.Lit
		// Random clauses of three literals stop having models at about four for each variable.
		for len(clauses) < 5*count {
			for range count / 4 {
				clause := some(3)
				clauses = append(clauses, clause)
				add(s, clause...)
			}
			assumptions := some(random.IntN(5))
			answer := finish(s, assumptions...)
			answers[answer]++
			if answer == cdcl.Satisfiable {
				for _, clause := range slices.Concat(clauses, slices.Collect(slices.Chunk(assumptions, 1))) {
					if !slices.ContainsFunc(clause, s.Value) {
						t.Fatalf("the model breaks %v", clause)
					}
				}
				continue
			}
			if slices.ContainsFunc(s.Core(), func(own z.Lit) bool { return !slices.Contains(assumptions, own) }) {
				t.Fatalf("the core %v is not among %v", s.Core(), assumptions)
			}
			reference := gini.New()
			for _, clause := range clauses {
				add(reference, clause...)
			}
			reference.Assume(s.Core()...)
			if reference.Solve() != -1 {
				t.Fatalf("the core %v has a model", s.Core())
			}
		}
	}
	if answers[cdcl.Satisfiable] < 100 || answers[cdcl.Unsatisfiable] < 100 {
		t.Errorf("too few of one answer: %v", answers)
	}
}

// pigeons asks for a hole for each of some pigeons, no two in one. That takes many conflicts.
func pigeons(count, holes int) *cdcl.Solver {
	s := cdcl.New()
	sits := make([][]z.Lit, count)
	for pigeon := range sits {
		for hole := range holes {
			sits[pigeon] = append(sits[pigeon], s.Lit())
			for _, other := range sits[:pigeon] {
				add(s, other[hole].Not(), sits[pigeon][hole].Not())
			}
		}
		add(s, sits[pigeon]...)
	}
	return s
}

func TestLongSearchesRepeat(t *testing.T) {
	first, second := pigeons(8, 7), pigeons(8, 7)
	if answer := first.Solve(nil, 1000); answer != cdcl.Unfinished {
		t.Fatalf("got %v at once", answer)
	}
	if finish(first) != cdcl.Unsatisfiable || second.Solve(nil, 1<<40) != cdcl.Unsatisfiable {
		t.Error("eight pigeons fit seven holes")
	}
	if first.Work != second.Work {
		t.Errorf("a search in portions took %d, and in one go %d", first.Work, second.Work)
	}
	if finish(pigeons(8, 8)) != cdcl.Satisfiable {
		t.Error("eight pigeons do not fit")
	}
}

func TestValuesOutlastNewClauses(t *testing.T) {
	s := cdcl.New()
	x, y := s.Lit(), s.Lit()
	finish(s, x)
	add(s, y, s.Lit())
	if finish(s) != cdcl.Satisfiable || !s.Value(x) {
		t.Error("a variable lost its value for no reason")
	}
}
