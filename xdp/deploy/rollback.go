package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/internal/diag"
)

// Rollback swaps the parser for the confirmed one before it. An unconfirmed parser with none before
// it is detached. If lists await confirmation, it is those that go back. The disk may be full or
// read-only. A rollback that fails changes nothing.
func (t Target) Rollback(recheck Recheck) (*Change, error) { return only(Group{t}.Rollback(recheck)) }

// Rollback is Target.Rollback for all of the devices, or for none.
func (g Group) Rollback(recheck Recheck) ([]*Change, error) {
	return g.run(rollingBack(recheck, "rolled back on request"))
}

func rollingBack(recheck Recheck, cause string) operation {
	rollBack := func(p *plan) error { return p.rollBack(recheck, cause) }
	return operation{action: "roll back", capabilities: loading, how: changing, plan: rollBack}
}

func (p *plan) rollBack(recheck Recheck, cause string) error {
	if err := p.checkKnown(); err != nil {
		return err
	}
	switch {
	case p.listsOnTrial():
		return p.rollBackLists(cause)
	case len(p.History) == 0 && p.onTrial():
		return p.detach()
	case len(p.History) == 0:
		return fmt.Errorf("%s has no earlier parser to go back to; to remove this one: %s", p.Device, p.Command("detach"))
	}
	if err := p.checkDevice(&p.History[0].Description); err != nil {
		return err
	}
	if err := p.bringBack(p.earlier(cause+" from "+p.Current.String()), recheck); err != nil {
		return err
	}
	// A way back is worth more than a perfect one, so what preflight finds is only told.
	p.warn(uncovered(p.nic, &p.next.Current.Description)...)
	return nil
}

// bringBack reads a stored parser, proves it again and loads it.
func (p *plan) bringBack(next setting, recheck Recheck) error {
	r := next.Current
	refuse := func(cause error) error { return fmt.Errorf("the stored parser %s is refused: %w", r, cause) }
	contents, err := p.store.get(r)
	if err != nil {
		return refuse(err)
	}
	proof, err := recheck(contents.object, contents.evidence)
	if err != nil {
		return refuse(err)
	}
	if proof == nil || !bytes.Equal(proof.Object(), contents.object) {
		return refuse(errors.New("the proof is about another object"))
	}
	p.wayBack = true
	return p.install(proof, contents, next)
}

// Restore attaches the stored parser if it is not attached, as after a boot. One that was never
// confirmed, and that no timer watches, is rolled back instead. A damaged state is written anew if
// the pins still have it.
func (t Target) Restore(recheck Recheck) (*Change, error) { return only(Group{t}.Restore(recheck)) }

// Restore is Target.Restore for all of the devices, or for none.
func (g Group) Restore(recheck Recheck) ([]*Change, error) {
	restore := func(p *plan) error { return p.restore(recheck) }
	return g.run(operation{action: "restore", capabilities: loading, how: changing, plan: restore})
}

func (p *plan) restore(recheck Recheck) error {
	switch {
	case p.Current == nil && p.damage != nil:
		return p.damageWithRemedy()
	case p.Current == nil && p.nic == nil:
		return p.checkPresent()
	case p.Current == nil:
		return nil
	case p.attached() && (p.overdue() || p.timerDied()):
		return p.rollBack(recheck, unconfirmed)
	case p.attached() && len(p.kernelMismatches()) == 0:
		p.rewrite = p.unsettled || p.damage != nil
		return nil
	case p.onTrial() && len(p.History) == 0:
		return p.detach()
	}
	next := setting{Current: p.Current, History: p.History, Cause: p.Cause}
	if p.onTrial() {
		next = p.earlier("restored in place of the unconfirmed " + p.Current.String())
	}
	next.Current = new(*next.Current)
	if err := p.checkDevice(&next.Current.Description); err != nil {
		return err
	}
	recheckAndCatchUp := func(object, evidence []byte) (*cert.Proof, error) {
		proof, err := recheck(object, evidence)
		if err == nil && proof.Statement() != nil {
			next.Current.catchUp(p.nic, proof)
		}
		return proof, err
	}
	if err := p.bringBack(next, recheckAndCatchUp); err != nil {
		return err
	}
	warnings, err := preflight(p.nic, &next.Current.Description, p.contents.object)
	p.warn(warnings...)
	return err
}

// Confirm keeps a parser that would otherwise be rolled back.
func (t Target) Confirm() (*Change, error) { return only(Group{t}.Confirm()) }

// Confirm is Target.Confirm for all of the devices, or for none.
func (g Group) Confirm() ([]*Change, error) {
	return g.run(operation{action: "confirm", capabilities: operating, how: changing, plan: (*plan).confirm})
}

func (p *plan) confirm() error {
	if err := p.checkKnown(); err != nil {
		return err
	}
	switch {
	case !p.awaitsConfirmation() && p.Cause != "":
		// Whoever confirms too late must not believe that the new parser is running.
		return fmt.Errorf("nothing awaits confirmation on %s: it has %s, %s", p.Device, p.Current, p.Cause)
	case !p.awaitsConfirmation():
		// A confirmation that was killed may have reached only the mirror.
		p.rewrite = p.unsettled && p.attached()
		return nil
	case !p.attached():
		return diag.Machinef("the parser that awaits confirmation is not attached to %s", p.Device)
	}
	p.change.Action, p.change.Deadline = Confirm, time.Time{}
	p.next.Deadline, p.rewrite = time.Time{}, true
	p.confirmLists()
	return nil
}
