package machine

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
)

// A program for frames that may be scattered holds the parser more than once. The first copy is the plain
// one, which sees only the first buffer. If it runs out of bytes and the frame has more, the program starts
// over in a copy that fetches each field with a helper. So the first copy carries nothing but the context
// for the second, and the verifier enters the second in one state only.

// Reader says how a copy of the parser gets at the frame.
type Reader int

const (
	Direct   Reader = iota // through pointers
	Indirect               // through a helper: Data is zero, DataEnd the frame's length, and each pointer an offset
	Tagged                 // likewise, for a frame whose VLAN tag the kernel holds apart
)

// RestartSymbol marks the first instruction of the Indirect copy.
const RestartSymbol = "restart"

// Convention says how the code is called and what it returns.
type Convention struct {
	object.Shape
	// Wrapped code returns the codes that package variant expects.
	Wrapped bool
	// DirectFrame is the longest frame on which the Direct copy is right.
	DirectFrame int
	// Measures says that the parser's result depends on the frame's length, and not only on having enough bytes.
	Measures bool
}

// From linux/bpf.h and linux/pkt_cls.h.
const (
	// TCNext is TC_ACT_UNSPEC. Unlike TC_ACT_OK, it lets the other programs of the hook see the packet.
	TCNext = -1
	TCShot = 2
	// These are offsets in struct __sk_buff.
	SKBLength, SKBHasTag, SKBTagControl, SKBTagType = 0, 20, 24, 28
	skbData, skbDataEnd                             = 76, 80
	// A VLAN tag is TagSize bytes at TagOffset.
	TagOffset, TagSize = 12, 4
)

// The slots that hold the arguments throughout, if frames may be scattered. The two before them are the
// ones that a variant's epilogue uses.
const (
	contextSlot = firstSlot + 2
	recordSlot  = firstSlot + 3
)

// markRegister gives r6, which is in use already in any program that has a record. The Direct copy keeps values
// there, as any does during the look-up of a live set, so those take r9.
func markRegister(p *Program) place {
	if len(p.Fixed) > 0 || p.Reader == Direct {
		return place(asm.R9)
	}
	return place(asm.R6)
}

// lastFixedSlot is followed by those that values may take.
func (a *allocator) lastFixedSlot() place {
	if a.Scattered() {
		return recordSlot + place(a.stateWords)
	}
	return spare
}

// result gives what the code returns for a Block that ends in Accept with this Reason.
func (a *allocator) result(reason int32) int32 {
	switch c := a.Convention; {
	case a.inCallback:
		return reason
	case c.Function && reason == 0:
		return 0
	case c.Function:
		return object.TooShortCode + reason
	case c.Hook.Kind() == object.TC && !c.Wrapped:
		return TCNext
	default:
		return xdpPass + reason
	}
}

func (a *allocator) rejection() int32 {
	switch c := a.Convention; {
	case a.inCallback:
		return stopTurning
	case c.Function:
		return object.TooShortCode
	case c.Hook.Kind() == object.TC && !c.Wrapped:
		return TCShot
	default:
		return xdpDrop
	}
}

// dataOffsets gives the places of data and data_end in the context.
func (c Convention) dataOffsets() (data, end int16) {
	if c.Hook.Kind() == object.TC {
		return skbData, skbDataEnd
	}
	return dataOffset, dataEndOffset
}

// LoadBytes is the helper that copies from any buffer of a frame.
func LoadBytes(hook object.Hook) asm.BuiltinFunc {
	if hook.Kind() == object.TC {
		return asm.FnSkbLoadBytes
	}
	return asm.FnXdpLoadBytes
}

// Measure gives r0 the number of bytes in all buffers. The context must be in r1.
func Measure(hook object.Hook) asm.Instruction {
	if hook.Kind() == object.TC {
		return asm.LoadMem(asm.R0, asm.R1, SKBLength, asm.Word)
	}
	return asm.FnXdpGetBuffLen.Call()
}

// allocateCopies allocates each copy of the parser, and the ways from the first to the others.
func (a *allocator) allocateCopies(copies []*Program) {
	a.region = copies[0].Regions[0]
	for _, p := range copies {
		a.reader = p.Reader
		a.entries = append(a.entries, a.newBasic(1))
	}
	for i, p := range copies {
		a.reader, a.pos, a.current = p.Reader, p.Pos, a.entries[i]
		// The JIT saves r6 to r9 for every packet if any instruction names them, so the later copies do without.
		a.registers, a.scratch, a.mark = registers, scratch, markRegister(p)
		if p.Reader != Direct {
			a.registers, a.scratch = registers[:MaxCondValues], place(asm.R0)
		}
		a.allocate(p)
	}
}

