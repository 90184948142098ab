package equiv

import (
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// invariant describes a state in terms of its own registers. Bits that nothing else determines
// equal their own term.RegPart, and are the state's variables.
type invariant struct {
	// frame has the equations about plain data, and equations has the others.
	frame     frame
	equations []equation
	facts     []*term.Term
	// generalised counts the facts that come from the samples. The rest are lemmas.
	generalised int
	// assumed holds the claim's domain and facts.
	assumed *words.Facts
}

// equation gives the bits of a register from low upwards.
type equation struct {
	reg   ir.Reg
	low   int
	value *term.Term
}

// equationsBeside gives some equations, among which are all those of a register.
func (inv *invariant) equationsBeside(reg ir.Reg) []equation {
	if inv.frame.carries(reg) {
		return inv.frame[blockOf(reg)].equations
	}
	return inv.equations
}

// registersOf gives the values to explore a state from. They are good until the next call.
func (s *search) registersOf(inv *invariant) []*term.Term {
	registers := append(s.scratch.registers[:0], s.zeros...)
	s.scratch.registers = registers
	inv.frame.fill(registers)
	for _, e := range inv.equations {
		registers[e.reg] = s.terms.Splice(registers[e.reg], e.low, e.value)
	}
	return registers
}

// equationsOf says that the live bits of some registers have these values.
func (p *problem) equationsOf(live []liveRegister, values []*term.Term) (equations []equation) {
	for _, r := range live {
		for low, width := range runs(r.use.live) {
			equations = append(equations, equation{r.reg, low, p.terms.Slice(values[r.reg], low, width)})
		}
	}
	return equations
}

// history is what a state remembers of its earlier invariants, in order to widen.
type history struct {
	revisions int
	bounds    map[uint64]bound
	// conserved holds directions, each as its coefficients by the identities of the axes.
	conserved []map[uint64]int64
}

// generaliser finds one invariant that all samples of a state meet. Everything in it is proposed
// from one sample and then checked in all.
type generaliser struct {
	*search
	state   *state
	samples []*sample
	result  *invariant
	// awake are the live registers outside the blocks that all samples carry.
	awake []liveRegister
	// values holds each register in terms of the state's variables, once it is known.
	values []*term.Term
	// holders says, by sample, in which registers each atom lies, once scans has counted enough questions.
	holders []map[*term.Term][]holder
	scans   []int
	// tested are the state's small symbols that a guard or a later read may see.
	tested []*term.Term
	affine affine
}

// generalise first gives every live register a value, and then keeps facts about the variables in
// those. A register can be defined only by what is named before it, hence the order.
func (s *search) generalise(st *state) *invariant {
	g := &generaliser{
		search:  s,
		state:   st,
		samples: st.samples,
		result:  &invariant{assumed: s.domain, frame: commonFrame(st.samples)},
		values:  s.scratch.values,
		scans:   make([]int, len(st.samples)),
		holders: make([]map[*term.Term][]holder, len(st.samples)),
	}
	g.awake = s.awakeAt(st.at, g.result.frame)
	s.names.reset()
	clear(g.values)
	g.result.frame.fill(g.values)
	g.wake()
	g.nameCarried()
	var numbers, control, data, computed []ir.Reg
	for _, r := range g.awake {
		reg, u := r.reg, r.use
		first := g.samples[0].registers.of(reg)
		switch {
		case first.IsConst() && g.all(func(other *sample) bool { return other.registers.of(reg) == first }):
			g.values[reg] = first
		case slices.Contains(g.samples[0].copies, reg):
			data = append(data, reg)
		case g.looksNumeric(reg, u):
			numbers = append(numbers, reg)
		case !g.all(func(other *sample) bool { return isWiring(other.registers.of(reg)) }):
			computed = append(computed, reg)
		case u.control != 0:
			control = append(control, reg)
		default:
			data = append(data, reg)
		}
	}
	// Numbers come first, since the places of bytes depend on them.
	computed = append(computed, g.relateNumbers(numbers)...)
	g.nameCopies()
	g.nameReadableBytes()
	// The widest holder of a byte names it, so that facts about the whole byte survive.
	slices.SortStableFunc(control, func(x, y ir.Reg) int {
		return bits.OnesCount64(s.useOf(st.at, y).control) - bits.OnesCount64(s.useOf(st.at, x).control)
	})
	slices.SortStableFunc(computed, func(x, y ir.Reg) int { return g.complexity(x) - g.complexity(y) })
	for _, reg := range slices.Concat(control, data, computed) {
		if g.values[reg] == nil {
			g.values[reg] = g.classify(reg)
		}
	}
	g.result.equations = s.equationsOf(g.awake, g.values)
	g.keepValueSets()
	g.keepBounds()
	g.keepConditions()
	g.keepComparisons()
	g.keepGoals()
	g.result.generalised = len(g.result.facts)
	for _, lemma := range st.lemmas {
		if fact := g.inState(lemma); fact != nil {
			g.keep(fact)
		}
	}
	s.seal(st, g.result, g.awake)
	return g.result
}

func (g *generaliser) all(holds func(*sample) bool) bool {
	return !slices.ContainsFunc(g.samples, func(s *sample) bool { return !holds(s) })
}

// isWiring reports whether a value only rearranges the bits of symbols and constants.
func isWiring(value *term.Term) bool {
	for run := range segments(value) {
		if !run.atom.IsConst() && (!run.atom.IsSymbol() || run.atom.Op == term.OpApply) {
			return false
		}
	}
	return true
}

// looksNumeric reports whether a register is better related to others as a number than bit by bit.
func (g *generaliser) looksNumeric(reg ir.Reg, u use) bool {
	counter := g.siteAt(g.state.at).counters[reg]
	if !u.position && !u.summed && !counter {
		return false
	}
	isCursor := u.position && reg == g.claim.Cursor(g.layout.owner(reg))
	if isCursor || g.isLoopBound(g.state.at, u) || u.control != 0 && g.isCountedBy(g.state.at, reg) {
		return true
	}
	return g.all(func(s *sample) bool { return s.registers.of(reg).IsConst() }) ||
		slices.ContainsFunc(g.samples, func(s *sample) bool { return g.isNumber(s.registers.of(reg)) })
}

// complexity orders computed values so that a part is named before what is made from it: a
// Builder numbers a term after its operands.
func (g *generaliser) complexity(reg ir.Reg) (newest int) {
	for run := range segments(g.samples[0].registers.of(reg)) {
		if !run.atom.IsConst() {
			newest = max(newest, run.atom.ID())
		}
	}
	return newest
}

// keep adds a fact that holds in all samples, unless the others imply it.
func (g *generaliser) keep(fact *term.Term) {
	if !g.result.assumed.Simplify(fact).IsOnes() {
		g.result.facts = append(g.result.facts, fact)
		g.result.assumed = g.result.assumed.Assume(fact)
	}
}

// keepIfTrue adds a fact if it holds in all samples, and reports whether it does.
func (g *generaliser) keepIfTrue(fact *term.Term) bool {
	if settled := g.result.assumed.Simplify(fact); settled.IsConst() {
		return settled.IsOnes()
	}
	holds := g.all(func(s *sample) bool { return g.implies(s.facts, g.instance.of(fact, s), words.Thorough) })
	if holds {
		g.keep(fact)
	}
	return holds
}

// keepValueSets restricts each tested symbol to the values that it has in some sample.
func (g *generaliser) keepValueSets() {
	for _, symbol := range g.tested {
		var union words.Set
		for _, s := range g.samples {
			for i, word := range g.valuesOf(g.instance.of(symbol, s), s.facts) {
				union[i] |= word
			}
		}
		mask, ones := union.FixedBits()
		// The set implies its fixed bits, but stating them is shorter, and often all there is to say.
		fixed := g.terms.And(symbol, g.terms.Const(mask, symbol.Width))
		g.keep(g.terms.Eq(fixed, g.terms.Const(ones, symbol.Width)))
		g.keep(g.membership(symbol, union))
	}
}

// membership is the condition that symbol lies in none of the gaps of a set.
func (g *generaliser) membership(symbol *term.Term, set words.Set) *term.Term {
	b := g.terms
	var outside []*term.Term
	for first, end := uint64(0), uint64(1)<<symbol.Width; first < end; first++ {
		if set.Has(first) {
			continue
		}
		last := first
		for last+1 < end && !set.Has(last+1) {
			last++
		}
		below := b.Ult(symbol, b.Const(first, symbol.Width))
		above := b.Ult(b.Const(last, symbol.Width), symbol)
		outside = append(outside, b.Or(below, above))
		first = last
	}
	return b.And(outside...)
}

// keepConditions carries over the other conditions that speak only of what guards can still see.
func (g *generaliser) keepConditions() {
	for _, condition := range g.samples[0].facts.NonLinear() {
		if fact := g.translate(condition, 0, forGuards); fact != nil {
			g.keepIfTrue(fact)
		}
	}
}

// keepComparisons carries over the linear conditions on values that guards can still see, and that
// are not among the state's numbers: one side may have compared two fields, and the other not yet.
func (g *generaliser) keepComparisons() {
	first := g.samples[0].facts
	others := first.NonLinear()
	isField := func(symbol *term.Term) bool { return !g.isNumber(symbol) }
	for _, condition := range first.Conditions() {
		if slices.Contains(others, condition) || !slices.ContainsFunc(g.words.Symbols(condition), isField) {
			continue
		}
		fact := g.translate(condition, 0, forGuards)
		if fact == nil || g.result.assumed.Simplify(fact).IsConst() {
			continue
		}
		if g.all(func(s *sample) bool { return g.implies(s.facts, g.instance.of(fact, s), words.Quick) }) {
			g.keep(fact)
		}
	}
}

// keepGoals keeps the goals that hold for a reason other than equal bits: outputs that are equal
// only where they are set, or that the sides compute in different ways. The follower may wait at
// the very node that computes one, so goals are also tried as they will be after that node.
func (g *generaliser) keepGoals() {
	follower := g.strategy.leader.Other()
	later := append(g.scratch.later[:0], g.values...)
	g.scratch.later = later
	for _, assign := range g.layout.nodes[follower][g.state.at[follower]].Assigns {
		later[assign.Reg] = g.inState(assign.Value)
	}
	now := g.values
	isAssigned := func(reg ir.Reg) bool { return now[reg] != later[reg] }
	for _, goal := range g.goalsToKeep() {
		changes := slices.ContainsFunc(g.registersIn(goal), isAssigned)
		if !g.keepGoal(g.substitute(goal, now)) && changes {
			g.keepGoal(g.substitute(goal, later))
		}
	}
}

func (g *generaliser) keepGoal(fact *term.Term) bool { return fact != nil && g.keepIfTrue(fact) }

// inState gives a term over the registers in terms of the state's variables, or nil if it needs a
// register that is dead or not named yet.
func (g *generaliser) inState(t *term.Term) *term.Term { return g.substitute(t, g.values) }

// substitute is inState for other values. It borrows the machine, which is idle between two trees.
func (g *generaliser) substitute(t *term.Term, values []*term.Term) *term.Term {
	if t.Contains(term.OpHavoc) {
		return nil
	}
	registers := g.registersIn(t)
	if slices.ContainsFunc(registers, func(reg ir.Reg) bool { return values[reg] == nil }) {
		return nil
	}
	g.machine.Registers = values
	g.machine.Enter(0)
	return g.machine.Value(t)
}
