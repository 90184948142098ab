package flow

import (
	"maps"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Range is the values from Lo to Hi.
type Range struct{ Lo, Hi uint64 }

// Meet gives the values that lie in both ranges. If there are none the code in question never
// runs, and either range will do.
func (r Range) Meet(other Range) Range {
	both := Range{max(r.Lo, other.Lo), min(r.Hi, other.Hi)}
	if both.Lo <= both.Hi {
		return both
	}
	return r
}

// Facts is what the conditions on one path through a region say about its terms. Nothing is
// carried from one region to the next, so each fact is easy to prove again.
type Facts struct {
	terms *term.Builder
	// known has the ranges that were assumed, and memo the answers of Range since the last of those.
	known, memo map[*term.Term]Range
}

// NewFacts knows only what follows from the structure of terms.
func NewFacts(b *term.Builder) *Facts {
	return &Facts{terms: b, known: map[*term.Term]Range{}, memo: map[*term.Term]Range{}}
}

func (f *Facts) clone() *Facts {
	return &Facts{terms: f.terms, known: maps.Clone(f.known), memo: map[*term.Term]Range{}}
}

// With gives a copy of f in which cond holds too.
func (f *Facts) With(cond *term.Term) *Facts {
	other := f.clone()
	other.Assume(cond)
	return other
}

// Assume adds that cond holds. Conditions on the packet's length are left to the code generator.
func (f *Facts) Assume(cond *term.Term) {
	if !cond.Contains(term.OpLength) {
		f.learn(cond, Range{1, 1})
	}
}

// learn narrows t to r. If that settles a condition, its operands are narrowed too.
func (f *Facts) learn(t *term.Term, r Range) {
	if t.IsConst() {
		return
	}
	r = f.Range(t).Meet(r)
	f.known[t] = r
	f.memo = map[*term.Term]Range{}
	if t.Width > 1 || r.Lo != r.Hi {
		return
	}
	holds := r.Lo == 1
	switch t.Op {
	case term.OpNot:
		f.learn(t.Args[0], Range{1 - r.Lo, 1 - r.Lo})
	case term.OpAnd:
		if holds {
			for _, conjunct := range t.Args {
				f.learn(conjunct, r)
			}
		} else if open := f.open(t); len(open) == 1 {
			f.learn(open[0], r)
		}
	case term.OpEq:
		// A range can lose a single value only at one of its ends.
		x, y := f.Range(t.Args[0]), f.Range(t.Args[1])
		switch {
		case holds:
			f.learn(t.Args[0], y)
			f.learn(t.Args[1], x)
		case y.Lo == y.Hi && x.Lo == y.Lo:
			f.learn(t.Args[0], Range{x.Lo + 1, x.Hi})
		case y.Lo == y.Hi && x.Hi == y.Lo:
			f.learn(t.Args[0], Range{x.Lo, x.Hi - 1})
		}
	case term.OpUle:
		small, large, gap := t.Args[0], t.Args[1], uint64(0)
		if !holds {
			small, large, gap = large, small, 1
		}
		f.learn(small, Range{0, f.Range(large).Hi - gap})
		f.learn(large, Range{f.Range(small).Lo + gap, large.Max()})
	default:
	}
}

// open gives the conjuncts of cond that are not known to hold.
func (f *Facts) open(cond *term.Term) []*term.Term {
	var open []*term.Term
	for _, conjunct := range cond.Conjuncts() {
		if f.Range(conjunct).Lo == 0 {
			open = append(open, conjunct)
		}
	}
	return open
}

// Range bounds the value of t.
func (f *Facts) Range(t *term.Term) Range {
	if t.IsConst() {
		return Range{t.Value, t.Value}
	}
	r, found := f.memo[t]
	if !found {
		r = f.derive(t).Meet(Range{0, t.Max()})
		if known, found := f.known[t]; found {
			r = known.Meet(r)
		}
		f.memo[t] = r
	}
	return r
}

// derive bounds t by the ranges of its operands.
func (f *Facts) derive(t *term.Term) Range {
	mask := term.Mask(t.Width)
	switch t.Op {
	case term.OpSlice:
		// The order of values survives only if the bits that are cut off above are the same in all.
		r, top := f.Range(t.Args[0]), t.Low+t.Width
		if r.Lo>>top == r.Hi>>top {
			return Range{r.Lo >> t.Low & mask, r.Hi >> t.Low & mask}
		}
	case term.OpConcat:
		var whole Range
		for _, part := range t.Args {
			r := f.Range(part)
			whole = Range{whole.Lo<<part.Width | r.Lo, whole.Hi<<part.Width | r.Hi}
		}
		return whole
	case term.OpSum:
		if _, r, exact := f.Exact(t); exact {
			return r
		}
	case term.OpNot:
		r := f.Range(t.Args[0])
		return Range{mask - r.Hi, mask - r.Lo}
	case term.OpAnd:
		whole := Range{0, mask}
		if t.Width == 1 && len(f.open(t)) == 0 {
			whole.Lo = 1
		}
		for _, arg := range t.Args {
			whole.Hi = min(whole.Hi, f.Range(arg).Hi)
		}
		return whole
	case term.OpEq:
		x, y := f.Range(t.Args[0]), f.Range(t.Args[1])
		return truth(x == y && x.Lo == x.Hi, x.Hi < y.Lo || y.Hi < x.Lo)
	case term.OpUle:
		x, y := f.Range(t.Args[0]), f.Range(t.Args[1])
		return truth(x.Hi <= y.Lo, x.Lo > y.Hi)
	default:
	}
	return Range{0, mask}
}

func truth(always, never bool) Range {
	switch {
	case always:
		return Range{1, 1}
	case never:
		return Range{0, 0}
	}
	return Range{0, 1}
}

// Simplify drops what is already known from a condition.
func (f *Facts) Simplify(cond *term.Term) *term.Term {
	r := f.Range(cond)
	switch {
	case r.Lo == r.Hi:
		return f.terms.Bool(r.Lo == 1)
	case IsTangled(cond):
	case cond.Op == term.OpNot:
		return f.terms.Not(f.Simplify(cond.Args[0]))
	case cond.Op == term.OpAnd:
		open := f.open(cond)
		for i, conjunct := range open {
			open[i] = f.Simplify(conjunct)
		}
		return f.terms.And(open...)
	}
	return cond
}

// maxPlainNesting is how deep the "and" and "or" of a condition may alternate. A select on a tuple of sets has three.
const maxPlainNesting = 8

// IsTangled reports whether a condition is too deep to be taken apart as a tree. A flag that is used twice in each of
// a row of assignments is a small term, but doubles as a tree with each of them.
func IsTangled(cond *term.Term) bool {
	level := []*term.Term{cond}
	for range maxPlainNesting + 1 {
		var next []*term.Term
		seen := map[*term.Term]bool{}
		for _, part := range level {
			if part.Op == term.OpNot {
				part = part.Args[0]
			}
			if part.Op == term.OpAnd && !seen[part] {
				seen[part] = true
				next = append(next, part.Args...)
			}
		}
		if len(next) == 0 {
			return false
		}
		level = next
	}
	return true
}

// excluder gives a test of whether another guard cannot hold together with guard.
func excluder(b *term.Builder, guard *term.Term) func(other *term.Term) bool {
	var alternatives []*Facts
	for _, disjunct := range disjuncts(b, guard) {
		alternatives = append(alternatives, NewFacts(b).With(disjunct))
	}
	return func(other *term.Term) bool {
		for _, facts := range alternatives {
			if facts.Range(other).Hi != 0 {
				return false
			}
		}
		// A test of the length may be what makes the other guard's bytes readable.
		return !guard.Contains(term.OpLength) && !other.Contains(term.OpLength)
	}
}
