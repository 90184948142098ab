package clocked

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// MisfitError says that an argument is malformed, or is not about this design and spec.
type MisfitError struct{ Reason string }

func (e *MisfitError) Error() string { return e.Reason }

// state is a State whose terms have been checked and resolved.
type state struct {
	*State
	name      string
	registers []*term.Term
	equations map[*term.Term]*term.Term
	facts     []*term.Term
}

// need notes the first misfit. From then on no obligation is handed out, and the walk fails.
func (w *walker) need(holds bool, format string, args ...any) bool {
	if !holds && w.err == nil {
		w.err = &MisfitError{fmt.Sprintf(format, args...)}
	}
	return holds
}

// pick gives an element of a list, or else notes a misfit and gives the fallback.
func pick[T any](w *walker, list []T, index int, fallback T) T {
	if !w.need(index >= 0 && index < len(list), "an index points at nothing") {
		return fallback
	}
	return list[index]
}

func (w *walker) term(index int) *term.Term { return pick(w, w.table, index, w.terms.Bool(false)) }

func (w *walker) termOfWidth(index, width int) *term.Term {
	t := w.term(index)
	if !w.need(t.Width == width, "term %d has the wrong width", index) {
		return w.terms.Const(0, width)
	}
	return t
}

// isRigid reports whether a symbol keeps its value while one packet passes: the packet's length, an input or
// an arbitrary value of the spec, or a name for a term of those.
func (w *walker) isRigid(symbol *term.Term) bool {
	return symbol.Op != term.OpReg && rtl.KindOf(symbol) == "" || w.rigidGhosts[symbol]
}

func all(t *term.Term, admits func(symbol *term.Term) bool) bool {
	return !slices.ContainsFunc(Symbols(t), func(symbol *term.Term) bool { return !admits(symbol) })
}

// loadGhosts admits only names that are new and terms without a later name, so the names have values.
func (w *walker) loadGhosts(pairs [][2]int) {
	for _, pair := range pairs {
		ghost := w.term(pair[0])
		value := w.termOfWidth(pair[1], ghost.Width)
		isEarlier := func(symbol *term.Term) bool { return rtl.KindOf(symbol) != Ghost || w.ghosts[symbol] != nil }
		isNew := rtl.KindOf(ghost) == Ghost && w.ghosts[ghost] == nil
		if w.need(isNew && all(value, isEarlier), "term %d is not a new name for earlier terms", pair[0]) {
			w.ghosts[ghost], w.rigidGhosts[ghost] = value, all(value, w.isRigid)
		}
	}
}

// loadState admits no symbol that belongs to one clock, since that would tie two clocks together.
func (w *walker) loadState(index int, stored *State) *state {
	s := &state{State: stored, name: fmt.Sprint("state ", index), equations: map[*term.Term]*term.Term{}}
	var values []*term.Term
	for _, pair := range stored.Equations {
		register := w.term(pair[0])
		w.need(w.isRegister(register) && s.equations[register] == nil, "%s has an equation for no register", s.name)
		s.registers = append(s.registers, register)
		s.equations[register] = w.termOfWidth(pair[1], register.Width)
		values = append(values, s.equations[register])
	}
	for _, fact := range stored.Facts {
		s.facts = append(s.facts, w.termOfWidth(fact, 1))
	}
	for _, symbol := range Symbols(values...) {
		w.need(s.equations[symbol] == nil, "the equations of %s rest on each other", s.name)
	}
	term.Walk(func(t *term.Term) bool {
		ofPacket := len(t.Args) > 0 || w.isRigid(t) || rtl.KindOf(t) == Was
		return w.need(!t.IsSymbol() || w.isRegister(t) || ofPacket && !s.Between, "%s cannot speak of %v", s.name, t.Name)
	}, slices.Concat(values, s.facts)...)
	return s
}

func (w *walker) isRegister(t *term.Term) bool {
	return rtl.KindOf(t) == rtl.Current && w.machine.Definition(Next.Of(w.terms, t)) != nil
}
