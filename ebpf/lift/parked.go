package lift

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A location may be null on one path and point into one of several maps on others, long before it is used. All
// the code between would have a block for each case. Instead the pointer can be parked: a tag says at run time
// what it is, and the paths part only at an instruction that does more than move it.
//
// The tag is zero for a plain number. Otherwise it counts mapHomes from 1, and the pointer is one into that
// home's heldRegion for the location where it was parked.

// maxVariants is how many blocks a site may have before pointers are parked. Each use of a parked pointer costs
// a few blocks, so it does not pay sooner.
const maxVariants = 8

func (l *lifter) parking(holder location) *region {
	name := l.registers[holder].Name
	return l.region(region{kind: parkedRegion, name: "a value of one of several maps", id: name, holder: holder})
}

func (l *lifter) tag(parked *region) location {
	loc := l.location("map of the pointer in %s", parked.id)
	l.tags[loc] = true
	return loc
}

func (v value) isParked() bool { return v.region != nil && v.region.kind == parkedRegion }
func (v value) isNull() bool   { return v.region == nil && v.opaque == 0 && v.bits.IsZero() }

// parksAt reports whether a location is to be parked on the way to a site. That is so once any path has brought
// a map's value in it, and not in the middle of an instruction.
func (m *machine) parksAt(at slot) bool {
	if !m.parks || at.site.answers != "" || !slices.Contains(m.kept[at.site], at.loc) {
		return false
	}
	if v := m.get(at.loc); v.isParked() || m.isMapValue(v.region) {
		m.holdsValues[at] = true
	}
	return m.holdsValues[at]
}

// parkedValues lists the regions that a parked pointer may stand for.
func (m *machine) parkedValues(parked *region) (values []*region) {
	tags := m.bounds.of(m.now(m.tag(parked)))
	for i, h := range m.mapHomes() {
		if tag := uint64(1 + i); tags.low <= tag && tag <= tags.high {
			values = append(values, m.heldRegion(parked.holder, h))
		}
	}
	return values
}

// startOfParked is zero for a plain number.
func (m *machine) startOfParked(parked *region) *term.Term {
	start := m.number(0)
	for _, r := range m.parkedValues(parked) {
		isThis := m.is(m.now(m.tag(parked)), 1+slices.Index(m.mapHomes(), r.home))
		start = m.b.Ite(isThis, m.startOfValue(r), start)
	}
	return start
}

// unparkOperands finds out what the parked pointers are that an instruction looks at. One that it misses is
// refused by need.
func (m *machine) unparkOperands(ins object.Instruction) {
	op := ins.OpCode
	operands := []asm.Register{ins.Dst, ins.Src}
	switch {
	case op == asm.Mov.Op(asm.RegSource) && ins.Offset == 0, op.IsDWordLoad(), ins.IsFunctionCall():
		operands = nil
	case op.JumpOp() == asm.Call:
		operands = []asm.Register{asm.R1, asm.R2, asm.R3, asm.R4, asm.R5}
	case op == asm.StoreMemOp(asm.DWord), op.Class() == asm.StClass:
		operands = []asm.Register{ins.Dst}
	case op.Class() == asm.LdXClass, op.ALUOp() == asm.Mov:
		operands = []asm.Register{ins.Src}
	}
	for _, r := range operands {
		if r < asm.R10 && m.parks {
			m.unpark(location(r))
		}
	}
}

// unpark asks the same questions however often the instruction runs, as ask requires.
func (m *machine) unpark(loc location) {
	// A mark goes before the answers, so that they are never taken for those to other questions.
	pointer, mark := m.get(loc), strconv.Itoa(int(loc))
	answers, wasParked := strings.CutPrefix(m.answers, mark)
	if m.answers != "" && wasParked != pointer.isParked() {
		m.need(pointer)
		m.refuse("a pointer that is of another kind on paths that meet")
	}
	if !pointer.isParked() || m.ended {
		return
	}
	m.answers, m.asked = answers, m.asked+mark
	parked, tag := pointer.region, m.now(m.tag(pointer.region))
	pointer.region = nil
	for i, h := range m.mapHomes() {
		if m.ask(m.b.Ule(tag, m.number(i))) {
			break
		}
		pointer.region = m.heldRegion(parked.holder, h)
	}
	m.unparked[loc] = m.get(loc)
	m.set(loc, pointer)
}
