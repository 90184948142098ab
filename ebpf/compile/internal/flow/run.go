package flow

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxVisits stops a run through a loop that never ends. A real one turns at most once for each byte
// of the frame.
const maxVisits = 1 << 16

// Runner interprets a program.
type Runner struct {
	p         *Program
	frame     []byte
	registers []uint64
	eval      term.Evaluator
}

// Trace is what a program did with one frame.
type Trace struct {
	Steps    []Step
	Accepted bool
	// Cells has the last value stored to each cell.
	Cells map[int]uint64
}

// Step is one block run.
type Step struct {
	Region *Region
	Block  *Block
}

// NewRunner returns a Runner for p.
func (p *Program) NewRunner() *Runner {
	r := &Runner{p: p, registers: make([]uint64, len(p.Registers))}
	r.eval.Symbol = func(symbol *term.Term, args []uint64) uint64 {
		switch {
		case symbol.Op == term.OpReg:
			return r.registers[symbol.Value]
		case symbol.Op == term.OpLength:
			return uint64(len(r.frame))
		case symbol.Op == term.OpApply: // a live set is taken to be empty
		case args[0] < uint64(len(r.frame)):
			return uint64(r.frame[args[0]])
		}
		return 0
	}
	return r
}

// Run runs the program on a frame.
func (r *Runner) Run(frame []byte) Trace {
	r.frame = frame
	r.eval.Reset()
	trace := Trace{Cells: map[int]uint64{}}
	region := r.p.Regions[0]
	for b := region.Body; len(trace.Steps) < maxVisits; {
		trace.Steps = append(trace.Steps, Step{region, b})
		if slices.ContainsFunc(b.Requires, func(require Require) bool { return r.eval.Value(require.Cond) == 0 }) {
			break
		}
		for _, store := range b.Stores {
			trace.Cells[store.Cell] = r.eval.Value(store.Value)
		}
		switch b.Exit {
		case Fork:
			taken := slices.IndexFunc(b.Cases, func(c Case) bool { return r.eval.Value(c.Guard) == 1 })
			b = b.Cases[taken].Body
		case Jump:
			r.assign(b.Args)
			region, b = b.Target, b.Target.Body
		default:
			trace.Accepted = b.Exit == Accept
			return trace
		}
	}
	return trace
}

// assign computes all arguments before it stores any.
func (r *Runner) assign(args map[int]*term.Term) {
	values := make(map[int]uint64, len(args))
	for register, arg := range args {
		values[register] = r.eval.Value(arg)
	}
	for register, value := range values {
		r.registers[register] = value
	}
	r.eval.Reset()
}
