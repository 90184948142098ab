package holes

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// extension is a header of 8 bytes. body is all but its first.
type extension struct {
	kind *term.Term
	body []*term.Term
}

// addIPv6 gives a frame the packet's IPv6 header, and the case's extension headers behind it.
func (p *Pair) addIPv6(f *Frame, isTwin bool) {
	const lengthAt, nextAt = 4, 6
	b := p.b
	header := p.copied(networkAt, ipv6Size)
	size, protocol := p.wide(header[lengthAt:][:2]...), header[nextAt]
	const payloadAt = networkAt + ipv6Size
	p.needPayload(b.AddConst(size, payloadAt))
	isUpper := func(next *term.Term) *term.Term {
		isOne := b.Bool(true)
		for _, kind := range extensionHeaders {
			isOne = b.And(isOne, b.Not(p.is(next, kind)))
		}
		return isOne
	}
	switch p.Network {
	case ClosedIPv6:
		p.upper = protocol
	case ExtendedIPv6:
		p.upper = b.Byte(p.number(payloadAt))
		p.need(b.Not(isUpper(protocol)), b.Ule(p.number(extensionSize), size))
	default:
	}
	if p.upper != nil {
		p.need(isUpper(p.upper))
	}
	p.prefer(cmp.Or(p.upper, protocol), header[nextAt+1])
	if p.Kind != LaterFragment {
		p.needTransport(protocol, p.number(payloadAt), size, b.Bool(true), b.Bool(true))
	}

	// Each header names the next, so they are put together from the last.
	var chain []*term.Term
	for _, added := range slices.Backward(p.extensions(isTwin, size)) {
		chain = slices.Concat([]*term.Term{protocol}, added.body, chain)
		protocol = added.kind
	}
	size = b.AddConst(size, int64(len(chain)))
	p.need(b.Ule(size, p.number(0xffff)))
	header[0], header[nextAt] = b.Concat(b.Const(6, 4), b.Slice(header[0], 0, 4)), protocol
	copy(header[lengthAt:], p.halves(size))
	f.head, f.used = slices.Concat(f.head, p.halves(b.Const(typeIPv6, 16)), header, chain), payloadAt
	if isTwin && p.Kind == LaterFragment {
		f.payload = p.number(len(f.head))
	}
}

// extensions lists those in front of a payload of some size.
func (p *Pair) extensions(isTwin bool, size *term.Term) (list []extension) {
	b := p.b
	count := p.Extensions
	startsHopByHop := p.chosen(1, "kind of extension header", 0)
	if isTwin && p.Kind == IPv6Extension {
		count++
		// The new header may be a hop-by-hop one, in front of those that the frame has.
		isInFront := p.chosen(1, "kind of extension header", 1)
		startsHopByHop = b.Or(startsHopByHop, b.And(b.Bool(p.Extensions > 0), isInFront))
	}
	for i := range count {
		// Only the first may be hop-by-hop. Linux refuses more than 7 bytes of padding, or any that is not zero.
		isHopByHop := b.And(b.Bool(i == 0), startsHopByHop)
		kind := b.Ite(isHopByHop, b.Const(hopByHop, 8), b.Const(destination, 8))
		list = append(list, extension{kind, p.constants(0, padByte, 4, 0, 0, 0, 0)})
	}
	place := b.Const(0, 16)
	switch {
	case p.Kind == LaterFragment:
		// In two parts, as its bytes have it, the offset is tested here just as a program tests it.
		offset := b.Concat(p.chosen(8, "part of the fragment offset", 0), p.chosen(5, "part of the fragment offset", 1))
		hasMore := p.chosen(1, "flag for more fragments", 0)
		p.need(b.Not(p.is(offset, 0)))
		p.needFragment(b.Bool(false), hasMore, size)
		place = b.Concat(offset, b.Const(0, 2), hasMore)
	case p.Kind != AtomicFragment || !isTwin:
		return list
	}
	id := p.chosen(32, "fragment id", 0)
	body := slices.Concat(p.constants(0), p.halves(place), p.halves(b.Slice(id, 16, 16)), p.halves(id))
	return append(list, extension{b.Const(fragment, 8), body})
}
