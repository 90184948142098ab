package clocked

import (
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// The kinds of symbol that a proof has besides those of a circuit.
const (
	Next  rtl.Kind = "next:"  // what a register holds after this clock
	Was   rtl.Kind = "was:"   // what it held in the latest state that was Between frames
	Ghost rtl.Kind = "ghost:" // a name that an Argument gives to a term
	lost  rtl.Kind = "lost:"  // a register of the spec that a Cut has forgotten
)

// Scope replaces symbols in terms. Unlike a term.Rewriter it costs only what it reads, so there can be one
// for each clock.
type Scope struct {
	terms *term.Builder
	// define gives what takes a symbol's place, as it is, or nil to leave the symbol.
	define  func(symbol *term.Term) *term.Term
	results map[*term.Term]*term.Term
}

// NewScope returns a Scope in which define says what each symbol is. It may call Read.
func NewScope(b *term.Builder, define func(symbol *term.Term) *term.Term) *Scope {
	return &Scope{b, define, map[*term.Term]*term.Term{}}
}

// Read gives t with its symbols replaced.
func (s *Scope) Read(t *term.Term) *term.Term {
	if t.IsConst() {
		return t
	}
	if s.results[t] == nil {
		s.results[t] = s.make(t)
	}
	return s.results[t]
}

func (s *Scope) make(t *term.Term) *term.Term {
	if t.Op == term.OpIte {
		if condition := s.Read(t.Args[0]); condition.IsConst() {
			return s.Read(t.Arm(condition.Value))
		}
	}
	args := make([]*term.Term, len(t.Args))
	changed := false
	for i, arg := range t.Args {
		args[i] = s.Read(arg)
		changed = changed || args[i] != arg
	}
	if changed {
		t = s.terms.Rebuild(t, args...)
	} else if len(args) == 0 {
		if defined := s.define(t); defined != nil {
			return defined
		}
	}
	return t
}

// Symbols lists the symbols without arguments in some terms.
func Symbols(roots ...*term.Term) (symbols []*term.Term) {
	term.Walk(func(t *term.Term) bool {
		if t.IsSymbol() && len(t.Args) == 0 {
			symbols = append(symbols, t)
		}
		return true
	}, roots...)
	return symbols
}
