package cdcl

import (
	"cmp"
	"slices"

	"github.com/go-air/gini/z"
)

// The glue of a learnt clause is the number of levels among its literals. The less, the more use it is.

const (
	// A restart is due when the glue of the last few dozen clauses is a tenth above that of the last thousands.
	recentConflicts, pastConflicts = 32, 4096
	restartMargin                  = 1.1
	// minConflicts between two restarts keeps them from costing more than the search, on a long trail.
	minConflicts = 16
	// firstMaxLearnt clauses fit a processor's cache. Each cleaning allows moreLearnt more.
	firstMaxLearnt, moreLearnt = 4000, 500
	// maxReasonDepth bounds the search for literals that a clause can do without.
	maxReasonDepth = 64
)

// mark is what the analysis of one conflict knows of a variable.
type mark uint8

const (
	unmarked mark = iota
	implied       // it is in the clause, or follows from those that are
	needed        // it does not follow from them
)

type analysis struct {
	assumed []z.Lit
	// marked has the variables with a mark, and lesson the clause in the making.
	marked []z.Var
	lesson []z.Lit

	conflicts, sinceRestart int
	recentGlue, pastGlue    float64
	maxLearnt               int
}

func (s *Solver) setMark(v z.Var, m mark) {
	s.variables[v].mark = m
	s.marked = append(s.marked, v)
}

func (s *Solver) clearMarks() {
	for _, v := range s.marked {
		s.variables[v].mark = unmarked
	}
	s.marked = s.marked[:0]
}

func (s *Solver) level(literal z.Lit) int { return int(s.variables[literal.Var()].level) }

// learn adds a clause that rules out a conflict, and goes back to the level at which it sets a literal.
func (s *Solver) learn(conflict clause) {
	if len(s.levels) == 0 {
		s.refuted = true
		return
	}
	s.resolve(conflict)
	involved := len(s.marked)
	rest := slices.DeleteFunc(s.lesson[1:], func(literal z.Lit) bool { return s.follows(literal.Var(), 0) })
	slices.SortFunc(rest, func(x, y z.Lit) int { return s.level(y) - s.level(x) })
	lesson, glue := s.lesson[:1+len(rest)], 0
	for i := range rest {
		if s.level(lesson[i]) != s.level(lesson[i+1]) {
			glue++
		}
	}

	// The variables keep their order among themselves.
	links := s.order.links
	slices.SortFunc(s.marked[:involved], func(x, y z.Var) int { return cmp.Compare(links[x].rank, links[y].rank) })
	for _, v := range s.marked[:involved] {
		s.order.promote(v)
	}
	s.Work += len(s.marked)
	s.clearMarks()

	s.conflicts++
	s.sinceRestart++
	s.recentGlue += (float64(glue) - s.recentGlue) / float64(min(s.conflicts, recentConflicts))
	s.pastGlue += (float64(glue) - s.pastGlue) / float64(min(s.conflicts, pastConflicts))
	if len(rest) == 0 {
		s.backtrack(0)
		s.assign(lesson[0], 0)
		return
	}
	s.backtrack(s.level(lesson[1]))
	c := s.store(lesson, glue)
	s.learnt = append(s.learnt, c)
	s.assign(lesson[0], c)
}

// resolve replaces literals of a conflict by their reasons, the latest first, until one of the present level
// is left. It leaves the result in lesson, with that one first.
func (s *Solver) resolve(conflict clause) {
	s.lesson = append(s.lesson[:0], z.LitNull)
	open, at := 0, len(s.trail)
	for reason := conflict; ; reason = s.variables[s.trail[at].Var()].reason {
		for _, literal := range s.literals(reason) {
			if s.variables[literal.Var()].mark != unmarked || s.level(literal) == 0 {
				continue
			}
			s.setMark(literal.Var(), implied)
			if s.level(literal) == len(s.levels) {
				open++
			} else {
				s.lesson = append(s.lesson, literal)
			}
		}
		at--
		for s.variables[s.trail[at].Var()].mark == unmarked {
			at--
		}
		open--
		if open == 0 {
			s.lesson[0] = s.trail[at].Not()
			return
		}
	}
}

// follows reports whether the value of a variable follows from the other literals of the lesson.
func (s *Solver) follows(v z.Var, depth int) bool {
	reason := s.variables[v].reason
	if reason == 0 || depth > maxReasonDepth {
		return false
	}
	for _, literal := range s.literals(reason) {
		cause := literal.Var()
		if cause == v || s.level(literal) == 0 {
			continue
		}
		if s.variables[cause].mark == unmarked {
			found := needed
			if s.follows(cause, depth+1) {
				found = implied
			}
			s.setMark(cause, found)
		}
		if s.variables[cause].mark == needed {
			return false
		}
	}
	return true
}

// assumptionsAgainst gives an assumption that is false, with the earlier ones that made it so.
func (s *Solver) assumptionsAgainst(failed z.Lit) []z.Lit {
	core := []z.Lit{failed}
	s.setMark(failed.Var(), implied)
	for _, literal := range slices.Backward(s.trail) {
		switch v := s.variables[literal.Var()]; {
		case v.mark == unmarked || v.level == 0:
		case v.reason == 0:
			core = append(core, literal)
		default:
			for _, cause := range s.literals(v.reason) {
				s.setMark(cause.Var(), implied)
			}
		}
	}
	s.clearMarks()
	return core
}

func (s *Solver) isRestartDue() bool {
	isAstray := s.sinceRestart >= minConflicts && s.recentGlue > restartMargin*s.pastGlue
	return isAstray || len(s.learnt) > s.maxLearnt
}

func (s *Solver) restart() {
	s.sinceRestart = 0
	if len(s.learnt) <= s.maxLearnt {
		s.backtrack(len(s.assumed))
		return
	}
	s.backtrack(0)
	s.forgetHalf()
}

// forgetHalf drops the learnt clauses of most glue. At level 0 no reason is looked at, so clauses may move.
func (s *Solver) forgetHalf() {
	const dropped = ^z.Lit(0)
	glue := func(c clause) *z.Lit { return &s.arena[c+1] }
	slices.SortFunc(s.learnt, func(x, y clause) int { return cmp.Or(cmp.Compare(*glue(x), *glue(y)), int(y-x)) })
	for _, c := range s.learnt[len(s.learnt)/2:] {
		*glue(c) = dropped
	}
	s.learnt, s.maxLearnt = s.learnt[:0], s.maxLearnt+moreLearnt
	for literal := range s.watches {
		s.watches[literal] = s.watches[literal][:0]
	}
	// The arena is written over from its start, which never overtakes the reading.
	old := s.arena
	s.arena = s.arena[:1]
	for at := 1; at < len(old); {
		size, own := int(old[at]), old[at+1]
		literals := old[at+headerSize : at+headerSize+size]
		at += headerSize + size
		if own == dropped {
			continue
		}
		c := s.store(literals, int(own))
		if own > 0 {
			s.learnt = append(s.learnt, c)
		}
	}
}
