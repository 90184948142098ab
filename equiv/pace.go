package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// This file keeps two loops level by their places in the packet, whatever their shapes.
//
// The leader's frontier is the first byte that it has not passed. The follower does all that it can
// without a byte from there on, and then waits. So it makes its length checks wherever it has them,
// takes as many turns as it needs to catch up, and reads an element of a list when the leader's loop
// has come to it.

// isPaced reports whether the follower goes by the leader's frontier, and gives that.
func (s *stepper) isPaced(p position) (frontier words.Form, ok bool) {
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	if !s.strategy.paced || !s.shapeAt(p.at, leader).beforeLoop || !s.futures[follower][p.at[follower]].reading {
		return frontier, false
	}
	if cursor, ok := s.cursorOf(p, leader); ok {
		return cursor, true
	}
	// Code has no cursor. The place that it reads next through a register stands for one.
	for _, w := range s.futures[leader][p.at[leader]].windows {
		start, placed := s.startOf(p, w)
		if placed && w.control && !w.base.IsConst() && (!ok || isBeyond(p.facts, frontier, start)) {
			frontier, ok = start, true
		}
	}
	return frontier, ok
}

// startOf gives the offset of a window's first byte.
func (s *stepper) startOf(p position, w window) (words.Form, bool) {
	base, ok := s.formOf(p, w.base)
	base.Const += w.first
	return base, ok && w.first > -endless
}

// isBeyond reports whether offset is surely at or after frontier.
func isBeyond(facts *words.Facts, offset, frontier words.Form) bool {
	lead, ok := offset.Plus(frontier, -1)
	return ok && facts.AtLeast(lead, 0)
}

// readsBeyond reports whether the follower's node reads the packet, and only from the frontier on.
// It does not if the follower has yet to test an earlier byte through the same pointer.
func (s *stepper) readsBeyond(p position, frontier words.Form) bool {
	follower := s.strategy.leader.Other()
	ahead := &s.futures[follower][p.at[follower]]
	mayBeBehind := func(read window) bool {
		for _, later := range ahead.windows {
			if later.control && later.base == read.base && later.first > -endless {
				read.first = min(read.first, later.first)
			}
		}
		start, ok := s.startOf(p, read)
		return !ok || !isBeyond(p.facts, start, frontier)
	}
	return len(ahead.reads) > 0 && !slices.ContainsFunc(ahead.reads, mayBeBehind)
}

// awaitsTest reports whether the follower is about to read at a place that may be on either side of the
// frontier, by an amount that the leader tests next. A list's last element is such, while the leader counts
// down to it. The follower then waits, and so does the cut, which would forget what the leader has just read.
func (s *stepper) awaitsTest(p position) bool {
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	reads := s.futures[follower][p.at[follower]].reads
	if p.putOff || len(reads) == 0 || !s.shapeAt(p.at, leader).header || s.shapeAt(p.at, follower).beforeLoop {
		return false
	}
	s.machine.Enter(p.steps[leader])
	frontier, paced := s.isPaced(p)
	start, placed := s.startOf(p, reads[0])
	lead, ok := start.Plus(frontier, -1)
	if !paced || !placed || !ok || p.facts.AtLeast(lead, 0) || p.facts.AtLeast(lead.Negated(), 1) {
		return false
	}
	return slices.ContainsFunc(s.layout.nodes[leader][p.at[leader]].Edges, func(edge ir.Edge) bool {
		tested := s.words.Symbols(s.machine.Value(edge.Guard))
		return slices.ContainsFunc(lead.Addends, func(a words.Addend) bool { return slices.Contains(tested, a.Atom) })
	})
}

// testsBeyond reports whether a guard tests bytes that were read earlier, and lie from the frontier on.
func (s *stepper) testsBeyond(p position, guard *term.Term, frontier words.Form) bool {
	tested := false
	for _, symbol := range s.words.Symbols(guard) {
		if symbol.Op != term.OpByte {
			continue
		}
		offset, ok := p.facts.Congruent(symbol.Args[0])
		if !ok || !isBeyond(p.facts, offset, frontier) {
			return false
		}
		tested = true
	}
	return tested
}

// hasJustMet reports whether the follower's own tests have shown it to be at the frontier, though the
// two offsets are different terms. A cut then makes them one, and so too the bytes read there.
func (s *stepper) hasJustMet(p position) bool {
	if p.led || p.forksAhead == 0 {
		return false
	}
	frontier, paced := s.isPaced(p)
	follower := s.strategy.leader.Other()
	return paced && slices.ContainsFunc(s.futures[follower][p.at[follower]].reads, func(read window) bool {
		start, placed := s.startOf(p, read)
		lead, ok := start.Plus(frontier, -1)
		if !placed || !ok || len(lead.Addends) == 0 {
			return false
		}
		least, most := p.facts.Range(lead)
		return least == most
	})
}

// takesFastPath reports whether the follower, on its way to a loop, tests several of the leader's turns
// at once: it reads from before the frontier to beyond it.
func (s *stepper) takesFastPath(p position, frontier words.Form) bool {
	follower := s.strategy.leader.Other()
	if shape := s.shapeAt(p.at, follower); shape.cyclic || !shape.beforeLoop {
		return false
	}
	return slices.ContainsFunc(s.futures[follower][p.at[follower]].reads, func(read window) bool {
		start, placed := s.startOf(p, read)
		end := words.Form{Addends: start.Addends, Const: start.Const + read.last - read.first}
		return placed && read.control && !isBeyond(p.facts, start, frontier) && isBeyond(p.facts, end, frontier)
	})
}

// maxLag is how many bytes a follower may have left to read when the leader ends. It has room for
// the kind and the length of an option, and each turn may fork.
const maxLag = 4

// isCatchingUp reports whether a follower that runs alone has yet to see the last few bytes that the
// leader read. They are why the leader ended, so a cut must wait.
func (s *stepper) isCatchingUp(p position, side claim.Side) bool {
	if !s.strategy.paced || side == s.strategy.leader || !p.led || p.turns > maxLag {
		return false
	}
	frontier, ok := s.cursorOf(p, s.strategy.leader)
	return ok && slices.ContainsFunc(s.futures[side][p.at[side]].windows, func(w window) bool {
		start, placed := s.startOf(p, w)
		lag, ok := frontier.Plus(start, -1)
		isNear := ok && len(lag.Addends) == 0 && lag.Const > 0 && lag.Const <= maxLag
		return placed && w.control && !w.base.IsConst() && isNear
	})
}
