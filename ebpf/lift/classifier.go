package lift

import (
	"math"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Without direct-action, cls_bpf_classify takes any result but 0 and -1 for a class, so 2 drops nothing. An object
// does not say how it is attached. But one that has such a use returns other classes too, and those mean nothing
// under direct-action.

// directResults are those that cls_bpf_exec_opcode honours, and TC_ACT_PIPE, which programs use for "next".
var directResults = []uint64{0, tcShot, 3, 4, tcRedirect, lastAction, math.MaxUint32}

// lastAction is TC_ACT_TRAP.
const lastAction = 8

// mayReturnClass reports whether a program can be attached as a classifier, and may return a number that only makes
// sense as a class.
func (l *lifter) mayReturnClass(blocks []*block) bool {
	// The sections of tcx and netkit, which know no classes, give an attach type.
	if !l.doubts(Classes) || l.program.Type != ebpf.SchedCLS || l.program.AttachType != ebpf.AttachNone {
		return false
	}
	trace := resultTrace{b: l.b, sources: map[*block][]*block{}, seen: map[tracedTerm]bool{}}
	for _, b := range blocks {
		for _, e := range b.edges {
			trace.sources[e.to] = append(trace.sources[e.to], b)
		}
	}
	return slices.ContainsFunc(blocks, func(b *block) bool { return b.result != nil && trace.mayBeClass(b, b.result) })
}

// resultTrace follows a result back to where it is made.
type resultTrace struct {
	b        *term.Builder
	sources  map[*block][]*block
	seen     map[tracedTerm]bool
	rewrites int
}

// tracedTerm has 32 bits, and is over the registers at a block's entry.
type tracedTerm struct {
	at *block
	t  *term.Term
}

// maxRewrites ends the trace of a result that a loop computes, whose term grows at each turn. To hand a result on
// is no rewrite, and a choice among constants takes a few.
const maxRewrites = 1024

func (r *resultTrace) mayBeClass(at *block, t *term.Term) bool {
	if r.seen[tracedTerm{at, t}] || !r.canBeClass(t) {
		return false
	}
	r.seen[tracedTerm{at, t}] = true
	switch {
	case t.Op == term.OpIte:
		return r.mayBeClass(at, t.Args[1]) || r.mayBeClass(at, t.Args[2])
	case !t.Contains(term.OpReg), r.rewrites > maxRewrites:
		return true
	default:
		return slices.ContainsFunc(r.sources[at], func(from *block) bool { return r.mayBeClass(from, r.before(from, t)) })
	}
}

// canBeClass goes by the term alone. That is enough where a compiler shifts a condition to make 2 of it.
func (r *resultTrace) canBeClass(t *term.Term) bool {
	if t.IsConst() {
		return !slices.Contains(directResults, t.Value)
	}
	for n := range min(t.Max(), lastAction) + 1 {
		if !slices.Contains(directResults, n) && !r.b.Eq(t, r.b.Const(n, t.Width)).IsZero() {
			return true
		}
	}
	return t.Max() > lastAction
}

// before gives a term over the registers at a block's end as one over those at its entry.
func (r *resultTrace) before(b *block, t *term.Term) *term.Term {
	rewriter := term.Rewriter{Terms: r.b, Symbol: func(symbol *term.Term) *term.Term {
		isIt := func(assign ir.Assign) bool { return symbol.Op == term.OpReg && uint64(assign.Reg) == symbol.Value }
		if index := slices.IndexFunc(b.assigns, isIt); index >= 0 {
			return b.assigns[index].Value
		}
		return symbol
	}}
	earlier := rewriter.Rewrite(t)
	if earlier != t && !earlier.IsConst() {
		r.rewrites++
	}
	return earlier
}
