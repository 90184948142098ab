package flow

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// This file has the terms of a blend. A function takes what two strands have, in the order of those strands, and gives
// nil if no one term can be both.

// sureLengths gives lengths without which a packet is rejected anyway, if s is its strand. One of them may be the
// most that every packet has past the variable part of near.
func (z *zipper) sureLengths(s strand, near Linear) []Linear {
	lengths := slices.Clip(z.at.lengths)
	for _, d := range s.lengths {
		lengths = append(lengths, d.length)
	}
	near.Const = z.demands.From(z.fork, near)
	if near.Const != NoDemand {
		lengths = append(lengths, near)
	}
	return lengths
}

func (z *zipper) isSure(length Linear, s strand) bool {
	settled := s.facts.settle(length)
	includes := func(sure Linear) bool { return sure.Includes(length) || s.facts.settle(sure).Includes(settled) }
	return slices.ContainsFunc(z.sureLengths(s, settled), includes)
}

// longestSure gives the longest sure length that is a constant away from near.
func (z *zipper) longestSure(s strand, near Linear) (longest Linear, found bool) {
	for _, sure := range z.sureLengths(s, near) {
		if sure.Covers(near) && (!found || sure.Const > longest.Const) {
			longest, found = Linear{near.Addends, sure.Const}, true
		}
	}
	return longest, found
}

// bothDemand gives a length that is the given one in s, and that the other strand demands too.
func (z *zipper) bothDemand(length Linear, s, other strand) *term.Term {
	own := length.Term(z.p.Terms)
	if z.isSure(length, other) && z.isReadable(own, other) {
		return own
	}
	// A choice that is paid for needs no further pointer.
	for _, sure := range slices.Backward(z.sureLengths(other, length)) {
		if _, varying := z.splitChoice(length, sure, s, other); z.choices[varying] {
			return z.chooseOffset(length, sure, s, other)
		}
	}
	sure, found := z.longestSure(other, length)
	if !found {
		return nil
	}
	return z.chooseOffset(length, sure, s, other)
}

// lengthsToRead gives, for each byte in t, the length that a packet needs to have it.
func (z *zipper) lengthsToRead(t *term.Term) (lengths []Linear) {
	for _, symbol := range term.SymbolsIn(t) {
		if symbol.Op == term.OpByte {
			length := z.demands.Offset(symbol.Args[0])
			length.Const++
			lengths = append(lengths, length)
		}
	}
	return lengths
}

// isReadable reports whether t can be evaluated in a strand that does not have it.
func (z *zipper) isReadable(t *term.Term, s strand) bool {
	isBeyond := func(length Linear) bool { return !z.isSure(length, s) }
	return !t.Contains(term.OpLength) && !t.Contains(term.OpApply) && !slices.ContainsFunc(z.lengthsToRead(t), isBeyond)
}

// readable gives a term that is t in s, and can be evaluated in the other strand too. If that one demands fewer
// bytes, it reads that much earlier there: for TCP's 20 and UDP's 8, byte(12) becomes byte(12*tcp).
func (z *zipper) readable(t *term.Term, s, other strand) *term.Term {
	if z.isReadable(t, other) {
		return t
	}
	from, reads := z.firstRead(t)
	long, isDemanded := z.longestSure(s, from)
	short, isReached := z.longestSure(other, from)
	earlier := Linear{from.Addends, from.Const - (long.Const - short.Const)}
	if !reads || !isDemanded || !isReached || earlier.Const < 0 || treeSize(t, maxMovedSize) >= maxMovedSize {
		return nil
	}
	if !z.isReadable(z.move(t, from, earlier.Term(z.p.Terms)), other) {
		return nil
	}
	offset := z.chooseOffset(from, earlier, s, other)
	if offset == nil {
		return nil
	}
	return z.move(t, from, offset)
}

// pay adds the cost of a term that depends on the selector, unless that was paid before.
func (z *zipper) pay(t *term.Term, cost int) {
	if !z.choices[t] {
		z.choices[t] = true
		z.cost += cost
	}
}

// payForSelector pays for the selector as a number. That takes the place of a jump.
func (z *zipper) payForSelector() { z.pay(z.selector, testCost(z.selector)-1) }

// firstRead gives the lowest offset that t reads, if all its reads are a constant apart.
func (z *zipper) firstRead(t *term.Term) (first Linear, ok bool) {
	term.Walk(func(part *term.Term) bool {
		if part.Op != term.OpByte {
			return true
		}
		offset := z.demands.Offset(part.Args[0])
		if !ok || offset.SameBase(first) && offset.Const < first.Const {
			first, ok = offset, true
		}
		return false
	}, t)
	return first, ok
}

// move gives t with each read that is a constant past from as far past to.
func (z *zipper) move(t *term.Term, from Linear, to *term.Term) *term.Term {
	b := z.p.Terms
	if t.Op == term.OpByte {
		if offset := z.demands.Offset(t.Args[0]); offset.SameBase(from) {
			return b.Byte(b.AddConst(to, offset.Const-from.Const))
		}
	}
	if t.IsSymbol() || !t.Contains(term.OpByte) {
		return t
	}
	args := make([]*term.Term, len(t.Args))
	for i, arg := range t.Args {
		args[i] = z.move(arg, from, to)
	}
	return b.Rebuild(t, args...)
}

// maxMovedSize bounds the terms that are compared by moving, which walks them as trees.
const maxMovedSize = 64

// areAlike reports whether two terms are the same but for where they read.
func (z *zipper) areAlike(first, second *term.Term) bool {
	if first == second {
		return true
	}
	from, readsFirst := z.firstRead(first)
	to, readsSecond := z.firstRead(second)
	return readsFirst && readsSecond && first.Op == second.Op && treeSize(first, maxMovedSize) < maxMovedSize &&
		z.move(first, from, to.Term(z.p.Terms)) == second
}

