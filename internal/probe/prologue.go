package probe

import (
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// prepend adds a prologue, which arranges what a test run has no option for. It finds the context in r1 and r6.
func prepend(program *ebpf.ProgramSpec, body ...asm.Instruction) {
	code := slices.Clone(program.Instructions)
	// The function's name and type move to its new first instruction. All else stays with the old one.
	first := asm.Mov.Reg(asm.R6, asm.R1).WithSymbol(code[0].Symbol()).WithSource(code[0].Source())
	if function := btf.FuncMetadata(&code[0]); function != nil {
		first, code[0] = btf.WithFuncMetadata(first, function), btf.WithFuncMetadata(code[0], nil)
	}
	code[0] = code[0].WithSymbol("")
	last := asm.Mov.Reg(asm.R1, asm.R6)
	program.Instructions = slices.Concat(asm.Instructions{first}, body, asm.Instructions{last}, code)
}

// Tag gives a TC program's packet a VLAN tag in its context. The arguments are as the context has them.
func Tag(program *ebpf.ProgramSpec, protocol, tci uint16) {
	prepend(program, asm.Mov.Imm(asm.R2, int32(protocol)), asm.Mov.Imm(asm.R3, int32(tci)), asm.FnSkbVlanPush.Call())
}

// PaintHeadroom puts bytes in front of an XDP program's frame, at offsets below zero.
func PaintHeadroom(program *ebpf.ProgramSpec, bytes map[int16]byte) {
	const dataAt, dataEndAt = 0, 4
	offsets := slices.Sorted(maps.Keys(bytes))
	depth := -offsets[0]
	move := func(delta int16) asm.Instructions {
		return asm.Instructions{asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Imm(asm.R2, int32(delta)), asm.FnXdpAdjustHead.Call()}
	}
	painting := asm.Instructions{
		asm.LoadMem(asm.R2, asm.R6, dataAt, asm.Word),
		asm.LoadMem(asm.R3, asm.R6, dataEndAt, asm.Word),
		asm.Mov.Reg(asm.R4, asm.R2),
		asm.Add.Imm(asm.R4, int32(depth)),
		{OpCode: asm.JGT.Op(asm.RegSource), Dst: asm.R4, Src: asm.R3, Offset: int16(len(offsets))},
	}
	for _, offset := range offsets {
		painting = append(painting, asm.StoreImm(asm.R2, depth+offset, int64(bytes[offset]), asm.Byte))
	}
	prepend(program, slices.Concat(move(-depth), painting, move(depth))...)
}

// PaintStack puts words into the stack of a program's main function, at offsets below zero.
func PaintStack(program *ebpf.ProgramSpec, words map[int16]uint64) {
	var painting asm.Instructions
	for _, offset := range slices.Sorted(maps.Keys(words)) {
		load := asm.LoadImm(asm.R2, int64(words[offset]), asm.DWord)
		painting = append(painting, load, asm.StoreMem(asm.RFP, offset, asm.R2, asm.DWord))
	}
	prepend(program, painting...)
}
