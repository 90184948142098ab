// Package interp is the reference interpreter: it runs a typed P4 parser on packets. It shares no
// code with the lowering to automata, so each can expose the other's mistakes.
//
// The tree is translated once, statement by statement, into linked instructions over one flat store
// (code.go). What has no instruction of its own becomes a closure. A run allocates nothing.
package interp

import (
	"math/big"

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

// Interpreter runs one parser. It is not safe for concurrent use.
type Interpreter struct {
	program *types.Program
	options Options
	store
	states []state

	packet []byte
	cursor int    // in bits
	key    uint64 // the latest keys of selects, side by side
	loop   loopWatch
	fault  error
	result Result
}

// New prepares program for running.
func New(program *types.Program, options Options) (*Interpreter, error) {
	m := &Interpreter{program: program, options: options}
	if err := m.layOut(); err != nil {
		return nil, err
	}
	m.translate()
	m.result = m.newResult()
	return m, nil
}

// Run parses packet. The result refers to packet and to the interpreter's store, and lasts until
// the next Run. A reject is a result; an error means that the parser never ends or reached
// something that has no meaning here.
func (m *Interpreter) Run(packet []byte) (*Result, error) {
	copy(m.cells, m.initial)
	m.packet, m.cursor, m.fault = packet, 0, nil
	m.loop.cursor = -1
	r := &m.result
	r.Path = r.Path[:0]
	r.UnspecifiedReads = r.UnspecifiedReads[:0]

	end, err := m.execute(&m.states[m.program.Start.Index].first)
	if err != nil {
		return nil, err
	}
	r.Accepted, r.Error, r.Pos = end.accepted, end.error, end.pos
	r.ConsumedBits = m.cursor
	return r, nil
}

// enter notes that a state begins. Only a trace and the watch for endless loops need to know.
func (m *Interpreter) enter(s *state) error {
	if m.options.Trace {
		m.result.Path = append(m.result.Path, Step{State: s.sourceName, Pos: s.Pos, Offset: m.cursor})
	}
	if m.loop.cursor != m.cursor {
		m.loop.cursor, m.loop.idle = m.cursor, 0
		return nil
	}
	m.loop.idle++
	if m.loop.idle < maxIdleSteps {
		return nil
	}
	return m.loop.check(m.loop.idle-maxIdleSteps, s.State, m.cells)
}
