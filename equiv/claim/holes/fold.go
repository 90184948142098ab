package holes

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
)

// folder copies a program for one Frame, and propagates the constants that the frame has. What a case cannot
// reach falls away, and where a program finds a field behind an added header, both runs get the same term.
//
// The invariant is that a run which enters a place has, in each register that the place knows, the value of that
// term. A place starts with what its first arrival knows, and forgets what a later one disagrees on. It is
// visited again whenever it forgets, so in the end its node was made from what holds for every arrival.
type folder struct {
	*viewer
	program *ir.Automaton
	shape   *shape
	places  map[placeKey]*place
	// sequences has the values of placeKey.writes, from 1 on.
	sequences map[write]int
	// all are in the order of their ids, and waiting in the order of compare.
	all, waiting []*place
}

// placeKey says which arrivals at a node stay apart. Any choice is sound.
type placeKey struct {
	node ir.NodeID
	// laps counts the turns of the loop that the node is in, and head is how far the frame's start has moved.
	laps int
	head uint64
	// writes numbers the sequence of nodes that have written to the packet, if the viewer asks for that.
	writes int
}

// write is one more node that writes to the packet, behind a sequence of such.
type write struct {
	before int
	node   ir.NodeID
}

type place struct {
	placeKey
	id ir.NodeID
	// known has a term without registers, or nil, for each register.
	known []*term.Term
	// sure holds on every arrival. Like known, it only shrinks.
	sure sure
	made ir.Node
}

const (
	// maxLaps unrolls the loops over tags and extension headers. Later turns share one copy.
	maxLaps = 12
	// maxKnownSize counts the terms of an offset or a length. Larger values gain little, and stay in registers.
	maxKnownSize = 16
	// maxPlaces stops the copying for each head and lap, in a program that has very many.
	maxPlaces = 1 << 15
	// maxSequences of writes cover a program that rewrites a few fields in a few ways. Further ones share a copy.
	maxSequences = 32
)

// shape orders a program's nodes so that each comes after those that lead to it, loops apart.
type shape struct {
	rank, component []int
	// head is the register of a frame's start, or -1.
	head int
}

func shapeOf(a *ir.Automaton) *shape {
	s := &shape{rank: make([]int, len(a.Nodes)), component: make([]int, len(a.Nodes)), head: -1}
	roots, targets := []ir.NodeID{ir.Start}, func(id ir.NodeID) []ir.NodeID { return a.Nodes[id].Targets() }
	for i, id := range digraph.Postorder(len(a.Nodes), roots, targets) {
		s.rank[id] = -i
	}
	for i, group := range digraph.Components(len(a.Nodes), roots, targets) {
		for _, id := range group {
			s.component[id] = -i
		}
	}
	if PacketView(a, ir.Byte) != nil {
		s.head = headRegister(a)
	}
	return s
}

// headRegister gives the one that says how far the frame's start has moved, or -1 if that never moves.
func headRegister(a *ir.Automaton) int {
	return slices.IndexFunc(a.Registers, func(r ir.Register) bool { return r.Name == lift.HeadRegister })
}

// foldFrame gives the places that a run on the viewer's frame can reach. The first is the start.
func foldFrame(program *ir.Automaton, v *viewer) []*place {
	f := &folder{viewer: v, program: program, shape: shapeOf(program), places: map[placeKey]*place{}}
	f.sequences = map[write]int{}
	f.arrive(placeKey{node: ir.Start}, zeroRegisters(program, v.b), nil)
	for len(f.waiting) > 0 {
		next := f.waiting[0]
		f.waiting = f.waiting[1:]
		f.visit(next)
	}
	v.enter(nil)
	return f.all
}

// zeroRegisters gives their values at the start of a run.
func zeroRegisters(program *ir.Automaton, b *term.Builder) (zeros []*term.Term) {
	for _, register := range program.Registers {
		zeros = append(zeros, b.Const(0, register.Width))
	}
	return zeros
}

func (f *folder) compare(x, y *place) int {
	s := f.shape
	return cmp.Or(s.component[x.node]-s.component[y.node], x.laps-y.laps, s.rank[x.node]-s.rank[y.node], int(x.id-y.id))
}

