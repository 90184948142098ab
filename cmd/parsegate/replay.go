package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/xdp"
)

type replayFlags struct {
	load                  loadFlags
	limits                limits
	files                 resultFlags
	object, program       string
	export, accept, pairs []string
	ignore                []string
	allowSkipped          bool
}

func replayCommand(c *console) *cobra.Command {
	var f replayFlags
	cmd := &cobra.Command{
		Use:   "replay PARSER [OBJECT] CAPTURE",
		Short: "Compare the interpreter and the kernel on every packet of a capture",
		Long: `Pass every packet of CAPTURE through the reference interpreter and through the JIT-compiled program
in the kernel, and compare verdict and record. CAPTURE is a pcap or pcapng file, or - for standard
input. The program is built from the spec unless OBJECT or --object names one. No packet reaches
a device. Two objects are both run in the kernel, and compared in action, outgoing packet, events
and maps. If OBJECT is Verilog or BTOR2, a simulator takes the kernel's place.`,
		Example: `  sudo parsegate replay flowkey.p4 traffic.pcap --export key
  sudo parsegate replay flowkey.p4 traffic.pcap --object by-hand.o --witness wrong.pcap
  sudo parsegate replay old.o new.o traffic.pcap`,
		Args: operands(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 3 && f.object != "" {
				return usageError(cmd, errors.New("the object is given both as an operand and with --object"))
			}
			if len(args) == 3 {
				f.object = args[1]
			}
			return f.run(cmd.Context(), c, args[0], args[len(args)-1])
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.object, "object", "", "run the object `FILE`, proven or not, instead of building the spec")
	flags.StringSliceVar(&f.export, "export", nil, "build with only the outputs within `PATHS`, or none")
	flags.StringVar(&f.files.witness, "witness", "",
		"write the first mismatch, shrunk, and the first few as captured to `FILE.pcap`")
	flags.StringVar(&f.program, "program", "", "use the program `NAME`, if the object has several")
	flags.StringSliceVar(&f.accept, "accept", nil, "the `ACTIONS` that mean accept, such as pass,tx (default pass)")
	flags.StringArrayVar(&f.pairs, "pair", nil,
		"compare an output with a member of another name, as `OUTPUT=MEMBER[:be]`")
	flags.BoolVar(&f.allowSkipped, "allow-skipped", false, "succeed though some frames or outputs could not be compared")
	addIgnoreFlag(cmd, &f.ignore)
	f.load.addP4(cmd)
	f.load.addDesign(cmd)
	f.limits.add(cmd)
	return cmd
}

func (f *replayFlags) run(ctx context.Context, c *console, specPath, capturePath string) error {
	options, err := f.options()
	if err != nil {
		return err
	}
	if err := f.files.settle(c, []string{specPath, capturePath, f.object}); err != nil {
		return err
	}
	// Building can take a while, so a mistyped name is caught first.
	if _, err := os.Stat(capturePath); err != nil && capturePath != "-" {
		return err
	}
	spec, err := f.loadSpec(specPath)
	if err != nil {
		return err
	}
	if err := c.protect(spec); err != nil {
		return err
	}
	if spec.IsObject() {
		return f.runObjects(ctx, c, spec, capturePath)
	}
	if err := spec.Input().NeedSpec(); err != nil {
		return err
	}
	if f.ignore != nil {
		return errors.New("--ignore applies to two objects")
	}
	c.noteZeroInputs(spec)
	replay, file, err := f.replayer(c, spec)
	if err != nil {
		return err
	}

	modes := map[parsegate.Unspecified]interp.Mode{
		parsegate.Any:   interp.Any,
		parsegate.Stale: interp.Stale,
		parsegate.Zero:  interp.Zero,
	}
	options.Interpreter = interp.Options{Unspecified: modes[spec.Options().Unspecified], Settings: spec.Settings()}
	options.Capture = capture.Options{Stdin: c.in, Progress: c.log}
	result, err := replay(ctx, capturePath, options)
	if err != nil {
		return spec.Program().Explain(err)
	}
	if c.json {
		c.printJSON(newReplayJSON(result))
	} else {
		printReplay(c, result)
	}
	if result.Mismatches == 0 {
		return f.exitWithoutMismatch(c, result, capturePath, file)
	}
	if result.Fault != nil {
		c.notef("%s", diag.Render(result.Fault))
	}
	if f.object != "" && file.Build != nil {
		c.notef("%s was built with %s", file.Name, buildFlagsOf(file.Build))
	}
	if err := f.writeWitness(c, result); err != nil {
		return err
	}
	return exitFails
}

// exitWithoutMismatch gives 0 only if all was compared that the user did not except.
func (f *replayFlags) exitWithoutMismatch(
	c *console, result *bench.ReplayResult, path string, file *object.Object,
) error {
	switch {
	case result.Fault != nil:
		return result.Fault
	case result.Packets == 0:
		c.notef("undecided: no packet of %s was compared", path)
		return exitUndecided
	case result.Missed() > 0 && !f.allowSkipped:
		c.notef("undecided: %s of %s could not be compared; --allow-skipped accepts that",
			report.Count(result.Missed(), "packet"), path)
		return exitUndecided
	// What a compiled object leaves out, the user named with --export.
	case len(result.NotCompared) > 0 && file.Build == nil && !f.allowSkipped:
		c.notef("undecided: the record of %s lacks %s; match members with --pair, or accept that with --allow-skipped",
			file.Name, firstFew(result.NotCompared))
		return exitUndecided
	}
	return nil
}

func (f *replayFlags) options() (options bench.ReplayOptions, err error) {
	switch {
	case f.object != "" && f.export != nil:
		return options, errors.New("--export says what to build, so it cannot go with --object")
	case f.object == "" && (f.program != "" || f.accept != nil || f.pairs != nil):
		return options, errors.New("--program, --accept and --pair need --object")
	}
	options.Program = f.program
	for _, name := range f.accept {
		action, err := xdp.ParseAction(name)
		if err != nil {
			return options, fmt.Errorf("--accept: %w", err)
		}
		options.Accept = append(options.Accept, action)
	}
	for _, text := range f.pairs {
		pair, err := object.ParseOverride(text)
		if err != nil {
			return options, err
		}
		options.Pairs = append(options.Pairs, pair)
	}
	return options, nil
}

func (f *replayFlags) loadSpec(path string) (*parsegate.Parser, error) {
	sides, err := f.load.sides(1)
	if err != nil {
		return nil, err
	}
	return parsegate.Load(path, sides[0])
}

// readOrBuild gives the object to run. If a build is not proven, its result is the command's.
func (f *replayFlags) readOrBuild(c *console, spec *parsegate.Parser) (*object.Object, error) {
	if f.object != "" {
		data, err := os.ReadFile(f.object)
		if err != nil {
			return nil, err
		}
		return object.Read(f.object, data)
	}
	built, err := limitedProver{c, f.limits}.Build(spec, parsegate.BuildOptions{Export: f.export})
	if err != nil {
		return nil, err
	}
	name := "the build of " + spec.Name()
	if built.Outcome != parsegate.Holds {
		f.files.print(c, c.newReport(built.Result, spec.Name(), name))
		return nil, exitFor(built.Outcome)
	}
	return object.Read(name, built.Object)
}

func buildFlagsOf(build *object.Build) string {
	flags := shell.Command("--unspecified", build.Unspecified)
	for _, name := range slices.Sorted(maps.Keys(build.Settings)) {
		flags += " " + shell.Command("--set", name+"="+build.Settings[name])
	}
	return flags
}

func (f *replayFlags) writeWitness(c *console, result *bench.ReplayResult) error {
	if f.files.witness == "" {
		c.notef("to save the shrunk packet and the first few as a capture, add --witness FILE.pcap")
		return nil
	}
	var frames [][]byte
	if result.Shrunk != nil {
		frames = append(frames, result.Shrunk.Frame)
	}
	for _, mismatch := range result.Examples {
		frames = append(frames, mismatch.Frame)
	}
	c.addCapture(f.files.witness, frames...)
	return c.files.Commit()
}
