// Package order says in which order to run the nodes of a spec, so that its paths meet again.
package order

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/digraph"
)

// Groups gives each loop, and each node outside loops, before all that it leads to. Within a loop, a node comes
// before its successors except along the edges that begin a new turn.
func Groups(nodes []ir.Node) [][]ir.NodeID {
	roots, successors := []ir.NodeID{ir.Start}, func(id ir.NodeID) []ir.NodeID { return nodes[id].Targets() }
	finished := make([]int, len(nodes))
	for i, id := range digraph.Postorder(len(nodes), roots, successors) {
		finished[id] = i
	}
	groups := digraph.Components(len(nodes), roots, successors)
	slices.Reverse(groups)
	for _, group := range groups {
		slices.SortFunc(group, func(x, y ir.NodeID) int { return finished[y] - finished[x] })
	}
	return groups
}

// Ranks gives the number by which a clocked.Argument names each node.
func Ranks(nodes []ir.Node) []int {
	ranks := make([]int, len(nodes))
	for rank, id := range clocked.Ranked(nodes) {
		ranks[id] = rank
	}
	return ranks
}
