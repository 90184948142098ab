package claim

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Settled remembers for which values of their registers conditions came out as the constant true. A parser
// has many outputs and many ways to end, but few outputs change from one way to the next. The zero value
// is ready to use.
type Settled struct{ conditions term.Memo[*settled] }

// settled is what is known of one condition.
type settled struct {
	registers []ir.Reg
	// values are those of the registers when the condition was last true. It is nil before.
	values []*term.Term
}

// IsTrue reports whether valueOf(condition) is the constant true. Unless the condition has a havoc, that must
// depend only on the registers.
func (s *Settled) IsTrue(condition *term.Term, registers []*term.Term, valueOf func(*term.Term) *term.Term) bool {
	known, found := s.conditions.Get(condition)
	if !found {
		known = &settled{registers: ir.RegistersIn(condition)}
		s.conditions.Set(condition, known)
	}
	if known.isAt(registers) {
		return true
	}
	if !valueOf(condition).IsOnes() {
		return false
	}
	if !condition.Contains(term.OpHavoc) {
		known.values = known.values[:0]
		for _, reg := range known.registers {
			known.values = append(known.values, registers[reg])
		}
	}
	return true
}

func (k *settled) isAt(registers []*term.Term) bool {
	for i, value := range k.values {
		if registers[k.registers[i]] != value {
			return false
		}
	}
	return k.values != nil
}
