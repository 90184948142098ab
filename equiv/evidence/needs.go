package evidence

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
)

// Needs says in which ways the surroundings of an object's run are not those of a test run just after loading.
func Needs(side *claim.Reading, env lift.Environment, packet []byte) (lines []string) {
	for _, setting := range env.Context {
		if value := SettingValue(setting); !env.IsUsual(lift.Unknown{Name: setting.Name, Value: value}, packet) {
			lines = append(lines, strings.Replace(setting.Name, ".", "->", 1)+" = "+numberText(value))
		}
	}
	for _, setting := range env.Globals {
		lines = append(lines, globalNeeds(side, setting)...)
	}
	for _, name := range slices.Sorted(maps.Keys(env.Sizes)) {
		if env.Sizes[name] != lift.UsualEntries {
			lines = append(lines, fmt.Sprintf("the loader sets max_entries of %s to %d", name, env.Sizes[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env.Loads)) {
		if room := Room(side, env, name); room == 0 {
			lines = append(lines, "map "+name+" is full")
		} else {
			lines = append(lines, fmt.Sprintf("map %s has room for %d more", name, room))
		}
	}
	for _, entry := range env.Entries {
		lines = append(lines, "map "+entry.Map+" has "+entryText(side.Object.Maps[entry.Map], entry))
	}
	for _, inner := range env.Inner {
		spec := side.Object.Maps[inner.Map]
		line := fmt.Sprintf("map %s has a map at key %s", inner.Map, keyShape(spec).describe(inner.Outer))
		hasEntries := func(other lift.InnerEntry) bool {
			return other.Key != nil && other.Map == inner.Map && bytes.Equal(other.Outer, inner.Outer)
		}
		if inner.Key != nil {
			lines = append(lines, line+", which has "+entryText(spec.InnerMap, inner.Entry))
		} else if !slices.ContainsFunc(env.Inner, hasEntries) {
			lines = append(lines, line)
		}
	}
	if slices.ContainsFunc(env.Record, func(b byte) bool { return b != 0 }) {
		lines = append(lines, fmt.Sprintf("the record held %x before", env.Record))
	}
	for _, given := range env.Surroundings {
		if !env.IsUsual(given.Unknown, packet) {
			lines = append(lines, Describe(given))
		}
	}
	return lines
}

// Room gives how many more entries a map of Environment.Loads takes.
func Room(side *claim.Reading, env lift.Environment, name string) uint32 {
	capacity := cmp.Or(env.Sizes[name], side.Object.Maps[name].MaxEntries, lift.UsualEntries)
	return capacity - min(capacity, env.Loads[name])
}

// SettingValue gives a field of the context as a number.
func SettingValue(setting lift.Setting) uint64 {
	var word [8]byte
	copy(word[:], setting.Value)
	return binary.LittleEndian.Uint64(word[:])
}

// Describe states a surrounding.
func Describe(given lift.Surrounding) string {
	question, isFlag := strings.CutPrefix(given.What, "whether ")
	switch {
	case isFlag && given.Value != 0:
		return strings.TrimSuffix(question, ",")
	case isFlag:
		return "it is not so that " + strings.TrimSuffix(question, ",")
	case given.Name == lift.HeadroomByte:
		return fmt.Sprintf("byte %d of the packet, in its headroom, is %d", int64(given.Args[0]), given.Value)
	case given.Function != "":
		return given.Function + " returns " + numberText(given.Value)
	default:
		return given.What + " is " + numberText(given.Value)
	}
}

func globalNeeds(side *claim.Reading, setting lift.Setting) []string {
	global := side.Object.Global(setting.Name)
	line := setting.Name + " = " + shapeOf(global.Type, global.Size).describe(setting.Value)
	inFile := make([]byte, global.Size)
	if section := side.Object.Section(global.Section); len(section) >= global.Offset {
		copy(inFile, section[global.Offset:])
	}
	switch {
	case setting.Default:
		return []string{line + ", its default in " + side.Name}
	case bytes.Equal(setting.Value, inFile):
		return nil
	case object.IsReadOnly(global.Section):
		return []string{"the loader sets " + line}
	default:
		return []string{line}
	}
}

// HoldsHandles reports whether a map's values stand for devices, queues, sockets or programs.
func HoldsHandles(spec *ebpf.MapSpec) bool {
	kinds := []ebpf.MapType{ebpf.DevMap, ebpf.DevMapHash, ebpf.CPUMap, ebpf.XSKMap, ebpf.ProgramArray}
	return slices.Contains(kinds, spec.Type)
}

// isBare reports whether it matters only that a slot is filled.
func isBare(spec *ebpf.MapSpec, entry lift.Entry) bool {
	return HoldsHandles(spec) && !slices.ContainsFunc(entry.Value, func(b byte) bool { return b != 0 })
}

func entryText(spec *ebpf.MapSpec, entry lift.Entry) string {
	key := "key " + keyShape(spec).describe(entry.Key)
	if isBare(spec, entry) {
		return "an entry at " + key
	}
	return key + " with value " + valueShape(spec).describe(entry.Value)
}

// Entries lists the map entries of both sides' environments.
func (s *Scene) Entries() (entries []Entry) {
	for _, side := range sides {
		if s.readings[side].Code != nil {
			entries = AppendEntries(entries, s.readings[side], s.Environment(side))
		}
	}
	return entries
}

// AppendEntries adds those map entries of an object's environment that a list lacks.
func AppendEntries(entries []Entry, side *claim.Reading, env lift.Environment) []Entry {
	add := func(outer []byte, entry lift.Entry) {
		listed := Entry{entry.Map, hex.EncodeToString(outer), hex.EncodeToString(entry.Key), hex.EncodeToString(entry.Value)}
		if isBare(side.Object.Maps[entry.Map], entry) {
			listed.Value = ""
		}
		if entry.Key != nil && !slices.Contains(entries, listed) {
			entries = append(entries, listed)
		}
	}
	for _, entry := range env.Entries {
		add(nil, entry)
	}
	for _, inner := range env.Inner {
		add(inner.Outer, inner.Entry)
	}
	return entries
}
