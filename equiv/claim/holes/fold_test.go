package holes

import (
	"encoding/binary"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// These tests hold what the folder and the viewer make against the program itself, run on the frame's bytes.

// generator makes the terms of a parser: offsets, reads, and tests of bounds and of protocols.
type generator struct {
	*rand.Rand
	b *term.Builder
}

var exits = []ir.Node{{Exit: &ir.Exit{Verdict: ir.Reject}}, {Exit: &ir.Exit{Verdict: ir.Accept}}}

// The first register is a cursor or a head, and the last counts turns.
const registerCount = 4

func (g generator) number(n int) *term.Term { return g.b.Const(uint64(n), term.MaxWidth) }
func (g generator) register() *term.Term    { return g.b.Reg(g.IntN(registerCount), term.MaxWidth) }

func (g generator) offset(depth int) *term.Term {
	// These are where EtherTypes and next headers lie.
	places := []int{12, 13, 14, 16, 18, 20, 22, 24, 28, 54, 58, 62}
	switch g.IntN(5) {
	case 0:
		return g.b.AddConst(g.register(), int64(g.IntN(24)))
	case 1:
		return g.b.AddConst(g.b.ZeroExtend(g.b.Slice(g.value(depth-1), 0, 6), term.MaxWidth), int64(g.IntN(24)))
	case 2:
		return g.number(g.IntN(100))
	default:
		return g.number(places[g.IntN(len(places))])
	}
}

func (g generator) value(depth int) *term.Term {
	b := g.b
	if depth <= 0 {
		return []*term.Term{g.number(g.IntN(90)), g.register(), b.Length()}[g.IntN(3)]
	}
	switch g.IntN(8) {
	case 0:
		return b.Add(g.value(depth-1), g.value(depth-1))
	case 1:
		return b.Sub(g.value(depth-1), g.value(depth-1))
	case 2:
		return b.Ite(g.condition(depth-1), g.value(depth-1), g.value(depth-1))
	case 3:
		return b.ZeroExtend(b.Apply("a map", 8, g.value(depth-1)), term.MaxWidth)
	case 4:
		return g.value(0)
	default:
		return b.ZeroExtend(b.Byte(g.offset(depth)), term.MaxWidth)
	}
}

func (g generator) condition(depth int) *term.Term {
	b := g.b
	protocols := slices.Concat(extensionHeaders, []uint64{tcp, udp, 0x81, 0x08, 0x86})
	protocol, read := b.Const(protocols[g.IntN(len(protocols))], 8), b.Byte(g.offset(depth))
	switch g.IntN(7) {
	case 0:
		return b.Ule(g.offset(depth), b.Length())
	case 1:
		return b.Ule(b.AddConst(b.Length(), int64(g.IntN(9)-4)), g.value(depth))
	case 2:
		return b.Ule(read, protocol)
	case 3:
		return b.Eq(read, b.Byte(g.offset(depth)))
	case 4:
		return b.Slice(g.value(depth), 0, 1)
	default:
		return b.Eq(read, protocol)
	}
}

// program has joins, and loops that turn more often than they are unrolled.
func (g generator) program() *ir.Automaton {
	const nodeCount, turns = 8, 2 * maxLaps
	b := g.b
	a := &ir.Automaton{Terms: b, Cursor: ir.NoCursor, Traits: ir.Traits{Framed: true}}
	for i := range registerCount {
		a.Registers = append(a.Registers, ir.Register{Name: fmt.Sprint("r", i), Width: term.MaxWidth})
	}
	first, counter := b.Reg(0, term.MaxWidth), b.Reg(registerCount-1, term.MaxWidth)
	if g.IntN(2) == 0 {
		a.Cursor = 0
	} else {
		a.Registers[0].Name = lift.HeadRegister
		a.Effects = []ir.Effect{{Subject: packetSubject, Views: []ir.View{{Aspect: ir.Byte, Final: []*term.Term{first}}}}}
	}
	for id := range nodeCount {
		node := ir.Node{Assigns: []ir.Assign{
			{Reg: 0, Value: b.AddConst(first, int64(4*g.IntN(3)))},
			{Reg: ir.Reg(1 + g.IntN(2)), Value: g.value(g.IntN(3))},
		}}
		if g.IntN(3) == 0 {
			node.Assigns = append(node.Assigns, ir.Assign{Reg: registerCount - 1, Value: b.AddConst(counter, 1)})
			again := b.And(b.Ult(counter, g.number(turns)), b.Not(g.condition(1)))
			node.Edges = append(node.Edges, ir.Edge{Guard: again, To: ir.NodeID(g.IntN(id + 1))})
		}
		for _, guard := range []*term.Term{g.condition(2), g.condition(1), b.Bool(true)} {
			node.Edges = append(node.Edges, ir.Edge{Guard: guard, To: ir.NodeID(min(id+1+g.IntN(2), nodeCount+1))})
		}
		a.Nodes = append(a.Nodes, node)
	}
	a.Nodes = append(a.Nodes, exits...)
	return a
}

// pair is of any case of any question.
func (g generator) pair() *Pair {
	program := &ir.Automaton{Nodes: exits, Effects: []ir.Effect{{Subject: packetSubject}}}
	s := &Subject{plain: &claim.Reading{Automaton: program}, maxFrame: leastMaxFrame}
	kind := Kinds()[g.IntN(len(Kinds()))]
	cases := s.Cases(kind, 1+g.IntN(3))
	return s.Pair(term.NewBuilder(), cases[g.IntN(len(cases))], Variation{Padded: kind.Adds() && g.IntN(3) == 0})
}

// worlds gives some in the pair's domain.
func (g generator) worlds(p *Pair) (worlds []ir.World) {
	for range 12 {
		packet := make([]byte, p.least+g.IntN(60))
		for i := range packet {
			packet[i] = []byte{0, 0, 8, tcp, udp, fragment, destination, 0x81, byte(g.Uint32())}[g.IntN(9)]
		}
		switch ip := packet[networkAt:]; p.Network {
		case IPv4, OptionsIPv4:
			words := p.Options
			if words == 0 {
				words = 1 + g.IntN(3)
			}
			ip[0], ip[6] = byte(0x45+words), 0
			binary.BigEndian.PutUint16(ip[2:], uint16(len(ip)))
		case ExtendedIPv6, ClosedIPv6, OpenIPv6:
			binary.BigEndian.PutUint16(ip[4:], uint16(len(ip)-ipv6Size))
		default:
		}
		seed, table := g.Uint64(), crc64.MakeTable(crc64.ISO)
		world := ir.World{Packet: packet, Unknown: func(name string, args []uint64) uint64 {
			return rand.NewPCG(seed, crc64.Checksum(fmt.Append(nil, name, args), table)).Uint64()
		}}
		if eval := (term.Evaluator{Symbol: world.Symbol}); eval.Value(p.WellFormed()) == 1 {
			worlds = append(worlds, world)
		}
	}
	return worlds
}

// onFrame gives the world of the program itself. Beyond a frame's end, both worlds have zeros.
func onFrame(f *Frame, world ir.World) ir.World {
	eval := term.Evaluator{Symbol: world.Symbol}
	frame := make([]byte, eval.Value(f.Length()))
	for i := range frame {
		frame[i] = byte(eval.Value(f.Byte(f.number(i))))
	}
	return ir.World{Packet: frame, Unknown: world.Unknown}
}

// watched notes a read beyond the packet, which a program never makes.
func watched(world ir.World, isOutside *bool) func(*term.Term, []uint64) uint64 {
	return func(symbol *term.Term, args []uint64) uint64 {
		*isOutside = *isOutside || symbol.Op == term.OpByte && args[0] >= uint64(len(world.Packet))
		return world.Symbol(symbol, args)
	}
}

func never(string) bool { return false }

func TestAViewHasTheValueOfItsTermOnTheFrame(t *testing.T) {
	networks, compared := map[Network]bool{}, 0
	for seed := range uint64(150) {
		g := generator{rand.New(rand.NewPCG(seed, 1)), term.NewBuilder()}
		p, side := g.pair(), sides[seed%2]
		v := newRun(&ir.Automaton{Nodes: exits}, p, side, never).viewer
		var terms []*term.Term
		for range 20 {
			terms = append(terms, g.value(3), g.condition(2))
		}
		for _, world := range g.worlds(p) {
			registers := []uint64{g.Uint64N(40), g.Uint64N(80), g.Uint64(), g.Uint64N(4)}
			v.enter([]*term.Term{p.b.Const(registers[0], term.MaxWidth), nil, nil, nil})
			var isOutside, isIgnored bool
			original := inState(registers, watched(onFrame(p.Frames[side], world), &isOutside))
			viewed := inState(registers, watched(world, &isIgnored))
			for _, one := range terms {
				original.Reset()
				isOutside = false
				want, got := original.Value(one), viewed.Value(v.view(one))
				if isOutside {
					continue
				}
				if got != want {
					t.Fatalf("seed %d, %+v: %v is %d on the frame of %x, but its view is %d", seed, p.Case, one, want, world.Packet, got)
				}
				networks[p.Network], compared = true, compared+1
			}
		}
	}
	if len(networks) != int(Other)+1 || compared < 10_000 {
		t.Errorf("only %d values were compared, of %v", compared, networks)
	}
}

func TestATestOfTheUpperProtocolIsSettledOnlyIfItCannotVary(t *testing.T) {
	const nextHeaderAt, payloadAt, size = 20, 54, 400
	g := generator{rand.New(rand.NewPCG(0, 4)), term.NewBuilder()}
	program := &ir.Automaton{Nodes: exits}
	s := &Subject{plain: &claim.Reading{Automaton: program}, maxFrame: leastMaxFrame}
	p := s.Pair(term.NewBuilder(), Case{Kind: AtomicFragment, Network: ClosedIPv6}, Variation{})
	v, next := newRun(program, p, claim.Left, never).viewer, g.b.Byte(g.number(nextHeaderAt))
	for protocol := range uint64(256) {
		world := ir.World{Packet: make([]byte, size)}
		world.Packet[nextHeaderAt] = byte(protocol)
		eval, constant := term.Evaluator{Symbol: world.Symbol}, g.b.Const(protocol, 8)
		if slices.Contains(extensionHeaders, protocol) {
			if isIt := v.view(g.b.Eq(next, constant)); !isIt.IsZero() {
				t.Errorf("the test for %d stays: %v", protocol, isIt)
			}
			continue
		}
		// Terms tell their symbols by a digest, which some of these share with the protocol.
		other := g.b.Byte(g.number(payloadAt + int(protocol)))
		for _, test := range []*term.Term{g.b.Eq(next, constant), g.b.Ule(next, constant), g.b.Ule(next, other)} {
			if eval.Value(v.view(test)) != (&term.Evaluator{Symbol: world.Symbol}).Value(test) {
				t.Errorf("for %d, %v is not %v", protocol, test, v.view(test))
			}
		}
	}
}

func inState(registers []uint64, others func(*term.Term, []uint64) uint64) *term.Evaluator {
	return &term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
		if symbol.Op == term.OpReg {
			return registers[symbol.Value] >> symbol.Low
		}
		return others(symbol, args)
	}}
}

