package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// This file makes a question smaller before a solver is asked for a packet. A path through twenty options,
// or a checksum over fifty bytes, has a great many packets and is still hard to solve. With most bytes at
// their least values it has a few, and is easy. If it has none, that says nothing.

const (
	// maxChained is how many bytes an offset may depend on and still be left to the solver.
	maxChained = 3
	// freeBytes is how many bytes of a long sum stay open. They can give it any value of 32 bits.
	freeBytes = 4
	// maxPinTries is how many values of a byte are tried, from the least that the linear facts allow.
	maxPinTries = 8
)

// pinBytes gives facts with more bytes fixed, or facts themselves if they are easy or no value suits.
func (p *problem) pinBytes(facts *words.Facts) *words.Facts {
	pinned := facts
	isChained := p.isChained(facts)
	for p.stopped == nil {
		symbols := p.longestOffset(pinned)
		if !isChained || len(symbols) == 0 {
			symbols = p.spareBytes(pinned)
		}
		if len(symbols) == 0 {
			break
		}
		// Some byte has a constant place, and the places of the others follow from it.
		first := slices.MinFunc(symbols, func(x, y *term.Term) int { return rankOfPlace(x) - rankOfPlace(y) })
		pinned = p.pinLeast(pinned, first)
		if pinned == nil {
			return facts
		}
	}
	return pinned
}

func (p *problem) isChained(facts *words.Facts) bool { return len(p.longestOffset(facts)) > maxChained }

func rankOfPlace(read *term.Term) int {
	if !read.Args[0].IsConst() {
		return endless
	}
	return int(min(read.Args[0].Value, endless-1))
}

func (p *problem) bytesIn(t *term.Term) []*term.Term {
	isOther := func(symbol *term.Term) bool { return symbol.Op != term.OpByte }
	return slices.DeleteFunc(slices.Clone(p.words.Symbols(t)), isOther)
}

// longestOffset gives the bytes in the offset that has the most, of all that facts read at.
func (p *problem) longestOffset(facts *words.Facts) (longest []*term.Term) {
	for _, condition := range facts.Conditions() {
		for _, read := range p.words.Symbols(condition) {
			if read.Op == term.OpByte && len(p.words.Symbols(read.Args[0])) > len(longest) {
				if inner := p.bytesIn(read.Args[0]); len(inner) > len(longest) {
					longest = inner
				}
			}
		}
	}
	return longest
}

// spareBytes gives the bytes of a condition that has more than freeBytes.
func (p *problem) spareBytes(facts *words.Facts) []*term.Term {
	for _, condition := range facts.Conditions() {
		if symbols := p.bytesIn(condition); len(symbols) > freeBytes {
			return symbols
		}
	}
	return nil
}

// pinLeast gives a byte the least value that is not plainly impossible, or is nil.
func (p *problem) pinLeast(facts *words.Facts, read *term.Term) *words.Facts {
	var least int64
	if form, ok := facts.Linear(facts.Simplify(read)); ok {
		least = facts.Least(form)
	}
	tries := 0
	for value := range facts.Values(read).All() {
		if int64(value) < least {
			continue
		}
		pinned := facts.Assume(p.terms.Eq(read, p.terms.Const(value, read.Width)))
		if !pinned.Impossible() && pinned.Least(p.length()) <= -pinned.Least(p.length().Negated()) {
			return pinned
		}
		tries++
		if tries == maxPinTries {
			break
		}
	}
	return nil
}
