package deploy

import (
	"cmp"
	"strings"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp"
)

// check finds at once what would make any deployment in this place fail, so that no time is spent
// on a proof. It gives the device.
func (t Target) check(d *Description) (*hw.NIC, error) {
	s, err := t.openFor("deploy", loading, reading)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.checkDevice(d); err != nil {
		return nil, err
	}
	// An object is not yet known, and a spec is compiled to suit.
	best := *d
	best.MaxFrame, best.Fragments, best.FirstBuffer = claim.LongestFrame, d.Mode == Native, new(0)
	if err := checkDriver(s.nic, &best); err != nil {
		return nil, err
	}
	return s.nic, refuseUncovered(s.nic, withTCAdvice(splitFrames(s.nic, &best), s.nic, &best))
}

func refuseUncovered(nic *hw.NIC, problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return diag.Machinef("the proof does not cover what %s delivers:\n  %s", nic.Name, strings.Join(problems, "\n  "))
}

// preflight refuses a device that delivers what the proof does not cover, or that cannot do what
// the parser needs. It warns of what it cannot find out.
func preflight(nic *hw.NIC, d *Description, objectFile []byte) (warnings []string, err error) {
	if err := cmp.Or(checkDriver(nic, d), refuseUncovered(nic, withTCAdvice(uncovered(nic, d), nic, d))); err != nil {
		return nil, err
	}
	for _, receiver := range nic.Receivers() {
		if len(d.VLANTags) > 0 && !d.Mode.IsTC() && receiver.Kind == hw.Veth && receiver.Elsewhere {
			warnings = append(warnings, "the peer of "+receiver.Name+" is in another namespace; "+
				"if it has VLAN devices, turn its txvlan off there, or their tags never enter the frame")
		}
	}
	if d.Variant != nil && d.Variant.Metadata {
		err = probeMetadata(objectFile)
	}
	return warnings, err
}

// probeMetadata asks the kernel, in a test run, for as much metadata as the record takes.
func probeMetadata(objectFile []byte) error {
	spec, _, err := xdp.ReadSpec(objectFile, xdp.Options{})
	if err != nil {
		return err
	}
	size := int32(spec.Maps[object.RecordMap].ValueSize)
	grants := func(size int32) bool {
		probe, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.XDP, AttachType: ebpf.AttachXDP,
			Instructions: asm.Instructions{asm.Mov.Imm(asm.R2, -size), asm.FnXdpAdjustMeta.Call(), asm.Return()}})
		if err != nil {
			return false
		}
		defer func() { _ = probe.Close() }()
		result, err := probe.Run(&ebpf.RunOptions{Data: make([]byte, 64)})
		return err == nil && result == 0
	}
	// Metadata lies in XDP_PACKET_HEADROOM, and a record is whole words.
	const headroom, word = 256, 8
	most := min(size, headroom)
	for most > 0 && !grants(most) {
		most -= word
	}
	switch most {
	case size:
		return nil
	case 0:
		return diag.Machinef("this kernel refuses bpf_xdp_adjust_meta, so the record cannot go into metadata; "+
			"%s hands it to an XDP program without", option.Next)
	}
	return diag.Machinef("the record takes %d bytes, and this kernel allows %d of metadata; export less with %s",
		size, most, option.DeployExport)
}
