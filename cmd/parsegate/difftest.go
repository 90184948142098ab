package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/difftest"
)

const (
	// difftestGC suits work that makes much garbage and keeps little.
	difftestGC = 800
	// logInterval paces progress that goes to a job's log.
	logInterval = 30 * time.Second
)

func difftestCommand(c *console) *cobra.Command {
	var (
		load             loadFlags
		options          difftest.Options
		shard, reproduce string
	)
	cmd := &cobra.Command{
		Use:   "difftest --phase real|random|exhaustive|pairs [SPEC.p4|CAPTURE|INSTANCE.json]...",
		Short: "Test parsegate against itself and the kernel",
		Long: `Test parsegate against itself and the kernel. Each parser runs in the interpreter, as an automaton, as a
lifted object and in the kernel, and each answer of the checker is held against an oracle. Packets go
through the kernel's test run only, never onto a device.

A disagreement is shrunk, written to a directory, and makes the exit status 1.`,
		Example: `  sudo parsegate difftest --phase real edge.p4 traffic.pcap
  sudo parsegate difftest --phase random --seed 7 --cases 100000
  sudo parsegate difftest --phase exhaustive --shard $JOB_COMPLETION_INDEX/64`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch {
			case reproduce != "" && (options.Phase != "" || len(args) > 0):
				return usageError(cmd, errors.New("--reproduce takes no phase and no other files"))
			case reproduce == "" && options.Phase == "":
				return usageError(cmd, errors.New("missing --phase"))
			case options.Keep < 1 || options.Size < 1 || cmd.Flags().Changed("cases") && options.Cases == 0:
				return usageError(cmd, errors.New("--cases, --states and --keep must be positive"))
			case options.Timeout < 0 || options.Workers < 0:
				return usageError(cmd, errors.New("--timeout and --workers cannot be negative"))
			}
			options.Shard, options.Shards, err = parseShard(shard)
			if err != nil {
				return err
			}
			if err := cmp.Or(atomicfile.CheckDir(options.Dir), difftestInputs(&load, args, &options)); err != nil {
				return err
			}
			defer debug.SetGCPercent(debug.SetGCPercent(difftestGC))
			defer debug.SetMemoryLimit(debug.SetMemoryLimit(defaultMemory / 2))
			progress := newCaseProgress(c)
			options.Progress = progress.show
			var summary *difftest.Summary
			if reproduce != "" {
				summary, err = difftest.Reproduce(cmd.Context(), reproduce, options)
			} else {
				summary, err = difftest.Run(cmd.Context(), options)
			}
			progress.Clear()
			if err != nil {
				return err
			}
			printDifftest(c, summary, options)
			return difftestExit(c, summary, options.Captures)
		},
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&options.Phase), "phase", "", "where cases come from: `real|random|exhaustive|pairs`")
	flags.Uint64Var(&options.Seed, "seed", 1, "draw the cases from seed `N`")
	flags.Uint64Var(&options.Cases, "cases", 0,
		fmt.Sprintf("run `N` cases, over all shards (default %d if random, %d if pairs, else all)",
			difftest.DefaultCases, difftest.DefaultPairs))
	flags.StringVar(&shard, "shard", "0/1", "run only part `I/N`, counting from 0")
	flags.StringSliceVar(&options.Families, "family", nil,
		"run only the cases of `NAME`: specs, bytecode, effects, changes, rewrites or pushdown")
	flags.IntVar(&options.Size, "states", difftest.DefaultSize,
		"in the exhaustive and pairs phases, parsers have up to `N` states")
	flags.StringVarP(&options.Dir, "output", "o", "difftest-findings", "write findings below `DIR`")
	flags.StringVar(&reproduce, "reproduce", "", "run the finding in `DIR` again")
	flags.IntVar(&options.Keep, "keep", difftest.DefaultKeep, "shrink and write `N` findings of each kind")
	flags.BoolVar(&options.ShrinkUndecided, "undecided", false, "treat undecided cases as findings too")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "stop at the first finding")
	flags.BoolVar(&options.NoKernel, "no-kernel", false, "leave out the kernel, which needs privilege")
	flags.DurationVar(&options.Timeout, "timeout", 30*time.Second,
		"count a proof as undecided after `TIME`; 0 is never")
	flags.IntVar(&options.Workers, "workers", 0, "run `N` cases at once (default one a core)")
	load.addP4(cmd)
	return cmd
}

