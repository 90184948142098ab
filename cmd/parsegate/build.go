package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/report"
)

// buildJob is the flags of build.
type buildJob struct {
	load     loadFlags
	options  parsegate.BuildOptions
	profile  string
	bindings bindingFlags
	output   resultFlags
	limit    limits
	// verilog is for the target that is no object.
	verilog verilogFlags
}

func buildCommand(c *console) *cobra.Command { return new(buildJob).command(c) }

func (b *buildJob) command(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build SPEC -o FILE",
		Short: "Compile a spec to XDP, TC or Verilog and prove the result",
		Long: `Compile a spec to an XDP or TC object, lift its bytes and prove them against the spec.
With --target verilog, write a pipeline for an FPGA, and read that back through Yosys.
Nothing is written unless the proof holds.`,
		Example: `  parsegate build flowkey.p4 -o flowkey.o --export key
  parsegate build flowkey.p4 -o flowkey.v --export key --target verilog --width 512`,
		SuggestFor: []string{"compile"},
		Args:       operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if b.options.Name == "" {
				return usageError(cmd, errors.New("name the output with -o"))
			}
			return b.runFor(c, cmd, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&b.options.Name, "output", "o", "", "write the object or the Verilog to `FILE`")
	flags.StringSliceVar(&b.options.Export, "export", nil,
		"put only the outputs within `PATHS` in the record, or none (default all)")
	addMaxFrameFlag(cmd, &b.options.MaxFrame)
	flags.StringSliceVar(&b.options.Live, "live", nil, "keep the value sets called `NAMES` in maps")
	flags.StringVar(&b.profile, "profile", "", "lay the code out for the traffic in `CAPTURE`")
	b.addTarget(cmd)
	flags.TextVar(&b.options.Hook, "hook", parsegate.XDP, "build for the hook `xdp|tc-ingress|tc-egress`")
	flags.BoolVar(&b.options.Frags, "frags", false, "take XDP frames in several buffers, of up to 65,535 bytes")
	flags.BoolVar(&b.options.Function, "function", false, "write a function to link with your own C, not a program")
	b.bindings.add(cmd)
	b.output.addFiles(cmd)
	b.load.addP4(cmd)
	b.limit.add(cmd)
	addSolverFlag(cmd, &b.options.Solver)
	return cmd
}

func (b *buildJob) run(c *console, path string) error {
	err := b.output.settle(c, []string{path, b.profile}, b.options.Name, b.bindings.cHeader, b.bindings.goStruct)
	if err != nil {
		return err
	}
	built, err := within(c, b.limit, func(ctx context.Context, show progress) (*parsegate.BuildResult, error) {
		return b.build(ctx, c, path, show)
	})
	if err != nil {
		built = &parsegate.BuildResult{}
		built.Result, err = orUndecided(nil, err)
	}
	if err != nil {
		return err
	}
	proof := c.newReport(built.Result, path, b.options.Name)
	b.output.render(c, built.Result, proof)
	var written *writtenObject
	if built.Outcome == parsegate.Holds {
		if err := b.bindings.render(c, built); err != nil {
			return err
		}
		c.files.Add(atomicfile.File{Path: b.options.Name, Data: built.Object})
		written = &writtenObject{b.options.Name, built.Instructions, built.RecordSize}
	}
	if err := c.files.Commit(); err != nil {
		return err
	}
	switch {
	case c.json:
		c.printJSON(struct {
			*report.Report
			Object     *writtenObject `json:"object,omitempty"`
			ZeroInputs []string       `json:"zero_inputs,omitempty"`
		}{proof, written, built.ZeroInputs})
	case written != nil:
		b.output.print(c, proof)
		c.printf("wrote %s: %d instructions, %d bytes of record\n",
			outputName(written.File), written.Instructions, written.RecordBytes)
	default:
		b.output.print(c, proof)
		c.printf("%s was not written\n", outputName(b.options.Name))
	}
	return exitFor(built.Outcome)
}

func (b *buildJob) build(ctx context.Context, c *console, path string, show progress) (*parsegate.BuildResult, error) {
	spec, err := b.load.parser(path)
	if err != nil {
		return nil, err
	}
	if err := c.protect(spec); err != nil {
		return nil, err
	}
	options := b.options
	options.Progress = show
	if b.profile != "" {
		options.Profile, err = readProfile(c, b.profile)
	}
	if err != nil {
		return nil, err
	}
	return parsegate.Build(ctx, spec, options)
}

type writtenObject struct {
	File         string `json:"file"`
	Instructions int    `json:"instructions"`
	RecordBytes  int    `json:"record_bytes"`
}

// maxProfileFrames is plenty to tell common paths from rare ones.
const maxProfileFrames = 4096

func readProfile(c *console, path string) ([][]byte, error) {
	start, err := capture.ReadStart(path, maxProfileFrames, capture.Options{Stdin: c.in})
	if err != nil {
		return nil, err
	}
	for _, note := range start.Notes {
		c.notef("%s", note)
	}
	return start.Frames, nil
}
