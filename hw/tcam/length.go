package tcam

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// maxMagnitude keeps every part of a length so far from 64 bits that the terms, which wrap, have the
	// values of the integers.
	maxMagnitude = 1 << 48
	// maxOperands bounds the depth of the functions below.
	maxOperands = 256
)

// expression is a header's length in bits: a field, a number, or an operator with two operands.
type expression struct {
	at          word
	number      int
	left, right *expression
}

// operators are in order of precedence, loosest first.
var operators = [][]string{{"<<", ">>"}, {"+", "-"}, {"*"}}

type expressionReader struct {
	*words
	operands int
}

func readExpression(w *words) *expression { return (&expressionReader{words: w}).read(0) }

func (r *expressionReader) read(level int) *expression {
	if level == len(operators) {
		return r.readOperand()
	}
	left := r.read(level + 1)
	for slices.Contains(operators[level], r.peek().text) {
		operator := r.next()
		left = &expression{at: operator, left: left, right: r.read(level + 1)}
	}
	return left
}

func (r *expressionReader) readOperand() *expression {
	at := r.peek()
	r.operands++
	if r.operands > maxOperands {
		r.fail(at, "the length has more than the limit of %d operands", maxOperands)
	}
	switch {
	case r.take("("):
		inner := r.read(0)
		r.expect(")")
		return inner
	case at.isName():
		return &expression{at: r.next()}
	default:
		return &expression{at: at, number: r.number("a field or a number", 10, maxBits)}
	}
}

func (x *expression) isNumber() bool { return x.left == nil && !x.at.isName() }

// bound gives a limit on the expression's absolute value, and checks that lower can take it.
func (x *expression) bound(h *header) (float64, error) {
	most, err := x.magnitude(h)
	if err == nil && most > maxMagnitude {
		err = x.at.errorf("this part of the length can be too large to mean a count of bits")
	}
	return most, err
}

func (x *expression) magnitude(h *header) (float64, error) {
	if x.isNumber() {
		return float64(x.number), nil
	}
	if x.at.isName() {
		named := findField(h.fields, x.at.text)
		if named == nil {
			return 0, x.at.errorf("%s has no field %s of fixed width", h.name.text, x.at.text)
		}
		return math.Ldexp(1, named.width), nil
	}
	left, err := x.left.bound(h)
	if err != nil {
		return 0, err
	}
	right, err := x.right.bound(h)
	switch {
	case err != nil:
		return 0, err
	case x.at.text == "*":
		return left * right, nil
	case x.at.text == "+", x.at.text == "-":
		return left + right, nil
	case !x.right.isNumber() || x.right.number >= term.MaxWidth:
		return 0, x.right.at.errorf("a shift takes a number below %d", term.MaxWidth)
	case x.at.text == "<<":
		return math.Ldexp(left, x.right.number), nil
	default:
		return left, nil
	}
}

// lower gives the value as a signed 64-bit term.
func (x *expression) lower(b *term.Builder, h *header, read func(*field) *term.Term) *term.Term {
	if x.isNumber() {
		return b.Const(uint64(x.number), term.MaxWidth)
	}
	if x.at.isName() {
		return b.ZeroExtend(read(findField(h.fields, x.at.text)), term.MaxWidth)
	}
	meanings := map[string]func(_, _ *term.Term) *term.Term{"+": b.Add, "-": b.Sub, "*": b.Mul, "<<": b.Shl, ">>": b.AShr}
	return meanings[x.at.text](x.left.lower(b, h, read), x.right.lower(b, h, read))
}
