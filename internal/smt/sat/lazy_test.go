package sat_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// exits gives one choice among many values twice: as early returns, and with the exits joined in halves.
func exits(b *term.Builder, count, wrongAt int) (chain, tree *term.Term) {
	var taken, values []*term.Term
	passed := b.Bool(true)
	for i := range count {
		test := b.Input(fmt.Sprint("test ", i), 1)
		taken, values = append(taken, b.And(passed, test)), append(values, b.Input(fmt.Sprint("value ", i), 64))
		passed = b.And(passed, b.Not(test))
	}
	chain = values[count-1]
	for i := count - 2; i >= 0; i-- {
		chain = b.Ite(b.Input(fmt.Sprint("test ", i), 1), values[i], chain)
	}
	if wrongAt >= 0 {
		values[wrongAt] = values[0]
	}
	var join func(from, to int) *term.Term
	join = func(from, to int) *term.Term {
		if to-from == 1 {
			return values[from]
		}
		middle := (from + to) / 2
		return b.Ite(b.Or(taken[from:middle]...), join(from, middle), join(middle, to))
	}
	return chain, join(0, count)
}

func TestOrdersOfJoiningTakeFewRounds(t *testing.T) {
	b := term.NewBuilder()
	lazy := sat.NewLazy(b)
	world, _, err := lazy.Solve(t.Context(), []*term.Term{b.Ne(exits(b, 100, -1))}, nil)
	if world != nil || err != nil || lazy.Rounds > 4 {
		t.Errorf("got %v, %v, after %d rounds", world, err, lazy.Rounds)
	}
	differ := b.Ne(exits(b, 100, 71))
	world, _, err = lazy.Solve(t.Context(), []*term.Term{differ}, nil)
	if err != nil || world == nil || world.Value(b.Input("test 71", 1)) != 1 {
		t.Errorf("the wrong exit was not found: %v", err)
	}
}

func TestPatienceRunsOutAtTheSamePoint(t *testing.T) {
	var rounds [2]int
	for i := range rounds {
		b := term.NewBuilder()
		x, y := b.ZeroExtend(b.Input("x", 31), 64), b.ZeroExtend(b.Input("y", 31), 64)
		lazy := sat.NewLazy(b)
		lazy.Patience = 1_000_000
		factors := b.Eq(b.Mul(x, y), b.Const(1_000_000_007*998_244_353, 64))
		if _, _, err := lazy.Solve(t.Context(), []*term.Term{factors}, nil); !errors.Is(err, sat.ErrImpatient) {
			t.Fatal(err)
		}
		rounds[i] = lazy.Rounds
	}
	if rounds[0] != rounds[1] {
		t.Errorf("%d rounds, and then %d", rounds[0], rounds[1])
	}
}
