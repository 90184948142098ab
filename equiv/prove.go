package equiv

import (
	"cmp"
	"errors"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
)

// briefSteps has room for a loop of some tens of turns, unrolled.
const briefSteps = 4000

// proveBriefly gives a proof if a strategy finds one soon and without an alarm, or else nil.
func (p *problem) proveBriefly(statement *claim.Statement, options Options, chosen strategy) *Result {
	chosen.steps = briefSteps
	return p.proveWithoutAlarm(statement, options, chosen)
}

func (p *problem) proveWithoutAlarm(statement *claim.Statement, options Options, chosen strategy) *Result {
	s := newSearch(p, chosen, false)
	if suspects, err := s.run(); err != nil || len(suspects) > 0 {
		return nil
	}
	return s.proveIfAble(statement, options)
}

// aroundLoopsSteps has room for some hundreds of paths before and behind a loop.
const aroundLoopsSteps = 40_000

// proveAroundLoops tries cuts in the loops alone, for two programs with one that is too long for a summary. A cut
// behind the loop may find one side ahead by a write to a map, and then forgets that the maps are related.
func (p *problem) proveAroundLoops(statement *claim.Statement, options Options, found *findings) *Result {
	if !p.suitsSummary() || !p.hasLoop() || !found.isEmpty() {
		return nil
	}
	chosen := quickStrategy(claim.Left, true)
	chosen.loopsOnly, chosen.steps = true, aroundLoopsSteps
	return p.proveWithoutAlarm(statement, options, chosen)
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
	if len(suspects) == 0 {
		return s.proveIfAble(statement, options)
	}
	if options.ProofOnly {
		return nil
	}
	// A fault in a late turn is as hard for a summary as the proof is.
	p.dive(chosen, s.alarmed, found, chosen.descents...)
	if found.isEmpty() {
		p.tryConcrete(chosen.runs, found, options.All)
	}
	return nil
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
	for _, chosen := range p.strategies(Options{}) {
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
