package lift

import (
	"math"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The models of dynptrs follow kernel/bpf/helpers.c. As there, a dynptr is two words of the stack: a
// pointer, and the size and offset of the part that it shows.

const (
	// maxDynptr is DYNPTR_MAX_SIZE.
	maxDynptr  = 1<<24 - 1
	errnoRange = 34
)

type dynptr struct {
	// data is null, the context for a packet, or memory.
	data         value
	offset, size *term.Term
}

func (d dynptr) isNull() bool   { return d.data.region == nil }
func (d dynptr) isPacket() bool { return !d.isNull() && d.data.region.kind == contextRegion }

func dynptrModel(name string) model {
	switch name {
	case "bpf_dynptr_from_xdp", "bpf_dynptr_from_skb":
		return (*machine).dynptrFromPacket
	case "bpf_dynptr_from_mem":
		return (*machine).dynptrFromMemory
	case "bpf_ringbuf_reserve_dynptr":
		return (*machine).dynptrFromRing
	case "bpf_ringbuf_submit_dynptr", "bpf_ringbuf_discard_dynptr":
		return func(m *machine) value {
			if d := m.needDynptr(asm.R1); !d.isNull() {
				m.commit(d.data, m.register(asm.R2), name == "bpf_ringbuf_submit_dynptr")
				m.setDynptr(asm.R1, m.nullDynptr())
			}
			return m.opaque("the result of " + name)
		}
	case "bpf_dynptr_read":
		return (*machine).readDynptr
	case "bpf_dynptr_write":
		return (*machine).writeDynptr
	case "bpf_dynptr_copy":
		return func(m *machine) value { return m.kfuncInt(m.copyDynptr()) }
	case "bpf_dynptr_memset":
		return func(m *machine) value { return m.kfuncInt(m.fillDynptr()) }
	case "bpf_dynptr_data":
		return (*machine).dynptrData
	case "bpf_dynptr_slice", "bpf_dynptr_slice_rdwr":
		return (*machine).sliceDynptr
	case "bpf_dynptr_adjust":
		return func(m *machine) value { return m.kfuncInt(m.adjustDynptr()) }
	case "bpf_dynptr_clone":
		return (*machine).cloneDynptr
	case "bpf_dynptr_size":
		return (*machine).dynptrSize
	case "bpf_dynptr_is_null":
		return func(m *machine) value { return m.derived(m.b.Bool(m.needDynptr(asm.R1).isNull())) }
	case "bpf_dynptr_is_rdonly":
		// No dynptr that an XDP or TC program can make here is.
		return func(m *machine) value {
			m.needDynptr(asm.R1)
			return number(m.number(0))
		}
	}
	return nil
}

func (l *lifter) nullDynptr() dynptr { return dynptr{number(l.number(0)), l.number(0), l.number(0)} }

func (m *machine) needDynptr(r asm.Register) dynptr {
	at := m.register(r)
	data := m.need(m.load(at, wordSize))
	if data.region == nil {
		m.require(m.b.Eq(data.bits, m.number(0)), m.fault("uses a dynptr that was never made"))
	}
	part := m.needNumber(m.load(m.advance(at, wordSize), wordSize), wordSize)
	if m.ended {
		return m.nullDynptr()
	}
	return dynptr{
		data:   data,
		size:   m.b.ZeroExtend(m.b.Slice(part, 0, 32), wordBits),
		offset: m.b.ZeroExtend(m.b.Slice(part, 32, 32), wordBits),
	}
}

func (m *machine) setDynptr(r asm.Register, d dynptr) {
	at := m.register(r)
	m.store(at, wordSize, d.data)
	m.store(m.advance(at, wordSize), wordSize, number(m.b.Concat(m.b.Slice(d.offset, 0, 32), m.b.Slice(d.size, 0, 32))))
}

// extent gives an offset or a length. Later kernels read all 64 bits of it.
func (m *machine) extent(r asm.Register) *term.Term {
	whole := m.needNumber(m.register(r), wordSize)
	if m.bounds.of(whole).high <= math.MaxUint32 {
		return whole
	}
	return m.b.Ite(m.dynptrsAreWide(), whole, m.argument32(r))
}

func (l *lifter) dynptrsAreWide() *term.Term {
	return l.surrounding("whether the offsets of dynptrs have 64 bits", 1)
}

func (m *machine) hasNoFlags(r asm.Register) bool {
	return m.ask(m.b.Eq(m.needNumber(m.register(r), wordSize), m.number(0)))
}

// covers asks whether a dynptr shows some bytes.
func (m *machine) covers(d dynptr, offset, size *term.Term) bool {
	// The first two tests keep the sum from wrapping, and tell the intervals so.
	small := m.b.And(m.b.Ule(offset, m.number(maxDynptr)), m.b.Ule(size, m.number(maxDynptr)))
	return m.ask(small) && m.ask(m.b.Ule(m.b.Add(offset, size), d.size))
}

// memoryAt points into a dynptr that is not a packet.
func (m *machine) memoryAt(d dynptr, offset *term.Term) value {
	d.data.bits = m.b.Add(d.data.bits, m.b.Add(d.offset, offset))
	return d.data
}

// failToMake leaves a null dynptr.
func (m *machine) failToMake(r asm.Register, errno int) value {
	m.setDynptr(r, m.nullDynptr())
	return m.failure(errno)
}

func (m *machine) dynptrFromPacket() value {
	m.needContext(asm.R1)
	if !m.hasNoFlags(asm.R2) {
		return m.kfuncInt(m.failToMake(asm.R3, errnoInvalid))
	}
	m.setDynptr(asm.R3, dynptr{m.register(asm.R1), m.number(0), m.totalLength()})
	return m.kfuncInt(number(m.number(0)))
}

func (m *machine) dynptrFromMemory() value {
	data, size := m.need(m.register(asm.R1)), m.extent(asm.R2)
	switch {
	case !m.ask(m.b.Ule(size, m.number(maxDynptr))):
		return m.failToMake(asm.R4, errnoTooBig)
	case !m.hasNoFlags(asm.R3):
		return m.failToMake(asm.R4, errnoInvalid)
	case data.region == nil || data.region.kind != sharedRegion && data.region.kind != cellRegion:
		m.refuse("a dynptr to something other than a value, a variable or the stack")
	}
	m.reachBuffer(data, size, "passes memory")
	m.setDynptr(asm.R4, dynptr{data, m.number(0), size})
	return number(m.number(0))
}

func (m *machine) dynptrFromRing() value {
	table, size := m.needBuffer(asm.R1, "bpf_ringbuf_reserve_dynptr", ebpf.RingBuf), m.extent(asm.R2)
	switch {
	case table == nil || !m.hasNoFlags(asm.R3):
		return m.failToMake(asm.R4, errnoInvalid)
	case !m.ask(m.b.Ule(size, m.number(maxDynptr))):
		return m.failToMake(asm.R4, errnoTooBig)
	case m.isRefused(table, size):
		return m.failToMake(asm.R4, errnoInvalid)
	}
	m.setDynptr(asm.R4, dynptr{m.takeRecord(table, size, maxDynptr), m.number(0), size})
	return number(m.number(0))
}

func (m *machine) readDynptr() value {
	if !m.hasNoFlags(asm.R5) {
		return m.failure(errnoInvalid)
	}
	return m.loadFromDynptr(m.needDynptr(asm.R3), m.extent(asm.R4), m.register(asm.R1), m.extent(asm.R2))
}

func (m *machine) loadFromDynptr(d dynptr, offset *term.Term, buffer value, size *term.Term) value {
	switch start := m.b.Add(d.offset, offset); {
	case d.isNull():
		return m.failure(errnoInvalid)
	case !m.covers(d, offset, size):
		return m.failure(errnoTooBig)
	case !d.isPacket():
		m.copyBuffer(buffer, m.memoryAt(d, offset), size)
		return number(m.number(0))
	case m.isTC():
		return m.loadBytes(buffer, start, size)
	default:
		return m.copyWithinFrame(m.copyFromPacket, buffer, start, size)
	}
}

func (m *machine) writeDynptr() value {
	d, offset, buffer, size := m.needDynptr(asm.R1), m.extent(asm.R2), m.need(m.register(asm.R3)), m.extent(asm.R4)
	result := m.storeInDynptr(d, offset, buffer, size)
	if d.isPacket() && m.isTC() {
		m.retirePointers()
	}
	return result
}

func (m *machine) storeInDynptr(d dynptr, offset *term.Term, buffer value, size *term.Term) value {
	// A program that writes through a slice cannot know that it has the packet itself, and hands it back.
	isSlice := d.isPacket() && buffer.region != nil && buffer.region.kind == packetRegion
	switch start := m.b.Add(d.offset, offset); {
	case d.isNull():
		return m.failure(errnoInvalid)
	case !m.covers(d, offset, size):
		return m.failure(errnoTooBig)
	case isSlice && m.ask(m.b.Eq(buffer.bits, start)) && m.hasNoFlags(asm.R5):
		m.reachBuffer(buffer, size, "reads")
		return m.storeInPlace(m.b.Add(start, size))
	case d.isPacket() && m.isTC():
		return m.storeBytes(buffer, start, size, m.needNumber(m.register(asm.R5), wordSize))
	case !m.hasNoFlags(asm.R5):
		return m.failure(errnoInvalid)
	case d.isPacket():
		return m.copyWithinFrame(m.copyToPacket, buffer, start, size)
	default:
		m.copyBuffer(m.memoryAt(d, offset), buffer, size)
		return number(m.number(0))
	}
}

// storeInPlace is a write of the packet's own bytes, up to an end. That changes none, but an sk_buff must still
// become the program's own.
func (m *machine) storeInPlace(end *term.Term) value {
	if !m.isTC() {
		return number(m.number(0))
	}
	if failure, failed := m.fails(obstacle{m.cannotWrite(end), errnoFault}); failed {
		return failure
	}
	m.makeWritable(end)
	return m.success()
}

// intoMemory makes the tests of a copy or a fill, and then has write do it.
func (m *machine) intoMemory(d dynptr, offset, size *term.Term, write func(to value) value) value {
	name := m.callee().Name
	switch {
	case d.isNull():
		return m.opaque("the result of " + name + " into a null dynptr")
	case d.isPacket():
		// Kernels differ in what they then do to an sk_buff.
		m.refuse("%s into the packet", name)
		return number(m.number(0))
	case !m.covers(d, offset, size):
		return m.failure(errnoTooBig)
	default:
		return write(m.memoryAt(d, offset))
	}
}

func (m *machine) copyDynptr() value {
	size := m.extent(asm.R5)
	return m.intoMemory(m.needDynptr(asm.R1), m.extent(asm.R2), size, func(to value) value {
		return m.loadFromDynptr(m.needDynptr(asm.R3), m.extent(asm.R4), to, size)
	})
}

func (m *machine) fillDynptr() value {
	size, filler := m.extent(asm.R3), m.needNumber(m.register(asm.R4), 1)
	return m.intoMemory(m.needDynptr(asm.R1), m.extent(asm.R2), size, func(to value) value {
		m.writeBuffer(to, size, func(_, count int) value {
			return m.derived(m.b.Concat(slices.Repeat([]*term.Term{filler}, count)...))
		})
		return number(m.number(0))
	})
}

func (m *machine) dynptrData() value {
	d, offset, size := m.needDynptr(asm.R1), m.extent(asm.R2), m.extent(asm.R3)
	if d.isNull() || d.isPacket() || !m.covers(d, offset, size) {
		return number(m.number(0))
	}
	return m.memoryAt(d, offset)
}

// fragments is the packet through a slice that lies beyond data_end.
func (l *lifter) fragments() *region {
	return l.region(region{kind: packetRegion, name: "a fragment of the packet"})
}

// sliceDynptr gives the memory itself if that is in one piece, and else a copy in the program's buffer.
func (m *machine) sliceDynptr() value {
	b, null := m.b, number(m.number(0))
	d, offset, buffer, size := m.needDynptr(asm.R1), m.extent(asm.R2), m.need(m.register(asm.R3)), m.extent(asm.R4)
	if d.isPacket() && m.callee().Name == "bpf_dynptr_slice_rdwr" {
		// The verifier counts the call as a write, whether one follows or not.
		m.writesDirectly = true
	}
	start := b.Add(d.offset, offset)
	end := b.Add(start, size)
	inOneFragment := func() *term.Term {
		whole := m.surrounding("whether a slice lies in one fragment", 1, b.Add(m.head(), start), size)
		return b.And(b.Ule(m.packetLength(), start), whole)
	}
	switch {
	case d.isNull() || !m.covers(d, offset, size):
		return null
	case !d.isPacket():
		return m.memoryAt(d, offset)
	case !m.isTC() && m.ask(b.Not(b.And(b.Ule(start, m.number(maxArgument)), b.Ule(size, m.number(maxArgument))))):
		return null
	case m.ask(b.Ule(end, m.packetLength())):
		return value{region: m.packet(), bits: start}
	case !m.split || !m.ask(b.Ule(end, m.totalLength())):
		return null
	case !m.isTC() && m.ask(inOneFragment()):
		return value{region: m.fragments(), bits: start}
	case buffer.region == nil:
		m.require(b.Eq(buffer.bits, m.number(0)), m.fault("passes a plain number for a pointer"))
		return null
	default:
		m.copyFromPacket(buffer, start, size)
		return buffer
	}
}

func (m *machine) adjustDynptr() value {
	d, start, end := m.needDynptr(asm.R1), m.extent(asm.R2), m.extent(asm.R3)
	switch {
	case d.isNull() || !m.ask(m.b.Ule(start, end)):
		return m.failure(errnoInvalid)
	case !m.ask(m.b.Ule(end, d.size)):
		return m.failure(errnoRange)
	}
	m.setDynptr(asm.R1, dynptr{d.data, m.b.Add(d.offset, start), m.b.Sub(end, start)})
	return number(m.number(0))
}

func (m *machine) cloneDynptr() value {
	d := m.needDynptr(asm.R1)
	if d.isNull() {
		return m.kfuncInt(m.failToMake(asm.R2, errnoInvalid))
	}
	m.setDynptr(asm.R2, d)
	return m.kfuncInt(number(m.number(0)))
}

func (m *machine) dynptrSize() value {
	d := m.needDynptr(asm.R1)
	result := number(d.size)
	if d.isNull() {
		result = m.failure(errnoInvalid)
	}
	return m.either(m.dynptrsAreWide(), result, m.kfuncInt(result))
}
