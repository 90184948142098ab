package prove

import (
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl/sim"
)

// Failure is a way in which a design breaks the claim.
type Failure int

const (
	Wrong   Failure = iota // a frame's result is not the spec's
	Unowed                 // a result comes while every frame that has ended has had its own
	Missing                // a frame has no result clocked.MaxLatency clocks after the stream's end
)

// Counterexample is a run of the design that breaks the claim.
type Counterexample struct {
	Failure Failure
	// Script goes on until the failure shows.
	Script sim.Script
	// Results are all up to the failure. The last is the one at fault, unless that is Missing.
	Results []sim.Result
	// Frame indexes the script's frames, unless the failure is Unowed.
	Frame int
	// Witness is set if the failure is Wrong.
	Witness *equiv.Witness

	// unknowns are the spec's open inputs.
	unknowns []equiv.Unknown
}

// lingering is how long a design is watched for a further result, once all have come.
const lingering = 8

// Differs holds a design's result against the spec, and gives a witness if the claim is false of the two.
func Differs(c *claim.Claim, frame []byte, result sim.Result, unknowns []equiv.Unknown) *equiv.Witness {
	unknowns = append(slices.Clip(unknowns), equiv.Unknown{Name: claim.PortName(0), Value: result.Accepted.Uint64()})
	number := 1
	for i, member := range c.Design.Circuit.Members {
		for limb := range slices.Backward(member) {
			value := new(big.Int).Rsh(result.Members[i], uint(limb*term.MaxWidth))
			value.And(value, new(big.Int).SetUint64(term.Mask(term.MaxWidth)))
			unknowns = append(unknowns, equiv.Unknown{Name: claim.PortName(number), Value: value.Uint64()})
			number++
		}
	}
	return equiv.Replay(c, frame, unknowns)
}

// covers reports whether the claim is about a frame of this length.
func (s *search) covers(frame []byte, unknowns []equiv.Unknown) bool {
	world := ir.World{Packet: frame, Unknown: func(name string, args []uint64) uint64 {
		at := slices.IndexFunc(unknowns, func(u equiv.Unknown) bool { return u.Name == name && slices.Equal(u.Args, args) })
		if at < 0 {
			return 0
		}
		return unknowns[at].Value
	}}
	eval := term.Evaluator{Symbol: world.Symbol}
	return eval.Value(s.claim.Domain) == 1
}

// play runs a script, and then idle clocks, and gives the first failure or nil. It notes the latency that it sees.
func (s *search) play(script sim.Script, unknowns []equiv.Unknown) *Counterexample {
	frames := script.Frames()
	if slices.ContainsFunc(frames, func(frame sim.Frame) bool { return !s.covers(frame.Data, unknowns) }) {
		return nil
	}
	found := &Counterexample{Script: sim.Script{Initial: script.Initial}, unknowns: unknowns}
	s.model.Start(script.Initial)
	rest := sim.Idle(len(s.machine.Circuit.Lanes))
	for now, after := 0, 0; after <= clocked.MaxLatency; now++ {
		clock := rest
		if now < len(script.Clocks) {
			clock = script.Clocks[now]
		} else {
			after++
		}
		found.Script.Clocks = append(found.Script.Clocks, clock)
		result, changed := s.model.Step(clock)
		s.work += s.size
		if result != nil && s.breaks(found, frames, *result) {
			return found
		}
		isAnswered := len(found.Results) == len(frames)
		if after > 0 && !changed && result == nil || isAnswered && after > s.timing.Outputs+lingering {
			break
		}
	}
	if len(found.Results) == len(frames) {
		return nil
	}
	found.Failure, found.Frame = Missing, len(found.Results)
	return found
}

// breaks adds a result to a run, and reports whether it is at fault.
func (s *search) breaks(run *Counterexample, frames []sim.Frame, result sim.Result) bool {
	run.Frame, run.Results = len(run.Results), append(run.Results, result)
	if run.Frame == len(frames) || frames[run.Frame].Last > result.Clock {
		run.Failure = Unowed
		return true
	}
	frame := frames[run.Frame]
	s.delay = max(s.delay, result.Clock-frame.Last-s.timing.Outputs)
	run.Witness = Differs(s.claim, frame.Data, result, run.unknowns)
	return run.Witness != nil
}
