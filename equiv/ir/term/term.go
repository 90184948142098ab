// Package term is the bit-vector language that automata, proofs and solvers share.
//
// Terms are 1 to 64 bits wide; a condition is a term of width 1, and wider values are held as
// several terms. A Builder keeps one copy of each term, so equal pointers mean equal terms, and
// brings each to a normal form: masks, constant shifts and byte swaps become slices and
// concatenations, and nested additions become one sum.
package term

import "math/bits"

// MaxWidth is the width of the widest term.
const MaxWidth = 64

// LengthWidth bounds packets to under 2^48 bytes, so that offset sums stay far from wrapping.
const LengthWidth = 48

// Op says what a term computes. Arithmetic wraps at the term's width.
type Op uint8

const (
	OpConst  Op = iota // Value
	OpReg              // bits Low and up of register number Value
	OpInput            // the unknown called Name, fixed for a packet and shared by both sides
	OpHavoc            // an arbitrary value; Value numbers the site and Low tells its visits apart
	OpLength           // the packet's length in bytes
	OpByte             // the packet's byte at the 64-bit offset Args[0]; unknown past the end
	OpApply            // the unknown function Name of Args, fixed for a packet and shared by both sides
	OpPut              // the memory Args[0] with Args[2] copies of the byte Args[1] at the address Args[3:]
	OpFetch            // the byte that the memory Args[0] has at the address Args[2:], or else Args[1]
	OpSlice            // bits Low and up of Args[0]
	OpConcat           // Args, most significant first
	OpSum              // Value plus each of Args, zero-extended, times its entry in Coefs
	OpMul              // Args[0] * Args[1]
	OpUDiv             // Args[0] / Args[1]; all ones if the divisor is zero
	OpURem             // Args[0] % Args[1]; Args[0] if the divisor is zero
	OpNot              // complement of Args[0]
	OpAnd              // bitwise, over two or more Args
	OpOr               // bitwise, over two Args
	OpXor              // bitwise, over two Args
	OpShl              // Args[0] << Args[1]; the amount has any width and is not masked
	OpLShr             // Args[0] >> Args[1], filling with zeros
	OpAShr             // Args[0] >> Args[1], filling with the sign
	OpEq               // Args[0] == Args[1]
	OpUle              // Args[0] <= Args[1], unsigned
	OpSle              // Args[0] <= Args[1], signed
	OpIte              // Args[1] if Args[0], else Args[2]
)

// Term is one expression. Its fields are read-only; only a Builder makes terms.
type Term struct {
	Op    Op
	Width int
	Value uint64
	Low   int
	Name  string
	Args  []*Term
	Coefs []uint64

	// The rest is derived, once, when the term is made. See the methods.
	id      int
	hash    uint64
	max     uint64
	symbols uint64
	ops     uint32
	exact   bool
}

// ID numbers the terms of one Builder densely, in order of creation.
func (t *Term) ID() int { return t.id }

// Hash depends on the term's structure alone, so it is the same in every Builder and every run.
func (t *Term) Hash() uint64 { return t.hash }

// Max is an upper bound on the term's value that follows from its structure.
func (t *Term) Max() uint64 { return t.max }

// NeverWraps reports whether t is a sum that fits its width whatever its arguments are.
func (t *Term) NeverWraps() bool { return t.exact }

// Symbols is a Bloom filter of the symbols in t: terms whose filters are disjoint share none.
func (t *Term) Symbols() uint64 { return t.symbols }

// Contains reports whether op occurs anywhere in t.
func (t *Term) Contains(op Op) bool { return t.ops&(1<<op) != 0 }

// IsConst reports whether t is a constant.
func (t *Term) IsConst() bool { return t.Op == OpConst }

// IsZero reports whether t is the constant zero, which for a condition is false.
func (t *Term) IsZero() bool { return t.Op == OpConst && t.Value == 0 }

// IsOnes reports whether t is the constant with every bit set, which for a condition is true.
func (t *Term) IsOnes() bool { return t.Op == OpConst && t.Value == Mask(t.Width) }

// isNonNegative reports whether t's structure shows that its sign bit is zero.
func (t *Term) isNonNegative() bool { return t.max>>(t.Width-1) == 0 }

// IsSymbol reports whether t's value comes from outside: a register, an unknown, the packet's
// length, one of its bytes, an unknown function or a memory.
func (t *Term) IsSymbol() bool { return t.Op >= OpReg && t.Op <= OpFetch }

// IsMemoryOp reports whether t is a symbol whose meaning is fixed. Solvers treat it as an unknown function.
func (t *Term) IsMemoryOp() bool { return t.Op == OpPut || t.Op == OpFetch }

// Parts gives the pieces of a concatenation, most significant first, or else t alone.
func (t *Term) Parts() []*Term {
	if t.Op == OpConcat {
		return t.Args
	}
	return []*Term{t}
}

// Conjuncts gives the conditions that a condition is the conjunction of.
func (t *Term) Conjuncts() []*Term {
	if t.Op == OpAnd {
		return t.Args
	}
	return []*Term{t}
}

// Arm gives the operand that an OpIte is when its condition has the given value, 0 or 1.
func (t *Term) Arm(condition uint64) *Term { return t.Args[2-condition] }

// Mask has the low width bits set.
func Mask(width int) uint64 { return ^uint64(0) >> (MaxWidth - width) }

// Signed reads the low width bits of value as two's complement.
func Signed(value uint64, width int) int64 {
	return int64(value<<(MaxWidth-width)) >> (MaxWidth - width)
}

// Inverse gives the number whose product with an odd one is 1. Each step of Newton's method doubles
// the bits that are right, and three are at the start.
func Inverse(odd uint64) uint64 {
	x := odd
	for range 5 {
		x *= 2 - odd*x
	}
	return x
}

// bound computes Max, and for a sum whether it can never wrap.
func (t *Term) bound() (limit uint64, exact bool) {
	switch t.Op {
	case OpConst:
		return t.Value, false
	case OpSlice:
		return min(Mask(t.Width), t.Args[0].max>>t.Low), false
	case OpConcat:
		for _, part := range t.Args {
			limit = limit<<part.Width | part.max
		}
		return limit, false
	case OpSum:
		// The sum is greatest when each argument is. If that fits, no smaller one wraps.
		limit = t.Value
		for i, arg := range t.Args {
			high, product := bits.Mul64(arg.max, t.Coefs[i])
			total, carry := bits.Add64(limit, product, 0)
			if high != 0 || carry != 0 || total > Mask(t.Width) {
				return Mask(t.Width), false
			}
			limit = total
		}
		return limit, true
	case OpUDiv:
		if divisor := t.Args[1]; divisor.IsConst() && !divisor.IsZero() {
			return t.Args[0].max / divisor.Value, false
		}
		return Mask(t.Width), false
	case OpURem:
		if divisor := t.Args[1]; divisor.IsConst() && !divisor.IsZero() {
			return min(t.Args[0].max, divisor.Value-1), false
		}
		return t.Args[0].max, false
	case OpLShr:
		return t.Args[0].max, false
	case OpIte:
		return max(t.Args[1].max, t.Args[2].max), false
	default:
		return Mask(t.Width), false
	}
}
