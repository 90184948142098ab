package equiv

import (
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// writer turns the states of a search into those of a certificate.
type writer struct {
	*search
	result  *cert.Certificate
	table   term.Table
	toClaim *term.Rewriter
	// renumbered gives each state's index in the certificate.
	renumbered []cert.Move
}

// certificate writes out a finished search that has no suspects.
func (s *search) certificate() (*cert.Certificate, error) {
	states := s.reachable()
	if err := s.findMeasures(states); err != nil {
		return nil, err
	}
	w := &writer{search: s, result: cert.New(s.claim), toClaim: s.layout.toClaim()}
	w.renumbered = make([]cert.Move, len(s.states))
	for i, st := range states {
		w.renumbered[st.index] = cert.Move(i)
		for _, b := range st.invariant.frame {
			if b != nil {
				b.users++
			}
		}
	}
	w.result.Start = w.tree(&s.start)
	for _, st := range states {
		w.addState(st)
	}
	w.result.Terms = w.table.Entries
	return w.result, nil
}

func (w *writer) addState(st *state) {
	stored := cert.State{
		Facts:     w.indices(st.invariant.facts),
		Measure:   w.indices(st.measure),
		Tree:      w.tree(st),
		Equations: w.triples(st.invariant.equations),
	}
	for _, b := range st.invariant.frame {
		switch {
		case b == nil || len(b.equations) == 0:
		case b.users == 1:
			stored.Equations = append(stored.Equations, w.triples(b.equations)...)
		default:
			if b.place == 0 {
				w.result.Shared = append(w.result.Shared, w.triples(b.equations))
				b.place = len(w.result.Shared)
			}
			stored.Shared = append(stored.Shared, b.place-1)
		}
	}
	w.result.States = append(w.result.States, stored)
}

func (w *writer) tree(st *state) []cert.Move {
	for i, move := range st.tree {
		if move >= 0 {
			st.tree[i] = w.renumbered[move]
		}
	}
	return st.tree
}

func (w *writer) index(t *term.Term) int { return w.table.Add(w.toClaim.Rewrite(t)) }

func (w *writer) indices(terms []*term.Term) (list []int) {
	for _, t := range terms {
		list = append(list, w.index(t))
	}
	return list
}

// triples leaves out the equations that say nothing.
func (w *writer) triples(equations []equation) [][3]int {
	list := make([][3]int, 0, len(equations))
	for _, e := range equations {
		if e.value != w.terms.Reg(int(e.reg), w.layout.registers[e.reg].Width) {
			home := w.layout.home(e.reg)
			list = append(list, [3]int{int(home.reg), home.low + e.low, w.index(e.value)})
		}
	}
	return list
}
