package types

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// Kind says what sort of value a Type describes.
type Kind int

// The kinds up to Enum are scalars: a scalar value is Width bits, held as a non-negative number.
const (
	Bits   Kind = iota // bit<W> or int<W>; also serializable enums and types made with `type`
	Bool               // one bit; true is 1
	Error              // an index into Members, so zero is NoError
	Enum               // an index into Members
	Varbit             // up to Width bits of the packet; only extracted, copied and summed
	Header             // a validity flag and Fields: scalars, structs of scalars, at most one Varbit
	Struct             // Fields; a tuple is a struct whose fields are named 0, 1, ...
	Union              // Fields, all headers; acts as a Struct, as explicit statements keep at most one valid
	Stack              // Size values of Elem, and a next index

	// The other kinds exist only during checking and never appear in a Program.
	integer
	text
	void
	matchKind
	list    // list<T>
	object  // an extern, parser, control or package
	literal // a value in braces, ... or _, whose type the context gives
)

// Type is the type of a variable or expression. Equal types need not be the same pointer.
type Type struct {
	Kind Kind
	// Name is the declared name, if there is one.
	Name string
	// Width is the size in bits of a scalar (never zero in a Program) and the greatest size of a Varbit.
	Width int
	// Signed marks Bits that are two's complement.
	Signed bool
	// Members names the values of an Error or Enum. Indices compare only within one Program.
	Members []string
	// Fields of a Header, Struct or Union, in wire order. Fields of zero width are left out.
	Fields []Field
	// Elem and Size describe a Stack. Elem is a Header or a Union, or any type for a plain array.
	Elem *Type
	Size int

	declared []Field             // Fields, with those of zero width
	slots    map[string]slot     // by field name
	base     *Type               // what a serializable enum or a `type` stands for
	values   map[string]*big.Int // members of an enum
	origin   *declaration        // identity of a named type
	args     []*Type             // type arguments
	tuple    bool
	parts    int // how many scalars, flags and aggregates a value is made of
	bits     int // their total width
	depth    int
}

// Field is a member of a Header, Struct or Union.
type Field struct {
	Name string
	Type *Type

	inexact bool // has a @match other than exact
}

// slot is where a field lies in Type.declared and in Type.Fields.
type slot struct{ declared, stored int }

// IsScalar reports whether a value of t is one bit vector.
func (t *Type) IsScalar() bool { return t.Kind <= Enum }

// FixedWidth is the number of bits that t takes in a packet, counting a Varbit as empty.
func (t *Type) FixedWidth() int {
	switch t.Kind {
	case Varbit:
		return 0
	case Stack:
		return t.Size * t.Elem.FixedWidth()
	}
	width := t.Width
	for _, f := range t.Fields {
		width += f.Type.FixedWidth()
	}
	return width
}

// String writes t as in P4.
func (t *Type) String() string {
	switch {
	case t.tuple:
		return "tuple" + angled(fieldTypes(t.declared))
	case t.Name != "" && len(t.args) > 0:
		return t.Name + angled(t.args)
	case t.Name != "":
		return t.Name
	case t.Kind == Stack:
		return fmt.Sprintf("%s[%d]", t.Elem, t.Size)
	case t.Kind == Varbit:
		return fmt.Sprintf("varbit<%d>", t.Width)
	case t.Kind == Bits && t.Signed:
		return fmt.Sprintf("int<%d>", t.Width)
	case t.Kind == Bits:
		return fmt.Sprintf("bit<%d>", t.Width)
	}
	return "struct"
}

func angled(types []*Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return "<" + strings.Join(names, ", ") + ">"
}

func fieldTypes(fields []Field) []*Type {
	types := make([]*Type, len(fields))
	for i, f := range fields {
		types[i] = f.Type
	}
	return types
}

// enumWidth is the width of errors and of enums that do not state one.
const enumWidth = 32

