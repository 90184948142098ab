package lift

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

type meaningKind string

const (
	mapHas        meaningKind = "entry"    // of a key: whether it is in the map
	mapByte       meaningKind = "byte"     // of a key and an offset: that byte of its value
	mapIdentity   meaningKind = "identity" // of a key: the entry of a trie, or the inner map, that it finds
	mapSize       meaningKind = "size"     // one less than max_entries
	mapLoad       meaningKind = "load"     // how many entries a hash map has
	globalByte    meaningKind = "global"   // of an offset
	globalDefault meaningKind = "default"  // whether a global keeps the value in the file
	recordWord    meaningKind = "record"   // the word at offset, before the run
	contextField  meaningKind = "context"  // a number of size bytes in the context
	surroundings  meaningKind = "other"    // something that no test run can choose
	unusual       meaningKind = "unusual"  // size bits that are zero in a test run
	internal      meaningKind = "internal" // something that means nothing by itself
)

// meaning says what an input or an unknown function of the automaton stands for.
type meaning struct {
	kind         meaningKind
	name         string
	offset, size int
	// inner says that it is about the maps within the map of that name.
	inner bool
}

func (l *lifter) unknown(name string, means meaning, width int, args ...*term.Term) *term.Term {
	l.meanings[name] = means
	if l.fresh {
		return l.freshValue(name, width)
	}
	if len(args) == 0 {
		return l.b.Input(name, width)
	}
	return l.b.Apply(name, width, args...)
}

// IsSurrounding reports whether an unknown is up to the kernel, and is not what a map, a global or the
// context holds at the start.
func (r *Result) IsSurrounding(name string) bool { return r.meanings[name].kind == surroundings }

// IsSlot reports whether an unknown says if a tail call finds a program.
func (r *Result) IsSlot(name string) bool {
	means := r.meanings[name]
	if means.kind != mapHas {
		return false
	}
	spec := r.object.Maps[means.name]
	if spec != nil && means.inner {
		spec = spec.InnerMap
	}
	return spec != nil && spec.Type == ebpf.ProgramArray
}

// Unknown is the value that a witness gives an input, or an unknown function for Args.
type Unknown struct {
	Name  string
	Args  []uint64
	Value uint64
}

// Entry is a key and value of a map, as the program sees their bytes.
type Entry struct {
	Map        string
	Key, Value []byte
}

// InnerEntry is an entry of the map that lies at the key Outer of a map of maps. With no Key, it stands
// for that inner map itself.
type InnerEntry struct {
	Entry
	Outer []byte
}

// Surrounding is a value that a run depends on, and that no loader sets.
type Surrounding struct {
	Unknown
	What string
	// Function is the helper whose result it is, if it is one.
	Function string
	// Plain says that every test run has the value that IsUsual accepts.
	Plain bool
}

// Setting gives the bytes of a global variable, or of a context field such as "ctx.ingress_ifindex".
type Setting struct {
	Name  string
	Value []byte
	// Default says that Value is the one in the file, which the other side need not share.
	Default bool
}

// Environment is what must surround a program for it to run as in a witness. Whatever it leaves
// out is as in a freshly loaded object.
type Environment struct {
	Entries []Entry
	Inner   []InnerEntry
	// Sizes has the max_entries that the loader gives to maps that declare none.
	Sizes map[string]uint32
	// Loads has how many entries a hash map starts with, where that matters.
	Loads map[string]uint32
	// Record is the record's earlier contents, or nil if there is no record.
	Record []byte
	// Globals and Context include what Options.Set fixed.
	Globals, Context []Setting
	// Sections has the whole contents of each data section that Globals or Record changes.
	Sections map[string][]byte
	// Unrepeatable describes the values that a test run cannot arrange, such as random numbers.
	Unrepeatable []string
	// Surroundings has the same as values, and those of them too that a test run has of itself.
	Surroundings []Surrounding

	usual map[string]*term.Term
}

