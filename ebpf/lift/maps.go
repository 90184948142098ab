package lift

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// The flags BPF_F_NO_PREALLOC, BPF_F_RDONLY_PROG and BPF_F_INNER_MAP.
	allocatesOnDemand   = 1 << 0
	readOnlyForPrograms = 1 << 7
	anySizeInside       = 1 << 12
	// identityBits is enough to tell apart all inner maps, or all entries of a trie.
	identityBits = 32
)

func isOneOf(spec *ebpf.MapSpec, types ...ebpf.MapType) bool {
	return slices.Contains(types, spec.Type)
}

func isArray(spec *ebpf.MapSpec) bool      { return isOneOf(spec, ebpf.Array, ebpf.PerCPUArray) }
func isLRU(spec *ebpf.MapSpec) bool        { return isOneOf(spec, ebpf.LRUHash, ebpf.LRUCPUHash) }
func isHash(spec *ebpf.MapSpec) bool       { return isLRU(spec) || isOneOf(spec, ebpf.Hash, ebpf.PerCPUHash) }
func isTrie(spec *ebpf.MapSpec) bool       { return spec.Type == ebpf.LPMTrie }
func isOuter(spec *ebpf.MapSpec) bool      { return isOneOf(spec, ebpf.ArrayOfMaps, ebpf.HashOfMaps) }
func isDevMapHash(spec *ebpf.MapSpec) bool { return spec.Type == ebpf.DevMapHash }

func hasSockets(spec *ebpf.MapSpec) bool { return isOneOf(spec, ebpf.SockMap, ebpf.SockHash) }

func isPerCPU(spec *ebpf.MapSpec) bool {
	return isOneOf(spec, ebpf.PerCPUArray, ebpf.PerCPUHash, ebpf.LRUCPUHash)
}

// hasSlots reports whether a map is indexed like an array, but with slots that can be vacant.
func hasSlots(spec *ebpf.MapSpec) bool {
	return isOneOf(spec, ebpf.DevMap, ebpf.CPUMap, ebpf.XSKMap, ebpf.ProgramArray, ebpf.ArrayOfMaps)
}

func mapModel(name string) model {
	switch name {
	case "bpf_map_lookup_elem":
		return (*machine).lookup
	case "bpf_map_lookup_percpu_elem":
		return (*machine).lookupOnCPU
	case "bpf_map_update_elem":
		return (*machine).update
	case "bpf_map_delete_elem":
		return (*machine).remove
	case "bpf_spin_lock", "bpf_spin_unlock":
		return func(m *machine) value {
			m.setLock(name == "bpf_spin_lock")
			return m.opaque("the result of " + name)
		}
	}
	return nil
}

// mapSymbol names an unknown function of a map's keys. Maps of two objects share it if they have
// the same name and give a key the same meaning.
func (l *lifter) mapSymbol(h *home, kind meaningKind) string {
	class := "exact"
	if isTrie(h.spec) {
		class = "prefix"
	}
	name := fmt.Sprintf("%s of %s (%d-byte %s key)", kind, h.name, h.spec.KeySize, class)
	l.meanings[name] = meaning{kind: kind, name: h.subject.Name, inner: h.inner}
	if isStorage(h.spec) {
		// No test run can make an entry for an address.
		l.meanings[name] = meaning{kind: surroundings, name: fmt.Sprintf("the %s of an owner in %s", kind, h.name)}
	}
	return name
}

