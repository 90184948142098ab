package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/results"
	"github.com/parsegate/parsegate/internal/traffic"
)

// KernelOptions say how to time the build in test runs.
type KernelOptions struct {
	// Against are objects to time too, once they are proven to do the same job, or if Unproven is set.
	Against  []*check.Parser
	Unproven bool
	// Pair joins outputs to their members of other names.
	Pair []string
	Time bench.TimeOptions
}

// rival is an object that the build is timed against.
type rival struct {
	*check.Parser
	// job is what its record holds, unless jobErr says why that cannot be told.
	job    []string
	jobErr error
}

// field is the programs that are timed together, the build first.
type field struct {
	objects  [][]byte
	programs []results.Program
	options  bench.TimeOptions
}

func (f *field) add(code []byte, function string, program results.Program) {
	f.objects = append(f.objects, code)
	f.programs = append(f.programs, program)
	f.options.Programs = append(f.options.Programs, function)
}

// InKernel times the build and its rivals. No frame reaches a device.
func (s *Session) InKernel(options KernelOptions) error {
	s.Report.Medium = results.TestRun
	if len(s.options.Sizes) > 0 {
		s.noteRewriting()
	}
	enter := s.specField
	if s.spec.IsObject() {
		enter = s.objectField
	}
	f, err := enter(options)
	if err != nil {
		return err
	}
	for _, size := range s.sizes(false) {
		if err := s.time(f, size); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) specField(options KernelOptions) (f field, err error) {
	rivals, err := s.describeRivals(options)
	if err != nil {
		return f, err
	}
	code, err := s.buildToMatch(rivals)
	if err != nil {
		return f, err
	}
	f.options = options.Time
	f.add(code, "", results.Program{Name: "parsegate", Proven: true})
	for _, r := range rivals {
		result, err := s.compare(r, options.Pair)
		proven, err := s.admit(r.Name(), result, err, options)
		if err != nil {
			return f, err
		}
		f.add(r.Object(), r.Options().Program, results.Program{Name: r.Name(), Proven: proven})
	}
	return f, nil
}

func (s *Session) describeRivals(options KernelOptions) (rivals []rival, err error) {
	var pairs []object.Override
	for _, text := range options.Pair {
		pair, err := object.ParseOverride(text)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	for _, parser := range options.Against {
		if !parser.IsObject() {
			return nil, fmt.Errorf("%s: this is a spec; build it first", option.Against.With(parser.Name()))
		}
		job, err := s.recorded(parser.Name(), parser.Object(), pairs)
		rivals = append(rivals, rival{parser, job, err})
	}
	return rivals, nil
}

// buildToMatch builds the outputs that the first rival records, unless the options name others.
func (s *Session) buildToMatch(rivals []rival) (code []byte, err error) {
	export := s.options.Export
	if export == nil && len(rivals) > 0 && rivals[0].jobErr == nil {
		export = exportsFor(rivals[0].job)
	}
	built, err := s.prover.Build(s.spec, build.Options{Export: export})
	if err != nil {
		return nil, err
	}
	if built.Outcome != cert.Holds {
		return nil, &Refusal{Program: s.buildName(), Result: built.Result}
	}
	s.Report.Job, err = s.recorded(s.buildName(), built.Object, nil)
	return built.Object, err
}

func exportsFor(job []string) []string {
	if len(job) == 0 {
		return []string{claim.ExportNone}
	}
	return job
}

// compare asks whether a rival does the build's job.
func (s *Session) compare(r rival, pairs []string) (*check.Result, error) {
	if r.jobErr != nil {
		return nil, r.jobErr
	}
	if !slices.Equal(r.job, s.Report.Job) {
		return nil, fmt.Errorf("%s records %s, but the build records %s",
			r.Name(), strings.Join(exportsFor(r.job), ", "), strings.Join(exportsFor(s.Report.Job), ", "))
	}
	claimed := claim.ClaimOptions{Export: exportsFor(r.job), Pair: pairs}
	return s.prover.Check(s.spec, r.Parser, check.Options{ClaimOptions: claimed})
}

// admit refuses a rival that is not proven, unless told to go on. result and err are those of its check.
func (s *Session) admit(name string, result *check.Result, err error, options KernelOptions) (bool, error) {
	advice := fmt.Sprintf("%s: it is not proven to do the same job, so it is not timed; add %s to time it anyway",
		name, option.Unproven)
	switch {
	case err == nil && result.Outcome == cert.Holds:
		notCompared := cmp.Or(strings.Join(result.NotCompared, "; "), "nothing")
		s.notef("%s is proven to do the same job. Not compared: %s.", name, notCompared)
		return true, nil
	case !options.Unproven && err != nil:
		return false, fmt.Errorf("%w\n%s", err, advice)
	case !options.Unproven:
		return false, &Refusal{Program: name, Result: result, Advice: advice}
	case err != nil:
		s.notef("%s is NOT proven to do the same job: %v.", name, err)
	case result.Outcome == cert.Fails:
		s.notef("%s does NOT do the same job: %s.", name, describeFailure(result))
	default:
		s.notef("%s is NOT proven to do the same job: %s.", name, result.Reason)
	}
	return false, nil
}

func (s *Session) time(f field, size traffic.Size) error {
	frames, load, err := s.testFrames(size)
	if err != nil {
		return err
	}
	measured, err := bench.Time(f.objects, frames, f.options)
	if err != nil {
		return err
	}
	if measured.Fallback != "" {
		s.notef("The %s hides small differences. It is used because %s.", measured.Method, measured.Fallback)
	}
	programs := slices.Clone(f.programs)
	for i, code := range f.objects {
		// Counting would run such a program outside a sandbox.
		if f.options.Method == bench.SingleRuns {
			break
		}
		count, err := bench.CountInstructions(code, f.options.Programs[i], frames)
		if err != nil {
			s.notef("The instructions of %s could not be counted: %v.", programs[i].Name, err)
			continue
		}
		programs[i].Instructions = &count
	}
	s.Report.Timings = append(s.Report.Timings, results.NewTiming(load, programs, measured))
	return nil
}

// testFrames gives the frames of one size. They reach no device, so a capture's stay as they are.
func (s *Session) testFrames(size traffic.Size) (frames traffic.Frames, load results.Load, err error) {
	frames = s.source
	var leftOut int
	if size != traffic.AsTheyAre {
		frames, leftOut, err = traffic.TestRun().Address(s.source, size)
	}
	if err != nil {
		return nil, load, err
	}
	accepted, err := s.acceptedShare(frames)
	if err == nil && accepted == 0 && s.isGenerated() && !s.spec.IsObject() {
		var own traffic.Frames
		own, err = s.acceptedPaths(size)
		if len(own) > 0 {
			s.Report.Traffic = "generated: packets that cover the accepting paths of the spec, " +
				"which rejects ordinary traffic"
			frames = own
			accepted, err = s.acceptedShare(frames)
		}
	}
	load = results.Load{Size: size.String(), MeanSize: frames.MeanSize(), Accepted: accepted}
	s.noteLoad(load, leftOut)
	return frames, load, err
}

func (s *Session) acceptedShare(frames traffic.Frames) (float64, error) {
	if s.spec.IsObject() {
		return s.passedShare(frames)
	}
	reference, err := s.spec.Interpreter(false)
	if err != nil {
		return 0, err
	}
	accepted := 0
	for _, frame := range frames {
		parsed, err := reference.Run(frame)
		if err != nil {
			return 0, s.spec.Program().Explain(err)
		}
		if parsed.Accepted {
			accepted++
		}
	}
	return float64(accepted) / float64(len(frames)), nil
}

// acceptedPaths serves a spec of some protocol of its own.
func (s *Session) acceptedPaths(size traffic.Size) (traffic.Frames, error) {
	lowered, err := s.spec.Automaton()
	if err != nil {
		return nil, err
	}
	coverage, err := s.prover.Cover(lowered)
	if err != nil {
		return nil, err
	}
	var accepted traffic.Frames
	for _, packet := range coverage.Packets {
		if packet.Exit.Verdict == ir.Accept {
			accepted = append(accepted, packet.Data)
		}
	}
	return accepted.Padded(size), nil
}
