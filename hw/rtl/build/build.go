// Package build writes a spec as Verilog and proves the text. It stands outside the trusted base, as the
// generator does: what it writes is read back through Yosys and proven like anyone else's file.
package build

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl/generate"
	"github.com/parsegate/parsegate/internal/option"
)

// Options say what to write.
type Options struct {
	// Name is what reports call the file.
	Name string
	// Width is the bits of a beat: a multiple of 8, from 64 to 1024.
	Width int
	// Export lists the paths of the outputs that get ports, or says "none". The default is all.
	Export []string
	Solver cert.Solver
	// Progress, if set, is called often with the work done so far.
	Progress func(equiv.Stats)
}

// Order gives what the proof must be about.
func (o Options) Order() claim.DesignOrder {
	return claim.DesignOrder{Export: o.Export, Width: o.Width}
}

// Result is the proof about a module, or the reason why there is none.
type Result struct {
	*check.Result
	// Verilog is the file. It is nil unless the outcome is Holds.
	Verilog []byte
	// Module is its name, and Latency the clocks from a frame's last beat to its result.
	Module          string
	Stages, Latency int
	// ZeroInputs names the inputs and value sets that were taken as zero or empty.
	ZeroInputs []string
}

// Verilog writes a spec as a pipeline, reads that back and proves it against the spec. The outcome Fails means
// that the spec's result depends on an unspecified value, or else that the generator is at fault. Without Yosys
// the error is a *diag.MachineError.
func Verilog(ctx context.Context, spec *check.Parser, options Options) (*Result, error) {
	if err := spec.Input().NeedSpec(); err != nil {
		return nil, err
	}
	built := &Result{Module: spec.Input().ParserName()}
	var err error
	built.Result, err = built.prove(ctx, spec.Input(), options)
	if err != nil {
		built.Result, err = check.LimitAsResult(spec.Input().Explain(err))
	}
	if err != nil {
		return nil, err
	}
	built.Verilog = built.Proof.Design()
	bySpec := func(choice equiv.Choice) bool { return choice.Side == claim.Left }
	if len(built.Witnesses) > 0 && slices.ContainsFunc(built.Witnesses[0].Choices, bySpec) {
		built.Notes = append(built.Notes, fmt.Sprintf(
			"the spec's result depends on an unspecified value; set it in the spec, or build with %s",
			option.Unspecified.With(claim.Zero.String())))
	}
	return built, nil
}

func (r *Result) prove(ctx context.Context, spec *claim.Input, options Options) (*check.Result, error) {
	spec, r.ZeroInputs = spec.ZeroInputs()
	lowered, err := spec.Automaton()
	if err != nil {
		return nil, err
	}
	plan, err := generate.New(ctx, lowered, options.Order())
	if err != nil {
		return nil, err
	}
	var text []byte
	text, r.Latency = plan.Verilog(r.Module)
	r.Stages = plan.Stages()
	statement, err := options.Order().State(ctx, spec, cmp.Or(options.Name, "parser.v"), text)
	if err != nil {
		return nil, err
	}
	how := check.Options{Solver: options.Solver, Likely: true, Progress: options.Progress, Advisor: plan.Advise}
	return check.Decide(ctx, statement, how)
}

// What a frame takes on an Ethernet link besides the bytes that a MAC hands on: the check sequence, the preamble
// and the gap (IEEE 802.3). shortestFrame is without those.
const (
	overhead      = 4 + 8 + 12
	shortestFrame = 60
)

// Clock gives the megahertz at which a parser of some width keeps up with a link, whatever the frames.
//
// A frame begins a new beat. So the worst is the shortest, or the first that needs one more beat. From there
// the rate only rises or only falls, towards that of an endless frame.
func Clock(gigabits float64, width int) float64 {
	bytes, beatsPerBit := width/8, 1/float64(width)
	for length := shortestFrame; length <= shortestFrame+2*bytes; length++ {
		beats := (length + bytes - 1) / bytes
		beatsPerBit = max(beatsPerBit, float64(beats)/float64(8*(length+overhead)))
	}
	return 1000 * gigabits * beatsPerBit
}
