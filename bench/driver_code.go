package bench

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/xdp"
)

type driverMaps struct {
	slots, parser   *ebpf.Map
	record, records *ebpf.Map
}

func driverCode(maps driverMaps, batch int32) asm.Instructions {
	const (
		context, index, slot, length = asm.R6, asm.R7, asm.R8, asm.R9
		indexKey, zeroKey, junkKey   = -4, -8, -12
		action                       = -16
	)
	var code asm.Instructions
	emit := func(instructions ...asm.Instruction) { code = append(code, instructions...) }
	mapAndKey := func(m *ebpf.Map, key int32) {
		emit(asm.LoadMapPtr(asm.R1, m.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, key))
	}
	lookup := func(m *ebpf.Map, key int32) {
		mapAndKey(m, key)
		emit(asm.FnMapLookupElem.Call(), asm.JEq.Imm(asm.R0, 0, "done"))
	}
	copyValue := func(to *ebpf.Map, toKey int32, from *ebpf.Map, fromKey int32) {
		lookup(from, fromKey)
		// Moves cost less than the helper does. The length's register is free by now.
		if size := int16(from.ValueSize()); from.ValueSize() <= maxMoved {
			emit(asm.Mov.Reg(length, asm.R0))
			lookup(to, toKey)
			for at := int16(0); at < size; {
				unit := asm.Byte
				for _, larger := range []asm.Size{asm.Half, asm.Word, asm.DWord} {
					if at+int16(larger.Sizeof()) <= size {
						unit = larger
					}
				}
				emit(asm.LoadMem(asm.R1, length, at, unit), asm.StoreMem(asm.R0, at, asm.R1, unit))
				at += int16(unit.Sizeof())
			}
			return
		}
		mapAndKey(to, toKey)
		emit(asm.Mov.Reg(asm.R3, asm.R0), asm.Mov.Imm(asm.R4, 0), asm.FnMapUpdateElem.Call(), asm.JNE.Imm(asm.R0, 0, "done"))
	}

	emit(xdp.StartFunction("batch", btf.GlobalFunc, asm.Mov.Reg(context, asm.R1)),
		asm.Mov.Imm(index, 0),
		asm.StoreImm(asm.RFP, zeroKey, 0, asm.Word),
		asm.StoreImm(asm.RFP, junkKey, int64(batch), asm.Word),
		asm.StoreMem(asm.RFP, indexKey, index, asm.Word).WithSymbol("next"))
	lookup(maps.slots, indexKey)
	emit(asm.Mov.Reg(slot, asm.R0),
		asm.LoadMem(length, slot, slotLength, asm.Word),
		asm.JLT.Imm(length, xdp.MinFrame, "done"),
		asm.JGT.Imm(length, xdp.MaxTestFrame, "done"),

		asm.Mov.Reg(asm.R1, context),
		asm.FnXdpGetBuffLen.Call(),
		asm.Mov.Reg(asm.R1, context),
		asm.Mov.Reg(asm.R2, length),
		asm.Sub.Reg(asm.R2, asm.R0),
		asm.FnXdpAdjustTail.Call(),
		asm.JNE.Imm(asm.R0, 0, "done"),

		asm.Mov.Reg(asm.R1, context),
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, slot),
		asm.Add.Imm(asm.R3, slotFrame),
		asm.Mov.Reg(asm.R4, length),
		asm.FnXdpStoreBytes.Call(),
		asm.JNE.Imm(asm.R0, 0, "done"))
	if maps.record != nil {
		copyValue(maps.record, zeroKey, maps.records, junkKey)
	}
	emit(asm.Mov.Reg(asm.R1, context), asm.Call.Label("parse"), asm.StoreMem(asm.RFP, action, asm.R0, asm.Word))
	if maps.record != nil {
		copyValue(maps.records, indexKey, maps.record, zeroKey)
	}
	emit(asm.LoadMem(asm.R0, asm.RFP, action, asm.Word),
		asm.StoreMem(slot, slotAction, asm.R0, asm.Word),
		asm.Add.Imm(index, 1),
		asm.JLT.Imm(index, batch, "next"),
		asm.Mov.Imm(asm.R0, int32(xdp.Drop)).WithSymbol("done"),
		asm.Return(),

		// A tail call from a subprogram returns to that subprogram's caller. The verifier allows
		// it only if BTF describes every function.
		xdp.StartFunction("parse", btf.StaticFunc, asm.LoadMapPtr(asm.R2, maps.parser.FD())),
		asm.Mov.Imm(asm.R3, 0),
		asm.FnTailCall.Call(),
		asm.Mov.Imm(asm.R0, notRun),
		asm.Return())
	return code
}
