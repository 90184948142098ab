package claim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/option"
)

// Design is the side of a claim that is hardware. That side's automaton only names the ports of a result, so
// that the goals can speak of them. What the claim says of clocks is in equiv/clocked.
type Design struct {
	Side    Side
	Circuit *rtl.Circuit
	// Named counts the files that the user named. They come first among the side's sources, and then their includes.
	Named int
	// first and count say which of the claim's registers stand for the members' limbs.
	first, count int
}

// PortSymbol stands for the verdict of a design, which is number 0, or for a limb of its members, from 1 on.
func PortSymbol(b *term.Builder, number, width int) *term.Term {
	return b.Input(PortName(number), width)
}

// PortName is the name of a PortSymbol.
func PortName(number int) string { return fmt.Sprint("port:", number) }

// WithPorts gives the claim's registers with the design's own holding its ports.
func (d *Design) WithPorts(b *term.Builder, registers []*term.Term) []*term.Term {
	registers = slices.Clone(registers)
	for i := range d.count {
		registers[d.first+i] = PortSymbol(b, 1+i, registers[d.first+i].Width)
	}
	return registers
}

func decodeDesign(ctx context.Context, name string, data []byte, options LoadOptions) (*file, error) {
	own := options.Design.Normal()
	text := rtl.Text{IncludeDirs: options.IncludeDirs, Defines: options.Defines, Top: own.Top, Parameters: own.Parameters}
	text.Files = []ir.Source{{Name: name, Data: data}}
	for _, path := range own.Sources {
		source, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		text.Files = append(text.Files, ir.Source{Name: path, Data: source})
	}
	design, err := rtl.Read(ctx, text, own.Ports, own.Ties)
	if err != nil {
		return nil, err
	}
	f := &file{name: name, data: data, design: design}
	for _, source := range slices.Concat(text.Files, design.Included()) {
		f.paths = append(f.paths, source.Name)
	}
	return f, nil
}

// ofDesign keeps the options that a certificate stores of a design.
func (o LoadOptions) ofDesign() LoadOptions {
	o.Design.Sources = nil
	return LoadOptions{SpecOptions: SpecOptions{Defines: o.Defines}, Design: o.Design}
}

// Design gives the hardware that the input is, or nil.
func (in *Input) Design() *rtl.Design { return in.file.design }

// stateDesign is State if a side is a design.
func stateDesign(inputs [2]*Input, terms Terms) (*Statement, error) {
	side := Left
	if inputs[Left].Design() == nil {
		side = Right
	}
	spec := inputs[side.Other()]
	if err := spec.NeedSpec(); err != nil {
		return nil, fmt.Errorf("%w, to compare a design with", err)
	}
	if terms.Deployed {
		return nil, errors.New("a design is no deployed variant")
	}
	lowered, err := spec.lowered()
	if err != nil {
		return nil, err
	}
	var roles [2]Role
	roles[side].leaves = []string{}
	for _, output := range lowered.Outputs {
		roles[side].leaves = append(roles[side].leaves, LeafPaths(output)...)
	}
	return stateSides(inputs, roles, terms)
}

// LeafPaths gives the members that a record has for an output.
func LeafPaths(output ir.Output) []string {
	switch output.Kind {
	case ir.Validity:
		return []string{output.Path + "." + object.ValidMember}
	case ir.Varbit:
		return []string{output.Path + "." + object.VarbitOffset, output.Path + "." + object.VarbitLength}
	default:
		return []string{output.Path}
	}
}

// PortMember spells a member's path as a port does: hdr.vlan[0].id is hdr_vlan_0_id.
func PortMember(path string) string { return flattener.Replace(path) }

var flattener = strings.NewReplacer(".", "_", "[", "_", "]", "")

// memberPath gives the end of a leaf's path that a port's name spells. If that is not plain, it gives the name.
func memberPath(name string, leaves []string) string {
	var found []string
	for _, leaf := range leaves {
		for rest, more := leaf, true; more; _, rest, more = strings.Cut(rest, ".") {
			if PortMember(rest) == name {
				found = append(found, rest)
			}
		}
	}
	if len(distinct(found)) != 1 {
		return name
	}
	return found[0]
}

// PortLayout describes a design's members as a record, for a spec with leaves of these paths.
func PortLayout(design *rtl.Design, leaves []string) *object.Layout {
	layout := &object.Layout{}
	for _, port := range design.Ports().Members {
		member := object.Member{Path: memberPath(port.Member, leaves), Offset: layout.Size, Width: port.Width}
		member.Size = (port.Width + 7) / 8
		layout.Members, layout.Size = append(layout.Members, member), layout.Size+member.Size
	}
	return layout
}

// readDesign gives the automaton that takes a result from the ports.
func (in *Input) readDesign(role Role) (*Reading, error) {
	if role.leaves == nil {
		return nil, fmt.Errorf("%s: a design can only be checked against a P4 spec, or replayed", in.Name())
	}
	b, design := term.NewBuilder(), in.Design()
	// Like bytecode, it has no named states for a report to follow.
	traits := ir.Traits{Framed: true, Record: true, Instructions: true}
	a := &ir.Automaton{Name: in.Name(), Traits: traits, Terms: b, Cursor: ir.NoCursor}
	a.Sources = slices.Concat(design.Text().Files, design.Included())
	result := ir.Node{Label: rtl.ResultPort,
		Edges: []ir.Edge{{Guard: PortSymbol(b, 0, 1), To: 1}, {Guard: b.Bool(true), To: 2}}}
	layout := PortLayout(design, role.leaves)
	for i, port := range design.Ports().Members {
		limbs := term.MakeWide(port.Width, func(low, width int) *term.Term {
			reg := len(a.Registers)
			a.Registers = append(a.Registers, ir.Register{Name: rtl.LimbName(port.Name, low), Width: width})
			result.Assigns = append(result.Assigns, ir.Assign{Reg: ir.Reg(reg), Value: PortSymbol(b, 1+reg, width)})
			return b.Reg(reg, width)
		})
		a.Outputs = append(a.Outputs, ir.Output{Path: layout.Members[i].Path, Width: port.Width, Value: limbs})
	}
	exit := func(verdict ir.Verdict) ir.Node {
		return ir.Node{Label: result.Label, Exit: &ir.Exit{Verdict: verdict}}
	}
	a.Nodes = []ir.Node{result, exit(ir.Accept), exit(ir.Reject)}
	return &Reading{Name: in.Name(), Options: in.Options(), Automaton: a, Design: design, ports: layout}, nil
}

