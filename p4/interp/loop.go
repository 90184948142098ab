package interp

import (
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// maxIdleSteps is how many states may run in a row without consuming a bit. It leaves room for a
// loop of two states that counts through sixteen bits.
const maxIdleSteps = 1 << 18

// loopWatch follows a parser that has stopped consuming, to name the states of its loop.
type loopWatch struct {
	// idle counts the states that have begun at cursor, after the first.
	cursor, idle int
	states       []*types.State
	cells        []cell // on entering states[0]
}

// watchedSteps is how long a loopWatch waits for the parser to repeat itself.
const watchedSteps = 1 << 12

func (w *loopWatch) check(step int, current *types.State, cells []cell) error {
	switch {
	case step == 0:
		w.states, w.cells = []*types.State{current}, slices.Clone(cells)
	case current == w.states[0] && slices.Equal(cells, w.cells):
		names := w.names()
		return diag.Errorf(w.states[0].Pos, "the parser loops for ever without consuming anything, through %s", names)
	case step == watchedSteps:
		names := w.names()
		return diag.Limitf(w.states[0].Pos, "the parser passes the limit of %d steps without consuming anything, through %s",
			maxIdleSteps, names)
	case !slices.Contains(w.states, current):
		w.states = append(w.states, current)
	}
	return nil
}

// names sorts the states and lists them.
func (w *loopWatch) names() string {
	slices.SortFunc(w.states, func(a, b *types.State) int { return a.Index - b.Index })
	var names []string
	for _, s := range w.states {
		names = append(names, s.Name)
	}
	return strings.Join(names, ", ")
}

// mayIdle marks the states from which the parser might go on for ever without consuming. No other
// state needs to be watched.
func mayIdle(states []*types.State) []bool {
	marked, seen := make([]bool, len(states)), make([]bool, len(states))
	var visit func(s *types.State) bool
	visit = func(s *types.State) bool {
		if s.Index < 0 {
			return false
		}
		if seen[s.Index] {
			return marked[s.Index]
		}
		seen[s.Index] = true
		if s.Caught == nil && slices.ContainsFunc(s.Body, consumes) {
			return false
		}
		// The state is marked meanwhile, so that a way back to it counts as a loop.
		marked[s.Index] = true
		loops := slices.ContainsFunc(s.Cases, func(c types.Case) bool { return visit(c.Next) })
		for _, next := range s.Caught {
			loops = loops || visit(next)
		}
		marked[s.Index] = loops
		return loops
	}
	for _, s := range states {
		visit(s)
	}
	return marked
}

// consumes reports whether a statement is sure to move the cursor, unless it rejects.
func consumes(s types.Stmt) bool {
	extract, ok := s.(*types.Extract)
	return ok && extract.Header.Type().FixedWidth() > 0
}
