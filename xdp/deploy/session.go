package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/xdp"
)

// session is a locked deployment, and what the kernel has of it.
type session struct {
	// Target has the device's present name, and an absolute state directory.
	Target
	*record
	how access
	// lock is nil if the device's directory is absent.
	lock   *os.File
	absent bool
	// nic is nil if there is no such device.
	nic *hw.NIC
	// scaffold is what a hook needs only to load the parser, or nil.
	scaffold *ebpf.Program
}

type access int

const (
	reading access = iota
	changing
	creating
)

// ready checks that the process may act, and makes the state directory absolute. The action
// completes "cannot ...".
func (t Target) ready(action string, capabilities []string) (Target, error) {
	if err := needCapabilities(action, capabilities); err != nil {
		return t, err
	}
	t.StateDir = t.absoluteStateDir()
	return t, nil
}

func (t Target) openFor(action string, capabilities []string, how access) (*session, error) {
	sessions, err := Group{t}.open(action, capabilities, how)
	if err != nil {
		return nil, err
	}
	return sessions[0], nil
}

func (t Target) openAt(at place, how access) (*session, error) {
	t.Device = at.device
	for {
		s := &session{Target: t, record: &record{store: at.store}, how: how}
		err := s.takeLock()
		if err == nil {
			err = s.look()
		}
		// While this process waited, another may have removed the directory, or made it.
		current := s.lockIsCurrent()
		if current && err == nil {
			return s, nil
		}
		s.close()
		if current {
			return nil, err
		}
	}
}

// takeLock locks the device's directory itself. No lock file has to stay behind, it works on a
// read-only disk, and no other user can open it to hold up a rollback.
func (s *session) takeLock() error {
	dir := s.store.dir
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		// Whatever has taken the directory's place holds no deployment.
		if s.how == reading || os.Remove(dir) != nil {
			return nil
		}
	}
	if err := errors.Join(checkOwner(s.StateDir), checkOwner(dir)); err != nil {
		return err
	}
	if s.how == creating {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return storageError(err)
		}
	}
	lock, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		s.absent = true
		return nil
	}
	if err != nil {
		return storageError(err)
	}
	s.lock = lock
	return storageError(lockFile(lock, s.how != reading))
}

// lockIsCurrent reports whether the device's directory is still the one that takeLock found.
func (s *session) lockIsCurrent() bool {
	now, err := os.Stat(s.store.dir)
	if s.lock == nil {
		return !s.absent || err != nil && s.how != creating
	}
	locked, _ := s.lock.Stat()
	return err == nil && os.SameFile(now, locked)
}

func (s *session) close() {
	s.record.close()
	_ = s.scaffold.Close()
	if s.lock == nil {
		return
	}
	if s.how == creating && s.lockIsCurrent() {
		_ = os.Remove(s.store.dir) // succeeds only if nothing was deployed after all
	}
	_ = s.lock.Close()
}

// look reads the record and the device, and finds out what became of a staged change.
func (s *session) look() error {
	r, err := readRecord(s.store)
	if err != nil {
		return err
	}
	s.record = r
	devices, err := hw.Identities()
	if err != nil {
		return err
	}
	device, running := r.carrier(devices), r.held
	if device == nil {
		device = called(devices, s.Device)
	} else if r.link == nil {
		running = device.Program.ID
	}
	if device != nil {
		if err := s.findStrayFilter(device.Index); err != nil {
			return err
		}
		if s.link != nil {
			running = s.held
		}
	}
	s.unsettled = s.unsettled || s.Staged != nil
	if s.wasMade(running) {
		s.setting = *s.Staged
	}
	s.Companions = stillBehind(s.Companions)
	s.Staged = nil
	if s.Current == nil && s.link != nil && s.damage == nil {
		s.setDamage(errors.New("it does not describe the parser that is attached"))
	}
	if device == nil {
		return nil
	}
	s.unsettled = s.unsettled || s.Current != nil && s.Identity.Name != device.Name
	s.Device, s.Identity = device.Name, s.Identity.seenAs(device)
	s.nic, err = hw.Find(s.Device)
	if errors.Is(err, hw.ErrNoDevice) {
		return nil
	}
	return err
}

// attached reports whether the link is on this very device. An index alone could be another namespace's.
func (s *session) attached() bool {
	return s.link != nil && s.nic != nil && s.link.isOn(s.nic.Index, s.nic.Program)
}

