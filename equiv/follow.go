package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// mayFollow reports whether the follower should step. It passes settled guards at once, and waits
// at those that the leader is going to settle.
//
// Waiting keeps the sides level. If the follower branched first, the leader would arrive at a cut
// once for each of those branches, and each arrival would need a state of its own.
func (s *stepper) mayFollow(p position) bool {
	follower := s.strategy.leader.Other()
	s.machine.Enter(p.steps[follower])
	frontier, paced := s.isPaced(p)
	paced = paced && !p.rushing
	if paced && s.readsBeyond(p, frontier) {
		return false
	}
	if !p.rushing && s.awaitsSign(p) {
		return false
	}
	waitsAt := func(guard *term.Term) bool {
		leader := s.strategy.leader
		if paced && s.shapeAt(p.at, leader).cyclic && s.isCutPoint(p, leader) && !isUnknown(guard) {
			return s.testsBeyond(p, guard, frontier) || s.leaderDispatches(p, guard)
		}
		return s.waitsAt(p, guard)
	}
	for _, edge := range s.layout.nodes[follower][p.at[follower]].Edges {
		guard := s.pacingGuard(p, edge.Guard)
		if guard.IsOnes() {
			break
		}
		if !guard.IsZero() && waitsAt(guard) {
			return false
		}
	}
	return true
}

// waitsAt reports whether the follower should leave a guard that is still open to the leader.
func (s *stepper) waitsAt(p position, guard *term.Term) bool {
	switch {
	case !s.isCutPoint(p, s.strategy.leader):
		// Waiting costs nothing until a cut is due, which may forget what the guard depends on.
		return true
	case s.strategy.lazy && !s.entersLoop(p) && s.leaderHolds(p, guard):
		return true
	case p.rushing:
		return false
	case !s.inLoop(p.at) && !guard.Contains(term.OpLength) && s.leaderAsksNext(p, guard):
		// A length check is not waited at: if it was hoisted, the follower has tests of earlier bytes still to make.
		return !s.isTiedToNumber(p, guard)
	default:
		return s.readsAhead(p, guard) || s.checksFarAhead(p, guard) || s.loopsAhead(p, guard)
	}
}

// leaderAsksNext reports whether the leader's own node makes the same test, or tests the same byte. A follower that
// went on would stay ahead through a whole row of such tests, and each would multiply the states.
func (s *stepper) leaderAsksNext(p position, guard *term.Term) bool {
	leader := s.strategy.leader
	opposite, tested := s.terms.Not(guard), s.words.Symbols(guard)
	isOfOneByte := len(tested) == 1 && tested[0].Width <= words.SmallWidth
	return slices.ContainsFunc(s.layout.nodes[leader][p.at[leader]].Edges, func(edge ir.Edge) bool {
		asked := p.facts.Simplify(s.machine.Value(edge.Guard))
		asksOfByte := isOfOneByte && !asked.Contains(term.OpLength) && slices.Contains(s.words.Symbols(asked), tested[0])
		return asked == guard || asked == opposite || asksOfByte
	})
}

// isTiedToNumber reports whether the leader has ruled out bytes of a guard together with a comparison, as in "not both
// a first fragment and short". A cut may forget that, so the follower should take the condition apart before.
func (s *stepper) isTiedToNumber(p position, guard *term.Term) bool {
	isTested := func(symbol *term.Term) bool { return slices.Contains(s.words.Symbols(guard), symbol) }
	isComparison := func(part *term.Term) bool { return part.Contains(term.OpUle) && len(s.words.Symbols(part)) > 1 }
	return slices.ContainsFunc(p.facts.NonLinear(), func(condition *term.Term) bool {
		isRuledOut := condition.Op == term.OpNot && condition.Args[0].Op == term.OpAnd
		return isRuledOut && slices.ContainsFunc(condition.Args[0].Args, isComparison) &&
			slices.ContainsFunc(s.words.Symbols(condition), isTested)
	})
}

// readsAhead reports whether guard tests a byte that the leader may still test.
func (s *stepper) readsAhead(p position, guard *term.Term) bool {
	leader := s.strategy.leader
	for _, w := range s.futures[leader][p.at[leader]].windows {
		if !w.control {
			continue
		}
		base, ok := s.formOf(p, w.base)
		inWindow := func(symbol *term.Term) bool {
			return symbol.Op == term.OpByte && s.mayReach(p.facts, symbol, base, w.first)
		}
		if ok && slices.ContainsFunc(s.words.Symbols(guard), inWindow) {
			return true
		}
	}
	return false
}

// maxRush is how many branches a follower takes without waiting. That is enough to get through a
// fast path's tests, and each one more may double the tree.
const maxRush = 10

// mustRush reports whether the leader has gone round a loop while the follower waited, as it
// does in a fast path for a common run of options. Waiting longer would only widen the gap.
func (s *stepper) mustRush(p position) bool {
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	if p.turns == 0 || !s.shapeAt(p.at, leader).header {
		return false
	}
	if p.rushing && p.forksAhead < maxRush && !s.shapeAt(p.at, follower).cyclic {
		return true
	}
	s.machine.Enter(p.steps[follower])
	if frontier, paced := s.isPaced(p); paced {
		return s.takesFastPath(p, frontier)
	}
	return !p.followed
}

