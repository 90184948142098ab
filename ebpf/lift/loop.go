package lift

import (
	"fmt"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxLoops is the kernel's BPF_MAX_LOOPS.
const maxLoops = 8 << 20

func loopModel(name string) model {
	switch name {
	case "bpf_loop":
		return (*machine).loop
	case "bpf_for_each_map_elem":
		return (*machine).forEach
	case "bpf_iter_num_new":
		return (*machine).newCounter
	case "bpf_iter_num_next":
		return (*machine).advanceCounter
	case "bpf_iter_num_destroy":
		return func(m *machine) value {
			m.store(m.register(asm.R1), wordSize, number(m.number(0)))
			return m.opaque("the result of " + name)
		}
	}
	return nil
}

// loopState is what a helper that calls back keeps between the turns.
type loopState struct {
	index, count, context location
	// order stands for the order in which a hash map's entries are visited.
	order location
}

func (l *lifter) loopState(f *frame) loopState {
	at := func(name string) location { return l.location("frame%d.loop.%s", f.depth, name) }
	return loopState{index: at("index"), count: at("count"), context: at("context"), order: at("order")}
}

// needCallback gives the first instruction of the function in a register, or ends the block.
func (m *machine) needCallback(r asm.Register, helper string) int {
	callback := m.need(m.register(r))
	isFunction := callback.region != nil && callback.region.kind == functionRegion
	if !isFunction || callback.region.entry == 0 || !callback.bits.IsZero() {
		m.refuse("%s without a known callback", helper)
		return 0
	}
	return callback.region.entry
}

// loop is bpf_loop. Its result is the number of times that the callback ran.
func (m *machine) loop() value {
	b := m.b
	turns, callback := m.needNumber(m.register(asm.R1), wordSize), m.needCallback(asm.R2, "bpf_loop")
	if !m.ask(b.Eq(m.needNumber(m.register(asm.R4), wordSize), m.number(0))) {
		return m.failure(errnoInvalid)
	}
	// The verifier may write the loop out. That code looks at the whole count, and its error has 32 bits.
	if !m.ask(b.Ule(turns, m.number(maxLoops))) {
		m.require(b.Ult(m.number(maxLoops), m.argument32(asm.R1)), m.unmodelled("bpf_loop with a count of over 32 bits"))
		tooBig := m.failure(errnoTooBig)
		return number(b.Ite(m.surrounding("whether bpf_loop is inlined", 1), m.extract(tooBig, 0, 4).bits, tooBig.bits))
	}
	return m.startLoop(frameKey{callback: callback}, turns, m.number(0))
}

// forEach is bpf_for_each_map_elem, with the same result as loop.
func (m *machine) forEach() value {
	const name = "bpf_for_each_map_elem"
	table, callback := m.needMap(asm.R1, name, isArray, isHash), m.needCallback(asm.R2, name)
	if table == nil || !m.ask(m.b.Eq(m.needNumber(m.register(asm.R4), wordSize), m.number(0))) {
		return m.failure(errnoInvalid)
	}
	if m.cellsOf(table.home) != nil && table.home.spec.MaxEntries != 1 {
		m.refuse("%s on the record's map", name)
	}
	order := m.number(0)
	if isHash(table.home.spec) {
		order = m.now(m.history(table.home))
	}
	return m.startLoop(frameKey{callback: callback, over: table}, m.capacity(table), order)
}

func (m *machine) startLoop(key frameKey, count, order *term.Term) value {
	if m.hasTurn(key.over, m.number(0), count, order) && !m.ended {
		callee := m.saveCaller(key)
		state := m.loopState(callee)
		m.set(state.count, number(count))
		m.set(state.order, number(order))
		m.set(state.context, m.register(asm.R3))
		m.iterate(callee, m.number(0))
	}
	return number(m.number(0))
}

// A hash map's entries come in an unknown order, which the updates and deletes before the loop may have
// changed. Nothing says that each comes exactly once: that allows runs which cannot happen, and loses none.

func (m *machine) keyOfTurn(table *region, turn, order *term.Term) []*term.Term {
	h := table.home
	if isArray(h.spec) {
		return []*term.Term{turn}
	}
	var key []*term.Term
	for i, width := range h.keyBits[len(table.key):] {
		what := fmt.Sprintf("word %d of a %d-byte key that a loop over %s meets", i, h.spec.KeySize, h.name)
		key = append(key, m.b.ZeroExtend(m.surrounding(what, width, m.inTable(table, order, turn)...), wordBits))
	}
	return key
}

// hasTurn asks whether a loop, over a map unless table is nil, runs for a number.
func (m *machine) hasTurn(table *region, turn, count, order *term.Term) bool {
	more := m.b.Ult(turn, count)
	if table != nil && isHash(table.home.spec) {
		goesOn := m.surrounding("whether a loop over "+table.home.name+" goes on", 1, m.inTable(table, order, turn)...)
		more = m.b.And(more, goesOn, m.present(table, m.inTable(table, m.keyOfTurn(table, turn, order)...)))
	}
	return m.ask(more)
}

// requireOrderKept precedes an update or a delete. A loop has already noted the entry after its current one,
// so a change to the current one alone leaves the order as it was. An update of an LRU map may evict any.
func (m *machine) requireOrderKept(h *home, key []*term.Term, evicts bool) {
	for f := m.block.frame; f != nil; f = f.parent {
		if f.over == nil || f.over.home != h {
			continue
		}
		state := m.loopState(f)
		current := m.inTable(f.over, m.keyOfTurn(f.over, m.now(state.index), m.now(state.order))...)
		harmless := m.b.And(m.b.Bool(!evicts), m.sameWords(key, current))
		m.require(harmless, m.unmodelled("a change to other entries of %s during a loop over it", h.name))
	}
}

// endTurn follows a callback's return. It gives the next turn's number, and whether there is one.
func (m *machine) endTurn(callee *frame) (next *term.Term, again bool) {
	state := m.loopState(callee)
	next = m.b.AddConst(m.now(state.index), 1)
	result := m.needNumber(m.register(asm.R0), wordSize)
	m.require(m.b.Ule(result, m.number(1)), m.unmodelled("a callback that returns neither 0 nor 1"))
	goesOn := m.ask(m.b.Eq(result, m.number(0)))
	return next, goesOn && m.hasTurn(callee.over, next, m.now(state.count), m.now(state.order))
}

func (m *machine) iterate(callee *frame, turn *term.Term) {
	state := m.loopState(callee)
	m.set(state.index, number(turn))
	arguments := []value{number(turn)}
	if callee.over != nil {
		arguments = m.entryOfTurn(callee, m.keyOfTurn(callee.over, turn, m.now(state.order)))
	}
	m.clobber(asm.R1, asm.R5)
	for i, argument := range append(arguments, m.get(state.context)) {
		m.setRegister(asm.R1+asm.Register(i), argument)
	}
	m.enter(callee, callee.callback)
}

// entryOfTurn gives the pointers to the map, the key and the value that a callback is handed.
func (m *machine) entryOfTurn(callee *frame, key []*term.Term) []value {
	table, h := callee.over, callee.over.home
	id := fmt.Sprintf("the loop of frame%d", callee.depth)
	copied := m.cellRegion(region{name: "a key of " + h.name, id: id, size: int(h.spec.KeySize)}, func(offset int) string {
		return fmt.Sprintf("frame%d.loop.key+%d", callee.depth, offset)
	})
	m.revoke(copied, "a pointer to the key of an earlier turn of a loop")
	for i, cell := range copied.cells {
		m.set(cell, number(key[i]))
	}
	entry := value{region: m.cellsOf(h), bits: m.number(0)}
	if entry.region == nil {
		entry = m.pointAtFrom(id, sharedRegion, h, m.inTable(table, key...))
	}
	return []value{{region: table, bits: m.number(0)}, {region: copied, bits: m.number(0)}, entry}
}

// An iterator over numbers is a word of the stack, as in the kernel: the current number, then the end.

// newCounter is bpf_iter_num_new.
func (m *machine) newCounter() value {
	b := m.b
	start, end := m.needNumber(m.register(asm.R2), 4), m.needNumber(m.register(asm.R3), 4)
	backwards := b.Slt(end, start)
	tooLong := b.Ult(b.Const(maxLoops, 32), b.Sub(end, start))
	state := b.Ite(b.Or(backwards, tooLong), m.number(0), b.Concat(end, b.AddConst(start, -1)))
	m.store(m.register(asm.R1), wordSize, number(state))
	result := b.Ite(backwards, m.failure(errnoInvalid).bits, b.Ite(tooLong, m.failure(errnoTooBig).bits, m.number(0)))
	return m.kfuncInt(number(result))
}

// advanceCounter is bpf_iter_num_next.
func (m *machine) advanceCounter() value {
	counter := m.register(asm.R1)
	state := m.needNumber(m.load(counter, wordSize), wordSize)
	next := m.b.AddConst(m.b.Slice(state, 0, 32), 1)
	if !m.ask(m.b.Slt(next, m.b.Slice(state, 32, 32))) {
		m.store(counter, wordSize, number(m.number(0)))
		return number(m.number(0))
	}
	m.store(counter, 4, m.derived(next))
	return counter
}

// kfuncInt gives r0 after a kfunc whose result has 32 bits. Nothing extends that.
func (m *machine) kfuncInt(result value) value {
	low := m.b.Slice(result.bits, 0, 32)
	upper := m.surrounding("the upper half of a kfunc's result", 32, m.b.ZeroExtend(low, wordBits))
	return m.derived(m.b.Concat(upper, low), result)
}

const (
	// mayGotosName counts the may_goto instructions that have run.
	mayGotosName = "may_goto.count"
	// sureTurns is BPF_MAX_TIMED_LOOPS. Each call of a function has a budget of at least so many turns,
	// and how many more depends on the kernel and on the clock.
	sureTurns = 0xffff
)

// budgetUsed counts the may_goto instructions that one call of a function has run.
func (l *lifter) budgetUsed(f *frame) location { return l.location("frame%d.may_goto.count", f.depth) }

// mayGoto jumps once the budget of its function's call is spent. The count over all calls stands for the time.
func (m *machine) mayGoto(ins object.Instruction) {
	all, own := m.location(mayGotosName), m.budgetUsed(m.block.frame)
	isSure := m.b.Ult(m.now(own), m.number(sureTurns))
	lasts := m.b.Or(isSure, m.surrounding("whether may_goto has budget left", 1, m.now(all), m.now(own)))
	for _, count := range []location{all, own} {
		m.set(count, number(m.b.AddConst(m.now(count), 1)))
	}
	m.leave(m.jump(m.b.Not(lasts), ins.Target), m.jump(m.b.Bool(true), m.pc+1))
}
