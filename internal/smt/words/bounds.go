package words

import "github.com/parsegate/parsegate/equiv/ir/term"

// Unbounded, or its negation, stands for no bound at all: a form may exceed it.
const Unbounded = huge

// Range gives bounds on a form that hold whenever the facts do.
func (f *Facts) Range(form Form) (least, most int64) { return f.Least(form), -f.Least(form.Negated()) }

// AtLeast reports whether the facts show that form >= bound.
func (f *Facts) AtLeast(form Form, bound int64) bool {
	least, most := f.box(form)
	// The box is cheap and often settles it either way.
	return least >= bound || most >= bound && f.Least(form) >= bound
}

// Least gives a lower bound on a form that holds whenever the facts do.
func (f *Facts) Least(form Form) int64 {
	least, _ := f.box(form)
	if len(form.Addends) == 0 {
		return least
	}
	s := &f.solver.scratch
	s.reset(f)
	// Column 0 is an extra variable that is at least the form, so its lower bounds are the form's.
	s.addRow(form.Negated(), 1)
	s.addLinked(f.facts)
	if len(s.rows) == 1 || !s.eliminate() {
		return least
	}
	// Each row now says that coef*variable + constant >= 0.
	for _, r := range s.rows {
		if r.coefs[0] > 0 {
			least = max(least, -floorDiv(r.constant, r.coefs[0]))
		}
	}
	return least
}

// box bounds a form by the bounds of its atoms alone.
func (f *Facts) box(form Form) (least, most int64) {
	least, most = form.Const, form.Const
	for _, addend := range form.Addends {
		low, high := f.atomRange(addend.Atom)
		if addend.Coef < 0 {
			low, high = high, low
		}
		var leastOK, mostOK bool
		least, leastOK = mulAdd(least, addend.Coef, low)
		most, mostOK = mulAdd(most, addend.Coef, high)
		if !leastOK || !mostOK {
			return -Unbounded, Unbounded
		}
	}
	return least, most
}

// atomRange bounds an atom by its structure or, for a function of one small symbol, by that symbol's values.
func (f *Facts) atomRange(atom *term.Term) (least, most int64) {
	symbol := f.solver.soleSymbol(atom)
	if symbol == nil {
		return 0, int64(atom.Max())
	}
	values := f.Values(symbol)
	isPlainBits := atom == symbol || atom.Op == term.OpSlice && atom.Args[0] == symbol
	if isPlainBits && values == FullSet(symbol.Width) {
		return 0, int64(atom.Max())
	}
	table := f.solver.Table(atom)
	least = int64(atom.Max())
	for value := range values.All() {
		least = min(least, int64(table[value]))
		most = max(most, int64(table[value]))
	}
	return least, most
}

// rowsConflict reports whether the linear parts of some facts have no solution.
func (f *Facts) rowsConflict(facts []*fact) bool {
	s := &f.solver.scratch
	s.reset(f)
	for i := range facts {
		for _, form := range facts[i].rows {
			s.addRow(form, 0)
		}
	}
	return !s.eliminate()
}
