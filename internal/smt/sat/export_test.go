package sat

import (
	"context"
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// DecideHard is the second stage, which small queries would not reach.
var DecideHard = decideHard

// CheckSweep builds terms as the second stage does, and holds its invariant against the values in some
// worlds: of each word, replacement, fact and equation. It counts the replacements and facts.
func CheckSweep(ctx context.Context, roots []*term.Term, worlds []*term.Evaluator) (count int, err error) {
	s := newSweeper(firstEffort)
	for _, root := range roots {
		s.word(ctx, root)
	}
	s.relateAgain()
	for _, world := range worlds {
		values := make(levels, len(s.gates))
		for _, symbol := range s.symbols {
			for i, bit := range symbol.bits {
				values[bit.gate()] = world.Value(symbol.term)>>i&1 == 1
			}
		}
		s.simulate(values)
		term.Walk(func(t *term.Term) bool {
			if got := values.number(s.word(ctx, t)); got != world.Value(t) {
				err = fmt.Errorf("%v is %#x, not %#x", t, got, world.Value(t))
			}
			return true
		}, roots...)
		for gate, with := range s.replaced {
			if values[gate] != values.of(with) {
				err = fmt.Errorf("gate %d differs from its replacement", gate)
			}
		}
		for gate, facts := range s.facts {
			for _, fact := range facts {
				if !values.of(fact) {
					err = fmt.Errorf("a fact about gate %d is false", gate)
				}
			}
		}
		for _, e := range s.residues.equations {
			var total uint64
			for key, weight := range e.zero {
				if key == unit || key > unit && values[key] {
					total += weight
				}
			}
			if total%modulus != 0 {
				err = fmt.Errorf("the equation of gate %d is false", e.pivot)
			}
		}
	}
	return len(s.replaced) + len(s.facts), err
}
