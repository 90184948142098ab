package audit

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Run is the program itself on one frame.
type Run struct {
	// Frame is what the program is given. Outer is the tag that a TC program finds beside it, or nil.
	Frame, Outer []byte
	Run          *ir.Run
	// Sent is the frame that leaves, if the question is about that.
	Sent []byte

	// unknowns and choices are all that the run read besides.
	unknowns []equiv.Unknown
	choices  []equiv.Choice
}

// OnWire gives the frame with all its tags.
func (r *Run) OnWire() []byte {
	const typeAt = 12
	return slices.Concat(r.Frame[:typeAt], r.Outer, r.Frame[typeAt:])
}

// scene takes a witness of a claim back to the program that the claim was made of.
type scene struct {
	holes.Case
	reading *claim.Reading
	witness *equiv.Witness
	pair    *holes.Pair
	terms   *term.Builder
	runner  *ir.Runner
	// bytes has the terms of each frame's bytes, as far as they were needed.
	bytes [2][]*term.Term
	// painted gives the first run zeros wherever memory is stale, and the second run junk.
	painted bool
}

// junk is no likely value of a field.
const junk = 0xa5a5a5a5a5a5a5a5

func (a *auditor) newScene(c holes.Case, reading *claim.Reading, witness *equiv.Witness) *scene {
	b := term.NewBuilder()
	s := &scene{Case: c, reading: reading, witness: witness, terms: b, pair: a.subject.Pair(b, c, holes.Variation{})}
	s.runner = ir.NewRunner(reading.Automaton)
	s.runner.KeepSpans = true
	return s
}

func (s *scene) given(name string, args []uint64) uint64 {
	if value, isFixed := routeHas(name, args); isFixed {
		return value
	}
	if moved := moveDevice(s.witness.Unknowns, name, args); moved >= 0 {
		return s.witness.Unknowns[moved].Value
	}
	return (&situation.Situation{Unknowns: s.witness.Unknowns}).Unknown(name, args)
}

// play runs the program on the frames that are made of a packet.
func (s *scene) play(packet []byte) ([]*Run, error) {
	first, err := s.run(claim.Left, packet, 0, nil)
	if err != nil || s.Kind == holes.BrokenChecksum {
		return []*Run{first}, err
	}
	second, err := s.run(claim.Right, packet, 0, first)
	return []*Run{first, second}, err
}

// run gives one side its frame, with some zeros behind it. first is the run before, if any.
func (s *scene) run(side claim.Side, packet []byte, padding int, first *Run) (*Run, error) {
	outside := ir.World{Packet: packet, Unknown: s.given}
	eval := term.Evaluator{Symbol: outside.Symbol}
	frame, r := s.pair.Frames[side], &Run{}
	for offset := range eval.Value(frame.Length()) {
		if offset == uint64(len(s.bytes[side])) {
			s.bytes[side] = append(s.bytes[side], frame.Byte(s.terms.Const(offset, term.MaxWidth)))
		}
		r.Frame = append(r.Frame, byte(eval.Value(s.bytes[side][offset])))
	}
	r.Frame = append(r.Frame, make([]byte, padding)...)
	for _, one := range frame.Outer {
		r.Outer = append(r.Outer, byte(eval.Value(one)))
	}

	context := frame.Context()
	world := ir.World{Packet: r.Frame, Memories: new(term.Memories)}
	world.Unknown = func(name string, args []uint64) uint64 {
		if known := situation.Find(r.unknowns, name, args); known >= 0 {
			return r.unknowns[known].Value
		}
		value := s.answer(r, first, name, args)
		if context[name] != nil && s.reading.Code != nil {
			value = eval.Value(context[name])
		}
		r.unknowns = append(r.unknowns, equiv.Unknown{Name: name, Args: slices.Clone(args), Value: value})
		return value
	}
	if r.Outer != nil {
		// A test run needs the whole tag, however little of it the program reads.
		for _, name := range []string{"ctx.vlan_present", "ctx.vlan_proto", "ctx.vlan_tci"} {
			world.Unknown(name, nil)
		}
	}
	chosen := s.witness.World(side).Havoc
	world.Havoc = func(site, step int) uint64 {
		value := chosen(site, step)
		if s.painted {
			value = junk * uint64(side)
		}
		if value != 0 {
			r.choices = append(r.choices, equiv.Choice{Site: site, Step: step, Value: value})
		}
		return value
	}
	var err error
	r.Run, err = s.runner.Run(world)
	if err == nil && s.Kind.Sends() && r.Run.Exit.Verdict == ir.Accept {
		r.Sent = s.leaving(r.Run, world)
	}
	return r, err
}

// answer gives an unknown that a run asks for the first time.
func (s *scene) answer(r, first *Run, name string, args []uint64) uint64 {
	isStale := name == lift.HeadroomByte && s.Kind == holes.StaleBytes
	switch {
	case s.reading.Code != nil && s.reading.Code.IsSlot(name):
		// No finding leans on an empty slot.
		return 1
	case isStale && s.painted && first == nil:
		return 0
	case isStale && s.painted:
		return junk & 0xff
	case isStale && first != nil:
		return s.given(name+holes.Again, args)
	case first == nil || s.reading.Code == nil || !s.reading.Code.IsSurrounding(name):
		return s.given(name, args)
	case name == lift.Tailroom:
		// Both frames lie in buffers of one size.
		room := s.given(name, args)
		return room - min(room, uint64(max(len(r.Frame)-len(first.Frame), 0)))
	}
	// The kernel answers the second run as it did the first, whatever it is asked. A finding that needs it to do
	// otherwise is one about the kernel, whose flow hash, say, passes over the very headers that the twin adds.
	isOther := func(u equiv.Unknown) bool { return u.Name != name }
	earlier := slices.DeleteFunc(slices.Clone(first.unknowns), isOther)
	turn := len(slices.DeleteFunc(slices.Clone(r.unknowns), isOther))
	if turn < len(earlier) && situation.Find(earlier, name, args) < 0 {
		return earlier[turn].Value
	}
	return s.given(name, args)
}

// leaving reads the frame at the end of a run, by moving the probe over it.
func (s *scene) leaving(run *ir.Run, world ir.World) []byte {
	var offset uint64
	eval := term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
		switch {
		case symbol.Op == term.OpReg:
			return run.Registers[symbol.Value]
		case symbol.Name == ir.ProbeOffset:
			return offset
		default:
			return world.Symbol(symbol, args)
		}
	}}
	a := s.reading.Automaton
	sent := make([]byte, min(eval.Value(holes.PacketView(a, ir.Length)), equiv.MaxWitness))
	for i := range sent {
		offset = uint64(i)
		eval.Reset()
		sent[i] = byte(eval.Value(holes.PacketView(a, ir.Byte)))
	}
	return sent
}

func (s *scene) ends(r *Run, fate holes.Fate) bool {
	return r.Run.Exit.Verdict >= ir.Reject && holes.FateOf(s.reading.Automaton, r.Run.Exit) == fate
}
