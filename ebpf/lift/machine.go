package lift

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// machine executes one block symbolically. Once the block has ended, the rest of the current
// instruction still runs but changes nothing, so instructions need not check after every step.
type machine struct {
	*search
	block  *block
	entry  shape
	bounds bounds
	pc     int
	// answers are those of block.answers that the first instruction has yet to ask for, and asked
	// are those that the current instruction has had.
	answers, asked string
	values         map[location]value
	written        map[location]bool
	// unparked has the parked pointers that the current instruction has found out about, as they were.
	unparked map[location]value
	// reaches has the guards of packet accesses, which later accesses may tighten.
	reaches []reach
	// guard is set while an atomic instruction or a locked update writes.
	guard guard
	ended bool
}

func (s *search) run(b *block) {
	b.assigns, b.edges, b.effects, b.lookups, b.unassigned = nil, nil, nil, nil, nil
	b.writes, b.result = nil, nil
	// A block that leads to itself changes b.entry while it runs.
	entry := maps.Clone(b.entry)
	m := &machine{search: s, block: b, entry: entry, pc: b.pc, answers: b.answers,
		bounds: bounds{b: s.b, entry: entry, memo: map[*term.Term]interval{}},
		values: map[location]value{}, written: map[location]bool{}, unparked: map[location]value{}}
	if b.pc == prologue {
		m.pc = 0
		m.start()
	} else if s.isRestart(b) {
		m.forgetLists()
	}
	for ; !m.ended; m.pc, m.asked = m.pc+1, "" {
		s.steps++
		switch {
		case m.pc == len(m.code):
			m.pc--
			m.refuse("running past the last instruction")
		case m.pc != b.pc && m.answers != "":
			m.refuse("a call that behaves differently on paths that meet")
		case m.pc != b.pc && m.flow.isTarget[m.pc]:
			m.pc--
			m.leave(m.jump(m.b.Bool(true), m.pc+1))
		default:
			m.execute(m.code[m.pc])
		}
	}
}

func (m *machine) execute(ins object.Instruction) {
	ins.Instruction, _ = ins.Resolved()
	clear(m.unparked)
	m.unparkOperands(ins)
	switch class := ins.OpCode.Class(); {
	case class.IsALU():
		m.arithmetic(ins)
	case class.IsJump():
		m.control(ins)
	case ins.OpCode.IsDWordLoad():
		m.setRegister(ins.Dst, m.immediate(ins))
	default:
		m.access(ins)
	}
}

func (m *machine) pos() diag.Pos { return m.code[m.pc].Pos }

func (m *machine) get(loc location) value {
	v, found := m.values[loc]
	if !found {
		f := m.entry.at(loc)
		v = value{region: f.region, bits: cmp.Or(f.known, m.b.Reg(int(loc), wordBits)), opaque: f.opaque, why: f.why}
		if f.opaque != 0 {
			v.origins = []location{loc}
		}
		m.values[loc] = v
	}
	return v
}

func (m *machine) set(loc location, v value) { m.values[loc], m.written[loc] = v, true }

func (m *machine) register(r asm.Register) value {
	if r == asm.R10 {
		return value{region: m.stack(m.block.frame), bits: m.number(stackSize)}
	}
	return m.get(location(r))
}

func (m *machine) setRegister(r asm.Register, v value) {
	if r == asm.R10 {
		m.refuse("a write to the frame pointer")
		return
	}
	m.set(location(r), v)
}

// regionsInUse lists the regions that some location points into, in order of name.
func (m *machine) regionsInUse() (regions []*region) {
	for loc, f := range m.entry {
		if f.region != nil {
			m.get(loc)
		}
	}
	for _, v := range m.values {
		if v.region != nil {
			regions = append(regions, v.region)
		}
	}
	for _, r := range regions {
		if r.kind == parkedRegion {
			regions = append(regions, m.parkedValues(r)...)
		}
	}
	slices.SortFunc(regions, func(x, y *region) int {
		return cmp.Or(cmp.Compare(x.name, y.name), cmp.Compare(x.id, y.id))
	})
	return slices.Compact(regions)
}

// pointersInto lists the locations that point into a region.
func (m *machine) pointersInto(r *region) (pointers []location) {
	for loc, f := range m.entry {
		if f.region == r {
			m.get(loc)
		}
	}
	for loc, v := range m.values {
		if v.region == r {
			pointers = append(pointers, loc)
		}
	}
	return pointers
}

// revoke makes every pointer into a region opaque.
func (m *machine) revoke(r *region, why string) {
	for _, loc := range m.pointersInto(r) {
		m.set(loc, m.opaque(why))
	}
}

// need ends the block if any of v is opaque.
func (m *machine) need(v value) value {
	if v.opaque != 0 && !m.ended {
		for _, origin := range v.origins {
			m.needed = append(m.needed, slot{m.block.site, origin})
		}
		if v.why == neverSet {
			m.require(m.b.Bool(false), m.fault("uses %s", neverSet))
		}
		m.refuse("the use of %s", v.why)
	}
	if v.isParked() {
		m.refuse("this use of %s", v.region.name)
	}
	return v
}

// needNumber gives the low size bytes of v, or ends the block if they are not a known number.
func (m *machine) needNumber(v value, size int) *term.Term {
	return m.b.Slice(m.need(m.asNumber(m.extract(v, 0, size))).bits, 0, 8*size)
}

func (m *machine) unmodelled(format string, args ...any) ir.Exit {
	return ir.Exit{Verdict: ir.Unmodelled,
		Reason: fmt.Sprintf(format, args...) + " is not modelled"}
}

