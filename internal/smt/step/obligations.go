package step

import (
	"fmt"
	"iter"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Obligations are lists of conditions, each of which must not hold together. One mostly begins as the one
// before it does, so only the rest of it is kept.
type Obligations struct {
	// Terms made the conditions.
	Terms *term.Builder
	// AreVast says that they are about whole programs, and not about one path through a parser.
	AreVast bool

	list   []obligation
	latest []*term.Term
}

type obligation struct {
	shared int
	rest   []*term.Term
}

// Unmet is the error that the conditions of the obligation with this index can hold together.
type Unmet int

func (u Unmet) Error() string { return fmt.Sprintf("obligation %d is not met", int(u)) }

func sharedLength(x, y []*term.Term) int {
	for i, t := range x {
		if i == len(y) || y[i] != t {
			return i
		}
	}
	return len(x)
}

// Add appends an obligation. It does not keep the slice.
func (o *Obligations) Add(conditions []*term.Term) {
	shared := sharedLength(o.latest, conditions)
	o.list = append(o.list, obligation{shared, slices.Clone(conditions[shared:])})
	o.latest = append(o.latest[:shared], conditions[shared:]...)
}

// All yields each obligation with its index. The slice is good until the next.
func (o *Obligations) All() iter.Seq2[int, []*term.Term] {
	return func(yield func(int, []*term.Term) bool) {
		var conditions []*term.Term
		for i, next := range o.list {
			conditions = append(conditions[:next.shared], next.rest...)
			if !yield(i, conditions) {
				return
			}
		}
	}
}

// Copy gives the same obligations in a new Builder, so that untrusted code can have them. Their terms keep
// their shapes and their order.
func (o *Obligations) Copy() *Obligations {
	var copies term.Memo[*term.Term]
	var needed []*term.Term
	need := func(terms []*term.Term) {
		for _, t := range terms {
			if _, found := copies.Get(t); !found {
				copies.Set(t, nil)
				needed = append(needed, t)
			}
		}
	}
	for _, next := range o.list {
		need(next.rest)
	}
	for i := 0; i < len(needed); i++ {
		need(needed[i].Args)
	}
	copyOf := func(terms []*term.Term) []*term.Term {
		copied := make([]*term.Term, len(terms))
		for i, t := range terms {
			copied[i], _ = copies.Get(t)
		}
		return copied
	}
	result := &Obligations{Terms: term.NewBuilder(), AreVast: o.AreVast, list: slices.Clone(o.list)}
	slices.SortFunc(needed, func(x, y *term.Term) int { return x.ID() - y.ID() })
	for _, t := range needed {
		copies.Set(t, result.Terms.Verbatim(t, copyOf(t.Args)...))
	}
	for i, next := range o.list {
		result.list[i].rest = copyOf(next.rest)
	}
	return result
}

// Path is the conditions of one obligation at a time. The zero value has none.
type Path struct {
	conditions []*term.Term
	// counts has, for a condition that is no negation, how often the path says that it is false and true.
	counts term.Memo[[2]int32]
	// clashes counts the conditions that it says both of, and the times that it says false itself.
	clashes int
}

// Set turns to an obligation. It does not keep the slice.
func (p *Path) Set(conditions []*term.Term) {
	shared := sharedLength(p.conditions, conditions)
	for _, gone := range p.conditions[shared:] {
		p.count(gone, -1)
	}
	for _, added := range conditions[shared:] {
		p.count(added, 1)
	}
	p.conditions = append(p.conditions[:shared], conditions[shared:]...)
}

func (p *Path) count(condition *term.Term, change int32) {
	if condition.IsZero() {
		p.clashes += int(change)
	}
	if condition.Op == term.OpAnd {
		for _, conjunct := range condition.Args {
			p.count(conjunct, change)
		}
	}
	base, value := Literal(condition)
	counts, _ := p.counts.Get(base)
	if min(counts[0], counts[1]) > 0 {
		p.clashes--
	}
	counts[value] += change
	if min(counts[0], counts[1]) > 0 {
		p.clashes++
	}
	p.counts.Set(base, counts)
}

// ContradictsItself reports whether the path has false, or a condition and its negation.
func (p *Path) ContradictsItself() bool { return p.clashes > 0 }

// Meets reports whether each condition is true, or is on the path as a whole or as a conjunct.
func (p *Path) Meets(conditions []*term.Term) bool {
	for _, condition := range conditions {
		base, value := Literal(condition)
		if counts, _ := p.counts.Get(base); counts[value] == 0 && !condition.IsOnes() {
			return false
		}
	}
	return true
}

// Refutations holds facts that conclude false. The zero value has none.
type Refutations struct {
	byGiven term.Memo[[]*Fact]
}

// Add enters a fact that IsRefutation.
func (r *Refutations) Add(fact *Fact) {
	for _, given := range fact.Given {
		facts, _ := r.byGiven.Get(given)
		r.byGiven.Set(given, append(facts, fact))
	}
}

// Find gives a refutation of the path, or nil. It looks only at those that use one of its last conditions.
func (r *Refutations) Find(p *Path, last int) *Fact {
	for _, condition := range slices.Backward(p.conditions[max(len(p.conditions)-last, 0):]) {
		for _, conjunct := range condition.Conjuncts() {
			facts, _ := r.byGiven.Get(conjunct)
			for _, fact := range slices.Backward(facts) {
				if p.Meets(fact.Given) {
					return fact
				}
			}
		}
	}
	return nil
}