func TestAFoldedProgramRunsAsOnTheFrame(t *testing.T) {
	compared, long := 0, 0
	for seed := range uint64(150) {
		g := generator{rand.New(rand.NewPCG(seed, 2)), term.NewBuilder()}
		program, p, side := g.program(), g.pair(), sides[seed%2]
		if p.Frames[side].payload != nil {
			// Its bytes go on beyond its end, where these programs may read.
			side = claim.Left
		}
		folded := newRun(program, p, side, never)
		for _, world := range g.worlds(p) {
			want, wantErr := ir.NewRunner(program).Run(onFrame(p.Frames[side], world))
			got, err := ir.NewRunner(folded.Automaton).Run(world)
			if err != nil || wantErr != nil {
				t.Fatal(seed, err, wantErr)
			}
			isAlike := slices.Equal(got.Registers[:registerCount], want.Registers) && len(got.Steps) == len(want.Steps)+1
			if !isAlike || Fate(got.Registers[folded.fate.Value]) != FateOf(program, want.Exit) {
				t.Fatalf("seed %d, %+v, packet %x: the program ends with %v, but its copy with %v",
					seed, p.Case, world.Packet, want.Registers, got.Registers)
			}
			compared++
			if want.Registers[registerCount-1] > maxLaps {
				long++
			}
		}
	}
	if compared < 500 || long < 50 {
		t.Errorf("only %d runs were compared, of which %d were long", compared, long)
	}
}

