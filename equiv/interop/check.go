// Package interop finds the packets that a sender can send and a receiver refuses or misreads, or
// the certificates that there are none.
//
// It is not trusted. equiv/claim/chain states the claim about each receiver, and only it can say
// that a path holds. The search here works on a copy, and each finding is replayed on every stage.
package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/chain"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// ErrSilent is the error for senders that send nothing, of which anything could be proven.
var ErrSilent = errors.New("no packet is sent")

// Options say what the stages of a path must agree on. The zero value works.
type Options struct {
	// Assume lists P4 conditions on the sender's input: over left.OUTPUT, which is what its parser
	// read, left.packet.length and left.packet.bytes[N].
	Assume []string
	// Pair lists SENT=READ for fields or headers whose names differ. :be follows a member that is in
	// network byte order.
	Pair []string
	// VerdictOnly compares no fields but those in Pair.
	VerdictOnly bool
	// ParserOnly takes a P4 program as its parser alone, which sends all that it accepts.
	ParserOnly bool
	// Send lists the actions with which an object sends a packet on. The default is pass, tx and redirect.
	Send []string
	// Filters takes the middle stages as filters: what they refuse or misread is no finding.
	Filters bool
	// Spec, if set, says what may be on the wire. It decides each finding's Blame.
	Spec *check.Parser
	// MaxFrame is the longest frame that an object is given. The default is 9216 bytes.
	MaxFrame int
	Solver   cert.Solver
	// Progress, if set, is called often with the work done so far.
	Progress func(equiv.Stats)
}

func (o Options) question(path []*check.Parser) chain.Question {
	var inputs []*claim.Input
	for _, p := range path {
		inputs = append(inputs, p.Input())
	}
	return chain.Ask(inputs, chain.Options{
		Assume:      o.Assume,
		Pair:        o.Pair,
		Send:        o.Send,
		VerdictOnly: o.VerdictOnly,
		ParserOnly:  o.ParserOnly,
		Filters:     o.Filters,
		MaxFrame:    o.MaxFrame,
	})
}

// confirmShare is the part of the time limit, as its inverse, that is kept for confirming findings.
const confirmShare = 10

// Check finds what the first of path can send, through the middle ones, that a later one rejects
// or reads differently, or proves that there is nothing. Once ctx is done, the rest is unexplored.
func Check(ctx context.Context, path []*check.Parser, options Options) (*Result, error) {
	question := options.question(path)
	if deadline, limited := ctx.Deadline(); limited {
		early := deadline.Add(-time.Until(deadline) / confirmShare)
		cause := fmt.Errorf("the time limit was reached; raise it with %s", option.Timeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, early, cause)
		defer cancel()
	}
	r := &route{options: options}
	for _, text := range options.Assume {
		r.NotCompared = append(r.NotCompared, "inputs outside the assumption "+text)
	}
	err := r.follow(ctx, question)
	if limit, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		r.addGap(Gap{Pos: limit.Pos, Reason: limit.Message})
	} else if err != nil {
		return nil, err
	}
	if len(r.Unexplored) > 0 {
		r.Proof = nil
	}
	r.Outcome = question.Judge(r.Proof, len(r.Findings) > 0)
	if r.Outcome == cert.Undecided && len(r.Unexplored) == 0 {
		r.addGap(Gap{Reason: "there is neither a proof of this claim nor a finding, which is a fault in parsegate"})
	}
	return &r.Result, nil
}

// route is a path that is being checked, one receiver after another.
type route struct {
	Result
	options Options
}

func (r *route) follow(ctx context.Context, question chain.Question) error {
	if r.options.Spec != nil {
		if err := r.options.Spec.Input().NeedSpec(); err != nil {
			return err
		}
	}
	hop, err := question.First()
	for err == nil && hop != nil {
		var proof *cert.Proof
		proof, err = r.checkHop(ctx, hop)
		switch {
		case errors.Is(err, ErrSilent) && len(r.Findings) > 0:
			r.note("nothing reaches " + hop.Receiver())
			return nil
		case errors.Is(err, ErrSilent):
			return fmt.Errorf("%s: %w to it under these options, so anything could be proven", hop.Receiver(), err)
		case err == nil:
			hop, r.Proof, err = hop.Next(proof)
		}
	}
	return err
}

// checkHop adds to the result what it finds about one receiver.
func (r *route) checkHop(ctx context.Context, hop *chain.Hop) (*cert.Proof, error) {
	if err := r.options.Solver.Available(); err != nil {
		return nil, err
	}
	for _, note := range hop.Notes() {
		r.note(note)
	}
	// The walk over the paths finds what differs.
	proving := equiv.Options{Rechecker: r.options.Solver, Likely: true, Progress: r.options.Progress}
	s, err := newSearch(ctx, hop, proving)
	if err != nil {
		return nil, err
	}
	proof, err := s.run()
	if err != nil {
		return nil, err
	}
	if proof != nil {
		r.Solver, r.Obligations = proof.Solver(), r.Obligations.Plus(proof.Tally())
	}
	r.account(hop.Receiver(), s.Chain)
	for _, gap := range s.gaps {
		r.addGap(gap)
	}
	return proof, r.confirm(hop, s.suspects)
}

// account says what was compared at a receiver.
func (r *route) account(receiver string, c *chain.Chain) {
	r.Compared = append(r.Compared, "the verdict of "+receiver)
	if len(c.Paired) > 0 {
		r.Compared = append(r.Compared, fmt.Sprintf("what %s reads into %s", receiver, strings.Join(c.Paired, ", ")))
	}
	if len(c.Unpaired) > 0 {
		outputs := strings.Join(c.Unpaired, ", ")
		r.NotCompared = append(r.NotCompared, fmt.Sprintf("outputs of %s that pair with nothing sent: %s", receiver, outputs))
	}
}

func (r *route) note(text string) {
	if !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

func (r *route) addGap(gap Gap) {
	if !slices.Contains(r.Unexplored, gap) {
		r.Unexplored = append(r.Unexplored, gap)
	}
}
