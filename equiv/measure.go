package equiv

import (
	"errors"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// link is an arrival with the state that it comes from.
type link struct {
	from *state
	arrival
}

// findMeasures gives each state a tuple that falls along every arrival, which shows that both
// sides end. The tuple alternates between a component's rank and a register that moves within it.
//
// Tuples compare lexicographically. For a loop over options inside a loop over headers, it may be
// (rank of the outer loop, ceiling - cursor, rank among the links that leave the cursor alone).
func (s *search) findMeasures(states []*state) error {
	var links []link
	for _, st := range states {
		for _, a := range st.arrivals {
			links = append(links, link{st, a})
		}
	}
	if err := s.rank(states, links); err != nil {
		return err
	}
	longest := 0
	for _, st := range states {
		longest = max(longest, len(st.measure))
	}
	for _, st := range states {
		for len(st.measure) < longest {
			st.measure = append(st.measure, s.terms.Const(0, term.MaxWidth))
		}
	}
	return nil
}

// rank extends the measures of states so that they fall along links, which lead among those states
// and along which the measures so far may stay level. Each call within has fewer links.
func (s *search) rank(states []*state, links []link) error {
	successors := map[int][]int{}
	for _, l := range links {
		successors[l.from.index] = append(successors[l.from.index], l.to.index)
	}
	roots := make([]int, len(states))
	for i, st := range states {
		roots[i] = st.index
	}
	groups := digraph.Components(len(s.states), roots, func(index int) []int { return successors[index] })
	// A group comes after all that it leads to, so its number falls along each link that leaves it.
	members := make([][]*state, len(groups))
	groupOf := map[int]int{}
	for rank, group := range groups {
		for _, index := range group {
			st := s.states[index]
			st.measure = append(st.measure, s.terms.Const(uint64(rank), term.MaxWidth))
			members[rank] = append(members[rank], st)
			groupOf[index] = rank
		}
	}
	inside := make([][]link, len(groups))
	for _, l := range links {
		if group := groupOf[l.from.index]; group == groupOf[l.to.index] {
			inside[group] = append(inside[group], l)
		}
	}
	for group, cycle := range inside {
		if len(cycle) == 0 {
			continue
		}
		level, ok := s.breakCycles(members[group], cycle)
		if !ok {
			return errors.New("the loop at " + s.describe(cycle[0].from.at) + " could not be shown to end")
		}
		if err := s.rank(members[group], level); err != nil {
			return err
		}
	}
	return nil
}

// breakCycles finds a register that moves one way along all links and strictly along some, and
// gives the links along which it may stay level.
func (s *search) breakCycles(states []*state, links []link) (level []link, ok bool) {
	for reg, u := range s.live(states[0].at) {
		if u.control == 0 {
			continue
		}
		for _, rising := range []bool{true, false} {
			level, ok = s.tryMeasure(links, reg, rising)
			if !ok {
				continue
			}
			for _, st := range states {
				st.measure = append(st.measure, s.measureOf(st, reg, rising))
			}
			return level, true
		}
	}
	return nil, false
}

// tryMeasure is breakCycles for one register and one way.
func (s *search) tryMeasure(links []link, reg ir.Reg, rising bool) (level []link, ok bool) {
	for _, l := range links {
		before := s.measureOf(l.from, reg, rising)
		after := s.instance.of(s.measureOf(l.to, reg, rising), l.sample)
		switch {
		case s.implies(l.sample.facts, s.terms.Ult(after, before), words.Thorough):
		case s.implies(l.sample.facts, s.terms.Ule(after, before), words.Thorough):
			level = append(level, l)
		default:
			return nil, false
		}
	}
	return level, len(level) < len(links)
}

// measureCeiling lies above every offset, so that subtracting one from it is plain arithmetic.
const measureCeiling = 1 << 56

// measureOf gives a term over a state's variables that falls as the register rises, or as it falls.
func (s *search) measureOf(st *state, reg ir.Reg, rising bool) *term.Term {
	value := s.terms.Const(0, term.MaxWidth)
	for _, e := range st.invariant.equationsBeside(reg) {
		if e.reg == reg {
			value = s.terms.Splice(value, e.low, e.value)
		}
	}
	if rising {
		return s.terms.Sub(s.terms.Const(measureCeiling, term.MaxWidth), value)
	}
	return value
}
