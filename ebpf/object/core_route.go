package object

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/cilium/ebpf/btf"
)

// step leads to a member by its name, or to an element by its index if the name is empty.
type step struct {
	name  string
	index int
}

// follow turns the indices of a relocation into names. The first index counts whole roots, as in
// p[1].x, and is always the first step. The member's Offset counts from the start of root 0.
func follow(root btf.Type, indices []int) ([]step, btf.Member, error) {
	at := btf.Member{Type: &btf.Array{Type: root}}
	var route []step
	for _, index := range indices {
		members := membersOf(at.Type)
		array, isArray := btf.As[*btf.Array](at.Type)
		switch {
		case isArray:
			element, err := elementOf(array, index, at.Offset)
			if err != nil {
				return nil, at, err
			}
			at, route = element, append(route, step{index: index})
		case index < len(members):
			member := members[index]
			member.Offset += at.Offset
			at = member
			if member.Name != "" {
				route = append(route, step{name: member.Name})
			}
		default:
			return nil, at, errors.New("it names no member")
		}
	}
	return route, at, nil
}

func elementOf(array *btf.Array, index int, base btf.Bits) (btf.Member, error) {
	size, err := btf.Sizeof(array.Type)
	if err != nil {
		return btf.Member{}, err
	}
	if size > 0 && index > int(math.MaxUint32-base)/8/size {
		return btf.Member{}, errors.New("its index is too large")
	}
	return btf.Member{Type: array.Type, Offset: base + btf.Bits(8*index*size)}, nil
}

// membersOf is empty unless a type is a struct or a union.
func membersOf(typ btf.Type) []btf.Member {
	switch typ := btf.UnderlyingType(typ).(type) {
	case *btf.Struct:
		return typ.Members
	case *btf.Union:
		return typ.Members
	default:
		return nil
	}
}

func pathOf(route []step) string {
	var path strings.Builder
	for i, step := range route {
		switch {
		case step.name != "":
			path.WriteString("." + step.name)
		case i > 0 || step.index > 0:
			fmt.Fprintf(&path, "[%d]", step.index)
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}

// fieldOf places a member as libbpf does. A bitfield is loaded with the size of its type, aligned, and
// the size doubles until the load holds all of it.
func fieldOf(member btf.Member) (Field, error) {
	size, err := btf.Sizeof(member.Type)
	if err != nil {
		return Field{}, err
	}
	first, width := int(member.Offset), int(member.BitfieldSize)
	if width == 0 {
		return Field{Offset: first / 8, Size: size}, nil
	}
	for ; size > 0 && size <= 8; size *= 2 {
		offset := first / 8 / size * size
		if shift := first - 8*offset; shift+width <= 8*size {
			return Field{Offset: offset, Size: size, Shift: shift, Width: width}, nil
		}
	}
	return Field{}, errors.New("no load holds its bitfield")
}
