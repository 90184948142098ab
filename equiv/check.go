package equiv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/explain"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// ErrVacuous is the error for a claim that would hold only because it covers no packet.
var ErrVacuous = errors.New("no packet meets the assumption, so it would prove anything")

// Embedded returns the search's solver that needs no cgo: word-level reasoning in front of a bit-blaster.
func Embedded(b *term.Builder) smt.Solver { return words.New(b, sat.New(b)) }

// Recheck verifies certificates with a solver, and writes the steps that they lack.
func Recheck(solver cert.Solver) cert.Recheck {
	return cert.Recheck{Solver: solver, Write: explain.Steps}
}

// Searcher starts the solver that the search turns to. It is not the one that re-checks, if this
// build has two.
func (o Options) Searcher(b *term.Builder) smt.Solver {
	if o.Rechecker != cert.Z3 && cert.Z3.Available() == nil {
		return cert.Z3.New(b)
	}
	return sat.New(b)
}

// Check looks for a proof of a statement, or for packets against it. A claim that covers no packet
// gives ErrVacuous. When ctx is done, the result has its cause as the reason.
func Check(ctx context.Context, statement *claim.Statement, options Options) (*Result, error) {
	if err := options.Rechecker.Available(); err != nil {
		return nil, err
	}
	c, err := statement.Claim()
	if err != nil {
		return nil, err
	}
	p := newProblem(ctx, c, options.Searcher(c.Terms), options.Progress)
	p.isPossible = options.IsPossible
	result, err := p.decide(statement, options)
	if err != nil {
		return nil, err
	}
	result.Claim, result.Stats = c, p.stats
	result.SearchSolver, result.RecheckSolver = p.backend.Name(), options.Rechecker.Name()
	return result, nil
}

// decide tries each strategy until one yields a proof or a packet.
func (p *problem) decide(statement *claim.Statement, options Options) (*Result, error) {
	all := options.All
	var found findings
	if !options.Likely && p.tryFirst(&found, all) {
		return p.conclude(&found, nil, all), nil
	}
	var doubt error
	if proven := p.proveUnrolled(statement, options, &found); proven != nil {
		return proven, nil
	}
	if len(found.witnesses) > 0 && !all {
		return p.conclude(&found, nil, all), nil
	}
	if p.suitsSummary() {
		p.report("searching")
		certificate, err := p.summarise(&found, all)
		if certificate != nil {
			var proven *Result
			proven, err = p.prove(statement, certificate, options.Rechecker)
			if err == nil || errors.Is(err, ErrVacuous) {
				return proven, err
			}
		}
		if err == nil || p.ctx.Err() != nil {
			return p.conclude(&found, err, all), nil
		}
	}
	p.analyse()
	for attempt, chosen := range strategies(p.claim) {
		p.report("searching")
		s := newSearch(p, chosen, all)
		suspects, err := s.run()
		if err == nil && len(suspects) > 0 && found.isEmpty() && p.explain(s, attempt == 0, &found) {
			suspects = nil
		}
		if err == nil && len(suspects) == 0 {
			var proven *Result
			proven, err = s.prove(statement, options.Rechecker)
			if err == nil || errors.Is(err, ErrVacuous) {
				return proven, err
			}
		}
		if attempt == 0 && len(suspects) > 0 && found.isEmpty() && p.hasLoop() {
			// Where the next strategy has a proof, that mostly costs less than the dives that would find nothing.
			if proven := p.proveBriefly(statement, options, offsetStrategy(chosen.leader)); proven != nil {
				return proven, nil
			}
		}
		p.report("finding a packet")
		if attempt == 0 && len(suspects) > 0 {
			p.dive(chosen, s.alarmed, &found, deepDescents...)
		}
		p.hunt(chosen, &found, all)
		if attempt == 0 && found.isEmpty() {
			p.tryConcrete(onSuspicion, &found, all)
		}
		if err == nil {
			err = found.unexplained(suspects, all)
		}
		if doubt == nil || err == nil {
			doubt = err
		}
		if err == nil || p.stopped != nil || found.unmodelled != nil || len(found.witnesses) > 0 && !all {
			break
		}
	}
	return p.conclude(&found, doubt, all), nil
}

