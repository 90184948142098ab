package variant

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/object"
)

// actions gives what the program returns to drop a packet, and to let it travel on.
func (e *epilogue) actions() (drop, pass int32) {
	if e.shape.Hook.Kind() == object.TC {
		return machine.TCShot, machine.TCNext
	}
	return xdpDrop, xdpPass
}

// measure gives r4 the bytes in all of the frame's buffers, and r1 the context. It keeps r0.
func (e *epilogue) measure() {
	e.emit(e.loadContext())
	if !e.shape.Scattered() {
		e.emit(asm.LoadMem(asm.R2, asm.R1, dataOffset, asm.Word),
			asm.LoadMem(asm.R4, asm.R1, dataEndOffset, asm.Word),
			asm.Sub.Reg(asm.R4, asm.R2))
		return
	}
	e.emit(asm.StoreMem(asm.RFP, timeSlot, asm.R0, asm.DWord),
		machine.Measure(e.shape.Hook),
		asm.Mov.Reg(asm.R4, asm.R0),
		asm.LoadMem(asm.R0, asm.RFP, timeSlot, asm.DWord),
		e.loadContext())
}

// measureOnWire gives r3 the frame's length with its tag. It keeps r0.
func (e *epilogue) measureOnWire() {
	e.measure()
	e.emit(asm.Mov.Reg(asm.R3, asm.R4))
	if e.shape.Hook.Kind() == object.TC {
		e.emit(asm.LoadMem(asm.R2, asm.R1, machine.SKBHasTag, asm.Word),
			asm.Mul.Imm(asm.R2, machine.TagSize),
			asm.Add.Reg(asm.R3, asm.R2))
	}
}

// copyFrame fills the sample at r0 with the frame as it is on the wire.
func (e *epilogue) copyFrame(done string) {
	e.measure()
	if e.shape.Hook.Kind() == object.TC {
		untagged := e.newLabel()
		e.emit(asm.LoadMem(asm.R2, asm.R1, machine.SKBHasTag, asm.Word),
			asm.JEq.Imm(asm.R2, 0, untagged),
			asm.Add.Imm(asm.R4, machine.TagSize),
			asm.StoreMem(asm.R0, sampleLength, asm.R4, asm.DWord),
			asm.LoadMem(asm.R2, asm.R1, machine.SKBTagType, asm.Word),
			asm.StoreMem(asm.R0, sampleData+machine.TagOffset, asm.R2, asm.Half),
			asm.LoadMem(asm.R2, asm.R1, machine.SKBTagControl, asm.Word),
			asm.HostTo(asm.BE, asm.R2, asm.Half),
			asm.StoreMem(asm.R0, sampleData+machine.TagOffset+2, asm.R2, asm.Half),
			asm.Add.Imm(asm.R4, -machine.TagOffset-machine.TagSize))
		e.copyBytes(machine.TagOffset, machine.TagOffset+machine.TagSize, done)
		// The addresses are still to come. measure has left the sample in timeSlot.
		e.emit(asm.LoadMem(asm.R0, asm.RFP, timeSlot, asm.DWord), e.loadContext(), asm.Mov.Imm(asm.R4, machine.TagOffset))
		e.loadBytes(0, 0)
		e.emit(asm.Ja.Label(done))
		e.place(untagged)
	}
	e.emit(asm.StoreMem(asm.R0, sampleLength, asm.R4, asm.DWord))
	e.copyBytes(0, 0, done)
}

// copyBytes is loadBytes for as many of r4 bytes as fit.
func (e *epilogue) copyBytes(from, to int32, done string) {
	cut := e.newLabel()
	// The verifier must see that the length is neither zero nor beyond the sample.
	e.emit(asm.JLT.Imm(asm.R4, 1, done),
		asm.JLE.Imm(asm.R4, object.SampleBytes-to, cut),
		asm.Mov.Imm(asm.R4, object.SampleBytes-to))
	e.place(cut)
	e.loadBytes(from, to)
}

// loadBytes copies r4 bytes from an offset in the buffers to one in the data of the sample at r0.
func (e *epilogue) loadBytes(from, to int32) {
	e.emit(asm.Mov.Imm(asm.R2, from),
		asm.Mov.Reg(asm.R3, asm.R0),
		asm.Add.Imm(asm.R3, sampleData+to),
		machine.LoadBytes(e.shape.Hook).Call())
}
