// Package audit looks for holes in a program that has no spec. equiv/claim/holes states its questions and
// equiv decides them. This package chooses what to ask next, and turns packets into findings. It is not
// trusted: "clear" comes from holes.Subject.Judge alone.
package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// Options say what to ask and how. The zero value asks every question.
type Options struct {
	// Allow lists the questions whose answers do not count towards the outcome.
	Allow []holes.Kind
	// MaxFrame is the longest frame covered. The default is 9216 bytes, and the least 1514.
	MaxFrame int
	// Patience, if set, is the time after which open questions are given up. On a busy machine, they go on until
	// the process has also computed for that long.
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
	// Subject is what Evidence is about. It is nil if a limit was reached before the program was read.
	Subject *holes.Subject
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
	if options.Patience > 0 {
		cause := fmt.Errorf("it was given up after %v; allow it more with %s", options.Patience, option.Timeout)
		var stop context.CancelFunc
		ctx, stop = watchdog.WithPatience(ctx, options.Patience, cause)
		defer stop()
	}
	result := &Result{Name: input.Name()}
	var tasks []*task
	for _, name := range input.PacketPrograms() {
		program := Unanswered(name, errUnasked, options)
		result.Programs = append(result.Programs, program)
		tasks = append(tasks, &task{Program: program, input: input, options: options, size: input.ProgramSize(name)})
	}
	// The programs take turns, the smallest first, so that a hard proof does not use up the time of a quick answer.
	slices.SortStableFunc(tasks, func(x, y *task) int { return x.size - y.size })
	for ; len(tasks) > 0; tasks = tasks[1:] {
		isDone, err := tasks[0].advance(ctx)
		if err != nil {
			return nil, err
		}
		if !isDone {
			tasks = append(tasks, tasks[0])
		}
	}
	return result, nil
}

var errUnasked = errors.New("it was not asked")

// Unanswered gives a program's answers if none could be looked for.
func Unanswered(name string, reason error, options Options) *Program {
	program := &Program{Name: name}
	for _, kind := range holes.Kinds() {
		answer := &Answer{Kind: kind, Allowed: slices.Contains(options.Allow, kind), Reason: reason.Error()}
		program.Answers = append(program.Answers, answer)
	}
	return program
}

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
	if a.headerUsers() != nil {
		notes = append(notes, "the kernel has the network header right behind the Ethernet header, as at ingress")
	}
	return notes
}