var (
	boolType      = &Type{Kind: Bool, Name: "bool", Width: 1, parts: 1, bits: 1}
	integerType   = &Type{Kind: integer, Name: "int"}
	textType      = &Type{Kind: text, Name: "string"}
	voidType      = &Type{Kind: void, Name: "void"}
	matchKindType = &Type{Kind: matchKind, Name: "match_kind"}
	bit8          = bitsType(8, false)
	bit16         = bitsType(16, false)
	bit32         = bitsType(32, false)

	// Each form of literal has its own type, which is compared by pointer.
	listLiteral    = &Type{Kind: literal, Name: "{ values }"}
	structLiteral  = &Type{Kind: literal, Name: "{ name = value }"}
	defaultLiteral = &Type{Kind: literal, Name: "..."}
	invalidLiteral = &Type{Kind: literal, Name: "{#}"}
	dontCare       = &Type{Kind: literal, Name: "_"}
)

func bitsType(width int, signed bool) *Type {
	return &Type{Kind: Bits, Width: width, Signed: signed, parts: 1, bits: width}
}

// withFields completes t, a Header, Struct or Union.
func withFields(t *Type, fields []Field) *Type {
	t.declared, t.parts = fields, 1
	t.slots = make(map[string]slot, len(fields))
	for i, f := range fields {
		place := slot{declared: i, stored: -1}
		if !f.Type.isEmpty() {
			place.stored = len(t.Fields)
			t.Fields = append(t.Fields, f)
		}
		t.slots[f.Name] = place
		t.parts += f.Type.parts
		t.bits += f.Type.bits
		t.depth = max(t.depth, f.Type.depth+1)
	}
	return t
}

func tupleType(elems []*Type) *Type {
	fields := make([]Field, len(elems))
	for i, elem := range elems {
		fields[i] = Field{Name: strconv.Itoa(i), Type: elem}
	}
	return withFields(&Type{Kind: Struct, tuple: true}, fields)
}

func stackType(elem *Type, size int) *Type {
	return &Type{
		Kind: Stack, Elem: elem, Size: size,
		parts: 1 + size*elem.parts, bits: size * elem.bits, depth: elem.depth + 1,
	}
}

// isEmpty reports whether t is bit<0>, or an array of it. Such a value has no storage.
func (t *Type) isEmpty() bool {
	return t.Kind == Bits && t.Width == 0 || t.Kind == Stack && t.Elem.isEmpty()
}

// isData reports whether a variable can have type t.
func (t *Type) isData() bool { return t.Kind <= Stack }

func (t *Type) isAggregate() bool { return t.Kind >= Header && t.Kind <= Stack }

// isPlainBits reports whether t is bit<W> or int<W> itself.
func (t *Type) isPlainBits() bool { return t.Kind == Bits && t.base == nil }

func (t *Type) isSerializableEnum() bool { return t.base != nil && t.values != nil }

// arity is the number of declared fields or elements of an aggregate, and child the type of one.
func (t *Type) arity() int { return len(t.declared) + t.Size }

func (t *Type) child(i int) *Type {
	if t.Kind == Stack {
		return t.Elem
	}
	return t.declared[i].Type
}

// contains reports whether t or any type within it passes test.
func (t *Type) contains(test func(*Type) bool) bool {
	if test(t) {
		return true
	}
	if t.Kind == Stack {
		return t.Elem.contains(test)
	}
	return slices.ContainsFunc(t.declared, func(f Field) bool { return f.Type.contains(test) })
}

func (t *Type) containsKind(kind Kind) bool {
	return t.contains(func(part *Type) bool { return part.Kind == kind })
}

// identical reports whether a and b are the same type: by declaration if they have one, else by structure.
func identical(a, b *Type) bool {
	switch {
	case a == b:
		return true
	case a.Kind != b.Kind || a.origin != b.origin || a.Kind == literal:
		return false
	case a.origin != nil || a.Kind == list:
		return slices.EqualFunc(a.args, b.args, identical)
	case a.Kind == Stack:
		return a.Size == b.Size && identical(a.Elem, b.Elem)
	}
	return a.Width == b.Width && a.Signed == b.Signed && a.tuple == b.tuple &&
		slices.EqualFunc(a.declared, b.declared, func(x, y Field) bool {
			return x.Name == y.Name && identical(x.Type, y.Type)
		})
}
