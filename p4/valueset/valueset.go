// Package valueset says what a value_set can hold: the patterns that its entries are made of, how
// people write them, and how a member becomes the key of a map.
package valueset

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

// Set is the declaration of a value_set.
type Set struct {
	Name string `json:"name"`
	// Size is the most entries that it holds.
	Size   int     `json:"size"`
	Fields []Field `json:"fields"`
}

// Field is one scalar of a set's members.
type Field struct {
	Width  int  `json:"width"`
	Signed bool `json:"signed,omitempty"`
	// Exact is false if a @match annotation asks for masks, prefixes or ranges.
	Exact bool `json:"exact,omitempty"`
	// Names has the members of an enum, an error or a bool.
	Names map[string]uint64 `json:"names,omitempty"`
	// OnlyNames marks a plain enum or an error, whose numbers mean nothing outside one program.
	OnlyNames bool `json:"only_names,omitempty"`
}

// Symbol names the unknown predicate that stands for the set's contents in an automaton. Its
// arguments are the limbs of each field in turn.
func (s Set) Symbol() string {
	widths := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		widths[i] = strconv.Itoa(field.Width)
	}
	return fmt.Sprintf("value_set %s(%s)", s.Name, strings.Join(widths, ","))
}

// Member gives the values that the arguments of Symbol spell, or nil if they are too few.
func (s Set) Member(limbs []uint64) []Bits {
	const limbWidth = 64
	var member []Bits
	for _, field := range s.Fields {
		count := (field.Width + limbWidth - 1) / limbWidth
		if count > len(limbs) {
			return nil
		}
		value := new(big.Int)
		for _, limb := range limbs[:count] {
			value.Lsh(value, limbWidth).Or(value, new(big.Int).SetUint64(limb))
		}
		member, limbs = append(member, field.Bits(value)), limbs[count:]
	}
	return member
}

// Bits is a value of a field, in as few whole bytes as hold the field, the most significant first.
// So unsigned values of one field compare as strings do.
type Bits string

// Int gives the value as an unsigned number.
func (b Bits) Int() *big.Int { return new(big.Int).SetBytes([]byte(b)) }

// Size is the length of the field's Bits.
func (f Field) Size() int { return (f.Width + 7) / 8 }

// Bits gives the low bits of a number's two's complement.
func (f Field) Bits(number *big.Int) Bits {
	low := new(big.Int).And(number, f.Ones().Int())
	return Bits(low.FillBytes(make([]byte, f.Size())))
}

// Number gives a value with its sign.
func (f Field) Number(value Bits) *big.Int {
	number := value.Int()
	if f.Signed && number.Bit(f.Width-1) == 1 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(f.Width)))
	}
	return number
}

// Ones is the mask of all the field's bits.
func (f Field) Ones() Bits { return f.PrefixMask(f.Width) }

// PrefixMask is the mask of the field's first length bits.
func (f Field) PrefixMask(length int) Bits {
	mask := make([]byte, f.Size())
	padding := 8*len(mask) - f.Width
	for i := range mask {
		kept := min(max(padding+length-8*i, 0), 8)
		mask[i] = ^byte(0xff >> kept)
	}
	mask[0] &= 0xff >> padding
	return Bits(mask)
}

func (f Field) String() string {
	if f.Signed {
		return fmt.Sprintf("int<%d>", f.Width)
	}
	return fmt.Sprintf("bit<%d>", f.Width)
}

// Pattern is the values of one field that an entry takes in.
type Pattern struct {
	// A range has the values from A to B, in the order of the field's sign. Any other pattern has those
	// whose bits under the mask B are A.
	IsRange bool
	A, B    Bits
	// Style is how it was written. It has no bearing on the meaning.
	Style Style
}

// Entry has a pattern for each of a set's fields, and takes in the members that match them all.
type Entry []Pattern

// Value gives the pattern of one value.
func (f Field) Value(value Bits) Pattern { return Pattern{A: value, B: f.Ones()} }

// Masked gives the pattern of the values that agree with one under a mask.
func Masked(value, mask Bits) Pattern {
	kept := []byte(value)
	for i := range kept {
		kept[i] &= mask[i]
	}
	return Pattern{A: Bits(kept), B: mask}
}

// Matches reports whether the pattern takes in a value.
func (f Field) Matches(p Pattern, value Bits) bool {
	if p.IsRange {
		return f.inOrder(p.A, value) && f.inOrder(value, p.B)
	}
	for i := range len(value) {
		if value[i]&p.B[i] != p.A[i] {
			return false
		}
	}
	return true
}

// inOrder reports whether x <= y.
func (f Field) inOrder(x, y Bits) bool {
	if f.Signed {
		return f.Number(x).Cmp(f.Number(y)) <= 0
	}
	return x <= y
}
