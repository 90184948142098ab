package machine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/internal/digraph"
)

// No verifier can walk the turns that 65,535 bytes allow a loop. So a driven loop becomes a callback of
// bpf_loop, which makes one turn and is walked once. The callback and its caller share a state on the
// caller's stack: a step that says where to go on, and the values that are live there.

// The first words of the state.
const (
	stepWord = iota
	contextWord
	resultWord // the operand of an OpResult
	firstValueWord
)

const (
	// rejectStep is the step while a turn is under way, so a guard that fails need not set it.
	rejectStep = 0
	// What a callback returns.
	turnAgain, stopTurning = 0, 1
)

// step is a place to go on at: a region or, if that is nil, an Accept.
type step struct {
	region *Region
	reason int32
	result bool
}

// driver takes one loop out of a program.
type driver struct {
	*Program
	members []*Region
	// steps are numbered from 1, and words has the values from firstValueWord on.
	steps []step
	words []Value
}

// driveLoops replaces each driven loop by the call of a callback, and gives those. It also gives the
// most words that a state has.
func (p *Program) driveLoops() (callbacks []*Program, stateWords int) {
	for {
		first := slices.IndexFunc(p.Regions, func(r *Region) bool { return r.Driven })
		if first < 0 {
			return callbacks, stateWords
		}
		p.findLiveValues()
		d, loop := &driver{Program: p}, p.Regions[first].Loop
		d.members = slices.DeleteFunc(slices.Clone(p.Regions), func(r *Region) bool { return r.Loop != loop })
		name := fmt.Sprintf("turn_%d_%d", p.Reader, len(callbacks))
		callbacks = append(callbacks, d.drive(name))
		stateWords = max(stateWords, firstValueWord+len(d.words))
	}
}

func (d *driver) drive(name string) *Program {
	pos := d.members[0].Body.Pos
	for i, member := range d.members {
		d.addWords(member)
		member.Loop, member.Driven = 0, false
		for _, end := range member.Body.ends() {
			// A jump ahead within the loop is part of the same turn.
			if end.Exit != Reject && !slices.Contains(d.members[i+1:], end.Target) {
				d.endTurn(end)
			}
		}
	}
	call, stepValue := &Region{Body: &Block{Pos: pos, Weight: 1}}, d.newValue()
	for _, r := range d.Regions {
		for _, end := range r.Body.ends() {
			if !slices.Contains(d.members, r) && slices.Contains(d.members, end.Target) {
				d.enter(end, call, stepValue)
			}
		}
	}
	d.begin(call.Body, stepValue, name)
	d.dispatch(call.Body, false)
	entry := &Region{Body: &Block{Pos: pos, Weight: 1}}
	d.dispatch(entry.Body, true)

	d.Regions = inOrder(d.Regions[0], append(d.Regions, call))
	regions := inOrder(entry, append(d.members, entry))
	return &Program{Regions: regions, Pos: pos, Reader: d.Reader, callback: name}
}

// ends gives the blocks at and below b that do not branch.
func (b *Block) ends() []*Block {
	if b.Exit != Branch {
		return []*Block{b}
	}
	return append(b.Then.ends(), b.Else.ends()...)
}

// inOrder gives those of the regions that entry leads to, in reverse postorder.
func inOrder(entry *Region, regions []*Region) (ordered []*Region) {
	targets := func(index int) (indices []int) {
		for _, end := range regions[index].Body.ends() {
			if end.Exit == Jump {
				indices = append(indices, slices.Index(regions, end.Target))
			}
		}
		return indices
	}
	for _, index := range slices.Backward(digraph.Postorder(len(regions), []int{slices.Index(regions, entry)}, targets)) {
		ordered = append(ordered, regions[index])
	}
	return ordered
}

func (d *driver) newValue() Value {
	d.LastValue++
	return d.LastValue
}

// isFixed reports whether a value is the same throughout. The caller then keeps its own copy.
func (d *driver) isFixed(v Value) bool { return v < FirstValue || slices.Contains(d.Fixed, v) }

func liveAt(r *Region) []Value { return slices.Sorted(maps.Keys(r.Body.liveIn)) }

func (d *driver) addWords(r *Region) {
	for _, v := range liveAt(r) {
		if !slices.Contains(d.words, v) {
			d.words = append(d.words, v)
		}
	}
}

func (d *driver) wordOf(v Value) int { return firstValueWord + slices.Index(d.words, v) }

