package p4

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

func loadText(t testing.TB, text string) *types.Program {
	t.Helper()
	program, err := types.LoadSource("spec.p4", []byte("#include <core.p4>\n"+text), types.Options{Parser: "P"})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

const prelude = `
error { Bad }
header byte_t { bit<8> v; }
header pair_t { bit<8> a; bit<8> b; }
header odd_t { bit<3> a; bit<70> b; int<4> c; bool d; }
header var_t { bit<5> a; varbit<40> data; bit<6> b; }
header_union either_t { byte_t one; pair_t two; }
struct headers_t { byte_t x; byte_t y; pair_t p; pair_t q; odd_t odd; var_t opt; var_t copy; byte_t[3] s; byte_t[3] u; either_t[2] e; }
struct lane_t { byte_t[3] s; }
struct result_t { bit<8> a; bit<8> b; bit<100> wide; error why; }
parser Inner(packet_in pkt, inout byte_t[3] s, out pair_t p) {
    state start { pkt.extract(s.next); transition select(s.last.v) { 1: more; 2: reject; default: accept; } }
    state more { pkt.extract(p); transition accept; }
}
void nibble(inout bit<4> n, out bit<4> m) { if (n == 1) { m = 2; } n[0:0] = 1; }
`

// loadBody wraps a parser's locals and states.
func loadBody(t testing.TB, body string) *types.Program {
	t.Helper()
	return loadText(t, prelude+"parser P(packet_in pkt, out headers_t h, out result_t r, inout result_t m) {\n"+body+"\n}")
}

func straight(statements string) string {
	return "state start { pkt.extract(h.x); " + statements + " transition accept; }"
}

func TestConstructsAgree(t *testing.T) {
	for name, body := range map[string]string{
		"odd widths":         straight("pkt.extract(h.odd); pkt.extract(h.p); r.wide = pkt.lookahead<bit<100>>(); pkt.advance(5);"),
		"varbit of bits":     straight("pkt.extract(h.opt, (bit<32>)h.x.v); pkt.extract(h.odd); h.copy = h.opt;"),
		"varbit constant":    straight("pkt.extract(h.opt, 0); pkt.extract(h.copy, 13); if (h.x.v == 1) { pkt.extract(h.opt, 41); }"),
		"varbit copied":      straight("if (h.x.v == 1) { pkt.extract(h.opt, 8); } h.copy.setValid(); h.copy.data = h.opt.data;"),
		"length wraps":       straight("pkt.extract(h.opt, (bit<32>)h.x.v - 12); pkt.advance(0 - (bit<32>)h.opt.a);"),
		"length odd part":    straight("pkt.advance((bit<32>)h.x.v * 8 + 3); pkt.advance((bit<32>)h.x.v[1:0]); pkt.extract(h.y);"),
		"length unset":       straight("pkt.advance((bit<32>)h.y.v[4:0]); pkt.extract(h.p);"),
		"struct copied":      straight("r.a = 1; result_t before = m; m = r; r = before; r.b = m.b;"),
		"stacks in an array": "lane_t[2] lanes; " + straight("pkt.extract(lanes[h.x.v[0:0]].s.next); pkt.extract(lanes[h.x.v[1:1]].s.next); h.s = lanes[0].s; h.u = lanes[1].s; pkt.extract(h.s.next);"),
		"counter as index":   straight("for (bit<8> i in 1..4) { if (h.x.v > i) { h.s[i] = {i}; r.a = h.s[i].v; } if (h.x.v == i) { pkt.extract(h.u[i]); } }"),
		"packet length":      straight("r.a = (bit<8>)pkt.length();"),
		"outputs at reject":  straight("r.a = 1; verify(h.x.v != 1, error.Bad); r.a = 2; r.why = error.Bad; verify(h.x.v != 0, error.NoMatch); m.b = r.a;"),
		"invalid read":       straight("if (h.x.v == 1) { pkt.extract(h.p); } r.a = h.p.a; r.b = h.q.b + r.b;"),
		"invalid write":      straight("if (h.x.v == 1) { pkt.extract(h.p); } h.p.a = 7; h.q.b[3:0] = 1; r.a = h.p.a; h.q.setValid();"),
		"validity": straight("pkt.extract(h.p); if (h.x.v[0:0] == 1) { h.p.setInvalid(); } if (h.x.v[1:1] == 1) { h.p.setValid(); }" +
			"h.q = h.p; if (h.x.v[2:2] == 1) { h.q.a = 3; } r.a = h.q.a; r.b = h.q.b;"),
		"slices":            straight("r.wide[70:60] = (bit<11>)h.x.v; if (h.x.v == 0) { r.wide[3:0] = 1; } m.wide = r.wide; r.a = r.wide[73:66];"),
		"slice arguments":   straight("pkt.extract(h.p); if (h.x.v == 0) { h.p.setInvalid(); } nibble(h.p.a[3:0], r.a[7:4]); nibble(r.a[5:2], h.p.b[4:1]);"),
		"run-time index":    straight("pkt.extract(h.s[h.x.v[1:0]]); h.u[h.x.v[3:2]] = h.s[h.x.v[5:4]]; h.s[h.x.v[7:7]].v = 9; r.a = h.s[h.x.v[6:5]].v;"),
		"push and pop":      straight("pkt.extract(h.s.next); if (h.x.v == 1) { h.s.push_front(1); } pkt.extract(h.s.next); h.u = h.s; h.u.pop_front(1); pkt.extract(h.u.next); r.a = (bit<8>)h.u.lastIndex;"),
		"unions":            straight("pkt.extract(h.e.next.one); if (h.x.v == 1) { pkt.extract(h.e[0].two); } pkt.extract(h.e.next.two); h.e[1].one = h.y;"),
		"short circuit":     straight("if (h.x.v == 1) { pkt.extract(h.y); } if (h.y.isValid() && h.y.v == 0 || h.p == h.q) { r.a = 1; }"),
		"branch consumes":   straight("if (h.x.v[0:0] == 1) { pkt.advance(3); if (h.x.v[1:1] == 1) { pkt.extract(h.s.next); } } else { verify(false, error.Bad); } pkt.extract(h.s.next);"),
		"sub-parser":        "Inner() inner; " + straight("pkt.extract(h.p); inner.apply(pkt, h.s, h.p); inner.apply(pkt, h.s, h.q); pkt.extract(h.s.next);"),
		"start loops":       "state start { pair_t local; r.a = local.a; pkt.extract(local); m.a = m.a + 1; transition select(local.b) { 0: accept; 1 .. 200: start; } }",
		"odd loop":          "state start { pkt.advance(3); transition select(pkt.lookahead<bit<2>>()) { 0: accept; default: start; } }",
		"counting loop":     "state start { pkt.extract(h.x); transition count; } state count { m.a = m.a + 1; transition select(m.a == h.x.v) { true: accept; false: count; } }",
		"checked advance":   "state start { bit<8> n = pkt.lookahead<bit<8>>(); verify(n != 0, error.Bad); pkt.advance((bit<32>)n * 8); transition start; }",
		"impossible loop":   "state start { pkt.extract(h.x); transition a; } state a { transition select(h.x.v) { 0: b; } } state b { transition select(h.x.v) { 1: a; } }",
		"loop ends by flag": "state start { transition select(m.a) { 0: raise; default: accept; } } state raise { m.a = 1; transition start; }",
		"keysets": `state start { pkt.extract(h.odd); pkt.extract(h.p); transition select(h.odd.c, h.odd.b, h.p.a) {
			(-2 .. 1, _, 0): accept; (_, 1 &&& 0x200000000000000001, _): reject; (_, 5 .. 0x100000000000000000, _): accept; (_, _, h.p.b): accept; } }`,
	} {
		t.Run(name, func(t *testing.T) { agree(t, loadBody(t, body), types.Settings{}, 400) })
	}
}

func TestSumsOfVarbitsAgree(t *testing.T) {
	for name, body := range map[string]string{
		"any length":     "pkt.extract(a, (bit<32>)n.v[6:0]); sum.add(a.data);",
		"within a byte":  "pkt.advance(3); pkt.extract(a, (bit<32>)n.v[2:0] * 16); sum.add(a);",
		"copied":         "pkt.extract(a, (bit<32>)n.v[1:0] * 16); b = a; pkt.extract(a, 32); sum.add(a); sum.subtract(b);",
		"perhaps absent": "if (n.v[0:0] == 1) { pkt.extract(a, 48); } sum.add(a.data);",
		"made invalid":   "pkt.extract(a, 32); if (n.v[0:0] == 1) { a.setInvalid(); } sum.add(a.data);",
		"field copied":   "pkt.extract(a, 32); if (n.v[0:0] == 1) { b.setValid(); } b.data = a.data; sum.add(b.data);",
	} {
		t.Run(name, func(t *testing.T) {
			program := loadText(t, `#include <psa.p4>
				header n_t { bit<8> v; } header v_t { bit<16> before; varbit<80> data; bit<16> after; }
				struct r_t { bit<16> sum; }
				parser P(packet_in pkt, out r_t r) { n_t n; v_t a; v_t b; InternetChecksum() sum;
					state start { pkt.extract(n); `+body+` r.sum = sum.get(); transition accept; } }`)
			agree(t, program, types.Settings{}, 60)
		})
	}
}

func TestArithmeticAgrees(t *testing.T) {
	for _, width := range []int{2, 8, 33, 64, 65, 96, 128, 200} {
		for _, kind := range []string{"bit", "int"} {
			typ := fmt.Sprintf("%s<%d>", kind, width)
			var fields, body strings.Builder
			add := func(typ string, exprs ...string) {
				for _, expr := range exprs {
					fmt.Fprintf(&fields, "%s f%d;\n", typ, body.Len())
					fmt.Fprintf(&body, "r.f%d = %s;\n", body.Len(), expr)
				}
			}
			add(typ, "h.x + h.y", "h.x - h.y", "h.x * h.y", "h.x * 1", "h.x |+| h.y", "h.x |-| h.y", "h.x & h.y", "h.x | h.y", "h.x ^ h.y",
				"~h.x", "-h.x", "h.x < h.y ? h.x : h.y")
			for _, amount := range []string{"h.n", "h.n[2:0]", "h.far", "0", "1", "64", "65", "300"} {
				add(typ, "h.x << "+amount, "h.x >> "+amount)
			}
			add("bool", "h.x == h.y", "h.x != h.y", "h.x < h.y", "h.x <= h.y", "h.x > h.y", "h.x >= h.y")
			add(kind+"<150>", "("+kind+"<150>)h.x")
			add(fmt.Sprintf("%s<%d>", kind, width+8), "h.x ++ h.n")
			add(fmt.Sprintf("bit<%d>", width-1), fmt.Sprintf("(h.x + h.y)[%d:1]", width-1))
			t.Run(typ, func(t *testing.T) {
				program := loadText(t, fmt.Sprintf(`header h_t { %s x; %[1]s y; bit<8> n; bit<72> far; } struct r_t { %s }
					parser P(packet_in pkt, out h_t h, out r_t r) { state start { pkt.extract(h); %s transition accept; } }`, typ, &fields, &body))
				newDuel(t, program, Options{}).explore(t, 1500)
			})
		}
	}
}

func TestHavocOnlyWhereAReadIsUnspecified(t *testing.T) {
	const maybe = "if (h.x.v == 1) { pkt.extract(h.y); } "
	for statements, want := range map[string][]string{
		"pkt.extract(h.y); pkt.extract(h.p); r.a = h.x.v;":              nil,
		maybe + "if (h.y.isValid()) { r.a = h.y.v; }":                   nil,
		maybe + "verify(h.y.isValid() && h.y.v == 1, error.Bad);":       nil,
		maybe + "verify(h.y.isValid(), error.Bad); r.a = h.y.v;":        nil,
		maybe + "h.s[0] = h.y; bit<8> unused = h.y.v;":                  nil,
		"if (h.x.v == 1) { r.a = 1; } else { r.a = 2; } r.b = r.a;":     nil,
		"if (h.x.v == 1) { r.a = 1; } r.b = r.a;":                       {"read of r.a before it is set"},
		maybe + "r.a = h.y.v;":                                          {"read of h.y.v while h.y is invalid"},
		"h.p.setValid(); h.p.a = 1; pkt.advance(8); m.a = h.p.a+h.p.b;": {"read of h.p.b before it is set"},
	} {
		var got []string
		for _, havoc := range mustLower(t, loadBody(t, straight(statements)), Options{}).Havocs {
			got = append(got, havoc.What)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngot %q, want %q", statements, got, want)
		}
	}
}

func countStates(a *ir.Automaton, label string) (copies int) {
	for _, node := range a.Nodes {
		if node.Label == label && len(node.Fields) > 0 {
			copies++
		}
	}
	return copies
}

func TestBaselineShape(t *testing.T) {
	a := mustLower(t, mustLoad(t, testenv.BaselineSpec(t, "flowkey"), types.Options{}), Options{})
	for label, want := range map[string]int{"parse_vlan": 2, "parse_ipv6": 1, "parse_ext": 4, "parse_tcp": 1} {
		if got := countStates(a, label); got != want {
			t.Errorf("%d copies of %s, want %d", got, label, want)
		}
	}
	for _, output := range a.Outputs {
		if (output.Set != nil) != slices.Contains([]string{"key.src", "key.dst", "key.proto", "key.family"}, output.Path) {
			t.Errorf("%s has the mask %v", output.Path, output.Set)
		}
	}
	if slices.ContainsFunc(a.Registers, func(r ir.Register) bool { return r.Name == "hdr.ipv4.ttl" }) {
		t.Error("a field that nothing reads has a working register")
	}
}

func TestWholeBytesFromAnEarlierStateKeepThePhase(t *testing.T) {
	a := mustLower(t, loadBody(t, `bit<32> n;
		state start { pkt.extract(h.x); transition select(h.x.v) { 0: fixed; default: scaled; } }
		state fixed { n = 16; transition skip; }
		state scaled { n = (bit<32>)h.x.v * 8; transition skip; }
		state skip { pkt.advance(n); transition last; }
		state last { pkt.extract(h.y); transition accept; }`), Options{})
	if got := countStates(a, "last"); got != 1 {
		t.Errorf("%d copies of the state after the advance", got)
	}
}

func TestIdleLoopsAreRefused(t *testing.T) {
	for body, want := range map[string]string{
		"state start { pkt.advance((bit<32>)pkt.lookahead<bit<8>>() * 8); transition start; }":                                                                           "start > start",
		"state start { pkt.extract(h.x); transition a; } state a { m.a = 1; transition select(h.x.v) { 9: b; 1: start; } } state b { transition select(m.a) { 1: a; } }": "a > b > a",
		"state start { transition start; }":                                                                             "start > start",
		"state start { m.a = m.a + 1; pkt.advance(0); transition start; }":                                              "start > start",
		"state start { transition select(pkt.lookahead<bit<8>>()) { 0: a; } } state a { transition start; }":            "start > a > start",
		"state start { r.a = pkt.lookahead<bit<8>>(); transition a; } state a { transition select(r.a) { 0: start; } }": "start > a > start",
	} {
		_, err := Lower(loadBody(t, body), Options{})
		if refusal, ok := errors.AsType[*diag.Error](err); !ok || refusal.Pos.Line == 0 || !strings.HasSuffix(refusal.Message, ": "+want) {
			t.Errorf("%s\ngot %v, want the loop %s", body, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"nodes": `header b_t { bit<8> v; } struct h_t { b_t[60] a; b_t[60] b; b_t[60] c; }
			parser P(packet_in pkt, out h_t h) {
				state start { transition select(pkt.lookahead<bit<8>>()) { 0: a; 1: b; 2: c; default: accept; } }
				state a { pkt.extract(h.a.next); transition start; }
				state b { pkt.extract(h.b.next); transition start; }
				state c { pkt.extract(h.c.next); transition start; } }`,
		"product": `header h_t { bit<5000> v; }
			parser P(packet_in pkt, out h_t h) { state start { pkt.extract(h); h.v = h.v * h.v; transition accept; } }`,
	} {
		_, err := Lower(loadText(t, text), Options{})
		if limit, ok := errors.AsType[*diag.LimitError](err); !ok || !strings.Contains(limit.Message, want) {
			t.Errorf("got %v, want a limit on %s", err, want)
		}
	}
}

const usesInputs = `#include <v1model.p4>
	header b_t { bit<8> v; } struct h_t { b_t b; } struct m_t {}
	parser P(packet_in pkt, out h_t h, inout m_t m, inout standard_metadata_t sm) {
		value_set<bit<8>>(2) chosen;
		state start { pkt.extract(h.b); transition select(sm.ingress_port) { 3: accept; default: filter; } }
		state filter { transition select(h.b.v) { chosen: accept; default: reject; } } }`

func accepts(t *testing.T, a *ir.Automaton, world ir.World) bool {
	t.Helper()
	run, err := ir.NewRunner(a).Run(world)
	if err != nil {
		t.Fatal(err)
	}
	return run.Exit.Verdict == ir.Accept
}

func TestInputs(t *testing.T) {
	program := loadText(t, usesInputs)
	const port = "standard_metadata_t.ingress_port"
	portIs3 := func(name string, _ []uint64) uint64 { return map[string]uint64{port: 3}[name] }
	setHas7 := func(name string, args []uint64) uint64 {
		return map[string]uint64{"value_set chosen(8)[7]": 1}[fmt.Sprint(name, args)]
	}
	sixAndSeven := []valueset.Entry{{{A: "\x06", B: "\xff"}}, {{A: "\x07", B: "\xff"}}}
	fixedSet := types.Settings{ValueSets: map[string][]valueset.Entry{"chosen": sixAndSeven}}
	fixedPort := types.Settings{Inputs: map[string]*big.Int{port: big.NewInt(3)}}
	for i, test := range []struct {
		options Options
		unknown func(string, []uint64) uint64
		want    bool
	}{
		{Options{OpenInputs: true}, nil, false},
		{Options{OpenInputs: true}, portIs3, true},
		{Options{OpenInputs: true}, setHas7, true},
		{Options{}, portIs3, false},
		{Options{}, setHas7, false},
		{Options{OpenInputs: true, Settings: fixedSet}, nil, true},
		{Options{OpenInputs: true, Settings: fixedPort}, nil, true},
	} {
		world := ir.World{Packet: []byte{7}, Unknown: test.unknown}
		if got := accepts(t, mustLower(t, program, test.options), world); got != test.want {
			t.Errorf("case %d: accepted = %t", i, got)
		}
	}
	agree(t, program, fixedSet, 200)
	agree(t, program, fixedPort, 200)
}

func TestOpenEnumInputGoesByName(t *testing.T) {
	lowerWith := func(members string) *ir.Automaton {
		return mustLower(t, loadText(t, "enum side_t {"+members+`} parser P(packet_in pkt, in side_t side) {
			state start { transition select(side) { side_t.Up: accept; default: reject; } } }`), Options{OpenInputs: true})
	}
	left, right := lowerWith("Down, Up, Out"), lowerWith("Down, Out, Up")
	var codes []uint64
	term.Walk(func(part *term.Term) bool {
		if part.IsConst() {
			codes = append(codes, part.Value)
		}
		return true
	}, left.Nodes[ir.Start].Edges[0].Guard)
	accepted := 0
	for _, code := range append(codes, 0, 1, 2, 3) {
		world := ir.World{Unknown: func(string, []uint64) uint64 { return code }}
		if accepts(t, left, world) != accepts(t, right, world) {
			t.Errorf("input %x means different members", code)
		}
		if accepts(t, left, world) {
			accepted++
		}
	}
	if accepted != 1 {
		t.Errorf("%d inputs stand for the accepted member", accepted)
	}
}

func TestUnsupportedStatementIsAnUnmodelledExit(t *testing.T) {
	a := mustLower(t, loadText(t, `extern void probe(); parser P(packet_in pkt) {
		state start { if (pkt.lookahead<bit<8>>() == 1) { probe(); } transition accept; } }`), Options{})
	for octet, want := range []ir.Verdict{ir.Accept, ir.Unmodelled} {
		if run, err := ir.NewRunner(a).Run(ir.World{Packet: []byte{byte(octet)}}); err != nil || run.Exit.Verdict != want {
			t.Errorf("packet %d: got %+v, %v, want %v", octet, run, err, want)
		}
	}
}

func TestParseUnspecified(t *testing.T) {
	for name, want := range map[string]Unspecified{"any": Any, "stale": Stale, "zero": Zero} {
		if got, err := ParseUnspecified(name); got != want || err != nil {
			t.Errorf("%s gives %v, %v", name, got, err)
		}
	}
	if _, err := ParseUnspecified("none"); err == nil {
		t.Error("an unknown reading is accepted")
	}
}

func TestLowerExpr(t *testing.T) {
	side := types.Operand{Program: loadBody(t, straight(""))}
	expr, err := types.ParseCondition("--require", "left.accepted && left.r.wide + 1 == right.r.wide", side, side)
	if err != nil {
		t.Fatal(err)
	}
	b := term.NewBuilder()
	for high, want := range []bool{false, true} {
		limbs, err := LowerExpr(b, expr, func(o *types.Observed) []*term.Term {
			switch {
			case o.What == types.ObservedAccepted:
				return []*term.Term{b.Bool(true)}
			case o.Side == types.Left:
				return []*term.Term{b.Const(0, 36), b.Const(^uint64(0), 64)}
			default:
				return []*term.Term{b.Const(uint64(high), 36), b.Const(0, 64)}
			}
		})
		if err != nil || !slices.Equal(limbs, []*term.Term{b.Bool(want)}) {
			t.Errorf("got %v, %v, want %t", limbs, err, want)
		}
	}
}

func BenchmarkLowerChain(b *testing.B) {
	for _, states := range []int{100, 1000, 10000} {
		var fields, body strings.Builder
		for i := range states {
			fmt.Fprintf(&fields, "pair_t h%d;\n", i)
			fmt.Fprintf(&body, "state s%d { pkt.extract(h.h%[1]d); transition select(h.h%[1]d.a) { 0: accept; 1: s%d; } }\n", i, i+1)
		}
		program := loadText(b, fmt.Sprintf(`header pair_t { bit<8> a; bit<8> b; } struct h_t { %s } parser P(packet_in pkt, out h_t h) {
			state start { transition s0; } %s state s%d { transition accept; } }`, &fields, &body, states))
		b.Run(fmt.Sprint(states), func(b *testing.B) {
			for b.Loop() {
				mustLower(b, program, Options{})
			}
		})
	}
}
