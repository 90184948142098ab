package dispatch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/cilium/ebpf"
)

// The members of dispatcher ID are pinned as BPFFS/xdp/dispatch-INDEX-ID/progN-prog, and their links to
// it as progN-link. Nothing here needs CAP_SYS_ADMIN, which it takes to open the dispatcher itself.

const programSuffix, linkSuffix = "-prog", "-link"

func slotName(slot int) string { return "prog" + strconv.Itoa(slot) }

func (d Device) root() string { return filepath.Join(d.BPFFS, "xdp") }

func (d Device) prefix() string { return fmt.Sprintf("dispatch-%d-", d.Index) }

func (d Device) dir(dispatcher uint32) string {
	return filepath.Join(d.root(), fmt.Sprint(d.prefix(), dispatcher))
}

// lock lasts until the file is closed.
func (d Device) lock() (*os.File, error) {
	dir, err := os.Open(d.root())
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (d Device) unpin(dispatcher uint32) error { return os.RemoveAll(d.dir(dispatcher)) }

func (d Device) openMember(dispatcher uint32, slot int) (Member, error) {
	program, err := ebpf.LoadPinnedProgram(filepath.Join(d.dir(dispatcher), slotName(slot)+programSuffix), nil)
	if err != nil {
		return Member{}, err
	}
	info, err := program.Info()
	if err != nil {
		return Member{}, errors.Join(err, program.Close())
	}
	id, _ := info.ID()
	return Member{ID: uint32(id), Name: info.Name, program: program}, nil
}

func closeMembers(members []Member) {
	for _, m := range members {
		_ = m.program.Close()
	}
}

// Pinned is a dispatcher as its pins show it. It need not be on a device.
type Pinned struct {
	ID uint32
	// Members are those that it calls, in order. One whose link has been unpinned is not among them.
	Members []Member
}

// Find gives the position of the first member whose ID is wanted, or -1.
func (p *Pinned) Find(wanted func(id uint32) bool) int {
	return slices.IndexFunc(p.Members, func(m Member) bool { return wanted(m.ID) })
}

// Survey gives the ID of the device's program, or zero, and every dispatcher that is pinned for its index.
// Those are its own, earlier ones that were left behind, and those of other network namespaces.
func (d Device) Survey() (running uint32, all []Pinned, err error) {
	if lock, err := d.lock(); err == nil {
		defer func() { _ = lock.Close() }()
	}
	all, err = d.pinned()
	if err != nil {
		return 0, nil, err
	}
	attached, err := d.Program()
	return idOf(attached), all, err
}

func (d Device) pinned() (all []Pinned, err error) {
	entries, err := os.ReadDir(d.root())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		digits, isOurs := strings.CutPrefix(entry.Name(), d.prefix())
		id, err := strconv.ParseUint(digits, 10, 32)
		if !isOurs || err != nil {
			continue
		}
		p := Pinned{ID: uint32(id)}
		p.Members, err = d.linkedMembers(p.ID)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	return all, nil
}

func (d Device) linkedMembers(dispatcher uint32) (members []Member, err error) {
	for slot := range maxMembers {
		if _, err := os.Lstat(filepath.Join(d.dir(dispatcher), slotName(slot)+linkSuffix)); err != nil {
			continue
		}
		m, err := d.openMember(dispatcher, slot)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		_ = m.program.Close()
		members = append(members, Member{ID: m.ID, Name: m.Name})
	}
	return members, nil
}

// Forget unpins every dispatcher that is not on the device and has a member that is gone for good. A
// device that was deleted leaves one behind, and so may a process that was killed. No other process can
// still attach it, since it was built to follow a dispatcher that has gone too.
func (d Device) Forget(isGone func(id uint32) bool) error {
	running, all, err := d.Survey()
	for _, p := range all {
		if p.ID != running && p.Find(isGone) >= 0 {
			err = errors.Join(err, d.unpin(p.ID))
		}
	}
	return err
}
