package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// A state speaks of every output, but the way to it from the state before writes few. So registers are taken in
// blocks, and a block of plain data that nothing has touched keeps its equations without being looked at. Otherwise
// a row of n headers would cost n states of n equations each.

// blockSize is the registers of a few headers. Smaller blocks would make each state's list of them longer, and larger
// ones would wake more registers beside the one that is written.
const blockSize = 16

func blockOf(reg ir.Reg) int { return int(reg) / blockSize }

// block holds a state's equations for blockSize registers in a row, which are all dead or plain data.
type block struct {
	// maker is the state that was generalised to it. Other states have carried it from there.
	maker     *state
	equations []equation
	// values are those of its registers, with zeros for dead bits.
	values blockValues
	// needs lists the other blocks whose variables it speaks of.
	needs []int

	// The writer of the certificate counts the states that have it, and notes its place among the shared, from 1.
	users, place int
}

// frame has a block for each blockSize registers, or nil where those are awake: they must be looked at.
type frame []*block

func (f frame) carries(reg ir.Reg) bool { return f != nil && f[blockOf(reg)] != nil }

// fill puts the blocks' values into registers.
func (f frame) fill(registers []*term.Term) {
	for index, b := range f {
		if b != nil {
			copy(registers[index*blockSize:], b.values[:])
		}
	}
}

type blockValues = [blockSize]*term.Term

// valuation has a term or nil for each register. It shares the values of carried blocks, which must not be set.
type valuation []*blockValues

func (v valuation) of(reg ir.Reg) *term.Term {
	if values := v[blockOf(reg)]; values != nil {
		return values[reg%blockSize]
	}
	return nil
}

func (v valuation) set(reg ir.Reg, value *term.Term) {
	if v[blockOf(reg)] == nil {
		v[blockOf(reg)] = new(blockValues)
	}
	v[blockOf(reg)][reg%blockSize] = value
}

func blocksFor(registers int) int { return (registers + blockSize - 1) / blockSize }

// valuation gives the values of the blocks, and nil for the awake registers.
func (f frame) valuation(registers int) valuation {
	v := make(valuation, blocksFor(registers))
	for index, b := range f {
		if b != nil {
			v[index] = &b.values
		}
	}
	return v
}

// snapshot copies registers that were filled from the frame.
func (f frame) snapshot(registers []*term.Term) valuation {
	v := f.valuation(len(registers))
	for index := range v {
		if v[index] == nil {
			v[index] = new(blockValues)
			copy(v[index][:], registers[index*blockSize:])
		}
	}
	return v
}

// liveRegister is one that a side may still read.
type liveRegister struct {
	reg ir.Reg
	use use
}

// awake lists the live registers that a frame does not carry, in order.
func (p *problem) awakeAt(at pair, f frame) (live []liveRegister) {
	if f == nil {
		for reg, u := range p.live(at) {
			live = append(live, liveRegister{reg, u})
		}
		return live
	}
	hasNoGoals := p.claim.Exits(at).StartOver()
	live = p.listed[:0]
	for index, b := range f {
		if b != nil {
			continue
		}
		for reg := ir.Reg(index * blockSize); blockOf(reg) == index && int(reg) < len(p.layout.registers); reg++ {
			u := p.useOf(at, reg)
			if u.live != 0 && (!hasNoGoals || u.control != 0) {
				live = append(live, liveRegister{reg, u})
			}
		}
	}
	// The left side's lanes lie behind the right side's registers.
	if len(p.layout.lanes) > 0 {
		slices.SortStableFunc(live, func(x, y liveRegister) int { return int(p.layout.owner(x.reg) - p.layout.owner(y.reg)) })
	}
	p.listed = live
	return slices.Clone(live)
}

// countWrites adds change to the count of each block that a node assigns to. That takes in the assignments that
// the search skips as dead, since a block may have an equation for their registers.
func (s *stepper) countWrites(node *ir.Node, change int) {
	if s.frame == nil {
		return
	}
	for _, assign := range node.Assigns {
		s.writes[blockOf(assign.Reg)] += change
	}
}

// carried gives the blocks of the tree's root that still say all that is known of their registers: nothing has written
// them, no fact speaks of their variables, and the same is true of the blocks that they need.
func (s *stepper) carried(p position) frame {
	f := slices.Clone(s.frame)
	if f == nil {
		return nil
	}
	for _, condition := range p.facts.Conditions() {
		for _, symbol := range s.words.Symbols(condition) {
			if symbol.Op == term.OpReg {
				f[blockOf(ir.Reg(symbol.Value))] = nil
			}
		}
	}
	isAwake := func(index int) bool { return f[index] == nil }
	for again := true; again; {
		again = false
		for index, b := range f {
			if b != nil && (s.writes[index] > 0 || slices.ContainsFunc(b.needs, isAwake)) {
				f[index], again = nil, true
			}
		}
	}
	return f
}

