package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/prove"
	"github.com/parsegate/parsegate/hw/rtl/sim"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
)

const (
	// simulatedBytes is how much of a capture goes into one run of the simulator, which starts with a reset. It
	// bounds memory and the files of the run.
	simulatedBytes = 4 << 20
	// idleness is the chance of an idle clock before a beat. So most beats, and most frames, come back to back.
	idleness = 0.1
	// patience is how many idle clocks end a run at first, beyond the design's pipeline.
	patience = 64
	// Result is the What of a Difference in whether a frame gets a result of its own.
	Result = "result"
)

var skippedRunt = fmt.Sprintf("shorter than the %d bytes that the stream allows", claim.MinFrame)

// simulation is a replay on a design.
type simulation struct {
	*ReplayResult
	circuit *rtl.Circuit
	// bench is nil for BTOR2.
	bench       *sim.Bench
	lag         int
	layout      *object.Layout
	comparer    *comparer
	interpreter *interp.Interpreter
	random      *rand.Rand
}

// ReplayDesign is Replay with a simulator in the kernel's place: Icarus for Verilog, and parsegate's own for BTOR2.
// Frames come in order, with seeded idle clocks and junk in the lanes that are not kept. Other inputs are zero
// unless they are tied. No mismatch is shrunk, since it may need the frames before it.
func ReplayDesign(
	ctx context.Context, spec *types.Program, design *rtl.Design, path string, options ReplayOptions,
) (*ReplayResult, error) {
	s, err := newSimulation(spec, design, options)
	if err != nil {
		return nil, err
	}
	reader, err := capture.Open(path, options.Capture)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	if design.IsVerilog() {
		s.Simulator = "Icarus Verilog"
		s.bench, err = sim.NewBench(ctx, design, nil)
		if err != nil {
			return nil, err
		}
		defer s.bench.Close()
	}
	start := time.Now()
	for s.Fault == nil {
		var frames capture.Batch
		s.Fault = s.read(&frames, reader)
		if err := s.replay(ctx, &frames); err != nil {
			return nil, err
		}
	}
	if errors.Is(s.Fault, io.EOF) {
		s.Fault = nil
	}
	s.Elapsed = time.Since(start)
	for reason, count := range reader.Stats().Skipped {
		s.Skipped[reason] += count
	}
	return s.ReplayResult, nil
}

func newSimulation(spec *types.Program, design *rtl.Design, options ReplayOptions) (s *simulation, err error) {
	names, _ := leavesOf(spec)
	var paths []string
	for _, name := range names {
		paths = append(paths, name.Path)
	}
	s = &simulation{layout: claim.PortLayout(design, paths), random: rand.New(rand.NewPCG(1, 1))}
	check, err := pairRecord(spec, &object.Object{Name: design.Name()}, &object.Record{Layout: *s.layout}, options.Pairs)
	if err != nil {
		return nil, err
	}
	s.ReplayResult = &ReplayResult{Skipped: map[string]int{}, NotCompared: check.uncovered, Workers: 1}
	s.Simulator = "parsegate's model of the BTOR2"
	for _, f := range check.fields {
		s.Compared = append(s.Compared, f.member.Path)
	}
	s.circuit, err = design.Circuit(term.NewBuilder())
	if err != nil {
		return nil, err
	}
	s.lag = prove.FindTiming(s.circuit).Outputs
	s.interpreter, err = interp.New(spec, options.Interpreter)
	if err != nil {
		return nil, err
	}
	s.comparer = newComparer(check, s.interpreter)
	return s, nil
}

func (s *simulation) read(c *capture.Batch, reader *capture.Reader) error {
	for size := 0; size < simulatedBytes; {
		packet, err := reader.Next()
		if err != nil {
			return err
		}
		if len(packet.Data) < claim.MinFrame {
			s.Skipped[skippedRunt]++
			continue
		}
		s.count(packet)
		c.Add(packet)
		size += len(packet.Data) + len(s.circuit.Lanes)
	}
	return nil
}

