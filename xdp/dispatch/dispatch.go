// Package dispatch shares a device's XDP hook with other programs, by the protocol of libxdp
// (lib/libxdp/protocol.org in xdp-tools). So xdp-loader and this package can each add, list and remove programs.
//
// The device runs a dispatcher, which calls up to ten functions in turn. Each member is loaded as an
// extension that replaces one of those. A dispatcher never changes: whoever wants other members builds
// a new one, pins its members, and has the kernel exchange the two if the old one is still there.
package dispatch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/xdp"
)

// Device is a device of the calling thread's network namespace, and where its members are pinned.
type Device struct {
	// BPFFS is the BPF file system that all who share the device use.
	BPFFS string `json:"bpffs"`
	Index int    `json:"index"`
}

// BPFFS gives the file system that libxdp would use in this process.
func BPFFS() string { return cmp.Or(os.Getenv("LIBXDP_BPFFS"), "/sys/fs/bpf") }

// Member is a program that a dispatcher calls.
type Member struct {
	ID   uint32
	Name string

	program *ebpf.Program
	// The rest is the member's part of the dispatcher's configuration.
	priority, chainActions, flags uint32
}

// First describes a program that is to run before all others, and to hand on the packets that it passes.
// It must have been loaded by way of Extend, and stays the caller's. fragments says that it was declared
// for frames of several buffers.
func First(program *ebpf.Program, fragments bool) *Member {
	m := &Member{program: program, priority: 0, chainActions: 1 << xdp.Pass}
	if fragments {
		m.flags = HasFragments
	}
	return m
}

// ErrNotDispatcher is wrapped by the error for a device whose program is no dispatcher.
var ErrNotDispatcher = errors.New("its program is not a libxdp dispatcher")

var modes = map[string]link.XDPAttachFlags{"native": link.XDPDriverMode, "generic": link.XDPGenericMode}

// Program gives what is on the device now, or nil.
func (d Device) Program() (*hw.Program, error) {
	devices, err := hw.Identities()
	index := slices.IndexFunc(devices, func(device hw.Identity) bool { return device.Index == d.Index })
	if index < 0 {
		return nil, err
	}
	return devices[index].Program, nil
}

// dispatcher is one that is on a device, with its members.
type dispatcher struct {
	id      uint32
	program *ebpf.Program
	mode    link.XDPAttachFlags
	version uint8
	members []Member
}

func (r *dispatcher) close() {
	_ = r.program.Close()
	closeMembers(r.members)
}

