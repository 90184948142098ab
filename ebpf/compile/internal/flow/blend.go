package flow

import (
	"cmp"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// sampledPrice is how many instructions may be spent to spare a packet a misprediction. One takes as long as
	// some 130, but traffic that is less mixed than the samples pays for a blend and gains nothing.
	// guessedPrice is the same where no sample says how mixed it is.
	sampledPrice = 50
	guessedPrice = 18
	// maxBlendCost bounds what one blend can cost such traffic.
	maxBlendCost = 12
	// maxBlendedCases bounds the forks whose cases are tried in pairs.
	maxBlendedCases = 12
	// minBlendShare is the least share of its packets that a blend must spare a misprediction. There are only so
	// many to spare, so blending comes to an end.
	minBlendShare = 0.05
	// coldShare is the share of the accepted packets below which a fork is not worth a longer proof.
	coldShare = 0.001
	// maxCopies bounds the regions that one region's blends copy. Those copies have jumps in turn, so without a
	// bound they would unroll all that follows.
	maxCopies = 8
)

// Blend replaces branches that are hard to predict by arithmetic, where both ways go on much alike. TCP and UDP
// differ in a length and a test, and an optional header only moves what follows it:
//
//	if tagged { select byte(16) … } else { select byte(12) … }   =>   select byte(12 + 4*tagged) …
//
// It works from the top of each tree down, so the blend of two cases may be blended with a third.
func (p *Program) Blend() {
	m := &blender{p: p, demands: p.NewDemands(), leastWeight: coldShare * p.acceptedWeight()}
	bodies := make([]*Block, len(p.Regions))
	contents := p.constantCells()
	// The old bodies stay in place until the end, since they are what a zipper copies.
	for i, r := range p.Regions {
		bodies[i], m.copiesLeft = r.Body, maxCopies
		if r.Loop == nil {
			bodies[i] = m.tree(r.Body, context{facts: NewFacts(p.Terms), cells: contents[i]})
		}
	}
	for i, r := range p.Regions {
		r.Body = bodies[i]
	}
	p.order()
}

type blender struct {
	p       *Program
	demands *Demands
	// leastWeight is that of the coldest fork that is blended.
	leastWeight float64
	// copiesLeft is what remains of maxCopies.
	copiesLeft int
}

// context is what is known at a fork.
type context struct {
	facts *Facts
	// lengths have been demanded or tested on the way.
	lengths []Linear
	// cells has what some cells of the record hold.
	cells map[int]*term.Term
}

// after gives the context at the end of a block.
func (m *blender) after(b *Block, before context) context {
	at := context{before.facts.clone(), slices.Clip(before.lengths), before.cells}
	for _, require := range b.Requires {
		at.facts.Assume(require.Cond)
		if count := Needed(m.p.Terms, require.Cond); count != nil {
			at.lengths = append(at.lengths, m.demands.Offset(count))
		}
	}
	if len(b.Stores) > 0 {
		at.cells = maps.Clone(before.cells)
		for _, store := range b.Stores {
			at.cells[store.Cell] = store.Value
		}
	}
	return at
}

// tree gives a block with its forks blended. It leaves the original as it is.
func (m *blender) tree(source *Block, before context) *Block {
	if source.Exit != Fork || source.Weight < m.leastWeight {
		return source
	}
	b, at := new(*source), m.after(source, before)
	for len(b.Cases) > 1 && len(b.Cases) <= maxBlendedCases {
		best := m.bestBlend(b, at)
		if best == nil {
			break
		}
		for _, cond := range best.unsteady {
			for _, conjunct := range cond.Conjuncts() {
				m.p.Unsteady[conjunct] = true
			}
		}
		b.Cases = best.cases
		m.copiesLeft -= best.copies
	}
	b.Cases = slices.Clone(b.Cases)
	for i, c := range b.Cases {
		b.Cases[i].Body = m.tree(c.Body, context{at.facts.With(c.Guard), at.lengths, at.cells})
		if len(b.Cases) <= maxCompared {
			at.facts.Assume(m.p.Terms.Not(c.Guard))
		}
	}
	if len(b.Cases) == 1 {
		b.absorb(b.Cases[0].Body)
		b.Stores = lastStores(b.Stores)
	}
	return b
}

