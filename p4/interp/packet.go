package interp

import (
	"encoding/binary"
	"slices"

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

// piece is a run of packet bits that fills one cell, or, if width is zero, the two of a varbit.
type piece struct{ cell, width int }

// pieces lists in wire order how to fill a value of type t that starts at cell at.
func (m *Interpreter) pieces(t *types.Type, at int) (pieces []piece, varbitWidth int) {
	add := func(t *types.Type, at int) {
		more, width := m.pieces(t, at)
		pieces = append(pieces, more...)
		varbitWidth += width
	}
	switch {
	case t.Kind == types.Varbit:
		return []piece{{cell: at}}, t.Width
	case t.IsScalar():
		for i := range wordCount(t.Width) {
			pieces = append(pieces, piece{at + i, min(64, t.Width-64*i)})
		}
		slices.Reverse(pieces)
	case t.Kind == types.Stack:
		for i := range t.Size {
			add(t.Elem, at+1+i*m.shapeOf(t.Elem).size)
		}
	}
	for i, f := range t.Fields {
		add(f.Type, at+m.shapeOf(t).fields[i])
	}
	return pieces, varbitWidth
}

// fill reads pieces from the cursor on and returns the offset after them.
func (m *Interpreter) fill(cells []cell, pieces []piece, varbitLength int) int {
	packet, offset := m.packet, m.cursor
	for _, p := range pieces {
		switch {
		case p.width > 0 && p.width <= 56 && offset>>3+8 <= len(packet):
			// One load holds the bits, wherever in its first byte they start.
			word := binary.BigEndian.Uint64(packet[offset>>3:])
			cells[p.cell] = cell{value: word << (offset & 7) >> ((64 - p.width) & 63)}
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

func (m *Interpreter) extract(s *types.Extract) action {
	header, fixed := m.place(s.Header), uint64(s.Header.Type().FixedWidth())
	pieces, varbitWidth := m.pieces(s.Header.Type(), 0)
	var size narrow
	if s.Size != nil {
		size = m.narrow(s.Size)
	}
	return func() bool {
		cells := m.cells[header.address():]
		var length uint64
		if size != nil {
			length = size()
		}
		if fixed+length > m.remaining() {
			return m.reject(packetTooShort, s.Pos())
		}
		if length > uint64(varbitWidth) {
			return m.reject(headerTooShort, s.Pos())
		}
		cells[0].value = 1
		m.cursor = m.fill(cells, pieces, int(length))
		return true
	}
}

func (m *Interpreter) lookahead(s *types.Lookahead) action {
	to, width := m.place(s.Dst), uint64(s.Dst.Type().Width)
	pieces, _ := m.pieces(s.Dst.Type(), 0)
	return func() bool {
		if width > m.remaining() {
			return m.reject(packetTooShort, s.Pos())
		}
		m.fill(m.cells[to.address():], pieces, 0)
		return true
	}
}

func (m *Interpreter) advance(s *types.Advance) action {
	bits := m.narrow(s.Bits)
	return func() bool {
		length := bits()
		if length > m.remaining() {
			return m.reject(packetTooShort, s.Pos())
		}
		m.cursor += int(length)
		return true
	}
}
