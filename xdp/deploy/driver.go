package deploy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/xdp"
)

// This file foresees what a driver would refuse, so that a dry run fails where the real one would.

// checkDriver refuses a device that would not take the parser, or not do all that the parser asks of it.
func checkDriver(nic *hw.NIC, d *Description) error {
	if err := checkMode(nic, d.Mode); err != nil {
		return err
	}
	problems := slices.Concat(obstacles(nic, d.Mode), lostMetadata(nic, d))
	if len(problems) == 0 {
		return nil
	}
	// Whoever has to set the device up is told of the MTU in the same breath.
	list := strings.Join(append(problems, splitFrames(nic, d)...), "\n  ")
	return diag.Machinef("cannot attach to %s in %s mode:\n  %s", nic.Described(), d.Mode, list)
}

// checkMode asks the kernel, which is surer than the features that a driver reports.
func checkMode(nic *hw.NIC, mode Mode) error {
	switch mode {
	case Native:
		for _, device := range wholeStack(nic) {
			if err := tryBinding(device); errors.Is(err, syscall.EOPNOTSUPP) {
				message := fmt.Sprintf("cannot attach to %s in native mode: %s has no native XDP; %s works anywhere, more slowly",
					nic.Name, device.Described(), option.Mode.With(Generic.String()))
				return &diag.MachineError{Message: message, Err: err}
			}
		}
	case Offload:
		err := tryBinding(nic)
		if errors.Is(err, os.ErrPermission) {
			return xdp.KernelError("offload to "+nic.Name, err)
		}
		if err != nil {
			message := fmt.Sprintf("cannot offload to %s: the driver or its firmware does not run XDP programs in hardware; "+
				"%s runs them in the driver", nic.Described(), option.Mode.With(Native.String()))
			return &diag.MachineError{Message: message, Err: err}
		}
		// bpf_map_offload_map_alloc takes nothing less.
		return needCapabilities("offload to "+nic.Name, []string{"CAP_SYS_ADMIN"})
	case Generic, TCIngress, TCEgress:
	}
	return nil
}

// wholeStack gives a device and all beneath it. A native program is handed down through each.
func wholeStack(nic *hw.NIC) []*hw.NIC {
	devices := []*hw.NIC{nic}
	for i := range nic.Beneath {
		devices = append(devices, wholeStack(&nic.Beneath[i])...)
	}
	return devices
}

// tryBinding loads an empty program for offload to a device, and attaches nothing. The kernel answers
// EOPNOTSUPP if the driver has no XDP at all, and EINVAL if it has not registered for offload.
func tryBinding(nic *hw.NIC) error {
	probe, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type:         ebpf.XDP,
		AttachType:   ebpf.AttachXDP,
		Ifindex:      uint32(nic.Index),
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, int32(xdp.Pass)), asm.Return()},
	})
	if err != nil {
		return err
	}
	return probe.Close()
}

// obstacles lists what is sure to make a first attach fail. A device that has a program is past those.
func obstacles(nic *hw.NIC, mode Mode) (problems []string) {
	if nic.Program != nil || mode.IsTC() {
		return nil
	}
	if nic.ProgramAbove != "" {
		problems = append(problems, nic.ProgramAbove+", which lies on top of it, has an XDP program")
	}
	for _, obstacle := range nic.Native.Obstacles {
		if mode == Native && !obstacle.Doubtful {
			problems = append(problems, withRemedy(obstacle))
		}
	}
	return problems
}

func withRemedy(obstacle hw.Obstacle) string {
	if obstacle.Remedy == nil {
		return obstacle.Why
	}
	return obstacle.Why + "; run: " + inThisNamespace(shell.Command(obstacle.Remedy...))
}

// lostMetadata lists the devices that would pass every packet without its record.
func lostMetadata(nic *hw.NIC, d *Description) (problems []string) {
	for _, receiver := range nic.Receivers() {
		if d.Mode == Native && d.hasMetadata() && receiver.Native.Metadata == hw.No {
			problems = append(problems, fmt.Sprintf("%s has no room for metadata; %s hands the record to an XDP program, "+
				"and %s has room", receiver.Described(), option.Next, option.Mode.With(Generic.String())))
		}
	}
	return problems
}

// driverWarnings says what a change will do to traffic, and what cannot be foreseen.
func driverWarnings(nic *hw.NIC, d *Description, action Action) (warnings []string) {
	if d.Mode != Native {
		return nil
	}
	const loses = " for a moment, which loses packets"
	switch {
	case action == Swap && nic.Native.Swap == hw.Stops:
		warnings = append(warnings, "each swap stops "+nic.Described()+loses)
	case action == Attach && nic.Native.Attach == hw.Stops:
		warnings = append(warnings, "the first attach, and a detach, stop "+nic.Described()+loses)
	}
	for _, obstacle := range nic.Native.Obstacles {
		if action == Attach && obstacle.Doubtful {
			warnings = append(warnings, withRemedy(obstacle))
		}
	}
	if d.hasMetadata() && nic.Native.Metadata == hw.Unknown {
		warnings = append(warnings, "whether "+nic.Described()+" has room for metadata is not known")
	}
	return warnings
}
