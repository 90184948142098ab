package sat

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// refinement is what one round of Lazy finds wrong with gini's values. Which terms it picks bears on the
// time alone.
type refinement struct {
	*Lazy
	world *World
	// plain forbids blameOperands. An equality can be among the premises of its own premises.
	plain bool
	// closed are terms whose bits do not follow from their operands, and clashes are symbols that have
	// different bits at one place.
	closed       []*term.Term
	clashes      [][2]*term.Term
	implications []implication
}

type implication struct {
	premises   []*term.Term
	conclusion *term.Term
}

// refine adds clauses against values whose world breaks a conjunct, and reports whether it found any.
func (s *Lazy) refine(world *World, conjuncts []*term.Term, round int, plain bool) bool {
	r := &refinement{Lazy: s, world: world, plain: plain}
	s.blamed.Reset()
	var related, unrelated []*term.Term
	for _, conjunct := range conjuncts {
		switch {
		case world.Value(conjunct) == 1:
		case s.hasWord(conjunct):
			r.blame(conjunct)
		case !conjunct.Contains(term.OpByte) && !conjunct.Contains(term.OpApply):
			// It is about the length or the inputs alone, so it is small, and often the reason.
			r.closed = append(r.closed, conjunct)
		case conjunct.Symbols()&conjuncts[0].Symbols() != 0:
			related = append(related, conjunct)
		default:
			unrelated = append(unrelated, conjunct)
		}
	}
	wrong := len(r.closed)
	r.spareArithmetic(round)
	// The reason is mostly a near conjunct about the same symbols, so the others come in by and by.
	broken := slices.Concat(related, unrelated)
	fresh := broken[:min(len(broken), 1+round*round/2)]
	if len(r.closed)+len(r.clashes)+len(r.implications) > 0 {
		fresh = related[:min(len(related), round/2)]
	}
	// All of gini's values must be read before the first new clause.
	for _, found := range r.implications {
		clause := []wire{s.word(found.conclusion)[0]}
		for _, premise := range found.premises {
			clause = append(clause, s.word(premise)[0].not())
			if canFork(premise) {
				s.open(premise, 0)
			}
		}
		s.clauses.require(clause...)
	}
	for _, t := range slices.Concat(r.closed, fresh) {
		s.open(t, round)
	}
	for _, pair := range r.clashes {
		s.noteLemma(congruence(pair[0], pair[1], pair[1].Args))
		s.proof.Opened = append(s.proof.Opened, s.terms.Eq(pair[0], pair[1]))
		samePlace := high
		for i, arg := range pair[0].Args {
			samePlace = s.blaster.and(samePlace, s.same(arg, pair[1].Args[i]))
		}
		s.clauses.require(samePlace.not(), s.blaster.equal(s.word(pair[0]), s.word(pair[1])))
	}
	return wrong+len(r.clashes)+len(r.implications)+len(fresh) > 0
}

// spareArithmetic leaves dear terms closed while there are cheaper clauses to add, and then for a few rounds
// more. Those clauses, or the luck of the next world, often make them needless.
func (r *refinement) spareArithmetic(round int) {
	// impatience keeps a long run of cheap clauses from hiding that arithmetic is the reason.
	const impatience = 16
	isCheap := func(t *term.Term) bool { return patienceWith(t) == 0 }
	hasCheaper := len(r.clashes)+len(r.implications) > 0 || slices.ContainsFunc(r.closed, isCheap)
	r.closed = slices.DeleteFunc(r.closed, func(t *term.Term) bool {
		if !hasCheaper || round%impatience == impatience-1 || isCheap(t) {
			r.spared[t]++
		}
		return r.spared[t] <= patienceWith(t)
	})
}

// patienceWith says for how many rounds a term is spared. It grows with the size of its circuit.
func patienceWith(t *term.Term) int {
	switch {
	case t.Op == term.OpMul, t.Op == term.OpUDiv, t.Op == term.OpURem:
		return 4
	case t.Op == term.OpSum && len(t.Args) > 2:
		return 2
	default:
		return 0
	}
}

// same gives the wire of x == y. As a term, it can later be shown by cases.
func (s *Lazy) same(x, y *term.Term) wire { return s.word(s.terms.Eq(x, y))[0] }

// blame follows a disagreement between gini and the world down to its sources.
func (r *refinement) blame(t *term.Term) {
	if _, done := r.blamed.Get(t); done {
		return
	}
	r.blamed.Set(t, true)
	value, seen := r.chosen(t)
	if (value^r.world.Value(t))&seen == 0 {
		return
	}
	f, isForked := r.forks[t]
	if !r.plain && t.Op == term.OpEq && value == 0 && !t.Args[1].IsConst() && !canFork(t) && r.blameOperands(t) {
		return
	}
	switch {
	case r.pivots[t] && (r.blameChoices(t.Args[0]) || r.blameChoices(t.Args[1])):
	case isForked:
		if value == 0 {
			r.noteStubborn(t)
		}
		r.blame(f.condition)
		if taken, _ := r.chosen(f.condition); taken == 1 {
			r.blame(f.then)
		} else {
			r.blame(f.otherwise)
		}
	case t.IsSymbol():
		r.blameClash(t)
	case !r.isOpen(t):
		r.closed = append(r.closed, t)
	case t.Op == term.OpIte:
		condition, _ := r.chosen(t.Args[0])
		r.blame(t.Args[0])
		r.blame(t.Arm(condition))
	default:
		isConjunction := t.Op == term.OpAnd && t.Width == 1
		for _, arg := range t.Args {
			// A conjunction that is false does not depend on its true parts.
			if argValue, _ := r.chosen(arg); !isConjunction || argValue == value {
				r.blame(arg)
			}
		}
	}
}

