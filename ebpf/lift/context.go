package lift

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const contextPrefix = "ctx."

// field is a number in struct xdp_md or struct __sk_buff.
type field struct {
	name         string
	offset, size int
	// bits is how many the kernel keeps.
	bits     int
	writable bool
}

var xdpFields = []field{
	{"ingress_ifindex", 12, 4, 32, false},
	{"rx_queue_index", 16, 4, 32, false},
	{"egress_ifindex", 20, 4, 32, false},
}

// tcFields follows tc_cls_act_is_valid_access and bpf_convert_ctx_access in net/core/filter.c.
var tcFields = []field{
	{"pkt_type", 4, 4, 3, false},
	{"mark", 8, 4, 32, true},
	{"queue_mapping", 12, 4, 16, true},
	{"protocol", 16, 4, 16, false},
	{"vlan_present", 20, 4, 1, false},
	{"vlan_tci", 24, 4, 16, false},
	{"vlan_proto", 28, 4, 16, false},
	{"priority", 32, 4, 32, true},
	{"ingress_ifindex", 36, 4, 32, false},
	{"ifindex", 40, 4, 32, false},
	{"tc_index", 44, 4, 16, true},
	{"cb[0]", 48, 4, 32, true},
	{"cb[1]", 52, 4, 32, true},
	{"cb[2]", 56, 4, 32, true},
	{"cb[3]", 60, 4, 32, true},
	{"cb[4]", 64, 4, 32, true},
	{"hash", 68, 4, 32, false},
	{"tc_classid", 72, 4, 16, true},
	{"napi_id", 84, 4, 32, false},
	{"tstamp", 152, 8, 64, true},
	{"wire_len", 160, 4, 32, false},
	{"gso_segs", 164, 4, 16, false},
	{"gso_size", 176, 4, 16, false},
	{"tstamp_type", 180, 1, 2, false},
	{"hwtstamp", 184, 8, 64, false},
}

// contextLayout says where a kind of context has what.
type contextLayout struct {
	data, dataEnd, dataMeta uint64
	fields                  []field
	// device is the field that names the device which the program is on.
	device string
}

var (
	xdpContext = &contextLayout{data: 0, dataEnd: 4, dataMeta: 8, fields: xdpFields, device: "ingress_ifindex"}
	tcContext  = &contextLayout{data: 76, dataEnd: 80, dataMeta: 140, fields: tcFields, device: "ifindex"}
)

func (l *lifter) isTC() bool { return l.program.Kind == object.TC }

func (l *lifter) context() *contextLayout {
	if l.isTC() {
		return tcContext
	}
	return xdpContext
}

// IsContextField reports whether Options.Set takes name as a field of a context, as in
// "ingress_ifindex" or "ctx.ingress_ifindex".
func IsContextField(name string) bool {
	return findField(name, xdpFields, tcFields, settableHidden) != nil
}

func findField(name string, lists ...[]field) *field {
	name = strings.TrimPrefix(name, contextPrefix)
	for _, fields := range lists {
		if index := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); index >= 0 {
			return &fields[index]
		}
	}
	return nil
}

// parse gives the bytes of a value that the kernel can keep in the field.
func (f *field) parse(text string) ([]byte, error) {
	data, err := parseInteger(text, f.size)
	var word [wordSize]byte
	copy(word[:], data)
	if err == nil && binary.LittleEndian.Uint64(word[:]) > term.Mask(f.bits) {
		return nil, fmt.Errorf("the value does not fit in %d bits", f.bits)
	}
	return data, err
}

// arriving gives a field as the program is handed it.
func (l *lifter) arriving(f *field) *term.Term {
	name := contextPrefix + f.name
	if l.fixed[name] != nil {
		return l.constantWord(l.fixed[name], 0)
	}
	given := l.unknown(name, meaning{kind: contextField, name: name, size: f.size}, f.bits)
	// A spec reads Ethernet frames with their tags in place.
	switch {
	case l.rival != nil, l.wire:
	case f.name == "protocol":
		first, second := l.b.Byte(l.number(typeAt)), l.b.Byte(l.number(typeAt+1))
		madeUp := l.b.Ite(l.is(given, protocol8023), given, l.b.Const(protocol8022, f.bits))
		given = l.b.Ite(l.b.Ule(l.b.Const(leastType, 8), first), l.b.Concat(second, first), madeUp)
	case strings.HasPrefix(f.name, "vlan_") && !l.stripped:
		return l.number(0)
	}
	return l.b.ZeroExtend(given, wordBits)
}

func (l *lifter) fieldLocation(name string) location { return l.location("%s%s", contextPrefix, name) }

// startContext gives a TC program's fields locations, since stores and helpers change them.
func (m *machine) startContext() {
	if !m.isTC() {
		return
	}
	for i, f := range tcFields {
		m.startWith(m.fieldLocation(f.name), m.arriving(&tcFields[i]))
	}
	m.startSKB()
}

// field gives the present value of a field.
func (m *machine) field(name string) value {
	if m.mayHoldTag() && strings.HasPrefix(name, "vlan_") {
		return m.tagField(findField(name, tcFields))
	}
	if m.isTC() {
		return m.get(m.fieldLocation(name))
	}
	return number(m.arriving(findField(name, xdpFields)))
}

