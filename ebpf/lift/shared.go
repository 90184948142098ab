package lift

import (
	"encoding/binary"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// home is memory that outlives the packet: the values of a map, or a global variable. What the run
// writes there is one memory, addressed by key and offset. So two pointers meet exactly when their keys
// are equal, and the order of writes leaves no trace.
type home struct {
	subject ir.Subject
	// name is unique, and begins the names of the home's locations.
	name string
	// spec is nil for a global.
	spec *ebpf.MapSpec
	// keyBits has the width of each word of an address before the offset.
	keyBits []int
	size    int
	// underneath gives a byte as it was before the run.
	underneath func(key []*term.Term, offset *term.Term) *term.Term

	// constant says that nothing can write to it, and that data has its bytes.
	constant bool
	data     []byte
	readOnly bool
	// perCPU says that no other CPU has the same bytes, so that atomic writes are like any other.
	perCPU bool
	// inner says that it stands for all the maps in a map of maps. The first word of a key says which.
	inner bool
	// reserved says that it is a record of a ring buffer, which nobody sees until it is submitted.
	reserved bool
	// foreign says that it has the values of other CPUs.
	foreign bool
}

// The locations of a home. Each is a memory, and starts empty.
func (l *lifter) contents(h *home) location  { return l.location("values of %s", h.name) }
func (l *lifter) atomics(h *home) location   { return l.location("atomic writes to %s", h.name) }
func (l *lifter) unguarded(h *home) location { return l.location("other writes to %s", h.name) }

func (m *machine) keyOf(r *region) []*term.Term {
	key := make([]*term.Term, len(r.key))
	for i, loc := range r.key {
		key[i] = m.now(loc)
	}
	return key
}

// sharedByte reads one of the memories that have a home's bytes.
func (l *lifter) sharedByte(memory, era *term.Term, h *home, key []*term.Term, offset *term.Term) *term.Term {
	unwritten := l.atStartOf(era, h, "a byte", h.underneath(key, offset), addressOf(key, offset)...)
	return l.b.Fetch(memory, unwritten, addressOf(key, l.inEra(era, offset))...)
}

func (m *machine) loadShared(r *region, offset *term.Term, size int) value {
	h := r.home
	if h.constant {
		wordAt := func(index *term.Term) *term.Term { return m.dataWord(r, offset, size, index) }
		return m.derived(m.gatherAt(offset, size, wordAt))
	}
	m.touch(h)
	key, memory := m.keyOf(r), m.memoryOf(r)
	byteAt := func(offset *term.Term) *term.Term { return m.sharedByte(memory.bits, m.era(h), h, key, offset) }
	return m.derived(m.readBytes(offset, size, byteAt), memory)
}

func (m *machine) storeShared(r *region, offset *term.Term, size int, v value) {
	switch {
	case r.home.readOnly:
		m.require(m.b.Bool(false), m.fault("writes to %s, which is read-only", r.name))
	case r.home.foreign:
		m.refuse("a write to %s", r.name)
	case m.isDetached(r).IsZero():
		m.writeHome(r.home, m.keyOf(r), offset, size, v)
	default:
		m.storeInNode(r, offset, size, v)
	}
}

func (m *machine) writeHome(h *home, key []*term.Term, offset *term.Term, size int, v value) {
	v = m.compared(h.subject, m.extract(v, 0, size))
	written := m.get(m.contents(h))
	m.set(m.contents(h), m.derived(m.writeBytes(written.bits, key, m.inEra(m.era(h), offset), size, v.bits), written, v))
	m.wrote(h.subject, ir.Byte, m.number(size), addressOf(key, offset)...)
	if h.reserved {
		return
	}
	m.changesHome(h)
	if !m.watchesAtomics(h) {
		return
	}
	guarded := m.isGuarded()
	mark := func(loc location, when *term.Term) {
		count := m.b.Ite(when, m.number(size), m.number(0))
		m.set(loc, number(m.b.Put(m.now(loc), m.b.Const(1, 8), count, addressOf(key, offset)...)))
	}
	mark(m.atomics(h), guarded)
	mark(m.unguarded(h), m.b.Not(guarded))
	m.markGuards(h, key, offset, size)
}

// isGuarded is the condition that the current write is atomic, or made under a lock.
func (m *machine) isGuarded() *term.Term {
	return m.b.Or(m.b.Bool(m.guard != unguarded), m.b.Ne(m.now(m.location(lockName)), m.number(0)))
}

// watchesAtomics reports whether it matters how a home is written. Both sides of a claim agree on that.
func (l *lifter) watchesAtomics(h *home) bool {
	return l.hasAtomics && !h.perCPU && l.describes(h.subject)
}

func (m *machine) changesHome(h *home) {
	m.touch(h)
	if len(m.aliasesOf(h)) > 0 {
		m.set(m.changed(h), number(m.number(1)))
	}
	l := m.lifter
	m.changes(h.subject, func(read reader) []shown { return l.viewHome(read, h) })
}

// viewHome shows one byte of one entry, which counts only if the entry is there at the end.
func (l *lifter) viewHome(read reader, h *home) (views []shown) {
	b := l.b
	key := make([]*term.Term, len(h.keyBits))
	for i, width := range h.keyBits {
		key[i] = b.ZeroExtend(b.Slice(b.Input(ir.ProbeKey(i), wordBits), 0, width), wordBits)
	}
	offset, era := l.probedOffset(), l.probedEra()
	exists := b.Ult(offset, l.number(h.size))
	if h.spec != nil && (isHash(h.spec) || isStorage(h.spec)) {
		state := l.entryState(read, era, h, key)
		views = append(views, show(ir.Present, state))
		exists = b.And(exists, b.Ne(state, b.Const(absent, 8)))
	}
	probed := l.sharedByte(read(l.contents(h)), era, h, key, offset)
	views = append(views, show(ir.Byte, b.Ite(exists, probed, b.Const(0, 8))))
	if l.watchesAtomics(h) {
		marked := func(loc location) *term.Term {
			return b.Ne(b.Fetch(read(loc), b.Const(0, 8), addressOf(key, offset)...), b.Const(0, 8))
		}
		notAtomic := b.And(exists, marked(l.unguarded(h)))
		onlyAtomic := b.And(marked(l.atomics(h)), b.Not(notAtomic))
		views = append(views, show(ir.OnlyAtomic, onlyAtomic), show(ir.NotAtomic, notAtomic))
		views = append(views, l.viewLock(read, h, addressOf(key, offset))...)
	}
	return views
}

// dataWord gives a word of a constant region that an access touches.
func (m *machine) dataWord(r *region, offset *term.Term, size int, index *term.Term) *term.Term {
	if index.IsConst() {
		return m.constantWord(r.home.data, int(index.Value))
	}
	first, last := m.choices(r, offset, size)
	return m.choose(index, first, last, func(index int) *term.Term { return m.constantWord(r.home.data, index) })
}

// dataByte gives a byte of data, which is followed by zeros. It is nil if the offset varies over more
// than one term should choose among.
func (l *lifter) dataByte(data []byte, offset *term.Term) *term.Term {
	at := func(index int) *term.Term {
		if index >= len(data) {
			return l.b.Const(0, 8)
		}
		return l.b.Const(uint64(data[index]), 8)
	}
	used := len(data)
	for used > 0 && data[used-1] == 0 {
		used--
	}
	switch {
	case offset.IsConst():
		return at(int(min(offset.Value, farOffset)))
	case used > maxChoices*wordSize:
		return nil
	default:
		return l.choose(offset, 0, used, at)
	}
}

func (l *lifter) constantWord(data []byte, index int) *term.Term {
	var word [wordSize]byte
	copy(word[:], data[min(len(data), index*wordSize):])
	return l.b.Const(binary.LittleEndian.Uint64(word[:]), wordBits)
}

// A loader may put any map of the right shape into a map of maps, one that the program also reaches by
// another way included. The two homes then share their bytes, which is not modelled. It makes no
// difference until the program changes one and then uses the other.

func (l *lifter) changed(h *home) location { return l.location("changed %s", h.name) }

// aliasesOf lists the other homes that may be the same map.
func (l *lifter) aliasesOf(h *home) (aliases []*home) {
	if h.spec == nil {
		return nil
	}
	for _, other := range l.mapHomes() {
		if other != h && (other.inner || h.inner) && haveOneShape(h.spec, other.spec) {
			aliases = append(aliases, other)
		}
	}
	return slices.Clip(aliases)
}

// haveOneShape follows bpf_map_meta_equal and array_map_meta_equal.
func haveOneShape(x, y *ebpf.MapSpec) bool {
	// BPF_F_RDONLY and BPF_F_WRONLY belong to a descriptor, and not to its map.
	const accessFlags = 1<<3 | 1<<4
	sizeIsFixed := isArray(x) && x.Flags&anySizeInside == 0 && x.MaxEntries != 0 && y.MaxEntries != 0
	if sizeIsFixed && x.MaxEntries != y.MaxEntries {
		return false
	}
	return x.Type == y.Type && x.KeySize == y.KeySize && x.ValueSize == y.ValueSize && (x.Flags^y.Flags)&^accessFlags == 0
}

// touch precedes every use of a home.
func (m *machine) touch(h *home) {
	for _, other := range m.aliasesOf(h) {
		unchanged := m.b.Eq(m.now(m.changed(other)), m.number(0))
		refusal := m.unmodelled("the use of %s after a change to %s, which may be the same map,", h.name, other.name)
		m.require(unchanged, refusal)
	}
}

// UsesAtomics reports whether a program has an atomic instruction or may take a lock.
func UsesAtomics(o *object.Object, name string) bool {
	program, err := o.AnyProgram(name)
	isAtomic := func(ins object.Instruction) bool {
		return ins.OpCode.Class() == asm.StXClass && ins.OpCode.Mode() == asm.AtomicMode
	}
	return err == nil && slices.ContainsFunc(program.Instructions, isAtomic) || MayLock(o, name)
}
