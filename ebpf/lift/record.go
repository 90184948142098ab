package lift

import (
	"fmt"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Two kinds of map value are held in cells, a location for each word. One is the record, whose members
// are the automaton's outputs. The other is a parser's scratch space, the only slot of a per-CPU array,
// since the search relates registers to a spec's fields better than it does a memory.

const recordID = "record"

// RecordOf gives the record that Lift takes under Options.Record and Options.Atomics, or nil. Cells do not
// show how they were written. So where that matters, an array that CPUs share is a record only if it is named.
func RecordOf(o *object.Object, name string, atomics bool) (*object.Record, error) {
	if spec := o.Maps[object.RecordMap]; name == "" && atomics && spec != nil && !isPerCPU(spec) {
		return nil, nil
	}
	return o.Record(name)
}

func (l *lifter) recordRegion() *region {
	r := region{name: "the record", id: recordID, size: l.record.Size, inSection: l.record.Map != l.record.Name}
	return l.cellRegion(r, func(offset int) string { return fmt.Sprintf("record+%d", offset) })
}

// cellsOf gives slot 0 of a map if it is held in cells.
func (l *lifter) cellsOf(h *home) *region {
	name, spec := h.subject.Name, h.spec
	isScratch := spec.Type == ebpf.PerCPUArray && spec.MaxEntries == 1 && spec.ValueSize <= object.MaxLayoutSize
	switch {
	case h.inner:
		return nil
	case l.record != nil && l.record.Map == name && l.record.Name == name:
		return l.recordRegion()
	case isScratch && l.rival == nil && !l.describes(h.subject):
		r := region{name: "the slot of map " + name, size: h.size, home: h}
		return l.cellRegion(r, func(offset int) string { return fmt.Sprintf("map %s+%d", name, offset) })
	default:
		return nil
	}
}

// slotInCells gives the cells that a key which is present means, if any.
func (m *machine) slotInCells(table *region, key []*term.Term) *region {
	slot := m.cellsOf(table.home)
	if slot != nil && (table.home.spec.MaxEntries == 1 || m.ask(m.b.Eq(key[0], m.number(0)))) {
		return slot
	}
	return nil
}

// wideRecordWords is the size from which nothing is remembered of the numbers in a record. Each block has its own
// copy of the facts, so with them, lifting would take time in the square of a parser's size.
const wideRecordWords = 64

func (m *machine) startCells() {
	for _, h := range m.mapHomes() {
		slot := m.cellsOf(h)
		if slot == nil || slot.id == recordID {
			continue
		}
		byteAt := func(offset *term.Term) *term.Term { return h.underneath([]*term.Term{m.number(0)}, offset) }
		for i, cell := range slot.cells {
			m.set(cell, m.derived(m.readBytes(m.number(i*wordSize), wordSize, byteAt)))
		}
	}
	if m.record == nil {
		return
	}
	cells := m.recordRegion().cells
	m.inWideRecord = map[location]bool{}
	for i, cell := range cells {
		m.inWideRecord[cell] = len(cells) > wideRecordWords
		name := fmt.Sprintf("earlier record+%d", i*wordSize)
		m.set(cell, number(m.unknown(name, meaning{kind: recordWord, offset: i * wordSize}, wordBits)))
	}
}