// blend is a fork's cases after two have become one.
type blend struct {
	cases []Case
	// unsteady are the conditions that no jump is to test alone.
	unsteady []*term.Term
	copies   int
	// gain is the time saved, in instructions for each packet.
	gain float64
}

// bestBlend gives nil if no blend is worth its cost.
func (m *blender) bestBlend(fork *Block, at context) (best *blend) {
	mustStay := func(c Case) bool {
		return c.Body.Seldom || IsTangled(c.Guard) || c.Guard.Contains(term.OpLength) || c.Guard.Contains(term.OpApply)
	}
	if slices.ContainsFunc(fork.Cases, mustStay) {
		return nil
	}
	offer := func(candidate *blend) {
		if candidate != nil && (best == nil || candidate.gain > best.gain) {
			best = candidate
		}
	}
	for i, c := range fork.Cases[:len(fork.Cases)-1] {
		if c.Body.rejects() {
			continue
		}
		offer(m.withRest(fork, at, i))
		for j := i + 1; j < len(fork.Cases); j++ {
			offer(m.withCase(fork, at, i, j))
		}
	}
	return best
}

// withRest blends one case with all the others together, as when a second tag is followed by the same choice as
// the first.
func (m *blender) withRest(fork *Block, at context, i int) *blend {
	c, others := fork.Cases[i], slices.Delete(slices.Clone(fork.Cases), i, i+1)
	if len(others) < 2 || c.Body.Exit == Accept || !m.p.excludesAll(c.Guard, fork.Cases[:i]) {
		return nil
	}
	rest := &Block{Pos: fork.Pos, Exit: Fork, Cases: others, Weight: acceptingWeight(others)}
	z := m.newZipper(fork, at, c.Guard)
	z.spared = mispredictions(fork.Cases) - mispredictions(others)
	body := z.zip(c.Body, rest, at.facts.With(c.Guard), at.facts.With(m.p.Terms.Not(c.Guard)))
	return m.judge(z, body, []Case{{m.p.Terms.Bool(true), c.Pos, body}})
}

// withCase blends two cases. The result stands in the place of the later one.
func (m *blender) withCase(fork *Block, at context, i, j int) *blend {
	b, x, y := m.p.Terms, fork.Cases[i], fork.Cases[j]
	if y.Body.rejects() || !m.p.excludesAll(x.Guard, fork.Cases[i+1:j]) {
		return nil
	}
	guard, ownX, ownY := either(b, x.Guard, y.Guard)
	z := m.newZipper(fork, at, cmp.Or(distinguishingBit(b, ownX, ownY), ownX))
	if !guard.IsOnes() {
		z.cost += eitherCost(ownX, ownY)
		z.unsteady = append(z.unsteady, b.Not(ownX), b.Not(ownY))
	}
	factsX, factsY := at.facts.With(x.Guard), at.facts.With(y.Guard)
	factsY.Assume(b.Not(x.Guard))
	body := z.zip(x.Body, y.Body, factsX, factsY)
	if body == nil {
		return nil
	}
	cases := slices.Clone(fork.Cases)
	cases[j] = Case{guard, x.Pos, body}
	cases = slices.Delete(cases, i, i+1)
	z.spared += mispredictions(fork.Cases) - mispredictions(cases)
	return m.judge(z, body, cases)
}

// judge gives a blend if it is worth its cost, which every packet that reaches its body pays.
func (m *blender) judge(z *zipper, body *Block, cases []Case) *blend {
	if body == nil || z.cost > maxBlendCost || z.spared <= minBlendShare*body.Weight {
		return nil
	}
	price := float64(sampledPrice)
	if body.Weight <= unseenShare {
		price = guessedPrice
	}
	gain := price*z.spared - float64(z.cost)*body.Weight
	if gain <= 0 {
		return nil
	}
	return &blend{cases, z.unsteady, z.copies, gain}
}

func acceptingWeight(cases []Case) (weight float64) {
	for _, c := range cases {
		if !c.Body.rejects() {
			weight += c.Body.Weight
		}
	}
	return weight
}

// mispredictions is the least weight that a choice among cases gets wrong: that of all but the likeliest.
func mispredictions(cases []Case) float64 {
	likeliest := 0.0
	for _, c := range cases {
		if !c.Body.rejects() {
			likeliest = max(likeliest, c.Body.Weight)
		}
	}
	return acceptingWeight(cases) - likeliest
}
