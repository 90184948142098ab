package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
)

// graph is the shape of one side's automaton.
type graph struct {
	// postorder lists the reachable nodes, successors first except along back edges.
	postorder []ir.NodeID
	nodes     []graphNode
	hasLoop   bool
}

type graphNode struct {
	// order is the place in reverse postorder, and component that of the strongly connected
	// component in topological order.
	order, component int
	// A join has several edges into it, a header is where a back edge leads, and a cyclic node lies
	// in a loop. Every cycle has a header, so cutting at those makes every tree finite.
	join, header, cyclic bool
	// beforeLoop is set if the node lies in a loop or leads to one.
	beforeLoop bool
}

func newGraph(nodes []ir.Node) *graph {
	g := &graph{nodes: make([]graphNode, len(nodes))}
	successors := func(id ir.NodeID) []ir.NodeID { return nodes[id].Targets() }
	roots := []ir.NodeID{ir.Start}
	g.postorder = digraph.Postorder(len(nodes), roots, successors)
	for i, id := range g.postorder {
		g.nodes[id].order = len(g.postorder) - i
	}
	groups := digraph.Components(len(nodes), roots, successors)
	for i, group := range groups {
		for _, id := range group {
			g.nodes[id].component = len(groups) - i
		}
	}
	entered := make([]bool, len(nodes))
	for _, id := range g.postorder {
		for _, edge := range nodes[id].Edges {
			target := &g.nodes[edge.To]
			target.join = target.join || entered[edge.To]
			target.header = target.header || g.isBackEdge(id, edge.To)
			target.cyclic = target.cyclic || target.component == g.nodes[id].component
			entered[edge.To] = true
		}
	}
	for _, id := range g.postorder {
		leadsOn := slices.ContainsFunc(nodes[id].Edges, func(e ir.Edge) bool { return g.nodes[e.To].beforeLoop })
		g.nodes[id].beforeLoop = g.nodes[id].cyclic || leadsOn
	}
	g.hasLoop = g.nodes[ir.Start].beforeLoop
	return g
}

func (g *graph) isBackEdge(from, to ir.NodeID) bool {
	return g.nodes[to].order <= g.nodes[from].order
}

// termsOf lists the guards and the assigned values of both sides.
func termsOf(sides [2][]ir.Node) (terms []*term.Term) {
	for _, nodes := range sides {
		for _, node := range nodes {
			terms = node.AppendTerms(terms)
		}
	}
	return terms
}
