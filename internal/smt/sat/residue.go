package sat

import (
	"context"
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// A one's-complement sum is a sum modulo 65535 (RFC 1071). As 2^16 is 1 there, a bit counts the same in
// either half of a word, a fold changes nothing, a swap of bytes multiplies by 256, and a complement by
// -1. Each adder gives a linear equation modulo 65535 between wires. Elimination then shows which words
// are congruent, and each such pair gets a fact about their folds. Whether a fold is 0 or 0xffff, which
// are congruent, is left to gini.
const (
	foldWidth = 16
	modulus   = 1<<foldWidth - 1
)

// residue is a sum of gates, each times a weight that is not zero, modulo 65535. The key unit is no gate:
// it holds the constant. Nor are the negative keys: they count the log's equations that were added to what the
// sum first was, each as its left side minus its right.
type residue map[int]uint64

const (
	unit     = 0
	minusOne = modulus - 1
)

func (r residue) addKey(key int, weight uint64) {
	r[key] = (r[key] + weight%modulus) % modulus
	if r[key] == 0 {
		delete(r, key)
	}
}

func (r residue) addWire(w wire, weight uint64) {
	weight %= modulus
	if w.negated() {
		// The negation of a bit is one minus the bit.
		r.addKey(unit, weight)
		weight *= minusOne
	}
	if w.gate() != low.gate() {
		r.addKey(w.gate(), weight)
	}
}

func (r residue) addWord(x word, coef uint64) residue {
	for i, w := range x {
		r.addWire(w, coef%modulus<<(i%foldWidth))
	}
	return r
}

func (r residue) add(other residue, coef uint64) residue {
	for key, weight := range other {
		r.addKey(key, coef%modulus*weight)
	}
	return r
}

func difference(x, y word) residue { return residue{}.addWord(x, 1).addWord(y, minusOne) }

// because notes that a multiple of one of the log's equations is part of r.
func (r residue) because(equation int, factor uint64) residue {
	r.addKey(-1-equation, factor)
	return r
}

// why gives the equations that are part of r.
func (r residue) why() multiples {
	why := multiples{}
	for key, factor := range r {
		if key < unit {
			why[-1-key] = factor
		}
	}
	return why
}

// gates lists the keys that are gates, in rising order.
func (r residue) gates() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r)), func(key int) bool { return key <= unit })
}

// equation is a residue that is zero, and in which the pivot has the weight -1.
type equation struct {
	pivot int
	zero  residue
}

// residues is what is known modulo 65535.
type residues struct {
	// equations are such that none has the pivot of an earlier one. pivots has the index of each.
	equations []equation
	pivots    map[int]int
	// words may be checksums. classes has one of each kind, by the gates in its reduced residue.
	words   []word
	classes map[string][]reducedWord
}

type reducedWord struct {
	bits word
	residue
}

func newResidues() residues {
	return residues{pivots: map[int]int{}, classes: map[string][]reducedWord{}}
}

// reduce takes every pivot out of r, the earliest first, so that none comes back.
func (rs *residues) reduce(r residue) residue {
	for {
		earliest := len(rs.equations)
		for key := range r {
			if index, found := rs.pivots[key]; found {
				earliest = min(earliest, index)
			}
		}
		if earliest == len(rs.equations) {
			return r
		}
		e := rs.equations[earliest]
		r.add(e.zero, r[e.pivot])
	}
}

// learn records that a residue is zero. 65535 is no prime, so there may be no weight to divide by. The
// equation is then dropped.
func (rs *residues) learn(zero residue) {
	for _, gate := range slices.Backward(rs.reduce(zero).gates()) {
		inverse := new(big.Int).ModInverse(new(big.Int).SetUint64(zero[gate]), big.NewInt(modulus))
		if inverse != nil {
			rs.pivots[gate] = len(rs.equations)
			rs.equations = append(rs.equations, equation{gate, residue{}.add(zero, minusOne*inverse.Uint64())})
			return
		}
	}
}

// equate records that two words are congruent, as an equation of the log says.
func (rs *residues) equate(x, y word, equation int) { rs.learn(difference(x, y).because(equation, 1)) }

// forget drops all but the first count equations.
func (rs *residues) forget(count int) {
	for _, e := range rs.equations[count:] {
		delete(rs.pivots, e.pivot)
	}
	rs.equations = rs.equations[:count]
}

func (sum columns) residue() residue {
	total := residue{}
	total.addKey(unit, sum.constant)
	for place, column := range sum.wires {
		for _, w := range column {
			total.addWire(w, 1<<(place%foldWidth))
		}
	}
	return total
}

// relateSum learns the equation of an adder, whose outputs are the whole total.
func (s *sweeper) relateSum(outputs word, total residue, equation int) {
	s.residues.learn(total.addWord(outputs, minusOne).because(equation, minusOne))
	if len(outputs) >= foldWidth {
		s.relate(outputs)
	}
}

// relateChoice learns that a choice is congruent to one arm if, whenever it takes the other, the arms are.
func (s *sweeper) relateChoice(t *term.Term, bits word, condition wire, then, otherwise word) {
	arms := [2]word{otherwise, then}
	for _, value := range [2]int{1, 0} {
		shown := s.congruentIf(condition^wire(1-value), arms[value], arms[1-value])
		if shown != nil {
			shown.Number = uint64(value)
			s.residues.equate(bits, arms[1-value], s.log.writeEquation(*shown, t))
			s.relate(bits)
			return
		}
	}
}

