package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/option"
)

// doubtsBehind lists the doubts that some witness takes to be true.
func doubtsBehind(witnesses []equiv.Witness) []lift.Doubt {
	return slices.DeleteFunc(lift.Doubts(), func(doubt lift.Doubt) bool {
		isTrue := func(u equiv.Unknown) bool { return u.Name == doubt.Input() && u.Value != 0 }
		return !slices.ContainsFunc(witnesses, func(w equiv.Witness) bool { return slices.ContainsFunc(w.Unknowns, isTrue) })
	})
}

// decideInDoubt is for two sides that differ under some doubts. Nothing can confirm that, so they fail only
// if they also differ without.
func decideInDoubt(ctx context.Context, asked *claim.Statement, doubts []lift.Doubt, options Options) (*Result, error) {
	weaker, err := asked.Ignoring(doubts)
	if err != nil {
		return LimitAsResult(err)
	}
	without, err := decide(ctx, weaker, options)
	if err != nil {
		return nil, err
	}
	result := newResult(asked, &equiv.Result{Claim: without.Claim, Stats: without.Stats, Reason: without.Reason})
	switch {
	case without.Outcome == cert.Fails:
		without.Ignored = result.Ignored
		return without, nil
	case without.Outcome == cert.Holds, without.doubts != nil:
		result.doubts = slices.Concat(doubts, without.doubts)
		result.Reason = describeDoubts(result.doubts)
	}
	result.judge()
	return result, nil
}

func describeDoubts(doubts []lift.Doubt) string {
	var conditions, words []string
	for _, doubt := range doubts {
		conditions, words = append(conditions, doubt.Condition()), append(words, string(doubt))
	}
	return fmt.Sprintf("the programs agree unless %s; if that is not so, say %s",
		strings.Join(conditions, ", or "), option.Ignore.With(strings.Join(words, ",")))
}
