package lift

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
)

type regionKind int

const (
	contextRegion  regionKind = iota
	packetRegion              // offset 0 is ctx->data
	cellRegion                // memory that only this run changes, held in locations
	sharedRegion              // a map's value or a global: unknown or constant until it is written
	metadataRegion            // offset 0 is ctx->data_meta
	kernelRegion              // the kernel's memory, in which an offset is an address
	mapRegion                 // a map itself, which only helpers can use
	functionRegion            // a callback
	formerRegion              // the packet, through a pointer that can no longer reach it
	parkedRegion              // nothing, or a value of a map that is known only at run time
)

// region is one object that a pointer can point into.
type region struct {
	kind regionKind
	// id tells apart regions of the same name.
	name, id string
	size     int
	// inSection says that other memory lies around the region, so leaving it is not a fault.
	inSection bool

	cells []location
	// home is set for a map, its values and a global. key has the words that choose the value, or the inner map.
	home *home
	key  []location
	// entry is a function's first instruction.
	entry int
	// holder is where a pointer was parked.
	holder location
}

// region gives the one region with r's name and id.
func (l *lifter) region(r region) *region {
	key := r.name + "\x00" + r.id
	if l.regions[key] == nil {
		l.regions[key] = &r
	}
	return l.regions[key]
}

// immediate is the 64-bit load of RFC 9669, section 5.4, before the loader has filled it in.
func (m *machine) immediate(ins object.Instruction) value {
	name := ins.Reference()
	switch spec := m.object.Maps[name]; {
	case ins.Extern != nil:
		return m.extern(ins)
	case ins.Src == asm.R0 && name == "":
		return m.constant(ins)
	case ins.Src == asm.PseudoMapFD && spec != nil:
		table := m.region(region{kind: mapRegion, name: "map " + name, home: m.mapHome(name, false)})
		return value{region: table, bits: m.number(0)}
	case ins.Src == asm.PseudoMapValue && m.object.Section(name) != nil:
		return m.global(name, int(uint64(ins.Constant)>>32))
	case ins.Src == asm.PseudoFunc && ins.Target != object.NoTarget:
		function := m.region(region{kind: functionRegion, name: "function " + name, entry: ins.Target})
		return value{region: function, bits: m.number(0)}
	default:
		return m.opaque("a symbol that the loader takes from the running kernel")
	}
}

// access follows RFC 9669, sections 5.1 to 5.3.
func (m *machine) access(ins object.Instruction) {
	class, mode, size := ins.OpCode.Class(), ins.OpCode.Mode(), ins.OpCode.Size().Sizeof()
	address := func(r asm.Register) value { return m.accessed(ins, r) }
	switch {
	case class == asm.LdXClass && mode == asm.MemMode:
		m.setRegister(ins.Dst, m.load(address(ins.Src), size))
	case class == asm.LdXClass && mode == asm.MemSXMode && size < wordSize:
		m.setRegister(ins.Dst, m.signExtend(m.load(address(ins.Src), size), size, wordSize))
	case class == asm.StClass && mode == asm.MemMode:
		m.store(address(ins.Dst), size, m.constant(ins))
	case class == asm.StXClass && mode == asm.MemMode:
		m.store(address(ins.Dst), size, m.register(ins.Src))
	case class == asm.LdClass && (mode == asm.AbsMode || mode == asm.IndMode) && size < wordSize && m.isTC() && !m.wire:
		m.loadLegacy(ins, size)
	case ins.IsLoadAcquire():
		m.setRegister(ins.Dst, m.load(address(ins.Src), size))
	case ins.IsStoreRelease():
		m.store(address(ins.Dst), size, m.register(ins.Src))
	case class == asm.StXClass && mode == asm.AtomicMode && size >= 4:
		m.guard = byInstruction
		m.atomic(ins, address(ins.Dst), size)
		m.guard = unguarded
	default:
		m.refuse("opcode %#02x", uint8(ins.OpCode))
	}
}

func (m *machine) advance(pointer value, amount int) value {
	pointer.bits = m.b.AddConst(pointer.bits, int64(amount))
	return pointer
}

