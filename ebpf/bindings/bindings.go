// Package bindings writes the declarations with which C and Go programs read a compiled object's record.
package bindings

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
)

// records are the struct that an object fills, and the same as a deployed variant has it.
type records struct {
	// deployed is nil if an export has the name of its flag, which deploy refuses.
	built, deployed *btf.Struct
}

func recordsOf(o *object.Object) (records, error) {
	var built *btf.Struct
	if spec := o.Maps[object.RecordMap]; spec != nil && o.Build != nil && o.Build.Variant == nil {
		built, _ = spec.Value.(*btf.Struct)
	}
	if record := o.RecordType(); record != nil {
		return records{built: record}, nil
	}
	if built == nil {
		return records{}, fmt.Errorf("%s has no record to declare; export something", o.Name)
	}
	if slices.ContainsFunc(built.Members, func(m btf.Member) bool { return m.Name == object.AcceptedMember }) {
		return records{built: built}, nil
	}
	flag := btf.Member{Name: object.AcceptedMember, Type: &btf.Int{Size: 1}, Offset: btf.Bits(8 * built.Size)}
	deployed := &btf.Struct{
		Size:    uint32(object.DeployedSize(int(built.Size))),
		Members: append(slices.Clone(built.Members), flag),
	}
	return records{built, deployed}, nil
}

// field is a member of a struct or, if it has no name, padding.
type field struct {
	name string
	typ  btf.Type
}

// fields spells out the padding, so that every compiler and encoding/binary agree on the layout.
// names has one for each member.
func fields(s *btf.Struct, names []string) (all []field) {
	next := 0
	padTo := func(offset int) {
		if offset > next {
			all = append(all, field{typ: &btf.Array{Type: &btf.Int{Size: 1}, Nelems: uint32(offset - next)}})
		}
	}
	for i, member := range s.Members {
		offset := int(member.Offset.Bytes())
		size, _ := btf.Sizeof(member.Type) // the compiler's types all have a size
		padTo(offset)
		all = append(all, field{names[i], member.Type})
		next = offset + size
	}
	padTo(int(s.Size))
	return all
}

const layoutNote = `Integers are in host order. Fields of over 64 bits are bytes in wire order.`

func signOf(typ *btf.Int, signed, unsigned string) string {
	if typ.Encoding == btf.Signed {
		return signed
	}
	return unsigned
}
