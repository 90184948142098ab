package object

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// Subject is the sort of thing that two objects define differently.
type Subject string

const (
	ProgramSubject Subject = "program"
	MapSubject     Subject = "map"
	// InnerMapSubject is the pattern of a map of maps, and goes by the outer map's name.
	InnerMapSubject Subject = "inner map of"
	GlobalSubject   Subject = "global"
)

// Attribute is the part of a definition that differs.
type Attribute string

// Presence is the attribute of what only one object has. Its values are Present and Absent.
const (
	Presence Attribute = "presence"

	Present = "present"
	Absent  = "absent"
)

// The other attributes.
const (
	TypeAttribute    Attribute = "type"
	Flags            Attribute = "flags"
	Tags             Attribute = "tags"
	SpecialAttribute Attribute = "special fields"
	// SectionAttribute is a global's kind of section, or the section of a program that says where it attaches.
	SectionAttribute Attribute = "section"

	AttachType Attribute = "attach type"
	Loading    Attribute = "loading"
	Licence    Attribute = "licence"
	RunConfig  Attribute = "libxdp run configuration"
	// Place is that of a program which came first in its section, or in the file.
	Place Attribute = "place"

	KeySize          Attribute = "key size"
	ValueSize        Attribute = "value size"
	MaxEntries       Attribute = "max_entries"
	MapExtra         Attribute = "map_extra"
	NumaNode         Attribute = "numa_node"
	PinningAttribute Attribute = "pinning"
	Slots            Attribute = "initial entries"
	// LegacyWords are the words of an old definition that loaders read in different ways.
	LegacyWords Attribute = "further words"

	Size         Attribute = "size"
	InitialValue Attribute = "initial value"
	Linkage      Attribute = "linkage"
)

// Difference is one thing that a loader sees differently in two objects.
type Difference struct {
	Subject Subject
	// Name is the one in the old object, if that has the subject.
	Name      string
	Attribute Attribute
	// Old and New are the two values, for people to read. Definitions has them typed.
	Old, New string
}

func (d Difference) String() string {
	switch {
	case d.Attribute != Presence:
		return fmt.Sprintf("%s %s: %s changes from %s to %s", d.Subject, d.Name, d.Attribute, d.Old, d.New)
	case d.New == Absent:
		return fmt.Sprintf("%s %s is removed", d.Subject, d.Name)
	default:
		return fmt.Sprintf("%s %s is added", d.Subject, d.Name)
	}
}

// ProgramPair is a program in two objects. A side that lacks it is nil.
type ProgramPair struct{ Old, New *ProgramDefinition }

// PairPrograms pairs programs by name, in order of name. Two objects of one program each pair whatever
// its names.
func PairPrograms(before, after Definitions) []ProgramPair {
	if len(before.Programs) == 1 && len(after.Programs) == 1 {
		return []ProgramPair{{&before.Programs[0], &after.Programs[0]}}
	}
	var pairs []ProgramPair
	name := func(p ProgramDefinition) string { return p.Name }
	byName(before.Programs, after.Programs, name, func(_ string, x, y *ProgramDefinition) {
		pairs = append(pairs, ProgramPair{x, y})
	})
	return pairs
}

// byName visits each name of two lists in order, with its bearer in each or nil.
func byName[T any](before, after []T, name func(T) string, visit func(name string, x, y *T)) {
	bearers := map[string][2]*T{}
	for side, list := range [][]T{before, after} {
		for i := range list {
			pair := bearers[name(list[i])]
			pair[side] = &list[i]
			bearers[name(list[i])] = pair
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bearers)) {
		visit(name, bearers[name][0], bearers[name][1])
	}
}

// Differences lists what a loader would see changed: programs first, then maps, then globals.
//
// Offsets, the names of types, and any order but which program comes first are no difference. Nor is a new global,
// or the loss of a static one, since no loader of the old object asks for those. What the programs do with them is for
// the comparison of the programs to find.
func Differences(before, after Definitions) []Difference {
	var c comparison
	// A slot keeps its program if that is only renamed.
	successors := map[string]string{}
	for _, pair := range PairPrograms(before, after) {
		c.about(ProgramSubject, cmp.Or(pair.Old, pair.New).Name)
		if c.bothHave(pair.Old != nil, pair.New != nil) {
			successors[pair.Old.Name] = pair.New.Name
			c.programs(pair.Old, pair.New, changesHands(pair.Old.Section, before, after))
		}
	}
	if len(c.found) == 0 {
		c.places(before, after)
	}
	mapName := func(m MapDefinition) string { return m.Name }
	byName(before.Maps, after.Maps, mapName, func(name string, x, y *MapDefinition) {
		c.about(MapSubject, name)
		if !c.bothHave(x != nil, y != nil) {
			return
		}
		c.maps(x, y)
		c.slots(x, y, successors)
		c.about(InnerMapSubject, name)
		if c.bothHave(x.Inner != nil, y.Inner != nil) {
			c.maps(x.Inner, y.Inner)
		}
	})
	globalName := func(g GlobalDefinition) string { return g.Name }
	byName(before.Globals, after.Globals, globalName, func(name string, x, y *GlobalDefinition) {
		c.about(GlobalSubject, name)
		switch {
		case x != nil && y != nil:
			c.globals(x, y)
		case x != nil && x.Exported:
			c.add(Presence, Present, Absent)
		}
	})
	return c.found
}

