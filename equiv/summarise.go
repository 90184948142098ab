package equiv

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/summary"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/explain"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// maxTurns is how far a loop is unrolled. It covers a walk over options or extension headers byte by byte.
// A loop that goes on for longer is better proven with an invariant.
const maxTurns = 80

// turnsPerTest is how often the solver is asked whether a loop goes on. Most loops count to a small constant,
// and so end by themselves.
const turnsPerTest = 8

// How much work a query may take.
const (
	// unlimited is for one whose answer is needed.
	unlimited = 0
	// queryPatience is about a second. Nearly all take milliseconds.
	queryPatience = 30_000_000
	// joinPatience is for the conditions of a join. If those have twins, that is plain from their logic.
	joinPatience = 400_000
)

var (
	errLongLoop = errors.New("a loop turns too often to be unrolled")
	errRefuted  = errors.New("the claim is false")
)

// summariser is the summary.Guide of the search. It writes the advice that it gives into a certificate.
type summariser struct {
	*problem
	solver *sat.Lazy
	twins  *twins
	found  *findings
	all    bool
	// visits are all so far. They tell at which step of a run a havoc is read.
	visits []*summary.Visit
	// endless marks the loops that have not ended by themselves. When one runs again, each turn is tested.
	endless map[loopHead]bool
	// postponed are the obligations that took too long at first.
	postponed []summary.Obligation
	// doubt names one that has a model which no replay bears out.
	doubt error
	table term.Table
	steps []cert.Step
}

type loopHead struct {
	side claim.Side
	node ir.NodeID
}

// suitsSummary reports whether both sides are programs. Those have many paths and few loops, and a spec is
// the other way round.
func (p *problem) suitsSummary() bool {
	return p.claim.Automata[claim.Left].Traits.Instructions && p.claim.Automata[claim.Right].Traits.Instructions
}

// summarise runs each side once along all its paths. It gives a certificate, or adds to found, or else says
// why it could do neither.
func (p *problem) summarise(found *findings, options Options) (*cert.Certificate, error) {
	all := options.All
	s := &summariser{problem: p, solver: sat.NewLazy(p.terms), found: found, all: all, endless: map[loopHead]bool{}}
	s.twins = newTwins(s)
	if options.AboutChecksums {
		s.solver.ExpectSums()
	}
	err := summary.Walk(p.claim, s)
	for _, obligation := range s.postponed {
		if err == nil && !s.isAnswered() {
			err = s.settle(obligation, unlimited)
		}
	}
	if errors.Is(err, errRefuted) || s.isAnswered() {
		return nil, nil
	}
	err = cmp.Or(err, s.doubt)
	if err != nil || len(found.witnesses) > 0 {
		return nil, err
	}
	certificate := cert.New(p.claim)
	certificate.Registers = [2][]string{}
	certificate.Terms, certificate.Summary = s.table.Entries, &cert.Summary{Steps: s.steps}
	steps, terms, err := explain.Repeat(p.ctx, p.terms, s.solver.Proofs)
	if err != nil {
		return nil, err
	}
	if len(steps) > 0 {
		certificate.Reasons = []cert.Reasons{{Terms: terms, Steps: steps}}
	}
	return certificate, nil
}

// solve asks about conditions, and gives sat.ErrImpatient if that takes too much work.
func (s *summariser) solve(conditions []*term.Term, near *sat.World, patience int) (*sat.World, []*term.Term, error) {
	s.solver.Patience = patience
	s.lazyCalls++
	return s.solver.Solve(s.ctx, conditions, near)
}

// Begin gives up on a loop that keeps turning.
func (s *summariser) Begin(visit *summary.Visit) error {
	if !s.tick() {
		return s.stopped
	}
	if visit.Turn > maxTurns {
		return fmt.Errorf("%s: %w", s.describeNode(visit.Side, visit.Node), errLongLoop)
	}
	s.visits = append(s.visits, visit)
	s.twins.begin(visit)
	return nil
}

// IsUnreachable ends a loop at a turn that no run makes.
func (s *summariser) IsUnreachable(visit *summary.Visit) bool {
	head := loopHead{visit.Side, visit.Node}
	isDue := visit.Turn%turnsPerTest == 0 || s.endless[head]
	if visit.Turn == 0 || !isDue || !s.twins.isUnreachable() {
		return false
	}
	s.endless[head] = true
	s.steps = append(s.steps, cert.Step{Move: visit.Number, Rule: cert.Unreachable})
	return true
}

// Advise turns what the right side computes into the left side's term for it.
func (s *summariser) Advise(visit *summary.Visit, computed *term.Term) *summary.Lemma {
	if visit.Side == claim.Left {
		s.twins.note(computed)
		return nil
	}
	lemma := s.twins.find(computed)
	if lemma == nil {
		return nil
	}
	step := cert.Step{Move: visit.Number, Rule: cert.Equal, Terms: []int{s.table.Add(lemma.From), s.table.Add(lemma.To)}}
	for _, condition := range lemma.Given {
		step.Terms = append(step.Terms, s.table.Add(condition))
	}
	s.steps = append(s.steps, step)
	return lemma
}

