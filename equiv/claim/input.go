package claim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/tcam"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/types"
)

// maxFileSize is far above any spec, object or certificate, and stops a device that never ends.
const maxFileSize = 256 << 20

// Input is one side of a claim: the bytes of a spec or an object, and the options to read it with.
// It never changes. Whatever a method returns is the caller's own, so no fault elsewhere can alter
// what is proven. It is safe for concurrent use.
type Input struct {
	file    *file
	options LoadOptions
	// settings are a spec's options.Set, and open names the inputs and value sets that they leave out.
	settings types.Settings
	open     []string
	// lowered gives a spec's automaton, which is never lent.
	lowered func() (*ir.Automaton, error)
}

// file is what was read. Inputs that differ only in their settings share it.
type file struct {
	name  string
	data  []byte
	paths []string
	// others is a spec's Program.Others.
	others []string
	// One of these four is set, unless the file is a stored automaton. None is ever lent.
	design    *rtl.Design
	parserGen *tcam.Parser
	object    *object.Object
	program   func() *types.Program
	// spare is the program that loading made, until somebody takes it. Later ones come from reread.
	spare  atomic.Pointer[types.Program]
	reread types.Options
}

// Load reads files that will meet in claims, and tells specs from objects by their contents. A
// name in LoadOptions.Set need be known to only one of them.
func Load(paths []string, options []LoadOptions) ([]*Input, error) {
	return LoadContext(context.Background(), paths, options)
}

// LoadContext is Load that stops Yosys when ctx ends.
func LoadContext(ctx context.Context, paths []string, options []LoadOptions) ([]*Input, error) {
	files := make([]*file, len(paths))
	for i, path := range paths {
		data, err := ReadFile(path)
		if err != nil {
			return nil, err
		}
		files[i], err = decode(ctx, path, data, options[i])
		if err != nil {
			return nil, err
		}
	}
	return newInputs(files, options)
}

// LoadBytes is Load for one file that is already in memory. Positions and includes go by name.
func LoadBytes(name string, data []byte, options LoadOptions) (*Input, error) {
	decoded, err := decode(context.Background(), name, bytes.Clone(data), options)
	if err != nil {
		return nil, err
	}
	inputs, err := newInputs([]*file{decoded}, []LoadOptions{options})
	if err != nil {
		return nil, err
	}
	return inputs[0], nil
}

// LoadLowered takes a spec as the text of its automaton, as a deployment stores it. sources and
// options are those that the automaton was made from.
func LoadLowered(text string, sources []ir.Source, options LoadOptions) (*Input, error) {
	parsed, err := ir.Parse("the stored spec", text)
	if err != nil {
		return nil, err
	}
	parsed.Sources = sources
	own := parsed.Clone()
	lowered := func() (*ir.Automaton, error) { return own, nil }
	return &Input{file: &file{name: own.Name}, options: options.clone(), lowered: lowered}, nil
}

// ReadFile reads a file of up to 256 MiB.
func ReadFile(path string) ([]byte, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, diag.WithoutPath(err))
	}
	defer func() { _ = opened.Close() }()
	data, err := io.ReadAll(io.LimitReader(opened, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, diag.WithoutPath(err))
	}
	if len(data) > maxFileSize {
		return nil, diag.Errorf(diag.Pos{File: path}, "the file is larger than the limit of %d MiB", maxFileSize>>20)
	}
	return data, nil
}

