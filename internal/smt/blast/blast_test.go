package blast_test

import (
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/termtest"
)

func TestSolver(t *testing.T) {
	smttest.Run(t, 300, func(*term.Builder) smt.Solver { return blast.Solver{} })
}

func TestAgreesWithTheSearchsSolver(t *testing.T) {
	for seed := range uint64(600) {
		g := termtest.New(seed, []int{3, 8, 17}[seed%3])
		query := smttest.Query(g)
		want, _ := smttest.Check(t, sat.New(g.Terms), query...)
		if got, _ := smttest.Check(t, blast.Solver{}, query...); got != want {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

// Each table is tried on operands that are distinct, repeated, negated and constant.
func TestEachGateComputesItsTable(t *testing.T) {
	for table := range 256 {
		f := blast.NewFormula()
		a, b, c := f.Input(), f.Input(), f.Input()
		for _, operands := range [][3]blast.Wire{
			{a, b, c}, {c.Not(), a, b.Not()}, {b, b, a}, {a, c, a.Not()}, {blast.High, c, b}, {b, blast.Low, blast.High},
		} {
			output := f.Gate(blast.Table(table), operands[0], operands[1], operands[2])
			for values := range blast.Wire(8) {
				high := map[blast.Wire]int{blast.High: 1}
				assumed := blast.Word{a ^ values&1, b ^ values>>1&1, c ^ values>>2&1}
				for _, w := range assumed {
					high[w] = 1
				}
				right := output.Not() ^ blast.Wire(table>>(high[operands[0]]+2*high[operands[1]]+4*high[operands[2]])&1)
				canBeRight, _ := f.CanHold(t.Context(), append(assumed, right)...)
				canBeWrong, _ := f.CanHold(t.Context(), append(assumed, right.Not())...)
				if !canBeRight || canBeWrong {
					t.Fatalf("table %#08b of %v is wrong where %v are high", table, operands, assumed)
				}
			}
		}
	}
}