// glimpseSteps lets a hunt reach the first turns of the loops.
const glimpseSteps = 200

// explain reports whether a search's alarms were false, and are now ruled out. In loops, to learn from a true
// alarm takes long and leads nowhere, and so does a dive after a false one. So for the first search the two
// take turns, the cheapest first.
func (p *problem) explain(s *search, isFirst bool, found *findings) bool {
	if !isFirst || !p.hasLoop() || s.exhaustive {
		return s.learn(found, maxAsked)
	}
	p.report("finding a packet")
	glimpse := s.strategy
	glimpse.steps = glimpseSteps
	h := p.newHunt(glimpse, found, false)
	h.isCursory = true
	h.run()
	if !found.isEmpty() || p.tryConcrete(onAlarm, found, false) {
		return false
	}
	p.report("searching")
	if s.learn(found, firstAsked) {
		return true
	}
	p.report("finding a packet")
	p.dive(s.strategy, s.alarmed, found, straightDown, farOut)
	p.report("searching")
	return found.isEmpty() && s.learn(found, maxAsked)
}

// briefSteps has room for a loop of some tens of turns, unrolled.
const briefSteps = 4000

// proveBriefly gives a proof if a strategy finds one soon and without an alarm, or else nil.
func (p *problem) proveBriefly(statement *claim.Statement, options Options, chosen strategy) *Result {
	chosen.steps = briefSteps
	s := newSearch(p, chosen, false)
	if suspects, err := s.run(); err != nil || len(suspects) > 0 {
		return nil
	}
	return s.proveIfAble(statement, options)
}

// proveIfAble gives a proof or nil. Whatever keeps a search from one, the usual order of methods meets it
// again and reports it.
func (s *search) proveIfAble(statement *claim.Statement, options Options) *Result {
	proven, err := s.prove(statement, options.Rechecker)
	if err != nil || proven.Proof == nil {
		return nil
	}
	return proven
}

const (
	// maxRolledNodes is the size of a program that is little more than its loop.
	maxRolledNodes = 200
	// unrolledSteps is enough for a list of some hundreds of entries.
	unrolledSteps = 60_000
)

// proveUnrolled tries the search before a summary, if one program is a small loop and the other has no
// loop. Turn by turn the two are level, where a summary must relate each turn to all before it.
func (p *problem) proveUnrolled(statement *claim.Statement, options Options, found *findings) *Result {
	left, right := p.claim.Nodes[claim.Left], p.claim.Nodes[claim.Right]
	rolled, unrolled := claim.Left, claim.Right
	if len(left) > len(right) {
		rolled, unrolled = unrolled, rolled
	}
	if !p.suitsSummary() || len(p.claim.Nodes[rolled]) > maxRolledNodes ||
		!newGraph(p.claim.Nodes[rolled]).hasLoop || newGraph(p.claim.Nodes[unrolled]).hasLoop {
		return nil
	}
	p.analyse()
	p.report("searching")
	chosen := quickStrategy(unrolled, true)
	chosen.steps = unrolledSteps
	s := newSearch(p, chosen, false)
	suspects, err := s.run()
	if err != nil {
		return nil
	}
	if len(suspects) > 0 {
		// A fault in a late turn is as hard for a summary as the proof is.
		p.dive(chosen, s.alarmed, found, deepDescents...)
		if found.isEmpty() {
			p.tryConcrete(onSuspicion, found, options.All)
		}
		return nil
	}
	return s.proveIfAble(statement, options)
}

// prove hands the invariant to equiv/cert, which knows nothing of this search or its copy of the claim.
func (s *search) prove(statement *claim.Statement, rechecker cert.Solver) (*Result, error) {
	certificate, err := s.certificate()
	if err != nil {
		return nil, err
	}
	return s.problem.prove(statement, certificate, rechecker)
}

// prove completes a certificate with its example, and has it re-checked.
func (p *problem) prove(
	statement *claim.Statement, certificate *cert.Certificate, rechecker cert.Solver,
) (*Result, error) {
	var err error
	certificate.Example, err = p.showInhabited()
	if errors.Is(err, ErrVacuous) {
		return nil, err
	}
	if err != nil {
		// Another strategy would prove the same, and find no packet either.
		return &Result{Reason: err.Error()}, nil
	}
	p.report("re-checking")
	proof, certificate, err := Recheck(rechecker).Verify(p.ctx, statement, certificate)
	if err != nil {
		return nil, err
	}
	return &Result{Proof: proof, Certificate: certificate}, nil
}

