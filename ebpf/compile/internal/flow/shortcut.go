package flow

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// shortCutShare is the share of packets from which a way through a loop gets a short cut. A rarer
	// one would cost all other packets more in its test than it saves.
	shortCutShare = 0.03
	// maxShortCuts bounds the tests that a packet fails before it enters the loop after all.
	maxShortCuts = 3
	// maxRouteSteps bounds the blocks on such a way. It has room for the five options of a SYN.
	maxRouteSteps = 32
)

// route is one way from a loop's entry to its exit, with the share of packets that take it.
type route struct {
	steps []Step
	share float64
}

// AddShortCuts lets the likeliest ways through each loop, such as the usual layouts of TCP options,
// be recognised at once. A packet that fits none goes round the loop as before.
func (p *Program) AddShortCuts() {
	routes := p.routes()
	cuts := map[*Region]bool{}
	for _, head := range slices.Clone(p.Regions) {
		if len(routes[head]) == 0 {
			continue
		}
		loop := &Block{Pos: head.Body.Pos, Exit: Jump, Target: head}
		body := loop
		for _, r := range slices.Backward(routes[head]) {
			body = cmp.Or(p.shortCut(r.steps, body, loop), body)
		}
		cut := &Region{Label: head.Label, Body: body, Params: head.Params, Index: len(p.Regions)}
		for _, r := range p.Regions {
			for _, jump := range r.Body.jumps() {
				if jump.Target == head && r.Loop == nil && !cuts[r] && jump.Weight >= shortCutShare {
					jump.Target = cut
				}
			}
		}
		p.Regions = append(p.Regions, cut)
		cuts[cut] = true
	}
	if len(cuts) > 0 {
		p.order()
		p.inline(func(_ *specialiser, jump *Block, _ environment, _ bool) bool { return cuts[jump.Target] })
	}
}

// routes gives the likeliest routes from each region at which samples enter a loop, likeliest first.
func (p *Program) routes() map[*Region][]route {
	routes := map[*Region][]route{}
	runner := p.NewRunner()
	for _, sample := range p.Samples {
		trace := runner.Run(sample.Frame)
		// Each turn takes the steps within one loop, or those up to the next loop.
		for steps := trace.Steps; trace.Accepted && len(steps) > 0; {
			head := steps[0].Region
			count := slices.IndexFunc(steps, func(step Step) bool { return step.Region.Loop != head.Loop })
			if count < 0 {
				count = len(steps)
			}
			if head.Loop != nil && count <= maxRouteSteps {
				at := slices.IndexFunc(routes[head], func(r route) bool { return slices.Equal(r.steps, steps[:count]) })
				if at < 0 {
					at = len(routes[head])
					routes[head] = append(routes[head], route{steps: steps[:count]})
				}
				routes[head][at].share += sample.Share
			}
			steps = steps[count:]
		}
	}
	for head, all := range routes {
		all = slices.DeleteFunc(all, func(r route) bool { return r.share < shortCutShare })
		slices.SortStableFunc(all, func(x, y route) int { return cmp.Compare(y.share, x.share) })
		routes[head] = all[:min(len(all), maxShortCuts)]
	}
	return routes
}

// shortCut gives a block that tests for a route and then does what the route does, or nil if the
// route's offsets vary. Other packets go on to next or, if no other route is likely to fit, to loop.
func (p *Program) shortCut(steps []Step, next, loop *Block) *Block {
	b := p.Terms
	effect, conds := p.follow(steps)
	cursor := Linear{}.Plus(p.Cursor, 1)
	length := cursor
	var onRegisters, onBytes []*term.Term
	for _, cond := range conds {
		count := Needed(b, cond)
		switch {
		case count != nil:
			need := NewFacts(b).Offset(count)
			if !need.SameBase(cursor) {
				return nil
			}
			length.Const = max(length.Const, need.Const)
		case cond.Contains(term.OpLength):
			return nil
		case cond.Contains(term.OpByte):
			onBytes = append(onBytes, cond)
		default:
			onRegisters = append(onRegisters, cond)
		}
	}
	test := func(guard *term.Term, then, otherwise *Block) *Block {
		cases := []Case{{guard, loop.Pos, then}, {b.Bool(true), loop.Pos, otherwise}}
		return &Block{Pos: loop.Pos, Exit: Fork, Cases: cases}
	}
	// The tests run in the order registers, length, bytes, and are built here from the inside out.
	miss := loop
	if len(onRegisters) == 0 {
		miss = next
	}
	body := test(b.And(onBytes...), effect, miss)
	if length.Const > 0 {
		long := b.Has(length.Term(b))
		effect.Requires = []Require{{long, loop.Pos}}
		body = test(long, body, miss)
	}
	return test(b.And(onRegisters...), body, next)
}

// follow gives a block that does what the steps do, and the conditions under which they are taken.
func (p *Program) follow(steps []Step) (*Block, []*term.Term) {
	s, effect := p.newSpecialiser(), &Block{}
	var conds []*term.Term
	s.enter(nil, NewFacts(p.Terms))
	demand := func(cond *term.Term) {
		cond = s.condition(cond)
		conds = append(conds, cond.Conjuncts()...)
		s.facts.Assume(cond)
		s.terms.Reset()
	}
	for i, step := range steps {
		block := step.Block
		for _, require := range block.Requires {
			demand(require.Cond)
		}
		for _, store := range block.Stores {
			effect.Stores = append(effect.Stores, Store{store.Cell, s.terms.Rewrite(store.Value), store.Pos})
		}
		// The effect ends as the last step does.
		effect.Pos, effect.Exit = block.Pos, block.Exit
		effect.Target, effect.Args = block.Target, nil
		switch block.Exit {
		case Jump:
			effect.Args = s.arguments(block)
			s.enter(effect.Args, s.facts)
		case Fork:
			taken := slices.IndexFunc(block.Cases, func(c Case) bool { return c.Body == steps[i+1].Block })
			demand(block.Cases[taken].Guard)
			for _, c := range block.Cases[:taken] {
				demand(p.Terms.Not(c.Guard))
			}
		default:
		}
	}
	// Later conditions often imply earlier ones, as when a counter must end at zero.
	facts := NewFacts(p.Terms)
	for i, cond := range slices.Backward(conds) {
		conds[i] = facts.Simplify(cond)
		facts.Assume(cond)
	}
	return effect, slices.DeleteFunc(conds, (*term.Term).IsOnes)
}
