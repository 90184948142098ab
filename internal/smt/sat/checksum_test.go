package sat_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/termtest"
)

// summer computes in 64-bit registers.
type summer struct{ termtest.Machine }

func newSummer(b *term.Builder) summer {
	return summer{termtest.Machine{Terms: b, Width: term.MaxWidth}}
}

func (s summer) low(x *term.Term, width int) *term.Term {
	return s.Terms.And(x, s.Number(term.Mask(width)))
}

func (s summer) high(x *term.Term, width int) *term.Term {
	return s.Terms.LShr(x, s.Number(uint64(width)))
}

func (s summer) foldOnce(x *term.Term, width int) *term.Term {
	return s.Terms.Add(s.low(x, width), s.high(x, width))
}

func (s summer) fold(x *term.Term) *term.Term { return s.low(s.foldOnce(s.foldOnce(x, 16), 16), 16) }

func (s summer) swap(x *term.Term) *term.Term {
	return s.Terms.ZeroExtend(s.Terms.SwapBytes(s.Terms.Slice(x, 0, 16)), s.Width)
}

func (s summer) not(x *term.Term) *term.Term { return s.low(s.Terms.Not(x), 16) }

// over passes each piece of the packet between two offsets to add, with the total so far.
func (s summer) over(from, to, step int, add func(total, piece *term.Term) *term.Term) *term.Term {
	total := s.Number(0)
	for offset := from; offset < to; offset += step {
		total = add(total, s.Load(offset, step))
	}
	return total
}

// checksums gives ways to compute the one's-complement sum of the packet's first size bytes.
func (s summer) checksums(size int) map[string]*term.Term {
	b := s.Terms
	plain, wide := s.over(0, size, 2, b.Add), s.over(0, size, 4, b.Add)
	whileHigh := func(x *term.Term) *term.Term {
		for range 4 {
			x = b.Ite(b.Eq(s.high(x, 16), s.Number(0)), x, s.foldOnce(x, 16))
		}
		return s.low(x, 16)
	}
	once := s.foldOnce(plain, 16)
	swapped := s.over(0, size, 2, func(total, piece *term.Term) *term.Term { return b.Add(total, s.swap(piece)) })
	eager := s.over(0, size, 2, func(total, piece *term.Term) *term.Term { return s.foldOnce(b.Add(total, piece), 16) })
	carried := func(choose bool) *term.Term {
		return s.over(0, size, 4, func(total, piece *term.Term) *term.Term {
			sum := s.low(b.Add(total, piece), 32)
			if choose {
				return s.low(b.Ite(b.Ult(sum, piece), b.AddConst(sum, 1), sum), 32)
			}
			return s.low(b.Add(sum, b.ZeroExtend(b.Ult(sum, piece), s.Width)), 32)
		})
	}
	reduced := s.over(0, size, 2, func(total, piece *term.Term) *term.Term {
		sum := b.Add(total, piece)
		return b.Ite(b.Ult(s.Number(0xffff), sum), b.AddConst(sum, -0xffff), sum)
	})
	// A helper may give any number that folds to the sum.
	head, turns := s.fold(s.over(0, 8, 2, b.Add)), b.ZeroExtend(b.Input("turns", 16), s.Width)
	unfolded := b.Ite(b.Eq(head, s.Number(0)), s.Number(0), b.Add(head, b.Mul(turns, s.Number(0xffff))))
	remainder := b.AddConst(b.URem(b.AddConst(wide, 0xfffe), s.Number(0xffff)), 1)
	return map[string]*term.Term{
		"two folds":          s.fold(plain),
		"carry added":        s.low(b.Add(once, s.high(once, 16)), 16),
		"rotation":           s.Down(b.Add(plain, s.Rotate(plain, 16)), 16),
		"while it is high":   whileHigh(plain),
		"network order":      s.swap(s.fold(swapped)),
		"long words":         s.fold(s.low(s.foldOnce(s.foldOnce(wide, 32), 32), 32)),
		"long words, looped": whileHigh(wide),
		"fold at each word":  s.fold(eager),
		"carry by a test":    s.fold(carried(false)),
		"carry by a branch":  s.fold(carried(true)),
		"subtraction":        s.low(reduced, 16),
		"in two parts":       s.fold(b.Add(s.fold(s.over(8, size, 2, b.Add)), head)),
		"unfolded seed":      s.fold(b.Add(s.fold(unfolded), s.over(8, size, 2, b.Add))),
		"remainder":          b.Ite(b.Eq(wide, s.Number(0)), wide, remainder),
	}
}

// decide asks both embedded solvers, which must agree. The checker must accept Lazy's refutation.
func decide(t *testing.T, b *term.Builder, conditions ...*term.Term) smt.Answer {
	t.Helper()
	answer, err := sat.New(b).Decide(t.Context(), conditions)
	if err != nil {
		t.Fatal(err)
	}
	var lazy smt.Answer
	if answer == smt.Unsat {
		lazy = smttest.Recheck(t, b, true, conditions...)
	} else {
		lazy, _ = smttest.Check(t, sat.NewLazy(b), conditions...)
	}
	if lazy != answer {
		t.Fatalf("Solver says %v and Lazy %v", answer, lazy)
	}
	return answer
}

