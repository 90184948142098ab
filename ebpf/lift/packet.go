package lift

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A pointer into the packet counts from ctx->data. The bytes that the program has written are a
// memory whose offsets count from the first byte that arrived, so moving the head moves none.

const (
	// maxPacket is far above any single buffer, and far below farOffset.
	maxPacket = 1 << 24
	// ethernetHeader is the least that the kernel lets a program cut a packet to.
	ethernetHeader = 14
	// lengthBits holds an offset in an sk_buff, and the length of a frame unless Options.LongFrames is set.
	lengthBits = 16
)

// The locations that describe the packet as the program has changed it.
const (
	// lengthName is how much lies before data_end, and totalName how much there is. They are one
	// location unless frames may come in several buffers.
	lengthName = "packet.length"
	totalName  = "packet.total"
	// headName is how far ctx->data has moved from the first byte that arrived.
	headName    = "packet.head"
	writtenName = "packet.written"
	// originName is zero until an unknown function changes the packet, and then one more than the number
	// of its call. That function's packet takes the place of the one that arrived.
	originName = "packet.origin"
	// slidName is how far bpf_xdp_pull_data has slid the packet into the headroom. headMovedName is 1 once
	// the head or the metadata has moved, and strandedName once a slide has followed that.
	slidName      = "packet.slid"
	headMovedName = "packet.head-moved"
	strandedName  = "packet.stranded"
)

// The names of the unknowns that describe the buffers of a frame.
const (
	Headroom = "headroom"
	Tailroom = "tailroom"
	// HeadroomByte is a function of a negative offset: what was there before the packet grew.
	HeadroomByte = "headroom byte"
	// FirstBuffer is how many of a frame's bytes lie before data_end.
	FirstBuffer = "first buffer"
)

// HeadRegister names the register that says how far ctx->data has moved. A program that never moves it has none.
const HeadRegister = headName

// WrittenRegister names the one that holds the bytes which a program has written to the packet.
const WrittenRegister = writtenName

var packetSubject = ir.Subject{Kind: ir.Packet}

// reach is the guard, in a block's edges, that the packet holds end bytes.
type reach struct {
	edge        int
	end, length *term.Term
}

func (l *lifter) packet() *region { return l.region(region{kind: packetRegion, name: "the packet"}) }

func (l *lifter) total() location {
	if l.split {
		return l.location(totalName)
	}
	return l.location(lengthName)
}

func (l *lifter) firstBuffer() *term.Term {
	means := meaning{kind: surroundings, name: "the number of bytes before data_end"}
	if l.wire {
		return l.b.ZeroExtend(l.unknown(ir.DirectBytes, means, directBits), wordBits)
	}
	return l.b.ZeroExtend(l.unknown(FirstBuffer, means, l.frameBits), wordBits)
}

func (m *machine) startPacket() {
	m.startWith(m.total(), m.b.Length())
	if m.split {
		m.startWith(m.location(lengthName), m.firstBuffer())
	}
	if m.mayHoldTag() {
		m.set(m.location(heldName), number(m.holdsTag()))
	}
	zeros := []string{headName, writtenName, originName, fingerprintName, slidName, headMovedName, strandedName}
	for _, name := range zeros {
		m.set(m.location("%s", name), number(m.number(0)))
	}
}

func (m *machine) packetLength() *term.Term { return m.now(m.location(lengthName)) }
func (m *machine) totalLength() *term.Term  { return m.b.Sub(m.now(m.total()), m.heldBytes()) }
func (m *machine) head() *term.Term         { return m.now(m.location(headName)) }

// resize sets how much lies before data_end, and how much there is. With one buffer they must be equal.
func (m *machine) resize(length, total *term.Term) {
	m.set(m.location(lengthName), number(length))
	m.set(m.total(), number(total))
	m.wrote(packetSubject, ir.Length, m.number(1), m.head())
}

// reachPacket requires bytes to lie before data_end. Accesses a constant apart share one guard.
func (m *machine) reachPacket(offset *term.Term, size int, verb string) {
	// Where XDP has its pointers, TC has numbers.
	m.onlyXDP = true
	outside := m.fault("%s outside the packet", verb)
	m.requireNear(offset, outside)
	if m.ended {
		return
	}
	end, length := m.b.AddConst(offset, int64(size)), m.packetLength()
	guard := edge{guard: m.b.Not(m.b.Ule(end, length)), pc: m.pc, exit: outside}
	for i, earlier := range m.reaches {
		distance := m.b.Sub(end, earlier.end)
		if !distance.IsConst() || length != earlier.length {
			continue
		}
		if int64(distance.Value) > 0 {
			m.reaches[i].end, m.block.edges[earlier.edge] = end, guard
		}
		return
	}
	m.reaches = append(m.reaches, reach{len(m.block.edges), end, length})
	m.block.edges = append(m.block.edges, guard)
}

