package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/generate"
	"github.com/parsegate/parsegate/hw/rtl/prove"
	"github.com/parsegate/parsegate/hw/rtl/sim"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// Stream is the run in which a design breaks a claim.
type Stream struct {
	// Frames are all that it was given since its reset.
	Frames [][]byte
	// Waveform is a VCD file.
	Waveform []byte
}

// designOf gives the side of a statement that is a design, or nil.
func designOf(statement *claim.Statement) *rtl.Design {
	for _, side := range []claim.Side{claim.Left, claim.Right} {
		if input := statement.Input(side); input != nil && input.Design() != nil {
			return input.Design()
		}
	}
	return nil
}

func decideDesign(ctx context.Context, statement *claim.Statement, options Options) (*Result, error) {
	search := equiv.Options{Rechecker: options.Solver, Likely: options.Likely, Progress: options.Progress}
	if options.Advisor == nil {
		options.Advisor = generate.Advise
	}
	found, err := prove.Decide(ctx, statement, search, options.Advisor)
	if errors.Is(err, equiv.ErrVacuous) {
		return nil, fmt.Errorf("%s: %w", option.Assume, err)
	}
	if err != nil {
		return nil, err
	}
	result := newResult(statement, found.Result)
	if found.Counterexample != nil {
		err = result.confirmStream(ctx, designOf(statement), found.Counterexample)
	}
	if _, lacksTool := errors.AsType[*diag.MachineError](err); lacksTool {
		return nil, err
	}
	if err != nil {
		result.Reason, result.Witnesses = err.Error(), nil
	}
	result.judge()
	result.noteLatency()
	return result, nil
}

func (r *Result) noteLatency() {
	if r.Proof != nil && r.Certificate.Design != nil {
		r.Notes = append(r.Notes, fmt.Sprintf("a result comes at most %s after its frame's last beat",
			clocks(r.Certificate.Design.Latency())))
	}
}

func clocks(count int) string {
	if count == 1 {
		return "1 clock"
	}
	return fmt.Sprintf("%d clocks", count)
}

// confirmStream repeats a counterexample in Icarus and the interpreter, and puts it in words.
func (r *Result) confirmStream(ctx context.Context, design *rtl.Design, found *prove.Counterexample) error {
	circuit, how := r.Claim.Design.Circuit, "as its BTOR2 only, since Icarus needs Verilog"
	if design.IsVerilog() {
		how = "in Icarus Verilog"
		// Icarus cannot always set the registers. Left undefined, they often do no harm.
		err := repeat(ctx, design, found, sim.Presets(circuit, found.Script.Initial))
		if err != nil && repeat(ctx, design, found, nil) != nil {
			return fmt.Errorf("%s: a difference was found but not confirmed: %w", design.Name(), err)
		}
	}
	story := tell(design, found)
	if found.Failure != prove.Wrong {
		r.Objections = slices.Concat([]string{objection(design, found)}, story, []string{"replayed " + how})
	} else {
		r.Witnesses = []equiv.Witness{*found.Witness}
		if err := r.confirmWitnesses(func() ([2]*claim.Reading, error) { return readSides(r.Statement) }); err != nil {
			return err
		}
		r.Replays[0][r.Claim.Design.Side] = how
		r.Environments[0] = append(r.Environments[0], story...)
	}
	r.Stream = &Stream{Waveform: sim.Waveform(design, circuit, found.Script)}
	for _, frame := range found.Script.Frames() {
		r.Stream.Frames = append(r.Stream.Frames, frame.Data)
	}
	return nil
}

// repeat is an error unless Icarus gives the counterexample's results at its clocks. An undefined value may
// stand for any.
func repeat(ctx context.Context, design *rtl.Design, found *prove.Counterexample, presets []sim.Preset) error {
	bench, err := sim.NewBench(ctx, design, presets)
	if err != nil {
		return err
	}
	defer bench.Close()
	var results []sim.Result
	err = bench.Run(ctx, slices.Values(found.Script.Clocks), func(result sim.Result) {
		isExpected := func(expected sim.Result) bool { return expected.Clock == result.Clock }
		if result.Valid != nil || slices.ContainsFunc(found.Results, isExpected) {
			results = append(results, result)
		}
	})
	if err != nil {
		return err
	}
	admits := func(got, expected *big.Int) bool { return got == nil || got.Cmp(expected) == 0 }
	isSame := func(got, expected sim.Result) bool {
		return got.Clock == expected.Clock && admits(got.Accepted, expected.Accepted) &&
			slices.EqualFunc(got.Members, expected.Members, admits)
	}
	if !slices.EqualFunc(results, found.Results, isSame) {
		return errors.New("the design gives other results in Icarus Verilog than as Yosys reads it")
	}
	return nil
}

func objection(design *rtl.Design, found *prove.Counterexample) string {
	if found.Failure == prove.Missing {
		return fmt.Sprintf("%s gives no result for frame %d", design.Name(), found.Frame+1)
	}
	return fmt.Sprintf("%s gives a result at clock %d, when no frame that has ended is without one",
		design.Name(), found.Results[len(found.Results)-1].Clock)
}

// maxToldBytes keeps a long frame out of the text. The capture and the waveform have it whole.
const maxToldBytes = 160

// tell says what the design is given. Clocks count from 0, after the reset.
func tell(design *rtl.Design, found *prove.Counterexample) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(found.Script.Initial)) {
		if value := found.Script.Initial[name]; value != 0 {
			lines = append(lines, fmt.Sprintf("register %s holds %#x before the reset", name, value))
		}
	}
	for i, frame := range found.Script.Frames() {
		var idle []string
		for now := frame.First; now < frame.Last; now++ {
			if !found.Script.Clocks[now].Valid {
				idle = append(idle, fmt.Sprint(now))
			}
		}
		line := fmt.Sprintf("frame %d, of %d bytes, at clocks %d to %d", i+1, len(frame.Data), frame.First, frame.Last)
		switch {
		case len(idle) > 4:
			line += fmt.Sprintf(", %d of them idle", len(idle))
		case len(idle) > 0:
			line += ", idle at " + strings.Join(idle, " and ")
		}
		end := found.Script.Clocks[frame.Last]
		if junk := end.Data[end.Kept():]; slices.ContainsFunc(junk, func(b byte) bool { return b != 0 }) {
			line += fmt.Sprintf(", with %x in the lanes that are not kept", junk)
		}
		if found.Failure == prove.Wrong && i == found.Frame {
			line += fmt.Sprintf(": the packet above, whose result comes at clock %d", found.Results[i].Clock)
		} else if len(frame.Data) <= maxToldBytes {
			line += fmt.Sprintf(": %x", frame.Data)
		}
		lines = append(lines, line)
	}
	return append(lines, tellOthers(design, found.Script)...)
}

// tellOthers names the inputs outside the interface, and the undefined values, that the failure needs.
func tellOthers(design *rtl.Design, script sim.Script) (lines []string) {
	for _, clock := range script.Clocks {
		for _, name := range slices.Sorted(maps.Keys(clock.Others)) {
			line := cmp.Or(describeInput(design, name), "an undefined value (x) that is not taken as zero")
			if clock.Others[name] != 0 && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func describeInput(design *rtl.Design, limb string) string {
	name, _, _ := strings.Cut(limb, " ")
	if !slices.ContainsFunc(design.Ports().Inputs, func(port rtl.Port) bool { return port.Name == name }) {
		return ""
	}
	return fmt.Sprintf("the input %s is not always zero; %s makes it a constant", name, option.Ties)
}
