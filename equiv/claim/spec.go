package claim

import (
	"math/big"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

// Spec is a typed parser with the values of its inputs.
type Spec struct {
	Program  *types.Program
	Settings types.Settings
	Options  SpecOptions
}

// Spec gives a reading of a spec that is the caller's own, or nil for an object.
func (in *Input) Spec() *Spec {
	if in.file.program == nil {
		return nil
	}
	return &Spec{Program: in.file.newProgram(), Settings: cloneSettings(in.settings), Options: in.Options().SpecOptions}
}

// spec gives the reading that claims are made from. It must not leave this package.
func (in *Input) spec() *Spec {
	if in.file.program == nil {
		return nil
	}
	return &Spec{Program: in.file.program(), Settings: in.settings, Options: in.options.SpecOptions}
}

func cloneSettings(settings types.Settings) types.Settings {
	clone := types.Settings{Inputs: map[string]*big.Int{}, ValueSets: map[string][]valueset.Entry{}}
	for key, value := range settings.Inputs {
		clone.Inputs[key] = new(big.Int).Set(value)
	}
	for name, entries := range settings.ValueSets {
		// A set that is fixed as empty is not nil.
		clone.ValueSets[name] = make([]valueset.Entry, len(entries))
		for i, entry := range entries {
			clone.ValueSets[name][i] = slices.Clone(entry)
		}
	}
	return clone
}

// ZeroInputs gives the spec with its open inputs zero and its open value sets empty, and names
// those that it uses. An object is returned as it is.
func (in *Input) ZeroInputs() (fixed *Input, names []string) {
	options := in.options
	options.ZeroInputs = len(in.open) > 0
	if in.file.program == nil || options.ZeroInputs == in.options.ZeroInputs {
		return in, slices.Clone(in.open)
	}
	return newSpecInput(in.file, options, in.settings, in.open), slices.Clone(in.open)
}

// Fix gives the spec with more of its inputs fixed, as LoadOptions.Set fixes them.
func (in *Input) Fix(assignments ...string) (*Input, error) {
	if err := in.NeedSpec(); err != nil {
		return nil, err
	}
	options := in.Options()
	options.Set = canonical(append(options.Set, assignments...))
	program := in.file.program()
	settings, err := types.ParseSettings(options.Set, program)
	if err != nil {
		return nil, err
	}
	fixed := &Spec{Program: program, Settings: settings, Options: options.SpecOptions}
	return newSpecInput(in.file, options, settings, fixed.OpenInputs()), nil
}

// FromLink gives the spec as it reads frames that come from a link, and so were not resubmitted. An
// object is returned as it is.
func (in *Input) FromLink() (*Input, error) {
	if in.file.program == nil {
		return in, nil
	}
	flag, isOpen := in.spec().openResubmitFlag()
	if !isOpen {
		return in, nil
	}
	return in.Fix(flag.Path + "=0")
}

// openResubmitFlag gives the input that tells of a resubmitted packet, if it is in use and unknown.
func (s *Spec) openResubmitFlag() (flag types.InputLeaf, isOpen bool) {
	for _, input := range s.UsedInputs() {
		if input.Resubmitted && s.Settings.Inputs[input.Key] == nil && !s.Options.ZeroInputs {
			return input, true
		}
	}
	return types.InputLeaf{}, false
}

// InputValues gives what ZeroInputs makes of each input and value set of a spec, as LoadOptions.Set takes it.
func (in *Input) InputValues() map[string]string {
	if in.file.program == nil {
		return nil
	}
	return in.spec().InputValues()
}

// ParserName is the name of a spec's parser in its source.
func (in *Input) ParserName() string {
	if in.file.program == nil {
		return ""
	}
	return in.file.program().Parser
}

// LowerOptions say how the spec is lowered.
func (s *Spec) LowerOptions() p4.Options {
	return p4.Options{
		Unspecified: p4.Unspecified(s.Options.Unspecified),
		Settings:    s.Settings,
		OpenInputs:  !s.Options.ZeroInputs,
		OpenSets:    s.Options.OpenSets,
	}
}

// Lower gives the spec's automaton.
func (s *Spec) Lower() (*ir.Automaton, error) {
	lowered, err := p4.Lower(s.Program, s.LowerOptions())
	if err != nil {
		return nil, s.Program.Explain(err)
	}
	return lowered, nil
}

// UsedInputs gives the inputs that the spec reads, or that it may pass on as outputs.
func (s *Spec) UsedInputs() []types.InputLeaf {
	isOutput := map[string]bool{}
	for _, output := range s.Program.Outputs {
		isOutput[output.Path] = true
	}
	return slices.DeleteFunc(slices.Clone(s.Program.Inputs), func(input types.InputLeaf) bool {
		return !input.Read && !isOutput[input.Path]
	})
}

// OpenInputs names the inputs in use and the value sets that the settings leave open, other than OpenSets.
func (s *Spec) OpenInputs() (names []string) {
	for _, input := range s.UsedInputs() {
		if s.Settings.Inputs[input.Key] == nil {
			names = append(names, input.Path)
		}
	}
	for _, set := range s.Program.ValueSets {
		if s.Settings.ValueSets[set.Name] == nil && !slices.Contains(s.Options.OpenSets, set.Name) {
			names = append(names, set.Name)
		}
	}
	return names
}

// InputValues gives each input in use and each value set as LoadOptions.Set takes it. Open ones are
// zero or empty.
func (s *Spec) InputValues() map[string]string {
	values := map[string]string{}
	for _, input := range s.UsedInputs() {
		values[input.Path] = literal(s.Settings.Inputs[input.Key], input.Ref.Type())
	}
	for _, set := range s.Program.ValueSets {
		var entries []string
		declared := set.Declared()
		for _, entry := range s.Settings.ValueSets[set.Name] {
			entries = append(entries, declared.Format(entry))
		}
		values[set.Name] = strings.Join(entries, ",")
	}
	return values
}

// literal writes the bits of a scalar, or zero for nil, as P4 does.
func literal(bits *big.Int, typ *types.Type) string {
	if bits == nil {
		bits = new(big.Int)
	}
	switch {
	case typ.Kind == types.Enum || typ.Kind == types.Error:
		return typ.Members[bits.Int64()]
	case typ.Signed && bits.Bit(typ.Width-1) == 1:
		return new(big.Int).Sub(bits, new(big.Int).Lsh(big.NewInt(1), uint(typ.Width))).String()
	default:
		return bits.String()
	}
}

// ParamOf gives the parameter that the path of an input or an output starts with.
func ParamOf(path string) string { return path[:strings.IndexAny(path+".", ".[")] }