// unexplained names a suspicion for which no packet was found.
func (f *findings) unexplained(suspects []differenceKind, all bool) error {
	if !all && len(f.witnesses) > 0 {
		return nil
	}
	for _, suspect := range suspects {
		if slices.Contains(f.kinds, suspect) {
			continue
		}
		what := "a difference in " + suspect.kind.String()
		if suspect.name != "" {
			what += " (" + suspect.name + ")"
		}
		for _, site := range suspect.sites {
			if site.File != "" {
				what += " at " + site.String()
			}
		}
		return fmt.Errorf("%s could be neither ruled out nor shown with a packet", what)
	}
	return nil
}

func (p *problem) conclude(found *findings, doubt error, all bool) *Result {
	result := &Result{}
	switch {
	case found.unmodelled != nil:
		result.Reason = p.describeUnmodelled(found.unmodelled)
		if slices.ContainsFunc(found.unmodelled.Runs[:], func(run *ir.Run) bool { return run.Exit.IsUnassigned() }) {
			result.Unassigned = result.Reason
		}
	case p.stopped != nil:
		result.Reason = p.stopped.Error()
	case doubt != nil:
		result.Reason = doubt.Error()
	}
	if len(found.witnesses) == 0 && p.spare != nil {
		found.add(p.kindsIn(p.spare)[0], p.spare)
	}
	if len(found.witnesses) == 0 {
		return result
	}
	slices.SortStableFunc(found.witnesses, func(x, y *Witness) int { return len(x.Packet) - len(y.Packet) })
	if !all {
		result.Reason, found.witnesses = "", found.witnesses[:1]
	}
	for _, w := range found.witnesses {
		// One packet often shows several kinds, such as all the fields of a shifted header.
		if !slices.ContainsFunc(result.Witnesses, func(shown Witness) bool { return p.shownBy(&shown, w) }) {
			result.Witnesses = append(result.Witnesses, *w)
		}
	}
	return result
}

// shownBy reports whether shown has every kind of difference that w has.
func (p *problem) shownBy(shown, w *Witness) bool {
	kinds := p.kindsIn(shown)
	return !slices.ContainsFunc(p.kindsIn(w), func(kind differenceKind) bool { return !slices.Contains(kinds, kind) })
}

func (p *problem) describeUnmodelled(w *Witness) string {
	side := claim.Left
	if w.Runs[side].Exit.Verdict != ir.Unmodelled {
		side = claim.Right
	}
	return p.describeNode(side, w.Runs[side].End) + ": " + w.Runs[side].Exit.Reason
}

// showInhabited gives the example for a certificate.
func (p *problem) showInhabited() (*cert.Example, error) {
	if cert.CheckExample(p.claim, nil) == nil {
		return nil, nil
	}
	found, err := p.findCovered()
	if err != nil {
		return nil, err
	}
	example := found.Example(p.claim)
	return example, cert.CheckExample(p.claim, example)
}

// findCovered finds a situation that the claim covers, by trying to refute that there is none.
func (p *problem) findCovered() (*situation.Situation, error) {
	if p.claim.Assume.IsOnes() {
		if model := p.shortestModel(p.domain, MaxWitness); model != nil {
			return situation.Of(p.terms, model), nil
		}
		return nil, cmp.Or(p.stopped, ErrVacuous)
	}
	p.analyse()
	defer func() { p.goals = p.claim.Goals }()
	p.goals = func(claim.Exits) []claim.Goal {
		return []claim.Goal{{Kind: claim.Required, Holds: p.terms.Bool(false)}}
	}
	for _, chosen := range strategies(p.claim) {
		var found findings
		p.hunt(chosen, &found, false)
		if len(found.witnesses) > 0 {
			return found.witnesses[0].situation, nil
		}
		if suspects, err := newSearch(p, chosen, false).run(); err == nil && len(suspects) == 0 {
			return nil, ErrVacuous
		}
	}
	return nil, errors.Join(p.stopped, errors.New("no packet was found that meets the assumption"))
}
