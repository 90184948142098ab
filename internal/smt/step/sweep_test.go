package step_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/smt/step"
	"github.com/parsegate/parsegate/internal/termtest"
)

// sweepOf gives the operands by which the rule step.Sweep refutes conditions, or false if they can hold.
func sweepOf(t *testing.T, b *term.Builder, conditions ...*term.Term) (o step.Operands, isRefuted bool) {
	proof, err := sat.RefuteBySweep(t.Context(), conditions)
	if err != nil {
		t.Fatal(err)
	}
	if proof == nil {
		return o, false
	}
	o = step.Operands{Terms: proof.Terms, Circuit: &proof.Circuit}
	for _, condition := range proof.Refuted {
		o.From = append(o.From, step.NewChecker(t.Context(), b).Apply(step.Given, step.Operands{Terms: []*term.Term{condition}}))
	}
	return o, true
}

// arithmetic gives queries that cannot hold, and whose sweeps have every kind of move between them.
func arithmetic(b *term.Builder) [][]*term.Term {
	m := termtest.Machine{Terms: b, Width: 32}
	x, y, z, ones := m.Load(0, 2), m.Load(2, 2), m.Load(4, 2), m.Number(0xffff)
	foldOnce := func(v *term.Term) *term.Term { return b.Add(b.And(v, ones), m.Down(v, 16)) }
	fold := func(v *term.Term) *term.Term { return b.And(foldOnce(foldOnce(v)), ones) }
	swap := func(v *term.Term) *term.Term { return b.ZeroExtend(b.SwapBytes(b.Slice(v, 0, 16)), 32) }
	sum := b.Add(b.Add(x, y), z)
	reduce := func(v *term.Term) *term.Term { return b.Ite(b.Ult(ones, v), b.Sub(v, ones), v) }
	unlessLow := func(v *term.Term) *term.Term { return b.Ite(b.Eq(m.Down(v, 16), m.Number(0)), v, foldOnce(v)) }
	remainder := b.AddConst(b.URem(b.AddConst(sum, 0xfffe), ones), 1)
	p, q, r := b.Input("p", 6), b.Input("q", 6), b.Input("r", 6)
	either := b.And(b.Or(p, q), b.Not(b.And(p, q)))
	return [][]*term.Term{
		{b.Ne(fold(sum), swap(fold(b.Add(b.Add(swap(x), swap(y)), swap(z)))))},
		{b.Ne(fold(sum), reduce(b.Add(reduce(b.Add(x, y)), z)))},
		{b.Ne(fold(sum), unlessLow(unlessLow(sum)))},
		{b.Ne(fold(sum), b.Ite(b.Eq(sum, m.Number(0)), sum, remainder))},
		{b.Ne(b.Mul(b.Apply("f", 6, either), r), b.Mul(r, b.Apply("f", 6, b.Xor(p, q))))},
		{b.Ne(r, b.Const(0, 6)), b.Ule(r, b.URem(b.Mul(p, q), r))},
		{b.Ule(p, q), b.Ule(q, p), b.Ne(b.Apply("f", 6, p), b.Apply("f", 6, q))},
		{b.Eq(p, q), b.Ne(b.Add(b.Mul(p, r), p), b.Add(b.Mul(q, r), q))},
		{b.Ne(b.Slice(b.Add(sum, m.Up(b.Xor(x, y), 12)), 4, 4), b.Slice(b.Add(b.Add(b.Or(x, y), b.And(x, y)), z), 4, 4))},
		{b.Ne(b.Add(b.Ite(b.Ult(x, y), b.AddConst(sum, 256), sum), y), b.Add(b.Add(sum, y), m.Up(b.ZeroExtend(b.Ult(x, y), 32), 8)))},
	}
}

// forgeMove changes one thing in a move.
func forgeMove(random *rand.Rand, m step.Move, o step.Operands) step.Move {
	wire := func(near blast.Wire) blast.Wire {
		others := []blast.Wire{near.Not(), near + 2, near - 2, blast.Low, blast.High}
		return pick(random, append(others, blast.Wire(random.IntN(2*len(o.Circuit.Gates)+2))))
	}
	number := func(n uint64) uint64 {
		return pick(random, []uint64{0, 1, n + 1, n - 1, 2 * n, n + 1<<16, random.Uint64()})
	}
	switch random.IntN(10) {
	case 0:
		m.Kind = pick(random, step.Kinds)
	case 1:
		m.Terms = forgeList(random, m.Terms, func(int) int { return random.IntN(len(o.Terms)) })
	case 2, 3:
		m.X = forgeList(random, m.X, wire)
	case 4:
		m.Y = forgeList(random, m.Y, wire)
	case 5:
		m.Wire = wire(m.Wire)
	case 6:
		m.Number = number(m.Number)
	case 7:
		// A fact that says what is to be shown.
		m.X = forgeList(random, m.X, wire)
		m.Facts = slices.Concat(m.Facts, m.X)
	case 8:
		m.Columns = forgeList(random, m.Columns, func(column blast.Word) blast.Word { return forgeList(random, column, wire) })
	default:
		m.By = forgeList(random, m.By, func(pair [2]uint64) [2]uint64 { return [2]uint64{pair[0], number(pair[1])} })
	}
	return m
}

