package term

import (
	"cmp"
	"math/bits"
	"slices"
)

// BitsFor is the least width that holds value.
func BitsFor(value uint64) int { return max(1, bits.Len64(value)) }

// Add gives x + y.
func (b *Builder) Add(x, y *Term) *Term {
	needWidth(y, x.Width)
	return b.Sum(x.Width, 0, []*Term{x, y}, []uint64{1, 1})
}

// AddConst gives x + amount.
func (b *Builder) AddConst(x *Term, amount int64) *Term {
	return b.Sum(x.Width, uint64(amount), []*Term{x}, []uint64{1})
}

// Sub gives x - y.
func (b *Builder) Sub(x, y *Term) *Term {
	needWidth(y, x.Width)
	return b.Sum(x.Width, 0, []*Term{x, y}, []uint64{1, ^uint64(0)})
}

// Neg gives -x.
func (b *Builder) Neg(x *Term) *Term { return b.Sum(x.Width, 0, []*Term{x}, []uint64{^uint64(0)}) }

// Mul gives x * y.
func (b *Builder) Mul(x, y *Term) *Term {
	needWidth(y, x.Width)
	x, y = ordered(x, y)
	if product := cmp.Or(b.undoDivision(x, y), b.undoDivision(y, x)); product != nil {
		return product
	}
	if y.IsConst() {
		return b.Sum(x.Width, 0, []*Term{x}, []uint64{y.Value})
	}
	return b.node(OpMul, x.Width, x, y)
}

// undoDivision gives x/y * y as x - x%y, and likewise with -y, or else nil. Compilers spell a
// remainder that way. If y is zero, both are zero whatever the quotient is taken to be.
func (b *Builder) undoDivision(quotient, factor *Term) *Term {
	division := quotient
	for division.Contains(OpUDiv) && (division.Op == OpConcat || division.Op == OpIte) {
		division = division.Args[len(division.Args)-1]
	}
	if division.Op != OpUDiv {
		return nil
	}
	// That was a guess at the operands. Building the quotient from them confirms it.
	x, y := b.ZeroExtend(division.Args[0], factor.Width), b.ZeroExtend(division.Args[1], factor.Width)
	zero, plain := b.Const(0, factor.Width), b.UDiv(x, y)
	switch {
	case quotient != plain && quotient != b.Ite(b.Eq(y, zero), zero, plain):
		return nil
	case factor == y:
		return b.Sub(x, b.URem(x, y))
	case factor == b.Neg(y):
		return b.Sub(b.URem(x, y), x)
	default:
		return nil
	}
}

// UDiv gives the unsigned quotient, or all ones if y is zero.
func (b *Builder) UDiv(x, y *Term) *Term {
	needWidth(y, x.Width)
	switch {
	case y.IsZero():
		return b.Const(Mask(x.Width), x.Width)
	case !y.IsConst():
		short, divisor := b.narrowBoth(x, y)
		quotient := b.node(OpUDiv, short.Width, short, divisor)
		extra := x.Width - short.Width
		if extra == 0 {
			return quotient
		}
		// Only a zero divisor sets bits that the dividend lacks.
		return b.Concat(b.Ite(b.eqConst(y, 0), b.Const(Mask(extra), extra), b.Const(0, extra)), quotient)
	case x.IsConst():
		return b.Const(x.Value/y.Value, x.Width)
	case bits.OnesCount64(y.Value) == 1:
		return b.LShr(x, b.Const(uint64(bits.TrailingZeros64(y.Value)), 8))
	}
	short, divisor := b.narrowBoth(x, y)
	return b.ZeroExtend(b.node(OpUDiv, short.Width, short, divisor), x.Width)
}

// URem gives the unsigned remainder, or x if y is zero.
func (b *Builder) URem(x, y *Term) *Term {
	needWidth(y, x.Width)
	switch {
	case y.IsZero():
		return x
	case x.IsConst() && y.IsConst():
		return b.Const(x.Value%y.Value, x.Width)
	case y.IsConst() && bits.OnesCount64(y.Value) == 1:
		return b.And(x, b.Const(y.Value-1, x.Width))
	}
	short, divisor := b.narrowBoth(x, y)
	return b.ZeroExtend(b.node(OpURem, short.Width, short, divisor), x.Width)
}

type addend struct {
	term *Term
	coef uint64
}

// reach is how many bits of the term can bear on a sum of the given width.
func (a addend) reach(width int) int { return width - bits.TrailingZeros64(a.coef) }

// Sum gives constant plus each of args times its coefficient, modulo 2^width. The arguments may
// have any widths and count as unsigned.
//
// In normal form a sum has each addend once, in Compare order, with some odd coefficient, and is no
// wider than its values. So 14 + 4*x for a 4-bit x is the 5-bit sum 3 + x, with the bits 10 below
// and zeros above, at whatever width it was computed.
func (b *Builder) Sum(width int, constant uint64, args []*Term, coefs []uint64) *Term {
	addends := b.room[:0]
	b.room = nil
	for i, arg := range args {
		addends, constant = b.flatten(addends, constant, arg, coefs[i], width)
	}
	sum := b.addUp(width, constant, addends)
	b.room = addends
	return sum
}