// mapHome gives the home of a map of the object or, with inner, of the maps within it.
func (l *lifter) mapHome(name string, inner bool) *home {
	h := &home{subject: ir.Subject{Kind: ir.Map, Name: name}, name: "map " + name, spec: l.object.Maps[name], inner: inner}
	if inner {
		h.name, h.spec, h.keyBits = "a map in "+name, h.spec.InnerMap, []int{identityBits}
	}
	if l.homes[h.name] != nil {
		return l.homes[h.name]
	}
	h.size, h.perCPU = int(h.spec.ValueSize), isPerCPU(h.spec)
	h.readOnly = h.spec.Flags&readOnlyForPrograms != 0 || hasSlots(h.spec) || isDevMapHash(h.spec)
	if isTrie(h.spec) {
		h.keyBits = append(h.keyBits, identityBits)
	}
	for at := 0; !isTrie(h.spec) && at < min(int(h.spec.KeySize), stackSize); at += wordSize {
		h.keyBits = append(h.keyBits, 8*min(wordSize, int(h.spec.KeySize)-at))
	}
	if isStorage(h.spec) {
		h.keyBits = []int{wordBits}
	}
	h.underneath = func(key []*term.Term, offset *term.Term) *term.Term {
		if l.isEmpty(h) {
			return l.b.Const(0, 8)
		}
		return l.b.Apply(l.mapSymbol(h, mapByte), 8, addressOf(key, offset)...)
	}
	l.homes[h.name] = h
	return h
}

// isEmpty reports whether a map is known to start with no entry, or as an array of zeros.
func (l *lifter) isEmpty(h *home) bool {
	fills := func(link object.Link) bool { return link.Map == h.subject.Name }
	return l.emptyMaps && !h.inner && len(h.spec.Contents) == 0 && !slices.ContainsFunc(l.program.Links, fills)
}

