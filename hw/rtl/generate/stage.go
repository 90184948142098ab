package generate

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt"
)

const (
	// maxDepth is how many branches, or sums that are stored, may follow one another within a stage. It sets the
	// clock rate. One turn of a walk over options takes three: the kind, the bytes left, and whether any are.
	maxDepth = 3
	// maxTurns is the most stages of one loop. It is twice what the 40 bytes of TCP or IPv4 options can need, and
	// some to spare.
	maxTurns = 96
	// maxOffset keeps sums of offsets far from wrapping.
	maxOffset = 1 << 40
)

type planner struct {
	*Plan
	ctx      context.Context
	solver   smt.Solver
	residues term.Memo[residue]
	way
	// turns has, for the head of each loop, what was known at the start of each of its turns.
	turns map[ir.NodeID][]string
	// err is the first failure. endless is set if that is a loop without a bound.
	err     error
	endless *ir.Node

	// The rest belongs to the stage in hand.
	current *stage
	run     *clocked.Run
	tracks  map[ir.NodeID]track
	// parts has the arrivals at each node as they were before the run joined them.
	parts    map[ir.NodeID][]clocked.Arrival
	frontier *term.Term
}

func (p *planner) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *planner) plan() {
	b := p.terms
	first := clocked.NewRun(b, p.graph.nodes, p.graph.spec.Registers).At[ir.Start]
	p.start = &cut{state: b.Bool(true), frontier: b.Const(0, term.MaxWidth), facts: b.Bool(true)}
	p.start.places = []*place{{node: ir.Start, condition: first.Condition, registers: first.Registers,
		track: track{ahead: 1}}}
	p.turns = map[ir.NodeID][]string{}
	isRunning := func(at *place) bool { return p.graph.nodes[at.node].Exit == nil }
	for from := p.start; p.err == nil && (from == p.start || slices.ContainsFunc(from.places, isRunning)); from = p.end() {
		p.current = &stage{number: len(p.stages), from: from}
		p.stages = append(p.stages, p.current)
		p.begin(from)
		for _, id := range slices.Concat(p.graph.groups...) {
			if p.isReady(id) {
				p.step(id)
			}
		}
		p.current.to = p.cut()
	}
}

// begin puts the runs of a cut at their nodes, and starts the next turn of each loop that has finished one.
func (p *planner) begin(from *cut) {
	g := p.graph
	p.run, p.tracks, p.frontier = clocked.NewRun(p.terms, g.nodes, g.spec.Registers), map[ir.NodeID]track{}, from.frontier
	// The checker runs the spec itself, in which other exits may come first.
	p.run.Ends = g.ends
	zeros := p.run.At[ir.Start].Registers
	clear(p.run.At)
	p.parts = map[ir.NodeID][]clocked.Arrival{}
	for _, at := range from.places {
		registers := slices.Clone(zeros)
		for reg, value := range at.registers {
			if value != nil {
				registers[reg] = value
			}
		}
		p.run.At[at.node] = clocked.Arrival{Condition: at.condition, Registers: registers}
		p.parts[at.node] = []clocked.Arrival{p.run.At[at.node]}
		known := at.track
		known.before, known.depth, known.origins = known.ahead, 0, []ir.NodeID{at.node}
		if p.beginsNextTurn(at, from.places) {
			known.nextTurn = false
			p.countTurn(at)
		}
		p.tracks[at.node] = known
	}
}

// isReady reports whether the runs at a node go on within this stage. The first that wait always do.
func (p *planner) isReady(id ir.NodeID) bool {
	g := p.graph
	at, waits := p.run.At[id]
	if !waits || g.nodes[id].Exit != nil || p.tracks[id].nextTurn {
		return false
	}
	for other := range p.run.At {
		isNextTurn := p.tracks[other].nextTurn && g.group[other] == g.group[id]
		if g.feeds[other][id] && !isNextTurn {
			return false
		}
	}
	if len(p.current.nodes) == 0 {
		return true
	}
	if p.mixesChoices(id) {
		return false
	}
	// An offset must be known before the stage's bytes are. A test of the length stays with the bytes that it is for.
	offsets := offsetsIn(g.terms(id)...)
	onlyTests := len(g.nodes[id].Assigns) == 0 && g.nodes[id].Edges[0].Guard.Contains(term.OpLength)
	if targets := g.nodes[id].Targets(); onlyTests {
		offsets = append(offsets, offsetsIn(g.terms(targets[len(targets)-1])...)...)
	}
	// A cut within straight code would part a guard from the arithmetic that it keeps in bounds.
	mayCut := len(offsets) > 0 || g.branches(id) || g.joins[id]
	if depth := p.tracks[id].depth; mayCut && depth > 0 && depth+p.depthOf(id) > maxDepth {
		return false
	}
	now := p.run.Reading(at)
	return !slices.ContainsFunc(offsets, func(offset *term.Term) bool { return p.needsCut(id, now.Read(offset)) })
}

