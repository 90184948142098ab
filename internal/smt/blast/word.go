package blast

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Word is the bits of a number, the least significant first. Words are shared, so none is ever changed.
type Word []Wire

// Constant gives the low width bits of a value.
func Constant(value uint64, width int) Word {
	bits := make(Word, width)
	for i := range bits {
		bits[i] = Wire(value >> i & 1)
	}
	return bits
}

// Map gives a function of each wire.
func (x Word) Map(f func(Wire) Wire) Word {
	result := make(Word, len(x))
	for i, w := range x {
		result[i] = f(w)
	}
	return result
}

// Resize cuts x to a width, or extends it with zeros.
func (x Word) Resize(width int) Word { return x.shifted(0, width, Low) }

// shifted gives a word whose bit i is bit i - by of x, or fill if x has none.
func (x Word) shifted(by, width int, fill Wire) Word {
	result := slices.Repeat(Word{fill}, width)
	for i, w := range x {
		if i+by >= 0 && i+by < width {
			result[i+by] = w
		}
	}
	return result
}

// IsWiring reports whether t only arranges bits, so that it takes no gate.
func IsWiring(t *term.Term) bool {
	return t.Op == term.OpConst || t.Op == term.OpSlice || t.Op == term.OpConcat || t.Op == term.OpNot
}

// Operation gives the word of t, which is no symbol, from the words of its arguments. It follows
// term.Compute. If t IsWiring, it does not look at the circuit.
func (c *Circuit) Operation(t *term.Term, args []Word) (result Word) {
	switch t.Op {
	case term.OpConst:
		return Constant(t.Value, t.Width)
	case term.OpSlice:
		return args[0].shifted(-t.Low, t.Width, Low)
	case term.OpConcat:
		for _, part := range slices.Backward(args) {
			result = append(result, part...)
		}
		return result
	case term.OpNot:
		return args[0].Map(Wire.Not)
	case term.OpAnd, term.OpOr, term.OpXor:
		result = args[0]
		for _, arg := range args[1:] {
			result = c.bitwise(bitwiseTables[t.Op], result, arg, Low)
		}
		return result
	case term.OpIte:
		return c.Choose(args[0][0], args[1], args[2])
	case term.OpEq:
		return Word{c.Equal(args[0], args[1])}
	case term.OpUle:
		return Word{c.AtMost(args[0], args[1])}
	case term.OpSle:
		// The signed order is the unsigned one with the two sign bits exchanged.
		top := len(args[0]) - 1
		return Word{c.AtMost(slices.Concat(args[0][:top], args[1][top:]), slices.Concat(args[1][:top], args[0][top:]))}
	case term.OpShl, term.OpLShr, term.OpAShr:
		return c.shift(t.Op, args[0], args[1])
	case term.OpSum:
		return c.sum(t, args)
	case term.OpMul:
		result = Constant(0, t.Width)
		for place, bit := range args[1] {
			result = c.Add(result, c.bitwise(X&Z, args[0].shifted(place, t.Width, Low), result, bit), Low)
		}
		return result
	case term.OpUDiv:
		result, _ = c.divide(args[0], args[1])
		return result
	case term.OpURem:
		_, result = c.divide(args[0], args[1])
		return result
	default:
		panic("blast: a symbol is no operation")
	}
}

var bitwiseTables = map[term.Op]Table{term.OpAnd: X & Y, term.OpOr: X | Y, term.OpXor: X ^ Y}

// bitwise gives a function of each bit of x, the same bit of y, and z.
func (c *Circuit) bitwise(table Table, x, y Word, z Wire) Word {
	result := make(Word, len(x))
	for i := range result {
		result[i] = c.Gate(table, x[i], y[i], z)
	}
	return result
}

// Choose gives then if the condition is high, and else otherwise.
func (c *Circuit) Choose(condition Wire, then, otherwise Word) Word {
	return c.bitwise(Z&X|^Z&Y, then, otherwise, condition)
}

// Equal compares two words of one width.
func (c *Circuit) Equal(x, y Word) Wire {
	equal := High
	for _, differ := range c.bitwise(X^Y, x, y, Low) {
		equal = c.And(equal, differ.Not())
	}
	return equal
}

// IsZero is high if no bit of x is.
func (c *Circuit) IsZero(x Word) Wire { return c.Equal(x, Constant(0, len(x))) }

// AtMost is the unsigned x <= y: the carry out of y + ^x + 1.
func (c *Circuit) AtMost(x, y Word) Wire {
	carry := High
	for i, bit := range y {
		carry = c.majority(bit, x[i].Not(), carry)
	}
	return carry
}

// Add gives x + y + carry, for two words of one width, in that width.
func (c *Circuit) Add(x, y Word, carry Wire) Word {
	result := make(Word, len(x))
	for i := range result {
		result[i], carry = c.AddBits(x[i], y[i], carry)
	}
	return result
}

// sum adds each argument once for each one in its coefficient. A run of ones, as in a negative number, is
// one subtraction and a carry into the rest: 0111 is 1000 - 1. Subtractions wait until there is something
// to subtract from, and the constant is last, so that offsets from one base share their gates.
func (c *Circuit) sum(t *term.Term, args []Word) Word {
	result := Constant(0, t.Width)
	var negatives []Word
	for i, coef := range t.Coefs {
		coef &= term.Mask(t.Width)
		// What is left to add is coef times the argument. The bits of coef below place are zero.
		for place := range t.Width {
			switch coef >> place & 0b11 {
			case 0b01:
				result = c.Add(result, args[i].shifted(place, t.Width, Low), Low)
				coef -= 1 << place
			case 0b11:
				negatives = append(negatives, args[i].shifted(place, t.Width, Low))
				coef += 1 << place
			}
		}
	}
	for _, negative := range negatives {
		result = c.Add(result, negative.Map(Wire.Not), High)
	}
	return c.Add(result, Constant(t.Value, t.Width), Low)
}

// divide brings down one bit of x after another. rest is at most the bits brought down so far, so doubling it
// cannot overflow. Zero goes into everything, which gives the quotient and remainder that terms define.
func (c *Circuit) divide(x, divisor Word) (quotient, rest Word) {
	quotient, rest = make(Word, len(x)), Constant(0, len(x))
	for place := len(x) - 1; place >= 0; place-- {
		doubled := rest.shifted(1, len(x), x[place])
		goesIn := c.AtMost(divisor, doubled)
		quotient[place] = goesIn
		rest = c.Choose(goesIn, c.Add(doubled, divisor.Map(Wire.Not), High), doubled)
	}
	return quotient, rest
}

// shift moves x by each power of two in the amount.
func (c *Circuit) shift(op term.Op, x, amount Word) Word {
	fill := Low
	if op == term.OpAShr {
		fill = x[len(x)-1]
	}
	for place, bit := range amount {
		// 2^6 places clear the widest word.
		by := 1 << min(place, 6)
		if op != term.OpShl {
			by = -by
		}
		x = c.Choose(bit, x.shifted(by, len(x), fill), x)
	}
	return x
}
