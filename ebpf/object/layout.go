package object

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
)

// How a record holds what C has no type for. Besides these: a stack is an array; a signed output
// is sign-extended to its member and any other zero-extended; an output of over 64 bits is bytes in
// wire order, right-aligned if it is not whole bytes.
const (
	// ValidMember is the u8 in a header's struct that is 1 if the header is valid, and else 0.
	ValidMember = "_valid"
	// VarbitOffset and VarbitLength are the u32 members of a varbit's struct.
	VarbitOffset = "offset_bits"
	VarbitLength = "length_bits"
)

const (
	// MaxLayoutSize is the kernel's limit on a value of a per-CPU map.
	MaxLayoutSize = 32 << 10
	// maxMembers and maxDepth stop types that nest or overlap without end.
	maxMembers = 1 << 16
	maxDepth   = 64
)

// MemberKind says how to read a Member's bits.
type MemberKind int

const (
	Unsigned MemberKind = iota // an integer in host order, which is little-endian
	Signed                     // the same, in two's complement
	Boolean                    // C's bool
	Bytes                      // an array in wire order
)

// Member is one leaf of a record or key.
type Member struct {
	// Path is as C writes it, without anonymous levels: src, hdr.vlan[0].vid.
	Path string
	Kind MemberKind
	// Offset and Size count bytes. For a bitfield they span the bytes that it touches.
	Offset, Size int
	// Shift is the place of a bitfield's lowest bit in its first byte, and Width counts bits.
	Shift, Width int
	// Enum lists an enum's values.
	Enum []btf.EnumValue
	// View marks an array of wider integers taken whole, as bytes. Its elements are members too.
	View bool
}

// Layout describes a struct, flattened.
type Layout struct {
	// Prefix begins every member's path, as in "key". It is empty for a record.
	Prefix  string
	Size    int
	Members []Member
}

// Record says where a parser's outputs go.
type Record struct {
	Layout
	// Name is the map or the global variable.
	Name string
	// Map is the array whose slot 0 holds the record, Offset bytes in. For a global variable it
	// is the data section.
	Map    string
	Offset int
}

// Record describes the array map or global variable called name. An empty name asks for the map
// called "record", and gives nil if there is none.
func (o *Object) Record(name string) (*Record, error) {
	record := &Record{Name: cmp.Or(name, RecordMap)}
	var typ btf.Type
	switch spec, global := o.Maps[record.Name], o.Global(record.Name); {
	case name == "" && o.RecordType() != nil:
		record.Name, record.Map = recordArgument, recordArgument
		record.Size, typ = int(o.RecordType().Size), o.RecordType()
	case spec != nil && spec.Type != ebpf.Array && spec.Type != ebpf.PerCPUArray && name == "":
		return nil, nil
	case spec != nil && spec.Type != ebpf.Array && spec.Type != ebpf.PerCPUArray:
		return nil, o.errorf("map %s has type %s; a record must be slot 0 of an array", record.Name, spec.Type)
	case spec != nil:
		record.Map, record.Size, typ = record.Name, int(spec.ValueSize), spec.Value
	case name == "":
		return nil, nil
	case global == nil:
		return nil, o.errorf("the object has no map or global variable named %s", name)
	case IsReadOnly(global.Section):
		return nil, o.errorf("%s is read-only, so it cannot be the record", name)
	default:
		record.Map, record.Offset, record.Size, typ = global.Section, global.Offset, global.Size, global.Type
	}
	if typ == nil {
		return nil, o.errorf("no BTF describes the members of %s; declare its type and compile with -g", record.Name)
	}
	if err := record.flatten(typ, record.Name); err != nil {
		return nil, o.errorf("record %s: %v", record.Name, err)
	}
	return record, nil
}

// Key describes the key of a map, with paths that begin with "key". A key without BTF is one member.
func (o *Object) Key(name string) (*Layout, error) {
	spec := o.Maps[name]
	if spec == nil {
		return nil, o.errorf("the object has no map named %s", name)
	}
	layout, typ := &Layout{Prefix: "key", Size: int(spec.KeySize)}, spec.Key
	if _, void := typ.(*btf.Void); typ == nil || void {
		typ = &btf.Array{Type: &btf.Int{Size: 1}, Nelems: spec.KeySize}
		if slices.Contains([]uint32{1, 2, 4, 8}, spec.KeySize) {
			typ = &btf.Int{Size: spec.KeySize}
		}
	}
	if err := layout.flatten(typ, layout.Prefix); err != nil {
		return nil, o.errorf("key of %s: %v", name, err)
	}
	return layout, nil
}

// LayoutOf describes a type of the given size. One that is not a struct becomes a member with no path.
func LayoutOf(typ btf.Type, size int) (*Layout, error) {
	layout := &Layout{Size: size}
	return layout, layout.flatten(typ, "")
}

