package deploy

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/parsegate/parsegate/internal/diag"
)

// The timer is the process that runs Guard. While it lives it holds a mark on the device's directory:
// a lock that keeps nobody out, and that the kernel drops however the process ends.

const (
	// guardInterval is how soon a timer notices that it is no longer needed.
	guardInterval = 100 * time.Millisecond
	// guardPatience is how long past its deadline a timer keeps trying to open the deployment.
	guardPatience = time.Minute
	// markWait is ample for a process that is running to call Guard, even on a busy machine.
	markWait = 2 * time.Second

	unconfirmed = "rolled back, for want of confirmation,"
)

func (o *Options) canStartTimers() bool {
	return o.StartGuard != nil || o.StartGuardOf != nil || o.DryRun
}

func (p *plan) startTimer() (err error) {
	if !p.needsTimer {
		return nil
	}
	if start := p.transaction.StartGuardOf; start != nil {
		err = start(Target{Device: p.Device, StateDir: p.StateDir})
	} else {
		err = p.transaction.StartGuard()
	}
	if err != nil {
		return diag.Machinef("cannot start the process that would roll back: %w", err)
	}
	// Without this wait, a status that follows at once could find no timer.
	for limit := time.Now().Add(markWait); !isMarked(p.store.dir) && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	step("guarded")
	return nil
}

func (s *session) timerDied() bool { return s.awaitsConfirmation() && !isMarked(s.store.dir) }

func (s *session) deadTimerProblem() string {
	if s.listsOnTrial() {
		return fmt.Sprintf("the timer has ended, so nothing will roll back the unconfirmed list on %s; "+
			"confirm it, or run: %s", s.Device, s.Command("rollback"))
	}
	return fmt.Sprintf("the timer has ended, so nothing will roll back the unconfirmed parser on %s; "+
		"confirm it, deploy it again for a new timer, or run: %s", s.Device, s.Command("rollback"))
}

// Guard waits until the parser is confirmed or replaced, or else rolls it back at its deadline. If
// that fails it takes the parser off, which may be what keeps the operator out, and erases nothing.
func (t Target) Guard(ctx context.Context, recheck Recheck) (*Change, error) {
	t, err := t.ready("roll back", loading)
	if err != nil {
		return nil, err
	}
	// From here on the deployment counts, whatever becomes of the device's name.
	at, err := t.locate()
	if err != nil {
		return nil, err
	}
	w := &watch{recheck: recheck}
	defer w.unmark()
	for {
		w.renewMark(at.store.dir)
		s, err := t.openAt(at, changing)
		if err == nil {
			change, err := w.look(s)
			s.close()
			if change != nil || err != nil {
				return change, err
			}
		} else if w.due.IsZero() || time.Since(w.due) > guardPatience {
			return nil, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(guardInterval):
		}
	}
}

// watch is the work of Guard.
type watch struct {
	recheck Recheck
	mark    *os.File
	// deadline is the one that is watched. due is the same on the monotonic clock, which counts
	// whatever happens to the time of day.
	deadline, due time.Time
}

// renewMark leaves no gap, and follows a directory that was removed and made again.
func (w *watch) renewMark(dir string) {
	fresh, err := markDirectory(dir)
	if err == nil {
		w.unmark()
		w.mark = fresh
	}
}

func (w *watch) unmark() { _ = w.mark.Close() }

// look gives neither a change nor an error while it is too early.
func (w *watch) look(s *session) (*Change, error) {
	if w.due.IsZero() {
		w.deadline, w.due = s.Deadline, time.Now().Add(time.Until(s.Deadline))
	}
	switch {
	case !s.awaitsConfirmation() || !s.Deadline.Equal(w.deadline):
		w.unmark()
		return &Change{Device: s.Device, Action: Nothing}, nil
	case time.Now().Before(w.due):
		return nil, nil
	}
	change, err := only(rollingBack(w.recheck, unconfirmed).runOn([]*session{s}))
	if err != nil && (len(s.History) > 0 || s.listsOnTrial()) {
		return s.withdraw(err)
	}
	return change, err
}

// withdraw takes off an unconfirmed parser whose rollback failed. The confirmed one becomes current
// without being attached, so that Status says what happened and Restore tries again.
func (s *session) withdraw(failure error) (*Change, error) {
	if err := s.takeOff(); err != nil {
		return nil, errors.Join(failure, err)
	}
	why := "the rollback failed: " + failure.Error()
	change := &Change{Device: s.Device, Action: Detach, From: s.Current, Warnings: []string{"detached, because " + why}}
	if s.listsOnTrial() {
		s.Lists, s.Deadline, s.Cause = s.confirmedLists(), time.Time{}, "taken off with an unconfirmed list, because "+why
	} else {
		s.setting = s.earlier(fmt.Sprintf("the unconfirmed %s was taken off, because %s", s.Current, why))
	}
	if err := s.save(); err != nil {
		change.Warnings = append(change.Warnings, err.Error())
	}
	return change, nil
}
