package lift

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// interval bounds an unsigned number, both ends included.
type interval struct{ low, high uint64 }

var everything = interval{0, math.MaxUint64}

// wideningSteps keep apart the actions, bytes, short fields, checked offsets and 32-bit numbers.
var wideningSteps = []uint64{
	1, actionPass, math.MaxUint8, math.MaxUint16, 2 * maxPacket, farOffset, math.MaxUint32, math.MaxUint64,
}

func (i interval) hull(other interval, widen bool) interval {
	joined := interval{min(i.low, other.low), max(i.high, other.high)}
	if widen && joined.low < i.low {
		joined.low = 0
	}
	if widen && joined.high > i.high {
		for _, step := range wideningSteps {
			if step >= joined.high {
				return interval{joined.low, step}
			}
		}
	}
	return joined
}

// meet gives the common part. If there is none the path is dead, and any answer is right.
func (i interval) meet(other interval) interval {
	if common := (interval{max(i.low, other.low), min(i.high, other.high)}); common.low <= common.high {
		return common
	}
	return i
}

// slice bounds width bits, from bit low upwards.
func (i interval) slice(low, width int) interval {
	if i.high>>low > term.Mask(width) {
		return interval{0, term.Mask(width)}
	}
	return interval{i.low >> low, i.high >> low}
}

// plus moves the interval modulo 2^64.
func (i interval) plus(amount uint64) interval {
	if moved := (interval{i.low + amount, i.high + amount}); moved.low <= moved.high {
		return moved
	}
	return everything
}

// bounds works out intervals for the terms of one block. They serve to leave out guards that
// cannot fail and to limit which cells a computed offset can touch.
type bounds struct {
	b       *term.Builder
	entry   shape
	learned []lesson
	memo    map[*term.Term]interval
}

// lesson is a bound that a guard has established.
type lesson struct {
	subject *term.Term
	span    interval
}

// assuming gives the bounds for where condition holds.
func (r bounds) assuming(condition *term.Term) bounds {
	result := bounds{b: r.b, entry: r.entry, learned: slices.Clip(r.learned), memo: map[*term.Term]interval{}}
	learn := func(t *term.Term, span interval) {
		if t.Op == term.OpSlice && t.Low == 0 && r.of(t.Args[0]).high <= term.Mask(t.Width) {
			t = t.Args[0]
		}
		if !t.IsConst() {
			result.learned = append(result.learned, lesson{t, r.of(t).meet(span)})
		}
	}
	for _, conjunct := range condition.Conjuncts() {
		if x, y, gap, ok := r.ordering(conjunct); ok && r.of(y).high >= gap && r.of(x).low < math.MaxUint64 {
			learn(x, interval{0, r.of(y).high - gap})
			learn(y, interval{r.of(x).low + gap, math.MaxUint64})
		} else if conjunct.Op == term.OpEq {
			learn(conjunct.Args[0], r.of(conjunct.Args[1]))
		}
	}
	return result
}

// ordering reads a condition as the unsigned x + gap <= y, where gap is 0 or 1.
func (r bounds) ordering(condition *term.Term) (x, y *term.Term, gap uint64, ok bool) {
	if condition.Op == term.OpNot {
		y, x, gap, ok = r.ordering(condition.Args[0])
		return x, y, 1 - gap, ok
	}
	if condition.Op != term.OpUle && condition.Op != term.OpSle {
		return nil, nil, 0, false
	}
	x, y = condition.Args[0], condition.Args[1]
	return x, y, 0, condition.Op == term.OpUle || (r.of(x).high|r.of(y).high)>>(x.Width-1) == 0
}

// settle gives a constant for a condition that the intervals decide, and else the condition.
func (r bounds) settle(condition *term.Term) *term.Term {
	if span := r.of(condition); span.low == span.high {
		return r.b.Bool(span.low == 1)
	}
	return condition
}

