package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/watchdog"
)

const (
	defaultTimeout = 10 * time.Minute
	defaultMemory  = 4 << 30
)

// limits are the flags that end long work in "undecided".
type limits struct {
	watchdog.Limits
	// runsTools marks work that may run Yosys or Icarus. A signal waits until those and their files are gone.
	runsTools bool
}

// reading gives the limits for work on some files.
func (l limits) reading(paths ...string) limits {
	l.runsTools = slices.ContainsFunc(paths, rtl.Recognises)
	return l
}

func (l *limits) add(cmd *cobra.Command) {
	l.Memory = defaultMemory
	cmd.Flags().DurationVar(&l.Timeout, "timeout", defaultTimeout, "give up as undecided after `TIME`; 0 is never")
	cmd.Flags().Var(&l.Memory, "memory", "give up as undecided above `SIZE` of memory, such as 500M; 0 is never")
}

// progress takes the work done so far.
type progress = func(parsegate.Stats)

// within runs work under the limits, with a status line on a terminal. Work may be abandoned, so it
// must have no effects, and the process must end soon after.
func within[T any](c *console, l limits, work func(context.Context, progress) (T, error)) (T, error) {
	ctx := context.Background()
	if l.runsTools {
		held, release := atomicfile.HoldSignals(ctx)
		defer release()
		ctx = held
	}
	status := newStatusLine(c.log)
	defer status.Clear()
	var latest atomic.Pointer[parsegate.Stats]
	show := func() { status.show(latest.Load()) }
	return watchdog.Run(ctx, l.Limits, show, func(ctx context.Context) (T, error) {
		return work(ctx, func(stats parsegate.Stats) { latest.Store(&stats) })
	})
}

// limitedProver makes each call of the API within the limits.
type limitedProver struct {
	console *console
	limits  limits
}

func (p limitedProver) Build(spec *parsegate.Parser, options parsegate.BuildOptions) (*parsegate.BuildResult, error) {
	return within(p.console, p.limits, func(ctx context.Context, show progress) (*parsegate.BuildResult, error) {
		options.Progress = show
		return parsegate.Build(ctx, spec, options)
	})
}

func (p limitedProver) Prepare(spec *parsegate.Parser, options parsegate.DeployOptions) (*parsegate.Deployment, error) {
	return within(p.console, p.limits, func(ctx context.Context, show progress) (*parsegate.Deployment, error) {
		options.Progress = show
		return parsegate.Prepare(ctx, spec, options)
	})
}

func (p limitedProver) Check(left, right *parsegate.Parser, options parsegate.CheckOptions) (*parsegate.Result, error) {
	return orUndecided(within(p.console, p.limits, func(ctx context.Context, show progress) (*parsegate.Result, error) {
		options.Progress = show
		return parsegate.Check(ctx, left, right, options)
	}))
}

func (p limitedProver) Cover(a *ir.Automaton) (*equiv.Coverage, error) {
	return within(p.console, p.limits, func(ctx context.Context, _ progress) (*equiv.Coverage, error) {
		return equiv.Cover(ctx, a, equiv.CoverOptions{})
	})
}
