// Package harness runs a benchmark from spec to report: it has the parser built and proven, chooses the
// frames, admits the programs to compare with, and measures in test runs or on a link.
package harness

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/results"
	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// Prover does the work that may not end, each piece under the caller's limits. Measuring has no limit.
type Prover interface {
	Build(spec *check.Parser, options build.Options) (*build.Result, error)
	Prepare(spec *check.Parser, options deploy.PrepareOptions) (*deploy.Deployment, error)
	// Check gives a limit as an undecided result.
	Check(left, right *check.Parser, options check.Options) (*check.Result, error)
	Cover(a *ir.Automaton) (*equiv.Coverage, error)
}

// Options say what to measure on. The zero value builds every output, and generates the frames.
type Options struct {
	Export []string
	// Traffic is the capture to take frames from, and Capture says how to open it.
	Traffic string
	Capture capture.Options
	// Sizes default to the smallest. With Traffic they are as captured, and in a search they are all.
	Sizes []traffic.Size
}

// Session is one run of the harness.
type Session struct {
	// Report is complete once InKernel or OnLink has succeeded.
	Report results.Report

	spec    *check.Parser
	prover  Prover
	options Options
	// source is what the frames of each size are made from.
	source traffic.Frames
}

// Refusal is the error for a program that is not measured, because a claim about it does not hold.
type Refusal struct {
	// Program is what the claim calls it.
	Program string
	Result  *check.Result
	// Advice, if set, says how to go on all the same.
	Advice string
}

func (r *Refusal) Error() string { return r.Program + " is not proven, so it is not measured" }

// New reads the traffic for a spec or an object.
func New(spec *check.Parser, prover Prover, options Options) (*Session, error) {
	s := &Session{prover: prover, options: options}
	s.Report = results.Report{Spec: spec.Name(), Machine: results.ThisMachine(), Job: []string{}}
	var open []string
	s.spec, open = spec.ZeroInputs()
	if len(open) > 0 {
		s.notef("Taken as zero or empty, unless %s gives a value: %s.", option.Set, strings.Join(open, ", "))
	}
	return s, s.loadTraffic()
}

func (s *Session) notef(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(s.Report.Notes, note) {
		s.Report.Notes = append(s.Report.Notes, note)
	}
}

func (s *Session) isGenerated() bool { return s.options.Traffic == "" }

func (s *Session) loadTraffic() error {
	if s.isGenerated() {
		s.source = traffic.Generate()
		s.Report.Traffic = "generated: " + traffic.GeneratedMix
		return nil
	}
	sample, err := traffic.ReadSample(s.options.Traffic, s.options.Capture)
	if err != nil {
		return err
	}
	s.source = sample.Frames
	s.Report.Traffic = fmt.Sprintf("%d of the %d packets of %s", len(sample.Frames), sample.Packets, s.options.Traffic)
	for _, reason := range slices.Sorted(maps.Keys(sample.Skipped)) {
		s.notef("%d packets of the capture were skipped: %s.", sample.Skipped[reason], reason)
	}
	if sample.Cut != nil {
		s.notef("%v. The packets before that are used.", sample.Cut)
	}
	if sample.Padded > 0 {
		s.notef("%d packets were cut by the snap length, and are padded with zeros.", sample.Padded)
	}
	return nil
}

// noteRewriting says that a capture's frames are not measured as they were captured.
func (s *Session) noteRewriting() {
	if !s.isGenerated() {
		s.Report.Traffic += ", with new addresses and blank payloads"
	}
}

func (s *Session) sizes(isSearch bool) []traffic.Size {
	switch {
	case len(s.options.Sizes) > 0:
		return s.options.Sizes
	case !s.isGenerated():
		return []traffic.Size{traffic.AsTheyAre}
	case isSearch:
		return traffic.StandardSizes()
	}
	return traffic.StandardSizes()[:1]
}

// noteLoad points out what would make a size's figures mislead.
func (s *Session) noteLoad(load results.Load, leftOut int) {
	if leftOut > 0 && !s.isGenerated() {
		s.notef("Size %s leaves out %d packets whose headers or length do not fit.", load.Size, leftOut)
	}
	if load.Accepted == 0 && !s.spec.IsObject() {
		s.notef("The spec accepts none of these frames, so only its rejects are measured; give others with %s.",
			option.Traffic)
	}
}

func (s *Session) buildName() string { return "the build of " + s.spec.Name() }

// recorded is the job that an object does, beyond the verdict.
func (s *Session) recorded(name string, code []byte, pairs []object.Override) ([]string, error) {
	file, err := object.Read(name, code)
	if err != nil {
		return nil, err
	}
	paths, err := bench.Recorded(s.spec.Program(), file, pairs)
	// JSON shows no job as an empty list.
	return append([]string{}, paths...), err
}
