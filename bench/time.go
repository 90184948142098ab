package bench

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/xdp"
)

// Method is a way of running a parser often enough to time it.
type Method string

const (
	// SplicedLoop puts the parser's instructions in a loop. It costs about a nanosecond a turn, but
	// a verifier that walks every turn, as Linux 6's does, refuses it.
	SplicedLoop Method = "spliced loop"
	// TailCall calls the unchanged parser after copying each frame. It loads everywhere, but costs
	// more than most parsers, so small differences are lost.
	TailCall Method = "tail-call driver"
	// SingleRuns gives each frame a test run of its own. It takes any XDP or TC program, whatever that changes,
	// but each run reads the clock twice and starts with cold caches.
	SingleRuns Method = "single test runs"
)

// TimeOptions say how to time. The zero value is the full measurement.
type TimeOptions struct {
	// Method, if empty, is SplicedLoop where that works and else TailCall.
	Method Method
	// MayRemember says that a verdict may depend on earlier frames. SingleRuns is then the last resort.
	MayRemember bool
	// Loads is how many copies of each parser are timed, since placement in memory alone moves a
	// result by a fifth. The default is 7.
	Loads int
	// Rounds is how many times each copy is timed. The default is 41.
	Rounds int
	// Programs names each object's XDP program. A name is needed only if the object has several.
	Programs []string
	// Entries are put in the maps of these names, in each object that has one.
	Entries map[string][]ebpf.MapKV
}

func (o TimeOptions) program(object int) string {
	if object < len(o.Programs) {
		return o.Programs[object]
	}
	return ""
}

// Timing is a parser's time in nanoseconds a packet, beyond that of a parser that does nothing.
type Timing struct {
	// Nanoseconds is the median over the loaded copies, and Low and High the extremes.
	Nanoseconds, Low, High float64
	// Copies has the median of each loaded copy.
	Copies []float64
}

// Timings come from one interleaved run. Their ratios are steady; their sizes drift with load.
type Timings struct {
	Method Method
	// Fallback says why the spliced loop was tried and not used.
	Fallback string
	// Parsers are in the order of the objects.
	Parsers []Timing
	// Control is the first object measured again. How far it lies from Parsers[0] is the noise.
	Control Timing
	// Overhead is the time of the parser that does nothing.
	Overhead float64
}

// Time measures each object's XDP program on frames drawn in random order. Of more frames than
// one run holds, it takes a random sample.
func Time(objects [][]byte, frames [][]byte, options TimeOptions) (*Timings, error) {
	if len(objects) == 0 || len(frames) == 0 {
		return nil, errors.New("timing needs an object and a frame")
	}
	options.Loads, options.Rounds = cmp.Or(max(options.Loads, 0), 7), cmp.Or(max(options.Rounds, 0), 41)
	frames = sample(frames)
	if options.Method == SingleRuns {
		return timeSingly(objects, frames, options)
	}
	var subjects []subject
	for i, object := range objects {
		subject, err := newSubject(object, xdp.Options{Program: options.program(i), Rewrite: options.fill}, frames)
		if err != nil {
			return nil, err
		}
		subjects = append(subjects, subject)
	}
	subjects = append(subjects, subjects[0], emptySubject(len(frames)))

	if options.Method != "" {
		return measure(options.Method, subjects, frames, options)
	}
	timings, spliceErr := measure(SplicedLoop, subjects, frames, options)
	if spliceErr == nil {
		return timings, nil
	}
	timings, err := measure(TailCall, subjects, frames, options)
	if err != nil && options.MayRemember {
		timings, err = timeSingly(objects, frames, options)
	}
	if err != nil {
		return nil, err
	}
	timings.Fallback = spliceErr.Error()
	return timings, nil
}

func sample(frames [][]byte) (chosen [][]byte) {
	room := framesSize >> lineShift
	for _, index := range rand.Perm(len(frames)) {
		room -= lines(frames[index])
		if room < 0 || len(chosen) == turns {
			break
		}
		chosen = append(chosen, frames[index])
	}
	return chosen
}

// subject is a parser to be timed.
type subject struct {
	collection *ebpf.CollectionSpec
	parser     *ebpf.ProgramSpec
	// actions are what the unchanged program returns for each frame. A timed run must add up to
	// the same, or it was not doing the parser's work.
	actions []xdp.Action
}

