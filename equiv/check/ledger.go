package check

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
)

// Ledger keeps the certificates that searches find, so that a later run of the same claims only re-checks
// them. Nothing in it is trusted. It is not safe for concurrent use.
type Ledger struct {
	// Certificates has nil for a claim that was not proven.
	Certificates map[string]*cert.Certificate `json:"certificates"`
	// Objects are the compiled files that some of the claims are about.
	Objects [][]byte `json:"objects,omitempty"`
	// IsClosed says that what was not proven is not tried again.
	IsClosed bool `json:"-"`
	// Searches counts the claims for which no certificate here served.
	Searches int `json:"-"`
}

// entryName tells claims apart. It need not bind them: each certificate does that.
func entryName(statement *claim.Statement, label string) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %q", label, statement.Terms())
	for _, side := range []claim.Side{claim.Left, claim.Right} {
		if input := statement.Input(side); input != nil {
			_, _ = fmt.Fprintf(hash, " %q %x", input.Name(), sha256.Sum256(input.Object()))
		}
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// Has reports whether the ledger has a certificate for a comparison.
func (l *Ledger) Has(statement *claim.Statement) bool {
	return l.Certificates[entryName(statement, "")] != nil
}

// decide answers from the ledger if it can, and else enters what search finds.
func (l *Ledger) decide(
	ctx context.Context, statement *claim.Statement, options Options, search func() (*Result, error),
) (*Result, error) {
	if l == nil {
		return search()
	}
	name := entryName(statement, options.Label)
	stored, isEntered := l.Certificates[name]
	if stored == nil && isEntered && l.IsClosed {
		return newResult(statement, &equiv.Result{Reason: "it was not proven when the bundle was made"}), nil
	}
	if stored != nil {
		result, err := recheck(ctx, statement, stored, options.Solver)
		// A later release may cut the same files into other nodes, or have other grammars for its guard.
		if _, isRefused := errors.AsType[*cert.RefusedError](err); !isRefused {
			return result, err
		}
	}
	l.Searches++
	result, err := search()
	if err != nil {
		return nil, err
	}
	if l.Certificates == nil {
		l.Certificates = map[string]*cert.Certificate{}
	}
	l.Certificates[name] = result.Certificate
	return result, nil
}

func recheck(
	ctx context.Context, statement *claim.Statement, stored *cert.Certificate, solver cert.Solver,
) (*Result, error) {
	proof, _, err := equiv.Recheck(solver).Verify(ctx, statement, stored)
	if err != nil {
		return LimitAsResult(err)
	}
	result := newResult(statement, &equiv.Result{Proof: proof, Certificate: stored})
	return result, result.finishRecheck()
}

// Proves reports whether a statement is proven. Unlike Decide it confirms no counterexample, so it also
// takes a statement from claim.Compose. One that cannot be made, or not be decided, counts as false.
func Proves(ctx context.Context, statement *claim.Statement, options Options) bool {
	result, err := options.Ledger.decide(ctx, statement, options, func() (*Result, error) {
		found, err := equiv.Check(ctx, statement, equiv.Options{Rechecker: options.Solver, Progress: options.Progress})
		return &Result{Result: found}, err
	})
	return err == nil && result.Proof.Proves(statement)
}