func TestEachMoveKeepsTheInvariant(t *testing.T) {
	const forgeriesPerMove = 16
	g := termtest.New(1, term.MaxWidth)
	var worlds []*term.Evaluator
	for range 24 {
		worlds = append(worlds, g.World())
	}
	taken, refused := map[step.Kind]int{}, map[step.Kind]int{}
	for i, query := range arithmetic(g.Terms) {
		o, isRefuted := sweepOf(t, g.Terms, query...)
		if !isRefuted {
			t.Fatalf("query %d can hold", i)
		}
		s := step.NewSweeper(t.Context(), g.Terms, o)
		try := func(m step.Move) *step.Sweeper {
			after := s.After(m)
			for _, world := range worlds {
				if after == nil {
					break
				}
				if err := after.Check(world); err != nil {
					t.Fatalf("query %d: after %+v, %v", i, m, err)
				}
			}
			return after
		}
		for _, m := range o.Circuit.Moves {
			for range forgeriesPerMove {
				if forged := forgeMove(g.Rand, m, o); !reflect.DeepEqual(forged, m) && try(forged) == nil {
					refused[m.Kind]++
				}
			}
			s = try(m)
			if s == nil {
				t.Fatalf("query %d: an honest move of the kind %q is refused", i, m.Kind)
			}
			taken[m.Kind]++
		}
		if !s.IsRefuted() {
			t.Errorf("query %d is not refuted", i)
		}
	}
	for _, kind := range step.Kinds {
		if taken[kind] == 0 || refused[kind] == 0 {
			t.Errorf("%s: %d taken and %d refused", kind, taken[kind], refused[kind])
		}
	}
}

// If f negates, p and f(f(p)) are true and f(p) is false. A move that gave f(p) the word of f(f(p)) before it
// compared their places would find those equal.
func TestSameReadComparesThePlacesFirst(t *testing.T) {
	const ofP, ofInner, ofOuter blast.Wire = 2, 4, 6
	b := term.NewBuilder()
	p := b.Input("p", 1)
	inner := b.Apply("f", 1, p)
	outer := b.Apply("f", 1, inner)
	o := step.Operands{Terms: []*term.Term{p, inner, outer}, Circuit: &step.Circuit{Gates: make([][4]blast.Wire, 3)}}
	checker := step.NewChecker(t.Context(), b)
	for _, condition := range []*term.Term{p, outer} {
		o.From = append(o.From, checker.Apply(step.Given, step.Operands{Terms: []*term.Term{condition}}))
	}
	s := step.NewSweeper(t.Context(), b, o)
	for _, m := range []step.Move{
		{Kind: step.Inputs, Terms: []int{0}, X: blast.Word{ofP}},
		{Kind: step.Inputs, Terms: []int{1}, X: blast.Word{ofInner}},
		{Kind: step.Inputs, Terms: []int{2}, X: blast.Word{ofOuter}},
		{Kind: step.Hold, Terms: []int{0}, Wire: ofP, Number: 0},
		{Kind: step.Hold, Terms: []int{2}, Wire: ofOuter, Number: 1},
		{Kind: step.Merge, X: blast.Word{ofOuter}, Y: blast.Word{ofP}, Facts: blast.Word{ofP, ofOuter}},
	} {
		s = s.After(m)
		if s == nil {
			t.Fatalf("%+v is refused", m)
		}
	}
	if s.After(step.Move{Kind: step.SameRead, Terms: []int{1, 2}}) != nil {
		t.Error("f(p) gets the word of f(f(p))")
	}
}

func TestSweepsAgreeWithTheSolver(t *testing.T) {
	refuted := 0
	for seed := range 2 * *seeds {
		g := termtest.New(seed, []int{2, 3, 5, 17}[seed%4])
		query := smttest.Query(g)
		if seed%2 == 0 {
			width := g.Width()
			query[2] = g.Terms.Eq(g.Term(width, 1), g.Term(width, 1))
		}
		o, isRefuted := sweepOf(t, g.Terms, query...)
		if answer, _ := smttest.Check(t, blast.Solver{}, query...); isRefuted != (answer == smt.Unsat) {
			t.Fatalf("seed %d: the query is %v", seed, answer)
		}
		if !isRefuted {
			continue
		}
		refuted++
		checker := step.NewChecker(t.Context(), g.Terms)
		if checker.Apply(step.Sweep, o) == nil {
			t.Fatalf("seed %d: the sweep of %v is refused", seed, query)
		}
		// The same moves, with another premise in the place of one.
		at, other := g.Rand.IntN(len(o.From)), g.Term(1, 2)
		o.Terms = slices.Clone(o.Terms)
		o.Terms[slices.Index(o.Terms, o.From[at].Left)] = other
		o.From[at] = checker.Apply(step.Given, step.Operands{Terms: []*term.Term{other}})
		if fact := checker.Apply(step.Sweep, o); fact != nil {
			wantTrue(t, g, fact)
		}
	}
	if refuted < int(*seeds)/4 {
		t.Errorf("only %d queries were refuted", refuted)
	}
}
