package chain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/types"
)

// Stage is an input that is read for its place on a path. A sender sends on what it accepts.
type Stage struct {
	*claim.Reading
	// Pipeline is set if the automaton is one pipeline of a P4 program.
	Pipeline *types.Pipeline
	Sends    bool

	// private lists the outputs that say nothing about the packet, such as architecture metadata.
	private []string
	// assumed, if set, narrows what the stage sends. It is over the registers at an accepting exit.
	assumed *term.Term
	notes   []string
}

// rewrites reports whether the stage may send another packet than it was given.
func (s *Stage) rewrites() bool { return s.Pipeline != nil || s.patches() }

func (s *Stage) notef(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// describe notes what the reading takes for granted, and which outputs are private.
func (s *Stage) describe(maxFrame int) {
	if len(s.Options.Set) > 0 {
		s.notef("inputs fixed: %s", strings.Join(s.Options.Set, " "))
	}
	if s.IsObject() {
		s.describeObject(maxFrame)
		return
	}
	if s.Options.Unspecified != claim.Any {
		reading := option.Unspecified.With(s.Options.Unspecified.String())
		s.notef("invalid and unset values are read as %s, not as the P4 standard has it", reading)
	}
	for _, input := range s.Spec.Program.Inputs {
		s.private = append(s.private, input.Path)
	}
}

// read gives an input as one stage. An object that is not the last accepts what it sends on.
func (q Question) read(index int, sends bool) (*Stage, error) {
	if err := q.inputs[index].NeedSpecOrObject(); err != nil {
		return nil, err
	}
	input, err := q.inputs[index].FromLink()
	if err != nil {
		return nil, err
	}
	s := &Stage{Sends: sends}
	role := claim.Role{Sends: sends}
	if input.IsObject() && index < len(q.inputs)-1 {
		role.Accepts, err = sendingActions(q.options.Send)
		if err != nil {
			return nil, err
		}
		s.notef("%s sends a packet with the actions %s", input.Name(), strings.Join(role.Accepts, ", "))
	}
	s.Reading, err = input.Read(role)
	return s, err
}

func sendingActions(chosen []string) ([]string, error) {
	all := []string{"pass", "tx", "redirect"}
	for _, action := range chosen {
		if !slices.Contains(all, action) {
			given := option.Send.With(action)
			return nil, fmt.Errorf("%s: the actions that send a packet are %s", given, strings.Join(all, ", "))
		}
	}
	if len(chosen) > 0 {
		return chosen, nil
	}
	return all, nil
}

func (q Question) readReceiver(index int) (*Stage, error) {
	s, err := q.read(index, false)
	if err != nil {
		return nil, err
	}
	s.describe(q.options.MaxFrame)
	return s, nil
}

// readSender gives the one stage of an object or a parser, or a stage for each pipeline of a program.
func (q Question) readSender(index int) ([]*Stage, error) {
	alone, err := q.read(index, true)
	if err != nil {
		return nil, err
	}
	var stages []*Stage
	if !alone.IsObject() && !q.options.ParserOnly {
		stages, err = alone.pipelines()
		if err != nil {
			return nil, err
		}
	}
	if len(stages) == 0 {
		stages = []*Stage{alone}
		if !alone.IsObject() {
			alone.notef("%s stands for all that its parser accepts", alone.Name)
		}
	}
	for _, s := range stages {
		s.describe(q.options.MaxFrame)
	}
	if index == 0 && len(q.options.Assume) > 0 {
		err = stages[0].assume(q.options.Assume, alone.InConditions())
	}
	return stages, err
}

// pipelines gives a stage for each pipeline of the program whose parser s is.
func (s *Stage) pipelines() (stages []*Stage, err error) {
	pipelines, err := s.Spec.Program.Pipelines()
	if err != nil {
		return nil, err
	}
	for _, pipeline := range pipelines {
		reading := *s.Reading
		reading.Spec = &claim.Spec{Program: pipeline.Program, Settings: s.Spec.Settings, Options: s.Spec.Options}
		reading.Automaton, err = reading.Spec.Lower()
		if err != nil {
			return nil, err
		}
		whole := &Stage{Reading: &reading, Pipeline: pipeline, Sends: true}
		unless := "its parser rejects or its controls drop"
		if pipeline.Parsed != "" {
			unless = "its controls drop; its architecture does not drop at a reject"
		}
		whole.notef("%s sends its emitted headers and the payload, unless %s", s.Name, unless)
		if len(pipeline.Emits) == 0 {
			whole.notef("a deparser of %s emits no header; %s takes the program as its parser", s.Name, option.ParserOnly)
		}
		stages = append(stages, whole)
	}
	return stages, nil
}
