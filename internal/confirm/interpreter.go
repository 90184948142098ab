package confirm

import (
	"fmt"
	"maps"
	"math/big"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

// ModeOf gives the interpreter's name for a reading of unspecified values.
func ModeOf(reading claim.Unspecified) interp.Mode {
	modes := map[claim.Unspecified]interp.Mode{claim.Any: interp.Any, claim.Stale: interp.Stale, claim.Zero: interp.Zero}
	return modes[reading]
}

// Interpreter prepares the reference interpreter with the inputs that the witness chose.
func (r *Replay) Interpreter() (*interp.Interpreter, error) {
	spec := r.side.Spec
	options := interp.Options{Unspecified: ModeOf(spec.Options.Unspecified), Settings: r.inputs(), Read: r.Read}
	return interp.New(spec.Program, options)
}

func (r *Replay) inInterpreter() (how string, err error) {
	if r.NeedsChoices && r.Read == nil {
		return "on its automaton only, since the packet needs unspecified values", nil
	}
	machine, err := r.Interpreter()
	if err != nil {
		return "", err
	}
	got, err := machine.Run(r.witness.Packet)
	switch exit := r.run.Exit; {
	case err != nil:
		return "", err
	case got.Accepted != (exit.Verdict == ir.Accept) || got.Error != exit.Reason:
		return "", fmt.Errorf("the automaton gives %s %s, but the interpreter %s %s",
			exit.Verdict, exit.Reason, got.Report().Verdict, got.Error)
	case got.Accepted && uint64(got.ConsumedBits) != r.run.ConsumedBits:
		return "", fmt.Errorf("the automaton consumes %d bits, but the interpreter %d", r.run.ConsumedBits, got.ConsumedBits)
	}
	interpreted := interpretedOutputs(r.side.Spec.Program, got)
	for _, output := range r.side.Automaton.Outputs {
		if value := r.number(output.Value); value.Cmp(interpreted[output.Path]) != 0 {
			return "", fmt.Errorf("%s is %#x in the automaton, but %#x in the interpreter",
				output.Path, value, interpreted[output.Path])
		}
	}
	return "in the reference interpreter", nil
}

// interpretedOutputs gives a result by path, in the form of ir.Output.Value.
func interpretedOutputs(program *types.Program, result *interp.Result) map[string]*big.Int {
	values := map[string]*big.Int{}
	for i, header := range program.Headers {
		values[header.Path] = new(big.Int)
		if result.Valid(i) {
			values[header.Path].SetInt64(1)
		}
	}
	for i, output := range program.Outputs {
		if output.Ref.Type().Kind != types.Varbit {
			values[output.Path] = result.Value(i)
			continue
		}
		offset, length := result.Varbit(i)
		values[output.Path] = term.JoinLimbs([]uint64{uint64(offset), uint64(length)})
	}
	return values
}

// inputs adds to a spec's settings the values that the witness gives to what they leave open.
func (r *Replay) inputs() types.Settings {
	settings := types.Settings{Inputs: map[string]*big.Int{}, ValueSets: map[string][]valueset.Entry{}}
	for _, input := range r.side.Spec.Program.Inputs {
		settings.Inputs[input.Key] = r.number(p4.InputLimbs(r.side.Automaton.Terms, input, r.side.Spec.LowerOptions()))
	}
	for _, set := range r.side.Spec.Program.ValueSets {
		declared, isOpen := set.Declared(), r.side.Spec.LowerOptions().LeavesOpen(set.Name)
		for _, unknown := range r.witness.Unknowns {
			if isOpen && unknown.Name == declared.Symbol() && unknown.Value == 1 {
				entry := exactly(declared, declared.Member(unknown.Args))
				settings.ValueSets[set.Name] = append(settings.ValueSets[set.Name], entry)
			}
		}
	}
	maps.Copy(settings.ValueSets, r.side.Spec.Settings.ValueSets)
	return settings
}

// OverfullSet finds a value set to which the witness gives more members than it has room for. To
// the search an open set is any predicate, which is safe for a proof but not for a witness.
func (r *Replay) OverfullSet() *types.ValueSet {
	if r.side.Spec == nil {
		return nil
	}
	members := r.inputs().ValueSets
	for _, set := range r.side.Spec.Program.ValueSets {
		if len(members[set.Name]) > set.Size {
			return set
		}
	}
	return nil
}

// specNeeds lists the open inputs and value sets that the witness does not leave zero or empty.
func (r *Replay) specNeeds() (lines []string) {
	chosen := *r.side.Spec
	chosen.Settings = r.inputs()
	values := chosen.InputValues()
	for _, input := range r.side.Spec.UsedInputs() {
		if r.side.Spec.Settings.Inputs[input.Key] == nil && chosen.Settings.Inputs[input.Key].Sign() != 0 {
			lines = append(lines, input.Path+" = "+values[input.Path])
		}
	}
	for _, set := range r.side.Spec.Program.ValueSets {
		if r.side.Spec.Settings.ValueSets[set.Name] == nil && values[set.Name] != "" {
			lines = append(lines, set.Name+" = "+values[set.Name])
		}
	}
	return lines
}

// exactly gives the entry that has one member alone.
func exactly(set valueset.Set, member []valueset.Bits) (entry valueset.Entry) {
	for i, value := range member {
		entry = append(entry, set.Fields[i].Value(value))
	}
	return entry
}
