package equiv

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// affine holds the linear equations among a state's offsets and counters.
//
// Each number is a vector, with its form in each sample. One that is a combination of the axes so
// far is defined by that combination; any other becomes a new axis, and a variable of the state.
// With the samples (count 0, cursor 14) and (count 1, cursor 18), count becomes an axis, and then
// cursor = 14 + 4*count.
type affine struct {
	registers []ir.Reg
	// span's members are the axes: one, the packet's length, and the state's numeric variables.
	span span
	axes []axis
	// numbers are the registers, and the atoms that they depend on, as combinations of the axes.
	numbers []definition
	// counters are those numbers that began as a loop's constants.
	counters []definition
}

// definition gives a register as a combination of the axes.
type definition struct {
	reg   ir.Reg
	coefs []int64
}

// axis is a quantity that the state takes as given.
type axis struct {
	term *term.Term
	// identity stays the same from one revision of the state to the next.
	identity uint64
}

// The first two axes of every state.
const (
	oneAxis = iota
	lengthAxis
)

// number is a register's value in each sample.
type number struct {
	reg   ir.Reg
	forms []words.Form
	// exact is false if some form only agrees with the value modulo its width.
	exact bool
	// most is its upper bound over all samples.
	most int64
	// reads is 1 if it depends on a byte that will be read again, through some other number.
	reads int
}

func (g *generaliser) addAxis(t *term.Term, identity uint64, forms []words.Form) {
	g.affine.axes = append(g.affine.axes, axis{t, identity})
	g.affine.span.add(forms)
}

// relateNumbers makes each register a linear function of smaller ones where it can, and otherwise a
// variable as narrow as its values allow. It returns those that are not numbers after all.
func (g *generaliser) relateNumbers(registers []ir.Reg) (others []ir.Reg) {
	g.affine.registers = registers
	for _, s := range g.samples {
		g.affine.span.addSample(s.facts.Rows())
	}
	g.addAxis(g.terms.Const(1, 1), 0, slices.Repeat([]words.Form{{Const: 1}}, len(g.samples)))
	g.addAxis(g.terms.LengthSymbol(), 1, slices.Repeat([]words.Form{g.length()}, len(g.samples)))
	g.addDirectAxis()
	var numbers []number
	for _, reg := range registers {
		n, ok := g.numberIn(reg)
		if ok {
			numbers = append(numbers, n)
		} else {
			others = append(others, reg)
		}
	}
	// Small numbers go first: a cursor is a whole multiple of a count, but not the other way round.
	slices.SortStableFunc(numbers, func(x, y number) int {
		return cmp.Or(x.reads-y.reads, cmp.Compare(x.most, y.most))
	})
	for _, n := range numbers {
		coefs, ok := g.affine.span.express(n.forms)
		if !ok && g.addAtomAxes(n) {
			coefs, ok = g.affine.span.express(n.forms)
		}
		if !ok {
			coefs, ok = g.atFixedDistance(n)
		}
		if !ok && !n.exact {
			others = append(others, n.reg)
			continue
		}
		if !ok {
			coefs = g.addVariable(n)
		}
		g.define(n.reg, coefs)
	}
	if g.loopsAlone(g.state.at) {
		g.addWrappingAxes()
	}
	return others
}

// liveWidth counts the bits of a register up to its highest live one.
func (g *generaliser) liveWidth(reg ir.Reg) int {
	return bits.Len64(g.useOf(g.state.at, reg).live)
}

// numberIn reads a register as a number, if it is linear in every sample.
func (g *generaliser) numberIn(reg ir.Reg) (number, bool) {
	n := number{reg: reg, exact: true}
	// Samples have zeros in dead bits, where a certificate has anything, so their bounds would be too tight.
	if g.useOf(g.state.at, reg).live != term.Mask(g.liveWidth(reg)) {
		return n, false
	}
	for _, s := range g.samples {
		value := g.terms.Slice(s.registers.of(reg), 0, g.liveWidth(reg))
		form, ok := s.facts.Linear(value)
		if !ok {
			form, ok = s.facts.Congruent(value)
			if !ok {
				return n, false
			}
			n.exact, n.most = false, words.Unbounded
		}
		if slices.ContainsFunc(g.words.Symbols(value), s.isReadAgain) {
			n.reads = 1
		}
		n.forms = append(n.forms, form)
		n.most = max(n.most, -s.facts.Least(form.Negated()))
	}
	return n, true
}