// setField changes a field of a TC program's context, or some state of the sk_buff that has no field.
func (m *machine) setField(name string, v value) {
	m.set(m.fieldLocation(name), m.compared(fieldSubject(name), v))
	m.changesField(name)
}

func (m *machine) changesField(name string) {
	l := m.lifter
	m.changes(fieldSubject(name), func(read reader) []shown { return []shown{show(ir.Value, l.viewField(read, name))} })
}

// piece is the part of an access that lies in one field.
type piece struct {
	field *field
	// from is its first byte in the field, and at its first in the access.
	from, at, size int
}

// piecesOf splits an access by fields. It gives nil unless fields cover all of it.
func (l *lifter) piecesOf(offset *term.Term, size int) (pieces []piece) {
	if !offset.IsConst() || offset.Value > farOffset || int(offset.Value)%size != 0 {
		return nil
	}
	start, covered := int(offset.Value), 0
	fields := l.context().fields
	for i, f := range fields {
		first, end := max(start, f.offset), min(start+size, f.offset+f.size)
		if first < end {
			pieces = append(pieces, piece{&fields[i], first - f.offset, first - start, end - first})
			covered += end - first
		}
	}
	// Only cb is an array that one access may span.
	if covered != size || len(pieces) > 1 && (!isCB(pieces[0].field) || !isCB(pieces[1].field)) {
		return nil
	}
	return pieces
}

func isCB(f *field) bool { return strings.HasPrefix(f.name, "cb[") }

func (m *machine) loadContext(offset *term.Term, size int) value {
	m.readAsXDP = true
	const lenAt, socketAt = 0, 168
	if layout := m.context(); offset.IsConst() && size == 4 {
		switch offset.Value {
		case layout.data:
			return value{region: m.packet(), bits: m.number(0)}
		case layout.dataEnd:
			return value{region: m.packet(), bits: m.packetLength()}
		case layout.dataMeta:
			return m.metadataPointer()
		}
	}
	if m.isTC() && offset.IsConst() && offset.Value == lenAt && size <= 4 {
		return m.extract(number(m.totalLength()), 0, size)
	}
	if m.isTC() && offset.IsConst() && offset.Value == socketAt && size == wordSize {
		return m.socketOfPacket()
	}
	pieces := m.piecesOf(offset, size)
	if pieces == nil || !m.isTC() && size != 4 {
		m.refuse("this access to the context")
	}
	loaded := number(m.number(0))
	for _, p := range pieces {
		whole := m.field(p.field.name)
		switch {
		case p.field.name == "tstamp":
			whole = m.visibleTimestamp()
		case p.field.name == "tstamp_type":
			m.noteClockTypeRead()
		case 8*p.from >= p.field.bits:
			// The verifier shifts only a load that is narrower than the kernel's own field. Any other gets all of that.
			m.refuse("a load of only the upper bytes of ctx->%s", p.field.name)
		}
		loaded = m.insert(loaded, p.at, p.size, m.extract(whole, p.from, p.size))
	}
	return loaded
}

func (m *machine) storeContext(offset *term.Term, size int, v value) {
	pieces := m.piecesOf(offset, size)
	if pieces == nil || !pieces[0].field.writable || !isCB(pieces[0].field) && size != pieces[0].field.size {
		m.refuse("this write to the context")
		return
	}
	for _, p := range pieces {
		old := m.field(p.field.name)
		stored := m.extract(m.insert(old, p.from, p.size, m.extract(v, p.at, p.size)), 0, p.field.bits/8)
		switch p.field.name {
		case "queue_mapping":
			// The kernel tests the whole register against NO_QUEUE_MAPPING, and then leaves the field alone.
			const noQueue = 0xffff
			v = m.asNumber(v)
			isStored := m.b.Ult(v.bits, m.number(noQueue))
			if m.code[m.pc].OpCode.Class() == asm.StClass {
				// It tests an immediate as an int.
				isStored = m.b.Slt(v.bits, m.number(noQueue))
			}
			stored = m.derived(m.b.Ite(isStored, stored.bits, old.bits), v, old)
		case "tstamp":
			m.setState("tstamp_type", m.hidesClocks(), m.number(0))
		}
		m.setField(p.field.name, stored)
	}
}

// fieldsNamed gives the fields that the table of helpers means by some names.
func fieldsNamed(names []string) (fields []*field) {
	for i, f := range tcFields {
		base, _, _ := strings.Cut(f.name, "[")
		if slices.Contains(names, base) {
			fields = append(fields, &tcFields[i])
		}
	}
	return fields
}

// unusual is an unknown that stays the same for a packet, and that is zero in a test run.
func (l *lifter) unusual(what string, width int) *term.Term {
	return l.unknown(what, meaning{kind: unusual, name: what, size: width}, width)
}

// surrounding is an unknown that stays the same for a packet, and that no test run can choose.
func (l *lifter) surrounding(what string, width int, args ...*term.Term) *term.Term {
	name := what
	if len(args) > 0 {
		name = fmt.Sprintf("%s/%d", what, len(args))
	}
	return l.unknown(name, meaning{kind: surroundings, name: what}, width, args...)
}
