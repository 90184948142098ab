package lift

import (
	"maps"
	"slices"
)

// A pointer to a map's value starts in the region of its lookup. Paths on which one location has pointers from
// different lookups could then never meet, and each such location would double the blocks. So where they would be
// kept apart, the pointer moves to a region that is named after the location, and takes its key along.
//
// Two regions may thus show one value. That is so for two lookups too: only keys say which pointers meet.

// heldRegion gives the region for what a location holds of a map's values.
func (l *lifter) heldRegion(holder location, h *home) *region {
	return l.entryRegion("the pointer in "+l.registers[holder].Name, sharedRegion, h, len(h.keyBits))
}

// isMapValue reports whether a region is a value of one of mapHomes. Its locations then say all about it.
func (l *lifter) isMapValue(r *region) bool {
	return r != nil && r.kind == sharedRegion && slices.Contains(l.mapHomes(), r.home) && len(r.key) == len(r.home.keyBits)
}

// moveToHolders moves the pointers that a site keeps apart to the regions of their locations. A pointer that is
// in the way, because it was copied from such a location, moves to its own.
func (m *machine) moveToHolders(to site) {
	// All is read before anything is written, since two locations may have swapped their pointers.
	moved := map[location]value{}
	for holders := slices.Sorted(slices.Values(m.kept[to])); len(holders) > 0; holders = holders[1:] {
		holder := holders[0]
		if _, done := moved[holder]; done {
			continue
		}
		for _, overwritten := range m.moveToHolder(holder, m.parksAt(slot{to, holder}), moved) {
			holders = append(holders, slices.Sorted(slices.Values(m.pointersInto(overwritten)))...)
		}
	}
	for _, loc := range slices.Sorted(maps.Keys(moved)) {
		m.set(loc, moved[loc])
	}
}

// moveToHolder adds to moved what one location's move changes, and gives the regions that this spoils.
func (m *machine) moveToHolder(holder location, parks bool, moved map[location]value) (overwritten []*region) {
	pointer := m.get(holder)
	from := pointer.region
	var values []*region
	var tag value
	switch {
	case pointer.isParked() && from.holder != holder:
		values, tag, parks = m.parkedValues(from), m.get(m.tag(from)), true
	case m.isMapValue(from):
		values, tag = []*region{from}, number(m.number(1+slices.Index(m.mapHomes(), from.home)))
	case parks && pointer.isNull():
		tag = pointer
	default:
		return nil
	}
	for _, old := range values {
		pointer.region = m.heldRegion(holder, old.home)
		if pointer.region == old {
			continue
		}
		for i, loc := range pointer.region.key {
			moved[loc] = m.get(old.key[i])
		}
		moved[m.detached(pointer.region)] = m.get(m.detached(old))
		if hasNodes(old.home) {
			moved[m.remains(pointer.region)] = m.get(m.remains(old))
		}
		overwritten = append(overwritten, pointer.region)
	}
	if parks {
		pointer.region = m.parking(holder)
		moved[m.tag(pointer.region)] = tag
	}
	if pointer.region == from {
		return nil
	}
	moved[holder] = pointer
	return append(overwritten, m.parking(holder))
}
