package sat

import (
	"context"
	"errors"
	"time"

	"github.com/go-air/gini"
	"github.com/go-air/gini/z"
)

// The results of gini's Solve.
const (
	satisfiable   = 1
	unsatisfiable = -1
)

// briefSolve is how long gini may run on the caller's goroutine, where a context cannot stop it.
// Nearly all queries end well within it, and so save a goroutine; a user does not notice the delay.
const briefSolve = 25 * time.Millisecond

var errNotBrief = errors.New("the query needs a solver that can be stopped")

// clauses gives gini the gates that asserted wires depend on, and no others.
type clauses struct {
	circuit *circuit
	// sink is gini, unless the caller solves by itself. onInput, if set, is told of each variable that is no gate.
	sink    sink
	gini    *gini.Gini
	onInput func(z.Lit)
	// literals are by gate; z.LitNull marks a gate that gini has not seen.
	literals []z.Lit
	// patient makes solve run gini on a goroutine of its own, for as long as the context allows.
	patient bool
	// ticks, if set, is how long solve may take instead, counted in gini's own steps and not by the clock.
	ticks int
}

// sink takes clauses, each of which ends with z.LitNull.
type sink interface {
	Lit() z.Lit
	Add(z.Lit)
}

func newClauses(c *circuit, roots []wire, patient bool) *clauses {
	// gini allocates for each variable of its capacity, so a tight one is worth a pass.
	needed, count := make([]bool, len(c.gates)), 0
	for _, root := range roots {
		needed[root.gate()] = true
	}
	for i := len(c.gates) - 1; i >= 0; i-- {
		if g := c.gates[i]; needed[i] {
			needed[g.x.gate()], needed[g.y.gate()], needed[g.z.gate()] = true, true, true
			count++
		}
	}
	// A gate takes one variable and about four clauses.
	solver := gini.NewVc(count+2, 4*count)
	return &clauses{circuit: c, sink: solver, gini: solver, patient: patient}
}

// require adds the clause that one of the wires is high.
func (c *clauses) require(wires ...wire) {
	c.literals = append(c.literals, make([]z.Lit, len(c.circuit.gates)-len(c.literals))...)
	literals := make([]z.Lit, len(wires))
	for i, w := range wires {
		literals[i] = c.literal(w)
	}
	c.add(literals...)
}

func (c *clauses) add(literals ...z.Lit) {
	for _, literal := range literals {
		c.sink.Add(literal)
	}
	c.sink.Add(z.LitNull)
}

// literal gives gini's name for a wire, defining its gate on first use.
func (c *clauses) literal(w wire) z.Lit {
	if c.literals[w.gate()] == z.LitNull {
		c.literals[w.gate()] = c.define(c.circuit.gates[w.gate()])
	}
	if w.negated() {
		return c.literals[w.gate()].Not()
	}
	return c.literals[w.gate()]
}

// define gives a new variable that equals the gate's output.
func (c *clauses) define(g gate) z.Lit {
	out := c.sink.Lit()
	switch g.kind {
	case inputGate:
		if c.onInput != nil {
			c.onInput(out)
		}
	case constantGate:
		c.add(out.Not())
	case andGate:
		x, y := c.literal(g.x), c.literal(g.y)
		c.add(out.Not(), x)
		c.add(out.Not(), y)
		c.add(out, x.Not(), y.Not())
	case xorGate:
		x, y := c.literal(g.x), c.literal(g.y)
		c.defineMux(out, x, y.Not(), y)
	case muxGate:
		c.defineMux(out, c.literal(g.x), c.literal(g.y), c.literal(g.z))
	case majorityGate:
		x, y, third := c.literal(g.x), c.literal(g.y), c.literal(g.z)
		for _, pair := range [][2]z.Lit{{x, y}, {x, third}, {y, third}} {
			c.add(out.Not(), pair[0], pair[1])
			c.add(out, pair[0].Not(), pair[1].Not())
		}
	}
	return out
}

func (c *clauses) defineMux(out, choice, then, otherwise z.Lit) {
	c.add(choice.Not(), then.Not(), out)
	c.add(choice.Not(), then, out.Not())
	c.add(choice, otherwise.Not(), out)
	c.add(choice, otherwise, out.Not())
}

// solve reports whether the clauses and the assumptions can all hold.
func (c *clauses) solve(ctx context.Context, assumptions []z.Lit) (bool, error) {
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	var result int
	switch {
	case c.ticks > 0:
		// gini looks at the clock once a tick, which is 20,000 propagations. By then this time is up.
		for tick := 0; tick < c.ticks && result == 0 && ctx.Err() == nil; tick++ {
			c.gini.Assume(assumptions...)
			result = c.gini.Try(time.Nanosecond)
		}
	case c.patient:
		c.gini.Assume(assumptions...)
		result = c.solveUntilDone(ctx)
	default:
		c.gini.Assume(assumptions...)
		result = c.gini.Try(briefSolve)
	}
	switch {
	case result == satisfiable, result == unsatisfiable:
		return result == satisfiable, nil
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	default:
		return false, errNotBrief
	}
}

// solveUntilDone looks at ctx each time gini offers to pause, which is every few thousand steps.
func (c *clauses) solveUntilDone(ctx context.Context) int {
	running := c.gini.GoSolve()
	for ctx.Err() == nil {
		result, paused := running.Pause()
		if !paused {
			return result
		}
		running.Unpause()
	}
	return running.Stop()
}

// levels gives every gate's value in gini's model. Inputs that gini has not seen are zero.
func (c *clauses) levels() levels {
	values := make(levels, len(c.circuit.gates))
	for i, literal := range c.literals {
		values[i] = literal != z.LitNull && c.gini.Value(literal)
	}
	c.circuit.simulate(values)
	return values
}
