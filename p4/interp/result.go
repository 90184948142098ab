package interp

import (
	"encoding/binary"
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// Result is what a parser made of one packet. Headers and outputs go by their indices in
// types.Program.Headers and Outputs. They keep their values at a reject; a field of an invalid header
// and a bit that was never set read as zero.
type Result struct {
	Accepted bool
	// Error is the reason for a reject. It is empty on accept and after `transition reject`.
	Error string
	// Pos is the statement or case that ended the parse.
	Pos          diag.Pos
	ConsumedBits int
	// Path lists the states entered, without accept or reject, if Options.Trace is set.
	Path []Step
	// UnspecifiedReads lists, once each, the places where an unset bit was read.
	UnspecifiedReads []diag.Pos

	m       *Interpreter
	headers []int // cells
	outputs []output
}

// Step is a state that a packet went through.
type Step struct {
	State string   `json:"state"`
	Pos   diag.Pos `json:"pos"`
	// Offset is the number of bits consumed before the state.
	Offset int `json:"offset_bits"`
}

type output struct {
	*types.Type
	place
}

func (m *Interpreter) newResult() Result {
	r := Result{m: m}
	for _, header := range m.program.Headers {
		r.headers = append(r.headers, m.place(header.Ref).base)
	}
	for _, leaf := range m.program.Outputs {
		r.outputs = append(r.outputs, output{leaf.Ref.Type(), m.place(leaf.Ref)})
	}
	return r
}

// Word is a view of up to 64 bits of the result of the latest Run, whichever that is. It serves
// those who read the same outputs after each of many packets.
type Word struct {
	field
	valid *cell // of the header that holds it
}

// Uint64 gives the bits as a Result does.
func (w *Word) Uint64() uint64 {
	return w.cell.value &^ w.cell.unset & w.mask >> (w.low & 63) * w.valid.value
}

// OutputWord gives bits 64n and up of a scalar output. A varbit has its offset in word 0, and its length in word 1.
func (m *Interpreter) OutputWord(output, n int) Word {
	o, width := &m.result.outputs[output], 64
	if o.Kind != types.Varbit {
		width = min(64, o.Width-64*n)
	}
	// No output's word spans cells, and none has an index.
	f, _ := m.fieldAt(o.place, 64*n, width)
	return Word{f, &m.cells[m.guard[o.base]]}
}

// ValidityWord is 1 if a header is valid, and else 0.
func (m *Interpreter) ValidityWord(header int) Word {
	return Word{field{cell: &m.cells[m.result.headers[header]], mask: 1}, &m.cells[alwaysValid]}
}

// HeaderIndex returns the index of the header at path, or -1.
func (m *Interpreter) HeaderIndex(path string) int { return indexOf(m.program.Headers, path) }

// OutputIndex returns the index of the output at path, or -1.
func (m *Interpreter) OutputIndex(path string) int { return indexOf(m.program.Outputs, path) }

func indexOf(leaves []types.Leaf, path string) int {
	return slices.IndexFunc(leaves, func(leaf types.Leaf) bool { return leaf.Path == path })
}

// Valid reports whether a header is valid.
func (r *Result) Valid(header int) bool { return r.m.cells[r.headers[header]].value != 0 }

// cell returns the n-th word of an output as the caller may see it.
func (r *Result) cell(output, n int) cell {
	w := r.m.OutputWord(output, n)
	if w.valid.value == 0 {
		return cell{unset: ones(64)}
	}
	return cell{w.Uint64(), w.cell.unset >> w.low}
}

// Uint64 returns the low 64 bits of a scalar output. A negative value is not extended.
func (r *Result) Uint64(output int) uint64 { return r.cell(output, 0).value }

// AppendBytes appends a scalar output in wire order, padded at the front to whole bytes.
func (r *Result) AppendBytes(to []byte, output int) []byte {
	size := (r.outputs[output].Width + 7) / 8
	for ; size%8 != 0; size-- {
		to = append(to, byte(r.cell(output, size/8).value>>uint((size-1)%8*8)))
	}
	for word := size/8 - 1; word >= 0; word-- {
		to = binary.BigEndian.AppendUint64(to, r.cell(output, word).value)
	}
	return to
}

// Varbit returns where a varbit output lies in the packet, in bits. An empty one has offset zero.
func (r *Result) Varbit(output int) (offset, length int) {
	return int(r.cell(output, 0).value), int(r.cell(output, 1).value)
}

// Value returns an output's bits as a number that is not negative.
func (r *Result) Value(output int) *big.Int {
	if r.outputs[output].Kind != types.Varbit {
		return new(big.Int).SetBytes(r.AppendBytes(nil, output))
	}
	offset, length := r.Varbit(output)
	end := offset + length
	value := new(big.Int).SetBytes(r.m.packet[offset/8 : (end+7)/8])
	value.Rsh(value, uint(-end&7))
	return numbersOf(&types.Type{Width: length}).wrap(value)
}

// SetMask has a one for each bit of an output that is set. For a varbit it is 1 or 0.
func (r *Result) SetMask(output int) *big.Int {
	width := r.maskWidth(output)
	var digits []big.Word
	for i := range wordCount(width) {
		digits = appendWord(digits, ^r.cell(output, i).unset&ones(width-64*i))
	}
	return new(big.Int).SetBits(digits)
}

// IsSet reports whether every bit of an output is set.
func (r *Result) IsSet(output int) bool {
	width := r.maskWidth(output)
	for i := range wordCount(width) {
		if r.cell(output, i).unset&ones(width-64*i) != 0 {
			return false
		}
	}
	return true
}

func (r *Result) maskWidth(output int) int {
	if o := r.outputs[output]; o.Kind != types.Varbit {
		return o.Width
	}
	return 1
}
