package blast

import (
	"context"
	"sync"
	"time"

	"github.com/go-air/gini"
	"github.com/go-air/gini/z"
)

// Formula is a set of clauses over the wires of a circuit. gini sees only the gates that they depend on.
type Formula struct {
	*Circuit
	gini *gini.Gini
	// literals are by gate. z.LitNull marks one that gini has not seen.
	literals []z.Lit
	// active switches on the clauses of Require. So those that gini holds for good always have a solution:
	// once they have none, it must not be asked again.
	active z.Lit
}

// NewFormula returns a Formula with no clauses, over a new circuit.
func NewFormula() *Formula {
	// gini allocates for its whole capacity and grows by itself, and most formulas are small.
	f := &Formula{Circuit: NewCircuit(), gini: gini.NewVc(32, 128)}
	f.active, f.literals = f.gini.Lit(), []z.Lit{f.gini.Lit()}
	f.clause(f.literal(High))
	f.Require(High)
	return f
}

// Require adds the clause that one of the wires is high.
func (f *Formula) Require(wires ...Wire) {
	literals := []z.Lit{f.active.Not()}
	for _, w := range wires {
		literals = append(literals, f.literal(w))
	}
	f.clause(literals...)
}

func (f *Formula) clause(literals ...z.Lit) {
	for _, literal := range literals {
		f.gini.Add(literal)
	}
	f.gini.Add(z.LitNull)
}

// literal gives gini's name for a wire. On first use, it adds the clauses that tie the gate to its operands.
func (f *Formula) literal(w Wire) z.Lit {
	f.literals = append(f.literals, make([]z.Lit, len(f.gates)-len(f.literals))...)
	if f.literals[w.Gate()] == z.LitNull {
		output := f.define(f.gates[w.Gate()])
		f.literals[w.Gate()] = output
	}
	return negatedIf(w.Sign() == 1, f.literals[w.Gate()])
}

func negatedIf(negate bool, literal z.Lit) z.Lit {
	if negate {
		return literal.Not()
	}
	return literal
}

func (f *Formula) define(g gate) z.Lit {
	output := f.gini.Lit()
	if g == (gate{}) {
		// gini has values only for the variables of its clauses. This one says nothing.
		f.clause(output, f.literal(High))
		return output
	}
	operands := [3]z.Lit{f.literal(g.operands[0]), f.literal(g.operands[1]), f.literal(g.operands[2])}
	for _, c := range casesOf()[g.table] {
		for i, operand := range operands {
			if c.fixed>>i&1 == 1 {
				f.gini.Add(negatedIf(c.values>>i&1 == 1, operand))
			}
		}
		f.clause(negatedIf(g.table>>c.values&1 == 0, output))
	}
	return output
}

// operandCase gives values to some of a gate's operands. Both fields have a bit for each operand, and values
// has none outside fixed.
type operandCase struct{ fixed, values int }

// settles reports whether a function has one value throughout a case.
func (c operandCase) settles(table Table) bool {
	for row := range 8 {
		if row&c.fixed == c.values && table>>row&1 != table>>c.values&1 {
			return false
		}
	}
	return true
}

// casesOf lists, for each table, the cases that settle it and that fix no operand needlessly. A case that
// fixes all three settles it, so each row lies in one of them.
var casesOf = sync.OnceValue(func() (cases [256][]operandCase) {
	for table := range cases {
		for code := range 8 * 8 {
			c := operandCase{fixed: code / 8, values: code % 8}
			isLeast := c.values&^c.fixed == 0 && c.settles(Table(table))
			for bit := 1; bit < 8 && isLeast; bit *= 2 {
				wider := operandCase{c.fixed &^ bit, c.values &^ bit}
				isLeast = wider == c || !wider.settles(Table(table))
			}
			if isLeast {
				cases[table] = append(cases[table], c)
			}
		}
	}
	return cases
})

// patience is how long gini runs before the context is looked at again. It keeps what it has learned.
const patience = 100 * time.Millisecond

// CanHold reports whether the clauses can hold while all the assumed wires are high. With an error the
// answer is true, which proves nothing.
func (f *Formula) CanHold(ctx context.Context, assumed ...Wire) (bool, error) {
	literals := []z.Lit{f.active}
	for _, w := range assumed {
		literals = append(literals, f.literal(w))
	}
	for ctx.Err() == nil {
		f.gini.Assume(literals...)
		// gini gives 1 for a solution, -1 for none, and 0 when its time is up.
		if result := f.gini.Try(patience); result != 0 {
			return result != -1, nil
		}
	}
	return true, context.Cause(ctx)
}

// number gives the value of some inputs in the latest solution. Those that gini has not seen are zero.
func (f *Formula) number(inputs Word) (value uint64) {
	for i, w := range inputs {
		isSeen := w.Gate() < len(f.literals) && f.literals[w.Gate()] != z.LitNull
		if isSeen && f.gini.Value(f.literals[w.Gate()]) {
			value |= 1 << i
		}
	}
	return value
}
