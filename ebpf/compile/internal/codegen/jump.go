package codegen

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// holdsPointer reports whether r receives the cursor as a packet pointer.
func (g *generator) holdsPointer(r *flow.Region) bool {
	return g.p.Reads(r, g.p.Cursor) && (r.Loop == nil || r.Loop.Counter != g.p.Cursor)
}

// enter starts a region, all of whose entries from before it have been generated.
func (g *generator) enter(r *flow.Region, out *machine.Block) *path {
	p := &path{
		generator: g,
		region:    r,
		out:       out,
		pos:       r.Body.Pos,
		facts:     flow.NewFacts(g.terms),
		values:    map[*term.Term]machine.Operand{},
		results:   map[machine.Operation]machine.Value{},
		loads:     map[loadKey]machine.Value{},
		seen:      map[machine.Value]flow.Range{},
		bases:     []base{{pointer: machine.Data}},
	}
	if g.holdsPointer(r) {
		cursor := base{offset: flow.Linear{}.Plus(g.p.Cursor, 1), pointer: param(g.p.Cursor), have: unchecked}
		if r.Rebase {
			cursor = p.rebase(cursor)
		} else {
			cursor = g.agree(r, cursor)
		}
		p.bases = append(p.bases, cursor)
	}
	for _, number := range r.Params {
		value := param(g.p.Registers[number])
		if hi, found := g.highest[regionValue{r, value}]; found && !r.Head {
			p.seen[value] = flow.Range{Hi: hi}
		}
	}
	for _, number := range r.Forget {
		register := g.p.Registers[number]
		p.values[register] = p.forget(p.truncate(operand(param(register)), register.Width))
	}
	// Every jump here has shown the verifier these bounds on the counter; see count.
	switch {
	case r.Loop == nil:
	case r.Loop.Counter == g.p.Cursor:
		p.seen[param(g.p.Cursor)] = flow.Range{Hi: uint64(g.p.MaxFrame)}
	case r.Loop.Falls:
		p.seen[param(r.Loop.Counter)] = flow.Range{Hi: maxPointerOffset}
	}
	return p
}

// agree settles how far ahead of the cursor a region's pointer is and how much lies checked beyond
// the cursor. It takes both from the likeliest jump, and finishes all the jumps to suit.
func (g *generator) agree(r *flow.Region, cursor base) base {
	arrivals := g.arrivals[r.Index]
	g.arrivals[r.Index] = nil
	likeliest := slices.MaxFunc(arrivals, func(x, y *path) int { return cmp.Compare(x.source.Weight, y.source.Weight) })
	// least is what every jump has checked beyond the cursor already, and so comes free.
	least := int64(math.MaxInt64)
	cursor.min = math.MaxInt64
	for _, p := range arrivals {
		next := p.offset(g.p.NextCursor(p.source))
		from := p.bases[p.baseOf(next)]
		least = min(least, from.have-next.Const)
		cursor.min = min(cursor.min, from.min+next.Const)
		cursor.max = max(cursor.max, from.max+next.Const)
		if p == likeliest {
			cursor.bias = max(0, g.entryNeed(r))
			// The other jumps must check as much, so it may be no more than the region is sure to demand.
			// If it is less, the region checks for itself, and is handed the pointer to compare.
			if from.have-next.Const >= g.entryNeed(r) {
				cursor.bias, cursor.have = from.bias-next.Const, g.entryNeed(r)
			}
		}
	}
	cursor.have = max(cursor.have, least, unchecked)
	// The verifier reads through no pointer that may lie before the packet.
	cursor.bias = max(cursor.bias, -cursor.min)
	for _, p := range arrivals {
		p.passPointer(cursor.bias, cursor.have)
	}
	return cursor
}

// jump ends a path at another region.
func (p *path) jump() {
	jump := p.source
	target := jump.Target
	p.out.Exit = machine.Jump
	p.out.Target = &p.regions[target.Index]
	p.out.Args = map[machine.Value]machine.Operand{}
	for _, number := range target.Params {
		register := p.p.Registers[number]
		switch {
		case target.Loop != nil && register == target.Loop.Counter:
			p.out.Args[param(register)] = p.count(target.Loop, p.p.Arg(jump, number))
		case register != p.p.Cursor:
			value := p.value(p.p.Arg(jump, number))
			p.out.Args[param(register)] = value
			key := regionValue{target, param(register)}
			p.highest[key] = max(p.highest[key], p.bounds(value).Hi)
		}
	}
	if length, demands := p.demands.AfterJump(jump); demands && !p.KeepChecks {
		// A debt is forgiven if the target is sure to demand as much.
		p.debts = slices.DeleteFunc(p.debts, length.Includes)
	}
	p.payDebts()
	switch {
	case !p.holdsPointer(target):
	case target.Rebase:
		p.passPointer(0, unchecked)
	default:
		next := p.offset(p.p.NextCursor(jump))
		at := p.baseOf(next)
		if p.tooFar(p.bases[at].max + next.Const) {
			p.bases[at] = p.rebase(p.bases[at])
		}
		p.arrivals[target.Index] = append(p.arrivals[target.Index], p)
	}
}

