package term

import "slices"

// Eq is the condition x == y.
func (b *Builder) Eq(x, y *Term) *Term {
	needWidth(y, x.Width)
	x, y = ordered(x, y)
	switch {
	case x == y:
		return b.truth
	case y.IsConst():
		x, y = b.withoutSignBits(x, y)
		return b.eqConst(x, y.Value)
	case b.haveSameBits(x, y):
		return b.truth
	}
	short, other := b.comparable(x, y)
	if short.Width < x.Width {
		return b.Eq(short, other)
	}
	if x.Contains(OpSum) || y.Contains(OpSum) {
		difference := b.Sub(x, y)
		if difference.IsConst() {
			return b.Bool(difference.IsZero())
		}
	}
	sameWidth := func(p, q *Term) bool { return p.Width == q.Width }
	if x.Op == OpConcat && slices.EqualFunc(x.Args, y.Parts(), sameWidth) {
		parts := make([]*Term, 0, 8)
		for i, part := range x.Args {
			parts = append(parts, b.Eq(part, y.Args[i]))
		}
		return b.And(parts...)
	}
	return b.node(OpEq, 1, x, y)
}

// eqConst is the condition t == value. It splits by parts, so that a test of a field becomes tests of
// single bytes, whichever way a program loads them.
func (b *Builder) eqConst(t *Term, value uint64) *Term {
	switch {
	case t.IsConst():
		return b.Bool(t.Value == value)
	case value > t.max:
		return b.lies
	case t.Width == 1 && value == 1:
		return t
	case t.Width == 1:
		return b.Not(t)
	case t.Op == OpConcat:
		parts := make([]*Term, 0, 8)
		for _, part := range slices.Backward(t.Args) {
			parts = append(parts, b.eqConst(part, value&Mask(part.Width)))
			value >>= part.Width
		}
		return b.And(parts...)
	case t.Op == OpNot:
		return b.eqConst(t.Args[0], ^value&Mask(t.Width))
	case t.Op == OpXor && value == 0:
		return b.Eq(t.Args[0], t.Args[1])
	case t.Op == OpSum && len(t.Args) == 1 && t.Coefs[0] == 1:
		// x + c == v is x == v - c. If x is too narrow for that, the test of max says so.
		return b.eqConst(t.Args[0], (value-t.Value)&Mask(t.Width))
	case t.Op == OpIte && t.Args[1].IsConst() && t.Args[2].IsConst():
		return b.Ite(t.Args[0], b.Bool(t.Args[1].Value == value), b.Bool(t.Args[2].Value == value))
	}
	return b.node(OpEq, 1, t, b.Const(value, t.Width))
}

// Ne is the condition x != y.
func (b *Builder) Ne(x, y *Term) *Term { return b.Not(b.Eq(x, y)) }

// Ule is the unsigned condition x <= y.
func (b *Builder) Ule(x, y *Term) *Term {
	needWidth(y, x.Width)
	switch {
	case x == y, x.IsZero(), y.IsConst() && x.max <= y.Value:
		return b.truth
	case x.IsConst() && x.Value > y.max:
		return b.lies
	case y.IsZero():
		return b.eqConst(x, 0)
	case x.IsConst():
		// The constant goes on the right, so that x < 5 and x >= 5 share a term.
		return b.Not(b.Ule(y, b.Const(x.Value-1, y.Width)))
	}
	short, other := b.comparable(x, y)
	if short.Width < x.Width {
		return b.Ule(short, other)
	}
	return b.node(OpUle, 1, x, y)
}

// Ult is the unsigned condition x < y.
func (b *Builder) Ult(x, y *Term) *Term { return b.Not(b.Ule(y, x)) }

// Sle is the signed condition x <= y.
func (b *Builder) Sle(x, y *Term) *Term {
	needWidth(y, x.Width)
	switch {
	case x == y, x.isNonNegative() && y.isNonNegative():
		return b.Ule(x, y)
	case x.IsConst() && y.IsConst():
		return b.Bool(Signed(x.Value, x.Width) <= Signed(y.Value, y.Width))
	case x.IsConst() && y.isNonNegative():
		// x is negative, or the first case would have applied. The same goes for y below.
		return b.truth
	case y.IsConst() && x.isNonNegative():
		return b.lies
	case x.IsConst() && x.Value == 1<<(x.Width-1):
		// Nothing is less.
		return b.truth
	case x.IsConst():
		// As in Ule, the constant goes on the right.
		return b.Not(b.Sle(y, b.Const(x.Value-1, y.Width)))
	}
	short, other := b.withoutSignBits(b.withoutLowHalves(x, y))
	if short.Width < x.Width {
		return b.Sle(short, other)
	}
	return b.node(OpSle, 1, x, y)
}

// Slt is the signed condition x < y.
func (b *Builder) Slt(x, y *Term) *Term { return b.Not(b.Sle(y, x)) }

// comparable drops the bits that do not bear on the unsigned order of two terms.
func (b *Builder) comparable(x, y *Term) (*Term, *Term) {
	return b.narrowBoth(b.withoutSignBits(b.withoutLowHalves(x, y)))
}

// withoutLowHalves undoes the shift by which 64-bit code compares 32-bit values. Where both low halves
// are zero, the high halves decide.
func (b *Builder) withoutLowHalves(x, y *Term) (*Term, *Term) {
	const half = MaxWidth / 2
	isShifted := func(t *Term) bool {
		lowest := t
		if t.Op == OpConcat {
			lowest = t.Args[len(t.Args)-1]
		}
		return lowest.IsConst() && lowest.Width >= half && lowest.Value&Mask(half) == 0
	}
	if x.Width == MaxWidth && isShifted(x) && isShifted(y) {
		return b.Slice(x, half, half), b.Slice(y, half, half)
	}
	return x, y
}

// narrowBoth drops the leading bits that are always zero in both terms.
func (b *Builder) narrowBoth(x, y *Term) (*Term, *Term) {
	width := BitsFor(x.max | y.max)
	return b.Slice(x, 0, width), b.Slice(y, 0, width)
}
