package equiv

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// bitName is one bit of a term over the state's variables.
type bitName struct {
	term *term.Term
	// The term's bits are those of sig from low upwards.
	sig      *signature
	bit, low int32
}

// signature digests what each bit of a value is in every sample. Bits with equal digests are
// equal in the state. After a collision the invariant would be wrong, and the re-check refuse it.
//
// Say that a spec's field and the low half of a program's register both hold the byte at 23 in one
// sample, and both the byte at 20 in another. Their bits have the same digests. The field is
// classified first and becomes a variable, and the register is then defined by it.
type signature struct {
	digests [term.MaxWidth]uint64
	// zeros and ones are the bits that are that constant in all samples.
	zeros, ones uint64
	// symbolic are the bits that are not a constant in some sample, and edges those at which such a
	// run begins.
	symbolic, edges uint64
}

// sign gives the signature of a value.
func (g *generaliser) sign(valueIn func(*sample) *term.Term) *signature {
	sig := g.names.newSignature()
	for _, s := range g.samples {
		for run := range segments(valueIn(s)) {
			sig.add(run)
		}
	}
	return sig
}

// add takes in a run of the value's bits in the next sample.
func (sig *signature) add(run segment) {
	span := term.Mask(run.width) << run.low
	var ones, zeros uint64
	if run.atom.IsConst() {
		ones = run.atom.Value << run.low
		zeros = ^run.atom.Value << run.low
	} else {
		sig.symbolic |= span
		sig.edges |= 1 << run.low
	}
	sig.ones &= ones | ^span
	sig.zeros &= zeros | ^span
	for i := range run.width {
		bit := run.atom.Hash() + uint64(run.from+i)
		if run.atom.IsConst() {
			bit = run.atom.Value >> i & 1
		}
		// This runs for every live bit of every sample, so it mixes more cheaply than term.Mix.
		digest := (sig.digests[run.low+i] + bit + 1) * 0x9e3779b97f4a7c15
		sig.digests[run.low+i] = digest ^ digest>>29
	}
}

func (sig *signature) isConst(bit int) bool { return (sig.zeros|sig.ones)>>bit&1 == 1 }

func (g *generaliser) isNamed(sig *signature, bit int) bool {
	_, named := g.names.of(sig.digests[bit])
	return named
}

// name makes t the name of the bits from low upwards in sig, where they have none.
func (g *generaliser) name(t *term.Term, sig *signature, low int) {
	for bit := range t.Width {
		if !sig.isConst(low + bit) {
			g.names.add(sig.digests[low+bit], bitName{t, sig, int32(bit), int32(low)})
		}
	}
}

// nameNumber is name for a register's number. It leaves out the bits that are constants in every
// sample: they would match flags by chance.
func (g *generaliser) nameNumber(t *term.Term, reg ir.Reg) {
	sig := g.sign(func(s *sample) *term.Term { return s.registers.of(reg) })
	sig.zeros |= ^sig.symbolic
	g.name(t, sig, 0)
}

// nameAfter lets registers that hold bits of t, a term over the state's variables, be named by it.
func (g *generaliser) nameAfter(t *term.Term) {
	g.name(t, g.sign(func(s *sample) *term.Term { return g.instance.of(t, s) }), 0)
}

// nameReadableBytes names the packet bytes that may be read again after their place in the packet,
// so that a later read meets the copy in a register, or the facts known of it.
func (g *generaliser) nameReadableBytes() {
	done := map[spot]bool{}
	for _, s := range g.samples {
		for _, r := range g.awake {
			if !slices.Contains(s.copies, r.reg) {
				g.nameBytesIn(s.registers.of(r.reg), s, done)
			}
		}
		for _, condition := range s.facts.NonLinear() {
			g.nameBytesIn(condition, s, done)
		}
	}
}

// spot is a place in one of the state's windows.
type spot struct {
	window   int
	distance int64
}

func (g *generaliser) nameBytesIn(t *term.Term, s *sample, done map[spot]bool) {
	if !t.Contains(term.OpByte) {
		return
	}
	for _, symbol := range g.words.Symbols(t) {
		if symbol.Op != term.OpByte {
			continue
		}
		for index, distance := range s.place(symbol) {
			if done[spot{index, distance}] {
				continue
			}
			done[spot{index, distance}] = true
			if read := g.byteAt(s.windows[index].window, distance); read != nil {
				g.nameAfter(read)
				g.test(read)
			}
		}
	}
}

// byteAt reads the packet at a distance from a window's base, or is nil if the base has no name yet.
func (g *generaliser) byteAt(w window, distance int64) *term.Term {
	base := g.inState(w.base)
	if base == nil {
		return nil
	}
	return g.terms.Byte(g.terms.AddConst(base, distance))
}

