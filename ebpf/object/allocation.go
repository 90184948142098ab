package object

import (
	"fmt"

	"github.com/cilium/ebpf/btf"
)

// DescribeAllocation gives all that the kernel takes from a type of the object's own BTF when it allocates one: the
// size, and the members that it manages. Two objects number the same type differently.
func (o *Object) DescribeAllocation(id btf.TypeID) (description string, ok bool) {
	if o.types == nil {
		return "", false
	}
	typ, err := o.types.TypeByID(id)
	if err != nil {
		return "", false
	}
	size, err := btf.Sizeof(typ)
	return fmt.Sprintf("%d bytes with %v", size, SpecialFields(typ)), err == nil
}
