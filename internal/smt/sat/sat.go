// Package sat is the embedded solver: it turns terms into a circuit and asks gini, a SAT solver in
// pure Go, about it.
package sat

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/go-air/gini/z"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// Solver is an smt.Solver. Its models are mostly zeros, and depend on the query alone.
type Solver struct {
	blaster blaster
	eval    term.Evaluator
}

// New returns a Solver for the terms of one Builder.
func New(*term.Builder) *Solver { return &Solver{} }

// Name gives "gini".
func (s *Solver) Name() string { return "gini" }

// Check decides whether all conditions can hold at once.
func (s *Solver) Check(ctx context.Context, conditions []*term.Term) (smt.Answer, smt.Model, error) {
	found, err := s.search(ctx, conditions, briefModel)
	if errors.Is(err, errNotBrief) {
		var holds bool
		holds, err = decideHard(ctx, conditions)
		if holds {
			// Starting afresh, not resuming, keeps the model independent of the clock.
			found, err = s.search(ctx, conditions, patientModel)
		}
	}
	switch {
	case err != nil:
		return smt.Unknown, nil, err
	case found == nil:
		return smt.Unsat, nil, nil
	}
	model := make(smt.Model, len(s.blaster.symbols))
	for _, symbol := range s.blaster.symbols {
		model[symbol.term] = found.number(symbol.bits)
	}
	s.eval.Symbol = model.Evaluator().Symbol
	s.eval.Reset()
	for _, condition := range conditions {
		if s.eval.Value(condition) == 0 {
			return smt.Unknown, nil, errors.New("internal error: the embedded solver's model does not meet the query")
		}
	}
	return smt.Sat, model, nil
}

// Decide implements smt.Decider.
func (s *Solver) Decide(ctx context.Context, conditions []*term.Term) (smt.Answer, error) {
	found, err := s.search(ctx, conditions, briefAnswer)
	holds := found != nil
	if errors.Is(err, errNotBrief) {
		holds, err = decideHard(ctx, conditions)
	}
	switch {
	case err != nil:
		return smt.Unknown, err
	case holds:
		return smt.Sat, nil
	default:
		return smt.Unsat, nil
	}
}

// aim is what a search is for.
type aim int

const (
	briefAnswer  aim = iota // any values, if gini finds them at once
	briefModel              // sparse values, likewise
	patientModel            // sparse values, however long that takes
)

// search gives values of the gates that meet the conditions, or nil if there are none.
func (s *Solver) search(ctx context.Context, conditions []*term.Term, goal aim) (levels, error) {
	s.blaster.reset()
	var roots []wire
	for _, condition := range conditions {
		if condition.Width != 1 {
			return nil, errors.New("internal error: a condition is wider than one bit")
		}
		bits := s.blaster.blast(ctx, condition)
		if bits == nil {
			return nil, context.Cause(ctx)
		}
		roots = append(roots, bits[0])
	}
	roots, guess := s.split(roots)
	if guess == nil {
		return nil, nil
	}
	// Many queries only fix some bits, and then zeros elsewhere meet them without gini.
	s.blaster.simulate(guess)
	isUnmet := func(root wire) bool { return !guess.of(root) }
	if !slices.ContainsFunc(roots, isUnmet) && len(s.blaster.clashes(guess)) == 0 {
		return guess, nil
	}
	c := newClauses(&s.blaster.circuit, roots, goal == patientModel)
	for _, root := range roots {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		c.require(root)
	}
	found, err := s.blaster.refine(ctx, c, func() []z.Lit { return nil })
	if found == nil || goal == briefAnswer {
		return found, err
	}
	sparse, err := s.blaster.preferZeros(ctx, c, roots)
	if sparse != nil || err != nil {
		return sparse, err
	}
	return found, nil
}

// split breaks conjunctions into their parts. It also gives the inputs that those parts fix, with
// all others zero, or nil if two parts contradict each other outright.
func (s *Solver) split(pending []wire) (parts []wire, guess levels) {
	gates := s.blaster.gates
	guess = make(levels, len(gates))
	seen := make([]bool, 2*len(gates))
	seen[high] = true
	for i := 0; i < len(pending); i++ {
		w := pending[i]
		g := gates[w.gate()]
		switch {
		case seen[w]:
		case seen[w.not()]:
			return nil, nil
		case g.kind == andGate && !w.negated():
			pending = append(pending, g.x, g.y)
		default:
			parts = append(parts, w)
			guess[w.gate()] = !w.negated()
		}
		seen[w] = true
	}
	return parts, guess
}

