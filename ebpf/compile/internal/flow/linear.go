package flow

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Sums over larger values or coefficients are not followed, which keeps all the arithmetic here
// far inside 64 bits.
const (
	maxAddend = 1 << 33
	maxCoef   = 1 << 20
)

// Addend is a term times a coefficient.
type Addend struct {
	Term *term.Term
	Coef int64
}

// Linear is a sum over the integers: it does not wrap.
type Linear struct {
	Addends []Addend
	Const   int64
}

// Coef gives the coefficient of t.
func (l Linear) Coef(t *term.Term) int64 {
	for _, a := range l.Addends {
		if a.Term == t {
			return a.Coef
		}
	}
	return 0
}

// Plus gives l + coef * t.
func (l Linear) Plus(t *term.Term, coef int64) Linear {
	coef += l.Coef(t)
	l.Addends = slices.DeleteFunc(slices.Clone(l.Addends), func(a Addend) bool { return a.Term == t })
	if coef != 0 {
		l.Addends = append(l.Addends, Addend{t, coef})
	}
	return l
}

// Covers reports whether l has at least as much of each term as other. Constants do not count.
func (l Linear) Covers(other Linear) bool {
	return !slices.ContainsFunc(other.Addends, func(a Addend) bool { return l.Coef(a.Term) < a.Coef })
}

// Includes reports whether a packet of length l is sure to have the other length.
func (l Linear) Includes(other Linear) bool { return l.Covers(other) && l.Const >= other.Const }

// IsIncludedIn reports whether one of some lengths includes l.
func (l Linear) IsIncludedIn(lengths []Linear) bool {
	return slices.ContainsFunc(lengths, func(known Linear) bool { return known.Includes(l) })
}

// Variable gives l without its constant.
func (l Linear) Variable() Linear { return Linear{Addends: l.Addends} }

// Minus gives l - other.
func (l Linear) Minus(other Linear) Linear {
	for _, a := range other.Addends {
		l = l.Plus(a.Term, -a.Coef)
	}
	l.Const -= other.Const
	return l
}

// SameBase reports whether l and other differ only in their constants.
func (l Linear) SameBase(other Linear) bool { return l.Covers(other) && other.Covers(l) }

// Term gives the sum as a 64-bit term.
func (l Linear) Term(b *term.Builder) *term.Term {
	var args []*term.Term
	var coefs []uint64
	for _, a := range l.Addends {
		args = append(args, a.Term)
		coefs = append(coefs, uint64(a.Coef))
	}
	return b.Sum(term.MaxWidth, uint64(l.Const), args, coefs)
}

// Span bounds a sum, or reports that it is too large to follow.
func (f *Facts) Span(l Linear) (lo, hi int64, ok bool) {
	lo, hi = l.Const, l.Const
	for _, a := range l.Addends {
		r := f.Range(a.Term)
		if r.Hi > maxAddend || a.Coef > maxCoef || a.Coef < -maxCoef {
			return 0, 0, false
		}
		low, high := a.Coef*int64(r.Lo), a.Coef*int64(r.Hi)
		lo += min(low, high)
		hi += max(low, high)
	}
	return lo, hi, max(hi, -lo) < 1<<60
}

// Exact writes an OpSum as a sum that does not wrap, if the facts allow it, and bounds it. In 8
// bits, x + 251 is x - 5 once x is known to be at least 5. A coefficient may be meant as signed or not,
// so both readings are tried.
func (f *Facts) Exact(sum *term.Term) (Linear, Range, bool) {
	for _, signed := range []bool{false, true} {
		l := Linear{Const: term.Signed(sum.Value, sum.Width)}
		for i, arg := range sum.Args {
			coef := int64(sum.Coefs[i])
			if signed {
				coef = term.Signed(sum.Coefs[i], sum.Width)
			}
			l.Addends = append(l.Addends, Addend{arg, coef})
		}
		lo, hi, ok := f.Span(l)
		if gap, ordered := f.difference(l); ordered {
			lo = max(lo, l.Const+gap)
		}
		// All values must wrap equally often, and the multiple of 2^width that undoes it must fit.
		wrapsAlike := lo>>sum.Width == hi>>sum.Width
		if ok && lo <= hi && wrapsAlike && (sum.Width < 62 || lo >= 0) {
			turns := lo >> sum.Width << sum.Width
			l.Const -= turns
			return l, Range{uint64(lo - turns), uint64(hi - turns)}, true
		}
	}
	return Linear{}, Range{}, false
}