// commonFrame gives the blocks that all samples carry. Each was made together with those that it needs, or while
// they were carried, so it has those too.
func commonFrame(samples []*sample) frame {
	common := slices.Clone(samples[0].frame)
	for _, s := range samples[1:] {
		for index, b := range s.frame {
			if b != common[index] {
				common[index] = nil
			}
		}
	}
	return common
}

// wake clears the dead bits of the awake registers in the samples that carried them.
func (g *generaliser) wake() {
	for _, s := range g.samples {
		for _, r := range g.awake {
			if !s.frame.carries(r.reg) {
				continue
			}
			value, index := s.registers.of(r.reg), blockOf(r.reg)
			if s.registers[index] == &s.frame[index].values {
				s.registers[index] = new(s.frame[index].values)
			}
			s.registers.set(r.reg, g.liveBits(value, r.use))
		}
	}
}

// nameCarried lets awake registers be defined by the variables of carried blocks, which are the same in all samples.
func (g *generaliser) nameCarried() {
	named := map[*term.Term]bool{}
	for _, s := range g.samples {
		for _, r := range g.awake {
			for _, symbol := range g.words.Symbols(s.registers.of(r.reg)) {
				if g.isCarried(symbol) && !named[symbol] {
					named[symbol] = true
					g.nameAfter(symbol)
				}
			}
		}
	}
}

func (g *generaliser) isCarried(symbol *term.Term) bool {
	return symbol.Op == term.OpReg && g.result.frame.carries(ir.Reg(symbol.Value))
}

// seal moves an invariant's equations into new blocks, wherever they are about plain data alone. live are the
// registers that its frame does not carry yet.
func (s *search) seal(st *state, inv *invariant, live []liveRegister) {
	if inv.frame == nil {
		return
	}
	staysAwake := map[int]bool{}
	for _, r := range live {
		if r.use.control != 0 || r.use.position || r.use.summed || s.layout.isInTable(r.reg) {
			staysAwake[blockOf(r.reg)] = true
		}
	}
	for _, e := range inv.equations {
		// A lane shares its register with others, which may lie in another block.
		if !s.isPlainData(e.value) || s.layout.home(e.reg).reg != e.reg {
			staysAwake[blockOf(e.reg)] = true
		}
	}
	for index, b := range inv.frame {
		if b == nil && !staysAwake[index] {
			inv.frame[index] = &block{maker: st}
			copy(inv.frame[index].values[:], s.zeros[index*blockSize:])
		}
	}
	var rest []equation
	for _, e := range inv.equations {
		if b := inv.frame[blockOf(e.reg)]; b != nil {
			s.addEquation(b, e)
		} else {
			rest = append(rest, e)
		}
	}
	inv.equations = rest
}

func (s *search) addEquation(b *block, e equation) {
	b.equations = append(b.equations, e)
	b.values[e.reg%blockSize] = s.terms.Splice(b.values[e.reg%blockSize], e.low, e.value)
	for _, symbol := range s.words.Symbols(e.value) {
		owner := blockOf(ir.Reg(symbol.Value))
		if symbol.Op == term.OpReg && owner != blockOf(e.reg) && !slices.Contains(b.needs, owner) {
			b.needs = append(b.needs, owner)
		}
	}
}

// isPlainData reports whether a value is made of constants, variables, and inputs that no guard can see. Nothing that
// a later path learns bears on it, unless it speaks of those variables.
func (s *search) isPlainData(value *term.Term) bool {
	isTested := func(input *term.Term) bool {
		return slices.ContainsFunc(s.futures[:], func(side []future) bool {
			_, found := slices.BinarySearch(side[ir.Start].unknowns, input.Name)
			return found
		})
	}
	for run := range segments(value) {
		atom := run.atom
		if !atom.IsConst() && atom.Op != term.OpReg && (atom.Op != term.OpInput || isTested(atom)) {
			return false
		}
	}
	return true
}

// atStart gives the invariant that all registers are zero.
func (s *search) atStart() *invariant {
	inv := &invariant{assumed: s.domain}
	// A key that tells data apart must see all of it.
	if s.strategy.keyFlags {
		return inv
	}
	inv.frame = make(frame, blocksFor(len(s.zeros)))
	live := s.awakeAt(s.start.at, nil)
	inv.equations = s.equationsOf(live, s.zeros)
	s.seal(&s.start, inv, live)
	return inv
}

// goalsToKeep gives the goals on accept that read an awake register, in order. Any other that a state has as a fact
// wakes its blocks at the next arrival.
func (g *generaliser) goalsToKeep() (goals []*term.Term) {
	if g.goalsOf == nil {
		g.goalsOf = map[ir.Reg][]int{}
		for index, goal := range g.claim.OnAccept {
			for _, reg := range g.registersIn(goal.Holds) {
				g.goalsOf[reg] = append(g.goalsOf[reg], index)
			}
		}
	}
	var indices []int
	for _, r := range g.awake {
		indices = append(indices, g.goalsOf[r.reg]...)
	}
	slices.Sort(indices)
	for _, index := range slices.Compact(indices) {
		goals = append(goals, g.claim.OnAccept[index].Holds)
	}
	return goals
}
