// Package smtlib writes queries as SMT-LIB 2 scripts, so that any other solver can confirm them.
package smtlib

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// Script gives a complete script in the logic QF_UFBV that asks whether the conditions can hold
// together. Its identifiers are numbered; users' names appear only in comments, quoted in ASCII.
func Script(conditions []*term.Term, expected smt.Answer) []byte {
	s := script{names: map[*term.Term]string{}, functions: map[string]string{}}
	fmt.Fprintf(&s.text, "(set-info :smt-lib-version 2.6)\n(set-logic QF_UFBV)\n(set-info :status %v)\n", expected)
	for _, condition := range conditions {
		fmt.Fprintf(&s.text, "(assert (= %s #b1))\n", s.name(condition))
	}
	s.text.WriteString("(check-sat)\n")
	return s.text.Bytes()
}

type script struct {
	text      bytes.Buffer
	names     map[*term.Term]string
	functions map[string]string
}

var operators = map[term.Op]string{
	term.OpConcat: "concat", term.OpMul: "bvmul", term.OpUDiv: "bvudiv", term.OpURem: "bvurem",
	term.OpAnd: "bvand", term.OpOr: "bvor", term.OpXor: "bvxor",
	term.OpShl: "bvshl", term.OpLShr: "bvlshr", term.OpAShr: "bvashr",
	term.OpEq: "=", term.OpUle: "bvule", term.OpSle: "bvsle",
}

// name defines t and all that it is made of, each once.
func (s *script) name(t *term.Term) string {
	if t.IsConst() {
		return constant(t.Value, t.Width)
	}
	if name, found := s.names[t]; found {
		return name
	}
	args := make([]string, len(t.Args))
	for i, arg := range t.Args {
		args[i] = s.name(arg)
	}
	name := fmt.Sprint("t", len(s.names))
	s.names[t] = name
	if t.IsSymbol() && len(args) == 0 {
		fmt.Fprintf(&s.text, "(declare-const %s %s) ; %+q\n", name, sort(t.Width), t.String())
	} else {
		fmt.Fprintf(&s.text, "(define-fun %s () %s %s)\n", name, sort(t.Width), s.expression(t, args))
	}
	return name
}

func (s *script) expression(t *term.Term, args []string) string {
	switch t.Op {
	case term.OpByte, term.OpApply, term.OpPut, term.OpFetch:
		return apply(s.function(t), args...)
	case term.OpSlice:
		return extract(args[0], t.Low, t.Width)
	case term.OpNot:
		return apply("bvnot", args[0])
	case term.OpIte:
		return apply("ite", apply("=", args[0], "#b1"), args[1], args[2])
	case term.OpEq, term.OpUle, term.OpSle:
		return apply("ite", apply(operators[t.Op], args...), "#b1", "#b0")
	case term.OpShl, term.OpLShr, term.OpAShr:
		return shift(t, args)
	case term.OpSum:
		return sum(t, args)
	default:
		result := args[0]
		for _, arg := range args[1:] {
			result = apply(operators[t.Op], result, arg)
		}
		return result
	}
}

// function declares the packet or an unknown function on first use, and gives its name.
func (s *script) function(t *term.Term) string {
	domain := make([]string, len(t.Args))
	for i, arg := range t.Args {
		domain[i] = sort(arg.Width)
	}
	what := "the packet's bytes"
	if t.Op == term.OpApply {
		what = fmt.Sprintf("%+q", t.Name)
	} else if t.IsMemoryOp() {
		what = t.Op.String()
	}
	signature := fmt.Sprintf("(%s) %s) ; %s", strings.Join(domain, " "), sort(t.Width), what)
	name, found := s.functions[signature]
	if !found {
		name = fmt.Sprint("f", len(s.functions))
		s.functions[signature] = name
		fmt.Fprintf(&s.text, "(declare-fun %s %s\n", name, signature)
	}
	return name
}

// shift works at the wider of the two widths, as SMT-LIB wants them equal.
func shift(t *term.Term, args []string) string {
	width := max(t.Width, t.Args[1].Width)
	extension := "zero_extend"
	if t.Op == term.OpAShr {
		extension = "sign_extend"
	}
	value := resize(extension, args[0], t.Width, width)
	amount := resize("zero_extend", args[1], t.Args[1].Width, width)
	return resize(extension, apply(operators[t.Op], value, amount), width, t.Width)
}

func sum(t *term.Term, args []string) string {
	total := constant(t.Value, t.Width)
	for i, arg := range args {
		operator, coef := "bvadd", t.Coefs[i]
		if term.Signed(coef, t.Width) < 0 {
			operator, coef = "bvsub", -coef
		}
		arg = resize("zero_extend", arg, t.Args[i].Width, t.Width)
		if coef&term.Mask(t.Width) != 1 {
			arg = apply("bvmul", arg, constant(coef, t.Width))
		}
		total = apply(operator, total, arg)
	}
	return total
}

func apply(operator string, args ...string) string {
	return "(" + operator + " " + strings.Join(args, " ") + ")"
}

func sort(width int) string { return fmt.Sprintf("(_ BitVec %d)", width) }

func constant(value uint64, width int) string {
	return fmt.Sprintf("(_ bv%d %d)", value&term.Mask(width), width)
}

func extract(x string, low, width int) string {
	return apply(fmt.Sprintf("(_ extract %d %d)", low+width-1, low), x)
}

func resize(extension, x string, from, to int) string {
	switch {
	case to < from:
		return extract(x, 0, to)
	case to > from:
		return apply(fmt.Sprintf("(_ %s %d)", extension, to-from), x)
	default:
		return x
	}
}
