package term_test

import (
	"math/rand/v2"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

func TestCRCInThreeSpellings(t *testing.T) {
	b := term.NewBuilder()
	const polynomial = 0xedb88320
	one, mask := b.Const(1, 8), b.Const(polynomial, 32)
	crc := func(length int, step func(crc, low *term.Term) *term.Term) *term.Term {
		value := b.Const(0xffffffff, 32)
		for i := range length {
			value = b.Xor(value, b.ZeroExtend(b.Byte(b.Const(uint64(i), 64)), 32))
			for range 8 {
				value = step(b.LShr(value, one), b.Slice(value, 0, 1))
			}
		}
		return value
	}
	branch := func(rest, low *term.Term) *term.Term { return b.Ite(low, b.Xor(rest, mask), rest) }
	product := func(rest, low *term.Term) *term.Term { return b.Xor(rest, b.Mul(b.ZeroExtend(low, 32), mask)) }
	masked := func(rest, low *term.Term) *term.Term { return b.Xor(rest, b.And(b.Neg(b.ZeroExtend(low, 32)), mask)) }
	if !b.Eq(crc(4, branch), crc(4, product)).IsOnes() || !b.Eq(crc(4, product), crc(4, masked)).IsOnes() {
		t.Error("the spellings are not seen to be equal")
	}
	if b.Eq(crc(4, branch), b.Xor(crc(4, masked), b.Const(1<<20, 32))).IsOnes() {
		t.Error("a wrong bit is missed")
	}
}

// Terms of two bits over four bits of input are often equal, and more often nearly so.
func TestEqualBitsAreEqualValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	b := term.NewBuilder()
	x, y := b.Input("x", 2), b.Input("y", 2)
	var draw func(depth int) *term.Term
	draw = func(depth int) *term.Term {
		if depth == 0 {
			return []*term.Term{x, y, x, y, b.Const(random.Uint64(), 2)}[random.IntN(5)]
		}
		p, q := draw(depth-1), draw(random.IntN(depth))
		switch random.IntN(10) {
		case 0:
			return b.And(p, q)
		case 1:
			return b.Or(p, b.Not(q))
		case 2:
			return b.Sum(2, random.Uint64(), []*term.Term{p, q}, []uint64{random.Uint64(), random.Uint64()})
		case 3:
			return b.Concat(b.Slice(p, 0, 1), b.Slice(q, 1, 1))
		case 4:
			return b.Ite(b.Sle(q, b.Const(random.Uint64(), 2)), p, draw(0))
		case 5:
			return b.Ite(b.Ule(q, b.Const(random.Uint64(), 2)), p, draw(0))
		case 6:
			return b.Sum(2, random.Uint64(), []*term.Term{b.Slice(p, 1, 1)}, []uint64{random.Uint64()})
		default:
			return b.Xor(p, q)
		}
	}
	var terms []*term.Term
	tables := map[*term.Term]uint64{}
	for range 700 {
		drawn := draw(3)
		var table uint64
		for inputs := range uint64(16) {
			values := map[*term.Term]uint64{x: inputs & 3, y: inputs >> 2}
			eval := term.Evaluator{Symbol: func(symbol *term.Term, _ []uint64) uint64 { return values[symbol] }}
			table = table<<2 | eval.Value(drawn)
		}
		terms, tables[drawn] = append(terms, drawn), table
	}
	equal := 0
	for i, p := range terms {
		for _, q := range terms[:i] {
			if p == q || !b.Eq(p, q).IsOnes() {
				continue
			}
			equal++
			if tables[p] != tables[q] {
				t.Fatalf("%v is taken to equal %v", p, q)
			}
		}
	}
	if equal == 0 {
		t.Error("no two spellings were seen to be equal")
	}
}
