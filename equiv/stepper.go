package equiv

import (
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/symbolic"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

const (
	// maxSilentTurns ends the unrolling of a loop whose guards are all settled. It lets a loop with
	// an 8-bit counter run out.
	maxSilentTurns = 256
	// maxTreeDepth cuts a path whatever else is true of it. The search and the re-check both recurse
	// along a path, and its facts pile up.
	maxTreeDepth = 4096
)

// position is a point in a symbolic run of both sides. The registers are in the stepper.
type position struct {
	at    pair
	facts *words.Facts
	// steps counts each side's nodes run, which tells havocs apart.
	steps [2]int

	// The rest counts from the last cut.
	depth int
	// led is set once the leader has stepped, and forked once either side has had a choice.
	led, forked bool
	// followed is set once the follower has stepped.
	followed bool
	// choices counts the branches taken, and forks those since one side ended.
	choices, forks int
	// laps counts back edges since the leader last stepped, leaving out those with no fork before.
	laps      int
	lapForked bool
	// forksAhead counts the follower's branches, and rushing says that it no longer waits.
	forksAhead int
	rushing    bool
	// turns counts all back edges. catchUps counts those of a follower whose leader stood in a loop.
	turns, catchUps int
	// putOff says that the leader has gone past a cut, to settle where the follower reads next.
	putOff bool
}

// leaves decides what happens where a tree ends. The search and the hunt differ in this alone.
type leaves interface {
	// cut takes over a path that is not at its end, and gives the move that stands for that.
	cut(position) cert.Move
	// finish looks at a path on which both sides have ended.
	finish(position, claim.Exits)
}

// stepper runs both sides symbolically, in step, from one cut to the next ones.
//
// Which side moves, and where a path is cut, are only guesses: the sides share nothing that they
// write, so every interleaving gives a valid tree. Good guesses cut where both sides have done the
// same work, because a simple invariant holds there. For a spec and its compiled code:
//
//	spec:  extract(ethernet)                    select(etherType)               | cut at the join
//	code:                     if (14 > length)                     if (ipv4)    |
//
// The spec leads. Each test of the code comes after the spec has settled it, so it has one arm.
type stepper struct {
	*problem
	strategy strategy
	leaves   leaves
	// limit is the step count at which to give up; halted ends the tree early.
	limit  int
	halted bool

	machine *symbolic.Machine
	settled *claim.Settled
	// frame is that of the tree's root, if it has one. writes counts, by block, the assignments on the present path.
	frame  frame
	writes []int
	// rootAt and root are the nodes and the registers with which the tree began. Only loops need them.
	rootAt pair
	root   valuation
	// moves is the tree so far, in preorder.
	moves []cert.Move
}

func newStepper(p *problem, chosen strategy, l leaves) *stepper {
	return &stepper{
		problem:  p,
		strategy: chosen,
		leaves:   l,
		limit:    p.stats.Steps + chosen.steps,
		settled:  claim.NewSettled(p.goals),
		machine:  symbolic.New(p.terms, symbolic.Options{Proceed: p.tick}),
	}
}

// grow explores the tree from a configuration and gives its moves.
func (s *stepper) grow(registers []*term.Term, p position) []cert.Move {
	s.machine.Registers = registers
	if s.hasLoop() {
		s.rootAt, s.root = p.at, s.frame.snapshot(registers)
	}
	s.moves = nil
	s.run(p)
	return s.moves
}

// over reports whether exploring must end, leaving the tree unfinished.
func (s *stepper) over() bool { return s.halted || s.stopped != nil || s.stats.Steps >= s.limit }

// run makes the next move from p, and all that follow from it.
func (s *stepper) run(p position) {
	if s.over() {
		return
	}
	exits := s.claim.Exits(p.at)
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	p.rushing = s.mustRush(p)
	// The follower may have a loop where the leader has none, and would then go round alone for ever.
	followerLoops := p.laps > 1+s.strategy.unroll && s.shapeAt(p.at, follower).header
	switch {
	case exits[leader] != nil && exits[follower] != nil:
		s.machine.Enter(0)
		s.moves = append(s.moves, cert.Finished)
		s.leaves.finish(p, exits)
	case exits[leader] != nil:
		s.runAlone(p, follower, exits)
	case exits[follower] != nil, s.hasCounted():
		s.runAlone(p, leader, exits)
	case p.depth > maxTreeDepth, followerLoops:
		s.cut(p)
	case s.awaitsTest(p):
		p.led, p.putOff, p.laps = true, true, 0
		s.step(p, leader)
	case s.mayFollow(p):
		s.step(p, follower)
	case p.putOff && s.shapeAt(p.at, leader).cyclic:
		s.cut(p)
	case p.led && s.isCutPoint(p, leader) && !s.unrolls(p, leader), s.hasJustMet(p):
		s.cut(p)
	default:
		p.led, p.laps = true, 0
		s.step(p, leader)
	}
}

// runAlone goes on after one side has ended. The other usually ends soon, for a reason that a cut
// might forget, so it gets some way further before one is made.
func (s *stepper) runAlone(p position, side claim.Side, exits claim.Exits) {
	s.machine.Enter(0)
	switch {
	case s.isExcluded(p, exits):
		s.moves = append(s.moves, cert.Excluded)
	case side == claim.Right && !s.shapeAt(p.at, side).cyclic && s.hasCounted():
		s.step(p, side)
	case p.depth > maxTreeDepth, s.hasRunAloneEnough(p, side):
		s.cut(p)
	default:
		s.step(p, side)
	}
}

// isExcluded reports whether the way that one side has ended already breaks the assumption.
func (s *stepper) isExcluded(p position, exits claim.Exits) bool {
	if s.claim.Assume.IsOnes() {
		return false
	}
	assumption := s.machine.Value(s.claim.Assumption(exits))
	return s.implies(p.facts, s.terms.Not(assumption), words.Quick)
}

func (s *stepper) hasRunAloneEnough(p position, side claim.Side) bool {
	if p.depth == 0 || s.unrolls(p, side) || s.isCatchingUp(p, side) {
		return false
	}
	if s.shapeAt(p.at, side).header && p.turns >= s.strategy.unroll {
		return true
	}
	hasNothingToForget := s.claim.Exits(p.at).StartOver()
	return (hasNothingToForget || p.forks >= s.strategy.tailForks) && s.isCutPoint(p, side)
}

// isCutPoint reports whether a side is where its paths join, or has gone too long without a cut.
func (s *stepper) isCutPoint(p position, side claim.Side) bool {
	node := s.shapeAt(p.at, side)
	if node.header || node.join && !s.strategy.loopsOnly || p.choices > s.strategy.maxChoices {
		return true
	}
	// Along a chain of variable lengths, the cursor becomes a sum that solvers find hard.
	cursor := s.claim.Cursor(side)
	if cursor == ir.NoCursor {
		return false
	}
	offset := s.machine.Registers[cursor]
	addends := len(s.words.Symbols(offset))
	if s.strategy.cutsAtPadding && !node.cyclic && addends > widePaddedBytes && s.addsWideQuotient(offset) {
		return true
	}
	return addends > s.strategy.maxAddends
}

// unrolls reports whether a side is in a loop that has gone one way only, such as a counted copy.
func (s *stepper) unrolls(p position, side claim.Side) bool {
	return !p.forked && s.shapeAt(p.at, side).cyclic && p.turns < maxSilentTurns
}

func (s *stepper) cut(p position) {
	s.machine.Enter(0)
	s.moves = append(s.moves, s.leaves.cut(p))
}

// step runs one node of a side, and goes on along each edge that can be taken.
func (s *stepper) step(p position, side claim.Side) {
	if !s.tick() {
		return
	}
	node := &s.layout.nodes[side][p.at[side]]
	s.machine.Enter(p.steps[side])
	if side != s.strategy.leader {
		p.facts = s.settleSignsAt(p.facts, node)
	}
	branches := s.machine.Branches(p.facts, node.Edges, func(facts *words.Facts) bool {
		return s.refuted(facts, s.strategy.effort)
	})
	hadChoice := branches.Count > 1 && !s.isMereSplit(p, node)
	stores := s.machine.Stores(node.Assigns, func(reg ir.Reg) bool {
		for i, edge := range node.Edges {
			if branches.Facts[i] != nil && s.futures[side][edge.To].uses.Of(reg).live != 0 {
				return true
			}
		}
		return false
	})
	truths := s.relateQuotients(p, side, stores)
	s.machine.Swap(stores)
	s.countWrites(node, 1)
	s.moves = append(s.moves, [...]cert.Move{cert.StepLeft, cert.StepRight}[side])
	s.countStep(&p, side, hadChoice)
	for i, edge := range node.Edges {
		if branches.Facts[i] == nil {
			s.moves = append(s.moves, cert.Infeasible)
			continue
		}
		next := p
		next.facts = branches.Facts[i]
		for _, truth := range truths {
			next.facts = next.facts.Assume(truth)
		}
		if p.putOff && side == s.strategy.leader {
			next.facts = s.resolve(next.facts)
		}
		s.takeEdge(&next, side, edge.To)
		s.run(next)
	}
	s.countWrites(node, -1)
	s.machine.Swap(stores)
}

// isAlone reports whether the side opposite has ended.
func (s *stepper) isAlone(at pair, side claim.Side) bool {
	return s.claim.Exits(at)[side.Other()] != nil
}

// countStep updates the counters of p for a node that a side has run.
func (s *stepper) countStep(p *position, side claim.Side, hadChoice bool) {
	follows := side != s.strategy.leader
	p.steps[side]++
	p.depth++
	p.followed = p.followed || follows
	if !hadChoice {
		return
	}
	p.forked, p.lapForked = true, true
	p.choices++
	if follows {
		p.forksAhead++
	}
	if s.isAlone(p.at, side) {
		p.forks++
	}
}

// takeEdge moves a side of p to another node.
func (s *stepper) takeEdge(p *position, side claim.Side, to ir.NodeID) {
	if s.isAlone(p.at, side) && !s.shapeAt(p.at, side).cyclic {
		// A loop that is entered alone gets one turn to show whether it has a choice.
		p.forked = false
	}
	if s.graphs[side].isBackEdge(p.at[side], to) {
		p.turns++
		if side != s.strategy.leader && s.shapeAt(p.at, s.strategy.leader).cyclic {
			p.catchUps++
		}
		if p.lapForked {
			p.laps++
			p.lapForked = false
		}
	}
	p.at[side] = to
}

// violations yields each goal that is not plainly met at a pair of exits, with the facts under
// which it fails.
func (s *stepper) violations(p position, exits claim.Exits, yield func(claim.Goal, *words.Facts) bool) {
	facts := p.facts
	if !s.claim.Assume.IsOnes() {
		facts = facts.Assume(s.machine.Value(s.claim.Assumption(exits)))
		if s.refuted(facts, words.Thorough) {
			return
		}
	}
	for _, goal := range s.settled.Open(exits, s.machine.Registers, s.machine.Value) {
		holds := facts.Simplify(s.machine.Value(goal.Holds))
		if s.implies(facts, holds, words.Thorough) {
			continue
		}
		if !yield(goal, facts.Assume(s.terms.Not(holds))) {
			return
		}
	}
}

// hasCounted reports whether a deployed variant has finished parsing. What it still does, such as
// sampling, tells nothing about the spec, which therefore runs to its end first. Nor is it worth
// a cut, which would forget why the two sides cannot have ended differently.
func (s *stepper) hasCounted() bool {
	counted := s.claim.Counted()
	if counted == nil {
		return false
	}
	s.machine.Enter(0)
	counted = s.machine.Value(counted)
	return counted.IsConst() && !counted.IsZero()
}
