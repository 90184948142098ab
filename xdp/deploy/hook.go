package deploy

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp"
)

// A hook is one way of putting a parser on a device. All else about a deployment is the same for every hook.
type hook interface {
	// anchor names the pin, among a deployment's, that attach makes and that open starts from.
	anchor() string
	// open gives what the anchor in pins has attached, and the ID of that program. If the device has
	// gone, there is an ID and no attachment.
	open(pins string) (attached attachment, held uint32, err error)
	// check refuses a device on which attach would fail, or would take another owner's place.
	check(s *session, d *Description) error
	// adapt changes how a parser is loaded, and never its instructions.
	adapt(s *session, program *ebpf.ProgramSpec) error
	// attach puts a parser on the session's device, which has none, and makes the anchor.
	attach(s *session, program *ebpf.Program, d *Description) (attachment, error)
}

// An attachment is a parser on a device. It outlives the process.
type attachment interface {
	hook() hook
	// isOn reports whether it is on a device of this namespace, which has this XDP program or none.
	// An index alone could be another namespace's.
	isOn(index int, xdpProgram *hw.Program) bool
	// swap replaces the parser in one step.
	swap(s *session, program *ebpf.Program, d *Description) error
	// detach takes the parser off. The caller removes the anchor.
	detach(s *session) error
	// close leaves the parser where it is.
	close()
}

// hooks has every hook. A deployment has the anchor of at most one.
var hooks = []hook{
	xdpHook{}, dispatcherHook{}, tcxHook{TCIngress}, tcxHook{TCEgress}, clsactHook{TCIngress}, clsactHook{TCEgress},
}

// hookOf gives the hook for a parser.
func hookOf(d *Description) hook {
	if d.Mode.IsTC() {
		return tcHookOf(d.Mode)
	}
	if d.Share {
		return dispatcherHook{}
	}
	return xdpHook{}
}

// anchoredIn gives the hook whose anchor is among these pins, or nil.
func anchoredIn(pins string) hook {
	index := slices.IndexFunc(hooks, func(h hook) bool { return exists(filepath.Join(pins, h.anchor())) })
	if index < 0 {
		return nil
	}
	return hooks[index]
}

// switchOver puts the new parser on the device.
func (p *plan) switchOver(undo *undoLog) error {
	parser := p.programs.parser
	if p.link == nil {
		undo.add(p.takeOff)
		return p.attach(parser.program, parser.id, p.next.Current)
	}
	oldID := p.held
	old, oldErr := p.heldProgram()
	undo.programs = append(undo.programs, old)
	// If the state is lost, all that is known of the old parser is that it runs in the same place.
	before := cmp.Or(p.Current, &Revision{Description: Description{Mode: p.next.Current.Mode}})
	put := p.swap
	if p.changesPlace() {
		put = p.attach
	}
	undo.add(func() error {
		switch {
		case p.held == oldID:
			return nil
		case oldErr != nil:
			return xdp.KernelError("put the earlier parser back on "+p.Device, oldErr)
		}
		return put(old, oldID, before)
	})
	return put(parser.program, parser.id, p.next.Current)
}

// changesPlace reports whether the new parser goes where no swap can put it.
func (p *plan) changesPlace() bool {
	return p.link != nil && p.place() != p.next.Current.place()
}

// place says where a parser runs, as in "in native mode".
func (d *Description) place() string {
	if d.Mode.IsTC() {
		return "at " + d.Mode.String()
	}
	if d.Share {
		return "in " + d.Mode.String() + " mode with " + string(option.Share)
	}
	return "in " + d.Mode.String() + " mode"
}

// place says where the attached parser runs. The kernel knows best, for the state may be lost.
func (p *plan) place() string {
	switch {
	case p.link.hook() == xdpHook{} && p.nic.Program.ID != 0:
		return "in " + p.nic.Program.Mode + " mode"
	case p.Current != nil:
		return p.Current.place()
	case p.link.hook() == hookOf(&p.next.Current.Description):
		return p.next.Current.place()
	}
	return "on another hook"
}

// attach makes a new attachment. If there is one, the device is without a parser for a moment.
func (s *session) attach(program *ebpf.Program, id uint32, r *Revision) error {
	if err := s.takeOff(); err != nil {
		return err
	}
	h := hookOf(&r.Description)
	// The anchor of an attachment whose device has gone is still there.
	if stale := anchoredIn(s.Pins); stale != nil && stale != h {
		if err := s.removeAnchor(stale); err != nil {
			return err
		}
	}
	attached, err := h.attach(s, program, &r.Description)
	if err != nil {
		return err
	}
	s.link, s.held = attached, id
	return nil
}

func (s *session) swap(program *ebpf.Program, id uint32, r *Revision) error {
	if err := s.link.swap(s, program, &r.Description); err != nil {
		return err
	}
	s.held = id
	return nil
}

// heldProgram opens the attached program. Format 1 did not pin it, and by its ID it takes CAP_SYS_ADMIN.
func (s *session) heldProgram() (*ebpf.Program, error) {
	program, err := ebpf.LoadPinnedProgram(filepath.Join(s.mapsDir(s.held), programPin), nil)
	if err != nil {
		return ebpf.NewProgramFromID(ebpf.ProgramID(s.held))
	}
	return program, nil
}