// RecordDifferences lists what a reader of two records' bytes would see changed: the size, and the place of
// each member that both have.
func RecordDifferences(before, after *Record) []Difference {
	var c comparison
	c.about(MapSubject, before.Name)
	compare(&c, ValueSize, before.Size, after.Size)
	place := func(m *Member) string { return fmt.Sprintf("%d bits at bit %d", m.Width, 8*m.Offset+m.Shift) }
	byName(before.Members, after.Members, func(m Member) string { return m.Path }, func(path string, x, y *Member) {
		if x != nil && y != nil {
			compare(&c, Attribute("member "+path), place(x), place(y))
		}
	})
	return c.found
}

// comparison collects the differences of one subject after another.
type comparison struct {
	subject Subject
	name    string
	found   []Difference
}

func (c *comparison) about(subject Subject, name string) { c.subject, c.name = subject, name }

func (c *comparison) add(attribute Attribute, x, y string) {
	c.found = append(c.found, Difference{Subject: c.subject, Name: c.name, Attribute: attribute, Old: x, New: y})
}

// bothHave notes a subject that only one side has.
func (c *comparison) bothHave(x, y bool) bool {
	c.choice(Presence, x, y, Present, Absent)
	return x && y
}

func (c *comparison) choice(attribute Attribute, x, y bool, yes, no string) {
	words := map[bool]string{true: yes, false: no}
	compare(c, attribute, words[x], words[y])
}

func compare[T comparable](c *comparison, attribute Attribute, x, y T) {
	if x != y {
		c.add(attribute, fmt.Sprint(x), fmt.Sprint(y))
	}
}

func compareLists[T comparable](c *comparison, attribute Attribute, x, y []T) {
	if !slices.Equal(x, y) {
		c.add(attribute, enumerate(x), enumerate(y))
	}
}

func enumerate[T any](items []T) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = fmt.Sprint(item)
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

// changesHands reports whether a section gains a program that another section had. Whoever loads by
// section, as `tc` and `ip link` do, may then get that one.
func changesHands(section string, before, after Definitions) bool {
	return slices.ContainsFunc(PairPrograms(before, after), func(pair ProgramPair) bool {
		return pair.Old != nil && pair.New != nil && pair.Old.Section != section && pair.New.Section == section
	})
}

// places compares two objects with the same programs. Unless it is given a program's name, `xdp-loader` takes the
// first of the file, and `tc` and `ip link` the first of a section.
func (c *comparison) places(before, after Definitions) {
	if len(before.Order) < 2 {
		return
	}
	old, current := before.firstPrograms(), after.firstPrograms()
	for _, scope := range slices.Sorted(maps.Keys(old)) {
		if first, found := current[scope]; found && first != old[scope] {
			c.about(ProgramSubject, old[scope])
			c.add(Place, "first in "+scope, "one that lets "+first+" come first")
			return
		}
	}
}

// firstPrograms gives the first XDP or TC program of "the file", and of each "section NAME".
func (d Definitions) firstPrograms() map[string]string {
	firsts := map[string]string{}
	for _, name := range slices.Backward(d.Order) {
		program := d.Programs[slices.IndexFunc(d.Programs, func(p ProgramDefinition) bool { return p.Name == name })]
		if program.Kind != OtherKind {
			firsts["the file"], firsts["section "+program.Section] = name, name
		}
	}
	return firsts
}

