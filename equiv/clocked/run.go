package clocked

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Arrival stands for the runs that meet Condition, and gives their registers. Nobody changes the slice.
type Arrival struct {
	Condition *term.Term
	Registers []*term.Term
}

// Run is a spec that runs along all its paths together, in any order that its caller likes.
//
// The invariant is that each packet meets the condition of exactly one arrival, and that its run passes that
// arrival's node with those registers. All runs that accept wait at one node, and so do all that reject,
// since neither a reason nor a length is compared.
type Run struct {
	At map[ir.NodeID]Arrival
	// Ends has those two nodes, where the spec has any.
	Ends map[ir.Verdict]ir.NodeID

	terms  *term.Builder
	nodes  []ir.Node
	visits int
}

// NewRun returns the run that has made no step.
func NewRun(b *term.Builder, nodes []ir.Node, registers []ir.Register) *Run {
	start := Arrival{Condition: b.Bool(true)}
	for _, register := range registers {
		start.Registers = append(start.Registers, b.Const(0, register.Width))
	}
	r := &Run{At: map[ir.NodeID]Arrival{ir.Start: start}, Ends: map[ir.Verdict]ir.NodeID{}, terms: b, nodes: nodes}
	for _, id := range slices.Backward(Ranked(nodes)) {
		if exit := nodes[id].Exit; exit != nil && exit.Verdict >= ir.Reject {
			r.Ends[exit.Verdict] = id
		}
	}
	return r
}

// Ranked lists the nodes breadth first, along each one's edges in their order. An Argument names a node by its
// place in this list, which does not depend on how a release numbers them.
func Ranked(nodes []ir.Node) []ir.NodeID {
	order, seen := []ir.NodeID{ir.Start}, map[ir.NodeID]bool{ir.Start: true}
	for i := 0; i < len(order); i++ {
		for _, to := range nodes[order[i]].Targets() {
			if !seen[to] {
				order, seen[to] = append(order, to), true
			}
		}
	}
	return order
}

// Place gives the node at which the runs wait that come to another.
func (r *Run) Place(id ir.NodeID) ir.NodeID {
	if exit := r.nodes[id].Exit; exit != nil && exit.Verdict >= ir.Reject {
		return r.Ends[exit.Verdict]
	}
	return id
}

// Waiting lists the nodes that have an arrival.
func (r *Run) Waiting() []ir.NodeID { return slices.Sorted(maps.Keys(r.At)) }

// Reading gives terms over the registers as they are for an arrival, at the run's latest step.
func (r *Run) Reading(at Arrival) *Scope {
	visit := r.visits
	return NewScope(r.terms, func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			return at.Registers[symbol.Value]
		case term.OpHavoc:
			return r.terms.Havoc(int(symbol.Value), visit+1, symbol.Width)
		default:
			return nil
		}
	})
}

// Step sends what waits at a node along its edges. At an exit, or where nothing waits, it does nothing.
func (r *Run) Step(id ir.NodeID) {
	b, node := r.terms, &r.nodes[id]
	from, waits := r.At[id]
	if !waits || node.Exit != nil {
		return
	}
	delete(r.At, id)
	now := r.Reading(from)
	r.visits++
	registers := slices.Clone(from.Registers)
	for _, assign := range node.Assigns {
		registers[assign.Reg] = now.Read(assign.Value)
	}
	passed := from.Condition
	for _, edge := range node.Edges {
		guard := now.Read(edge.Guard)
		r.arrive(edge.To, Arrival{b.And(passed, guard), registers})
		passed = b.And(passed, b.Not(guard))
	}
}

func (r *Run) arrive(id ir.NodeID, arrived Arrival) {
	if arrived.Condition.IsZero() {
		return
	}
	id = r.Place(id)
	if earlier, waits := r.At[id]; waits {
		registers := make([]*term.Term, len(arrived.Registers))
		for reg, value := range arrived.Registers {
			registers[reg] = r.terms.Ite(arrived.Condition, value, earlier.Registers[reg])
		}
		arrived = Arrival{r.terms.Or(earlier.Condition, arrived.Condition), registers}
	}
	r.At[id] = arrived
}

// Correct is the condition that the run of a claim's spec has ended, and that the design's ports then meet the
// goals. It speaks of the packet and of the symbols of claim.PortSymbol.
func Correct(c *claim.Claim, r *Run) *term.Term {
	b, design := c.Terms, c.Design
	var all []*term.Term
	for _, id := range r.Waiting() {
		at := r.At[id]
		if r.nodes[id].Exit == nil {
			all = append(all, b.Not(at.Condition))
			continue
		}
		atExit := r.Reading(Arrival{Registers: design.WithPorts(b, at.Registers)})
		for _, verdict := range []ir.Verdict{ir.Reject, ir.Accept} {
			var exits claim.Exits
			exits[design.Side], exits[design.Side.Other()] = &ir.Exit{Verdict: verdict}, r.nodes[id].Exit
			var goals []*term.Term
			for _, goal := range c.Goals(exits) {
				goals = append(goals, goal.Holds)
			}
			said := b.Eq(claim.PortSymbol(b, 0, 1), b.Bool(verdict == ir.Accept))
			all = append(all, b.Implies(b.And(at.Condition, said), atExit.Read(b.Implies(c.Assumption(exits), b.And(goals...)))))
		}
	}
	return b.And(all...)
}
