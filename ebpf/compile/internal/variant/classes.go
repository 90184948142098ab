package variant

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/compile/internal/elffile"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
)

// A parser that counts by class accepts with a result in r1: the slot of the class in the low half, and
// the frame's length in the high half. It waits in resultSlot, which only rejects have another use for.
const (
	resultSlot = timeSlot
	halfBits   = 32
)

// The offsets in object.Tally.
const tallyPackets, tallyBytes = 0, 8

// AddClass has the parser work out that result, if the variant counts by class.
func AddClass(a *ir.Automaton, r *record.Record, v object.Variant) error {
	if v.CountBy == nil {
		return nil
	}
	b := a.Terms
	find := func(path string) int {
		return slices.IndexFunc(a.Outputs, func(output ir.Output) bool { return output.Path == path })
	}
	index := find(v.CountBy.Output)
	if index < 0 {
		return fmt.Errorf("%s has no output %s to count by", a.Name, v.CountBy.Output)
	}
	output := a.Outputs[index]
	slot := b.ZeroExtend(b.Resize(output.Value[0], v.CountBy.Width), halfBits)
	if v.CountBy.InHeader {
		// A field of an invalid header is zero.
		isInvalid := b.Not(a.Outputs[find(output.Header)].Value[0])
		slot = b.ZeroExtend(b.Concat(isInvalid, b.Slice(slot, 0, v.CountBy.Width)), halfBits)
	}
	result := b.Concat(b.Slice(b.Length(), 0, halfBits), slot)
	r.Cells = append(r.Cells, record.Cell{Value: result, IsResult: true})
	return nil
}

func classesMap(classes *object.Classes) elffile.Map {
	tally := &btf.Struct{Name: "tally", Size: tallyBytes + 8, Members: []btf.Member{
		{Name: "packets", Type: u64, Offset: 8 * tallyPackets},
		{Name: "bytes", Type: u64, Offset: 8 * tallyBytes},
	}}
	return elffile.Map{Name: object.ClassesMap, Type: ebpf.PerCPUArray, Entries: classes.Slots(), Value: tally}
}

func (e *epilogue) keepClass() {
	if e.CountBy != nil {
		e.emit(asm.StoreMem(asm.RFP, resultSlot, asm.R1, asm.DWord))
	}
}

func (e *epilogue) countClass() {
	if e.CountBy == nil {
		return
	}
	done := e.newLabel()
	e.emit(asm.LoadMem(asm.R1, asm.RFP, resultSlot, asm.DWord), asm.StoreMem(asm.RFP, keySlot, asm.R1, asm.Word))
	e.lookUp(object.ClassesMap, done)
	if e.shape.Scattered() {
		e.measureOnWire() // the parser may have seen only the first buffer
	} else {
		e.emit(asm.LoadMem(asm.R3, asm.RFP, resultSlot, asm.DWord), asm.RSh.Imm(asm.R3, halfBits))
	}
	e.emit(asm.LoadMem(asm.R1, asm.R0, tallyPackets, asm.DWord),
		asm.LoadMem(asm.R2, asm.R0, tallyBytes, asm.DWord),
		asm.Add.Imm(asm.R1, 1),
		asm.Add.Reg(asm.R2, asm.R3),
		asm.StoreMem(asm.R0, tallyPackets, asm.R1, asm.DWord),
		asm.StoreMem(asm.R0, tallyBytes, asm.R2, asm.DWord))
	e.place(done)
}