func (r bounds) of(t *term.Term) interval {
	if t.IsConst() {
		return interval{t.Value, t.Value}
	}
	span, found := r.memo[t]
	if found {
		return span
	}
	span = interval{0, t.Max()}.meet(r.structural(t))
	for _, lesson := range r.learned {
		if lesson.subject == t {
			span = span.meet(lesson.span)
		} else if t.Width == wordBits && lesson.subject.Symbols() == t.Symbols() {
			if distance := r.b.Sub(t, r.b.ZeroExtend(lesson.subject, wordBits)); distance.IsConst() {
				span = span.meet(lesson.span.plus(distance.Value))
			}
		}
	}
	r.memo[t] = span
	return span
}

func (r bounds) structural(t *term.Term) interval {
	switch t.Op {
	case term.OpReg:
		return r.entry.at(location(t.Value)).span
	case term.OpLength:
		return interval{0, maxPacket}
	case term.OpSlice:
		span := r.of(t.Args[0]).slice(t.Low, t.Width)
		if whole := t.Args[0]; whole.Op == term.OpReg && t.Low%32+t.Width <= 32 {
			span = span.meet(r.entry.at(location(whole.Value)).halves[t.Low/32].slice(t.Low%32, t.Width))
		}
		return span
	case term.OpConcat:
		var span interval
		for _, part := range t.Args {
			span = interval{span.low<<part.Width | r.of(part).low, span.high<<part.Width | r.of(part).high}
		}
		return span
	case term.OpSum:
		return r.ofSum(t)
	case term.OpShl:
		if x, by := r.of(t.Args[0]), r.of(t.Args[1]); by.high < wordBits && x.high <= term.Mask(t.Width)>>by.high {
			return interval{x.low << by.low, x.high << by.high}
		}
	case term.OpMul:
		if x, y := r.of(t.Args[0]), r.of(t.Args[1]); term.BitsFor(x.high)+term.BitsFor(y.high) <= t.Width {
			return interval{x.low * y.low, x.high * y.high}
		}
	case term.OpNot:
		return interval{term.Mask(t.Width) - r.of(t.Args[0]).high, term.Mask(t.Width) - r.of(t.Args[0]).low}
	case term.OpAnd:
		span := interval{0, term.Mask(t.Width)}
		if t.Width == 1 {
			span.low = 1
		}
		for _, arg := range t.Args {
			span = interval{min(span.low, r.of(arg).low), min(span.high, r.of(arg).high)}
		}
		return span
	case term.OpOr, term.OpXor:
		return interval{0, term.Mask(term.BitsFor(r.of(t.Args[0]).high | r.of(t.Args[1]).high))}
	case term.OpIte:
		return r.of(t.Args[1]).hull(r.of(t.Args[2]), false)
	case term.OpEq:
		if x, y := r.of(t.Args[0]), r.of(t.Args[1]); x.high < y.low || y.high < x.low {
			return interval{0, 0}
		} else if x == y && x.low == x.high {
			return interval{1, 1}
		}
	case term.OpUle, term.OpSle:
		if x, y, _, ok := r.ordering(t); ok && r.of(x).high <= r.of(y).low {
			return interval{1, 1}
		} else if ok && r.of(x).low > r.of(y).high {
			return interval{0, 0}
		}
	default:
	}
	return everything
}

// ofSum adds in the integers, taking constants as signed. The limits keep int64 from overflowing.
func (r bounds) ofSum(t *term.Term) interval {
	const maxAddend, maxFactor, maxAddends = 1 << 40, 1 << 16, 32
	low := term.Signed(t.Value, t.Width)
	if low < -maxAddend || low > maxAddend || len(t.Args) > maxAddends {
		return everything
	}
	high := low
	for i, arg := range t.Args {
		span, factor := r.of(arg), term.Signed(t.Coefs[i], t.Width)
		if span.high > maxAddend || factor < -maxFactor || factor > maxFactor {
			return everything
		}
		x, y := factor*int64(span.low), factor*int64(span.high)
		low, high = low+min(x, y), high+max(x, y)
	}
	if low < 0 || uint64(high) > term.Mask(t.Width) {
		return everything
	}
	return interval{uint64(low), uint64(high)}
}
