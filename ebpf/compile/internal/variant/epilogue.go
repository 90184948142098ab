package variant

import (
	"fmt"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
)

// From linux/bpf.h.
const (
	xdpDrop, xdpPass = 1, 2
	// These are offsets in struct xdp_md.
	dataOffset, dataEndOffset, dataMetaOffset = 0, 4, 8
)

// The offsets in object.Sample.
const sampleTime, sampleLength, sampleData = 0, 8, 16

// The parser has ended, so the epilogue may use its stack. It keeps clear of r6 to r9, which the
// program would have to save for every packet.
const (
	keySlot     = -8
	timeSlot    = -16
	scratchSize = 16
)

// epilogue is the code that follows the parser. On entry r0 holds the parser's code.
type epilogue struct {
	object.Variant
	shape      object.Shape
	recordSize int
	// context is where on the stack the program's argument is kept.
	context int16

	code asm.Instructions
	// size counts the slots of code, labels has the slot of each label placed, and made counts the labels.
	size   int
	labels map[string]int
	made   int
}

func (e *epilogue) generate() asm.Instructions {
	rejected := e.newLabel()
	e.emit(asm.JNE.Imm(asm.R0, xdpPass, rejected))
	e.keepClass()
	counted := e.newLabel()
	e.lookUpFirst(object.CountersMap, counted)
	e.count()
	e.place(counted)
	e.countClass()
	e.travelOn()

	e.place(rejected)
	numbered := e.newLabel()
	counted = e.newLabel()
	// Counter 0 is for accepts. The code 1 is its own counter, and those from 3 up close the gap at 2.
	e.emit(asm.JEq.Imm(asm.R0, xdpDrop, numbered), asm.Add.Imm(asm.R0, -1))
	e.place(numbered)
	e.emit(asm.StoreMem(asm.RFP, keySlot, asm.R0, asm.Word))
	e.lookUp(object.CountersMap, counted)
	e.count()
	if e.SampleEvery > 0 {
		e.sample(counted)
	}
	e.place(counted)
	if e.Enforce {
		drop, _ := e.actions()
		e.emit(asm.Mov.Imm(asm.R0, drop), asm.Return())
	} else {
		e.clearRecord()
		e.travelOn()
	}
	return e.resolved()
}

// count adds one to the counter at r0. Unless the counter is shared, r1 is left with its old value.
func (e *epilogue) count() {
	if e.Offload {
		e.emit(asm.Mov.Imm(asm.R1, 1), asm.StoreXAdd(asm.R0, asm.R1, asm.DWord))
		return
	}
	e.emit(asm.LoadMem(asm.R1, asm.R0, 0, asm.DWord),
		asm.Mov.Reg(asm.R2, asm.R1),
		asm.Add.Imm(asm.R2, 1),
		asm.StoreMem(asm.R0, 0, asm.R2, asm.DWord))
}

// sample keeps the frame's beginning, if it is the turn of reject number r1 of the counter in keySlot.
func (e *epilogue) sample(done string) {
	take := e.newLabel()
	e.emit(asm.JLT.Imm(asm.R1, object.SamplesKept, take),
		asm.JSet.Imm(asm.R1, int32(e.SampleEvery-1), done),
		asm.RSh.Imm(asm.R1, int32(bits.TrailingZeros(uint(e.SampleEvery)))))
	e.place(take)
	// Each counter has a ring of SamplesKept slots.
	e.emit(asm.And.Imm(asm.R1, object.SamplesKept-1),
		asm.LoadMem(asm.R2, asm.RFP, keySlot, asm.Word),
		asm.Mul.Imm(asm.R2, object.SamplesKept),
		asm.Add.Reg(asm.R2, asm.R1),
		asm.StoreMem(asm.RFP, keySlot, asm.R2, asm.Word),
		asm.FnKtimeGetBootNs.Call(),
		asm.StoreMem(asm.RFP, timeSlot, asm.R0, asm.DWord))
	e.lookUp(object.SamplesMap, done)
	e.emit(asm.LoadMem(asm.R1, asm.RFP, timeSlot, asm.DWord),
		asm.StoreMem(asm.R0, sampleTime, asm.R1, asm.DWord))
	e.copyFrame(done)
}

