package step_test

import (
	"flag"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/smt/step"
	"github.com/parsegate/parsegate/internal/smt/words"
	"github.com/parsegate/parsegate/internal/termtest"
)

var seeds = flag.Uint64("seeds", 400, "how many seeds each property test tries")

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// forgeList gives a list with one element changed, dropped, repeated or moved.
func forgeList[List ~[]T, T any](random *rand.Rand, list List, change func(T) T) List {
	if len(list) == 0 {
		return list
	}
	list = slices.Clone(list)
	i, j := random.IntN(len(list)), random.IntN(len(list))
	switch random.IntN(6) {
	case 0:
		return slices.Delete(list, i, i+1)
	case 1:
		return append(list, list[i])
	case 2:
		list[i], list[j] = list[j], list[i]
	default:
		list[i] = change(list[i])
	}
	return list
}

// wantTrue has the search's solver, which shares no code with the rules, confirm a fact.
func wantTrue(t *testing.T, g *termtest.Generator, fact *step.Fact) {
	t.Helper()
	b := g.Terms
	var untrue *term.Term
	if fact.Row == nil {
		untrue = b.Ne(fact.Left, fact.Right)
	} else {
		untrue = breaks(b, *fact.Row)
	}
	answer, model := smttest.Check(t, sat.New(b), append(slices.Clone(fact.Given), untrue)...)
	if answer != smt.Unsat {
		t.Fatalf("given %v, it is derived that %v = %v or %v. But see %v", fact.Given, fact.Left, fact.Right, fact.Row, model)
	}
}

// breaks is the condition that a row is false. It adds in limbs of 16 bits, so that nothing wraps.
func breaks(b *term.Builder, row step.Row) *term.Term {
	const limbWidth, limbs = 16, 9
	totals := slices.Repeat([]*term.Term{b.Const(0, 64)}, limbs)
	add := func(bits *term.Term, coef int64, place int) {
		magnitude := new(big.Int).Lsh(big.NewInt(max(coef, -coef)), uint(place))
		for i := range totals {
			limb := new(big.Int).Rsh(magnitude, uint(i*limbWidth)).Uint64() & term.Mask(limbWidth)
			if coef < 0 {
				limb = -limb
			}
			totals[i] = b.Sum(64, 0, []*term.Term{totals[i], bits}, []uint64{1, limb})
		}
	}
	add(b.Bool(true), row.Const, 0)
	for _, addend := range row.Addends {
		t := addend.Term
		for low := 0; low < t.Width; low += limbWidth {
			add(b.Slice(t, low, min(limbWidth, t.Width-low)), addend.Coef, low)
		}
		if addend.Signed {
			add(b.Slice(t, t.Width-1, 1), -addend.Coef, t.Width)
		}
	}
	carry, isZero := b.Const(0, 64), b.Bool(true)
	for _, total := range totals {
		total = b.Add(total, carry)
		isZero = b.And(isZero, b.Eq(b.Slice(total, 0, limbWidth), b.Const(0, limbWidth)))
		carry = b.AShr(total, b.Const(limbWidth, 8))
	}
	isNegative := b.Slice(carry, 63, 1)
	if row.IsZero {
		return b.Or(isNegative, b.Not(isZero))
	}
	return isNegative
}

