package explain_test

import (
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/smt/step"
)

func wantRefutedWithoutBits(t *testing.T, b *term.Builder, conditions ...*term.Term) {
	t.Helper()
	steps, _ := smttest.Steps(t, b, false, conditions...)
	if slices.ContainsFunc(steps, func(s step.Step) bool { return s.Rule == step.Blast || s.Rule == step.Sweep }) {
		t.Fatal("the conditions were bit-blasted")
	}
	if got := smttest.Recheck(t, b, false, conditions...); got != smt.Unsat {
		t.Fatalf("got %v", got)
	}
}

// Two cursors step over the labels of a DNS name. One adds 1 to each length in 8 bits, where that could wrap.
func TestDeeplyNestedOffsets(t *testing.T) {
	b := term.NewBuilder()
	narrow, wide := b.Const(12, 64), b.Const(12, 64)
	var conditions []*term.Term
	for range 16 {
		length := b.Byte(narrow)
		conditions = append(conditions, b.Ule(length, b.Const(200, 8)))
		narrow = b.Add(narrow, b.ZeroExtend(b.AddConst(length, 1), 64))
		wide = b.Add(wide, b.AddConst(b.ZeroExtend(b.Byte(wide), 64), 1))
	}
	wantRefutedWithoutBits(t, b, append(conditions, b.Ne(b.Byte(narrow), b.Byte(wide)))...)
}

// The length is cut to its 6 free bits, and then restored because an inequality speaks of all 8.
func TestRewritingInACircleKeepsTheGoal(t *testing.T) {
	b := term.NewBuilder()
	x, y, length := b.Input("x", 9), b.Input("y", 9), b.Byte(b.Const(0, 64))
	total := func(width int) *term.Term {
		parts := []*term.Term{x, y, b.AddConst(length, 1)}
		return b.ZeroExtend(b.Sum(width, 0, parts, []uint64{1, 1, 1}), 64)
	}
	wantRefutedWithoutBits(t, b,
		b.Ule(x, b.Const(64, 9)), b.Ule(y, b.Const(320, 9)), b.Ule(length, b.Const(63, 8)),
		b.Has(b.Add(b.ZeroExtend(x, 64), b.ZeroExtend(length, 64))),
		b.Ne(total(9), total(11)))
}
