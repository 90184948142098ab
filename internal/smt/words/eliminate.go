package words

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Elimination can square the number of rows at each step. Leaving some out only weakens bounds.
const (
	// maxColumns is the size of a row, which is copied often. The lengths on a path through a parser
	// depend on fewer fields than that.
	maxColumns = 24
	// maxRows keeps one step to a few thousand pairs of rows.
	maxRows = 128
)

// system is a set of linear inequalities, solved by Fourier-Motzkin elimination.
//
// Every row follows from the facts, so a row may be dropped at any time, and one that no values can
// meet refutes them. To remove x from length - x - 20 >= 0 and x - 14 >= 0, add the two: what is left
// is length - 34 >= 0.
type system struct {
	facts *Facts
	// columns[0] is the variable to be bounded; the others are atoms.
	columns []column
	// next is spare room for the rows after a step.
	rows, next []row
	conflict   bool
}

type column struct {
	atom        *term.Term
	least, most int64
}

// maximising gives the value in the column's range at which coef times it is greatest.
func (c column) maximising(coef int64) int64 {
	if coef > 0 {
		return c.most
	}
	return c.least
}

// row says that its constant plus each column times its coefficient is at least zero.
type row struct {
	coefs    [maxColumns]int64
	constant int64
}

func (s *system) reset(f *Facts) {
	s.facts = f
	s.columns = append(s.columns[:0], column{})
	s.rows = s.rows[:0]
	s.conflict = false
}

func (s *system) columnOf(atom *term.Term) int {
	return slices.IndexFunc(s.columns, func(c column) bool { return c.atom == atom })
}

// addRow adds that form, plus target times column 0, is at least zero.
func (s *system) addRow(form Form, target int64) {
	added := row{constant: form.Const}
	added.coefs[0] = target
	for _, addend := range form.Addends {
		at := s.columnOf(addend.Atom)
		if at >= 0 {
			added.coefs[at] = addend.Coef
			continue
		}
		least, most := s.facts.atomRange(addend.Atom)
		fresh := column{addend.Atom, least, most}
		if len(s.columns) < maxColumns {
			added.coefs[len(s.columns)] = addend.Coef
			s.columns = append(s.columns, fresh)
			continue
		}
		// With no column left, the atom counts as the value that asks least of the others.
		constant, ok := mulAdd(added.constant, addend.Coef, fresh.maximising(addend.Coef))
		if !ok {
			return
		}
		added.constant = constant
	}
	s.rows = s.keep(s.rows, &added)
}

// addLinked adds the rows that share atoms, at any remove, with those already present.
func (s *system) addLinked(facts []*fact) {
	taken := make([]bool, len(facts), max(len(facts), 64))
	hasColumn := func(a Addend) bool { return s.columnOf(a.Atom) >= 0 }
	for grew := true; grew; {
		grew = false
		for i := len(facts) - 1; i >= 0; i-- {
			rows := facts[i].rows
			// The rows of one fact all have the same atoms.
			if taken[i] || len(rows) == 0 || !slices.ContainsFunc(rows[0].Addends, hasColumn) {
				continue
			}
			taken[i], grew = true, true
			for _, form := range rows {
				s.addRow(form, 0)
			}
		}
	}
}

// keep adds r to rows unless the columns' ranges or a parallel row imply it.
func (s *system) keep(rows []row, r *row) []row {
	coefs := r.coefs[:len(s.columns)]
	var divisor int64
	for _, coef := range coefs {
		divisor = gcd(divisor, int64(magnitude(coef)))
	}
	if divisor > 1 {
		// The columns are integers, so the constant may be rounded down.
		for i := range coefs {
			coefs[i] /= divisor
		}
		r.constant = floorDiv(r.constant, divisor)
	}
	// Column 0 has no range.
	if coefs[0] == 0 {
		if most, ok := s.extreme(r, 1); ok && most < 0 {
			s.conflict = true
		}
		if least, ok := s.extreme(r, -1); ok && least >= 0 {
			return rows
		}
	}
	for i := range rows {
		if slices.Equal(rows[i].coefs[:len(coefs)], coefs) {
			rows[i].constant = min(rows[i].constant, r.constant)
			return rows
		}
	}
	if len(rows) == maxRows {
		return rows
	}
	return append(rows, *r)
}

// extreme gives the greatest value of r over the columns' ranges if sign is 1, the least if -1.
func (s *system) extreme(r *row, sign int64) (value int64, ok bool) {
	value = r.constant
	for i, c := range s.columns {
		if r.coefs[i] == 0 {
			continue
		}
		value, ok = mulAdd(value, r.coefs[i], c.maximising(r.coefs[i]*sign))
		if !ok {
			return 0, false
		}
	}
	return value, true
}

// eliminate removes every column but the first. It reports false if the rows contradict each other.
func (s *system) eliminate() bool {
	for at := s.cheapest(); at > 0 && !s.conflict; at = s.cheapest() {
		next := s.next[:0]
		// Each row is combined with the column's own range. One without the column stays as it is.
		for _, r := range s.rows {
			constant, ok := mulAdd(r.constant, r.coefs[at], s.columns[at].maximising(r.coefs[at]))
			if ok {
				r.constant, r.coefs[at] = constant, 0
				next = s.keep(next, &r)
			}
		}
		// Then each lower bound of the column is combined with each upper bound.
		for i := range s.rows {
			if s.rows[i].coefs[at] <= 0 {
				continue
			}
			for j := range s.rows {
				if s.rows[j].coefs[at] >= 0 {
					continue
				}
				r, ok := s.cancel(&s.rows[i], &s.rows[j], at)
				if ok {
					next = s.keep(next, &r)
				}
			}
		}
		s.rows, s.next = next, s.rows
	}
	return !s.conflict
}

// cancel adds positive multiples of two rows so that column at drops out.
func (s *system) cancel(rising, falling *row, at int) (sum row, ok bool) {
	ok = true
	combine := func(x, y int64) int64 {
		first, firstOK := mulAdd(0, x, -falling.coefs[at])
		total, totalOK := mulAdd(first, y, rising.coefs[at])
		ok = ok && firstOK && totalOK
		return total
	}
	for i := range s.columns {
		sum.coefs[i] = combine(rising.coefs[i], falling.coefs[i])
	}
	sum.constant = combine(rising.constant, falling.constant)
	return sum, ok
}

// cheapest gives the column whose elimination makes the fewest rows, or 0 if none is left.
func (s *system) cheapest() int {
	best, bestCost := 0, 0
	for at := 1; at < len(s.columns); at++ {
		rising, falling := 0, 0
		for i := range s.rows {
			coef := s.rows[i].coefs[at]
			switch {
			case coef > 0:
				rising++
			case coef < 0:
				falling++
			}
		}
		if rising+falling > 0 && (best == 0 || rising*falling < bestCost) {
			best, bestCost = at, rising*falling
		}
	}
	return best
}

func gcd(x, y int64) int64 {
	for y != 0 && x != 1 {
		x, y = y, x%y
	}
	return x
}

// floorDiv rounds down, where Go rounds towards zero. divisor is positive.
func floorDiv(x, divisor int64) int64 {
	quotient := x / divisor
	if x%divisor < 0 {
		quotient--
	}
	return quotient
}
