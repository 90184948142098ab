package sat

import (
	"context"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Proof is what the checker needs to repeat a refutation by Lazy, with the rule step.Blast.
type Proof struct {
	// Core are the conjuncts that cannot hold together, and Opened the terms whose operands matter to that.
	Core, Opened []*term.Term
	Lemmas       []Lemma
	// Sweeps each refute the negation of an equality.
	Sweeps []*Sweep
	// Whole, if set, takes the place of all the rest.
	Whole *Sweep
}

// Lemma is a step without premises, whose fact Lazy took as clauses.
type Lemma struct {
	Rule    step.Rule
	Terms   []*term.Term
	Numbers []int64
}

// Refute is Solve for a caller who must convince the checker. It gives nil if the conditions can hold.
func (s *Lazy) Refute(ctx context.Context, conditions []*term.Term) (*Proof, error) {
	// A core from an earlier query would come without its reasons.
	clear(s.cores)
	s.proof, s.Proofs = Proof{}, nil
	world, core, err := s.Solve(ctx, conditions, nil)
	if world != nil || err != nil {
		return nil, err
	}
	proof := s.proof
	proof.Core = core
	return &proof, nil
}

func (s *Lazy) noteLemma(lemmas ...Lemma) { s.proof.Lemmas = append(s.proof.Lemmas, lemmas...) }

// congruence says that x equals y if each argument of x equals its partner.
func congruence(x, y *term.Term, partners []*term.Term) Lemma {
	terms := []*term.Term{x, y}
	for i, arg := range x.Args {
		terms = append(terms, arg, partners[i])
	}
	return Lemma{Rule: step.Congruence, Terms: terms}
}

// lemmas gives the two cases of a fork.
func (f fork) lemmas(b *term.Builder) (cases []Lemma) {
	for _, condition := range [2]*term.Term{f.condition, b.Not(f.condition)} {
		cases = append(cases, Lemma{step.Fork, []*term.Term{condition, f.sides[0], f.sides[1]}, []int64{f.split}})
	}
	return cases
}
