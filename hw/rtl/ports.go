package rtl

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// The ports of the interface.
const (
	ClockPort    = "clk"
	ResetPort    = "rst"
	DataPort     = "s_axis_tdata"
	KeepPort     = "s_axis_tkeep"
	ValidPort    = "s_axis_tvalid"
	LastPort     = "s_axis_tlast"
	ReadyPort    = "s_axis_tready"
	ResultPort   = "result_valid"
	AcceptedPort = "result_accepted"
	// MemberPrefix begins the name of each port that holds a member of the record.
	MemberPrefix = "result_"
	// absent stands in Options.Ports for a port that the design lacks.
	absent = "none"
)

// maxBytes is the widest beat: 4,096 bits, which is also the most that AXI4-Stream cores take.
const maxBytes = 512

// Port is a port of the design. The zero value is one that it lacks.
type Port struct {
	Name  string
	Width int
	// Inverted marks a port that is active low.
	Inverted bool
	// Member is the name of an output in the record.
	Member string
	// Tied is the value of a further input, or nil if it may be anything.
	Tied *big.Int

	node *node
}

// Ports are all of a design's.
type Ports struct {
	Clock, Reset, Data, Keep, Valid, Last Port
	Ready, Result, Accepted               Port
	Members                               []Port
	// Inputs and Outputs have no part in the interface.
	Inputs, Outputs []Port
}

// Bytes is the size of a beat.
func (p Ports) Bytes() int { return p.Data.Width / 8 }

func (p Ports) clone() Ports {
	p.Members, p.Inputs, p.Outputs = slices.Clone(p.Members), slices.Clone(p.Inputs), slices.Clone(p.Outputs)
	for i, input := range p.Inputs {
		if input.Tied != nil {
			p.Inputs[i].Tied = new(big.Int).Set(input.Tied)
		}
	}
	return p
}

// binder hands out each port of a netlist once.
type binder struct {
	file            string
	inputs, outputs []Port
	// renamed has what is left of Options.Ports.
	renamed map[string]string
	// missing has the ports of ours that the design needs, lacks and has not renamed.
	missing []string
	err     error
}

func bind(file string, n *netlist, ports, ties []string, needsClock bool) (Ports, error) {
	b := &binder{file: file}
	for _, input := range n.inputs {
		// Yosys writes an undefined value as an input without a name.
		if input.name != "" {
			b.inputs = append(b.inputs, Port{Name: input.name, Width: input.width, node: input})
		}
	}
	for _, output := range n.outputs {
		b.outputs = append(b.outputs, Port{Name: output.name, Width: output.value.width, node: output.value})
	}
	b.renamed = b.assignments(option.Ports, ports)
	var p Ports
	p.Clock = b.take(&b.inputs, ClockPort, 1, needsClock)
	p.Reset = b.take(&b.inputs, ResetPort, 1, true)
	p.Data = b.take(&b.inputs, DataPort, 0, true)
	if p.Data.Width%8 != 0 || p.Bytes() > maxBytes {
		b.failf("%s has %d bits; want whole bytes, up to %d", p.Data.Name, p.Data.Width, maxBytes)
	}
	p.Keep = b.take(&b.inputs, KeepPort, p.Bytes(), true)
	p.Valid = b.take(&b.inputs, ValidPort, 1, true)
	p.Last = b.take(&b.inputs, LastPort, 1, true)
	p.Result = b.take(&b.outputs, ResultPort, 1, true)
	p.Accepted = b.take(&b.outputs, AcceptedPort, 1, true)
	// A design in another style lacks most of our names, and should not learn of them one at a time.
	if len(b.missing) > 1 {
		return p, diag.Errorf(diag.Pos{File: file},
			"there are no ports %s; name the one that stands for each, as with %s (left are: %s); "+
				"'!NAME' is active low",
			strings.Join(b.missing, ", "), option.Ports.With(strings.Join(b.missing, "=NAME,")+"=NAME"),
			portNames(slices.Concat(b.inputs, b.outputs)))
	}
	if b.renamed[ReadyPort] == "" {
		// Left unbound, this output would hide that the design stalls.
		ready := strings.Replace(strings.ToLower(p.Valid.Name), "valid", "ready", 1)
		at := slices.IndexFunc(b.outputs, func(port Port) bool { return strings.ToLower(port.Name) == ready })
		if at >= 0 {
			p.Ready = b.remove(&b.outputs, b.outputs[at].Name)
		}
	}
	if p.Ready.node == nil {
		p.Ready = b.take(&b.outputs, ReadyPort, 1, false)
	}
	p.Members = b.members()
	b.tie(ties)
	p.Inputs, p.Outputs = b.inputs, b.outputs
	return p, b.err
}