func (f *folder) arrive(key placeKey, known []*term.Term, met sure) ir.NodeID {
	p := f.places[key]
	isChanged := p == nil
	if p == nil {
		p = &place{placeKey: key, id: ir.NodeID(len(f.all)), known: slices.Clone(known), sure: met}
		f.places[key], f.all = p, append(f.all, p)
	}
	for reg, value := range p.known {
		if value != nil && value != known[reg] {
			p.known[reg], isChanged = nil, true
		}
	}
	if kept := p.sure.common(met); len(kept) < len(p.sure) {
		p.sure, isChanged = kept, true
	}
	if at, isWaiting := slices.BinarySearchFunc(f.waiting, p, f.compare); isChanged && !isWaiting {
		f.waiting = slices.Insert(f.waiting, at, p)
	}
	return p.id
}

func (f *folder) visit(p *place) {
	node := &f.program.Nodes[p.node]
	p.made = ir.Node{Label: node.Label, Pos: node.Pos}
	if node.Exit != nil {
		p.made.Exit = new(*node.Exit)
	}
	// An edge back to this very place may make it forget.
	f.enter(slices.Clone(p.known))
	after := slices.Clone(p.known)
	for _, assign := range node.Assigns {
		value := f.view(assign.Value)
		p.made.Assigns = append(p.made.Assigns, ir.Assign{Reg: assign.Reg, Value: value})
		after[assign.Reg] = nil
		if isWorthKnowing(value) {
			after[assign.Reg] = value
		}
	}
	met := p.sure
	for _, edge := range node.Edges {
		guard := met.settle(f.viewer, f.view(edge.Guard))
		if !guard.IsZero() {
			to := f.arrive(f.keyAfter(p, edge.To, after), after, met.with(f.viewer, guard))
			p.made.Edges = append(p.made.Edges, ir.Edge{Guard: guard, To: to, Pos: edge.Pos})
		}
		if guard.IsOnes() {
			break
		}
		met = met.with(f.viewer, f.b.Not(guard))
	}
}

// isWorthKnowing is true only of a term that has one value throughout a run.
func isWorthKnowing(t *term.Term) bool {
	if t.IsConst() || t.Contains(term.OpReg) || t.Contains(term.OpHavoc) || t.Contains(term.OpPut) {
		return t.IsConst()
	}
	size := 0
	term.Walk(func(*term.Term) bool {
		size++
		return size <= maxKnownSize
	}, t)
	return size <= maxKnownSize
}

func (f *folder) keyAfter(from *place, to ir.NodeID, known []*term.Term) placeKey {
	s, key := f.shape, placeKey{node: to}
	if len(f.all) > maxPlaces {
		return key
	}
	if s.component[to] == s.component[from.node] {
		key.laps = from.laps
		if s.rank[to] <= s.rank[from.node] {
			key.laps = min(from.laps+1, maxLaps)
		}
	}
	if f.hasLeftHead(known) {
		key.laps = maxLaps
	}
	if s.head >= 0 && known[s.head] != nil && known[s.head].IsConst() && key.laps < maxLaps {
		key.head = known[s.head].Value
	}
	if f.partsWrites {
		key.writes = f.writesAfter(from)
	}
	return key
}

// writesAfter keeps runs apart that have written to the packet at different nodes. Where such runs join, each byte of
// a header becomes a choice of its own, and a solver no longer sees the sums.
func (f *folder) writesAfter(p *place) int {
	isWrite := func(a ir.Assign) bool { return f.program.Registers[a.Reg].Name == lift.WrittenRegister }
	if !slices.ContainsFunc(f.program.Nodes[p.node].Assigns, isWrite) {
		return p.writes
	}
	next := write{p.writes, p.node}
	if f.sequences[next] == 0 && len(f.sequences) < maxSequences {
		f.sequences[next] = len(f.sequences) + 1
	}
	return f.sequences[next]
}

// hasLeftHead reports whether a spec's cursor is past all that the case fixes. Further copies of a loop gain nothing
// there, and would keep the two runs a turn apart.
func (f *folder) hasLeftHead(known []*term.Term) bool {
	if !f.program.Consumes() {
		return false
	}
	cursor := known[f.program.Cursor]
	return cursor == nil || !cursor.IsConst() || cursor.Value >= uint64(len(f.frame.head))
}
