package machine

import (
	"slices"

	"github.com/cilium/ebpf/asm"
)

// binary makes an instruction whose second operand is a register or a constant.
func (a *allocator) binary(op asm.OpCode, first place, second Operand) asm.Instruction {
	dst := first.register()
	if second.Value == Immediate {
		return asm.Instruction{OpCode: op.SetSource(asm.ImmSource), Dst: dst, Constant: int64(int32(second.Imm))}
	}
	return asm.Instruction{OpCode: op.SetSource(asm.RegSource), Dst: dst, Src: a.places[second.Value].register()}
}

func (a *allocator) store(base asm.Register, offset int16, source Operand, size asm.Size) asm.Instruction {
	if source.Value != Immediate {
		return asm.StoreMem(base, offset, a.places[source.Value].register(), size)
	}
	// asm.StoreImm refuses eight bytes, for which the kernel extends the constant's sign.
	return asm.Instruction{OpCode: asm.StoreImmOp(size), Dst: base, Offset: offset, Constant: int64(int32(source.Imm))}
}

var sizes = map[int]asm.Size{1: asm.Byte, 2: asm.Half, 4: asm.Word, 8: asm.DWord}

// instruction emits inst, which is the last to read the values in dying.
func (a *allocator) instruction(inst *Inst, dying []Value) {
	if inst.Key != nil {
		a.lookUp(inst, dying)
		return
	}
	if inst.Op == OpFetch || inst.Op == OpMeasure || inst.Op == OpLoop {
		a.call(inst, dying)
		return
	}
	reads := inst.reads()
	a.fetch(reads)
	first, second := inst.A, inst.B
	// eBPF overwrites the first operand, so it should be one that is not needed again.
	commutes := slices.Contains([]asm.ALUOp{asm.Add, asm.Mul, asm.And, asm.Or, asm.Xor}, inst.ALU)
	if inst.Op == OpArith && commutes && !slices.Contains(dying, first) && slices.Contains(dying, second.Value) {
		first, second = second.Value, Operand{Value: first}
	}
	var result place
	switch {
	case inst.Dst == Immediate:
	case slices.Contains(dying, first):
		result = a.places[first]
	case inst.Op == OpMove && len(dying) > 0:
		result = a.places[dying[0]]
	default:
		result = a.freeRegister(reads)
	}
	class := asm.ALU64Class
	if inst.Narrow {
		class = asm.ALUClass
	}
	base := a.places[first].register()
	switch inst.Op {
	case OpMove:
		if second.Value == Immediate {
			a.loadConstant(result, second.Imm)
		} else {
			a.emit(a.binary(asm.OpCode(class).SetALUOp(asm.Mov), result, second))
		}
	case OpArith:
		a.move(result, a.places[first])
		a.emit(a.binary(asm.OpCode(class).SetALUOp(inst.ALU), result, second))
	case OpSwap:
		a.move(result, a.places[first])
		a.emit(asm.HostTo(asm.BE, result.register(), sizes[inst.Size]))
	case OpLoad:
		offset := int16(inst.Offset)
		if inst.Operation == LoadData {
			offset, _ = a.dataOffsets()
		}
		a.emit(asm.LoadMem(result.register(), base, offset, sizes[inst.Size]))
	case OpContext:
		a.move(result, contextSlot)
		a.emit(asm.LoadMem(result.register(), result.register(), int16(inst.Offset), asm.Word))
	case OpStore:
		a.emit(a.store(base, int16(inst.Offset), second, sizes[inst.Size]))
	case OpMark:
		a.move(a.mark, a.places[first])
	case OpSave:
		a.save(inst)
	case OpRestore:
		state, offset := a.stateWord(inst.Offset)
		a.emit(asm.LoadMem(result.register(), state, offset, asm.DWord))
	case OpResult:
		a.move(place(asm.R1), a.places[first])
	case OpGuard:
		otherwise := a.reject
		if inst.Short {
			otherwise = a.short
		}
		a.guard(inst.Cond, otherwise)
	}
	for _, v := range dying {
		delete(a.places, v)
	}
	if inst.Dst != Immediate {
		a.places[inst.Dst] = result
	}
}
