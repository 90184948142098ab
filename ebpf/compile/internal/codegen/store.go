package codegen

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// padding owns the bytes of the record that belong to no cell.
const padding = -1

func owners(p *flow.Program, size int) []int {
	owners := slices.Repeat([]int{padding}, size)
	for i, cell := range p.Cells {
		for at := 0; at < cell.Size() && !cell.IsResult; at++ {
			owners[cell.Offset+at] = i
		}
	}
	return owners
}

// write is the first instruction of the cheapest way to store all that lies from some offset on.
type write struct {
	// value is nil if there is nothing to store at the offset.
	value *term.Term
	cost  int
}

// stores covers the bytes that a block stores with the cheapest sequence of writes. A write may
// span several cells, and may put zeros in padding and in cells that will be stored again.
func (p *path) stores(b *flow.Block) {
	if len(b.Stores) == 0 {
		return
	}
	stored := map[int]flow.Store{}
	for _, store := range b.Stores {
		stored[store.Cell] = store
	}
	last := p.p.Cells[b.Stores[len(b.Stores)-1].Cell]
	from, to := p.p.Cells[b.Stores[0].Cell].Offset, last.Offset+last.Size()
	plan := p.planWrites(b, stored, from, to)
	for at := from; at < to; {
		value := plan[at-from].value
		if value == nil {
			at++
			continue
		}
		if pos := stored[p.owners[at]].Pos; pos.Line > 0 {
			p.pos = pos
		}
		source := p.value(value)
		if isWide(source) && value.Width == term.MaxWidth {
			source = operand(p.register(source))
		}
		size := value.Width / 8
		operation := machine.Operation{Op: machine.OpStore, A: machine.Record, Offset: at, Size: size, B: source}
		p.out.Insts = append(p.out.Insts, machine.Inst{Operation: operation, Pos: p.pos})
		at += size
	}
}

// storeCost is what a store counts among other instructions: a processor does fewer of them in a cycle.
const storeCost = 2

// planWrites gives the best write at each offset from from up to to. It works backwards, so the best
// way to store all that follows a write is known by the time that write is tried.
func (g *generator) planWrites(b *flow.Block, stored map[int]flow.Store, from, to int) []write {
	// The last write may reach up to eight bytes past the end, where nothing is left to pay.
	plan := make([]write, to-from+8)
	for at := to - 1; at >= from; at-- {
		best := &plan[at-from]
		if _, wanted := stored[g.owners[at]]; !wanted {
			best.cost = plan[at-from+1].cost
			continue
		}
		best.cost = math.MaxInt
		for _, size := range []int{1, 2, 4, 8} {
			value := g.contents(b, stored, at, size)
			if value == nil {
				break
			}
			cost := g.cost(value)
			if other := g.swapped(value); other != nil {
				cost = g.cost(other) + 1
			}
			cost += storeCost + plan[at-from+size].cost
			if cost < best.cost {
				*best = write{value, cost}
			}
		}
	}
	return plan
}

// contents gives what to write to size bytes of the record, or nil if one of them must be left alone.
func (g *generator) contents(b *flow.Block, stored map[int]flow.Store, from, size int) *term.Term {
	if from+size > len(g.owners) {
		return nil
	}
	var parts []*term.Term
	for at := from; at < from+size; at += parts[len(parts)-1].Width / 8 {
		owner := g.owners[at]
		store, wanted := stored[owner]
		switch {
		case wanted:
			cell := g.p.Cells[owner]
			end := min(from+size, cell.Offset+cell.Size())
			parts = append(parts, g.terms.Slice(store.Value, 8*(at-cell.Offset), 8*(end-at)))
		case owner == padding || b.Dead.Has(owner):
			parts = append(parts, g.terms.Const(0, 8))
		default:
			return nil
		}
	}
	slices.Reverse(parts)
	return g.terms.Concat(parts...)
}