// decode keeps data, which nobody else may hold.
func decode(ctx context.Context, name string, data []byte, options LoadOptions) (*file, error) {
	if rtl.Recognises(name) {
		return decodeDesign(ctx, name, data, options)
	}
	f := &file{name: name, data: data}
	// A damaged object should not be explained as P4 that fails to parse.
	if object.IsELF(data) || filepath.Ext(name) == ".o" {
		var err error
		f.object, err = object.Read(name, data)
		f.paths = []string{name}
		return f, err
	}
	// A struct of C can pass for a parse graph.
	isC := filepath.Ext(name) == ".c"
	if !isC && tcam.Recognises(name, data) {
		return decodeParserGen(name, data)
	}
	f.reread = types.Options{IncludeDirs: options.IncludeDirs, Defines: options.Defines, Parser: options.Parser}
	f.reread.Replay = options.includes
	program, err := types.LoadSource(name, bytes.Clone(data), f.reread)
	if advice := mistakenFile(name); err != nil && advice != "" {
		return nil, diag.Errorf(diag.Pos{File: name}, "%s", advice)
	}
	if err != nil {
		return nil, err
	}
	for _, source := range program.Sources {
		if !source.Builtin {
			f.paths = append(f.paths, source.Name)
		}
	}
	f.reread = types.Options{Defines: slices.Clone(options.Defines), Parser: options.Parser, Replay: program.Includes}
	f.others = slices.Clone(program.Others)
	f.spare.Store(program)
	f.program = sync.OnceValue(f.newProgram)
	return f, nil
}

// newProgram gives a typed program that nobody else has. Most commands need only one.
func (f *file) newProgram() *types.Program {
	if program := f.spare.Swap(nil); program != nil {
		return program
	}
	program, err := types.LoadSource(f.name, bytes.Clone(f.data), f.reread)
	if err != nil {
		panic(fmt.Sprintf("%s was read once, but not again from the same text: %v", f.name, err))
	}
	return program
}

// newInputs gives each file that was just decoded the options that apply to what it turned out to be.
func newInputs(files []*file, options []LoadOptions) ([]*Input, error) {
	var programs []*types.Program
	for _, f := range files {
		if f.program != nil {
			programs = append(programs, f.spare.Load())
		}
	}
	inputs := make([]*Input, len(files))
	for i, f := range files {
		set, err := f.ownSettings(options[i].Set, files, programs)
		if err != nil {
			return nil, err
		}
		given := options[i].clone()
		given.includes = nil
		if f.design != nil {
			inputs[i] = &Input{file: f, options: given.ofDesign()}
			continue
		}
		if f.parserGen != nil {
			inputs[i] = &Input{file: f}
			continue
		}
		if f.object != nil {
			f.object, err = f.object.Function(given.Program)
			if err != nil {
				return nil, err
			}
			given.Accept = canonical(given.Accept)
			inputs[i] = &Input{file: f, options: LoadOptions{ObjectOptions: given.ObjectOptions, Set: set}}
			continue
		}
		settings, err := types.ParseSettings(set, programs...)
		if err != nil {
			return nil, err
		}
		open := (&Spec{Program: f.spare.Load(), Settings: settings, Options: given.SpecOptions}).OpenInputs()
		inputs[i] = newSpecInput(f, LoadOptions{SpecOptions: given.SpecOptions, Set: set}, settings, open)
	}
	return inputs, nil
}

func newSpecInput(f *file, options LoadOptions, settings types.Settings, open []string) *Input {
	in := &Input{file: f, options: options, settings: settings, open: open}
	in.lowered = sync.OnceValues(func() (*ir.Automaton, error) { return in.spec().Lower() })
	return in
}

// ownSettings takes from assignments those that apply to f. Each must apply to one of all.
func (f *file) ownSettings(assignments []string, all []*file, programs []*types.Program) ([]string, error) {
	var own []string
	for _, assignment := range canonical(assignments) {
		name, _, _ := strings.Cut(assignment, "=")
		anyObjectHasIt := slices.ContainsFunc(all, func(other *file) bool { return other.hasGlobal(name) })
		_, specErr := types.ParseSettings([]string{assignment}, programs...)
		switch {
		case specErr != nil && !anyObjectHasIt && len(programs) == 0:
			return nil, fmt.Errorf("%s: no global variable or context field has this name", option.Set.With(assignment))
		case specErr != nil && !anyObjectHasIt:
			return nil, specErr
		case f.hasGlobal(name), f.program != nil && specErr == nil:
			own = append(own, assignment)
		}
	}
	return own, nil
}

