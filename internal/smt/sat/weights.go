package sat

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// weights is a sum of gates, each times its weight, modulo 2^64. It does not depend on how the bits
// were grouped into words, or on the order in which those were added.
type weights struct {
	of       map[int]uint64
	constant uint64
	// why has the equations that were added to what the sum first was, each as its left side minus its right.
	why multiples
}

func newWeights() *weights { return &weights{of: map[int]uint64{}, why: multiples{}} }

func weightsOf(x word) *weights {
	f := newWeights()
	f.addWord(x, 1)
	return f
}

func (f *weights) clone() *weights { return &weights{maps.Clone(f.of), f.constant, maps.Clone(f.why)} }

func (f *weights) addGate(gate int, weight uint64) {
	f.of[gate] += weight
	if f.of[gate] == 0 || gate == low.gate() {
		delete(f.of, gate)
	}
}

func (f *weights) addWord(x word, coef uint64) {
	for i, w := range x {
		weight := coef << i
		if w.negated() {
			// The negation of a bit is one minus the bit.
			f.constant += weight
			weight = -weight
		}
		f.addGate(w.gate(), weight)
	}
}

func (f *weights) add(other *weights, coef uint64) {
	f.constant += coef * other.constant
	f.why.add(other.why, coef)
	for gate, weight := range other.of {
		f.addGate(gate, coef*weight)
	}
}

// gates lists, in rising order, the gates that bear on the low width bits.
func (f *weights) gates(width int) []int {
	all := slices.Sorted(maps.Keys(f.of))
	return slices.DeleteFunc(all, func(gate int) bool { return f.of[gate]&term.Mask(width) == 0 })
}

// digits counts the wires that a weight puts into columns: the digits of its non-adjacent form that are
// not zero. The digits of a sum are at most those of its parts together.
func digits(weight uint64, width int) int {
	half := weight & term.Mask(width) >> 1
	return bits.OnesCount64((half ^ (weight + half)) & term.Mask(width))
}

// size counts the wires that m times f puts into columns.
func (f *weights) size(m uint64, width int) (count int) {
	for _, weight := range f.of {
		count += digits(m*weight, width)
	}
	return count
}

// anchor gives the first gate with an odd weight, or zero.
func (f *weights) anchor() (first int) {
	for gate, weight := range f.of {
		if weight&1 == 1 && (first == 0 || gate < first) {
			first = gate
		}
	}
	return first
}
