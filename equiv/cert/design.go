package cert

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Design gives the main file of the design that was proven, or nil.
func (p *Proof) Design() []byte {
	for _, side := range []claim.Side{claim.Right, claim.Left} {
		if p.Statement() != nil && p.statement.Input(side) != nil && p.statement.Input(side).Design() != nil {
			return p.statement.Input(side).Design().Text().Files[0].Data
		}
	}
	return nil
}

// walkDesign is the only walk of a claim about a design, whose automaton says nothing of clocks.
func walkDesign(a *agenda, certificate *Certificate) error {
	c := a.claim
	if certificate.Design == nil || certificate.Version < 2 {
		return refuse("it has no argument about a design")
	}
	table, err := c.Terms.Load(certificate.Terms)
	if err != nil {
		return refuse("%v", err)
	}
	var names [2][]string
	names[c.Design.Side.Other()] = certificate.Registers[c.Design.Side.Other()]
	// These obligations are about gates, where steps on words do not help.
	a.Write = nil
	collect := func(conditions []*term.Term, otherwise string) error {
		if err := context.Cause(a.ctx); err != nil {
			return undecided(err)
		}
		a.add(conditions, failure{what: otherwise})
		return nil
	}
	err = clocked.Walk(c, certificate.Design, table, resolveNames(c, names), collect)
	if misfit, isMisfit := errors.AsType[*clocked.MisfitError](err); isMisfit {
		return refuse("it does not fit this design: %v", misfit)
	}
	return err
}