// pinsHidden reports whether the parser is on the device though its link is nowhere to be seen.
func (s *session) pinsHidden() bool {
	if s.link != nil || s.nic == nil {
		return false
	}
	return s.nic.Program != nil && s.holds(s.nic.Program.ID) || slices.ContainsFunc(s.tcxPrograms(), s.holds)
}

// checkReach refuses to act on a link that is not the named device's, or that cannot be reached.
func (s *session) checkReach() error {
	switch {
	case s.pinsHidden():
		return diag.Machinef("the parser on %s is held by a link that is not in %s as seen from here; "+
			"run this in the mount namespace that deployed it", s.Device, s.Pins)
	case s.dispatcherHidden():
		return diag.Machinef("the parser on %s may be in a dispatcher whose pins cannot be seen from here; "+
			"run this in the mount namespace that deployed it or, if they are gone, run: %s",
			s.Device, inThisNamespace(shell.Command("xdp-loader", "unload", "--all", s.Device)))
	case s.link != nil && s.nic != nil && !s.attached():
		return diag.Machinef("%s has a parser on a device called %s in another network namespace; "+
			"give each namespace its own %s", s.StateDir, s.Device, option.StateDir)
	}
	return nil
}

// checkPresent makes sure that the device is there.
func (s *session) checkPresent() error {
	if s.nic != nil {
		return nil
	}
	_, err := hw.Find(s.Device)
	return cmp.Or[error](err, diag.Machinef("%s has only just appeared; try again", s.Device))
}

// checkDevice makes sure that the device is there, and has a place for this parser.
func (s *session) checkDevice(d *Description) error {
	if err := cmp.Or(s.checkPresent(), s.checkReach()); err != nil {
		return err
	}
	return hookOf(d).check(s, d)
}

// checkKnown refuses to go on without a current parser.
func (s *session) checkKnown() error {
	switch {
	case s.Current != nil:
		return nil
	case s.damage != nil:
		return s.damageWithRemedy()
	}
	return fmt.Errorf("%s has nothing deployed from %s", s.Device, s.StateDir)
}

func (s *session) damageWithRemedy() error {
	if s.Current != nil {
		return fmt.Errorf("%w; to write it anew, run: %s", s.damage, s.Command("deploy", "--restore"))
	}
	return fmt.Errorf("%w; deploy the parser again, or run: %s", s.damage, s.Command("detach"))
}

// otherOwner names a program on the device that is not this deployment's.
func (s *session) otherOwner() string {
	if s.nic == nil || s.nic.Program == nil || s.pinsHidden() {
		return ""
	}
	if s.attached() && (s.link.hook() == xdpHook{} || s.link.hook() == dispatcherHook{}) {
		return ""
	}
	return nameProgram(s.nic.Program)
}

func nameProgram(attached *hw.Program) string {
	if attached.ID == 0 {
		return "several XDP programs"
	}
	name := "an XDP program"
	// Without CAP_SYS_ADMIN the ID has to do.
	if program, err := ebpf.NewProgramFromID(ebpf.ProgramID(attached.ID)); err == nil {
		defer func() { _ = program.Close() }()
		if info, err := program.Info(); err == nil && info.Name != "" {
			name = "the XDP program " + info.Name
		}
	}
	return fmt.Sprintf("%s (id %d, %s mode)", name, attached.ID, attached.Mode)
}

// storageError is nil for nil.
func storageError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission):
		const why = "; a deployment is root's alone, so this takes root or CAP_DAC_OVERRIDE"
		return &diag.MachineError{Message: err.Error() + why, Err: err}
	}
	return diag.Machinef("cannot use the deployment's files: %w", err)
}

// The capabilities that it takes to work on a deployment, and to load a parser.
var (
	operating = []string{"CAP_BPF", "CAP_NET_ADMIN"}
	loading   = []string{"CAP_BPF", "CAP_NET_ADMIN", "CAP_PERFMON"}
)

// needCapabilities names those that the process lacks. The action completes "cannot ...".
func needCapabilities(action string, wanted []string) error {
	missing, err := lacking(wanted)
	switch {
	case err != nil:
		return xdp.KernelError(action, err)
	case len(missing) > 0:
		return diag.Machinef("cannot %s: this process lacks %s; run it with sudo", action, strings.Join(missing, ", "))
	}
	return nil
}
