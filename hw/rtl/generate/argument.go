package generate

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/internal/order"
)

// Advise gives the argument for a design that says it was written here, or nil. It plans the pipeline again, from
// the claim's spec. If either file has changed since, the argument may well be refused.
func Advise(ctx context.Context, c *claim.Claim) (*clocked.Argument, []term.Entry) {
	_, rest, isOurs := bytes.Cut(c.Automata[c.Design.Side].Sources[0].Data, []byte("\n"+exportsMark))
	if !isOurs {
		return nil, nil
	}
	exports, _, _ := bytes.Cut(rest, []byte("\n"))
	ordered := claim.DesignOrder{Export: strings.Fields(string(exports)), Width: 8 * len(c.Design.Circuit.Lanes)}
	plan, err := New(ctx, c.Automata[c.Design.Side.Other()].Clone(), ordered)
	if err != nil {
		return nil, nil
	}
	return plan.Advise(ctx, c)
}

// arguer writes the argument for a plan. Each obligation is about one stage, so the work grows with their number.
//
// The ghosts are what each stage computes from the whole packet. The invariant is that a captured byte is the
// packet's, once it has passed and so have all that its offset depends on. During a beat, lemmas then go from
// stage to stage: its bytes are right; if all that it has read has passed, its values are the ghosts; and at a last
// beat it rejects just if the ghosts do.
type arguer struct {
	*Plan
	clocked.Argument
	table term.Table
	// kept has the registers that are left in the circuit.
	kept     map[string]bool
	isNeeded map[*term.Term]bool
	// known counts what clocked.Reason.Using can index so far.
	known  int
	within clocked.State

	position, last *term.Term
	// isCounted says that the design holds the frame's length, which is so unless that is beyond all that it parses.
	isCounted *term.Term
	// word is what the design's counter holds. after reads a fact as it must be once the present beat is over.
	word  *term.Term
	after *clocked.Scope
}

// Advise gives the argument for the plan's Verilog.
func (p *Plan) Advise(_ context.Context, c *claim.Claim) (*clocked.Argument, []term.Entry) {
	b := p.terms
	a := &arguer{Plan: p, kept: map[string]bool{}, isNeeded: p.needed(), last: rtl.Stream.Symbol(b, "last", 1)}
	for _, register := range c.Design.Circuit.Registers {
		a.kept[rtl.NameOf(register.Symbol)] = true
	}
	position, owed := clocked.Monitor(b)
	a.position = position
	stop := b.Const(p.lastBeat(), position.Width)
	beat := b.Slice(b.Ite(b.Ule(position, stop), position, stop), 0, term.BitsFor(p.lastBeat()))
	a.word = b.Slice(p.bus().FirstWord(b, beat), 0, p.counterBits())
	a.after = clocked.NewScope(b, func(symbol *term.Term) *term.Term {
		switch {
		case symbol == position:
			return b.AddConst(position, 1)
		case rtl.KindOf(symbol) == rtl.Current:
			return clocked.Next.Of(b, symbol)
		default:
			return nil
		}
	})
	a.runSpec()
	a.followStages()

	between := clocked.State{Between: true, Within: &clocked.Move{To: 1}}
	between.Equations = [][2]int{a.pair(owed, b.Const(0, owed.Width))}
	a.within.Equations = slices.Clone(between.Equations)
	counts := func(name string, value *term.Term) {
		counter := rtl.Current.Symbol(b, name, value.Width)
		between.Equations = append(between.Equations, a.pair(counter, b.Const(0, counter.Width)))
		a.within.Equations = append(a.within.Equations, a.pair(counter, value))
	}
	if a.kept[p.counterName()] {
		counts(p.counterName(), a.word)
	}
	if a.kept[phaseName] && !p.isBeatAWord() {
		counts(phaseName, b.Slice(a.firstWord(), 0, p.phaseBits()))
	}
	a.within.Idle.To, a.within.More.To = 1, 1
	a.States = []clocked.State{between, a.within}
	return &a.Argument, a.table.Entries
}

// firstWord is what the counter would hold if it never stopped.
func (a *arguer) firstWord() *term.Term { return a.bus().FirstWord(a.terms, a.position) }

func (a *arguer) pair(x, y *term.Term) [2]int { return [2]int{a.table.Add(x), a.table.Add(y)} }

func (a *arguer) indices(terms ...*term.Term) (indices []int) {
	for _, t := range terms {
		indices = append(indices, a.table.Add(t))
	}
	return indices
}

// opaque gives the index of a symbol that stays one unless it is unfolded.
func (a *arguer) opaque(symbols ...*term.Term) []int {
	indices := a.indices(symbols...)
	a.Opaque = append(a.Opaque, indices...)
	return indices
}

// learn adds a lemma to a list, and gives its number.
func (a *arguer) learn(list *[]clocked.Lemma, holds *term.Term, reason clocked.Reason) int {
	*list = append(*list, clocked.Lemma{Holds: a.table.Add(holds), Reason: reason})
	a.known++
	return a.known - 1
}

func (a *arguer) ghostsOf(s *stage) (ghosts []int) {
	for _, v := range slices.Concat(s.values, s.ghosts) {
		ghosts = append(ghosts, a.table.Add(v.ghost))
	}
	return ghosts
}

// factsBefore gives the lemma about the cut in front of a stage. Those about cuts are the first that are known.
func factsBefore(s *stage) []int {
	if s.number == 0 {
		return nil
	}
	return []int{s.number - 1}
}

// runSpec has the checker run the spec stage by stage, and shows that it arrives where the ghosts say.
func (a *arguer) runSpec() {
	b, g := a.terms, a.graph
	ranks := order.Ranks(g.spec.Nodes)
	var doomed []int
	for _, id := range slices.Concat(g.groups...) {
		if g.doomed[id] && g.nodes[id].Exit == nil {
			doomed = append(doomed, ranks[id])
		}
	}
	rejects, canReject := g.ends[ir.Reject]
	for _, s := range a.stages {
		for _, v := range slices.Concat(s.values, s.ghosts) {
			a.Ghosts = append(a.Ghosts, a.pair(v.ghost, v.definition))
		}
		leg := clocked.Leg{Reason: clocked.Reason{Using: factsBefore(s), Unfold: a.ghostsOf(s)}}
		leg.Cases = a.byPlace(s.from)
		a.learn(&a.Lemmas, s.to.facts, leg.Reason)
		leg.Split = true
		for _, id := range s.nodes {
			leg.Nodes = append(leg.Nodes, ranks[id])
		}
		leg.Nodes = append(leg.Nodes, doomed...)
		for _, at := range s.to.places {
			restated := clocked.Restated{Node: ranks[at.node], Condition: a.table.Add(at.condition)}
			for reg, value := range at.registers {
				if value != nil {
					restated.Values = append(restated.Values, [2]int{reg, a.table.Add(value)})
				}
			}
			leg.Cut = append(leg.Cut, restated)
		}
		if canReject {
			leg.Cut = append(leg.Cut, clocked.Restated{Node: ranks[rejects],
				Condition: a.table.Add(b.Not(a.isAlive(s.to.state)))})
		}
		a.Legs = append(a.Legs, leg)
	}
}

func (a *arguer) isAlive(state *term.Term) *term.Term {
	return a.terms.Ne(state, a.terms.Const(0, state.Width))
}
