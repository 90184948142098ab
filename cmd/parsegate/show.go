package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/disasm"
	"github.com/parsegate/parsegate/internal/graph"
)

// shown is the JSON of show. Text is what it prints otherwise.
type shown struct {
	versioned
	Format       string        `json:"format"`
	Text         string        `json:"text"`
	Graph        *graph.Graph  `json:"graph,omitempty"`
	Instructions []disasm.Line `json:"instructions,omitempty"`
}

func showCommand(c *console) *cobra.Command {
	var (
		load   loadFlags
		format string
	)
	views := map[string]func(*parsegate.Parser, *shown) error{"dot": showGraph, "ir": showIR, "bytecode": showBytecode}
	cmd := &cobra.Command{
		Use:   "show SPEC|OBJECT",
		Short: "Print a parser's graph, its IR, or its bytecode with source lines",
		Example: `  parsegate show edge.p4 | dot -Tsvg > edge.svg
  parsegate show edge.p4 --format ir
  parsegate show edge.o --format bytecode`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if views[format] == nil {
				return usageError(cmd, fmt.Errorf("--format %s: want dot, ir or bytecode", format))
			}
			p, err := load.parser(args[0])
			if err != nil {
				return err
			}
			result := shown{versioned: currentVersion, Format: format}
			if err := views[format](p, &result); err != nil {
				return err
			}
			c.verbatim = true
			if c.json {
				c.printJSON(result)
			} else {
				c.printf("%s", result.Text)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&format, "format", "dot",
		"print `dot|ir|bytecode`: the graph of states or blocks, what the checker sees, or the instructions")
	load.addP4(cmd)
	load.addObject(cmd)
	return cmd
}

func showGraph(p *parsegate.Parser, result *shown) error {
	a, err := p.Automaton()
	if err == nil {
		result.Graph = graph.Of(a)
		result.Text = result.Graph.DOT()
	}
	return err
}

func showIR(p *parsegate.Parser, result *shown) error {
	a, err := p.Automaton()
	if err == nil {
		result.Text = a.Text()
	}
	return err
}

// showBytecode lists an object without lifting it, so it also serves one that the checker refuses.
func showBytecode(p *parsegate.Parser, result *shown) error {
	if err := p.Input().NeedSpecOrObject(); err != nil {
		return err
	}
	if p.Object() == nil {
		return fmt.Errorf("%s: a spec has no bytecode; show the object that 'parsegate build' makes of it", p.Name())
	}
	o, err := object.Read(p.Name(), p.Object())
	if err != nil {
		return err
	}
	o, err = o.Function(p.Options().Program)
	if err != nil {
		return err
	}
	program, err := lift.ChooseProgram(o, p.Options().Program, true)
	if err != nil {
		return err
	}
	result.Instructions, result.Text = disasm.List(program)
	return nil
}