func (b *binder) failf(format string, args ...any) {
	if b.err == nil {
		b.err = diag.Errorf(diag.Pos{File: b.file}, format, args...)
	}
}

func (b *binder) assignments(source option.Name, list []string) map[string]string {
	values := map[string]string{}
	for _, text := range list {
		name, value, _ := strings.Cut(text, "=")
		if name == "" || value == "" || values[name] != "" {
			b.failf("%s: want NAME=VALUE, once for each name", source.With(text))
		}
		values[name] = value
	}
	return values
}

// remove takes a port from a list, or gives the zero Port.
func (b *binder) remove(from *[]Port, name string) Port {
	index := slices.IndexFunc(*from, func(p Port) bool { return p.Name == name })
	if index < 0 {
		return Port{}
	}
	port := (*from)[index]
	*from = slices.Delete(*from, index, index+1)
	return port
}

// take gives the port that stands for one of ours. A width of 0 admits any.
func (b *binder) take(from *[]Port, ours string, width int, needed bool) Port {
	theirs, isRenamed := b.renamed[ours]
	delete(b.renamed, ours)
	if !isRenamed {
		theirs = ours
	}
	if theirs == absent && (ours == ResetPort || ours == AcceptedPort) {
		return Port{}
	}
	theirs, inverted := strings.CutPrefix(theirs, "!")
	port := b.remove(from, theirs)
	port.Inverted = inverted
	if port.node == nil && needed && !isRenamed {
		b.missing = append(b.missing, ours)
	}
	switch {
	case port.node == nil && (needed || isRenamed):
		b.failf("there is no port %s; name the one that stands for it with %s (left are: %s)",
			theirs, option.Ports.With(ours+"=NAME"), portNames(*from))
	case port.node != nil && width != 0 && port.Width != width:
		b.failf("%s has %d bits; want %d", theirs, port.Width, width)
	case inverted && (port.Width != 1 || ours == ClockPort || ours == KeepPort):
		b.failf("%s cannot be inverted", theirs)
	}
	return port
}

func portNames(ports []Port) string {
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	return strings.Join(names, ", ")
}

func (b *binder) members() (members []Port) {
	names := slices.Sorted(maps.Keys(b.renamed))
	for _, output := range b.outputs {
		isRenamed := slices.ContainsFunc(names, func(ours string) bool {
			return ours == output.Name || strings.TrimPrefix(b.renamed[ours], "!") == output.Name
		})
		if strings.HasPrefix(output.Name, MemberPrefix) && !isRenamed {
			names = append(names, output.Name)
		}
	}
	for _, ours := range names {
		member, isMember := strings.CutPrefix(ours, MemberPrefix)
		if !isMember || member == "" {
			b.failf("%s: the interface has no such port", option.Ports.With(ours))
		}
		port := b.take(&b.outputs, ours, 0, true)
		port.Member = member
		members = append(members, port)
	}
	return members
}

func (b *binder) tie(ties []string) {
	values := b.assignments(option.Ties, ties)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		index := slices.IndexFunc(b.inputs, func(p Port) bool { return p.Name == name })
		value, isNumber := new(big.Int).SetString(values[name], 0)
		given := option.Ties.With(fmt.Sprintf("%s=%s", name, values[name]))
		switch {
		case index < 0:
			b.failf("%s: no input outside the interface has this name", given)
		case !isNumber || value.Sign() < 0 || value.BitLen() > b.inputs[index].Width:
			b.failf("%s: want a number that fits %d bits", given, b.inputs[index].Width)
		default:
			b.inputs[index].Tied = value
		}
	}
}
