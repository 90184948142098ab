package lift

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The kernel's own objects, such as sockets, lie in one memory of unknown bytes, which only the calls in
// the journals change. A pointer there is its own address, so it is as good as a number. Any word that is
// read there may be such a pointer.

// layout says what an offset into an object of the kernel means. The verifier translates those into the
// structs of the user API, so one address shows other bytes under each.
type layout string

const (
	rawLayout       layout = "the kernel's memory"
	socketLayout    layout = "a struct bpf_sock"
	tcpSocketLayout layout = "a struct bpf_tcp_sock"
)

// layoutOf gives the layout for a type that the table of helpers names.
func layoutOf(typeName string) layout {
	switch typeName {
	case "bpf_sock", "sock_common":
		return socketLayout
	case "bpf_tcp_sock":
		return tcpSocketLayout
	default:
		return rawLayout
	}
}

func kernelModel(name string) model {
	switch name {
	case "bpf_probe_read_kernel":
		return (*machine).probeKernel
	case "bpf_cast_to_kern_ctx":
		return func(m *machine) value {
			m.needContext(asm.R1)
			return m.pointIntoKernel(rawLayout, m.kernelAddress(m.register(asm.R1), name))
		}
	case "bpf_rdonly_cast":
		return func(m *machine) value { return m.pointIntoKernel(rawLayout, m.kernelAddress(m.register(asm.R1), name)) }
	case "bpf_throw":
		return (*machine).throw
	case "__bpf_trap":
		return func(m *machine) value {
			m.require(m.b.Bool(false), m.fault("is one that the compiler took to be unreachable"))
			return number(m.number(0))
		}
	}
	return nil
}

// throw ends the program from any depth of calls. Unless it names a handler, it returns the argument.
func (m *machine) throw() value {
	if btf.FuncMetadata(&m.code[0].Instruction) == nil || m.program.HasHandler() {
		m.refuse("bpf_throw with a handler")
	}
	m.setRegister(asm.R0, m.register(asm.R1))
	m.finish()
	return m.opaque("the result of bpf_throw")
}

func (l *lifter) pointIntoKernel(as layout, address *term.Term) value {
	return value{region: l.region(region{kind: kernelRegion, name: string(as)}), bits: address}
}

func (v value) isInKernel() bool { return v.region != nil && v.region.kind == kernelRegion }

// kernelObjectOrNull gives the address of something that the kernel may lack.
func (l *lifter) kernelObjectOrNull(what string, args ...*term.Term) *term.Term {
	return l.onlyIf(l.surrounding("whether there is "+what, 1, args...), l.placeOf(what, args...))
}

// kernelAddress gives the number for which a pointer into the kernel, or a plain number, stands.
func (m *machine) kernelAddress(v value, user string) *term.Term {
	switch r := m.need(v).region; {
	case r == nil, r.kind == kernelRegion:
	case r.kind == contextRegion:
		m.set(m.location(contextExposedName), number(m.number(1)))
	default:
		m.refuse("the call of %s with the address of %s", user, r.name)
	}
	return m.asNumber(v).bits
}

// kernelAge counts the calls that may have changed the kernel's memory.
func (m *machine) kernelAge() *term.Term { return m.now(m.turns(ir.Calls)) }

// Behind the context lies the kernel's own description of the packet, which the models keep elsewhere.
// So it counts as unknown memory only until the program changes the packet or the context.
const (
	contextExposedName   = "context.exposed"
	contextDisturbedName = "context.disturbed"
)

// mayExposeContext reports whether the program may call a function that follows any address.
func (l *lifter) mayExposeContext() bool {
	hasExterns := slices.ContainsFunc(l.code, func(ins object.Instruction) bool { return ins.Extern != nil })
	probes := l.callsAny(asm.FnProbeReadKernel, asm.FnProbeReadKernelStr, asm.FnProbeReadUser, asm.FnProbeReadUserStr)
	return hasExterns || probes
}

func (m *machine) startKernel() {
	if m.isTC() {
		m.set(m.location(packetMovesName), number(m.number(0)))
	}
	if m.exposesContext {
		m.set(m.location(contextExposedName), number(m.number(0)))
	}
}

func (m *machine) disturbContext() {
	if m.exposesContext {
		m.set(m.location(contextDisturbedName), number(m.number(1)))
	}
}

// requireQuietKernel precedes each read of the kernel's memory.
func (m *machine) requireQuietKernel() {
	m.assume("what it reads as the kernel's memory is not its own stack, packet or maps")
	if m.exposesContext {
		both := m.b.And(m.now(m.location(contextExposedName)), m.now(m.location(contextDisturbedName)))
		m.require(m.b.Eq(both, m.number(0)), m.unmodelled("a read behind the context after the packet has changed"))
	}
}

func (m *machine) kernelBytes(pointer value, size int) *term.Term {
	byteAt := func(address *term.Term) *term.Term {
		return m.surrounding("a byte of "+pointer.region.name, 8, m.kernelAge(), address)
	}
	return m.readBytes(pointer.bits, size, byteAt)
}

