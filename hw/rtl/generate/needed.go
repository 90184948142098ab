package generate

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

func (p *Plan) assumeLong() *clocked.Scope {
	return clocked.NewScope(p.terms, func(symbol *term.Term) *term.Term {
		if symbol.Op == term.OpLength {
			return p.terms.Const(term.Mask(symbol.Width), symbol.Width)
		}
		return nil
	})
}

// outputs gives each member as a term of the last cut.
func (p *Plan) outputs() (outputs []term.Wide) {
	atExit := clocked.NewScope(p.terms, func(symbol *term.Term) *term.Term {
		if places := p.end().places; len(places) > 0 && symbol.Op == term.OpReg {
			return cmp.Or(places[0].registers[symbol.Value], p.terms.Const(0, symbol.Width))
		}
		return p.terms.Const(0, symbol.Width)
	})
	for _, member := range p.members {
		var value term.Wide
		for _, limb := range member.value {
			value = append(value, atExit.Read(limb))
		}
		outputs = append(outputs, value)
	}
	return outputs
}

// needed marks the ghosts and the bytes that the hardware must have.
func (p *Plan) needed() map[*term.Term]bool {
	needed, long := map[*term.Term]bool{}, p.assumeLong()
	need := func(terms ...*term.Term) {
		term.Walk(func(t *term.Term) bool {
			needed[t] = true
			return true
		}, terms...)
	}
	need(slices.Concat(p.outputs()...)...)
	for _, s := range slices.Backward(p.stages) {
		roots := []*term.Term{s.to.state}
		for _, check := range s.checks {
			roots = append(roots, long.Read(check.condition), long.Read(check.length))
		}
		for _, v := range s.values {
			if needed[v.ghost] || v.ghost == s.to.state {
				roots = append(roots, long.Read(v.definition))
			}
		}
		need(roots...)
	}
	return needed
}

func (p *Plan) neededWindows(s *stage, needed map[*term.Term]bool) (windows []*window) {
	for _, w := range s.windows {
		bytes := slices.DeleteFunc(slices.Clone(w.bytes), func(c *capture) bool { return !needed[p.terms.Byte(c.offset)] })
		if len(bytes) > 0 {
			windows = append(windows, &window{w.base, bytes})
		}
	}
	return windows
}
