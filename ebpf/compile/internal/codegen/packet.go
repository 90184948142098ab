package codegen

import (
	"math/bits"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// run is a stretch of packet bits. It begins bit bits past the variable offset from.
type run struct {
	from  *term.Term
	bit   int64
	width int
	// reversed says that it is whole bytes, read with the first as the least significant.
	reversed bool
}

// packetBits recognises a byte of the packet, or a slice of one.
func (g *generator) packetBits(t *term.Term) (run, bool) {
	whole, low := t, 0
	if t.Op == term.OpSlice {
		whole, low = t.Args[0], t.Low
	}
	if whole.Op != term.OpByte {
		return run{}, false
	}
	offset := g.offset(whole.Args[0])
	return run{from: g.variable(offset), bit: 8*offset.Const + int64(8-low-t.Width), width: t.Width}, true
}

// bytes counts the bytes that r touches.
func (r run) bytes() int { return (int(r.bit%8) + r.width + 7) / 8 }

func (r run) isWholeBytes() bool { return r.bit%8 == 0 && r.width%8 == 0 }

// extend gives r followed by low, if one load can fetch both.
func (r run) extend(low run) (run, bool) {
	both := run{from: r.from, bit: r.bit, width: r.width + low.width}
	switch {
	case r.from != low.from:
		return r, false
	case !r.reversed && low.bit == r.bit+int64(r.width):
		return both, both.bytes() <= 8
	}
	// Otherwise low must be the byte just before r, as in a little-endian load.
	both.bit, both.reversed = low.bit, true
	return both, (r.reversed || r.width == 8) && r.isWholeBytes() && low.isWholeBytes() && low.bit == r.bit-8
}

// piece is part of a concatenation: a run, or else a term. It lies shift bits up.
type piece struct {
	run   run
	term  *term.Term
	shift int
}

// pieces splits t into what can each be fetched at once, and a constant.
func (g *generator) pieces(t *term.Term) (pieces []piece, fixed uint64) {
	shift := t.Width
	for _, part := range t.Parts() {
		shift -= part.Width
		r, isPacket := g.packetBits(part)
		last := len(pieces) - 1
		switch {
		case part.IsConst():
			fixed |= part.Value << shift
			continue
		case !isPacket:
			pieces = append(pieces, piece{term: part, shift: shift})
			continue
		case last >= 0 && pieces[last].term == nil && pieces[last].shift == shift+part.Width:
			if both, joins := pieces[last].run.extend(r); joins {
				pieces[last] = piece{run: both, shift: shift}
				continue
			}
		}
		pieces = append(pieces, piece{run: r, shift: shift})
	}
	return pieces, fixed
}

// cost estimates the instructions that make t, beyond those for any parts that are not slices.
func (g *generator) cost(t *term.Term) int {
	pieces, fixed := g.pieces(t)
	cost := len(pieces) - 1 // to join them
	if fixed != 0 || len(pieces) == 0 {
		cost++
	}
	if isWide(constant(fixed)) && t.Width > 32 {
		cost++ // to load the constant
	}
	for _, piece := range pieces {
		cost += piece.cost()
	}
	return cost
}

func (p piece) cost() (cost int) {
	if p.shift > 0 {
		cost++
	}
	if p.term != nil {
		if p.term.Op == term.OpSlice {
			cost += 2 // a shift and a mask
		}
		return cost
	}
	cost++ // the load
	if !p.run.reversed && p.run.bytes() > 1 {
		cost++ // a swap
	}
	if !p.run.isWholeBytes() {
		cost++ // to drop spare bits
	}
	if p.run.bytes() != loadSize(p.run.bytes()) {
		cost++ // to drop spare bytes
	}
	return cost
}

// swapped gives t with its bytes reversed, if that and a swap is the cheaper way to make t.
func (g *generator) swapped(t *term.Term) *term.Term {
	if t.Op == term.OpConcat && t.Width == 8*loadSize(t.Width/8) && t.Width > 8 {
		if other := g.terms.SwapBytes(t); g.cost(other)+1 < g.cost(t) {
			return other
		}
	}
	return nil
}

func (p *path) concat(t *term.Term) machine.Operand {
	if other := p.swapped(t); other != nil {
		return p.swap(p.value(other), t.Width/8)
	}
	pieces, fixed := p.pieces(t)
	total := constant(0)
	for _, piece := range pieces {
		var value machine.Operand
		if piece.term != nil {
			value = p.value(piece.term)
		} else {
			value = p.read(piece.run)
		}
		total = p.arith(asm.Or, total, p.arith(asm.LSh, value, amount(piece.shift)))
	}
	return p.arith(asm.Or, total, constant(fixed))
}

// read gives the number that a run holds.
func (p *path) read(r run) machine.Operand {
	first := r.bit / 8
	loaded, start, size := p.load(r.from, first, r.bytes())
	switch {
	case size >= r.bytes() && r.reversed:
		return p.field(loaded, 8*int(first-start), r.width, 8*size)
	case size >= r.bytes():
		bitsAfter := int(8*(start+int64(size))-r.bit) - r.width
		return p.field(p.swap(loaded, size), bitsAfter, r.width, 8*size)
	}
	// No one load fits in what is checked, so the run is read in two parts.
	head, tail := r, r
	head.width = 8*size - int(r.bit%8)
	tail.bit, tail.width = r.bit+int64(head.width), r.width-head.width
	if r.reversed {
		head, tail = tail, head
	}
	return p.arith(asm.Or, p.arith(asm.LSh, p.read(head), amount(tail.width)), p.read(tail))
}

type loadKey struct {
	from  *term.Term
	start int64
	size  int
}

// loadSize is the size of the smallest load that holds count bytes.
func loadSize(count int) int { return 1 << bits.Len(uint(max(count, 1)-1)) }

// load fetches size bytes from start, which include the count bytes from first. If no load that wide
// fits in what is known to be there, it fetches the first of those bytes only.
func (p *path) load(from *term.Term, first int64, count int) (value machine.Operand, start int64, size int) {
	at := p.baseOf(p.offset(from))
	p.cover(at, first+int64(count))
	b := p.bases[at]
	size = loadSize(count)
	// A load that would pass the checked bytes starts earlier instead.
	start = min(first, b.have-int64(size))
	if start < 0 || start < first && p.Reader == machine.Tagged {
		start, size = first, size/2
	}
	key := loadKey{from, start, size}
	switch {
	case p.loads[key] != machine.Immediate:
	case p.Reader != machine.Direct:
		p.loads[key] = p.fetch(b, start, size).Value
	default:
		operation := machine.Operation{Op: machine.OpLoad, A: b.pointer, Offset: int(start - b.bias), Size: size}
		p.loads[key] = p.emit(operation, flow.Range{Hi: term.Mask(8 * size)}).Value
	}
	return operand(p.loads[key]), start, size
}
