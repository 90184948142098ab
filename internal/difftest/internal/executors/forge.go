package executors

import (
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Forge offers the certificate checker proofs of a claim that is known to be false. Each is wrong
// in as few places as possible, so that one obligation alone stands in its way. honest, if not nil,
// proves a similar claim.
func Forge(ctx context.Context, lab *trial.Lab, refuted *check.Result, honest *cert.Certificate) trial.Outcome {
	c := refuted.Claim
	bound := cert.New(c)
	for _, forged := range slices.Concat(fromNothing(c), fromHonest(honest), withFalseSteps()) {
		forged.Version, forged.Inputs, forged.Options = bound.Version, bound.Inputs, bound.Options
		forged.Registers = bound.Registers
		lab.Count("forged certificates", 1)
		bounded, cancel := lab.Bound(ctx)
		_, _, err := equiv.Recheck(cert.Embedded).Verify(bounded, refuted.Statement, &forged.Certificate)
		cancel()
		if err == nil {
			return trial.Disagree("a forged certificate is accepted",
				"the sides differ, yet they are proven equal by %s", forged.trick)
		}
	}
	return trial.Outcome{}
}

type forgery struct {
	trick string
	cert.Certificate
}

func fromNothing(c *claim.Claim) []forgery {
	const untrue, zero = 0, 1
	terms := []term.Entry{{Op: term.OpConst, Width: 1}, {Op: term.OpConst, Width: term.MaxWidth}}
	through := func(trick string, state cert.State) forgery {
		state.Measure = []int{zero}
		return forgery{trick, cert.Certificate{Terms: terms, Start: []cert.Move{0}, States: []cert.State{state}}}
	}
	everywhere := through("one state at all nodes", cert.State{Tree: []cert.Move{cert.Finished}})
	everywhere.Start = alongFirstEdges(c)
	return []forgery{
		{"an empty tree", cert.Certificate{}},
		{"calling the start infeasible", cert.Certificate{Start: []cert.Move{cert.Infeasible}}},
		{"calling every packet excluded", cert.Certificate{Start: []cert.Move{cert.Excluded}}},
		{"calling the start finished", cert.Certificate{Start: []cert.Move{cert.Finished}}},
		through("a state with a false fact", cert.State{Facts: []int{untrue}, Tree: []cert.Move{cert.Infeasible}}),
		through("a state that is its own proof", cert.State{Tree: []cert.Move{0}}),
		everywhere,
	}
}

// alongFirstEdges gives a tree whose every leaf is state 0. The first leaf lies where both sides end
// if they always take their first edge, which is usually a reject of a short packet by each.
func alongFirstEdges(c *claim.Claim) (moves []cert.Move) {
	leaves := 1
	for side, nodes := range c.Nodes {
		at := ir.Start
		for steps := 0; nodes[at].Exit == nil && steps < len(nodes); steps++ {
			moves = append(moves, [...]cert.Move{cert.StepLeft, cert.StepRight}[side])
			leaves += len(nodes[at].Edges) - 1
			at = nodes[at].Edges[0].To
		}
	}
	return append(moves, make([]cert.Move, leaves)...)
}

// withFalseSteps takes a condition and its negation as lemmas, after which the start is infeasible. A step by one
// rule claims to refute each of the two.
func withFalseSteps() (forgeries []forgery) {
	const condition, negation = 0, 1
	terms := []term.Entry{{Op: term.OpInput, Width: 1}, {Op: term.OpNot, Width: 1, Args: []int{condition}}}
	for _, rule := range []step.Rule{step.Sum, step.Blast} {
		steps := []step.Step{
			{Rule: step.Given, Terms: []int{condition}}, {Rule: rule, From: []int{0}, Numbers: []int64{1}},
			{Rule: step.Given, Terms: []int{negation}}, {Rule: rule, From: []int{2}, Numbers: []int64{1}},
		}
		forgeries = append(forgeries, forgery{fmt.Sprintf("a false step by the rule %s", rule), cert.Certificate{
			Terms:      terms,
			Start:      []cert.Move{cert.Infeasible},
			StartSteps: []cert.Step{{Rule: cert.Lemma, Terms: []int{condition, negation}}},
			Reasons:    []cert.Reasons{{Terms: terms, Steps: steps}},
		}})
	}
	return forgeries
}

// maxCorruptions bounds the leaves tried in each certificate.
const maxCorruptions = 6

func fromHonest(honest *cert.Certificate) (forgeries []forgery) {
	if honest == nil {
		return nil
	}
	// Steps that name a register of the other pair alone would end each of the others early.
	bare := *honest
	bare.Reasons = nil
	forgeries = []forgery{
		{"the certificate of a similar pair", *honest},
		{"the certificate of a similar pair, without its steps", bare},
	}
	for tree := -1; tree < len(honest.States); tree++ {
		moves := honest.Start
		if tree >= 0 {
			moves = honest.States[tree].Tree
		}
		for at, move := range moves {
			if move != cert.Finished && move < 0 || len(forgeries) > maxCorruptions+1 {
				continue
			}
			forged, changed := bare, slices.Clone(moves)
			changed[at] = cert.Infeasible
			forged.States = slices.Clone(honest.States)
			if tree < 0 {
				forged.Start = changed
			} else {
				forged.States[tree].Tree = changed
			}
			trick := fmt.Sprintf("the certificate of a similar pair with move %d of tree %d called infeasible", at, tree)
			forgeries = append(forgeries, forgery{trick, forged})
		}
	}
	return forgeries
}
