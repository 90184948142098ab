package words

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Facts is an immutable conjunction of conditions, held in simplified form.
//
// The conditions of its facts together mean exactly what was assumed: a condition is simplified only
// under facts that stay, and taken out only to be added again or because they imply it. After
// byte(0) == 4 and byte(0) <= byte(1), the facts are byte(0) == 4 and 4 <= byte(1), each held as a
// set of values.
type Facts struct {
	solver *Solver
	// assumed is the latest condition as it was given, and depth counts the calls of Assume.
	assumed    *term.Term
	depth      int
	impossible bool
	// facts shares its array with the Facts that this one came from, so it is never changed in place.
	facts []*fact
	// fixed is a Bloom filter of the symbols for which some fact gives a replacement.
	fixed uint64
}

// fact is one conjunct, and what was derived from it.
type fact struct {
	condition *term.Term
	// depth says which call of Assume added it.
	depth int
	// symbol is set if the condition is a function of one small symbol. values is then what all
	// facts so far leave for it.
	symbol *term.Term
	values Set
	// subject, if set, equals replacement, which is simpler.
	subject, replacement *term.Term
	// rows are each at least zero.
	rows []Form
}

// NoFacts is the empty conjunction.
func (s *Solver) NoFacts() *Facts { return &Facts{solver: s} }

// Impossible reports whether the facts are already known to contradict each other.
func (f *Facts) Impossible() bool { return f.impossible }

// Conditions gives conjuncts that together mean the same as all that was assumed.
func (f *Facts) Conditions() []*term.Term {
	if f.impossible {
		return []*term.Term{f.solver.terms.Bool(false)}
	}
	conditions := make([]*term.Term, len(f.facts))
	for i, known := range f.facts {
		conditions[i] = known.condition
	}
	return conditions
}

// NonLinear gives the Conditions that Rows leaves out.
func (f *Facts) NonLinear() []*term.Term {
	var conditions []*term.Term
	for i := range f.facts {
		if len(f.facts[i].rows) == 0 {
			conditions = append(conditions, f.facts[i].condition)
		}
	}
	return conditions
}

// Values gives the values that a symbol of at most SmallWidth bits may still have.
func (f *Facts) Values(symbol *term.Term) Set {
	for i := len(f.facts) - 1; i >= 0; i-- {
		if f.facts[i].symbol == symbol {
			return f.facts[i].values
		}
	}
	return FullSet(symbol.Width)
}

// Assume gives the facts with one more condition.
func (f *Facts) Assume(condition *term.Term) *Facts {
	next := *f
	next.assumed = condition
	next.depth++
	next.facts = slices.Clip(f.facts) // so that an append copies
	if !f.impossible {
		next.add(f.Simplify(condition))
	}
	return &next
}

// add records a simplified condition in facts that nobody else has seen yet. Older conditions on a
// symbol that it fixes bits of are then added again, with those bits in place.
func (f *Facts) add(condition *term.Term) {
	for _, old := range f.recordEach(condition) {
		if !f.impossible && !f.rulesOut(old) {
			f.add(f.Simplify(old))
		}
	}
}

// recordEach records the conjuncts of a condition, each simplified under those before it. It gives
// the older conditions that must be added again.
func (f *Facts) recordEach(condition *term.Term) (removed []*term.Term) {
	for i, conjunct := range f.solver.setsFirst(condition.Conjuncts()) {
		switch {
		case f.impossible:
		case i > 0:
			removed = append(removed, f.recordEach(f.Simplify(conjunct))...)
		case conjunct.IsConst():
			f.impossible = conjunct.IsZero()
		default:
			removed = f.record(conjunct)
		}
	}
	return removed
}

// setsFirst moves the conditions on one small symbol to the front: x >= 1 shows that x - 1 does not wrap.
func (s *Solver) setsFirst(conditions []*term.Term) []*term.Term {
	if len(conditions) == 1 {
		return conditions
	}
	rank := func(condition *term.Term) int {
		if s.soleSymbol(condition) != nil {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(conditions), func(x, y *term.Term) int { return rank(x) - rank(y) })
}

// record is recordEach for one conjunct.
func (f *Facts) record(condition *term.Term) (removed []*term.Term) {
	b := f.solver.terms
	added := &fact{condition: condition, depth: f.depth, symbol: f.solver.soleSymbol(condition)}
	switch {
	case added.symbol != nil:
		before := f.Values(added.symbol)
		added.values = before.intersection(f.solver.truth(condition))
		if added.values == (Set{}) {
			f.impossible = true
			return nil
		}
		oldMask, _ := before.FixedBits()
		mask, ones := added.values.FixedBits()
		if mask != oldMask {
			free := b.And(added.symbol, b.Const(^mask, added.symbol.Width))
			added.subject = added.symbol
			added.replacement = b.Or(free, b.Const(ones, added.symbol.Width))
		}
	case condition.Op == term.OpEq && condition.Args[1].IsConst():
		added.subject, added.replacement = condition.Args[0], condition.Args[1]
		added.rows = f.rowsOf(condition)
	case condition.Op == term.OpNot:
		added.subject, added.replacement = condition.Args[0], b.Bool(false)
		added.rows = f.rowsOf(condition)
	default:
		added.subject, added.replacement = condition, b.Bool(true)
		added.rows = f.rowsOf(condition)
	}
	if added.subject != nil && added.subject.IsSymbol() {
		f.fixed |= added.subject.Symbols()
		removed = f.removeUsers(added.subject)
	}
	f.facts = append(f.facts, added)
	// What Simplify remembers was worked out without this fact.
	f.solver.memoOwner = nil
	return removed
}

// removeUsers takes out the conditions that relate symbol to something else.
func (f *Facts) removeUsers(symbol *term.Term) (removed []*term.Term) {
	uses := func(old *fact) bool { return old.symbol != symbol && f.solver.mentions(old.condition, symbol) }
	if !slices.ContainsFunc(f.facts, uses) {
		return nil
	}
	var kept []*fact
	for _, old := range f.facts {
		if uses(old) {
			removed = append(removed, old.condition)
		} else {
			kept = append(kept, old)
		}
	}
	f.facts = kept
	return removed
}

// mentions reports whether symbol occurs anywhere in t. It looks into each read once: an offset
// may hold all earlier reads, and theirs do too.
func (s *Solver) mentions(t, symbol *term.Term) bool {
	s.searched.Reset()
	return s.search(t, symbol)
}

func (s *Solver) search(t, symbol *term.Term) bool {
	_, again := s.searched.Get(t)
	mayContain := t.Symbols()&symbol.Symbols() == symbol.Symbols()
	if again || !mayContain {
		return false
	}
	s.searched.Set(t, struct{}{})
	for _, inner := range s.Symbols(t) {
		if inner == symbol {
			return true
		}
		for _, arg := range inner.Args {
			if s.search(arg, symbol) {
				return true
			}
		}
	}
	return false
}

// rulesOut reports whether condition denies a conjunction that the values of a symbol rule out.
// A long select leaves one of these for each earlier case, so they must go cheaply.
func (f *Facts) rulesOut(condition *term.Term) bool {
	if condition.Op != term.OpNot {
		return false
	}
	return slices.ContainsFunc(condition.Args[0].Conjuncts(), func(conjunct *term.Term) bool {
		symbol := f.solver.soleSymbol(conjunct)
		return symbol != nil && f.Values(symbol).intersection(f.solver.truth(conjunct)) == Set{}
	})
}
