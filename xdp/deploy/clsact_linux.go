package deploy

import (
	"errors"
	"hash/crc32"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/xdp"
)

// clsactHook makes the parser a filter of a device's clsact qdisc, on kernels without tcx. The filter
// belongs to the device and not to a pin. It bears the name of the deployment's pins, by which it is found.
type clsactHook struct{ mode Mode }

// firstPriority runs before any other. Of the BPF filters that share it, the latest runs first.
const firstPriority = 1

func (h clsactHook) anchor() string { return "filter-at-" + h.mode.String() }

func (h clsactHook) parent() uint32 {
	if h.mode == TCEgress {
		return netlink.HANDLE_MIN_EGRESS
	}
	return netlink.HANDLE_MIN_INGRESS
}

func deviceAt(index int) netlink.Link {
	return &netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: index}}
}

func (h clsactHook) filtersOn(index int) ([]netlink.Filter, error) {
	filters, err := netlink.FilterList(deviceAt(index), h.parent())
	if err != nil {
		return nil, xdp.KernelError("list the filters at "+h.mode.String(), err)
	}
	return filters, nil
}

func (h clsactHook) open(pins string) (attachment, uint32, error) {
	var note filterNote
	if err := readNote(filepath.Join(pins, h.anchor()), &note); err != nil {
		return nil, 0, xdp.KernelError("read "+filepath.Join(pins, h.anchor()), err)
	}
	return h.find(pins, note)
}

// find gives a deployment's filter on the device of a note, if it is there.
func (h clsactHook) find(pins string, note filterNote) (attachment, uint32, error) {
	filters, err := h.filtersOn(note.Index)
	for _, filter := range filters {
		if ours, isBPF := filter.(*netlink.BpfFilter); isBPF && ours.Name == filepath.Base(pins) {
			return &clsactFilter{h, note, ours.Name}, uint32(ours.Id), nil
		}
	}
	return nil, 0, err
}

// qdiscOn gives the kind of the qdisc that has the place of clsact, or "".
func qdiscOn(index int) (string, error) {
	qdiscs, err := netlink.QdiscList(deviceAt(index))
	if err != nil {
		return "", xdp.KernelError("list the qdiscs", err)
	}
	for _, qdisc := range qdiscs {
		if qdisc.Attrs().Parent == netlink.HANDLE_CLSACT {
			return qdisc.Type(), nil
		}
	}
	return "", nil
}

func (h clsactHook) check(s *session, _ *Description) error {
	kind, err := qdiscOn(s.nic.Index)
	if err != nil {
		return err
	}
	// That qdisc would take the filter, and run it on ingress.
	if kind == "ingress" && h.mode == TCEgress {
		return diag.Machinef("%s has an ingress qdisc, which has no place for a filter on egress; "+
			"move its filters to a clsact qdisc", s.Device)
	}
	filters, err := h.filtersOn(s.nic.Index)
	excludes := func(filter netlink.Filter) bool {
		isAlike := filter.Type() == "bpf" && filter.Attrs().Protocol == unix.ETH_P_ALL
		isInFirstChain := filter.Attrs().Chain == nil || *filter.Attrs().Chain == 0
		return filter.Attrs().Priority == firstPriority && isInFirstChain && !isAlike
	}
	if slices.ContainsFunc(filters, excludes) {
		direction := map[Mode]string{TCIngress: "ingress", TCEgress: "egress"}[h.mode]
		return diag.Machinef("the parser must run first, but another kind of filter has priority %d; "+
			"give that a later one. To see it, run: %s",
			firstPriority, inThisNamespace(shell.Command("tc", "filter", "show", "dev", s.Device, direction)))
	}
	return err
}

func (clsactHook) adapt(*session, *ebpf.ProgramSpec) error { return nil }

func clsactOf(index int) netlink.Qdisc {
	handle := netlink.MakeHandle(0xffff, 0)
	attributes := netlink.QdiscAttrs{LinkIndex: index, Handle: handle, Parent: netlink.HANDLE_CLSACT}
	return &netlink.GenericQdisc{QdiscAttrs: attributes, QdiscType: "clsact"}
}

func (h clsactHook) attach(s *session, program *ebpf.Program, d *Description) (attachment, error) {
	kind, err := qdiscOn(s.nic.Index)
	if err != nil {
		return nil, err
	}
	f := &clsactFilter{h, filterNote{Index: s.nic.Index, MadeQdisc: kind == ""}, filepath.Base(s.Pins)}
	// The note comes first: without a filter it counts for nothing.
	if err := writeNote(filepath.Join(s.Pins, h.anchor()), f.note); err != nil {
		return nil, err
	}
	if f.note.MadeQdisc {
		if err := netlink.QdiscAdd(clsactOf(s.nic.Index)); err != nil && !errors.Is(err, unix.EEXIST) {
			return nil, xdp.KernelError("give "+s.Device+" a clsact qdisc", err)
		}
	}
	step("linked")
	if err := f.swap(s, program, d); err != nil {
		return nil, errors.Join(err, f.dropQdisc(s), s.removeAnchor(h))
	}
	return f, nil
}

// clsactFilter is the attachment of clsactHook.
type clsactFilter struct {
	clsactHook
	note filterNote
	name string
}

func (f *clsactFilter) hook() hook { return f.clsactHook }

func (f *clsactFilter) isOn(index int, _ *hw.Program) bool { return index == f.note.Index }

func (f *clsactFilter) filter(fd int) *netlink.BpfFilter {
	// Other tools count their handles from 1, so this one has its top bit set.
	handle := crc32.ChecksumIEEE([]byte(f.name)) | 1<<31
	attributes := netlink.FilterAttrs{
		LinkIndex: f.note.Index, Parent: f.parent(), Handle: handle, Priority: firstPriority, Protocol: unix.ETH_P_ALL,
	}
	return &netlink.BpfFilter{FilterAttrs: attributes, Fd: fd, Name: f.name, DirectAction: true}
}

func (f *clsactFilter) swap(s *session, program *ebpf.Program, _ *Description) error {
	if err := netlink.FilterReplace(f.filter(program.FD())); err != nil {
		return xdp.KernelError("put the parser on "+s.Device+" at "+f.mode.String(), err)
	}
	return nil
}

func (f *clsactFilter) detach(s *session) error {
	const noProgram = -1
	if err := netlink.FilterDel(f.filter(noProgram)); err != nil {
		return xdp.KernelError("detach from "+s.Device, err)
	}
	return f.dropQdisc(s)
}

// dropQdisc removes the qdisc that attach made, unless others have come to use it.
func (f *clsactFilter) dropQdisc(s *session) error {
	inward, inwardErr := clsactHook{TCIngress}.filtersOn(f.note.Index)
	outward, outwardErr := clsactHook{TCEgress}.filtersOn(f.note.Index)
	if err := errors.Join(inwardErr, outwardErr); err != nil || !f.note.MadeQdisc || len(inward)+len(outward) > 0 {
		return err
	}
	if err := netlink.QdiscDel(clsactOf(f.note.Index)); err != nil {
		return xdp.KernelError("remove the clsact qdisc of "+s.Device, err)
	}
	return nil
}

func (*clsactFilter) close() {}

// runsFirst reports whether no other filter comes before it.
func (f *clsactFilter) runsFirst() bool {
	filters, _ := f.filtersOn(f.note.Index)
	if len(filters) == 0 {
		return true
	}
	first, isBPF := filters[0].(*netlink.BpfFilter)
	return isBPF && first.Name == f.name
}