// Discharge proves an obligation, or finds the shortest packet against it. One that is hard waits for the
// end, since a later one may have a packet that is easy to find.
func (s *summariser) Discharge(obligation summary.Obligation) error {
	if obligation.Advised {
		return nil
	}
	err := s.settle(obligation, queryPatience)
	if !errors.Is(err, sat.ErrImpatient) {
		return err
	}
	if s.isAnswered() {
		return errRefuted
	}
	s.postponed = append(s.postponed, obligation)
	return nil
}

// isAnswered reports whether all that could still be gained is a shorter packet.
func (s *summariser) isAnswered() bool { return len(s.found.witnesses) > 0 && !s.all }

func (s *summariser) settle(obligation summary.Obligation, patience int) error {
	conditions := obligation.Conditions
	if s.isAnswered() {
		conditions = s.shorterThan(uint64(s.found.toBeat(nil)), conditions)
	}
	// What told two terms apart often shows in the end.
	world := s.twins.meeting(conditions)
	if world == nil {
		var err error
		world, _, err = s.solve(conditions, nil, patience)
		if err != nil {
			return fmt.Errorf("%w, while asking whether %s", err, obligation.Failure)
		}
	}
	if world == nil {
		return nil
	}
	if !s.record(s.plainest(world, conditions)) && s.doubt == nil {
		s.doubt = fmt.Errorf("whether %s could be neither ruled out nor shown with a packet", obligation.Failure)
	}
	if s.found.unmodelled != nil {
		return errRefuted
	}
	return nil
}

// before puts a condition in front of others, which leaves the one in question last.
func before(condition *term.Term, conditions []*term.Term) []*term.Term {
	return append([]*term.Term{condition}, conditions...)
}

func (s *summariser) shorterThan(length uint64, conditions []*term.Term) []*term.Term {
	return before(s.terms.Not(s.terms.Has(s.terms.Const(length, term.MaxWidth))), conditions)
}

// plainest looks for a world that also meets the conditions, is a usual one, and has the shortest packet.
func (s *summariser) plainest(world *sat.World, conditions []*term.Term) *sat.World {
	usually := before(s.claim.Usual, conditions)
	if usual, _, _ := s.solve(usually, world, queryPatience); usual != nil {
		world, conditions = usual, usually
	}
	length := s.terms.LengthSymbol()
	// No packet of under least bytes will do. Most differences need only headers, so the steps start small.
	for least := uint64(0); least < world.Value(length); {
		middle := min((least+world.Value(length))/2, 2*least+claim.MinFrame)
		shorter, _, err := s.solve(s.shorterThan(middle+1, conditions), world, queryPatience)
		switch {
		case err != nil:
			return world
		case shorter == nil:
			least = middle + 1
		default:
			world = shorter
		}
	}
	return world
}

// record replays a world, and reports whether it shows a difference.
func (s *summariser) record(world *sat.World) bool {
	model := s.modelOf(world)
	var runners [2]*ir.Runner
	for side, a := range s.claim.Automata {
		runners[side] = ir.NewRunner(a)
	}
	shown := s.replay(situation.Of(s.terms, model), runners)
	if shown == nil {
		return false
	}
	kind := s.kindsIn(shown)[0]
	if int64(len(shown.Packet)) >= s.found.toBeat(&kind) {
		return true
	}
	w := s.confirm(model, kind)
	if w != nil {
		s.found.add(kind, w)
	}
	return w != nil
}

// modelOf gives a world's symbols. A havoc there bears the number of its visit, and gets that of its step.
func (s *summariser) modelOf(world *sat.World) smt.Model {
	steps := map[int]int{}
	var taken [2]int
	for _, visit := range s.visits {
		if !visit.Joins && world.Meets(visit.Path) {
			steps[visit.Number] = taken[visit.Side]
			taken[visit.Side]++
		}
	}
	model := smt.Model{}
	for symbol, value := range world.Model() {
		if symbol.Op == term.OpHavoc {
			// The goals read theirs in no visit, and a replay at step 0.
			if step, wasMade := steps[symbol.Low]; wasMade || symbol.Low == summary.GoalVisit {
				model[s.terms.Havoc(int(symbol.Value), step, symbol.Width)] = value
			}
			continue
		}
		// With constants for arguments, a symbol's place does not depend on what the model leaves out.
		args := make([]*term.Term, len(symbol.Args))
		for i, arg := range symbol.Args {
			args[i] = s.terms.Const(world.Value(arg), arg.Width)
		}
		model[s.terms.Verbatim(symbol, args...)] = value
	}
	return model
}
