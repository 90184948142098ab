package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/atomicfile"
)

var designFlagNames = []string{"top", "param", "port", "tie", "source", "waveform"}

func (l *loadFlags) addDesign(cmd *cobra.Command) {
	l.cmd = cmd
	flags, design := cmd.Flags(), &l.options.Design
	flags.StringVar(&design.Top, "top", "", "the Verilog module `NAME` is the parser")
	flags.StringArrayVar(&design.Parameters, "param", nil, "set a parameter of that module, as `NAME=NUMBER`")
	flags.StringSliceVar(&design.Ports, "port", nil,
		"name the ports of a design that differ from ours, as `OURS=[!]THEIRS`; ours are clk, rst, s_axis_tdata, "+
			"s_axis_tkeep, s_axis_tvalid, s_axis_tlast, result_valid, result_accepted, and result_FIELD for each output")
	flags.StringArrayVar(&design.Ties, "tie", nil, "hold a further input of a design constant, as `NAME=NUMBER`")
	flags.StringArrayVar(&design.Sources, "source", nil, "also read the Verilog `FILE`")
}

func (l *loadFlags) refuseUnusedDesign(parsers ...*parsegate.Parser) error {
	isDesign := func(p *parsegate.Parser) bool { return p.Input().Design() != nil }
	if name := firstGiven(l.cmd, designFlagNames...); name != "" && !slices.ContainsFunc(parsers, isDesign) {
		return fmt.Errorf("--%s applies to Verilog or BTOR2, and there is none", name)
	}
	return nil
}

func (f *resultFlags) addWaveform(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.waveform, "waveform", "", "if a design differs, write its signals to `FILE.vcd`")
}

// renderStream adds the files that show how a design fails.
func (f *resultFlags) renderStream(c *console, result *parsegate.Result) {
	if f.witness != "" {
		c.addCapture(f.witness, result.Stream.Frames...)
	}
	if f.waveform != "" {
		c.files.Add(atomicfile.File{Path: f.waveform, Data: result.Stream.Waveform})
	}
}

// designFlags gives the flags that a design of either side was read with.
func designFlags(sides ...parsegate.DesignOptions) (flags flagList) {
	for _, o := range sides {
		flags.addIf(o.Top != "", "--top", o.Top)
		flags.add("--param", o.Parameters...)
		flags.add("--port", o.Ports...)
		flags.add("--tie", o.Ties...)
	}
	return flags
}

func inheritDesign(o *parsegate.DesignOptions, stored parsegate.DesignOptions, given func(flag string) bool) {
	take(given("top"), &o.Top, stored.Top)
	take(given("param"), &o.Parameters, stored.Parameters)
	take(given("port"), &o.Ports, stored.Ports)
	take(given("tie"), &o.Ties, stored.Ties)
}
