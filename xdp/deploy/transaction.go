package deploy

import (
	"errors"
	"os"
	"slices"

	"github.com/cilium/ebpf"
)

// transaction carries out the plans for a group of devices.
type transaction struct {
	Options
	plans  []*plan
	shared sharedMaps
}

func (t *transaction) add(s *session) *plan {
	change := &Change{Device: s.Device, Action: Nothing, From: s.Current, To: s.Current, Deadline: s.Deadline}
	p := &plan{session: s, transaction: t, change: change, next: s.setting}
	t.plans = append(t.plans, p)
	return p
}

func (t *transaction) close() {
	for _, p := range t.plans {
		p.programs.close()
		p.closeLists()
	}
	t.shared.close()
}

// commit first does all that can be undone, for every device. Only then does it finish with any.
func (t *transaction) commit() error {
	var undo undoLog
	defer undo.close()
	if err := t.makeChanges(&undo); err != nil {
		return errors.Join(err, undo.run())
	}
	var failures error
	for _, p := range t.plans {
		failures = errors.Join(failures, p.finish())
	}
	return failures
}

// undoLog lists how to take back each step so far.
type undoLog struct {
	steps []func() error
	// programs are held so that a swap does not free them.
	programs []*ebpf.Program
}

func (u *undoLog) add(step func() error) { u.steps = append(u.steps, step) }

func (u *undoLog) run() (err error) {
	for _, step := range slices.Backward(u.steps) {
		err = errors.Join(err, step())
	}
	return err
}

func (u *undoLog) close() {
	for _, program := range u.programs {
		_ = program.Close()
	}
}

func (t *transaction) makeChanges(undo *undoLog) error {
	for _, p := range t.plans {
		if err := p.stage(undo); err != nil {
			return err
		}
	}
	if err := t.shared.pin(undo); err != nil {
		return err
	}
	for _, p := range t.plans {
		if err := p.startTimer(); err != nil {
			return err
		}
	}
	// A driver is far likelier to refuse an attach than a swap, so in that case no swap has been made.
	for _, action := range []Action{Attach, Swap} {
		for _, p := range t.plans {
			if p.change.Action != action {
				continue
			}
			if err := p.switchOver(undo); err != nil {
				return err
			}
			step("switched")
		}
	}
	for _, p := range t.plans {
		if err := p.switchLists(undo); err != nil {
			return err
		}
		if p.programs == nil {
			continue
		}
		if err := p.programs.heir.catchUp(); err != nil {
			return err
		}
	}
	step("caught up")
	return nil
}

// stage does all but put the new program in the link.
func (p *plan) stage(undo *undoLog) error {
	if p.listSwaps != nil {
		return p.stageLists(undo)
	}
	if p.programs == nil {
		return p.stageRewrite(undo)
	}
	maps := p.mapsDir(p.programs.parser.id)
	undo.add(func() error { return p.unstage(maps) })
	if err := p.makePinsDir(); err != nil {
		return err
	}
	staged := p.state
	staged.Staged = new(p.next)
	staged.Staged.Companions = p.transaction.companionsOf(p)
	write := p.saveStaged
	if p.wayBack {
		write = p.writeMirror
	}
	if err := write(staged); err != nil {
		return err
	}
	step("staged")
	if !p.wayBack {
		if err := p.store.put(p.next.Current, p.contents); err != nil {
			return err
		}
	}
	step("stored")
	if err := p.programs.pin(maps); err != nil {
		return err
	}
	step("pinned")
	return nil
}

// unstage leaves a device as it was before stage. What it fails to tidy up does no harm, because a
// staged change that the link does not hold counts for nothing.
func (p *plan) unstage(maps string) error {
	if p.held != 0 && p.mapsDir(p.held) == maps {
		return nil // the switch could not be undone, and the staged change says so
	}
	_ = os.RemoveAll(maps)
	switch {
	case p.wayBack:
		_ = p.writeMirror(p.state)
	case p.Current != nil || p.damage == nil:
		_ = p.settle()
	}
	return nil
}

// stageRewrite changes the state of a device whose parser stays.
func (p *plan) stageRewrite(undo *undoLog) error {
	if !p.rewrite {
		return nil
	}
	before := p.setting
	p.setting = p.next
	err := p.settle()
	if err != nil && p.change.Action == Nothing && p.damage == nil {
		p.warn("the state could not be brought up to date: " + err.Error())
		return nil
	}
	undo.add(func() error {
		p.setting = before
		if saveErr := p.save(); err == nil {
			return saveErr
		}
		return nil // the file never changed, and the mirror is written first
	})
	return err
}

// finish does what cannot be undone.
func (p *plan) finish() error {
	if p.erases {
		return p.erase()
	}
	if p.programs == nil {
		p.finishLists()
		return nil
	}
	p.setting = p.next
	// The change is made, and its staged form tells whoever reads it so. Nothing may fail it now.
	if err := errors.Join(p.programs.heir.finish(), p.settle()); err != nil {
		p.warn("the parser is attached, but: " + err.Error())
	}
	return nil
}

// settle writes down what is true, and removes all that it does not need.
func (s *session) settle() error {
	if s.Current == nil {
		return s.erase()
	}
	mapsErr := s.finishHandover()
	saveErr := s.save()
	step("recorded")
	if saveErr != nil {
		// A boot would still need what the file names.
		return errors.Join(mapsErr, saveErr, s.sweepPins())
	}
	sweepErr := s.store.sweep(s.setting)
	if data, err := s.encode(); err == nil && s.needsSpare() {
		_ = s.store.reserve(len(data)) // the disk may be full, and the mirror stands in
	}
	return errors.Join(mapsErr, sweepErr, s.sweepPins())
}
