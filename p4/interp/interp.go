// Package interp is the reference interpreter: it runs a typed P4 parser on packets. It shares no
// code with the lowering to automata, so each can expose the other's mistakes.
//
// The tree is turned once into closures over one flat store, and a run allocates nothing.
package interp

import (
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// Mode says what becomes of values that P4 leaves unspecified.
type Mode int

// The modes.
const (
	// Any is the P4 standard: each read of an unset bit may give anything, and a write to a field of
	// an invalid header is lost.
	Any Mode = iota
	// Stale starts from arbitrary contents and keeps every write. Writing a field validates its header.
	Stale
	// Zero starts from zero and keeps every write.
	Zero
)

// Options says how to run a parser. The zero value works.
type Options struct {
	Unspecified Mode
	// Settings fixes inputs and value sets. The others are zero and empty.
	Settings types.Settings
	// Trace asks for Result.Path.
	Trace bool
	// Read is called under Any, in order of execution, for each read of width bits of which some are
	// unset. Those bits are taken from its result. Nil, for the function or its result, is zero.
	Read func(pos diag.Pos, width int) *big.Int
	// Start is called by New under Stale for the first contents of each scalar that has no defined
	// ones. A path starts with a types.Var's name, as in hdr.vlan[1].vid. Nil is zero here too.
	Start func(path string, width int) *big.Int
}

// maxIdleSteps is how many states may run in a row without consuming a bit. It leaves room for a
// loop of two states that counts through sixteen bits.
const maxIdleSteps = 1 << 18

// Interpreter runs one parser. It is not safe for concurrent use.
type Interpreter struct {
	program *types.Program
	options Options
	store
	states []state

	packet []byte
	cursor int // in bits
	fault  error
	result Result
}

// New prepares program for running.
func New(program *types.Program, options Options) (*Interpreter, error) {
	m := &Interpreter{program: program, options: options}
	if err := m.layOut(); err != nil {
		return nil, err
	}
	m.states = make([]state, len(program.States))
	for i, s := range program.States {
		m.states[i] = m.compileState(s)
	}
	m.result = m.newResult()
	return m, nil
}

// Run parses packet. The result refers to packet and to the interpreter's store, and lasts until
// the next Run. A reject is a result; an error means that the parser never ends or reached
// something that has no meaning here.
func (m *Interpreter) Run(packet []byte) (*Result, error) {
	copy(m.cells, m.initial)
	m.packet, m.cursor, m.fault = packet, 0, nil
	r := &m.result
	r.Error, r.Path, r.UnspecifiedReads = "", r.Path[:0], r.UnspecifiedReads[:0]

	var loop loopWatch
	idle := 0
	current := m.program.Start
	for current.Index >= 0 {
		if m.options.Trace {
			r.Path = append(r.Path, Step{State: m.states[current.Index].name, Pos: current.Pos, Offset: m.cursor})
		}
		before := m.cursor
		caught := current.Caught
		current = m.step(&m.states[current.Index])
		if current == types.Reject && caught != nil && m.fault == nil {
			current, r.Error = caught[r.Error], ""
		}
		idle++
		if m.cursor != before {
			idle = 0
		}
		if idle >= maxIdleSteps && current.Index >= 0 {
			if err := loop.check(idle-maxIdleSteps, current, m.cells); err != nil {
				return nil, err
			}
		}
	}
	if m.fault != nil {
		return nil, m.fault
	}
	r.Accepted, r.ConsumedBits = current == types.Accept, m.cursor
	return r, nil
}

// reject ends the parse with an error. It returns false, as a statement that fails does.
func (m *Interpreter) reject(name string, pos diag.Pos) bool {
	m.result.Error, m.result.Pos = name, pos
	return false
}

// loopWatch follows a parser that has stopped consuming, to name the states of its loop.
type loopWatch struct {
	states []*types.State
	cells  []cell // on entering states[0]
}

// watchedSteps is how long a loopWatch waits for the parser to repeat itself.
const watchedSteps = 1 << 12

func (w *loopWatch) check(step int, current *types.State, cells []cell) error {
	switch {
	case step == 0:
		w.states, w.cells = []*types.State{current}, slices.Clone(cells)
	case current == w.states[0] && slices.Equal(cells, w.cells):
		names := w.names()
		return diag.Errorf(w.states[0].Pos, "the parser loops for ever without consuming anything, through %s", names)
	case step == watchedSteps:
		names := w.names()
		return diag.Limitf(w.states[0].Pos, "the parser passes the limit of %d steps without consuming anything, through %s",
			maxIdleSteps, names)
	case !slices.Contains(w.states, current):
		w.states = append(w.states, current)
	}
	return nil
}

// names sorts the states and lists them.
func (w *loopWatch) names() string {
	slices.SortFunc(w.states, func(a, b *types.State) int { return a.Index - b.Index })
	var names []string
	for _, s := range w.states {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}