// test has the state keep the possible values of a symbol, if it is small.
func (g *generaliser) test(symbol *term.Term) {
	if symbol.Width <= words.SmallWidth && !slices.Contains(g.tested, symbol) {
		g.tested = append(g.tested, symbol)
	}
}

// classify gives a register's value bit by bit: a constant, a bit that has a name, a function of
// such bits, or else a new variable.
func (g *generaliser) classify(reg ir.Reg) *term.Term {
	b, width := g.terms, g.layout.registers[reg].Width
	sig := g.sign(func(s *sample) *term.Term { return s.registers.of(reg) })
	if value := cmp.Or(g.asCopy(reg), g.asOffset(reg)); value != nil {
		g.name(value, sig, 0)
		return value
	}
	parts := make([]*term.Term, 0, 8)
	for low := 0; low < width; {
		name, named := g.names.of(sig.digests[low])
		top := low + 1
		switch {
		case sig.isConst(low):
			for top < width && sig.isConst(top) {
				top++
			}
			parts = append(parts, b.Const(sig.ones>>low, top-low))
		case named:
			// Take as many of the name's following bits as match.
			following := name.sig.digests[name.low+name.bit : int(name.low)+name.term.Width]
			for top < min(width, low+len(following)) && sig.digests[top] == following[top-low] {
				top++
			}
			parts = append(parts, b.Slice(name.term, int(name.bit), top-low))
		default:
			top = g.endOfNewBits(reg, sig, low)
			parts = append(parts, g.introduce(reg, sig, low, top-low))
		}
		low = top
	}
	slices.Reverse(parts)
	return b.Concat(parts...)
}

// endOfNewBits finds how far a new variable extends. One that steers or is computed stays within
// an atom, so that it can be related to others; plain data is taken in long runs.
func (g *generaliser) endOfNewBits(reg ir.Reg, sig *signature, low int) int {
	edges := sig.edges
	isPlain := func(s *sample) bool {
		return isWiring(s.registers.of(reg)) && !s.registers.of(reg).Contains(term.OpInput)
	}
	if g.useOf(g.state.at, reg).control == 0 && g.all(isPlain) {
		edges = 0
	}
	top := low + 1
	for ; top < g.layout.registers[reg].Width && !sig.isConst(top) && edges>>top&1 == 0; top++ {
		// A bit that equals another must not hide inside a variable.
		if g.isNamed(sig, top) || slices.Contains(sig.digests[low:top], sig.digests[top]) {
			break
		}
	}
	return g.endOfByte(reg, sig, low, top)
}

// endOfByte extends a tested variable over the rest of its byte, known bits included, so that one
// set of values can describe it.
func (g *generaliser) endOfByte(reg ir.Reg, sig *signature, low, top int) int {
	control := g.useOf(g.state.at, reg).control
	for bit := top; bit < min(low+words.SmallWidth, term.MaxWidth) && control>>bit&1 == 1; bit++ {
		if sig.isConst(bit) {
			continue
		}
		withinOneByte := func(s *sample) bool {
			symbols := g.words.Symbols(g.terms.Slice(s.registers.of(reg), low, bit+1-low))
			return len(symbols) == 0 || len(symbols) == 1 && symbols[0].Width <= words.SmallWidth
		}
		if g.isNamed(sig, bit) || !g.all(withinOneByte) {
			break
		}
		top = bit + 1
	}
	return top
}

// introduce names bits that have no name yet: as a function of others, or else as a new variable.
func (g *generaliser) introduce(reg ir.Reg, sig *signature, low, width int) *term.Term {
	value := g.asFunction(func(s *sample) *term.Term { return g.terms.Slice(s.registers.of(reg), low, width) })
	if value == nil {
		value = g.terms.RegPart(int(reg), low, width)
	}
	if g.useOf(g.state.at, reg).control>>low&term.Mask(width) != 0 {
		for _, symbol := range g.words.Symbols(value) {
			g.test(symbol)
		}
	}
	g.name(value, sig, low)
	return value
}

// maxProposals is how many samples are asked for a function that fits them all. The first may
// hide it behind constants, but if a few fail, the others seldom do better.
const maxProposals = 3

// asFunction expresses a value by inputs and by what is already named, or gives nil.
func (g *generaliser) asFunction(valueIn func(*sample) *term.Term) *term.Term {
	proposals := 0
	for i, s := range g.samples {
		value := valueIn(s)
		if isWiring(value) && !value.Contains(term.OpInput) && !value.Contains(term.OpLength) {
			continue
		}
		candidate := g.translate(value, i, forData)
		fits := func(other *sample) bool {
			return g.instance.of(candidate, other) == other.facts.Simplify(valueIn(other))
		}
		if candidate != nil && g.all(fits) {
			return candidate
		}
		proposals++
		if proposals == maxProposals {
			break
		}
	}
	return nil
}
