package lift

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A hash map's keys are a memory beside its values. It has a byte for each key that the run added or
// removed, and for an LRU map another that says when the key was last written.

// The states of a key.
const (
	absent = iota
	kept
	// renewed is an entry of a per-CPU map that was there, and was removed and made again. That also
	// clears the values of the other CPUs.
	renewed
)

// The offsets in the memory of keys.
const (
	stateOffset = iota
	stampOffset
)

// maxUpdates is how many updates of an LRU map a stamp can count.
const maxUpdates = 255

func (l *lifter) keys(h *home) location { return l.location("keys of %s", h.name) }

// growth counts the entries that the run added, less those that it removed. For an inner map it counts
// those of all, which fails no update that could succeed: how full each one starts is unknown.
func (l *lifter) growth(h *home) location { return l.location("growth of %s", h.name) }

// updates counts the updates of an LRU map that may have evicted.
func (l *lifter) updates(h *home) location { return l.location("updates of %s", h.name) }

// hadEntry is the condition that a key was there at the start of an era.
func (l *lifter) hadEntry(era *term.Term, h *home, key []*term.Term) *term.Term {
	return l.atStartOf(era, h, "an entry", l.wasPresent(h, key), key...)
}

// entryState leaves out evictions. They are the kernel's choice, and no difference between two programs.
func (l *lifter) entryState(read reader, era *term.Term, h *home, key []*term.Term) *term.Term {
	before := l.b.ZeroExtend(l.hadEntry(era, h, key), 8)
	return l.b.Fetch(read(l.keys(h)), before, addressOf(key, l.inEra(era, l.number(stateOffset)))...)
}

// hashHas is the condition that a lookup finds a key. Each update of an LRU map may evict any entry
// that was there before it.
func (m *machine) hashHas(h *home, key []*term.Term) *term.Term {
	b := m.b
	has := b.Ne(m.entryState(m.now, m.era(h), h, key), b.Const(absent, 8))
	if !isLRU(h.spec) {
		return has
	}
	updates := m.now(m.updates(h))
	stamp := b.Fetch(m.now(m.keys(h)), b.Const(0, 8), addressOf(key, m.inEra(m.era(h), m.number(stampOffset)))...)
	return b.And(has, b.Or(b.Eq(stamp, b.Slice(updates, 0, 8)), b.Not(m.isEvicted(h, key, updates))))
}

// isEvicted is the condition that an older entry of an LRU map is gone after a number of updates.
func (m *machine) isEvicted(h *home, key []*term.Term, updates *term.Term) *term.Term {
	evicts := m.surrounding("whether an update evicts an entry of "+h.name, 1, addressOf(key, updates)...)
	return m.atStartOf(m.era(h), h, "an eviction", evicts, addressOf(key, updates)...)
}

func (m *machine) setKey(h *home, key []*term.Term, offset int, state *term.Term) {
	address := addressOf(key, m.inEra(m.era(h), m.number(offset)))
	m.set(m.keys(h), number(m.b.Put(m.now(m.keys(h)), state, m.number(1), address...)))
	m.wrote(h.subject, ir.Present, m.number(1), key...)
	m.changesHome(h)
}

// isFull is the condition that a hash map has no room for one more entry.
func (m *machine) isFull(table *region) *term.Term {
	h := table.home
	atFirst := m.number(0)
	if !m.isEmpty(h) {
		means := meaning{kind: mapLoad, name: h.subject.Name, inner: h.inner}
		load := m.b.ZeroExtend(m.unknown("entries of "+h.name, means, 32, m.keyOf(table)...), wordBits)
		atFirst = m.b.Ite(m.b.Ule(load, m.capacity(table)), load, m.capacity(table))
	}
	used := m.b.Add(m.now(m.growth(h)), m.atStartOf(m.era(h), h, "the load", atFirst, m.keyOf(table)...))
	return m.b.Sle(m.capacity(table), used)
}

