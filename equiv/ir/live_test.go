package ir_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/termtest"
)

func TestLivenessIsPrecise(t *testing.T) {
	b := term.NewBuilder()
	const high, low, both, count, unused, result = 0, 1, 40, 41, 100, 101
	always := b.Bool(true)
	nodes := []ir.Node{
		{
			Assigns: []ir.Assign{{Reg: both, Value: b.Concat(b.Reg(high, 8), b.Reg(low, 8))}},
			Edges:   []ir.Edge{{Guard: always, To: 1}},
		},
		{
			Assigns: []ir.Assign{
				{Reg: count, Value: b.AddConst(b.Reg(count, 8), 1)},
				{Reg: unused, Value: b.AddConst(b.Reg(unused, 8), 1)},
			},
			Edges: []ir.Edge{
				{Guard: b.Slice(b.Reg(count, 8), 2, 1), To: 1},
				{Guard: b.Slice(b.Reg(both, 16), 3, 1), To: 2},
				{Guard: always, To: 3},
			},
		},
		{Exit: &ir.Exit{Verdict: ir.Accept}},
		{Exit: &ir.Exit{Verdict: ir.Reject}},
	}
	analysis := ir.Liveness[ir.Bits]{Guard: 1, AtExit: func(verdict ir.Verdict, ask func(*term.Term, ir.Bits)) {
		if verdict == ir.Accept {
			ask(b.Reg(result, 8), 0xf0)
		}
	}}
	want := []map[ir.Reg]ir.Bits{
		{low: 8, count: 7, result: 0xf0},
		{both: 8, count: 7, result: 0xf0},
		{result: 0xf0},
		{},
	}
	for id, live := range analysis.Find(nodes, ir.LastFirst(nodes)) {
		if got := maps.Collect(live.All()); !maps.Equal(got, want[id]) {
			t.Errorf("node %d: live bits are %v, want %v", id, got, want[id])
		}
	}
}

// randomGraph has loops, and registers that lie in several chunks and pages.
type randomGraph struct {
	nodes  []ir.Node
	widths map[ir.Reg]int
	output *term.Term
}

func newRandomGraph(g *termtest.Generator) *randomGraph {
	const inner = 6
	b := term.NewBuilder()
	graph := &randomGraph{widths: map[ir.Reg]int{}}
	var registers []ir.Reg
	// Each input of the generator becomes a register.
	importer := b.Import(func(symbol *term.Term) *term.Term {
		if symbol.Op != term.OpInput {
			return symbol
		}
		reg := ir.Reg(11*len(registers) + 500*(len(registers)/4))
		registers = append(registers, reg)
		graph.widths[reg] = symbol.Width
		return b.Reg(int(reg), symbol.Width)
	})
	random := func(width int) *term.Term { return importer.Rewrite(g.Term(width, 2)) }
	target := func() ir.NodeID { return ir.NodeID(g.Rand.IntN(inner + 1)) }
	graph.output = random(g.Width())
	for range inner {
		node := ir.Node{Edges: []ir.Edge{{Guard: random(1), To: target()}, {Guard: b.Bool(true), To: target()}}}
		for _, reg := range registers {
			if g.Rand.IntN(3) == 0 {
				node.Assigns = append(node.Assigns, ir.Assign{Reg: reg, Value: random(graph.widths[reg])})
			}
		}
		graph.nodes = append(graph.nodes, node)
	}
	graph.nodes = append(graph.nodes, ir.Node{Exit: &ir.Exit{Verdict: ir.Accept}})
	return graph
}

// trace gives the nodes that a run passes, and then its output. It calls disturb on entry to each node.
func (r *randomGraph) trace(registers map[ir.Reg]uint64, disturb func(ir.NodeID)) (seen []uint64) {
	const maxSteps = 20
	for at := ir.Start; len(seen) < maxSteps; {
		disturb(at)
		before := maps.Clone(registers)
		eval := term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
			if symbol.Op == term.OpReg {
				return before[ir.Reg(symbol.Value)]
			}
			value := uint64(symbol.Op)
			for _, arg := range args {
				value = term.Mix(value, arg)
			}
			return value & term.Mask(symbol.Width)
		}}
		node := r.nodes[at]
		if node.Exit != nil {
			return append(seen, eval.Value(r.output))
		}
		for _, assign := range node.Assigns {
			registers[assign.Reg] = eval.Value(assign.Value)
		}
		taken := slices.IndexFunc(node.Edges, func(edge ir.Edge) bool { return eval.Value(edge.Guard) == 1 })
		at = node.Edges[taken].To
		seen = append(seen, uint64(at))
	}
	return seen
}

func TestDeadBitsChangeNoRun(t *testing.T) {
	for seed := range uint64(2000) {
		g := termtest.New(seed, []int{4, 8, 64}[seed%3])
		g.Reads = true
		graph := newRandomGraph(g)
		analysis := ir.Liveness[ir.Bits]{Guard: 1, AtExit: func(_ ir.Verdict, ask func(*term.Term, ir.Bits)) {
			ask(graph.output, ir.AllBits(graph.output))
		}}
		order := ir.LastFirst(graph.nodes)
		g.Rand.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		live := analysis.Find(graph.nodes, order)

		all := slices.Sorted(maps.Keys(graph.widths))
		registers := map[ir.Reg]uint64{}
		for _, reg := range all {
			registers[reg] = g.Value(graph.widths[reg])
		}
		want := graph.trace(maps.Clone(registers), func(ir.NodeID) {})
		got := graph.trace(registers, func(at ir.NodeID) {
			for _, reg := range all {
				dead := term.Mask(graph.widths[reg]) &^ uint64(live[at].Of(reg))
				registers[reg] ^= g.Rand.Uint64() & dead
			}
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: with dead bits changed the run is %v, not %v", seed, got, want)
		}
	}
}
