// Package audit looks for holes in a program that has no spec. equiv/claim/holes states its questions and
// equiv decides them. This package chooses what to ask next, and turns packets into findings. It is not
// trusted: "clear" comes from holes.Subject.Judge alone.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// Options say what to ask and how. The zero value asks every question.
type Options struct {
	// Allow lists the questions whose answers do not count towards the outcome.
	Allow []holes.Kind
	// MaxFrame is the longest frame covered. The default is 9216 bytes, and the least 1514.
	MaxFrame int
	// Patience, if set, is the time from the start after which questions are given up, once there is a finding
	// that counts. The outcome is then settled.
	Patience time.Duration
	// Solver re-checks the certificates.
	Solver cert.Solver
	// Progress, if set, is called often with the work done so far, from several goroutines.
	Progress func(equiv.Stats)
}

// Result has the answers about each program of an object, or about a spec.
type Result struct {
	Name     string
	Programs []*Program
}

// Program is the audit of one.
type Program struct {
	// Name is empty for a spec.
	Name string
	// Answers are in the order of holes.Kinds.
	Answers []*Answer
	// Notes give what the answers take for granted.
	Notes []string
	// Subject is nil if a limit was reached before the program was read.
	Subject *holes.Subject
}

// Answer is that to one question. Its Outcome is Holds if the question is clear, and Fails if there is a Finding.
type Answer struct {
	Kind    holes.Kind
	Outcome cert.Outcome
	Allowed bool
	// Reason is why it is undecided.
	Reason   string
	Finding  *Finding
	Evidence holes.Evidence
}

// Worst gives, of the answers that count, the first finding or else the first that is undecided. It is nil if
// all are clear.
func (r *Result) Worst() (worst *Answer) {
	for _, program := range r.Programs {
		for _, answer := range program.Answers {
			switch {
			case answer.Allowed, answer.Outcome == cert.Holds:
			case answer.Outcome == cert.Fails:
				return answer
			case worst == nil:
				worst = answer
			}
		}
	}
	return worst
}

// Ask asks every question of every program. Once ctx is done, those that are left are undecided.
func Ask(ctx context.Context, input *claim.Input, options Options) (*Result, error) {
	if err := options.Solver.Available(); err != nil {
		return nil, err
	}
	if err := input.NeedSpecOrObject(); err != nil {
		return nil, err
	}
	result := &Result{Name: input.Name()}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	deadline := time.Now().Add(options.Patience)
	found := sync.OnceFunc(func() {
		if options.Patience > 0 {
			cause := fmt.Errorf("it was given up after %v, as there is a finding; allow it more with %s",
				options.Patience, option.Timeout)
			time.AfterFunc(time.Until(deadline), func() { stop(cause) })
		}
	})
	for _, name := range input.PacketPrograms() {
		program, err := auditProgram(ctx, input, name, options, found)
		if err != nil {
			return nil, err
		}
		result.Programs = append(result.Programs, program)
	}
	return result, nil
}

// Unanswered gives a program's answers if none could be looked for.
func Unanswered(name string, reason error, options Options) *Program {
	program := &Program{Name: name}
	for _, kind := range holes.Kinds() {
		answer := &Answer{Kind: kind, Allowed: slices.Contains(options.Allow, kind), Reason: reason.Error()}
		program.Answers = append(program.Answers, answer)
	}
	return program
}

// auditProgram calls found for each finding that counts, as soon as there is one.
func auditProgram(
	ctx context.Context, input *claim.Input, name string, options Options, found func(),
) (*Program, error) {
	if ctx.Err() != nil {
		return Unanswered(name, context.Cause(ctx), options), nil
	}
	a, err := newAuditor(ctx, input, name, options)
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		return Unanswered(name, err, options), nil
	}
	if err != nil {
		return nil, err
	}
	type reply struct {
		index  int
		answer *Answer
		err    error
	}
	// The questions run side by side, so that a hard one does not use up the time of the others.
	kinds := holes.Kinds()
	replies := make(chan reply, len(kinds))
	for i, kind := range kinds {
		go func() {
			r := reply{index: i}
			defer func() { replies <- r }()
			defer recoverInto(&r.err)
			r.answer, r.err = a.answer(kind)
		}()
	}
	late := make(chan struct{})
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, func() { close(late) }) })()
	answers, failures := make([]*Answer, len(kinds)), make([]error, len(kinds))
	for range kinds {
		select {
		case r := <-replies:
			answers[r.index], failures[r.index] = r.answer, r.err
			if r.err == nil && r.answer.Finding != nil && !r.answer.Allowed {
				found()
			}
		case <-late:
		}
	}
	for i := range answers {
		if answers[i] == nil && failures[i] == nil {
			answers[i] = Unanswered(name, context.Cause(ctx), options).Answers[i]
		}
	}
	return &Program{Name: name, Subject: a.subject, Notes: a.notes(), Answers: answers}, cmp.Or(failures...)
}

// grace is how long a question has to say how far it got. It may be in a step that cannot be stopped, such as the
// kernel's verifier, and then ends on its own.
const grace = 500 * time.Millisecond

// recoverInto must be deferred. Nothing else would catch a goroutine's panic.
func recoverInto(err *error) {
	if cause := recover(); cause != nil {
		*err = watchdog.InternalError(cause)
	}
}

func (a *auditor) notes() []string {
	notes := []string{fmt.Sprintf("frames are Ethernet, of up to %d bytes", a.subject.MaxFrame())}
	if a.plain.Code != nil {
		notes = append(notes, a.plain.Code.Assumptions...)
	}
	return notes
}