// offsets gives a path like a parser's: bounds on a cursor and a byte, and tests of sums that may wrap. It ends
// with the first condition that cannot hold.
func offsets(t *testing.T, g *termtest.Generator) (path []*term.Term) {
	b, random := g.Terms, g.Rand
	cursor, size := b.Input("cursor", 10), b.Input("size", 4)
	number := func(width int) *term.Term { return b.Const(uint64(random.IntN(24)), width) }
	var value func(width, depth int) *term.Term
	value = func(width, depth int) *term.Term {
		if depth == 0 {
			return b.Resize(pick(random, []*term.Term{cursor, size, b.Input("end", 10), number(8)}), width)
		}
		inner := value(pick(random, []int{8, 12, 64}), depth-1)
		return pick(random, []*term.Term{
			b.Add(b.Resize(inner, width), value(width, 0)), b.Sub(b.Resize(inner, width), value(width, 0)),
			b.Sub(b.Resize(inner, width), number(width)), b.Resize(b.SignExtend(inner, 64), width),
			b.Shl(b.Resize(inner, width), b.Const(2, 8)), b.Resize(b.Not(inner), width),
			b.Resize(b.Byte(b.Resize(inner, 64)), width), b.Ite(b.Ule(inner, number(inner.Width)), number(width), value(width, 0)),
		})
	}
	path = []*term.Term{
		b.Ule(number(10), cursor), b.Ule(cursor, b.AddConst(number(10), 24)), b.Ule(cursor, b.Input("end", 10)),
		b.Ule(b.Input("end", 10), b.Const(100, 10)), b.Ule(b.Const(uint64(random.IntN(16)), 4), size),
	}
	solver := words.New(b, sat.New(b))
	for {
		width := pick(random, []int{8, 12, 64})
		x, y := value(width, random.IntN(3)), value(width, random.IntN(2))
		test := pick(random, []func(x, y *term.Term) *term.Term{b.Eq, b.Ne, b.Ne, b.Ule, b.Ult, b.Sle, b.Slt})(x, y)
		if random.IntN(8) == 0 {
			// Only the second of these can be, and it has two parts.
			test = b.Or(b.Not(path[1]), b.And(test, b.Ne(size, number(4))))
		}
		if test.IsConst() {
			continue
		}
		path = append(path, test)
		if answer, _ := smttest.Check(t, solver, path...); answer == smt.Unsat {
			return path
		}
	}
}

// spellings gives the query that two terms differ which make the same choices, each in its own way.
func spellings(g *termtest.Generator) []*term.Term {
	b, random := g.Terms, g.Rand
	var pair func(depth int) (x, y *term.Term)
	pair = func(depth int) (x, y *term.Term) {
		if depth == 0 {
			leaf := b.Input(pick(random, []string{"p", "q", "r"}), 5)
			return leaf, leaf
		}
		x, y = pair(depth - 1)
		u, v := pair(depth - 1)
		test := b.Input(pick(random, []string{"c", "d", "e"}), 1)
		switch random.IntN(6) {
		case 0:
			return b.Ite(test, x, u), b.Ite(test, y, v)
		case 1:
			return b.Apply("f", 5, x, u), b.Apply("f", 5, y, v)
		case 2:
			return b.Sub(x, u), b.Sub(y, v)
		case 3:
			return b.Mul(b.Ite(test, x, u), x), b.Ite(test, b.Mul(y, y), b.Mul(v, y))
		case 4:
			return b.Apply("g", 5, b.Ite(test, x, u)), b.Ite(test, b.Apply("g", 5, y), b.Apply("g", 5, v))
		default:
			return b.Xor(x, u), b.And(b.Or(y, v), b.Not(b.And(y, v)))
		}
	}
	return []*term.Term{b.Ne(pair(2))}
}

func queryOf(t *testing.T, seed uint64) (g *termtest.Generator, query []*term.Term, isVast bool) {
	g = termtest.New(seed, []int{3, 8, 12}[seed%3])
	switch seed % 4 {
	case 0:
		for _, condition := range smttest.Query(g) {
			query = append(query, termtest.Normalize(g.Terms, condition))
		}
		return g, query, false
	case 1:
		return g, spellings(g), true
	default:
		return g, offsets(t, g), false
	}
}

func TestStepsRefuteWhatTheSolverDoes(t *testing.T) {
	for seed := range *seeds {
		g, query, isVast := queryOf(t, seed)
		want, _ := smttest.Check(t, words.New(g.Terms, sat.New(g.Terms)), query...)
		if got := smttest.Recheck(t, g.Terms, isVast, query...); got != want {
			t.Fatalf("seed %d: got %v, want %v, for %v", seed, got, want, query)
		}
	}
}

