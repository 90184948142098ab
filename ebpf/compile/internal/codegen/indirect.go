package codegen

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// tagEnd is the first byte behind a VLAN tag.
const tagEnd = machine.TagOffset + machine.TagSize

// fetch is a load by the helper of size bytes, start bytes past a base.
//
// For a Tagged frame, offsets are those on the wire, and the kernel's buffers lack the tag. Only a
// constant offset can lie before the tag's end: see PeelTag.
func (p *path) fetch(b base, start int64, size int) machine.Operand {
	operation := machine.Operation{Op: machine.OpFetch, Offset: int(start), Size: size}
	isConstant := len(b.offset.Addends) == 0
	if !isConstant {
		operation.A, operation.Offset = b.pointer, int(start-b.bias)
	}
	switch {
	case p.Reader != machine.Tagged:
	case !isConstant || start >= tagEnd:
		operation.Offset -= machine.TagSize
	case start+int64(size) <= machine.TagOffset:
	case size == 1:
		return p.field(p.tag(), 8*int(start-machine.TagOffset), 8, 8*machine.TagSize)
	default:
		half := size / 2
		high := p.arith(asm.LSh, p.fetch(b, start+int64(half), half), amount(8*half))
		return p.arith(asm.Or, high, p.fetch(b, start, half))
	}
	return p.emit(operation, flow.Range{Hi: term.Mask(8 * size)})
}

// tag gives what a load of the VLAN tag's four bytes would. The kernel keeps the type in network
// order, and the rest in the host's.
func (p *path) tag() machine.Operand {
	field := func(offset int) machine.Operand {
		return p.emit(machine.Operation{Op: machine.OpContext, Offset: offset}, anything)
	}
	control := p.arith(asm.LSh, p.swap(field(machine.SKBTagControl), 2), amount(16))
	return p.arith(asm.Or, control, field(machine.SKBTagType))
}

// markTurn leaves a loop's counter in a register that helpers keep. Around a helper the counter itself is on
// the stack, and the verifier takes a loop for endless if no register tells two turns apart.
func (p *path) markTurn(counter machine.Operand) {
	if p.Reader != machine.Direct {
		mark := machine.Operation{Op: machine.OpMark, A: p.register(counter)}
		p.out.Insts = append(p.out.Insts, machine.Inst{Operation: mark, Pos: p.pos})
	}
}
