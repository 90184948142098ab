package prove

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl/internal/order"
)

// maxTurns is how often a loop of the spec is unrolled. It covers a walk over options byte by byte. Runs that go
// on for longer make the claim undecided, unless no frame that the claim covers has one.
const maxTurns = 80

// runSpec runs the spec to its end in one leg, each node after all that lead to it.
func (s *search) runSpec() (clocked.Leg, *term.Term) {
	nodes := s.claim.Nodes[s.claim.Design.Side.Other()]
	run, ranks := clocked.NewRun(s.terms, nodes, s.claim.Registers), order.Ranks(nodes)
	var leg clocked.Leg
	canGoOn := func(id ir.NodeID) bool {
		at, waits := run.At[id]
		return waits && s.solve(s.claim.Domain, at.Condition) != nil
	}
	for _, group := range order.Groups(nodes) {
		for turn := 0; turn == 0 || turn < maxTurns && slices.ContainsFunc(group, canGoOn); turn++ {
			for _, id := range group {
				if _, waits := run.At[id]; waits && nodes[id].Exit == nil {
					run.Step(id)
					leg.Nodes = append(leg.Nodes, ranks[id])
				}
			}
			if nodes[group[0]].Exit != nil {
				break
			}
		}
	}
	return leg, clocked.Correct(s.claim, run)
}
