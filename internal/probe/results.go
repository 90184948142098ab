package probe

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// Script makes the calls of a helper give these results in turn, and the last from then on. The helper
// is no longer called, so it must be one that changes nothing, such as a clock.
func Script(
	collection *ebpf.CollectionSpec, program *ebpf.ProgramSpec, helper asm.BuiltinFunc, results []uint64,
) error {
	counter := Map + "_" + helper.String()
	collection.Maps[counter] = &ebpf.MapSpec{Name: Map, Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1}
	var choosing asm.Instructions
	for turn, result := range results {
		load := asm.LoadImm(asm.R0, int64(result), asm.DWord)
		skip := asm.Instruction{OpCode: asm.JLT.Op(asm.ImmSource), Dst: asm.R2, Constant: int64(turn), Offset: 2}
		if turn > 0 {
			choosing = append(choosing, skip)
		}
		choosing = append(choosing, load)
	}
	counting := asm.Instructions{
		asm.LoadMapValue(asm.R1, 0, 0).WithReference(counter),
		asm.LoadMem(asm.R2, asm.R1, 0, asm.DWord),
		asm.Mov.Reg(asm.R3, asm.R2),
		asm.Add.Imm(asm.R3, 1),
		asm.StoreMem(asm.R1, 0, asm.R3, asm.DWord),
	}
	return divert(program, callsOf(program, helper), append(counting, choosing...))
}
