package p4

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
)

const (
	// phaseBits is the width of a place within a byte.
	phaseBits     = 3
	packetIsShort = "PacketTooShort"
)

// span is a distance in the packet. Its run-time part is below 2^29 bytes and the cursor below
// 2^48, so 64-bit sums of them never wrap, even in bits.
type span struct {
	bytes *term.Term // 64 bits wide
	bits  int
}

func (s span) plus(bits int) span { return span{s.bytes, s.bits + bits} }

func (x *walker) fixedSpan(bits int) span { return span{x.b.Const(0, term.MaxWidth), bits} }

func (x *walker) inBits(s span) *term.Term {
	return x.b.Sum(term.MaxWidth, uint64(s.bits), []*term.Term{s.bytes}, []uint64{8})
}

// position is the place in the packet at a distance from the next bit.
func (x *walker) position(ahead span) span {
	return span{x.b.Add(x.get(cursor), ahead.bytes), x.phase + ahead.bits}
}

// withSpan evaluates a number of bits once, and runs the rest of the statement for each value
// that its low three bits can have. The span stays good from node to node.
func (x *walker) withSpan(size types.Expr, rest func(*walker, span)) {
	bits := x.b.ZeroExtend(x.eval(size)[0], term.MaxWidth)
	if bits.IsConst() {
		rest(x, span{x.b.Const(bits.Value/8, term.MaxWidth), int(bits.Value % 8)})
		return
	}
	whole := x.b.LShr(bits, x.b.Const(phaseBits, 8))
	var held plane
	if !whole.IsConst() {
		held = x.newPlane("bytes", "", term.BitsFor(whole.Max()), false)
		x.put(held, term.Wide{x.b.Slice(whole, 0, held.width)})
		whole = x.b.ZeroExtend(x.reg(held.first), term.MaxWidth)
	}
	x.fork(x.equalsEach(x.b.Slice(bits, 0, phaseBits), 8), func(x *walker, odd int) {
		if _, unstored := x.pending[held.first]; unstored && held.width > 0 {
			x.cut() // whole reads the register, which has its value only in the next node
		}
		rest(x, span{whole, odd})
	})
}

// requireRoom rejects unless the packet goes on for a distance.
func (x *walker) requireRoom(ahead span) bool {
	if ahead.bytes.IsZero() && ahead.bits == 0 {
		return true
	}
	end := x.position(ahead)
	return x.require(x.b.Has(x.b.AddConst(end.bytes, bytesFor(end.bits))), packetIsShort)
}

// bytesFor counts the bytes that so many bits touch.
func bytesFor(bits int) int64 { return int64(bits+7) / 8 }

func (x *walker) consume(distance span) {
	end := x.position(distance)
	x.put(plane{cursor, term.MaxWidth}, term.Wide{x.b.AddConst(end.bytes, int64(end.bits/8))})
	x.phase = end.bits % 8
}

// packetBits reads the packet at a position.
func (x *walker) packetBits(at span, width int) term.Wide {
	return term.MakeWide(width, func(low, limb int) *term.Term {
		var parts []*term.Term
		// Limbs count from the last bit on the wire, and the packet from the first.
		end := at.bits + width - low
		for from := end - limb; from < end; {
			skipped := from % 8
			taken := min(8-skipped, end-from)
			octet := x.b.Byte(x.b.AddConst(at.bytes, int64(from/8)))
			parts = append(parts, x.b.Slice(octet, 8-skipped-taken, taken))
			from += taken
		}
		return x.b.Concat(parts...)
	})
}

func (x *walker) lookahead(dst *place) {
	if x.requireRoom(x.fixedSpan(dst.typ.Width)) {
		// Assignments come before guards, and no node may read bytes that are yet to be checked.
		x.seal()
		x.write(dst, 0, x.defined(x.packetBits(x.position(x.fixedSpan(0)), dst.typ.Width)))
	}
}

func (x *walker) advance(bits types.Expr) {
	x.withSpan(bits, func(x *walker, distance span) {
		if x.requireRoom(distance) {
			x.seal()
			x.consume(distance)
		}
	})
}

func (x *walker) extract(header *place, size types.Expr) {
	if size == nil {
		x.extractWith(header, x.fixedSpan(0), plane{})
		return
	}
	if varbit, _ := varbitOf(header); varbit.words.width > 0 {
		x.extractSummed(header, size)
		return
	}
	x.withSpan(size, func(x *walker, varbit span) { x.extractWith(header, varbit, plane{}) })
}

// extractWith extracts a header whose varbit, if it has one, has the given size and sum of words.
func (x *walker) extractWith(header *place, varbit span, words plane) {
	total, length := varbit.plus(header.typ.FixedWidth()), x.inBits(varbit)
	// The specification tests the packet's length first and the varbit's after that.
	fits := x.b.Bool(true)
	header.visitLeaves(func(leaf *place) {
		if leaf.typ.Kind == types.Varbit {
			fits = x.b.Bool(varbit.bits <= leaf.typ.Width)
			if fits.IsOnes() {
				fits = x.b.Ule(varbit.bytes, x.b.Const(uint64(leaf.typ.Width-varbit.bits)/8, term.MaxWidth))
			}
		}
	})
	if !x.requireRoom(total) || !x.require(fits, "HeaderTooShort") {
		return
	}
	x.seal()
	x.setValid(header, x.b.Bool(true))
	at := x.position(x.fixedSpan(0))
	header.visitLeaves(func(leaf *place) {
		field := ir.Field{Header: header.path, Path: leaf.path, Offset: x.inBits(at), Width: length}
		if leaf.typ.Kind == types.Varbit {
			c := x.defined(x.varbit(field.Offset, length))
			c.words = x.load(words)
			x.store(leaf, c)
			at = span{x.b.Add(at.bytes, varbit.bytes), at.bits + varbit.bits}
		} else {
			field.Width = x.b.Const(uint64(leaf.typ.Width), term.MaxWidth)
			x.store(leaf, x.defined(x.packetBits(at, leaf.typ.Width)))
			at = at.plus(leaf.typ.Width)
		}
		x.node.Fields = append(x.node.Fields, field)
	})
	x.consume(total)
}

// varbit is the value of a varbit that lies at an offset. All empty ones are equal, so they have no offset.
func (x *walker) varbit(offset, length *term.Term) term.Wide {
	zero := x.b.Const(0, term.MaxWidth)
	return term.Wide{x.b.Ite(x.b.Eq(length, zero), zero, offset), length}
}
