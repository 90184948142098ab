package step

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// These moves of a sweep are about sums of wires, in which order and grouping do not matter. A sum is taken modulo
// a power of two, or modulo 65535, where a one's-complement sum is an ordinary one (RFC 1071).
const (
	foldWidth   = 16
	foldModulus = 1<<foldWidth - 1
	// folded stands for that modulus where the width of a power of two is expected.
	folded = 0
)

// scaled is a word times coef times 2^place.
type scaled struct {
	bits  blast.Word
	coef  uint64
	place int
}

func once(x blast.Word) []scaled { return []scaled{{x, 1, 0}} }

// one is the word of which a constant is a multiple.
var one = blast.Word{blast.High}

// equation says that two sums are congruent modulo 2^width, or modulo 65535 if width is folded. If it isExact,
// they are equal as integers. Equations are numbered from 0, as the moves add them.
type equation struct {
	left, right []scaled
	width       int
	isExact     bool
}

// follows reports whether an equation is true: its left side minus its right, plus the multiples of known
// equations, leaves no wire and no constant.
func (s *sweep) follows(wanted equation, multiples [][2]uint64) bool {
	// weights is by gate, and has the constant at gate 0. Modulo 65535 no number here is above 2^17.
	weights := map[int]uint64{}
	reduce := func(x uint64) uint64 { return x & term.Mask(wanted.width) }
	minusOne, cycle := ^uint64(0), term.MaxWidth
	if wanted.width == folded {
		reduce = func(x uint64) uint64 { return x % foldModulus }
		minusOne, cycle = foldModulus-1, foldWidth
	}
	add := func(sum []scaled, factor uint64) {
		for _, addend := range sum {
			for i, w := range addend.bits {
				place := addend.place + i
				if place >= cycle && wanted.width != folded {
					break
				}
				weight := reduce(reduce(addend.coef) * reduce(factor) << (place % cycle))
				w = s.current(w)
				if w.Sign() == 1 {
					// The negation of a bit is one minus the bit.
					weights[0] = reduce(weights[0] + weight)
					weight = reduce(weight * minusOne)
				}
				if w > blast.High {
					weights[w.Gate()] = reduce(weights[w.Gate()] + weight)
				}
			}
		}
	}
	add(wanted.left, 1)
	add(wanted.right, minusOne)
	for _, multiple := range multiples {
		if multiple[0] >= uint64(len(s.equations)) {
			return false
		}
		e, factor := s.equations[multiple[0]], reduce(multiple[1])
		// The sides of e may differ by a multiple of its modulus, which must count for nothing here.
		isOutOfReach := e.width != folded && e.width+bits.TrailingZeros64(factor) >= wanted.width
		if !e.isExact && (wanted.width == folded && e.width != folded || wanted.width != folded && !isOutOfReach) {
			return false
		}
		add(e.left, factor)
		add(e.right, factor*minusOne)
	}
	for _, weight := range weights {
		if weight != 0 {
			return false
		}
	}
	return true
}

// addColumns gives all bits of the sum of some columns and a constant. Each round takes up to three wires from a
// column, and leaves their sum there and their carry in the next, so the total never changes.
func (s *sweep) addColumns(columns []blast.Word, constant uint64) (total blast.Word) {
	var carries blast.Word
	for place := 0; place < len(columns) || len(carries) > 0; place++ {
		waiting := carries
		if place < len(columns) {
			waiting = slices.Concat(columns[place], carries)
		}
		carries = nil
		for len(waiting) > 1 {
			three := waiting[:min(3, len(waiting))].Resize(3)
			sum, carry := s.own.AddBits(three[0], three[1], three[2])
			waiting, carries = append(waiting[min(3, len(waiting)):], sum), append(carries, carry)
		}
		total = append(total, waiting.Resize(1)...)
	}
	width := max(len(total), bits.Len64(constant)) + 1
	return s.own.Add(total.Resize(width), blast.Constant(constant, width), blast.Low)
}

