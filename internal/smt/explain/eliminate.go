package explain

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Leaving out lines only weakens a bound. The limits keep one elimination to a few thousand pairs of lines.
const (
	maxAtoms = 32
	maxLines = 128
)

// unbounded is above every finite bound. As a lower bound it says that the rows contradict each other.
const unbounded = step.Huge

// source is a row: a derived one, or else sign*atom >= limit, which follows from the values of a small symbol.
type source struct {
	row         *derivation
	atom        *term.Term
	sign, limit int64
}

type use struct {
	source
	multiple int64
}

// bound says that a form is at least some number. scale times the opposite of that, plus the uses, is negative.
type bound struct {
	least, scale int64
	uses         []use
}

func (b bound) isFinite() bool { return b.least > -unbounded && b.least < unbounded }

// line says that constant, plus each atom times its coefficient, plus scale times the objective, is at least zero.
type line struct {
	coefs           []int64
	constant, scale int64
	// origin is an index into the system's.
	origin int
}

// origin says that a line is a multiple of a source, or else a sum of multiples of two earlier lines. It may lack
// addends that their structure bounds, since the checker bounds those in the end.
type origin struct {
	use
	lines     [2]int
	multiples [2]int64
}

// system finds bounds by Fourier-Motzkin elimination, and remembers how it came by each line.
type system struct {
	atoms       []step.Atom
	lines, next []line
	origins     []origin
	// room is where coefs are cut from.
	room []int64
	// best is the line with the best bound so far, which is least.
	best  line
	least int64
}

// solve bounds an objective from below by the rows that are linked to it. Without one, it looks for a
// contradiction among all rows.
func (s *system) solve(k *knowledge, objective *step.Form) bound {
	s.atoms, s.lines, s.origins, s.room, s.least = s.atoms[:0], s.lines[:0], s.origins[:0], s.room[:0], -unbounded
	if objective != nil && !s.enter(*objective) {
		return bound{least: -unbounded}
	}
	rows := s.linked(k, objective == nil)
	if objective != nil {
		// The objective is a variable of its own that is at least the form, so its lower bounds are the form's.
		s.add(*objective, use{multiple: -1}, 1)
	}
	for _, row := range rows {
		s.add(row.Form, use{source{row: row.from}, 1}, 0)
		if row.IsZero {
			s.add(row.Form, use{source{row: row.from}, -1}, 0)
		}
	}
	for _, atom := range s.atoms {
		if least, most, isNarrowed := k.rangeOf(atom); isNarrowed {
			s.addRange(atom, 1, least)
			s.addRange(atom, -1, -most)
		}
	}
	for at := s.cheapest(); at >= 0 && s.least < unbounded; at = s.cheapest() {
		s.eliminate(at)
	}
	return s.result()
}

// enter gives a form's atoms their places, and reports whether there was room.
func (s *system) enter(form step.Form) bool {
	for _, addend := range form.Addends {
		if !slices.Contains(s.atoms, addend.Atom) {
			if len(s.atoms) == maxAtoms {
				return false
			}
			s.atoms = append(s.atoms, addend.Atom)
		}
	}
	return true
}

// linked enters the rows that share atoms, at any remove, with those that have places.
func (s *system) linked(k *knowledge, all bool) (rows []keptRow) {
	hasPlace := func(a step.Addend) bool { return slices.Contains(s.atoms, a.Atom) }
	rest := slices.Clone(k.rows)
	for before := -1; before < len(rows); {
		before = len(rows)
		rest = slices.DeleteFunc(rest, func(row keptRow) bool {
			isLinked := all || slices.ContainsFunc(row.Addends, hasPlace)
			if isLinked && s.enter(row.Form) {
				rows = append(rows, row)
			}
			return isLinked
		})
	}
	return rows
}

func (s *system) newCoefs() []int64 {
	start := len(s.room)
	s.room = append(s.room, make([]int64, len(s.atoms))...)
	return s.room[start:]
}

func (s *system) add(form step.Form, from use, scale int64) {
	l := line{coefs: s.newCoefs(), constant: from.multiple * form.Const, scale: scale, origin: len(s.origins)}
	for _, addend := range form.Addends {
		l.coefs[slices.Index(s.atoms, addend.Atom)] = from.multiple * addend.Coef
	}
	s.origins = append(s.origins, origin{use: from})
	s.lines = s.keep(s.lines, l)
}

func (s *system) addRange(atom step.Atom, sign, limit int64) {
	form := step.Form{Addends: []step.Addend{{Atom: atom, Coef: sign}}, Const: -limit}
	s.add(form, use{source{atom: atom.Term, sign: sign, limit: limit}, 1}, 0)
}

