package step

import (
	"math/bits"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Huge is above the magnitude of every number in a Form, so that adding two cannot overflow.
const Huge = 1 << 62

// MulAdd gives total + x*y, and whether total, the product and the result are all below Huge.
func MulAdd(total, x, y int64) (int64, bool) {
	high, product := bits.Mul64(magnitude(x), magnitude(y))
	result := total + x*y
	return result, high == 0 && product < Huge && magnitude(total) < Huge && magnitude(result) < Huge
}

func magnitude(x int64) uint64 { return uint64(max(x, -x)) }

// Atom is a term read as an integer.
type Atom struct {
	Term   *term.Term
	Signed bool
}

// before orders atoms.
func (a Atom) before(other Atom) bool {
	return a.Term.ID() < other.Term.ID() || a.Term == other.Term && !a.Signed && other.Signed
}

// Extreme gives the value at which coef times the atom is greatest, if its structure shows a small one.
func (a Atom) Extreme(coef int64) (value int64, isBounded bool) {
	if coef < 0 {
		return 0, !a.Signed
	}
	return int64(a.Term.Max()), !a.Signed && a.Term.Max() < Huge
}

// Addend is an atom times a coefficient that is not zero.
type Addend struct {
	Atom
	Coef int64
}

// Form is a linear expression over the integers, so it never wraps. It has each atom once, in their order.
type Form struct {
	Addends []Addend
	Const   int64
	// IsTooLarge says that a number outgrew Huge. The form then means nothing, nor does any that is made of it.
	IsTooLarge bool
}

// Constant gives the form of a number.
func Constant(value int64) Form { return Form{Const: value, IsTooLarge: magnitude(value) >= Huge} }

func atomForm(t *term.Term, signed bool) Form { return Form{Addends: []Addend{{Atom{t, signed}, 1}}} }

// Plus gives f + scale*other.
func (f Form) Plus(scale int64, other Form) Form {
	constant, fits := MulAdd(f.Const, scale, other.Const)
	sum := Form{Const: constant, IsTooLarge: !fits || f.IsTooLarge || other.IsTooLarge}
	if len(other.Addends) == 0 {
		sum.Addends = f.Addends
		return sum
	}
	sum.Addends = make([]Addend, 0, len(f.Addends)+len(other.Addends))
	rest := f.Addends
	for _, next := range other.Addends {
		var own int64
		for ; len(rest) > 0 && !next.before(rest[0].Atom); rest = rest[1:] {
			if rest[0].Atom == next.Atom {
				own = rest[0].Coef
			} else {
				sum.Addends = append(sum.Addends, rest[0])
			}
		}
		next.Coef, fits = MulAdd(own, scale, next.Coef)
		sum.IsTooLarge = sum.IsTooLarge || !fits
		if next.Coef != 0 {
			sum.Addends = append(sum.Addends, next)
		}
	}
	sum.Addends = append(sum.Addends, rest...)
	return sum
}

// isNegative reports whether f is below zero for all values that the structure of its atoms allows.
func (f Form) isNegative() bool {
	most := f.Const
	for _, addend := range f.Addends {
		value, isBounded := addend.Extreme(addend.Coef)
		var fits bool
		most, fits = MulAdd(most, addend.Coef, value)
		if !isBounded || !fits {
			return false
		}
	}
	return !f.IsTooLarge && most < 0
}

// GCD gives the greatest common divisor of two numbers below Huge. It is never negative.
func GCD(x, y int64) int64 {
	for y != 0 {
		x, y = y, x%y
	}
	return max(x, -x)
}

// rounded gives a form that is at least zero exactly where f is. Atoms are integers, so 4x - 1 gives x - 1.
func (f Form) rounded() Form {
	var divisor int64
	for _, addend := range f.Addends {
		divisor = GCD(divisor, addend.Coef)
	}
	if divisor <= 1 || f.IsTooLarge {
		return f
	}
	result := Form{Const: f.Const / divisor}
	if f.Const%divisor < 0 {
		result.Const--
	}
	for _, addend := range f.Addends {
		result.Addends = append(result.Addends, Addend{addend.Atom, addend.Coef / divisor})
	}
	return result
}

// maxPlace is the highest bit whose weight a form can hold with room to spare.
const maxPlace = 60

// power gives 2^place as a scale, or else Huge, which no form but zero survives.
func power(place int) int64 {
	if place > maxPlace {
		return Huge
	}
	return 1 << place
}

// Value gives a form that always equals t, read as unsigned. It opens constants, concatenations and the sums
// that never wrap. Anything else is an atom.
func (c *Checker) Value(t *term.Term) Form {
	known, found := c.values.Get(t)
	if found {
		return *known
	}
	form := Form{IsTooLarge: true}
	switch {
	case t.Op == term.OpConst:
		form = Constant(int64(min(t.Value, Huge)))
	case t.Op == term.OpConcat:
		form = c.concatenation(t, c.Value(t.Args[0]))
	case t.NeverWraps():
		form = Constant(int64(min(t.Value, Huge)))
		for i, arg := range t.Args {
			form = form.Plus(int64(min(t.Coefs[i], Huge)), c.Value(arg))
		}
	}
	if form.IsTooLarge {
		form = atomForm(t, false)
	}
	c.values.Set(t, &form)
	return form
}

// concatenation adds up the parts of t, with top for the most significant.
func (c *Checker) concatenation(t *term.Term, top Form) Form {
	low := t.Width - t.Args[0].Width
	form := Form{}.Plus(power(low), top)
	for _, part := range t.Args[1:] {
		low -= part.Width
		form = form.Plus(power(low), c.Value(part))
	}
	return form
}

// Reading says how far Congruent opens a term.
type Reading int64

// The readings.
const (
	Plain  Reading = iota // as Value does
	Opened                // also its outermost operation, though that may wrap
	Uncut                 // also the arguments of a sum that were cut to fit it
)

// Congruent gives a form that always equals t modulo 2^width.
func (c *Checker) Congruent(t *term.Term, reading Reading) Form {
	switch {
	case reading == Plain:
	case t.Op == term.OpConst:
		return Constant(term.Signed(t.Value, t.Width))
	case t.Op == term.OpConcat:
		// What the top part gains or loses lies above t.
		return c.concatenation(t, c.Congruent(t.Args[0], reading))
	case t.Op == term.OpNot:
		return Constant(-1).Plus(-1, c.Value(t.Args[0]))
	case t.Op == term.OpSlice && t.Low == 0:
		return c.Value(t.Args[0])
	case t.Op == term.OpSum && !t.NeverWraps():
		// Modulo 2^width the signed reading of a coefficient is as right, and keeps a subtraction small.
		form := Constant(term.Signed(t.Value, t.Width))
		for i, arg := range t.Args {
			// The bits that such an argument lacks would lie above the sum.
			wasCut := arg.Op == term.OpSlice && arg.Low == 0 && arg.Width+bits.TrailingZeros64(t.Coefs[i]) >= t.Width
			if wasCut && reading == Uncut {
				arg = arg.Args[0]
			}
			form = form.Plus(term.Signed(t.Coefs[i], t.Width), c.Value(arg))
		}
		return form
	}
	return c.Value(t)
}
