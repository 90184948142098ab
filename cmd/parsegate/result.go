package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
)

var formats = []string{"text", "json", "junit", "sarif"}

// resultFlags say where the result of a proof goes.
type resultFlags struct {
	format, cert, witness, report, waveform string
}

func (f *resultFlags) addFiles(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.cert, "cert", "", "if the claim holds, write its certificate to `FILE`")
	flags.StringVar(&f.witness, "witness", "", "if it does not, write the packets to `FILE.pcap`")
	flags.StringVar(&f.report, "report", "", "write a self-contained page to `FILE.html`")
}

func (f *resultFlags) addFormat(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "format", "",
		"print the result as `"+strings.Join(formats, "|")+"` (default text)")
}

// settle checks the flags before any work is done. others are further output files.
func (f *resultFlags) settle(c *console, inputs []string, others ...string) error {
	switch {
	case f.format != "" && !slices.Contains(formats, f.format):
		return fmt.Errorf("--format %s: want one of %s", f.format, strings.Join(formats, ", "))
	case c.json && f.format != "" && f.format != "json":
		return fmt.Errorf("--json cannot go with --format %s", f.format)
	}
	c.json = c.json || f.format == "json"
	if err := c.files.Protect(inputs...); err != nil {
		return err
	}
	return c.expect(append(others, f.cert, f.witness, f.report, f.waveform)...)
}

// orUndecided makes a result of a limit that was reached before or instead of one.
func orUndecided(result *parsegate.Result, err error) (*parsegate.Result, error) {
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		return &parsegate.Result{Result: &equiv.Result{Reason: err.Error()}}, nil
	}
	return result, err
}

func (c *console) newReport(result *parsegate.Result, left, right string) *report.Report {
	return report.New(c.reportInput(result, [2]string{left, right}))
}

func (c *console) reportInput(result *parsegate.Result, names [2]string) report.Input {
	found := *result.Result
	found.Reason = c.reword(found.Reason)
	in := report.Input{
		Claim:        result.Claim,
		Names:        names,
		Outcome:      result.Outcome,
		Result:       &found,
		Compared:     c.rewordAll(result.Compared),
		NotCompared:  c.rewordAll(result.NotCompared),
		Notes:        c.rewordAll(result.Notes),
		Replays:      result.Replays,
		Environments: result.Environments,
		Evidence:     result.Evidence,
		Objections:   result.Objections,
		Ignored:      result.Ignored,
	}
	for _, program := range result.Programs {
		part := report.ProgramInput{Programs: program.Names, Refusal: program.Refusal}
		part.Input = c.reportInput(program.Result, names)
		in.Programs = append(in.Programs, part)
	}
	return in
}

// render adds those of the files asked for that the outcome gives.
func (f *resultFlags) render(c *console, result *parsegate.Result, r *report.Report) {
	if f.cert != "" && result.Outcome == parsegate.Holds {
		c.files.Render(f.cert, result.Certificate.Write)
	}
	if result.Stream != nil {
		f.renderStream(c, result)
	} else if f.witness != "" && result.Outcome == parsegate.Fails {
		c.addCapture(f.witness, r.Packets()...)
	}
	f.renderPage(c, r)
}

// printable is a result in each of the formats.
type printable interface {
	WriteText(w io.Writer, colour bool) error
	WriteJUnit(w io.Writer) error
	WriteSARIF(w io.Writer, toolVersion string) error
	WriteHTML(w io.Writer) error
}

func (f *resultFlags) renderPage(c *console, r printable) {
	switch {
	case f.report == "":
	case !c.knowsIncludes.Load() && mayBeInclude(f.report):
		c.notef("%s was not replaced: the inputs were not read to their end, and it may be one", f.report)
	default:
		c.files.Render(f.report, r.WriteHTML)
	}
}

// mayBeInclude is true of a file that holds something other than an earlier report.
func mayBeInclude(path string) bool {
	if !atomicfile.Replaces(path) {
		return false
	}
	contents, _ := os.ReadFile(path)
	return len(contents) > 0 && contents[0] != '<'
}

func (f *resultFlags) print(c *console, r printable) {
	switch {
	case c.json:
		c.printJSON(r)
	case f.format == "junit":
		c.noteFailure(r.WriteJUnit(c.out))
	case f.format == "sarif":
		c.noteFailure(r.WriteSARIF(c.out, version()))
	default:
		c.noteFailure(r.WriteText(c.out, report.UseColour(c.out)))
	}
}

// exitFor ends a command whose result is printed.
func exitFor(outcome parsegate.Outcome) error {
	switch outcome {
	case parsegate.Holds:
		return nil
	case parsegate.Fails:
		return exitFails
	default:
		return exitUndecided
	}
}
