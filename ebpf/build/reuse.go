package build

import (
	"cmp"
	"context"

	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
)

func (b *builder) name() string { return cmp.Or(b.Name, "the compiled object") }

func (b *builder) decide(ctx context.Context, statement *claim.Statement, brief bool) (*check.Result, error) {
	options := check.Options{Solver: b.Solver, Likely: true, Progress: b.Progress, Ledger: b.Ledger}
	options.Brief, options.ProofOnly = brief, brief
	return check.Decide(ctx, statement, options)
}

// reuseOrCompile prefers an object for which the ledger has a certificate of this very order. Its result
// gives no sizes.
func (b *builder) reuseOrCompile(ctx context.Context) (*Result, error) {
	if b.Ledger == nil {
		return b.tryStyles(ctx)
	}
	for _, stored := range b.Ledger.Objects {
		statement, err := claim.StateBuilt(b.spec, b.name(), stored, b.ordered)
		if err != nil || !b.Ledger.Has(statement) {
			continue
		}
		result, err := b.decide(ctx, statement, false)
		if err != nil {
			return nil, err
		}
		return &Result{Result: result, Object: result.Proof.Object()}, nil
	}
	built, err := b.tryStyles(ctx)
	if err == nil && built.Object != nil {
		b.Ledger.Objects = append(b.Ledger.Objects, built.Object)
	}
	return built, err
}
