package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/harness"
	"github.com/parsegate/parsegate/internal/results"
	"github.com/parsegate/parsegate/internal/traffic"
)

// benchJob is the flags of bench.
type benchJob struct {
	load    loadFlags
	limit   limits
	output  resultFlags
	options harness.Options
	sizes   []string
	format  string
	kernel  kernelFlags
	link    linkFlags
}

func benchCommand(c *console) *cobra.Command {
	var b benchJob
	cmd := &cobra.Command{
		Use:   "bench PARSER",
		Short: "Measure a parser in the kernel or on a link",
		Long: `Measure a spec, once it is built and proven, or an XDP or TC object.

By default it is timed in kernel test runs, and no frame reaches a device. With --link, --rate or
--search, frames go through a veth pair in private namespaces. Other devices are used only if
--tx or --rx names them. On a link, every frame is addressed to the receiving port.`,
		Example: `  sudo parsegate bench flowkey.p4 --against by-hand.o --traffic office.pcap
  sudo parsegate bench flowkey.p4 --export key --search --report flowkey.html
  sudo parsegate bench flowkey.p4 --export key --search --tx eth2 --rx eth3`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := b.checkFlags(c, cmd); err != nil {
				return err
			}
			return b.run(cmd.Context(), c, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&b.options.Export, "export", nil,
		"build with only the outputs within `PATHS`, or none (default all, or those of --against)")
	flags.StringVar(&b.options.Traffic, "traffic", "", "take the frames from `CAPTURE` instead of generating them")
	flags.StringSliceVar(&b.sizes, "size", nil,
		"frame `SIZES` on the wire, imix or all (default 64; with --search all; with --traffic as captured)")
	flags.StringVar(&b.format, "format", "", "print the result as `text|json|benchstat` (default text)")
	flags.StringVar(&b.output.report, "report", "", "write a self-contained page with charts to `FILE.html`")
	b.kernel.add(cmd)
	b.link.add(cmd)
	b.load.addP4(cmd)
	b.limit.add(cmd)
	return cmd
}

func (b *benchJob) checkFlags(c *console, cmd *cobra.Command) error {
	switch {
	case !slices.Contains([]string{"", "text", "json", "benchstat"}, b.format):
		return fmt.Errorf("--format %s: want one of text, json, benchstat", b.format)
	case c.json && b.format != "" && b.format != "json":
		return fmt.Errorf("--json cannot go with --format %s", b.format)
	}
	c.json = c.json || b.format == "json"
	if err := cmp.Or(b.link.check(cmd), b.kernel.check(cmd, b.link.wanted)); err != nil {
		return err
	}
	for _, text := range b.sizes {
		if text == "all" {
			b.options.Sizes = append(b.options.Sizes, traffic.StandardSizes()...)
			continue
		}
		size, err := traffic.ParseSize(text)
		if err != nil {
			return fmt.Errorf("--size: %w", err)
		}
		b.options.Sizes = append(b.options.Sizes, size)
	}
	return nil
}

func (b *benchJob) run(ctx context.Context, c *console, path string) error {
	if err := b.output.settle(c, append([]string{path, b.options.Traffic}, b.kernel.against...)); err != nil {
		return err
	}
	session, err := b.open(c, path)
	if err != nil {
		return err
	}
	switch {
	case b.link.listen != "":
		err = b.link.receive(ctx, c, session)
	case b.link.wanted:
		err = b.link.measure(ctx, c, session)
	default:
		err = b.kernel.measure(session)
	}
	if refusal, ok := errors.AsType[*harness.Refusal](err); ok {
		if refusal.Advice != "" {
			c.notef("%s", refusal.Advice)
		}
		b.output.print(c, c.newReport(refusal.Result, path, refusal.Program))
		return exitFor(refusal.Result.Outcome)
	}
	// The receiver's figures are in the sender's report.
	if err != nil || b.link.listen != "" {
		return err
	}
	return b.print(c, &session.Report)
}

func (b *benchJob) open(c *console, path string) (*harness.Session, error) {
	sides, err := b.load.sides(1)
	if err != nil {
		return nil, err
	}
	sides[0].ObjectOptions = b.kernel.load.ObjectOptions
	spec, err := parsegate.Load(path, sides[0])
	if err != nil {
		return nil, err
	}
	if err := b.refuseUnused(spec); err != nil {
		return nil, err
	}
	if err := c.protect(spec); err != nil {
		return nil, err
	}
	b.options.Capture = capture.Options{Stdin: c.in, Progress: c.log}
	return harness.New(spec, limitedProver{c, b.limit}, b.options)
}

// refuseUnused refuses the flags that only a spec, or only an object, has a use for.
func (b *benchJob) refuseUnused(p *parsegate.Parser) error {
	if !p.IsObject() {
		if name := firstGiven(b.load.cmd, "program", "accept"); name != "" && len(b.kernel.against) == 0 {
			return fmt.Errorf("--%s needs --against", name)
		}
		return nil
	}
	if b.link.wanted {
		return fmt.Errorf("%s: an object is timed in test runs only, not on a link", p.Name())
	}
	if name := firstGiven(b.load.cmd, append([]string{"export", "pair", "set"}, specFlagNames...)...); name != "" {
		return fmt.Errorf("--%s applies to a P4 spec, and there is none", name)
	}
	return nil
}

func (b *benchJob) print(c *console, report *results.Report) error {
	switch {
	case c.json:
		c.printJSON(struct {
			versioned
			*results.Report
		}{currentVersion, report})
	case b.format == "benchstat":
		c.noteFailure(report.WriteBenchstat(c.out))
	default:
		c.print(report.WriteTable)
	}
	if b.output.report != "" {
		c.files.Render(b.output.report, func(w io.Writer) error { return c.writeReworded(w, report.WriteHTML) })
	}
	if err := c.files.Commit(); err != nil {
		return err
	}
	if report.VerdictsDiffer() {
		c.notef("the parser's verdict counts differ from the interpreter's")
		return exitFails
	}
	return nil
}
