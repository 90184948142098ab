package flow

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// maxCopiedSize bounds a region that is copied so as to be blended.
	maxCopiedSize = 60
	// maxZipped bounds the pairs of blocks in one blend.
	maxZipped = 24
)

// zipper makes one tree of two: the first is for when the selector holds, and the second for when it does not.
//
// It walks both at once. What they do alike is done once, and what differs is chosen by arithmetic: see choose.go.
// A case that only one has is tested together with the selector. Each strand's lengths and stores are put off to
// the ends, where the two are most alike. That is sound because a require only ever rejects, and a term
// means the same anywhere in a region.
type zipper struct {
	*blender
	fork     *Block
	at       context
	selector *term.Term

	// cost estimates the instructions that the blend adds, and spared the weight that it saves from misprediction.
	cost   int
	spared float64
	// choices are the terms that are paid for.
	choices        map[*term.Term]bool
	unsteady       []*term.Term
	copies, zipped int
}

// strand is how far one of the two trees has been followed.
type strand struct {
	// block is all that is left, apart from its own requires and stores.
	block *Block
	// applies is the selector or its negation.
	applies *term.Term
	facts   *Facts
	weight  float64
	// conds, lengths and stores are what was passed and is still to be done.
	conds   []Require
	lengths []demand
	stores  []Store
}

// demand is a Require for a length.
type demand struct {
	Require
	length Linear
}

func (m *blender) newZipper(fork *Block, at context, selector *term.Term) *zipper {
	z := &zipper{blender: m, fork: fork, at: at, selector: selector, choices: map[*term.Term]bool{}}
	z.unsteady = []*term.Term{selector, m.p.Terms.Not(selector)}
	return z
}

// zip gives the one tree, or nil if the two have nothing in common.
func (z *zipper) zip(x, y *Block, factsX, factsY *Facts) *Block {
	b := z.p.Terms
	first := strand{applies: z.selector, facts: factsX.With(z.selector), weight: x.Weight}
	second := strand{applies: b.Not(z.selector), facts: factsY.With(b.Not(z.selector)), weight: y.Weight}
	return z.pair(z.enter(first, x), z.enter(second, y))
}

// enter takes a strand into a block.
func (z *zipper) enter(s strand, b *Block) strand {
	s.block, s.facts = b, s.facts.clone()
	s.conds, s.lengths = slices.Clip(s.conds), slices.Clip(s.lengths)
	s.stores = lastStores(slices.Concat(s.stores, b.Stores))
	for _, require := range b.Requires {
		if count := Needed(z.p.Terms, require.Cond); count != nil {
			s.lengths = append(s.lengths, demand{require, z.demands.Offset(count)})
		} else {
			s.conds = append(s.conds, require)
			s.facts.Assume(require.Cond)
		}
	}
	return s
}

// take follows a strand into one case of its fork.
func (z *zipper) take(s strand, i int) strand {
	cases := s.block.Cases
	s.facts = s.facts.With(cases[i].Guard)
	for _, earlier := range cases[:i] {
		s.facts.Assume(z.p.Terms.Not(earlier.Guard))
	}
	if total := acceptingWeight(cases); total > 0 && !cases[i].Body.rejects() {
		s.weight *= cases[i].Body.Weight / total
	} else {
		s.weight = 0
	}
	return z.enter(s, cases[i].Body)
}

// alone gives the rest of a strand as a block of its own.
func (s strand) alone() *Block {
	b := s.block.clone()
	b.scale(s.weight)
	if b.Exit == Reject {
		return b
	}
	b.Requires, b.Stores = nil, nil
	for _, d := range s.lengths {
		b.Requires = append(b.Requires, d.Require)
	}
	b.Requires = append(b.Requires, s.conds...)
	if b.Exit < Report {
		b.Stores = slices.Clone(s.stores)
	}
	return b
}

// pair gives one block for two strands, or nil.
func (z *zipper) pair(x, y strand) *Block {
	z.zipped++
	if z.zipped > maxZipped || z.cost > maxBlendCost {
		return nil
	}
	for z.followsJump(&x, y) || z.followsJump(&y, x) {
	}
	requires, ok := z.requires(x, y)
	if !ok {
		return nil
	}
	x.conds, y.conds = nil, nil
	var b *Block
	if x.block.Exit == Fork || y.block.Exit == Fork {
		b = z.forks(x, y)
	} else {
		b = z.ends(x, y)
	}
	if b != nil {
		b.Pos, b.Weight = x.block.Pos, x.weight+y.weight
		b.Requires = append(requires, b.Requires...)
	}
	return b
}

