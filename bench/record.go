package bench

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
)

// part says which fact about a header or output a record member holds.
type part int

const (
	scalarValue part = iota
	headerValidity
	varbitOffset
	varbitLength
)

// leaf is something that the interpreter knows and a record can hold.
type leaf struct {
	part part
	// index is into the program's Headers for a validity, and else into its Outputs.
	index  int
	width  int
	signed bool
}

// leavesOf names what a spec's record could hold. It works from the typed tree, not from the
// automaton, so that replay shares nothing with the compiler.
func leavesOf(program *types.Program) (names []object.Leaf, leaves []leaf) {
	add := func(path string, inHeader bool, l leaf) {
		names, leaves = append(names, object.Leaf{Path: path, InHeader: inHeader}), append(leaves, l)
	}
	for i, header := range program.Headers {
		add(header.Path+"."+object.ValidMember, true, leaf{part: headerValidity, index: i, width: 1})
	}
	for i, output := range program.Outputs {
		typ, inHeader := output.Ref.Type(), output.Header != nil
		if typ.Kind != types.Varbit {
			add(output.Path, inHeader, leaf{index: i, width: typ.Width, signed: typ.Signed})
			continue
		}
		add(output.Path+"."+object.VarbitOffset, inHeader, leaf{part: varbitOffset, index: i, width: 32})
		add(output.Path+"."+object.VarbitLength, inHeader, leaf{part: varbitLength, index: i, width: 32})
	}
	return names, leaves
}

// word gives the low 64 bits of the leaf, which are zero where the spec sets nothing.
func (l *leaf) word(parsed *interp.Result) uint64 {
	switch l.part {
	case scalarValue:
		return parsed.Uint64(l.index)
	case headerValidity:
		if parsed.Valid(l.index) {
			return 1
		}
		return 0
	}
	offset, length := parsed.Varbit(l.index)
	if l.part == varbitOffset {
		return uint64(offset)
	}
	return uint64(length)
}

// valueAndMask gives the leaf's bits and those among them that the spec sets.
func (l *leaf) valueAndMask(parsed *interp.Result) (value, mask *big.Int) {
	if l.part == scalarValue {
		return parsed.Value(l.index), parsed.SetMask(l.index)
	}
	value = new(big.Int).SetUint64(l.word(parsed))
	if l.part == headerValidity || parsed.IsSet(l.index) {
		return value, ones(l.width)
	}
	return value, new(big.Int)
}

// field is a record member and the leaf that it must equal.
type field struct {
	leaf
	member    object.Member
	bigEndian bool
}

// recordCheck compares the interpreter's outputs with a record's bytes.
type recordCheck struct {
	fields []field
	// unsetIsZero holds compiled code to its promise. Hand-written code may leave anything there.
	unsetIsZero bool
	// uncovered lists the outputs, other than headers, that no member holds.
	uncovered []string
}

func newRecordCheck(program *types.Program, file *object.Object, overrides []object.Override) (*recordCheck, error) {
	record, err := file.Record("")
	if err != nil {
		return nil, err
	}
	return pairRecord(program, file, record, overrides)
}

func pairRecord(
	program *types.Program, file *object.Object, record *object.Record, overrides []object.Override,
) (*recordCheck, error) {
	if record == nil {
		record = &object.Record{}
	}
	check, options := &recordCheck{}, object.PairOptions{Overrides: overrides}
	if file.Build != nil {
		check.unsetIsZero, options.Root = true, file.Build.Root
	}
	names, leaves := leavesOf(program)
	pairs, err := record.Pair(names, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	covered := make([]bool, len(names))
	for _, pair := range pairs {
		f := field{leaf: leaves[pair.Leaf], member: record.Members[pair.Member], bigEndian: pair.BigEndian}
		if f.bigEndian && (f.member.Width != 8*f.member.Size || f.member.Width < f.width) {
			return nil, fmt.Errorf("%s: member %s cannot hold %s in wire order", file.Name, f.member.Path, names[pair.Leaf].Path)
		}
		check.fields, covered[pair.Leaf] = append(check.fields, f), true
	}
	for i, name := range names {
		if !covered[i] && !name.InHeader {
			check.uncovered = append(check.uncovered, name.Path)
		}
	}
	return check, nil
}

// appendDifference lists a member if it is wrong.
func (c *recordCheck) appendDifference(to []Difference, f *field, parsed *interp.Result, record []byte) []Difference {
	if !c.unsetIsZero && f.plainlyUnset(parsed) {
		return to
	}
	want, mask := f.valueAndMask(parsed)
	if c.unsetIsZero {
		mask = ones(f.width)
	}
	got := f.held(record)
	// The bits by which a member is wider count once the whole output is set.
	width := max(f.width, f.member.Width)
	if mask.Cmp(ones(f.width)) == 0 {
		mask = ones(width)
	}
	want = extend(want, f.width, width, f.signed)
	got = extend(got, f.member.Width, width, f.signed && f.member.Kind == object.Signed)
	wrong := new(big.Int).Xor(want, got)
	if wrong.And(wrong, mask).Sign() == 0 {
		return to
	}
	return append(to, Difference{
		What:        f.member.Path,
		Interpreter: fmt.Sprintf("%#x", want),
		Kernel:      fmt.Sprintf("%#x", got),
	})
}

func (f *field) plainlyUnset(parsed *interp.Result) bool {
	return f.part != headerValidity && !parsed.IsSet(f.index) && parsed.SetMask(f.index).Sign() == 0
}

// held reads the member as a number.
func (f *field) held(record []byte) *big.Int {
	if !f.bigEndian {
		return f.member.Value(record)
	}
	digits := slices.Clone(record[f.member.Offset : f.member.Offset+f.member.Size])
	slices.Reverse(digits[:(f.width+7)/8])
	slices.Reverse(digits)
	return new(big.Int).SetBytes(digits)
}

func ones(width int) *big.Int {
	one := big.NewInt(1)
	return new(big.Int).Sub(new(big.Int).Lsh(one, uint(width)), one)
}

func extend(value *big.Int, from, to int, signed bool) *big.Int {
	if !signed || value.Bit(from-1) == 0 {
		return value
	}
	return new(big.Int).Or(value, new(big.Int).Xor(ones(to), ones(from)))
}
