package explain

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// keptRow is a row with its derivation.
type keptRow struct {
	*step.Row
	from *derivation
}

// addRow keeps a derivation for sums, if it says something about integers.
func (k *knowledge) addRow(d *derivation) {
	d = k.asRow(d)
	if d == nil {
		return
	}
	row := k.rules.RowOf(d.Fact)
	if row == nil || row.IsTooLarge {
		return
	}
	// A path has many checks of the length from one cursor, and the strictest says all.
	parallel := slices.IndexFunc(k.rows, func(other keptRow) bool {
		return !row.IsZero && !other.IsZero && slices.Equal(other.Addends, row.Addends)
	})
	if parallel >= 0 {
		if row.Const < k.rows[parallel].Const {
			k.rows[parallel] = keptRow{row, d}
			k.version++
		}
		return
	}
	k.rows = append(k.rows, keptRow{row, d})
	k.version++
	for _, addend := range row.Addends {
		k.inRows.Set(addend.Term, true)
	}
}

// asRow gives the row of an equality, which may be nil, and any other derivation as it is.
func (k *knowledge) asRow(d *derivation) *derivation {
	if d.Left == nil || d.Left.Op != term.OpEq {
		return d
	}
	if d.row == nil {
		d.row = k.derive(step.Equate, []*derivation{d}, d.Left.Args[:1])
	}
	return d.row
}

func (k *knowledge) isInRows(t *term.Term) bool {
	_, found := k.inRows.Get(t)
	return found
}

// addRows looks for a sum of the rows that is negative.
func (k *knowledge) addRows() {
	if k.conflict != nil || len(k.rows) == 0 || k.added == k.version {
		return
	}
	k.added = k.version
	if b := k.system.solve(k, nil); b.least == unbounded {
		from, multiples := k.premises(b)
		k.conflict = k.derive(step.Sum, from, nil, multiples[1:]...)
	}
}

// least gives a lower bound on a form.
func (k *knowledge) least(form step.Form) bound {
	if form.IsTooLarge {
		return bound{least: -unbounded}
	}
	return k.system.solve(k, &form)
}

func negated(form step.Form) step.Form { return step.Form{}.Plus(-1, form) }

// premises gives the rows that some bounds rest on. For each bound in turn, multiples has the number for the
// opposite of the bound and one for each row, as the linear rules take them.
func (k *knowledge) premises(bounds ...bound) (from []*derivation, multiples []int64) {
	var sources []source
	for _, b := range bounds {
		for _, used := range b.uses {
			if !slices.Contains(sources, used.source) {
				sources, from = append(sources, used.source), append(from, k.derivationOf(used.source))
			}
		}
	}
	for _, b := range bounds {
		own := make([]int64, 1+len(sources))
		own[0] = b.scale
		for _, used := range b.uses {
			own[1+slices.Index(sources, used.source)] += used.multiple
		}
		multiples = append(multiples, own...)
	}
	return from, multiples
}

// derivationOf gives a row. The range of an atom is derived only now that it is needed.
func (k *knowledge) derivationOf(s source) *derivation {
	if s.row != nil {
		return s.row
	}
	table := k.rules.Table(s.atom)
	isOutside := func(value uint64) bool { return s.sign*int64(table[value]) < s.limit }
	from := k.excluding(k.rules.Symbol(s.atom), isOutside)
	return k.derive(step.Range, from, []*term.Term{s.atom}, s.sign, s.limit)
}

// rangeOf bounds an atom by the values of its small symbol, if it has one.
func (k *knowledge) rangeOf(atom step.Atom) (least, most int64, isNarrowed bool) {
	symbol := k.rules.Symbol(atom.Term)
	if symbol == nil || atom.Signed || atom.Term.Max() >= step.Huge {
		return 0, 0, false
	}
	left := k.valuesOf(symbol)
	isPlainBits := atom.Term == symbol || atom.Term.Op == term.OpSlice && atom.Term.Args[0] == symbol
	if isPlainBits && !left.isNarrowed {
		return 0, 0, false
	}
	table := k.rules.Table(atom.Term)
	least = int64(atom.Term.Max())
	for value := range left.All() {
		least, most = min(least, int64(table[value])), max(most, int64(table[value]))
	}
	return least, most, true
}

// quotient gives q such that the rows show q*size <= form < (q+1)*size, with the premises and multiples for that.
func (k *knowledge) quotient(form step.Form, size int64) (q int64, from []*derivation, multiples []int64, ok bool) {
	below := k.least(form)
	if !below.isFinite() {
		return 0, nil, nil, false
	}
	above := k.least(negated(form))
	q = floorDiv(below.least, size)
	if !above.isFinite() || q != floorDiv(-above.least, size) {
		return 0, nil, nil, false
	}
	from, multiples = k.premises(below, above)
	return q, from, multiples, true
}

// readings lists the ways to open a term that give different forms.
func (k *knowledge) readings(t *term.Term) (readings []step.Reading) {
	var last step.Form
	for _, reading := range []step.Reading{step.Opened, step.Uncut, step.Plain} {
		form := k.rules.Congruent(t, reading)
		if !form.IsTooLarge && (readings == nil || !slices.Equal(form.Addends, last.Addends)) {
			readings, last = append(readings, reading), form
		}
	}
	return readings
}

