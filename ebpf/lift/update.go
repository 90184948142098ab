package lift

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The flags of bpf_map_update_elem.
const (
	updateNoExist = 1
	updateExist   = 2
	updateLocked  = 4
)

// update has the operands of bpf_map_update_elem.
type update struct {
	key   []*term.Term
	words []value
	// mode is the flags without updateLocked.
	mode   *term.Term
	locked bool
}

func (m *machine) update() value {
	b := m.b
	table := m.needMap(asm.R1, "bpf_map_update_elem")
	if table == nil {
		return number(m.number(0))
	}
	h := table.home
	if !isArray(h.spec) && !isHash(h.spec) {
		return m.changeOtherMap()
	}
	flags := m.needNumber(m.register(asm.R4), wordSize)
	u := update{key: m.inTable(table, m.needKey(table)...), mode: b.And(flags, b.Not(m.number(updateLocked)))}
	if source := m.need(m.register(asm.R3)).region; source == nil || source.kind != kernelRegion {
		m.reach(m.register(asm.R3), h.size, "reads")
	}
	if !m.ask(b.Ule(u.mode, m.number(updateExist))) {
		return m.mapFailure(errnoInvalid)
	}
	u.locked = m.ask(b.Ne(b.And(flags, m.number(updateLocked)), m.number(0)))
	lacksLock := u.locked && !slices.ContainsFunc(object.SpecialFields(h.spec.Value), isSpinLock)
	switch {
	case isHash(h.spec) && lacksLock:
		return m.mapFailure(errnoInvalid)
	case isHash(h.spec):
		return m.updateHash(table, u)
	// The rest follows array_map_update_elem.
	case !m.ask(m.present(table, u.key)):
		return m.mapFailure(errnoTooBig)
	case m.ask(b.Eq(u.mode, m.number(updateNoExist))):
		return m.mapFailure(errnoExists)
	case lacksLock:
		return m.mapFailure(errnoInvalid)
	}
	m.readValue(h, &u)
	if slot := m.slotInCells(table, u.key); slot != nil {
		for i, word := range u.words {
			m.store(value{region: slot, bits: m.number(i * wordSize)}, min(wordSize, slot.size-i*wordSize), word)
		}
	} else {
		m.writeValue(h, u)
	}
	return number(m.number(0))
}

// readValue fills in the words of an update. They may lie in the entry that they replace, so this comes before
// any change. It comes after the questions, since each of those runs the instruction again.
func (m *machine) readValue(h *home, u *update) { u.words = m.loadWords(m.register(asm.R3), h.size) }

func isSpinLock(f object.SpecialField) bool { return f.Kind == "bpf_spin_lock" }

// writeValue copies a whole value in, but for the members that the kernel manages, such as a lock.
func (m *machine) writeValue(h *home, u update) {
	special := object.SpecialFields(h.spec.Value)
	const unit = 4 // those members are aligned to at least this
	if u.locked {
		m.guard = byOwnLock
	}
	for at := 0; at < h.size && !m.ended; at += unit {
		covers := func(f object.SpecialField) bool { return f.Offset <= at && at < f.Offset+f.Size }
		if count := min(unit, h.size-at); !slices.ContainsFunc(special, covers) {
			m.writeHome(h, u.key, m.number(at), count, m.extract(u.words[at/wordSize], at%wordSize, count))
		}
	}
	m.guard = unguarded
	m.freeFields(h, u.key, u.locked)
}

// freeFields enters in a journal that the kernel has cancelled a value's timers, and dropped what it points to.
// An update under the value's lock may leave those alone.
func (m *machine) freeFields(h *home, key []*term.Term, locked bool) {
	holdsSomething := func(f object.SpecialField) bool { return !isSpinLock(f) }
	if slices.ContainsFunc(object.SpecialFields(h.spec.Value), holdsSomething) {
		subject := ir.Subject{Kind: ir.Calls, Name: "the clean-up of a value of " + h.name}
		entry := part{ir.Key, number(m.digest(key[0], key[1:]...))}
		m.enterInJournal(subject, m.b.Bool(true), entry, part{ir.Flags, m.derived(m.b.Bool(locked))})
	}
}

func (m *machine) remove() value {
	table := m.needMap(asm.R1, "bpf_map_delete_elem")
	switch {
	case table == nil || isArray(table.home.spec):
		return m.mapFailure(errnoInvalid)
	case isHash(table.home.spec):
		return m.removeFromHash(table, m.inTable(table, m.needKey(table)...))
	default:
		return m.changeOtherMap()
	}
}

// changeOtherMap is an update or a delete of a map whose lookups allow for unknown changes.
func (m *machine) changeOtherMap() value {
	m.needMap(asm.R1, m.callee().Name, isTrie, hasSockets)
	return m.unknownCall()
}

func (m *machine) mapFailure(errno int) value { return m.mapResult(m.failure(errno)) }

// mapResult is what an update or a delete leaves in r0. Before Linux 6.4 the JIT calls the map's own
// function, which returns an int, so there an error is not negative as a 64-bit number.
func (m *machine) mapResult(result value) value {
	means := meaning{kind: surroundings, name: "whether map helpers return 32 bits, as before Linux 6.4,"}
	narrow := m.unknown("32-bit results of map helpers", means, 1)
	result.bits = m.b.Ite(narrow, m.extract(result, 0, 4).bits, result.bits)
	return result
}
