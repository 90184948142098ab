package equiv

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// sample is what was known at one arrival at a cut. Its terms speak of the variables of the state
// that it came from, and of the packet.
type sample struct {
	at    pair
	facts *words.Facts
	// registers are simplified under facts, with their dead bits zero. Dead registers are nil.
	// Those that frame carries are as their blocks have them, and awake lists the other live ones.
	registers valuation
	frame     frame
	awake     []liveRegister
	// from and origin are the nodes and the registers at the root of the tree that led here.
	from   pair
	origin valuation
	// windows are those of at, placed by this sample's registers.
	windows []placedWindow
	// copies are the registers that hold a copy of the packet. Those are not simplified.
	copies []ir.Reg
}

type placedWindow struct {
	window
	// offset is base's value. It is meaningless unless placed.
	offset words.Form
	placed bool
}

// sample captures the present configuration.
func (s *stepper) sample(p position) *sample {
	if s.inLoop(p.at) {
		p.facts = s.propagate(p.facts, isPlainly)
	}
	taken := &sample{at: p.at, facts: p.facts, from: s.rootAt, origin: s.root, frame: s.carried(p)}
	taken.registers = taken.frame.valuation(len(s.machine.Registers))
	taken.awake = s.awakeAt(p.at, taken.frame)
	for _, r := range taken.awake {
		p.facts = s.settleSigns(p.facts, s.machine.Registers[r.reg])
	}
	taken.facts = p.facts
	for _, r := range taken.awake {
		reg, u := r.reg, r.use
		value := p.facts.Simplify(s.liveBits(s.machine.Registers[reg], u))
		switch {
		case !s.isNumber(value):
		case u.position || u.summed:
			value = s.pinned(value, p.facts)
		case s.inLoop(p.at):
			value = s.pinnedParts(value, p.facts)
		}
		taken.registers.set(reg, value)
	}
	s.keepCopies(taken)
	for _, w := range s.windows(p.at) {
		offset, ok := s.formOf(p, w.base)
		taken.windows = append(taken.windows, placedWindow{w, offset, ok})
	}
	return taken
}

// liveBits clears the bits of a value that cannot matter.
func (p *problem) liveBits(value *term.Term, u use) *term.Term {
	if u.live == term.Mask(value.Width) {
		return value
	}
	return p.terms.And(value, p.terms.Const(u.live, value.Width))
}

func isPlainly(facts *words.Facts, condition *term.Term) bool {
	return facts.Simplify(condition).IsOnes()
}

// propagate settles which part of a failed conjunction failed, where later facts show that the others hold.
func (p *problem) propagate(facts *words.Facts, holds func(*words.Facts, *term.Term) bool) *words.Facts {
	for _, condition := range facts.NonLinear() {
		if condition.Op != term.OpNot || condition.Args[0].Op != term.OpAnd || len(p.words.Symbols(condition)) < 2 {
			continue
		}
		open := slices.DeleteFunc(slices.Clone(condition.Args[0].Args), func(part *term.Term) bool {
			return holds(facts, part)
		})
		if len(open) == 1 && !facts.Simplify(open[0]).IsZero() {
			facts = facts.Assume(p.terms.Not(open[0]))
		}
	}
	return facts
}

// resolve denies each condition that several failed conjunctions share, if together they rule it out. After
// the cases (0, 0) and (0, 1) of a select on a count and a flag, the count is not zero.
func (p *problem) resolve(facts *words.Facts) *words.Facts {
	var seen []*term.Term
	for _, condition := range facts.NonLinear() {
		if condition.Op != term.OpNot {
			continue
		}
		for _, part := range condition.Args[0].Conjuncts() {
			if slices.Contains(seen, part) && p.refuted(facts.Assume(part), words.Thorough) {
				facts = facts.Assume(p.terms.Not(part))
			}
			seen = append(seen, part)
		}
	}
	return facts
}

// pinned gives a number as a constant if its bounds meet, as a counter's do when its loop ends. Or else it
// does that for the counters in it, so that all numbers of a sample agree about them.
func (p *problem) pinned(value *term.Term, facts *words.Facts) *term.Term {
	form, ok := facts.Linear(value)
	if !ok {
		return value
	}
	least := facts.Least(form)
	if facts.AtLeast(form.Negated(), -least) {
		return p.terms.Const(uint64(least), value.Width)
	}
	addends := form.Addends
	for _, addend := range addends {
		if isCounter, _ := p.numbers.Get(addend.Atom); !isCounter || len(addends) == 1 {
			continue
		}
		counter := formOfAtom(addend.Atom)
		count := facts.Least(counter)
		if !facts.AtLeast(counter.Negated(), -count) {
			continue
		}
		counter.Const = -count
		if rest, ok := form.Plus(counter, -addend.Coef); ok {
			form, value = rest, rest.Term(p.terms, value.Width)
		}
	}
	return value
}

