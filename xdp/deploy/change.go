package deploy

import (
	"errors"
	"slices"
	"time"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Apply attaches a proven parser, or swaps it for the one that is there in one step.
// If the same parser is there already, nothing changes. After an error the old one is still attached.
func (t Target) Apply(c Candidate, options Options) (*Change, error) {
	return only(Group{t}.Apply(c, options))
}

// Apply is Target.Apply for all of the devices, or for none.
func (g Group) Apply(c Candidate, options Options) ([]*Change, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if err := options.check(len(g)); err != nil {
		return nil, err
	}
	op := operation{action: "deploy", capabilities: loading, how: creating, options: options}
	if options.DryRun {
		op.how = reading
	}
	op.plan = func(p *plan) error { return p.apply(c) }
	return g.run(op)
}

// plan is what a transaction is to do to one device. At first that is nothing.
type plan struct {
	*session
	transaction *transaction
	change      *Change
	// next is the setting to come.
	next setting
	// programs is nil unless a parser is to be attached. contents are its files.
	programs *programs
	contents files
	// listSwaps are the lists that are to change under a parser that stays.
	listSwaps []listSwap
	// wayBack marks a rollback or a restore. Its files are stored already, and nothing but the kernel
	// may refuse it.
	wayBack bool
	// needsTimer says that a process must be started to watch next.Deadline.
	needsTimer bool
	// rewrite says that the state is to be written though the parser stays.
	rewrite bool
	// erases says that the deployment is to go altogether.
	erases bool
}

func (p *plan) warn(warnings ...string) { p.change.Warnings = append(p.change.Warnings, warnings...) }

func (p *plan) apply(c Candidate) error {
	contents := files{c.Proof.Object(), c.Evidence, c.Next}
	r := &Revision{Description: c.Description, Object: digest(contents.object), Evidence: digest(contents.evidence)}
	if c.Next != nil {
		r.Next = digest(c.Next)
	}
	if err := p.checkDevice(&r.Description); err != nil {
		return err
	}
	warnings, err := preflight(p.nic, &r.Description, contents.object)
	if err != nil {
		return err
	}
	p.warn(warnings...)

	same := p.Current != nil && p.Current.sameAs(r)
	if same && p.attached() && len(p.mismatches()) == 0 && !p.overdue() {
		return p.keep()
	}
	next := setting{Current: r, History: p.History}
	// What was never confirmed is nothing to go back to.
	if p.Current != nil && !same && !p.onTrial() {
		next.History = slices.Concat([]*Revision{p.Current}, p.History[:min(len(p.History), maxHistory-1)])
	}
	if err := p.install(c.Proof, contents, next); err != nil || c.MayDropSSH {
		return err
	}
	return p.guardSSH(nil)
}

// keep leaves the parser as it is. A deadline stands, and so needs a timer if its own has died.
func (p *plan) keep() error {
	p.next.Cause, p.next.Companions = "", nil
	p.rewrite = p.Cause != "" || len(p.Companions) > 0 || p.unsettled || p.damage != nil
	p.needsTimer = p.timerDied()
	if p.needsTimer && !p.transaction.canStartTimers() {
		return diag.Machinef("%s", p.deadTimerProblem())
	}
	return nil
}

// install loads a parser, with all that it takes over from the one before it.
func (p *plan) install(proof *cert.Proof, contents files, next setting) error {
	r := new(*next.Current)
	next.Current, next.Boot = r, bootID()
	p.next, p.contents = next, contents
	p.change.Action, p.change.From, p.change.To = Attach, nil, r
	if p.link != nil {
		p.change.Action, p.change.From = Swap, p.Current
	}
	// The gap between two links is a price that only the way back may pay.
	if p.changesPlace() && !p.wayBack && p.Current != nil && p.Current.Mode.hook() != r.Mode.hook() {
		return diag.Machinef("the parser on %s runs %s; to run another %s beside it, give that its own %s, "+
			"or else run: %s", p.Device, p.place(), r.place(), option.StateDir, p.Command("detach"))
	}
	if p.changesPlace() && !p.wayBack {
		return diag.Machinef("the parser on %s runs %s, and the kernel cannot swap it for one %s; "+
			"to remove it, with its maps and its history, run: %s",
			p.Device, p.place(), r.place(), p.Command("detach"))
	}
	p.warn(driverWarnings(p.nic, &r.Description, p.change.Action)...)
	if p.link == nil {
		if err := p.choosePins(); err != nil {
			return err
		}
	}
	if err := p.load(proof); err != nil {
		return err
	}
	step("loaded")

	r.Solver, r.Obligations = proof.Solver(), proof.Tally()
	if within := p.transaction.ConfirmWithin; within > 0 {
		p.next.Deadline, p.needsTimer = time.Now().Add(within), true
	}
	p.change.Deadline = p.next.Deadline
	if p.transaction.DryRun {
		return nil
	}
	r.AttachedAt, r.ProgramID, r.Tag = time.Now(), p.programs.parser.id, p.programs.parser.tag
	r.NextID = 0
	if p.programs.next != nil {
		r.NextID = p.programs.next.id
	}
	return nil
}

func (o *Options) check(devices int) error {
	switch {
	case o.ConfirmWithin < 0, o.ConfirmWithin > 0 && !o.canStartTimers():
		return errors.New("a time to confirm within must be positive, and needs a guard to enforce it")
	case o.StartGuard != nil && o.StartGuardOf == nil && devices > 1:
		return errors.New("each of several devices needs a guard of its own: set StartGuardOf, not StartGuard")
	}
	return checkLosses(o.AllowLoss)
}