func (m *machine) atomic(ins object.Instruction, address value, size int) {
	const fetch, exchange, compareExchange = 0x01, 0xe1, 0xf1
	old, operand := m.load(address, size), m.register(ins.Src)
	switch op := asm.ALUOp(ins.Constant &^ fetch); {
	case ins.Constant == exchange:
		m.store(address, size, operand)
	case ins.Constant == compareExchange:
		current, expected, operand := m.asNumber(old), m.asNumber(m.extract(m.register(asm.R0), 0, size)), m.asNumber(operand)
		stored := m.b.Ite(m.b.Eq(current.bits, expected.bits), operand.bits, current.bits)
		m.store(address, size, m.derived(stored, current, expected, operand))
		m.setRegister(asm.R0, old)
		return
	case ins.Constant>>8 == 0 && (op == asm.Add || op == asm.And || op == asm.Or || op == asm.Xor):
		m.store(address, size, m.compute(op, size, old, operand))
	default:
		m.refuse("atomic operation %#x", ins.Constant)
	}
	if ins.Constant&fetch != 0 {
		m.setRegister(ins.Src, old)
	}
}

// reach requires size bytes at a pointer to lie in its region, and reports whether they can.
func (m *machine) reach(pointer value, size int, verb string) bool {
	switch r := m.need(pointer).region; {
	case r == nil:
		m.require(m.b.Bool(false), m.fault("%s through a null pointer or a plain number", verb))
	case r == m.fragments():
		outside := m.fault("%s outside the packet", verb)
		m.requireNear(pointer.bits, outside)
		m.require(m.b.Ule(m.b.AddConst(pointer.bits, int64(size)), m.totalLength()), outside)
	case r.kind == packetRegion:
		m.reachPacket(pointer.bits, size, verb)
	case r.kind == metadataRegion:
		outside := m.fault("%s outside %s", verb, r.name)
		m.requireNear(pointer.bits, outside)
		m.require(m.b.Ule(m.b.AddConst(pointer.bits, int64(size)), m.metadataLength(m.now)), outside)
	case r.kind == cellRegion, r.kind == sharedRegion:
		if r.kind == sharedRegion {
			m.requireAttached(r)
		}
		outside := m.fault("%s outside %s", verb, r.name)
		if r.inSection {
			outside = m.unmodelled("an access outside %s", r.name)
		}
		m.require(m.b.And(m.b.Bool(size <= r.size), m.b.Ule(pointer.bits, m.number(r.size-size))), outside)
	default:
		m.refuse("this access to %s", r.name)
	}
	return !m.ended
}

// load gives 1 to 8 bytes, zero-extended.
func (m *machine) load(pointer value, size int) value {
	switch r := pointer.region; {
	case r != nil && r.kind == contextRegion:
		return m.loadContext(pointer.bits, size)
	case r != nil && r.kind == kernelRegion:
		return m.loadKernel(pointer, size)
	case !m.reach(pointer, size, "reads"):
		return number(m.number(0))
	default:
		return m.peek(pointer, size)
	}
}

// peek is load for memory that has been reached.
func (m *machine) peek(pointer value, size int) value {
	switch r := pointer.region; r.kind {
	case packetRegion:
		return m.loadPacket(pointer.bits, size)
	case metadataRegion:
		return m.loadMetadata(pointer.bits, size)
	case cellRegion:
		return m.loadCells(r, pointer.bits, size)
	default:
		return m.loadShared(r, pointer.bits, size)
	}
}

func (m *machine) store(pointer value, size int, v value) {
	if r := pointer.region; r != nil && r.kind == contextRegion {
		m.storeContext(pointer.bits, size, v)
	} else if pointer.isInKernel() {
		m.storeKernel(pointer, size, v)
	} else if m.reach(pointer, size, "writes") {
		m.writesDirectly = m.writesDirectly || r.kind == packetRegion || r.kind == metadataRegion
		m.poke(pointer, size, v)
	}
}

// poke is store for memory that has been reached.
func (m *machine) poke(pointer value, size int, v value) {
	switch r := pointer.region; {
	case m.isCounter(r):
		m.count(r, size, v)
	case m.isTally(r):
		m.tally(r, pointer.bits, size, v)
	case r.kind == packetRegion:
		m.storePacket(pointer.bits, size, v)
	case r.kind == metadataRegion:
		m.storeMetadata(pointer.bits, size, v)
	case r.kind == sharedRegion:
		m.storeShared(r, pointer.bits, size, v)
	default:
		m.storeCells(r, pointer.bits, size, v)
		if r.home != nil {
			m.changes(r.home.subject, nil)
		}
	}
}

// loadWords reads a helper's argument. The last word may be short.
func (m *machine) loadWords(pointer value, size int) []value {
	var words []value
	for at := 0; at < size && !m.ended; at += wordSize {
		words = append(words, m.asNumber(m.load(m.advance(pointer, at), min(wordSize, size-at))))
	}
	return words
}
