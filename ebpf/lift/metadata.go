package lift

import (
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Metadata lies in front of ctx->data, and moves with it. So its bytes are a memory of their own, by
// their distance from there: the last is at 1. A packet may come with some, as after a tail call.

const (
	// metaAddedName is the metadata's length, less what the packet came with.
	metaAddedName   = "metadata.added"
	metaWrittenName = "metadata.written"
	// metaUsedName is 1 once the program has looked at the metadata or resized it. It is opaque once an
	// unknown function may have changed it.
	metaUsedName = "metadata.used"
	// metaLeftName is 1 once moving the head has left a copy of the metadata in the headroom.
	metaLeftName = "metadata.left"
	// metaExposedName is 1 once a helper may have copied an sk_buff's data, which some kernels do without
	// the metadata.
	metaExposedName = "metadata.exposed"

	// maxMetadata is what the kernel's u8 can count.
	maxMetadata = 255
	// IncomingMetadata names the unknown number of 4-byte words of metadata that a packet comes with.
	IncomingMetadata = "incoming metadata"
	largeMetadata    = "whether the kernel takes over 32 bytes of metadata"
	noMetadata       = "whether the driver has no metadata"
)

func (l *lifter) metadata() *region {
	return l.region(region{kind: metadataRegion, name: "the metadata"})
}

func (m *machine) startMetadata() {
	for _, name := range []string{metaAddedName, metaWrittenName, metaUsedName, metaLeftName, metaExposedName} {
		m.set(m.location("%s", name), number(m.number(0)))
	}
}

func (l *lifter) metadataLength(read reader) *term.Term {
	means := meaning{kind: surroundings, name: "the number of 4-byte words of metadata that the packet comes with"}
	words := l.unknown(IncomingMetadata, means, term.BitsFor(maxMetadata/4))
	incoming := l.b.ZeroExtend(l.b.Concat(words, l.b.Const(0, 2)), wordBits)
	return l.b.Add(incoming, read(l.location(metaAddedName)))
}

func (l *lifter) metadataByte(read reader, distance *term.Term) *term.Term {
	return l.b.Fetch(read(l.location(metaWrittenName)), l.headroomByte(l.b.Neg(distance)), distance)
}

func (l *lifter) viewMetadata(read reader) []shown {
	offset, length := l.probedOffset(), l.metadataLength(read)
	probed := l.metadataByte(read, l.b.Sub(length, offset))
	return []shown{show(ir.MetaLength, length), show(ir.MetaByte, l.within(offset, length, probed))}
}

func (m *machine) useMetadata() {
	used := m.location(metaUsedName)
	m.need(m.get(used))
	m.set(used, number(m.number(1)))
}

// metadataPointer is ctx->data_meta.
func (m *machine) metadataPointer() value {
	if m.deployed {
		return m.deployedMetadataPointer()
	}
	// Such a driver puts ctx->data_meta one byte behind ctx->data.
	if !m.isTC() && m.ask(m.surrounding(noMetadata, 1)) {
		return value{region: m.packet(), bits: m.number(1)}
	}
	m.useMetadata()
	exposed, added := m.is(m.now(m.location(metaExposedName)), 1), m.location(metaAddedName)
	lost := m.b.And(exposed, m.unusual("whether a copy of the packet has lost its metadata", 1))
	m.set(added, number(m.b.Sub(m.now(added), m.onlyIf(lost, m.metadataLength(m.now)))))
	return value{region: m.metadata(), bits: m.number(0)}
}

// besideMetadata gives a pointer into the packet as one past the metadata, if other points there.
func (m *machine) besideMetadata(pointer, other value) value {
	switch {
	case pointer.region != m.packet():
	case other.region == m.metadata():
		return value{region: other.region, bits: m.b.Add(pointer.bits, m.metadataLength(m.now))}
	case m.deployed && m.record != nil && other.region == m.deployedMetadata():
		// The claim about a variant refuses one that moves the packet's head.
		return m.advance(value{region: other.region, bits: pointer.bits}, m.record.Size)
	}
	return pointer
}

func (m *machine) loadMetadata(offset *term.Term, size int) value {
	length := m.metadataLength(m.now)
	byteAt := func(offset *term.Term) *term.Term { return m.metadataByte(m.now, m.b.Sub(length, offset)) }
	return m.derived(m.readBytes(offset, size, byteAt), m.get(m.location(metaWrittenName)))
}

func (m *machine) storeMetadata(offset *term.Term, size int, v value) {
	v = m.compared(packetSubject, m.extract(v, 0, size))
	// Distances run backwards, so the bytes do too.
	nearest := m.b.Sub(m.metadataLength(m.now), m.b.AddConst(offset, int64(size-1)))
	backwards := m.b.SwapBytes(m.b.Slice(v.bits, 0, 8*size))
	if m.tracksMoves() {
		fromData := m.b.Sub(offset, m.metadataLength(m.now))
		m.mark(m.location(metaFingerprintName), fromData, m.loadMetadata(offset, size), size, v)
	}
	written := m.get(m.location(metaWrittenName))
	m.set(m.location(metaWrittenName), m.derived(m.writeBytes(written.bits, nil, nearest, size, backwards), written, v))
	m.wrote(packetSubject, ir.MetaByte, m.number(size), nearest)
	m.changesPacket()
}

// needSmall gives a number of bytes by which the head or the metadata moves.
func (m *machine) needSmall(delta *term.Term, what string) int {
	amount := int64(delta.Value)
	if !delta.IsConst() || amount < -maxMetadata || amount > maxMetadata {
		m.refuse("%s by an amount that varies or exceeds %d bytes", what, maxMetadata)
		return 0
	}
	return int(amount)
}

// moveMetadata is what moving the head does to the bytes around it, before the head is moved. For a program
// that has not looked at metadata, see uncoverCopies.
func (m *machine) moveMetadata(delta *term.Term) {
	b, used, left := m.b, m.now(m.location(metaUsedName)), m.location(metaLeftName)
	if m.bounds.of(used).high == 0 {
		return
	}
	isUsed := b.Ne(used, m.number(0))
	amount := m.needSmall(delta, "moving the head of a packet with metadata")
	if amount > 0 {
		m.set(left, number(b.Ite(isUsed, m.number(1), m.now(left))))
		return
	}
	m.require(b.Eq(m.now(left), m.number(0)), m.unmodelled("growing a packet with metadata after cutting its head"))
	// The bytes that the packet gains are those that the metadata has just left.
	length, written := m.metadataLength(m.now), m.get(m.location(metaWrittenName))
	for distance := -amount; distance > 0 && !m.ended; distance-- {
		at := m.number(-distance)
		wasMetadata := b.And(isUsed, b.Ule(m.number(distance), length))
		gained := b.Ite(wasMetadata, m.metadataByte(m.now, m.number(distance)), m.packetByte(m.now, at, true))
		m.storePacket(at, 1, m.derived(gained, written))
	}
}

// adjustMeta is bpf_xdp_adjust_meta.
func (m *machine) adjustMeta() value {
	if m.deployed {
		return m.adjustDeployedMeta()
	}
	const oldLimit = 32
	b := m.b
	m.needContext(asm.R1)
	amount := m.needSmall(m.delta(asm.R2), "resizing the metadata")
	before, added := m.metadataLength(m.now), b.AddConst(m.now(m.location(metaAddedName)), int64(-amount))
	after := b.AddConst(before, int64(-amount))
	// Linux 6.8 raised the limit.
	limit := b.Ite(m.surrounding(largeMetadata, 1), m.number(maxMetadata), m.number(oldLimit))
	errno := 0
	switch {
	case m.ask(m.surrounding(noMetadata, 1)):
		errno = errnoUnsupported
	case !m.ask(b.And(m.fitsInFront(m.head(), added), b.Sle(m.number(0), after))):
		errno = errnoInvalid
	case !m.ask(b.And(b.Bool(amount%4 == 0), b.Ule(after, limit))):
		errno = errnoAccess
	}
	m.useMetadata()
	m.retirePointers()
	if errno != 0 {
		return m.failure(errno)
	}
	m.require(b.Eq(m.now(m.location(metaLeftName)), m.number(0)), m.unmodelled("resizing metadata after cutting the head"))
	m.requireKnownHeadroom(b.Bool(amount >= 0))
	m.exchangeMetadata(before, amount)
	m.set(m.location(headMovedName), number(m.number(1)))
	m.set(m.location(metaAddedName), number(added))
	m.wrote(packetSubject, ir.MetaLength, m.number(1))
	m.changesPacket()
	return number(m.number(0))
}

// exchangeMetadata hands the bytes that the metadata gives up to the headroom, or takes those that it gains.
func (m *machine) exchangeMetadata(before *term.Term, amount int) {
	b, loc := m.b, m.location(metaWrittenName)
	for i := range max(amount, 0) {
		distance := b.AddConst(before, int64(-i))
		m.storePacket(b.Neg(distance), 1, m.derived(m.metadataByte(m.now, distance), m.get(loc)))
	}
	for i := range max(-amount, 0) {
		distance := b.AddConst(before, int64(i+1))
		written := b.Put(m.now(loc), m.packetByte(m.now, b.Neg(distance), true), m.number(1), distance)
		m.set(loc, m.derived(written, m.get(loc), m.get(m.location(writtenName))))
	}
}
