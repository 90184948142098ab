package equiv

import (
	"context"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// Example gives what a certificate needs to show that a claim covers some packet, for a search outside this
// package. A claim that covers none gives ErrVacuous.
func Example(ctx context.Context, c *claim.Claim) (*cert.Example, error) {
	return newProblem(ctx, c, sat.New(c.Terms), nil).showInhabited()
}

// Replay runs both sides of a claim, and gives a witness if the claim is false there. It takes the values that
// P4 leaves unspecified as all zeros, and then as all ones.
func Replay(c *claim.Claim, packet []byte, unknowns []Unknown) *Witness {
	p := &problem{claim: c, terms: c.Terms, goals: c.Goals}
	s := &situation.Situation{Packet: packet, Unknowns: unknowns}
	if witness := p.replay(s, p.runners(true)); witness != nil {
		return witness
	}
	firstSite := 0
	for _, a := range c.Automata {
		if len(a.Havocs) == 0 {
			continue
		}
		// A run that does not end has made its choices all the same.
		_, _ = ir.NewRunner(a).Run(ir.World{Packet: packet, Unknown: s.Unknown, Havoc: func(site, step int) uint64 {
			s.Choices = append(s.Choices, situation.Choice{Site: firstSite + site, Step: step, Value: ^uint64(0)})
			return ^uint64(0)
		}})
		firstSite += len(a.Havocs)
	}
	if len(s.Choices) == 0 {
		return nil
	}
	return p.replay(s, p.runners(true))
}
