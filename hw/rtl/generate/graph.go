package generate

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl/internal/order"
	"github.com/parsegate/parsegate/internal/digraph"
)

// graph is a spec cut down to what the ports need. Its nodes keep their numbers.
type graph struct {
	spec  *ir.Automaton
	nodes []ir.Node
	live  []ir.Live[ir.Bits]
	// groups are from order.Groups. group and place say where each node lies in them, counted through.
	groups       [][]ir.NodeID
	group, place []int
	// ends are as in clocked.Run.
	ends map[ir.Verdict]ir.NodeID
	// doomed marks the nodes from which no run accepts.
	doomed []bool
	// joins marks the nodes that several others lead to.
	joins []bool
	// feeds marks, for each node, those that must wait while it does: all that it leads to, but in its own
	// loop only within the turn.
	feeds []map[ir.NodeID]bool
	// flags are the registers of one bit that decide whether an unspecified value matters.
	flags []ir.Reg
}

func newGraph(spec *ir.Automaton, members []member) *graph {
	count := len(spec.Nodes)
	g := &graph{spec: spec, nodes: slices.Clone(spec.Nodes), groups: order.Groups(spec.Nodes)}
	g.group, g.place = make([]int, count), make([]int, count)
	placed := 0
	for i, group := range g.groups {
		for _, id := range group {
			g.group[id], g.place[id] = i, placed
			placed++
		}
	}
	g.ends = clocked.NewRun(spec.Terms, spec.Nodes, nil).Ends
	g.skipDoomed()
	g.live = ir.Liveness[ir.Bits]{Guard: 1, AtExit: func(verdict ir.Verdict, ask func(*term.Term, ir.Bits)) {
		for _, member := range members {
			for _, limb := range member.value {
				if verdict == ir.Accept {
					ask(limb, ir.AllBits(limb))
				}
			}
		}
	}}.Find(g.nodes, ir.LastFirst(g.nodes))
	for id := range g.nodes {
		g.prune(&g.nodes[id])
	}
	g.findFeeds()
	return g
}

// skipDoomed sends each edge to a doomed node straight to a reject. Which error it would end in does not matter.
func (g *graph) skipDoomed() {
	g.doomed = slices.Repeat([]bool{true}, len(g.nodes))
	sources := make([][]ir.NodeID, len(g.nodes))
	var others []ir.NodeID
	for id, node := range g.nodes {
		for _, to := range node.Targets() {
			sources[to] = append(sources[to], ir.NodeID(id))
		}
		if node.Exit != nil && node.Exit.Verdict != ir.Reject {
			others = append(others, ir.NodeID(id))
		}
	}
	for _, id := range digraph.Postorder(len(g.nodes), others, func(id ir.NodeID) []ir.NodeID { return sources[id] }) {
		g.doomed[id] = false
	}
	g.joins = make([]bool, len(g.nodes))
	for id := range g.nodes {
		g.joins[id] = len(slices.Compact(sources[id])) > 1
		edges := slices.Clone(g.nodes[id].Edges)
		for i, edge := range edges {
			if g.doomed[edge.To] {
				edges[i].To = g.ends[ir.Reject]
			}
		}
		g.nodes[id].Edges = edges
	}
}

// prune drops the assignments that nothing reads, and takes each value that the spec leaves open as zero.
func (g *graph) prune(node *ir.Node) {
	isDead := func(assign ir.Assign) bool {
		return assign.Reg != g.spec.Cursor && ir.LiveAfter(g.live, node, assign.Reg) == 0
	}
	node.Assigns = slices.DeleteFunc(slices.Clone(node.Assigns), isDead)
	for i, assign := range node.Assigns {
		node.Assigns[i].Value = g.settled(assign.Value)
	}
	for i, edge := range node.Edges {
		node.Edges[i].Guard = g.settled(edge.Guard)
	}
}

func (g *graph) settled(t *term.Term) *term.Term {
	if !t.Contains(term.OpHavoc) && !t.Contains(term.OpInput) && !t.Contains(term.OpApply) {
		return t
	}
	for _, symbol := range clocked.Symbols(t) {
		reg := ir.Reg(symbol.Value)
		if symbol.Op == term.OpReg && symbol.Width == 1 && !slices.Contains(g.flags, reg) {
			g.flags = append(g.flags, reg)
		}
	}
	zeros := term.Rewriter{Terms: g.spec.Terms, Symbol: func(symbol *term.Term) *term.Term {
		if symbol.Op == term.OpHavoc || symbol.Op == term.OpInput || symbol.Op == term.OpApply {
			return g.spec.Terms.Const(0, symbol.Width)
		}
		return symbol
	}}
	return zeros.Rewrite(t)
}