// difference gives the least value of x - y, if that is l's variable part and x is known to be no less than y.
func (f *Facts) difference(l Linear) (gap int64, ordered bool) {
	if len(l.Addends) != 2 || l.Addends[0].Coef*l.Addends[1].Coef != -1 {
		return 0, false
	}
	b, x, y := f.terms, l.Addends[0].Term, l.Addends[1].Term
	if l.Addends[0].Coef < 0 {
		x, y = y, x
	}
	width := max(x.Width, y.Width)
	x, y = b.ZeroExtend(x, width), b.ZeroExtend(y, width)
	if f.Range(b.Ule(x, y)).Hi == 0 {
		return 1, true
	}
	return 0, f.Range(b.Ule(y, x)).Lo == 1
}

// Flatten writes t as a sum, looking into concatenations and into sums that do not wrap.
func (f *Facts) Flatten(t *term.Term) Linear { return f.flatten(Linear{}, t, 1) }

func (f *Facts) flatten(l Linear, t *term.Term, coef int64) Linear {
	switch t.Op {
	case term.OpConst:
		l.Const += coef * int64(t.Value)
		return l
	case term.OpConcat:
		for _, part := range slices.Backward(t.Args) {
			l = f.flatten(l, part, coef)
			coef <<= part.Width
		}
		return l
	case term.OpSum:
		inner, _, exact := f.Exact(t)
		if !exact && t.Width == term.MaxWidth {
			// The code computes in 64 bits, so it wraps just as this sum does.
			inner, exact = Linear{Const: int64(t.Value)}, true
			for i, arg := range t.Args {
				inner.Addends = append(inner.Addends, Addend{arg, int64(t.Coefs[i])})
			}
		}
		if exact {
			l.Const += coef * inner.Const
			for _, a := range inner.Addends {
				l = f.flatten(l, a.Term, coef*a.Coef)
			}
			return l
		}
	default:
	}
	return l.Plus(t, coef)
}

// Offset writes a place in the packet as a sum in which nothing is negative, as the verifier wants
// of what is added to a pointer. At worst the sum has t as its one term.
func (f *Facts) Offset(t *term.Term) Linear {
	if l := f.Flatten(t); l.suitsPointer() {
		return l
	}
	// The facts may have opened a difference, which without them stays one term.
	if l := NewFacts(f.terms).Flatten(t); l.suitsPointer() {
		return l
	}
	return Linear{Addends: []Addend{{t, 1}}}
}

// suitsPointer reports whether all parts of l are small and none is negative.
func (l Linear) suitsPointer() bool {
	for _, a := range l.Addends {
		// A whole 64-bit register in an offset is the cursor.
		isCursor := a.Term.Op == term.OpReg && a.Coef == 1
		if a.Coef < 0 || a.Coef > maxCoef || a.Term.Max() > maxAddend && !isCursor {
			return false
		}
	}
	return l.Const >= 0 && l.Const <= maxAddend
}

// Needed gives the number of bytes that cond asks of the packet, or nil if it asks something else.
// It knows the three normal forms of Builder.Has: count <= length, length != 0 and !(length <= constant).
func Needed(b *term.Builder, cond *term.Term) *term.Term {
	if !cond.Contains(term.OpLength) {
		return nil
	}
	isLength := func(t *term.Term) bool { return b.ZeroExtend(t, term.MaxWidth) == b.Length() }
	var count *term.Term
	switch {
	case cond.Op == term.OpUle && isLength(cond.Args[1]):
		count = b.ZeroExtend(cond.Args[0], term.MaxWidth)
	case cond.Op != term.OpNot:
		return nil
	case cond.Args[0].Op == term.OpEq && isLength(cond.Args[0].Args[0]) && cond.Args[0].Args[1].IsZero():
		count = b.Const(1, term.MaxWidth)
	case cond.Args[0].Op == term.OpUle && isLength(cond.Args[0].Args[0]) && cond.Args[0].Args[1].IsConst():
		count = b.Const(cond.Args[0].Args[1].Value+1, term.MaxWidth)
	default:
		return nil
	}
	if count.Contains(term.OpLength) {
		return nil
	}
	return count
}
