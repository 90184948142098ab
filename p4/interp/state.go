package interp

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// translator makes the instructions of one state. It works backwards: each method is given what
// follows, and returns the first instruction of what it made.
type translator struct {
	*Interpreter
	state *types.State
}

func (m *Interpreter) translate() {
	m.states = make([]state, len(m.program.States))
	watched := mayIdle(m.program.States)
	for i, s := range m.program.States {
		t := translator{m, s}
		first := t.block(s.Body, t.transition())
		// A state that does nothing starts where the next does, and there may be nothing to copy there yet.
		if m.options.Trace || watched[i] || first.op == opPending {
			first = &instruction{op: opEnter, x: constant(0), state: &m.states[i], next: first}
		}
		m.states[i] = state{State: s, sourceName: source.StateName(s.Name), first: *first}
	}
}

// goTo leaves the state for next, by the case at pos.
func (t translator) goTo(next *types.State, pos diag.Pos) *instruction {
	if next == types.Reject {
		return t.reject("", pos)
	}
	return t.startOf(next, pos)
}

func (t translator) reject(name string, pos diag.Pos) *instruction {
	if t.state.Caught != nil {
		return t.startOf(t.state.Caught[name], pos)
	}
	return stop(ending{error: name, pos: pos})
}

func (m *Interpreter) startOf(s *types.State, from diag.Pos) *instruction {
	if s.Index < 0 {
		return stop(ending{accepted: s == types.Accept, pos: from})
	}
	return &m.states[s.Index].first
}

func (t translator) block(stmts []types.Stmt, next *instruction) *instruction {
	for _, s := range slices.Backward(stmts) {
		next = t.stmt(s, next)
	}
	return next
}

func (t translator) stmt(s types.Stmt, next *instruction) *instruction {
	switch s := s.(type) {
	case *types.Assign:
		return t.assign(s, next)
	case *types.Copy:
		return call(t.copy(s), next)
	case *types.Reset:
		return call(t.reset(s), next)
	case *types.SetValid:
		return call(t.setValid(s), next)
	case *types.Extract:
		in := &instruction{op: opExtract, x: constant(0), filling: t.filling(s.Header), next: next}
		in.otherwise, in.filling.tooLong = t.reject(packetTooShort, s.Pos()), t.reject(headerTooShort, s.Pos())
		if s.Size != nil {
			in.x = t.operand(s.Size)
		}
		return in
	case *types.Lookahead:
		tooShort := t.reject(packetTooShort, s.Pos())
		return &instruction{op: opLookahead, x: constant(0), filling: t.filling(s.Dst), next: next, otherwise: tooShort}
	case *types.Advance:
		return &instruction{op: opAdvance, x: t.operand(s.Bits), next: next, otherwise: t.reject(packetTooShort, s.Pos())}
	case *types.Verify:
		return t.branch(s.Cond, next, t.reject(s.Error, s.Pos()))
	case *types.If:
		return t.branch(s.Cond, t.block(s.Then, next), t.block(s.Else, next))
	case *types.Unsupported:
		return call(func() { t.fault = diag.Limitf(s.Pos(), "%s", s.Message) }, stop(ending{}))
	}
	panic(fmt.Sprintf("interp: unexpected %T", s))
}
