package machine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cilium/ebpf/asm"
)

// keptByCalls are the registers that the allocator gives out and a helper leaves alone.
var keptByCalls = []place{6, 7, 8}

// lookUp emits an OpLookUp or an OpMember, which is the last to read the values in dying.
func (a *allocator) lookUp(inst *Inst, dying []Value) {
	a.saveFromCall(dying)
	// The key lies beyond every slot in use. Slots count downwards, so its first word has the last.
	first := a.lastFixedSlot()
	for _, at := range a.places {
		first = max(first, at)
	}
	first += place(len(inst.Key))
	a.storeKey(inst.Key, first)
	if inst.Op == OpLookUp {
		a.emit(asm.LoadMapPtr(asm.R1, 0).WithReference(inst.Map))
	} else {
		a.move(place(asm.R1), a.places[inst.A])
	}
	a.emit(asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, int32(first.offset())), asm.FnMapLookupElem.Call())
	for _, v := range dying {
		delete(a.places, v)
	}
	a.places[inst.Dst] = place(asm.R0)
	if inst.Op == OpMember {
		a.foundAsOne(inst.Dst)
	}
	if a.scratch == place(asm.R0) {
		a.places[inst.Dst] = place(asm.R1)
		a.move(place(asm.R1), a.scratch)
	}
}

// storeKey writes the words from a slot on. It spares the scratch register if it can, which may hold the
// mark of a loop's turn.
func (a *allocator) storeKey(words []Operand, first place) {
	defer func(scratch place) { a.scratch = scratch }(a.scratch)
	if free := a.vacancy(a.places); free <= place(asm.R5) {
		a.scratch = free
	}
	for i, word := range words {
		slot := first - place(i)
		switch {
		case word.Value != Immediate:
			a.move(slot, a.places[word.Value])
		case word.Imm == int64(int32(word.Imm)):
			a.useSlot(slot)
			a.emit(a.store(asm.RFP, slot.offset(), word, asm.DWord))
		default:
			a.loadConstant(slot, word.Imm)
		}
	}
}

// saveFromCall moves the values that outlive a call to where it leaves them alone. Those that are read
// soonest get the registers.
func (a *allocator) saveFromCall(dying []Value) {
	values := slices.Sorted(maps.Keys(a.places))
	slices.SortStableFunc(values, func(x, y Value) int { return cmp.Compare(a.distance(x), a.distance(y)) })
	for _, v := range values {
		if a.places[v] > place(asm.R5) || slices.Contains(dying, v) {
			continue
		}
		taken := a.places.taken()
		to := a.vacantSlot(a.places)
		if free := slices.IndexFunc(keptByCalls, func(register place) bool { return !taken[register] }); free >= 0 {
			to = keptByCalls[free]
		}
		a.move(to, a.places[v])
		a.places[v] = to
	}
}

// foundAsOne turns the result of a look-up into 0 or 1. The verifier allows no arithmetic on it, so that
// takes a jump.
func (a *allocator) foundAsOne(result Value) {
	found, rest := a.newBasic(a.current.weight), a.newBasic(a.current.weight)
	a.test(Cond{Jump: asm.JNE, A: result}, found, rest)
	a.current = found
	a.emit(asm.Mov.Imm(asm.R0, 1))
	found.next, a.current = rest, rest
}
