package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
)

func genCommand(c *console) *cobra.Command {
	var (
		load    loadFlags
		bounds  limits
		options equiv.CoverOptions
		output  string
	)
	cmd := &cobra.Command{
		Use:   "gen PARSER -o FILE.pcap",
		Short: "Write packets that cover a parser, and name what none can reach",
		Long: `gen writes packets that take every feasible transition, reach every place that can reject, and end
one byte short of each extraction. It then lists the states and transitions that they miss.
"unreachable" is proven for packets of every length; "not reached" names the limit that ended the search.
For an object, the packets take its branches as it is just after loading, and the list names its dead code.`,
		Example: "  parsegate gen edge.p4 -o edge.pcap\n  parsegate replay edge.p4 edge.pcap",
		Args:    operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if output == "" {
				return usageError(cmd, errors.New("missing -o FILE.pcap"))
			}
			if err := c.expect(output); err != nil {
				return err
			}
			spec, err := load.parser(args[0])
			if err != nil {
				return err
			}
			if err := spec.Input().NeedSpecOrObject(); err != nil {
				return err
			}
			if err := c.protect(spec); err != nil {
				return err
			}
			found, err := within(c, bounds, func(ctx context.Context, _ progress) (covered, error) {
				return cover(ctx, spec, output, options)
			})
			if err != nil {
				return err
			}
			frames := make([][]byte, len(found.packets))
			for i, packet := range found.packets {
				frames[i] = packet.Data
			}
			c.addCapture(output, frames...)
			if err := c.files.Commit(); err != nil {
				return err
			}
			found.print(c)
			return nil
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the packets to `FILE.pcap`")
	cmd.Flags().Uint64Var(&options.Seed, "seed", 0, "pick the bytes that no decision depends on from seed `N`")
	load.addP4(cmd)
	load.addRun(cmd)
	bounds.add(cmd)
	return cmd
}

// covered is the packets for a spec or an object, and what there is to say of them.
type covered struct {
	packets []equiv.CoverPacket
	print   func(*console)
}

func cover(ctx context.Context, p *parsegate.Parser, output string, options equiv.CoverOptions) (covered, error) {
	if p.IsObject() {
		coverage, err := equiv.CoverProgram(ctx, p.Input(), options)
		if err != nil {
			return covered{}, err
		}
		return covered{coverage.Packets, summariseProgram(output, coverage).print}, nil
	}
	a, err := p.Automaton()
	if err != nil {
		return covered{}, err
	}
	coverage, err := equiv.Cover(ctx, a, options)
	if err != nil {
		return covered{}, err
	}
	return covered{coverage.Packets, summariseCoverage(output, coverage.Packets, coverage.Sites(p.Program())).print}, nil
}

type genResult struct {
	versioned
	Output      string    `json:"output"`
	Packets     int       `json:"packets"`
	Accepted    int       `json:"accepted"`
	TooShort    int       `json:"too_short"`
	States      siteTally `json:"states"`
	Transitions siteTally `json:"transitions"`
	// Rejects leaves out the checks that provably never fail, which are no fault of the spec's.
	Rejects siteTally `json:"rejects"`
	Gaps    []gap     `json:"gaps"`
}

type siteTally struct {
	Reached int `json:"reached"`
	Total   int `json:"total"`
}

// gap is a site that no packet written reaches.
type gap struct {
	Kind   string   `json:"kind"`
	Pos    diag.Pos `json:"position"`
	State  string   `json:"state"`
	Target string   `json:"target,omitempty"`
	Status string   `json:"status"`
	Text   string   `json:"text"`
}

func summariseCoverage(output string, packets []equiv.CoverPacket, sites []equiv.Site) *genResult {
	r := &genResult{versioned: currentVersion, Output: output, Packets: len(packets), Gaps: []gap{}}
	for _, packet := range packets {
		if packet.Exit.Verdict == ir.Accept {
			r.Accepted++
		} else if packet.Exit.Reason == "PacketTooShort" {
			r.TooShort++
		}
	}
	tallies := map[equiv.SiteKind]*siteTally{
		equiv.StateSite:      &r.States,
		equiv.TransitionSite: &r.Transitions,
		equiv.RejectSite:     &r.Rejects,
	}
	// A state that is missed speaks for all that is in it.
	missed := map[string]bool{}
	for _, site := range sites {
		if site.Kind == equiv.RejectSite && site.Status == equiv.Unreachable {
			continue
		}
		tallies[site.Kind].Total++
		if site.Status == equiv.Reached {
			tallies[site.Kind].Reached++
		} else if !missed[site.State] {
			missed[site.State] = site.Kind == equiv.StateSite
			site.State, site.Target = source.StateName(site.State), source.StateName(site.Target)
			r.addGap(gap{
				Kind:   site.Kind.String(),
				Pos:    site.Pos,
				State:  site.State,
				Target: site.Target,
				Status: site.Status.String(),
				Text:   describeGap(site),
			})
		}
	}
	return r
}

// addGap lists a place once, though each use of a sub-parser has a copy of it.
func (r *genResult) addGap(g gap) {
	if !slices.Contains(r.Gaps, g) {
		r.Gaps = append(r.Gaps, g)
	}
}

func describeGap(site equiv.Site) string {
	subject := map[equiv.SiteKind]string{
		equiv.StateSite:      "state " + site.State,
		equiv.TransitionSite: "the transition from " + site.State + " to " + site.Target,
		equiv.RejectSite:     site.Target + " in " + site.State,
	}[site.Kind]
	switch {
	case site.Status == equiv.Unreachable:
		return subject + " is unreachable"
	case site.Status == equiv.NeedsInputs:
		return subject + " is not reached while inputs and unspecified values are zero and value sets empty; see --set"
	case site.BehindUnmodelled:
		return subject + " is not reached: it may follow a statement that parsegate does not model"
	default:
		return fmt.Sprintf("%s is not reached within the limits of the search: "+
			"%d bytes a packet, %d ways to a state, and a fixed amount of solving",
			subject, equiv.MaxCoverPacket, equiv.MaxCoverWays)
	}
}

func (r *genResult) print(c *console) {
	if c.json {
		c.printJSON(r)
		return
	}
	c.printf("wrote %s to %s: %d accepted, %d too short, %s\n",
		report.Count(r.Packets, "packet"), outputName(r.Output), r.Accepted, r.TooShort,
		report.Count(r.Packets-r.Accepted-r.TooShort, "other"))
	c.printf("reached: %d of %d states, %d of %d transitions, %d of %d ways to end in an error\n",
		r.States.Reached, r.States.Total, r.Transitions.Reached, r.Transitions.Total, r.Rejects.Reached, r.Rejects.Total)
	printGaps(c, r.Gaps)
}

func printGaps(c *console, gaps []gap) {
	for _, g := range gaps {
		c.printf("%v: %s\n", g.Pos, g.Text)
	}
}
