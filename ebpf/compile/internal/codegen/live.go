package codegen

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/valueset"
)

// findLists begins the program. Each live set's list is looked for here alone, so that a packet sees
// one list however often it consults the set.
func (p *path) findLists() {
	for _, set := range p.p.Live {
		list := p.lookUp(machine.Inst{
			Operation: machine.Operation{Op: machine.OpLookUp},
			Map:       set.Map,
			Key:       []machine.Operand{constant(0)},
		})
		p.guard(machine.Cond{Jump: asm.JNE, A: list})
		p.lists = append(p.lists, list)
	}
}

func (p *path) lookUp(inst machine.Inst) machine.Value {
	p.last++
	inst.Dst, inst.Pos = p.last, p.pos
	p.out.Insts = append(p.out.Insts, inst)
	return inst.Dst
}

// isListed gives the predicate of a live set, as 0 or 1.
func (p *path) isListed(predicate *term.Term) machine.Operand {
	index := p.p.LiveSet(predicate)
	inst := machine.Inst{Operation: machine.Operation{Op: machine.OpMember, A: p.lists[index]}}
	for _, word := range keyWords(p.terms, p.p.Live[index].Set, predicate.Args) {
		inst.Key = append(inst.Key, p.value(word))
	}
	found := p.lookUp(inst)
	p.seen[found] = flow.Range{Hi: 1}
	return operand(found)
}

// keyWords is valueset.Set.Key as little-endian words. A field that comes straight from the packet is
// then loaded as it lies, with no swap.
func keyWords(b *term.Builder, set valueset.Set, limbs []*term.Term) (words []*term.Term) {
	fields := make([]term.Wide, len(set.Fields))
	for i, field := range set.Fields {
		count := term.LimbCount(field.Width)
		fields[i], limbs = limbs[:count], limbs[count:]
	}
	var parts []*term.Term
	if set.IsTrie() {
		for _, value := range binary.LittleEndian.AppendUint32(nil, uint32(set.KeyBits())) {
			parts = append(parts, b.Const(uint64(value), 8))
		}
	}
	for _, i := range set.KeyOrder() {
		parts = append(parts, fields[i]...)
	}
	if padding := -set.KeyBits() & 7; padding > 0 {
		parts = append(parts, b.Const(0, padding))
	}
	key := b.Wide().SwapBytes(b.Wide().Join(parts...))
	words = slices.Clone(key)
	slices.Reverse(words)
	return words
}

// recordStores gives a block without the store that handOver makes.
func (p *path) recordStores(b *flow.Block) *flow.Block {
	trimmed := *b
	trimmed.Stores = slices.DeleteFunc(slices.Clone(b.Stores), p.isResult)
	return &trimmed
}

func (p *path) isResult(store flow.Store) bool { return p.p.Cells[store.Cell].IsResult }

// handOver ends an accepting block with the value for the epilogue, if there is one.
func (p *path) handOver(b *flow.Block) {
	if index := slices.IndexFunc(b.Stores, p.isResult); index >= 0 {
		operation := machine.Operation{Op: machine.OpResult, A: p.register(p.value(b.Stores[index].Value))}
		p.out.Insts = append(p.out.Insts, machine.Inst{Operation: operation, Pos: p.pos})
	}
}