// pinnedParts is pinned for data, such as a word of the record with a counter in one half.
func (p *problem) pinnedParts(value *term.Term, facts *words.Facts) *term.Term {
	parts := slices.Clone(value.Parts())
	for i, part := range parts {
		if p.isNumber(part) {
			parts[i] = p.pinned(part, facts)
		}
	}
	return p.terms.Concat(parts...)
}

// place gives the windows that a packet read lies in, each with the read's distance from its base.
func (s *sample) place(read *term.Term) iter.Seq2[int, int64] {
	return func(yield func(int, int64) bool) {
		offset, ok := s.facts.Congruent(read.Args[0])
		for i := 0; ok && i < len(s.windows); i++ {
			w := &s.windows[i]
			distance := offset.Const - w.offset.Const
			inside := w.placed && w.first <= distance && distance <= w.last
			if inside && slices.Equal(offset.Addends, w.offset.Addends) && !yield(i, distance) {
				return
			}
		}
	}
}

// isReadAgain reports whether symbol is a byte of the packet that lies in some window.
func (s *sample) isReadAgain(symbol *term.Term) bool {
	if symbol.Op == term.OpByte {
		for range s.place(symbol) {
			return true
		}
	}
	return false
}

// instance evaluates terms over the registers in one sample at a time.
type instance struct {
	sample *sample
	values term.Rewriter
}

func newInstance(b *term.Builder) *instance {
	in := &instance{}
	in.values = term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		if symbol.Op != term.OpReg {
			return symbol
		}
		if value := in.sample.registers.of(ir.Reg(symbol.Value)); value != nil {
			return b.Slice(value, symbol.Low, symbol.Width)
		}
		return b.Const(0, symbol.Width)
	}}
	return in
}

// of gives the value of t in s. t has no havocs: an invariant names such a value after its register.
func (in *instance) of(t *term.Term, s *sample) *term.Term {
	if in.sample != s {
		in.sample = s
		in.values.Reset()
	}
	return s.facts.Simplify(in.values.Rewrite(t))
}

// segment is a run of bits in a value that come from one atom: a constant, a symbol or an operation
// other than slicing and concatenation.
type segment struct {
	atom *term.Term
	// low is the run's place in the value, and from its place in the atom.
	low, from, width int
}

// segments yields the runs of t, the least significant first.
func segments(t *term.Term) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		low := 0
		for _, part := range slices.Backward(t.Parts()) {
			run := segment{part, low, 0, part.Width}
			if part.Op == term.OpSlice {
				run.atom, run.from = part.Args[0], part.Low
			}
			if !yield(run) {
				return
			}
			low += part.Width
		}
	}
}

// runs yields the place and width of each run of ones in mask.
func runs(mask uint64) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for mask != 0 {
			low := bits.TrailingZeros64(mask)
			width := bits.TrailingZeros64(^(mask >> low))
			if !yield(low, width) {
				return
			}
			mask &^= term.Mask(width) << low
		}
	}
}

// isNumber reports whether a value has the look of an offset or a counter rather than of packet bits.
func (p *problem) isNumber(value *term.Term) bool {
	for run := range segments(value) {
		marked, _ := p.numbers.Get(run.atom)
		if marked || run.atom.Op == term.OpSum || run.atom.Op == term.OpLength {
			return true
		}
	}
	return false
}

// valuesOf gives the values that t, of at most words.SmallWidth bits, can have under facts.
func (p *problem) valuesOf(t *term.Term, facts *words.Facts) (values words.Set) {
	symbols := p.words.Symbols(t)
	switch {
	case t.IsConst():
		values.Add(t.Value)
		return values
	case t.IsSymbol():
		return facts.Values(t)
	case len(symbols) != 1 || symbols[0].Width > words.SmallWidth:
		return words.FullSet(t.Width)
	}
	table := p.words.Table(t)
	for value := range facts.Values(symbols[0]).All() {
		values.Add(table[value])
	}
	return values
}
