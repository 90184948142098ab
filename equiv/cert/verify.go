package cert

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
)

// RefusedError says that a certificate does not prove the claim, which may still be true.
type RefusedError struct {
	Reason string
	// Unbound says that it was made for other files or options, so that its proof was not looked at.
	Unbound bool
	// MadeFor is set if it was made for other options, and gives them.
	MadeFor *claim.Terms
}

func (e *RefusedError) Error() string { return "certificate refused: " + e.Reason }

func refuse(format string, args ...any) *RefusedError {
	return &RefusedError{Reason: fmt.Sprintf(format, args...)}
}

// Verify checks that a certificate proves a statement. Each leaf gives obligations, which the certificate's steps
// settle, or else the solver. The error is a *RefusedError if it does not, or a *diag.LimitError if the solver
// could not tell.
//
// The argument is an induction. The start tree and each state's tree cover every edge of each
// node that they step through, and each leaf is impossible, meets the claim, or lies in another
// state with a smaller measure. So every pair of runs ends, in a leaf that meets the claim. For a
// certificate with a Summary, the argument is that of summary.Walk.
//
// A claim that covers no packet is true, but says nothing. So the certificate must also show one
// that is covered.
func Verify(ctx context.Context, statement *claim.Statement, certificate *Certificate, solver Solver) (*Proof, error) {
	proof, _, err := Recheck{Solver: solver}.Verify(ctx, statement, certificate)
	return proof, err
}

// Recheck says how to verify a certificate. The zero value works.
type Recheck struct {
	Solver Solver
	// Write, if set, is asked for steps for the obligations that the certificate has none for.
	Write Writer
	// Record, if set, gets each obligation as a script for any other solver.
	Record func(script []byte)
}

// Verify is the function of that name. It also gives the certificate with the steps that were written for it, which
// is the very same one if there are none.
func (r Recheck) Verify(
	ctx context.Context, statement *claim.Statement, certificate *Certificate,
) (*Proof, *Certificate, error) {
	if err := r.Solver.Available(); err != nil {
		return nil, nil, err
	}
	if statement.IsConjecture() {
		return nil, nil, refuse("a conjecture cannot be proven")
	}
	if statement.Whole() == nil {
		return r.verifyPart(ctx, statement, certificate)
	}
	completed := *certificate
	completed.Parts = nil
	proof, err := verifyWhole(statement, certificate, func(part *claim.Statement, own *Certificate) (*Proof, error) {
		proof, own, err := r.Verify(ctx, part, own)
		completed.Parts = append(completed.Parts, own)
		return proof, err
	})
	if slices.Equal(completed.Parts, certificate.Parts) {
		return proof, certificate, err
	}
	return proof, &completed, err
}

func (r Recheck) verifyPart(
	ctx context.Context, statement *claim.Statement, certificate *Certificate,
) (*Proof, *Certificate, error) {
	// This copy of the claim is ours alone.
	c, err := statement.Claim()
	if err != nil {
		return nil, nil, err
	}
	names := [2]string{c.Automata[claim.Left].Name, c.Automata[claim.Right].Name}
	if err := checkBinding(certificate, boundDigests(c, certificate), names, c.Options); err != nil {
		return nil, nil, err
	}
	a := &agenda{Recheck: r, ctx: ctx, claim: c, tally: Tally{Solver: r.Solver.Name()}}
	a.obligations.Terms = c.Terms
	walk := walkStates
	if certificate.Summary != nil {
		walk = walkSummary
	}
	if c.Design != nil {
		walk = walkDesign
	}
	if err := walk(a, certificate); err != nil {
		return nil, nil, err
	}
	reasons, err := a.settle(certificate.Reasons)
	if err != nil {
		return nil, nil, err
	}
	if err := CheckExample(c, certificate.Example); err != nil {
		return nil, nil, err
	}
	if len(reasons) > len(certificate.Reasons) {
		completed := *certificate
		completed.Reasons, certificate = reasons, &completed
	}
	return &Proof{statement: statement, tally: a.tally}, certificate, nil
}

func walkStates(a *agenda, certificate *Certificate) error {
	start, states, err := load(a.claim, certificate)
	if err != nil {
		return err
	}
	return newWalker(a, states).checkFrom(start)
}

// checkBinding refuses a certificate for other files than those with these digests and names, or for other terms.
func checkBinding(certificate *Certificate, inputs [2][]string, names [2]string, terms []byte) error {
	if certificate.Version < 1 || certificate.Version > Version {
		return &RefusedError{Reason: fmt.Sprintf("format %d is unknown", certificate.Version), Unbound: true}
	}
	for side, digests := range inputs {
		if !slices.Equal(digests, certificate.Inputs[side]) {
			reason := fmt.Sprintf("it was made for other contents of %s or its includes", names[side])
			return &RefusedError{Reason: reason, Unbound: true}
		}
	}
	if terms == nil && certificate.Options == nil {
		return nil
	}
	return CheckTerms(certificate, terms)
}

// CheckTerms refuses a certificate that was made for other options than asked, which is from
// Terms.JSON. An editor or a JSON tool may have laid out the certificate's otherwise.
func CheckTerms(certificate *Certificate, asked []byte) error {
	stored, err := claim.ParseTerms(certificate.Options)
	if err != nil {
		return err
	}
	wanted, err := claim.ParseTerms(asked)
	// The first edition knew no doubts, so it serves with or without each.
	if err == nil && certificate.Edition == 0 {
		stored.ClaimOptions = stored.Ignoring(wanted.IgnoredDoubts())
	}
	// Format 1 says nothing of effects. It is proven again with those that are asked for.
	if err == nil && certificate.Version == 1 {
		stored.Ignore = wanted.Ignore
		// Nor did it compare an object's TC programs, which now widen the default.
		if stored.MaxFrame == claim.DefaultMaxFrame && wanted.MaxFrame == claim.DefaultMergedFrame {
			stored.MaxFrame = wanted.MaxFrame
		}
	}
	if bytes.Equal(stored.JSON(), asked) {
		return nil
	}
	return &RefusedError{Reason: "it was made for other options", Unbound: true, MadeFor: &stored}
}

func undecided(cause error) error {
	return &diag.LimitError{Message: "the certificate could not be re-checked: " + cause.Error()}
}