// updateHash follows htab_map_update_elem and its kin for per-CPU and LRU maps.
func (m *machine) updateHash(table *region, u update) value {
	b, h, key := m.b, table.home, u.key
	m.requireOrderKept(h, key, isLRU(h.spec))
	// An LRU map takes a free node before it looks for the key. It may evict that very key for it, and rarely
	// finds none even by evicting. A per-CPU one takes none if it may only replace.
	mayEvict := isLRU(h.spec) && !m.ask(b.And(b.Bool(h.perCPU), b.Eq(u.mode, m.number(updateExist))))
	updates, exists := m.now(m.updates(h)), m.present(table, key)
	starved := false
	if mayEvict {
		starved = m.ask(m.surrounding("whether "+h.name+" has no node to spare", 1, m.inTable(table, updates)...))
		exists = b.And(exists, b.Not(m.isEvicted(h, key, b.AddConst(updates, 1))))
	}
	errno := 0
	switch {
	case starved:
		errno = errnoNoMemory
	case m.ask(b.And(exists, b.Eq(u.mode, m.number(updateNoExist)))):
		errno = errnoExists
	case m.ask(b.And(b.Not(exists), b.Eq(u.mode, m.number(updateExist)))):
		errno = errnoNoEntry
	case !isLRU(h.spec) && m.ask(b.And(b.Not(exists), m.isFull(table))):
		errno = errnoTooBig
	case u.locked && m.ask(exists):
		m.readValue(h, &u)
		m.writeValue(h, u)
		return number(m.number(0))
	case h.spec.Flags&allocatesOnDemand != 0 && m.ask(b.And(m.needsNode(h, exists), m.isMemoryShort())):
		errno = errnoNoMemory
	}
	if errno == 0 || mayEvict {
		m.readValue(h, &u)
	}
	if mayEvict {
		m.require(b.Ult(updates, m.number(maxUpdates)), m.unmodelled("a run with over %d updates of %s", maxUpdates, h.name))
		m.set(m.updates(h), number(b.AddConst(updates, 1)))
	}
	if errno == 0 {
		m.putInHash(h, u, exists)
		return number(m.number(0))
	}
	if mayEvict {
		m.wasteNode(h, u, b.Bool(!starved && !h.perCPU))
	}
	return m.mapFailure(errno)
}

// needsNode is the condition that an update makes a new entry. Only a per-CPU one is updated where it lies.
func (l *lifter) needsNode(h *home, exists *term.Term) *term.Term {
	return l.b.Or(l.b.Bool(!h.perCPU), l.b.Not(exists))
}

// putInHash is an update that succeeds.
func (m *machine) putInHash(h *home, u update, exists *term.Term) {
	b, key := m.b, u.key
	m.noteMove(h, updating, m.number(0), key)
	taken := m.takeNode(h, m.needsNode(h, exists))
	state := b.Const(kept, 8)
	if h.perCPU {
		made := b.Ite(m.hadEntry(m.era(h), h, key), b.Const(renewed, 8), state)
		state = b.Ite(exists, m.entryState(m.now, m.era(h), h, key), made)
	}
	// In an LRU map, an older pointer may have the key of an entry that was evicted.
	m.detach(h, key, m.needsNode(h, exists))
	m.setKey(h, key, stateOffset, state)
	if isLRU(h.spec) {
		m.setKey(h, key, stampOffset, b.Slice(m.now(m.updates(h)), 0, 8))
	}
	m.set(m.growth(h), number(b.Add(m.now(m.growth(h)), b.ZeroExtend(b.Not(exists), wordBits))))
	m.writeValue(h, u)
	m.redirectPointers(taken, key, number(m.number(0)), number(b.NoWrites()))
	if h.perCPU && isLRU(h.spec) {
		m.forgetValues(m.otherCPUs(h))
	}
}

// wasteNode is an update of an LRU map that fails. It may have copied the value into a node by then.
func (m *machine) wasteNode(h *home, u update, copies *term.Term) {
	m.noteMove(h, failing, u.mode, u.key)
	taken := m.takeNode(h, copies)
	if len(taken) == 0 {
		return
	}
	remains := m.b.NoWrites()
	for i, word := range u.words {
		offset := m.inEra(m.era(h), m.number(i*wordSize))
		remains = m.writeBytes(remains, u.key, offset, min(wordSize, h.size-i*wordSize), word.bits)
	}
	m.redirectPointers(taken, u.key, m.get(m.moves(h)), m.derived(remains, u.words...))
}

// removeFromHash follows htab_map_delete_elem.
func (m *machine) removeFromHash(table *region, key []*term.Term) value {
	h := table.home
	if !m.ask(m.present(table, key)) {
		return m.mapFailure(errnoNoEntry)
	}
	m.requireOrderKept(h, key, false)
	m.noteMove(h, deleting, m.number(0), key)
	m.detach(h, key, m.b.Bool(true))
	if h.perCPU {
		m.forgetValues(m.otherCPUs(h))
	}
	m.freeFields(h, key, false)
	m.setKey(h, key, stateOffset, m.b.Const(absent, 8))
	m.set(m.growth(h), number(m.b.AddConst(m.now(m.growth(h)), -1)))
	return number(m.number(0))
}