func (m *machine) fault(format string, args ...any) ir.Exit {
	if m.hasOpenExtents {
		return m.unmodelled("a kernel on which CO-RE makes a program that %s", fmt.Sprintf(format, args...))
	}
	return ir.Exit{Verdict: ir.Fault,
		Reason: fmt.Sprintf("instruction %d %s", m.code[m.pc].Number, fmt.Sprintf(format, args...))}
}

// refuse ends the block at something that is not modelled.
func (m *machine) refuse(format string, args ...any) {
	m.require(m.b.Bool(false), m.unmodelled(format, args...))
}

// require sends the runs in which condition is false to an exit.
func (m *machine) require(condition *term.Term, otherwise ir.Exit) {
	condition = m.bounds.settle(condition)
	switch {
	case m.ended, condition.IsOnes():
	case condition.IsZero():
		m.leave(m.exit(m.b.Bool(true), otherwise))
	default:
		m.block.edges = append(m.block.edges, edge{guard: m.b.Not(condition), pc: m.pc, exit: otherwise})
		m.bounds = m.bounds.assuming(condition)
	}
}

// ask gives the truth of a condition. If that can vary, it ends the block, and the instruction
// runs again in a block for each answer. So an instruction must ask before it changes anything.
func (m *machine) ask(condition *term.Term) bool {
	const no, yes = "n", "y"
	answer := no
	condition = m.bounds.settle(condition)
	switch {
	case m.answers != "":
		answer, m.answers = m.answers[:1], m.answers[1:]
	case condition.IsOnes():
		answer = yes
	case !condition.IsZero():
		again := func(guard *term.Term, answer string) way {
			return way{guard: guard, to: &site{frame: m.block.frame, pc: m.pc, answers: m.asked + answer}}
		}
		maps.Copy(m.values, m.unparked)
		m.leave(again(condition, yes), again(m.b.Bool(true), no))
	}
	m.asked += answer
	return answer == yes
}

// way is one way out of a block: to a site or, if to is nil, to an exit.
type way struct {
	guard *term.Term
	to    *site
	exit  ir.Exit
}

func (m *machine) exit(guard *term.Term, exit ir.Exit) way {
	return way{guard: guard, exit: exit}
}

func (m *machine) jump(guard *term.Term, pc int) way { return m.jumpIn(m.block.frame, guard, pc) }

func (m *machine) jumpIn(f *frame, guard *term.Term, pc int) way {
	switch {
	case pc == len(m.code):
		return m.exit(guard, m.unmodelled("running past the last instruction"))
	case m.stop != nil && !m.flow.reachesStop[pc] && !f.callerReachesStop:
		return m.exit(guard, m.missedStop())
	case f.parent == nil && m.flow.isEpilogue(pc):
		// Each jump gets a copy of the epilogue, so that an exit tells which one decided.
		return way{guard: guard, to: &site{frame: f, pc: pc, decider: cmp.Or(m.block.decider, m.pc+1)}}
	default:
		return way{guard: guard, to: &site{frame: f, pc: pc}}
	}
}

// leave ends the block. The first way whose guard holds is taken, and the last guard is true.
func (m *machine) leave(ways ...way) {
	if m.ended {
		return
	}
	m.ended = true
	for _, w := range ways {
		if w.to != nil {
			m.moveToHolders(*w.to)
		}
	}
	for _, loc := range slices.Sorted(maps.Keys(m.written)) {
		if v := m.values[loc]; v.opaque != allBytes && v.bits != m.b.Reg(int(loc), wordBits) {
			m.block.assigns = append(m.block.assigns, ir.Assign{Reg: ir.Reg(loc), Value: v.bits})
		}
	}
	remaining := m.bounds
	for _, w := range ways {
		e := edge{guard: remaining.settle(w.guard), pc: m.pc, exit: w.exit}
		if e.guard.IsZero() {
			continue
		}
		if w.to != nil {
			e.to = m.arrive(*w.to, m.factsFor(*w.to, remaining.assuming(e.guard)))
		} else if m.block.decider != 0 && w.exit.Verdict >= ir.Reject {
			e.pc = m.block.decider - 1
		}
		m.block.edges = append(m.block.edges, e)
		if e.guard.IsOnes() {
			return
		}
		remaining = remaining.assuming(m.b.Not(e.guard))
	}
}

// factsFor gives what holds at the end of the block, and notes where its opaque values came from.
func (m *machine) factsFor(to site, known bounds) shape {
	facts := maps.Clone(m.entry)
	m.steps += len(facts) / factsPerStep
	for loc, v := range m.values {
		f := fact{region: v.region, opaque: v.opaque, why: v.why, span: everything, halves: anyNumber.halves}
		// The register of a wholly opaque value is not assigned, so nothing is known of it.
		if v.opaque != allBytes {
			f.span, f.isTag = known.of(v.bits), m.tags[loc]
			if v.bits.IsConst() || v.bits == m.b.Length() || v.bits == m.starts[loc] {
				f.known = v.bits
			}
			if loc >= generalRegisters {
				f.halves = [2]interval{known.of(m.b.Slice(v.bits, 0, 32)), known.of(m.b.Slice(v.bits, 32, 32))}
			}
		}
		if m.inWideRecord[loc] && v.region == nil && v.opaque == 0 {
			f = anyNumber
		}
		facts.set(loc, f)
	}
	for loc, f := range facts {
		if f.opaque == 0 {
			continue
		}
		origins := []location{loc}
		if m.written[loc] {
			origins = m.values[loc].origins
		}
		for _, origin := range origins {
			if m.sources[slot{to, loc}] == nil {
				m.sources[slot{to, loc}] = map[slot]bool{}
			}
			m.sources[slot{to, loc}][slot{m.block.site, origin}] = true
		}
	}
	return facts
}
