package interp

import (
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// place is where a types.Ref lies: from bit low of the cell at address().
type place struct {
	base    int
	indexed func() int // what run-time indices add to base, or nil
	low     int
}

func (p place) address() int {
	if p.indexed == nil {
		return p.base
	}
	return p.base + p.indexed()
}

func (p place) plus(o offset) place {
	p.base += o.cells + (p.low+o.low)/64
	p.low = (p.low + o.low) % 64
	return p
}

func (m *Interpreter) place(ref types.Ref) place {
	switch ref := ref.(type) {
	case *types.VarRef:
		return place{base: m.vars[ref.Var.Index]}
	case *types.FieldRef:
		return m.place(ref.X).plus(m.shapeOf(ref.X.Type()).fields[ref.Index])
	case *types.SliceRef:
		return m.place(ref.X).plus(offset{low: ref.Lo})
	case *types.NextIndex:
		return m.place(ref.Stack)
	case *types.IndexRef:
		return m.element(ref)
	}
	panic(unknownNode(ref))
}

func (m *Interpreter) element(ref *types.IndexRef) place {
	stack, size := m.place(ref.X), uint64(ref.X.Type().Size)
	stride := m.shapeOf(ref.Type()).size
	if c, ok := ref.Index.(*types.Const); ok && c.Value.IsUint64() && c.Value.Uint64() < size {
		stack.base += 1 + int(c.Value.Uint64())*stride
		return stack
	}
	index := m.operand(ref.Index)
	return place{base: 1, indexed: func() int {
		at, i := stack.address(), index.direct()
		if !index.isDirect() {
			i = index.tree()
		}
		if i >= size {
			// The type checker rules this out. Say so, rather than touch a neighbouring variable.
			m.fault = diag.Limitf(ref.Pos(), "internal error: index %d is not guarded against a stack of %d", i, size)
			i = 0
		}
		return at + int(i)*stride
	}}
}
