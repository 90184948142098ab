package holes

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Frame is what one run is given, in terms of the claim's packet and inputs. The packet is a frame without
// tags or added headers. A Frame has a head of its own, and then the rest of the packet.
type Frame struct {
	b    *term.Builder
	head []*term.Term
	// size is the packet's length.
	size *term.Term
	// used is how many of the packet's bytes the head stands for. padding counts zeros behind the packet.
	used, padding int
	// payload, if set, is the offset from which on the bytes are others than the packet's.
	payload *term.Term

	// Network is the offset of the header behind the tags.
	Network int
	// Outer is the tag that the kernel has taken out of the frame, or nil.
	Outer []*term.Term
}

// otherPayload names the bytes that only the twin has, as the second of two fragments does.
const otherPayload = "a byte of the other fragment"

func (f *Frame) number(n int) *term.Term { return f.b.Const(uint64(n), term.MaxWidth) }

// growth is how much further on than in the packet the bytes behind the head lie.
func (f *Frame) growth() int { return len(f.head) - f.used }

// Length is 64 bits wide.
func (f *Frame) Length() *term.Term {
	return f.b.AddConst(f.size, int64(f.growth()+f.padding))
}

// Byte reads the frame at a 64-bit offset.
func (f *Frame) Byte(offset *term.Term) *term.Term {
	b := f.b
	if offset.IsConst() && offset.Value < uint64(len(f.head)) {
		return f.head[offset.Value]
	}
	inPacket := b.AddConst(offset, -int64(f.growth()))
	rest := b.Byte(inPacket)
	if f.payload != nil {
		rest = b.Ite(b.Ule(f.payload, offset), b.Apply(otherPayload, 8, inPacket), rest)
	}
	if f.padding > 0 {
		rest = b.Ite(atMost(b, b.AddConst(inPacket, 1), f.size), rest, b.Const(0, 8))
	}
	if offset.IsConst() {
		return rest
	}
	// Going up through the head, shown is right for every offset below at. A stretch that is copied from
	// the packet gives one term throughout, and so needs one test.
	var shown, previous *term.Term
	for at := range len(f.head) + 1 {
		here := rest
		if at < len(f.head) {
			here = f.head[at]
		}
		if at < len(f.head) && here.Op == term.OpByte && here.Args[0].IsConst() {
			here = b.Byte(b.AddConst(offset, int64(here.Args[0].Value)-int64(at)))
		}
		if at == 0 {
			shown = here
		} else if here != previous {
			// As a test of a sign, this is settled by sight for a constant plus a length from the packet.
			shown = b.Ite(b.Slt(b.AddConst(offset, -int64(at)), f.number(0)), shown, here)
		}
		previous = here
	}
	return shown
}

// Context gives the fields of a TC program's context that follow from the frame, by the names of their inputs.
func (f *Frame) Context() map[string]*term.Term {
	b := f.b
	fields := map[string]*term.Term{
		"ctx.wire_len":     b.Slice(f.Length(), 0, 32),
		"ctx.vlan_present": b.Bool(f.Outer != nil),
		"ctx.vlan_proto":   b.Const(0, 16),
		"ctx.vlan_tci":     b.Const(0, 16),
	}
	if f.Outer != nil {
		// The protocol is in network order, and the TCI in the host's.
		fields["ctx.vlan_proto"], fields["ctx.vlan_tci"] = b.Concat(f.Outer[1], f.Outer[0]), b.Concat(f.Outer[2:]...)
	}
	return fields
}

// reader gives the byte at a 64-bit offset.
type reader = func(offset *term.Term) *term.Term

// headerSum adds up the 16-bit words of the IPv4 header at an offset, in 32 bits. Words beyond the fixed
// part count if the header's IHL takes them in.
func headerSum(b *term.Builder, read reader, start *term.Term) *term.Term {
	at := func(offset int) *term.Term { return read(b.AddConst(start, int64(offset))) }
	ihl := b.Slice(at(0), 0, 4)
	sum := b.Const(0, 32)
	for offset := 0; offset < ipv4Size+4*maxOptionWords; offset += 2 {
		counts := b.Or(b.Bool(offset < ipv4Size), b.Ult(b.Const(uint64(offset/4), 4), ihl))
		if !counts.IsZero() {
			sum = b.Add(sum, b.ZeroExtend(b.Ite(counts, b.Concat(at(offset), at(offset+1)), b.Const(0, 16)), 32))
		}
	}
	return sum
}

// fold gives the ones' complement sum (RFC 1071) of a 32-bit sum. The first fold can carry once more.
func fold(b *term.Builder, sum *term.Term) *term.Term {
	for range 2 {
		sum = b.Add(b.ZeroExtend(b.Slice(sum, 0, 16), 32), b.ZeroExtend(b.Slice(sum, 16, 16), 32))
	}
	return b.Slice(sum, 0, 16)
}

// isRight is the condition that a header with this sum has a right checksum.
func isRight(b *term.Builder, sum *term.Term) *term.Term {
	return b.Eq(fold(b, sum), b.Const(0xffff, 16))
}
