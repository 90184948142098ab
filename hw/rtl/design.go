// Package rtl reads a hardware parser: Verilog through Yosys, or BTOR2 as it is. It binds the design's ports to
// the stream interface of docs/verilog.md, and gives its registers and outputs as terms.
//
// It is in the trusted base. The packages below it, which write, simulate and search, are not.
package rtl

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Options say how to read a design. The zero value works. A certificate stores them as JSON.
type Options struct {
	// Top names the module, if not the one that no other instantiates.
	Top string `json:"top,omitempty"`
	// Parameters are NAME=VALUE, for the top module.
	Parameters []string `json:"parameters,omitempty"`
	// Ports are OURS=THEIRS, for each port whose name differs from that of the interface. THEIRS may begin with
	// "!" for a port of one bit that is active low, or be "none" for a reset or a verdict that the design lacks.
	Ports []string `json:"ports,omitempty"`
	// Ties are NAME=VALUE, for further inputs that are constant. The rest may be anything at each clock.
	Ties []string `json:"ties,omitempty"`
	// Sources are further Verilog files. They are not stored: a certificate binds their contents.
	Sources []string `json:"-"`
}

// Normal gives equal options one spelling, in lists of their own.
func (o Options) Normal() Options {
	sorted := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	return Options{o.Top, sorted(o.Parameters), sorted(o.Ports), sorted(o.Ties), slices.Clone(o.Sources)}
}

// Text is what Yosys, or a simulator, needs to read a design.
type Text struct {
	// Files are the main one, and then those of Options.Sources.
	Files []ir.Source
	// IncludeDirs and Defines are for the preprocessor.
	IncludeDirs, Defines []string
	Top                  string
	Parameters           []string
}

func (t Text) clone() Text {
	files := cloneFiles(t.Files)
	return Text{files, slices.Clone(t.IncludeDirs), slices.Clone(t.Defines), t.Top, slices.Clone(t.Parameters)}
}

func cloneFiles(files []ir.Source) []ir.Source {
	files = slices.Clone(files)
	for i := range files {
		files[i].Data = bytes.Clone(files[i].Data)
	}
	return files
}

// Design is a module whose ports fit the interface. It never changes.
type Design struct {
	text     Text
	included []ir.Source
	netlist  *netlist
	ports    Ports
	// reader names the program that read the Verilog. It is empty for BTOR2.
	reader string
}

// Recognises reports whether a file's name is that of a design.
func Recognises(name string) bool {
	return isBTOR(name) || slices.Contains([]string{".v", ".sv"}, filepath.Ext(name))
}

func isBTOR(name string) bool {
	return slices.Contains([]string{".btor", ".btor2"}, filepath.Ext(name))
}

// Read reads a design. Without Yosys, Verilog gives a *diag.MachineError. What is not modelled is a
// *diag.LimitError, and so is the end of ctx.
func Read(ctx context.Context, text Text, ports, ties []string) (*Design, error) {
	d := &Design{text: text.clone()}
	name := d.Name()
	var elaborated elaboration
	var err error
	switch {
	case !isBTOR(name):
		elaborated, err = elaborate(ctx, d.text)
	case len(text.Files) > 1 || text.Top != "" || len(text.Parameters) > 0:
		err = diag.Errorf(diag.Pos{File: name}, "BTOR2 has no modules, parameters or further sources")
	default:
		elaborated.btor = string(text.Files[0].Data)
	}
	if err != nil {
		return nil, err
	}
	d.text.Top, d.reader, d.included = elaborated.top, elaborated.reader, elaborated.included
	d.netlist, err = readBTOR(name, elaborated.btor)
	if err != nil {
		return nil, err
	}
	d.ports, err = bind(name, d.netlist, ports, ties, d.IsVerilog())
	if err != nil {
		return nil, err
	}
	return d, cmp.Or(d.checkClocks(elaborated.clocks), d.checkNodes())
}

// checkClocks makes sure of what BTOR2 takes for granted: that all registers take the same edge.
func (d *Design) checkClocks(clocks []clockUse) error {
	hasRegisters := slices.ContainsFunc(d.netlist.states, func(state *node) bool { return state.next != nil })
	if d.IsVerilog() && hasRegisters && len(clocks) == 0 {
		return d.limitf("%s names no clock for the registers", d.reader)
	}
	for _, use := range clocks {
		clock := driver(d.netlist.nodes[use.node])
		switch {
		case clock == nil || clock.op != "input":
			return d.limitf("a gated or derived clock is not modelled; clock every register by %s", d.ports.Clock.Name)
		case clock.name != d.ports.Clock.Name:
			return d.limitf("several clocks are not modelled: registers are clocked by %s, and the stream by %s",
				clock.name, d.ports.Clock.Name)
		case use.edge != "posedge":
			return d.limitf("registers on the falling edge of %s are not modelled", clock.name)
		}
	}
	return nil
}

// driver gives the node that one bit is wired to, or nil for nil.
func driver(n *node) *node {
	for bit := 0; n != nil; {
		switch {
		case n.op == "slice":
			n, bit = n.args[0], bit+n.low
		case n.op == "concat" && bit >= n.args[1].width:
			n, bit = n.args[0], bit-n.args[1].width
		case n.op == "concat":
			n = n.args[1]
		case n.op == "uext" && bit < n.args[0].width:
			n = n.args[0]
		default:
			return n
		}
	}
	return nil
}

func (d *Design) checkNodes() error {
	for _, id := range slices.Sorted(maps.Keys(d.netlist.nodes)) {
		n := d.netlist.nodes[id]
		divides := n.op == "udiv" || n.op == "urem" || slices.Contains(signedOps, n.op)
		if divides && n.width > term.MaxWidth {
			return d.limitf("a division of more than %d bits is not modelled", term.MaxWidth)
		}
	}
	return nil
}

func (d *Design) limitf(format string, args ...any) error {
	return diag.Limitf(diag.Pos{File: d.Name()}, format, args...)
}

// Name is the main file as the caller named it.
func (d *Design) Name() string { return d.text.Files[0].Name }

// IsVerilog tells Verilog from BTOR2.
func (d *Design) IsVerilog() bool { return !isBTOR(d.Name()) }

// Reader names the release of Yosys that read the Verilog.
func (d *Design) Reader() string { return d.reader }

// Text gives what was read, with the top module named.
func (d *Design) Text() Text { return d.text.clone() }

// Included gives the further files that the text made Yosys read.
func (d *Design) Included() []ir.Source { return cloneFiles(d.included) }

// Ports gives the design's ports by their part in the interface.
func (d *Design) Ports() Ports { return d.ports.clone() }
