package prove

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// state is a clocked.State in the making. It only ever gets weaker.
type state struct {
	between bool
	values  map[*term.Term]*term.Term
	facts   []*term.Term
	// moves are by kind. One that cannot be made is nil.
	moves [3]*state
}

type moveKind int

const (
	idle moveKind = iota
	more
	last
)

// arrival is the machine after one move.
type arrival struct {
	// clock is nil after the reset.
	clock *clocked.Scope
	held  func(register *term.Term) *term.Term
	path  []*term.Term
	// facts are those of the state that it comes from.
	facts []*term.Term
}

// layer holds the states at one place in a frame, by the values of the registers that steer.
type layer struct {
	between bool
	// endless marks the layer that stands for all later beats.
	endless bool
	byKey   map[string]*state
	states  []*state
	// stale are the states whose moves are yet to be followed.
	stale []*state
}

// stream gives the symbols that a kind of move fixes, just as clocked.Walk does, so that the terms are the same.
func (s *search) stream(kind moveKind) (values map[*term.Term]*term.Term, holds *term.Term) {
	b, c := s.terms, s.machine.Circuit
	if kind == idle {
		return map[*term.Term]*term.Term{c.Valid: b.Bool(false)}, b.Bool(true)
	}
	values = s.machine.Beat()
	holds = b.Eq(values[c.Last], b.Bool(kind == last))
	values[c.Last] = b.Bool(kind == last)
	if kind == more {
		for _, keep := range c.Keep {
			values[keep] = b.Bool(true)
		}
	}
	return values, holds
}

// clock gives the machine during a move, and the condition for that. other gives the inputs that it leaves open.
func (s *search) clock(kind moveKind, held, other func(*term.Term) *term.Term) (*clocked.Scope, *term.Term) {
	var clock *clocked.Scope
	values, holds := s.stream(kind)
	clock = s.machine.Clock(held, func(symbol *term.Term) *term.Term {
		if values[symbol] == nil {
			return other(symbol)
		}
		return clock.Read(values[symbol])
	})
	return clock, clock.Read(holds)
}

// move gives what a move makes of a state, or nil if no packet makes it.
func (s *search) move(from *state, kind moveKind) *arrival {
	held := func(register *term.Term) *term.Term {
		if from.values[register] == nil && from.between {
			return clocked.Was.Of(s.terms, register)
		}
		return from.values[register]
	}
	clock, holds := s.clock(kind, held, func(*term.Term) *term.Term { return nil })
	a := &arrival{clock: clock, held: s.machine.After(clock)}
	for _, fact := range from.facts {
		a.facts = append(a.facts, clock.Read(fact))
	}
	a.path = append([]*term.Term{s.claim.Domain, clock.Read(s.machine.Unfinished()), holds}, a.facts...)
	if kind != idle && s.solve(a.path...) == nil {
		return nil
	}
	return a
}

// key tells apart the arrivals that must not share a state. In the endless layer, counters do not count.
func (s *search) key(a *arrival, endless bool) string {
	var key strings.Builder
	for _, register := range s.steering {
		value := a.held(register)
		switch {
		case endless && register.Width > 1 && register != s.machine.Owed:
		case value.IsConst():
			fmt.Fprint(&key, value.Value, " ")
		default:
			key.WriteString("? ")
		}
	}
	return key.String()
}

// admit gives the state of a layer that holds an arrival, which it makes or weakens.
func (s *search) admit(l *layer, a *arrival) *state {
	key := s.key(a, l.endless)
	target, exists := l.byKey[key]
	if !exists {
		target = s.guess(l, a)
		l.byKey[key], l.states = target, append(l.states, target)
		s.states++
	}
	if (s.weaken(target, a) || !exists) && !slices.Contains(l.stale, target) {
		l.stale = append(l.stale, target)
	}
	return target
}

// isPassing reports whether a symbol belongs to one clock, so that no state may speak of it.
func isPassing(symbol *term.Term) bool {
	return slices.Contains([]rtl.Kind{rtl.Current, rtl.Stream, rtl.Free}, rtl.KindOf(symbol))
}

// guess gives all that might be true of a state, from its first arrival.
func (s *search) guess(l *layer, a *arrival) *state {
	b, m := s.terms, s.machine
	guessed := &state{between: l.between, values: map[*term.Term]*term.Term{}}
	lasting := clocked.NewScope(b, func(symbol *term.Term) *term.Term {
		if isPassing(symbol) {
			return b.Const(0, symbol.Width)
		}
		return nil
	})
	var sample *term.Evaluator
	if l.between {
		sample = s.solve(a.path...).Evaluator()
	}
	for _, register := range s.held {
		value := lasting.Read(a.held(register))
		if l.between {
			value = b.Const(sample.Value(a.held(register)), value.Width)
		}
		guessed.values[register] = value
		if l.endless && value.IsConst() && value.Width > 1 && !value.IsZero() {
			guessed.facts = append(guessed.facts, b.Ule(value, register))
		}
	}
	if l.endless {
		delete(guessed.values, m.Position)
	}
	if !l.between {
		for _, fact := range a.facts {
			guessed.facts = append(guessed.facts, lasting.Read(fact))
		}
	}
	// Where the latency depends on the frame, some flag says whether a result is still to come.
	if !a.held(m.Owed).IsConst() {
		guessed.facts = append(guessed.facts, b.Ule(m.Owed, b.Const(1, m.Owed.Width)))
		for _, flag := range s.held {
			if flag.Width == 1 {
				guessed.facts = append(guessed.facts, b.Eq(m.Owed, b.ZeroExtend(flag, m.Owed.Width)))
			}
		}
	}
	return guessed
}

// weaken drops from a state all that can be false of an arrival, and reports whether there was any.
func (s *search) weaken(target *state, a *arrival) (changed bool) {
	b := s.terms
	there := clocked.NewScope(b, func(symbol *term.Term) *term.Term {
		if rtl.KindOf(symbol) == rtl.Current {
			return a.held(symbol)
		}
		return nil
	})
	equation := func(register *term.Term) *term.Term { return b.Eq(a.held(register), target.values[register]) }
	for {
		var all []*term.Term
		for register := range target.values {
			all = append(all, equation(register))
		}
		for _, fact := range target.facts {
			all = append(all, there.Read(fact))
		}
		model := s.solve(append(slices.Clone(a.path), s.doubt(all))...)
		if model == nil {
			return changed
		}
		eval := model.Evaluator()
		maps.DeleteFunc(target.values, func(register, _ *term.Term) bool { return eval.Value(equation(register)) == 0 })
		target.facts = slices.DeleteFunc(target.facts,
			func(fact *term.Term) bool { return eval.Value(there.Read(fact)) == 0 })
		changed = true
	}
}

// doubt is the condition that one of some conditions is false.
func (s *search) doubt(conditions []*term.Term) *term.Term {
	return s.terms.Not(s.terms.And(conditions...))
}
