// Package prove searches for a proof that a design agrees with a spec, or for a stream on which it does not. It
// is not trusted: a proof comes only from equiv/cert, and a counterexample only from a run.
package prove

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl/sim"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// Advisor gives an argument about a design whose make it knows, with its terms and without its timing, or nil.
// The argument numbers the spec's registers as its automaton does.
type Advisor func(context.Context, *claim.Claim) (*clocked.Argument, []term.Entry)

// Result is what the search came back with: a Proof, a Counterexample, or neither and a Reason.
type Result struct {
	*equiv.Result
	Counterexample *Counterexample
}

type search struct {
	ctx       context.Context
	statement *claim.Statement
	options   equiv.Options
	claim     *claim.Claim
	terms     *term.Builder
	timing    clocked.Timing
	machine   *clocked.Machine
	// delay is the most clocks that a result has been seen to come after the machine's outputs could give it.
	delay int

	solver smt.Solver
	// err is the first failure of the solver. From then on every query has no model, so that all loops end.
	err             error
	states, queries int

	leg     clocked.Leg
	correct *term.Term
	table   term.Table
	// held are the registers that the machine remembers, and steering those that tell its states apart.
	held, steering []*term.Term
	// horizon is the most beats of a frame that were followed.
	horizon int

	model   *sim.Model
	random  *rand.Rand
	packets [][]byte
	// work counts the terms that concrete runs have evaluated, size of them at each clock.
	work, size int
}

// Decide looks for a proof of a statement about a design, or for a stream against it. A claim that
// covers no packet gives equiv.ErrVacuous. When ctx is done, the result has its cause as the reason.
func Decide(ctx context.Context, statement *claim.Statement, options equiv.Options, advisor Advisor) (*Result, error) {
	if err := options.Rechecker.Available(); err != nil {
		return nil, err
	}
	c, err := statement.Claim()
	if err != nil {
		return nil, err
	}
	s := &search{ctx: ctx, statement: statement, options: options, claim: c, terms: c.Terms, solver: blast.Solver{}}
	s.timing, s.model, s.random = FindTiming(c.Design.Circuit), sim.NewModel(c.Design.Circuit), newRandom()
	s.size = sizeOf(c)
	s.machine, err = clocked.NewMachine(c.Design.Circuit, s.timing)
	if err != nil {
		return &Result{Result: &equiv.Result{Claim: c, Reason: err.Error()}}, nil
	}
	result, err := s.decide(advisor)
	if err != nil {
		return nil, err
	}
	result.Claim, result.SearchSolver = c, s.solver.Name()
	result.Stats.SolverCalls = s.queries
	if result.Proof != nil {
		result.RecheckSolver, result.Stats.States = result.Proof.Solver(), result.Certificate.CountStates()
	}
	return result, nil
}

func sizeOf(c *claim.Claim) (size int) {
	var roots []*term.Term
	for _, register := range c.Design.Circuit.Registers {
		roots = append(roots, register.Next)
	}
	term.Walk(func(*term.Term) bool {
		size++
		return true
	}, roots...)
	return size + len(c.Design.Circuit.Lanes)
}

func (s *search) decide(advisor Advisor) (*Result, error) {
	example, err := equiv.Example(s.ctx, s.claim)
	if errors.Is(err, equiv.ErrVacuous) {
		return nil, err
	}
	if err != nil {
		return &Result{Result: &equiv.Result{Reason: err.Error()}}, nil
	}
	var doubt error
	if argument, terms := advisor(s.ctx, s.claim); argument != nil {
		argument.Timing = s.timing
		var proven *Result
		proven, doubt = s.submit(argument, terms, example)
		if doubt == nil {
			return proven, nil
		}
	}
	s.report("finding a packet")
	found := s.tryTraffic(glance)
	// A design that was known and has been changed is most likely wrong, and too large to unroll.
	if found == nil && doubt != nil {
		found = s.tryTraffic(onSuspicion)
	}
	if found == nil && (doubt == nil || !s.options.Likely) {
		var proven *Result
		proven, found, doubt = s.searchAfresh(example)
		if proven != nil {
			return proven, nil
		}
	}
	if found == nil {
		return &Result{Result: &equiv.Result{Reason: s.explain(doubt)}}, nil
	}
	return &Result{Result: &equiv.Result{}, Counterexample: s.shrink(found)}, nil
}

// searchAfresh gives a proof, or a counterexample, or the reason why it has neither.
func (s *search) searchAfresh(example *cert.Example) (*Result, *Counterexample, error) {
	s.report("searching")
	s.leg, s.correct = s.runSpec()
	s.findRegisters()
	for {
		argument, doubt := s.unroll()
		if doubt == nil {
			var proven *Result
			proven, doubt = s.submit(argument, s.table.Entries, example)
			if doubt == nil {
				return proven, nil, nil
			}
		}
		s.report("finding a packet")
		delay := s.delay
		found := s.hunt()
		if found == nil {
			found = s.tryTraffic(onSuspicion)
		}
		// A stream that was only slower than any before gives the proof another chance.
		if found != nil || s.delay == delay || s.err != nil {
			return nil, found, doubt
		}
	}
}

func (s *search) explain(doubt error) string {
	if cause := context.Cause(s.ctx); cause != nil {
		return cause.Error()
	}
	if refusal, isRefusal := errors.AsType[*cert.RefusedError](doubt); isRefusal {
		return fmt.Sprintf("no stream shows a difference, but the invariant that was found is too weak: %s", refusal.Reason)
	}
	return doubt.Error()
}

// submit hands an argument to equiv/cert, which knows nothing of this search or its copy of the claim.
func (s *search) submit(argument *clocked.Argument, terms []term.Entry, example *cert.Example) (*Result, error) {
	s.report("re-checking")
	certificate := cert.New(s.claim)
	certificate.Design, certificate.Terms, certificate.Example = argument, terms, example
	certificate.Registers[s.claim.Design.Side] = nil
	proof, err := cert.Verify(s.ctx, s.statement, certificate, s.options.Rechecker)
	if err != nil {
		return nil, err
	}
	return &Result{Result: &equiv.Result{Proof: proof, Certificate: certificate}}, nil
}

func (s *search) report(phase string) {
	if s.options.Progress != nil {
		s.options.Progress(equiv.Stats{Phase: phase, States: s.states, SolverCalls: s.queries})
	}
}

// solve gives a model of some conditions, or nil.
func (s *search) solve(conditions ...*term.Term) smt.Model {
	if s.err != nil || slices.ContainsFunc(conditions, (*term.Term).IsZero) {
		return nil
	}
	s.queries++
	answer, model, err := s.solver.Check(s.ctx, conditions)
	s.err = err
	if answer != smt.Sat {
		return nil
	}
	return model
}
