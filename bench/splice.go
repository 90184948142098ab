package bench

import (
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// The spliced loop runs a parser's instructions many times in one test run. Frames are not copied:
// the parser's loads of data and data_end are redirected to a frame that lies in the traffic map.
// That map holds a schedule, with a line number and a length for each turn, and then the frames.
const (
	turns = 4096

	entrySize    = 4
	scheduleSize = 2 * turns * entrySize // leaves room for the entry after the last turn
	lineShift    = 6                     // frames start on cache lines, as they do in a NIC's buffers
	framesSize   = 1 << 16 << lineShift
	// The verifier learns nothing from bounds checks on a map value, so the map must reach as far
	// past the last frame as the parser could read. Packet offsets are at most 16 bits.
	trafficSize = scheduleSize + framesSize + 2<<16
)

// The loop keeps its state at the bottom of the stack, since the parser may use every register.
const (
	stackContext int16 = -512 + 8*iota
	stackTurn
	stackSum
	stackData
	stackEnd
	stackNextData
	stackNextEnd
	stackFree
)

// Offsets in struct xdp_md.
const (
	contextData = 0
	contextEnd  = 4
	contextMeta = 8
)

// splice returns a program that runs parser on each scheduled frame and returns the sum of its actions.
func splice(parser asm.Instructions, traffic *ebpf.Map) (asm.Instructions, error) {
	body, err := loopBody(parser)
	if err != nil {
		return nil, err
	}
	// The next frame is found and touched a turn ahead, so the parser does not wait for the harness.
	prepareNext := asm.Instructions{
		asm.LoadMapValue(asm.R3, traffic.FD(), 0),
		asm.Add.Reg(asm.R2, asm.R3),
		asm.LoadMem(asm.R4, asm.R2, 0, asm.Half),
		asm.LoadMem(asm.R5, asm.R2, 2, asm.Half),
		asm.LSh.Imm(asm.R4, lineShift),
		asm.Add.Imm(asm.R3, scheduleSize),
		asm.Add.Reg(asm.R3, asm.R4),
		asm.StoreMem(asm.RFP, stackNextData, asm.R3, asm.DWord),
		asm.LoadMem(asm.R4, asm.R3, 0, asm.Byte),
		asm.LoadMem(asm.R4, asm.R3, 1<<lineShift, asm.Byte),
		asm.Add.Reg(asm.R3, asm.R5),
		asm.StoreMem(asm.RFP, stackNextEnd, asm.R3, asm.DWord),
	}
	code := asm.Instructions{
		asm.StoreMem(asm.RFP, stackContext, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R2, 0),
		asm.StoreMem(asm.RFP, stackTurn, asm.R2, asm.DWord),
		asm.StoreMem(asm.RFP, stackSum, asm.R2, asm.DWord),
	}
	code = append(code, prepareNext...)
	code = append(code,
		asm.LoadMem(asm.R3, asm.RFP, stackNextData, asm.DWord).WithSymbol("turn"),
		asm.StoreMem(asm.RFP, stackData, asm.R3, asm.DWord),
		asm.LoadMem(asm.R3, asm.RFP, stackNextEnd, asm.DWord),
		asm.StoreMem(asm.RFP, stackEnd, asm.R3, asm.DWord),
		asm.LoadMem(asm.R2, asm.RFP, stackTurn, asm.DWord),
		asm.Add.Imm(asm.R2, entrySize),
		asm.StoreMem(asm.RFP, stackTurn, asm.R2, asm.DWord),
		asm.And.Imm(asm.R2, scheduleSize-entrySize))
	code = append(code, prepareNext...)
	code = append(code, asm.LoadMem(asm.R1, asm.RFP, stackContext, asm.DWord))
	code = append(code, body...)
	code = append(code,
		asm.LoadMem(asm.R2, asm.RFP, stackSum, asm.DWord),
		asm.Add.Reg32(asm.R0, asm.R2),
		asm.StoreMem(asm.RFP, stackSum, asm.R0, asm.DWord),
		asm.LoadMem(asm.R2, asm.RFP, stackTurn, asm.DWord),
		asm.JLT.Imm(asm.R2, turns*entrySize, "turn"),
		asm.Return())
	if code.Size()/asm.InstructionSize > math.MaxInt16 {
		return nil, errors.New("the parser is too long for a jump to span")
	}
	return code, nil
}

// loopBody rewrites instructions one for one, so the parser's own jumps keep their offsets.
func loopBody(parser asm.Instructions) (asm.Instructions, error) {
	holders := contextHolders(parser)
	end := int(parser.Size() / asm.InstructionSize)
	var body, detours asm.Instructions
	for iter := parser.Iterate(); iter.Next(); {
		from := *iter.Ins
		ins := from
		ins.Metadata = asm.Metadata{}
		switch {
		case btf.CORERelocationMetadata(&from) != nil:
			return nil, errors.New("the parser has CO-RE relocations")
		case from.IsLoadFromMap():
			ins = ins.WithReference(from.Reference())
		case from.OpCode.JumpOp() == asm.Exit:
			ins = jumpBy(end - int(iter.Offset) - 1)
		case from.IsBuiltinCall() && detourFor(from) != nil:
			// The detours follow the body and a jump over them.
			ins = jumpBy(end + len(detours) - int(iter.Offset))
			detours = append(detours, detourFor(from)...)
			detours = append(detours, jumpBy(int(iter.Offset)-end-len(detours)-1))
		case from.OpCode.JumpOp() == asm.Call && (!from.IsBuiltinCall() || holders[iter.Offset][place(asm.R1)]):
			return nil, fmt.Errorf("instruction %d calls a function that could see the real packet", iter.Offset)
		case usesLoopStack(parser, iter.Index):
			return nil, errors.New("the parser leaves no room on the stack")
		case from.OpCode.Class() == asm.LdXClass && holders[iter.Offset][place(from.Src)]:
			switch from.Offset {
			case contextData, contextMeta:
				ins = asm.LoadMem(from.Dst, asm.RFP, stackData, asm.DWord)
			case contextEnd:
				ins = asm.LoadMem(from.Dst, asm.RFP, stackEnd, asm.DWord)
			}
		}
		body = append(body, ins)
	}
	if len(detours) > 0 {
		body = append(body, jumpBy(len(detours)))
	}
	return append(body, detours...), nil
}

func jumpBy(slots int) asm.Instruction {
	return asm.Instruction{OpCode: asm.Ja.Op(asm.ImmSource), Offset: int16(slots)}
}

// detourFor gives what takes the place of a helper with which an xdp.frags parser would see the real packet.
func detourFor(call asm.Instruction) asm.Instructions {
	switch asm.BuiltinFunc(call.Constant) {
	case asm.FnXdpGetBuffLen:
		return asm.Instructions{
			asm.LoadMem(asm.R0, asm.RFP, stackEnd, asm.DWord),
			asm.LoadMem(asm.R1, asm.RFP, stackData, asm.DWord),
			asm.Sub.Reg(asm.R0, asm.R1),
		}
	case asm.FnXdpLoadBytes:
		// A frame in one buffer does not need it. If a parser gets here, its sum of actions is wrong.
		// The verifier wants a way past the exit, though none is ever taken.
		never := asm.Instruction{OpCode: asm.JEq.Op(asm.ImmSource), Dst: asm.R0, Offset: 1}
		return asm.Instructions{asm.Mov.Imm(asm.R0, -1), never, asm.Return()}
	default:
		return nil
	}
}

var (
	moveRegister = asm.Mov.Op(asm.RegSource)
	addImmediate = asm.Add.Op(asm.ImmSource)
)

func usesLoopStack(parser asm.Instructions, index int) bool {
	ins := parser[index]
	followsFramePointer := index > 0 && parser[index-1].OpCode == moveRegister && parser[index-1].Src == asm.RFP
	if ins.OpCode == addImmediate && followsFramePointer {
		return ins.Constant < int64(stackFree)
	}
	return ins.OpCode.Class().IsStore() && ins.Dst == asm.RFP && ins.Offset < stackFree
}

// place is a register's number or, if negative, a stack offset.
type place int16

// contextHolders finds, before each instruction, the places that hold the context on every path.
func contextHolders(parser asm.Instructions) map[asm.RawInstructionOffset]map[place]bool {
	at := map[asm.RawInstructionOffset]asm.Instruction{}
	for iter := parser.Iterate(); iter.Next(); {
		at[iter.Offset] = *iter.Ins
	}
	holders := map[asm.RawInstructionOffset]map[place]bool{0: {place(asm.R1): true}}
	for work := []asm.RawInstructionOffset{0}; len(work) > 0; work = work[1:] {
		ins, ok := at[work[0]]
		if !ok {
			continue
		}
		after := holdersAfter(ins, holders[work[0]])
		for _, step := range steps(ins) {
			next := asm.RawInstructionOffset(int64(work[0]) + step)
			known, seen := holders[next]
			size := len(known)
			if !seen {
				holders[next] = maps.Clone(after)
			}
			maps.DeleteFunc(known, func(p place, _ bool) bool { return !after[p] })
			if !seen || len(known) < size {
				work = append(work, next)
			}
		}
	}
	return holders
}

func holdersAfter(ins asm.Instruction, before map[place]bool) map[place]bool {
	after := maps.Clone(before)
	assign := func(to place, holds bool) {
		delete(after, to)
		if holds {
			after[to] = true
		}
	}
	switch class := ins.OpCode.Class(); {
	case ins.OpCode.JumpOp() == asm.Call:
		maps.DeleteFunc(after, func(p place, _ bool) bool { return p >= 0 && p <= place(asm.R5) })
	case class.IsStore() && ins.Dst == asm.RFP:
		assign(place(ins.Offset), class == asm.StXClass && before[place(ins.Src)])
	case class == asm.LdXClass:
		assign(place(ins.Dst), ins.Src == asm.RFP && before[place(ins.Offset)])
	case class.IsALU() || class == asm.LdClass:
		assign(place(ins.Dst), ins.OpCode == moveRegister && before[place(ins.Src)])
	}
	return after
}

// steps gives the distances to the instructions that can follow ins.
func steps(ins asm.Instruction) []int64 {
	switch op := ins.OpCode.JumpOp(); {
	case op == asm.InvalidJumpOp || op == asm.Call:
		return []int64{int64(ins.Width())}
	case op == asm.Exit:
		return nil
	case op == asm.Ja && ins.OpCode.Class() == asm.Jump32Class:
		return []int64{1 + ins.Constant}
	case op == asm.Ja:
		return []int64{1 + int64(ins.Offset)}
	}
	return []int64{1, 1 + int64(ins.Offset)}
}
