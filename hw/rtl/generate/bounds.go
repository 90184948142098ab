package generate

import (
	"math/bits"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// span is the numbers from least to most.
type span struct{ least, most uint64 }

func (s span) plus(other span) span { return span{s.least + other.least, s.most + other.most} }

func (s span) or(other span) span { return span{min(s.least, other.least), max(s.most, other.most)} }

func (s span) holds(b *term.Builder, t *term.Term) *term.Term {
	most := min(s.most, term.Mask(t.Width))
	return b.And(b.Ule(b.Const(s.least, t.Width), t), b.Ule(t, b.Const(most, t.Width)))
}

// isPossible asks whether some packet meets the conditions, given the facts of the latest cut.
func (p *planner) isPossible(conditions ...*term.Term) bool {
	all := p.terms.And(conditions...)
	if p.err != nil || all.IsZero() {
		return false
	}
	answer, err := smt.Decide(p.ctx, p.solver, []*term.Term{p.current.from.facts, all})
	p.fail(err)
	return answer == smt.Sat
}

// spanOf gives the least and the greatest value of t where a condition holds, by bisection.
func (p *planner) spanOf(t, condition *term.Term) span {
	if t.IsConst() {
		return span{t.Value, t.Value}
	}
	b, found := p.terms, span{0, t.Max()}
	for reached := uint64(0); reached < found.most; {
		middle := found.most - (found.most-reached)/2
		// Most values are small, though their terms are wide.
		if reached == 0 && found.most > 255 {
			middle = 1 << (bits.Len64(found.most) / 2)
		}
		if p.isPossible(condition, b.Ule(b.Const(middle, t.Width), t)) {
			reached = middle
		} else {
			found.most = middle - 1
		}
	}
	// Zero is the most usual answer, so it is asked first.
	for reached, middle := found.most, uint64(0); found.least < reached; middle = found.least + (reached-found.least)/2 {
		if p.isPossible(condition, b.Ule(t, b.Const(middle, t.Width))) {
			reached = middle
		} else {
			found.least = middle + 1
		}
	}
	return found
}

// plainDistance is the greatest step of the cursor whose bound is taken from its term alone. Longer ones are
// mostly differences that a guard keeps from wrapping.
const plainDistance = 1 << 12

// distanceOf bounds a number of bytes.
func (p *planner) distanceOf(t, condition *term.Term) span {
	if t.IsConst() || t.Max() > plainDistance {
		return p.spanOf(t, condition)
	}
	return span{leastOf(t), t.Max()}
}

// leastOf is a lower bound that follows from a term's structure.
func leastOf(t *term.Term) (least uint64) {
	switch {
	case t.IsConst(), t.NeverWraps():
		return t.Value
	case t.Op == term.OpConcat:
		for _, part := range t.Args {
			least = least<<part.Width | leastOf(part)
		}
	}
	return least
}

// residue says that a number's low bits, as many as known, are those of value.
type residue struct {
	known int
	value uint64
}

func (r residue) or(other residue) residue {
	return residue{min(r.known, other.known, bits.TrailingZeros64(r.value^other.value)), r.value}
}

func (p *planner) residueOf(t *term.Term) residue {
	r, found := p.residues.Get(t)
	if found {
		return r
	}
	switch t.Op {
	case term.OpConst:
		r = residue{term.MaxWidth, t.Value}
	case term.OpIte:
		r = p.residueOf(t.Args[1]).or(p.residueOf(t.Args[2]))
	case term.OpSlice:
		if whole := p.residueOf(t.Args[0]); whole.known > t.Low {
			r = residue{min(whole.known-t.Low, t.Width), whole.value >> t.Low}
		}
	case term.OpConcat:
		r = residue{known: term.MaxWidth}
		for _, part := range t.Args {
			low := p.residueOf(part)
			if low.known >= part.Width {
				low = residue{min(term.MaxWidth, r.known+part.Width), r.value<<part.Width | low.value&term.Mask(part.Width)}
			}
			r = low
		}
	case term.OpSum:
		r = residue{t.Width, t.Value}
		for i, arg := range t.Args {
			addend := p.residueOf(arg)
			known := min(addend.known, arg.Width)
			r.known = min(r.known, known+bits.TrailingZeros64(t.Coefs[i]))
			r.value += t.Coefs[i] * (addend.value & (1<<known - 1))
		}
	default:
	}
	p.residues.Set(t, r)
	return r
}
