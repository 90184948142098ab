package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/report"
	"github.com/parsegate/parsegate/xdp/deploy"
)

var (
	// hostFlags speak of one host and one run on it, so no bundle holds them.
	hostFlags = []string{"dev", "state-dir", "bpffs", "dry-run", "confirm-within", "allow-loss", "restore"}
	// anyRunFlags go with the making of a bundle and with its use.
	anyRunFlags = []string{"json", "timeout", "memory", "solver", "cert", "witness", "report", "allow-drop"}
)

// writeBundle is deploy --bundle.
func (d *deployJob) writeBundle(c *console, cmd *cobra.Command, path string) error {
	if name := firstGiven(cmd, hostFlags...); name != "" {
		return usageError(cmd, fmt.Errorf("--%s is for the host: give it to 'parsegate deploy %s' there", name, d.bundle))
	}
	parser, err := d.readInputs(c, path)
	if err != nil {
		return err
	}
	type bundled struct {
		*parsegate.Deployment
		file []byte
	}
	made, err := within(c, d.limit, func(ctx context.Context, progress progress) (made bundled, err error) {
		options := d.options
		options.Progress = progress
		made.Deployment, made.file, err = parsegate.Bundle(ctx, parser, options)
		return made, err
	})
	prepared, err := deploymentOrUndecided(made.Deployment, err)
	if err != nil {
		return err
	}
	proof := c.newReport(prepared.Result, cmp.Or(d.reference, path), path)
	d.output.render(c, prepared.Result, proof)
	if prepared.Outcome == parsegate.Holds {
		c.files.Render(d.bundle, func(w io.Writer) error {
			_, err := w.Write(made.file)
			return err
		})
	}
	if err := c.files.Commit(); err != nil {
		return err
	}
	if prepared.Outcome != parsegate.Holds {
		d.printRefusal(c, prepared, proof)
		return exitFor(prepared.Outcome)
	}
	d.printBundled(c, proof, made.file)
	return nil
}

func (d *deployJob) printBundled(c *console, proof *report.Report, file []byte) {
	sum := sha256.Sum256(file)
	if c.json {
		c.printJSON(struct {
			*report.Report
			Bundle string `json:"bundle"`
			SHA256 string `json:"sha256"`
		}{proof, d.bundle, hex.EncodeToString(sum[:])})
		return
	}
	d.output.print(c, proof)
	c.printf("wrote %s (%d bytes, sha256 %x)\n", outputName(d.bundle), len(file), sum)
}

// readBundle takes the parser and the options from path. The parser is nil if that is no bundle.
func (d *deployJob) readBundle(path string) (*parsegate.Parser, error) {
	// A pipe can be read only once, and is a spec's.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := claim.ReadFile(path)
	if err != nil || !deploy.IsBundle(file) {
		return nil, err
	}
	var fixed []string
	d.load.cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(hostFlags, flag.Name) && !slices.Contains(anyRunFlags, flag.Name) {
			fixed = append(fixed, flag.Name)
		}
	})
	if len(fixed) > 0 {
		return nil, fmt.Errorf("%s is a bundle, which holds its flags, so --%s cannot go with it", path, fixed[0])
	}
	parser, options, err := parsegate.OpenBundle(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	options.Solver = d.options.Solver
	options.AllowDrop = append(options.AllowDrop, d.options.AllowDrop...)
	d.options = options
	return parser, nil
}
