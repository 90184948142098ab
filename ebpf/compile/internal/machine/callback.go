package machine

import "github.com/cilium/ebpf/asm"

const (
	// maxTurns is BPF_MAX_LOOPS.
	maxTurns = 1 << 23
	// stateSlot is where a callback keeps its pointer to the state.
	stateSlot = recordSlot
	// frameAlignment is what Linux 6.1 rounds each function's stack up to.
	frameAlignment = 32
)

// slotsWithCallee counts the slots that the code and its largest callback take together.
func (a *allocator) slotsWithCallee() int {
	const unit = frameAlignment / slotSize
	roundUp := func(slots int) int { return (slots + unit - 1) / unit * unit }
	if a.calleeSlots == 0 {
		return a.slots
	}
	return roundUp(a.slots) + roundUp(a.calleeSlots)
}

// stateOffset gives the place of a word of the state in the caller's frame.
func (a *allocator) stateOffset(word int) int16 { return (a.lastFixedSlot() - place(word)).offset() }

// beginCallback is the prologue of one. Its second argument is the state.
func (a *allocator) beginCallback() {
	a.move(stateSlot, place(asm.R2))
	a.emit(asm.LoadMem(asm.R1, asm.R2, contextWord*slotSize, asm.DWord))
	a.move(contextSlot, place(asm.R1))
	a.places = placement{}
}

// stateWord gives the address of a word of the state. It may use the scratch register.
func (a *allocator) stateWord(word int) (base asm.Register, offset int16) {
	if !a.inCallback {
		return asm.RFP, a.stateOffset(word)
	}
	a.move(a.scratch, stateSlot)
	return a.scratch.register(), int16(word * slotSize)
}

func (a *allocator) save(inst *Inst) {
	if inst.B.Value != Immediate || inst.B.Imm == int64(int32(inst.B.Imm)) {
		base, offset := a.stateWord(inst.Offset)
		a.emit(a.store(base, offset, inst.B, asm.DWord))
		return
	}
	wide := a.freeRegister(nil)
	a.loadConstant(wide, inst.B.Imm)
	base, offset := a.stateWord(inst.Offset)
	a.emit(asm.StoreMem(base, offset, wide.register(), asm.DWord))
}

// loop emits an OpLoop, whose flags are at some place.
func (a *allocator) loop(callback string, flags place) {
	a.useSlot(a.lastFixedSlot())
	a.move(place(asm.R4), flags)
	a.move(place(asm.R1), contextSlot)
	function := asm.Instruction{OpCode: asm.LoadImmOp(asm.DWord), Dst: asm.R2, Src: asm.PseudoFunc}
	a.emit(asm.StoreMem(asm.RFP, a.stateOffset(contextWord), asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R1, maxTurns),
		function.WithReference(callback),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, int32(a.stateOffset(0))),
		asm.FnLoop.Call())
}
