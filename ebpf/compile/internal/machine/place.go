package machine

import (
	"maps"
	"math"
	"slices"

	"github.com/cilium/ebpf/asm"
)

// place is a register or, from firstSlot up, eight bytes of the stack.
type place int

const (
	firstSlot     place = 16
	slotSize            = 8
	maxStackSlots       = 512 / slotSize
	// scratch holds no value: it serves the moves at a jump.
	scratch = place(asm.R9)
	// spare is the slot of the map key, which afterwards serves those moves too.
	spare = firstSlot
)

// registers are in order of preference: using r6 and up makes the program save them on entry.
var registers = []place{1, 2, 3, 4, 5, 0, 6, 7, 8}

func (p place) isRegister() bool       { return p < firstSlot }
func (p place) register() asm.Register { return asm.Register(p) }
func (p place) offset() int16          { return int16(-slotSize * (p - firstSlot + 1)) }

// placement says where each live value is. A value is in one place only, since Linux 6.1 does not
// apply a bound tested on a register to the copy on the stack.
type placement map[Value]place

func (p placement) taken() map[place]bool {
	taken := make(map[place]bool, len(p))
	for _, at := range p {
		taken[at] = true
	}
	return taken
}

// vacancy gives a free register if there is one, and else a free slot.
func (a *allocator) vacancy(p placement) place {
	taken := p.taken()
	for _, register := range a.registers {
		if !taken[register] {
			return register
		}
	}
	return a.vacantSlot(p)
}

func (a *allocator) vacantSlot(p placement) place {
	taken, slot := p.taken(), a.lastFixedSlot()+1
	for taken[slot] {
		slot++
	}
	return slot
}

func (p placement) inOrder() []Value { return slices.Sorted(maps.Keys(p)) }

// only gives a copy that has the live values alone.
func (p placement) only(live valueSet) placement {
	kept := maps.Clone(p)
	maps.DeleteFunc(kept, func(v Value, _ place) bool { return !live[v] })
	return kept
}

// freeRegister gives a register that holds nothing. If it must, it spills the value that is read
// furthest ahead, but none of pinned.
func (a *allocator) freeRegister(pinned []Value) place {
	vacancy := a.vacancy(a.places)
	if vacancy.isRegister() {
		return vacancy
	}
	victim, furthest := Immediate, -1
	for _, v := range a.places.inOrder() {
		if a.places[v].isRegister() && !slices.Contains(pinned, v) {
			if distance := a.distance(v); distance > furthest {
				victim, furthest = v, distance
			}
		}
	}
	register := a.places[victim]
	a.move(vacancy, register)
	a.places[victim] = vacancy
	return register
}

// lookAhead bounds the search for a value's next use. Any value that far ahead is a good one to spill.
const lookAhead = 256

// distance counts the instructions to the next use of v on the likeliest path.
func (a *allocator) distance(v Value) int {
	distance := 0
	for b, from := a.block, a.next; ; from = 0 {
		for i := from; i < len(b.Insts); i++ {
			distance++
			if distance >= lookAhead || slices.Contains(b.Insts[i].reads(), v) {
				return distance
			}
		}
		switch {
		case !b.liveOut[v]:
			return math.MaxInt
		case b.Exit != Branch:
			return distance + lookAhead
		case slices.Contains(b.Cond.Values(), v):
			return distance
		case b.Then.Weight >= b.Else.Weight:
			b = b.Then
		default:
			b = b.Else
		}
	}
}

// fetch brings values into registers.
func (a *allocator) fetch(values []Value) {
	for _, v := range values {
		if slot := a.places[v]; !slot.isRegister() {
			register := a.freeRegister(values)
			a.move(register, slot)
			a.places[v] = register
		}
	}
}

func (a *allocator) move(to, from place) {
	switch {
	case to == from:
	case to.isRegister() && from.isRegister():
		a.emit(asm.Mov.Reg(to.register(), from.register()))
	case to.isRegister():
		a.emit(asm.LoadMem(to.register(), asm.RFP, from.offset(), asm.DWord))
	case from.isRegister():
		a.useSlot(to)
		a.emit(asm.StoreMem(asm.RFP, to.offset(), from.register(), asm.DWord))
	default:
		a.move(a.scratch, from)
		a.move(to, a.scratch)
	}
}

func (a *allocator) useSlot(slot place) {
	if count := int(slot-firstSlot) + 1; count > a.slots {
		a.slots = count
		a.fullAt = a.pos
	}
}

func (a *allocator) loadConstant(to place, value int64) {
	switch {
	case !to.isRegister():
		// Linux 6.1 forgets a constant that is stored to the stack directly.
		a.loadConstant(a.scratch, value)
		a.move(to, a.scratch)
	case value == int64(int32(value)):
		a.emit(asm.Mov.Imm(to.register(), int32(value)))
	case value == int64(uint32(value)):
		a.emit(asm.Mov.Imm32(to.register(), int32(value)))
	default:
		a.emit(asm.LoadImm(to.register(), value, asm.DWord))
	}
}

// choosePlaces fixes where a region finds its values: if it can, where the given jump has them.
func (a *allocator) choosePlaces(jump *Block) placement {
	chosen, taken := placement{}, map[place]bool{}
	var homeless []Value
	for _, v := range slices.Sorted(maps.Keys(jump.Target.Body.liveIn)) {
		at, found := a.places[jump.arg(v).Value]
		if found && !taken[at] {
			chosen[v] = at
			taken[at] = true
		} else {
			homeless = append(homeless, v)
		}
	}
	for _, v := range homeless {
		chosen[v] = a.vacancy(chosen)
	}
	counter := jump.Target.Counter
	if slot, isLive := chosen[counter]; isLive && !slot.isRegister() {
		chosen[counter] = a.registers[0]
		for v, at := range chosen {
			if v != counter && at == a.registers[0] {
				chosen[v] = slot
			}
		}
	}
	return chosen
}

// shuffle puts a jump's arguments where its target finds them. The moves must act as if at once, so
// one is made only when no other still reads its destination. Constants read nothing, and go last.
func (a *allocator) shuffle(jump *Block) {
	type transfer struct{ to, from place }
	var pending []transfer
	wanted := jump.Target.places
	values := slices.Sorted(maps.Keys(wanted))
	for _, v := range values {
		if source := jump.arg(v).Value; source != Immediate && a.places[source] != wanted[v] {
			pending = append(pending, transfer{wanted[v], a.places[source]})
		}
	}
	for len(pending) > 0 {
		ready := slices.IndexFunc(pending, func(t transfer) bool {
			return !slices.ContainsFunc(pending, func(other transfer) bool { return other.from == t.to })
		})
		if ready >= 0 {
			a.move(pending[ready].to, pending[ready].from)
			pending = slices.Delete(pending, ready, ready+1)
			continue
		}
		// Only cycles are left. One value steps aside, to the stack if other moves need the scratch register.
		aside := a.scratch
		if slices.ContainsFunc(pending, func(t transfer) bool { return !t.to.isRegister() }) {
			aside = spare
		}
		a.move(aside, pending[0].from)
		pending[0].from = aside
	}
	for _, v := range values {
		if arg := jump.arg(v); arg.Value == Immediate {
			a.loadConstant(wanted[v], arg.Imm)
		}
	}
}
