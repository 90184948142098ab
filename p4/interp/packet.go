package interp

import (
	"encoding/binary"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// The errors of core.p4 that the interpreter raises itself.
const (
	packetTooShort = "PacketTooShort"
	headerTooShort = "HeaderTooShort"
	noMatch        = "NoMatch"
)

// bitsAt returns width bits of packet, at most 64, starting offset bits in. They must be there.
func bitsAt(packet []byte, offset, width int) uint64 {
	window, skip := packet[offset>>3:], offset&7
	// The last byte goes in apart and already cut, since 64 bits can span nine bytes.
	var value uint64
	last := (skip + width - 1) >> 3
	for _, b := range window[:last] {
		value = value<<8 | uint64(b)
	}
	inLast := skip + width - 8*last
	return (value<<inLast | uint64(window[last])>>(8-inLast)) & ones(width)
}

// filling says how to read a header or a temporary from the packet.
type filling struct {
	to     place
	pieces []piece
	// width leaves out the varbit, which may have up to varbitWidth bits. With more, tooLong follows.
	width, varbitWidth uint64
	tooLong            *instruction
}

// piece is a run of packet bits that fills one cell, or, if width is zero, the two of a varbit.
type piece struct{ cell, width int }

func (m *Interpreter) filling(ref types.Ref) *filling {
	f := &filling{to: m.place(ref), width: uint64(ref.Type().FixedWidth())}
	m.addPieces(f, ref.Type(), 0)
	return f
}

// addPieces lists in wire order how to fill a value of type t that starts at cell at.
func (m *Interpreter) addPieces(f *filling, t *types.Type, at int) {
	last := len(f.pieces) - 1
	switch {
	case t.Kind == types.Varbit:
		f.pieces = append(f.pieces, piece{cell: at})
		f.varbitWidth = uint64(t.Width)
	case t.IsScalar() && last >= 0 && f.pieces[last].cell == at:
		// The field shares a cell with the one before it.
		f.pieces[last].width += t.Width
	case t.IsScalar():
		for i := wordCount(t.Width) - 1; i >= 0; i-- {
			f.pieces = append(f.pieces, piece{at + i, min(64, t.Width-64*i)})
		}
	case t.Kind == types.Stack:
		for i := range t.Size {
			m.addPieces(f, t.Elem, at+1+i*m.shapeOf(t.Elem).size)
		}
	}
	for i, member := range t.Fields {
		m.addPieces(f, member.Type, at+m.shapeOf(t).fields[i].cells)
	}
}

// fill reads pieces from the cursor on and returns the offset after them.
func (m *Interpreter) fill(cells []cell, pieces []piece, varbitLength int) int {
	packet, offset := m.packet, m.cursor
	for _, p := range pieces {
		// One load mostly holds the bits: from their first byte on, or the last eight bytes of the packet.
		start := min(offset>>3, len(packet)-8)
		skip := offset - 8*start
		switch {
		case p.width > 0 && start >= 0 && skip+p.width <= 64:
			word := binary.BigEndian.Uint64(packet[start : start+8])
			cells[p.cell] = cell{value: word << (skip & 63) >> (-p.width & 63)}
			offset += p.width
		case p.width > 0:
			cells[p.cell] = cell{value: bitsAt(packet, offset, p.width)}
			offset += p.width
		case varbitLength > 0:
			cells[p.cell], cells[p.cell+1] = cell{value: uint64(offset)}, cell{value: uint64(varbitLength)}
			offset += varbitLength
		default:
			cells[p.cell], cells[p.cell+1] = cell{}, cell{}
		}
	}
	return offset
}

// varbitWords reads the varbit's bits from the packet. One that is unset is empty, unless the caller says otherwise.
func (m *Interpreter) varbitWords(e *types.VarbitWords) narrow {
	from := m.place(e.X)
	return func() uint64 {
		cells := m.cells[from.address():]
		if cells[1].unset != 0 && m.options.Unspecified == Stale {
			m.fault = diag.Limitf(e.X.Pos(), types.StaleVarbit)
			return 0
		}
		if cells[1].unset != 0 {
			if supplied := m.unspecified(e.X.Pos(), e.Type().Width); supplied != nil {
				return wordOf(supplied, 0)
			}
			return 0
		}
		offset, length := int(cells[0].value), int(cells[1].value)
		var total uint32
		for at := 0; at+16 <= length; at += 16 {
			total += uint32(bitsAt(m.packet, offset+at, 16))
		}
		return uint64(length)<<32 | uint64(total)
	}
}

func (m *Interpreter) remaining() uint64 { return uint64(8*len(m.packet) - m.cursor) }
