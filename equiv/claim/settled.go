package claim

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Settled remembers which goals came out as the constant true. A parser has many outputs and many ways to end, but
// few outputs change from one way to the next.
//
// The invariant: a goal that is not open has no havoc, and came out as true when its registers were as in seen.
type Settled struct {
	goalsAt func(Exits) []Goal
	endings map[[2]ir.Exit]*ending
	// seen are the registers of an earlier call, and readers the goals that read each.
	seen    []*term.Term
	readers map[ir.Reg][]reader
}

// ending has the goals for a pair of exits. open lists the indices at which isOpen is set.
type ending struct {
	goals  []Goal
	isOpen []bool
	open   []int
}

type reader struct {
	of    *ending
	index int
}

// NewSettled takes the function that gives the goals. Those must depend only on the values of the exits.
func NewSettled(goalsAt func(Exits) []Goal) *Settled {
	return &Settled{goalsAt: goalsAt, endings: map[[2]ir.Exit]*ending{}, readers: map[ir.Reg][]reader{}}
}

// Open gives, in order, the goals at these exits whose valueOf is not the constant true. For a term without a havoc,
// valueOf must depend only on the registers, whose number must not change.
func (s *Settled) Open(exits Exits, registers []*term.Term, valueOf func(*term.Term) *term.Term) (open []Goal) {
	e := s.endingAt(exits)
	if len(e.goals) == 0 {
		return nil
	}
	s.see(registers)
	slices.Sort(e.open)
	for _, index := range e.open {
		goal := e.goals[index]
		if valueOf(goal.Holds).IsOnes() {
			e.isOpen[index] = goal.Holds.Contains(term.OpHavoc)
		} else {
			open = append(open, goal)
		}
	}
	e.open = slices.DeleteFunc(e.open, func(index int) bool { return !e.isOpen[index] })
	return open
}

func (s *Settled) endingAt(exits Exits) *ending {
	name := [2]ir.Exit{*exits[Left], *exits[Right]}
	if e := s.endings[name]; e != nil {
		return e
	}
	e := &ending{goals: s.goalsAt(exits)}
	e.isOpen = make([]bool, len(e.goals))
	for index, goal := range e.goals {
		e.reopen(index)
		for _, reg := range ir.RegistersIn(goal.Holds) {
			s.readers[reg] = append(s.readers[reg], reader{e, index})
		}
	}
	s.endings[name] = e
	return e
}

func (e *ending) reopen(index int) {
	if !e.isOpen[index] {
		e.isOpen[index] = true
		e.open = append(e.open, index)
	}
}

// stride is how many registers are compared at once. Arrays compare as plain memory, many times faster than a loop.
const stride = 128

// see opens each goal that reads a register which has changed.
func (s *Settled) see(registers []*term.Term) {
	if s.seen == nil {
		s.seen = slices.Clone(registers)
	}
	for first := 0; first < len(registers); first += stride {
		end := min(first+stride, len(registers))
		if end-first == stride && *(*[stride]*term.Term)(registers[first:]) == *(*[stride]*term.Term)(s.seen[first:]) {
			continue
		}
		for reg := first; reg < end; reg++ {
			if registers[reg] == s.seen[reg] {
				continue
			}
			s.seen[reg] = registers[reg]
			for _, r := range s.readers[ir.Reg(reg)] {
				r.of.reopen(r.index)
			}
		}
	}
}