// flatten fills in the members. A type that is not a struct becomes members called name.
func (l *Layout) flatten(typ btf.Type, name string) error {
	if l.Size > MaxLayoutSize {
		return fmt.Errorf("its %d bytes pass the limit of %d", l.Size, MaxLayoutSize)
	}
	switch btf.UnderlyingType(typ).(type) {
	case *btf.Struct, *btf.Union:
		name = l.Prefix
	}
	f := flattener{layout: l}
	return f.add(btf.Member{Type: typ}, name, 0)
}

type flattener struct {
	layout *Layout
	visits int
}

// add enters the leaves of field, whose Offset counts from the start of the layout.
func (f *flattener) add(field btf.Member, path string, depth int) error {
	f.visits++
	if depth > maxDepth || f.visits > maxMembers {
		return errors.New("its type is too large or too deeply nested")
	}
	member := Member{Path: path}
	size, err := btf.Sizeof(field.Type)
	if err != nil {
		return fmt.Errorf("member %s: %w", path, err)
	}
	switch typ := btf.UnderlyingType(field.Type).(type) {
	case *btf.Struct:
		return f.addFields(typ.Members, field.Offset, path, depth)
	case *btf.Union:
		return f.addFields(typ.Members, field.Offset, path, depth)
	case *btf.Array:
		element, integers := btf.UnderlyingType(typ.Type).(*btf.Int)
		if !integers {
			return f.addElements(typ, field.Offset, path, depth)
		}
		// An array of bytes is one member. One of wider integers is that, and a member for each.
		member.Kind, member.View = Bytes, element.Size > 1
		if member.View {
			if err := f.addElements(typ, field.Offset, path, depth); err != nil {
				return err
			}
		}
	case *btf.Int:
		switch typ.Encoding {
		case btf.Signed:
			member.Kind = Signed
		case btf.Bool:
			member.Kind = Boolean
		default:
		}
	case *btf.Enum:
		member.Enum = typ.Values
		if typ.Signed {
			member.Kind = Signed
		}
	case *btf.Pointer, *btf.Float:
	default:
		return fmt.Errorf("member %s has a type that cannot be compared", path)
	}
	member.Width = cmp.Or(int(field.BitfieldSize), 8*size)
	member.Offset, member.Shift = int(field.Offset/8), int(field.Offset%8)
	member.Size = (member.Shift + member.Width + 7) / 8
	splitsBytes := member.Kind == Bytes && (member.Shift != 0 || field.BitfieldSize != 0)
	switch {
	case member.Offset+member.Size > f.layout.Size, splitsBytes:
		return fmt.Errorf("BTF places member %s where it cannot be", path)
	case member.Width > 0:
		f.layout.Members = append(f.layout.Members, member)
	}
	return nil
}

func (f *flattener) addElements(array *btf.Array, base btf.Bits, path string, depth int) error {
	for i := range int(array.Nelems) {
		element, err := elementOf(array, i, base)
		if err != nil {
			return fmt.Errorf("member %s: %w", path, err)
		}
		if err := f.add(element, fmt.Sprintf("%s[%d]", path, i), depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (f *flattener) addFields(fields []btf.Member, base btf.Bits, path string, depth int) error {
	for _, field := range fields {
		// An unnamed bitfield is padding.
		if field.Name == "" && field.BitfieldSize > 0 {
			continue
		}
		field.Offset += base
		if err := f.add(field, strings.Trim(path+"."+field.Name, "."), depth+1); err != nil {
			return err
		}
	}
	return nil
}

// Value reads the member's Width bits, as an unsigned number, from the bytes of its struct.
func (m Member) Value(data []byte) *big.Int {
	digits := slices.Clone(data[m.Offset : m.Offset+m.Size])
	if m.Kind != Bytes {
		slices.Reverse(digits)
	}
	value := new(big.Int).SetBytes(digits)
	value.Rsh(value, uint(m.Shift))
	return value.Mod(value, new(big.Int).Lsh(big.NewInt(1), uint(m.Width)))
}

func (m Member) overlaps(other Member) bool {
	from, otherFrom := 8*m.Offset+m.Shift, 8*other.Offset+other.Shift
	return from < otherFrom+other.Width && otherFrom < from+m.Width
}

// BooleanBytes gives the offsets of the bytes of a global that are a bool, and nothing else in a union.
func (g *Global) BooleanBytes() (offsets []int) {
	if g.Type == nil {
		return nil
	}
	layout, err := LayoutOf(g.Type, g.Size)
	if err != nil {
		return nil
	}
	for _, member := range layout.Members {
		isOther := func(other Member) bool { return other.Kind != Boolean && !other.View && member.overlaps(other) }
		if member.Kind == Boolean && member.Width == 8 && !slices.ContainsFunc(layout.Members, isOther) {
			offsets = append(offsets, member.Offset)
		}
	}
	return offsets
}
