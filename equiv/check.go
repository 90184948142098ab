package equiv

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/explain"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// ErrVacuous is the error for a claim that would hold only because it covers no packet.
var ErrVacuous = errors.New("no packet meets the assumption, so it would prove anything")

// Embedded returns the solver that every build searches with: word-level reasoning in front of a bit-blaster.
func Embedded(b *term.Builder) smt.Solver { return words.New(b, sat.New(b)) }

// Recheck verifies certificates with a solver, and writes the steps that they lack.
func Recheck(solver cert.Solver) cert.Recheck {
	return cert.Recheck{Solver: solver, Write: explain.Steps}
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
	p := newProblem(ctx, c, sat.New(c.Terms), options.Progress)
	p.isPossible, p.wantsNoPacket = options.IsPossible, options.ProofOnly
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
	if options.OnlyConcrete {
		p.tryFirst(&found, all)
		return p.conclude(&found, errors.New("concrete runs show no difference"), all), nil
	}
	if !options.Likely && !options.ProofOnly && p.tryFirst(&found, all) {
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
		certificate, err := p.summarise(&found, options)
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
	if proven := p.proveAroundLoops(statement, options, &found); proven != nil {
		return proven, nil
	}
	for _, chosen := range p.strategies(options) {
		p.report("searching")
		s := newSearch(p, chosen, all)
		suspects, err := s.run()
		if err == nil && len(suspects) > 0 && found.isEmpty() && s.explain(&found) {
			suspects = nil
		}
		if err == nil && len(suspects) == 0 {
			var proven *Result
			proven, err = s.prove(statement, options.Rechecker)
			if err == nil || errors.Is(err, ErrVacuous) {
				return proven, err
			}
		}
		if chosen.relief != nil && len(suspects) > 0 && found.isEmpty() {
			if proven := p.proveBriefly(statement, options, *chosen.relief); proven != nil {
				return proven, nil
			}
		}
		p.stats.FailedStrategies++
		if !options.ProofOnly {
			s.seekPacket(len(suspects) > 0, &found, all)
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