// differ compares two checksums as a packet has them: complemented, and byte by byte.
func differ(b *term.Builder, x, y *term.Term) *term.Term {
	same := func(low int) *term.Term { return b.Eq(b.Slice(b.Not(x), low, 8), b.Slice(b.Not(y), low, 8)) }
	return b.Not(b.And(same(0), same(8)))
}

func TestChecksumsAreEqualHoweverTheyAreSummed(t *testing.T) {
	b := term.NewBuilder()
	sums := newSummer(b).checksums(20)
	names := slices.Sorted(maps.Keys(sums))
	for i, name := range names {
		for _, other := range []string{"two folds", names[(i+1)%len(names)]} {
			t.Run(name+" and "+other, func(t *testing.T) {
				if answer := decide(t, b, differ(b, sums[name], sums[other])); answer != smt.Unsat {
					t.Errorf("got %v", answer)
				}
			})
		}
	}
}

// The words come out of a hash that is too large for the sweeper to build at first.
func TestChecksumsOfVastTerms(t *testing.T) {
	b := term.NewBuilder()
	s := newSummer(b)
	hash := termtest.Hashes["divide polynomials"](termtest.Machine{Terms: b, Width: 32})
	masked := term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		return b.Apply("mask", symbol.Width, symbol, hash)
	}}
	sums := s.checksums(20)
	plain := masked.Rewrite(sums["two folds"])
	for other, want := range map[*term.Term]smt.Answer{
		sums["long words"]:              smt.Unsat,
		s.fold(s.over(0, 18, 2, b.Add)): smt.Sat,
	} {
		if got, _ := smttest.Check(t, sat.NewLazy(b), b.Ne(plain, masked.Rewrite(other))); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestWrongChecksumsAreFound(t *testing.T) {
	b := term.NewBuilder()
	s := newSummer(b)
	plain := s.over(0, 20, 2, b.Add)
	for name, wrong := range map[string]*term.Term{
		"one fold":         s.foldOnce(plain, 16),
		"a word is missed": s.fold(s.over(0, 18, 2, b.Add)),
		"never zero":       s.fold(b.AddConst(plain, 0xffff)),
		"never all ones":   b.URem(s.over(0, 20, 4, b.Add), s.Number(0xffff)),
		"not swapped back": s.swap(s.checksums(20)["network order"]),
		"a lost carry":     s.fold(s.low(s.over(0, 20, 4, b.Add), 32)),
	} {
		query := differ(b, s.fold(plain), wrong)
		if holds, err := sat.DecideHard(t.Context(), []*term.Term{query}); !holds {
			t.Errorf("%s: no difference, with error %v", name, err)
		}
		if answer, _ := smttest.Check(t, sat.New(b), query); answer != smt.Sat {
			t.Errorf("%s: got %v", name, answer)
		}
	}
}

// RFC 1624: its equation 3 gives what summing anew does, and equation 2 of RFC 1141 can give 0xffff for 0.
func TestIncrementalUpdates(t *testing.T) {
	b := term.NewBuilder()
	s := newSummer(b)
	// The header has its checksum first, then the field that changes, and then words that are not all zero.
	check, old, changed := s.Load(0, 2), s.Load(2, 2), s.Load(100, 2)
	rest := b.AddConst(s.over(4, 20, 2, b.Add), 0x45)
	valid := b.Eq(s.fold(b.Add(b.Add(check, old), rest)), s.Number(0xffff))
	anew := s.not(s.fold(b.Add(changed, rest)))
	right := s.not(s.fold(b.Add(b.Add(s.not(check), s.not(old)), changed)))
	wrong := s.fold(b.Add(b.Add(check, old), s.not(changed)))
	// With a checksum of 0xffff, which no sum gives, equation 3 can add up nothing but zeros.
	usual := b.Ne(check, s.Number(0xffff))
	for name, c := range map[string]struct {
		want       smt.Answer
		conditions []*term.Term
	}{
		"equation 3":            {smt.Unsat, []*term.Term{valid, usual, differ(b, anew, right)}},
		"equation 2":            {smt.Sat, []*term.Term{valid, usual, differ(b, anew, wrong)}},
		"an unusual checksum":   {smt.Sat, []*term.Term{valid, differ(b, anew, right)}},
		"a checksum that's bad": {smt.Sat, []*term.Term{usual, differ(b, anew, right)}},
	} {
		t.Run(name, func(t *testing.T) {
			if answer := decide(t, b, c.conditions...); answer != c.want {
				t.Errorf("got %v, want %v", answer, c.want)
			}
		})
	}
}
