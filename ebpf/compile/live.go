package compile

import (
	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/compile/internal/elffile"
	"github.com/parsegate/parsegate/ebpf/object"
)

// patternEntries is the size of the map that shows the kernel what lists are like. A loader makes and
// frees one, and a list may have any size, so it need only hold the members that a counterexample has.
const patternEntries = 64

// liveMaps gives the maps of the live sets. A deployment fills their slots. Any other object brings an
// empty list for each, so that it works with any loader.
func liveMaps(build object.Build) (maps []elffile.Map) {
	for _, set := range build.Live {
		pattern := elffile.Map{Type: set.ListType(), Entries: patternEntries, KeySize: set.KeySize(), Flags: set.ListFlags()}
		slot := elffile.Map{Name: set.Map, Type: ebpf.ArrayOfMaps, Entries: 1, Inner: &pattern}
		if build.Variant == nil {
			first := pattern
			first.Name, first.Entries = set.FirstList(), set.Size
			slot.First, maps = first.Name, append(maps, first)
		}
		maps = append(maps, slot)
	}
	return maps
}
