package equiv

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// layout is the claim's code as the search sees it, with one register for each variable.
//
// C keeps two 32-bit members of a struct in one 64-bit slot of the stack. As one number, the slot has
// no linear relation to anything. So a register of a loop whose parts are never read together is
// split into lanes, which follow the claim's own registers.
type layout struct {
	claim     *claim.Claim
	nodes     [2][]ir.Node
	registers []ir.Register
	lanes     []lane
	// tables are the rows of registers that are read at computed places.
	tables [][]ir.Reg
}

// lane is the place of an added register within one of the claim's.
type lane struct {
	reg ir.Reg
	low int
}

func newLayout(c *claim.Claim) *layout {
	return &layout{claim: c, nodes: c.Nodes, registers: slices.Clip(c.Registers)}
}

// home gives the place of a register among the claim's.
func (l *layout) home(reg ir.Reg) lane {
	if index := int(reg) - len(l.claim.Registers); index >= 0 {
		return l.lanes[index]
	}
	return lane{reg, 0}
}

func (l *layout) owner(reg ir.Reg) claim.Side { return l.claim.Owner(l.home(reg).reg) }

// toClaim gives a rewriter that puts a term in terms of the claim's registers.
func (l *layout) toClaim() *term.Rewriter {
	b := l.claim.Terms
	return &term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		if symbol.Op != term.OpReg {
			return symbol
		}
		home := l.home(ir.Reg(symbol.Value))
		return b.RegPart(int(home.reg), home.low+symbol.Low, symbol.Width)
	}}
}

// seams holds, by register, a bit for each place at which one lane ends and the next begins.
type seams map[ir.Reg]uint64

// byteSeams are the places between the bytes of a register.
const byteSeams = 0x0101010101010100

// inside marks the places strictly within a run of bits.
func inside(low, width int) uint64 { return term.Mask(width) << low &^ (1 << low) }

// findSeams gives the places at which some loop begins a read or writes beside bits that it keeps, and that
// no read or computed value spans.
func (l *layout) findSeams(side claim.Side, g *graph, futures []future) seams {
	found, spanned := seams{}, seams{}
	visit := func(t *term.Term, cyclic bool) {
		term.Walk(func(inner *term.Term) bool {
			reg, low, isRead := registerRead(inner)
			if isRead {
				spanned[reg] |= inside(low, inner.Width)
			}
			if isRead && cyclic {
				found[reg] |= 1 << low & byteSeams
			}
			return !isRead && inner.Contains(term.OpReg)
		}, t)
	}
	for _, id := range g.postorder {
		node, cyclic := &l.nodes[side][id], g.nodes[id].cyclic
		if node.Exit != nil {
			// The claim's own terms read these.
			for reg := range futures[id].uses.All() {
				spanned[reg] = ^uint64(0)
			}
		}
		for _, edge := range node.Edges {
			visit(edge.Guard, cyclic)
		}
		for _, assign := range node.Assigns {
			low := 0
			var kept, written uint64
			for _, part := range slices.Backward(assign.Value.Parts()) {
				reg, from, isRead := registerRead(part)
				isKept := isRead && reg == assign.Reg && from == low
				if !isKept && !part.IsConst() {
					spanned[assign.Reg] |= inside(low, part.Width)
					visit(part, cyclic)
				}
				if isKept {
					kept |= term.Mask(part.Width) << low
				} else {
					written |= term.Mask(part.Width) << low
				}
				low += part.Width
			}
			if cyclic {
				found[assign.Reg] |= (kept<<1&written | written<<1&kept) & byteSeams
			}
		}
	}
	for reg := range found {
		found[reg] &^= spanned[reg]
		if found[reg] == 0 {
			delete(found, reg)
		}
	}
	return found
}

// registerRead says which register t is, or is a slice of, and from which bit.
func registerRead(t *term.Term) (reg ir.Reg, low int, ok bool) {
	if t.Op == term.OpSlice {
		t, low = t.Args[0], t.Low
	}
	return ir.Reg(t.Value), low, t.Op == term.OpReg
}

// split gives lanes to the registers of a side that have seams, and reports whether any has.
func (l *layout) split(side claim.Side, g *graph, futures []future) bool {
	if !g.hasLoop {
		return false
	}
	found := l.findSeams(side, g, futures)
	if len(found) == 0 {
		return false
	}
	lanesOf := make([][]*term.Term, len(l.claim.Registers))
	for reg := range lanesOf {
		if places := found[ir.Reg(reg)]; places != 0 {
			lanesOf[reg] = l.addLanes(ir.Reg(reg), places)
		}
	}
	b := l.claim.Terms
	toLanes := &term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		if symbol.Op == term.OpReg && lanesOf[symbol.Value] != nil {
			return b.Concat(lanesOf[symbol.Value]...)
		}
		return symbol
	}}
	l.nodes[side] = slices.Clone(l.nodes[side])
	for id := range l.nodes[side] {
		l.rewrite(&l.nodes[side][id], toLanes, lanesOf)
	}
	return true
}

// addLanes adds a register for each part of reg, and gives their terms, the most significant first.
func (l *layout) addLanes(reg ir.Reg, places uint64) (lanes []*term.Term) {
	whole := l.registers[reg]
	for top := whole.Width; top > 0; {
		low := max(bits.Len64(places&term.Mask(top))-1, 0)
		lanes = append(lanes, l.claim.Terms.Reg(len(l.registers), top-low))
		l.registers = append(l.registers, ir.Register{Name: whole.Name, Width: top - low})
		l.lanes = append(l.lanes, lane{reg, low})
		top = low
	}
	return lanes
}

// rewrite makes a node read and assign lanes. It leaves the claim's slices as they are.
func (l *layout) rewrite(node *ir.Node, toLanes *term.Rewriter, lanesOf [][]*term.Term) {
	node.Edges = slices.Clone(node.Edges)
	for i, edge := range node.Edges {
		node.Edges[i].Guard = toLanes.Rewrite(edge.Guard)
	}
	var assigns []ir.Assign
	for _, assign := range node.Assigns {
		value := toLanes.Rewrite(assign.Value)
		if lanesOf[assign.Reg] == nil {
			assigns = append(assigns, ir.Assign{Reg: assign.Reg, Value: value})
		}
		for _, read := range lanesOf[assign.Reg] {
			reg := ir.Reg(read.Value)
			part := l.claim.Terms.Slice(value, l.home(reg).low, read.Width)
			if part != read {
				assigns = append(assigns, ir.Assign{Reg: reg, Value: part})
			}
		}
	}
	node.Assigns = assigns
}