func TestAtMostIsAComparison(t *testing.T) {
	random := rand.New(rand.NewPCG(0, 3))
	for range 3000 {
		b := term.NewBuilder()
		// Some sums come near to wrapping, and some wrap.
		edge := func() uint64 {
			return []uint64{0, 1 << 59, 1 << 60, 1 << 63}[random.IntN(4)*random.IntN(2)] + random.Uint64N(9) - 2
		}
		atoms := []*term.Term{b.Length(), b.ZeroExtend(b.Input("x", 4), term.MaxWidth), b.ZeroExtend(b.Input("y", 58), term.MaxWidth)}
		sum := func() *term.Term {
			var factors []uint64
			for range atoms {
				factors = append(factors, []uint64{0, 0, 1, 1, 4, ^uint64(0)}[random.IntN(6)])
			}
			return b.Sum(term.MaxWidth, edge(), atoms, factors)
		}
		x, y := sum(), sum()
		plain, rewritten := b.Ule(x, y), atMost(b, x, y)
		for range 10 {
			values := map[string]uint64{"x": random.Uint64N(16), "y": random.Uint64N(9) - random.Uint64N(3)}
			world := ir.World{Packet: make([]byte, random.IntN(16)), Unknown: func(name string, _ []uint64) uint64 { return values[name] }}
			if eval := (term.Evaluator{Symbol: world.Symbol}); eval.Value(plain) != eval.Value(rewritten) {
				t.Fatalf("%v is not %v, for %v and %d bytes", plain, rewritten, values, len(world.Packet))
			}
		}
	}
}