// mapHomes lists the homes of all the maps that the program names, and of the maps within them.
func (l *lifter) mapHomes() []*home {
	if l.named != nil {
		return l.named
	}
	names := map[string]bool{}
	for _, ins := range l.code {
		if ins.IsLoadFromMap() && ins.Src == asm.PseudoMapFD && l.object.Maps[ins.Reference()] != nil {
			names[ins.Reference()] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		l.named = append(l.named, l.mapHome(name, false))
		if l.object.Maps[name].InnerMap != nil {
			l.named = append(l.named, l.mapHome(name, true))
		}
	}
	return l.named
}

// startMaps tells the intervals what every register starts with, so that they can drop the guards on these.
func (m *machine) startMaps() {
	for _, h := range m.mapHomes() {
		if isLRU(h.spec) {
			m.set(m.updates(h), number(m.number(0)))
		}
		if isTrie(h.spec) {
			m.set(m.calledOn(h), number(m.number(0)))
		}
		if len(m.aliasesOf(h)) > 0 {
			m.set(m.changed(h), number(m.number(0)))
		}
	}
}

// needMap gives the map that a register points at, or ends the block and gives nil. With no test in
// allowed, any type will do.
func (m *machine) needMap(r asm.Register, helper string, allowed ...func(*ebpf.MapSpec) bool) *region {
	v := m.need(m.register(r))
	if v.region == nil || v.region.kind != mapRegion || !v.bits.IsZero() {
		m.refuse("%s on something that is not a known map", helper)
		return nil
	}
	spec := v.region.home.spec
	isAllowed := slices.ContainsFunc(allowed, func(is func(*ebpf.MapSpec) bool) bool { return is(spec) })
	isIndexed := isArray(spec) || hasSlots(spec) || isDevMapHash(spec)
	isKeyed := isIndexed || isHash(spec) || isTrie(spec) || isOuter(spec) || hasSockets(spec)
	switch {
	case len(allowed) > 0 && !isAllowed:
		m.refuse("%s on %s, of type %s,", helper, v.region.name, spec.Type)
	case isKeyed && (spec.KeySize == 0 || spec.KeySize > stackSize), isIndexed && spec.KeySize != 4:
		m.refuse("%s with its %d-byte key", v.region.name, spec.KeySize)
	default:
		return v.region
	}
	return nil
}

// needKey reads the key at r2, as zero-extended words.
func (m *machine) needKey(table *region) []*term.Term {
	size := int(table.home.spec.KeySize)
	key := slices.Repeat([]*term.Term{m.number(0)}, wordsFor(size))
	for i, word := range m.loadWords(m.register(asm.R2), size) {
		key[i] = m.needNumber(word, wordSize)
	}
	return key
}

// inTable puts in front of a key the word that says which inner map is meant, if it is one.
func (m *machine) inTable(table *region, key ...*term.Term) []*term.Term {
	return slices.Concat(m.keyOf(table), key)
}

// capacity gives a map's max_entries. A map that declares none gets it from its loader, and an inner
// map need not have that of its pattern. Neither can be zero.
func (m *machine) capacity(table *region) *term.Term {
	h := table.home
	varies := h.inner && (!isArray(h.spec) || h.spec.Flags&anySizeInside != 0)
	if h.spec.MaxEntries != 0 && !varies {
		return m.number(int(h.spec.MaxEntries))
	}
	means := meaning{kind: mapSize, name: h.subject.Name, inner: h.inner}
	last := m.unknown("last index of "+h.name, means, 32, m.keyOf(table)...)
	return m.b.AddConst(m.b.ZeroExtend(last, wordBits), 1)
}

// wasPresent is the condition that a map had an entry for a key when the run began.
func (l *lifter) wasPresent(h *home, key []*term.Term) *term.Term {
	if set := l.liveSet(h); set != nil {
		return l.wasListed(set, h, key)
	}
	if l.isEmpty(h) {
		return l.b.Bool(false)
	}
	return l.b.Apply(l.mapSymbol(h, mapHas), 1, key...)
}

// present is the condition that a map has an entry for a key from inTable.
func (m *machine) present(table *region, key []*term.Term) *term.Term {
	h, index := table.home, key[len(key)-1]
	m.touch(h)
	switch {
	case isArray(h.spec):
		return m.b.Ult(index, m.capacity(table))
	case isHash(h.spec):
		return m.hashHas(h, key)
	}
	has := m.sinceCall(h, "whether a lookup succeeds", m.wasPresent(h, key), key)
	if hasSlots(h.spec) {
		return m.b.And(m.b.Ult(index, m.capacity(table)), has)
	}
	return has
}

// sinceCall gives something about a key: what it was at first, or an unknown once a call has changed the map.
func (m *machine) sinceCall(h *home, what string, atFirst *term.Term, key []*term.Term) *term.Term {
	if !isTrie(h.spec) {
		return atFirst
	}
	call := m.now(m.calledOn(h))
	later := m.surrounding(what+" in "+h.name+" after a change", atFirst.Width, addressOf(key, call)...)
	return m.b.Ite(m.bounds.settle(m.is(call, 0)), atFirst, later)
}

// calledOn is zero until an unknown function changes a map, and then one more than the turn of that call.
func (l *lifter) calledOn(h *home) location { return l.location("called on %s", h.name) }

// pointAt gives a pointer to the entry with a key, or with kind mapRegion to an inner map. The key is
// kept in locations of the current instruction.
func (m *machine) pointAt(kind regionKind, h *home, key []*term.Term) value {
	return m.pointAtFrom(m.siteName(), kind, h, key)
}

func (l *lifter) entryRegion(id string, kind regionKind, h *home, keyWords int) *region {
	r := region{kind: kind, name: h.name, id: id, home: h}
	if kind == sharedRegion {
		r.name, r.size = "a value of "+h.name, h.size
	}
	for i := range keyWords {
		r.key = append(r.key, l.location("key+%d of %s at %s", i*wordSize, r.name, r.id))
	}
	return l.region(r)
}

// setAside frees an entry's region for the next turn of a loop. Each location that still points there gets a
// region of its own, and so makes void the copies of what it held before.
func (m *machine) setAside(entry *region) {
	why := "a pointer from an earlier turn of a loop that looks up " + entry.home.name
	for _, holder := range slices.Sorted(slices.Values(m.pointersInto(entry))) {
		if holder <= location(asm.R5) || entry.home.spec == nil {
			continue
		}
		aside := m.entryRegion(entry.id+" kept in "+m.registers[holder].Name, entry.kind, entry.home, len(entry.key))
		m.revoke(aside, why)
		for i, loc := range aside.key {
			m.set(loc, m.get(entry.key[i]))
		}
		m.set(m.detached(aside), m.get(m.detached(entry)))
		m.set(m.remains(aside), m.get(m.remains(entry)))
		m.set(holder, value{region: aside, bits: m.now(holder)})
	}
	m.revoke(entry, why)
}

func (m *machine) pointAtFrom(id string, kind regionKind, h *home, key []*term.Term) value {
	entry := m.entryRegion(id, kind, h, len(key))
	m.setAside(entry)
	for i, loc := range entry.key {
		m.set(loc, number(key[i]))
	}
	if kind == sharedRegion {
		m.set(m.detached(entry), number(m.number(0)))
	}
	if kind == sharedRegion && hasNodes(h) {
		m.set(m.remains(entry), number(m.b.NoWrites()))
	}
	return value{region: entry, bits: m.number(0)}
}

func (m *machine) lookup() value {
	m.stopAtLookup()
	table := m.needMap(asm.R1, "bpf_map_lookup_elem", isArray, isHash, isTrie, isOuter, hasSlots, isDevMapHash, hasSockets)
	if table == nil {
		return number(m.number(0))
	}
	return m.lookupIn(table)
}

func (m *machine) lookupIn(table *region) value {
	null := number(m.number(0))
	h, key := table.home, m.needKey(table)
	m.consult(h, key)
	if hasSockets(h.spec) {
		m.touch(h)
		socket := m.kernelObjectOrNull("a socket in "+h.name, append(m.inTable(table, key...), m.kernelAge())...)
		return m.pointIntoKernel(socketLayout, socket)
	}
	if isTrie(h.spec) {
		key = m.maskedKey(key, int(h.spec.KeySize))
	}
	key = m.inTable(table, key...)
	if !m.ask(m.present(table, key)) {
		return null
	}
	// An entry of a trie, or an inner map, may be found under several keys.
	identity := func() *term.Term {
		atFirst := m.b.Apply(m.mapSymbol(h, mapIdentity), identityBits, key...)
		return m.b.ZeroExtend(m.sinceCall(h, "the entry that a lookup finds", atFirst, key), wordBits)
	}
	switch slot := m.slotInCells(table, key); {
	case slot != nil:
		return value{region: slot, bits: m.number(0)}
	case isOuter(h.spec) && h.spec.InnerMap == nil:
		m.refuse("a lookup in %s, whose inner maps have no pattern,", h.name)
		return null
	case isOuter(h.spec):
		return m.pointAt(mapRegion, m.mapHome(h.subject.Name, true), []*term.Term{identity()})
	case isTrie(h.spec):
		return m.pointAt(sharedRegion, h, m.inTable(table, identity()))
	default:
		return m.pointAt(sharedRegion, h, key)
	}
}

// maskedKey clears the bits of a trie's key beyond its prefix, which longest_prefix_match ignores.
func (l *lifter) maskedKey(key []*term.Term, size int) []*term.Term {
	const prefixBytes = 4
	b := l.b
	prefix := b.ZeroExtend(b.Slice(key[0], 0, 8*prefixBytes), wordBits)
	masked := slices.Clone(key)
	for at := prefixBytes; at < size; at++ {
		start := l.number(8 * (at - prefixBytes))
		// A shift by 8 or more leaves nothing to clear.
		kept := b.Ite(b.Ule(prefix, start), l.number(0), b.Sub(prefix, start))
		mask := b.Not(b.LShr(b.Const(0xff, 8), kept))
		word, low := at/wordSize, 8*(at%wordSize)
		masked[word] = b.Splice(masked[word], low, b.And(b.Slice(key[word], low, 8), mask))
	}
	return masked
}

// stopAtLookup ends the run if this is the lookup that Options.At names.
func (m *machine) stopAtLookup() {
	table := m.need(m.register(asm.R1)).region
	if table == nil || table.kind != mapRegion || table.home.inner || m.ended {
		return
	}
	call := lookupCall{table.home.subject.Name, m.pc}
	m.block.lookups = append(m.block.lookups, call)
	if !m.stop.matches(call) {
		return
	}
	for i, word := range m.needKey(table) {
		m.set(m.keyCell(i), number(word))
	}
	m.leave(m.exit(m.b.Bool(true), ir.Exit{Verdict: ir.Accept, Reason: "lookup in " + call.mapName}))
}

// keyCell holds a word of the key at the stop point.
func (l *lifter) keyCell(index int) location { return l.location("key+%d", index*wordSize) }
