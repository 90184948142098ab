package interop

import (
	"context"
	"errors"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
)

var (
	errDoubt = errors.New("further findings could be neither ruled out nor shown with a packet")
	// errRetry and errComplete end a round early.
	errRetry    = errors.New("the first strategy is done")
	errComplete = errors.New("the search has found an invariant")
)

// lead is a byte of a finding's packet that is worth varying.
type lead struct {
	*situation.Situation
	offset uint64
}

// induct asks the equivalence checker for packets with new causes, until it shows that there are none.
func (s *search) induct() (*cert.Proof, error) {
	if s.Unchanged() {
		s.sample()
		s.leads = nil
	}
	limit := s.stats.Steps + maxAfterthought
	// steered says that a walk has had its one try at what the hasty rounds miss.
	hasty, steered := true, false
	for {
		result, stopped, err := s.round(hasty, limit)
		switch {
		case err != nil:
			return nil, err
		case result.Proof != nil || errors.Is(stopped, errComplete):
			return result.Proof, nil
		case s.learnFrom(result.Witnesses):
			hasty = true
			s.vary()
		case errors.Is(stopped, errRetry):
			known := len(s.known)
			if !steered && s.Unchanged() {
				_, _ = s.walk(glance) // only its findings matter
			}
			hasty, steered = len(s.known) > known, true
		case stopped != nil:
			return nil, stopped
		default:
			return nil, errDoubt
		}
	}
}

// round runs the checker once, and says why if it was stopped. A hasty round leaves out the costly
// strategies, since what the first one finds may be all that was in the way.
func (s *search) round(hasty bool, limit int) (result *equiv.Result, stopped, err error) {
	stated, err := s.statement()
	if err != nil {
		return nil, nil, err
	}
	ctx, stop := context.WithCancelCause(s.ctx)
	defer stop(nil)
	options := s.options
	options.All = true
	options.Progress = func(stats equiv.Stats) {
		s.report(stats.Phase, s.stats.Steps+stats.Steps)
		switch {
		case hasty && stats.FailedStrategies > 0 && stats.Phase == "searching": // its hunt is over too
			stop(errRetry)
		case s.hasNews() && stats.Phase == "re-checking": // there is no proof to be had
			stop(errComplete)
		case len(s.suspects) > 0 && s.stats.Steps+stats.Steps > limit:
			stop(errLimit)
		}
	}
	result, err = equiv.Check(ctx, stated, options)
	if errors.Is(err, equiv.ErrVacuous) {
		return nil, nil, ErrSilent
	}
	if err != nil {
		return nil, nil, err
	}
	s.stats.Steps += result.Stats.Steps
	s.stats.States += result.Stats.States
	return result, context.Cause(ctx), nil
}

// sample tries a packet for each branch of each stage. A round finds one cause for each goal, so
// this saves most rounds.
func (s *search) sample() {
	for _, p := range s.Parts {
		coverage, err := equiv.Cover(s.ctx, p.Automaton, equiv.CoverOptions{})
		if err != nil {
			continue // bytecode cannot be covered
		}
		for _, packet := range coverage.Packets {
			s.try(&situation.Situation{Packet: packet.Data})
		}
	}
}

// vary tries every value in each byte that both sides tested on the way to a finding. The other
// cases of the sender's select are the likeliest further causes.
func (s *search) vary() {
	for ; len(s.leads) > 0 && s.ctx.Err() == nil; s.leads = s.leads[1:] {
		lead := s.leads[0]
		for value := range 256 {
			at := *lead.Situation
			at.Packet = slices.Clone(at.Packet)
			at.Packet[lead.offset] = byte(value)
			s.try(&at)
		}
	}
}

// try learns from every goal that a situation breaks anew.
func (s *search) try(at *situation.Situation) (progress bool) {
	if s.shows(at, s.Terms.Bool(true)) == nil {
		return false
	}
	var broken []*goal
	for _, g := range s.goals {
		if s.isTrue(g.Broken) {
			broken = append(broken, g)
		}
	}
	for _, g := range broken {
		progress = s.learn(g, at) || progress
	}
	return progress
}

func (s *search) learnFrom(witnesses []equiv.Witness) (progress bool) {
	for _, w := range witnesses {
		at := &situation.Situation{Packet: w.Packet, Unknowns: w.Unknowns}
		for _, choice := range w.Choices {
			// In the chain the receiver runs after the senders.
			if choice.Side == claim.Right {
				choice.Step += len(w.Runs[claim.Left].Steps)
			}
			at.Choices = append(at.Choices, situation.Choice{Site: choice.Site, Step: choice.Step, Value: choice.Value})
		}
		progress = s.try(at) || progress
	}
	return progress
}
