//go:build !linux

package xdp

import (
	"errors"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

func missingCapabilities() []string { return nil }

// OnOneCPU needs Linux.
func OnOneCPU(func(cpu int) error) error {
	return KernelError("pin a thread", errors.ErrUnsupported)
}

// Replace needs Linux.
func Replace(int, link.XDPAttachFlags, *ebpf.Program, *ebpf.Program) error {
	return errors.ErrUnsupported
}

// AwaitRunningPrograms has none to wait for.
func AwaitRunningPrograms() {}
