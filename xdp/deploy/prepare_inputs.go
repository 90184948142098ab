package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
)

// demandInputs refuses to take zero for an input on which the result depends.
func (p *preparation) demandInputs(ctx context.Context) (*check.Result, error) {
	live, err := build.LiveSets(p.parser, p.Live)
	if err != nil {
		return nil, err
	}
	parser := check.NewParser(p.parser.Input().WithLiveSets(live))
	zeroed, open := parser.ZeroInputs()
	if len(open) == 0 {
		return nil, nil
	}
	claimed := claim.ClaimOptions{Compare: claim.CompareVerdict, Errors: true}
	if exports := p.exports(); len(exports) == 0 || claim.ExportsAny(exports) {
		claimed.Compare, claimed.Export = claim.CompareFields, exports
	}
	if by := p.Proof.Statement().Input(claim.Right).Variant().CountBy; by != nil && len(p.exports()) > 0 {
		claimed.Compare, claimed.Export = claim.CompareFields, append(slices.Clone(claimed.Export), by.Output)
	}
	matters := func(spec *check.Parser) (bool, error) {
		result, err := check.Compare(ctx, spec, zeroed, p.checkOptions(claimed))
		return err == nil && result.Outcome != cert.Holds, err
	}
	some, err := matters(parser)
	if !some || ctx.Err() != nil {
		return nil, errors.Join(err, limitOf(ctx))
	}
	// An input is to blame if it matters while all the others are zero.
	values := zeroed.Input().InputValues()
	culprits := slices.DeleteFunc(slices.Clone(open), func(name string) bool {
		var others []string
		for _, other := range open {
			if other != name {
				others = append(others, other+"="+values[other])
			}
		}
		alone, err := parser.Input().Fix(others...)
		if err != nil {
			return false
		}
		it, err := matters(check.NewParser(alone))
		return !it && err == nil
	})
	if len(culprits) == 0 {
		culprits = open // they matter only together
	}
	example := shell.Quote(culprits[0] + "=" + values[culprits[0]])
	remedy := option.Set.With(example)
	if set, err := parser.Program().FindValueSet(culprits[0]); err == nil {
		remedy += ", or keep a value_set in a map with " + option.DeployLive.With(shell.Quote(set.Name))
	}
	return nil, fmt.Errorf("%s: the result can depend on %s; give each a value, as in %s",
		p.parser.Name(), strings.Join(culprits, ", "), remedy)
}
