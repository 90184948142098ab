package generate

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxInline is the longest expression that stays within another. Longer ones get a wire.
const maxInline = 44

// printer writes terms as Verilog within one clock. Every operand has the width of its operator, so no rule of
// Verilog on extending them comes into play.
type printer struct {
	module *module
	clock  *clock
	// leaf gives the signal that stands for a symbol.
	leaf  func(*term.Term) *signal
	wires map[*term.Term]*signal
	// uses counts the terms that have each as an operand.
	uses map[*term.Term]int
}

// expect announces terms that will be printed, so that what they share gets a wire.
func (p *printer) expect(terms ...*term.Term) {
	for _, t := range terms {
		p.uses[t]++
		if p.uses[t] == 1 && !t.IsSymbol() {
			p.expect(t.Args...)
		}
	}
}

func constant(value uint64, width int) string {
	if width > 8 && value > 255 || width == 8 && value > 9 {
		return fmt.Sprintf("%d'h%x", width, value)
	}
	return fmt.Sprintf("%d'd%d", width, value)
}

// signal gives a term a name, if it has none.
func (p *printer) signal(t *term.Term) *signal {
	if t.IsSymbol() {
		return p.leaf(t)
	}
	if p.wires[t] == nil {
		p.wires[t] = p.wire(t.Width, p.operation(t))
	}
	return p.wires[t]
}

func (p *printer) wire(width int, text string) *signal {
	p.clock.temporaries++
	return p.module.wire(p.clock, fmt.Sprintf("t%d_w%d", p.clock.number, p.clock.temporaries), width, text)
}

// text gives a term where it needs no brackets.
func (p *printer) text(t *term.Term) string {
	if t.IsSymbol() || p.wires[t] != nil || p.uses[t] > 1 && !isShort(t) {
		return p.signal(t).all()
	}
	return p.operation(t)
}

// isShort reports whether a term reads better than a name for it would.
func isShort(t *term.Term) bool {
	return t.IsConst() || t.Op == term.OpSlice || t.Op == term.OpNot && t.Args[0].Op != term.OpAnd
}

// operand gives a term for use within another.
func (p *printer) operand(t *term.Term) string {
	text := p.text(t)
	switch {
	case len(text) > maxInline && p.wires[t] == nil && !t.IsSymbol(), t.Op == term.OpAShr && p.wires[t] == nil:
		p.wires[t] = p.wire(t.Width, text)
		return p.wires[t].all()
	case strings.Contains(text, " ") && t.Op != term.OpConcat, t.Op == term.OpNot && p.wires[t] == nil && t.Width > 1:
		return "(" + text + ")"
	default:
		return text
	}
}

func (p *printer) join(terms []*term.Term, between string) string {
	texts := make([]string, len(terms))
	for i, t := range terms {
		texts[i] = p.operand(t)
	}
	return strings.Join(texts, between)
}

var infix = map[term.Op]string{
	term.OpMul: " * ", term.OpAnd: " & ", term.OpOr: " | ", term.OpXor: " ^ ",
	term.OpShl: " << ", term.OpLShr: " >> ", term.OpEq: " == ", term.OpUle: " <= ",
}

func (p *printer) operation(t *term.Term) string {
	arg := func(i int) string { return p.operand(t.Args[i]) }
	switch t.Op {
	case term.OpConst:
		return constant(t.Value, t.Width)
	case term.OpSlice:
		return p.signal(t.Args[0]).bits(t.Low, t.Width)
	case term.OpConcat:
		return "{" + p.join(t.Args, ", ") + "}"
	case term.OpSum:
		return p.sum(t)
	case term.OpNot:
		return p.negation(t.Args[0])
	case term.OpIte:
		return fmt.Sprintf("%s ? %s : %s", arg(0), arg(1), arg(2))
	case term.OpUDiv:
		return fmt.Sprintf("%[2]s == %[3]s ? %[4]s : %[1]s / %[2]s",
			arg(0), arg(1), constant(0, t.Width), constant(term.Mask(t.Width), t.Width))
	case term.OpURem:
		return fmt.Sprintf("%[2]s == %[3]s ? %[1]s : %[1]s %% %[2]s", arg(0), arg(1), constant(0, t.Width))
	case term.OpAShr:
		return fmt.Sprintf("$signed(%s) >>> %s", arg(0), arg(1))
	case term.OpSle:
		return fmt.Sprintf("$signed(%s) <= $signed(%s)", arg(0), arg(1))
	case term.OpAnd:
		if t.Width == 1 {
			return p.join(t.Args, " && ")
		}
	default:
	}
	return p.join(t.Args, infix[t.Op])
}

// negation writes the complement of a term.
func (p *printer) negation(t *term.Term) string {
	b := p.module.plan.terms
	switch {
	case t.Width > 1:
		return "~" + p.operand(t)
	case p.wires[t] != nil || p.uses[t] > 1 && t.Op == term.OpAnd:
		return "!" + p.signal(t).all()
	case t.Op == term.OpEq:
		return p.join(t.Args, " != ")
	case t.Op == term.OpUle:
		return p.join(t.Args, " > ")
	case t.Op == term.OpAnd:
		var alternatives []*term.Term
		for _, arg := range t.Args {
			alternatives = append(alternatives, b.Not(arg))
		}
		return p.join(alternatives, " || ")
	default:
		return "!" + p.operand(t)
	}
}

func (p *printer) sum(t *term.Term) string {
	b := p.module.plan.terms
	var added, subtracted []string
	add := func(factor uint64, write func(factor uint64) string) {
		if negated := -factor & term.Mask(t.Width); negated < factor {
			subtracted = append(subtracted, write(negated))
		} else if factor != 0 {
			added = append(added, write(factor))
		}
	}
	for i, arg := range t.Args {
		wide := b.Resize(arg, t.Width)
		add(t.Coefs[i], func(factor uint64) string {
			if bits.OnesCount64(factor) == 1 {
				return p.operand(b.Shl(wide, b.Const(uint64(bits.TrailingZeros64(factor)), 8)))
			}
			return p.operand(wide) + " * " + constant(factor, t.Width)
		})
	}
	add(t.Value, func(value uint64) string { return fmt.Sprintf("%d'd%d", t.Width, value) })
	if len(added) == 0 {
		added = append(added, constant(0, t.Width))
	}
	return strings.Join(append([]string{strings.Join(added, " + ")}, subtracted...), " - ")
}
