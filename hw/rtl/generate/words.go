package generate

import (
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The design counts a frame in the words of clocked.Bus. If the width is a power of two, a word is a beat.

func (p *Plan) bytes() uint64    { return uint64(p.order.Width / 8) }
func (p *Plan) bus() clocked.Bus { return clocked.Bus(p.bytes()) }

func (p *Plan) isBeatAWord() bool { return p.bus().Words() == 1 }

func (p *Plan) counterName() string {
	if p.isBeatAWord() {
		return "beat"
	}
	return "word"
}

// phaseName is a register with the low bits of the counter, which never stops. With it the design picks a lane by the
// very term that the checker has, and the proof takes half as long.
const phaseName = "phase"

func (p *Plan) phaseBits() int { return p.bus().LaneBits() - p.bus().WordBits() }

// lastBeat is where the counter stops. No stage waits for that beat.
func (p *Plan) lastBeat() uint64 {
	beats := (p.reach + p.bytes() - 1) / p.bytes()
	if p.isBeatAWord() {
		return term.Mask(term.BitsFor(beats))
	}
	return beats
}

// counterBits is the width of the counter, and lengthBits that of the frame's length.
func (p *Plan) counterBits() int {
	if p.isBeatAWord() {
		return term.BitsFor(p.lastBeat())
	}
	// The length is a sum here, which takes in the bytes of one more beat.
	return term.BitsFor((p.lastBeat() + 1) * p.bus().Words())
}

func (p *Plan) lengthBits() int { return p.counterBits() + p.bus().WordBits() }

// wordOf is the number of the word that has an offset.
func (p *Plan) wordOf(offset *term.Term) *term.Term {
	return p.terms.Slice(offset, p.bus().WordBits(), p.counterBits())
}

func (p *Plan) wordsPast(w *window, words int) *term.Term {
	return p.terms.AddConst(p.wordOf(w.base), int64(words))
}

// inWord is how far into its word an offset lies.
func (p *Plan) inWord(offset *term.Term) *term.Term {
	if p.bus().WordBits() == 0 {
		return p.terms.Const(0, 1)
	}
	return p.terms.Slice(offset, 0, p.bus().WordBits())
}

// atWord puts a question about the word in which a byte passes, or that some beats later. It asks that of the word
// of the window's base plus a constant, so the bytes of a window share a few answers.
func (p *Plan) atWord(w *window, read *capture, later int, ask func(word *term.Term) *term.Term) *term.Term {
	b, size, turn := p.terms, p.bus().Word(), p.inWord(w.base)
	// The room is rounded down to the steps of turn, so that bytes which always share a word share a term.
	room := size - 1 - read.distance%size
	if lowest := turn.Parts()[len(turn.Parts())-1]; lowest.IsZero() {
		room = room >> lowest.Width << lowest.Width
	}
	fits, words := b.Ule(turn, b.Const(room, turn.Width)), int(read.distance/size)+later*int(p.bus().Words())
	if fits.IsOnes() {
		return ask(p.wordsPast(w, words))
	}
	return b.Ite(fits, ask(p.wordsPast(w, words)), ask(p.wordsPast(w, words+1)))
}

// ring says where a window's bytes pass: in lane turn plus distance, counting round so many lanes. The low bits of the
// base give the turn, unless that would need the remainder of a division. The bus is then padded to a power of two,
// and turned by what lies between the beat's first byte and the base.
func (p *Plan) ring(w *window, phase *term.Term) (lanes int, turn *term.Term) {
	if p.isBeatAWord() || w.base.Max() < p.bytes() {
		return int(p.bytes()), w.base
	}
	return 1 << p.bus().LaneBits(), p.bus().Turn(p.terms, phase, w.base)
}
