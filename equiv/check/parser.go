package check

import (
	"context"
	"sync"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/confirm"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
)

// Parser is a P4 spec or an object, with the options that it was loaded with. It never changes, and
// is safe for concurrent use.
type Parser struct {
	input *claim.Input
	// spec is for running and showing the parser. No claim is made from it.
	spec func() *claim.Spec
}

// NewParser wraps an input.
func NewParser(input *claim.Input) *Parser {
	return &Parser{input: input, spec: sync.OnceValue(input.Spec)}
}

// Load reads a P4 spec or an object. It tells which by the contents.
func Load(path string, options claim.LoadOptions) (*Parser, error) {
	parsers, err := LoadAll([]string{path}, []claim.LoadOptions{options})
	if err != nil {
		return nil, err
	}
	return parsers[0], nil
}

// LoadAll reads parsers that will meet in claims. A name in Set need be known to only one of them.
func LoadAll(paths []string, options []claim.LoadOptions) ([]*Parser, error) {
	return LoadContext(context.Background(), paths, options)
}

// LoadContext is LoadAll that stops Yosys when ctx ends.
func LoadContext(ctx context.Context, paths []string, options []claim.LoadOptions) ([]*Parser, error) {
	inputs, err := claim.LoadContext(ctx, paths, options)
	if err != nil {
		return nil, err
	}
	parsers := make([]*Parser, len(inputs))
	for i, input := range inputs {
		parsers[i] = NewParser(input)
	}
	return parsers, nil
}

// LoadBytes is Load for a file that is already in memory. Positions and includes go by name.
func LoadBytes(name string, data []byte, options claim.LoadOptions) (*Parser, error) {
	input, err := claim.LoadBytes(name, data, options)
	if err != nil {
		return nil, err
	}
	return NewParser(input), nil
}

// Input is the parser as one side of a claim.
func (p *Parser) Input() *claim.Input { return p.input }

// Name is the file as the caller named it.
func (p *Parser) Name() string { return p.input.Name() }

// Files are the user's files that were read: this one, then its includes.
func (p *Parser) Files() []string { return p.input.Files() }

// Options are those of the load that apply to this parser.
func (p *Parser) Options() claim.LoadOptions { return p.input.Options() }

// IsObject tells an object from a spec.
func (p *Parser) IsObject() bool { return p.input.IsObject() }

// Object is the ELF file of an object, or nil for a spec.
func (p *Parser) Object() []byte { return p.input.Object() }

// Automaton lowers a spec or lifts an object.
func (p *Parser) Automaton() (*ir.Automaton, error) { return p.input.Automaton() }

// Fresh reads an object as it is in a kernel test run just after loading, so that a run depends on its packet alone.
func (p *Parser) Fresh() (*claim.Reading, error) {
	return p.input.ReadAlone(claim.Alone{Program: p.Options().Program, Accept: []string{"pass"}, Fresh: true})
}

// Program is the typed parser of a spec, or else nil.
func (p *Parser) Program() *types.Program {
	if p.spec() == nil {
		return nil
	}
	return p.spec().Program
}

// Settings are the inputs of a spec that LoadOptions.Set fixed.
func (p *Parser) Settings() types.Settings {
	if p.spec() == nil {
		return types.Settings{}
	}
	return p.spec().Settings
}

// ZeroInputs gives the spec with its open inputs zero and its open value sets empty, and names
// those that it uses. An object is returned as it is.
func (p *Parser) ZeroInputs() (fixed *Parser, names []string) {
	input, names := p.input.ZeroInputs()
	if input == p.input {
		return p, names
	}
	return NewParser(input), names
}

// Interpreter prepares the reference interpreter for a spec. Open inputs are zero and open value
// sets empty. With trace, each result has the states that its packet went through.
func (p *Parser) Interpreter(trace bool) (*interp.Interpreter, error) {
	if err := p.input.NeedSpec(); err != nil {
		return nil, err
	}
	spec := p.spec()
	mode := confirm.ModeOf(spec.Options.Unspecified)
	return interp.New(spec.Program, interp.Options{Unspecified: mode, Settings: spec.Settings, Trace: trace})
}