// followsJump takes s into a copy of its jump's target, unless the other strand may yet come there itself.
func (z *zipper) followsJump(s *strand, other strand) bool {
	target := s.block.Target
	if s.block.Exit != Jump || target.Loop != nil || z.copies == z.copiesLeft || target.Body.size() > maxCopiedSize {
		return false
	}
	mayMeet := func(jump *Block) bool { return jump.Target.Index <= target.Index }
	if other.block.rejects() || slices.ContainsFunc(other.block.jumps(), mayMeet) {
		return false
	}
	z.copies++
	*s = z.enter(*s, z.p.newSpecialiser().specialise(target.Body, s.block.Args, s.facts.clone(), true))
	return true
}

// requires gives the conditions of both strands.
func (z *zipper) requires(x, y strand) (requires []Require, ok bool) {
	onlyY := slices.Clone(y.conds)
	var onlyX []Require
	for _, require := range x.conds {
		j := slices.IndexFunc(onlyY, func(other Require) bool { return z.areAlike(require.Cond, other.Cond) })
		if j < 0 {
			onlyX = append(onlyX, require)
			continue
		}
		cond := z.moved(require.Cond, onlyY[j].Cond, x, y)
		if cond == nil {
			return nil, false
		}
		requires = append(requires, Require{cond, require.Pos})
		onlyY = slices.Delete(onlyY, j, j+1)
	}
	x.conds, y.conds = onlyX, onlyY
	for _, strands := range [][2]strand{{x, y}, {y, x}} {
		s, other := strands[0], strands[1]
		for _, require := range s.conds {
			fails := z.onlyIn(s, other, z.p.Terms.Not(require.Cond))
			if fails == nil {
				return nil, false
			}
			requires = append(requires, Require{z.p.Terms.Not(fails), require.Pos})
		}
	}
	return requires, true
}

// onlyIn gives the condition that s is the strand and cond holds, or nil if the other cannot evaluate that.
func (z *zipper) onlyIn(s, other strand, cond *term.Term) *term.Term {
	if cond.IsOnes() {
		return s.applies
	}
	cond = z.readable(cond, s, other)
	switch {
	case cond == nil:
		return nil
	case other.facts.Range(cond).Hi == 0:
		return cond
	case IsTangled(cond):
		return nil
	case IsRare(cond):
		z.cost += 2 // a load and a jump
	default:
		z.payForSelector()
		z.cost += testCost(cond) + 1
	}
	return z.p.Terms.And(s.applies, cond)
}

// forks is pair where at least one strand forks.
func (z *zipper) forks(x, y strand) *Block {
	// A strand that does not fork is a fork of one case, and meets the last of the other's.
	x, y = z.asFork(x, y), z.asFork(y, x)
	xs, ys := x.block.Cases, y.block.Cases
	if len(xs)+len(ys) > maxBlendedCases {
		return nil
	}
	b := &Block{Exit: Fork}
	// leave adds cases that only one strand has. Both strands' cases keep their order.
	leave := func(s, other strand, from, to int) bool {
		for i, c := range s.block.Cases[from:to] {
			guard := z.onlyIn(s, other, c.Guard)
			if guard == nil {
				return false
			}
			b.Cases = append(b.Cases, Case{guard, c.Pos, z.take(s, from+i).alone()})
		}
		return true
	}
	nextY := 0
	for i, c := range xs {
		ahead := slices.IndexFunc(ys[nextY:], func(other Case) bool { return z.areAlike(c.Guard, other.Guard) })
		if ahead < 0 {
			if !leave(x, y, i, i+1) {
				return nil
			}
			continue
		}
		j := nextY + ahead
		guard := z.moved(c.Guard, ys[j].Guard, x, y)
		if guard == nil || !leave(y, x, nextY, j) {
			return nil
		}
		b.Cases = append(b.Cases, Case{guard, c.Pos, z.pairOrPart(z.take(x, i), z.take(y, j))})
		nextY = j + 1
	}
	z.spared += x.mispredictions() + y.mispredictions() - mispredictions(b.Cases)
	return b
}

func (s strand) mispredictions() float64 {
	total := acceptingWeight(s.block.Cases)
	if total == 0 {
		return 0
	}
	return s.weight * mispredictions(s.block.Cases) / total
}

