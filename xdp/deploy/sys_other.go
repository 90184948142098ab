//go:build !linux

package deploy

import (
	"errors"
	"os"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/hw"
)

// Every operation asks for its capabilities first, and so gets no further here.
func lacking([]string) ([]string, error) { return nil, errors.ErrUnsupported }

func checkOwner(string) error                            { return errors.ErrUnsupported }
func lockFile(*os.File, bool) error                      { return errors.ErrUnsupported }
func markDirectory(string) (*os.File, error)             { return nil, errors.ErrUnsupported }
func isMarked(string) bool                               { return false }
func enteredNamespace() string                           { return "" }
func bootID() string                                     { return "" }
func sinceBoot() time.Duration                           { return 0 }
func isBPFFS(string) bool                                { return false }
func bpfMounts() []mount                                 { return nil }
func sharesMounts(int) bool                              { return false }
func mountBPFFS(string) error                            { return errors.ErrUnsupported }
func unmount(string) error                               { return errors.ErrUnsupported }
func networkNamespace() string                           { return "" }
func newDeviceMap(*ebpf.MapSpec, int) (*ebpf.Map, error) { return nil, errors.ErrUnsupported }

func sshConnections(*hw.NIC) ([]connection, error) { return nil, errors.ErrUnsupported }

// GuardCommand needs Linux.
func GuardCommand(string, ...string) func() error {
	return func() error { return errors.ErrUnsupported }
}
