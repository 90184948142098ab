package audit

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// rooms are how many instructions of other programs each round follows tail calls into. The first holds those that
// only report a drop, and the second two large parts of a data plane.
var rooms = []int{1 << 9, 1 << 12, math.MaxInt}

// task is the audit of one program, in rounds that follow its tail calls ever further.
type task struct {
	*Program
	input   *claim.Input
	options Options
	size    int

	round int
	// hunted is the round's auditor, from its hunt until its proofs.
	hunted *auditor
}

// advance takes the next step: a large program's hunt, or a round's proofs.
func (t *task) advance(ctx context.Context) (isDone bool, err error) {
	a := t.hunted
	if a == nil {
		a, err = await(ctx, func() (*auditor, error) { return newAuditor(ctx, t.input, t.Name, rooms[t.round], t.options) })
		if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
			t.giveUp(err)
			return true, nil
		}
		if err != nil {
			return true, err
		}
		t.addNotes(a.notes())
		if !isSmall(a.plain.Automaton) {
			t.hunted = a
			// Most holes are in the verdict, and the other questions must first read the program again.
			inVerdict := func(kind holes.Kind) bool { return !kind.Sends() }
			return false, cmp.Or(t.askOpen(ctx, inVerdict, a.hunt), t.askOpen(ctx, holes.Kind.Sends, a.hunt))
		}
	}
	t.round, t.hunted = t.round+1, nil
	err = t.askOpen(ctx, func(holes.Kind) bool { return true }, a.answer)
	mayGoFurther := a.plain.Code != nil && a.plain.Code.Program.IsPartial
	return !mayGoFurther || !slices.ContainsFunc(t.Answers, (*Answer).isOpen), err
}

func (a *Answer) isOpen() bool { return a.Outcome == cert.Undecided }

func (p *Program) giveUp(reason error) {
	for _, answer := range p.Answers {
		if answer.isOpen() {
			answer.Reason = reason.Error()
		}
	}
}

func (p *Program) addNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(p.Notes, note) {
			p.Notes = append(p.Notes, note)
		}
	}
}

// askOpen asks the open questions side by side, so that a hard one does not use up the time of the others.
func (p *Program) askOpen(
	ctx context.Context, isDue func(holes.Kind) bool, ask func(holes.Kind) (*Answer, error),
) error {
	var group sync.WaitGroup
	failures := make([]error, len(p.Answers))
	for i, earlier := range p.Answers {
		if !earlier.isOpen() || !isDue(earlier.Kind) {
			continue
		}
		group.Go(func() {
			answer, err := await(ctx, func() (*Answer, error) { return ask(earlier.Kind) })
			_, isLimit := errors.AsType[*diag.LimitError](err)
			switch {
			case isLimit:
				earlier.Reason = err.Error()
			case err != nil:
				failures[i] = err
			default:
				p.Answers[i] = answer
			}
		})
	}
	group.Wait()
	return cmp.Or(failures...)
}

// await gives up on work soon after ctx is done, with a *diag.LimitError. The work then ends on its own.
func await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	if ctx.Err() != nil {
		var none T
		return none, &diag.LimitError{Message: context.Cause(ctx).Error()}
	}
	return watchdog.Run(ctx, watchdog.Limits{}, func() {}, func(context.Context) (T, error) { return work() })
}
