package generate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/digraph"
)

// way is how a plan tries to show that loops end.
type way struct {
	// counters are the registers whose bounds may end a loop.
	counters []ir.Reg
	// marks are registers of one bit, whose sum may end a loop: each header of some kinds may come once.
	marks []ir.Reg
	// innerFirst has an inner loop end for all runs before the one around it turns. Each may then have a counter of its
	// own. If they share one, that multiplies the stages for nothing.
	innerFirst bool
}

// narrowCounter is the widest that is tried at first. Bounds on wider ones are dear, and most loops that have one also
// count their turns.
const narrowCounter = 16

// ways lists those that differ for this spec, the cheapest first.
func (g *graph) ways() []way {
	narrow, all := way{counters: g.counters(narrowCounter)}, way{counters: g.counters(term.MaxWidth)}
	for _, reg := range g.testedInLoops() {
		switch {
		case g.spec.Registers[reg].Width == 1:
			all.marks = append(all.marks, reg)
		case !slices.Contains(all.counters, reg):
			all.counters = append(all.counters, reg)
		}
	}
	ways := []way{narrow}
	if len(all.counters) > len(narrow.counters) || len(all.marks) > 0 {
		ways = append(ways, all)
	}
	hasSeveralCycles := func(group []ir.NodeID) bool {
		cycles := 0
		for _, head := range group {
			cycles += len(g.latches(head))
		}
		return cycles > 1
	}
	if slices.ContainsFunc(g.groups, hasSeveralCycles) {
		all.innerFirst = true
		ways = append(ways, all)
	}
	return ways
}

// testedInLoops gives the registers that a loop both changes and tests.
func (g *graph) testedInLoops() (registers []ir.Reg) {
	for id, node := range g.nodes {
		for _, assign := range node.Assigns {
			if g.inLoop(ir.NodeID(id)) && g.isTestedAround(ir.NodeID(id), assign.Reg) {
				registers = append(registers, assign.Reg)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(registers)))
}

// isTestedAround reports whether a guard in a node's group reads a register, which is not the cursor.
func (g *graph) isTestedAround(id ir.NodeID, reg ir.Reg) bool {
	tests := func(edge ir.Edge) bool { return slices.Contains(g.readBy(edge.Guard), reg) }
	return slices.ContainsFunc(g.groups[g.group[id]], func(fellow ir.NodeID) bool {
		return slices.ContainsFunc(g.nodes[fellow].Edges, tests)
	})
}

// nest puts the outermost loop's head first in each group. Runs may enter elsewhere, such as at the test of an
// inner loop, where the turns of both would be one.
func (g *graph) nest() {
	for i, group := range g.groups {
		head := slices.IndexFunc(group, g.countsOuterTurns)
		if head < 0 {
			continue
		}
		within := func(id ir.NodeID) []ir.NodeID {
			return slices.DeleteFunc(g.nodes[id].Targets(), func(to ir.NodeID) bool { return g.group[to] != i })
		}
		first := g.place[group[0]]
		g.groups[i] = digraph.Postorder(len(g.nodes), group[head:head+1], within)
		slices.Reverse(g.groups[i])
		for j, id := range g.groups[i] {
			g.place[id] = first + j
		}
	}
	g.findFeeds()
}

// countsOuterTurns reports whether a node changes a register that its group tests, and never sets afresh.
func (g *graph) countsOuterTurns(id ir.NodeID) bool {
	return slices.ContainsFunc(g.nodes[id].Assigns, func(changed ir.Assign) bool {
		sets := func(assign ir.Assign) bool {
			return assign.Reg == changed.Reg && !slices.Contains(g.readBy(assign.Value), changed.Reg)
		}
		isSetBy := func(fellow ir.NodeID) bool { return slices.ContainsFunc(g.nodes[fellow].Assigns, sets) }
		return g.isTestedAround(id, changed.Reg) && !slices.ContainsFunc(g.groups[g.group[id]], isSetBy)
	})
}

// latches gives the nodes from which a run begins another turn at a node.
func (g *graph) latches(head ir.NodeID) []ir.NodeID {
	return slices.DeleteFunc(slices.Clone(g.groups[g.group[head]]), func(id ir.NodeID) bool {
		return !g.beginsTurn(id, head) || !slices.Contains(g.nodes[id].Targets(), head)
	})
}

// encloses reports whether a turn from one head of a group can pass another on its way round.
func (g *graph) encloses(outer, inner ir.NodeID) bool {
	isReached := func(latch ir.NodeID) bool { return latch == inner || g.feeds[inner][latch] }
	return g.place[outer] < g.place[inner] && slices.ContainsFunc(g.latches(outer), isReached)
}

// beginsNextTurn reports whether the runs at a place have waited long enough for the others in their loop.
func (p *planner) beginsNextTurn(at *place, places []*place) bool {
	g := p.graph
	isBehind := func(other *place) bool {
		isInner := p.innerFirst && g.encloses(at.node, other.node)
		return g.group[other.node] == g.group[at.node] && (!other.nextTurn || isInner)
	}
	return at.nextTurn && !slices.ContainsFunc(places, isBehind)
}

// countTurn refuses a loop that comes round with no more known than before, or too often.
func (p *planner) countTurn(at *place) {
	var known strings.Builder
	fmt.Fprint(&known, at.node, at.counts)
	for reg, value := range at.registers {
		if value != nil && value.IsConst() && ir.Reg(reg) != p.graph.spec.Cursor {
			fmt.Fprint(&known, " ", reg, "=", value.Value)
		}
	}
	loop := at.node
	if slices.Contains(p.turns[loop], known.String()) || len(p.turns[loop]) == maxTurns {
		p.endless = &p.graph.nodes[at.node]
		p.fail(diag.Limitf(p.endless.Pos, "the loop through %s has no bound of up to %d turns, and each turn takes a "+
			"stage of the pipeline; extract into a header stack, or count the turns and verify the count",
			p.endless.Label, maxTurns))
	}
	p.turns[loop] = append(p.turns[loop], known.String())
}
