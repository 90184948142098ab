package object

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// legacyTail is what follows the flags in a definition of the section "maps". The names are those of
// iproute2's struct bpf_elf_map. Other loaders give the words other meanings, or none.
type legacyTail struct {
	id, pinning, innerID, innerSlot uint32
	// rest is whatever follows those, without trailing zeros.
	rest string
}

const (
	// iproute2's PIN_OBJECT_NS and PIN_GLOBAL_NS. Higher numbers name directories in its configuration.
	legacyPinPerObject = 1
	legacyPinGlobal    = 2
	// noSlot is the innerSlot of a map that is only the pattern for the maps in another.
	noSlot = 1<<32 - 1
	// typesPrefix begins the struct in which BPF_ANNOTATE_KV_PAIR declares a map's key and value.
	typesPrefix = "____btf_map_"
)

// readLegacyMaps takes the tail off each old definition, and does with it what `tc` does.
func readLegacyMaps(collection *ebpf.CollectionSpec) (map[string]legacyTail, error) {
	tails := map[string]legacyTail{}
	for name, spec := range collection.Maps {
		annotate(spec, name, collection.Types)
		if spec.Extra == nil {
			continue
		}
		data, err := io.ReadAll(spec.Extra)
		if err != nil {
			return nil, fmt.Errorf("map %s: %w", name, err)
		}
		var words [16]byte
		rest := data[copy(words[:], data):]
		tails[name] = legacyTail{
			id: le.Uint32(words[0:]), pinning: le.Uint32(words[4:]),
			innerID: le.Uint32(words[8:]), innerSlot: le.Uint32(words[12:]),
			rest: strings.TrimRight(string(rest), "\x00"),
		}
		spec.Extra = nil
		if tails[name].pinning != 0 {
			spec.Pinning = ebpf.PinByName
		}
	}
	names := slices.Sorted(maps.Keys(tails))
	for _, name := range names {
		switch spec := collection.Maps[name]; spec.Type {
		case ebpf.ProgramArray:
			fillProgramArray(spec, tails[name].id, collection.Programs)
		case ebpf.ArrayOfMaps, ebpf.HashOfMaps:
			for _, inner := range names {
				nest(spec, tails[name], inner, collection.Maps[inner], tails[inner])
			}
		default:
		}
	}
	return tails, nil
}

// MapPin says how a map is pinned. IsLegacy says that it has an old definition, whose paths are iproute2's.
type MapPin struct {
	Pinning  Pinning
	IsLegacy bool
}

// Pinnings tells that of each map of a Collection, which knows only whether it is pinned at all.
func Pinnings(data []byte) (pins map[string]MapPin, err error) {
	defer survive(&err)
	parts, err := open(data)
	if err != nil {
		return nil, err
	}
	o := &Object{Maps: parts.collection.Maps, tails: parts.tails}
	pins = map[string]MapPin{}
	for name := range o.Maps {
		_, isLegacy := o.tails[name]
		pins[name] = MapPin{o.Map(name).Pinning, isLegacy}
	}
	return pins, nil
}

func annotate(spec *ebpf.MapSpec, name string, types *btf.Spec) {
	var pair *btf.Struct
	if spec.Value != nil || types == nil || types.TypeByName(typesPrefix+name, &pair) != nil {
		return
	}
	key, value := memberIndex(pair, "key"), memberIndex(pair, "value")
	if key >= 0 && value >= 0 {
		spec.Key, spec.Value = pair.Members[key].Type, pair.Members[value].Type
	}
}

// fillProgramArray enters each program whose section is called ID/SLOT.
func fillProgramArray(array *ebpf.MapSpec, id uint32, programs map[string]*ebpf.ProgramSpec) {
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		arrayID, slot, isSlot := slotOfSection(programs[name].SectionName)
		if isSlot && arrayID == id {
			array.Contents = append(array.Contents, ebpf.MapKV{Key: slot, Value: name})
		}
	}
}

// slotOfSection reads a section's name as ID/SLOT.
func slotOfSection(section string) (arrayID, slot uint32, isSlot bool) {
	first, second, _ := strings.Cut(section, "/")
	id, idErr := strconv.ParseUint(first, 0, 32)
	index, slotErr := strconv.ParseUint(second, 0, 32)
	return uint32(id), uint32(index), cmp.Or(idErr, slotErr) == nil
}

// nest makes a map the pattern of a map of maps that names its ID, and enters it if it has a slot.
func nest(outer *ebpf.MapSpec, outerTail legacyTail, name string, inner *ebpf.MapSpec, tail legacyTail) {
	if tail.id == 0 || tail.id != outerTail.innerID || tail.innerID != 0 {
		return
	}
	if outer.InnerMap == nil {
		outer.InnerMap = inner.Copy()
		outer.InnerMap.Pinning = ebpf.PinNone
	}
	if tail.innerSlot != noSlot {
		outer.Contents = append(outer.Contents, ebpf.MapKV{Key: tail.innerSlot, Value: name})
	}
}
