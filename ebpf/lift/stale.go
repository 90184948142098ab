package lift

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A pointer to a value of a hash map leads to a node, not to a key. When the entry is deleted or replaced,
// the node keeps its bytes, and what is written to it no longer shows in the map. Any later update may take
// the node for its own entry, and one of an LRU map may even take a node that is still in use. The pointer
// then leads to that entry. Which node an update takes is unknown.

// detached is zero while a pointer's node is in its map. It is then the number of the change that took it
// out, so two pointers lead to one node if they agree in that and in their keys.
func (l *lifter) detached(r *region) location { return l.location("detached %s at %s", r.name, r.id) }

// remains is the memory in which a detached node's bytes lie, under the key that it had.
func (l *lifter) remains(r *region) location { return l.location("remains of %s at %s", r.name, r.id) }

// moves counts the updates and deletes of a hash map, and history is a digest of them.
func (l *lifter) moves(h *home) location   { return l.location("moves of %s", h.name) }
func (l *lifter) history(h *home) location { return l.location("history of %s", h.name) }

// The kinds of change in a history.
const (
	updating = iota
	deleting
	failing
)

// noteMove comes first in each change to the nodes of a hash map.
func (m *machine) noteMove(h *home, kind int, mode *term.Term, key []*term.Term) {
	m.set(m.moves(h), number(m.b.AddConst(m.now(m.moves(h)), 1)))
	change := append([]*term.Term{m.number(kind), mode}, key...)
	m.set(m.history(h), number(m.digest(m.now(m.history(h)), change...)))
}

func hasNodes(h *home) bool { return h.spec != nil && isHash(h.spec) }

func (m *machine) isDetached(r *region) *term.Term {
	if !hasNodes(r.home) {
		return m.b.Bool(false)
	}
	return m.bounds.settle(m.b.Ne(m.now(m.detached(r)), m.number(0)))
}

// valuesInUse lists the regions of a home that something points into.
func (m *machine) valuesInUse(h *home) (regions []*region) {
	for _, r := range m.regionsInUse() {
		if r.kind == sharedRegion && r.home == h {
			regions = append(regions, r)
		}
	}
	return regions
}

// setIf gives a location a number if a condition holds.
func (m *machine) setIf(condition *term.Term, loc location, v value) {
	if !condition.IsZero() {
		m.set(loc, m.either(condition, v, m.get(loc)))
	}
}

func (m *machine) either(condition *term.Term, then, otherwise value) value {
	switch {
	case condition.IsOnes():
		return then
	case condition.IsZero():
		return otherwise
	default:
		return m.derived(m.b.Ite(condition, then.bits, otherwise.bits), then, otherwise)
	}
}

// detach takes the node of a key out of a hash map, if a condition holds.
func (m *machine) detach(h *home, key []*term.Term, when *term.Term) {
	for _, r := range m.valuesInUse(h) {
		leaves := m.b.And(when, m.b.Not(m.isDetached(r)), m.sameWords(key, m.keyOf(r)))
		m.setIf(leaves, m.remains(r), m.get(m.contents(h)))
		m.setIf(leaves, m.detached(r), m.get(m.moves(h)))
	}
}

// takenNode is the condition that an update takes the node of a pointer.
type takenNode struct {
	region *region
	when   *term.Term
}

// takeNode chooses the node for an update, if a condition holds.
func (m *machine) takeNode(h *home, needsOne *term.Term) (taken []takenNode) {
	for _, r := range m.valuesInUse(h) {
		available := m.b.And(needsOne, m.b.Or(m.b.Bool(isLRU(h.spec)), m.isDetached(r)))
		if available.IsZero() {
			continue
		}
		node := append(m.keyOf(r), m.now(m.detached(r)), m.now(m.history(h)))
		chosen := m.surrounding("whether an update of "+h.name+" reuses the memory of an older value", 1, node...)
		taken = append(taken, takenNode{r, m.b.And(available, chosen)})
	}
	return taken
}

// redirectPointers leads the pointers to a node that was taken to its new key. detached and remains are
// those of the node from now on.
func (m *machine) redirectPointers(taken []takenNode, key []*term.Term, detached, remains value) {
	for _, node := range taken {
		for i, loc := range node.region.key {
			m.setIf(node.when, loc, number(key[i]))
		}
		m.setIf(node.when, m.detached(node.region), detached)
		m.setIf(node.when, m.remains(node.region), remains)
	}
}

// memoryOf gives the memory that a pointer shows.
func (m *machine) memoryOf(r *region) value {
	if !hasNodes(r.home) {
		return m.get(m.contents(r.home))
	}
	return m.either(m.isDetached(r), m.get(m.remains(r)), m.get(m.contents(r.home)))
}

// storeInNode is a store through a pointer whose node may be detached.
func (m *machine) storeInNode(r *region, offset *term.Term, size int, v value) {
	h, key, detached := r.home, m.keyOf(r), m.isDetached(r)
	inMap := []location{m.contents(h), m.atomics(h), m.unguarded(h)}
	var before []value
	for _, loc := range inMap {
		before = append(before, m.get(loc))
	}
	m.writeHome(h, key, offset, size, v)
	for i, loc := range inMap {
		m.setIf(detached, loc, before[i])
	}

	v = m.asNumber(m.extract(v, 0, size))
	for _, other := range m.valuesInUse(h) {
		sameNode := m.b.And(m.b.Eq(m.now(m.detached(other)), m.now(m.detached(r))), m.sameWords(key, m.keyOf(other)))
		remains := m.get(m.remains(other))
		written := m.derived(m.writeBytes(remains.bits, key, m.inEra(m.era(h), offset), size, v.bits), remains, v)
		m.setIf(m.b.And(detached, sameNode), m.remains(other), written)
	}
}

// In other maps, what becomes of a value that is freed is not modelled.

// forgetValues notes that any value of such a map may have been freed.
func (m *machine) forgetValues(h *home) {
	for _, r := range m.valuesInUse(h) {
		m.set(m.detached(r), number(m.number(1)))
	}
}

// requireAttached precedes each access through a pointer to a map's value.
func (m *machine) requireAttached(r *region) {
	if r.home.foreign || r.home.spec != nil && !hasNodes(r.home) {
		attached := m.b.Eq(m.now(m.detached(r)), m.number(0))
		m.require(attached, m.unmodelled("the use of %s after an update or a delete that may have freed it", r.name))
	}
}
