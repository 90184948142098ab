package blast

import (
	"context"
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
)

// Blaster gives the terms of one Builder their words in a Formula.
//
// The invariant is that, whatever the symbols are, some values of the inputs give each word the value of its
// term. So what cannot hold of the words cannot hold of the terms.
type Blaster struct {
	*Formula
	isOpen  func(*term.Term) bool
	words   map[*term.Term]Word
	symbols []*term.Term
}

// New returns a Blaster that computes the operations that isOpen. The others get free bits, as symbols do.
func New(isOpen func(*term.Term) bool) *Blaster {
	return &Blaster{Formula: NewFormula(), isOpen: isOpen, words: map[*term.Term]Word{}}
}

// Word gives the bits of t.
func (b *Blaster) Word(t *term.Term) Word {
	bits, found := b.words[t]
	if found {
		return bits
	}
	if IsWiring(t) || !t.IsSymbol() && b.isOpen(t) {
		args := make([]Word, len(t.Args))
		for i, arg := range t.Args {
			args[i] = b.Word(arg)
		}
		bits = b.Operation(t, args)
	} else {
		for range term.BitsFor(t.Max()) {
			bits = append(bits, b.Input())
		}
		bits = bits.Resize(t.Width)
	}
	if t.IsSymbol() {
		b.symbols = append(b.symbols, t)
	}
	b.words[t] = bits
	return bits
}

// Solver is an smt.Solver that blasts all of a query, and does nothing to make it easier.
type Solver struct{}

// Name gives "gini".
func (Solver) Name() string { return "gini" }

// Check implements smt.Solver. Each read of the packet or of a function is free at first. Two that a solution
// puts at one place with different values get a clause against that, and gini is asked again.
func (Solver) Check(ctx context.Context, conditions []*term.Term) (smt.Answer, smt.Model, error) {
	b := New(func(*term.Term) bool { return ctx.Err() == nil })
	for _, condition := range conditions {
		b.Require(b.Word(condition)[0])
	}
	for {
		canHold, err := b.CanHold(ctx)
		if err != nil {
			return smt.Unknown, nil, err
		}
		if !canHold {
			return smt.Unsat, nil, nil
		}
		model, clashes := b.model(conditions)
		if len(clashes) == 0 {
			return smt.Sat, model, nil
		}
		for _, pair := range clashes {
			clause := []Wire{b.Equal(b.Word(pair[0]), b.Word(pair[1]))}
			for i, arg := range pair[0].Args {
				clause = append(clause, b.Equal(b.Word(arg), b.Word(pair[1].Args[i])).Not())
			}
			b.Require(clause...)
		}
	}
}

// model reads the latest solution, and gives the pairs of reads that disagree in it. A read that has no word
// yet counts as zero.
func (b *Blaster) model(conditions []*term.Term) (model smt.Model, clashes [][2]*term.Term) {
	model = smt.Model{}
	for _, symbol := range b.symbols {
		model[symbol] = b.number(b.words[symbol])
	}
	eval := model.Evaluator()
	first := map[string]*term.Term{}
	term.Walk(func(read *term.Term) bool {
		if !read.IsSymbol() || len(read.Args) == 0 {
			return true
		}
		place := fmt.Sprintf("%d %d %q", read.Op, read.Width, read.Name)
		for _, arg := range read.Args {
			place += fmt.Sprintf(" %d:%d", arg.Width, eval.Value(arg))
		}
		if first[place] == nil {
			first[place] = read
		} else if model[first[place]] != model[read] {
			clashes = append(clashes, [2]*term.Term{first[place], read})
		}
		return true
	}, conditions...)
	return model, clashes
}
