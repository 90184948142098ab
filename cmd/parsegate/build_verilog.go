package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/build"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/report"
)

const verilogTarget = "verilog"

type verilogFlags struct {
	chosen bool
	width  int
}

// objectBuildFlags have no meaning for Verilog.
var objectBuildFlags = []string{"max-frame", "live", "profile", "hook", "frags", "function", "c-header",
	"go-struct", "go-package"}

// targetFlag chooses a target for an object, or Verilog.
type targetFlag struct{ job *buildJob }

func (t targetFlag) Type() string { return "string" }

func (t targetFlag) String() string {
	if t.job.verilog.chosen {
		return verilogTarget
	}
	return t.job.options.Target.String()
}

func (t targetFlag) Set(name string) error {
	t.job.verilog.chosen = name == verilogTarget
	if !t.job.verilog.chosen && t.job.options.Target.UnmarshalText([]byte(name)) != nil {
		return errors.New("want kernel, nfp or verilog")
	}
	return nil
}

func (b *buildJob) addTarget(cmd *cobra.Command) {
	cmd.Flags().Var(targetFlag{b}, "target",
		"build for `kernel|nfp|verilog`; nfp is Netronome's offload, with counters and no record")
	cmd.Flags().IntVar(&b.verilog.width, "width", 0, "for Verilog, take beats of `BITS`: a multiple of 8, from 64 to 1024")
}

// runFor builds for the target that was chosen.
func (b *buildJob) runFor(c *console, cmd *cobra.Command, path string) error {
	name, hasWidth := b.options.Name, cmd.Flags().Changed("width")
	misplaced := firstGiven(cmd, objectBuildFlags...)
	switch {
	case !b.verilog.chosen && rtl.Recognises(name):
		return fmt.Errorf("%s is a name for a design; to write Verilog, add --target verilog --width BITS", name)
	case !b.verilog.chosen && filepath.Ext(name) == ".c":
		return fmt.Errorf("%s is a name for C, and build writes an object; to call that from C, add --function", name)
	case !b.verilog.chosen && hasWidth:
		return usageError(cmd, errors.New("--width needs --target verilog"))
	case b.verilog.chosen && !hasWidth:
		return usageError(cmd, errors.New("--target verilog needs --width: from 64 to 1024 bits a beat"))
	case b.verilog.chosen && filepath.Ext(name) == ".o":
		return fmt.Errorf("%s is a name for an object; Verilog is read only from a .v or .sv file", name)
	case !b.verilog.chosen:
		return b.run(c, path)
	case misplaced != "":
		return fmt.Errorf("--%s applies to an object, and --target verilog writes none", misplaced)
	default:
		return b.runVerilog(c, path)
	}
}

func (b *buildJob) runVerilog(c *console, path string) error {
	name := b.options.Name
	if err := b.output.settle(c, []string{path}, name); err != nil {
		return err
	}
	b.limit.runsTools = true
	built, err := within(c, b.limit, func(ctx context.Context, show progress) (*parsegate.VerilogResult, error) {
		spec, err := b.load.parser(path)
		if err != nil {
			return nil, err
		}
		if err := c.protect(spec); err != nil {
			return nil, err
		}
		return parsegate.BuildVerilog(ctx, spec, parsegate.VerilogOptions{
			Name: name, Width: b.verilog.width, Export: b.options.Export, Solver: b.options.Solver, Progress: show,
		})
	})
	if err != nil {
		built = &parsegate.VerilogResult{}
		built.Result, err = orUndecided(nil, err)
	}
	if err != nil {
		return err
	}
	proof := c.newReport(built.Result, path, name)
	b.output.render(c, built.Result, proof)
	var written *writtenModule
	if built.Outcome == parsegate.Holds {
		c.files.Add(atomicfile.File{Path: name, Data: built.Verilog})
		written = &writtenModule{name, built.Module, b.verilog.width, built.Stages, built.Latency, clocksFor(b.verilog.width)}
	}
	if err := c.files.Commit(); err != nil {
		return err
	}
	if c.json {
		c.printJSON(struct {
			*report.Report
			Verilog    *writtenModule `json:"verilog,omitempty"`
			ZeroInputs []string       `json:"zero_inputs,omitempty"`
		}{proof, written, built.ZeroInputs})
		return exitFor(built.Outcome)
	}
	b.output.print(c, proof)
	if written == nil {
		c.printf("%s was not written\n", outputName(name))
	} else {
		written.print(c)
	}
	return exitFor(built.Outcome)
}

type writtenModule struct {
	File    string      `json:"file"`
	Module  string      `json:"module"`
	Width   int         `json:"width"`
	Stages  int         `json:"stages"`
	Latency int         `json:"latency_clocks"`
	Clocks  []linkClock `json:"clocks"`
}

// linkClock is the clock that keeps up with a link, on frames of every length.
type linkClock struct {
	Gigabits  float64 `json:"gbps"`
	Megahertz float64 `json:"mhz"`
}

func clocksFor(width int) (clocks []linkClock) {
	for _, gigabits := range []float64{10, 25, 100, 400} {
		clocks = append(clocks, linkClock{gigabits, math.Ceil(10*build.Clock(gigabits, width)) / 10})
	}
	return clocks
}

func (w *writtenModule) print(c *console) {
	c.printf("wrote %s: module %s, %d bits a beat, %s, a latency of %d clocks\n",
		outputName(w.File), w.Module, w.Width, report.Count(w.Stages, "stage"), w.Latency)
	var needs []string
	for _, clock := range w.Clocks {
		needs = append(needs, fmt.Sprintf("%.1f MHz for %g Gb/s", clock.Megahertz, clock.Gigabits))
	}
	c.printf("to keep up with frames of every length it needs %s\n", strings.Join(needs, ", "))
}
