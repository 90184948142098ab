// Package check decides a claim from end to end: it has equiv/claim state it, equiv search, and
// equiv/cert re-check, and it confirms each counterexample in the interpreter or the kernel.
package check

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/hw/rtl/prove"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Options say what to prove and how. The zero value works.
type Options struct {
	claim.ClaimOptions
	// Solver re-checks the certificate.
	Solver cert.Solver
	// All asks for one witness for each distinct kind of difference, not only the shortest.
	All bool
	// Likely says that the claim nearly always holds, as that about a compiled object does. It changes
	// only the order of the work.
	Likely bool
	// ProofOnly says that a witness is of no use, so that no time goes into one. A false claim may then be undecided.
	ProofOnly bool
	// Brief gives up where a proof is not found in the usual way.
	Brief bool
	// Advisor, if set, knows how to prove a design. Otherwise the design's own comments may say.
	Advisor prove.Advisor
	// Progress, if set, is called often with the work done so far.
	Progress func(equiv.Stats)
	// Ledger, if set, is asked before any search, and gets its result. Label names a composed statement there.
	Ledger *Ledger
	Label  string
}

// Result is the answer to a claim, and the claim in words.
type Result struct {
	Outcome cert.Outcome
	*equiv.Result
	// Statement is what was asked. It is nil if a limit was reached before it could be made.
	Statement *claim.Statement
	// Compared and NotCompared together account for all that the two sides give.
	Compared, NotCompared []string
	// Notes give what the claim takes for granted.
	Notes []string
	// Replays says, for each witness and side, how the witness was replayed.
	Replays [][2]string
	// Environments says, for each witness, what it needs besides its packet: inputs, map entries
	// and the record's earlier contents.
	Environments [][]string
	// Evidence has, for each witness, the effects that differ and whether the kernel showed that.
	Evidence []evidence.Evidence

	// Programs has the result for each pair of programs, if both sides are objects. The witnesses above
	// are then those of the first that fails.
	Programs []Program
	// Objections are the differences of two objects that need no packet: in their definitions, or in what
	// the kernel's verifier says.
	Objections []string
	// Stream is set if a design fails.
	Stream *Stream
	// Ignored is what the options leave out of the claim.
	Ignored []string

	// doubts are those without which an undecided claim holds.
	doubts []lift.Doubt
}

// Refuted reports whether the result has evidence against the claim.
func (r *Result) Refuted() bool { return len(r.Witnesses)+len(r.Objections) > 0 }

// Compare proves that two parsers agree, or finds a packet on which they differ. Once ctx is done
// the outcome is Undecided, with the context's cause as the reason.
func Compare(ctx context.Context, left, right *Parser, options Options) (*Result, error) {
	statement, err := claim.State(left.input, right.input, options.ClaimOptions)
	if err != nil {
		return LimitAsResult(err)
	}
	return Decide(ctx, statement, options)
}

// Decide is Compare for a statement that is made already. It does not use the ClaimOptions.
func Decide(ctx context.Context, statement *claim.Statement, options Options) (*Result, error) {
	search := options
	search.Ledger = nil
	return options.Ledger.decide(ctx, statement, options, func() (*Result, error) {
		return decide(ctx, statement, search)
	})
}

func decide(ctx context.Context, statement *claim.Statement, options Options) (*Result, error) {
	if statement.Whole() != nil {
		return decideWhole(ctx, statement, options)
	}
	if designOf(statement) != nil {
		return decideDesign(ctx, statement, options)
	}
	search := equiv.Options{
		Rechecker: options.Solver, All: options.All, Likely: options.Likely, ProofOnly: options.ProofOnly,
		Brief: options.Brief, Progress: options.Progress,
	}
	read := sync.OnceValues(func() ([2]*claim.Reading, error) { return readSides(statement) })
	if statement.Input(claim.Left) != nil {
		search.IsPossible = func(unknowns []equiv.Unknown) bool { return isPossible(read, unknowns) }
	}
	found, err := equiv.Check(ctx, statement, search)
	if errors.Is(err, equiv.ErrVacuous) {
		return nil, fmt.Errorf("%s: %w", option.Assume, err)
	}
	if err != nil {
		return nil, err
	}
	if found.Unassigned != "" {
		return nil, errors.New(found.Unassigned)
	}
	if doubts := doubtsBehind(found.Witnesses); len(doubts) > 0 {
		return decideInDoubt(ctx, statement, doubts, options)
	}
	result := newResult(statement, found)
	if err := result.confirmWitnesses(read); err != nil {
		result.Reason = err.Error()
		result.Witnesses, result.Replays, result.Environments, result.Evidence = nil, nil, nil, nil
	}
	result.judge()
	return result, nil
}

func newResult(statement *claim.Statement, found *equiv.Result) *Result {
	scope := statement.Scope()
	terms, _ := claim.ParseTerms(statement.Terms()) // a composed statement has none
	return &Result{
		Result:      found,
		Statement:   statement,
		Compared:    scope.Compared,
		NotCompared: scope.NotCompared,
		Notes:       scope.Notes,
		Ignored:     terms.Ignore,
	}
}

// judge sets the outcome from the evidence alone.
func (r *Result) judge() {
	isAsked := func(proven *claim.Statement) bool { return proven == r.Statement }
	r.Outcome = cert.Judge(r.Proof, isAsked, r.Refuted())
	if r.Outcome == cert.Holds {
		return
	}
	r.Proof, r.Certificate = nil, nil
	if r.Outcome == cert.Undecided && r.Reason == "" {
		r.Reason = "there is neither a proof of this claim nor a packet against it, which is a fault in parsegate"
	}
}

// LimitAsResult turns a *diag.LimitError into the outcome Undecided, and passes other errors on.
func LimitAsResult(err error) (*Result, error) {
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		return &Result{Result: &equiv.Result{Reason: err.Error()}}, nil
	}
	return nil, err
}
