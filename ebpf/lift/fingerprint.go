package lift

import (
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/lift/helper"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// An unknown function of the whole packet needs a few words that stand for all its bytes. The
// fingerprint is the sum, over the bytes that were written, of mark(place, byte) less mark(place, what
// arrived there). A proof covers every function mark, and so one under which no two packets of a run
// collide. Yet the sum does not depend on the order or the widths of the stores.

const (
	fingerprintName = "packet.fingerprint"
	// metaFingerprintName is the same for the metadata.
	metaFingerprintName = "metadata.fingerprint"
)

// digest stands for some words. A proof covers every digest, and so one that never collides.
func (l *lifter) digest(first *term.Term, rest ...*term.Term) *term.Term {
	for _, word := range rest {
		first = l.unknown("digest", meaning{kind: internal}, wordBits, first, l.b.ZeroExtend(word, wordBits))
	}
	return first
}

// digestBuffer leaves out the words beyond the size, so it does not matter how large the lifter thinks
// that can be.
func (l *lifter) digestBuffer(digest *term.Term, words []value, size *term.Term) *term.Term {
	for i, word := range words {
		digest = l.b.Ite(l.b.Ult(l.number(i*wordSize), size), l.digest(digest, word.bits), digest)
	}
	return digest
}

// callsAny reports whether the program has a call of one of some helpers.
func (l *lifter) callsAny(helpers ...asm.BuiltinFunc) bool {
	return slices.ContainsFunc(l.code, func(ins object.Instruction) bool {
		return ins.IsBuiltinCall() && slices.Contains(helpers, asm.BuiltinFunc(ins.Constant))
	})
}

// packetReaders are the helpers that depend on the packet's bytes in an unknown way, and change none.
// Only a program that calls one pays for the fingerprint.
var packetReaders = []asm.BuiltinFunc{asm.FnGetHashRecalc, asm.FnCheckMtu}

func isPacketReader(f *helper.Function) bool { return slices.Contains(packetReaders, f.Number) }

// markStore comes before the low bytes of v are stored at an offset from ctx->data.
func (m *machine) markStore(offset *term.Term, size int, v value) {
	if m.hasFingerprint {
		m.mark(m.location(fingerprintName), m.b.Add(m.head(), offset), m.loadPacket(offset, size), size, v)
	}
}

// mark notes in a fingerprint that size bytes, from a place on, go from old to v.
func (m *machine) mark(loc location, first *term.Term, old value, size int, v value) {
	b, sum := m.b, m.now(loc)
	for i := range size {
		place := b.AddConst(first, int64(i))
		mark := func(word value) *term.Term {
			return m.unknown("mark", meaning{kind: internal}, wordBits, place, b.Slice(word.bits, 8*i, 8))
		}
		sum = b.Add(sum, b.Sub(mark(v), mark(old)))
	}
	m.set(loc, m.derived(sum, m.get(loc), old, v))
}

// markFill cannot go through its bytes, so it starts a new sum from all that went before.
func (m *machine) markFill(offset, count, filler *term.Term) {
	if !m.hasFingerprint {
		return
	}
	loc := m.location(fingerprintName)
	m.set(loc, m.derived(m.digest(m.now(loc), m.b.Add(m.head(), offset), count, filler), m.get(loc)))
}

// wholePacket gives words that are the same in two runs only if the packets are.
func (m *machine) wholePacket() []value {
	origin := m.get(m.location(originName))
	return []value{m.get(m.location(fingerprintName)), origin, number(m.head()), number(m.totalLength())}
}