// needsCut reports whether an offset must wait for a cut, which gives the cursor a name and its true bounds. A
// difference that only a guard keeps from wrapping has a term that goes far beyond them.
func (p *planner) needsCut(id ir.NodeID, offset *term.Term) bool {
	if offset.Contains(term.OpByte) || offset.Contains(term.OpIte) {
		return true
	}
	base, distance := p.splitOffset(offset)
	// The places of a cut share the cursor's name, and it is rounded up to whole bits, which can double it.
	furthest := p.tracks[id].cursor.most
	for _, at := range p.current.from.places {
		furthest = max(furthest, at.cursor.most)
	}
	return max(base.Max(), distance) > 2*furthest+plainDistance
}

// splitOffset gives an offset as a constant distance from a term that is zero if all its symbols are.
func (p *planner) splitOffset(offset *term.Term) (base *term.Term, distance uint64) {
	distance = (&term.Evaluator{Symbol: func(*term.Term, []uint64) uint64 { return 0 }}).Value(offset)
	return p.terms.AddConst(offset, -int64(distance)), distance
}

// depthOf counts a branch, and arithmetic whose result is stored. A test that can only reject runs beside the rest.
func (p *planner) depthOf(id ir.NodeID) (depth int) {
	g := p.graph
	if g.branches(id) {
		depth++
	}
	now, computes := p.run.Reading(p.run.At[id]), false
	for _, assign := range g.nodes[id].Assigns {
		term.Walk(func(t *term.Term) bool {
			isArithmetic := t.Op == term.OpSum || t.Op == term.OpMul || t.Op == term.OpUDiv || t.Op == term.OpURem
			computes = computes || isArithmetic && assign.Reg != g.spec.Cursor && !now.Read(t).IsConst()
			return t.Op != term.OpByte
		}, assign.Value)
	}
	if computes {
		depth++
	}
	return depth
}

// step runs a node, and notes what it reads and what it needs of the frame's length.
func (p *planner) step(id ir.NodeID) {
	b, g, node := p.terms, p.graph, &p.graph.nodes[id]
	at, known := p.run.At[id], p.tracks[id]
	now := p.run.Reading(at)
	cursor := b.Reg(int(g.spec.Cursor), term.MaxWidth)
	known.depth += p.depthOf(id)
	p.noteReads(id, at, now, &known)

	advance, registers := b.Const(0, term.MaxWidth), slices.Clone(at.Registers)
	delete(p.tracks, id)
	delete(p.parts, id)
	for _, assign := range node.Assigns {
		registers[assign.Reg] = now.Read(assign.Value)
		p.refuseLength(node, assign.Value)
		if assign.Reg == g.spec.Cursor {
			advance = b.Sub(assign.Value, cursor)
		}
	}
	moves := p.distanceOf(now.Read(advance), at.Condition)
	after := known
	after.cursor, after.covered = known.cursor.plus(moves), less(known.covered, moves.most)
	after.ahead, after.before = less(known.ahead, moves.least), less(known.before, moves.least)
	if after.cursor.most > maxOffset || moves.most > maxOffset {
		p.fail(diag.Limitf(node.Pos, "%s can move too far into a frame for a pipeline; verify a bound on the length",
			node.Label))
	}
	passed := at.Condition
	for _, edge := range node.Edges {
		if length := lengthNeeded(b, edge.Guard); length != nil && g.doomed[edge.To] {
			beyond := p.distanceOf(now.Read(b.Sub(length, cursor)), passed)
			needed := check{passed, now.Read(length), known.cursor.plus(beyond)}
			if beyond.most > known.covered && needed.most > claim.MinFrame {
				p.current.checks, p.reach = append(p.current.checks, needed), max(p.reach, needed.most)
			}
			if left := now.Read(b.Sub(b.Sub(length, cursor), advance)); left.IsConst() && left.Value < maxOffset {
				after.covered = max(after.covered, left.Value)
			}
		} else {
			p.refuseLength(node, edge.Guard)
		}
		if taken := b.And(passed, now.Read(edge.Guard)); !taken.IsZero() {
			after.nextTurn = g.beginsTurn(id, edge.To)
			p.arrive(p.run.Place(edge.To), clocked.Arrival{Condition: taken, Registers: registers}, after)
		}
		passed = b.And(passed, b.Not(now.Read(edge.Guard)))
	}
	p.run.Step(id)
	p.current.nodes = append(p.current.nodes, id)
}

// less subtracts, and stops at zero.
func less(x, y uint64) uint64 { return x - min(x, y) }

