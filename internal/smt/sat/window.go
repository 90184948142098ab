package sat

import (
	"context"
	"slices"

	"github.com/go-air/gini"
	"github.com/go-air/gini/z"
)

// view says how much of a circuit a window shows.
type view struct {
	gates int
	// congruences is how many of the facts about folds it takes. Each has two adders, which distract gini.
	congruences int
	// heavy lets it show how products, quotients and long sums are computed.
	heavy bool
}

// window gives gini the newest of the gates that some wires depend on, and the facts about them. The
// gates at its edge are free. That only admits more values, so what cannot happen in a window cannot
// happen. What two words share is older than where they differ, so it is what a window leaves out.
type window struct {
	*clauses
	// premise switches on the facts. They may contradict each other, and gini must not be asked again
	// once its clauses alone have no solution: it can forget that, and then ends the process.
	premise z.Lit
	// complete says that only inputs are free.
	complete bool
	// facts and edge describe it, for the log.
	facts, edge word
}

func (s *sweeper) window(ends []wire, v view) *window {
	// pending has the gates that were reached but not looked into, in rising order.
	var pending, edge []int
	var facts []wire
	reached, noted := map[int]bool{}, map[wire]bool{}
	var reach func(wires ...wire)
	reach = func(wires ...wire) {
		for _, w := range wires {
			if reached[w.gate()] {
				continue
			}
			reached[w.gate()] = true
			kind := s.gates[w.gate()].kind
			if s.heavy[w.gate()] && !v.heavy {
				edge = append(edge, w.gate())
			} else if kind != inputGate && kind != constantGate {
				at, _ := slices.BinarySearch(pending, w.gate())
				pending = slices.Insert(pending, at, w.gate())
			}
			for _, fact := range s.facts[w.gate()] {
				if noted[fact] || s.congruences[fact] && v.congruences == 0 {
					continue
				}
				if s.congruences[fact] {
					v.congruences--
				}
				noted[fact] = true
				facts = append(facts, fact)
				reach(fact)
			}
		}
	}
	reach(ends...)
	for shown := 0; shown < v.gates && len(pending) > 0; shown++ {
		g := s.gates[pending[len(pending)-1]]
		pending = pending[:len(pending)-1]
		reach(g.x, g.y, g.z)
	}
	edge = append(edge, pending...)

	solver := gini.NewVc(len(reached)+2, 4*len(reached))
	c := &clauses{circuit: &s.circuit, sink: solver, gini: solver}
	c.literals = make([]z.Lit, len(s.gates))
	var freeWires word
	for _, free := range edge {
		c.literals[free] = c.gini.Lit()
		freeWires = append(freeWires, wire(free<<1))
	}
	premise := c.gini.Lit()
	for _, fact := range facts {
		c.add(premise.Not(), c.literal(fact))
	}
	c.add(premise, c.literal(high))
	for _, end := range ends {
		// gini has values only for variables that it has met in a clause. This one says nothing.
		c.require(end, high)
	}
	return &window{clauses: c, premise: premise, complete: len(edge) == 0, facts: facts, edge: freeWires}
}

// try reports whether the facts and the assumptions can hold. After so many ticks it gives errNotBrief.
func (w *window) try(ctx context.Context, ticks int, assumptions ...z.Lit) (bool, error) {
	w.ticks = ticks
	return w.solve(ctx, append([]z.Lit{w.premise}, assumptions...))
}
