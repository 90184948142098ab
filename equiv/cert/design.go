package cert

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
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

// boundDigests gives those of a claim's digests that a certificate must have. An early one of a design has none of
// its includes. That is sound, since every obligation is about the files as they are now.
func boundDigests(c *claim.Claim, certificate *Certificate) [2][]string {
	digests := Digests(c)
	if design := c.Design; design != nil && len(certificate.Inputs[design.Side]) == design.Named {
		digests[design.Side] = digests[design.Side][:design.Named]
	}
	return digests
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
	var queries []query
	collect := func(conditions []*term.Term, otherwise string) error {
		if err := context.Cause(a.ctx); err != nil {
			return undecided(err)
		}
		queries = append(queries, query{conditions: conditions, otherwise: failure{what: otherwise}})
		return nil
	}
	err = clocked.Walk(c, certificate.Design, table, resolveNames(c, names), collect)
	if misfit, isMisfit := errors.AsType[*clocked.MisfitError](err); isMisfit {
		return refuse("it does not fit this design: %v", misfit)
	}
	if err != nil {
		return err
	}
	if a.Solver == Embedded && a.Record == nil {
		return a.blastAll(queries)
	}
	for _, q := range queries {
		a.add(q.conditions, q.otherwise)
	}
	return nil
}

// query is an obligation. Until a solver has answered it, its answer is smt.Unknown.
type query struct {
	conditions []*term.Term
	otherwise  failure
	answer     smt.Answer
	err        error
}

// blastAll settles obligations on all cores. A pipeline has hundreds, and the bit-blaster only reads their terms.
func (a *agenda) blastAll(queries []query) error {
	var taken atomic.Int64
	var hasFailed atomic.Bool
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for !hasFailed.Load() {
				index := int(taken.Add(1)) - 1
				if index >= len(queries) {
					return
				}
				q := &queries[index]
				q.answer, _, q.err = blast.Solver{}.Check(a.ctx, q.conditions)
				if q.answer != smt.Unsat {
					hasFailed.Store(true)
				}
			}
		})
	}
	workers.Wait()
	// They were taken in order, so the first that is not met comes before any that was left out.
	for _, q := range queries {
		switch q.answer {
		case smt.Unsat:
			a.tally.BySolver++
		case smt.Sat:
			return q.otherwise.refusal()
		default:
			return undecided(q.err)
		}
	}
	return nil
}
