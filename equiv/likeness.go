package equiv

import (
	"math/big"
	"math/bits"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// atoms knows what terms are put together from, whatever the order: the tests that a condition combines, or the
// values that a tree of choices picks from. Two builds that join the same paths differently agree in those.
type atoms struct {
	sets  map[*term.Term]*big.Int
	count int
}

func newAtoms() *atoms { return &atoms{sets: map[*term.Term]*big.Int{}} }

// of gives a set with a bit for each atom of t.
func (a *atoms) of(t *term.Term) *big.Int {
	t = kernelOf(t)
	set := a.sets[t]
	if set != nil {
		return set
	}
	set = new(big.Int)
	parts := partsOf(t)
	for _, part := range parts {
		set.Or(set, a.of(part))
	}
	if parts == nil {
		set.SetBit(set, a.count, 1)
		a.count++
	}
	a.sets[t] = set
	return set
}

// partsOf gives the conjuncts of a conjunction or the arms of a choice, and else nil.
func partsOf(t *term.Term) []*term.Term {
	switch {
	case t.Op == term.OpAnd && t.Width == 1:
		return t.Args
	case t.Op == term.OpIte:
		return t.Args[1:]
	default:
		return nil
	}
}

// apart counts the atoms that only one of two terms has.
func (a *atoms) apart(x, y *term.Term) (count int) {
	for _, word := range new(big.Int).Xor(a.of(x), a.of(y)).Bits() {
		count += bits.OnesCount(uint(word))
	}
	return count
}

// makeup is the same for terms of one width that have the same atoms.
type makeup struct {
	width int
	hash  uint64
}

func (a *atoms) makeupOf(t *term.Term) makeup {
	m := makeup{width: t.Width}
	for _, word := range a.of(t).Bits() {
		m.hash = term.Mix(m.hash+1, uint64(word))
	}
	return m
}