// limitStream sets the domain of a claim about a design.
func (k *comparer) limitStream() error {
	if k.Errors || k.Level == CompareLength {
		return fmt.Errorf("%s and %s need two specs: a design gives neither a reject reason nor the bits consumed",
			option.Errors, option.Compare.With(CompareLength.String()))
	}
	b := k.Terms
	k.Domain = b.And(k.Domain, b.Has(b.Const(MinFrame, term.MaxWidth)))
	lengths := fmt.Sprintf("%d bytes or more", MinFrame)
	if k.MaxFrame != 0 {
		if err := CheckMaxFrame(k.MaxFrame); err != nil {
			return err
		}
		k.Domain = b.And(k.Domain, b.Not(b.Has(b.Const(uint64(k.MaxFrame)+1, term.MaxWidth))))
		lengths = fmt.Sprintf("%d to %d bytes", MinFrame, k.MaxFrame)
	}
	k.state(true, "one result for each frame of %s, in order, with idle clocks anywhere; verdict", lengths)
	return nil
}

// addDesign gives the claim the circuit of a side that is a design.
func (d *draft) addDesign() error {
	index := slices.IndexFunc(d.sides[:], func(r *Reading) bool { return r.Design != nil })
	if index < 0 {
		return nil
	}
	side, design := Side(index), d.sides[index].Design
	circuit, err := design.Circuit(d.Terms)
	if err != nil {
		return err
	}
	d.Design = &Design{Side: side, Circuit: circuit, Named: len(design.Text().Files)}
	d.Design.count = len(d.Automata[side].Registers)
	if side == Right {
		d.Design.first = len(d.Automata[Left].Registers)
	}
	// The example that shows a claim not to be empty runs the automaton, whose ports can hold anything.
	term.Walk(func(t *term.Term) bool {
		isOutput := t.Op == term.OpReg && int(t.Value) < len(d.Registers) && d.Owner(ir.Reg(t.Value)) == side
		if isOutput || t == d.Accepted(side) {
			err = fmt.Errorf("%s may speak only of the spec, since the %s side is a design", option.Assume, side)
		}
		return true
	}, d.Assume)
	d.describeDesign(design, d.sides[index].Options.Design)
	return err
}

func (d *draft) describeDesign(design *rtl.Design, options rtl.Options) {
	ports := design.Ports()
	what := "BTOR2, whose registers are taken to share one clock"
	if design.IsVerilog() {
		what = fmt.Sprintf("module %s as %s reads it", design.Text().Top, design.Reader())
	}
	start := "after one clock of reset from any state"
	if ports.Reset.Name == "" {
		start = "from its initial values"
	}
	d.notef("%s is %s, at %d bits a beat, %s", design.Name(), what, ports.Data.Width, start)
	if given := slices.Concat(options.Parameters, options.Ports, options.Ties); len(given) > 0 {
		d.notef("%s is read with %s", design.Name(), strings.Join(given, " "))
	}
	var others []string
	for _, port := range ports.Outputs {
		others = append(others, port.Name)
	}
	if len(others) > 0 {
		d.NotCompared = append(d.NotCompared, fmt.Sprintf("ports outside the interface (%s)", strings.Join(others, ", ")))
	}
}

// DesignOrder is what a generator of Verilog was asked to make of a spec.
type DesignOrder struct {
	// Export lists the paths of the outputs that get ports, or says "none".
	Export []string
	// Width is the bits of a beat.
	Width int
}

// State makes the claim that Verilog fills an order. It uses the text alone, as a later check of the file
// would. The inputs that the spec leaves open are zero.
func (o DesignOrder) State(ctx context.Context, spec *Input, name string, verilog []byte) (*Statement, error) {
	spec, _ = spec.ZeroInputs()
	design, err := decodeDesign(ctx, name, slices.Clone(verilog), LoadOptions{})
	if err != nil {
		return nil, err
	}
	return State(spec, &Input{file: design}, ClaimOptions{Export: o.Export})
}

// Question gives a test of whether a statement is one that State makes of this order and spec, for some Verilog
// with a port for every export.
func (o DesignOrder) Question(spec *Input) func(*Statement) bool {
	zeroed, _ := spec.ZeroInputs()
	terms := Terms{ClaimOptions: ClaimOptions{Export: o.Export}.normal(false), Left: zeroed.options}.JSON()
	return func(s *Statement) bool {
		left, right := s.inputs[Left], s.inputs[Right]
		isAboutSpec := left != nil && left.file == spec.file && slices.Equal(s.terms, terms)
		isAsOrdered := isAboutSpec && right.Design() != nil && right.Design().Ports().Data.Width == o.Width
		return isAsOrdered && right.Design().IsVerilog() && len(s.scope.Unpaired) == 0
	}
}