func newSubject(object []byte, options xdp.Options, frames [][]byte) (s subject, err error) {
	program, err := xdp.Load(object, options)
	if err != nil {
		return s, err
	}
	defer func() { _ = program.Close() }()
	s.actions, err = actionsOf(program, frames)
	if err != nil {
		return s, err
	}
	s.collection, s.parser, err = xdp.ReadSpec(object, options)
	if err != nil || options.Rewrite == nil {
		return s, err
	}
	return s, options.Rewrite(s.collection, s.parser)
}

func (o TimeOptions) fill(collection *ebpf.CollectionSpec, _ *ebpf.ProgramSpec) error {
	for name, entries := range o.Entries {
		if spec := collection.Maps[name]; spec != nil {
			spec.Contents = entries
		}
	}
	return nil
}

func emptySubject(frames int) subject {
	parser := &ebpf.ProgramSpec{
		Name: "empty", Type: ebpf.XDP,
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, int32(xdp.Pass)), asm.Return()},
	}
	return subject{
		collection: &ebpf.CollectionSpec{Programs: map[string]*ebpf.ProgramSpec{parser.Name: parser}},
		parser:     parser,
		actions:    slices.Repeat([]xdp.Action{xdp.Pass}, frames),
	}
}

// loadedCopy is one placement of a subject in kernel memory.
type loadedCopy struct {
	subject int
	run     timer
	samples []float64
}

// measure expects the control and the empty parser as the last two subjects.
func measure(method Method, subjects []subject, frames [][]byte, options TimeOptions) (*Timings, error) {
	var owned resources
	defer func() { owned.close() }()
	newHarness := map[Method]func(*resources, [][]byte) (harness, error){
		SplicedLoop: splicedHarness,
		TailCall:    tailCallHarness,
	}[method]
	if newHarness == nil {
		return nil, fmt.Errorf("no timing method is called %q", method)
	}
	load, err := newHarness(&owned, frames)
	if err != nil {
		return nil, xdp.KernelError("set up the "+string(method), err)
	}
	var copies []*loadedCopy
	for range options.Loads {
		for i, subject := range subjects {
			run, err := load(subject.collection, subject.parser)
			if err != nil {
				return nil, err
			}
			copies = append(copies, &loadedCopy{subject: i, run: run})
		}
	}
	err = xdp.OnOneCPU(func(int) error {
		for range options.Rounds {
			if err := round(copies, subjects, len(frames)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return summarise(method, copies, len(subjects)), nil
}

// summarise expects the control and the empty parser as the last two of count subjects.
func summarise(method Method, copies []*loadedCopy, count int) *Timings {
	medians := make([][]float64, count)
	for _, c := range copies {
		medians[c.subject] = append(medians[c.subject], median(c.samples))
	}
	overhead := median(medians[count-1])
	var timings []Timing
	for _, m := range medians[:count-1] {
		for i := range m {
			m[i] -= overhead
		}
		timings = append(timings, Timing{Nanoseconds: median(m), Low: slices.Min(m), High: slices.Max(m), Copies: m})
	}
	last := len(timings) - 1
	return &Timings{Method: method, Parsers: timings[:last], Control: timings[last], Overhead: overhead}
}

// round times every copy once, on the same frames in the same order. The order is fresh, and a
// different one warms the caches, because a branch predictor can learn a whole schedule.
func round(copies []*loadedCopy, subjects []subject, frames int) error {
	warmUp, schedule := newSchedule(frames), newSchedule(frames)
	for _, index := range rand.Perm(len(copies)) {
		c := copies[index]
		if _, _, err := c.run(warmUp); err != nil {
			return err
		}
		elapsed, sum, err := c.run(schedule)
		if err != nil {
			return err
		}
		subject := &subjects[c.subject]
		for _, frame := range schedule {
			sum -= uint32(subject.actions[frame])
		}
		if sum != 0 {
			return fmt.Errorf("%s gives other verdicts when timed than it does unchanged", subject.parser.Name)
		}
		c.samples = append(c.samples, float64(elapsed.Nanoseconds())/turns)
	}
	return nil
}

// newSchedule names every frame about equally often.
func newSchedule(frames int) []int {
	schedule, first := rand.Perm(turns), rand.IntN(frames)
	for i := range schedule {
		schedule[i] = (schedule[i] + first) % frames
	}
	return schedule
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