// adder adds the exact equation that X is the sum of the Columns and the constant Number.
func (s *sweep) adder(m Move, _ []*term.Term) bool {
	addends := []scaled{{one, m.Number, 0}}
	var twins []blast.Word
	for place, column := range m.Columns {
		twins = append(twins, column.Map(s.twin))
		for i := range column {
			addends = append(addends, scaled{column[i : i+1], 1, place})
		}
	}
	s.equations = append(s.equations, equation{left: once(m.X), right: addends, isExact: true})
	return slices.Equal(m.X.Map(s.twin), s.addColumns(twins, m.Number))
}

// total gives a sum the word X, if the two are congruent in its width. It adds that equation, which is exact if
// the sum never wraps.
func (s *sweep) total(m Move, terms []*term.Term) bool {
	t := terms[0]
	args, ok := s.wordsOf(t.Args)
	if !ok || t.Op != term.OpSum {
		return false
	}
	addends := []scaled{{one, t.Value, 0}}
	for i, arg := range args {
		addends = append(addends, scaled{arg, t.Coefs[i], 0})
	}
	return s.settle(t, equation{once(m.X), addends, t.Width, t.NeverWraps()}, m.By)
}

// settle gives t the word on the left of an equation, if that follows. The right side must be congruent to t.
func (s *sweep) settle(t *term.Term, e equation, multiples [][2]uint64) bool {
	s.words[t] = e.left[0].bits
	follows := len(s.words[t]) == t.Width && s.follows(e, multiples)
	s.equations = append(s.equations, e)
	return follows
}

// stepped takes a choice whose first arm is its second plus Number, as AndBy shows. So it is its second arm plus
// Number times its condition, and gets the word X as a sum does.
func (s *sweep) stepped(m Move, terms []*term.Term) bool {
	t := terms[0]
	args, ok := s.wordsOf(t.Args)
	if !ok || t.Op != term.OpIte {
		return false
	}
	raised := func(by blast.Word) []scaled { return append(once(args[2]), scaled{by, m.Number, 0}) }
	return s.follows(equation{left: once(args[1]), right: raised(one), width: t.Width}, m.AndBy) &&
		s.settle(t, equation{left: once(m.X), right: raised(args[0]), width: t.Width}, m.By)
}

// sameLow takes two words that are congruent in their width, and so equal. Y replaces X at the ones of Number.
func (s *sweep) sameLow(m Move, _ []*term.Term) bool {
	width := len(m.X)
	if width < 1 || width > term.MaxWidth || len(m.Y) != width {
		return false
	}
	if !s.follows(equation{left: once(m.X), right: once(m.Y), width: width}, m.By) {
		return false
	}
	for i, w := range m.X {
		if m.Number>>i&1 == 1 {
			s.replace(w, m.Y[i])
		}
	}
	return true
}

// zero takes the exact equation Number. No weight in it is negative, so a side is zero just if all its wires are
// low. X and Y list the wires of its sides, and Wire says that both are zero or neither is.
func (s *sweep) zero(m Move, _ []*term.Term) bool {
	if m.Number >= uint64(len(s.equations)) || !s.equations[m.Number].isExact {
		return false
	}
	wiresOf := func(sum []scaled) blast.Word {
		wires := blast.Word{blast.Low}
		for _, addend := range sum {
			if addend.coef != 0 {
				wires = append(wires, addend.bits.Map(s.current)...)
			}
		}
		slices.Sort(wires)
		return slices.Compact(wires)
	}
	e := s.equations[m.Number]
	return slices.Equal(wiresOf(e.left), wiresOf(once(m.X))) && slices.Equal(wiresOf(e.right), wiresOf(once(m.Y))) &&
		s.learn(m.Wire, s.own.Xor(s.own.IsZero(m.X.Map(s.twin)), s.own.IsZero(m.Y.Map(s.twin))).Not())
}

