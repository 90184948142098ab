package compile

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/ebpf/compile/internal/codegen"
	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/compile/internal/variant"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// directFrame is the longest frame for which a parser that has a second copy needs its first: a page, which
// is as much as XDP drivers put in one buffer. It keeps the verifier's walk of the first copy's loops short.
const directFrame = 4096

// generate gives the parser's code, with a copy for each way in which its shape can be handed a frame.
func generate(a *ir.Automaton, layout *record.Record, options Options) (*machine.Code, error) {
	shape := options.Build.Shape
	convention := machine.Convention{Shape: shape, Wrapped: options.Build.Variant != nil}
	readers := []machine.Reader{machine.Direct}
	if shape.Scattered() {
		readers = append(readers, machine.Indirect)
		convention.DirectFrame, convention.Measures = min(cmp.Or(options.MaxFrame, DefaultMaxFrame), directFrame), measures(a)
	}
	if shape.Hook.Kind() == object.TC {
		readers = append(readers, machine.Tagged)
	}
	var copies []*machine.Program
	for _, reader := range readers {
		spec, own := a, options
		own.reader = reader
		if reader == machine.Direct {
			own.MaxFrame = cmp.Or(convention.DirectFrame, own.MaxFrame)
		} else {
			// Short cuts would save little beside the helper's calls.
			own.Style = max(own.Style, Merged)
		}
		if reader == machine.Tagged {
			spec = codegen.PeelTag(a)
		}
		program, err := optimise(spec, layout, own, func(string, *flow.Program) {})
		if err != nil {
			return nil, err
		}
		copies = append(copies, codegen.Generate(program, layout.Size, codegen.Options{
			KeepChecks: own.Style >= Plain,
			KeepMasks:  own.Style >= Merged,
			Offload:    options.Build.Variant != nil && options.Build.Variant.Offload,
			Reader:     reader,
		}))
	}
	return machine.Assemble(convention, copies...)
}

// measures reports whether a spec uses the frame's length other than to reject one that is too short. If
// it does not, whatever else it makes of the first buffer, it makes of the whole frame.
func measures(a *ir.Automaton) bool {
	b := term.NewBuilder()
	own := b.Import(func(symbol *term.Term) *term.Term { return symbol })
	assignsLength := func(assign ir.Assign) bool { return assign.Value.Contains(term.OpLength) }
	testsLength := func(edge ir.Edge) bool {
		if !edge.Guard.Contains(term.OpLength) {
			return false
		}
		exit := a.Nodes[edge.To].Exit
		return exit == nil || exit.Reason != variant.TooShort || flow.Needed(b, b.Not(own.Rewrite(edge.Guard))) == nil
	}
	return slices.ContainsFunc(a.Nodes, func(node ir.Node) bool {
		return slices.ContainsFunc(node.Assigns, assignsLength) || slices.ContainsFunc(node.Edges, testsLength)
	})
}

// restartOf gives the number of the instruction at which the code starts over, or zero.
func restartOf(code *machine.Code) int {
	number := 0
	for _, ins := range code.Instructions {
		if ins.Symbol() == machine.RestartSymbol {
			return number
		}
		number += int(ins.Width())
	}
	return 0
}
