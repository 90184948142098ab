package words

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxAtom leaves room to scale and add atoms below huge.
const maxAtom = 1 << 56

// maxShift is the greatest power of two below huge.
const maxShift = 60

// Linear gives a form that equals t, read as unsigned, whenever the facts hold. What it cannot
// open stays an atom. It fails only if t may be very large.
//
// The 8-bit sum x - 5 is the form x - 5 if the facts show that x >= 5, and x + 251 if they show
// that x < 5. Otherwise it may or may not wrap, and is an atom.
func (f *Facts) Linear(t *term.Term) (Form, bool) {
	if t.IsConst() {
		return Form{Const: int64(t.Value)}, t.Value < huge
	}
	f.ownMemos()
	form, found := f.solver.forms.Get(t)
	if !found {
		opened, ok := f.open(t)
		switch {
		case ok:
			form = &opened
		case t.Max() < maxAtom:
			form = &Form{Addends: []Addend{{t, 1}}}
		}
		f.solver.forms.Set(t, form)
	}
	if form == nil {
		return Form{}, false
	}
	return *form, true
}

// open gives t as a form over its operands, if that is surely equal to it.
func (f *Facts) open(t *term.Term) (Form, bool) {
	switch {
	case t.Op == term.OpConcat:
		return f.concatenation(t, f.Linear)
	case t.NeverWraps():
		return f.addUp(t, false)
	case t.Op == term.OpSum, f.isLowPart(t):
		return f.within(t, 0)
	default:
		return Form{}, false
	}
}

// isLowPart reports whether t is the low bits of a number whose range may show the rest to be
// constant. For a small symbol outside the linear facts, its set of values has shown that already.
func (f *Facts) isLowPart(t *term.Term) bool {
	return t.Op == term.OpSlice && t.Low == 0 && (!isSmall(t.Args[0]) || f.inRows(t.Args[0]))
}

// Congruent gives a form that equals t modulo 2^width whenever the facts hold.
func (f *Facts) Congruent(t *term.Term) (Form, bool) {
	switch {
	case t.IsConst():
		value := term.Signed(t.Value, t.Width)
		return Form{Const: value}, magnitude(value) < huge
	case t.Op == term.OpSum:
		return f.addUp(t, false)
	case t.Op == term.OpConcat:
		return f.concatenation(t, f.Congruent)
	default:
		return f.Linear(t)
	}
}

// concatenation adds up the parts of t, reading the most significant one with top.
func (f *Facts) concatenation(t *term.Term, top func(*term.Term) (Form, bool)) (total Form, ok bool) {
	low := t.Width
	for i, part := range t.Args {
		low -= part.Width
		if part.IsZero() {
			continue
		}
		read := f.Linear
		if i == 0 {
			read = top
		}
		form, ok := read(part)
		if !ok || low > maxShift {
			return Form{}, false
		}
		total, ok = total.Plus(form, 1<<low)
		if !ok {
			return Form{}, false
		}
	}
	return total, true
}

// addUp gives a form congruent to the sum t, and equal to it if it never wraps. With uncut, an
// argument that was cut to fit the sum stands for the whole that it was cut from.
func (f *Facts) addUp(t *term.Term, uncut bool) (Form, bool) {
	// Modulo 2^width either reading is right. The signed one keeps a subtraction small.
	number := func(value uint64) int64 {
		if t.NeverWraps() {
			return int64(min(value, huge))
		}
		return term.Signed(value, t.Width)
	}
	total := Form{Const: number(t.Value)}
	for i, arg := range t.Args {
		if uncut && wasCut(t, i) {
			arg = f.Simplify(arg.Args[0])
		}
		form, ok := f.Linear(arg)
		if !ok {
			return Form{}, false
		}
		total, ok = total.Plus(form, number(t.Coefs[i]))
		if !ok {
			return Form{}, false
		}
	}
	return total, true
}

// wasCut reports whether a sum's argument is the low part of something whose other bits would lie
// above the sum.
func wasCut(sum *term.Term, i int) bool {
	arg := sum.Args[i]
	return arg.Op == term.OpSlice && arg.Low == 0 && arg.Width+bits.TrailingZeros64(sum.Coefs[i]) >= sum.Width
}

