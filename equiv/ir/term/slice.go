package term

import (
	"fmt"
	"slices"
)

// Slice gives width bits of t, from bit low upwards.
func (b *Builder) Slice(t *Term, low, width int) *Term {
	top := low + width
	switch {
	case low < 0 || width < 1 || top > t.Width:
		panic(fmt.Sprintf("term: no bits %d to %d in %v", low, top-1, t))
	case width == t.Width:
		return t
	case t.Op == OpConst:
		return b.Const(t.Value>>low, width)
	case t.max>>low == 0:
		return b.Const(0, width)
	case t.Op == OpSlice:
		return b.Slice(t.Args[0], t.Low+low, width)
	case t.Op == OpConcat:
		return b.sliceConcat(t, low, top)
	case t.Op == OpIte && t.Args[1].IsConst() && t.Args[2].IsConst():
		return b.Ite(t.Args[0], b.Slice(t.Args[1], low, width), b.Slice(t.Args[2], low, width))
	case t.Op == OpLShr && low == 0 && width == 8:
		if read := b.readCopy(t); read != nil {
			return read
		}
	}
	if top < t.Width && t.Op.flowsUpwards() {
		return b.Slice(b.cut(t, top), low, width)
	}
	return b.intern(&Term{Op: OpSlice, Width: width, Low: low, Args: []*Term{t}})
}

// flowsUpwards reports whether no bit of the result depends on a higher bit of an operand, other than
// a condition or an amount.
func (op Op) flowsUpwards() bool {
	switch op {
	case OpSum, OpMul, OpShl, OpNot, OpAnd, OpOr, OpXor, OpIte:
		return true
	default:
		return false
	}
}

// cut gives the low bits of an operation that flowsUpwards, as that operation on the low bits of its
// operands. So 8, 32 and 64-bit arithmetic on the same values meet in one term. It remembers its
// answers, since each round of a hash reaches the round before it several times.
func (b *Builder) cut(t *Term, width int) *Term {
	key := lowBits{t, width}
	if known := b.cuts[key]; known != nil {
		return known
	}
	var result *Term
	switch t.Op {
	case OpSum:
		result = b.Sum(width, t.Value, t.Args, t.Coefs)
	case OpShl:
		result = b.Shl(b.Slice(t.Args[0], 0, width), t.Args[1])
	case OpIte:
		result = b.Ite(t.Args[0], b.Slice(t.Args[1], 0, width), b.Slice(t.Args[2], 0, width))
	default:
		args := make([]*Term, len(t.Args))
		for i, arg := range t.Args {
			args[i] = b.Slice(arg, 0, width)
		}
		result = b.Rebuild(t, args...)
	}
	b.cuts[key] = result
	return result
}

// sliceConcat gives the bits of a concatenation from low up to, but not including, top.
func (b *Builder) sliceConcat(t *Term, low, top int) *Term {
	parts := make([]*Term, 0, 8)
	at := t.Width
	for _, part := range t.Args {
		at -= part.Width
		from, to := max(low, at), min(top, at+part.Width)
		if from < to {
			parts = append(parts, b.Slice(part, from-at, to-from))
		}
	}
	return b.Concat(parts...)
}

// Concat joins parts, the most significant first. The result is flat, and neighbours that can be one
// piece are: x[7:4], x[3:0] gives x[7:0].
func (b *Builder) Concat(parts ...*Term) *Term {
	if len(parts) == 1 {
		return parts[0]
	}
	// rising holds the pieces so far, the lowest first. No two neighbours in it can be joined.
	rising := make([]*Term, 0, 16)
	width := 0
	for _, part := range slices.Backward(parts) {
		width += part.Width
		for _, piece := range slices.Backward(part.Parts()) {
			for len(rising) > 0 {
				joined := b.join(piece, rising[len(rising)-1])
				if joined == nil {
					break
				}
				piece = joined
				rising = rising[:len(rising)-1]
			}
			rising = append(rising, piece)
		}
	}
	if len(rising) == 1 {
		return rising[0]
	}
	slices.Reverse(rising)
	return b.node(OpConcat, width, rising...)
}

