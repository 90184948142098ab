package executors

import (
	"context"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/difftest/trial"
)

// Ask has the checker search and re-check, for two specs or two objects of one program. Unlike Judge it spares
// the product's own replay of a witness, so the caller's oracle must confirm that.
func Ask(
	ctx context.Context, lab *trial.Lab, left, right *claim.Input, options claim.ClaimOptions,
) (*equiv.Result, error) {
	statement, err := claim.State(left, right, options)
	if err == nil && statement.Whole() != nil {
		statement, err = statement.Whole().Parts[0].State()
	}
	if err != nil {
		return nil, err
	}
	bounded, cancel := lab.Bound(ctx)
	defer cancel()
	return equiv.Check(bounded, statement, equiv.Options{})
}
