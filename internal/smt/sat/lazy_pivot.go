package sat

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Two compilers join the same paths in different orders, which gives two trees of choices with the same leaves.
// To fork them against each other takes a step for each pair of nodes. Instead, each node of both is compared
// with one whole tree, the pivot. The pivot equals itself, and so the leaf that it chooses. If the other tree
// chooses that leaf too, it equals the pivot. That leaves only the conditions to reason about.

// armsBelow lists the choices and leaves that t may turn out to be, itself included. It does not look
// into those that isLeaf.
func armsBelow(t *term.Term, isLeaf func(*term.Term) bool) (arms []*term.Term) {
	seen := map[*term.Term]bool{}
	for pending := []*term.Term{t}; len(pending) > 0; pending = pending[1:] {
		arm := pending[0]
		if choice := choiceIn(arm); choice != nil {
			arm = choice
		}
		if seen[arm] {
			continue
		}
		seen[arm] = true
		arms = append(arms, arm)
		if arm.Op == term.OpIte && !isLeaf(arm) {
			pending = append(pending, arm.Args[1:]...)
		}
	}
	return arms
}

// openByPivot opens an equality of two choices, and reports whether that was possible.
func (s *Lazy) openByPivot(equality *term.Term) bool {
	other, pivot := equality.Args[0], equality.Args[1]
	never := func(*term.Term) bool { return false }
	sides := map[*term.Term]int{}
	for _, arm := range slices.Concat(armsBelow(other, never), armsBelow(pivot, never)) {
		sides[arm]++
	}
	// The trees meet at the shared arms below their own parts. No way to one leads through anything older.
	isShared := func(t *term.Term) bool { return sides[t] == 2 }
	oldest, meetings := s.terms.Count(), 0
	for _, arm := range slices.Concat(armsBelow(other, isShared), armsBelow(pivot, isShared)) {
		if isShared(arm) {
			meetings++
			if !arm.IsConst() {
				oldest = min(oldest, arm.ID())
			}
		}
	}
	if meetings == 0 {
		return false
	}
	isLeaf := func(t *term.Term) bool { return isShared(t) && t.ID() <= oldest }
	against := func(arm *term.Term) *term.Term { return s.terms.Eq(s.terms.ZeroExtend(arm, pivot.Width), pivot) }
	for _, choice := range slices.Concat(armsBelow(other, isLeaf), armsBelow(pivot, isLeaf)) {
		if choice.Op == term.OpIte && !isLeaf(choice) {
			sides := [2]*term.Term{s.terms.ZeroExtend(choice, pivot.Width), pivot}
			s.addFork(against(choice), fork{choice.Args[0], against(choice.Args[1]), against(choice.Args[2]), sides, 1})
			s.openLogic(choice.Args[0])
		}
	}
	// If the other tree is an arm of the pivot, it was a leaf, and the equality has no cases yet.
	s.pivots[equality] = true
	return s.isOpen(equality)
}

// codeWidth holds the small constants that a function returns to say how it fared.
const codeWidth = 4

// openLogic opens the conjunctions that a condition is made of, and the tests of single bytes and of such codes.
// Compilers merge and reorder those, and each that is left closed lets the solver down a path that no run takes.
func (s *Lazy) openLogic(condition *term.Term) {
	if condition.Op == term.OpNot {
		condition = condition.Args[0]
	}
	isTest := (condition.Op == term.OpEq || condition.Op == term.OpUle) && condition.Args[1].IsConst()
	switch {
	case s.isOpen(condition):
	case condition.Op == term.OpAnd:
		s.open(condition, 0)
		for _, conjunct := range condition.Args {
			s.openLogic(conjunct)
		}
	case isTest && condition.Args[0].Op == term.OpByte:
		s.open(condition, 0)
	case isTest && condition.Args[0].Width <= codeWidth && condition.Args[0].Op == term.OpIte:
		s.open(condition, 0)
		for _, arm := range armsBelow(condition.Args[0], s.isOpen) {
			if arm.Op == term.OpIte {
				s.open(arm, 0)
				s.openLogic(arm.Args[0])
			}
		}
	}
}

// blameChoices blames the first condition at which the solver leaves the world's way through a tree, and reports
// whether there is one.
func (r *refinement) blameChoices(t *term.Term) bool {
	for choice := choiceIn(t); choice != nil; {
		condition := choice.Args[0]
		taken, seen := r.chosen(condition)
		switch {
		case seen == 0:
			return false
		case taken != r.world.Value(condition):
			r.blame(condition)
			return true
		}
		choice = choiceIn(choice.Arm(taken))
	}
	return false
}
