// Package saturate searches a pushdown system for a run, or for an invariant that shows that there is
// none, by saturating P-automata. It is not trusted: equiv/reach/pushdown checks both.
package saturate

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate/equiv/reach/pushdown"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Engine is a way to saturate. All give the same answers and least weights.
type Engine int

const (
	Dual Engine = iota // both of the others in turns, until they meet or one ends
	Pre                // pre*: backwards from the final set
	Post               // post*: forwards from the initial set
)

// Engines lists them all.
var Engines = []Engine{Dual, Pre, Post}

var engineNames = []string{"dual", "pre", "post"}

func (e Engine) String() string { return engineNames[e] }

// MarshalText gives the engine's name.
func (e Engine) MarshalText() ([]byte, error) { return []byte(e.String()), nil }

// UnmarshalText reads an engine's name.
func (e *Engine) UnmarshalText(name []byte) error {
	return option.Choose(e, engineNames, name)
}

// Solution is a checked answer. It has a Witness or a Proof.
type Solution struct {
	// Witness is the shortest run of least weight.
	Witness *pushdown.Witness
	Proof   *pushdown.Proof
	// With a Proof, Saturated is Pre or Post, and Edges counts the automaton that is its invariant.
	Saturated Engine
	Edges     int
}

// Solve searches a copy of a question's instance, and has the question check what it finds.
func Solve(ctx context.Context, question *pushdown.Question, engine Engine) (*Solution, error) {
	run, invariant, err := Search(ctx, question.Instance(), engine)
	if err != nil {
		return nil, err
	}
	if run != nil {
		if err := question.Replay(run); err != nil {
			return nil, Refused(err)
		}
		return &Solution{Witness: run}, nil
	}
	proof, err := question.Verify(invariant)
	if err != nil {
		return nil, Refused(err)
	}
	solution := &Solution{Proof: proof, Saturated: Pre, Edges: invariant.Size()}
	if invariant.Forward {
		solution.Saturated = Post
	}
	return solution, nil
}

// Search gives the shortest run of least weight, or else an invariant. Neither is checked yet.
func Search(ctx context.Context, in *pushdown.Instance, engine Engine) (*pushdown.Witness, *pushdown.Invariant, error) {
	var indexes []*ruleIndex
	if engine != Post {
		indexes = append(indexes, indexRules(in, backward))
	}
	if engine != Pre {
		indexes = append(indexes, indexRules(in, forward))
	}
	closed, err := decide(ctx, in, indexes)
	if err != nil {
		return nil, nil, err
	}
	if closed != nil {
		return nil, closed.invariant(), nil
	}
	run, err := minimise(ctx, in, indexes)
	return run, nil, err
}

func (s *saturation) invariant() *pushdown.Invariant {
	edges := make(map[pushdown.Head]states, len(s.rows))
	v := &pushdown.Invariant{Forward: s.direction == forward, Edges: edges, Image: s.image}
	for h, r := range s.rows {
		switch {
		case len(r.targets) == 0 || h.label == noLabel:
		case h.label == endLabel:
			v.Accepting.Add(h.state)
		default:
			edges[pushdown.Head{State: h.state, Label: h.label}] = r.targets
		}
	}
	return v
}

func stopped(ctx context.Context) error { return diag.Limitf(diag.Pos{}, "%v", context.Cause(ctx)) }

// Refused turns the refusal of an answer into a *diag.LimitError. It passes on nil, and a limit.
func Refused(err error) error {
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit || err == nil {
		return err
	}
	return diag.Limitf(diag.Pos{}, "the answer failed its re-check, which is a fault in parsegate: %v", err)
}
