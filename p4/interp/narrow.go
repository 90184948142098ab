package interp

import (
	"fmt"
	"math"

	"github.com/parsegate/parsegate/p4/types"
)

// narrow evaluates an expression of up to 64 bits. The bits above its width are zero.
type narrow func() uint64

func isNarrow(e types.Expr) bool { return e.Type().Width <= 64 }

func unknownNode(node types.Expr) string { return fmt.Sprintf("interp: unexpected %T", node) }

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// extend reads the low width bits of x as two's complement.
func extend(x uint64, width int) int64 { return int64(x<<uint(64-width)) >> uint(64-width) }

// signBit is what to flip in narrow values of t so that they sort as unsigned numbers.
func signBit(t *types.Type) uint64 { return bit(t.Signed) << uint(t.Width-1) }

func (m *Interpreter) narrow(e types.Expr) narrow {
	mask := ones(e.Type().Width)
	switch e := e.(type) {
	case *types.Const:
		value := e.Value.Uint64()
		return func() uint64 { return value }
	case types.Ref:
		return m.narrowRead(e)
	case *types.IsValid:
		header := m.place(e.Header)
		return func() uint64 { return m.cells[header.address()].value }
	case *types.VarbitWords:
		return m.varbitWords(e)
	case *types.PacketLength:
		return func() uint64 { return uint64(len(m.packet)) & mask }
	case *types.Cond:
		test, then, otherwise := m.narrow(e.If), m.narrow(e.Then), m.narrow(e.Else)
		return func() uint64 {
			if test() != 0 {
				return then()
			}
			return otherwise()
		}
	case *types.Unary:
		x := m.narrow(e.X)
		if e.Op == types.Negate {
			return func() uint64 { return -x() & mask }
		}
		return func() uint64 { return ^x() & mask }
	case *types.Slice:
		if isNarrow(e.X) {
			x, low := m.narrow(e.X), uint(e.Lo)
			return func() uint64 { return x() >> low & mask }
		}
	case *types.Cast:
		if from := e.X.Type(); isNarrow(e.X) {
			x := m.narrow(e.X)
			if from.Signed {
				return func() uint64 { return uint64(extend(x(), from.Width)) & mask }
			}
			return func() uint64 { return x() & mask }
		}
	case *types.Binary:
		if isNarrow(e.X) {
			return m.narrowBinary(e)
		}
	}
	result := m.wideOperation(e)
	return func() uint64 { return wordOf(result(), 0) }
}

func (m *Interpreter) narrowRead(ref types.Ref) narrow {
	from, width := m.place(ref), ref.Type().Width
	return func() uint64 {
		c := get(m.cells[from.address():], from.low, width)
		if c.unset != 0 {
			if supplied := m.unspecified(ref.Pos(), width); supplied != nil {
				c.value |= wordOf(supplied, 0) & c.unset
			}
		}
		return c.value
	}
}

// count evaluates an unsigned expression of any width, saturating at 64 bits.
func (m *Interpreter) count(e types.Expr) narrow {
	if isNarrow(e) {
		return m.narrow(e)
	}
	x := m.wide(e)
	return func() uint64 {
		if value := x(); value.IsUint64() {
			return value.Uint64()
		}
		return math.MaxUint64
	}
}

func (m *Interpreter) narrowBinary(e *types.Binary) narrow {
	x, y := m.narrow(e.X), m.count(e.Y)
	t := e.X.Type()
	mask, sign := ones(t.Width), signBit(t)
	switch e.Op {
	case types.Add:
		return func() uint64 { return (x() + y()) & mask }
	case types.Sub:
		return func() uint64 { return (x() - y()) & mask }
	case types.Mul:
		return func() uint64 { return x() * y() & mask }
	case types.AddSat:
		return func() uint64 { return saturate(x(), y(), false, t) }
	case types.SubSat:
		return func() uint64 { return saturate(x(), y(), true, t) }
	case types.And:
		return func() uint64 { return x() & y() }
	case types.Or:
		return func() uint64 { return x() | y() }
	case types.Xor:
		return func() uint64 { return x() ^ y() }
	case types.Shl:
		return func() uint64 { return x() << y() & mask }
	case types.Shr:
		if t.Signed {
			return func() uint64 { return uint64(extend(x(), t.Width)>>y()) & mask }
		}
		return func() uint64 { return x() >> y() }
	case types.Concat:
		low := uint(e.Y.Type().Width)
		return func() uint64 { return x()<<low | y() }
	case types.Eq:
		return func() uint64 { return bit(x() == y()) }
	case types.Ne:
		return func() uint64 { return bit(x() != y()) }
	case types.Lt:
		return func() uint64 { return bit(x()^sign < y()^sign) }
	case types.Le:
		return func() uint64 { return bit(x()^sign <= y()^sign) }
	case types.Gt:
		return func() uint64 { return bit(x()^sign > y()^sign) }
	case types.Ge:
		return func() uint64 { return bit(x()^sign >= y()^sign) }
	}
	panic(unknownNode(e))
}

// saturate adds y to x or subtracts it, stopping at the ends of t's range.
func saturate(x, y uint64, subtract bool, t *types.Type) uint64 {
	mask, sign := ones(t.Width), signBit(t)
	if y&sign != 0 {
		y, subtract = -y&mask, !subtract
	}
	// With its sign flipped, x is its distance from the least value.
	x ^= sign
	if subtract {
		return (x - min(y, x)) ^ sign
	}
	return (x + min(y, mask-x)) ^ sign
}