// running opens the device's dispatcher. If the device is free, the result has no program and no members.
func (d Device) running() (*dispatcher, error) {
	attached, err := d.Program()
	if err != nil || attached == nil {
		return &dispatcher{}, err
	}
	mode, isShareable := modes[attached.Mode]
	if !isShareable {
		return nil, ErrNotDispatcher
	}
	program, err := ebpf.NewProgramFromID(ebpf.ProgramID(attached.ID))
	if err != nil {
		return nil, err
	}
	r := &dispatcher{id: attached.ID, program: program, mode: mode}
	if err := d.readMembers(r); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (d Device) readMembers(r *dispatcher) error {
	c, err := readConfig(r.program)
	if err != nil {
		return err
	}
	r.version = c.Version
	for slot := range int(c.Members) {
		m, err := d.openMember(r.id, slot)
		if err != nil {
			return fmt.Errorf("a program of its dispatcher is not pinned where libxdp would have it: %w", err)
		}
		m.priority, m.chainActions, m.flags = c.Priorities[slot], c.ChainActions[slot], c.Flags[slot]
		r.members = append(r.members, m)
	}
	return nil
}

// Edit is a change of members.
type Edit struct {
	// Remove is the ID of a member, or zero.
	Remove uint32
	// Add is nil unless a member is to come, in Mode. A removal leaves the mode as it is.
	Add  *Member
	Mode link.XDPAttachFlags
}

// after gives the members as they are to be. They stay their owners'.
func (r *dispatcher) after(edit Edit) ([]Member, error) {
	members := slices.DeleteFunc(slices.Clone(r.members), func(m Member) bool { return m.ID == edit.Remove })
	switch {
	case edit.Add == nil:
		return members, nil
	case r.program != nil && r.mode != edit.Mode:
		return nil, errors.New("its dispatcher runs in another mode")
	case len(members) == maxMembers:
		return nil, fmt.Errorf("its dispatcher is full, with %d programs", maxMembers)
	}
	// The others are in order of priority, and none has a lower one.
	return append([]Member{*edit.Add}, members...), nil
}

// Check reports what would keep Apply from making an edit, short of the driver. It changes nothing.
func (d Device) Check(edit Edit) error {
	// Without the directory there is nobody to wait for.
	if lock, err := d.lock(); err == nil {
		defer func() { _ = lock.Close() }()
	}
	r, err := d.running()
	if err != nil {
		return err
	}
	defer r.close()
	_, err = r.after(edit)
	return err
}

// Apply makes an edit in one step, so that each packet meets the old members or the new. If none is
// left, the dispatcher goes too. The driver's refusal is a *xdp.DriverError.
func (d Device) Apply(edit Edit) error {
	// libxdp holds the lock only while it pins and unpins, so it can get in between. Ten tries is its own limit.
	const tries = 10
	if err := os.MkdirAll(d.root(), 0o700); err != nil {
		return err
	}
	for try := 1; ; try++ {
		before, err := d.Program()
		if err != nil {
			return err
		}
		err = d.applyOnce(edit)
		// It shows as a dispatcher that is not the expected one, or as one that has been taken apart.
		if try == tries || !errors.Is(err, syscall.EEXIST) && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		now, lookErr := d.Program()
		if lookErr != nil || idOf(now) == idOf(before) {
			return err
		}
		time.Sleep(time.Duration(try) * time.Millisecond)
	}
}

func idOf(p *hw.Program) uint32 {
	if p == nil {
		return 0
	}
	return p.ID
}

func (d Device) applyOnce(edit Edit) error {
	lock, err := d.lock()
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	old, err := d.running()
	if err != nil {
		return err
	}
	defer old.close()
	members, err := old.after(edit)
	if err != nil || edit.Add == nil && len(members) == len(old.members) {
		return err
	}

	// A library refuses a dispatcher of any version but its own, so the version stays.
	fresh := &dispatcher{mode: cmp.Or(old.mode, edit.Mode), version: cmp.Or(old.version, installedVersion())}
	defer fresh.close()
	if len(members) > 0 {
		// The members are pinned first, so that they stay whenever this process dies.
		if err := d.build(fresh, members); err != nil {
			return errors.Join(err, d.unpin(fresh.id))
		}
	}
	Step("dispatcher built")
	if err := xdp.Replace(d.Index, fresh.mode, old.program, fresh.program); err != nil {
		return errors.Join(err, d.unpin(fresh.id))
	}
	Step("dispatcher exchanged")
	if old.program != nil {
		// Unpinning takes the members out of the old dispatcher, through which a packet may still be running.
		xdp.AwaitRunningPrograms()
		_ = d.unpin(old.id) // what is left does no harm, and Forget finds it
	}
	return nil
}

// Step is called after each step that leaves a trace. Tests act there.
var Step = func(string) {}

// build loads a dispatcher for the members, and links and pins each.
func (d Device) build(r *dispatcher, members []Member) (err error) {
	r.program, err = load(configOf(r.version, members))
	if err != nil {
		return err
	}
	info, err := r.program.Info()
	if err != nil {
		return err
	}
	id, _ := info.ID()
	r.id = uint32(id)
	if err := os.Mkdir(d.dir(r.id), 0o700); err != nil {
		return err
	}
	for slot, m := range members {
		attached, err := link.AttachFreplace(r.program, slotName(slot), m.program)
		if err != nil {
			return fmt.Errorf("link a program to the dispatcher: %w", err)
		}
		// Pinning a program that came from a pin would move that pin, but a clone has none.
		clone, err := m.program.Clone()
		if err == nil {
			path := filepath.Join(d.dir(r.id), slotName(slot))
			err = errors.Join(clone.Pin(path+programSuffix), attached.Pin(path+linkSuffix))
		}
		if err := errors.Join(err, clone.Close(), attached.Close()); err != nil {
			return err
		}
	}
	return nil
}