func (d *driver) number(s step) Operand {
	if !slices.Contains(d.steps, s) {
		d.steps = append(d.steps, s)
	}
	return Operand{Imm: int64(1 + slices.Index(d.steps, s))}
}

func (b *Block) add(operation Operation, dst Value) Value {
	b.Insts = append(b.Insts, Inst{Operation: operation, Dst: dst, Pos: b.Pos})
	return dst
}

func (b *Block) save(word int, value Operand) {
	b.add(Operation{Op: OpSave, Offset: word, B: value}, Immediate)
}

func (d *driver) restore(b *Block, word int) Value {
	return b.add(Operation{Op: OpRestore, Offset: word}, d.newValue())
}

// endTurn has a block of the callback return, in place of its jump or its Accept.
func (d *driver) endTurn(end *Block) {
	next := step{region: end.Target, reason: end.Reason}
	if last := len(end.Insts) - 1; last >= 0 && end.Insts[last].Op == OpResult {
		result := end.Insts[last].A
		end.Insts, next.result = end.Insts[:last], true
		end.save(resultWord, Operand{Value: result})
	}
	if end.Exit == Jump {
		d.addWords(end.Target)
		for _, v := range slices.DeleteFunc(liveAt(end.Target), d.isFixed) {
			end.save(d.wordOf(v), end.arg(v))
		}
	}
	end.save(stepWord, d.number(next))
	end.Exit, end.Reason, end.Target, end.Args = Accept, stopTurning, nil, nil
	if slices.Contains(d.members, next.region) {
		end.Reason = turnAgain
	}
}

// enter leads a jump into the loop to the call instead, with a value for every word.
func (d *driver) enter(jump *Block, call *Region, stepValue Value) {
	args := map[Value]Operand{stepValue: d.number(step{region: jump.Target})}
	for _, v := range d.words {
		args[v] = Operand{}
		if d.isFixed(v) || jump.Target.Body.liveIn[v] {
			args[v] = jump.arg(v)
		}
	}
	jump.Target, jump.Args = call, args
}

// begin fills the state and calls bpf_loop.
//
// Linux 6.1 walks a callback once, with the first state, and removes the branches that it did not take. So
// whatever a turn may change is first combined with a zero of which the verifier knows nothing. That zero
// is also the call's flags, which keeps the kernel from writing the loop out with r6 to r8.
func (d *driver) begin(b *Block, stepValue Value, callback string) {
	zero := b.add(Operation{Op: OpArith, ALU: asm.Sub, A: DataEnd, B: Operand{Value: DataEnd}}, d.newValue())
	zero = b.add(Operation{Op: OpSwap, A: zero, Size: slotSize}, d.newValue())
	blurred := func(v Value) Operand {
		return Operand{Value: b.add(Operation{Op: OpArith, ALU: asm.Xor, A: v, B: Operand{Value: zero}}, d.newValue())}
	}
	b.save(stepWord, blurred(stepValue))
	b.save(resultWord, Operand{Value: zero})
	for _, v := range d.words {
		if d.isFixed(v) {
			b.save(d.wordOf(v), Operand{Value: v})
		} else {
			b.save(d.wordOf(v), blurred(v))
		}
	}
	b.Insts = append(b.Insts, Inst{Operation: Operation{Op: OpLoop, A: zero}, Map: callback, Pos: b.Pos})
}

// dispatch ends a block by going on at the step: the callback at one within the loop, the caller at the others.
func (d *driver) dispatch(b *Block, inCallback bool) {
	current := d.restore(b, stepWord)
	if inCallback {
		b.save(stepWord, Operand{Imm: rejectStep})
	}
	for _, s := range d.steps {
		if slices.Contains(d.members, s.region) != inCallback {
			continue
		}
		then := &Block{Pos: b.Pos, Weight: 1, Exit: Accept, Reason: s.reason}
		if s.result {
			then.add(Operation{Op: OpResult, A: d.restore(then, resultWord)}, Immediate)
		}
		if s.region != nil {
			then.Exit, then.Target, then.Args = Jump, s.region, map[Value]Operand{}
			for _, v := range liveAt(s.region) {
				if inCallback || !d.isFixed(v) {
					then.Args[v] = Operand{Value: d.restore(then, d.wordOf(v))}
				}
			}
		}
		b.Exit, b.Cond = Branch, Cond{Jump: asm.JEq, A: current, B: d.number(s)}
		b.Then, b.Else = then, &Block{Pos: b.Pos, Weight: 1, Exit: Reject}
		b = b.Else
	}
}
