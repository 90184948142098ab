package cert

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// state is a State whose numbers have been checked and resolved.
type state struct {
	name      string
	equations []equation
	shared    []*shared
	facts     []*term.Term
	measure   []*term.Term
	tree      []Move
	steps     []lemma

	// nodes is where the state lies. It is set by the first leaf that reaches it.
	nodes   [2]ir.NodeID
	reached bool
}

type equation struct {
	reg, low int
	value    *term.Term
}

// lemma is a Lemma before a move.
type lemma struct {
	move       int
	conditions []*term.Term
}

// loader turns a certificate's numbers into the registers and terms of one claim.
type loader struct {
	claim     *claim.Claim
	registers []int
	terms     []*term.Term
	shared    []*shared
	// misfit is set once a number has pointed at nothing, or at something of the wrong width.
	misfit bool
}

// load gives the state from which both sides start, and the certificate's own.
func load(c *claim.Claim, certificate *Certificate) (start *state, states []state, err error) {
	l := &loader{claim: c, registers: resolveRegisters(c, certificate)}
	// A havoc in a state would tie together choices that must be independent.
	havoc := slices.IndexFunc(certificate.Terms, func(entry term.Entry) bool { return entry.Op == term.OpHavoc })
	if havoc >= 0 {
		return nil, nil, refuse("term %d does not fit these parsers", havoc)
	}
	if err := l.loadTerms(certificate.Terms, c.Terms.Load); err != nil {
		return nil, nil, err
	}
	for i, stored := range certificate.Shared {
		equations := l.equations(stored)
		if l.misfit {
			return nil, nil, refuse("the shared equations %d do not fit these parsers", i)
		}
		l.shared = append(l.shared, newShared(c.Terms, c.Registers, equations))
	}
	start, err = l.state("the start", State{Tree: certificate.Start, Steps: certificate.StartSteps})
	if err != nil {
		return nil, nil, err
	}
	for reg, register := range c.Registers {
		start.equations = append(start.equations, equation{reg, 0, c.Terms.Const(0, register.Width)})
	}
	for i, stored := range certificate.States {
		loaded, err := l.state(fmt.Sprintf("state %d", i), stored)
		if err != nil {
			return nil, nil, err
		}
		// Lexicographic order is well-founded only on tuples of one length, and the first must exist.
		length := len(stored.Measure)
		if length == 0 || length > maxDepth || length != len(certificate.States[0].Measure) {
			return nil, nil, refuse("state %d does not fit these parsers", i)
		}
		states = append(states, *loaded)
	}
	return start, states, nil
}

func (l *loader) loadTerms(stored []term.Entry, build func([]term.Entry) ([]*term.Term, error)) (err error) {
	entries := slices.Clone(stored)
	for i, entry := range entries {
		if entry.Op == term.OpReg {
			entries[i].Value = uint64(l.register(entry.Value, entry.Low, entry.Width))
		}
		if l.misfit {
			return refuse("term %d does not fit these parsers", i)
		}
	}
	l.terms, err = build(entries)
	if err != nil {
		return refuse("%v", err)
	}
	return nil
}

// keptShapes reports whether each loaded term has the operation and the arguments of its entry.
func (l *loader) keptShapes(stored []term.Entry) bool {
	isLoadedAs := func(index int, arg *term.Term) bool { return l.terms[index] == arg }
	return slices.EqualFunc(stored, l.terms, func(entry term.Entry, t *term.Term) bool {
		return entry.Op == t.Op && slices.EqualFunc(entry.Args, t.Args, isLoadedAs)
	})
}

func (l *loader) state(name string, stored State) (*state, error) {
	loaded := &state{name: name, tree: stored.Tree, equations: l.equations(stored.Equations)}
	for _, index := range stored.Shared {
		if index < 0 || index >= len(l.shared) {
			return nil, refuse("%s does not fit these parsers", name)
		}
		loaded.shared = append(loaded.shared, l.shared[index])
	}
	loaded.facts = l.termsOfWidth(stored.Facts, 1)
	loaded.measure = l.termsOfWidth(stored.Measure, term.MaxWidth)
	for _, s := range stored.Steps {
		if s.Rule != Lemma {
			return nil, refuse("%s has a step by the rule %.40q, which this parsegate does not know", name, s.Rule)
		}
		loaded.steps = append(loaded.steps, lemma{s.Move, l.termsOfWidth(s.Terms, 1)})
	}
	if l.misfit {
		return nil, refuse("%s does not fit these parsers", name)
	}
	return loaded, nil
}

func (l *loader) equations(stored [][3]int) (equations []equation) {
	for _, triple := range stored {
		low, value := triple[1], l.term(triple[2])
		equations = append(equations, equation{l.register(uint64(triple[0]), low, value.Width), low, value})
	}
	return equations
}

// register gives the claim's number for a register that must have width bits from low up.
func (l *loader) register(stored uint64, low, width int) int {
	if stored >= uint64(len(l.registers)) || l.registers[stored] == noRegister {
		l.misfit = true
		return 0
	}
	reg := l.registers[stored]
	if low < 0 || width < 1 || low > l.claim.Registers[reg].Width-width {
		l.misfit = true
	}
	return reg
}

func (l *loader) term(index int) *term.Term {
	if index < 0 || index >= len(l.terms) {
		l.misfit = true
		return l.claim.Terms.Bool(false)
	}
	return l.terms[index]
}

func (l *loader) termsOfWidth(indices []int, width int) (terms []*term.Term) {
	for _, index := range indices {
		t := l.term(index)
		if t.Width != width {
			l.misfit = true
		}
		terms = append(terms, t)
	}
	return terms
}
