package object

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
)

// RelocationKind says what a CO-RE relocation asks about the running kernel. The numbers are those of
// enum bpf_core_relo_kind.
type RelocationKind uint32

const (
	FieldOffset RelocationKind = iota // in bytes
	FieldSize                         // in bytes; for a bitfield, those of the load that holds it
	FieldExists
	FieldSigned
	FieldLeftShift  // what brings a loaded bitfield to the top of 64 bits
	FieldRightShift // and what brings it down again
	LocalTypeID
	KernelTypeID
	TypeExists
	TypeSize
	EnumeratorExists
	EnumeratorValue
	TypeMatches
)

var relocationNames = []string{
	"offset", "size", "existence", "sign", "left shift", "right shift", "local ID", "kernel ID",
	"existence as a type", "size as a type", "existence as an enumerator", "value", "match",
}

func (k RelocationKind) String() string {
	if k > TypeMatches {
		return fmt.Sprintf("relocation %d", uint32(k))
	}
	return relocationNames[k]
}

func (k RelocationKind) isAboutField() bool { return k <= FieldRightShift }

// Relocation is a number in an instruction that the loader replaces with the running kernel's (CO-RE).
type Relocation struct {
	Kind RelocationKind
	// Type names the root type, without its ___flavour.
	Type string
	// Path is the member as C writes it, without anonymous levels: saddr.in6_u.u6_addr32[1]. It begins
	// with an index if the root is an element of an array. For an enum it is the enumerator.
	Path string
	// Field is where the file takes the member to be. It is zero unless the relocation is about one.
	Field
	// Assumed is the number that the instruction has in the file.
	Assumed int64
	// Settled says that every kernel gives the same number, which is Value. That takes a fixed layout
	// with such a member, of the size that the file declares. Value is Assumed unless the file's layout
	// is not the true one, or the compiler and libbpf load a bitfield differently.
	Settled bool
	Value   int64

	// identity is empty if the answer depends on more of the file's types than their names.
	identity string
}

// Field is the place of a member in its root type.
type Field struct {
	// Offset and Size count bytes. For a bitfield they describe the load that holds it.
	Offset, Size int
	// Shift is the place of a bitfield's lowest bit in that load, and Width counts its bits. Both are
	// zero for other members.
	Shift, Width int
}

func (r *Relocation) String() string {
	subject := r.Type
	if r.Path != "" {
		subject = strings.Replace(r.Type+"."+r.Path, ".[", "[", 1)
	}
	return fmt.Sprintf("the %s of %s", r.Kind, subject)
}

// Identity is the same for two relocations only if each kernel gives them the same number, whichever
// objects they are in. There is none for LocalTypeID, TypeMatches and types without a name.
//
// A loader also resizes a load or store whose member has another size in the kernel. It does so alike
// for relocations of one identity.
func (r *Relocation) Identity() (identity string, ok bool) { return r.identity, r.identity != "" }

// Resolved gives the instruction as every kernel runs it. There is none if it has a relocation that is
// not settled.
func (ins Instruction) Resolved() (resolved asm.Instruction, ok bool) {
	resolved = ins.Instruction
	switch {
	case ins.Relocation == nil:
	case !ins.Relocation.Settled:
		return resolved, false
	case isAccess(resolved):
		resolved.Offset = int16(ins.Relocation.Value)
	default:
		resolved.Constant = ins.Relocation.Value
	}
	return resolved, true
}

// isAccess tells the instructions whose offset a loader replaces from those whose constant it does.
func isAccess(ins asm.Instruction) bool {
	return ins.OpCode.Class() == asm.LdXClass || ins.OpCode.Class().IsStore()
}

// flavour is libbpf's rule: the last three underscores that stand between other characters.
var flavour = regexp.MustCompile(`^(.*[^_])___[^_]`)

func withoutFlavour(name string) string {
	if match := flavour.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return name
}

// describe reads a relocation of an instruction.
func (r *rawBTF) describe(record coreRecord, ins asm.Instruction) (*Relocation, error) {
	root, err := r.TypeByID(record.root)
	if err != nil {
		return nil, err
	}
	var indices []int
	for _, text := range strings.Split(record.access, ":") {
		index, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, err
		}
		indices = append(indices, int(index))
	}
	relocation := &Relocation{Kind: record.kind, Type: withoutFlavour(root.TypeName()), Assumed: ins.Constant}
	if isAccess(ins) {
		relocation.Assumed = int64(ins.Offset)
	} else if !ins.OpCode.IsDWordLoad() && (!ins.OpCode.Class().IsALU() || ins.OpCode.Source() != asm.ImmSource) {
		return nil, errors.New("the instruction has no number to replace")
	}

	// A loader looks for a type of the root's sort and name, and then for a subject of a like shape.
	subject := root
	var route []step
	switch kind := record.kind; {
	case kind > TypeMatches:
		return nil, fmt.Errorf("%s is of no known kind", kind)
	case kind.isAboutField():
		var member btf.Member
		route, member, err = follow(root, indices)
		if err != nil {
			return nil, err
		}
		subject, relocation.Path = member.Type, pathOf(route)
		relocation.Field, err = fieldOf(member)
		if err != nil {
			return nil, err
		}
	case kind == EnumeratorExists, kind == EnumeratorValue:
		enum, isEnum := btf.As[*btf.Enum](root)
		if !isEnum || indices[0] >= len(enum.Values) {
			return nil, errors.New("it names no enumerator")
		}
		relocation.Path = withoutFlavour(enum.Values[indices[0]].Name)
	}
	if relocation.Type != "" && record.kind != LocalTypeID && record.kind != TypeMatches {
		relocation.identity = fmt.Sprintf("%s, %T, as %s of %d bytes and %d bits",
			relocation, root, shapeOf(subject, 0), relocation.Size, relocation.Width)
	}
	if stated, checked := relocation.stated(root); checked && stated != relocation.Assumed {
		return nil, fmt.Errorf("the instruction has %d for %s, and BTF %d", relocation.Assumed, relocation, stated)
	}
	if record.kind == LocalTypeID {
		// This is the type's number in the file's own BTF.
		relocation.Settled, relocation.Value = true, int64(record.root)
	}
	switch root.(type) {
	case *btf.Struct:
		relocation.settle(route, subject)
	case *btf.Typedef:
		relocation.settleInteger(root)
	}
	return relocation, nil
}

