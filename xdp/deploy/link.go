package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp"
)

var attachFlags = map[Mode]link.XDPAttachFlags{
	Native:  link.XDPDriverMode,
	Generic: link.XDPGenericMode,
	Offload: link.XDPOffloadMode,
}

// xdpHook gives the parser the device's XDP hook for itself, through a pinned BPF link.
type xdpHook struct{}

func (xdpHook) anchor() string { return linkPin }

// openPinnedLink gives nil if there is no such pin.
func openPinnedLink(pins, name string) (link.Link, *link.Info, error) {
	pinned, err := link.LoadPinnedLink(filepath.Join(pins, name), nil)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, xdp.KernelError("open the link in "+pins, err)
	}
	info, err := pinned.Info()
	if err != nil {
		return nil, nil, errors.Join(xdp.KernelError("read the link in "+pins, err), pinned.Close())
	}
	return pinned, info, nil
}

func (xdpHook) open(pins string) (attachment, uint32, error) {
	pinned, info, err := openPinnedLink(pins, linkPin)
	if pinned == nil {
		return nil, 0, err
	}
	held := uint32(info.Program)
	// A link whose device has gone stays pinned, attached to nothing.
	if info.XDP() == nil || info.XDP().Ifindex == 0 {
		return nil, held, pinned.Close()
	}
	return &xdpLink{bpfLink{pinned}, int(info.XDP().Ifindex), held}, held, nil
}

func (xdpHook) check(s *session, _ *Description) error {
	other := s.otherOwner()
	if other == "" {
		return nil
	}
	remedy := fmt.Sprintf("to run both, attach that one with xdp-loader, and deploy with %s", option.Share)
	if mayBeDispatcher(s.nic.Program) {
		remedy = fmt.Sprintf("%s joins a libxdp dispatcher", option.Share)
	}
	return diag.Machinef("%s already has %s, which is not from %s; "+
		"parsegate never replaces another owner's program; %s", s.Device, other, s.StateDir, remedy)
}

func (xdpHook) adapt(*session, *ebpf.ProgramSpec) error { return nil }

func (xdpHook) attach(s *session, program *ebpf.Program, d *Description) (attachment, error) {
	attached, err := xdp.Link(s.nic.Index, attachFlags[d.Mode], program)
	if err != nil {
		return nil, s.attachError(d.Mode, err)
	}
	step("linked")
	// This replaces a link whose device has gone.
	if err := replacePin(filepath.Join(s.Pins, linkPin), attached.Pin); err != nil {
		return nil, errors.Join(err, attached.Close())
	}
	return &xdpLink{bpfLink: bpfLink{attached}, index: s.nic.Index}, nil
}

// xdpLink is the attachment of xdpHook.
type xdpLink struct {
	bpfLink
	index int
	// held is the program's ID when the link was opened, which is when the devices were read too.
	held uint32
}

func (*xdpLink) hook() hook { return xdpHook{} }

func (l *xdpLink) isOn(index int, xdpProgram *hw.Program) bool {
	// A device with programs in several modes gives no ID.
	return index == l.index && xdpProgram != nil && (xdpProgram.ID == l.held || xdpProgram.ID == 0)
}

func (l *xdpLink) swap(s *session, program *ebpf.Program, d *Description) error {
	if err := l.link.Update(program); err != nil {
		// nfp_net_bpf_offload has no other cause for this.
		if d.Mode == Offload && errors.Is(err, syscall.EBUSY) {
			err = &xdp.DriverError{Err: err, Reason: "its firmware cannot replace a running program; detach first"}
		}
		return xdp.Refusal("swap the parser on "+s.nic.Described(), s.nic, attachFlags[d.Mode], err)
	}
	return nil
}

// bpfLink is what the attachments at XDP and at tcx have in common.
type bpfLink struct{ link link.Link }

func (l bpfLink) detach(s *session) error {
	if err := l.link.Detach(); err != nil {
		return xdp.KernelError("detach from "+s.Device, err)
	}
	return nil
}

func (l bpfLink) close() { _ = l.link.Close() }

func (s *session) attachError(mode Mode, err error) error {
	return xdp.Refusal(fmt.Sprintf("attach to %s in %s mode", s.nic.Described(), mode), s.nic, attachFlags[mode], err)
}
