package lift

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A usual run is one that the kernel's test run gives a freshly loaded object. No proof depends on this
// file: it only steers counterexamples to those that are plain to read and can be confirmed.

const (
	// TestHeadroom is XDP_PACKET_HEADROOM less a struct xdp_frame, and TestFrameEnd the rest of a page.
	TestHeadroom = 216
	TestFrameEnd = 3520
	// UsualEntries is the size of a map whose loader has no reason to choose another.
	UsualEntries = 1 << 16
	// loopback is the index of the device that a test run's packet comes from.
	loopback = 1
	// maxUsualGlobal bounds the globals that keep their values from the file, since each byte costs a run.
	maxUsualGlobal = 64
)

// usualInputs gives the values of those used inputs that a usual run does not leave zero.
func (l *lifter) usualInputs(used map[string]bool) map[string]*term.Term {
	b := l.b
	inBuffers := b.Sub(b.Length(), b.Mul(l.holdsTag(), l.number(vlanHeader)))
	usual := map[string]*term.Term{
		Headroom:                           b.Const(TestHeadroom, lengthBits),
		Tailroom:                           b.Slice(b.Sub(l.number(TestFrameEnd), b.Length()), 0, lengthBits),
		FirstBuffer:                        b.Slice(b.Length(), 0, l.frameBits),
		ir.DirectBytes:                     b.Slice(inBuffers, 0, directBits),
		largeMetadata:                      b.Bool(true),
		contextPrefix + l.context().device: b.Const(loopback, 32),
	}
	if l.isTC() {
		usual[contextPrefix+"protocol"], usual[contextPrefix+"pkt_type"] = l.usualProtocol(), l.usualPacketType()
		usual[contextPrefix+"wire_len"] = b.Slice(b.Length(), 0, 32)
	}
	for name, means := range l.meanings {
		if means.kind == mapSize && !means.inner {
			usual[name] = b.Const(UsualEntries-1, 32)
		}
	}
	maps.DeleteFunc(usual, func(name string, _ *term.Term) bool { return !used[name] })
	return usual
}

// freshValue stands for an unknown under Options.Fresh.
func (l *lifter) freshValue(name string, width int) *term.Term {
	return cmp.Or(l.usualInputs(map[string]bool{name: true})[name], l.b.Const(0, width))
}

// usualProtocol follows eth_type_trans, but for its test for raw IPX. The field is in network order.
func (l *lifter) usualProtocol() *term.Term {
	first, second := l.b.Byte(l.number(typeAt)), l.b.Byte(l.number(typeAt+1))
	return l.b.Ite(l.b.Ule(l.b.Const(leastType, 8), first), l.b.Concat(second, first), l.b.Const(protocol8022, 16))
}

// usualPacketType follows eth_type_trans on the loopback, whose address is zero.
func (l *lifter) usualPacketType() *term.Term {
	const addressSize, host, broadcast, multicast, otherHost = 6, 0, 1, 2, 3
	b := l.b
	kind := func(number uint64) *term.Term { return b.Const(number, findField("pkt_type", tcFields).bits) }
	to := l.readBytes(l.number(0), addressSize, b.Byte)
	group := b.Ite(b.Eq(to, b.Const(term.Mask(to.Width), to.Width)), kind(broadcast), kind(multicast))
	single := b.Ite(b.Eq(to, b.Const(0, to.Width)), kind(host), kind(otherHost))
	return b.Ite(b.Slice(to, 0, 1), group, single)
}

