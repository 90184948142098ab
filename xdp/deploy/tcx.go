package deploy

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/xdp"
)

// hasTCX reports whether the kernel has tcx, as Linux does from 6.6 on.
var hasTCX = sync.OnceValue(func() bool {
	const loopback = 1
	_, err := tcxHook{TCIngress}.programsOn(loopback)
	return err == nil
})

// tcxHook puts the parser in front of a device's other TC programs, through a pinned BPF link.
type tcxHook struct{ mode Mode }

func (h tcxHook) anchor() string { return "link-at-" + h.mode.String() }

func (h tcxHook) attachType() ebpf.AttachType {
	if h.mode == TCEgress {
		return ebpf.AttachTCXEgress
	}
	return ebpf.AttachTCXIngress
}

// programsOn gives the IDs of the programs at the hook of a device in this namespace.
func (h tcxHook) programsOn(index int) (ids []uint32, err error) {
	result, err := link.QueryPrograms(link.QueryOptions{Target: index, Attach: h.attachType()})
	if err != nil {
		return nil, err
	}
	for _, program := range result.Programs {
		ids = append(ids, uint32(program.ID))
	}
	return ids, nil
}

func (h tcxHook) open(pins string) (attachment, uint32, error) {
	pinned, info, err := openPinnedLink(pins, h.anchor())
	if pinned == nil {
		return nil, 0, err
	}
	held := uint32(info.Program)
	// A link whose device has gone stays pinned, attached to nothing.
	if info.TCX() == nil || info.TCX().Ifindex == 0 {
		return nil, held, pinned.Close()
	}
	attached := &tcxLink{tcxHook: h, bpfLink: bpfLink{pinned}}
	// If the index is another namespace's, a device here has other programs, or there is none.
	if ids, _ := h.programsOn(int(info.TCX().Ifindex)); slices.Contains(ids, held) {
		attached.index = int(info.TCX().Ifindex)
	}
	return attached, held, nil
}

// check refuses nothing: the hook has room for other owners' programs too.
func (tcxHook) check(*session, *Description) error { return nil }

func (tcxHook) adapt(*session, *ebpf.ProgramSpec) error { return nil }

func (h tcxHook) attach(s *session, program *ebpf.Program, _ *Description) (attachment, error) {
	// A program that came first could pass a packet without asking the parser.
	options := link.TCXOptions{Interface: s.nic.Index, Program: program, Attach: h.attachType(), Anchor: link.Head()}
	attached, err := link.AttachTCX(options)
	if err != nil {
		return nil, xdp.KernelError("attach to "+s.Device+" at "+h.mode.String(), err)
	}
	step("linked")
	if err := replacePin(filepath.Join(s.Pins, h.anchor()), attached.Pin); err != nil {
		return nil, errors.Join(err, attached.Close())
	}
	return &tcxLink{h, bpfLink{attached}, s.nic.Index}, nil
}

// tcxLink is the attachment of tcxHook.
type tcxLink struct {
	tcxHook
	bpfLink
	// index is zero if the device is in another namespace.
	index int
}

func (l *tcxLink) hook() hook { return l.tcxHook }

func (l *tcxLink) isOn(index int, _ *hw.Program) bool { return index == l.index }

func (l *tcxLink) swap(s *session, program *ebpf.Program, _ *Description) error {
	if err := l.link.Update(program); err != nil {
		return xdp.KernelError("swap the parser on "+s.Device, err)
	}
	return nil
}

// tcxPrograms gives the programs at the tcx hook that the current parser belongs on, in the order of running.
func (s *session) tcxPrograms() []uint32 {
	if s.nic == nil || s.Current == nil || !s.Current.Mode.IsTC() {
		return nil
	}
	ids, _ := tcxHook{s.Current.Mode}.programsOn(s.nic.Index) // a kernel without tcx has none
	return ids
}
