package nfp

import (
	"maps"
	"math"
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
)

type kind int

const (
	number kind = iota // or a mixture of kinds
	context
	packet
	stackPointer
	mapValue
	mapItself
)

// value is what the driver's rules need to know of a register. It is coarser than what the
// kernel's verifier knows, and must never be finer: the driver goes by the verifier's bounds.
type value struct {
	kind kind
	// constant says that offset is a number's value, or a pointer's distance from its base.
	constant bool
	offset   int64
	// most is an upper bound of the form 2^n - 1.
	most uint64
	// mapName is the map that the value is, or points into. It is empty if that depends on the path.
	mapName string
}

var anything = value{most: math.MaxUint64}

func upTo(most uint64) value { return value{most: math.MaxUint64 >> bits.LeadingZeros64(most)} }

func exactly(n int64) value { return value{constant: true, offset: n, most: upTo(uint64(n)).most} }

func pointerTo(k kind) value { return value{kind: k, constant: true, most: math.MaxUint64} }

func (v value) of(mapName string) value {
	v.mapName = mapName
	return v
}

func (v value) join(other value) value {
	if v.kind != other.kind {
		return anything
	}
	if !other.constant || v.offset != other.offset {
		v.constant, v.offset = false, 0
	}
	if v.mapName != other.mapName {
		v.mapName = ""
	}
	v.most = max(v.most, other.most)
	return v
}

type state struct {
	registers [asm.R10 + 1]value
	// spills has the 8-byte slots of the stack whose contents are known.
	spills map[int64]value
}

// absorb weakens s until it covers other too, and reports whether it changed.
func (s *state) absorb(other *state) (changed bool) {
	for r, v := range s.registers {
		s.registers[r] = v.join(other.registers[r])
		changed = changed || s.registers[r] != v
	}
	for slot, v := range s.spills {
		if theirs, found := other.spills[slot]; found {
			s.spills[slot] = v.join(theirs)
		} else {
			s.spills[slot] = anything
		}
		changed = changed || s.spills[slot] != v
	}
	return changed
}

func (s *state) clone() *state { return &state{s.registers, maps.Clone(s.spills)} }

// analyse gives the state before each instruction, or nil for one that is never reached. States only
// weaken, and a bound gains at least a bit each time that it changes, so the loop ends.
func analyse(code []object.Instruction) []*state {
	before := make([]*state, len(code))
	var pending []int
	reach := func(pc int, s *state) {
		switch {
		case pc < 0 || pc >= len(code):
		case before[pc] == nil:
			before[pc] = s.clone()
			pending = append(pending, pc)
		case before[pc].absorb(s):
			pending = append(pending, pc)
		}
	}
	start := &state{spills: map[int64]value{}}
	for r := range start.registers {
		start.registers[r] = anything
	}
	start.registers[asm.R1], start.registers[asm.R10] = pointerTo(context), pointerTo(stackPointer)
	for reach(0, start); len(pending) > 0; pending = pending[1:] {
		pc := pending[0]
		ins, s := code[pc], before[pc].clone()
		op := ins.OpCode.JumpOp()
		if ins.Target != object.NoTarget && ins.OpCode.Class().IsJump() {
			reach(ins.Target, s)
		}
		s.execute(ins)
		if op != asm.Ja && op != asm.Exit {
			reach(pc+1, s)
		}
	}
	return before
}

func (s *state) execute(ins object.Instruction) {
	size := ins.OpCode.Size().Sizeof()
	switch class := ins.OpCode.Class(); {
	case ins.Dst > asm.R10 || ins.Src > asm.R10:
	case class.IsALU():
		s.registers[ins.Dst] = s.compute(ins)
	case ins.OpCode.JumpOp() == asm.Call:
		mapName := s.registers[asm.R1].mapName
		for r := asm.R0; r <= asm.R5; r++ {
			s.registers[r] = anything
		}
		if ins.IsBuiltinCall() && asm.BuiltinFunc(ins.Constant) == asm.FnMapLookupElem {
			s.registers[asm.R0] = pointerTo(mapValue).of(mapName)
		}
	case ins.OpCode.IsDWordLoad():
		// The source register of a 64-bit load says what its constant stands for.
		s.registers[ins.Dst] = map[asm.Register]value{
			asm.R0:             exactly(ins.Constant),
			asm.PseudoMapFD:    pointerTo(mapItself).of(ins.Reference()),
			asm.PseudoMapValue: pointerTo(mapValue).of(ins.Reference()),
		}[ins.Src]
	case class == asm.LdXClass:
		from := s.registers[ins.Src]
		spilled, found := s.spills[from.offset+int64(ins.Offset)]
		switch {
		case from.kind == context && ins.Offset <= 8:
			s.registers[ins.Dst] = pointerTo(packet)
		case from.kind == stackPointer && found && size == 8:
			s.registers[ins.Dst] = spilled
		default:
			s.registers[ins.Dst] = upTo(math.MaxUint64 >> (64 - 8*size))
		}
	case class.IsStore() && s.registers[ins.Dst].kind == stackPointer:
		offset := s.registers[ins.Dst].offset + int64(ins.Offset)
		s.spills[offset&^7] = anything
		if size == 8 && class == asm.StXClass {
			s.spills[offset] = s.registers[ins.Src]
		}
	}
}

func (s *state) compute(ins object.Instruction) value {
	x, y := s.registers[ins.Dst], exactly(ins.Constant)
	if ins.OpCode.Source() == asm.RegSource {
		y = s.registers[ins.Src]
	}
	result := anything
	switch op := ins.OpCode.ALUOp(); {
	case op == asm.Mov:
		result = y
	case op == asm.Add && x.kind == number && y.kind != number:
		x, y = y, x
		fallthrough
	case op == asm.Add && x.kind != number:
		result.kind, result.mapName = x.kind, x.mapName
		if x.constant && y.constant {
			result.constant, result.offset = true, x.offset+y.offset
		}
	case op == asm.Sub && x.kind != number && y.kind == number:
		result.kind, result.mapName = x.kind, x.mapName
	case op == asm.Add && max(x.most, y.most) < 1<<63:
		result = upTo(x.most + y.most)
	case op == asm.Mul && max(x.most, y.most) <= math.MaxUint32:
		result = upTo(x.most * y.most)
	case op == asm.And:
		result = upTo(min(x.most, y.most))
	case op == asm.Or, op == asm.Xor:
		result = upTo(max(x.most, y.most))
	case op == asm.RSh && y.constant:
		result = upTo(x.most >> (y.offset & 63))
	case op == asm.LSh && y.constant && int(y.offset&63) <= bits.LeadingZeros64(x.most):
		result = upTo(x.most << (y.offset & 63))
	case op == asm.Swap:
		// The verifier keeps no bound through a swap of any width, nor through a division.
		return anything
	}
	if ins.OpCode.Class() == asm.ALUClass && result.most > math.MaxUint32 {
		return upTo(math.MaxUint32)
	}
	return result
}