// extreme gives the greatest value of a line's constant and atoms if sign is 1, and the least if it is -1.
func (s *system) extreme(l line, sign int64) (value int64, ok bool) {
	value = l.constant
	for i, coef := range l.coefs {
		if coef == 0 {
			continue
		}
		at, isBounded := s.atoms[i].Extreme(sign * coef)
		value, ok = step.MulAdd(value, coef, at)
		if !ok || !isBounded {
			return 0, false
		}
	}
	return value, true
}

// keep notes what a line shows by itself, and adds it to lines unless it says nothing new.
func (s *system) keep(lines []line, l line) []line {
	if most, ok := s.extreme(l, 1); ok {
		least := int64(-unbounded)
		if l.scale > 0 {
			least = -floorDiv(most, l.scale)
		} else if most < 0 {
			least = unbounded
		}
		if least > s.least {
			s.best, s.least = l, least
		}
	}
	if least, ok := s.extreme(l, -1); ok && least >= 0 && l.scale == 0 {
		return lines
	}
	for i, other := range lines {
		if other.scale == l.scale && slices.Equal(other.coefs, l.coefs) {
			if l.constant < other.constant {
				lines[i] = l
			}
			return lines
		}
	}
	if len(lines) == maxLines {
		return lines
	}
	return append(lines, l)
}

// cheapest gives the atom whose elimination makes the fewest lines, or -1 if none is left.
func (s *system) cheapest() (best int) {
	best, fewest := -1, 0
	for at := range s.atoms {
		var rising, falling int
		for i := range s.lines {
			if coef := s.lines[i].coefs[at]; coef > 0 {
				rising++
			} else if coef < 0 {
				falling++
			}
		}
		if rising+falling > 0 && (best < 0 || rising*falling < fewest) {
			best, fewest = at, rising*falling
		}
	}
	return best
}

// eliminate removes an atom: from each line by the atom's own range, and from each pair in which it can cancel.
func (s *system) eliminate(at int) {
	next := s.next[:0]
	for _, l := range s.lines {
		if l.coefs[at] == 0 {
			next = append(next, l)
		}
	}
	for _, l := range s.lines {
		for _, falling := range s.lines {
			if l.coefs[at] > 0 && falling.coefs[at] < 0 && s.least < unbounded {
				next = s.cancel(next, l, falling, at)
			}
		}
		value, isBounded := s.atoms[at].Extreme(l.coefs[at])
		constant, fits := step.MulAdd(l.constant, l.coefs[at], value)
		if l.coefs[at] != 0 && isBounded && fits {
			coefs := s.newCoefs()
			copy(coefs, l.coefs)
			coefs[at] = 0
			next = s.keep(next, line{coefs, constant, l.scale, l.origin})
		}
	}
	s.lines, s.next = next, s.lines
}

// cancel keeps the sum of multiples of two lines in which an atom drops out.
func (s *system) cancel(lines []line, rising, falling line, at int) []line {
	divisor := step.GCD(rising.coefs[at], falling.coefs[at])
	multiples := [2]int64{-falling.coefs[at] / divisor, rising.coefs[at] / divisor}
	allFit := true
	combine := func(x, y int64) int64 {
		first, firstFits := step.MulAdd(0, x, multiples[0])
		total, fits := step.MulAdd(first, y, multiples[1])
		allFit = allFit && firstFits && fits
		return total
	}
	sum := line{coefs: s.newCoefs(), origin: len(s.origins)}
	sum.constant, sum.scale = combine(rising.constant, falling.constant), combine(rising.scale, falling.scale)
	for i := range sum.coefs {
		sum.coefs[i] = combine(rising.coefs[i], falling.coefs[i])
	}
	if !allFit {
		return lines
	}
	s.origins = append(s.origins, origin{lines: [2]int{rising.origin, falling.origin}, multiples: multiples})
	return s.keep(lines, sum)
}

// result traces the best line back to its sources.
func (s *system) result() bound {
	b := bound{least: s.least, scale: s.best.scale}
	if s.least == -unbounded {
		return b
	}
	weights := make([]int64, s.best.origin+1)
	weights[s.best.origin] = 1
	for i := s.best.origin; i >= 0; i-- {
		switch o := s.origins[i]; {
		case weights[i] == 0:
		case o.multiple == 0:
			weights[o.lines[0]] += weights[i] * o.multiples[0]
			weights[o.lines[1]] += weights[i] * o.multiples[1]
		case o.source != source{}:
			b.uses = append(b.uses, use{o.source, weights[i] * o.multiple})
		}
	}
	return b
}

// floorDiv rounds down. The divisor is positive.
func floorDiv(x, divisor int64) int64 {
	if x%divisor < 0 {
		return x/divisor - 1
	}
	return x / divisor
}
