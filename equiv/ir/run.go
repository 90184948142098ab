package ir

import (
	"errors"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxRunSteps is far above what a terminating parser needs on any packet that fits in memory
// here: the kernel's own limit is a million instructions.
const maxRunSteps = 1 << 22

// ErrRunaway says that a run did not end within the step limit.
var ErrRunaway = errors.New("the run did not end")

// World is all that a run depends on. A nil function gives zeros.
type World struct {
	Packet []byte
	// Unknown gives the value of a term.OpInput, or of a term.OpApply for args.
	Unknown func(name string, args []uint64) uint64
	// Havoc gives the value of a site in the run's step'th node, counting from 0.
	Havoc func(site, step int) uint64
	// Memories holds what runs have written. If it is nil, a run makes its own.
	Memories *term.Memories
}

// Symbol gives the value of any symbol but a register or a havoc.
func (w *World) Symbol(symbol *term.Term, args []uint64) uint64 {
	switch {
	case symbol.IsMemoryOp():
		return w.Memories.Compute(symbol.Op, args)
	case symbol.Op == term.OpLength:
		return uint64(len(w.Packet))
	case symbol.Op == term.OpByte && args[0] < uint64(len(w.Packet)):
		return uint64(w.Packet[args[0]])
	case symbol.Op == term.OpByte || w.Unknown == nil:
		return 0
	default:
		return w.Unknown(symbol.Name, args)
	}
}

// Step is one node run and the index of the edge taken.
type Step struct {
	Node NodeID
	Edge int
}

// Span is a Field as one run found it, in bits.
type Span struct {
	Header, Path  string
	Offset, Width uint64
}

// Run is the result of running an automaton on one packet.
type Run struct {
	Steps []Step
	// End is the exit node reached, and Exit its exit.
	End       NodeID
	Exit      Exit
	Registers []uint64
	// Memories gives the meaning of the registers that name a memory.
	Memories *term.Memories
	// ConsumedBits is zero for bytecode.
	ConsumedBits uint64
	// The rest is filled only if the Runner's KeepSpans is set. Cursors has the cursor on entry to each step,
	// if there is one.
	Cursors []uint64
	Spans   []Span
	Writes  []Written
}

// Runner runs one automaton, on one goroutine at a time.
type Runner struct {
	KeepSpans bool

	automaton *Automaton
	world     World
	run       *Run
	eval      term.Evaluator
	values    []uint64
}

// NewRunner returns a Runner for a.
func NewRunner(a *Automaton) *Runner {
	r := &Runner{automaton: a}
	r.eval.Symbol = func(symbol *term.Term, args []uint64) uint64 {
		switch {
		case symbol.Op == term.OpReg:
			return r.run.Registers[symbol.Value] >> symbol.Low
		case symbol.Op != term.OpHavoc:
			return r.world.Symbol(symbol, args)
		case r.world.Havoc == nil:
			return 0
		default:
			return r.world.Havoc(int(symbol.Value), len(r.run.Steps))
		}
	}
	return r
}

// Run runs the automaton from its start. The only error is ErrRunaway.
func (r *Runner) Run(world World) (*Run, error) {
	a := r.automaton
	run := &Run{End: Start, Registers: make([]uint64, len(a.Registers))}
	if world.Memories == nil {
		world.Memories = new(term.Memories)
	}
	run.Memories = world.Memories
	r.world, r.run = world, run
	for r.eval.Reset(); a.Nodes[run.End].Exit == nil; r.eval.Reset() {
		if len(run.Steps) == maxRunSteps {
			return nil, ErrRunaway
		}
		r.step(&a.Nodes[run.End])
	}
	run.Exit = *a.Nodes[run.End].Exit
	if a.Cursor != NoCursor {
		run.ConsumedBits = 8*run.Registers[a.Cursor] + uint64(run.Exit.Phase)
	}
	return run, nil
}

func (r *Runner) step(node *Node) {
	run := r.run
	edge := 0
	for r.eval.Value(node.Edges[edge].Guard) == 0 {
		edge++
	}
	if r.KeepSpans && r.automaton.Consumes() {
		run.Cursors = append(run.Cursors, run.Registers[r.automaton.Cursor])
	}
	if r.KeepSpans {
		for _, field := range node.Fields {
			run.Spans = append(run.Spans, Span{field.Header, field.Path, r.eval.Value(field.Offset), r.eval.Value(field.Width)})
		}
		for _, w := range node.Writes {
			run.Writes = append(run.Writes, Written{w.Subject, w.Pos, w.Aspect, r.Values(w.Address), r.eval.Value(w.Count)})
		}
	}
	r.values = r.values[:0]
	for _, assign := range node.Assigns {
		r.values = append(r.values, r.eval.Value(assign.Value))
	}
	for i, assign := range node.Assigns {
		run.Registers[assign.Reg] = r.values[i]
	}
	run.Steps = append(run.Steps, Step{run.End, edge})
	run.End = node.Edges[edge].To
}

// Values evaluates terms, such as an Output's limbs, at the end of the latest run.
func (r *Runner) Values(limbs []*term.Term) []uint64 {
	values := make([]uint64, len(limbs))
	for i, limb := range limbs {
		values[i] = r.eval.Value(limb)
	}
	return values
}
