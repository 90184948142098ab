// Package symbolic runs one node of an automaton on registers that hold terms.
//
// The search, coverage, interop and reach all step with it, and differ only in which paths they
// follow. equiv/cert has a stepper of its own, so that a fault here cannot pass the re-check too.
//
// A depth-first walk goes like this:
//
//	m.Enter(visit)
//	branches := m.Branches(facts, node.Edges, refuted)
//	stores := m.Stores(node.Assigns, nil)
//	m.Swap(stores)
//	// ... walk on from each of the branches ...
//	m.Swap(stores)
package symbolic

import (
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// Options say what a Machine's terms mean. The zero value leaves the packet and all unknowns open.
type Options struct {
	// Outside, if set, replaces each symbol that is not a register. A havoc has its visit already.
	Outside func(symbol *term.Term) *term.Term
	// Proceed, if set, is asked now and then along a long list of edges. If it gives false, the
	// remaining edges count as infeasible, so the caller must then discard the walk.
	Proceed func() bool
}

// Machine holds the registers of one path.
type Machine struct {
	// Registers are by number. A nil one is dead, and reads as zero. Call Enter after a change.
	Registers []*term.Term

	terms   *term.Builder
	options Options
	visit   int
	values  *term.Rewriter
}

// New returns a Machine whose values b builds. It has no registers yet.
func New(b *term.Builder, options Options) *Machine {
	m := &Machine{terms: b, options: options}
	m.values = &term.Rewriter{Terms: b, Symbol: m.valueOfSymbol}
	return m
}

// Zeros gives the registers as they are at the start of a run.
func Zeros(b *term.Builder, registers []ir.Register) []*term.Term {
	zeros := make([]*term.Term, len(registers))
	for reg, register := range registers {
		zeros[reg] = b.Const(0, register.Width)
	}
	return zeros
}

// Enter begins a node. visit is the node's place in its run: a havoc is a new value at each visit,
// and a replay finds the value by that number.
func (m *Machine) Enter(visit int) {
	m.visit = visit
	m.values.Reset()
}

// Value gives what a term of the automaton is on entry to the present node.
func (m *Machine) Value(t *term.Term) *term.Term { return m.values.Rewrite(t) }

func (m *Machine) valueOfSymbol(symbol *term.Term) *term.Term {
	if symbol.Op == term.OpReg {
		value := m.Registers[symbol.Value]
		if value == nil {
			return m.terms.Const(0, symbol.Width)
		}
		return m.terms.Slice(value, symbol.Low, symbol.Width)
	}
	if symbol.Op == term.OpHavoc {
		symbol = m.terms.Havoc(int(symbol.Value), m.visit, symbol.Width)
	}
	if m.options.Outside != nil {
		return m.options.Outside(symbol)
	}
	return symbol
}

// Stores evaluates the assignments to the registers that are wanted, or to all if wanted is nil.
// It stores nothing, since every term of a node reads the registers as they were on entry.
func (m *Machine) Stores(assigns []ir.Assign, wanted func(ir.Reg) bool) []ir.Assign {
	stores := make([]ir.Assign, 0, len(assigns))
	for _, assign := range assigns {
		if wanted == nil || wanted(assign.Reg) {
			stores = append(stores, ir.Assign{Reg: assign.Reg, Value: m.Value(assign.Value)})
		}
	}
	return stores
}

// Swap exchanges the values of stores with those of their registers. So one call assigns and the
// next undoes it, and a walk need not copy the registers at each branch.
func (m *Machine) Swap(stores []ir.Assign) {
	for i, store := range stores {
		stores[i].Value = m.Registers[store.Reg]
		m.Registers[store.Reg] = store.Value
	}
}

// Branches are the ways on from a node.
type Branches struct {
	// Facts holds what is known after each edge, or nil for one that cannot be taken.
	Facts []*words.Facts
	// Count is the number of edges that can.
	Count int
}

// edgesPerPoll is how many edges make one call of Proceed. Each edge adds a fact for the later
// ones, so a select with thousands of cases takes seconds and must be open to interruption.
const edgesPerPoll = 64

// Branches splits facts among the edges of the present node. refuted may miss a contradiction in
// the latest condition, which costs only a needless branch, but must not claim a false one.
func (m *Machine) Branches(facts *words.Facts, edges []ir.Edge, refuted func(*words.Facts) bool) Branches {
	branches := Branches{Facts: make([]*words.Facts, len(edges))}
	// In each turn, facts include that no earlier guard held.
	for i, edge := range edges {
		if (i+1)%edgesPerPoll == 0 && m.options.Proceed != nil && !m.options.Proceed() {
			break
		}
		guard := facts.Simplify(m.Value(edge.Guard))
		if guard.IsZero() {
			continue
		}
		if guard.IsOnes() {
			branches.Facts[i] = facts
			branches.Count++
			break
		}
		taken := facts.Assume(guard)
		if !refuted(taken) {
			branches.Facts[i] = taken
			branches.Count++
		}
		facts = facts.Assume(m.terms.Not(guard))
		if refuted(facts) {
			break
		}
	}
	return branches
}