func (e *epilogue) clearRecord() {
	if e.recordSize == 0 {
		return
	}
	done := e.newLabel()
	e.lookUpFirst(object.RecordMap, done)
	e.emit(asm.Mov.Imm(asm.R1, 0))
	for at := 0; at < e.recordSize; at += 8 {
		e.emit(asm.StoreMem(asm.R0, int16(at), asm.R1, asm.DWord))
	}
	e.place(done)
}

// travelOn ends the program for a packet that is not dropped.
func (e *epilogue) travelOn() {
	if e.Metadata {
		e.copyToMetadata()
	}
	if e.Next {
		// The call returns only if the slot is empty.
		e.emit(e.loadContext(),
			asm.LoadMapPtr(asm.R2, 0).WithReference(object.NextMap),
			asm.Mov.Imm(asm.R3, 0),
			asm.FnTailCall.Call())
	}
	_, pass := e.actions()
	e.emit(asm.Mov.Imm(asm.R0, pass), asm.Return())
}

func (e *epilogue) copyToMetadata() {
	done := e.newLabel()
	e.emit(e.loadContext(),
		asm.Mov.Imm(asm.R2, int32(-e.recordSize)),
		asm.FnXdpAdjustMeta.Call(),
		asm.JNE.Imm(asm.R0, 0, done))
	e.lookUpFirst(object.RecordMap, done)
	e.emit(e.loadContext(),
		asm.LoadMem(asm.R2, asm.R1, dataMetaOffset, asm.Word),
		asm.LoadMem(asm.R3, asm.R1, dataOffset, asm.Word),
		asm.Mov.Reg(asm.R4, asm.R2),
		asm.Add.Imm(asm.R4, int32(e.recordSize)),
		asm.JGT.Reg(asm.R4, asm.R3, done))
	for at := 0; at < e.recordSize; at += 8 {
		e.emit(asm.LoadMem(asm.R1, asm.R0, int16(at), asm.DWord), asm.StoreMem(asm.R2, int16(at), asm.R1, asm.DWord))
	}
	e.place(done)
}

func (e *epilogue) loadContext() asm.Instruction {
	return asm.LoadMem(asm.R1, asm.RFP, e.context, asm.DWord)
}

func (e *epilogue) lookUpFirst(name, missing string) {
	if e.Offload {
		// The nfp driver translates no store of a constant.
		e.emit(asm.Mov.Imm(asm.R1, 0), asm.StoreMem(asm.RFP, keySlot, asm.R1, asm.Word))
	} else {
		e.emit(asm.StoreImm(asm.RFP, keySlot, 0, asm.Word))
	}
	e.lookUp(name, missing)
}

// lookUp leaves in r0 the value for the key in keySlot. It is always there, but the verifier wants a test.
func (e *epilogue) lookUp(name, missing string) {
	e.emit(asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, keySlot),
		asm.LoadMapPtr(asm.R1, 0).WithReference(name),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, missing))
}

func (e *epilogue) emit(code ...asm.Instruction) {
	for _, ins := range code {
		e.code = append(e.code, ins)
		e.size += slots(ins)
	}
}

func (e *epilogue) newLabel() string {
	e.made++
	return fmt.Sprint(e.made)
}

func (e *epilogue) place(label string) { e.labels[label] = e.size }

// resolved gives the code with offsets in place of labels.
func (e *epilogue) resolved() asm.Instructions {
	address := 0
	for i, ins := range e.code {
		address += slots(ins)
		if target, isJump := e.labels[ins.Reference()]; isJump {
			ins.Offset = int16(target - address)
			e.code[i] = ins.WithReference("")
		}
	}
	return e.code
}