// passPointer hands on a pointer bias bytes past the cursor, with have bytes from the cursor checked.
func (p *path) passPointer(bias, have int64) {
	next := p.offset(p.p.NextCursor(p.source))
	at := p.baseOf(next)
	if have != unchecked {
		p.check(at, next.Const+have)
	}
	p.out.Args[param(p.p.Cursor)] = operand(p.advance(p.bases[at], next.Const+bias))
}

// count gives the next value of a loop's counter in such a way that the verifier sees its range
// shrink. The guards that this takes never reject a packet that the spec accepts.
func (p *path) count(loop *flow.Loop, next *term.Term) machine.Operand {
	limit := p.facts.Range(next).Hi
	if loop.Counter == p.p.Cursor {
		limit = uint64(p.p.MaxFrame)
	}
	if p.region.Loop != loop {
		return p.startCount(loop, next, limit)
	}
	if next == loop.Counter {
		return p.value(next)
	}
	form := p.facts.Flatten(next)
	for _, a := range form.Addends {
		if a.Term != loop.Counter {
			p.show(p.value(a.Term), p.facts.Range(a.Term))
		}
	}
	value := p.sumOfAddends(form)
	if !loop.Falls {
		p.show(value, flow.Range{Hi: limit})
		p.markTurn(value)
		return value
	}
	// A test for zero may have raised the lower bound, and says nothing of a result that has wrapped.
	if p.bounds(value).Hi == anything.Hi {
		p.guard(machine.Cond{Jump: asm.JSGE, A: p.register(value)})
		// A masked copy from before the guard lacks its bound.
		isCopy := func(operation machine.Operation, _ machine.Value) bool { return operation.A == value.Value }
		maps.DeleteFunc(p.results, isCopy)
	}
	if p.KeepMasks {
		value = p.truncate(value, next.Width)
	}
	p.markTurn(value)
	return value
}

// startCount is count for a jump into the loop from outside.
func (p *path) startCount(loop *flow.Loop, first *term.Term, limit uint64) machine.Operand {
	isCursor := loop.Counter == p.p.Cursor
	value := p.value(first)
	if isCursor && (p.bounds(value).Hi <= maxPointerOffset || p.Reader != machine.Direct) {
		// The verifier can skip a turn if its range lies within that of one already walked.
		value = p.forget(value)
	}
	if loop.Falls || isCursor {
		p.show(value, flow.Range{Hi: limit})
	}
	if isCursor && loop.IsLong() {
		// What has been checked from the packet's start would tell the ways into the loop apart.
		p.out.Args[machine.Data] = p.emit(machine.LoadData, anything)
		p.checkpoint(value, limit)
	}
	return value
}

// checkpoint makes the verifier remember its state, which it does at a jump if it has not done so
// for eight instructions. It finds that these jumps are never taken, and removes them.
func (p *path) checkpoint(value machine.Operand, limit uint64) {
	const interval = 8
	for range interval + 1 {
		p.guard(p.compare(asm.JLE, value, constant(limit), term.MaxWidth))
	}
}

// forget gives a small number back, but the verifier knows nothing of a difference of pointers.
func (p *path) forget(value machine.Operand) machine.Operand {
	unknown := machine.Data
	if p.Reader != machine.Direct {
		unknown = machine.DataEnd // there are no pointers, but the verifier has no bound on the length either
	}
	pointer := p.emit(machine.Operation{Op: machine.OpArith, ALU: asm.Add, A: unknown, B: value}, anything)
	return p.arith(asm.Sub, pointer, operand(unknown))
}

// show makes the verifier see that a value lies in r, by rejecting the packet if it does not.
func (p *path) show(value machine.Operand, r flow.Range) {
	if p.bounds(value).Lo < r.Lo {
		p.guard(p.compare(asm.JLE, value, constant(r.Lo-1), term.MaxWidth).Not())
	}
	if p.bounds(value).Hi > r.Hi {
		p.guard(p.compare(asm.JLE, value, constant(r.Hi), term.MaxWidth))
	}
}

// maxUnspilled is how many parameters surely stay in registers, beside the pointers and what a region computes.
const maxUnspilled = 4

// markEntry is markTurn for the Direct copy, whose counter goes to the stack only around the look-up of a live set or
// among many other values. The moves at a jump may overwrite the mark, so it is made after them, on entry to each
// region of the loop.
func (p *path) markEntry() {
	r := p.region
	if p.Reader != machine.Direct || r.Loop == nil || r.Loop.Counter == nil || !p.p.Reads(r, r.Loop.Counter) {
		return
	}
	p.regions[r.Index].Counter = param(r.Loop.Counter)
	if len(p.lists) > 0 || len(r.Params) > maxUnspilled {
		mark := machine.Operation{Op: machine.OpMark, A: param(r.Loop.Counter)}
		p.out.Insts = append(p.out.Insts, machine.Inst{Operation: mark, Pos: p.pos})
	}
}