// join gives the one piece that equals high followed by low, or nil.
func (b *Builder) join(high, low *Term) *Term {
	width := high.Width + low.Width
	if high.Op == OpConst && low.Op == OpConst {
		return b.Const(high.Value<<low.Width|low.Value, width)
	}
	if high.Op != OpSlice || high.Low < low.Width || low.Op == OpConst {
		return nil
	}
	// low must be the bits of whole just below high. If whole is a sum, those have a normal form of
	// their own, so the test is to build them. For a symbol, a look at low is enough to say no.
	whole, from := high.Args[0], high.Low-low.Width
	if whole.IsSymbol() && (low.Op != OpSlice || low.Args[0] != whole) {
		return nil
	}
	if b.Slice(whole, from, low.Width) != low {
		return nil
	}
	joined := b.Slice(whole, from, width)
	if joined.Op == OpConcat {
		return nil
	}
	return joined
}

// Splice gives t with its bits from low upwards replaced by part.
func (b *Builder) Splice(t *Term, low int, part *Term) *Term {
	top := low + part.Width
	if low > 0 {
		part = b.Concat(part, b.Slice(t, 0, low))
	}
	if top < t.Width {
		part = b.Concat(b.Slice(t, top, t.Width-top), part)
	}
	return part
}

// ZeroExtend widens t with zeros.
func (b *Builder) ZeroExtend(t *Term, width int) *Term {
	if width == t.Width {
		return t
	}
	return b.Concat(b.Const(0, width-t.Width), t)
}

// SignExtend widens t with copies of its top bit.
func (b *Builder) SignExtend(t *Term, width int) *Term {
	if width == t.Width {
		return t
	}
	extra := width - t.Width
	sign := b.Slice(t, t.Width-1, 1)
	return b.Concat(b.Ite(sign, b.Const(Mask(extra), extra), b.Const(0, extra)), t)
}

// withoutSignBits undoes a sign extension of x or y, if the other has as many copies of its sign. That
// keeps their order, both signed and unsigned.
func (b *Builder) withoutSignBits(x, y *Term) (*Term, *Term) {
	for _, t := range [...]*Term{x, y} {
		if t.Op != OpConcat || t.Args[0].Op != OpIte {
			continue
		}
		width := t.Width - t.Args[0].Width
		shortX, shortY := b.Slice(x, 0, width), b.Slice(y, 0, width)
		if b.SignExtend(shortX, t.Width) == x && b.SignExtend(shortY, t.Width) == y {
			return shortX, shortY
		}
	}
	return x, y
}

// Resize cuts t or zero-extends it to width.
func (b *Builder) Resize(t *Term, width int) *Term {
	if width < t.Width {
		return b.Slice(t, 0, width)
	}
	return b.ZeroExtend(t, width)
}

// SwapBytes reverses the bytes of t, whose width is a multiple of 8.
func (b *Builder) SwapBytes(t *Term) *Term {
	parts := make([]*Term, 0, 8)
	for low := 0; low < t.Width; low += 8 {
		parts = append(parts, b.Slice(t, low, 8))
	}
	return b.Concat(parts...)
}

// Shl shifts t left. An amount of t's width or more gives zero.
func (b *Builder) Shl(t, amount *Term) *Term {
	switch {
	case amount.IsZero() || t.IsZero():
		return t
	case !amount.IsConst():
		return b.node(OpShl, t.Width, t, b.narrow(amount))
	case amount.Value >= uint64(t.Width):
		return b.Const(0, t.Width)
	}
	by := int(amount.Value)
	return b.Concat(b.Slice(t, 0, t.Width-by), b.Const(0, by))
}

// LShr shifts t right, filling with zeros.
func (b *Builder) LShr(t, amount *Term) *Term {
	switch {
	case amount.IsZero() || t.IsZero():
		return t
	case !amount.IsConst():
		short := b.narrow(t)
		return b.ZeroExtend(b.node(OpLShr, short.Width, short, b.narrow(amount)), t.Width)
	case amount.Value >= uint64(t.Width):
		return b.Const(0, t.Width)
	}
	by := int(amount.Value)
	return b.ZeroExtend(b.Slice(t, by, t.Width-by), t.Width)
}

// AShr shifts t right, filling with its sign.
func (b *Builder) AShr(t, amount *Term) *Term {
	switch {
	case t.isNonNegative():
		return b.LShr(t, amount)
	case !amount.IsConst():
		return b.node(OpAShr, t.Width, t, b.narrow(amount))
	}
	by := int(min(amount.Value, uint64(t.Width-1)))
	return b.SignExtend(b.Slice(t, by, t.Width-by), t.Width)
}

// narrow drops the leading bits of t that are always zero.
func (b *Builder) narrow(t *Term) *Term { return b.Slice(t, 0, BitsFor(t.max)) }
