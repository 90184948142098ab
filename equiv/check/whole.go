package check

import (
	"bytes"
	"context"
	"fmt"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/xdp"
)

// Program is the result for one pair of programs of two objects.
type Program struct {
	// Names are the program's on each side.
	Names [2]string
	*Result
	// Refusal, if set, says why the kernel's verifier refuses the right program, having accepted the left.
	Refusal string
}

// decideWhole decides each pair of programs, and gives the whole the worst of their outcomes.
func decideWhole(ctx context.Context, statement *claim.Statement, options Options) (*Result, error) {
	whole := statement.Whole()
	var programs []Program
	for _, part := range whole.Parts {
		decided, err := decidePart(ctx, part, options)
		if err != nil {
			return nil, err
		}
		programs = append(programs, Program{Names: part.Programs, Result: decided})
	}
	// The wording of the claim takes every part, lifted.
	result := &Result{Result: &equiv.Result{}, Statement: statement}
	if ctx.Err() == nil {
		result = newResult(statement, result.Result)
	}
	result.Programs = programs
	for _, difference := range whole.Differences {
		result.Objections = append(result.Objections, difference.String())
	}
	result.askVerifier(ctx)
	result.takeWorstProgram()
	if result.Reason == "" && len(whole.Gaps) > 0 && !result.Refuted() {
		result.Reason = whole.Gaps[0]
	}
	result.joinProofs()
	result.judge()
	return result, nil
}

func decidePart(ctx context.Context, part claim.Part, options Options) (*Result, error) {
	if ctx.Err() == nil {
		// Lifting has a limit of its own, but no deadline. To wait for it would cost the differences found so far.
		stated := make(chan struct{})
		go func() {
			defer close(stated)
			// State repeats a panic, as it does its results.
			defer func() { _ = recover() }()
			_, _ = part.State()
		}()
		select {
		case <-stated:
		case <-ctx.Done():
		}
	}
	if cause := context.Cause(ctx); cause != nil {
		return &Result{Result: &equiv.Result{Reason: cause.Error()}}, nil
	}
	statement, err := part.State()
	if err != nil {
		return LimitAsResult(err)
	}
	return Decide(ctx, statement, options)
}

// askVerifier loads the programs. A kernel that refuses both, or cannot be asked, says nothing of the change.
func (r *Result) askVerifier(ctx context.Context) {
	left, right := r.Statement.Input(claim.Left), r.Statement.Input(claim.Right)
	if bytes.Equal(left.Object(), right.Object()) {
		return
	}
	for i, program := range r.Programs {
		if ctx.Err() != nil {
			return
		}
		answer, cause := xdp.Admit(right.Object(), program.Names[claim.Right])
		if answer != xdp.Refused {
			continue
		}
		if before, _ := xdp.Admit(left.Object(), program.Names[claim.Left]); before == xdp.Accepted {
			r.Programs[i].Refusal = cause.Error()
			r.Objections = append(r.Objections, fmt.Sprintf("the kernel loads %s of %s, but not of %s: %v",
				program.Names[claim.Right], left.Name(), right.Name(), cause))
		}
	}
}

// takeWorstProgram gives the whole the witnesses of the first program that fails, or else the reason of the
// first that is undecided, and the work of all.
func (r *Result) takeWorstProgram() {
	if len(r.Programs) == 0 {
		return
	}
	badness := map[cert.Outcome]int{cert.Holds: 0, cert.Undecided: 1, cert.Fails: 2}
	worst := r.Programs[0]
	var work equiv.Stats
	for _, program := range r.Programs {
		if badness[program.Outcome] > badness[worst.Outcome] {
			worst = program
		}
		work.States += program.Stats.States
		work.Steps += program.Stats.Steps
		work.SolverCalls += program.Stats.SolverCalls
	}
	*r.Result = *worst.Result.Result
	r.Stats, r.Replays, r.Environments, r.Evidence = work, worst.Replays, worst.Environments, worst.Evidence
	if len(r.Programs) > 1 && r.Reason != "" {
		r.Reason = worst.Names[claim.Right] + ": " + r.Reason
	}
}

func (r *Result) joinProofs() {
	var proofs []*cert.Proof
	var certificates []*cert.Certificate
	for _, program := range r.Programs {
		proofs, certificates = append(proofs, program.Proof), append(certificates, program.Certificate)
	}
	r.Proof = cert.Join(r.Statement, proofs)
	if r.Proof != nil {
		r.Certificate = cert.Bundle(certificates)
	}
}
