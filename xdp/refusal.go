package xdp

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/parsegate/parsegate/hw"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/shell"
)

// DriverError is a device's refusal of a program.
type DriverError struct {
	Err error
	// Reason is in the words of the driver or the kernel. Some drivers have none, or only log theirs.
	Reason string
}

func (e *DriverError) Error() string {
	if e.Reason == "" {
		return e.Err.Error()
	}
	return e.Reason
}

func (e *DriverError) Unwrap() error { return e.Err }

// Link attaches a program through a BPF link. A refusal is a *DriverError.
func Link(index int, mode link.XDPAttachFlags, program *ebpf.Program) (link.Link, error) {
	attached, err := link.AttachXDP(link.XDPOptions{Program: program, Interface: index, Flags: mode})
	if err == nil || errors.Is(err, os.ErrPermission) {
		return attached, err
	}
	refusal := &DriverError{Err: err}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		refusal.Err = errno
	}
	// For a link, the kernel hands the reason only to a tracepoint. Over netlink it comes with the answer.
	again := Replace(index, mode, nil, program)
	if again == nil {
		return nil, errors.Join(refusal, Replace(index, mode, program, nil))
	}
	if told, ok := errors.AsType[*DriverError](again); ok {
		refusal.Reason = told.Reason
	}
	return nil, refusal
}

// Refusal explains why a device did not take a program: with the driver's reason, and with what
// package hw knows of that driver. The action completes "cannot ...".
func Refusal(action string, nic *hw.NIC, mode link.XDPAttachFlags, err error) error {
	if errors.Is(err, os.ErrPermission) {
		return KernelError(action, err)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "cannot %s: %v", action, err)
	if errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EEXIST) {
		if nic.Program != nil {
			text.WriteString("\n  it already has an XDP program")
		}
	} else if mode == link.XDPDriverMode {
		for _, obstacle := range nic.Native.Obstacles {
			text.WriteString("\n  " + obstacle.Why)
			if obstacle.Remedy != nil {
				text.WriteString("; run: " + shell.Command(obstacle.Remedy...))
			}
		}
		if most := nic.Native.MaxMTU; most != nil && nic.MTU > *most {
			fmt.Fprintf(&text, "\n  its MTU is %d, and a program for one buffer allows %d", nic.MTU, *most)
		}
	}
	if told, ok := errors.AsType[*DriverError](err); !ok || told.Reason == "" {
		if nic.Native.Needs != "" && mode == link.XDPDriverMode {
			text.WriteString("\n  the driver needs " + nic.Native.Needs)
		}
		text.WriteString("\n  the driver gave no reason, but may have logged one; run: dmesg | tail")
	}
	return &diag.MachineError{Message: text.String(), Err: err}
}
