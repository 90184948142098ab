// Package nfp checks a program against what the Linux driver for Netronome's NICs will offload.
//
// The rules are those of drivers/net/ethernet/netronome/nfp/bpf and kernel/bpf/offload.c in Linux
// 6.12: first its hook in the verifier (verifier.c), and then its JIT (jit.c), which refuses more.
// The driver reads further limits from the firmware, so passing is necessary but not sufficient.
package nfp

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/diag"
)

const (
	// MaxInstructions is the most that the firmware's 16-bit field can allow. It counts the NIC's own
	// instructions, of which most eBPF instructions take several.
	MaxInstructions = math.MaxUint16
	// MaxStack is eBPF's own limit. The firmware gives its limit in units of 64 bytes.
	MaxStack = 512
)

// Misfit is something that the driver would refuse.
type Misfit struct {
	Pos  diag.Pos
	What string
}

func (m Misfit) String() string { return m.Pos.String() + ": " + m.What }

// Check lists what does not fit in an object's only XDP program, each kind of misfit once.
func Check(o *object.Object) ([]Misfit, error) {
	program, err := o.Program("")
	if err != nil {
		return nil, err
	}
	c := &checker{code: program.Instructions, maps: o.Maps, said: map[string]bool{}}
	refuseObject := func(format string, args ...any) {
		c.misfits = append(c.misfits, Misfit{diag.Pos{File: o.Name}, fmt.Sprintf(format, args...)})
	}
	for _, name := range slices.Sorted(maps.Keys(o.Maps)) {
		used := slices.ContainsFunc(c.code, func(ins object.Instruction) bool {
			return ins.IsLoadFromMap() && ins.Reference() == name
		})
		switch spec := o.Maps[name]; {
		case !used || spec.Type == ebpf.PerfEventArray: // stays on the host
		case o.Section(name) != nil:
			refuseObject("it has global data in %s, which a map on the NIC cannot hold", name)
		case spec.Type != ebpf.Array && spec.Type != ebpf.Hash:
			refuseObject("map %s is of type %s; only Array and Hash are offloaded", name, spec.Type)
		case spec.Flags != 0:
			refuseObject("map %s has flags", name)
		}
	}
	if program.Fragments {
		refuseObject("it is declared for frames of several buffers, and the kernel offloads no such program")
	}
	if len(c.code) > MaxInstructions {
		refuseObject("it has %d instructions, and no firmware takes over %d", len(c.code), MaxInstructions)
	}
	for pc, entry := range analyse(c.code) {
		if entry != nil {
			c.pc = pc
			c.instruction(c.code[pc], entry)
		}
	}
	return c.misfits, nil
}

type checker struct {
	code    []object.Instruction
	maps    map[string]*ebpf.MapSpec
	spans   []span
	pc      int
	said    map[string]bool
	misfits []Misfit
}

func (c *checker) refuse(format string, args ...any) {
	what := fmt.Sprintf(format, args...)
	if c.said[what] {
		return
	}
	c.said[what] = true
	ins := c.code[c.pc]
	c.misfits = append(c.misfits, Misfit{ins.Pos, fmt.Sprintf("instruction %d %s", ins.Number, what)})
}

var helpers = []asm.BuiltinFunc{asm.FnXdpAdjustHead, asm.FnXdpAdjustTail, asm.FnMapLookupElem, asm.FnMapUpdateElem,
	asm.FnMapDeleteElem, asm.FnGetPrandomU32, asm.FnPerfEventOutput}

func (c *checker) instruction(ins object.Instruction, at *state) {
	switch class := ins.OpCode.Class(); {
	case class.IsALU():
		c.arithmetic(ins, at)
	case ins.IsBuiltinCall():
		c.call(asm.BuiltinFunc(ins.Constant), at)
	case class.IsJump():
		if op := ins.OpCode.JumpOp(); op == asm.JCOND || op == asm.Ja && class == asm.Jump32Class || ins.IsKfuncCall() {
			c.refuse("is a kind of jump or call that the driver does not translate")
		}
	case class == asm.LdXClass:
		c.access(ins, at.registers[ins.Src])
	case class == asm.StClass:
		// mem_st would take one into the packet, but nfp_verify_insn never tells it where a pointer leads.
		c.refuse("stores a constant other than through a register, which the driver does not translate")
	case class == asm.StXClass:
		if ins.OpCode.Mode() == asm.AtomicMode && at.registers[ins.Src].kind != number {
			c.refuse("adds a pointer to a map's value")
		}
		c.access(ins, at.registers[ins.Dst])
	}
}

