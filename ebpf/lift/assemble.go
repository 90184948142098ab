package lift

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// assemble makes the automaton of the blocks.
func (l *lifter) assemble(blocks []*block) *ir.Automaton {
	a := &ir.Automaton{
		Name:    l.object.Name,
		Traits:  ir.Traits{Framed: true, Acts: true, Record: true, Instructions: true},
		Terms:   term.NewBuilder(),
		Cursor:  ir.NoCursor,
		Outputs: l.outputs(),
		Effects: l.effectsOf(blocks),
		Sources: []ir.Source{{Name: l.object.Name, Data: l.object.Data}},
	}
	a.Sent = l.sent(a.Effects)
	if l.deployed {
		a.Outputs = append(a.Outputs, l.deployedFacts())
	}
	l.dropDeadAssignments(blocks, a)
	if !l.everyBlock {
		skipEmpty(blocks)
	}
	blocks = reachable(blocks[0])

	a.Nodes = make([]ir.Node, len(blocks))
	register, copyTerm := l.renumber(a, blocks)
	ids := map[*block]ir.NodeID{}
	for id, b := range blocks {
		ids[b] = ir.NodeID(id)
	}
	nodeAt := func(pc int) ir.Node {
		return ir.Node{Label: fmt.Sprintf("instruction %d", l.code[pc].Number), Pos: l.code[pc].Pos}
	}
	exits := map[edge]ir.NodeID{}
	for id, b := range blocks {
		node := nodeAt(max(b.pc, 0))
		if b.pc == prologue {
			node.Label = "entry"
		}
		for _, assign := range b.assigns {
			node.Assigns = append(node.Assigns, ir.Assign{Reg: register(int(assign.Reg)), Value: copyTerm(assign.Value)})
		}
		for _, e := range b.edges {
			to := ids[e.to]
			if key := (edge{pc: e.pc, exit: e.exit}); e.to == nil {
				if exits[key] == ir.Start {
					exit := nodeAt(e.pc)
					exit.Exit, exits[key] = &key.exit, ir.NodeID(len(a.Nodes))
					a.Nodes = append(a.Nodes, exit)
				}
				to = exits[key]
			}
			node.Edges = append(node.Edges, ir.Edge{Guard: copyTerm(e.guard), To: to, Pos: l.code[e.pc].Pos})
		}
		a.Nodes[id] = node
	}
	for t := range a.ExitTerms {
		*t = copyTerm(*t)
	}
	// These come last, so that they have no say in how registers are numbered.
	for id, b := range blocks {
		a.Nodes[id].Writes = copyWrites(b.writes, copyTerm)
	}
	return a
}

func copyWrites(writes []ir.Write, copyTerm func(*term.Term) *term.Term) (copies []ir.Write) {
	for _, write := range writes {
		write.Count, write.Address = copyTerm(write.Count), slices.Clone(write.Address)
		for i, word := range write.Address {
			write.Address[i] = copyTerm(word)
		}
		copies = append(copies, write)
	}
	return copies
}

// renumber copies terms into a, giving it only the registers and havoc sites that they use. A register
// that is never assigned anything else is zero, so the memory of a map that is only read goes away.
func (l *lifter) renumber(
	a *ir.Automaton, blocks []*block,
) (register func(int) ir.Reg, copyTerm func(*term.Term) *term.Term) {
	changes := map[ir.Reg]bool{}
	for _, b := range blocks {
		for _, assign := range b.assigns {
			changes[assign.Reg] = changes[assign.Reg] || !assign.Value.IsZero()
		}
	}
	for _, b := range blocks {
		b.assigns = slices.DeleteFunc(b.assigns, func(assign ir.Assign) bool { return !changes[assign.Reg] })
	}
	registers, sites := map[int]ir.Reg{}, map[uint64]int{}
	register = func(old int) ir.Reg {
		if _, found := registers[old]; !found {
			registers[old] = ir.Reg(len(a.Registers))
			a.Registers = append(a.Registers, l.registers[old])
		}
		return registers[old]
	}
	return register, a.Terms.Import(func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			if !changes[ir.Reg(symbol.Value)] {
				return a.Terms.Const(0, wordBits)
			}
			return a.Terms.Reg(int(register(int(symbol.Value))), wordBits)
		case term.OpHavoc:
			if _, found := sites[symbol.Value]; !found {
				sites[symbol.Value] = len(a.Havocs)
				a.Havocs = append(a.Havocs, l.havocs[symbol.Value])
			}
			return a.Terms.Havoc(sites[symbol.Value], 0, symbol.Width)
		default:
			return symbol
		}
	}).Rewrite
}

