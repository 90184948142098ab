package interp

import (
	"github.com/parsegate/parsegate/p4/types"
)

// action is a statement that changes the store and cannot fail.
type action func()

func (m *Interpreter) assign(s *types.Assign, next *instruction) *instruction {
	to, width := m.place(s.Dst), s.Dst.Type().Width
	if !isNarrow(s.Src) {
		return call(m.assignWide(to, s.Src), next)
	}
	if f, ok := m.fieldAt(to, 0, width); ok && m.guard[to.base] == alwaysValid {
		return &instruction{op: opAssign, x: m.operand(s.Src), to: f, next: next}
	}
	source := m.narrow(s.Src)
	return call(func() {
		value, at := source(), to.address()
		if m.writable(at) {
			put(m.cells[at:], to.low, width, value)
		}
	}, next)
}

// move is one word of a wide assignment.
type move struct {
	from  operand
	to    field
	value uint64
}

// assignWide does without wide arithmetic where each word is an operand, as in an address behind a prefix.
func (m *Interpreter) assignWide(to place, e types.Expr) action {
	source, width := m.wide(e), e.Type().Width
	whole := func() {
		value, at := source(), to.address()
		if m.writable(at) {
			putWide(m.cells[at:], to.low, width, value)
		}
	}
	moves := make([]move, wordCount(width))
	for i := range moves {
		part := min(64, width-64*i)
		from, isOperand := m.bitsOf(e, 64*i, part)
		into, isField := m.fieldAt(to, 64*i, part)
		if !isOperand || !isField {
			return whole
		}
		moves[i] = move{from: from, to: into}
	}
	return func() {
		// All are read first, since they may read what is being assigned.
		for i := range moves {
			if !moves[i].from.isDirect() {
				whole()
				return
			}
			moves[i].value = moves[i].from.direct()
		}
		if m.writable(to.base) {
			for i := range moves {
				moves[i].to.write(moves[i].value)
			}
		}
	}
}

func (m *Interpreter) copy(s *types.Copy) action {
	to, from, t := m.place(s.Dst), m.place(s.Src), s.Dst.Type()
	size := m.shapeOf(t).size
	return func() {
		source, at := from.address(), to.address()
		if size == 0 {
			return
		}
		sourceValid := m.cells[m.guard[source]].value != 0
		if !m.writable(at) {
			return
		}
		if t.IsScalar() {
			copyBits(m.cells[at:], to.low, m.cells[source:], from.low, t.Width)
		} else {
			copy(m.cells[at:at+size], m.cells[source:])
		}
		// A part of an invalid header counts as unset, even if Stale has kept what was written there.
		if !sourceValid && m.options.Unspecified == Stale {
			m.forget(t, at, to.low, size)
		}
	}
}

// copyBits copies between scalars or slices of them, keeping unset bits unset.
func copyBits(to []cell, toLow int, from []cell, fromLow, width int) {
	for i := range wordCount(width) {
		part := min(64, width-64*i)
		c := get(from[i:], fromLow, part)
		put(to[i:], toLow, part, c.value)
		to[i].unset |= c.unset << uint(toLow)
		if toLow+part > 64 {
			to[i+1].unset |= c.unset >> uint(64-toLow)
		}
	}
}

func (m *Interpreter) reset(s *types.Reset) action {
	to, t := m.place(s.Dst), s.Dst.Type()
	size := m.shapeOf(t).size
	return func() {
		m.forget(t, to.address(), to.low, size)
	}
}

// forget makes the value of type t, which has size cells, like a variable that was just declared.
func (m *Interpreter) forget(t *types.Type, at, low, size int) {
	switch {
	case t.IsScalar():
		m.unset(m.cells[at:], low, t.Width)
	case m.options.Unspecified != Stale:
		copy(m.cells[at:at+size], m.blank[at:])
	default:
		for i := at; i < at+size; i++ {
			if m.isFlag[i] {
				m.cells[i].value = 0
			}
			m.cells[i].unset = m.blank[i].unset
		}
	}
}

func (m *Interpreter) setValid(s *types.SetValid) action {
	header, size := m.place(s.Header), m.shapeOf(s.Header.Type()).size
	forgets := !s.Valid && m.options.Unspecified == Any
	return func() {
		at := header.address()
		if forgets {
			copy(m.cells[at:at+size], m.blank[at:])
		}
		m.cells[at].value = bit(s.Valid)
	}
}