// mayUnwrap reports whether an atom is anything but itself as a form.
func (k *knowledge) mayUnwrap(atom step.Atom) bool {
	t := atom.Term
	switch {
	case atom.Signed, t.Op == term.OpSum, t.Op == term.OpNot && t.Width > 1, t.Op == term.OpConcat:
		return true
	case t.Op == term.OpSlice && t.Low == 0:
		// For a small symbol that no row speaks of, its set of values says all.
		return t.Args[0].Width > step.SmallWidth || k.isInRows(t.Args[0])
	default:
		return false
	}
}

// unwrapAll adds the equation of each atom in a form, and in its parts, that does not wrap here. It reports whether
// any is new.
func (k *knowledge) unwrapAll(form step.Form) (isNew bool) {
	for _, addend := range form.Addends {
		atom := addend.Atom
		if k.atoms[atom] != nil || !k.mayUnwrap(atom) || k.wrapped[atom] == k.version || !k.spend() {
			continue
		}
		found := k.recall(atom)
		for _, reading := range k.readings(atom.Term) {
			opened := k.rules.Congruent(atom.Term, reading)
			if slices.ContainsFunc(opened.Addends, func(a step.Addend) bool { return a.Atom == atom }) {
				continue
			}
			if reading != step.Plain || atom.Signed {
				isNew = k.unwrapAll(opened) || isNew
			}
			if found == nil {
				found = k.unwrap(atom, reading, opened)
			}
			if found != nil {
				break
			}
		}
		if found == nil {
			k.wrapped[atom] = k.version
			continue
		}
		k.atoms[atom], isNew = found, true
		k.addRow(found)
	}
	return isNew
}

// recall gives an equation for an atom that an earlier obligation found, if it holds in this one.
func (k *knowledge) recall(atom step.Atom) *derivation {
	for _, earlier := range slices.Backward(k.unwrapped[atom]) {
		if k.path.Meets(earlier.Given) {
			return earlier
		}
	}
	return nil
}

func (k *knowledge) unwrap(atom step.Atom, reading step.Reading, opened step.Form) *derivation {
	lowest, size := atom.Window()
	turns, from, multiples, ok := k.quotient(opened.Plus(-1, step.Constant(lowest)), size)
	if !ok {
		return nil
	}
	numbers := []int64{int64(reading), 0, turns}
	if atom.Signed {
		numbers[1] = 1
	}
	found := k.derive(step.Unwrap, from, []*term.Term{atom.Term}, append(numbers, multiples...)...)
	if found != nil {
		k.unwrapped[atom] = append(k.unwrapped[atom], found)
	}
	return found
}

// unwrapRows is unwrapAll for each row, the oldest condition first: later ones may wrap without it.
func (k *knowledge) unwrapRows() (isNew bool) {
	k.refill()
	for _, row := range slices.Backward(slices.Clone(k.rows)) {
		isNew = k.unwrapAll(row.Form) || isNew
	}
	return isNew
}

// boundDifferences turns each x != y into an inequality, if the rows show which is the greater.
func (k *knowledge) boundDifferences() (isNew bool) {
	for i, f := range k.facts {
		equality, value := step.Literal(f.Left)
		if f.isBounded || f.isReplaced || f.tried == k.version || value == 1 || equality.Op != term.OpEq {
			continue
		}
		difference := k.rules.Difference(equality)
		isRelated := slices.ContainsFunc(difference.Addends, func(a step.Addend) bool { return k.isInRows(a.Term) })
		if k.rules.Symbol(equality) != nil && !isRelated {
			continue
		}
		isNew = k.unwrapAll(difference) || isNew
		k.facts[i].tried = k.version
		if row := k.differ(f.derivation); row != nil {
			k.facts[i].isBounded, isNew = true, true
			k.addRow(row)
		}
	}
	return isNew
}

// differ gives the inequality that an x != y amounts to, or nil.
func (k *knowledge) differ(unequal *derivation) *derivation {
	equality := unequal.Left.Args[0]
	for lesser, sign := range [2]int64{1, -1} {
		b := k.least(step.Form{}.Plus(sign, k.rules.Difference(equality)))
		if b.least >= 0 {
			from, multiples := k.premises(b)
			return k.derive(step.Differ, slices.Insert(from, 0, unequal), equality.Args[lesser:lesser+1], multiples...)
		}
	}
	return nil
}

// decide derives a comparison or its negation from the rows, or gives nil.
func (k *knowledge) decide(comparison *term.Term) *derivation {
	k.unwrapAll(k.rules.Difference(comparison))
	for _, supposed := range [2]*term.Term{comparison, k.terms.Not(comparison)} {
		row := k.asRow(k.assume(supposed))
		if supposed != comparison && comparison.Op == term.OpEq {
			row = k.differ(row)
		}
		if refutation := k.refuteRow(row); refutation != nil {
			return k.derive(step.Deny, []*derivation{refutation}, []*term.Term{supposed})
		}
	}
	return nil
}

// refuteRow gives a refutation of one more row by the others, or nil.
func (k *knowledge) refuteRow(d *derivation) *derivation {
	if d == nil {
		return nil
	}
	row := k.rules.RowOf(d.Fact)
	for _, sign := range [2]int64{1, -1} {
		if b := k.least(step.Form{}.Plus(-sign, row.Form)); b.least > 0 {
			from, multiples := k.premises(b)
			multiples[0] *= sign
			return k.derive(step.Sum, slices.Insert(from, 0, d), nil, multiples...)
		}
		if !row.IsZero {
			break
		}
	}
	return nil
}