// stated gives the number by the file's own types, where a loader insists that the instruction has it.
func (r *Relocation) stated(root btf.Type) (number int64, checked bool) {
	switch r.Kind {
	case FieldOffset:
		return int64(r.Offset), r.Width == 0
	case FieldSize:
		return int64(r.Size), r.Width == 0
	case TypeSize:
		size, err := btf.Sizeof(root)
		return int64(size), err == nil
	case FieldExists, TypeExists, EnumeratorExists, TypeMatches:
		return 1, true
	default:
		return 0, false
	}
}

// sizedInteger matches the kernel's names for integers of a stated width, such as __be16 and u32.
var sizedInteger = regexp.MustCompile(`^(?:__[us]|__[bl]e|[us])(8|16|32|64)$`)

func (r *Relocation) settleInteger(root btf.Type) {
	match := sizedInteger.FindStringSubmatch(r.Type)
	if match == nil || r.Kind != TypeSize || !isLike(root, u8) {
		return
	}
	width, _ := strconv.Atoi(match[1])
	r.Settled, r.Value = true, int64(width/8)
}

// shapeOf says all that a loader compares when it asks whether the kernel's type will do for the file's.
func shapeOf(typ btf.Type, depth int) string {
	// libbpf gives up at this depth too. The bounds on prototypes keep a cycle of them from fanning out;
	// the kernel has none that passes them.
	const deepest, deepestPrototype, mostParameters = 32, 4, 20
	if depth > deepest {
		return "…"
	}
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Int:
		return "integer"
	case *btf.Enum:
		return "enum " + withoutFlavour(typ.Name)
	case *btf.Fwd:
		return "declaration of " + withoutFlavour(typ.Name)
	case *btf.Array:
		return "array of " + shapeOf(typ.Type, depth+1)
	case *btf.Pointer:
		return "pointer to " + shapeOf(typ.Target, depth+1)
	case *btf.FuncProto:
		deeper := depth + deepest/deepestPrototype
		shapes := []string{shapeOf(typ.Return, deeper)}
		for _, parameter := range typ.Params[:min(len(typ.Params), mostParameters)] {
			shapes = append(shapes, shapeOf(parameter.Type, deeper))
		}
		return "function(" + strings.Join(shapes, ", ") + ")"
	default:
		return fmt.Sprintf("%T", typ)
	}
}

// settle looks for the answer in the true layout, if the root has one.
func (r *Relocation) settle(route []step, subject btf.Type) {
	layout, fixed := fixedLayouts[r.Type]
	if !fixed {
		return
	}
	if r.Kind == TypeSize {
		if !layout.grows {
			r.Settled, r.Value = true, int64(layout.Size)
		}
		return
	}
	// Whether a member exists is left open: contexts grow, and a kernel's BTF may lack a header.
	if !r.Kind.isAboutField() || r.Kind == FieldExists {
		return
	}
	member, found := layout.find(route)
	if !found || !isLike(subject, member.Type) {
		return
	}
	truth, err := fieldOf(member)
	// A loader resizes the access to a member of another size, and the table leaves that to it.
	sameSize := truth.Width == r.Width && (truth.Width > 0 || truth.Size == r.Size)
	if err != nil || !sameSize || truth.Offset > math.MaxInt16 {
		return
	}
	width := cmp.Or(truth.Width, 8*truth.Size)
	signed := 0
	if member.Type == s32 {
		signed = 1
	}
	answers := map[RelocationKind]int{
		FieldOffset:     truth.Offset,
		FieldSize:       truth.Size,
		FieldSigned:     signed,
		FieldLeftShift:  64 - truth.Shift - width,
		FieldRightShift: 64 - width,
	}
	r.Settled, r.Value = true, int64(answers[r.Kind])
}

// isLike reports whether a loader takes the true type of a member for the declared one.
func isLike(declared, truth btf.Type) bool {
	switch truth := truth.(type) {
	case *btf.Int:
		_, isInteger := btf.As[*btf.Int](declared)
		return isInteger
	case *btf.Pointer:
		_, isPointer := btf.As[*btf.Pointer](declared)
		return isPointer
	case *btf.Array:
		array, isArray := btf.As[*btf.Array](declared)
		return isArray && isLike(array.Type, truth.Type)
	default:
		return membersOf(declared) != nil
	}
}
