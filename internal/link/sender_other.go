//go:build !linux

package link

import (
	"errors"

	"github.com/parsegate/parsegate/internal/traffic"
)

func openSender(Method, Station, int, traffic.Frames) (sender, error) {
	return nil, errors.ErrUnsupported
}

func onCPU(int, func() error) error { return errors.ErrUnsupported }

func (Port) carrierChanges() (uint32, error) { return 0, errors.ErrUnsupported }
