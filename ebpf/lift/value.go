package lift

import (
	"math"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	wordSize = 8
	wordBits = 64
	// generalRegisters are r0 to r9, which are the first locations. r10 is a constant.
	generalRegisters = 10
)

// location is a register of the automaton: a BPF register, eight bytes of memory, or some of the
// kernel's own state.
type location int

// byteSet has a bit for each byte of a word, lowest first.
type byteSet uint8

const allBytes byteSet = 0xff

func byteRange(from, count int) byteSet { return byteSet((1<<count - 1) << from) }

// value is a number, or a pointer bits bytes into a region.
type value struct {
	region *region
	bits   *term.Term
	// opaque marks the bytes of a number that bits says nothing about, such as those of a register that was never set.
	// They may be moved and computed with, but nothing that is compared may depend on them.
	opaque byteSet
	// why says what the opaque bytes are.
	why string
	// origins are the locations whose opaque bytes, at the block's entry, went into this value.
	origins []location
}

func number(bits *term.Term) value { return value{bits: bits} }

func (l *lifter) opaque(why string) value {
	return value{bits: l.number(0), opaque: allBytes, why: why}
}

// tainted gives v with more opaque bytes, which stem from source.
func (v value) tainted(bytes byteSet, source value) value {
	if bytes == 0 {
		return v
	}
	v.opaque, v.why = v.opaque|bytes, source.why
	for _, origin := range source.origins {
		if !slices.Contains(v.origins, origin) {
			v.origins = append(slices.Clip(v.origins), origin)
		}
	}
	return v
}

// extract gives count bytes of v, zero-extended.
func (m *machine) extract(v value, from, count int) value {
	if count == wordSize {
		return v
	}
	v = m.asNumber(v)
	bits := m.b.ZeroExtend(m.b.Slice(v.bits, 8*from, 8*count), wordBits)
	return number(bits).tainted(v.opaque>>from&byteRange(0, count), v)
}

// insert gives word with count of its bytes replaced by the low bytes of v.
func (m *machine) insert(word value, from, count int, v value) value {
	if count == wordSize {
		return v
	}
	word, v = m.asNumber(word), m.asNumber(v)
	parts := []*term.Term{m.b.Slice(v.bits, 0, 8*count)}
	if top := 8 * (from + count); top < wordBits {
		parts = slices.Insert(parts, 0, m.b.Slice(word.bits, top, wordBits-top))
	}
	if from > 0 {
		parts = append(parts, m.b.Slice(word.bits, 0, 8*from))
	}
	span := byteRange(from, count)
	return number(m.b.Concat(parts...)).tainted(word.opaque&^span, word).tainted(v.opaque<<from&span, v)
}

// fact is what holds of a location whenever a block is entered.
type fact struct {
	region *region
	opaque byteSet
	why    string
	// known is the value if it is always one constant, the packet's length, or what the location starts with.
	known *term.Term
	span  interval
	// halves bound the low and the high 32 bits, since C keeps two ints in one word of the stack.
	halves [2]interval
	// isTag says that the span is small whatever a loop does, so that it need not be widened.
	isTag bool
}

// anyNumber is the fact about every location that a shape leaves out.
var anyNumber = fact{span: everything, halves: [2]interval{{0, math.MaxUint32}, {0, math.MaxUint32}}}

// shape holds the facts at a block's entry. Most are those of the block before, so shapes share them: a fact is never
// changed, only replaced.
type shape map[location]*fact

func (s shape) at(loc location) fact {
	if f, found := s[loc]; found {
		return *f
	}
	return anyNumber
}

func (s shape) set(loc location, f fact) {
	if f == anyNumber {
		delete(s, loc)
	} else {
		s[loc] = &f
	}
}

// absorb weakens s until it also holds wherever other does, and reports whether s changed. With
// widen, intervals grow in a few large steps, so that loops settle.
func (s shape) absorb(other shape, widen bool) (changed bool) {
	merge := func(loc location) {
		old := s.at(loc)
		if joined := old.join(other.at(loc), widen); joined != old {
			s.set(loc, joined)
			changed = true
		}
	}
	for loc := range s {
		merge(loc)
	}
	for loc := range other {
		if _, found := s[loc]; !found {
			merge(loc)
		}
	}
	return changed
}

func (f fact) join(other fact, widen bool) fact {
	if f.opaque == 0 {
		f.why = other.why
	}
	f.opaque |= other.opaque
	if f.region != other.region || f.opaque == allBytes {
		if f.why == "" {
			f.why = "a value that points into different memory on different paths"
		}
		return fact{opaque: allBytes, why: f.why, span: everything, halves: anyNumber.halves}
	}
	if f.known != other.known {
		f.known = nil
	}
	f.span = f.span.hull(other.span, widen && !f.isTag)
	for i, half := range other.halves {
		f.halves[i] = f.halves[i].hull(half, widen)
	}
	return f
}
