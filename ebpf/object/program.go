package object

import (
	"cmp"
	"errors"
	"fmt"
	"path"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/internal/diag"
)

// NoTarget is the Target of an instruction that names no other.
const NoTarget = -1

// Program is one program followed by the functions that it calls.
type Program struct {
	ProgramDefinition
	Instructions []Instruction
	// The rest is zero unless the program is a Chain. Links are all of the object's, and Next those that are
	// followed. IsPartial says that more room would have taken in more.
	Links     []Link
	Next      []Linked
	IsPartial bool
}

// Instruction is an instruction with its place in the program and in the source.
type Instruction struct {
	asm.Instruction
	// Number counts 8-byte slots from the program's start, as the verifier's log does.
	Number int
	// Target is the index of the instruction that this one jumps to, calls or takes the address of.
	Target int
	// Pos and Line are the source line. Without line information, Pos names the object.
	Pos  diag.Pos
	Line string
	// Relocation is nil unless the loader rewrites the instruction to suit the running kernel (CO-RE).
	Relocation *Relocation
	// Extern is nil unless the instruction calls, or loads the address of, something outside the object.
	// Its own Src and Constant then mean nothing.
	Extern *Extern
}

// The constants of two atomic instructions of Linux 6.15: BPF_LOAD_ACQ and BPF_STORE_REL.
const (
	loadAcquire  = 0x100
	storeRelease = 0x110
)

// IsLoadAcquire reports whether the instruction is Dst = *(Src + Offset), though its class is a store's.
func (ins Instruction) IsLoadAcquire() bool { return ins.isAtomic() && ins.Constant == loadAcquire }

// IsStoreRelease reports whether the instruction is *(Dst + Offset) = Src.
func (ins Instruction) IsStoreRelease() bool { return ins.isAtomic() && ins.Constant == storeRelease }

func (ins Instruction) isAtomic() bool {
	return ins.OpCode.Class() == asm.StXClass && ins.OpCode.Mode() == asm.AtomicMode
}

// IsMayGoto reports whether the instruction jumps to Target once the program's budget for loops is spent.
func (ins Instruction) IsMayGoto() bool {
	// Src chooses among the conditional pseudo-jumps, and BPF_MAY_GOTO is 0.
	return ins.OpCode.Class() == asm.JumpClass && ins.OpCode.JumpOp() == asm.JCOND && ins.Src == 0
}

func (o *Object) link(spec *ebpf.ProgramSpec) (*Program, error) {
	if len(spec.Instructions) == 0 {
		return nil, o.errorf("program %s is empty", spec.Name)
	}
	code := o.number(spec.Instructions)
	byNumber, bySymbol := map[int]int{}, map[string]int{}
	for i, ins := range code {
		byNumber[ins.Number] = i
		if _, seen := bySymbol[ins.Symbol()]; !seen && ins.Symbol() != "" {
			bySymbol[ins.Symbol()] = i
		}
	}
	var at place
	for i := range code {
		ins := &code[i]
		// Each function is copied whole from its section, and its first instruction has its symbol.
		if ins.Symbol() != "" {
			at = o.functions[ins.Symbol()]
		}
		if err := cmp.Or(ins.aim(byNumber, bySymbol), o.relocate(ins, at)); err != nil {
			return nil, o.errorf("instruction %d of %s %v", ins.Number, spec.Name, err)
		}
		at.offset += ins.Size()
	}
	return &Program{ProgramDefinition: o.define(spec), Instructions: code}, nil
}

// number gives each instruction its number and its source line, which holds until the next one.
func (o *Object) number(instructions asm.Instructions) []Instruction {
	code := make([]Instruction, len(instructions))
	number, pos, text := 0, diag.Pos{File: o.Name}, ""
	for i, ins := range instructions {
		if line, ok := ins.Source().(*btf.Line); ok && line.LineNumber() > 0 {
			pos = diag.Pos{File: path.Clean(line.FileName()), Line: int(line.LineNumber()), Column: int(line.LineColumn())}
			text = line.Line()
		}
		code[i] = Instruction{Instruction: ins, Number: number, Target: NoTarget, Pos: pos, Line: text}
		number += int(ins.Width())
	}
	return code
}

// aim resolves a jump or a call. The error completes "instruction 7 of filter ...".
func (ins *Instruction) aim(byNumber map[int]int, bySymbol map[string]int) error {
	if ins.Dst > asm.R10 || ins.Src > asm.R10 {
		return errors.New("names a register that does not exist")
	}
	if ins.IsFunctionReference() {
		if target, found := bySymbol[ins.Reference()]; found {
			ins.Target = target
		}
		return nil
	}
	distance, jumps := jumpDistance(ins.Instruction)
	if !jumps {
		return nil
	}
	target, found := byNumber[ins.Number+1+distance]
	if !found {
		return errors.New("jumps to no instruction")
	}
	ins.Target = target
	return nil
}

// relocate says what a loader does to the instruction at a place. Its errors are like those of aim.
func (o *Object) relocate(ins *Instruction, at place) (err error) {
	ins.Extern = o.externs[at]
	record, relocated := o.relocations[at]
	if relocated != (btf.CORERelocationMetadata(&ins.Instruction) != nil) {
		return ambiguous("is near a misplaced CO-RE relocation")
	}
	if !relocated {
		return nil
	}
	ins.Relocation, err = o.types.describe(record, ins.Instruction)
	if err != nil {
		return fmt.Errorf("has a damaged CO-RE relocation: %w", err)
	}
	return nil
}

func jumpDistance(ins asm.Instruction) (distance int, jumps bool) {
	switch op := ins.OpCode; {
	case !op.Class().IsJump(), op.JumpOp() == asm.Call, op.JumpOp() == asm.Exit:
		return 0, false
	case op.JumpOp() == asm.Ja && op.Class() == asm.Jump32Class:
		return int(ins.Constant), true
	default:
		return int(ins.Offset), true
	}
}