func (m *machine) loadKernel(pointer value, size int) value {
	if pointer.region.name != string(rawLayout) {
		m.require(m.b.Ule(m.b.Const(1<<63, wordBits), pointer.bits), m.fault("reads through a null pointer"))
		return m.derived(m.kernelBytes(pointer, size))
	}
	m.requireQuietKernel()
	if size == wordSize {
		return m.pointIntoKernel(rawLayout, m.kernelBytes(pointer, size))
	}
	return m.derived(m.kernelBytes(pointer, size))
}

// storeKernel is for an allocated object, and the few other members that a program may write, such as a
// connection's mark. Other CPUs may reach those too, so it counts whether the store is atomic.
func (m *machine) storeKernel(pointer value, size int, v value) {
	stored := m.derived(m.needNumber(v, size))
	m.enterInJournal(ir.Subject{Kind: ir.Calls, Name: "a store into " + pointer.region.name}, m.b.Bool(true),
		part{ir.Key, number(pointer.bits)}, part{ir.Length, number(m.number(size))}, part{ir.Value, stored},
		part{ir.Flags, m.derived(m.isGuarded())})
}

// probeKernel is bpf_probe_read_kernel, which gives zeros when it fails.
func (m *machine) probeKernel() value {
	to, size, from := m.register(asm.R1), m.argument32(asm.R2), m.need(m.register(asm.R3))
	if from.region != nil && !from.isInKernel() && from.region.kind != contextRegion {
		m.requireReadable(from, size)
		if m.reachBuffer(to, size, "writes") {
			// The kernel copies forwards, by words or by bytes.
			overlap := m.overlap(operandBuffer{pointer: to, size: size}, operandBuffer{pointer: from, size: size})
			m.require(m.b.Not(overlap), m.unmodelled("a probe into the memory that it reads"))
		}
		m.copyBuffer(to, from, size)
		return number(m.number(0))
	}
	from = m.pointIntoKernel(rawLayout, m.kernelAddress(from, "bpf_probe_read_kernel"))
	m.requireQuietKernel()
	errno := m.surrounding("the error number of bpf_probe_read_kernel", errnoBits, m.kernelAge(), from.bits, size)
	succeeds := m.b.Eq(errno, m.b.Const(0, errnoBits))
	m.writeBuffer(to, size, func(at, count int) value {
		return m.derived(m.b.Ite(succeeds, m.kernelBytes(m.advance(from, at), count), m.b.Const(0, 8*count)))
	})
	return m.errorNumber(errno)
}

// requireReadable refuses a probe that leaves the program's own object. Unlike a load, that is no fault.
func (m *machine) requireReadable(from value, size *term.Term) {
	last := from
	last.bits = m.b.Add(from.bits, m.b.AddConst(size, -1))
	inside := m.b.Or(m.b.Eq(size, m.number(0)), m.b.And(m.isInside(from), m.isInside(last)))
	m.require(inside, m.unmodelled("a probe that leaves %s", from.region.name))
}

// copyBuffer is memmove.
func (m *machine) copyBuffer(to, from value, size *term.Term) {
	words := m.readBuffer(from, size)
	m.writeBuffer(to, size, func(at, count int) value {
		if at/wordSize >= len(words) {
			// The source is known to end before here.
			return number(m.number(0))
		}
		return m.extract(words[at/wordSize], at%wordSize, count)
	})
}

// socketOfPacket is ctx->sk.
func (m *machine) socketOfPacket() value {
	return m.pointIntoKernel(socketLayout, m.kernelObjectOrNull("a socket that owns the packet", m.kernelAge()))
}

// extern gives the address of a symbol that the loader finds in the running kernel.
func (m *machine) extern(ins object.Instruction) value {
	symbol := ins.Extern
	switch {
	case symbol.Kind == object.Unresolved || ins.Constant != 0 && ins.Src == asm.R0:
		return m.opaque("a symbol that the object leaves to a linker")
	case symbol.Kind == object.Kconfig:
		return m.setting(symbol)
	case symbol.Weak:
		return m.pointIntoKernel(rawLayout, m.kernelObjectOrNull("the symbol "+symbol.Identity()))
	default:
		return m.pointIntoKernel(rawLayout, m.placeOf("the symbol "+symbol.Name))
	}
}

// setting points at the loader's copy of a setting of the kernel. The declared type says how it is encoded.
func (l *lifter) setting(symbol *object.Extern) value {
	size, err := btf.Sizeof(symbol.Type)
	if err != nil {
		return l.opaque("a setting of the kernel that has no size")
	}
	encoding := fmt.Sprintf("%T", btf.UnderlyingType(symbol.Type))
	if integer, isInteger := btf.As[*btf.Int](symbol.Type); isInteger && integer.Encoding == btf.Bool {
		encoding = "bool"
	}
	h := &home{name: "the kernel's " + symbol.Name, size: size, readOnly: true}
	h.underneath = func(_ []*term.Term, offset *term.Term) *term.Term {
		means := meaning{kind: surroundings, name: "a byte of " + h.name}
		return l.unknown(fmt.Sprintf("%s as %s of %d bytes", symbol.Name, encoding, size), means, 8, offset)
	}
	return l.pointInto(h, 0)
}