// Environment interprets the unknowns that a run asked for. It ignores those of other automata.
func (r *Result) Environment(unknowns []Unknown) Environment {
	env := Environment{usual: r.usual}
	if r.Record != nil {
		env.Record = make([]byte, r.Record.Size)
	}
	settings := maps.Clone(r.fixed)
	for _, u := range unknowns {
		switch means := r.meanings[u.Name]; means.kind {
		case recordWord:
			putWord(env.Record, uint64(means.offset/wordSize), u.Value)
		case contextField:
			settings[means.name] = binary.LittleEndian.AppendUint64(nil, u.Value)[:means.size]
		case globalByte:
			if settings[means.name] == nil {
				settings[means.name] = make([]byte, r.object.Global(means.name).Size)
			}
			putByte(settings[means.name], u.Args[0], u.Value)
		case mapHas, mapByte, mapSize, mapLoad:
			r.addToMap(&env, u, unknowns)
		case unusual:
			env.Surroundings = append(env.Surroundings, Surrounding{Unknown: u, What: means.name, Plain: true})
			if u.Value != 0 {
				env.Unrepeatable = append(env.Unrepeatable, fmt.Sprintf("%s is %d", means.name, u.Value))
			}
		case surroundings:
			env.Unrepeatable = append(env.Unrepeatable, fmt.Sprintf("%s is %d", means.name, u.Value))
			env.Surroundings = append(env.Surroundings, r.surrounding(u, means.name))
		}
	}
	r.addLists(&env, unknowns)
	isDefault := map[string]bool{}
	for _, u := range unknowns {
		if means := r.meanings[u.Name]; means.kind == globalDefault && u.Value != 0 {
			settings[means.name], isDefault[means.name] = fileValue(r.object, r.object.Global(means.name)), true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if global := r.object.Global(name); global != nil {
			env.Globals = append(env.Globals, Setting{name, settings[name], isDefault[name]})
			env.patch(r.object, global.Section, global.Offset, settings[name])
		} else {
			env.Context = append(env.Context, Setting{Name: name, Value: settings[name]})
		}
	}
	if r.Record != nil && r.Record.Map != r.Record.Name {
		env.patch(r.object, r.Record.Map, r.Record.Offset, env.Record)
	}
	return env
}

// Beside gives a result that also interprets the other side's unknowns, where they are about a map or a
// global that both objects have. Two programs start from the same state, even if only one looks at it.
func (r *Result) Beside(other *Result) *Result {
	both := *r
	both.meanings, both.usual = maps.Clone(r.meanings), maps.Clone(other.usual)
	maps.Copy(both.usual, r.usual)
	for name, means := range other.meanings {
		switch means.kind {
		case mapHas, mapByte, mapIdentity, mapSize:
			own, theirs := r.object.Maps[means.name], other.object.Maps[means.name]
			if own != nil && sameShape(own, theirs) {
				both.meanings[name] = means
			}
		case globalByte:
			if own := r.object.Global(means.name); own != nil && own.Settable && r.fixed[means.name] == nil {
				both.meanings[name] = means
			}
		case contextField:
			both.meanings[name] = means
		default:
		}
	}
	return &both
}

func sameShape(x, y *ebpf.MapSpec) bool {
	if x == nil || y == nil {
		return x == y
	}
	return x.Type == y.Type && x.KeySize == y.KeySize && sameShape(x.InnerMap, y.InnerMap)
}

// addToMap interprets one unknown about a map, among all of a run's.
func (r *Result) addToMap(env *Environment, u Unknown, all []Unknown) {
	means := r.meanings[u.Name]
	spec := r.object.Maps[means.name]
	if means.inner {
		spec = spec.InnerMap
	}
	switch {
	case means.kind == mapSize && !means.inner:
		if env.Sizes == nil {
			env.Sizes = map[string]uint32{}
		}
		env.Sizes[means.name] = uint32(min(u.Value+1, math.MaxUint32))
	case means.kind == mapLoad && !means.inner && u.Value != 0:
		if env.Loads == nil {
			env.Loads = map[string]uint32{}
		}
		env.Loads[means.name] = uint32(u.Value)
		env.Unrepeatable = append(env.Unrepeatable, fmt.Sprintf("%s is %d", u.Name, u.Value))
	case means.kind == mapSize, means.kind == mapLoad && u.Value != 0:
		env.Unrepeatable = append(env.Unrepeatable, fmt.Sprintf("%s is %d", u.Name, u.Value))
		env.Surroundings = append(env.Surroundings, Surrounding{Unknown: u, What: "the count of " + u.Name})
	case u.Value == 0:
	case means.kind == mapHas && isOuter(spec):
		env.Inner = append(env.Inner, InnerEntry{Entry{Map: means.name}, keyBytes(spec, u.Args)})
	case means.kind == mapHas:
		for _, outer := range r.outerKeys(means, u.Args, all) {
			env.value(means.name, spec, outer, keyBytes(spec, withinInner(means, u.Args)))
		}
	case means.kind == mapByte:
		key, offset := u.Args[:len(u.Args)-1], u.Args[len(u.Args)-1]
		if !isArray(spec) && !isTrie(spec) && !r.hasKey(means, key, all) {
			return
		}
		for _, place := range r.Places(means.name, key, all) {
			putByte(env.value(means.name, spec, place.Outer, place.Key), offset, u.Value)
		}
	}
}

// IsPossible reports whether some trie gives the answers that a run's lookups got. To a proof, each lookup is
// on its own. But what matches a key also matches every longer key that begins with it.
func (r *Result) IsPossible(unknowns []Unknown) bool {
	for _, found := range unknowns {
		means := r.meanings[found.Name]
		if means.kind != mapHas || found.Value == 0 {
			continue
		}
		spec := r.object.Maps[means.name]
		if means.inner {
			spec = spec.InnerMap
		}
		if !isTrie(spec) || spec.KeySize < 4 {
			continue
		}
		key := keyBytes(spec, withinInner(means, found.Args))
		hides := func(missed Unknown) bool {
			sameMap := missed.Name == found.Name && (!means.inner || missed.Args[0] == found.Args[0])
			return sameMap && missed.Value == 0 && isPrefix(key, keyBytes(spec, withinInner(means, missed.Args)))
		}
		if !isPrefix(key, key) || slices.ContainsFunc(unknowns, hides) {
			return false
		}
	}
	return true
}

// isPrefix compares two keys of a trie. One whose length goes beyond its bytes matches nothing.
func isPrefix(short, long []byte) bool {
	const lengthSize = 4
	bits, longBits := binary.LittleEndian.Uint32(short), binary.LittleEndian.Uint32(long)
	if bits > longBits || int64(longBits) > int64(8*(len(long)-lengthSize)) {
		return false
	}
	for bit := range bits {
		if at := lengthSize + bit/8; (short[at]^long[at])&(0x80>>(bit%8)) != 0 {
			return false
		}
	}
	return true
}

// Place is where an entry lies: its key, and for an inner map the key of that.
type Place struct{ Outer, Key []byte }

// Places gives the keys that the words of an address in a map stand for, in a run with these unknowns. An
// inner map and an entry of a trie are known by a number, to which several keys may lead.
func (r *Result) Places(name string, words []uint64, all []Unknown) (places []Place) {
	spec := r.object.Maps[name]
	means := meaning{name: name, inner: isOuter(spec) && spec.InnerMap != nil}
	if means.inner {
		spec = spec.InnerMap
	}
	keys := [][]uint64{words}
	if isTrie(spec) {
		keys = r.keysLeadingTo(means, words[len(words)-1], all)
	}
	for _, key := range keys {
		if means.inner && key[0] != words[0] {
			continue
		}
		for _, outer := range r.outerKeys(means, key, all) {
			places = append(places, Place{outer, keyBytes(spec, withinInner(means, key))})
		}
	}
	return places
}

// withinInner drops the word of a key that says which inner map is meant.
func withinInner(of meaning, key []uint64) []uint64 {
	if of.inner {
		return key[1:]
	}
	return key
}

// outerKeys gives those of the inner map that a key is in, or one nil for a map of the object.
func (r *Result) outerKeys(of meaning, key []uint64, all []Unknown) (outers [][]byte) {
	if !of.inner {
		return [][]byte{nil}
	}
	for _, words := range r.keysLeadingTo(meaning{name: of.name}, key[0], all) {
		outers = append(outers, keyBytes(r.object.Maps[of.name], words))
	}
	return outers
}

// keysLeadingTo lists the present keys of a trie or a map of maps that find what has this identity. A run
// that never asks for a key's identity does not depend on it, so zero serves.
func (r *Result) keysLeadingTo(of meaning, identity uint64, all []Unknown) (keys [][]uint64) {
	for _, u := range all {
		if u.Value != 0 && r.isAbout(u, mapHas, of) && r.valueOf(mapIdentity, of, u.Args, all) == identity {
			keys = append(keys, u.Args)
		}
	}
	return keys
}

func (r *Result) isAbout(u Unknown, kind meaningKind, of meaning) bool {
	return r.meanings[u.Name] == meaning{kind: kind, name: of.name, inner: of.inner}
}

func (r *Result) valueOf(kind meaningKind, of meaning, key []uint64, all []Unknown) uint64 {
	for _, u := range all {
		if slices.Equal(u.Args, key) && r.isAbout(u, kind, of) {
			return u.Value
		}
	}
	return 0
}

func (r *Result) hasKey(of meaning, key []uint64, all []Unknown) bool {
	return r.valueOf(mapHas, of, key, all) != 0
}

func putByte(data []byte, offset, value uint64) {
	if offset < uint64(len(data)) {
		data[offset] = byte(value)
	}
}

func keyBytes(spec *ebpf.MapSpec, words []uint64) []byte {
	key := make([]byte, spec.KeySize)
	for i, word := range words {
		putWord(key, uint64(i), word)
	}
	return key
}

// value gives the value of an entry, which it adds if it is new.
func (env *Environment) value(name string, spec *ebpf.MapSpec, outer, key []byte) []byte {
	isIt := func(e Entry) bool { return e.Map == name && bytes.Equal(e.Key, key) }
	if at := slices.IndexFunc(env.Entries, isIt); outer == nil && at >= 0 {
		return env.Entries[at].Value
	}
	for _, inner := range env.Inner {
		if isIt(inner.Entry) && bytes.Equal(inner.Outer, outer) {
			return inner.Value
		}
	}
	entry := Entry{name, key, make([]byte, spec.ValueSize)}
	if outer == nil {
		env.Entries = append(env.Entries, entry)
	} else {
		env.Inner = append(env.Inner, InnerEntry{entry, outer})
	}
	return entry.Value
}

func (env *Environment) patch(o *object.Object, section string, offset int, data []byte) {
	if env.Sections == nil {
		env.Sections = map[string][]byte{}
	}
	if env.Sections[section] == nil {
		env.Sections[section] = bytes.Clone(o.Section(section))
	}
	copy(env.Sections[section][offset:], data)
}

// putWord stores as much of a word as fits.
func putWord(data []byte, index, word uint64) {
	if index < uint64(wordsFor(len(data))) {
		copy(data[index*wordSize:], binary.LittleEndian.AppendUint64(nil, word))
	}
}
