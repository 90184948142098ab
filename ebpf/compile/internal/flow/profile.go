package flow

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Sample is a frame, with the share of all traffic that it stands for.
type Sample struct {
	Frame []byte
	Share float64
}

// unseenShare is spread over all paths, to rank those that no sample takes. It is small enough
// not to outweigh a kind of traffic that the samples do show.
const unseenShare = 0.01

// Weigh sets the weight of each block from the samples.
func (p *Program) Weigh() {
	arriving := make([]float64, len(p.Regions))
	arriving[0] = unseenShare
	var spread func(*Block, float64)
	spread = func(b *Block, weight float64) {
		b.Weight = weight
		switch {
		case b.rejects():
			b.Weight = 0
		case b.Exit == Jump:
			arriving[b.Target.Index] += weight
		case b.Exit == Fork:
			for i, share := range guessShares(b.Cases) {
				spread(b.Cases[i].Body, weight*share)
			}
		}
	}
	for _, r := range p.Regions {
		spread(r.Body, arriving[r.Index])
	}
	runner := p.NewRunner()
	for _, sample := range p.Samples {
		trace := runner.Run(sample.Frame)
		if !trace.Accepted && !trace.Steps[len(trace.Steps)-1].Block.rejects() {
			// The last block's requirements turned it away, so it says nothing of what that block is worth.
			trace.Steps = trace.Steps[:len(trace.Steps)-1]
		}
		for _, step := range trace.Steps {
			step.Block.Weight += sample.Share
		}
	}
}

// acceptedWeight is the weight of all accepts.
func (p *Program) acceptedWeight() (weight float64) {
	for _, r := range p.Regions {
		r.Body.Walk(func(b *Block) {
			if b.Exit == Accept {
				weight += b.Weight
			}
		})
	}
	return weight
}

// defaultShare is the guess for a last case that takes all values but the few that the others name.
const defaultShare = 0.7

// guessShares divides among some cases the packets that no sample stands for. Rejects get none.
func guessShares(cases []Case) []float64 {
	shares, count := make([]float64, len(cases)), 0.0
	for i, c := range cases {
		switch {
		case c.Body.Seldom:
			shares[i] = 1 - usualShare
		case !c.Body.rejects():
			shares[i] = 1
		}
		count += shares[i]
	}
	last := len(cases) - 1
	isBroad := func(c Case) bool { return !c.Body.rejects() && (IsTangled(c.Guard) || !isNarrow(c.Guard)) }
	if shares[last] == 1 && count > 1 && !slices.ContainsFunc(cases[:last], isBroad) {
		shares[last] = (count - 1) * defaultShare / (1 - defaultShare)
		count += shares[last] - 1
	}
	for i := range shares {
		shares[i] /= max(count, 1)
	}
	return shares
}

// isNarrow reports whether a guard names values of a whole byte or more, as against testing a flag or a range.
func isNarrow(guard *term.Term) bool {
	switch {
	case guard.Op == term.OpEq:
		return guard.Args[0].Width >= 8
	case guard.Op == term.OpAnd:
		return slices.ContainsFunc(guard.Args, isNarrow)
	case guard.Op == term.OpNot && guard.Args[0].Op == term.OpAnd:
		isBroad := func(negated *term.Term) bool { return negated.Op != term.OpNot || !isNarrow(negated.Args[0]) }
		return !slices.ContainsFunc(guard.Args[0].Args, isBroad)
	}
	return false
}

// IsRare reports whether a condition compares two bytes or more with constants, so that other data will hardly
// meet it by chance.
func IsRare(cond *term.Term) bool {
	const rareBits = 16
	bits := 0
	for _, conjunct := range cond.Conjuncts() {
		if conjunct.Op == term.OpEq && conjunct.Args[1].IsConst() && !conjunct.Args[1].IsZero() {
			bits += conjunct.Args[0].Width
		}
	}
	return bits >= rareBits
}

// mispredictionCost is the time that a mispredicted branch takes, counted in predicted tests:
// some fifteen cycles, in each of which a processor can make two.
const mispredictionCost = 30

// OrderCases reorders cases that exclude each other, so that choosing one takes the least time.
func (p *Program) OrderCases() {
	for _, r := range p.Regions {
		r.Body.Walk(func(b *Block) {
			if len(b.Cases) > 2 && len(b.Cases) <= maxCompared {
				p.orderCases(b.Cases)
			}
		})
	}
}

func (p *Program) orderCases(cases []Case) {
	last := len(cases) - 1
	// This is an insertion sort by weight, in which a case passes only those that it excludes.
	for i := 1; i < last; i++ {
		excludes := excluder(p.Terms, cases[i].Guard)
		for j := i; j > 0 && cases[j].Body.Weight > cases[j-1].Body.Weight && excludes(cases[j-1].Guard); j-- {
			cases[j], cases[j-1] = cases[j-1], cases[j]
		}
	}
	// The likeliest first makes the fewest tests, but then every other packet is mispredicted there,
	// and perhaps again among the rest. Tested before the likeliest, it is mispredicted only once.
	excludes := excluder(p.Terms, cases[0].Guard)
	for i := 1; i < last && excludes(cases[i].Guard); i++ {
		before := choiceCost(cases)
		cases[i], cases[i-1] = cases[i-1], cases[i]
		if choiceCost(cases) >= before {
			cases[i], cases[i-1] = cases[i-1], cases[i]
			return
		}
	}
}

// choiceCost is the time that a chain of tests takes, if the processor predicts each to go its likelier way.
func choiceCost(cases []Case) float64 {
	cost := 0.0
	// rest is the weight of the cases after the one in hand.
	rest := cases[len(cases)-1].Body.Weight
	for _, c := range slices.Backward(cases[:len(cases)-1]) {
		cost += mispredictionCost*min(c.Body.Weight, rest) + c.Body.Weight + rest
		rest += c.Body.Weight
	}
	return cost
}
