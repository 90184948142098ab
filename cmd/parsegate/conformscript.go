package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/bench/conform"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/internal/conform/script"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
)

type conformScriptFlags struct {
	options           script.Options
	load              conformLoad
	limits            limits
	parser, reference string
}

func conformScriptCommand(c *console) *cobra.Command {
	var f conformScriptFlags
	cmd := &cobra.Command{
		Use:   "script FILE.pkt",
		Short: "Play a packetdrill script against the kernel, with and without a parser",
		Long: `Play a script against this kernel's TCP, between two test hosts in private network namespaces. With
--parser, play it again with the parser proven and attached, and blame the parser only for a difference.
Shell and Python in the script are never run.`,
		Example: `  sudo parsegate conform script handshake.pkt --parser edge.p4 --tolerance 100ms`,
		Args:    operands(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), c, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.parser, "parser", "", "also play with the spec or object in `FILE` attached")
	flags.StringVar(&f.reference, "reference", "",
		"prove an object's verdicts against the spec `FILE` before attaching it")
	flags.DurationVar(&f.options.Tolerance, "tolerance", 0,
		fmt.Sprintf("let events be off by `TIME` (default: the script's, or %v)", script.DefaultTolerance))
	flags.IntVar(&f.options.Attempts, "attempts", 5, "try a failing play `N` times")
	flags.StringArrayVar(&f.options.Settings, "sysctl", nil,
		"change a setting of the test host's namespace, as `NAME=VALUE`")
	flags.StringVar(&f.options.Congestion, "congestion", "cubic",
		"start each socket with the congestion control `NAME`")
	f.load.add(cmd)
	f.limits.add(cmd)
	return cmd
}

func (f *conformScriptFlags) run(ctx context.Context, c *console, path string) error {
	input, name, err := openOperand(c, path)
	if err != nil {
		return err
	}
	defer func() { _ = input.Close() }()
	parsed, err := script.Parse(name, input)
	if err != nil {
		return err
	}
	if f.parser == "" {
		err = refuseFlags(f.load.cmd, "--parser", append(conformLoadFlags, "reference")...)
	} else {
		f.options.Parser, err = f.prove(c)
	}
	if err != nil {
		return err
	}
	ctx, cancel := f.limits.WithTimeout(ctx)
	defer cancel()
	result, err := script.Check(ctx, parsed, f.options)
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(struct {
			versioned
			*script.Result
		}{currentVersion, result})
	} else {
		printPlays(c, name, result)
	}
	return conformExit(result.Outcome)
}

// prove builds a spec, or gates an object on its reference: only a proof can be attached.
func (f *conformScriptFlags) prove(c *console) (*cert.Proof, error) {
	result, err := within(c, f.limits, func(ctx context.Context, show progress) (*parsegate.Result, error) {
		if f.reference != "" {
			options := f.load.options
			options.ZeroInputs = true
			sides := [2]parsegate.LoadOptions{options, f.load.options}
			spec, object, err := parsegate.LoadPair([2]string{f.reference, f.parser}, sides)
			if err != nil {
				return nil, err
			}
			if spec.IsObject() || !object.IsObject() {
				return nil, fmt.Errorf("with --reference, --parser names an object and --reference a P4 spec")
			}
			verdicts := parsegate.ClaimOptions{Compare: parsegate.CompareVerdict}
			return parsegate.Check(ctx, spec, object, parsegate.CheckOptions{ClaimOptions: verdicts, Progress: show})
		}
		spec, err := parsegate.Load(f.parser, f.load.options)
		if err != nil {
			return nil, err
		}
		if spec.IsObject() {
			return nil, fmt.Errorf("%s: only proven bytes are attached; name the object's spec with --reference",
				f.parser)
		}
		built, err := parsegate.Build(ctx, spec, parsegate.BuildOptions{Export: []string{"none"}, Progress: show})
		if err != nil {
			return nil, err
		}
		if len(built.ZeroInputs) > 0 {
			c.notef("taken as zero or empty, unless --set gives a value: %s", strings.Join(built.ZeroInputs, ", "))
		}
		return built.Result, nil
	})
	switch {
	case err != nil:
		return nil, err
	case result.Outcome == parsegate.Fails:
		return nil, fmt.Errorf("%s: its proof fails, so it is not attached; the sides differ on the packet %x",
			f.parser, result.Witnesses[0].Packet)
	case result.Outcome != parsegate.Holds:
		return nil, diag.Limitf(diag.Pos{File: f.parser}, "not proven, so not attached: %s", result.Reason)
	}
	return result.Proof, nil
}

func printPlays(c *console, name string, r *script.Result) {
	if r.Outcome == conform.Holds {
		c.printf("holds: the kernel does what %s says, within %v\n", name, r.Tolerance)
	} else {
		c.printf("%s: %s\n", r.Outcome, r.Reason)
	}
	printPlay(c, "without a parser", r.Without)
	if r.With != nil {
		printPlay(c, "with the parser", r.With)
	}
	for _, pos := range r.NotRun {
		c.printf("%s: embedded shell or Python was not run\n", pos)
	}
}

func printPlay(c *console, how string, play *script.Play) {
	if play.Failure == nil {
		c.printf("%s: all %s passed, at attempt %d\n", how, report.Count(play.Events, "event"), play.Attempts)
	} else {
		c.printf("%s: failed in %s\n  %s: want %s\n    got %s\n",
			how, report.Count(play.Attempts, "attempt"), play.Failure.Pos, play.Failure.Text, play.Failure.Got)
	}
	for _, dropped := range play.Dropped {
		c.printf("  %s: dropped %s\n", dropped.Pos, dropped.Text)
	}
}
