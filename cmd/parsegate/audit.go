package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv/audit"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
)

// auditPatience ends an audit within ten seconds. Most take under one, and a hard proof may take hours.
const auditPatience = 8 * time.Second

type auditFlags struct {
	load    loadFlags
	options parsegate.AuditOptions
	allow   []string
	output  resultFlags
	limit   limits
}

func auditCommand(c *console) *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:   "audit PROGRAM",
		Short: "Find the holes in a program that has no spec",
		Long: `Find the holes in an XDP or TC object, or in a spec, whatever its maps hold. Each question is
clear by a proof, found with packets, or undecided. Compile with -g, so that a finding names its C line.

  priority-tag      a dropped frame gets through with a VLAN tag of id 0
  ipv4-options      or with harmless IPv4 options
  ipv6-extension    or with an extension header of padding
  atomic-fragment   or as the only fragment of its IPv6 packet
  later-fragment    two later fragments that differ only in payload get different actions
  broken-checksum   a frame with a right IPv4 header checksum leaves with a wrong one
  stale-bytes       a frame leaves with bytes that neither the sender nor the program wrote`,
		Example: `  parsegate audit firewall.o
  parsegate audit firewall.o --allow later-fragment --witness holes.pcap`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if firstGiven(cmd, "timeout") == "" {
				f.options.Patience = auditPatience
			}
			return f.run(c, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.allow, "allow", nil, "accept these `KINDS`, whatever their answers")
	flags.StringVar(&f.output.witness, "witness", "", "write the packets of the findings to `FILE.pcap`")
	flags.StringVar(&f.output.report, "report", "", "write a self-contained page to `FILE.html`")
	f.output.addFormat(cmd)
	flags.StringArrayVar(&f.load.programs, "program", nil, "audit only the program `NAME`")
	flags.StringSliceVar(&f.load.options.Accept, "accept", nil,
		"the `ACTIONS` by which a frame gets through (default pass,tx,redirect)")
	flags.Var(&f.load.maps, "maps", "take the contents of maps as `unknown|empty`")
	flags.IntVar(&f.options.MaxFrame, "max-frame", 0, "cover frames of up to `BYTES`, at least 1514 (default 9216)")
	f.load.addP4(cmd)
	f.limit.add(cmd)
	flags.Lookup("timeout").DefValue = auditPatience.String()
	addSolverFlag(cmd, &f.options.Solver)
	return cmd
}

func (f *auditFlags) run(c *console, path string) error {
	for _, name := range f.allow {
		kind, err := holes.ParseKind(name)
		if err != nil {
			return fmt.Errorf("--allow %s: %w", name, err)
		}
		f.options.Allow = append(f.options.Allow, kind)
	}
	if err := f.output.settle(c, []string{path}); err != nil {
		return err
	}
	result, err := within(c, f.limit, func(ctx context.Context, show progress) (*parsegate.AuditResult, error) {
		p, err := f.load.parser(path)
		if err != nil {
			return nil, err
		}
		if err := c.protect(p); err != nil {
			return nil, err
		}
		options := f.options
		options.Progress = show
		return parsegate.Audit(ctx, p, options)
	})
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		result = &parsegate.AuditResult{Name: path, Programs: []*audit.Program{audit.Unanswered("", err, f.options)}}
	} else if err != nil {
		return err
	}
	r := report.NewAudit(result, c.reword)
	f.output.print(c, r)
	if f.output.witness != "" && len(r.Findings) > 0 {
		c.addCapture(f.output.witness, r.Packets()...)
	}
	f.output.renderPage(c, r)
	if err := c.files.Commit(); err != nil {
		return err
	}
	if worst := result.Worst(); worst != nil {
		return exitFor(worst.Outcome)
	}
	return nil
}
