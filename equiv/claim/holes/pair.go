package holes

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Sizes and offsets, in bytes.
const (
	typeAt        = 12
	tagSize       = 4
	networkAt     = 14
	ipv4Size      = 20
	ipv6Size      = 40
	extensionSize = 8
	tcpSize       = 20
	udpSize       = 8
	icmpSize      = 8
)

// EtherTypes and IP protocols.
const (
	leastType, typeIPv4, typeIPv6    = 0x0600, 0x0800, 0x86dd
	customerTag, serviceTag          = 0x8100, 0x88a8
	hopByHop, fragment, destination  = 0, 44, 60
	icmp, tcp, udp, icmpv6           = 1, 6, 17, 58
	noOperation, experiment, padByte = 1, 30, 1 // IPv4 options (RFC 791, RFC 4727), and IPv6's PadN
)

// extensionHeaders are the next headers that have another behind them (RFC 7045, section 4).
var extensionHeaders = []uint64{hopByHop, 43, fragment, 51, destination, 135, 139, 140}

// Pair is the frames of a case's two runs.
type Pair struct {
	Frames [2]*Frame
	// wellFormed are the conditions for the frames to be as the case says. A witness should meet usual too.
	wellFormed, usual []*term.Term
	// transport is where the first frame's IP payload begins.
	transport *term.Term
	// upper, if set, is a byte that wellFormed says is no extension header.
	upper *term.Term

	b *term.Builder
	Case
	sum Sum
	// isIdle says that Variation.Idle applies.
	isIdle bool
	// isFilled, if set, names the slots of tail calls. Only a claim that proves nothing has it.
	isFilled func(name string) bool
	// least is the size of the packet's fixed headers.
	least int
	// size is the packet's length.
	size *term.Term
}

// Pair builds the frames of a case.
func (s *Subject) Pair(b *term.Builder, c Case, v Variation) *Pair {
	p := &Pair{b: b, Case: c, sum: v.Sum, least: c.leastSize()}
	p.isIdle = v.Idle && c.IsDeep && s.plain.Code == nil
	if v.Partial && s.plain.Code != nil {
		p.isFilled = s.plain.Code.IsSlot
	}
	// In the domain this is the length. Its form shows that it is at least least, and that adding to it never wraps.
	beyond := b.Slice(b.AddConst(b.LengthSymbol(), -int64(p.least)), 0, term.BitsFor(claim.LongestFrame))
	p.size = b.AddConst(b.ZeroExtend(beyond, term.MaxWidth), int64(p.least))
	for side := range p.Frames {
		p.Frames[side] = p.frame(side == int(claim.Right), s.Strips())
	}
	first, twin := p.Frames[claim.Left], p.Frames[claim.Right]
	if v.Padded {
		first.padding = twin.growth() - first.growth()
	}
	// The twin is never the shorter.
	p.need(b.Has(p.number(p.least)), b.Ule(b.Length(), p.number(s.maxFrame-twin.growth())))
	return p
}

func (c Case) leastSize() int {
	switch c.Network {
	case IPv4:
		return networkAt + ipv4Size
	case OptionsIPv4:
		return networkAt + ipv4Size + 4*c.Options
	case ExtendedIPv6:
		return networkAt + ipv6Size + extensionSize
	case ClosedIPv6, OpenIPv6:
		return networkAt + ipv6Size
	default:
		return networkAt
	}
}

// WellFormed is the condition for the frames to be as their case says.
func (p *Pair) WellFormed() *term.Term { return p.b.And(p.wellFormed...) }

// prefer steers witnesses to the traffic that filters are about. One that is dropped for a TTL of 0 convinces nobody.
func (p *Pair) prefer(protocol, ttl *term.Term) {
	const commonTTL = 64
	p.usual = append(p.usual, p.b.Or(p.is(protocol, tcp), p.is(protocol, udp)), p.is(ttl, commonTTL))
}

func (p *Pair) need(conditions ...*term.Term) { p.wellFormed = append(p.wellFormed, conditions...) }

func (p *Pair) number(n int) *term.Term { return p.b.Const(uint64(n), term.MaxWidth) }

func (p *Pair) is(t *term.Term, value uint64) *term.Term { return p.b.Eq(t, p.b.Const(value, t.Width)) }

// copied gives some of the packet's bytes.
func (p *Pair) copied(from, count int) (bytes []*term.Term) {
	for i := range count {
		bytes = append(bytes, p.b.Byte(p.number(from+i)))
	}
	return bytes
}

func (p *Pair) constants(values ...uint64) (bytes []*term.Term) {
	for _, value := range values {
		bytes = append(bytes, p.b.Const(value, 8))
	}
	return bytes
}

// chosen is something that the sender is free to choose.
func (p *Pair) chosen(width int, what string, index int) *term.Term {
	return p.b.Input(fmt.Sprintf("the sender's %s %d", what, index), width)
}

// halves gives the two bytes of the low 16 bits of a number, in network order.
func (p *Pair) halves(t *term.Term) []*term.Term {
	return []*term.Term{p.b.Slice(t, 8, 8), p.b.Slice(t, 0, 8)}
}

