package summary_test

import (
	"math/rand/v2"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/summary"
)

func valueOf(t *term.Term, inputs map[*term.Term]uint64) uint64 {
	if t.IsConst() {
		return t.Value
	}
	if t.Op == term.OpInput {
		return inputs[t]
	}
	var args []uint64
	for _, arg := range t.Args {
		args = append(args, valueOf(arg, inputs))
	}
	return t.Compute(args)
}

func TestDifferAgreesWithEnumeration(t *testing.T) {
	b, random := term.NewBuilder(), rand.New(rand.NewPCG(5, 6))
	x, y := b.Input("x", 3), b.Input("y", 3)
	for range 1500 {
		// Sums go into later sums, wrapped or not, so that two have much in common.
		terms := []*term.Term{x, y, b.Not(x), b.Not(y), b.Xor(x, y)}
		for range 4 {
			var addends []*term.Term
			var coefs []uint64
			for range 1 + random.IntN(3) {
				addends = append(addends, terms[random.IntN(len(terms))])
				coefs = append(coefs, []uint64{1, 1, 1, 2, ^uint64(0)}[random.IntN(5)])
			}
			terms = append(terms, b.Sum(2+random.IntN(5), random.Uint64N(3), addends, coefs))
		}
		left, right := b.ZeroExtend(terms[len(terms)-1], 8), b.ZeroExtend(terms[len(terms)-2], 8)
		differ := summary.Differ(b, left, right)
		for both := range uint64(64) {
			inputs := map[*term.Term]uint64{x: both >> 3, y: both & 7}
			if want := valueOf(left, inputs) != valueOf(right, inputs); want != (valueOf(differ, inputs) == 1) {
				t.Fatalf("%v and %v give %v, which is wrong at %#o", left, right, differ, both)
			}
		}
	}
}

func TestDifferSeesThroughComplements(t *testing.T) {
	b := term.NewBuilder()
	x, y := b.Input("x", 32), b.Input("y", 8)
	plain := b.Sub(b.AddConst(x, 0xff), b.ZeroExtend(y, 32))
	if differ := summary.Differ(b, plain, b.Add(x, b.ZeroExtend(b.Not(y), 32))); !differ.IsZero() {
		t.Errorf("got %v", differ)
	}
}