// usualConditions are the conjuncts of the automaton's Usual.
func (l *lifter) usualConditions(used map[string]bool) (conditions []*term.Term) {
	b, inputs := l.b, l.usualInputs(used)
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		conditions = append(conditions, b.Eq(b.Input(name, inputs[name].Width), inputs[name]))
	}
	if l.isTC() {
		// A test run refuses an sk_buff that says it is IP, and has no room for the header.
		const ipv4, ipv4Size, ipv6, ipv6Size = 0x0800, 20, 0x86dd, 40
		holds := func(etherType uint64, size int) *term.Term {
			named := b.Concat(b.Byte(l.number(typeAt)), b.Byte(l.number(typeAt+1)))
			return b.Implies(b.Eq(named, b.Const(etherType, 16)), b.Ule(l.number(ethernetHeader+size), b.Length()))
		}
		conditions = append(conditions, holds(ipv4, ipv4Size), holds(ipv6, ipv6Size))
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		means := l.meanings[name]
		if means.kind == unusual {
			conditions = append(conditions, l.is(l.unusual(name, means.size), 0))
		}
		if means.kind != globalByte {
			continue
		}
		value := fileValue(l.object, l.object.Global(means.name))
		if len(value) > maxUsualGlobal {
			continue
		}
		for offset, one := range value {
			if one != 0 {
				conditions = append(conditions, b.Eq(b.Apply(name, 8, l.number(offset)), b.Const(uint64(one), 8)))
			}
		}
	}
	return conditions
}

// rareUnknowns names those that are zero in a usual run, and that no test run can make anything else.
func (l *lifter) rareUnknowns(used map[string]bool) (names []string) {
	usual := l.usualInputs(used)
	for _, name := range slices.Sorted(maps.Keys(used)) {
		means := l.meanings[name]
		isGiven := means.kind == surroundings && usual[name] == nil && resultOf(means.name) == ""
		if isGiven || means.kind == unusual || means.kind == mapLoad {
			names = append(names, name)
		}
	}
	return names
}

// resultOf gives the function whose result a surrounding is, if it is one.
func resultOf(what string) string {
	for _, prefix := range []string{"a result of ", "the result of "} {
		if function, isResult := strings.CutPrefix(what, prefix); isResult {
			return function
		}
	}
	return ""
}

// IsUsual reports whether an input has the value that a usual run gives it for a packet.
func (env *Environment) IsUsual(u Unknown, packet []byte) bool {
	if env.usual[u.Name] == nil {
		return u.Value == 0
	}
	world := ir.World{Packet: packet}
	eval := term.Evaluator{Symbol: world.Symbol}
	return u.Value == eval.Value(env.usual[u.Name])
}

// surrounding says what a test run makes of one. There, no flag for a rare event is set, the headroom is
// clear, and a buffer has room. What an unknown function gives, nobody can tell.
func (r *Result) surrounding(u Unknown, what string) Surrounding {
	s := Surrounding{Unknown: u, What: what, Function: resultOf(what)}
	isKnown := r.usual[u.Name] != nil || u.Name == HeadroomByte || u.Name == IncomingMetadata
	s.Plain = isKnown || strings.HasPrefix(what, "whether ")
	return s
}

// OperandNames says what the views of a call of an unknown function show: the words of Arguments, and the
// bytes of Byte, the least significant first. Further words are state that the function reads.
func OperandNames(name string) (words, buffers []string) {
	all := helper.All()
	index := slices.IndexFunc(all, func(f helper.Function) bool { return f.Name == name })
	if index < 0 {
		return nil, nil
	}
	state := all[index].Reads | all[index].Writes
	if state&helper.PacketBytes != 0 {
		buffers = append(buffers, "the packet")
	}
	if state&helper.Metadata != 0 {
		buffers = append(buffers, "the metadata")
	}
	for i, arg := range all[index].Args {
		argument := "argument " + string(rune('1'+i))
		isMemory := slices.Contains([]helper.ArgKind{helper.MapKey, helper.MapValue, helper.Memory}, arg.Kind)
		if arg.Kind != helper.Unused && arg.Kind != helper.String {
			words = append(words, argument)
		}
		if arg.Kind == helper.String || isMemory && isRead(arg.Access) {
			buffers = append(buffers, argument)
		}
	}
	return words, buffers
}
