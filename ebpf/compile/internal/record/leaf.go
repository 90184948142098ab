package record

import (
	"fmt"
	"math/bits"

	"github.com/cilium/ebpf/btf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// leaf is a member with no members of its own.
type leaf struct {
	path   string
	signed bool
	// pieces are its bytes in order of address, each piece little-endian. One piece is an integer.
	pieces []*term.Term
}

// leaves gives the members that hold an output.
func leaves(b *term.Builder, output ir.Output) []leaf {
	switch output.Kind {
	case ir.Validity:
		flag := b.ZeroExtend(output.Value[0], 8)
		return []leaf{{path: output.Path + "." + object.ValidMember, pieces: []*term.Term{flag}}}
	case ir.Varbit:
		return []leaf{
			{path: output.Path + "." + object.VarbitOffset, pieces: []*term.Term{b.Resize(output.Value[0], 32)}},
			{path: output.Path + "." + object.VarbitLength, pieces: []*term.Term{b.Resize(output.Value[1], 32)}},
		}
	default:
	}
	l := leaf{path: output.Path, signed: output.Kind == ir.Signed}
	extend := b.ZeroExtend
	if l.signed {
		extend = b.SignExtend
	}
	for _, limb := range output.Value {
		if len(output.Value) == 1 {
			// Up to 64 bits it is the smallest C integer that holds it.
			width := max(8, 1<<bits.Len(uint(limb.Width-1)))
			l.pieces = append(l.pieces, extend(limb, width))
		} else {
			// Beyond that it is bytes in wire order.
			l.pieces = append(l.pieces, b.SwapBytes(extend(limb, roundUp(limb.Width, 8))))
		}
	}
	return []leaf{l}
}

func (l *leaf) layOut(integers map[string]btf.Type) shape {
	s := shape{align: 1}
	for _, piece := range l.pieces {
		s.cells = append(s.cells, Cell{Offset: s.size, Value: piece})
		s.size += piece.Width / 8
	}
	if len(l.pieces) > 1 {
		s.typ = arrayOf(integers, integer(integers, 1, false), s.size)
	} else {
		s.typ, s.align = integer(integers, s.size, l.signed), s.size
	}
	return s
}

func arrayOf(integers map[string]btf.Type, element btf.Type, count int) btf.Type {
	return &btf.Array{Index: integer(integers, 4, false), Type: element, Nelems: uint32(count)}
}

// integer gives the one __u8, __s16 and so on of a record.
func integer(integers map[string]btf.Type, size int, signed bool) btf.Type {
	base := &btf.Int{Name: map[int]string{1: "char", 2: "short", 4: "int", 8: "long long"}[size], Size: uint32(size)}
	name := fmt.Sprintf("__u%d", 8*size)
	if signed {
		name = fmt.Sprintf("__s%d", 8*size)
		base.Name = "signed " + base.Name
		base.Encoding = btf.Signed
	} else {
		base.Name = "unsigned " + base.Name
	}
	if integers[name] == nil {
		integers[name] = &btf.Typedef{Name: name, Type: base}
	}
	return integers[name]
}