// congruentIf gives the move that shows two words to be congruent where a wire is high, or nil.
func (s *sweeper) congruentIf(condition wire, x, y word) *step.Move {
	defer s.residues.forget(len(s.residues.equations))
	shown := &step.Move{Kind: step.EitherArm, Wire: blast.Wire(condition)}
	for i, pair := range s.implied(condition) {
		s.residues.equate(pair[:1], pair[1:], s.log.equations+i)
		shown.X, shown.Y = append(shown.X, blast.Wire(pair[0])), append(shown.Y, blast.Wire(pair[1]))
	}
	rest := s.residues.reduce(difference(x, y))
	if len(rest.gates()) > 0 || rest[unit] != 0 {
		return nil
	}
	shown.Free, shown.By = s.edgeOf(condition), rest.why().logged()
	return shown
}

// remainder gives x modulo 65535, which is its fold unless that is 0xffff.
func (s *sweeper) remainder(ctx context.Context, t *term.Term, x word) word {
	folded := s.fold(x)
	bits := s.choose(s.isZero(complement(folded)), constant(0, foldWidth), folded)
	fact := s.isZero(complement(bits)).not()
	s.note(bits, fact)
	s.log.write(step.Move{Kind: step.Imply, X: logged(fact), Free: logged(folded...)})
	s.residues.equate(bits, x, s.log.writeEquation(step.Move{Kind: step.Remainder, X: logged(bits...)}, t))
	s.relate(bits)
	return moved(s.merge(ctx, bits, guessEqual), 0, len(x), low)
}

// relate looks for an earlier word whose residue gives that of a new one, and notes how.
func (s *sweeper) relate(bits word) {
	rs := &s.residues
	rs.words = append(rs.words, bits)
	own := rs.reduce(residue{}.addWord(bits, 1))
	gates := own.gates()
	if len(gates) == 0 {
		s.noteCongruent(bits, constant(own[unit], foldWidth), own)
		return
	}
	class := fmt.Sprint(gates)
	for _, other := range rs.classes[class] {
		if image, why := s.image(other, own, gates); image != nil {
			s.noteCongruent(bits, image, why.add(own, 1))
			return
		}
	}
	rs.classes[class] = append(rs.classes[class], reducedWord{bits, own})
}

// noteCongruent notes a fact about two words. The equations in why take their difference to zero.
func (s *sweeper) noteCongruent(bits, image word, why residue) {
	folded := s.fold(bits)
	fact := s.congruent(folded, image)
	if s.congruences[fact] {
		return
	}
	s.congruences[fact] = true
	s.note(bits, fact)
	by := why.because(s.logFold(folded, bits), minusOne).why().logged()
	s.log.write(step.Move{Kind: step.Alike, X: logged(folded...), Y: logged(image...), Wire: blast.Wire(fact), By: by})
}

// logFold gives the log's equation between a word and its fold.
func (s *sweeper) logFold(folded, x word) int {
	return s.log.writeEquation(step.Move{Kind: step.Fold, X: logged(folded...), Y: logged(x...)})
}

// relateAgain relates all words anew, as the conditions may have given equations since they were built.
func (s *sweeper) relateAgain() {
	words := s.residues.words
	s.residues.words = nil
	clear(s.residues.classes)
	for _, bits := range words {
		s.relate(bits)
	}
}

// image gives 16 bits with the wanted residue, made from a word over the same gates by a rotation, a
// complement and the addition of a constant. It gives nil if those cannot do it. The equations in why
// take the wanted residue minus the bits to zero.
func (s *sweeper) image(from reducedWord, wanted residue, gates []int) (bits word, why residue) {
	for turn := range foldWidth {
		for _, sign := range [...]uint64{1, minusOne} {
			factor := sign << turn % modulus
			isOff := func(gate int) bool { return factor*from.residue[gate]%modulus != wanted[gate] }
			if slices.ContainsFunc(gates, isOff) {
				continue
			}
			folded := s.fold(from.bits)
			turned := slices.Concat(folded[foldWidth-turn:], folded[:foldWidth-turn])
			if sign == minusOne {
				turned = complement(turned)
			}
			missing := (wanted[unit] + minusOne*factor*from.residue[unit]) % modulus
			raised := slices.Concat(turned, constant(missing, foldWidth))
			bits, why = s.fold(raised), residue{}.add(from.residue, minusOne*factor)
			return bits, why.because(s.logFold(folded, from.bits), factor).because(s.logFold(bits, raised), 1)
		}
	}
	return nil, nil
}

// fold gives 16 bits that are congruent to x, and zero only if x is.
func (c *circuit) fold(x word) word {
	for len(x) > 2*foldWidth {
		sum := columns{wires: make([][]wire, foldWidth)}
		for i, w := range x {
			sum.wires[i%foldWidth] = append(sum.wires[i%foldWidth], w)
		}
		x = c.total(sum)
	}
	x = moved(x, 0, 2*foldWidth, low)
	widened := func(half word) word { return moved(half, 0, foldWidth+1, low) }
	once := c.add(widened(x[:foldWidth]), widened(x[foldWidth:]), low)
	// Two halves add up to at most 0x1fffe, so their carry does not carry again.
	return c.add(once[:foldWidth], constant(0, foldWidth), once[foldWidth])
}

// congruent is high if two words of 16 bits are equal, or are 0 and 0xffff.
func (c *circuit) congruent(x, y word) wire {
	opposite := c.or(c.and(c.isZero(x), c.isZero(complement(y))), c.and(c.isZero(complement(x)), c.isZero(y)))
	return c.or(c.equal(x, y), opposite)
}
