package holes

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// addIPv4 gives a frame the packet's IPv4 header, with a version, a length and a checksum that are right.
func (p *Pair) addIPv4(f *Frame, isTwin bool) {
	const lengthAt, flagsAt, protocolAt, checksumAt, fixedWords = 2, 6, 9, 10, ipv4Size / 4
	b := p.b
	header := p.copied(networkAt, ipv4Size)
	ihl := b.Const(fixedWords, 4)
	if p.Network == OptionsIPv4 {
		ihl = b.Slice(header[0], 0, 4)
		p.need(b.Ult(b.Const(fixedWords, 4), ihl))
	}
	if p.Network == OptionsIPv4 && p.Options > 0 {
		p.need(p.is(ihl, uint64(fixedWords+p.Options)))
		ihl = b.Const(uint64(fixedWords+p.Options), 4)
	}
	headerSize, total := p.wide(ihl, b.Const(0, 2)), p.wide(header[lengthAt:][:2]...)
	size := b.Sub(total, headerSize)
	flags := b.Concat(header[flagsAt:][:2]...)
	isFirst, hasMore := p.is(b.Slice(flags, 0, 13), 0), b.Slice(flags, 13, 1)
	isWhole := b.And(isFirst, b.Not(hasMore))
	p.need(b.Ule(headerSize, total))
	p.needPayload(b.AddConst(total, networkAt))
	p.prefer(header[protocolAt], header[protocolAt-1])
	p.needFragment(isWhole, hasMore, size)
	if p.Kind == LaterFragment {
		p.need(b.Not(isFirst))
	} else {
		p.needTransport(header[protocolAt], b.AddConst(headerSize, networkAt), size, isFirst, isWhole)
		p.usual = append(p.usual, isWhole)
	}

	if isTwin && p.Kind == IPv4Options {
		ihl, total = b.AddConst(ihl, int64(p.Options)), b.AddConst(total, int64(4*p.Options))
		p.need(b.Ule(total, p.number(0xffff)))
		copy(header[lengthAt:], p.halves(total))
		header = append(header, p.harmlessOptions()...)
	}
	header[0] = b.Concat(b.Const(4, 4), ihl)
	f.head, f.used = slices.Concat(f.head, p.halves(b.Const(typeIPv4, 16)), header), networkAt+ipv4Size
	if p.sum == Right {
		checksum := f.head[f.Network+checksumAt:]
		copy(checksum, p.constants(0, 0))
		right := b.Not(fold(b, headerSum(b, f.Byte, p.number(f.Network))))
		// Ones' complement has two zeros, and Linux takes either.
		isOtherZero := b.And(p.is(right, 0), p.chosen(1, "zero for a header of size", len(header)))
		copy(checksum, p.halves(b.Ite(isOtherZero, b.Const(0xffff, 16), right)))
	}

	payload := b.AddConst(headerSize, int64(f.Network))
	if !isTwin {
		p.transport = payload
	} else if p.Kind == LaterFragment {
		f.payload = payload
	}
}

// harmlessOptions are no-operations, or else one option that Linux does not know, with any data.
func (p *Pair) harmlessOptions() (options []*term.Term) {
	size := 4 * p.Options
	unknown := p.constants(experiment, uint64(size))
	for len(unknown) < size {
		unknown = append(unknown, p.chosen(8, "byte of the option", len(unknown)))
	}
	hasData := p.chosen(1, "kind of option", 0)
	for _, data := range unknown {
		options = append(options, p.b.Ite(hasData, data, p.b.Const(noOperation, 8)))
	}
	return options
}