func TestATestIsRememberedUntilPathsJoin(t *testing.T) {
	const nextHeaderAt = 20
	b := term.NewBuilder()
	tag, next := b.Byte(b.Const(typeAt, term.MaxWidth)), b.Byte(b.Const(nextHeaderAt, term.MaxWidth))
	isCustomer, isService := b.Eq(tag, b.Const(customerTag>>8, 8)), b.Eq(tag, b.Const(serviceTag>>8, 8))
	// Up to 60, only the hop-by-hop header has these low bits.
	isHigh, isOutOfMask := b.Ult(b.Const(destination, 8), next), b.Not(b.Eq(b.Slice(next, 0, 6), b.Const(0, 6)))
	fork := func(guard *term.Term, then, otherwise ir.NodeID) ir.Node {
		return ir.Node{Edges: []ir.Edge{{Guard: guard, To: then}, {Guard: b.Bool(true), To: otherwise}}}
	}
	end := func(label string) ir.Node { return ir.Node{Label: label, Exit: &ir.Exit{Verdict: ir.Accept}} }
	for c, tests := range map[Case][2]*term.Term{
		{Kind: StaleBytes, Tags: 1}:                 {isCustomer, isService},
		{Kind: AtomicFragment, Network: ClosedIPv6}: {isHigh, isOutOfMask},
	} {
		program := &ir.Automaton{Terms: b, Cursor: ir.NoCursor, Nodes: []ir.Node{
			fork(tests[0], 2, 1), fork(tests[1], 2, 6), fork(tests[0], 3, 4), fork(tests[1], 5, 7),
			end("second only"), end("both"), end("neither"), end("first only"),
		}}
		s := &Subject{plain: &claim.Reading{Automaton: program}, maxFrame: leastMaxFrame}
		nodes := newRun(program, s.Pair(term.NewBuilder(), c, Variation{}), claim.Left, never).Nodes
		wanted := map[string]bool{"first only": true, "second only": true, "both": c.Tags == 0, "neither": false}
		for label, want := range wanted {
			if slices.ContainsFunc(nodes, func(node ir.Node) bool { return node.Label == label }) != want {
				t.Errorf("%+v: that %q is reached is not %v", c, label, want)
			}
		}
	}
}