func (s *simulation) replay(ctx context.Context, c *capture.Batch) error {
	if len(c.Frames) == 0 {
		return nil
	}
	var clocks []sim.Clock
	var ends []int
	for _, frame := range c.Frames {
		clocks = append(clocks, sim.Beats(frame, len(s.circuit.Lanes), idleness, s.random)...)
		ends = append(ends, len(clocks)-1)
	}
	start := time.Now()
	results, err := s.run(ctx, clocks, s.lag+patience)
	if err == nil && len(results) < len(c.Frames) {
		results, err = s.run(ctx, clocks, clocked.MaxLatency)
	}
	if err != nil {
		return err
	}
	middle := time.Now()
	for i, frame := range c.Frames {
		parsed, err := s.interpreter.Run(frame)
		if err != nil {
			return fmt.Errorf("packet %d: %w", c.Numbers[i], err)
		}
		var differences []Difference
		switch {
		case i >= len(results):
			differences = []Difference{{Result, "one", "none"}}
		case results[i].Valid == nil:
			differences = []Difference{{Result, "one", undefined}}
		case results[i].Clock < ends[i]:
			differences = []Difference{{Result, "one", "one before the frame has ended"}}
		case i == len(c.Frames)-1 && len(results) > len(c.Frames):
			differences = []Difference{{Result, "one", fmt.Sprint(len(results) - i)}}
		default:
			differences = s.differences(parsed, results[i])
		}
		s.enter(parsed, frame, c.Numbers[i], differences)
	}
	s.KernelTime += middle.Sub(start)
	s.InterpreterTime += time.Since(middle)
	return nil
}

// run plays clocks, and then some idle ones.
func (s *simulation) run(ctx context.Context, clocks []sim.Clock, idle int) (results []sim.Result, err error) {
	clocks = append(slices.Clip(clocks), slices.Repeat([]sim.Clock{sim.Idle(len(s.circuit.Lanes))}, idle)...)
	if s.bench != nil {
		err = s.bench.Run(ctx, slices.Values(clocks), func(result sim.Result) { results = append(results, result) })
		return results, err
	}
	model := sim.NewModel(s.circuit)
	model.Start(nil)
	for i := 0; i < len(clocks) && ctx.Err() == nil; i++ {
		if result, _ := model.Step(clocks[i]); result != nil {
			results = append(results, *result)
		}
	}
	if ctx.Err() != nil {
		return nil, diag.Limitf(diag.Pos{}, "%v", context.Cause(ctx))
	}
	return results, nil
}

const undefined = "undefined"

func (s *simulation) differences(parsed *interp.Result, result sim.Result) []Difference {
	wanted, got := "accept", undefined
	if !parsed.Accepted {
		wanted = "reject (" + cmp.Or(parsed.Error, "no error") + ")"
	}
	if result.Accepted != nil {
		got = [...]string{"reject", "accept"}[result.Accepted.Bit(0)]
	}
	if got == undefined || parsed.Accepted != (got == "accept") {
		return []Difference{{Verdict, wanted, got}}
	}
	if !parsed.Accepted {
		return nil
	}
	// An undefined member is wrong if some value of it would be, so it is tried as zeros and as ones.
	differences := s.comparer.differences(parsed, s.record(result, new(big.Int)))
	if len(differences) == 0 && slices.Contains(result.Members, nil) {
		differences = s.comparer.differences(parsed, s.record(result, big.NewInt(-1)))
	}
	for i, difference := range differences {
		at := slices.IndexFunc(s.layout.Members, func(m object.Member) bool { return m.Path == difference.What })
		if result.Members[at] == nil {
			differences[i].Kernel = undefined
		}
	}
	return differences
}

// record lays a result out as an object would.
func (s *simulation) record(result sim.Result, ifUndefined *big.Int) []byte {
	record := make([]byte, s.layout.Size+recordSlack)
	for i, member := range s.layout.Members {
		value := new(big.Int).And(cmp.Or(result.Members[i], ifUndefined), ones(member.Width))
		slices.Reverse(value.FillBytes(record[member.Offset:][:member.Size]))
	}
	return record
}
