package codegen

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// PeelTag gives a spec in which the cursor is a constant until it has passed the place of a VLAN tag.
// Each node gets a copy for every such cursor with which it is reached, and the original serves the rest.
func PeelTag(spec *ir.Automaton) *ir.Automaton {
	// The terms stay the spec's, since the record's cells are among them.
	a := new(*spec)
	a.Nodes = slices.Clone(a.Nodes)
	for id, node := range a.Nodes {
		a.Nodes[id].Edges = slices.Clone(node.Edges)
	}
	p := peeler{Automaton: a, cursor: a.Terms.Reg(int(a.Cursor), term.MaxWidth), copies: map[peeled]ir.NodeID{}}
	// The first node must become a copy, so its original moves.
	moved := p.add(a.Nodes[ir.Start])
	for _, node := range a.Nodes {
		for i, edge := range node.Edges {
			if edge.To == ir.Start {
				node.Edges[i].To = moved
			}
		}
	}
	first := p.at(moved, 0)
	a.Nodes[ir.Start] = a.Nodes[first]
	return a
}

type peeler struct {
	*ir.Automaton
	cursor *term.Term
	copies map[peeled]ir.NodeID
}

type peeled struct {
	node   ir.NodeID
	cursor uint64
}

func (p *peeler) add(node ir.Node) ir.NodeID {
	p.Nodes = append(p.Nodes, node)
	return ir.NodeID(len(p.Nodes) - 1)
}

// at gives the node to run in place of original when the cursor has a known value.
func (p *peeler) at(original ir.NodeID, cursor uint64) ir.NodeID {
	node := p.Nodes[original]
	if cursor >= tagEnd || node.Exit != nil {
		return original
	}
	if id, found := p.copies[peeled{original, cursor}]; found {
		return id
	}
	id := p.add(node)
	p.copies[peeled{original, cursor}] = id

	next := p.Terms.Const(cursor, term.MaxWidth)
	values := map[*term.Term]*term.Term{p.cursor: next}
	known := term.Rewriter{Terms: p.Terms, Symbol: func(symbol *term.Term) *term.Term {
		if value := values[symbol]; value != nil {
			return value
		}
		return symbol
	}}
	node.Assigns, node.Edges = slices.Clone(node.Assigns), slices.Clone(node.Edges)
	for i, assign := range node.Assigns {
		node.Assigns[i].Value = known.Rewrite(assign.Value)
		if assign.Reg == p.Cursor {
			next = node.Assigns[i].Value
		}
	}
	for i, edge := range node.Edges {
		node.Edges[i] = ir.Edge{Guard: known.Rewrite(edge.Guard), To: p.after(edge.To, cursor, next), Pos: edge.Pos}
	}
	p.Nodes[id] = node
	return id
}

// after gives the way to a node once the cursor has gone from a known value to next. If that varies, it
// tests for each value before the tag's end.
func (p *peeler) after(target ir.NodeID, from uint64, next *term.Term) ir.NodeID {
	if next.IsConst() {
		return p.at(target, next.Value)
	}
	node := p.Nodes[target]
	if node.Exit != nil {
		return target
	}
	choice := ir.Node{Label: node.Label, Pos: node.Pos}
	facts := flow.NewFacts(p.Terms)
	for cursor := from; cursor < tagEnd; cursor++ {
		value := p.Terms.Const(cursor, term.MaxWidth)
		if !facts.Simplify(p.Terms.Eq(next, value)).IsZero() {
			guard := p.Terms.Eq(p.cursor, value)
			choice.Edges = append(choice.Edges, ir.Edge{Guard: guard, To: p.at(target, cursor), Pos: node.Pos})
		}
	}
	choice.Edges = append(choice.Edges, ir.Edge{Guard: p.Terms.Bool(true), To: target, Pos: node.Pos})
	return p.add(choice)
}
