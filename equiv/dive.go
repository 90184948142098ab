package equiv

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// lapCost is more than the least that a new lap adds to a packet: a kind, a length and a hoisted check.
// So a follower that takes a byte a turn stays within the leader's lap for as long as it can.
const lapCost = 8

// longestFirst takes the path that needs the longest packet for its laps.
func longestFirst(x, y path) int {
	return cmp.Compare(y.shortest-lapCost*int64(y.laps), x.shortest-lapCost*int64(x.laps))
}

// mostLapsFirst takes the path that has made the most laps, and of those the shortest.
func mostLapsFirst(x, y path) int { return cmp.Or(y.laps-x.laps, cmp.Compare(x.shortest, y.shortest)) }

// descent is one way to dive.
type descent struct {
	order func(x, y path) int
	// chain is as in hunt.
	chain, steps int
}

var (
	// straightDown pins every length, so its steps are cheap. They have room for a hundred turns.
	straightDown = descent{mostLapsFirst, maxChained, 4000}
	// farOut leaves the lengths of some headers open, for a fault that needs a long one.
	farOut = descent{longestFirst, 8, 1200}
	// deepDescents have room for some hundreds of turns of both loops, and pin only what no solver gets through.
	deepDescents = []descent{{longestFirst, 32, 8000}, {mostLapsFirst, 32, 8000}}
)

// dive hunts for the search's suspects at the far ends of loops, where a hunt that takes the shortest
// packets first never gets. It follows only the paths that can still end as a suspect did, drops none
// as a repeat, and stops at the first packet.
func (p *problem) dive(chosen strategy, suspects []pair, found *findings, descents ...descent) {
	if !p.hasLoop() {
		return
	}
	for _, d := range descents {
		if !found.isEmpty() {
			return
		}
		chosen.steps, chosen.visits = d.steps, d.steps
		h := p.newHunt(chosen, found, false)
		h.pending.before, h.chain = d.order, d.chain
		h.isCursory = true
		h.aim = p.leadingTo(suspects)
		h.grow(h.zeroRegisters(), position{facts: h.domain})
		for found.isEmpty() && !h.over() && h.pending.Len() > 0 {
			next := h.pending.pop()
			h.laps = next.laps
			h.grow(next.registers, next.position)
		}
	}
}

// narrow gives the facts with which an optional hunt goes on from a cut. A path that no packet takes would draw it
// far down in vain, so this draws the conclusions that quick tests miss: a count of two bytes that is small
// and not zero has a low byte that is not zero.
func (h *hunt) narrow(facts *words.Facts) *words.Facts {
	facts = h.propagate(facts, func(facts *words.Facts, part *term.Term) bool {
		return h.implies(facts, part, words.Quick)
	})
	if len(h.longestOffset(facts)) > h.chain {
		return h.pinBytes(facts)
	}
	return facts
}

// leadingTo gives a test of whether each side can get from its node to its node in one of the targets.
func (p *problem) leadingTo(targets []pair) func(pair) bool {
	var leads [2][]ir.NodeID
	for side, nodes := range p.layout.nodes {
		sources := make([][]ir.NodeID, len(nodes))
		for id := range nodes {
			for _, to := range nodes[id].Targets() {
				sources[to] = append(sources[to], ir.NodeID(id))
			}
		}
		var ends []ir.NodeID
		for _, target := range targets {
			ends = append(ends, target[side])
		}
		leads[side] = digraph.Postorder(len(nodes), ends, func(id ir.NodeID) []ir.NodeID { return sources[id] })
	}
	return func(at pair) bool { return slices.Contains(leads[0], at[0]) && slices.Contains(leads[1], at[1]) }
}
