package holes

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxBarredVisits ends the walk in a spec with very many paths through its tags. One tag takes about ten.
const maxBarredVisits = 2000

// barred gives a condition under which a spec drops the viewer's frame for its tags alone, as a filter by VLAN id
// does. It follows each path for as long as the guards read nothing of the packet. A path that is left there counts
// as not dropped.
func barred(spec *ir.Automaton, v *viewer) *term.Term {
	b, visits := v.b, 0
	var dropsFrom func(id ir.NodeID, known []*term.Term) *term.Term
	dropsFrom = func(id ir.NodeID, known []*term.Term) *term.Term {
		node := &spec.Nodes[id]
		visits++
		if node.Exit != nil || visits > maxBarredVisits {
			return b.Bool(node.Exit != nil && node.Exit.Verdict == ir.Reject)
		}
		v.enter(known)
		after := slices.Clone(known)
		for _, assign := range node.Assigns {
			after[assign.Reg] = nil
			if value := v.view(assign.Value); isAboutTags(value) {
				after[assign.Reg] = value
			}
		}
		var guards []*term.Term
		for _, edge := range node.Edges {
			guards = append(guards, v.view(edge.Guard))
		}
		drops, isOpen := b.Bool(false), b.Bool(true)
		for i, guard := range guards {
			if !isAboutTags(guard) {
				break
			}
			if isTaken := b.And(isOpen, guard); !isTaken.IsZero() {
				drops = b.Or(drops, b.And(isTaken, dropsFrom(node.Edges[i].To, after)))
			}
			isOpen = b.And(isOpen, b.Not(guard))
		}
		return drops
	}
	defer v.enter(nil)
	return dropsFrom(ir.Start, zeroRegisters(spec, b))
}

// isAboutTags reports whether a term has one value for all frames that begin with the same tags. A case's tags are
// inputs, and value sets are unknown functions.
func isAboutTags(t *term.Term) bool {
	return !slices.ContainsFunc([]term.Op{term.OpByte, term.OpLength, term.OpReg, term.OpHavoc}, t.Contains)
}
