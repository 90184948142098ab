package interp

import (
	"github.com/parsegate/parsegate/p4/types"
)

// field is some neighbouring bits of one cell, known before the run.
type field struct {
	cell *cell
	mask uint64 // the bits, where they lie
	low  uint8
}

func (f *field) read() uint64 { return f.cell.value & f.mask >> (f.low & 63) }

func (f *field) write(value uint64) { f.cell.merge(value<<(f.low&63), f.mask) }

// fieldAt gives width bits from bit low of p, unless they span cells or an index decides where they lie.
func (m *Interpreter) fieldAt(p place, low, width int) (f field, ok bool) {
	p = p.plus(offset{low: low})
	if p.indexed != nil || p.low+width > 64 {
		return field{}, false
	}
	return field{cell: &m.cells[p.base], mask: ones(width) << p.low, low: uint8(p.low)}, true
}

// operand is an expression of up to 64 bits. Nearly all that parsers compute is one field times a
// constant plus a constant, as in (bit<32>)hdr.ihl * 32 - 160, and that needs no call. Any other
// expression, and any read of an unset bit, is left to the tree.
type operand struct {
	field
	times, plus uint64
	wrap        uint64 // the bits of the result
	tree        narrow
}

// neverSet is the cell of operands that read no cell. Nothing writes it.
var neverSet = cell{unset: ones(64)}

func constant(value uint64) operand {
	return operand{field: field{cell: &neverSet}, plus: value, wrap: ones(64)}
}

// opaque is always left to its tree.
func opaque(tree narrow) operand { return operand{field: field{cell: &neverSet, mask: 1}, tree: tree} }

// isConstant reports whether the value is plus.
func (x *operand) isConstant() bool { return x.mask == 0 }

// isDirect reports whether direct gives the value now. If not, the tree does.
func (x *operand) isDirect() bool { return x.cell.unset&x.mask == 0 }

func (x *operand) direct() uint64 { return (x.read()*x.times + x.plus) & x.wrap }

func (x operand) scaled(factor uint64) operand {
	x.times *= factor
	x.plus *= factor
	return x
}

func (x operand) added(addend uint64) operand {
	x.plus += addend
	return x
}

// operand translates e. One that is wide must be unsigned, and saturates at 64 bits.
func (m *Interpreter) operand(e types.Expr) operand {
	if !isNarrow(e) {
		return opaque(m.count(e))
	}
	x, ok := m.linear(e)
	if !ok {
		return opaque(m.narrow(e))
	}
	x.wrap, x.tree = ones(e.Type().Width), m.narrow(e)
	x.plus &= x.wrap
	return x
}

// linear gives an operand that equals the narrow e but for the bits above e's width. These operators
// never carry downwards, so those bits can be cut off once, at the end.
func (m *Interpreter) linear(e types.Expr) (x operand, ok bool) {
	binary, y, ok := withConstant(e)
	if !ok || binary.Op == types.Concat {
		return m.bitsOf(e, 0, e.Type().Width)
	}
	x, ok = m.linear(binary.X)
	switch binary.Op {
	case types.Add:
		return x.added(y), ok
	case types.Sub:
		return x.added(-y), ok
	case types.Mul:
		return x.scaled(y), ok
	case types.Shl:
		return x.scaled(1 << y), ok
	}
	return operand{}, false
}

// withConstant recognises an operator on narrow values of which the right one is a constant.
func withConstant(e types.Expr) (binary *types.Binary, y uint64, ok bool) {
	binary, ok = e.(*types.Binary)
	if !ok || !isNarrow(binary.X) || !isNarrow(binary.Y) {
		return nil, 0, false
	}
	right, ok := binary.Y.(*types.Const)
	if !ok {
		return nil, 0, false
	}
	return binary, right.Value.Uint64(), true
}

// bitsOf gives exactly width bits of e from bit low, if they are one field among constants. It
// looks through nothing that drops bits: a read of an unset bit counts even if the bit is not used.
func (m *Interpreter) bitsOf(e types.Expr, low, width int) (x operand, ok bool) {
	x = operand{times: 1, wrap: ones(64)}
	switch e := e.(type) {
	case *types.Const:
		bits := wordOf(e.Value, low/64)>>(low%64) | wordOf(e.Value, low/64+1)<<(64-low%64)
		return constant(bits & ones(width)), true
	case types.Ref:
		x.field, ok = m.fieldAt(m.place(e), low, width)
	case *types.IsValid:
		x.field, ok = m.fieldAt(m.place(e.Header), 0, 1)
	case *types.Cast:
		from := e.X.Type()
		switch {
		case from.Width > e.Type().Width || from.Signed:
		case low >= from.Width:
			return constant(0), true
		default:
			return m.bitsOf(e.X, low, min(width, from.Width-low))
		}
	case *types.Binary:
		if e.Op == types.Concat {
			return m.bitsOfConcat(e, low, width)
		}
	}
	return x, ok
}

func (m *Interpreter) bitsOfConcat(e *types.Binary, low, width int) (x operand, ok bool) {
	inY := e.Y.Type().Width - low
	switch {
	case inY <= 0:
		return m.bitsOf(e.X, -inY, width)
	case inY >= width:
		return m.bitsOf(e.Y, low, width)
	}
	upper, upperOK := m.bitsOf(e.X, 0, width-inY)
	lower, lowerOK := m.bitsOf(e.Y, low, inY)
	upper = upper.scaled(1 << inY)
	if upper.isConstant() {
		return lower.added(upper.plus), upperOK && lowerOK
	}
	return upper.added(lower.plus), upperOK && lowerOK && lower.isConstant()
}

// branch goes to yes if the Bool e is true, and else to no.
func (m *Interpreter) branch(e types.Expr, yes, no *instruction) *instruction {
	switch e := e.(type) {
	case *types.Const:
		if e.Value.Sign() != 0 {
			return yes
		}
		return no
	case *types.Cond:
		return m.branch(e.If, m.branch(e.Then, yes, no), m.branch(e.Else, yes, no))
	}
	if binary, y, ok := withConstant(e); ok && !binary.X.Type().Signed {
		switch binary.Op {
		case types.Eq:
			return within(m.operand(binary.X), y, y, yes, no)
		case types.Ne:
			return within(m.operand(binary.X), y, y, no, yes)
		case types.Le:
			return within(m.operand(binary.X), 0, y, yes, no)
		case types.Gt:
			return within(m.operand(binary.X), 0, y, no, yes)
		case types.Ge:
			return within(m.operand(binary.X), y, ones(64), yes, no)
		case types.Lt:
			return within(m.operand(binary.X), y, ones(64), no, yes)
		}
	}
	return within(m.operand(e), 0, 0, no, yes)
}