func hasCutArgument(sum *term.Term) bool {
	for i := range sum.Args {
		if wasCut(sum, i) {
			return true
		}
	}
	return false
}

// within gives a form congruent to t whose values all lie in [from, from + 2^width). Such a form
// is t's unsigned value if from is zero, and its signed value if from is -2^(width-1).
func (f *Facts) within(t *term.Term, from int64) (Form, bool) {
	if f.isLowPart(t) {
		if form, ok := f.Linear(t.Args[0]); ok {
			return f.shiftInto(form, t.Width, from)
		}
		return Form{}, false
	}
	if t.Op == term.OpSum && hasCutArgument(t) {
		// The whole number may have a known range where its low part has none.
		form, ok := f.addUp(t, true)
		if ok {
			form, ok = f.shiftInto(form, t.Width, from)
		}
		if ok {
			return form, true
		}
	}
	if form, ok := f.Congruent(t); ok {
		return f.shiftInto(form, t.Width, from)
	}
	return Form{}, false
}

// shiftInto adds the multiple of 2^width that puts all of form's values in [from, from + 2^width).
func (f *Facts) shiftInto(form Form, width int, from int64) (Form, bool) {
	if width > maxShift {
		// The window is wider than any form that has a range, so only its lower end matters.
		least, most := f.box(form)
		return form, least > -huge/2 && most < huge/2 && (from < 0 || f.AtLeast(form, 0))
	}
	// Both ends must lie in the same window. The box is tried first, since Range is dear.
	least, most := f.box(form)
	if (least-from)>>width != (most-from)>>width {
		least, most = f.Range(form)
	}
	turns := (least - from) >> width
	if least <= -huge || most >= huge || turns != (most-from)>>width {
		return Form{}, false
	}
	return form.Plus(Form{Const: turns}, -1<<width)
}

// difference gives the right operand of a comparison minus the left, as integers.
func (f *Facts) difference(comparison *term.Term) (Form, bool) {
	read := f.Linear
	if comparison.Op == term.OpSle {
		read = func(t *term.Term) (Form, bool) { return f.within(t, -1<<min(t.Width-1, maxShift)) }
	}
	x, xOK := read(comparison.Args[0])
	y, yOK := read(comparison.Args[1])
	if !xOK || !yOK {
		return Form{}, false
	}
	return y.Plus(x, -1)
}

// rowsOf gives forms that a condition makes at least zero.
func (f *Facts) rowsOf(condition *term.Term) []Form {
	comparison, negated := condition, condition.Op == term.OpNot
	if negated {
		comparison = condition.Args[0]
	}
	if comparison.Op != term.OpEq && comparison.Op != term.OpUle && comparison.Op != term.OpSle {
		return nil
	}
	difference, ok := f.difference(comparison)
	// Among integers, x > 0 is x - 1 >= 0. That also serves x != 0, if the sign of x is known.
	minusOne := func(form Form) []Form { return []Form{{form.Addends, form.Const - 1}} }
	switch {
	case !ok:
		return nil
	case comparison.Op != term.OpEq && negated:
		return minusOne(difference.Negated())
	case comparison.Op != term.OpEq:
		return []Form{difference}
	case !negated:
		return []Form{difference, difference.Negated()}
	case f.AtLeast(difference, 0):
		return minusOne(difference)
	case f.AtLeast(difference.Negated(), 0):
		return minusOne(difference.Negated())
	default:
		return nil
	}
}

// Rows gives the linear facts, as forms that are at least zero.
func (f *Facts) Rows() []Form {
	rows := make([]Form, 0, len(f.facts))
	for i := range f.facts {
		rows = append(rows, f.facts[i].rows...)
	}
	return rows
}

// inRows reports whether a linear fact speaks of t or of one of its parts.
func (f *Facts) inRows(t *term.Term) bool {
	for i := range f.facts {
		for _, row := range f.facts[i].rows {
			if slices.ContainsFunc(t.Parts(), func(part *term.Term) bool { return row.Coef(part) != 0 }) {
				return true
			}
		}
	}
	return false
}
