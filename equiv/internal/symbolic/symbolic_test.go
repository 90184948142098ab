package symbolic_test

import (
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/internal/symbolic"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/words"
)

func TestAssignmentsAreParallelAndCanBeUndone(t *testing.T) {
	b := term.NewBuilder()
	x, y := b.Input("x", 8), b.Input("y", 8)
	m := symbolic.New(b, symbolic.Options{})
	m.Registers = []*term.Term{x, y, nil}
	m.Enter(5)
	stores := m.Stores([]ir.Assign{
		{Reg: 0, Value: b.Add(b.Reg(1, 8), b.Reg(2, 8))},
		{Reg: 1, Value: b.Reg(0, 8)},
		{Reg: 2, Value: b.Havoc(3, 0, 8)},
	}, nil)
	for _, want := range [][]*term.Term{{y, x, b.Havoc(3, 5, 8)}, {x, y, nil}} {
		m.Swap(stores)
		if !slices.Equal(m.Registers, want) {
			t.Errorf("the registers are %v, want %v", m.Registers, want)
		}
	}
}

func TestTheFirstGuardThatHoldsIsTaken(t *testing.T) {
	b := term.NewBuilder()
	below := func(limit uint64) ir.Edge { return ir.Edge{Guard: b.Ult(b.Reg(0, 8), b.Const(limit, 8))} }
	edges := []ir.Edge{below(3), below(2), below(4), below(16), {Guard: b.Bool(true)}}
	x := b.Input("x", 4)
	m := symbolic.New(b, symbolic.Options{})
	m.Registers = []*term.Term{b.ZeroExtend(x, 8)}
	m.Enter(0)
	branches := m.Branches(words.New(b, sat.New(b)).NoFacts(), edges, (*words.Facts).Impossible)

	want := [][]uint64{{0, 1, 2}, nil, {3}, {4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, nil}
	for i, facts := range branches.Facts {
		var got []uint64
		if facts != nil {
			got = slices.Collect(facts.Values(x).All())
		}
		if !slices.Equal(got, want[i]) {
			t.Errorf("edge %d is taken by %v, want %v", i, got, want[i])
		}
	}
	if branches.Count != 3 {
		t.Errorf("%d edges count as feasible, want 3", branches.Count)
	}
}