// receive leaves the context in r1 and a function's record in r2, as they are on entry.
func (a *allocator) receive(p *Program) {
	hasArgument := a.Function && p.HasRecord
	if p.Reader == Direct && hasArgument {
		// The verifier lets any caller of a global function pass a null pointer.
		refuse := a.newBasic(0)
		refuse.code = []Instruction{{asm.Mov.Imm(asm.R0, object.NoRecordCode), a.pos}, {asm.Return(), a.pos}}
		a.leaveIf(asm.JEq.Imm(asm.R2, 0, ""), refuse)
	}
	if !a.Scattered() {
		return
	}
	if p.Reader == Direct {
		a.move(contextSlot, place(asm.R1))
		if hasArgument {
			a.move(recordSlot, place(asm.R2))
		}
		a.chooseCopy()
	}
	if p.Reader != Direct || a.Measures {
		a.move(place(asm.R1), contextSlot)
		if hasArgument {
			a.move(place(asm.R2), recordSlot)
		}
	}
	if p.Reader == Indirect {
		first := &a.entries[Indirect].code[0]
		first.Instruction = first.WithSymbol(RestartSymbol)
	}
}

// chooseCopy sends on the frames that the Direct copy cannot begin, and makes its way out for those that
// it cannot finish.
func (a *allocator) chooseCopy() {
	if a.Hook.Kind() == object.TC {
		a.emit(asm.LoadMem(asm.R3, asm.R1, SKBHasTag, asm.Word))
		a.leaveIf(asm.JNE.Imm(asm.R3, 0, ""), a.entries[Tagged])
	}
	if a.Measures {
		a.restartUnlessWhole()
		return
	}
	resume := a.current
	a.short = a.newBasic(0)
	a.current = a.short
	a.restartUnlessWhole()
	a.current.next = a.reject
	a.current = resume
}

// restartUnlessWhole goes on only if the Direct copy can see all of the frame.
func (a *allocator) restartUnlessWhole() {
	data, end := a.dataOffsets()
	a.move(place(asm.R1), contextSlot)
	a.emit(Measure(a.Hook))
	a.leaveIf(asm.JGT.Imm(asm.R0, int32(a.DirectFrame), ""), a.entries[Indirect])
	a.move(place(asm.R1), contextSlot)
	a.emit(asm.LoadMem(asm.R2, asm.R1, end, asm.Word),
		asm.LoadMem(asm.R1, asm.R1, data, asm.Word),
		asm.Add.Reg(asm.R1, asm.R0))
	a.leaveIf(asm.JGT.Reg(asm.R1, asm.R2, ""), a.entries[Indirect])
}

// leaveIf ends the current block with a test that seldom holds.
func (a *allocator) leaveIf(test asm.Instruction, to *basic) {
	rest := a.newBasic(a.current.weight)
	a.current.test, a.current.taken, a.current.next = test.WithReference(""), to, rest
	a.current = rest
}

// measureFrame ends the prologue of a copy that works with offsets. The record, if any, is in r0.
func (a *allocator) measureFrame(live valueSet) {
	a.places = placement{Record: place(asm.R0)}.only(live)
	a.call(&Inst{Operation: Operation{Op: OpMeasure}, Dst: DataEnd}, nil)
	a.places[Data] = a.vacancy(a.places)
	a.loadConstant(a.places[Data], 0)
	a.places = a.places.only(live)
}

// call emits OpFetch, OpMeasure or OpLoop. None leaves any register as it was.
func (a *allocator) call(inst *Inst, dying []Value) {
	offset, hasOffset := a.places[inst.A]
	for _, v := range a.places.inOrder() {
		if from := a.places[v]; from.isRegister() && !slices.Contains(dying, v) {
			a.places[v] = a.vacantSlot(a.places)
			a.move(a.places[v], from)
		}
	}
	for _, v := range dying {
		delete(a.places, v)
	}
	if inst.Op == OpLoop {
		a.loop(inst.Map, offset)
		return
	}
	if inst.Op == OpMeasure {
		a.move(place(asm.R1), contextSlot)
		a.emit(Measure(a.Hook), asm.Mov.Reg(asm.R1, asm.R0))
		if a.reader == Tagged {
			a.emit(asm.Add.Imm(asm.R1, TagSize))
		}
		a.places[inst.Dst] = place(asm.R1)
		return
	}
	if hasOffset {
		a.move(place(asm.R2), offset)
		a.emit(asm.Add.Imm(asm.R2, int32(inst.Offset)))
	} else {
		a.emit(asm.Mov.Imm(asm.R2, int32(inst.Offset)))
	}
	// The length has been checked, so the helper cannot fail.
	a.move(place(asm.R1), contextSlot)
	a.emit(asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, int32(spare.offset())),
		asm.Mov.Imm(asm.R4, int32(inst.Size)),
		LoadBytes(a.Hook).Call(),
		asm.LoadMem(asm.R1, asm.RFP, spare.offset(), sizes[inst.Size]))
	a.places[inst.Dst] = place(asm.R1)
}