func (c *checker) arithmetic(ins object.Instruction, at *state) {
	op, wide := ins.OpCode.ALUOp(), ins.OpCode.Class() == asm.ALU64Class
	first, second := at.registers[ins.Dst], at.registers[ins.Src]
	byRegister := ins.OpCode.Source() == asm.RegSource
	switch op {
	case asm.Mod, asm.SMod:
		c.refuse("takes a remainder, which the NIC cannot")
	case asm.SDiv, asm.MovSX8, asm.MovSX16, asm.MovSX32:
		c.refuse("is a signed division or move, which the driver does not translate")
	case asm.Swap:
		if wide || ins.OpCode.Endianness() != asm.BE {
			c.refuse("swaps bytes other than to big-endian")
		}
	case asm.Mul, asm.Div:
		secondIsLarge := second.most > math.MaxUint32
		if !byRegister {
			// A negative constant is extended to 64 bits.
			secondIsLarge = ins.Constant < 0 && (wide || op == asm.Div)
		}
		if first.most > math.MaxUint32 || secondIsLarge {
			c.refuse("multiplies or divides numbers that may have over 32 bits")
		}
		if op == asm.Div && byRegister && !second.constant {
			c.refuse("divides by something that is not constant")
		}
	default:
	}
}

func (c *checker) call(helper asm.BuiltinFunc, at *state) {
	var onStack []asm.Register
	switch {
	case !slices.Contains(helpers, helper):
		c.refuse("calls %s, which the NIC does not have", helper)
	case helper == asm.FnMapLookupElem, helper == asm.FnMapDeleteElem:
		onStack = []asm.Register{asm.R2}
	case helper == asm.FnMapUpdateElem:
		onStack = []asm.Register{asm.R2, asm.R3}
		c.markUpdate(at.registers[asm.R1].mapName, at.registers[asm.R3].offset, at)
	case helper == asm.FnPerfEventOutput:
		const currentCPU = math.MaxUint32 // BPF_F_CURRENT_CPU
		if flags := at.registers[asm.R3]; !flags.constant || uint32(flags.offset) != currentCPU {
			c.refuse("sends an event other than to the current CPU")
		}
		switch data := at.registers[asm.R4]; {
		case data.kind == stackPointer:
			onStack = []asm.Register{asm.R4}
		case data.kind != packet && data.kind != mapValue && data != exactly(0):
			c.refuse("sends an event from a pointer that is not of one kind on every path")
		}
	}
	for _, r := range onStack {
		if argument := at.registers[r]; argument.kind != stackPointer || !argument.constant || argument.offset%4 != 0 {
			c.refuse("gives a helper a key, value or event that is not at a fixed, aligned place on the stack")
		}
	}
}

func (c *checker) access(ins object.Instruction, pointer value) {
	const dataEndOffset, queueOffset = 4, 16
	mode, stores := ins.OpCode.Mode(), ins.OpCode.Class().IsStore()
	size := int64(ins.OpCode.Size().Sizeof())
	offset := pointer.offset + int64(ins.Offset)
	isKnownField := size == wordSize && (stores && offset == queueOffset || !stores && offset <= dataEndOffset)
	switch {
	case mode == asm.MemSXMode:
		c.refuse("is a sign-extending load, which the driver does not translate")
	case mode == asm.AtomicMode && (ins.OpCode.AtomicOp() != asm.AddAtomic || pointer.kind != mapValue):
		c.refuse("is an atomic operation other than adding to a map's value")
	case pointer.kind == mapValue && stores && mode != asm.AtomicMode:
		c.refuse("writes to a map's value, which the NIC can only add to atomically")
	case pointer.kind == context && !isKnownField:
		c.refuse("uses a field of the context other than data and data_end")
	case (pointer.kind == mapValue || pointer.kind == stackPointer) && !pointer.constant:
		c.refuse("reaches into the stack or a map's value at a varying offset")
	case pointer.kind == stackPointer && offset < -MaxStack:
		c.refuse("uses over %d bytes of stack", MaxStack)
	case pointer.kind == number, pointer.kind == mapItself:
		c.refuse("goes through a pointer that is not of one kind on every path")
	case pointer.kind == mapValue && stores:
		c.mark(pointer.mapName, offset, size, added)
	case pointer.kind == mapValue:
		c.mark(pointer.mapName, offset, size, read)
	}
}
