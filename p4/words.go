package p4

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
)

// A varbit is only a place in the packet, and compiled code reads the packet only near the cursor. So the
// words of a varbit that some checksum may take are added up as it is extracted, and travel with it.

const (
	wordBits = 16
	// totalWidth is that of each half of a types.VarbitWords.
	totalWidth = 32
	// wordsWidth is that of a varbit's plane of words. Its low register has the total, and its high one the
	// bits of the length that make no whole word. Apart like that, they are mostly seen to be always zero.
	wordsWidth = term.MaxWidth + spareWidth
	spareWidth = 4
)

// findSummedWidths finds the varbits that need a total. Going by width covers all that one may be copied from.
func (l *lowering) findSummedWidths() {
	l.summed = map[int]bool{}
	for _, p := range l.points {
		if assign, ok := p.stmt.(*types.Assign); ok {
			if words, ok := assign.Src.(*types.VarbitWords); ok {
				l.summed[words.X.Type().Width] = true
			}
		}
	}
}

// varbitOf gives a header's varbit, and the number of bits before it.
func varbitOf(header *place) (varbit *place, before int) {
	header.visitLeaves(func(leaf *place) {
		if leaf.typ.Kind == types.Varbit {
			varbit = leaf
		} else if varbit == nil {
			before += leaf.typ.Width
		}
	})
	return varbit, before
}

// extractSummed is extract for a header whose varbit needs a total.
func (x *walker) extractSummed(header *place, size types.Expr) {
	varbit, _ := varbitOf(header)
	words := x.newPlane(varbit.path, ".adding", wordsWidth, false)
	x.put(words, x.wide.Concat(x.wide.Slice(x.eval(size), 0, spareWidth), x.wide.Zeros(term.MaxWidth)))
	x.withSpan(size, func(x *walker, length span) {
		total := plane{words.first + 1, term.MaxWidth}
		x.addWords(header, length, total, func(x *walker) { x.extractWith(header, length, words) })
	})
}

// addWords adds the whole words of the header's varbit, which is about to be extracted, to total, and then runs
// rest. Each word takes a node, so that none is read unless it is there.
func (x *walker) addWords(header *place, size span, total plane, rest func(*walker)) {
	varbit, before := varbitOf(header)
	var addFrom func(x *walker, done int)
	addFrom = func(x *walker, done int) {
		if done+wordBits > varbit.typ.Width {
			rest(x)
			return
		}
		// The bits of size are fewer than 8, so they complete no word.
		hasWord := x.b.Ule(x.b.Const(uint64(done+wordBits)/8, term.MaxWidth), size.bytes)
		x.fork([]*term.Term{x.b.Not(hasWord), hasWord}, func(x *walker, choice int) {
			if choice == 0 {
				rest(x)
				return
			}
			// The extract needs these bits too, and would reject for the same reason.
			if !x.requireRoom(x.fixedSpan(before + done + wordBits)) {
				return
			}
			x.seal()
			word := x.packetBits(x.position(x.fixedSpan(before+done)), wordBits)
			sum := x.wide.Add(x.wide.Slice(x.load(total), 0, totalWidth), x.wide.Resize(word, totalWidth, false))
			x.put(total, x.wide.Resize(sum, total.width, false))
			addFrom(x, done+wordBits)
		})
	}
	addFrom(x, 0)
}

// readWords evaluates a types.VarbitWords. Under Any an unset varbit may be any, as may one of an invalid header.
func (x *walker) readWords(leaf *place, ref types.Ref) term.Wide {
	c := x.contents(leaf)
	count := x.wide.Slice(c.value, spareWidth, totalWidth-spareWidth)
	spare := x.wide.Slice(c.words, term.MaxWidth, spareWidth)
	words := x.wide.Concat(x.wide.Concat(count, spare), x.wide.Slice(c.words, 0, totalWidth))
	if x.options.Unspecified == Zero {
		return words
	}
	isSet := x.wide.IsZero(c.unset)
	if x.options.Unspecified == Any {
		isSet = x.b.And(isSet, x.isValid(leaf.header))
	}
	if x.options.Unspecified == Stale {
		x.exit(x.b.Not(isSet), ref.Pos(), ir.Unmodelled, types.StaleVarbit)
		return words
	}
	if isSet.IsOnes() {
		return words
	}
	return x.wide.Ite(isSet, words, x.havoc(ref.Pos(), "read of "+leaf.path+" while it is not set", 2*totalWidth))
}
