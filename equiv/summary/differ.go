package summary

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Differ is the condition that two terms differ. It takes from two sums what they have in common, so that no
// solver has to add it up twice.
func Differ(b *term.Builder, x, y *term.Term) *term.Term {
	// The bits above are zero in both.
	width := term.BitsFor(x.Max() | y.Max())
	x, y = b.Slice(x, 0, width), b.Slice(y, 0, width)
	plainX, plainY := withoutComplements(b, x), withoutComplements(b, y)
	constant, ofX, coefsX := addendsOf(plainX)
	_, ofY, coefsY := addendsOf(plainY)
	var shared []*term.Term
	var coefs []uint64
	for i, addend := range ofX {
		if at := slices.Index(ofY, addend); at >= 0 && coefsY[at] == coefsX[i] {
			shared, coefs = append(shared, addend), append(coefs, coefsX[i])
		}
	}
	if shared == nil && plainX != plainY {
		return b.Ne(x, y)
	}
	// Whatever is taken from both leaves them as equal as they were.
	common := b.Sum(width, constant, shared, coefs)
	restX, restY := b.Sub(plainX, common), b.Sub(plainY, common)
	if term.BitsFor(restX.Max()|restY.Max()) == width {
		return b.Ne(restX, restY)
	}
	// What is left may be two narrower sums.
	return Differ(b, restX, restY)
}

// addendsOf gives t as a constant plus terms times coefficients, modulo its width.
func addendsOf(t *term.Term) (constant uint64, addends []*term.Term, coefs []uint64) {
	sum := t
	if t.Op == term.OpConcat && len(t.Args) == 2 && t.Args[0].IsZero() && t.Args[1].NeverWraps() {
		sum = t.Args[1]
	}
	if sum.Op == term.OpSum {
		return sum.Value, sum.Args, sum.Coefs
	}
	return 0, []*term.Term{t}, []uint64{1}
}

// withoutComplements gives t with each addend ^x written as all ones less x.
func withoutComplements(b *term.Builder, t *term.Term) *term.Term {
	constant, addends, coefs := addendsOf(t)
	addends, coefs = slices.Clone(addends), slices.Clone(coefs)
	for i, addend := range addends {
		if addend.Op == term.OpNot {
			constant += coefs[i] * term.Mask(addend.Width)
			addends[i], coefs[i] = addend.Args[0], -coefs[i]
		}
	}
	return b.Sum(t.Width, constant, addends, coefs)
}