// entersLoop reports whether the leader has just come to a loop. A follower that has tests to make
// before its own loop must make them now, whether or not the leader will make them afterwards.
func (s *stepper) entersLoop(p position) bool {
	return p.led && p.turns == 0 && s.shapeAt(p.at, s.strategy.leader).header
}

// loopsAhead reports whether guard decides how a loop goes on that the leader is also in.
func (s *stepper) loopsAhead(p position, guard *term.Term) bool {
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	return s.shapeAt(p.at, leader).cyclic && s.shapeAt(p.at, follower).cyclic &&
		(guard.Contains(term.OpLength) || s.leaderHolds(p, guard))
}

// checksFarAhead reports whether guard is a length check that can wait: the follower is a spec that
// has caught up, or an earlier check in a loop already went beyond the leader's cursor. One such check is
// hoisted; a second would let the loop run ahead.
func (s *stepper) checksFarAhead(p position, guard *term.Term) bool {
	cursor, ok := s.cursorOf(p, s.strategy.leader)
	if !ok || !guard.Contains(term.OpLength) {
		return false
	}
	own, isSpec := s.cursorOf(p, s.strategy.leader.Other())
	if isSpec {
		lead, ok := own.Plus(cursor, -1)
		return ok && p.facts.AtLeast(lead, 0)
	}
	left, ok := s.length().Plus(cursor, -1)
	return ok && s.inLoop(p.at) && p.facts.AtLeast(left, 1) && p.facts.Least(s.length()) > s.domain.Least(s.length())
}

func (s *stepper) cursorOf(p position, side claim.Side) (words.Form, bool) {
	cursor := s.claim.Cursor(side)
	if cursor == ir.NoCursor {
		return words.Form{}, false
	}
	return s.formOf(p, s.terms.Reg(int(cursor), term.MaxWidth))
}

// formOf gives the present value of an offset as a linear form, if it has one.
func (s *stepper) formOf(p position, offset *term.Term) (words.Form, bool) {
	return p.facts.Congruent(p.facts.Simplify(s.machine.Value(offset)))
}

// mayReach reports whether a read may lie at or beyond base+first.
func (s *stepper) mayReach(facts *words.Facts, read *term.Term, base words.Form, first int64) bool {
	offset, ok := facts.Congruent(read.Args[0])
	if !ok {
		return true
	}
	behind, ok := base.Plus(offset, -1)
	return !ok || !facts.AtLeast(behind, 1-first)
}

// leaderHolds reports whether guard speaks of an unknown, or of a value that the leader will test.
func (s *stepper) leaderHolds(p position, guard *term.Term) bool {
	symbols := s.words.Symbols(guard)
	if isUnknown(guard) {
		return true
	}
	held := func(symbol *term.Term) bool { return slices.Contains(symbols, symbol) }
	for reg, u := range s.futures[s.strategy.leader][p.at[s.strategy.leader]].uses.All() {
		if u.control == 0 {
			continue
		}
		value := p.facts.Simplify(s.machine.Registers[reg])
		if slices.ContainsFunc(s.words.Symbols(value), held) {
			return true
		}
	}
	return false
}

// leaderDispatches reports whether guard tests only a kind, such as a protocol number, that the leader holds and tests
// before it reads on. A follower that made the leader's whole select first would bring each case to a state of its
// own, in every turn of the loop. Counts and lengths are no kinds: a follower that is behind needs them to catch up.
func (s *stepper) leaderDispatches(p position, guard *term.Term) (isKind bool) {
	symbols := s.words.Symbols(guard)
	for reg, u := range s.futures[s.strategy.leader][p.at[s.strategy.leader]].uses.All() {
		if u.control == 0 {
			continue
		}
		held := s.words.Symbols(p.facts.Simplify(s.machine.Registers[reg]))
		if slices.ContainsFunc(symbols, func(symbol *term.Term) bool { return !slices.Contains(held, symbol) }) {
			continue
		}
		if u.position || u.summed {
			return false
		}
		isKind = isKind || s.leaderTestsSoon(p, reg)
	}
	return isKind
}

// maxSilentNodes is how far leaderTestsSoon looks. A loop makes a few tests of its counters before its select.
const maxSilentNodes = 8

// leaderTestsSoon reports whether a guard of the leader reads a register or a copy of it, no later than its next read
// of the packet. A follower that waited for a later one would fall a turn behind.
func (s *stepper) leaderTestsSoon(p position, reg ir.Reg) bool {
	leader := s.strategy.leader
	ahead, copies := []ir.NodeID{p.at[leader]}, []ir.Reg{reg}
	readsIt := func(t *term.Term) bool {
		return slices.ContainsFunc(s.registersIn(t), func(read ir.Reg) bool { return slices.Contains(copies, read) })
	}
	for i := 0; i < min(len(ahead), maxSilentNodes); i++ {
		node, isSilent := &s.layout.nodes[leader][ahead[i]], len(s.futures[leader][ahead[i]].reads) == 0
		for _, assign := range node.Assigns {
			if readsIt(assign.Value) {
				copies = append(copies, assign.Reg)
			}
		}
		for _, edge := range node.Edges {
			if readsIt(edge.Guard) {
				return true
			}
			if isSilent && s.graphs[leader].nodes[edge.To].cyclic {
				ahead = append(ahead, edge.To)
			}
		}
	}
	return false
}

// isUnknown reports whether a guard depends on more than the packet.
func isUnknown(guard *term.Term) bool {
	return guard.Contains(term.OpApply) || guard.Contains(term.OpInput)
}
