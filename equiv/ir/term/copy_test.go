package term_test

import (
	"math/rand/v2"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A read of a copy keeps its value at every place and size, wherever the copy lies and whatever has spoilt it.
func TestReadOfACopy(t *testing.T) {
	const firstWord, words, cases = 3, 4, 300
	random := rand.New(rand.NewPCG(1, 0))
	rewritten := 0
	for range cases {
		b := term.NewBuilder()
		place, size := b.Input("place", 7), b.Input("size", 5)
		c := term.Copy{First: random.IntN(12), Count: 1 + random.IntN(20), From: b.Const(random.Uint64N(60), 64)}
		if random.IntN(2) == 0 {
			c.From = b.Add(c.From, b.ZeroExtend(b.Input("from", 4), 64))
		}
		if random.IntN(2) == 0 {
			c.Size = size
		}
		row, spoilt := make([]*term.Term, 8*words), random.IntN(16*words)
		for i := range row {
			row[i] = b.Apply("stack", 8, b.Const(uint64(i), 8))
			if i >= c.First && i < c.First+c.Count {
				row[i] = b.Copied(c, i, row[i])
			}
			if i == spoilt {
				row[i] = b.Byte(b.Const(random.Uint64N(90), 64))
			}
		}
		index := b.Slice(place, 3, 4)
		var choose func(first, last int) *term.Term
		choose = func(first, last int) *term.Term {
			if first == last {
				r := row[8*first:]
				return b.Concat(r[7], r[6], r[5], r[4], r[3], r[2], r[1], r[0])
			}
			middle := (first + last) / 2
			return b.Ite(b.Ule(index, b.Const(uint64(firstWord+middle), 4)), choose(first, middle), choose(middle+1, last))
		}
		shift := b.LShr(choose(0, words-1), b.Concat(b.Slice(place, 0, 3), b.Const(0, 3)))
		read := b.Slice(shift, 0, 8)
		if read.Op != term.OpSlice {
			rewritten++
		}
		for at := range uint64(1 << place.Width) {
			seed := random.Uint64()
			eval := term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
				switch {
				case symbol == place:
					return at
				case len(args) > 0:
					return term.Mix(seed+uint64(symbol.Op), args[0]) & 0xff
				default:
					return term.Mix(seed, symbol.Hash()) & term.Mask(symbol.Width)
				}
			}}
			if got, want := eval.Value(read), eval.Value(shift)&0xff; got != want {
				t.Fatalf("%+v with byte %d spoilt, at %d: got %#x, want %#x", c, spoilt, at, got, want)
			}
		}
	}
	if rewritten < cases/2 {
		t.Errorf("only %d of %d reads became reads of the packet", rewritten, cases)
	}
}
