package equiv

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// span finds integer linear relations among quantities, each given as one form for each sample.
// Floating point only proposes a relation; integers confirm it.
//
// It is Gaussian elimination, one row at a time. Each row of echelon is zero at the pivots of the
// rows before it, so taking them from a vector in order leaves it zero at every pivot.
type span struct {
	members [][]words.Form
	// zeros has, by sample, forms that its facts make zero. Quantities that differ by those are the same.
	zeros [][]zero
	// places numbers the coordinates as they turn up. A vector made earlier is zero in later ones.
	places map[coordinate]int
	// echelon holds the members reduced against each other.
	echelon []reduced
}

// coordinate is an atom of one sample, or its constant if atom is nil.
type coordinate struct {
	sample int
	atom   *term.Term
}

// reduced is what is left of a quantity. pivot is its largest coordinate, which keeps rounding small.
type reduced struct {
	vector []float64
	// recipe gives vector as a combination of the members.
	recipe []float64
	pivot  int
}

// tolerance lies above the rounding errors of offset-sized numbers, and below the fractions that
// their small coefficients give. A wrong call costs a relation, since integers have the last word.
const tolerance = 1e-7

// zero is a form that is zero, and in which pivot has the coefficient 1 or -1. No later one has that pivot.
type zero struct {
	form  words.Form
	pivot *term.Term
}

// addSample takes in the equations among the next sample's linear facts: those that it has with both signs.
func (s *span) addSample(rows []words.Form) {
	sample := len(s.zeros)
	s.zeros = append(s.zeros, nil)
	for i, row := range rows {
		isOpposite := func(other words.Form) bool {
			return other.Const == -row.Const && slices.EqualFunc(other.Addends, row.Addends,
				func(x, y words.Addend) bool { return x.Atom == y.Atom && x.Coef == -y.Coef })
		}
		if !slices.ContainsFunc(rows[:i], isOpposite) {
			continue
		}
		row = s.normal(sample, row)
		at := slices.IndexFunc(row.Addends, func(a words.Addend) bool {
			return max(a.Coef, -a.Coef) == 1 && a.Atom.Op != term.OpLength
		})
		if at >= 0 {
			s.zeros[sample] = append(s.zeros[sample], zero{row, row.Addends[at].Atom})
		}
	}
}

// normal gives a form without the pivots of a sample's zeros.
func (s *span) normal(sample int, form words.Form) words.Form {
	if sample >= len(s.zeros) {
		return form
	}
	for _, z := range s.zeros[sample] {
		if rest, ok := form.Plus(z.form, -form.Coef(z.pivot)*z.form.Coef(z.pivot)); ok {
			form = rest
		}
	}
	return form
}

// reduce takes from a quantity what the members explain. The pivot is -1 if nothing is left.
func (s *span) reduce(forms []words.Form) reduced {
	if s.places == nil {
		s.places = map[coordinate]int{}
	}
	r := reduced{vector: make([]float64, len(s.places)), recipe: make([]float64, len(s.members)), pivot: -1}
	put := func(at coordinate, value int64) {
		if _, known := s.places[at]; !known {
			s.places[at] = len(s.places)
			r.vector = append(r.vector, 0)
		}
		r.vector[s.places[at]] = float64(value)
	}
	for i, form := range forms {
		form = s.normal(i, form)
		put(coordinate{i, nil}, form.Const)
		for _, addend := range form.Addends {
			put(coordinate{i, addend.Atom}, addend.Coef)
		}
	}
	for _, row := range s.echelon {
		factor := r.vector[row.pivot] / row.vector[row.pivot]
		for i, value := range row.vector {
			r.vector[i] -= factor * value
		}
		for i, value := range row.recipe {
			r.recipe[i] -= factor * value
		}
	}
	for i, value := range r.vector {
		if math.Abs(value) > tolerance && (r.pivot < 0 || math.Abs(value) > math.Abs(r.vector[r.pivot])) {
			r.pivot = i
		}
	}
	return r
}

// isIndependent reports whether no combination of the members gives a quantity.
func (s *span) isIndependent(forms []words.Form) bool { return s.reduce(forms).pivot >= 0 }

// add makes a quantity the next member.
func (s *span) add(forms []words.Form) {
	r := s.reduce(forms)
	if r.pivot >= 0 {
		r.recipe = append(r.recipe, 1)
		s.echelon = append(s.echelon, r)
	}
	s.members = append(s.members, forms)
}

// express gives integer coefficients of the members that add up to a quantity in every sample.
func (s *span) express(forms []words.Form) ([]int64, bool) {
	r := s.reduce(forms)
	if r.pivot >= 0 {
		return nil, false
	}
	coefs := make([]int64, len(r.recipe))
	for i, value := range r.recipe {
		coefs[i] = int64(math.Round(-value))
	}
	for i, form := range forms {
		sum, ok := s.combine(coefs, i)
		rest, fits := form.Plus(sum, -1)
		rest = s.normal(i, rest)
		if !ok || !fits || rest.Const != 0 || len(rest.Addends) > 0 {
			return nil, false
		}
	}
	return coefs, true
}

// combine gives a combination of the members in one sample.
func (s *span) combine(coefs []int64, sample int) (sum words.Form, ok bool) {
	for member, coef := range coefs {
		if coef == 0 {
			continue
		}
		sum, ok = sum.Plus(s.members[member][sample], coef)
		if !ok {
			return sum, false
		}
	}
	return sum, true
}
