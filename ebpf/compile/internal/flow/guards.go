package flow

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// either gives x || y with the conjuncts that they share set apart, and what is left of each without those.
func either(b *term.Builder, x, y *term.Term) (guard, ownX, ownY *term.Term) {
	var shared, onlyX, onlyY []*term.Term
	for _, conjunct := range x.Conjuncts() {
		if slices.Contains(y.Conjuncts(), conjunct) {
			shared = append(shared, conjunct)
		} else {
			onlyX = append(onlyX, conjunct)
		}
	}
	for _, conjunct := range y.Conjuncts() {
		if !slices.Contains(shared, conjunct) {
			onlyY = append(onlyY, conjunct)
		}
	}
	ownX, ownY = b.And(onlyX...), b.And(onlyY...)
	return b.And(append(shared, b.Or(ownX, ownY))...), ownX, ownY
}

// pattern says that the bits under mask are value.
type pattern struct{ mask, value uint64 }

// fixedBits gives bits of symbols that have one value whenever cond holds.
func fixedBits(b *term.Builder, cond *term.Term) map[*term.Term]pattern {
	fixed := map[*term.Term]pattern{}
	fix := func(t *term.Term, value uint64) {
		whole, low := t, 0
		if t.Op == term.OpSlice {
			whole, low = t.Args[0], t.Low
		}
		if whole.IsSymbol() {
			fixed[whole] = pattern{term.Mask(t.Width) << low, value << low}
		}
	}
	alternatives := disjuncts(b, cond)
	switch {
	case len(alternatives) > 1:
		fixed = fixedBits(b, alternatives[0])
		for _, alternative := range alternatives[1:] {
			other := fixedBits(b, alternative)
			for symbol, p := range fixed {
				mask := p.mask & other[symbol].mask &^ (p.value ^ other[symbol].value)
				fixed[symbol] = pattern{mask, p.value & mask}
			}
		}
	case cond.Op == term.OpAnd:
		for _, conjunct := range cond.Args {
			for symbol, p := range fixedBits(b, conjunct) {
				fixed[symbol] = pattern{fixed[symbol].mask | p.mask, fixed[symbol].value | p.value}
			}
		}
	case cond.Op == term.OpEq && cond.Args[1].IsConst():
		fix(cond.Args[0], cond.Args[1].Value)
	case cond.Op == term.OpNot:
		fix(cond.Args[0], 0)
	default:
		fix(cond, 1)
	}
	return fixed
}

// distinguishingBit gives a test of one bit that holds whenever x does and never when y does, or nil.
func distinguishingBit(b *term.Builder, x, y *term.Term) *term.Term {
	inX, inY := fixedBits(b, x), fixedBits(b, y)
	for _, symbol := range slices.SortedFunc(maps.Keys(inX), term.Compare) {
		p, q := inX[symbol], inY[symbol]
		differing := p.mask & q.mask & (p.value ^ q.value)
		switch {
		case differing&p.value != 0:
			return b.Slice(symbol, bits.TrailingZeros64(differing&p.value), 1)
		case differing != 0:
			return b.Not(b.Slice(symbol, bits.TrailingZeros64(differing), 1))
		}
	}
	return nil
}

// testCost estimates the instructions that turn a condition into a number.
func testCost(cond *term.Term) int {
	const window = 4 // bytes that one load and comparison cover
	switch cond.Op {
	case term.OpNot:
		return testCost(cond.Args[0])
	case term.OpAnd:
		cost, equalities := 0, 0
		for _, conjunct := range cond.Args {
			if conjunct.Op == term.OpEq {
				equalities++
			} else {
				cost += testCost(conjunct) + 1
			}
		}
		return cost + 4*((equalities+window-1)/window) - 1
	case term.OpEq:
		return 3
	case term.OpUle:
		return 2
	default:
		return 1
	}
}

// eitherCost estimates the instructions that x || y takes beyond x alone. Values of one byte are bits of a constant.
func eitherCost(x, y *term.Term) int {
	if len(term.SymbolsIn(x, y)) == 1 || x.Symbols() == y.Symbols() && x.Op == term.OpEq {
		return 3
	}
	return testCost(x) + testCost(y)
}
