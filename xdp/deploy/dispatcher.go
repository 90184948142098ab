package deploy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/dispatch"
)

// dispatcherHook makes the parser the first member of a libxdp dispatcher. Others replace that dispatcher
// as they please, so the anchor only says where to look. The parser is whichever member has its maps
// among the deployment's pins.
type dispatcherHook struct{}

// seat is the anchor of dispatcherHook.
type seat struct {
	dispatch.Device
	// Namespace names the device's network namespace.
	Namespace string `json:"namespace"`
}

func (dispatcherHook) anchor() string { return "seat-in-dispatcher" }

func (h dispatcherHook) open(pins string) (attachment, uint32, error) {
	var at seat
	if err := readNote(filepath.Join(pins, h.anchor()), &at); err != nil {
		return nil, 0, xdp.KernelError("read the pins in "+pins, err)
	}
	running, dispatchers, err := at.Survey()
	if err != nil {
		return nil, 0, xdp.KernelError("read the dispatchers in "+at.BPFFS, err)
	}
	// If the device is here, no other dispatcher counts. If it is not, any may be the one that it runs.
	elsewhere := at.Namespace != networkNamespace()
	var found *membership
	for _, d := range dispatchers {
		position := d.Find(hasMapsIn(pins))
		if position >= 0 && (d.ID == running || elsewhere && found == nil) {
			found = &membership{at: at, members: d.Members, held: d.Members[position].ID, isHere: d.ID == running}
		}
	}
	if found == nil {
		return nil, 0, nil
	}
	return found, found.held, nil
}

func hasMapsIn(pins string) func(id uint32) bool {
	return func(id uint32) bool { return exists(filepath.Join(pins, strconv.FormatUint(uint64(id), 10))) }
}

// seatFor gives the parser's seat, which it need not have taken yet.
func (s *session) seatFor() seat {
	if m, isMember := s.link.(*membership); isMember {
		return m.at
	}
	return seat{dispatch.Device{BPFFS: dispatch.BPFFS(), Index: s.nic.Index}, networkNamespace()}
}

func (h dispatcherHook) check(s *session, d *Description) error {
	// Only with it can a program be opened by its ID.
	if err := needCapabilities("share "+s.Device, []string{"CAP_SYS_ADMIN"}); err != nil {
		return err
	}
	at := s.seatFor()
	switch {
	case !filepath.IsAbs(at.BPFFS) || !isBPFFS(at.BPFFS):
		return diag.Machinef("cannot share %s: libxdp keeps its pins in %s, which is no BPF file system; run: %s",
			s.Device, at.BPFFS, mountCommand(at.BPFFS))
	case d.Fragments && d.hasSlot() && d.NextSource == "":
		return fmt.Errorf("in a dispatcher, nothing keeps a program for one buffer out of the slot of a parser for "+
			"several; name an xdp.frags object with %s", option.Next)
	case s.attached() && s.link.hook() != h:
		return nil // the program is ours, and install says what it takes to move it
	}
	edit := dispatch.Edit{Remove: s.held, Add: dispatch.First(nil, d.Fragments), Mode: attachFlags[d.Mode]}
	err := at.Check(edit)
	switch {
	case errors.Is(err, dispatch.ErrNotDispatcher):
		return diag.Machinef("%s already has %s, which is no libxdp dispatcher, and parsegate never replaces another "+
			"owner's program; to share the device, attach that program with xdp-loader", s.Device, nameProgram(s.nic.Program))
	case err != nil:
		return diag.Machinef("cannot share %s in %s mode: %w", s.Device, d.Mode, err)
	}
	return nil
}

func (dispatcherHook) adapt(s *session, program *ebpf.ProgramSpec) (err error) {
	s.scaffold, err = dispatch.Extend(program)
	if err != nil {
		return xdp.KernelError("load a dispatcher", err)
	}
	return nil
}

func (h dispatcherHook) attach(s *session, program *ebpf.Program, d *Description) (attachment, error) {
	m := &membership{at: s.seatFor(), isHere: true}
	// A seat that was never taken counts for nothing, but a parser without one could not be found.
	if err := writeNote(filepath.Join(s.Pins, h.anchor()), m.at); err != nil {
		return nil, err
	}
	if err := m.swap(s, program, d); err != nil {
		return nil, err
	}
	step("linked")
	return m, nil
}

