package p4

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// A select of more than wideSelect cases becomes a search tree. Each level costs the compiled code a
	// branch that cannot be predicted, which is worth some dozens of tests that can.
	wideSelect = 64
	// leafCases is where the tree ends. A proof takes steps for each pair of cases in one node.
	leafCases = 16
)

// splitWideSelects turns each long list of edges into a tree, by testing one bit of the key at a time.
// An edge is left out of a branch only if its guard demands the other value of that bit. The rest keep
// their order, so the first edge that holds is the same as before.
//
//	0x0800: a            bit 15? -- 1 -> 0x86dd: b, default: c
//	0x86dd: b     =>             \- 0 -> 0x0800: a, default: c
//	default: c
func (l *lowering) splitWideSelects() {
	for _, id := range l.reachable() {
		n := l.nodes[id]
		// A havoc would be another value in each node that reads it.
		isArbitrary := func(edge ir.Edge) bool { return edge.Guard.Contains(term.OpHavoc) }
		if len(n.Edges) <= wideSelect || len(n.Assigns) > 0 || slices.ContainsFunc(n.Edges, isArbitrary) {
			continue
		}
		// The checks of a lookahead come first, and stay in front of any test of its bits.
		checks := 0
		for n.Edges[checks].Guard.Contains(term.OpLength) {
			checks++
		}
		var cases []keyedEdge
		for _, edge := range n.Edges[checks:] {
			cases = append(cases, keyedEdge{edge, demandsOf(edge.Guard)})
		}
		n.Edges = slices.Clip(n.Edges[:checks])
		l.addTree(n, cases)
	}
}

// keyedEdge is an edge with some of the bits that its guard fixes.
type keyedEdge struct {
	ir.Edge
	demands []demand
}

// demand says that the bits of symbol under mask are those of value.
type demand struct {
	symbol      *term.Term
	mask, value uint64
}

// keyBit is one bit of a symbol.
type keyBit struct {
	symbol *term.Term
	index  int
}

// demandsOf may miss what a guard demands, but adds nothing to it.
func demandsOf(guard *term.Term) (demands []demand) {
	type interval struct{ least, most uint64 }
	var bounded []*term.Term
	intervals := map[*term.Term]interval{}
	narrow := func(t *term.Term, least, most uint64) {
		old, found := intervals[t]
		if !found {
			bounded, old = append(bounded, t), interval{0, term.Mask(t.Width)}
		}
		intervals[t] = interval{max(old.least, least), min(old.most, most)}
	}
	for _, conjunct := range guard.Conjuncts() {
		isNegated := conjunct.Op == term.OpNot
		if isNegated {
			conjunct = conjunct.Args[0]
		}
		isComparison := conjunct.Op == term.OpUle || conjunct.Op == term.OpEq && !isNegated
		switch {
		case conjunct.Op == term.OpSlice && isNegated:
			narrow(conjunct, 0, 0)
		case conjunct.Op == term.OpSlice:
			narrow(conjunct, 1, 1)
		case !isComparison || !conjunct.Args[1].IsConst():
		case conjunct.Op == term.OpEq:
			narrow(conjunct.Args[0], conjunct.Args[1].Value, conjunct.Args[1].Value)
		case isNegated:
			narrow(conjunct.Args[0], conjunct.Args[1].Value+1, term.Mask(term.MaxWidth))
		default:
			narrow(conjunct.Args[0], 0, conjunct.Args[1].Value)
		}
	}
	for _, t := range bounded {
		// All values of an interval share the bits above the highest in which its ends differ.
		within := intervals[t]
		free := term.Mask(bits.Len64(within.least ^ within.most))
		made := demand{t, term.Mask(t.Width) &^ free, within.least}
		if t.Op == term.OpSlice {
			made = demand{t.Args[0], made.mask << t.Low, made.value << t.Low}
		}
		demands = append(demands, made)
	}
	return demands
}

// allows reports whether the edge may be taken when a bit has this value.
func (e keyedEdge) allows(bit keyBit, value uint64) bool {
	return !slices.ContainsFunc(e.demands, func(d demand) bool {
		return d.symbol == bit.symbol && d.mask>>bit.index&1 == 1 && d.value>>bit.index&1 != value
	})
}

// addTree appends to a node the edges that choose among the cases.
func (l *lowering) addTree(n *node, cases []keyedEdge) {
	bit, helps := bestBit(cases)
	if !helps || !l.budget.spend(len(cases)) {
		for _, c := range cases {
			n.Edges = append(n.Edges, c.Edge)
		}
		return
	}
	guards := [2]*term.Term{l.terms.Not(l.terms.Slice(bit.symbol, bit.index, 1)), l.terms.Bool(true)}
	for value, guard := range guards {
		branch := &node{Node: ir.Node{Label: n.Label, Pos: n.Pos}}
		n.Edges = append(n.Edges, ir.Edge{Guard: guard, To: ir.NodeID(len(l.nodes)), Pos: n.Pos})
		l.nodes = append(l.nodes, branch)
		isExcluded := func(c keyedEdge) bool { return !c.allows(bit, uint64(value)) }
		l.addTree(branch, slices.DeleteFunc(slices.Clone(cases), isExcluded))
	}
}

// bestBit finds the bit that leaves the fewest cases in its larger branch. It helps if each branch loses
// a quarter of them, which keeps the tree shallow and the copies of cases few.
func bestBit(cases []keyedEdge) (best keyBit, helps bool) {
	if len(cases) <= leafCases {
		return best, false
	}
	var symbols []*term.Term
	// demanding counts, for each bit of a symbol, the cases that demand 0 and 1.
	demanding := map[*term.Term]*[term.MaxWidth][2]int{}
	for _, c := range cases {
		for _, d := range c.demands {
			counts := demanding[d.symbol]
			if counts == nil {
				counts = new([term.MaxWidth][2]int)
				symbols, demanding[d.symbol] = append(symbols, d.symbol), counts
			}
			for mask := d.mask; mask != 0; mask &= mask - 1 {
				index := bits.TrailingZeros64(mask)
				counts[index][d.value>>index&1]++
			}
		}
	}
	mostLost := 0
	for _, symbol := range symbols {
		for index, counts := range slices.Backward(demanding[symbol][:]) {
			if lost := min(counts[0], counts[1]); lost > mostLost {
				best, mostLost = keyBit{symbol, index}, lost
			}
		}
	}
	return best, 4*mostLost >= len(cases)
}
