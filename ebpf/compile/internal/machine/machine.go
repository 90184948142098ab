// Package machine turns trees of instructions over any number of values into eBPF: it allocates
// registers, lays out the blocks and resolves the jumps.
package machine

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/internal/diag"
)

// Value names a 64-bit number or a pointer. Within a region each is assigned once.
type Value int32

// The values that exist on entry. Further ones are numbered from FirstValue.
const (
	Immediate Value = iota // no value: an Operand's Imm counts
	Data                   // the packet's first byte
	DataEnd                // just past its last
	Record                 // the record's first byte
	Context                // the struct xdp_md
	FirstValue
)

// LoadData fetches Data anew.
var LoadData = Operation{Op: OpLoad, A: Context, Size: 4}

// Operand is a value or a constant. Only OpMove and the arguments of a jump take constants that
// eBPF's sign-extended 32 bits cannot hold.
type Operand struct {
	Value Value
	Imm   int64
}

// Op says what an Inst does.
type Op uint8

const (
	OpMove   Op = iota // Dst = B
	OpArith            // Dst = A ALU B
	OpSwap             // Dst = the low Size bytes of A, reversed
	OpLoad             // Dst = Size bytes at A + Offset
	OpStore            // Size bytes at A + Offset = B
	OpGuard            // reject unless Cond
	OpLookUp           // Dst = what the map called Map has for Key, or zero
	OpMember           // Dst = 1 if the map A has Key, and else 0
	OpResult           // A goes to r1, for what follows an Accept
	// These are for the copies that are not Direct.
	OpFetch   // Dst = Size bytes of the kernel's buffers at the offset A + Offset, in which A may be absent
	OpMeasure // Dst = the frame's length
	OpContext // Dst = the 32-bit field of the context at Offset
	OpMark    // A goes to markRegister, which nothing reads
	// These are for driven loops: see driven.go.
	OpSave    // word Offset of the state = B
	OpRestore // Dst = word Offset of the state
	OpLoop    // call bpf_loop with the callback called Map, and the flags A
)

// Operation is all that decides the result of an instruction.
type Operation struct {
	Op  Op
	ALU asm.ALUOp
	// Narrow works on the low 32 bits and clears the rest.
	Narrow       bool
	A            Value
	B            Operand
	Size, Offset int
}

// Inst is one instruction.
type Inst struct {
	Operation
	Dst  Value
	Cond Cond
	// Map and Key belong to a look-up. Key is in little-endian words.
	Map string
	Key []Operand
	// Short marks a guard that may fail only because the frame goes on beyond what the code can see.
	Short bool
	Pos   diag.Pos
}

// MaxCondValues is the most values that one Cond may read: all are held in registers at once. That
// leaves four of the nine for the values that nearly every path keeps.
const MaxCondValues = 5

// Cond is the comparison of A with B or, if it has Parts, their conjunction.
type Cond struct {
	Jump   asm.JumpOp
	Narrow bool
	A      Value
	B      Operand
	Parts  []Cond
	// Negated turns the result round.
	Negated bool
}

// Not gives the opposite condition.
func (c Cond) Not() Cond {
	c.Negated = !c.Negated
	return c
}

// Values gives the values that c reads, some perhaps more than once.
func (c Cond) Values() []Value {
	values := present(c.A, c.B.Value)
	for _, part := range c.Parts {
		values = append(values, part.Values()...)
	}
	return values
}

func (inst *Inst) reads() []Value {
	values := append(present(inst.A, inst.B.Value), inst.Cond.Values()...)
	for _, word := range inst.Key {
		values = append(values, present(word.Value)...)
	}
	return values
}

func present(candidates ...Value) []Value {
	var values []Value
	for _, v := range candidates {
		if v != Immediate {
			values = append(values, v)
		}
	}
	return values
}

// Exit says how a block ends.
type Exit int

const (
	Reject Exit = iota
	Accept
	Jump
	Branch
)

// Block is straight-line code and its end.
type Block struct {
	Insts []Inst
	Exit  Exit
	// Reason is added to what an Accept returns. It is zero except for the reports of a deployed variant.
	Reason int32
	// Cond, Then and Else belong to a Branch.
	Cond       Cond
	Then, Else *Block
	// Target and Args belong to a Jump, which assigns all of Args at once.
	Target *Region
	Args   map[Value]Operand
	// Pos is the source of the block's end.
	Pos    diag.Pos
	Weight float64
	// Stride is higher for the arm of a Branch that the verifier should follow first in a long loop.
	Stride int64

	liveIn, liveOut valueSet
	// dying lists, for each instruction, the values that it is the last to read.
	dying [][]Value
}

// Region is a tree of blocks.
type Region struct {
	Body *Block
	// Loop is the same, and not zero, for regions that lie on a cycle together.
	Loop int
	// Long marks the regions of a loop that may turn thousands of times.
	Long bool
	// Driven marks those of a loop that bpf_loop is to turn.
	Driven bool
	// Counter, if set, tells the turns of the loop apart. It is in a register on entry, where the verifier looks.
	Counter Value

	places placement
	first  *basic
}

// Program is regions in reverse postorder, the entry first.
type Program struct {
	Regions []*Region
	Pos     diag.Pos
	// HasRecord asks for the lookup that gives Record.
	HasRecord bool
	Reader    Reader
	// LastValue is the highest value. Fixed has those from FirstValue on that only the entry assigns.
	LastValue Value
	Fixed     []Value

	// callback is the program's name, if it is one.
	callback string
}

// Instruction is an eBPF instruction and where it comes from.
type Instruction struct {
	asm.Instruction
	Pos diag.Pos
}

// Code is an assembled program. Its references are to maps and callbacks.
type Code struct {
	Instructions []Instruction
	// Slots counts 8-byte instruction slots, and StackSize bytes.
	Slots, StackSize int
	// Context is the offset on the stack at which the code keeps its context, or zero.
	Context int16
	// Callbacks are the functions that it refers to, each by its Name.
	Callbacks []*Code
	Name      string
}

// Assemble gives the eBPF for the copies of a parser, in the order of their readers. It changes them.
func Assemble(convention Convention, copies ...*Program) (*Code, error) {
	a := &allocator{Convention: convention}
	var callbacks []*Code
	for _, p := range copies {
		turns, stateWords := p.driveLoops()
		a.stateWords = max(a.stateWords, stateWords)
		for _, turn := range turns {
			callback, err := (&allocator{Convention: convention, inCallback: true}).assemble(turn)
			if err != nil {
				return nil, err
			}
			callbacks = append(callbacks, callback)
			a.calleeSlots = max(a.calleeSlots, callback.StackSize/slotSize)
		}
	}
	code, err := a.assemble(copies...)
	if err != nil {
		return nil, err
	}
	code.Callbacks = callbacks
	if convention.Scattered() {
		code.Context = contextSlot.offset()
	}
	return code, nil
}

func (a *allocator) assemble(copies ...*Program) (*Code, error) {
	p := copies[0]
	a.pos = p.Pos
	a.allocateCopies(copies)
	if slots := a.slotsWithCallee(); slots > maxStackSlots {
		return nil, diag.Limitf(a.fullAt,
			"the parser needs %d bytes of stack for the values that it reads later, over eBPF's limit of %d",
			slots*slotSize, maxStackSlots*slotSize)
	}
	code := resolve(layOut(a.blocks))
	if code.Slots > maxProgramSlots {
		return nil, diag.Limitf(p.Pos, "the parser takes %d instructions, over the kernel's limit of %d",
			code.Slots, maxProgramSlots)
	}
	code.Name, code.StackSize = p.callback, a.slots*slotSize
	return code, nil
}