// treeSize counts the terms in t above its symbols, each as often as it occurs, but stops at about most.
func treeSize(t *term.Term, most int) int {
	size := 1
	for _, arg := range t.Args {
		if !t.IsSymbol() && size < most {
			size += treeSize(arg, most-size)
		}
	}
	return size
}

// moved chooses between two terms that areAlike, by where it reads. So it reads only what its strand would.
func (z *zipper) moved(first, second *term.Term, x, y strand) *term.Term {
	if first == second {
		return first
	}
	from, _ := z.firstRead(first)
	to, _ := z.firstRead(second)
	offset := z.chooseOffset(from, to, x, y)
	if offset == nil {
		return nil
	}
	return z.move(first, from, offset)
}

// choose gives one value for two.
func (z *zipper) choose(first, second *term.Term, x, y strand) *term.Term {
	b := z.p.Terms
	if z.areAlike(first, second) {
		return z.moved(first, second, x, y)
	}
	if sumX, sumY := x.facts.Flatten(first), y.facts.Flatten(second); sumX.onlyCounts() && sumY.onlyCounts() {
		sum, varying := z.splitChoice(sumX, sumY, x, y)
		if varying != nil && z.payForChoice(varying, x, y) {
			z.pay(sum.Term(b), 1)
			return b.Resize(sum.Term(b), first.Width)
		}
	}
	first, second = z.readable(first, x, y), z.readable(second, y, x)
	if first == nil || second == nil {
		return nil
	}
	chosen := b.Ite(x.applies, first, second)
	z.payForSelector()
	z.pay(chosen, iteCost(first, second))
	return chosen
}

// onlyCounts reports whether l is a constant plus multiples of conditions, as earlier blends make them.
func (l Linear) onlyCounts() bool {
	return l.suitsPointer() && !slices.ContainsFunc(l.Addends, func(a Addend) bool { return a.Term.Width > 1 })
}

// iteCost estimates the instructions that compute two values and choose, beyond those for the cheaper.
func iteCost(first, second *term.Term) int {
	const load, mask, blend = 3, 2, 4
	switch {
	case first.IsZero() || second.IsZero():
		return load + mask
	case first.IsConst() && second.IsConst():
		return blend
	default:
		return load + blend
	}
}

// chooseOffset gives one place in the packet for two. A pointer to it needs a check of its own.
func (z *zipper) chooseOffset(first, second Linear, x, y strand) *term.Term {
	sum, varying := z.splitChoice(first, second, x, y)
	if varying == nil || !z.payForChoice(varying, x, y) {
		return nil
	}
	const addAndCheck = 3
	z.pay(z.p.Terms.Byte(sum.Variable().Term(z.p.Terms)), addAndCheck)
	return sum.Term(z.p.Terms)
}

// splitChoice gives the choice between two sums as what they share plus a term that varies. That term is the same
// for any two sums that are as far apart, and it is never negative, so one pointer serves them all.
func (z *zipper) splitChoice(first, second Linear, x, y strand) (sum Linear, varying *term.Term) {
	b := z.p.Terms
	first, second = x.facts.expressBy(first, second), y.facts.expressBy(second, first)
	sum.Const = min(first.Const, second.Const)
	for _, a := range first.Addends {
		sum = sum.Plus(a.Term, min(a.Coef, second.Coef(a.Term)))
	}
	restX, restY := first.Minus(sum), second.Minus(sum)
	if restX.Coef(z.p.Cursor) != 0 || restY.Coef(z.p.Cursor) != 0 {
		return Linear{}, nil
	}
	switch {
	case len(restX.Addends)+len(restY.Addends) > 0:
		varying = b.Ite(x.applies, restX.Term(b), restY.Term(b))
	case restX.Const > 0:
		varying = Linear{}.Plus(x.applies, restX.Const).Term(b)
	default:
		varying = Linear{}.Plus(y.applies, restY.Const).Term(b)
	}
	return z.demands.Offset(b.Add(sum.Term(b), varying)), varying
}

// payForChoice pays for the term that varies in a choice of sums, and reports whether both strands can evaluate it.
func (z *zipper) payForChoice(varying *term.Term, x, y strand) bool {
	const multiple = 2
	cost, chosen := multiple, varying.Parts()[len(varying.Parts())-1]
	if chosen.Op == term.OpIte {
		// The builder turns a negated condition round.
		first, second := chosen.Args[1], chosen.Args[2]
		if chosen.Args[0] != x.applies {
			first, second = second, first
		}
		if !z.isReadable(first, y) || !z.isReadable(second, x) {
			return false
		}
		cost = iteCost(first, second)
	}
	z.payForSelector()
	z.pay(varying, cost)
	return true
}

// settle gives l with the addends that the facts fix added to its constant.
func (f *Facts) settle(l Linear) Linear {
	for _, a := range l.Addends {
		if r := f.Range(a.Term); r.Lo == r.Hi && r.Hi <= maxAddend {
			l = l.Plus(a.Term, -a.Coef)
			l.Const += a.Coef * int64(r.Lo)
		}
	}
	return l
}

// expressBy writes l with those addends of another sum that the facts fix, so that the two have more in common.
func (f *Facts) expressBy(l, other Linear) Linear {
	for _, a := range other.Addends {
		r := f.Range(a.Term)
		if part := a.Coef * int64(r.Lo); l.Coef(a.Term) == 0 && r.Lo == r.Hi && r.Hi <= maxAddend && part <= l.Const {
			l = l.Plus(a.Term, a.Coef)
			l.Const -= part
		}
	}
	return l
}
