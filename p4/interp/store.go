package interp

import (
	"math/big"
	"slices"
	"strconv"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// cell is up to 64 bits of a value. An unset bit is zero in value, except under Stale, where it
// has its old contents. Under Zero no bit is unset.
type cell struct{ value, unset uint64 }

// store holds every variable as a run of cells:
//
//	scalar  its 64-bit words, least significant first
//	varbit  its offset in the packet, then its length, both in bits
//	header  its validity, then its fields
//	stack   its next index, then its elements
//	others  their fields
//
// Neighbouring narrow fields of a header share a cell while they fit, the first in the highest bits.
// So they lie as in the packet, and one load extracts them all.
type store struct {
	cells   []cell
	initial []cell // at the start of a parse
	blank   []cell // for variables without a value; under Any, for the fields of invalid headers too
	// guard gives for each cell the validity cell of the header that it is a field of, or alwaysValid.
	guard []int32
	// isFlag marks validities and next indices.
	isFlag []bool
	vars   []int // first cell, by types.Var.Index
	shapes map[*types.Type]shape
}

// alwaysValid is a cell that holds 1 and guards whatever is in no header.
const alwaysValid = 0

// maxCells keeps the store, which is set afresh for every packet, within 64 MiB.
const maxCells = 1 << 22

// shape is the number of cells in a value, and where each field starts.
type shape struct {
	size   int
	fields []offset
}

// offset is where a field starts within a value: so many cells on, at bit low.
type offset struct{ cells, low int }

func wordCount(width int) int { return (width + 63) / 64 }

// ones has its low width bits set, or all of them from 64 on.
func ones(width int) uint64 { return 1<<uint(width) - 1 }

func (s *store) shapeOf(t *types.Type) shape {
	if t.IsScalar() {
		return shape{size: wordCount(t.Width)}
	}
	result, known := s.shapes[t]
	if known {
		return result
	}
	switch t.Kind {
	case types.Varbit:
		result.size = 2
	case types.Stack:
		result.size = 1 + t.Size*s.shapeOf(t.Elem).size
	case types.Header:
		result.size = 1
	}
	for fields := t.Fields; len(fields) > 0; {
		count, low := 1, 0
		if t.Kind == types.Header {
			count, low = sharingCell(fields)
		}
		for i, f := range fields[:count] {
			if i > 0 {
				low -= f.Type.Width
			}
			result.fields = append(result.fields, offset{result.size, low})
		}
		result.size += s.shapeOf(fields[0].Type).size
		fields = fields[count:]
	}
	// Saturating keeps nested stacks from overflowing before layOut refuses them.
	result.size = min(result.size, maxCells)
	s.shapes[t] = result
	return result
}

// sharingCell counts the fields that start in the same cell as the first, and gives the first one's lowest bit.
func sharingCell(fields []types.Field) (count, low int) {
	first := fields[0].Type
	for count = 1; count < len(fields) && first.IsScalar(); count++ {
		next := fields[count].Type
		if !next.IsScalar() || first.Width+low+next.Width > 64 {
			break
		}
		low += next.Width
	}
	return count, low
}

func (m *Interpreter) layOut() error {
	m.shapes = map[*types.Type]shape{}
	size := alwaysValid + 1
	for _, v := range m.program.Vars {
		m.vars = append(m.vars, size)
		size += m.shapeOf(v.Type).size
		if size > maxCells {
			return diag.Limitf(v.Pos, "the parser's variables pass the interpreter's limit of %d words", maxCells)
		}
	}
	m.blank, m.initial = make([]cell, size), make([]cell, size)
	m.guard, m.isFlag = make([]int32, size), make([]bool, size)
	m.initial[alwaysValid].value = 1

	defined := map[*types.Var]bool{}
	for _, param := range m.program.Params {
		defined[param.Var] = param.Role != types.Out
	}
	for _, v := range m.program.Vars {
		m.prepare(v.Type, v.Name, place{base: m.vars[v.Index]}, alwaysValid, defined[v])
	}
	for _, input := range m.program.Inputs {
		at, value := m.place(input.Ref), m.options.Settings.Inputs[input.Key]
		// The fields of an invalid header stay unset.
		if value != nil && m.initial[at.base].unset == 0 {
			putWide(m.initial[at.base:], at.low, input.Ref.Type().Width, value)
		}
	}
	m.cells = slices.Clone(m.initial)
	return nil
}

// prepare fills in the tables for the value of type t that lies at p. If it is defined, what
// lies outside headers starts as zero.
func (m *Interpreter) prepare(t *types.Type, path string, p place, guard int, defined bool) {
	layout, at := m.shapeOf(t), p.base
	switch {
	case t.Kind == types.Header:
		m.isFlag[at] = true
		guard, defined = at, false
	case t.Kind == types.Stack:
		m.isFlag[at], m.guard[at] = true, int32(guard)
		stride := m.shapeOf(t.Elem).size
		for i := range t.Size {
			m.prepare(t.Elem, path+"["+strconv.Itoa(i)+"]", place{base: at + 1 + i*stride}, guard, defined)
		}
	case t.Kind == types.Varbit || t.IsScalar():
		for i := range layout.size {
			m.guard[at+i] = int32(guard)
			if m.options.Unspecified != Zero {
				m.blank[at+i].unset = ones(64)
			}
			if !defined {
				m.initial[at+i].unset = m.blank[at+i].unset
			}
		}
		if m.options.Unspecified == Stale && m.options.Start != nil && !defined && t.IsScalar() {
			if value := m.options.Start(path, t.Width); value != nil {
				putWide(m.initial[at:], p.low, t.Width, value)
				m.unset(m.initial[at:], p.low, t.Width)
			}
		}
	}
	for i, f := range t.Fields {
		m.prepare(f.Type, path+"."+f.Name, p.plus(layout.fields[i]), guard, defined)
	}
}

// writable applies the rule for writing a field of an invalid header, and reports whether the write
// to the cell at address takes effect.
func (m *Interpreter) writable(address int) bool {
	valid := &m.cells[m.guard[address]]
	if m.options.Unspecified == Stale {
		valid.value = 1
	}
	return valid.value != 0 || m.options.Unspecified == Zero
}

// get returns width bits of cells, at most 64, starting at bit low, which is below 64.
func get(cells []cell, low, width int) cell {
	c := cell{cells[0].value >> uint(low), cells[0].unset >> uint(low)}
	if low+width > 64 {
		c.value |= cells[1].value << uint(64-low)
		c.unset |= cells[1].unset << uint(64-low)
	}
	return cell{c.value & ones(width), c.unset & ones(width)}
}

// put sets the bits that get returns.
func put(cells []cell, low, width int, value uint64) {
	mask := ones(width)
	cells[0].merge(value<<uint(low), mask<<uint(low))
	if low+width > 64 {
		cells[1].merge(value>>uint(64-low), mask>>uint(64-low))
	}
}

func (c *cell) merge(value, mask uint64) {
	c.value = c.value&^mask | value&mask
	c.unset &^= mask
}

// putWide is put for any width.
func putWide(cells []cell, low, width int, value *big.Int) {
	for i := range wordCount(width) {
		put(cells[i:], low, min(64, width-64*i), wordOf(value, i))
	}
}

// unset makes width bits of cells, starting at bit low, as if they had never been written.
func (m *Interpreter) unset(cells []cell, low, width int) {
	for i := range wordCount(low + width) {
		mask := ones(low + width - 64*i)
		if i == 0 {
			mask &^= ones(low)
		}
		if m.options.Unspecified != Stale {
			cells[i].value &^= mask
		}
		if m.options.Unspecified != Zero {
			cells[i].unset |= mask
		}
	}
}

// unspecified notes a read of unset bits and returns what the caller wants it to give, or nil.
func (m *Interpreter) unspecified(pos diag.Pos, width int) *big.Int {
	if !slices.Contains(m.result.UnspecifiedReads, pos) {
		m.result.UnspecifiedReads = append(m.result.UnspecifiedReads, pos)
	}
	if m.options.Read == nil || m.options.Unspecified != Any {
		return nil
	}
	return m.options.Read(pos, width)
}
