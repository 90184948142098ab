package summary

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// GoalVisit is the number that the havocs of goals bear. No visit has it.
const GoalVisit = maxVisits + 1

// compare asks the goals of the runs that end in these two ways.
func (w *walker) compare(left, right ending) error {
	exits := claim.Exits{left.exit, right.exit}
	goals := w.claim.Goals(exits)
	split := len(w.claim.Automata[claim.Left].Registers)
	both := arrival{
		path:      slices.Concat(left.path, right.path),
		registers: slices.Concat(left.registers[:split], right.registers[split:]),
	}
	if err := w.align(both, goals); err != nil {
		return err
	}
	w.enter(nil, both, GoalVisit)
	path := with(both.path, w.read(w.claim.Assumption(exits)))
	for _, goal := range goals {
		for _, conjunct := range w.read(goal.Holds).Conjuncts() {
			if conjunct.IsOnes() {
				continue
			}
			failure := "the " + goal.Kind.String() + " goal " + goal.Name + " can fail"
			err := w.guide.Discharge(Obligation{Conditions: with(path, w.terms.Not(conjunct)), Failure: failure})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// align asks for advice on each register of the right side that the goals read and the left side has too. One
// lemma about a memory spares a proof for each way in which the goals look at it. It changes both's registers.
func (w *walker) align(both arrival, goals []claim.Goal) error {
	isRead := map[int]bool{}
	for _, goal := range goals {
		term.Walk(func(t *term.Term) bool {
			if t.Op == term.OpReg {
				isRead[int(t.Value)] = true
			}
			return t.Contains(term.OpReg)
		}, goal.Holds)
	}
	onLeft := map[string]*term.Term{}
	lefts := w.claim.Automata[claim.Left].Registers
	for reg, register := range lefts {
		onLeft[register.Name] = both.registers[reg]
	}
	for i, register := range w.claim.Automata[claim.Right].Registers {
		reg, like := len(lefts)+i, onLeft[register.Name]
		if !isRead[reg] || like == nil || like == both.registers[reg] || like.Width != register.Width {
			continue
		}
		var err error
		both.registers[reg], err = w.advised(Visit{Side: claim.Right, Like: like}, both.path, both.registers[reg])
		if err != nil {
			return err
		}
	}
	return nil
}
