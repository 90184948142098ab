// Package p4 lowers a typed P4 parser to an automaton.
//
// Lowering has three stages. The variables are laid out as registers, and the states are executed
// symbolically into a draft graph, once for each bit phase and each choice of next indices that
// can still matter. Constants are then propagated, which removes the bookkeeping for invalid and
// unset values wherever it cannot matter. Last, all that is dead is dropped.
package p4

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

const (
	// maxNodes bounds the copies of states made for bit phases and next indices. The largest real
	// parsers need about a thousand nodes.
	maxNodes = 1 << 17
	// maxWork bounds the registers, assignments, operations and live ranges of one lowering, and
	// so its memory, to some hundreds of megabytes.
	maxWork = 1 << 23
)

// Unspecified says what reading an invalid header or an unset value gives.
type Unspecified int

const (
	Any   Unspecified = iota // a new arbitrary value at each read, as the P4 standard has it
	Stale                    // what was last written, and before that an arbitrary start value
	Zero                     // what was last written, and before that zero
)

var unspecifiedNames = []string{"any", "stale", "zero"}

func (u Unspecified) String() string { return unspecifiedNames[u] }

// ParseUnspecified is the inverse of Unspecified.String.
func ParseUnspecified(name string) (Unspecified, error) {
	index := slices.Index(unspecifiedNames, name)
	if index < 0 {
		return Any, fmt.Errorf("%q is no reading of unspecified values: choose any, stale or zero", name)
	}
	return Unspecified(index), nil
}

// Options says how to lower a parser. The zero value works.
type Options struct {
	Unspecified Unspecified
	// Settings fixes architecture inputs and the contents of value sets.
	Settings types.Settings
	// OpenInputs leaves whatever Settings does not fix unknown. Otherwise it is zero or empty.
	OpenInputs bool
	// OpenSets names value sets that are unknown even without OpenInputs.
	OpenSets []string
}

// LeavesOpen reports whether a value set is unknown if Settings does not fix it.
func (o Options) LeavesOpen(set string) bool { return o.OpenInputs || slices.Contains(o.OpenSets, set) }

// Lower gives the automaton of a parser. A loop that makes no progress is a *diag.Error, and a
// parser too large to lower a *diag.LimitError. A statement that has no meaning here becomes an
// exit whose verdict is ir.Unmodelled.
func Lower(program *types.Program, options Options) (*ir.Automaton, error) {
	l := &lowering{
		program: program,
		options: options,
		terms:   term.NewBuilder(),
		budget:  &budget{pos: program.Pos},
		ids:     map[nodeKey]ir.NodeID{},
		exits:   map[exitKey]ir.NodeID{},
	}
	passes := []func(){
		l.linkPoints,
		l.layOut,
		l.findLiveStacks,
		l.execute,
		l.dropDeadAssigns, // also finds the live registers, which are all that propagate follows
		l.propagate,
		l.dropDeadAssigns, // constants leave more that nothing reads
		l.refuseIdleLoops,
		l.splitWideSelects,
	}
	for _, pass := range passes {
		pass()
		if l.budget.err != nil {
			return nil, l.budget.err
		}
	}
	return l.finish(), nil
}

// lowering is what the passes share.
type lowering struct {
	program *types.Program
	options Options
	terms   *term.Builder
	budget  *budget

	points  []*point
	entries []*point // by State.Index

	registers []register
	vars      []*place // by Var.Index
	stacks    []*place
	masked    map[int]bool // the widths of the scalars that can be partly set
	// summed has the widths of the varbits that a checksum reads.
	summed map[int]bool

	nodes  []*node
	havocs []ir.Havoc
	// ids and exits let paths that go on alike share their nodes.
	ids   map[nodeKey]ir.NodeID
	exits map[exitKey]ir.NodeID
	// queue holds the walkers whose first node has an id but no contents yet.
	queue []*walker
}

// node is a node of the draft. Its assignments are sorted by register.
type node struct {
	ir.Node
	// opensState keeps even an empty node, so that paths name every state passed.
	opensState bool
	// live holds the working registers whose values on entry can matter.
	live registerSet
}

// budget holds the first error of a lowering. Passes stop early once it is set.
type budget struct {
	pos   diag.Pos
	spent int
	err   error
}

func (b *budget) fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// spend counts work, and reports whether to go on.
func (b *budget) spend(amount int) bool {
	b.spent += amount
	if b.spent > maxWork && b.err == nil {
		b.err = diag.Limitf(b.pos, "too large to lower: the limit is %d registers, assignments and operations", maxWork)
	}
	return b.err == nil
}
