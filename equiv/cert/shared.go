package cert

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// shared is a list of equations that several states have. It means no more than that each of them has those
// equations. Along a row of headers, states differ in a few outputs and agree on all the others, so what follows
// from the list alone is worked out once.
type shared struct {
	equations []equation
	// registers are those that the equations give bits of, and then those that they read.
	registers []ir.Reg
	// values are those of the first registers, in a state that has only these equations.
	values []*term.Term
	// met is empty, or has values of all the registers for which the sides of each equation came out the same.
	met []*term.Term
}

func newShared(b *term.Builder, declared []ir.Register, equations []equation) *shared {
	s := &shared{equations: equations}
	places := map[int]int{}
	var read []*term.Term
	for _, e := range equations {
		at, found := places[e.reg]
		if !found {
			at = len(s.values)
			places[e.reg] = at
			s.registers = append(s.registers, ir.Reg(e.reg))
			s.values = append(s.values, b.Reg(e.reg, declared[e.reg].Width))
		}
		s.values[at] = b.Splice(s.values[at], e.low, e.value)
		read = append(read, e.value)
	}
	s.registers = append(s.registers, ir.RegistersIn(read...)...)
	return s
}

// assume puts the equations into the registers. If another list gives bits of the same register, those are
// forgotten, which only assumes less.
func (s *shared) assume(registers []*term.Term) {
	for i, value := range s.values {
		registers[s.registers[i]] = value
	}
}

// isKnownAt reports whether the equations were plainly true for these very values.
func (s *shared) isKnownAt(registers []*term.Term) bool {
	return slices.EqualFunc(s.registers, s.met, func(reg ir.Reg, met *term.Term) bool { return registers[reg] == met })
}

// noteMet records that they are.
func (s *shared) noteMet(registers []*term.Term) {
	s.met = s.met[:0]
	for _, reg := range s.registers {
		s.met = append(s.met, registers[reg])
	}
}