// programs compares two definitions. displaced says that x's section has gained another program.
func (c *comparison) programs(x, y *ProgramDefinition, displaced bool) {
	compare(c, TypeAttribute, x.Type, y.Type)
	if x.Type == y.Type {
		compare(c, AttachType, x.AttachType, y.AttachType)
		// The section of a tracing program names what it traces. That of an untyped one is all that a
		// loader has to go by.
		_, _, wasInSlot := slotOfSection(x.Section)
		_, _, isInSlot := slotOfSection(y.Section)
		if x.Kind == OtherKind || x.Kind == Untyped || displaced || wasInSlot || isInSlot {
			compare(c, SectionAttribute,
				strings.TrimPrefix(x.Section, optionalPrefix), strings.TrimPrefix(y.Section, optionalPrefix))
		}
	}
	compare(c, Flags, programFlags(x.Flags), programFlags(y.Flags))
	c.choice(Loading, x.Optional, y.Optional, "on request", "automatic")
	c.choice(Licence, x.GPL, y.GPL, "GPL-compatible", "not GPL-compatible")
	compareLists(c, Tags, x.Tags, y.Tags)
	compareLists(c, RunConfig, x.RunConfig, y.RunConfig)
}

func programFlags(flags uint32) string {
	switch flags {
	case 0:
		return "none"
	case hasFragments:
		return "xdp.frags"
	default:
		return fmt.Sprintf("%#x", flags)
	}
}

func (c *comparison) maps(x, y *MapDefinition) {
	compare(c, TypeAttribute, x.Type, y.Type)
	compare(c, KeySize, x.KeySize, y.KeySize)
	compare(c, ValueSize, x.ValueSize, y.ValueSize)
	compare(c, MaxEntries, x.MaxEntries, y.MaxEntries)
	compare(c, Flags, fmt.Sprintf("%#x", x.Flags), fmt.Sprintf("%#x", y.Flags))
	compare(c, MapExtra, x.Extra, y.Extra)
	compare(c, NumaNode, x.NumaNode, y.NumaNode)
	compare(c, PinningAttribute, x.Pinning, y.Pinning)
	compareLists(c, SpecialAttribute, x.Special, y.Special)
	compareLists(c, Tags, x.Tags, y.Tags)
	// A BTF definition has no such words. What iproute2 makes of them is in the other attributes.
	if x.tail != nil && y.tail != nil {
		compare(c, LegacyWords, x.tail.words(), y.tail.words())
	}
}

func (t *legacyTail) words() string {
	return strings.TrimSpace(fmt.Sprintf("%d %d %d %x", t.id, t.innerID, t.innerSlot, t.rest))
}

func (c *comparison) slots(x, y *MapDefinition, successors map[string]string) {
	same := func(old, current Slot) bool {
		if x.Type == ebpf.ProgramArray {
			old.Name = cmp.Or(successors[old.Name], old.Name)
		}
		return old == current
	}
	if !slices.EqualFunc(x.Slots, y.Slots, same) {
		c.add(Slots, enumerate(x.Slots), enumerate(y.Slots))
	}
}

func (c *comparison) globals(x, y *GlobalDefinition) {
	compare(c, Size, len(x.Initial), len(y.Initial))
	// A wider variable of the same value differs only in its size.
	sameValue := bytes.Equal(bytes.TrimRight(x.Initial, "\x00"), bytes.TrimRight(y.Initial, "\x00"))
	if !sameValue {
		first := 0
		for first < min(len(x.Initial), len(y.Initial)) && x.Initial[first] == y.Initial[first] {
			first++
		}
		c.add(InitialValue, x.show(first), y.show(first))
	}
	// The compiler chooses between .bss and .data by the value, so that is no second difference.
	if sameValue || x.Section == ReadOnly || y.Section == ReadOnly {
		compare(c, SectionAttribute, x.Section, y.Section)
	}
	if x.Exported && !y.Exported {
		c.add(Linkage, "exported", "static")
	}
	compareLists(c, SpecialAttribute, x.Special, y.Special)
}

// show gives an initial value as a number, or else as bytes: from a given one on, if they are many.
func (g *GlobalDefinition) show(from int) string {
	// As many as fit on a line twice.
	const shownBytes = 16
	size := len(g.Initial)
	if integer, isInteger := btf.As[*btf.Int](g.typ); isInteger && size <= 8 {
		var word [8]byte
		copy(word[:], g.Initial)
		value, unused := le.Uint64(word[:]), 64-8*size
		if integer.Encoding == btf.Signed {
			return fmt.Sprint(int64(value<<unused) >> unused)
		}
		return fmt.Sprint(value)
	}
	if size <= shownBytes {
		return "the bytes " + hex.EncodeToString(g.Initial)
	}
	return fmt.Sprintf("%x at byte %d", g.Initial[from:min(from+shownBytes, size)], from)
}
