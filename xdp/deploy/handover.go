package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/xdp"
)

// A map is copied while the old parser and the user go on writing to it. So the copy catches up twice
// after the switch: at once, while the switch can still be undone, and again when the original is frozen.

func (c *mapCopy) catchUp() error {
	now, err := readEntries(c.from.m)
	if err == nil {
		err = catchUp(c.to.m, c.entries, now)
	}
	if err != nil {
		return xdp.KernelError(fmt.Sprintf("keep what was written to map %s during the swap", c.to.Name), err)
	}
	c.entries = now
	return nil
}

// catchUp fails if the switch should be undone.
func (h *heir) catchUp() error {
	for _, c := range h.copies {
		err := c.catchUp()
		if err != nil && !h.wayBack {
			return err
		}
	}
	return nil
}

// finish leaves the originals behind.
func (h *heir) finish() error {
	err := h.pointAtMaps()
	// Packets may still be in the old parser, or be heading for its slot, which unpinning would empty.
	if len(h.old.Holdings) > 0 || h.change.From != nil && h.change.From.hasSlot() {
		xdp.AwaitRunningPrograms()
	}
	for _, c := range h.copies {
		// Whoever still has the original open gets an error from now on, and does not write in vain.
		// A map that is pinned by name has other users.
		if !c.from.Shared {
			_ = c.from.m.Freeze() // the kernel refuses while it is mapped into memory
		}
		err = errors.Join(err, c.catchUp())
	}
	originals := filepath.Join(h.currentMaps(), originalsDir)
	return errors.Join(err, h.catchUpGlobals(), storageError(os.RemoveAll(originals)))
}

// finishHandover stands in for heir.finish if the process was killed before it. What the originals
// held at first is not known then, so it only adds the entries that the copies lack.
func (s *session) finishHandover() error {
	if err := s.pointAtMaps(); err != nil || s.currentMaps() == "" {
		return err
	}
	originals := filepath.Join(s.currentMaps(), originalsDir)
	if !exists(originals) {
		return nil
	}
	inv, err := s.openInventory()
	if err != nil {
		return err
	}
	defer inv.close()
	for _, held := range inv.Holdings {
		if !held.inUse() || held.m == nil {
			continue
		}
		original, openErr := ebpf.LoadPinnedMap(filepath.Join(originals, held.Name), nil)
		if openErr == nil {
			unfinished := mapCopy{from: &holding{m: original}, to: held}
			err = errors.Join(err, unfinished.catchUp(), original.Close())
		}
	}
	return errors.Join(err, storageError(os.RemoveAll(originals)))
}
