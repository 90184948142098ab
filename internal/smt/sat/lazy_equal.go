package sat

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Two programs that are alike give equalities between terms that are alike. gini is slow to see that in
// their bits, so Lazy first takes such an equality apart into smaller ones, each of which is one bit.

// fork says that an equality is then if condition holds, and else otherwise.
type fork struct {
	condition, then, otherwise *term.Term
	// sides are those of the equality, and split says how many of them give way to their arms.
	sides [2]*term.Term
	split int64
}

// maxForks is how many equalities are taken apart in one go, which takes a few milliseconds.
const maxForks = 1024

// choiceIn gives the OpIte that t is, but for leading zeros, or nil.
func choiceIn(t *term.Term) *term.Term {
	if t.Op == term.OpConcat && len(t.Args) == 2 && t.Args[0].IsZero() {
		t = t.Args[1]
	}
	if t.Op != term.OpIte {
		return nil
	}
	return t
}

// height counts the choices on the longest way through the arms of t.
func (s *Lazy) height(t *term.Term) int {
	choice := choiceIn(t)
	if choice == nil {
		return 0
	}
	height, found := s.heights.Get(choice)
	if !found {
		height = 1 + max(s.height(choice.Args[1]), s.height(choice.Args[2]))
		s.heights.Set(choice, height)
	}
	return height
}

func canFork(t *term.Term) bool {
	return t.Op == term.OpEq && t.Args[0].Width > 1 && (choiceIn(t.Args[0]) != nil || choiceIn(t.Args[1]) != nil)
}

// forkOf splits an equality at the outermost choice of its higher side, which keeps the two sides in step.
func (s *Lazy) forkOf(equality *term.Term) fork {
	x, y := equality.Args[0], equality.Args[1]
	if s.height(x) < s.height(y) {
		x, y = y, x
	}
	condition := choiceIn(x).Args[0]
	arm := func(t *term.Term, value uint64) *term.Term {
		if choice := choiceIn(t); choice != nil && choice.Args[0] == condition {
			return s.terms.ZeroExtend(choice.Arm(value), t.Width)
		}
		return t
	}
	return fork{condition, s.terms.Eq(arm(x, 1), arm(y, 1)), s.terms.Eq(arm(x, 0), arm(y, 0)), [2]*term.Term{x, y}, 2}
}

// openForks opens an equality that canFork, and the smaller ones that this leads to.
func (s *Lazy) openForks(equality *term.Term) {
	pending := []*term.Term{equality}
	for count := 0; count < maxForks && len(pending) > 0; pending = pending[1:] {
		t := pending[0]
		if s.isOpen(t) {
			continue
		}
		if t.Op == term.OpAnd {
			// An equality of two concatenations is one for each part.
			s.open(t, 0)
			pending = append(pending, t.Args...)
			continue
		}
		if !canFork(t) {
			continue
		}
		f := s.forkOf(t)
		count++
		x, y := choiceIn(t.Args[0]), choiceIn(t.Args[1])
		if x != nil && y != nil && x.Args[0] != y.Args[0] {
			if t != equality {
				continue
			}
			if s.openByPivot(t) {
				return
			}
			s.openDifference(x.Args[0], y.Args[0])
		}
		s.addFork(t, f)
		pending = append(pending, f.then, f.otherwise)
	}
}

// addFork ties an equality to its cases.
func (s *Lazy) addFork(equality *term.Term, f fork) {
	if equality.Op == term.OpEq && !s.isOpen(equality) {
		s.forks[equality] = f
		s.opened.Set(equality, true)
	}
	s.noteLemma(f.lemmas(s.terms)...)
	whole, condition := s.word(equality)[0], s.word(f.condition)[0]
	for i, arm := range []*term.Term{f.otherwise, f.then} {
		notTaken := condition ^ wire(i)
		s.clauses.require(notTaken, whole.not(), s.word(arm)[0])
		s.clauses.require(notTaken, whole, s.word(arm)[0].not())
	}
}

// premises gives equalities of operands that imply an equality of two terms of one shape, and that hold in
// the world. It is nil if there are none.
func (r *refinement) premises(equality *term.Term) (premises []*term.Term, why Lemma) {
	x, y := equality.Args[0], equality.Args[1]
	sameShape := x.Op == y.Op && x.Value == y.Value && x.Low == y.Low && x.Name == y.Name
	if !sameShape || len(x.Args) != len(y.Args) || len(x.Args) == 0 {
		return nil, why
	}
	commutes := slices.Contains([]term.Op{term.OpSum, term.OpMul, term.OpAnd, term.OpOr, term.OpXor, term.OpEq}, x.Op)
	var partners []*term.Term
	used := make([]bool, len(y.Args))
	for i, own := range x.Args {
		partner := -1
		for j, other := range y.Args {
			inPlace := (commutes || i == j) && (x.Op != term.OpSum || x.Coefs[i] == y.Coefs[j])
			if used[j] || !inPlace || own.Width != other.Width || r.world.Value(own) != r.world.Value(other) {
				continue
			}
			if own == other || partner < 0 && (!commutes || !slices.Contains(x.Args, other)) {
				partner = j
			}
		}
		if partner < 0 {
			return nil, why
		}
		used[partner], partners = true, append(partners, y.Args[partner])
		premises = append(premises, r.terms.Eq(own, y.Args[partner]))
	}
	return premises, congruence(x, y, partners)
}
