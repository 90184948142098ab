package flow

import (
	"maps"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// PropagateConstants replaces each register that has the same constant value on every entry to a
// region. The cursor is left alone: it becomes a pointer, which costs no more than the packet's start.
func (p *Program) PropagateConstants() {
	s := p.newSpecialiser()
	// A region's constants are those of the first jump seen, and later jumps can only remove some.
	constants := make([]environment, len(p.Regions))
	constants[0] = environment{}
	for again := true; again; {
		again = false
		for _, r := range p.Regions {
			s.enter(constants[r.Index], NewFacts(p.Terms))
			for _, jump := range r.Body.jumps() {
				arriving := s.arguments(jump)
				maps.DeleteFunc(arriving, func(register int, value *term.Term) bool {
					return !value.IsConst() || p.Registers[register] == p.Cursor
				})
				agreed := constants[jump.Target.Index]
				if agreed == nil {
					constants[jump.Target.Index] = arriving
					continue
				}
				before := len(agreed)
				keepAgreed(agreed, arriving)
				isBackEdge := jump.Target.Index <= r.Index
				again = again || isBackEdge && len(agreed) < before
			}
		}
	}
	for _, r := range p.Regions {
		r.Body = s.specialise(r.Body, constants[r.Index], NewFacts(p.Terms), true)
	}
	p.order()
	p.removeDeadArgs()
}

// keepAgreed forgets the constants that one more entry does not share.
func keepAgreed(agreed, arriving environment) {
	maps.DeleteFunc(agreed, func(register int, value *term.Term) bool { return arriving[register] != value })
}

// constantCells gives, for each region, the cells that hold the same constant on every entry. It gives none for
// the regions of a loop or after one.
func (p *Program) constantCells() []map[int]*term.Term {
	contents := make([]map[int]*term.Term, len(p.Regions))
	var visit func(*Block, environment)
	visit = func(b *Block, cells environment) {
		if len(b.Stores) > 0 {
			cells = maps.Clone(cells)
		}
		for _, store := range b.Stores {
			delete(cells, store.Cell)
			if store.Value.IsConst() && len(cells) < maxConstantCells {
				cells[store.Cell] = store.Value
			}
		}
		for _, c := range b.Cases {
			visit(c.Body, cells)
		}
		switch {
		case b.Exit != Jump:
		case contents[b.Target.Index] == nil:
			contents[b.Target.Index] = maps.Clone(cells)
		default:
			keepAgreed(contents[b.Target.Index], cells)
		}
	}
	for i, r := range p.Regions {
		if i == 0 || r.Loop != nil {
			contents[i] = environment{}
		}
		visit(r.Body, contents[i])
	}
	return contents
}

// maxConstantCells keeps that analysis in proportion to the spec, however large the record.
const maxConstantCells = 32