// membership is the attachment of dispatcherHook.
type membership struct {
	at   seat
	held uint32
	// members are the dispatcher's when it was opened.
	members []dispatch.Member
	// isHere is false if the device is in another network namespace.
	isHere bool
}

func (*membership) hook() hook { return dispatcherHook{} }

func (m *membership) isOn(index int, xdpProgram *hw.Program) bool {
	return m.isHere && index == m.at.Index && xdpProgram != nil
}

func (m *membership) swap(s *session, program *ebpf.Program, d *Description) error {
	info, err := program.Info()
	if err != nil {
		return xdp.KernelError("read back the parser", err)
	}
	mode := attachFlags[d.Mode]
	err = m.at.Apply(dispatch.Edit{Remove: m.held, Add: dispatch.First(program, d.Fragments), Mode: mode})
	if err != nil {
		return s.dispatchError("put the parser in the dispatcher of", d.Mode, err)
	}
	id, _ := info.ID()
	m.held = uint32(id)
	return nil
}

func (m *membership) detach(s *session) error {
	if !m.isHere {
		return diag.Machinef("the parser on %s shares a device of another network namespace; run this there, "+
			"or if that is gone, remove its dispatcher from %s", s.Device, filepath.Join(m.at.BPFFS, "xdp"))
	}
	if err := m.at.Apply(dispatch.Edit{Remove: m.held}); err != nil {
		return s.dispatchError("take the parser out of the dispatcher of", Native, err)
	}
	return nil
}

func (*membership) close() {}

func (s *session) dispatchError(action string, mode Mode, err error) error {
	if _, refused := errors.AsType[*xdp.DriverError](err); refused && s.nic != nil {
		return xdp.Refusal(action+" "+s.nic.Described(), s.nic, attachFlags[mode], err)
	}
	return xdp.KernelError(action+" "+s.Device, err)
}

// forgetDispatchers unpins those that hold only a parser of the past. It must run while that has its maps.
func (s *session) forgetDispatchers() error {
	var at seat
	if readNote(filepath.Join(s.Pins, dispatcherHook{}.anchor()), &at) != nil || at.Namespace != networkNamespace() {
		return nil
	}
	return storageError(at.Forget(func(id uint32) bool { return id != s.held && hasMapsIn(s.Pins)(id) }))
}

// neighbours names the other members of the parser's dispatcher.
func (s *session) neighbours() (ahead, behind []string) {
	m, isMember := s.link.(*membership)
	if !isMember {
		return nil, nil
	}
	own := slices.IndexFunc(m.members, func(member dispatch.Member) bool { return member.ID == s.held })
	for position, member := range m.members {
		name := fmt.Sprintf("%s (id %d)", member.Name, member.ID)
		switch {
		case position < own:
			ahead = append(ahead, name)
		case position > own:
			behind = append(behind, name)
		}
	}
	return ahead, behind
}

// dispatcherHidden reports whether the parser may be in a dispatcher whose pins cannot be seen from here.
func (s *session) dispatcherHidden() bool {
	wasShared := s.Current != nil && s.Current.Share && s.Boot == bootID()
	if !wasShared || s.link != nil || s.nic == nil || s.nic.Program == nil {
		return false
	}
	var at seat
	if readNote(filepath.Join(s.Pins, dispatcherHook{}.anchor()), &at) != nil {
		// If the other pins are there, the parser was taken off.
		return !exists(s.Pins) && mayBeDispatcher(s.nic.Program)
	}
	running, dispatchers, _ := at.Survey()
	isPinned := slices.ContainsFunc(dispatchers, func(d dispatch.Pinned) bool { return d.ID == running })
	return !isPinned && mayBeDispatcher(s.nic.Program)
}

// mayBeDispatcher is also true of a program that cannot be opened, as none can without CAP_SYS_ADMIN.
func mayBeDispatcher(attached *hw.Program) bool {
	program, err := ebpf.NewProgramFromID(ebpf.ProgramID(attached.ID))
	if err != nil {
		return true
	}
	defer func() { _ = program.Close() }()
	info, err := program.Info()
	return err != nil || dispatch.Is(info)
}