func (l *lifter) headroomByte(at *term.Term) *term.Term {
	return l.unknown(HeadroomByte, meaning{kind: surroundings, name: "a byte in front of the packet"}, 8, at)
}

// packetByte gives the byte at an offset from ctx->data, in some state. inFront says whether the byte
// may lie in front of those that arrived.
func (l *lifter) packetByte(read reader, offset *term.Term, inFront bool) *term.Term {
	b := l.b
	at, origin := b.Add(read(l.location(headName)), offset), read(l.location(originName))
	underneath := b.Byte(at)
	if inFront {
		underneath = b.Ite(b.Slt(at, l.number(0)), l.headroomByte(b.Sub(at, read(l.location(slidName)))), underneath)
	}
	if !origin.IsZero() {
		replaced := l.surrounding("a byte of the packet after a call", 8, origin, at)
		underneath = b.Ite(b.Eq(origin, l.number(0)), underneath, replaced)
	}
	return b.Fetch(read(l.location(writtenName)), underneath, at)
}

// byteOfPacket gives a byte at an offset from ctx->data. The caller sees to it that there is one.
func (m *machine) byteOfPacket(offset *term.Term) *term.Term {
	if m.mayHoldTag() {
		return m.byteBesideTag(offset)
	}
	return m.packetByte(m.now, offset, m.bounds.of(m.head()).high > farOffset)
}

// loadPacket and storePacket do not look at the packet's length.
func (m *machine) loadPacket(offset *term.Term, size int) value {
	return m.derived(m.readBytes(offset, size, m.byteOfPacket), m.get(m.location(writtenName)))
}

func (m *machine) storePacket(offset *term.Term, size int, v value) {
	v = m.compared(packetSubject, m.extract(v, 0, size))
	m.markStore(offset, size, v)
	written := m.get(m.location(writtenName))
	m.setWritten(m.derived(m.writeBytes(written.bits, nil, m.b.Add(m.head(), offset), size, v.bits), written, v))
	m.wrote(packetSubject, ir.Byte, m.number(size), m.b.Add(m.head(), offset))
}

// fillPacket writes count copies of a byte, from an offset from ctx->data on.
func (m *machine) fillPacket(offset, count, filler *term.Term) {
	m.markFill(offset, count, filler)
	written := m.get(m.location(writtenName))
	m.setWritten(m.derived(m.b.Put(written.bits, filler, count, m.b.Add(m.head(), offset)), written))
	m.wrote(packetSubject, ir.Byte, count, m.b.Add(m.head(), offset))
}

func (m *machine) setWritten(written value) {
	m.set(m.location(writtenName), written)
	m.changesPacket()
}

func (m *machine) changesPacket() {
	if m.mayHoldTag() {
		m.refuse("a change to the packet by a compiled TC program")
	}
	m.changes(packetSubject, m.viewPacket)
}

func (l *lifter) viewPacket(read reader) []shown {
	offset, total := l.probedOffset(), read(l.total())
	views := []shown{show(ir.Length, total), show(ir.Byte, l.within(offset, total, l.packetByte(read, offset, true)))}
	return append(views, l.viewMetadata(read)...)
}

// retirePointers follows a helper that may have moved the packet. Pointers from before can no longer
// reach it, but clang may still subtract two of them where the length that they gave is used.
func (m *machine) retirePointers() {
	former := region{kind: formerRegion, name: "the packet as it was before a helper moved it"}
	if m.isTC() {
		// An sk_buff's data may have been copied elsewhere, so only pointers of one age keep their distance.
		former.id = m.siteName()
		m.set(m.location(packetMovesName), number(m.b.AddConst(m.now(m.location(packetMovesName)), 1)))
		m.revoke(m.region(former), "a packet pointer from an earlier turn of a loop")
	}
	for _, loc := range m.pointersInto(m.packet()) {
		m.set(loc, value{region: m.region(former), bits: m.b.Add(m.head(), m.now(loc))})
	}
	m.disturbContext()
	m.revoke(m.fragments(), "a slice from before a helper moved the packet")
	m.revoke(m.metadata(), "a pointer to metadata from before a helper moved the packet")
}

// sent describes the packet at an exit, or is nil if it is always the one that came.
func (l *lifter) sent(effects []ir.Effect) *ir.Sent {
	for _, effect := range effects {
		if l.sender && effect.Subject == packetSubject {
			// The caller reads the headroom for us.
			l.headroomByte(l.number(0))
			return &ir.Sent{
				Head:    l.atExit(l.location(headName)),
				Length:  l.atExit(l.total()),
				Written: l.atExit(l.location(writtenName)),
			}
		}
	}
	return nil
}