func (g *graph) findFeeds() {
	g.feeds = make([]map[ir.NodeID]bool, len(g.nodes))
	for i, group := range slices.Backward(g.groups) {
		beyond := map[ir.NodeID]bool{}
		for _, id := range group {
			for _, to := range g.nodes[id].Targets() {
				if g.group[to] != i && !g.doomed[to] {
					maps.Copy(beyond, g.feeds[to])
					for _, fellow := range g.groups[g.group[to]] {
						beyond[fellow] = true
					}
				}
			}
		}
		for _, id := range slices.Backward(group) {
			g.feeds[id] = maps.Clone(beyond)
			for _, to := range g.nodes[id].Targets() {
				if g.group[to] == i && !g.beginsTurn(id, to) {
					g.feeds[id][to] = true
					maps.Copy(g.feeds[id], g.feeds[to])
				}
			}
		}
	}
}

func (g *graph) beginsTurn(from, to ir.NodeID) bool {
	return g.group[from] == g.group[to] && g.place[to] <= g.place[from]
}

func (g *graph) inLoop(id ir.NodeID) bool {
	return len(g.groups[g.group[id]]) > 1 || slices.Contains(g.nodes[id].Targets(), id)
}

// branches reports whether runs that go on from a node can part there.
func (g *graph) branches(id ir.NodeID) bool {
	targets := slices.DeleteFunc(g.nodes[id].Targets(), func(to ir.NodeID) bool { return g.doomed[to] })
	return len(slices.Compact(targets)) > 1
}

func (g *graph) isLive(id ir.NodeID, reg ir.Reg) bool { return g.live[id].Of(reg) != 0 }

// terms gives a node's guards and values.
func (g *graph) terms(id ir.NodeID) []*term.Term { return g.nodes[id].AppendTerms(nil) }

// offsetsIn gives the offsets at which some terms read the packet.
func offsetsIn(terms ...*term.Term) (offsets []*term.Term) {
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpByte {
			offsets = append(offsets, t.Args[0])
		}
		return t.Contains(term.OpByte)
	}, terms...)
	return offsets
}

// counters gives the registers up to some width whose bounds are worth finding: those that a loop adds to, and those
// from which a step of the cursor is computed that might wrap.
func (g *graph) counters(maxWidth int) []ir.Reg {
	counters := slices.DeleteFunc(g.inLongSteps(), func(reg ir.Reg) bool { return g.spec.Registers[reg].Width > maxWidth })
	for id, node := range g.nodes {
		for _, assign := range node.Assigns {
			counts := assign.Value.Contains(term.OpSum) && !assign.Value.Contains(term.OpByte) ||
				slices.Contains(clocked.Symbols(assign.Value), g.spec.Terms.Reg(int(assign.Reg), assign.Value.Width))
			isNew := assign.Reg != g.spec.Cursor && !slices.Contains(counters, assign.Reg)
			if g.inLoop(ir.NodeID(id)) && counts && isNew && assign.Value.Width > 1 && assign.Value.Width <= maxWidth {
				counters = append(counters, assign.Reg)
			}
		}
	}
	return counters
}

func (g *graph) inLongSteps() (registers []ir.Reg) {
	isStep := map[ir.Reg]bool{}
	var assigns []ir.Assign
	for _, node := range g.nodes {
		assigns = append(assigns, node.Assigns...)
	}
	for _, assign := range assigns {
		if assign.Reg == g.spec.Cursor {
			for _, reg := range g.readBy(assign.Value) {
				isStep[reg] = true
			}
		}
	}
	for _, assign := range assigns {
		if isStep[assign.Reg] && assign.Value.Max() > plainDistance {
			registers = append(registers, g.readBy(assign.Value)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(registers)))
}

// readBy gives the registers in a term, other than the cursor.
func (g *graph) readBy(t *term.Term) (registers []ir.Reg) {
	for _, symbol := range clocked.Symbols(t) {
		if symbol.Op == term.OpReg && ir.Reg(symbol.Value) != g.spec.Cursor {
			registers = append(registers, ir.Reg(symbol.Value))
		}
	}
	return registers
}
