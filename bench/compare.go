package bench

import (
	"encoding/binary"
	"math/bits"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/p4/interp"
)

// recordSlack is how far past its end a record's slice must go, so that every member can be loaded as a word.
const recordSlack = 7

// comparer is a recordCheck for one interpreter. It settles the usual case a word at a time: a member
// that plainly equals its output. Whatever else it finds, the recordCheck judges.
type comparer struct {
	check *recordCheck
	// pairs go by field. One that is not plain has a single pair, without a mask.
	pairs []wordPair
}

// wordPair is up to eight bytes of a member, and the bits of the interpreter's result that they must equal.
type wordPair struct {
	want interp.Word
	// The bytes are those under mask of the little-endian word at offset.
	offset int
	mask   uint64
	// Bytes in wire order are then reversed, and shifted down.
	inWireOrder bool
	shift       uint8
	field       int32
}

func newComparer(check *recordCheck, m *interp.Interpreter) *comparer {
	c := &comparer{check: check}
	for i, f := range check.fields {
		if !f.isPlain() {
			c.pairs = append(c.pairs, wordPair{field: int32(i)})
			continue
		}
		for n, left := 0, f.member.Size; left > 0; n, left = n+1, left-8 {
			size := min(8, left)
			pair := wordPair{want: f.wordIn(m, n), offset: f.member.Offset, mask: 1<<(8*size) - 1, field: int32(i)}
			if f.member.Kind == object.Bytes {
				pair.offset += left - size
				pair.inWireOrder, pair.shift = true, uint8(64-8*size)
			}
			c.pairs = append(c.pairs, pair)
		}
	}
	return c
}

// isPlain reports whether the member has whole bytes, and is right if it has the same number as the output.
func (f *field) isPlain() bool {
	member := &f.member
	if f.bigEndian || member.Width != 8*member.Size || member.Width < f.width || f.signed && member.Width != f.width {
		return false
	}
	if member.Kind == object.Bytes {
		return f.part == scalarValue && member.Size == (f.width+7)/8
	}
	return member.Size <= 8
}

// wordIn gives bits 64n and up of the leaf.
func (l *leaf) wordIn(m *interp.Interpreter, n int) interp.Word {
	switch l.part {
	case headerValidity:
		return m.ValidityWord(l.index)
	case varbitLength:
		return m.OutputWord(l.index, 1)
	}
	return m.OutputWord(l.index, n)
}

// differences lists the members that are wrong. Parsed is the interpreter's latest result.
func (c *comparer) differences(parsed *interp.Result, record []byte) (found []Difference) {
	for rest := c.pairs; ; {
		rest = fromFirstDoubt(rest, record)
		if len(rest) == 0 {
			return found
		}
		field := rest[0].field
		found = c.check.appendDifference(found, &c.check.fields[field], parsed, record)
		for len(rest) > 0 && rest[0].field == field {
			rest = rest[1:]
		}
	}
}

// fromFirstDoubt drops the leading pairs that are equal.
func fromFirstDoubt(pairs []wordPair, record []byte) []wordPair {
	for i := range pairs {
		pair := &pairs[i]
		held := binary.LittleEndian.Uint64(record[pair.offset:pair.offset+8]) & pair.mask
		if pair.inWireOrder {
			held = bits.ReverseBytes64(held) >> (pair.shift & 63)
		}
		if pair.mask == 0 || held != pair.want.Uint64() {
			return pairs[i:]
		}
	}
	return nil
}
