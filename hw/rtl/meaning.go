package rtl

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// translator gives the nodes of a netlist as terms. It makes only the bits that are asked for, so a byte
// that is picked from a wide bus is a choice among bytes, and what no output depends on is never made.
type translator struct {
	terms *term.Builder
	wide  term.WideBuilder
	// leaf gives the value of an input or a state.
	leaf   func(*node) term.Wide
	parts  map[part]*term.Term
	wholes map[*node]term.Wide
}

type part struct {
	of         *node
	low, width int
}

func newTranslator(b *term.Builder, leaf func(*node) term.Wide) *translator {
	return &translator{b, b.Wide(), leaf, map[part]*term.Term{}, map[*node]term.Wide{}}
}

func (t *translator) value(n *node) term.Wide {
	return term.MakeWide(n.width, func(low, width int) *term.Term { return t.bits(n, low, width) })
}

// bits gives up to 64 bits of a node.
func (t *translator) bits(n *node, low, width int) *term.Term {
	key := part{n, low, width}
	if t.parts[key] == nil {
		t.parts[key] = t.makeBits(n, low, width)
	}
	return t.parts[key]
}

func (t *translator) makeBits(n *node, low, width int) *term.Term {
	b := t.terms
	arg := func(i int) *term.Term { return t.bits(n.args[i], low, width) }
	switch n.op {
	case "slice":
		return t.bits(n.args[0], n.low+low, width)
	case "concat":
		return t.joinedBits(low, width, n.args[1], func(low, width int) *term.Term {
			return t.bits(n.args[0], low, width)
		})
	case "uext":
		return t.joinedBits(low, width, n.args[0], func(_, width int) *term.Term { return b.Const(0, width) })
	case "sext":
		return t.joinedBits(low, width, n.args[0], func(_, width int) *term.Term {
			return t.wide.Repeat(t.bits(n.args[0], n.args[0].width-1, 1), width)[0]
		})
	case "ite":
		condition := t.bits(n.args[0], 0, 1)
		if condition.IsConst() {
			return arg(2 - int(condition.Value))
		}
		return b.Ite(condition, arg(1), arg(2))
	case "not":
		return b.Not(arg(0))
	case "and":
		return b.And(arg(0), arg(1))
	case "nand":
		return b.Not(b.And(arg(0), arg(1)))
	case "or":
		return b.Or(arg(0), arg(1))
	case "nor":
		return b.Not(b.Or(arg(0), arg(1)))
	case "xor":
		return b.Xor(arg(0), arg(1))
	case "xnor", "iff":
		return b.Not(b.Xor(arg(0), arg(1)))
	case "implies":
		return b.Or(b.Not(arg(0)), arg(1))
	}
	if t.wholes[n] == nil {
		t.wholes[n] = t.whole(n)
	}
	return t.wide.Bits(t.wholes[n], low, width)
}

// joinedBits is bits for a node whose low end is lower. upper gives the bits above that, counted from 0.
func (t *translator) joinedBits(low, width int, lower *node, upper func(low, width int) *term.Term) *term.Term {
	below := lower.width - low
	switch {
	case below <= 0:
		return upper(-below, width)
	case below >= width:
		return t.bits(lower, low, width)
	default:
		return t.terms.Concat(upper(0, width-below), t.bits(lower, low, below))
	}
}

// whole gives a node whose bits cannot be made apart.
func (t *translator) whole(n *node) term.Wide {
	switch n.op {
	case "input", "state":
		return t.leaf(n)
	case "const":
		return t.wide.Const(n.value, n.width)
	}
	w, x := t.wide, t.value(n.args[0])
	if len(n.args) == 1 {
		return t.unary(n.op, x)
	}
	y := t.value(n.args[1])
	if slices.Contains(relationOps, n.op) {
		return term.Wide{t.relation(n.op, x, y)}
	}
	switch n.op {
	case "add":
		return w.Add(x, y)
	case "sub":
		return w.Sub(x, y)
	case "mul":
		return w.Mul(x, y)
	case "sll":
		return w.Shl(x, y)
	case "srl", "sra":
		return w.Shr(x, y, n.op == "sra")
	default:
		// New has refused a division of more than one limb.
		return term.Wide{t.division(n.op, x[0], y[0])}
	}
}

func (t *translator) unary(op string, x term.Wide) term.Wide {
	b, w, width := t.terms, t.wide, x.Width()
	switch op {
	case "inc":
		return w.Sub(x, w.Ones(width))
	case "dec":
		return w.Add(x, w.Ones(width))
	case "neg":
		return w.Sub(w.Zeros(width), x)
	case "redand":
		return term.Wide{w.Eq(x, w.Ones(width))}
	case "redor":
		return term.Wide{b.Not(w.IsZero(x))}
	}
	parity := b.Bool(false)
	for bit := range width {
		parity = b.Xor(parity, w.Bits(x, bit, 1))
	}
	return term.Wide{parity}
}

func (t *translator) relation(op string, x, y term.Wide) *term.Term {
	b, w, signed := t.terms, t.wide, op[0] == 's'
	switch op {
	case "eq":
		return w.Eq(x, y)
	case "neq":
		return b.Not(w.Eq(x, y))
	case "ulte", "slte":
		return w.Le(x, y, signed)
	case "ugte", "sgte":
		return w.Le(y, x, signed)
	case "ugt", "sgt":
		return b.Not(w.Le(x, y, signed))
	default:
		return b.Not(w.Le(y, x, signed))
	}
}

// division follows SMT-LIB, which defines the signed forms by the unsigned ones on magnitudes.
func (t *translator) division(op string, x, y *term.Term) *term.Term {
	b := t.terms
	switch op {
	case "udiv":
		return b.UDiv(x, y)
	case "urem":
		return b.URem(x, y)
	}
	negateIf := func(condition, value *term.Term) *term.Term { return b.Ite(condition, b.Neg(value), value) }
	signX, signY := b.Slice(x, x.Width-1, 1), b.Slice(y, y.Width-1, 1)
	differ := b.Xor(signX, signY)
	if op == "sdiv" {
		return negateIf(differ, b.UDiv(negateIf(signX, x), negateIf(signY, y)))
	}
	remainder := negateIf(signX, b.URem(negateIf(signX, x), negateIf(signY, y)))
	if op == "srem" {
		return remainder
	}
	return b.Ite(b.And(differ, b.Ne(remainder, b.Const(0, x.Width))), b.Add(remainder, y), remainder)
}
