package main

import (
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/interp"
)

// parsedPacket is what a parser made of one packet, and where in its source it ended.
type parsedPacket struct {
	interp.Report
	end diag.Pos
	// action is set for an object.
	action string
}

func (p parsedPacket) ending() string {
	if p.Error == nil {
		return p.Verdict
	}
	return p.Verdict + " " + *p.Error
}

type packetRunner func(packet []byte) (parsedPacket, error)

// packetRunnerFor runs a spec in the reference interpreter, and a parse graph or a table as its automaton.
func packetRunnerFor(parser *parsegate.Parser, trace bool) (packetRunner, error) {
	if parser.Input().IsParserGen() {
		return automatonRunner(parser, trace)
	}
	if parser.IsObject() {
		return objectRunner(parser, trace)
	}
	machine, err := parser.Interpreter(trace)
	if err != nil {
		return nil, err
	}
	return func(packet []byte) (parsedPacket, error) {
		result, err := machine.Run(packet)
		if err != nil {
			return parsedPacket{}, err
		}
		return parsedPacket{Report: result.Report(), end: result.Pos}, nil
	}, nil
}

func automatonRunner(parser *parsegate.Parser, trace bool) (packetRunner, error) {
	automaton, err := parser.Automaton()
	if err != nil {
		return nil, err
	}
	runner := ir.NewRunner(automaton)
	runner.KeepSpans = trace
	return func(packet []byte) (parsedPacket, error) {
		run, err := runner.Run(ir.World{Packet: packet})
		if err != nil {
			return parsedPacket{}, err
		}
		report := interp.Report{Packet: hex.EncodeToString(packet), Verdict: run.Exit.Verdict.String()}
		if run.Exit.Verdict == ir.Accept {
			report.Parsed = outputsOf(automaton, runner)
			report.ConsumedBits = int(run.ConsumedBits)
		} else {
			report.Error = &run.Exit.Reason
		}
		if trace {
			report.Path = statesOf(automaton, run)
		}
		return parsedPacket{Report: report, end: automaton.Nodes[run.End].Pos}, nil
	}, nil
}

func objectRunner(parser *parsegate.Parser, trace bool) (packetRunner, error) {
	reading, err := parser.Fresh()
	if err != nil {
		return nil, err
	}
	automaton := reading.Automaton
	runner := ir.NewRunner(automaton)
	return func(packet []byte) (parsedPacket, error) {
		report := interp.Report{Packet: hex.EncodeToString(packet), Verdict: ir.Reject.String()}
		if len(packet) < claim.MinFrame {
			return parsedPacket{report, diag.Pos{File: parser.Name()}, "no run of a frame without an Ethernet header"}, nil
		}
		run, err := runner.Run(ir.World{Packet: packet})
		if err != nil {
			return parsedPacket{}, err
		}
		end := automaton.Nodes[run.End]
		switch run.Exit.Verdict {
		case ir.Unmodelled:
			return parsedPacket{}, diag.Limitf(end.Pos, "%s: %s", end.Label, run.Exit.Reason)
		case ir.Fault:
			return parsedPacket{}, diag.Errorf(end.Pos, "%s", run.Exit.Reason)
		case ir.Accept:
			report.Verdict, report.Parsed = ir.Accept.String(), outputsOf(automaton, runner)
		case ir.Reject:
			report.Error = &run.Exit.Reason
		}
		if trace {
			report.Path = linesOf(automaton, run)
		}
		return parsedPacket{report, end.Pos, run.Exit.Reason}, nil
	}, nil
}

// linesOf has a step for each source line at which an object's run jumps, or for each block if it has no lines.
func linesOf(automaton *ir.Automaton, run *ir.Run) (steps []interp.Step) {
	for _, step := range run.Steps {
		node := &automaton.Nodes[step.Node]
		next := interp.Step{State: node.Label, Pos: node.Edges[step.Edge].Pos}
		if next.Pos.Line > 0 {
			next.State = fmt.Sprintf("%s:%d", filepath.Base(next.Pos.File), next.Pos.Line)
		}
		if len(steps) == 0 || steps[len(steps)-1].State != next.State {
			steps = append(steps, next)
		}
	}
	return steps
}

// outputsOf gives the outputs that the runner's latest run has set.
func outputsOf(automaton *ir.Automaton, runner *ir.Runner) *interp.Parsed {
	parsed := &interp.Parsed{Valid: []string{}}
	for _, output := range automaton.Outputs {
		value := term.JoinLimbs(runner.Values(output.Value))
		isUnset := output.Set != nil && term.JoinLimbs(runner.Values(output.Set)).Sign() == 0
		switch {
		case output.Kind == ir.Validity && value.Sign() != 0:
			parsed.Valid = append(parsed.Valid, output.Path)
		case isUnset, output.Header != "" && !slices.Contains(parsed.Valid, output.Header):
		default:
			parsed.Fields = append(parsed.Fields, interp.Field{Path: output.Path, Value: "0x" + value.Text(16)})
		}
	}
	return parsed
}

// statesOf has a step for each time that the run enters a state, or comes back to it with the cursor moved.
func statesOf(automaton *ir.Automaton, run *ir.Run) (states []interp.Step) {
	for i, step := range run.Steps {
		node := &automaton.Nodes[step.Node]
		if i == 0 || run.Cursors[i] != run.Cursors[i-1] || node.Label != states[len(states)-1].State {
			states = append(states, interp.Step{State: node.Label, Pos: node.Pos, Offset: 8 * int(run.Cursors[i])})
		}
	}
	return states
}
