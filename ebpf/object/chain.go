package object

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/internal/digraph"
)

// Link is a slot of a program array that the object fills with one of its own programs.
type Link struct {
	Map string
	Slot
}

// Linked is a Link whose program is part of a chain, from the instruction with the index Start on.
type Linked struct {
	Link
	Start int
}

// tailTag begins the tag by which Cilium's loader fills a slot, as in "tail:cilium_calls/7".
const tailTag = "tail:"

// maxChained keeps a chain within the 32 tail calls that every kernel allows.
const maxChained = 32

// Links lists the slots that initialisers, iproute2's section names or Cilium's tags fill. It leaves out those that
// two programs claim.
func (o *Object) Links() []Link {
	var links []Link
	for _, name := range slices.Sorted(maps.Keys(o.Maps)) {
		for _, slot := range o.Map(name).Slots {
			links = append(links, Link{name, slot})
		}
	}
	for _, program := range o.Programs() {
		for _, tag := range program.Tags {
			place, isTail := strings.CutPrefix(tag, tailTag)
			array, number, _ := strings.Cut(place, "/")
			index, err := strconv.ParseUint(number, 0, 32)
			link := Link{array, Slot{uint32(index), program.Name}}
			if isTail && err == nil && !slices.Contains(links, link) {
				links = append(links, link)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(links), func(link Link) bool {
		array := o.Maps[link.Map]
		isSlot := array != nil && array.Type == ebpf.ProgramArray && link.Index < array.MaxEntries
		isRival := func(other Link) bool { return other.Map == link.Map && other.Index == link.Index && other != link }
		return !isSlot || o.programs[link.Name] == nil || slices.ContainsFunc(links, isRival)
	})
}

// Chain gives a program followed by some of those that its tail calls lead to, with at most room further
// instructions. Its Next says where each starts. Which programs it takes, and in what order, bears on no proof:
// a call is followed only if it leads forwards, so none runs twice.
func (o *Object) Chain(first *Program, room int) (*Program, error) {
	isForeign := func(link Link) bool { return !mayFollow(first, o.define(o.programs[link.Name])) }
	all := o.Links()
	links := slices.DeleteFunc(slices.Clone(all), isForeign)
	taken, isPartial := o.choosePrograms(first.Name, links, room)
	chain := &Program{ProgramDefinition: first.ProgramDefinition, Links: all, IsPartial: isPartial}
	for _, name := range taken {
		next, err := o.link(o.programs[name])
		if err != nil {
			return nil, err
		}
		for _, link := range links {
			if link.Name == name && name != first.Name {
				chain.Next = append(chain.Next, Linked{link, len(chain.Instructions)})
			}
		}
		chain.append(next.Instructions)
	}
	return chain, nil
}

// Around gives the indices of the instructions of the one program in a chain that has some index. Any other
// program is its only one.
func (p *Program) Around(index int) (from, to int) {
	for _, next := range p.Next {
		if next.Start > index {
			return from, next.Start
		}
		from = next.Start
	}
	return from, len(p.Instructions)
}

// mayFollow reports whether a loader loads a program, and as it does the first. `tc` gives an untyped one its type.
// A chain has the first's definition, so it would not know of another's handler for bpf_throw.
func mayFollow(first *Program, next ProgramDefinition) bool {
	isAlike := next.Type == first.Type && next.Flags == first.Flags
	return !next.Optional && !next.HasHandler() && (isAlike || next.Kind == Untyped)
}

func (p *Program) append(code []Instruction) {
	start, number := len(p.Instructions), 0
	if start > 0 {
		last := p.Instructions[start-1]
		number = last.Number + int(last.Width())
	}
	for _, ins := range code {
		ins.Number += number
		if ins.Target != NoTarget {
			ins.Target += start
		}
		p.Instructions = append(p.Instructions, ins)
	}
}

// choosePrograms takes the smallest that those already taken call, for as long as there is room. It gives callers
// before the programs that they call, cycles apart.
func (o *Object) choosePrograms(first string, links []Link, room int) (ordered []string, isPartial bool) {
	size := func(name string) int { return len(o.programs[name].Instructions) }
	taken, called := []string{first}, map[string][]string{}
	var waiting []string
	for {
		latest := taken[len(taken)-1]
		called[latest] = likelyCallees(o.programs[latest].Instructions, links)
		isTaken := func(name string) bool { return slices.Contains(taken, name) }
		waiting = slices.DeleteFunc(append(waiting, called[latest]...), isTaken)
		if len(waiting) == 0 || len(taken) > maxChained {
			break
		}
		next := slices.MinFunc(waiting, func(x, y string) int { return size(x) - size(y) })
		if size(next) > room {
			isPartial = true
			break
		}
		taken, room = append(taken, next), room-size(next)
	}
	callees := func(caller int) (indices []int) {
		for i, name := range taken {
			if slices.Contains(called[taken[caller]], name) {
				indices = append(indices, i)
			}
		}
		return indices
	}
	for _, i := range slices.Backward(digraph.Postorder(len(taken), []int{0}, callees)) {
		ordered = append(ordered, taken[i])
	}
	return ordered, isPartial
}

// likelyCallees goes by the last write to r3 before each tail call. Unless that is a constant, any slot may be meant.
func likelyCallees(code asm.Instructions, links []Link) (names []string) {
	var setsSlot asm.Instruction
	for _, ins := range code {
		if ins.Dst == asm.R3 && (ins.OpCode.Class().IsALU() || ins.OpCode.Class().IsLoad()) {
			setsSlot = ins
		}
		if !ins.IsBuiltinCall() || asm.BuiltinFunc(ins.Constant) != asm.FnTailCall {
			continue
		}
		isConstant := setsSlot.OpCode.ALUOp() == asm.Mov && setsSlot.OpCode.Source() == asm.ImmSource
		for _, link := range links {
			if !isConstant || uint32(setsSlot.Constant) == link.Index {
				names = append(names, link.Name)
			}
		}
	}
	return names
}
