package interop

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/chain"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/internal/confirm"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/types"
)

// confirm makes a finding of each suspect whose runs the reference interpreter or the kernel repeats.
func (r *route) confirm(hop *chain.Hop, suspects []suspect) error {
	if len(suspects) == 0 {
		return nil
	}
	stages, err := hop.Stages()
	if err != nil {
		return err
	}
	for _, s := range suspects {
		finding, err := s.confirm(stages)
		if err != nil {
			r.addGap(unconfirmed(s.site, s.runs[0].input, err))
			continue
		}
		if spec := r.options.Spec; spec != nil {
			finding.Blame, err = blame(spec, finding)
			if err != nil {
				r.note(fmt.Sprintf("%s cannot judge every packet: %v", spec.Name(), err))
			}
		}
		r.Findings = append(r.Findings, finding)
	}
	return nil
}

func unconfirmed(site chain.Place, input []byte, cause error) Gap {
	const format = "a finding was not confirmed, which is a fault in parsegate: on input %x, %v"
	return Gap{site.Pos, fmt.Sprintf(format, input, cause)}
}

func (s suspect) confirm(stages []*chain.Stage) (Finding, error) {
	source := func(place chain.Place) SourceLine { return stage{stages[place.Stage]}.sourceLine(place) }
	finding := Finding{
		Kind:   s.kind,
		Site:   source(s.site),
		Reason: s.reason,
		Fields: s.fields,
		Input:  s.runs[0].input,
		Packet: s.runs[len(s.runs)-1].input,
	}
	for _, place := range s.path {
		finding.Path = append(finding.Path, source(place))
	}
	for i, read := range stages {
		repeat := stage{read}.repeatSpec
		if read.IsObject() {
			repeat = stage{read}.repeatObject
		}
		run, err := repeat(s.runs[i])
		if err != nil {
			return Finding{}, fmt.Errorf("%s: %w", read.Name, err)
		}
		finding.Runs = append(finding.Runs, run)
	}
	return finding, nil
}

// stage is a reading that findings are repeated on.
type stage struct{ *chain.Stage }

func (s stage) sourceLine(place chain.Place) SourceLine {
	text := strings.Join(strings.Fields(s.textAt(place.Pos)), " ")
	return SourceLine{Pos: place.Pos, Label: source.StateName(place.Label), Text: text, Otherwise: place.Otherwise}
}

func (s stage) textAt(pos diag.Pos) string {
	if !s.IsObject() {
		located := &diag.Error{Pos: pos}
		_ = s.Spec.Program.Explain(located) // it gives back its argument
		return located.Source
	}
	index := slices.IndexFunc(s.Instructions(), func(ins object.Instruction) bool { return ins.Pos == pos })
	if index < 0 {
		return ""
	}
	return s.Instructions()[index].Line
}

func (s stage) replay(run partRun) *confirm.Replay {
	witness := &equiv.Witness{Packet: run.input, Unknowns: run.unknowns, Choices: run.choices, Runs: [2]*ir.Run{run.Run}}
	return confirm.New(s.Reading, claim.Left, witness)
}

func (s stage) repeatObject(run partRun) (result StageRun, err error) {
	// What a test run has of itself is no need.
	ofItself := map[string]uint64{
		chain.Headroom:      testHeadroom,
		chain.Tailroom:      uint64(testFrameEnd - len(run.input)),
		chain.HeadroomByte:  0,
		chain.ChecksumSplit: 0,
	}
	run.unknowns = slices.DeleteFunc(slices.Clone(run.unknowns), func(u equiv.Unknown) bool {
		value, has := ofItself[u.Name]
		return has && u.Value == value
	})
	r := s.replay(run)
	if s.Sends {
		r.Sent = run.output
	}
	result = StageRun{Name: s.Name, Needs: r.Needs()}
	result.Confirmed, err = r.Confirm()
	return result, err
}

func (s stage) repeatSpec(run partRun) (result StageRun, err error) {
	r := s.replay(run)
	result = StageRun{Name: s.Name, States: s.states(run)}
	result.Needs = append(s.nameActions(r.Needs()), s.otherNeeds(run, result.States)...)
	r.Read = func(pos diag.Pos, _ int) *big.Int {
		for _, choice := range run.choices {
			if s.Automaton.Havocs[choice.Site].Pos == pos {
				return new(big.Int).SetUint64(choice.Value)
			}
		}
		return nil
	}
	result.Confirmed, err = r.Confirm()
	if err == nil && s.Pipeline != nil {
		err = s.checkDeparsed(r, run)
	}
	if err != nil && r.NeedsChoices { // a place in the source does not tell apart all reads
		r.Read = nil
		result.Confirmed, err = r.Confirm()
	}
	return result, err
}