func parseShard(text string) (shard, shards uint64, err error) {
	index, count, _ := strings.Cut(text, "/")
	shard, err = strconv.ParseUint(index, 10, 32)
	if err == nil {
		shards, err = strconv.ParseUint(count, 10, 32)
	}
	if err != nil || shard >= shards {
		return 0, 0, fmt.Errorf("--shard %s: want I/N, with I from 0 to N-1", text)
	}
	return shard, shards, nil
}

func difftestInputs(load *loadFlags, paths []string, options *difftest.Options) error {
	for _, path := range paths {
		switch extension := strings.ToLower(filepath.Ext(path)); {
		case path == "-":
			return errors.New("a capture is read once for each spec, so it cannot be standard input")
		case extension == ".json" || strings.HasSuffix(strings.ToLower(path), ".json.gz"):
			options.Instances = append(options.Instances, path)
			continue
		case extension != ".p4" && extension != ".o":
			options.Captures = append(options.Captures, path)
			continue
		}
		spec, err := load.parser(path)
		if err != nil {
			return err
		}
		options.Specs = append(options.Specs, spec)
	}
	return nil
}

// difftestExit lets no run pass that compared nothing, or only part of a capture.
func difftestExit(c *console, s *difftest.Summary, captures []string) error {
	var faults []error
	for _, path := range captures {
		faults = append(faults, capture.Verify(path))
	}
	fault := errors.Join(faults...)
	switch {
	case s.Disagreements > 0:
		if fault != nil {
			c.notef("%s", diag.Render(fault))
		}
		return exitFails
	case fault != nil:
		return fault
	case len(s.Findings) > 0 || s.Cases > 0 && s.Undecided+s.Skipped == s.Cases:
		return exitUndecided
	}
	return nil
}

// caseProgress keeps a status line on a terminal, and otherwise logs a line now and then.
type caseProgress struct {
	*statusLine
	console *console
	logged  time.Time
}

func newCaseProgress(c *console) *caseProgress {
	return &caseProgress{newStatusLine(c.log), c, time.Now()}
}

func (p *caseProgress) show(done difftest.Counts, total uint64) {
	text := func() string {
		return p.timed(fmt.Sprintf("%d of %d cases, %d disagreements, %d undecided",
			done.Cases, total, done.Disagreements, done.Undecided))
	}
	p.Draw(text)
	if p.Screen == nil && time.Since(p.logged) >= logInterval {
		p.console.notef("%s", text())
		p.logged = time.Now()
	}
}

func printDifftest(c *console, s *difftest.Summary, options difftest.Options) {
	if c.json {
		c.printJSON(struct {
			versioned
			Phase   difftest.Phase     `json:"phase,omitempty"`
			Seed    uint64             `json:"seed"`
			Kernel  bool               `json:"kernel"`
			Solvers []parsegate.Solver `json:"solvers"`
			*difftest.Summary
		}{currentVersion, options.Phase, options.Seed, !options.NoKernel, parsegate.Solvers(), s})
		return
	}
	for _, f := range s.Findings {
		label, size := "disagreement", tally(f.Size)
		if f.Undecided {
			label = "undecided"
		}
		if !f.Minimal {
			size += ", when shrinking ran out of time"
		}
		c.printf("%s: %s\n  %s\n  %s case %d: %s\n", label, f.Kind, f.Detail, f.Family, f.Number, size)
		if f.Command != "" {
			c.printf("  %s\n", f.Command)
		}
	}
	counts := func(n difftest.Counts) string {
		return fmt.Sprintf("%d cases, %d disagreements, %d undecided, %d skipped",
			n.Cases, n.Disagreements, n.Undecided, n.Skipped)
	}
	c.printf("%s\n", counts(s.Counts))
	for _, name := range slices.Sorted(maps.Keys(s.Families)) {
		c.printf("  %-9s %s\n", name, counts(*s.Families[name]))
	}
	for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
		c.printf("  %9d %s\n", s.Kinds[kind], kind)
	}
	if mix := s.Pairs; mix != nil {
		c.printf("agreed on %d distinct pairs: %d of parsers (%d with loops), %d of programs with effects (%d with loops)\n",
			mix.Distinct, mix.Parsers, mix.ParserLoops, mix.Programs, mix.ProgramLoops)
	}
	if len(s.Work) > 0 {
		c.printf("compared: %s\n", tally(s.Work))
	}
	if options.NoKernel {
		c.printf("not compared: the kernel\n")
	}
	if len(parsegate.Solvers()) == 1 {
		c.printf("not compared: Z3, which this build lacks\n")
	}
}

func tally[N int | int64](counts map[string]N) string {
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[what], " ", what))
	}
	return strings.Join(parts, ", ")
}