// hasGlobal reports whether f is an object with a global variable or a context field of this name.
func (f *file) hasGlobal(name string) bool {
	return f.object != nil && (f.object.Global(name) != nil || lift.IsContextField(name))
}

// choosesLongFrames reports whether the input is an object with a TC or xdp.frags program that its options do not
// pass over.
func (in *Input) choosesLongFrames() bool {
	return in.IsObject() && slices.ContainsFunc(in.file.object.Programs(), func(p object.ProgramDefinition) bool {
		return (p.Kind == object.TC || p.Fragments) && (in.options.Program == "" || in.options.Program == p.Name)
	})
}

// OtherParsers names the further parsers that a spec's main holds, if no option chose among them.
func (in *Input) OtherParsers() []string { return slices.Clone(in.file.others) }

// WithParser gives another parser of the same spec, with those of the settings that apply to it.
func (in *Input) WithParser(name string) (*Input, error) {
	f := &file{name: in.file.name, data: in.file.data, paths: in.file.paths, reread: in.file.reread}
	f.reread.Parser = name
	program, err := types.LoadSource(f.name, bytes.Clone(f.data), f.reread)
	if err != nil {
		return nil, err
	}
	f.spare.Store(program)
	f.program = sync.OnceValue(f.newProgram)
	options := in.options.clone()
	options.Parser = name
	options.Set = slices.DeleteFunc(options.Set, func(assignment string) bool {
		_, err := types.ParseSettings([]string{assignment}, program)
		return err != nil
	})
	inputs, err := newInputs([]*file{f}, []LoadOptions{options})
	if err != nil {
		return nil, err
	}
	return inputs[0], nil
}

// Name is the file as the caller named it.
func (in *Input) Name() string { return in.file.name }

// Files are the user's files that were read: this one, then its includes.
func (in *Input) Files() []string { return slices.Clone(in.file.paths) }

// Options are those of the load that apply to this input.
func (in *Input) Options() LoadOptions { return in.options.clone() }

// IsObject tells an object from a spec.
func (in *Input) IsObject() bool { return in.file.object != nil }

// Object is the ELF file of an object, or nil for a spec.
func (in *Input) Object() []byte {
	if !in.IsObject() {
		return nil
	}
	return bytes.Clone(in.file.data)
}

// Variant is what a compiled object says that it does when deployed, or nil.
func (in *Input) Variant() *object.Variant {
	if !in.IsObject() || in.file.object.Build == nil || in.file.object.Build.Variant == nil {
		return nil
	}
	variant := *in.file.object.Build.Variant
	variant.Reasons, variant.CountBy = slices.Clone(variant.Reasons), variant.CountBy.Clone()
	return &variant
}

// NeedSpec is an error unless the input is a spec.
func (in *Input) NeedSpec() error {
	if in.file.program == nil {
		return fmt.Errorf("%s: this is %s; a P4 spec is needed here", in.Name(), in.kind())
	}
	return nil
}

// NeedSpecOrObject is an error if the input is neither.
func (in *Input) NeedSpecOrObject() error {
	if in.file.program == nil && !in.IsObject() {
		return fmt.Errorf("%s: this is %s; a P4 spec or an object is needed here", in.Name(), in.kind())
	}
	return nil
}

// kind names an input that is not a spec.
func (in *Input) kind() string {
	switch {
	case in.Design() != nil:
		return "a design"
	case !in.IsParserGen():
		return "an object"
	case in.file.parserGen.IsTable():
		return "a TCAM table"
	default:
		return "a parse graph"
	}
}

// Explain adds the source line to an error that points into a spec, and returns it.
func (in *Input) Explain(err error) error {
	if in.file.program == nil {
		return err
	}
	return in.file.program().Explain(err)
}