func (s stage) states(run partRun) (states []string) {
	for _, step := range run.Steps {
		if label := s.Automaton.Nodes[step.Node].Label; !strings.Contains(label, ".accept") {
			states = append(states, label)
		}
	}
	return slices.Compact(states)
}

// nameActions rewrites "TABLE = NUMBER" among a pipeline's inputs.
func (s stage) nameActions(needs []string) []string {
	if s.Pipeline == nil {
		return needs
	}
	for i, need := range needs {
		table, number, _ := strings.Cut(need, " = ")
		actions := s.Pipeline.Choices[table]
		choice, err := strconv.Atoi(number)
		if err == nil && choice > 0 && choice <= len(actions) {
			name, _, _ := strings.Cut(table, "$")
			needs[i] = "table " + name + " runs " + actions[choice-1]
		}
	}
	return needs
}

// otherNeeds gives what a run of P4 takes besides its packet and its inputs.
func (s stage) otherNeeds(run partRun, states []string) (needs []string) {
	for _, state := range states {
		if s.Pipeline != nil && slices.Contains(s.Pipeline.Recoveries, state) {
			const format = "its own parser ends in %s, and no control drops the packet (see %s)"
			needs = append(needs, fmt.Sprintf(format, state, option.InteropAssume.With("left.accepted")))
		}
	}
	for _, choice := range run.choices {
		havoc := s.Automaton.Havocs[choice.Site]
		needs = append(needs, fmt.Sprintf("the %s gives %#x (%s)", source.StateName(havoc.What), choice.Value, havoc.Pos))
	}
	if len(run.unset) > 0 {
		needs = append(needs, "emitted without being set: "+strings.Join(run.unset, ", "))
	}
	return needs
}

// bitString is a packet of which only the bits in known are.
type bitString struct {
	value, known big.Int
	length       int
}

func (b *bitString) put(value, known *big.Int, width int) {
	b.value.Or(b.value.Lsh(&b.value, uint(width)), new(big.Int).And(value, known))
	b.known.Or(b.known.Lsh(&b.known, uint(width)), known)
	b.length += width
}

func (b *bitString) truncate(length int) {
	cut := max(0, b.length-length)
	b.value.Rsh(&b.value, uint(cut))
	b.known.Rsh(&b.known, uint(cut))
	b.length -= cut
}

func (b *bitString) matches(packet []byte) bool {
	known := new(big.Int).And(new(big.Int).SetBytes(packet), &b.known)
	return b.length == 8*len(packet) && known.Cmp(&b.value) == 0
}

// checkDeparsed lays out the headers that the interpreter emits, and holds the packet sent against them.
func (s stage) checkDeparsed(r *confirm.Replay, run partRun) error {
	machine, err := r.Interpreter()
	if err != nil {
		return err
	}
	got, err := machine.Run(run.input)
	if err != nil {
		return err
	}
	var want bitString
	for _, emit := range s.Pipeline.Emits {
		for i, leaf := range s.Spec.Program.Outputs {
			switch {
			case leaf.HeaderPath != emit.Output || !got.Valid(machine.HeaderIndex(emit.Output)):
			case leaf.Ref.Type().Kind == types.Varbit:
				_, width := got.Varbit(i)
				want.put(got.Value(i), ones(width), width)
			default:
				want.put(got.Value(i), got.SetMask(i), leaf.Ref.Type().Width)
			}
		}
	}
	payload := 8*len(run.input) - got.ConsumedBits
	want.put(new(big.Int).SetBytes(run.input), ones(payload), payload)
	if s.Pipeline.Longest != "" && got.Uint64(machine.OutputIndex(s.Pipeline.Truncated)) != 0 {
		want.truncate(8 * int(got.Uint64(machine.OutputIndex(s.Pipeline.Longest))))
	}
	if !want.matches(run.output) {
		return errors.New("the automaton sends another packet than the interpreter")
	}
	return nil
}
