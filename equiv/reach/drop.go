package reach

import (
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim/stacks"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/reach/mpls"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/xdp"
)

// typicalTTL is what most hosts start with.
const typicalTTL = 64

// Drop is a frame that the network delivers and the parser rejects.
type Drop struct {
	Trace *mpls.Trace
	// Packet has the stack of the last hop, in front of what Payload names.
	Packet  []byte
	Payload string
	// Reason is the P4 error or the XDP action, and Pos where the parser gives it.
	Reason string
	Pos    diag.Pos
	// Needs are the inputs, map contents and unspecified values that must not be zero for the reject.
	Needs []string
	// Replayed says what the packet was run on.
	Replayed string
}

// wish says how plain a frame is to be: with no unknown but zero, and with the usual class and TTL.
type wish struct{ zeros, typical bool }

// wishes has the plainest first.
var wishes = []wish{{true, true}, {true, false}, {false, true}, {false, false}}

// findDrop makes the frame that a suspect's trace ends with, and runs the parser on it.
func findDrop(ctx context.Context, suspect *stacks.Suspect, parser *check.Parser) (*Drop, error) {
	b := suspect.Terms
	solver := equiv.Embedded(b)
	for _, w := range wishes {
		for _, r := range suspect.Rejections {
			unknowns := unknownsIn(r.Condition, suspect.Stack)
			conditions := append(w.conditions(b, suspect.Stack, unknowns), suspect.Delivered, r.Condition)
			answer, model, err := solver.Check(ctx, conditions)
			if err != nil {
				return nil, diag.Limitf(diag.Pos{}, "%v", err)
			}
			if answer == smt.Sat {
				drop := &Drop{Trace: suspect.Trace, Payload: r.Payload, Packet: evaluate(r.Frame, model)}
				if err := drop.runAutomaton(suspect, model, unknowns); err != nil {
					return nil, err
				}
				return drop, drop.confirm(parser, len(unknowns) > 0)
			}
		}
	}
	return nil, unconfirmed("no frame has the stack")
}

func (w wish) conditions(b *term.Builder, stack []stacks.Entry, unknowns []*term.Term) (conditions []*term.Term) {
	want := func(t *term.Term, value uint64) { conditions = append(conditions, b.Eq(t, b.Const(value, t.Width))) }
	if w.typical {
		for _, e := range stack {
			want(e.Class, 0)
			want(e.TTL, typicalTTL)
		}
	}
	if w.zeros {
		for _, unknown := range unknowns {
			want(unknown, 0)
		}
	}
	return conditions
}

// unknownsIn lists the symbols of a condition that are no part of the stack.
func unknownsIn(condition *term.Term, stack []stacks.Entry) []*term.Term {
	return slices.DeleteFunc(term.SymbolsIn(condition), func(t *term.Term) bool {
		inEntry := func(e stacks.Entry) bool { return t == e.Label || t == e.Class || t == e.TTL }
		return slices.ContainsFunc(stack, inEntry)
	})
}

func evaluate(frame []*term.Term, model smt.Model) (packet []byte) {
	values := model.Evaluator()
	for _, octet := range frame {
		packet = append(packet, byte(values.Value(octet)))
	}
	return packet
}

func unconfirmed(format string, args ...any) error {
	const lead = "a rejected stack was found but not confirmed, which is a fault in parsegate: "
	return diag.Limitf(diag.Pos{}, lead+format, args...)
}

// runAutomaton holds the packet against the parser's automaton, and fills in what that needs and gives.
func (d *Drop) runAutomaton(suspect *stacks.Suspect, model smt.Model, unknowns []*term.Term) error {
	values := model.Evaluator()
	chosen := map[string]uint64{}
	for _, unknown := range unknowns {
		args := make([]uint64, len(unknown.Args))
		for i, arg := range unknown.Args {
			args[i] = values.Value(arg)
		}
		if value := model[unknown]; value != 0 {
			chosen[fmt.Sprint(unknown.Name, args)] = value
			d.Needs = append(d.Needs, fmt.Sprintf("%s = %#x", describe(suspect, unknown, args), value))
		}
	}
	unknown := func(name string, args []uint64) uint64 { return chosen[fmt.Sprint(name, args)] }
	havoc := func(site, step int) uint64 { return unknown(stacks.HavocName(site, step), nil) }
	run, err := ir.NewRunner(suspect.Automaton).Run(ir.World{Packet: d.Packet, Unknown: unknown, Havoc: havoc})
	if err != nil || run.Exit.Verdict != ir.Reject {
		return unconfirmed("the automaton does not reject %x", d.Packet)
	}
	d.Reason, d.Pos = run.Exit.Reason, suspect.Automaton.Nodes[run.End].Pos
	return nil
}

func describe(suspect *stacks.Suspect, unknown *term.Term, args []uint64) string {
	switch {
	case suspect.Meanings[unknown] != "":
		return suspect.Meanings[unknown]
	case len(args) > 0:
		return fmt.Sprintf("%s at %#x", unknown.Name, args)
	default:
		return unknown.Name
	}
}

// confirm holds the packet against the parser itself, which is given no unknowns.
func (d *Drop) confirm(parser *check.Parser, hasUnknowns bool) error {
	run, where := interpret, "in the reference interpreter"
	if parser.IsObject() {
		run, where = testRun, "in the kernel"
	}
	reason, err := run(parser, d.Packet)
	switch {
	case err != nil:
		d.Replayed = "on its automaton only: " + err.Error()
	case reason != nil && *reason == d.Reason:
		d.Needs, d.Replayed = nil, where
	case hasUnknowns:
		d.Replayed = "on its automaton only, since the reject depends on inputs, maps or unspecified values"
	default:
		return unconfirmed("%x is not rejected in the same way %s", d.Packet, where)
	}
	return nil
}

// interpret gives a spec's error for a packet, or nil if it accepts.
func interpret(spec *check.Parser, packet []byte) (reason *string, err error) {
	machine, err := spec.Interpreter(false)
	if err != nil {
		return nil, err
	}
	result, err := machine.Run(packet)
	if err != nil || result.Accepted {
		return nil, err
	}
	return &result.Error, nil
}

// testRun gives an object's action for a packet, which reaches no device.
func testRun(object *check.Parser, packet []byte) (action *string, err error) {
	if len(object.Options().Set) > 0 {
		return nil, fmt.Errorf("the kernel would not run it with the values of %s", option.Set)
	}
	program, err := xdp.Load(object.Object(), xdp.Options{Program: object.Options().Program})
	if err != nil {
		return nil, err
	}
	defer func() { _ = program.Close() }()
	result, err := program.Run(packet, xdp.RunOptions{})
	return new(result.Action.String()), err
}