// atFixedDistance finds an axis that the samples' facts, though not their forms, keep a constant
// away from n.
func (g *generaliser) atFixedDistance(n number) ([]int64, bool) {
	for index := lengthAxis + 1; index < len(g.affine.axes); index++ {
		member := g.affine.span.members[index]
		gap := func(i int) (words.Form, bool) { return n.forms[i].Plus(member[i], -1) }
		negatedGap := func(i int) (words.Form, bool) { return member[i].Plus(n.forms[i], -1) }
		first, ok := gap(0)
		least, most := g.samples[0].facts.Range(first)
		if ok && least == most && g.leastIn(gap) == least && g.leastIn(negatedGap) == -least {
			coefs := make([]int64, index+1)
			coefs[oneAxis], coefs[index] = least, 1
			return coefs, true
		}
	}
	return nil, false
}

// maxAxes bounds the work on one state; real parsers need three or four.
const maxAxes = 16

// addAtomAxes adds the atoms of n that the state can name, such as a header length that lies in a
// register or in a byte that will be read again.
func (g *generaliser) addAtomAxes(n number) (added bool) {
	for i, form := range n.forms {
		for _, addend := range form.Addends {
			t := g.translate(addend.Atom, i, forNumbers)
			isAxis := func(a axis) bool { return a.term == t }
			if t == nil || len(g.affine.axes) >= maxAxes || slices.ContainsFunc(g.affine.axes, isAxis) {
				continue
			}
			forms, ok := g.formsOf(func(s *sample) *term.Term { return g.instance.of(t, s) })
			if ok && g.affine.span.isIndependent(forms) {
				g.addAxis(t, t.Hash(), forms)
				added = true
			}
		}
	}
	return added
}

// addWrappingAxes adds the sums that may wrap in the first sample's linear facts. After one side has
// ended, such a fact is why it did, and no register need hold the sum.
func (g *generaliser) addWrappingAxes() {
	for _, row := range g.samples[0].facts.Rows() {
		sums := slices.DeleteFunc(slices.Clone(row.Addends), func(a words.Addend) bool { return a.Atom.Op != term.OpSum })
		g.addAtomAxes(number{forms: []words.Form{{Addends: sums}}})
	}
}

// formsOf gives a value's linear form in each sample, if it has one in all.
func (g *generaliser) formsOf(valueIn func(*sample) *term.Term) ([]words.Form, bool) {
	forms := make([]words.Form, len(g.samples))
	for i, s := range g.samples {
		form, ok := s.facts.Linear(valueIn(s))
		if !ok {
			return nil, false
		}
		forms[i] = form
	}
	return forms, true
}

// slack is how far past the packet's end a pointer may get before it is checked: a 16-bit length
// field can take it that far, and the kernel's verifier lets it go no further.
const slack = 1 << 16

// addVariable makes n an axis, and gives its coefficients. The variable is as narrow as it can be,
// since that is how a certificate says that sums of it do not wrap.
func (g *generaliser) addVariable(n number) []int64 {
	identity := term.Mix(2, uint64(n.reg))
	negatedMost, bounded := g.widen(term.Mix(identity, 0), -n.most)
	width := term.BitsFor(uint64(-negatedMost))
	if !bounded {
		width = term.MaxWidth
		// An offset has no constant bound, but stays near the length, which has one.
		toEnd := func(i int) (words.Form, bool) { return g.length().Plus(n.forms[i], -1) }
		if g.leastIn(toEnd) >= -slack {
			width = term.BitsFor(uint64(slack - g.domain.Least(g.length().Negated())))
		}
	}
	if g.liveWidth(n.reg) > words.SmallWidth {
		// A small symbol would be split at its known bits, which hides that it is one number.
		width = max(width, words.SmallWidth+1)
	}
	variable := g.terms.RegPart(int(n.reg), 0, min(width, g.liveWidth(n.reg)))
	g.numbers.Set(variable, true)
	g.addAxis(variable, identity, n.forms)
	coefs := make([]int64, len(g.affine.axes))
	coefs[len(coefs)-1] = 1
	return coefs
}

// leastIn gives a lower bound that holds in all samples.
func (g *generaliser) leastIn(formIn func(sample int) (words.Form, bool)) int64 {
	return g.lowerFrom(0, words.Unbounded, formIn)
}