// blameOperands deals with an equality that holds in the world though gini has it false, if that can be done
// without its bits.
func (r *refinement) blameOperands(equality *term.Term) bool {
	premises, why := r.premises(equality)
	isKnown := func(known []*term.Term) bool { return slices.Equal(known, premises) }
	if premises == nil {
		premises, why = r.byCases(equality)
	}
	if premises == nil {
		r.noteStubborn(equality)
		return false
	}
	if slices.ContainsFunc(r.implied[equality], isKnown) {
		// gini knows that they imply the equality, so it has one of them false.
		for _, premise := range premises {
			r.blame(premise)
		}
		return true
	}
	r.implied[equality] = append(r.implied[equality], premises)
	r.noteLemma(why)
	r.implications = append(r.implications, implication{premises, equality})
	return true
}

// blameClash deals with a symbol that got its value from another at the same place.
func (r *refinement) blameClash(symbol *term.Term) {
	owner := r.world.owners[r.world.placeOf(symbol)]
	pair := [2]*term.Term{owner, symbol}
	if !r.congruent[pair] {
		r.congruent[pair] = true
		r.clashes = append(r.clashes, pair)
		return
	}
	// gini knows that they agree at equal places, so it has the places wrong.
	for i, arg := range owner.Args {
		r.blame(r.terms.Eq(arg, symbol.Args[i]))
	}
}

const (
	// maxCases bounds the choices that byCases makes, and maxDiffering the terms that it looks at to find
	// each. Both are enough for code that one compiler has copied into the arms of a branch and another has not.
	maxCases     = 24
	maxDiffering = 64
	// choicesPerCase allows for a word that went through memory, which has a choice for each byte.
	choicesPerCase = 8
)

// byCases makes the choices in which the sides of an equality differ, as the world does. If the sides
// then have one normal form, it gives those choices, which imply the equality. That spares gini
// the comparison of two adders or multipliers.
func (r *refinement) byCases(equality *term.Term) (premises []*term.Term, why Lemma) {
	b := r.terms
	why = Lemma{Rule: step.Choices, Terms: []*term.Term{equality}}
	x, y := equality.Args[0], equality.Args[1]
	for len(premises) < maxCases && len(why.Numbers) < choicesPerCase*maxCases {
		own := differing(x, y, func(t *term.Term) bool { return t.Contains(term.OpIte) }, maxDiffering)
		at := slices.IndexFunc(own, func(t *term.Term) bool { return t.Op == term.OpIte })
		if at < 0 {
			return nil, why
		}
		choice := own[at]
		condition := choice.Args[0]
		taken := r.world.Value(condition)
		if taken == 0 {
			condition = b.Not(condition)
		}
		if !slices.Contains(premises, condition) {
			premises = append(premises, condition)
		}
		why.Terms, why.Numbers = append(why.Terms, choice), append(why.Numbers, int64(taken))
		results := map[*term.Term]*term.Term{choice: choice.Arm(taken)}
		x, y = substitute(b, x, choice.ID(), results), substitute(b, y, choice.ID(), results)
		if b.Eq(x, y).IsOnes() {
			return premises, why
		}
	}
	return nil, why
}

// differing gives the terms that only one of x and y has, above all that they share, the newest first. It
// looks at a limited number, and only at those that isFollowed.
func differing(x, y *term.Term, isFollowed func(*term.Term) bool, limit int) (terms []*term.Term) {
	const inX, inY = 1, 2
	sides := map[*term.Term]int{}
	// pending is in order of ID. A term is newer than its operands, so its sides are complete when it is last.
	var pending []*term.Term
	add := func(t *term.Term, side int) {
		if sides[t] == 0 && isFollowed(t) {
			at, _ := slices.BinarySearchFunc(pending, t, func(p, q *term.Term) int { return p.ID() - q.ID() })
			pending = slices.Insert(pending, at, t)
		}
		sides[t] |= side
	}
	add(x, inX)
	add(y, inY)
	for len(terms) < limit && len(pending) > 0 {
		t := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if sides[t] == inX|inY {
			continue
		}
		terms = append(terms, t)
		for _, arg := range t.Args {
			add(arg, sides[t])
		}
	}
	return terms
}

// substitute rebuilds t with the replacements in results, none of which has an ID below oldest.
func substitute(b *term.Builder, t *term.Term, oldest int, results map[*term.Term]*term.Term) *term.Term {
	if t.ID() < oldest || !t.Contains(term.OpIte) {
		return t
	}
	if results[t] != nil {
		return results[t]
	}
	args := make([]*term.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = substitute(b, arg, oldest, results)
	}
	results[t] = t
	if !slices.Equal(args, t.Args) {
		results[t] = b.Rebuild(t, args...)
	}
	return results[t]
}
