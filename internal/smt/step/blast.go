package step

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// blast has gini refute its first Numbers[0] premises. The other premises help: each is true as a whole, so it
// goes in as clauses, and what it is given does not pass to the result.
//
// Only the operations in Terms are computed. All other terms get free bits, which admits more and never less.
func (c *Checker) blast(o Operands) *Fact {
	if o.Numbers[0] < 0 || o.Numbers[0] > int64(len(o.From)) {
		return nil
	}
	refuted := o.From[:o.Numbers[0]]
	open := make(map[*term.Term]bool, len(o.Terms))
	for _, t := range o.Terms {
		open[t] = true
	}
	b := blast.New(func(t *term.Term) bool { return open[t] && c.ctx.Err() == nil })
	for i, premise := range o.From {
		if premise.Left == nil {
			return nil
		}
		var unless []blast.Wire
		if i >= len(refuted) {
			for _, given := range premise.Given {
				unless = append(unless, b.Word(given)[0].Not())
			}
		}
		right := b.Word(premise.Right)
		for place, bit := range b.Word(premise.Left) {
			b.Require(append(unless, bit, right[place].Not())...)
			b.Require(append(unless, bit.Not(), right[place])...)
		}
	}
	if canHold, _ := b.CanHold(c.ctx); canHold {
		return nil
	}
	fact := Resting(refuted)
	fact.Blasted = true
	return c.refutes(fact)
}