// lowerFrom lowers least until it holds in the samples from the first'th on.
func (g *generaliser) lowerFrom(first int, least int64, formIn func(sample int) (words.Form, bool)) int64 {
	for i := first; i < len(g.samples); i++ {
		s := g.samples[i]
		form, ok := formIn(i)
		if !ok {
			return -words.Unbounded
		}
		if !s.facts.AtLeast(form, least) {
			least = min(least, s.facts.Least(form))
		}
	}
	return least
}

// combination gives a sum of the axes.
func (g *generaliser) combination(coefs []int64, width int) *term.Term {
	terms, factors := make([]*term.Term, len(coefs)), make([]uint64, len(coefs))
	for i, coef := range coefs {
		terms[i], factors[i] = g.affine.axes[i].term, uint64(coef)
		isVariable, _ := g.numbers.Get(terms[i])
		if coef != 0 && i > lengthAxis && !isVariable {
			// An atom that a number depends on keeps the name that it got here.
			for _, symbol := range g.words.Symbols(terms[i]) {
				g.nameAfter(symbol)
				g.test(symbol)
			}
		}
	}
	return g.terms.Sum(width, 0, terms, factors)
}

// define makes a register a combination of the axes.
func (g *generaliser) define(reg ir.Reg, coefs []int64) {
	value := g.combination(coefs, g.liveWidth(reg))
	g.values[reg] = g.terms.ZeroExtend(value, g.layout.registers[reg].Width)
	g.nameNumber(value, reg)
	g.affine.numbers = append(g.affine.numbers, definition{reg, coefs})
	if g.siteAt(g.state.at).counters[reg] {
		g.affine.counters = append(g.affine.counters, definition{reg, coefs})
	}
}

// asCopy gives the number that a register equals in every sample, as an output does its counter, or nil.
func (g *generaliser) asCopy(reg ir.Reg) *term.Term {
	for _, n := range g.affine.numbers {
		if g.all(func(s *sample) bool { return s.registers.of(reg) == s.registers.of(n.reg) }) {
			return g.values[n.reg]
		}
	}
	// A size that is computed again at another width is another term.
	valueIn := func(s *sample) *term.Term { return s.registers.of(reg) }
	if g.useOf(g.state.at, reg).control == 0 || !g.all(func(s *sample) bool { return g.isNumber(valueIn(s)) }) {
		return nil
	}
	if number := g.asNumber(valueIn); number != nil {
		return g.terms.Resize(number, g.layout.registers[reg].Width)
	}
	return nil
}

// asOffset expresses an output that holds an offset, such as a varbit's, by the state's numbers:
// the other side may compute it later from a pointer. It gives nil for anything else.
func (g *generaliser) asOffset(reg ir.Reg) *term.Term {
	if g.layout.registers[reg].Width != term.MaxWidth || g.claim.Automata[g.layout.owner(reg)].Traits.Record ||
		len(g.affine.axes) <= lengthAxis+1 {
		return nil
	}
	return g.offsetOf(func(s *sample) *term.Term { return s.registers.of(reg) })
}

// offsetOf is asOffset for any value. It looks into a choice between two offsets.
func (g *generaliser) offsetOf(valueIn func(*sample) *term.Term) *term.Term {
	b := g.terms
	choice := func(s *sample) *term.Term { return b.Slice(valueIn(s), 0, term.BitsFor(valueIn(s).Max())) }
	if g.all(func(s *sample) bool { return choice(s).Op == term.OpIte }) {
		arm := func(index int) *term.Term {
			return g.offsetOf(func(s *sample) *term.Term { return b.ZeroExtend(choice(s).Args[index], term.MaxWidth) })
		}
		condition := g.asFunction(func(s *sample) *term.Term { return choice(s).Args[0] })
		then, otherwise := arm(1), arm(2)
		if condition != nil && then != nil && otherwise != nil {
			return b.Ite(condition, then, otherwise)
		}
		return nil
	}
	looksLikeOffset := func(s *sample) bool {
		value := valueIn(s)
		return value.IsConst() && value.Value < slack || g.isNumber(value)
	}
	if !g.all(looksLikeOffset) {
		return nil
	}
	return g.asNumber(valueIn)
}

// asNumber gives a value as a combination of the axes, or nil.
func (g *generaliser) asNumber(valueIn func(*sample) *term.Term) *term.Term {
	forms, ok := g.formsOf(valueIn)
	if !ok {
		return nil
	}
	if coefs, ok := g.affine.span.express(forms); ok {
		return g.combination(coefs, term.MaxWidth)
	}
	return nil
}
