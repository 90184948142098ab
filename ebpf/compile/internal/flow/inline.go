package flow

import "slices"

const (
	// tinySize is the size of a region that costs no more than the jump to it.
	tinySize = 2
	// threadSize is the size up to which a region is copied to a jump that decides its fork. That
	// is a select of some twenty cases, of which the copy keeps one.
	threadSize = 40
	// A region stops growing at this many nested forks, or this many terms in its cursor. Both are
	// beyond real protocols; they keep the time to compile in proportion to the spec.
	maxDepth       = 48
	maxCursorTerms = 6
)

// Inline moves each region that has one entry to its jump.
func (p *Program) Inline() {
	p.inline(func(*specialiser, *Block, environment, bool) bool { return false })
}

// ThreadJumps is Inline, and also takes a jump straight to the case that its target would choose.
func (p *Program) ThreadJumps() {
	p.inline(func(s *specialiser, jump *Block, args environment, _ bool) bool {
		body := jump.Target.Body
		if body.Exit != Fork || body.size() > threadSize {
			return false
		}
		defer s.enter(s.env, s.facts) // the caller is in the middle of a block
		s.enter(args, s.facts)
		open := slices.IndexFunc(body.Cases, func(c Case) bool { return !s.condition(c.Guard).IsZero() })
		return s.condition(body.Cases[open].Guard).IsOnes()
	})
}

// inline rebuilds each region that is still reached, continuing into the targets of its jumps.
// worthCopying decides for the targets that other jumps lead to as well.
func (p *Program) inline(worthCopying func(*specialiser, *Block, environment, bool) bool) {
	s := p.newSpecialiser()
	var current *Region
	cursor := int(p.Cursor.Value)
	tiny := make([]bool, len(p.Regions))
	for i, r := range p.Regions {
		tiny[i] = r.Body.Exit != Fork && r.Body.size() <= tinySize
	}
	s.inline = func(jump *Block, args environment, shared bool) bool {
		target := jump.Target
		switch {
		case target.Head:
			return false
		case tiny[target.Index]:
			return true
		case current.Loop != nil && target.Loop != current.Loop:
			// The verifier would walk it once for each turn of the loop.
			return false
		case s.depth >= maxDepth, args[cursor] != nil && len(s.facts.Offset(args[cursor]).Addends) > maxCursorTerms:
			return false
		default:
			return target.Entries == 1 && !shared || worthCopying(s, jump, args, shared)
		}
	}
	// The old bodies stay in place until the end, since they are what is copied.
	bodies := make([]*Block, len(p.Regions))
	for pending := []*Region{p.Regions[0]}; len(pending) > 0; pending = pending[1:] {
		current = pending[0]
		if bodies[current.Index] != nil {
			continue
		}
		bodies[current.Index] = s.specialise(current.Body, nil, NewFacts(p.Terms), false)
		for _, jump := range bodies[current.Index].jumps() {
			pending = append(pending, jump.Target)
		}
	}
	for i, r := range p.Regions {
		r.Body = bodies[i]
	}
	p.order()
	p.removeDeadArgs()
}

const (
	// A jump that hotShare of the packets take gets its own copy of a region of up to hotSize.
	hotShare = 0.1
	hotSize  = 80
	// hotBudget bounds the size of all those copies, since every jump in a long row of states may be hot.
	hotBudget = 3 * hotSize
)

// CopyHotTargets is Inline, and also gives the likeliest jumps a copy of a small target. The copy has constant
// offsets where the jump has, and later passes can treat its packets apart.
func (p *Program) CopyHotTargets() {
	budget := hotBudget
	p.inline(func(_ *specialiser, jump *Block, _ environment, shared bool) bool {
		// Copies within copies could double the code at each of a row of forks.
		if shared || jump.Weight < hotShare || jump.Target.Loop != nil {
			return false
		}
		size := jump.Target.Body.size()
		if size > min(hotSize, budget) {
			return false
		}
		budget -= size
		return true
	})
}
