package harness

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/results"
	"github.com/parsegate/parsegate/internal/traffic"
)

// objectField has an object in the place of the build. Its rivals must be proven to do all that it does.
func (s *Session) objectField(options KernelOptions) (f field, err error) {
	f.options = options.Time
	f.options.MayRemember = true
	s.notef("Maps start as just loaded, and keep what the frames leave in them.")
	for i, p := range slices.Concat([]*check.Parser{s.spec}, options.Against) {
		if !p.IsObject() {
			return f, fmt.Errorf("%s: this is a spec; build it first", option.Against.With(p.Name()))
		}
		// Any contents of the maps count here, since frames may fill them.
		reading, err := p.Input().ReadAlone(claim.Alone{Program: p.Options().Program})
		if err != nil {
			return f, err
		}
		// The other methods run many frames in one buffer, with no kernel around them.
		actsOutside := func(e ir.Effect) bool { return e.Kind != ir.Map && e.Kind != ir.Global }
		if reading.Code.Program.Kind == object.TC || slices.ContainsFunc(reading.Automaton.Effects, actsOutside) {
			f.options.Method = bench.SingleRuns
		}
		proven := true
		if i > 0 {
			result, err := s.prover.Check(s.spec, p, check.Options{})
			proven, err = s.admit(p.Name(), result, err, options)
			if err != nil {
				return f, err
			}
		}
		f.add(p.Object(), reading.Code.Program.Name, results.Program{Name: p.Name(), Proven: proven})
	}
	return f, nil
}

// passedShare is acceptedShare for an object, with each frame as the first after loading.
func (s *Session) passedShare(frames traffic.Frames) (float64, error) {
	reading, err := s.spec.Fresh()
	if err != nil {
		return 0, err
	}
	runner, accepted := ir.NewRunner(reading.Automaton), 0
	for _, frame := range frames {
		run, err := runner.Run(ir.World{Packet: frame})
		if err != nil {
			return 0, err
		}
		if run.Exit.Verdict == ir.Accept {
			accepted++
		}
	}
	return float64(accepted) / float64(len(frames)), nil
}

func describeFailure(result *check.Result) string {
	if len(result.Witnesses) == 0 {
		return result.Objections[0]
	}
	return fmt.Sprintf("it differs on the packet %x", result.Witnesses[0].Packet)
}
