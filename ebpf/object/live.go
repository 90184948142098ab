package object

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/p4/valueset"
)

// LiveSet is a value_set whose contents lie in a map, its list. The list is in the only slot of an
// array of maps, so another can take its place in one step.
type LiveSet struct {
	valueset.Set
	// Map names the array of maps.
	Map string `json:"map"`
}

// ListType is the type of the set's list.
func (s LiveSet) ListType() ebpf.MapType {
	if s.IsTrie() {
		return ebpf.LPMTrie
	}
	return ebpf.Hash
}

// ListFlags are the flags of the set's list.
func (s LiveSet) ListFlags() uint32 {
	const noPrealloc = 1 // BPF_F_NO_PREALLOC, without which the kernel makes no trie
	if s.IsTrie() {
		return noPrealloc
	}
	return 0
}

// FirstList names the empty list that an object brings along, unless it is a deployed variant.
func (s LiveSet) FirstList() string { return "list_of_" + s.Map }

// IsMapOf reports whether a map is the slot or the first list of one of the sets.
func IsMapOf(sets []LiveSet, name string) bool {
	return slices.ContainsFunc(sets, func(set LiveSet) bool { return name == set.Map || name == set.FirstList() })
}

// LiveSets gives what the object says of its live sets.
func (o *Object) LiveSets() []LiveSet {
	if o.Build == nil {
		return nil
	}
	return o.Build.Live
}

// CheckLiveSets makes sure that each live set has a map of its own, in the shape that its fields call for.
func (o *Object) CheckLiveSets() error {
	sets := o.LiveSets()
	for i, set := range sets {
		slot := o.Maps[set.Map]
		isNoField := func(f valueset.Field) bool { return f.Width < 1 || f.Width > valueset.MaxKeyBits }
		clashes := func(other LiveSet) bool { return other.Name == set.Name || other.Map == set.Map }
		switch {
		case len(set.Fields) == 0 || slices.ContainsFunc(set.Fields, isNoField) || set.KeyBits() > valueset.MaxKeyBits:
			return fmt.Errorf("the live set %s does not have members of 1 to %d bits", set.Name, valueset.MaxKeyBits)
		case slices.ContainsFunc(sets[:i], clashes):
			return fmt.Errorf("the live set %s, or its map, is named twice", set.Name)
		case slot == nil || slot.Type != ebpf.ArrayOfMaps || slot.MaxEntries != 1 || slot.InnerMap == nil:
			return fmt.Errorf("%s is not an array of one map, as the live set %s needs", set.Map, set.Name)
		case slot.InnerMap.Type != set.ListType() || int(slot.InnerMap.KeySize) != set.KeySize():
			return fmt.Errorf("the map in %s is not a %s with keys of %d bytes", set.Map, set.ListType(), set.KeySize())
		case slot.InnerMap.ValueSize != 1 || slot.InnerMap.Flags != set.ListFlags():
			return fmt.Errorf("the map in %s does not have values of one byte and the flags %d", set.Map, set.ListFlags())
		}
	}
	return nil
}