func (p *Pair) wide(parts ...*term.Term) *term.Term {
	return p.b.ZeroExtend(p.b.Concat(parts...), term.MaxWidth)
}

func (p *Pair) frame(isTwin, strips bool) *Frame {
	f := &Frame{b: p.b, size: p.size}
	var tags []*term.Term
	for _, t := range p.tags(isTwin) {
		tags = append(tags, p.bytesOf(t)...)
	}
	if strips && tags != nil {
		f.Outer, tags = tags[:tagSize], tags[tagSize:]
	}
	f.head, f.used, f.Network = slices.Concat(p.copied(0, typeAt), tags), typeAt, networkAt+len(tags)
	switch p.Network {
	case Anything:
		if isTwin && p.IsDeep && !p.isIdle {
			// Wherever the new tag lies, the twin has one more here. Any bytes stand for what follows that.
			f.payload = p.number(len(f.head))
		}
	case IPv4, OptionsIPv4:
		p.addIPv4(f, isTwin)
	case ExtendedIPv6, ClosedIPv6, OpenIPv6:
		p.addIPv6(f, isTwin)
	case Other:
		etherType := p.b.Concat(p.copied(typeAt, 2)...)
		p.need(p.b.Ule(p.b.Const(leastType, 16), etherType))
		for _, known := range []uint64{typeIPv4, typeIPv6, customerTag, serviceTag} {
			p.need(p.b.Not(p.is(etherType, known)))
		}
	}
	return f
}

// tag is of 802.1Q or 802.1ad. Linux takes either, with id 0, for no tag at all.
type tag struct{ isService, tci *term.Term }

// tags lists a frame's, outermost first.
func (p *Pair) tags(isTwin bool) (list []tag) {
	b := p.b
	anyTag := func(index int) tag { return tag{p.chosen(1, "kind of tag", index), p.chosen(16, "TCI of tag", index)} }
	for i := range p.Tags {
		list = append(list, anyTag(i+1))
	}
	if !isTwin || p.Kind != PriorityTag {
		return list
	}
	added := anyTag(0)
	if p.IsDeep {
		return append(list, added)
	}
	added.tci = b.Concat(p.chosen(4, "priority of tag", 0), b.Const(0, 12))
	// The new tag starts in front, and the sender may swap it with each next one. Once it stays, so do the rest.
	list = slices.Insert(list, 0, added)
	moves := b.Bool(true)
	for i := range p.Tags {
		moves = b.And(moves, p.chosen(1, "swap of tag", i+1))
		p.usual = append(p.usual, b.Not(moves))
		either := func(x, y tag) tag { return tag{b.Ite(moves, x.isService, y.isService), b.Ite(moves, x.tci, y.tci)} }
		list[i], list[i+1] = either(list[i+1], list[i]), either(added, list[i+1])
	}
	return list
}

func (p *Pair) bytesOf(t tag) []*term.Term {
	service, customer := p.halves(p.b.Const(serviceTag, 16)), p.halves(p.b.Const(customerTag, 16))
	kind := []*term.Term{p.b.Ite(t.isService, service[0], customer[0]), p.b.Ite(t.isService, service[1], customer[1])}
	return append(kind, p.halves(t.tci)...)
}

// needPayload says that an IP packet ends within the frame, and usually with it.
func (p *Pair) needPayload(end *term.Term) {
	p.need(p.b.Ule(end, p.b.Length()))
	p.usual = append(p.usual, p.b.Eq(end, p.b.Length()))
}

// needTransport says that a payload of this size begins with a whole header, if it is the first part of its
// packet. The checksum is left open: no term sums a whole packet.
func (p *Pair) needTransport(protocol, start, size, isFirst, isWhole *term.Term) {
	b := p.b
	at := func(offset int64) *term.Term { return b.Byte(b.AddConst(start, offset)) }
	holds := func(count int) *term.Term { return b.Ule(p.number(count), size) }
	dataOffset := p.wide(b.Slice(at(12), 4, 4), b.Const(0, 2))
	udpLength := p.wide(at(4), at(5))
	rightLength := b.Ite(isWhole, b.Eq(udpLength, size), b.Ult(size, udpLength))
	carries := func(number uint64) *term.Term { return b.And(isFirst, p.is(protocol, number)) }
	p.need(
		b.Implies(carries(tcp), b.And(b.Ule(p.number(tcpSize), dataOffset), b.Ule(dataOffset, size))),
		b.Implies(carries(udp), b.And(holds(udpSize), rightLength)),
		b.Implies(b.Or(carries(icmp), carries(icmpv6)), holds(icmpSize)),
	)
}

// needFragment says that a fragment is not empty, and has whole blocks of 8 bytes unless it is the last.
func (p *Pair) needFragment(isWhole, hasMore, size *term.Term) {
	b := p.b
	p.need(b.Or(isWhole, b.Not(p.is(size, 0))), b.Implies(hasMore, p.is(b.Slice(size, 0, 3), 0)))
}
