// Package compile turns a spec's automaton into an XDP object.
//
// Nothing here is trusted: whoever ships the bytes lifts them and proves them against the spec.
//
// The work passes through the packages below it in this order: record lays out the outputs, flow
// optimises, codegen chooses instructions, machine gives them registers and addresses, variant adds
// what a deployment needs, and elffile writes the file.
package compile

import (
	"cmp"
	"errors"
	"regexp"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/bindings"
	"github.com/parsegate/parsegate/ebpf/compile/internal/elffile"
	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/ebpf/compile/internal/record"
	"github.com/parsegate/parsegate/ebpf/compile/internal/variant"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

const (
	// ExportNone, as the only export, asks for an object with no record.
	ExportNone = record.None
	// DefaultMaxFrame is the length of a jumbo frame.
	DefaultMaxFrame = 9216
)

// Options adjust Compile. The zero value exports every output.
type Options struct {
	// Exports are the paths of the outputs that go to the record, such as "key" or "hdr.ipv4.src".
	Exports []string
	Style   Style
	// MaxFrame is the longest frame on which the object must be right. Zero means DefaultMaxFrame.
	MaxFrame int
	// Profile is frames like those that the object will meet, which decide what is made fastest.
	// Without it, the compiler expects a server's traffic.
	Profile [][]byte
	// Build is stored in the object. Compile fills in its Version, Exports and Root. If it has a
	// Variant, the object is that deployed variant, and Compile fills in its Reasons.
	// The object has its Shape.
	Build object.Build

	// reader is that of the copy of the parser that is being made.
	reader machine.Reader
}

// Result is a compiled parser.
type Result struct {
	// Object is the ELF file.
	Object []byte
	// Instructions counts 8-byte slots. RecordSize and StackSize count bytes.
	Instructions, RecordSize, StackSize int
}

// Compile gives an XDP program that passes the frames that a accepts and drops the others. On
// accept it has written every member of the record. A havoc is compiled as zero.
func Compile(a *ir.Automaton, options Options) (*Result, error) {
	layout, err := record.New(a, options.Exports)
	if err != nil {
		return nil, err
	}
	deployed := options.Build.Variant
	if deployed != nil {
		deployed = new(*deployed) // the caller's stays as it is
		deployed.Reasons = variant.Reasons(a)
		options.Build.Variant = deployed
		refusal := variant.Check(*deployed, layout.Size)
		err := errors.Join(refusal, variant.AddFlag(a, layout, *deployed), variant.AddClass(a, layout, *deployed))
		if err != nil {
			return nil, err
		}
	}
	if options.Build.Function {
		options.Build.Codes = variant.Reasons(a)
	}
	code, err := generate(a, layout, options)
	if err != nil {
		return nil, err
	}
	file := elffile.File{Name: programName(options.Build), Code: code, Sources: a.Sources, Build: options.Build}
	if options.Build.Function {
		file.Record, file.Build.Symbol = layout.Type, file.Name
	} else if layout.Type != nil {
		file.Maps = []elffile.Map{{Name: object.RecordMap, Type: ebpf.PerCPUArray, Entries: 1, Value: layout.Type}}
	}
	if deployed != nil {
		if err := variant.Wrap(code, *deployed, options.Build.Shape, layout.Size); err != nil {
			return nil, err
		}
		file.Maps = append(file.Maps, variant.Maps(*deployed)...)
	}
	file.Maps = append(file.Maps, liveMaps(options.Build)...)
	file.Build.Version, file.Build.Restart = object.BuildVersion, restartOf(code)
	file.Build.Exports, file.Build.Root = layout.Exports, layout.Root
	data, err := file.Bytes()
	if err != nil {
		return nil, err
	}
	slots := code.Slots
	for _, callback := range code.Callbacks {
		slots += callback.Slots
	}
	return &Result{Object: data, Instructions: slots, RecordSize: layout.Size, StackSize: code.StackSize}, nil
}

// observer is shown the program after each pass.
type observer func(pass string, p *flow.Program)

// optimise runs the passes.
func optimise(a *ir.Automaton, layout *record.Record, options Options, observe observer) (*flow.Program, error) {
	maxFrame := cmp.Or(options.MaxFrame, DefaultMaxFrame)
	if maxFrame > flow.MaxReach && options.reader == machine.Direct {
		return nil, diag.Limitf(diag.Pos{File: a.Name},
			"the compiler handles frames of up to %d bytes, not %d: the kernel's verifier limits packet offsets",
			flow.MaxReach, maxFrame)
	}
	var reported []string
	if options.Build.Variant != nil {
		// The first reason is PacketTooShort, which a plain reject stands for.
		reported = options.Build.Variant.Reasons[1:]
	} else if options.Build.Function {
		reported = options.Build.Codes[1:]
	}
	program, err := flow.New(a, layout.Cells, maxFrame, reported, options.Build.Live)
	if err != nil {
		return nil, err
	}
	program.Samples, program.Indirect = samples(options.Profile), options.reader != machine.Direct
	for _, pass := range passes {
		if options.Style > pass.plainest {
			continue
		}
		if err := pass.run(program); err != nil {
			return nil, err
		}
		observe(pass.name, program)
	}
	return program, nil
}

// identifier matches a C name that is well within the length that the kernel allows a name in BTF.
var identifier = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)

// programName gives the parser's name if the kernel takes it and it is not a map's. C must take a function's too.
func programName(build object.Build) string {
	mapNames := []string{object.RecordMap, object.CountersMap, object.SamplesMap, object.NextMap, object.ClassesMap}
	for _, m := range liveMaps(build) {
		mapNames = append(mapNames, m.Name)
	}
	isTaken := slices.Contains(mapNames, build.Parser) || build.Function && bindings.IsReserved(build.Parser)
	if identifier.MatchString(build.Parser) && !isTaken {
		return build.Parser
	}
	return "parser"
}
