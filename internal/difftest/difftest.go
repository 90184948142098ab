// Package difftest tries to catch parsegate lying. It holds the product's executors against each
// other and the kernel, and the checker against oracles that share no code with it, on real, random
// and exhaustively listed cases. What it finds it shrinks and stores.
package difftest

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/difftest/internal/bytecode"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/internal/option"
)

// Phase says where cases come from.
type Phase string

// The phases.
const (
	Real       Phase = "real"
	Random     Phase = "random"
	Exhaustive Phase = "exhaustive"
	Pairs      Phase = "pairs"
)

// Defaults of Options.
const (
	DefaultCases = 2000
	DefaultSize  = 2
	DefaultKeep  = 3
)

// Options say what to run. Only Phase is needed.
type Options struct {
	Phase Phase
	Seed  uint64
	// Cases counts those of all shards together. The default is DefaultCases in the random phase,
	// DefaultPairs in the pairs phase, and all in the others.
	Cases uint64
	// This run takes the cases whose number leaves Shard when divided by Shards.
	Shard, Shards uint64
	// Families narrows the phase to those with these names.
	Families []string
	// Size bounds the cases of the exhaustive phase, and the parsers of the pairs phase.
	Size int
	// Specs, Captures and the files of pushdown Instances are the inputs of the real phase.
	Specs     []*parsegate.Parser
	Captures  []string
	Instances []string

	// NoKernel leaves out test runs, which need privilege.
	NoKernel bool
	// Timeout bounds each proof.
	Timeout time.Duration
	// Workers is by default the number of cores.
	Workers int
	// ShrinkUndecided makes findings of undecided cases too. FailFast ends the run at the first finding.
	ShrinkUndecided, FailFast bool
	// Keep is how many findings of each kind are shrunk and stored. All are counted.
	Keep int
	// Dir, if set, gets a directory for each finding.
	Dir string
	// Progress, if set, is called after each case, never twice at once.
	Progress func(done Counts, total uint64)
}

// Counts tell how cases ended. Cases includes the other three.
type Counts struct {
	Cases         uint64 `json:"cases"`
	Disagreements uint64 `json:"disagreements"`
	Undecided     uint64 `json:"undecided"`
	Skipped       uint64 `json:"skipped"`
}

func (c *Counts) add(verdict trial.Verdict) {
	c.Cases++
	switch verdict {
	case trial.Disagreed:
		c.Disagreements++
	case trial.Undecided:
		c.Undecided++
	case trial.Skipped:
		c.Skipped++
	}
}

// Summary is the result of a run.
type Summary struct {
	Counts
	Families map[string]*Counts `json:"families"`
	// Kinds counts the cases that did not agree, by why.
	Kinds map[string]uint64 `json:"kinds"`
	// Work counts what was compared.
	Work     map[string]int64 `json:"work"`
	Findings []Finding        `json:"findings"`
	// Pairs is set in the pairs phase.
	Pairs *Mix `json:"pairs,omitempty"`
}

type runner struct {
	Options
	plan plan
	// total counts this shard's cases, and started those handed out.
	total   uint64
	started atomic.Uint64

	mutex   sync.Mutex
	summary Summary
}

// Run runs a phase. A disagreement is a result, not an error.
func Run(ctx context.Context, options Options) (*Summary, error) {
	options.Shards = max(options.Shards, 1)
	if options.Shard >= options.Shards {
		given := option.Shard.With(fmt.Sprintf("%d/%d", options.Shard, options.Shards))
		return nil, fmt.Errorf("%s: shards count from 0 to %d", given, options.Shards-1)
	}
	p, err := newPlan(options)
	if err != nil {
		return nil, err
	}
	return runPlan(ctx, p, options)
}

func runPlan(ctx context.Context, p plan, options Options) (*Summary, error) {
	if !options.NoKernel {
		if err := bytecode.ProbeKernel(); err != nil {
			return nil, fmt.Errorf("%w\n%s runs all that needs no kernel", err, option.NoKernel)
		}
	}
	r := &runner{Options: options, plan: p}
	// Nothing is nil, so that JSON has empty lists and objects in place of null.
	r.summary = Summary{
		Families: map[string]*Counts{},
		Kinds:    map[string]uint64{},
		Work:     map[string]int64{},
		Findings: []Finding{},
	}
	if options.Phase == Pairs {
		r.summary.Pairs = &Mix{seen: map[[2]uint64]bool{}}
	}
	if p.count > r.Shard {
		r.total = (p.count-r.Shard-1)/r.Shards + 1
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var group sync.WaitGroup
	for range cmp.Or(max(r.Workers, 0), runtime.GOMAXPROCS(0)) {
		group.Go(func() {
			if err := r.work(ctx); err != nil {
				stop(err)
			}
		})
	}
	group.Wait()
	slices.SortFunc(r.summary.Findings, func(x, y Finding) int { return cmp.Compare(x.Number, y.Number) })
	return &r.summary, context.Cause(ctx)
}

func (r *runner) newLab() *trial.Lab { return &trial.Lab{Kernel: !r.NoKernel, Timeout: r.Timeout} }

func (r *runner) work(ctx context.Context) error {
	lab := r.newLab()
	for ctx.Err() == nil {
		turn := r.started.Add(1) - 1
		if turn >= r.total {
			break
		}
		number := r.Shard + turn*r.Shards
		family, makeCase := r.plan.at(number)
		c := makeCase()
		outcome := check(ctx, c, lab)
		if ctx.Err() != nil || !r.record(family, outcome, lab) {
			continue
		}
		finding := Finding{Phase: r.Phase, Seed: r.Seed, Number: number, Family: family}
		if err := finding.settle(ctx, c, outcome, r.newLab(), r.Dir); err != nil {
			return err
		}
		r.mutex.Lock()
		r.summary.Findings = append(r.summary.Findings, finding)
		r.mutex.Unlock()
	}
	return nil
}

// record counts an outcome, and reports whether it is to be kept as a finding.
func (r *runner) record(family string, outcome trial.Outcome, lab *trial.Lab) (keep bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	s := &r.summary
	if s.Families[family] == nil {
		s.Families[family] = &Counts{}
	}
	s.add(outcome.Verdict)
	s.Families[family].add(outcome.Verdict)
	for what, count := range lab.Work {
		s.Work[what] += count
	}
	clear(lab.Work)
	if r.Progress != nil {
		r.Progress(s.Counts, r.total)
	}
	if outcome.Verdict == trial.Agreed {
		if s.Pairs != nil && outcome.Pair != nil {
			s.Pairs.add(outcome.Pair)
		}
		return false
	}
	s.Kinds[outcome.Kind]++
	found := outcome.Verdict == trial.Disagreed || outcome.Verdict == trial.Undecided && r.ShrinkUndecided
	if found && r.FailFast {
		r.started.Store(r.total) // leaves no turn for any worker
	}
	return found && s.Kinds[outcome.Kind] <= uint64(cmp.Or(max(r.Keep, 0), DefaultKeep))
}

func check(ctx context.Context, c trial.Case, lab *trial.Lab) (outcome trial.Outcome) {
	defer func() {
		if cause := recover(); cause != nil {
			outcome = trial.Disagree("a panic", "%v\n%s", cause, debug.Stack())
		}
	}()
	return c.Check(ctx, lab)
}
