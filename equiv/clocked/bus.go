package clocked

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Bus is the bytes of a beat. A frame is counted in words, which are the greatest power of two that divides a beat,
// so that no offset needs a division. At 64 bytes a beat is one word, and at 48 it is three words of 16.
type Bus int

// WordBits is the width of a byte's number within a word.
func (n Bus) WordBits() int { return bits.TrailingZeros(uint(n)) }

// Word is the bytes of a word.
func (n Bus) Word() uint64 { return 1 << n.WordBits() }

// Words counts those of a beat.
func (n Bus) Words() uint64 { return uint64(n) >> n.WordBits() }

// LaneBits is the width of a lane's number.
func (n Bus) LaneBits() int { return bits.Len(uint(n - 1)) }

// FirstWord is the number of the word that begins a beat.
func (n Bus) FirstWord(b *term.Builder, beat *term.Term) *term.Term {
	return b.Sum(term.MaxWidth, 0, []*term.Term{beat}, []uint64{n.Words()})
}

// Has is the condition that a word lies in the beat that begins with the word first.
func (n Bus) Has(b *term.Builder, first, word *term.Term) *term.Term {
	if n.Words() == 1 {
		return b.Eq(word, first)
	}
	return b.Ult(b.Sub(word, first), b.Const(n.Words(), word.Width))
}

// Turn is how many bytes an offset lies beyond the start of the word first.
func (n Bus) Turn(b *term.Builder, first, offset *term.Term) *term.Term {
	return b.Sum(term.MaxWidth, 0, []*term.Term{offset, first}, []uint64{1, -n.Word()})
}

// Padded fills a beat's lanes up to a power of two.
func (n Bus) Padded(b *term.Builder, lanes []*term.Term) []*term.Term {
	return slices.Concat(lanes, slices.Repeat([]*term.Term{b.Const(0, 8)}, 1<<n.LaneBits()-len(lanes)))
}

// InLane is the condition that the packet's byte at base plus distance is in its lane, if the beat of some number has
// it. That is true whenever the lanes hold that beat.
func InLane(b *term.Builder, lanes []*term.Term, beat, base *term.Term, distance int) *term.Term {
	bus := Bus(len(lanes))
	first, word := bus.FirstWord(b, beat), b.Const(bus.Word(), term.MaxWidth)
	// The byte is in the word of base, plus the whole words of distance, plus one if the two remainders carry.
	isHere := func(carry int) *term.Term {
		return bus.Has(b, first, b.AddConst(b.UDiv(base, word), int64(distance>>bus.WordBits()+carry)))
	}
	fits := b.Ult(b.URem(base, word), b.Const(bus.Word()-uint64(distance)%bus.Word(), term.MaxWidth))
	// Its lane is then Turn plus distance. That is below the count of lanes, so the low bits give it.
	lane := Lane(b, bus.Padded(b, lanes), bus.Turn(b, first, base), distance)
	return b.Implies(b.Ite(fits, isHere(0), isHere(1)), b.Eq(b.Byte(b.AddConst(base, int64(distance))), lane))
}

// Lane picks number turn plus distance, counting round and round. It reads only as many bits of turn as number a lane.
func Lane(b *term.Builder, lanes []*term.Term, turn *term.Term, distance int) *term.Term {
	var pick func(lane, bit int) *term.Term
	pick = func(lane, bit int) *term.Term {
		if 1<<bit >= len(lanes) {
			return lanes[lane%len(lanes)]
		}
		return b.Ite(b.Slice(turn, bit, 1), pick(lane+1<<bit, bit+1), pick(lane, bit+1))
	}
	return pick(distance%len(lanes), 0)
}
