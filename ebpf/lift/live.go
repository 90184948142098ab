package lift

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/valueset"
)

// Against a spec, the list of a live set is the spec's own unknown predicate: a member is in the set
// exactly if the list finds its key. No two members have the same key, so every content of the set is
// that of some list, and every list gives the set some content. One proof therefore covers them all.
//
// Lists are replaced while packets are handled, which the model of maps leaves out. So a run may read a
// set's slot only once. All its look-ups are then in one list, and nobody changes a list that is in use.

// liveSet gives the set whose slot or list a home is, or nil. Between two objects, those are maps like any other.
func (l *lifter) liveSet(h *home) *object.LiveSet {
	sets := l.object.LiveSets()
	index := slices.IndexFunc(sets, func(set object.LiveSet) bool { return set.Map == h.subject.Name })
	if index < 0 || l.rival != nil {
		return nil
	}
	return &sets[index]
}

// slotRead is 1 once the run has looked for the list in a slot.
func (l *lifter) slotRead(slot *home) location { return l.location("read %s", slot.name) }

func (m *machine) startLiveSets() {
	for _, h := range m.mapHomes() {
		if m.liveSet(h) != nil && !h.inner {
			m.set(m.slotRead(h), number(m.number(0)))
		}
	}
}

// consult precedes every look-up.
func (m *machine) consult(h *home, key []*term.Term) {
	set := m.liveSet(h)
	if set == nil {
		return
	}
	if h.inner {
		_, isMembersKey := m.memberOf(set.Set, key)
		m.require(isMembersKey, m.unmodelled("a look-up in %s by a key that is no whole member's", h.name))
		return
	}
	isFirst := m.b.Eq(m.now(m.slotRead(h)), m.number(0))
	m.require(isFirst, m.unmodelled("a second look-up in %s, which may find another list,", h.name))
	m.set(m.slotRead(h), number(m.number(1)))
	m.meanings[set.Symbol()] = meaning{kind: internal, name: set.Map}
}

// wasListed is wasPresent for a live set. The slot is taken to be filled, as the claim then says.
func (l *lifter) wasListed(set *object.LiveSet, h *home, key []*term.Term) *term.Term {
	if !h.inner || l.emptyMaps {
		return l.b.Bool(!h.inner)
	}
	// The first word says which list is meant, and the slot has only one.
	member, isMembersKey := l.memberOf(set.Set, key[1:])
	other := l.b.Apply(l.mapSymbol(h, mapHas), 1, key...)
	return l.b.Ite(isMembersKey, l.b.Apply(set.Symbol(), 1, member...), other)
}

// memberOf is the inverse of valueset.Set.Key, for a key in little-endian words. It gives the limbs of a
// member, and the condition that the key is just that member's.
func (l *lifter) memberOf(set valueset.Set, words []*term.Term) (limbs []*term.Term, isItsKey *term.Term) {
	b, w := l.b, l.b.Wide()
	var bytes []*term.Term
	for at := set.DataOffset(); at < set.KeySize(); at++ {
		bytes = append(bytes, b.Slice(words[at/wordSize], 8*(at%wordSize), 8))
	}
	data := w.Join(bytes...)
	// left counts the bits of data that follow the fields taken so far.
	left := data.Width()
	fields := make([]term.Wide, len(set.Fields))
	for _, i := range set.KeyOrder() {
		left -= set.Fields[i].Width
		fields[i] = w.Slice(data, left, set.Fields[i].Width)
	}
	isItsKey = b.Bool(true)
	if left > 0 {
		isItsKey = w.IsZero(w.Slice(data, 0, left))
	}
	if set.IsTrie() {
		length := b.Slice(words[0], 0, 8*valueset.LengthSize)
		isItsKey = b.And(isItsKey, b.Eq(length, b.Const(uint64(set.KeyBits()), length.Width)))
	}
	return slices.Concat(fields...), isItsKey
}

// addLists gives each live set a list, with the members that a run found in it.
func (r *Result) addLists(env *Environment, unknowns []Unknown) {
	for _, set := range r.object.LiveSets() {
		if _, isModelled := r.meanings[set.Symbol()]; !isModelled {
			continue
		}
		spec := r.object.Maps[set.Map]
		slot := keyBytes(spec, nil)
		env.Inner = append(env.Inner, InnerEntry{Entry{Map: set.Map}, slot})
		for _, u := range unknowns {
			if u.Name == set.Symbol() && u.Value != 0 {
				env.value(set.Map, spec.InnerMap, slot, set.Key(set.Member(u.Args)))
			}
		}
	}
}