// foldOf gives 16 bits that are congruent to x modulo 65535. There 2^16 is 1, so a bit may move down 16 places.
func (s *sweep) foldOf(x blast.Word) blast.Word {
	for len(x) > 2*foldWidth {
		columns := make([]blast.Word, foldWidth)
		for i, w := range x {
			columns[i%foldWidth] = append(columns[i%foldWidth], w)
		}
		x = s.addColumns(columns, 0)
	}
	x = x.Resize(2 * foldWidth)
	halves := s.own.Add(x[:foldWidth].Resize(foldWidth+1), x[foldWidth:].Resize(foldWidth+1), blast.Low)
	// With a carry, the low bits of that are at most 0xfffe. So adding the carry cannot overflow.
	return s.own.Add(halves[:foldWidth], blast.Constant(0, foldWidth), halves[foldWidth])
}

// fold adds the equation that X, which is the fold of Y, is congruent to it modulo 65535.
func (s *sweep) fold(m Move, _ []*term.Term) bool {
	s.equations = append(s.equations, equation{left: once(m.X), right: once(m.Y), width: folded})
	return slices.Equal(m.X.Map(s.twin), s.foldOf(m.Y.Map(s.twin)))
}

func (s *sweep) isOnes(x blast.Word) blast.Wire { return s.own.IsZero(x.Map(blast.Wire.Not)) }

// remainder gives x % 65535 the word X: the fold of x, or zero if that is 65535. It adds that X is congruent to x.
func (s *sweep) remainder(m Move, terms []*term.Term) bool {
	t := terms[0]
	if t.Op != term.OpURem || !t.Args[1].IsConst() || t.Args[1].Value != foldModulus || s.word(t.Args[0]) == nil {
		return false
	}
	x := s.word(t.Args[0])
	fold := s.foldOf(x.Map(s.twin))
	s.words[t] = m.X.Resize(t.Width)
	s.equations = append(s.equations, equation{left: once(m.X), right: once(x), width: folded})
	return slices.Equal(m.X.Map(s.twin), s.own.Choose(s.isOnes(fold), blast.Constant(0, foldWidth), fold))
}

// eitherArm takes a choice, and Wire, which is high when its condition has the value Number. Then X equals Y, as
// the window shows, and each pair of their wires is an equation for the time of this move. If these make the
// arms congruent modulo 65535, the choice is always congruent to the arm that it has otherwise. It adds that.
func (s *sweep) eitherArm(m Move, terms []*term.Term) bool {
	t := terms[0]
	if t.Op != term.OpIte || m.Number > 1 || !s.isAll(blast.Word{m.Wire ^ blast.Wire(1-m.Number)}, t.Args[0]) {
		return false
	}
	words, ok := s.wordsOf([]*term.Term{t, t.Arm(m.Number), t.Arm(1 - m.Number)})
	if !ok || !s.areEqual(m.X, m.Y, m, m.Wire) {
		return false
	}
	lasting := len(s.equations)
	for i := range m.X {
		s.equations = append(s.equations, equation{left: once(m.X[i : i+1]), right: once(m.Y[i : i+1]), isExact: true})
	}
	follows := s.follows(equation{left: once(words[1]), right: once(words[2]), width: folded}, m.By)
	s.equations = append(s.equations[:lasting], equation{left: once(words[0]), right: once(words[2]), width: folded})
	return follows
}

// alike takes two words of 16 bits that are congruent modulo 65535. Wire says that they are equal, or that one is
// zero and the other 65535.
func (s *sweep) alike(m Move, _ []*term.Term) bool {
	congruent := equation{left: once(m.X), right: once(m.Y), width: folded}
	if len(m.X) != foldWidth || len(m.Y) != foldWidth || !s.follows(congruent, m.By) {
		return false
	}
	c, x, y := s.own, m.X.Map(s.twin), m.Y.Map(s.twin)
	areEnds := c.Or(c.And(c.IsZero(x), s.isOnes(y)), c.And(s.isOnes(x), c.IsZero(y)))
	return s.learn(m.Wire, c.Or(c.Equal(x, y), areEnds))
}
