//go:build !linux

package deploy

import (
	"errors"

	"github.com/cilium/ebpf"
)

// clsactHook needs Linux. Every operation asks for its capabilities first, and so gets no further here.
type clsactHook struct{ mode Mode }

func (h clsactHook) anchor() string                        { return "filter-at-" + h.mode.String() }
func (clsactHook) open(string) (attachment, uint32, error) { return nil, 0, errors.ErrUnsupported }
func (clsactHook) check(*session, *Description) error      { return errors.ErrUnsupported }
func (clsactHook) adapt(*session, *ebpf.ProgramSpec) error { return errors.ErrUnsupported }
func (clsactHook) find(string, filterNote) (attachment, uint32, error) {
	return nil, 0, errors.ErrUnsupported
}
func (clsactHook) attach(*session, *ebpf.Program, *Description) (attachment, error) {
	return nil, errors.ErrUnsupported
}
