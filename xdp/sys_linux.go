package xdp

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/affinity"
)

// missingCapabilities names the capabilities that loading a parser takes and this process lacks.
func missingCapabilities() []string {
	var sets [2]unix.CapUserData
	if unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]) != nil {
		return nil
	}
	has := func(bit int) bool { return sets[bit/32].Effective>>(bit%32)&1 != 0 }
	if has(unix.CAP_SYS_ADMIN) {
		return nil
	}
	var missing []string
	for _, capability := range []struct {
		name string
		bit  int
	}{{"CAP_BPF", unix.CAP_BPF}, {"CAP_NET_ADMIN", unix.CAP_NET_ADMIN}, {"CAP_PERFMON", unix.CAP_PERFMON}} {
		if !has(capability.bit) {
			missing = append(missing, capability.name)
		}
	}
	return missing
}

// OnOneCPU calls f with its thread held on the CPU that it is already on, so that what a test run
// leaves in a per-CPU map is found under that CPU's number.
func OnOneCPU(f func(cpu int) error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cpu, err := affinity.Current()
	if err != nil {
		return err
	}
	return affinity.On(cpu, func() error { return f(cpu) })
}

// AwaitRunningPrograms returns once every run of an XDP program that had begun has ended.
func AwaitRunningPrograms() {
	const global = 1 // MEMBARRIER_CMD_GLOBAL, which waits for an RCU grace period
	_, _, errno := unix.Syscall(unix.SYS_MEMBARRIER, global, 0, 0)
	if errno != 0 {
		// Kernels with nohz_full refuse it.
		time.Sleep(50 * time.Millisecond)
	}
}
