package equiv

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/symbolic"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// pair is a node of each side.
type pair = [2]ir.NodeID

// problem is what all attempts at one claim share.
type problem struct {
	ctx   context.Context
	claim *claim.Claim
	terms *term.Builder
	// goals are the claim's, except while looking for a packet that the claim covers.
	goals   func(claim.Exits) []claim.Goal
	layout  *layout
	graphs  [2]*graph
	futures [2][]future

	// backend answers what words cannot.
	backend smt.Solver
	// finder gives packets. It is always the embedded solver, so that they are the same in every build.
	finder smt.Solver
	words  *words.Solver
	// domain holds the claim's Domain, with which every path begins.
	domain *words.Facts
	// direct is the input ir.DirectBytes, or nil. inOneBuffer puts the length in its place.
	direct      *term.Term
	inOneBuffer term.Rewriter
	// numbers marks the register parts that states use as counters and offsets.
	numbers term.Memo[bool]
	// signs remembers the answers of signsIn.
	signs term.Memo[[]*term.Term]
	// mentioned remembers the answers of registersIn.
	mentioned term.Memo[[]ir.Reg]
	// listed is room for awakeAt.
	listed []liveRegister
	// judge evaluates the claim after a concrete replay.
	judge term.Evaluator

	// lazyCalls counts the queries of a summary.
	lazyCalls int
	// isPossible is nil, or as in Options.
	isPossible func([]Unknown) bool
	// wantsNoPacket is Options.ProofOnly.
	wantsNoPacket bool
	// learnt has the lemmas of all searches so far, by the nodes of their states.
	learnt map[pair][]*term.Term
	// spare is a witness from the concrete runs.
	spare *Witness

	stats    Stats
	progress func(Stats)
	// stopped is the reason to give up altogether: the context is done, or a solver failed.
	stopped error
}

var errStepLimit = errors.New("the search reached its limit of steps")

func newProblem(ctx context.Context, c *claim.Claim, backend smt.Solver, progress func(Stats)) *problem {
	p := &problem{
		ctx:      ctx,
		claim:    c,
		terms:    c.Terms,
		goals:    c.Goals,
		backend:  backend,
		finder:   sat.New(c.Terms),
		words:    words.New(c.Terms, backend),
		progress: progress,
		learnt:   map[pair][]*term.Term{},
	}
	p.domain = p.words.NoFacts().Assume(c.Domain)
	p.findDirect()
	return p
}

// analyse finds the graphs and the futures, which the search and the hunt need and a summary does not.
func (p *problem) analyse() {
	if p.layout != nil {
		return
	}
	p.layout = newLayout(p.claim)
	for _, side := range []claim.Side{claim.Left, claim.Right} {
		g := newGraph(p.claim.Nodes[side])
		p.graphs[side], p.futures[side] = g, analyse(p.layout, side, g)
		if p.layout.split(side, g, p.futures[side]) {
			p.futures[side] = analyse(p.layout, side, g)
		}
	}
	p.layout.findTables()
}

// stepsPerReport keeps the progress callback out of the profile, and its reports milliseconds apart.
const stepsPerReport = 64

// tick counts a step, and reports whether to go on.
func (p *problem) tick() bool {
	p.stats.Steps++
	if p.stats.Steps%stepsPerReport == 0 || p.ctx.Err() != nil {
		p.report(p.stats.Phase)
	}
	return p.stopped == nil
}

func (p *problem) report(phase string) {
	p.stats.Phase, p.stats.SolverCalls = phase, p.words.BackendCalls+p.lazyCalls
	if p.stopped == nil {
		p.stopped = context.Cause(p.ctx)
	}
	if p.progress != nil {
		p.progress(p.stats)
	}
}

// refuted reports whether the latest condition of facts is surely impossible.
func (p *problem) refuted(facts *words.Facts, effort words.Effort) bool {
	refuted, err := facts.Refuted(p.ctx, effort)
	if p.stopped == nil {
		p.stopped = err
	}
	return refuted
}

// implies reports whether condition surely follows from facts.
func (p *problem) implies(facts *words.Facts, condition *term.Term, effort words.Effort) bool {
	for _, conjunct := range facts.Simplify(condition).Conjuncts() {
		if conjunct.IsOnes() {
			continue
		}
		if conjunct.IsZero() || !p.refuted(facts.Assume(p.terms.Not(conjunct)), effort) {
			return false
		}
	}
	return true
}

func (p *problem) useOf(at pair, reg ir.Reg) use {
	side := p.layout.owner(reg)
	return p.futures[side][at[side]].uses.Of(reg)
}

// shapeAt says how a side's node lies in its graph.
func (p *problem) shapeAt(at pair, side claim.Side) graphNode { return p.graphs[side].nodes[at[side]] }

// inLoop reports whether either side can come back to its node.
func (p *problem) inLoop(at pair) bool {
	return p.shapeAt(at, claim.Left).cyclic || p.shapeAt(at, claim.Right).cyclic
}

// loopsAlone reports whether one side is in a loop and the other has ended.
func (p *problem) loopsAlone(at pair) bool {
	return p.inLoop(at) && p.claim.Exits(at) != claim.Exits{}
}

func (p *problem) hasLoop() bool {
	return p.graphs[claim.Left].hasLoop || p.graphs[claim.Right].hasLoop
}

// isCountedBy reports whether the loop that a register's side is in adds a constant to it.
func (p *problem) isCountedBy(at pair, reg ir.Reg) bool {
	side := p.layout.owner(reg)
	return slices.Contains(p.futures[side][at[side]].counters, reg)
}

// live yields the registers that either side may still read, in order.
func (p *problem) live(at pair) iter.Seq2[ir.Reg, use] {
	return func(yield func(ir.Reg, use) bool) {
		hasNoGoals := p.claim.Exits(at).StartOver()
		for side, node := range at {
			for reg, u := range p.futures[side][node].uses.All() {
				if hasNoGoals && u.control == 0 {
					continue
				}
				if !yield(reg, u) {
					return
				}
			}
		}
	}
}

// windows gives the stretches of the packet that either side may still read.
func (p *problem) windows(at pair) []window {
	return slices.Concat(p.futures[claim.Left][at[claim.Left]].windows, p.futures[claim.Right][at[claim.Right]].windows)
}

// length is the packet's length as a form.
func (p *problem) length() words.Form {
	return words.Form{Addends: []words.Addend{{Atom: p.terms.LengthSymbol(), Coef: 1}}}
}

// zeroRegisters are the registers at the start.
func (p *problem) zeroRegisters() []*term.Term { return symbolic.Zeros(p.terms, p.layout.registers) }

// registersIn lists the registers that occur in t.
func (p *problem) registersIn(t *term.Term) []ir.Reg {
	registers, found := p.mentioned.Get(t)
	if !found {
		registers = ir.RegistersIn(t)
		p.mentioned.Set(t, registers)
	}
	return registers
}
