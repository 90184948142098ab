package lift

import (
	"fmt"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

func eventModel(name string) model {
	switch name {
	case "bpf_perf_event_output":
		return (*machine).perfOutput
	case "bpf_ringbuf_output":
		return (*machine).ringOutput
	case "bpf_ringbuf_reserve":
		return func(m *machine) value {
			return m.reserve(m.needBuffer(asm.R1, name, ebpf.RingBuf), m.register(asm.R2), m.register(asm.R3))
		}
	case "bpf_ringbuf_submit", "bpf_ringbuf_discard":
		return func(m *machine) value {
			m.commit(m.register(asm.R1), m.register(asm.R2), name == "bpf_ringbuf_submit")
			return m.opaque("the result of " + name)
		}
	}
	return nil
}

// needBuffer gives the map of a buffer, or ends the block and gives nil.
func (m *machine) needBuffer(r asm.Register, helper string, kind ebpf.MapType) *region {
	table := m.needMap(r, helper, func(spec *ebpf.MapSpec) bool { return spec.Type == kind })
	// One buffer may be reached in two ways. Each has a journal, but their reservations would go unordered.
	if table != nil && kind == ebpf.RingBuf {
		for _, other := range m.aliasesOf(table.home) {
			m.requireNoReservation(other)
		}
	}
	return table
}

func eventsOf(table *region) ir.Subject {
	return ir.Subject{Kind: ir.Events, Name: table.home.subject.Name}
}

// report adds a record to a buffer's journal. byteThere gives its byte at the probed offset.
// inner says which buffer of a map of maps is meant, and is empty for any other.
func (m *machine) report(
	subject ir.Subject, inner []*term.Term, happens, flags, size *term.Term, byteThere func() value,
) {
	parts := []part{{ir.Flags, number(flags)}, {ir.Length, number(size)}}
	for _, identity := range inner {
		parts = append(parts, part{ir.Key, number(identity)})
	}
	if m.describes(subject) {
		parts = append(parts, part{ir.Byte, byteThere()})
	}
	m.enterInJournal(subject, happens, parts...)
}

// perfOutput follows bpf_xdp_event_output and bpf_skb_event_output. The upper flags ask for the start of
// the packet, behind the program's own bytes.
func (m *machine) perfOutput() value {
	const indexBits, lengthBits = 32, 20
	b := m.b
	m.needContext(asm.R1)
	table := m.needBuffer(asm.R2, "bpf_perf_event_output", ebpf.PerfEventArray)
	if table == nil {
		return number(m.number(0))
	}
	flags, size := m.needNumber(m.register(asm.R3), wordSize), m.needNumber(m.register(asm.R5), wordSize)
	index := b.ZeroExtend(b.Slice(flags, 0, indexBits), wordBits)
	fromPacket := b.ZeroExtend(b.Slice(flags, indexBits, lengthBits), wordBits)
	if !m.ask(b.Ule(flags, b.Const(term.Mask(indexBits+lengthBits), wordBits))) {
		return m.failure(errnoInvalid)
	}
	if !m.ask(b.Ule(fromPacket, m.totalLength())) {
		return m.failure(errnoFault)
	}
	data, subject, total := m.register(asm.R4), eventsOf(table), b.Add(size, fromPacket)
	m.reachBuffer(data, size, "reads")
	errno := m.surrounding("the error number of a record for "+table.name, errnoBits,
		m.inTable(table, m.now(m.journalCount(subject)), index, total, m.now(m.refusals(subject)))...)
	m.countRefusal(subject, b.Ne(errno, b.Const(0, errnoBits)))
	m.report(subject, m.keyOf(table), b.Eq(errno, b.Const(0, errnoBits)), index, total, func() value {
		offset := m.probedOffset()
		own, inPacket := m.byteOfBuffer(data, size, offset), b.Sub(offset, size)
		appended := m.loadPacket(inPacket, 1)
		masked := b.ZeroExtend(m.within(inPacket, fromPacket, b.Slice(appended.bits, 0, 8)), wordBits)
		return m.derived(b.Ite(b.Ult(offset, size), own.bits, masked), own, appended)
	})
	return m.errorNumber(errno)
}

// ringIsFull is the condition that a ring buffer has no room for one more record of a size. Records that
// were discarded take room too.
func (m *machine) ringIsFull(table *region, size *term.Term) *term.Term {
	refusals := m.now(m.refusals(eventsOf(table)))
	return m.surrounding("whether "+table.name+" is full", 1, append(m.placeInRing(table), size, refusals)...)
}

// refusals counts the records that a buffer did not take. Its reader may make room at any time, so another try may
// succeed.
func (l *lifter) refusals(buffer ir.Subject) location {
	return l.location("refusals of %s", buffer.Name)
}

func (m *machine) countRefusal(buffer ir.Subject, when *term.Term) {
	if !when.IsZero() && !m.ended {
		m.set(m.refusals(buffer), number(m.b.Add(m.now(m.refusals(buffer)), m.b.ZeroExtend(when, wordBits))))
	}
}

// isRefused asks whether a ring buffer is too full for a reservation. No question may follow if it is.
func (m *machine) isRefused(table *region, size *term.Term) bool {
	full := m.ask(m.ringIsFull(table, size))
	m.countRefusal(eventsOf(table), m.b.Bool(full))
	return full
}

// placeInRing has words that stand for where the next record will lie.
func (m *machine) placeInRing(table *region) []*term.Term {
	subject := eventsOf(table)
	return m.inTable(table, m.now(m.journalCount(subject)), m.now(m.discards(subject)))
}

// discards adds up the reservations that were given up.
func (l *lifter) discards(buffer ir.Subject) location {
	return l.location("discards in %s", buffer.Name)
}

// reservation is one more than the size of the record that the program holds in a ring buffer, or zero.
// Records take their place when they are reserved, so one at a time keeps that the order in which they
// are submitted.
func (l *lifter) reservation(buffer ir.Subject) location {
	return l.location("reservation in %s", buffer.Name)
}

func (m *machine) requireNoReservation(buffer *home) {
	free := m.b.Eq(m.now(m.reservation(buffer.subject)), m.number(0))
	m.require(free, m.unmodelled("a second record in %s while one is reserved", buffer.name))
}

// ringHistory is a digest of the records that have taken room in a ring buffer, submitted or not.
func (l *lifter) ringHistory(buffer ir.Subject) location {
	return l.location("room taken in %s", buffer.Name)
}

// takeRoom notes a record, if a condition holds.
func (m *machine) takeRoom(table *region, when, size *term.Term) {
	if m.queriesRing {
		history := m.ringHistory(table.home.subject)
		m.setIf(when, history, number(m.digest(m.now(history), m.inTable(table, size)...)))
	}
}

// ringPositions gives words for what the program has done to all that bpf_ringbuf_query shows of a buffer.
func (m *machine) ringPositions(buffer *home) (words []*term.Term) {
	for _, h := range append(m.aliasesOf(buffer), buffer) {
		words = append(words, m.now(m.ringHistory(h.subject)), m.now(m.reservation(h.subject)))
	}
	return words
}

// wakeupFlags are BPF_RB_NO_WAKEUP and BPF_RB_FORCE_WAKEUP.
const wakeupFlags = 3

func (m *machine) ringOutput() value {
	table := m.needBuffer(asm.R1, "bpf_ringbuf_output", ebpf.RingBuf)
	if table == nil {
		return number(m.number(0))
	}
	size, flags := m.needNumber(m.register(asm.R3), wordSize), m.needNumber(m.register(asm.R4), wordSize)
	if !m.ask(m.b.Ule(flags, m.number(wakeupFlags))) {
		return m.failure(errnoInvalid)
	}
	m.requireNoReservation(table.home)
	data, full := m.register(asm.R2), m.ringIsFull(table, size)
	m.reachBuffer(data, size, "reads")
	byteThere := func() value { return m.byteOfBuffer(data, size, m.probedOffset()) }
	m.report(eventsOf(table), m.keyOf(table), m.b.Not(full), flags, size, byteThere)
	m.countRefusal(eventsOf(table), full)
	m.takeRoom(table, m.b.Not(full), size)
	return number(m.b.Ite(full, m.failure(errnoAgain).bits, m.number(0)))
}

// reserve gives a pointer to a record in a ring buffer, or null. Its bytes are whatever was there.
func (m *machine) reserve(table *region, sizeArg, flags value) value {
	null := number(m.number(0))
	size := m.needNumber(sizeArg, wordSize)
	if !size.IsConst() || size.Value > maxPacket {
		m.refuse("a reservation whose size varies")
	}
	if m.ended || !m.ask(m.b.Eq(m.needNumber(flags, wordSize), m.number(0))) || m.isRefused(table, size) {
		return null
	}
	return m.takeRecord(table, size, int(size.Value))
}

// takeRecord reserves size bytes, which are at most limit.
func (m *machine) takeRecord(table *region, size *term.Term, limit int) value {
	subject, l := eventsOf(table), m.lifter
	m.requireNoReservation(table.home)
	m.set(m.reservation(subject), number(m.b.AddConst(size, 1)))
	m.takeRoom(table, m.b.Bool(true), size)

	h := &home{subject: subject, name: "a record of " + table.name, size: limit, reserved: true, inner: table.home.inner}
	h.underneath = func(key []*term.Term, offset *term.Term) *term.Term {
		return l.surrounding("a byte that was in "+table.name, 8, addressOf(key, offset)...)
	}
	m.set(m.contents(h), number(m.b.NoWrites()))
	id := fmt.Sprintf("%s of %d bytes", m.siteName(), limit)
	return m.pointAtFrom(id, sharedRegion, h, m.placeInRing(table))
}

// commit submits a reserved record, or discards it.
func (m *machine) commit(record, flags value, submit bool) {
	r := m.need(record).region
	if r == nil || r.home == nil || !r.home.reserved || !record.bits.IsZero() {
		m.refuse("the release of something that is not a reserved record")
		return
	}
	subject := r.home.subject
	wakeup := m.b.And(m.needNumber(flags, wordSize), m.number(wakeupFlags))
	var inner []*term.Term
	if r.home.inner {
		inner = m.keyOf(r)[:1]
	}
	if submit {
		size := m.b.AddConst(m.now(m.reservation(subject)), -1)
		byteThere := func() value { return m.byteOfBuffer(record, size, m.probedOffset()) }
		m.report(subject, inner, m.b.Bool(true), wakeup, size, byteThere)
	} else {
		m.noteDiscard(subject, inner, wakeup)
		m.set(m.discards(subject), number(m.b.Add(m.now(m.discards(subject)), m.now(m.reservation(subject)))))
	}
	m.set(m.reservation(subject), number(m.number(0)))
	m.revoke(r, "a pointer to a record that was released")
}

// noteDiscard enters a discard with wake-up flags in a journal. One flag hands the reader the records that were sent
// quietly. The other leaves it asleep before the discarded record, so that no later one wakes it.
func (m *machine) noteDiscard(buffer ir.Subject, inner []*term.Term, wakeup *term.Term) {
	if !m.describes(buffer) || wakeup.IsZero() {
		return
	}
	operands := []*term.Term{wakeup, m.nameless("the ring "+buffer.Name, wordBits, inner...), m.now(m.turns(ir.Events))}
	probed := m.choose(m.probedOffset(), 0, len(operands)-1, func(i int) *term.Term { return operands[i] })
	subject := ir.Subject{Kind: ir.Calls, Name: "bpf_ringbuf_discard with wake-up flags"}
	m.enterInJournal(subject, m.b.Not(m.is(wakeup, 0)), part{ir.Arguments, number(probed)})
}
