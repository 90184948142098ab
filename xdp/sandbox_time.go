package xdp

import (
	"time"

	"github.com/parsegate/parsegate/xdp/veth"
)

// Time runs each frame once, and adds up the times that the kernel reports. Those leave out the system calls
// and the copying, but not the reading of the clock.
func (s *Sandbox) Time(frames [][]byte) (total time.Duration, err error) {
	program := s.collection.Programs[s.spec.Name]
	runAll := func() error {
		return runOn(s.cpu, func() error {
			for _, frame := range frames {
				_, elapsed, err := program.Benchmark(frame, 1, nil)
				if err != nil {
					return err
				}
				total += elapsed
			}
			return nil
		})
	}
	if s.confined {
		err = veth.Alone(runAll)
	} else {
		err = runAll()
	}
	if err != nil {
		return 0, KernelError("run "+s.spec.Name, err)
	}
	// A full buffer would spare later runs their work.
	_, err = s.drain()
	return total, err
}