// forge changes one thing in a step.
func forge(g *termtest.Generator, rule step.Rule, o step.Operands, facts []*step.Fact, table []*term.Term) (step.Rule, step.Operands) {
	random := g.Rand
	switch random.IntN(7) {
	case 0:
		rule = pick(random, step.Rules)
	case 1, 2:
		o.From = forgeList(random, o.From, func(*step.Fact) *step.Fact { return pick(random, facts) })
	case 3, 4:
		o.Terms = forgeList(random, o.Terms, func(t *term.Term) *term.Term {
			return pick(random, []*term.Term{pick(random, table), g.Terms.Not(t), g.Terms.AddConst(t, 1)})
		})
	default:
		o.Numbers = forgeList(random, o.Numbers, func(n int64) int64 {
			return pick(random, []int64{0, 1, n + 1, n - 1, -n, 2 * n, 1 << 61, 1<<63 - 1, -1 << 63})
		})
	}
	return rule, o
}

// Whatever a rule derives must be true, from honest operands and from forged ones.
func TestEachRuleAgreesWithTheSolver(t *testing.T) {
	// enough keeps the common rules from taking all the time.
	enough := int(*seeds) / 8
	const forgeriesPerStep = 12
	taken, refused := map[step.Rule]int{}, map[step.Rule]int{}
	for seed := range *seeds {
		g, query, isVast := queryOf(t, seed)
		steps, table := smttest.Steps(t, g.Terms, isVast, query...)
		checker := step.NewChecker(t.Context(), g.Terms)
		var facts []*step.Fact
		for _, s := range steps {
			o := step.Operands{Numbers: s.Numbers, Circuit: s.Circuit}
			for _, index := range s.From {
				o.From = append(o.From, facts[index])
			}
			for _, index := range s.Terms {
				o.Terms = append(o.Terms, table[index])
			}
			fact := checker.Apply(s.Rule, o)
			if fact == nil {
				t.Fatalf("seed %d: an honest step by %s is refused", seed, s.Rule)
			}
			facts = append(facts, fact)
			if taken[s.Rule] == enough {
				continue
			}
			taken[s.Rule]++
			wantTrue(t, g, fact)
			for range forgeriesPerStep {
				derived := checker.Apply(forge(g, s.Rule, o, facts, table))
				if derived == nil {
					refused[s.Rule]++
				} else if !reflect.DeepEqual(derived, fact) {
					wantTrue(t, g, derived)
				}
			}
		}
	}
	for _, rule := range step.Rules {
		// Sweeps have their own tests.
		if rule != step.Sweep && (taken[rule] == 0 || refused[rule] == 0) {
			t.Errorf("%s: %d taken and %d refused", rule, taken[rule], refused[rule])
		}
	}
	t.Logf("taken %v, refused %v", taken, refused)
}

func TestARefutationNeedsAllItsConditions(t *testing.T) {
	b := term.NewBuilder()
	x := b.Input("x", 16)
	atMost := func(limit uint64) *term.Term { return b.Ule(x, b.Const(limit, 16)) }
	low, high, other := atMost(10), b.Not(atMost(20)), b.Input("other", 1)
	steps, table := smttest.Steps(t, b, false, low, high)
	var found step.Refutations
	if err := step.NewChecker(t.Context(), b).Replay(steps, table, &found); err != nil {
		t.Fatal(err)
	}
	var path step.Path
	for _, c := range []struct {
		conditions []*term.Term
		want       bool
	}{
		{[]*term.Term{low, high}, true},
		{[]*term.Term{low}, false},
		{[]*term.Term{low, b.Not(high)}, false},
		{[]*term.Term{b.And(high, other), low, other}, true},
		{[]*term.Term{b.Or(high, other), low}, false},
		{[]*term.Term{b.And(other, low), b.Not(other)}, true},
		{[]*term.Term{b.And(other, low), b.Not(b.And(other, low))}, true},
		{[]*term.Term{b.Not(b.And(other, low)), other}, false},
		{[]*term.Term{b.Bool(false), other}, true},
		{[]*term.Term{b.Bool(true), high}, false},
	} {
		path.Set(c.conditions)
		if got := path.ContradictsItself() || found.Find(&path, len(c.conditions)) != nil; got != c.want {
			t.Errorf("%v is refuted: %v", c.conditions, got)
		}
	}
}