func (l *lifter) outputs() []ir.Output {
	if l.layout == nil {
		return nil
	}
	cell := l.keyCell
	if l.record != nil {
		cell = func(index int) location { return l.recordRegion().cells[index] }
	}
	var outputs []ir.Output
	for _, member := range l.layout.Members {
		// bit gives a bit of the member, counting from the least significant.
		bit := func(n int) *term.Term {
			at := 8*member.Offset + member.Shift + n
			if member.Kind == object.Bytes {
				at = 8*(member.Offset+member.Size-1-n/8) + n%8
			}
			return l.b.Slice(l.b.Reg(int(cell(at/wordBits)), wordBits), at%wordBits, 1)
		}
		output := ir.Output{Path: member.Path, Width: member.Width}
		if member.Kind == object.Signed {
			output.Kind = ir.Signed
		}
		for low := (member.Width - 1) / wordBits * wordBits; low >= 0; low -= wordBits {
			var bits []*term.Term
			for n := min(low+wordBits, member.Width) - 1; n >= low; n-- {
				bits = append(bits, bit(n))
			}
			output.Value = append(output.Value, l.b.Concat(bits...))
		}
		outputs = append(outputs, output)
	}
	return outputs
}

// dropDeadAssignments removes the assignments that reach neither a guard nor a term of ending.
func (l *lifter) dropDeadAssignments(blocks []*block, ending *ir.Automaton) {
	// The analysis sees the blocks as nodes, followed by one exit for each verdict.
	ids := map[*block]ir.NodeID{}
	for id, b := range blocks {
		ids[b] = ir.NodeID(id)
	}
	nodes := make([]ir.Node, len(blocks))
	for id, b := range blocks {
		nodes[id].Assigns = b.assigns
		for _, e := range b.edges {
			to := ids[e.to]
			if e.to == nil {
				to = ir.NodeID(len(blocks) + int(e.exit.Verdict))
			}
			nodes[id].Edges = append(nodes[id].Edges, ir.Edge{Guard: e.guard, To: to})
		}
	}
	for verdict := range ir.Accept + 1 {
		nodes = append(nodes, ir.Node{Exit: &ir.Exit{Verdict: verdict}})
	}
	analysis := ir.Liveness[ir.Bits]{Guard: 1, AtExit: func(verdict ir.Verdict, ask func(*term.Term, ir.Bits)) {
		if verdict < ir.Reject {
			return
		}
		for t := range ending.ExitTerms {
			ask(*t, ir.AllBits(*t))
		}
	}}
	live := analysis.Find(nodes, ir.LastFirst(nodes))
	for id, b := range blocks {
		b.assigns = slices.DeleteFunc(b.assigns, func(assign ir.Assign) bool {
			return ir.LiveAfter(live, &nodes[id], assign.Reg) == 0
		})
	}
}

// skipEmpty leads edges past blocks that do nothing. A few hops are enough, and end an empty loop.
func skipEmpty(blocks []*block) {
	const maxHops = 8
	for _, b := range blocks {
		for i := range b.edges {
			e := &b.edges[i]
			for hops := 0; hops < maxHops && e.to != nil && len(e.to.assigns) == 0 && len(e.to.edges) == 1; hops++ {
				next := e.to.edges[0]
				e.to, e.exit = next.to, next.exit
				if next.to == nil {
					e.pc = next.pc
				}
			}
		}
	}
}
