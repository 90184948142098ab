// Package smttest holds the tests that every smt.Solver must pass.
package smttest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/termtest"
)

// Run tests the solvers that newSolver makes, with about count queries of each kind.
func Run(t *testing.T, count int, newSolver func(*term.Builder) smt.Solver) {
	t.Run("operations", func(t *testing.T) { operations(t, count, newSolver) })
	t.Run("enumeration", func(t *testing.T) { enumeration(t, count, newSolver) })
	t.Run("reads", func(t *testing.T) { reads(t, newSolver) })
	t.Run("cancel", func(t *testing.T) { cancel(t, newSolver) })
}

// Check asks the solver, and fails the test unless it answers, with a sound model if it says Sat.
func Check(t testing.TB, solver smt.Solver, conditions ...*term.Term) (smt.Answer, smt.Model) {
	t.Helper()
	answer, model, err := solver.Check(t.Context(), conditions)
	if err != nil || answer == smt.Unknown || (model != nil) != (answer == smt.Sat) {
		t.Fatalf("%s gave %v, model %v, error %v for %v", solver.Name(), answer, model, err, conditions)
	}
	if answer == smt.Unsat {
		return answer, nil
	}
	eval := model.Evaluator()
	for _, condition := range conditions {
		if eval.Value(condition) != 1 {
			t.Fatalf("%s: the model %v does not meet %v", solver.Name(), model, condition)
		}
	}
	seen := map[string]uint64{}
	for _, symbol := range term.SymbolsIn(conditions...) {
		if len(symbol.Args) == 0 {
			continue
		}
		place := symbol.Op.String() + symbol.Name
		for _, arg := range symbol.Args {
			place += fmt.Sprint(" ", eval.Value(arg))
		}
		if value, found := seen[place]; found && value != model[symbol] {
			t.Fatalf("%s: two values for %s in %v", solver.Name(), place, conditions)
		}
		seen[place] = model[symbol]
	}
	return answer, model
}

// Query makes a seeded query that uses every operation, and is satisfiable about half the time.
func Query(g *termtest.Generator) []*term.Term {
	g.Reads, g.Linear = true, g.MaxWidth > 8
	return []*term.Term{g.Term(1, 4), g.Term(1, 3), g.Term(1, 3)}
}

func equal(b *term.Builder, t *term.Term, value uint64) *term.Term {
	return b.Verbatim(&term.Term{Op: term.OpEq, Width: 1}, t, b.Const(value, t.Width))
}

func not(b *term.Builder, t *term.Term) *term.Term {
	return b.Verbatim(&term.Term{Op: term.OpNot, Width: 1}, t)
}

// operations fixes every symbol: the term must then have the evaluator's value and no other.
func operations(t *testing.T, count int, newSolver func(*term.Builder) smt.Solver) {
	g := termtest.New(1, term.MaxWidth)
	g.Reads = true
	b, solver := g.Terms, newSolver(g.Terms)
	for range count {
		g = &termtest.Generator{Terms: b, Rand: g.Rand, MaxWidth: g.MaxWidth, Reads: true}
		subject, world := g.Term(g.Width(), 2), g.World()
		var fixed []*term.Term
		for _, symbol := range term.SymbolsIn(subject) {
			fixed = append(fixed, equal(b, symbol, world.Value(symbol)))
		}
		right := equal(b, subject, world.Value(subject))
		if answer, _ := Check(t, solver, append(fixed, right)...); answer != smt.Sat {
			t.Fatalf("%v is impossible given %v", right, fixed)
		}
		if answer, _ := Check(t, solver, append(fixed, not(b, right))...); answer != smt.Unsat {
			t.Fatalf("%v can be false given %v", right, fixed)
		}
	}
}

// enumeration holds Unsat against trying every value.
func enumeration(t *testing.T, count int, newSolver func(*term.Builder) smt.Solver) {
	g := termtest.New(2, 3)
	solver := newSolver(g.Terms)
	answers := map[smt.Answer]int{}
	for range count {
		g = &termtest.Generator{Terms: g.Terms, Rand: g.Rand, MaxWidth: g.MaxWidth}
		first, second := g.Term(1, 4), g.Term(1, 4)
		answer, _ := Check(t, solver, first, second)
		answers[answer]++
		if answer == smt.Sat {
			continue
		}
		unknowns, bits := term.SymbolsIn(first, second), 0
		for _, symbol := range unknowns {
			bits += symbol.Width
		}
		model := smt.Model{}
		eval := model.Evaluator()
		for all := range uint64(1) << bits {
			for _, symbol := range unknowns {
				model[symbol] = all & term.Mask(symbol.Width)
				all >>= symbol.Width
			}
			eval.Reset()
			if eval.Value(first)&eval.Value(second) == 1 {
				t.Fatalf("unsat, but %v meets %v and %v", model, first, second)
			}
		}
	}
	if answers[smt.Sat] < count/10 || answers[smt.Unsat] < count/10 {
		t.Errorf("the queries are one-sided: %v", answers)
	}
}

