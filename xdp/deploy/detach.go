package deploy

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/parsegate/parsegate/internal/diag"
)

// Detach takes the parser off the device, and removes its pins and all that is stored of it. The
// state may be damaged.
func (t Target) Detach() (*Change, error) { return only(Group{t}.Detach()) }

// Detach is Target.Detach for all of the devices. It begins only if it can reach them all.
func (g Group) Detach() ([]*Change, error) {
	return g.run(operation{action: "detach", capabilities: operating, how: changing, plan: (*plan).detach})
}

func (p *plan) detach() error {
	if err := p.checkReach(); err != nil {
		return err
	}
	deployed := p.Current != nil || p.damage != nil
	if !deployed && p.nic == nil && p.Pins == "" && p.absent {
		return p.checkPresent()
	}
	p.erases = true
	p.change = &Change{Device: p.Device, Action: Nothing, From: p.Current}
	if deployed {
		p.change.Action = Detach
	}
	if other := p.otherOwner(); other != "" {
		p.warn(p.Device + " keeps " + other + ", which is another owner's")
	}
	return nil
}

// takeOff detaches the parser, and leaves its maps and its state.
func (s *session) takeOff() error {
	if s.link == nil {
		return nil
	}
	if err := s.link.detach(s); err != nil {
		return err
	}
	step("detached")
	h := s.link.hook()
	s.record.close()
	s.held = 0
	return s.removeAnchor(h)
}

func (s *session) removeAnchor(h hook) error {
	return errors.Join(s.forgetDispatchers(), storageError(os.RemoveAll(filepath.Join(s.Pins, h.anchor()))))
}

// erase removes the state last, because it says where the pins are.
func (s *session) erase() error {
	if err := cmp.Or(s.takeOff(), s.forgetDispatchers()); err != nil {
		return err
	}
	if err := os.RemoveAll(s.Pins); err != nil {
		return storageError(err)
	}
	step("unpinned")
	if !exists(s.store.dir) {
		return s.releaseMount()
	}
	err := errors.Join(removeAllBut(s.store.dir, map[string]bool{stateFile: true}), os.RemoveAll(s.store.statePath()))
	if exists(s.store.statePath()) {
		// An unconfirmed first parser stays off, since a boot discards it.
		if s.filed != nil && s.filed.afterBoot() == nil {
			return nil
		}
		return diag.Machinef("%s has no parser now, but a boot would restore one (%w); "+
			"once the disk can be written, run: %s", s.Device, err, s.Command("detach"))
	}
	step("forgotten")
	return errors.Join(storageError(os.RemoveAll(s.store.dir)), s.releaseMount())
}
