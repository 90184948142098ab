package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
)

// ReadCertificate loads a certificate, and gives the options that it says it was made for.
func ReadCertificate(path string) (*cert.Certificate, claim.Terms, error) {
	data, err := claim.ReadFile(path)
	if err != nil {
		return nil, claim.Terms{}, err
	}
	certificate, err := cert.Read(bytes.NewReader(bytes.TrimPrefix(data, []byte("\ufeff"))))
	if err != nil {
		return nil, claim.Terms{}, fmt.Errorf("%s: %w", path, err)
	}
	terms, err := claim.ParseTerms(certificate.Options)
	if err != nil {
		return nil, claim.Terms{}, fmt.Errorf("%s: %w", path, err)
	}
	return certificate, Migrate(certificate, terms), nil
}

// Migrate gives the terms of this release that mean what a certificate's meant. Format 1 compared no effects.
func Migrate(certificate *cert.Certificate, terms claim.Terms) claim.Terms {
	hasObject := terms.MaxFrame != 0
	if certificate.Version == 1 && hasObject && !terms.Deployed {
		terms.Ignore = claim.Ignorable()
	}
	return terms
}

// VerifyOptions say what a certificate must prove. The zero value works.
type VerifyOptions struct {
	claim.ClaimOptions
	Solver cert.Solver
	// SMTLIB, if set, is a directory that gets each obligation as a script for any other solver.
	SMTLIB string
}

// Verify re-checks a certificate. The outcome is Holds or Undecided. If the certificate was made for
// other inputs or options, does not prove the claim, or shows no packet that the claim covers, the
// error is a *cert.RefusedError.
//
// It searches for an invariant only if that of an earlier format or edition no longer fits, and for the further
// parsers of two specs, which no certificate covers. The result then says so. Obligations without stored steps get
// new ones.
func Verify(
	ctx context.Context, certificate *cert.Certificate, left, right *Parser, options VerifyOptions,
) (*Result, error) {
	// Other options may not even make a claim, and that would hide why the certificate is refused.
	asked := claim.TermsOf(left.input, right.input, options.ClaimOptions)
	if err := cert.CheckTerms(certificate, asked.JSON()); err != nil {
		return nil, err
	}
	statement, err := claim.State(left.input, right.input, options.ClaimOptions)
	if err != nil {
		return LimitAsResult(err)
	}
	result := newResult(statement, &equiv.Result{Certificate: certificate})
	hasObject := left.input.IsObject() || right.input.IsObject()
	if certificate.Version < cert.Version || hasObject && certificate.Edition < cert.Edition {
		err = result.verifyOld(ctx, options)
	} else {
		err = result.verify(ctx, options)
	}
	if err != nil {
		return LimitAsResult(err)
	}
	if err := result.finishRecheck(); err != nil {
		return nil, err
	}
	result.addOthers(ctx, left, right, Options{ClaimOptions: options.ClaimOptions, Solver: options.Solver})
	return result, nil
}

// finishRecheck judges a result whose Proof came from a stored certificate, and adds what reports need.
func (r *Result) finishRecheck() (err error) {
	r.RecheckSolver, r.Stats.States = r.Proof.Solver(), r.Certificate.CountStates()
	r.judge()
	r.noteLatency()
	// Reports list the programs, and draw the two sides.
	drawn := r.Statement
	if whole := r.Statement.Whole(); whole != nil {
		for _, part := range whole.Parts {
			proven := &Result{Outcome: r.Outcome, Result: &equiv.Result{}}
			r.Programs = append(r.Programs, Program{Names: part.Programs, Result: proven})
		}
		drawn, _ = whole.Parts[0].State() // it was just proven
	}
	r.Claim, err = drawn.Claim()
	return err
}

const newSteps = "some obligations had no steps that fit, so new ones were written and then checked"

func (r *Result) verify(ctx context.Context, options VerifyOptions) error {
	recheck := equiv.Recheck(options.Solver)
	var scripts [][]byte
	if options.SMTLIB != "" {
		if err := checkScriptDir(options.SMTLIB); err != nil {
			return err
		}
		recheck.Record = func(script []byte) { scripts = append(scripts, script) }
	}
	proof, completed, err := recheck.Verify(ctx, r.Statement, r.Certificate)
	r.Proof = proof
	if err == nil && completed != r.Certificate {
		r.Notes = append(r.Notes, newSteps)
	}
	if options.SMTLIB == "" {
		return err
	}
	if err := writeScripts(options.SMTLIB, scripts); err != nil {
		return err
	}
	r.Notes = append(r.Notes, fmt.Sprintf("%d obligations are in %s; each must be unsat", len(scripts), options.SMTLIB))
	return err
}

func (r *Result) verifyOld(ctx context.Context, options VerifyOptions) error {
	found, isCompleted, err := reprove(ctx, r.Statement, r.Certificate, options.Solver)
	if refusal, refused := errors.AsType[*cert.RefusedError](err); refused && !refusal.Unbound {
		stored, _ := claim.ParseTerms(r.Certificate.Options) // they are bound, so they were read
		stored = Migrate(r.Certificate, stored)
		if len(stored.Ignore) > len(r.Ignored) {
			return &cert.RefusedError{Reason: "it is of format 1, which compared no effects", MadeFor: &stored}
		}
	}
	if err != nil {
		return err
	}
	switch {
	case found.Certificate != r.Certificate:
		// Nothing tells a damaged one from one that is outdated.
		r.Notes = append(r.Notes, fmt.Sprintf("the certificate is of format %d, edition %d, and its proof does not fit, "+
			"so only its digests and options were checked, and its claim was proven afresh",
			r.Certificate.Version, r.Certificate.Edition))
	case isCompleted && options.SMTLIB == "":
		r.Notes = append(r.Notes, newSteps)
	}
	r.Result = found
	if options.SMTLIB == "" {
		return nil
	}
	return r.verify(ctx, options)
}

// Reprove proves the claim of a stored certificate: by its steps if they fit, and else by a new
// search, since a later release may cut the same files into other nodes. Either way the certificate
// must be bound to the statement's files and options. Without an error, the result has a Proof.
func Reprove(
	ctx context.Context, statement *claim.Statement, stored *cert.Certificate, solver cert.Solver,
) (*equiv.Result, error) {
	found, _, err := reprove(ctx, statement, stored, solver)
	return found, err
}

// reprove also tells whether the stored certificate fits, but needed further steps.
func reprove(
	ctx context.Context, statement *claim.Statement, stored *cert.Certificate, solver cert.Solver,
) (result *equiv.Result, isCompleted bool, err error) {
	proof, completed, err := equiv.Recheck(solver).Verify(ctx, statement, stored)
	if err == nil {
		return &equiv.Result{Proof: proof, Certificate: stored}, completed != stored, nil
	}
	refusal, refused := errors.AsType[*cert.RefusedError](err)
	if !refused || refusal.Unbound {
		return nil, false, err
	}
	found, err := Decide(ctx, statement, Options{Solver: solver})
	switch {
	case err == nil && found.Proof.Proves(statement):
		return found.Result, false, nil
	case err == nil && !found.Refuted():
		return nil, false, diag.Limitf(diag.Pos{}, "the certificate's steps no longer fit, and a new search ended so: %s",
			found.Reason)
	default:
		return nil, false, refusal
	}
}