func (p *planner) arrive(to ir.NodeID, part clocked.Arrival, arrived track) {
	p.parts[to] = append(p.parts[to], part)
	if earlier, waits := p.tracks[to]; waits {
		arrived = track{
			cursor:   arrived.cursor.or(earlier.cursor),
			ahead:    max(arrived.ahead, earlier.ahead),
			before:   max(arrived.before, earlier.before),
			covered:  min(arrived.covered, earlier.covered),
			origins:  slices.Compact(slices.Sorted(slices.Values(slices.Concat(arrived.origins, earlier.origins)))),
			depth:    max(arrived.depth, earlier.depth),
			nextTurn: arrived.nextTurn && earlier.nextTurn,
		}
	}
	p.tracks[to] = arrived
}

// lengthNeeded gives n if a guard says that the packet has fewer than n bytes, or else nil.
func lengthNeeded(b *term.Builder, guard *term.Term) *term.Term {
	var length *term.Term
	switch {
	case guard.Op == term.OpNot && guard.Args[0].Op == term.OpUle:
		length = b.ZeroExtend(guard.Args[0].Args[0], term.MaxWidth)
	case guard.Op == term.OpUle && guard.Args[1].IsConst():
		length = b.Const(guard.Args[1].Value+1, term.MaxWidth)
	}
	if length == nil || length.Contains(term.OpLength) || guard != b.Not(b.Has(length)) {
		return nil
	}
	return length
}

func (p *planner) refuseLength(node *ir.Node, t *term.Term) {
	if t.Contains(term.OpLength) {
		p.fail(diag.Limitf(node.Pos, "%s depends on the packet's length, which a stream tells only at its end; "+
			"use a length field, or let extract reject what is too short", node.Label))
	}
}

// noteReads adds a node's bytes to the stage's windows, and moves the frontier past them.
func (p *planner) noteReads(id ir.NodeID, at clocked.Arrival, now *clocked.Scope, known *track) {
	b, cursor := p.terms, p.terms.Reg(int(p.graph.spec.Cursor), term.MaxWidth)
	// furthest has, for each window, the node's last byte in it.
	furthest := map[*window]*capture{}
	reads := map[*window][]*capture{}
	ahead := uint64(0)
	for _, offset := range offsetsIn(p.graph.terms(id)...) {
		beyond := p.distanceOf(now.Read(b.Sub(offset, cursor)), at.Condition)
		w, read := p.capture(id, now.Read(offset))
		read.late = max(read.late, int((less(known.before, beyond.least+1)+p.bytes()-1)/p.bytes()))
		// The design takes the word of the base and the place within it apart, so each may be at its greatest.
		furthestBase := w.base.Max() | p.inWord(w.base).Max()
		p.reach = max(p.reach, furthestBase+read.distance+1+uint64(read.late)*p.bytes())
		ahead, reads[w] = max(ahead, beyond.most+1), append(reads[w], read)
		if furthest[w] == nil || read.distance > furthest[w].distance {
			furthest[w] = read
		}
	}
	for _, w := range p.current.windows {
		if furthest[w] == nil {
			continue
		}
		end, moves := furthest[w].offset, at.Condition
		guard := b.AddConst(now.Read(cursor), int64(known.covered))
		p.current.guards = append(p.current.guards,
			guarded{known.origins, at.Condition, b.Has(guard), w.base, furthest[w].distance, reads[w]})
		isPlainlyFurther := len(furthest) == 1 && b.Sub(end, now.Read(cursor)).IsConst() && ahead >= known.ahead
		if !isPlainlyFurther {
			moves = b.And(moves, b.Ule(p.frontier, end))
		}
		p.frontier = b.Ite(moves, end, p.frontier)
	}
	known.ahead = max(known.ahead, ahead)
}

// capture finds or adds the byte at an offset.
func (p *planner) capture(id ir.NodeID, offset *term.Term) (*window, *capture) {
	base, distance := p.splitOffset(offset)
	if node := &p.graph.nodes[id]; base.Contains(term.OpByte) || base.Max() > maxOffset || distance > maxOffset {
		p.fail(diag.Limitf(node.Pos, "%s reads at an offset that a pipeline cannot know in time", node.Label))
	}
	windows := &p.current.windows
	index := slices.IndexFunc(*windows, func(w *window) bool { return w.base == base })
	if index < 0 {
		index, *windows = len(*windows), append(*windows, &window{base: base})
	}
	w := (*windows)[index]
	at, found := slices.BinarySearchFunc(w.bytes, distance, func(c *capture, distance uint64) int {
		return int(c.distance) - int(distance)
	})
	if !found {
		w.bytes = slices.Insert(w.bytes, at, &capture{offset: offset, distance: distance})
	}
	return w, w.bytes[at]
}
