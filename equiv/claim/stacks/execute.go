package stacks

import (
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt"
)

// All of a frame but its stack is constant, so a parser has few paths unless it tells many kinds of
// label apart at every depth.
const (
	maxPaths = 4096
	maxSteps = 1 << 20
)

// The runs whose arbitrary values are told apart.
const (
	wholeRun  = "frame"
	bottomRun = "stripped frame"
)

// endings say when a parser ends in each way. Together they cover every case.
type endings struct {
	accepts, rejects *term.Term
	// unclear is when it reaches something with no known verdict, of which cause is an example.
	unclear *term.Term
	cause   string
}

// execution follows every feasible path of a parser on a frame of fixed length.
type execution struct {
	*analysis
	frame []*term.Term
	// values gives the automaton's terms as they are for the current thread.
	values  *term.Rewriter
	current thread
	// run tells this execution's arbitrary values from those of another.
	run          string
	paths, steps int
	endings
}

// thread is one path so far.
type thread struct {
	node      ir.NodeID
	step      int
	registers []*term.Term
	path      *term.Term
}

func (a *analysis) execute(ctx context.Context, frame []*term.Term, run string) (endings, error) {
	never := a.b.Bool(false)
	e := &execution{analysis: a, frame: frame, run: run}
	e.endings = endings{accepts: never, rejects: never, unclear: never}
	e.values = a.b.Import(e.valueOf)
	start := thread{node: ir.Start, path: a.b.Bool(true)}
	for _, register := range a.automaton.Registers {
		start.registers = append(start.registers, a.b.Const(0, register.Width))
	}
	for waiting := []thread{start}; len(waiting) > 0; e.steps++ {
		t := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		if e.paths > maxPaths || e.steps > maxSteps {
			const format = "one frame takes more than %d paths or %d steps"
			return endings{}, diag.Limitf(diag.Pos{File: a.automaton.Name}, format, maxPaths, maxSteps)
		}
		node := &a.automaton.Nodes[t.node]
		if node.Exit != nil {
			e.end(node, t.path)
			continue
		}
		next, err := e.advance(ctx, t, node)
		if err != nil {
			return endings{}, err
		}
		waiting = append(waiting, next...)
	}
	return e.endings, nil
}

// HavocName names the input that stands for an arbitrary value in the run on a Rejection's frame.
func HavocName(site, step int) string { return havocName(wholeRun, site, step) }

func havocName(run string, site, step int) string {
	return fmt.Sprintf("%s havoc %d at %d", run, site, step)
}

// valueOf reads a register, puts the frame in the place of the packet, and names each arbitrary value after its run.
func (e *execution) valueOf(symbol *term.Term) *term.Term {
	switch symbol.Op {
	case term.OpReg:
		return e.b.Slice(e.current.registers[symbol.Value], symbol.Low, symbol.Width)
	case term.OpLength:
		return e.b.Const(uint64(len(e.frame)), symbol.Width)
	case term.OpByte:
		return e.byteAt(symbol.Args[0])
	case term.OpHavoc:
		input := e.b.Input(havocName(e.run, int(symbol.Value), e.current.step), symbol.Width)
		e.meanings[input] = e.automaton.Havocs[symbol.Value].What
		return input
	default:
		return symbol
	}
}

func (e *execution) byteAt(offset *term.Term) *term.Term {
	if offset.IsConst() && offset.Value < uint64(len(e.frame)) {
		return e.frame[offset.Value]
	}
	value := e.b.Apply(e.run+" byte past the end", 8, offset)
	for i, b := range e.frame {
		value = e.b.Ite(e.b.Eq(offset, e.b.Const(uint64(i), term.MaxWidth)), b, value)
	}
	return value
}

// advance gives a thread for each edge of node that t can take.
func (e *execution) advance(ctx context.Context, t thread, node *ir.Node) (next []thread, err error) {
	e.current = t
	e.values.Reset()
	registers := slices.Clone(t.registers)
	for _, assign := range node.Assigns {
		registers[assign.Reg] = e.values.Rewrite(assign.Value)
	}
	// Callers read an ending that is plainly false as impossible, so each path that goes on is possible. So is
	// passed, which also says that no earlier guard held.
	passed := t.path
	for _, edge := range node.Edges {
		guard := e.values.Rewrite(edge.Guard)
		taken, rest := e.b.And(passed, guard), e.b.And(passed, e.b.Not(guard))
		canTake, canPass := guard.IsOnes(), guard.IsZero()
		if !guard.IsConst() {
			canTake, err = e.possible(ctx, taken)
		}
		if !guard.IsConst() && canTake {
			canPass, err = e.possible(ctx, rest)
		}
		switch {
		case err != nil:
			return nil, err
		case canTake && !canPass:
			return append(next, thread{edge.To, t.step + 1, registers, passed}), nil
		case canTake:
			next, passed = append(next, thread{edge.To, t.step + 1, registers, taken}), rest
		}
	}
	return next, nil
}

func (e *execution) end(node *ir.Node, condition *term.Term) {
	e.paths++
	switch node.Exit.Verdict {
	case ir.Accept:
		e.accepts = e.b.Or(e.accepts, condition)
	case ir.Reject:
		e.rejects = e.b.Or(e.rejects, condition)
	default:
		e.unclear = e.b.Or(e.unclear, condition)
		e.cause = fmt.Sprintf("%v: %s", node.Pos, node.Exit.Reason)
	}
}

// possible reports whether the conditions can hold together.
func (a *analysis) possible(ctx context.Context, conditions ...*term.Term) (bool, error) {
	answer, _, err := a.solver.Check(ctx, conditions)
	if answer == smt.Unknown {
		return false, diag.Limitf(diag.Pos{}, "%v", err)
	}
	return answer == smt.Sat, nil
}
