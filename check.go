package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
)

type (
	// ClaimOptions say what is to be proven. The zero value compares verdict, length and fields.
	ClaimOptions = claim.ClaimOptions
	// Level says how much of two results is compared.
	Level = claim.Level
	// CheckOptions say what to prove and how. The zero value works.
	CheckOptions = check.Options
	// VerifyOptions say what a certificate must prove. The zero value works.
	VerifyOptions = check.VerifyOptions
	// Solver chooses the solver that re-checks a certificate.
	Solver = cert.Solver

	// Result is the answer to a claim, and the claim in words.
	Result = check.Result
	// Outcome says what a check established.
	Outcome = cert.Outcome
	// Stats measure the work of a check.
	Stats = equiv.Stats
	// Certificate is the evidence behind Holds. It binds the contents of both sides and their Terms.
	Certificate = cert.Certificate
	// Terms are all the options behind a claim, as its certificate stores them.
	Terms = claim.Terms
	// RefusedError says that a certificate does not prove a claim, which may still be true.
	RefusedError = cert.RefusedError
)

const (
	Undecided = cert.Undecided // a limit was reached, or something is not modelled; see Result.Reason
	Holds     = cert.Holds     // backed by a re-checked certificate
	Fails     = cert.Fails     // backed by a packet replayed on both sides
)

const (
	CompareFields  = claim.CompareFields  // also, on accept, every header and every other output
	CompareLength  = claim.CompareLength  // also, on accept, the bits consumed
	CompareVerdict = claim.CompareVerdict // accept or reject
)

const (
	Embedded = cert.Embedded // in every build
	Z3       = cert.Z3       // in a build with the tag z3
)

// Solvers lists those in this build.
func Solvers() []Solver { return cert.Solvers() }

// Check proves that two parsers agree, or finds a packet on which they differ. Once ctx is done
// the outcome is Undecided, with the context's cause as the reason.
func Check(ctx context.Context, left, right *Parser, options CheckOptions) (*Result, error) {
	asked := claim.Question(left.Input(), right.Input(), options.ClaimOptions)
	result, err := check.CompareFiles(ctx, left, right, options)
	if err != nil {
		return nil, err
	}
	judge(result, asked)
	return result, nil
}

// ReadCertificate loads a certificate, and gives the options that it says it was made for.
func ReadCertificate(path string) (*Certificate, Terms, error) { return check.ReadCertificate(path) }

// Verify re-checks a certificate. The outcome is Holds or Undecided. If the certificate was made for
// other inputs or options, does not prove the claim, or shows no packet that the claim covers, the
// error is a *RefusedError.
//
// It searches only for a certificate of an earlier format whose steps no longer fit, and then says so.
func Verify(
	ctx context.Context, certificate *Certificate, left, right *Parser, options VerifyOptions,
) (*Result, error) {
	asked := claim.Question(left.Input(), right.Input(), options.ClaimOptions)
	result, err := check.Verify(ctx, certificate, left, right, options)
	if err != nil {
		return nil, err
	}
	judge(result, asked)
	return result, nil
}

const misfit = "the evidence does not fit the claim that was asked, which is a fault in parsegate"

// judge has the trusted base hold a result to the question as the caller put it, which was noted
// before any other code ran. So nothing between the two need be trusted.
func judge(result *Result, asked func(*claim.Statement) bool) {
	outcome := cert.Judge(result.Proof, asked, result.Refuted())
	if outcome != result.Outcome {
		result.Reason = misfit
		result.Proof, result.Certificate = nil, nil
	}
	result.Outcome = outcome
}