// refine solves until reads at equal places agree, adding a lemma for each pair that does not.
//
// Each read is a free input at first. That only admits more models, so "none" is final. Stating the
// lemma for all pairs at once would be quadratic, and nearly all are at offsets that plainly differ.
func (b *blaster) refine(ctx context.Context, c *clauses, assumptions func() []z.Lit) (levels, error) {
	spare := b.spareLemmas()
	for {
		holds, err := c.solve(ctx, assumptions())
		if !holds {
			return nil, err
		}
		found := c.levels()
		clashes := b.clashes(found)
		if len(clashes) > max(spare, 0) {
			b.scatter(c, found)
			clashes = b.clashes(found)
		}
		if len(clashes) == 0 {
			return found, nil
		}
		spare -= len(clashes)
		for _, pair := range clashes {
			samePlace := b.equal(pair[0].args, pair[1].args)
			sameValue := b.equal(pair[0].bits, pair[1].bits)
			c.require(samePlace.not(), sameValue)
			if b.onLemma != nil {
				b.onLemma(pair, b.or(samePlace.not(), sameValue))
			}
		}
	}
}

// maxLemmas is how many lemmas a model that is mostly zeros is worth. A parser's reads need a few.
const maxLemmas = 32

// spareLemmas gives maxLemmas, or none if there are more applications than that. Among those, each lemma
// shows gini further words, which it sets to zero, and that calls for the next.
func (b *blaster) spareLemmas() int {
	applications := 0
	for _, read := range b.symbols {
		if read.term.Op == term.OpApply {
			applications++
		}
	}
	if applications > maxLemmas {
		return 0
	}
	return maxLemmas
}

// scatter gives arbitrary values to the inputs that gini has not seen. At zero, they put all reads of a
// function at one place, and parting those by lemmas takes one for each pair.
func (b *blaster) scatter(c *clauses, values levels) {
	for i, g := range b.gates {
		if g.kind == inputGate && (i >= len(c.literals) || c.literals[i] == z.LitNull) {
			values[i] = term.Mix(0, uint64(i))&1 == 1
		}
	}
	b.simulate(values)
}

// clashes gives pairs of reads of the packet or of one function with equal arguments but different values.
func (b *blaster) clashes(values levels) (pairs [][2]symbol) {
	type place struct {
		op         term.Op
		width      int
		name, args string
	}
	first := map[place]symbol{}
	var args []byte
	for _, read := range b.symbols {
		if len(read.args) == 0 {
			continue
		}
		args = args[:0]
		rest := read.args
		for _, arg := range read.term.Args {
			args = append(args, byte(arg.Width))
			args = binary.AppendUvarint(args, values.number(rest[:arg.Width]))
			rest = rest[arg.Width:]
		}
		at := place{read.term.Op, read.term.Width, read.term.Name, string(args)}
		other, found := first[at]
		if !found {
			first[at] = read
		} else if values.number(other.bits) != values.number(read.bits) {
			pairs = append(pairs, [2]symbol{other, read})
		}
	}
	return pairs
}

// zeroingWork bounds the gates times rounds that are spent on making a model sparse, to some tens
// of milliseconds.
const zeroingWork = 1 << 20

// zeroingTicks bounds one round of that, to about as long. That some zeros leave no model can be far
// harder to show than that there is one.
const zeroingTicks = 8

// preferZeros assumes that every input is zero, and frees inputs until the clauses can hold, low
// bits before high ones. It gives nil if that takes too long, or if the premises cannot hold at all.
func (b *blaster) preferZeros(ctx context.Context, c *clauses, roots []wire, premises ...z.Lit) (levels, error) {
	free := make([]bool, len(b.gates))
	for _, root := range roots {
		free[root.gate()] = true
	}
	// zeros are the latest assumptions, and inputs the gate that each is about.
	var zeros []z.Lit
	var inputs []int
	assumptions := func() []z.Lit {
		zeros, inputs = zeros[:0], inputs[:0]
		for _, symbol := range b.symbols {
			for _, bit := range slices.Backward(symbol.bits) {
				literal := c.literals[bit.gate()]
				if literal != z.LitNull && !free[bit.gate()] {
					zeros = append(zeros, literal.Not())
					inputs = append(inputs, bit.gate())
				}
			}
		}
		return slices.Concat(premises, zeros)
	}
	c.ticks = zeroingTicks
	for work := 0; work < 2*zeroingWork; work += len(b.gates) {
		found, err := b.refine(ctx, c, assumptions)
		if errors.Is(err, errNotBrief) {
			break
		}
		if found != nil || err != nil {
			return found, err
		}
		blamed := make([]bool, c.gini.MaxVar()+1)
		for _, literal := range c.gini.Why(nil) {
			blamed[literal.Var()] = true
		}
		if !slices.ContainsFunc(zeros, func(zero z.Lit) bool { return blamed[zero.Var()] }) {
			break
		}
		// Freeing one blamed input a round gives the sparsest model. Once half the work is spent, all go.
		for i, zero := range slices.Backward(zeros) {
			if !blamed[zero.Var()] {
				continue
			}
			free[inputs[i]] = true
			if work < zeroingWork {
				break
			}
		}
	}
	return nil, nil
}
