package lift

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A redirect helper only notes where the packet is to go, and the last one counts. It goes there if
// the program, or one that it tail-calls, then returns the action for it.

const (
	// targetWayName is zero until a target is chosen. It is then viaDevice, viaNothing, or viaMaps plus
	// the place of a map in mapHomes.
	targetWayName   = "target.way"
	targetKeyName   = "target.key"
	targetFlagsName = "target.flags"
	// The same for the program that a tail call finds.
	nextWayName = "next.way"
	nextKeyName = "next.key"
)

const (
	viaDevice = 1 + iota
	viaNothing
	viaMaps
)

// nextHopWords holds a struct bpf_redir_neigh.
const nextHopWords = 3

func targetModel(name string) model {
	switch name {
	case "bpf_redirect":
		return (*machine).redirect
	case "bpf_redirect_peer":
		return (*machine).redirectToPeer
	case "bpf_redirect_neigh":
		return (*machine).redirectToNeighbour
	case "bpf_redirect_map":
		return (*machine).redirectMap
	case "bpf_tail_call":
		return (*machine).tailCall
	}
	return nil
}

// The flags that the kernel keeps to itself, and sets for the helpers of these names.
const (
	toNeighbour = 1 << 16
	toPeer      = 1 << 17
	toNextHop   = 1 << 18
)

func (m *machine) redirect() value {
	m.readAsXDP = true
	flags := m.needNumber(m.register(asm.R2), wordSize)
	if !m.isTC() {
		return m.toDevice(m.b.Eq(flags, m.number(0)), flags, nil)
	}
	// Which other flags TC refuses depends on the kernel.
	const ingress = 1
	m.require(m.b.Ule(flags, m.number(ingress)), m.unmodelled("bpf_redirect with unknown flags"))
	return m.toDevice(m.b.Bool(true), flags, nil)
}

func (m *machine) redirectToPeer() value {
	plain := m.b.Eq(m.needNumber(m.register(asm.R2), wordSize), m.number(0))
	return m.toDevice(plain, m.number(toPeer), nil)
}

func (m *machine) redirectToNeighbour() value {
	const nextHopSize = 20
	size := m.argument32(asm.R3)
	plain := m.b.Eq(m.needNumber(m.register(asm.R4), wordSize), m.number(0))
	if m.ask(m.b.Eq(size, m.number(0))) {
		return m.toDevice(plain, m.number(toNeighbour), nil)
	}
	m.require(m.b.Eq(size, m.number(nextHopSize)), m.unmodelled("bpf_redirect_neigh with a next hop of another size"))
	return m.toDevice(plain, m.number(toNeighbour|toNextHop), m.loadWords(m.register(asm.R2), nextHopSize))
}

// toDevice makes the device in r1 the target, if the arguments are valid.
func (m *machine) toDevice(valid, flags *term.Term, nextHop []value) value {
	succeeded, failed := actionRedirect, actionAborted
	if m.isTC() {
		succeeded, failed = tcRedirect, tcShot
	}
	if !m.ask(valid) {
		return number(m.number(failed))
	}
	subject := ir.Subject{Kind: ir.Target}
	m.setTarget(subject, viaDevice, m.extract(m.register(asm.R1), 0, 4), flags)
	for i := range nextHopWords {
		word := number(m.number(0))
		if i < len(nextHop) {
			word = nextHop[i]
		}
		m.set(m.nextHop(i), m.compared(subject, word))
	}
	return number(m.number(succeeded))
}

func (l *lifter) nextHop(word int) location { return l.location("target.next-hop+%d", word*wordSize) }

func (m *machine) setTarget(subject ir.Subject, way int, key value, flags *term.Term) {
	m.set(m.location(targetWayName), number(m.number(way)))
	m.set(m.location(targetKeyName), m.compared(subject, key))
	m.set(m.location(targetFlagsName), number(flags))
	l := m.lifter
	m.changes(subject, func(read reader) []shown { return l.viewTarget(read, way) })
}

func (l *lifter) viewTarget(read reader, way int) []shown {
	chosen := l.b.Eq(read(l.location(targetWayName)), l.number(way))
	ifChosen := func(loc location) *term.Term { return l.b.Ite(chosen, read(loc), l.number(0)) }
	key, flags := ifChosen(l.location(targetKeyName)), ifChosen(l.location(targetFlagsName))
	if way != viaDevice {
		// A flood ignores the key.
		key = l.onlyIf(l.is(flags, 0), key)
	}
	views := []shown{show(ir.Chosen, chosen), show(ir.Key, key), show(ir.Flags, flags)}
	if way != viaDevice {
		return views
	}
	hop := show(ir.Value)
	for i := range nextHopWords {
		hop.words = append(hop.words, ifChosen(l.nextHop(i)))
	}
	return append(views, hop)
}

// wayThrough gives the number that stands for a map of the object among targets.
func (m *machine) wayThrough(table *region) int {
	for i, h := range m.mapHomes() {
		if h == table.home && !h.inner {
			return viaMaps + i
		}
	}
	m.refuse("a target in %s", table.name)
	return viaNothing
}

