package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// New turns each node of a spec's automaton into a region. Rejects for the reasons in reported are
// told apart; all others are alike.
func New(
	a *ir.Automaton, cells []record.Cell, maxFrame int, reported []string, live []object.LiveSet,
) (*Program, error) {
	if !a.Consumes() {
		return nil, errors.New("only a P4 spec can be compiled")
	}
	b := term.NewBuilder()
	p := &Program{Terms: b, MaxFrame: maxFrame, Live: live, reads: map[*term.Term][]int{}}
	p.Unsteady = map[*term.Term]bool{}
	for number, register := range a.Registers {
		p.Registers = append(p.Registers, b.Reg(number, register.Width))
	}
	p.Cursor = p.Registers[a.Cursor]

	var err error
	c := converter{p: p, source: a, reported: reported, follow: map[int][]int{}, regions: make([]Region, len(a.Nodes))}
	c.terms = b.Import(func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpInput, term.OpApply:
			if p.LiveSet(symbol) >= 0 {
				return symbol
			}
			err = fmt.Errorf("%s has no value; give it one with %s", symbol.Name, option.Set)
		case term.OpHavoc: // any value is right
		default:
			return symbol
		}
		return b.Const(0, symbol.Width)
	})
	entry := c.entry(cells)
	for id, node := range a.Nodes {
		if node.Exit != nil && node.Exit.Verdict != ir.Accept && node.Exit.Verdict != ir.Reject {
			return nil, diag.Limitf(node.Pos, "cannot compile this: %s", node.Exit.Reason)
		}
		c.regions[id].Label = node.Label
		c.regions[id].Body = c.convert(&node)
	}
	p.Regions = []*Region{entry}
	p.order()
	return p, err
}

// LiveSet gives the index in Live of the set whose predicate a symbol is, or -1.
func (p *Program) LiveSet(symbol *term.Term) int {
	return slices.IndexFunc(p.Live, func(set object.LiveSet) bool { return set.Symbol() == symbol.Name })
}

type converter struct {
	p        *Program
	source   *ir.Automaton
	terms    *term.Rewriter
	regions  []Region
	reported []string
	// follow lists the cells that depend on one register alone. They are stored whenever it is
	// assigned, so it need not be kept. The late cells are stored on accept.
	follow map[int][]int
	late   []Store
}

// entry zeroes the registers and stores the cells to match.
func (c *converter) entry(cells []record.Cell) *Region {
	p, start := c.p, &c.source.Nodes[ir.Start]
	body := &Block{Pos: start.Pos, Exit: Jump, Target: &c.regions[ir.Start], Args: map[int]*term.Term{}}
	for number, register := range p.Registers {
		body.Args[number] = p.Terms.Const(0, register.Width)
	}
	for i, cell := range cells {
		cell.Value = c.terms.Rewrite(cell.Value)
		p.Cells = append(p.Cells, cell)
		registers := p.registersIn(cell.Value)
		if len(registers) > 1 || cell.IsResult || cell.Value.Contains(term.OpByte) {
			c.late = append(c.late, Store{Cell: i, Value: cell.Value})
			continue
		}
		for _, register := range registers {
			c.follow[register] = append(c.follow[register], i)
		}
		body.Stores = append(body.Stores, Store{i, c.substitute(cell.Value, body.Args), start.Pos})
	}
	return &Region{Label: start.Label, Body: body}
}

// substitute replaces registers in a cell's value, which is only ever a few terms.
func (c *converter) substitute(t *term.Term, values map[int]*term.Term) *term.Term {
	if t.Op == term.OpReg {
		return values[int(t.Value)]
	}
	args := make([]*term.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = c.substitute(arg, values)
	}
	return c.p.Terms.Rebuild(t, args...)
}

// convert gives a node's stores, and a fork with one case for each edge.
func (c *converter) convert(node *ir.Node) *Block {
	block := &Block{Pos: node.Pos}
	if node.Exit != nil {
		if node.Exit.Verdict == ir.Accept {
			block.Exit = Accept
			block.Stores = slices.Clone(c.late)
		} else if i := slices.Index(c.reported, node.Exit.Reason); i >= 0 {
			block.Exit = Report + Exit(i)
		}
		return block
	}
	args := map[int]*term.Term{}
	for _, assign := range node.Assigns {
		args[int(assign.Reg)] = c.terms.Rewrite(assign.Value)
		for _, cell := range c.follow[int(assign.Reg)] {
			block.Stores = append(block.Stores, Store{cell, c.substitute(c.p.Cells[cell].Value, args), node.Pos})
		}
	}
	block.Exit = Fork
	for _, edge := range node.Edges {
		body := &Block{Pos: edge.Pos}
		exit := c.source.Nodes[edge.To].Exit
		isPlainReject := exit != nil && exit.Verdict != ir.Accept && !slices.Contains(c.reported, exit.Reason)
		if !isPlainReject {
			body.Exit, body.Target, body.Args = Jump, &c.regions[edge.To], args
		}
		block.Cases = append(block.Cases, Case{c.terms.Rewrite(edge.Guard), edge.Pos, body})
	}
	return block
}
