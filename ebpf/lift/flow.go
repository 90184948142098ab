package lift

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/digraph"
)

// flow is what the jumps alone say about a program. Its slices are indexed like the code.
type flow struct {
	code []object.Instruction
	// isTarget marks the instructions at which paths can meet.
	isTarget []bool
	// rank is a reverse postorder: outside loops, an instruction ranks after all that lead to it.
	rank []int
	// reachesStop marks the instructions that may lead to the stop point before their function returns.
	reachesStop []bool
}

func newFlow(program *object.Program, stop *stopPoint) *flow {
	code := program.Instructions
	f := &flow{
		code:        code,
		isTarget:    make([]bool, len(code)+1),
		rank:        make([]int, len(code)+1),
		reachesStop: make([]bool, len(code)+1),
	}
	for _, ins := range code {
		if ins.Target != object.NoTarget {
			f.isTarget[ins.Target] = true
		}
	}
	// The programs of a chain rank in their order.
	starts := []int{0}
	for _, next := range program.Next {
		starts = slices.Insert(starts, 0, next.Start)
	}
	predecessors := make([][]int, len(code)+1)
	for i, pc := range digraph.Postorder(len(code)+1, starts, f.successors) {
		f.rank[pc] = len(code) + 1 - i
		for _, successor := range f.successors(pc) {
			predecessors[successor] = append(predecessors[successor], pc)
		}
	}
	if stop != nil {
		f.markStops(stop, predecessors)
	}
	return f
}

func (f *flow) successors(pc int) []int {
	switch {
	case pc == len(f.code), f.code[pc].OpCode.JumpOp() == asm.Exit:
		return nil
	case f.code[pc].Target == object.NoTarget:
		return []int{pc + 1}
	case f.code[pc].OpCode.JumpOp() == asm.Ja:
		return []int{f.code[pc].Target}
	default:
		return []int{f.code[pc].Target, pc + 1}
	}
}

func (f *flow) markStops(stop *stopPoint, predecessors [][]int) {
	var stops []int
	callbacks := false
	for _, ins := range f.code {
		callbacks = callbacks || ins.IsLoadOfFunctionPointer()
	}
	for pc, ins := range f.code {
		switch {
		case isLookup(ins):
			if name := f.mapArgument(pc); pc == stop.call || stop.call == anyCall && (name == "" || name == stop.mapName) {
				stops = append(stops, pc)
			}
		case callbacks && ins.OpCode.JumpOp() == asm.Call,
			ins.OpCode.JumpOp() == asm.Ja && ins.OpCode.Source() == asm.RegSource:
			// A helper may run a callback, and an indirect jump may go anywhere.
			stops = append(stops, pc)
		}
	}
	for _, pc := range digraph.Postorder(len(predecessors), stops, func(pc int) []int { return predecessors[pc] }) {
		f.reachesStop[pc] = true
	}
}

func isLookup(ins object.Instruction) bool {
	return ins.IsBuiltinCall() && asm.BuiltinFunc(ins.Constant) == asm.FnMapLookupElem
}

// mapArgument names the map that the call at pc passes in r1, or gives "" if its block does not say.
func (f *flow) mapArgument(pc int) string {
	for ; pc > 0 && !f.isTarget[pc]; pc-- {
		switch ins := f.code[pc-1]; {
		case ins.Dst == asm.R1 && ins.IsLoadFromMap() && ins.Src == asm.PseudoMapFD:
			return ins.Reference()
		case ins.Dst == asm.R1, ins.OpCode.Class().IsJump(), ins.OpCode.Mode() == asm.AtomicMode:
			return ""
		}
	}
	return ""
}

// isEpilogue reports whether only a few plain instructions lie between pc and an exit.
func (f *flow) isEpilogue(pc int) bool {
	const maxLength = 8
	for range maxLength {
		switch successors := f.successors(pc); {
		case len(successors) == 0:
			return true
		case len(successors) > 1, f.code[pc].OpCode.JumpOp() == asm.Call:
			return false
		default:
			pc = successors[0]
		}
	}
	return false
}

// passesOnResult reports whether the code from pc on only moves registers about, and then returns with the
// low half of r0 as it was.
func (f *flow) passesOnResult(pc int) bool {
	holdsResult := map[asm.Register]bool{asm.R0: true}
	for range f.code {
		if pc == len(f.code) {
			break
		}
		switch ins := f.code[pc]; {
		case ins.OpCode.JumpOp() == asm.Exit:
			return holdsResult[asm.R0]
		case ins.OpCode.JumpOp() == asm.Ja && ins.OpCode.Source() == asm.ImmSource:
			pc = ins.Target
		case ins.OpCode.ALUOp() == asm.Mov && ins.Offset == 0 && ins.Dst != asm.R10:
			holdsResult[ins.Dst] = ins.OpCode.Source() == asm.RegSource && holdsResult[ins.Src]
			pc++
		default:
			return false
		}
	}
	return false
}
