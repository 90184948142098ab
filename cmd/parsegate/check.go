package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/difftest"
)

// twoSides tells someone who has just one file what to hold it to.
func twoSides(cmd *cobra.Command, args []string) error {
	if len(args) == 1 {
		return usageError(cmd, errors.New("missing operand: give a spec or an earlier version too; "+
			"'parsegate audit' takes an object or a spec alone"))
	}
	return operands(2, 2)(cmd, args)
}

func checkCommand(c *console) *cobra.Command {
	var (
		load    loadFlags
		options parsegate.CheckOptions
		output  resultFlags
		limit   limits
		shrink  shrinkFlag
	)
	cmd := &cobra.Command{
		Use:   "check A B",
		Short: "Prove two parsers equal, or find a packet on which they differ",
		Long: `Prove two parsers equal, or find a packet on which they differ. Each is a P4 spec or an XDP or TC
object. A spec can also meet a design in Verilog or BTOR2, and parser-gen's parse graphs and TCAM
tables can meet a spec or each other.

--parser, --program, --at and --record apply to both; given twice, to A and then to B.`,
		Example: `  parsegate check old.o new.o
  parsegate check old.p4 new.p4 --all
  parsegate check edge.p4 edge.o --witness diff.pcap
  parsegate check spec.p4 lb.o --at lookup:vip_map --pair hdr.udp.dport=key.port:be
  parsegate check udp.p4 udp.v --port 'clk=aclk,rst=!aresetn' --waveform diff.vcd`,
		SuggestFor: []string{"prove", "diff", "compare", "gate"},
		Args:       twoSides,
		RunE: func(_ *cobra.Command, args []string) error {
			sides, err := load.sides(2)
			if err != nil {
				return err
			}
			if err := cmp.Or(output.settle(c, args), shrink.settle(c)); err != nil {
				return err
			}
			var parsers [2]*parsegate.Parser
			limit = limit.reading(args...)
			result, err := orUndecided(within(c, limit, func(ctx context.Context, show progress) (*parsegate.Result, error) {
				left, right, err := load.pair(ctx, [2]string(args), sides)
				if err != nil {
					return nil, err
				}
				parsers = [2]*parsegate.Parser{left, right}
				if err := cmp.Or(c.protect(left, right), shrink.check(parsers)); err != nil {
					return nil, err
				}
				options.Progress = show
				return parsegate.Check(ctx, left, right, options)
			}))
			if err != nil {
				return err
			}
			report := c.newReport(result, args[0], args[1])
			output.print(c, report)
			output.render(c, result, report)
			var shrunk *difftest.ShrunkPair
			if result.Outcome == parsegate.Fails {
				shrunk, err = shrink.run(c, limit, parsers, options)
			}
			if err != nil {
				return err
			}
			if err := c.files.Commit(); err != nil {
				return err
			}
			shrink.print(c, shrunk, args)
			return exitFor(result.Outcome)
		},
	}
	addClaimFlags(cmd, &options.ClaimOptions)
	cmd.Flags().BoolVar(&options.All, "all", false, "list each distinct kind of difference, not only the shortest")
	shrink.add(cmd)
	output.addFiles(cmd)
	output.addFormat(cmd)
	load.addP4(cmd)
	load.addObject(cmd)
	load.addDesign(cmd)
	output.addWaveform(cmd)
	limit.add(cmd)
	addSolverFlag(cmd, &options.Solver)
	return cmd
}