func reads(t *testing.T, newSolver func(*term.Builder) smt.Solver) {
	b := term.NewBuilder()
	solver := newSolver(b)
	x, y := b.Input("x", 64), b.Input("y", 64)
	through := func(offset *term.Term) *term.Term { return b.Byte(b.ZeroExtend(b.Byte(offset), 64)) }
	for _, c := range []struct {
		name       string
		want       smt.Answer
		conditions []*term.Term
	}{
		{"nothing", smt.Sat, nil},
		{"false", smt.Unsat, []*term.Term{b.Bool(false)}},
		{"different offsets", smt.Sat, []*term.Term{b.Ne(b.Byte(x), b.Byte(y))}},
		{"equal offsets", smt.Unsat, []*term.Term{b.Ule(x, y), b.Ule(y, x), b.Ne(b.Byte(x), b.Byte(y))}},
		{"shifted offsets", smt.Unsat, []*term.Term{
			b.Eq(b.AddConst(x, 3), y),
			b.Ne(b.Byte(b.AddConst(x, 5)), b.Byte(b.AddConst(y, 2))),
		}},
		{"nested reads", smt.Unsat, []*term.Term{b.Eq(x, y), b.Ne(through(x), through(y))}},
		{"past the end", smt.Sat, []*term.Term{equal(b, b.Length(), 0), equal(b, b.Byte(x), 7)}},
		{"one function", smt.Unsat, []*term.Term{b.Eq(x, y), b.Ne(b.Apply("f", 9, x, y), b.Apply("f", 9, y, x))}},
		{"argument order", smt.Sat, []*term.Term{b.Ne(b.Apply("f", 9, x, y), b.Apply("f", 9, y, x))}},
		{"two functions", smt.Sat, []*term.Term{b.Ne(b.Apply("g", 8, x), b.Apply("h", 8, x))}},
		{"a function called byte", smt.Sat, []*term.Term{b.Ne(b.Apply("byte", 8, x), b.Byte(x))}},
		{"an input and a function", smt.Sat, []*term.Term{b.Ne(b.Apply("x", 64), x)}},
		{"an input called length", smt.Sat, []*term.Term{b.Ne(b.Input("length", term.LengthWidth), b.LengthSymbol())}},
		{"one name, two widths", smt.Sat, []*term.Term{b.Ne(b.Slice(x, 0, 8), b.Input("x", 8))}},
		{"register parts", smt.Sat, []*term.Term{
			b.Ne(b.RegPart(0, 0, 8), b.Slice(b.Reg(0, 16), 0, 8)),
			b.Ne(b.RegPart(0, 0, 8), b.RegPart(0, 8, 8)),
		}},
		{"visits", smt.Sat, []*term.Term{b.Ne(b.Havoc(0, 0, 8), b.Havoc(0, 1, 8)), b.Ne(b.Havoc(0, 0, 8), b.Reg(0, 8))}},
		{"odd names", smt.Sat, []*term.Term{
			b.Ne(b.Input("a|\n(assert false)\x00b", 8), b.Input("a|\n(assert false)\x00c", 8)),
		}},
	} {
		if got, _ := Check(t, solver, c.conditions...); got != c.want {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

// cancel poses a query that no solver finishes: that a 63-bit prime has no 32-bit factors.
func cancel(t *testing.T, newSolver func(*term.Builder) smt.Solver) {
	b := term.NewBuilder()
	solver := newSolver(b)
	x, y := b.Input("x", 32), b.Input("y", 32)
	hard := equal(b, b.Mul(b.ZeroExtend(x, 64), b.ZeroExtend(y, 64)), 1<<63-25)
	cause := errors.New("out of patience")
	for _, patience := range []time.Duration{0, time.Millisecond, 150 * time.Millisecond} {
		ctx, stop := context.WithTimeoutCause(t.Context(), patience, cause)
		answer, model, err := solver.Check(ctx, []*term.Term{hard})
		stop()
		if answer != smt.Unknown || model != nil || !errors.Is(err, cause) {
			t.Errorf("after %v: got %v, %v, %v", patience, answer, model, err)
		}
		if answer, _ := Check(t, solver, b.Ult(x, y), b.Ult(y, x)); answer != smt.Unsat {
			t.Errorf("the query after a cancelled one is %v", answer)
		}
	}
}

// Benchmark times the kinds of query that a check asks most.
func Benchmark(bench *testing.B, newSolver func(*term.Builder) smt.Solver) {
	b := term.NewBuilder()
	at := func(offset uint64) *term.Term { return b.Byte(b.Const(offset, 64)) }
	etherType, ihl := b.Concat(at(12), at(13)), b.Slice(at(14), 0, 4)
	end := func(extra uint64) *term.Term { return b.Sum(64, extra, []*term.Term{ihl}, []uint64{4}) }
	base := b.ZeroExtend(b.Reg(0, 48), 64)
	for _, c := range []struct {
		name       string
		conditions []*term.Term
	}{
		{"select", []*term.Term{b.Eq(etherType, b.Const(0x800, 16)), b.Ne(etherType, b.Const(0x8100, 16))}},
		{"range", []*term.Term{b.Ult(b.Const(4, 4), ihl), b.Ne(ihl, b.Const(5, 4))}},
		{"length sat", []*term.Term{b.Has(end(14)), b.Not(b.Has(end(34)))}},
		{"length unsat", []*term.Term{b.Has(end(34)), b.Not(b.Has(end(14)))}},
		{"based length unsat", []*term.Term{b.Has(b.Add(base, end(34))), b.Not(b.Has(b.Add(base, end(14))))}},
	} {
		bench.Run(c.name, func(bench *testing.B) {
			solver := newSolver(b)
			for bench.Loop() {
				if _, _, err := solver.Check(bench.Context(), c.conditions); err != nil {
					bench.Fatal(err)
				}
			}
		})
	}
}
