package elffile

import (
	"debug/elf"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

const (
	pointerSize = 8
	// relocatePointer is R_BPF_64_ABS64, the relocation of an address in data.
	relocatePointer = 2
)

// Map is a map's definition.
type Map struct {
	Name    string
	Type    ebpf.MapType
	Entries int
	// Value is what an array holds. The keys of an array are 32-bit.
	Value btf.Type
	// Inner takes the place of Value in an array of maps. First, if set, names the map in its first slot.
	Inner *Map
	First string
	// KeySize and Flags take its place in a map that only has keys. The kernel demands a byte of value.
	KeySize int
	Flags   uint32
}

// definition gives the struct that libbpf's macros __uint, __type and __array would.
func (m *Map) definition() *btf.Struct {
	definition := new(btf.Struct)
	add := func(name string, t btf.Type) {
		member := btf.Member{Name: name, Type: t, Offset: btf.Bits(8 * definition.Size)}
		definition.Members = append(definition.Members, member)
	}
	addType := func(name string, target btf.Type) {
		add(name, &btf.Pointer{Target: target})
		definition.Size += pointerSize
	}
	addNumber := func(name string, n uint32) { addType(name, &btf.Array{Index: u32Type, Type: intType, Nelems: n}) }
	addNumber("type", uint32(m.Type))
	addNumber("max_entries", uint32(m.Entries))
	switch {
	case m.Inner != nil:
		addType("key", u32Type)
		add("values", &btf.Array{Index: u32Type, Type: &btf.Pointer{Target: m.Inner.definition()}})
	case m.Value != nil:
		addType("key", u32Type)
		addType("value", m.Value)
	default:
		addNumber("key_size", uint32(m.KeySize))
		addNumber("value_size", 1)
		addNumber("map_flags", m.Flags)
	}
	return definition
}

// size counts the bytes of the map's variable: its definition, and then the address of First.
func (m *Map) size() int {
	if m.First != "" {
		return int(m.definition().Size) + pointerSize
	}
	return int(m.definition().Size)
}

// mapOffset is where in their section the map with an index begins, or where the last one ends.
func (f *File) mapOffset(index int) (offset int) {
	for _, m := range f.Maps[:index] {
		offset += m.size()
	}
	return offset
}

func (f *File) mapSymbol(name string) uint32 {
	return uint32(f.localSymbols() + 1 + slices.IndexFunc(f.Maps, func(m Map) bool { return m.Name == name }))
}

func (f *File) mapsType() btf.Type {
	section := &btf.Datasec{Name: mapsSection}
	for _, m := range f.Maps {
		variable := &btf.Var{Name: m.Name, Type: m.definition(), Linkage: btf.GlobalVar}
		section.Vars = append(section.Vars, btf.VarSecinfo{Type: variable, Offset: section.Size, Size: uint32(m.size())})
		section.Size += uint32(m.size())
	}
	return section
}

// slotRelocations has a loader put each First in its slot.
func (f *File) slotRelocations() (relocations []elf.Rel64) {
	for i, m := range f.Maps {
		if m.First != "" {
			info := elf.R_INFO(f.mapSymbol(m.First), relocatePointer)
			relocations = append(relocations, elf.Rel64{Off: uint64(f.mapOffset(i+1) - pointerSize), Info: info})
		}
	}
	return relocations
}