// addUp is Sum for addends that are flat. It does not keep the slice.
func (b *Builder) addUp(width int, constant uint64, addends []addend) *Term {
	b.gather(addends, width)
	addends = slices.DeleteFunc(addends, func(a addend) bool { return a.coef&Mask(width) == 0 })
	if slices.ContainsFunc(addends, func(a addend) bool { return a.term.Width > a.reach(width) }) {
		return b.sumOfLowBits(width, constant, addends)
	}
	constant &= Mask(width)
	if len(addends) == 0 {
		return b.Const(constant, width)
	}
	if packed := b.pack(addends, constant, width); packed != nil {
		return packed
	}
	slices.SortFunc(addends, func(x, y addend) int { return Compare(x.term, y.term) })
	terms, factors := make([]*Term, 0, 8), make([]uint64, 0, 8)
	var all uint64
	for _, a := range addends {
		terms = append(terms, a.term)
		factors = append(factors, a.coef&Mask(width))
		all |= a.coef
	}
	// Constant low bits and zero high bits are split off, so that slices see through them.
	if zeros := bits.TrailingZeros64(all); zeros > 0 {
		for i := range factors {
			factors[i] >>= zeros
		}
		return b.Concat(b.Sum(width-zeros, constant>>zeros, terms, factors), b.Const(constant, zeros))
	}
	shape := Term{Op: OpSum, Width: width, Value: constant, Args: terms, Coefs: factors}
	limit, exact := shape.bound()
	if exact && BitsFor(limit) < width {
		return b.ZeroExtend(b.Sum(BitsFor(limit), constant, terms, factors), width)
	}
	return b.intern(&shape)
}

// gather moves the coefficient of each addend that is the low bits of another to that other, if the
// bits that it lacks lie beyond its reach. So x + x<<3 is 9*x.
func (b *Builder) gather(addends []addend, width int) {
	for i := range addends {
		part := &addends[i]
		if part.term.Width < part.reach(width) {
			continue
		}
		for j := range addends {
			whole := &addends[j]
			if whole.coef != 0 && b.isLowPart(part.term, whole.term) {
				whole.coef += part.coef
				part.coef = 0
				break
			}
		}
	}
}

// isLowPart reports whether part is the low bits of a wider whole. It builds them only if it looks so.
func (b *Builder) isLowPart(part, whole *Term) bool {
	alike := part.Op == whole.Op && part.Low == whole.Low || part.Op == OpSlice && part.Args[0] == whole
	return alike && part.Width < whole.Width && part.symbols&^whole.symbols == 0 &&
		b.Slice(whole, 0, part.Width) == part
}

// sumOfLowBits gives a sum with each addend cut to its reach.
func (b *Builder) sumOfLowBits(width int, constant uint64, addends []addend) *Term {
	terms, coefs := make([]*Term, len(addends)), make([]uint64, len(addends))
	for i, a := range addends {
		terms[i], coefs[i] = b.Slice(a.term, 0, min(a.term.Width, a.reach(width))), a.coef
	}
	return b.Sum(width, constant, terms, coefs)
}

// flatten adds coef * t, modulo 2^width, to a list of addends and a constant.
func (b *Builder) flatten(addends []addend, constant uint64, t *Term, coef uint64, width int) ([]addend, uint64) {
	switch {
	case coef&Mask(width) == 0:
	case t.Op == OpConst:
		constant += coef * t.Value
	case t.Op == OpConcat:
		for _, part := range slices.Backward(t.Args) {
			addends, constant = b.flatten(addends, constant, part, coef, width)
			coef <<= part.Width
		}
	case t.Op == OpSum && (t.exact || t.Width+bits.TrailingZeros64(coef) >= width):
		// Either t never wraps, or what it loses by wrapping lies above the outer sum's top bit.
		constant += coef * t.Value
		for i, arg := range t.Args {
			addends, constant = b.flatten(addends, constant, arg, coef*t.Coefs[i], width)
		}
	case t.Width > addend{t, coef}.reach(width):
		return b.flatten(addends, constant, b.Slice(t, 0, addend{t, coef}.reach(width)), coef, width)
	default:
		for i := range addends {
			if addends[i].term == t {
				addends[i].coef += coef
				return addends, constant
			}
		}
		addends = append(addends, addend{t, coef})
	}
	return addends, constant
}

// pack gives the sum as a concatenation if no two of its addends can meet in a bit, or else nil.
// So 256*x + y, for bytes x and y, is the same term as x<<8 | y.
func (b *Builder) pack(addends []addend, constant uint64, width int) *Term {
	used := constant
	for _, a := range addends {
		coef := a.coef & Mask(width)
		span := Mask(a.term.Width) * coef & Mask(width)
		if bits.OnesCount64(coef) != 1 || used&span != 0 {
			return nil
		}
		used |= span
	}
	place := func(a addend) int { return bits.TrailingZeros64(a.coef) }
	slices.SortFunc(addends, func(x, y addend) int { return place(y) - place(x) })
	parts := make([]*Term, 0, 16)
	// The bits from top upwards are in parts. The constant fills the gaps between addends.
	top := width
	for _, a := range addends {
		low := place(a)
		end := min(top, low+a.term.Width)
		if end < top {
			parts = append(parts, b.Const(constant>>end, top-end))
		}
		parts = append(parts, b.Slice(a.term, 0, end-low))
		top = low
	}
	if top > 0 {
		parts = append(parts, b.Const(constant, top))
	}
	return b.Concat(parts...)
}