// redirectMap follows __bpf_xdp_redirect_map. If the slot is vacant, the low bits of the flags are the action.
func (m *machine) redirectMap() value {
	const actionBits, broadcast, excludeIngress = 2, 1 << 3, 1 << 4
	b := m.b
	isRedirectMap := func(spec *ebpf.MapSpec) bool {
		return isOneOf(spec, ebpf.DevMap, ebpf.DevMapHash, ebpf.CPUMap, ebpf.XSKMap)
	}
	table := m.needMap(asm.R1, "bpf_redirect_map", isRedirectMap)
	if table == nil {
		return number(m.number(0))
	}
	key, all := m.argument32(asm.R2), m.needNumber(m.register(asm.R3), wordSize)
	fallback, flags := b.Slice(all, 0, actionBits), b.And(all, b.Const(^term.Mask(actionBits), wordBits))
	known := uint64(0)
	if isOneOf(table.home.spec, ebpf.DevMap, ebpf.DevMapHash) {
		known = broadcast | excludeIngress
	}
	if !m.ask(b.Eq(b.And(flags, b.Const(^known, wordBits)), m.number(0))) {
		return number(m.number(actionAborted))
	}
	floods := b.Ne(b.And(flags, m.number(broadcast)), m.number(0))
	if !m.ask(b.Or(floods, m.present(table, m.inTable(table, key)))) {
		m.missSlot()
		return m.derived(fallback)
	}
	// Only a flood has a use for the flags.
	flags = b.Ite(floods, flags, m.number(0))
	m.setTarget(ir.Subject{Kind: ir.Target, Name: table.home.subject.Name}, m.wayThrough(table), number(key), flags)
	return number(m.number(actionRedirect))
}

// missSlot is what a vacant slot does to the target. The kernel forgets the map but keeps the index of the latest
// choice, which xdp_do_redirect then takes for a device's. That may be an earlier program's, or an earlier packet's.
func (m *machine) missSlot() {
	device := ir.Subject{Kind: ir.Target}
	if !m.describes(device) {
		return
	}
	inherited := m.b.ZeroExtend(m.surrounding("the index of the latest redirect before this run", 32), wordBits)
	isFirst := m.is(m.now(m.location(targetWayName)), 0)
	m.setTarget(device, viaDevice, m.either(isFirst, number(inherited), m.get(m.location(targetKeyName))), m.number(0))
}

// tailCall carries on only if the slot is vacant. Otherwise the run ends: two programs that make the same
// call in the same state do the same, whatever the slot holds.
func (m *machine) tailCall() value {
	result := m.opaque("the result of bpf_tail_call")
	m.needContext(asm.R1)
	table := m.needMap(asm.R2, "bpf_tail_call", func(spec *ebpf.MapSpec) bool { return spec.Type == ebpf.ProgramArray })
	if table == nil {
		return result
	}
	slot := m.argument32(asm.R3)
	if m.followTailCall(table, slot) {
		return result
	}
	// An exit with a verdict needs the block's assignments so far, so it gets a block of its own.
	if !m.ask(m.present(table, m.inTable(table, slot))) {
		return result
	}
	// In a function the next program returns to the caller, which goes on with whatever it has changed.
	endsHere := m.resultIsFinal() && !m.sender && m.stop == nil
	if !endsHere || m.rival == nil && !m.accepted[tailCallAction.word] {
		m.refuse("the program that a tail call finds in %s", table.name)
		return result
	}
	m.handOnHeadroom()
	m.handOnHash()
	way, l := m.wayThrough(table), m.lifter
	m.set(m.location(nextWayName), number(m.number(way)))
	m.set(m.location(nextKeyName), number(slot))
	subject := ir.Subject{Kind: ir.Target, Name: table.home.subject.Name}
	m.changes(subject, func(read reader) []shown { return l.viewNext(read, way) })
	m.leave(m.exit(m.b.Bool(true), m.verdict(tailCallAction)))
	return result
}

// resultIsFinal reports whether the program does nothing but return what the current function returns.
func (m *machine) resultIsFinal() bool {
	for f := m.block.frame; f.parent != nil; f = f.parent {
		if f.callback != 0 || !m.flow.passesOnResult(f.call+1) {
			return false
		}
	}
	return true
}

// viewNext includes how much of the packet lies before data_end, which the next program can see.
func (l *lifter) viewNext(read reader, way int) []shown {
	chosen := l.b.Eq(read(l.location(nextWayName)), l.number(way))
	ifChosen := func(t *term.Term) *term.Term { return l.b.Ite(chosen, t, l.number(0)) }
	beyond := l.b.Sub(read(l.total()), read(l.location(lengthName)))
	slot := read(l.location(nextKeyName))
	return []shown{show(ir.Chosen, chosen), show(ir.Key, ifChosen(slot)), show(ir.Length, ifChosen(beyond))}
}
