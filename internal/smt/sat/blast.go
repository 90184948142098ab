package sat

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// word is the bits of a term, least significant first. Words are shared, so never changed.
type word []wire

// symbol is a symbol with its inputs, and the words of its arguments.
type symbol struct {
	term *term.Term
	bits word
	args word
}

// blaster turns terms into gates.
type blaster struct {
	circuit
	words   term.Memo[word]
	symbols []symbol
	// onLemma, if set, is told of each pair of reads that refine makes agree, with the wire that says so.
	onLemma func(pair [2]symbol, lemma wire)
}

func (b *blaster) reset() {
	b.circuit.reset()
	b.words.Reset()
	b.symbols = b.symbols[:0]
}

// blast gives the word of t, or nil if ctx is done.
func (b *blaster) blast(ctx context.Context, t *term.Term) word {
	bits, found := b.words.Get(t)
	if found {
		return bits
	}
	args := make([]word, len(t.Args))
	for i, arg := range t.Args {
		args[i] = b.blast(ctx, arg)
		if args[i] == nil {
			return nil
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	bits = b.operation(t, args)
	b.words.Set(t, bits)
	return bits
}

func (b *blaster) operation(t *term.Term, args []word) word {
	switch t.Op {
	case term.OpConst:
		return constant(t.Value, t.Width)
	case term.OpReg, term.OpInput, term.OpHavoc, term.OpLength, term.OpByte, term.OpApply, term.OpPut, term.OpFetch:
		bits := build(t.Width, func(int) wire { return b.input() })
		b.symbols = append(b.symbols, symbol{t, bits, slices.Concat(args...)})
		return bits
	case term.OpSlice:
		return args[0][t.Low : t.Low+t.Width]
	case term.OpConcat:
		slices.Reverse(args)
		return slices.Concat(args...)
	case term.OpSum:
		return b.sum(t, args)
	case term.OpMul:
		return b.multiply(args[0], args[1])
	case term.OpUDiv:
		quotient, _ := b.divide(args[0], args[1])
		return quotient
	case term.OpURem:
		_, remainder := b.divide(args[0], args[1])
		return remainder
	case term.OpNot:
		return complement(args[0])
	case term.OpAnd:
		return bitwise(b.and, args)
	case term.OpOr:
		return bitwise(b.or, args)
	case term.OpXor:
		return bitwise(b.xor, args)
	case term.OpShl:
		return b.shift(args[0], args[1], +1, low)
	case term.OpLShr:
		return b.shift(args[0], args[1], -1, low)
	case term.OpAShr:
		return b.shift(args[0], args[1], -1, args[0][t.Width-1])
	case term.OpEq:
		return word{b.equal(args[0], args[1])}
	case term.OpUle:
		return word{b.atMost(args[0], args[1])}
	case term.OpSle:
		return word{b.atMost(flipSign(args[0]), flipSign(args[1]))}
	case term.OpIte:
		return b.choose(args[0][0], args[1], args[2])
	default:
		panic("sat: unknown operation")
	}
}

// build makes a word from its bits, in rising order.
func build(width int, bit func(i int) wire) word {
	bits := make(word, width)
	for i := range bits {
		bits[i] = bit(i)
	}
	return bits
}

func constant(value uint64, width int) word {
	return build(width, func(i int) wire { return wire(value >> i & 1) })
}

func complement(x word) word { return build(len(x), func(i int) wire { return x[i].not() }) }

// flipSign maps the signed order onto the unsigned one.
func flipSign(x word) word { return append(slices.Clone(x[:len(x)-1]), x[len(x)-1].not()) }

// moved gives width bits of x moved up by some places, or down if that is negative.
func moved(x word, places, width int, fill wire) word {
	return build(width, func(i int) wire {
		if from := i - places; from >= 0 && from < len(x) {
			return x[from]
		}
		return fill
	})
}

func bitwise(op func(x, y wire) wire, args []word) word {
	return build(len(args[0]), func(i int) wire {
		bit := args[0][i]
		for _, arg := range args[1:] {
			bit = op(bit, arg[i])
		}
		return bit
	})
}

func (c *circuit) choose(choice wire, then, otherwise word) word {
	return build(len(then), func(i int) wire { return c.mux(choice, then[i], otherwise[i]) })
}

func (c *circuit) equal(x, y word) wire {
	all := high
	for i := range x {
		all = c.and(all, c.xor(x[i], y[i]).not())
	}
	return all
}

// atMost is the unsigned x <= y. After each bit, holds says that of the bits so far: a higher bit
// decides if it differs, and else passes on the answer of the lower ones.
func (c *circuit) atMost(x, y word) wire {
	holds := high
	for i := range x {
		holds = c.majority(x[i].not(), y[i], holds)
	}
	return holds
}

func (c *circuit) add(x, y word, carry wire) word {
	return build(len(x), func(i int) wire {
		bit := c.xor(c.xor(x[i], y[i]), carry)
		carry = c.majority(x[i], y[i], carry)
		return bit
	})
}

func (c *circuit) subtract(x, y word) word { return c.add(x, complement(y), high) }

// sum writes each coefficient with the digits -1, 0 and 1, so that a run of ones, as in a negative
// number, costs one subtraction. The constant comes last, so that offsets from one base share gates.
func (c *circuit) sum(t *term.Term, args []word) word {
	total := constant(0, t.Width)
	var subtrahends []word
	for i, arg := range args {
		// coef is what remains to be added, in units of 2^place.
		coef := t.Coefs[i] & term.Mask(t.Width)
		for place := 0; place < t.Width && coef != 0; place++ {
			switch coef & 3 {
			case 1:
				total = c.add(total, moved(arg, place, t.Width, low), low)
			case 3:
				subtrahends = append(subtrahends, moved(arg, place, t.Width, low))
				coef++
			}
			coef >>= 1
		}
	}
	for _, subtrahend := range subtrahends {
		total = c.subtract(total, subtrahend)
	}
	return c.add(total, constant(t.Value, t.Width), low)
}

func (c *circuit) multiply(x, y word) word {
	zero := constant(0, len(x))
	total := zero
	for place, bit := range y {
		total = c.add(total, c.choose(bit, moved(x, place, len(x), low), zero), low)
	}
	return total
}

// divide is long division. A zero divisor always fits, which gives all ones and the dividend. The
// remainder never exceeds the bits of x taken so far, so moving it up loses nothing.
func (c *circuit) divide(x, y word) (quotient, remainder word) {
	quotient, remainder = make(word, len(x)), constant(0, len(x))
	for i, bit := range slices.Backward(x) {
		remainder = moved(remainder, 1, len(x), bit)
		quotient[i] = c.atMost(y, remainder)
		remainder = c.choose(quotient[i], c.subtract(remainder, y), remainder)
	}
	return quotient, remainder
}

// shift is a barrel shifter. Each bit of the amount moves x twice as far as the last, up to its whole width.
func (c *circuit) shift(x, amount word, direction int, fill wire) word {
	places := 1
	for _, bit := range amount {
		x = c.choose(bit, moved(x, direction*places, len(x), fill), x)
		places = min(2*places, len(x))
	}
	return x
}