// asFork gives a strand whose block is a fork. If the other's is none, the case that is most like it comes last.
func (z *zipper) asFork(s, other strand) strand {
	b, always := z.p.Terms, z.p.Terms.Bool(true)
	if s.block.Exit != Fork {
		rest := new(*s.block)
		rest.Requires, rest.Stores, rest.Weight = nil, nil, 1
		s.block = &Block{Pos: rest.Pos, Exit: Fork, Cases: []Case{{always, rest.Pos, rest}}}
		return s
	}
	end := other.block
	if len(end.Cases) == 1 {
		end = end.Cases[0].Body
	}
	cases := s.block.Cases
	if end.Exit == Fork || end.rejects() {
		return s
	}
	best := 0
	for i, c := range cases {
		if likeness(c.Body, end) > likeness(cases[best].Body, end) {
			best = i
		}
	}
	chosen := cases[best]
	if best == len(cases)-1 || chosen.Guard.Contains(term.OpLength) {
		return s
	}
	excludes := excluder(b, chosen.Guard)
	reordered := slices.Clone(cases[:best])
	for _, c := range cases[best+1:] {
		if !excludes(c.Guard) {
			c.Guard = b.And(c.Guard, b.Not(chosen.Guard))
		}
		reordered = append(reordered, c)
	}
	s.block = &Block{Pos: s.block.Pos, Exit: Fork, Cases: append(reordered, Case{always, chosen.Pos, chosen.Body})}
	return s
}

// likeness ranks the trees that an end might be paired with. One that ends so at once is best.
func likeness(tree, end *Block) float64 {
	switch {
	case tree.rejects():
		return -1
	case tree.Exit == end.Exit && tree.Target == end.Target:
		return 2 + tree.Weight
	default:
		return min(tree.Weight, 1)
	}
}

// pairOrPart is pair, or failing that a branch after all.
func (z *zipper) pairOrPart(x, y strand) *Block {
	before := *z
	before.choices = maps.Clone(z.choices)
	if b := z.pair(x, y); b != nil {
		return b
	}
	before.zipped = z.zipped
	*z = before
	z.spared -= min(x.weight, y.weight)
	cases := []Case{{z.selector, x.block.Pos, x.alone()}, {z.p.Terms.Bool(true), y.block.Pos, y.alone()}}
	return &Block{Pos: x.block.Pos, Exit: Fork, Cases: cases, Weight: x.weight + y.weight}
}

// ends is pair where neither strand forks.
func (z *zipper) ends(x, y strand) *Block {
	if x.block.Exit != y.block.Exit || x.block.Target != y.block.Target {
		return nil
	}
	b := &Block{Exit: x.block.Exit, Target: x.block.Target}
	if b.Exit == Reject {
		return b
	}
	ok := (b.Exit != Jump || z.arguments(b, x, y)) && (b.Exit >= Report || z.stores(b, x, y)) && z.lengths(b, x, y)
	if !ok {
		return nil
	}
	return b
}

func (z *zipper) arguments(jump *Block, x, y strand) bool {
	jump.Args = map[int]*term.Term{}
	for _, param := range jump.Target.Params {
		register, first, second := z.p.Registers[param], z.p.Arg(x.block, param), z.p.Arg(y.block, param)
		value := first
		switch {
		case first == second:
		case register == z.p.Cursor:
			value = z.chooseOffset(z.demands.Offset(first), z.demands.Offset(second), x, y)
		case jump.Target.Loop != nil:
			return false // the verifier may need it as a constant to see the loop end
		default:
			value = z.choose(first, second, x, y)
		}
		if value == nil {
			return false
		}
		if value != register {
			jump.Args[param] = value
		}
	}
	return true
}

// stores fails if only one strand stores to a cell, and it is not known what that holds otherwise.
func (z *zipper) stores(b *Block, x, y strand) bool {
	contents := func(s strand, cell int) *term.Term {
		if i := slices.IndexFunc(s.stores, func(store Store) bool { return store.Cell == cell }); i >= 0 {
			return s.stores[i].Value
		}
		return z.at.cells[cell]
	}
	for _, store := range lastStores(slices.Concat(x.stores, y.stores)) {
		first, second := contents(x, store.Cell), contents(y, store.Cell)
		if first == nil || second == nil {
			return false
		}
		store.Value = z.choose(first, second, x, y)
		if store.Value == nil {
			return false
		}
		b.Stores = append(b.Stores, store)
	}
	return true
}

// lengths demands what each strand does.
func (z *zipper) lengths(b *Block, x, y strand) bool {
	for _, strands := range [][2]strand{{x, y}, {y, x}} {
		s, other := strands[0], strands[1]
		for _, d := range z.unmet(s) {
			length := z.bothDemand(d.length, s, other)
			if length == nil {
				return false
			}
			b.Requires = append(b.Requires, Require{z.p.Terms.Has(length), d.Pos})
		}
	}
	return true
}

// unmet gives the lengths of a strand that nothing else makes sure of.
func (z *zipper) unmet(s strand) (unmet []demand) {
	known := slices.Clip(z.at.lengths)
	if s.block.Exit == Jump {
		if length, demands := z.demands.AfterJump(s.block); demands {
			known = append(known, length)
		}
	}
	for _, d := range slices.Backward(s.lengths) {
		if !d.length.IsIncludedIn(known) {
			unmet, known = append(unmet, d), append(known, d.length)
		}
	}
	return unmet
}
