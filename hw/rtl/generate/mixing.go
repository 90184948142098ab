package generate

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A solver is slow to see that two checksums or hashes are equal, if it has only been told that their operands are.
// So the plan and the argument see to it that the design's and the spec's become one term.

// manyOperands is the count from which that matters.
const manyOperands = 4

// mixes reports whether a term has a product, or a long sum or parity, with an operation of some kind within it.
func mixes(root *term.Term, within term.Op) (found bool) {
	term.Walk(func(t *term.Term) bool {
		if found || t.Op == term.OpByte || !t.Contains(within) {
			return false
		}
		switch t.Op {
		case term.OpMul, term.OpUDiv, term.OpURem:
			found = true
		case term.OpSum, term.OpXor:
			found = max(addends(t), operands(t)) >= manyOperands
		default:
		}
		return true
	}, root)
	return found
}

// operands counts the bytes, symbols and choices that a term is computed from.
func operands(root *term.Term) (count int) {
	term.Walk(func(t *term.Term) bool {
		isOperand := t.IsSymbol() || t.Op == term.OpIte
		if isOperand {
			count++
		}
		return !isOperand
	}, root)
	return count
}

// addends counts what a sum adds or subtracts, if each factor is done by shifts.
func addends(t *term.Term) (count int) {
	for _, factor := range t.Coefs {
		count += min(bits.OnesCount64(factor), bits.OnesCount64(-factor&term.Mask(t.Width)))
	}
	return count
}

func (s *stage) mixesBytes() bool {
	return slices.ContainsFunc(s.values, func(v *value) bool { return mixes(v.definition, term.OpByte) })
}

// mixesChoices reports whether a node mixes values that depend on the path taken within this stage. A cut makes
// them plain operands, and also takes the choice out of the longest path.
func (p *planner) mixesChoices(id ir.NodeID) bool {
	at := p.run.At[id]
	isChoice := func(reg ir.Reg) bool { return at.Registers[reg].Contains(term.OpIte) }
	return slices.ContainsFunc(p.graph.terms(id), func(t *term.Term) bool {
		return slices.ContainsFunc(p.graph.readBy(t), isChoice) && mixes(p.run.Reading(at).Read(t), term.OpIte)
	})
}
