package types

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
)

func mustLoadSource(t testing.TB, source string) *Program {
	t.Helper()
	p, err := LoadSource("test.p4", []byte(source), Options{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

const v1model = `#include <v1model.p4>
error { Early, Late }
enum Colour { Red, Green }
const bit<16> PORT = 80;
const bit<16> SIDE = 1;
header H { bit<16> port; }
struct key { @match(ternary) bit<8> protocol; bit<16> port; }
struct headers { H[2] h; }
struct meta { error e; Colour colour; int<8> n; }
parser P(packet_in pkt, out headers hdr, inout meta m, inout standard_metadata_t sm) {
    value_set<key>(2) services;
    state start {
        pkt.extract(hdr.h.next);
        sm.priority[0:0] = 1;
        transition select(sm.ingress_port[7:0], hdr.h.last.port) { services: accept; }
    }
}
control C() { apply { outdated(); } }
V1Switch(P(), C(), C(), C(), C(), C()) main;`

func TestLeaves(t *testing.T) {
	p := mustLoadSource(t, v1model)
	var got []string
	for _, leaf := range slices.Concat(p.Headers, p.Outputs) {
		got = append(got, leaf.Path+"@"+leaf.HeaderPath)
	}
	for _, in := range p.Inputs {
		if in.Read {
			got = append(got, in.Key)
		}
	}
	want := "hdr.h[0]@ hdr.h[1]@ hdr.h[0].port@hdr.h[0] hdr.h[1].port@hdr.h[1] m.e@ m.colour@ m.n@ sm.priority@ " +
		"standard_metadata_t.ingress_port"
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if roles := []Role{p.Params[0].Role, p.Params[1].Role, p.Params[2].Role}; !slices.Equal(roles, []Role{Out, InOut, Input}) {
		t.Errorf("roles %v", roles)
	}
	if fields := p.ValueSets[0].Fields; fields[0].Exact || !fields[1].Exact {
		t.Errorf("value set fields %v", fields)
	}
}

func TestASpecNamedLikeAnIncludeIsNoArchitecture(t *testing.T) {
	p, err := LoadSource("psa.p4", []byte(`extern void log_msg(); struct meta { bit<8> x; }
parser P(inout meta m) { state start { log_msg(); } }`), Options{})
	if err != nil || p.Params[0].Role != InOut || len(p.Outputs) != 1 || len(p.Start.Body) != 1 {
		t.Errorf("got %+v, error %v", p, err)
	}
}

func TestValidityOfAnInputHeaderIsAnInput(t *testing.T) {
	p := mustLoadSource(t, `header H { bit<8> x; }
parser P(in H h) { state start { transition select(h.isValid()) { true: accept; } } }`)
	CheckWellFormed(t, p)
	if len(p.Inputs) != 2 || p.Inputs[1].Key != "h.isValid" || !p.Inputs[1].Read {
		t.Errorf("inputs %v", p.Inputs)
	}
}

func TestParserChoice(t *testing.T) {
	const two = `parser A() { state start { transition accept; } }
parser B()(bool b = false) { state start { transition accept; } } control C() { apply {} }
`
	for _, c := range []struct{ source, option, want string }{
		{two, "", "choose one with LoadOptions.Parser: A, B"},
		{two, "B", "B"},
		{two, "Z", "no parser named Z among A, B"},
		{"control C() { apply {} }", "", "declares no parser"},
		{two + "parser Top() { A() a; state start { B.apply(); transition accept; } }", "", "Top"},
		{two + "package S<T>(T x, T y); S(A(), B()) main;", "", "LoadOptions.Parser: A, B"},
		{two + "#include <psa.p4>\nEgressPipeline(A(), C(), C()) out_; IngressPipeline(B(true), C(), C()) in_;" +
			"PSA_Switch(egress = out_, ingress = in_, pre = PacketReplicationEngine(), bqe = BufferingQueueingEngine()) main;", "", "B"},
		{two + "#include <tna.p4>\nPipeline(B(), C(), C(), A(), C(), C()) pipe; Switch(pipe) main;", "", "B"},
		{two + "#include <tna.p4>\nSwitch(Pipeline(B(), C(), C(), A(), C(), C())) main;", "A", "A"},
	} {
		p, err := LoadSource("test.p4", []byte(c.source), Options{Parser: c.option})
		if err == nil && p.Parser != c.want || err != nil && (len(c.want) < 4 || !strings.HasSuffix(err.Error(), c.want)) {
			t.Errorf("%s\ngot %v, error %v, want %s", c.source, p, err, c.want)
		}
	}
}

func TestEveryBuiltinIncludeLoads(t *testing.T) {
	err := fs.WalkDir(Options{}.syntax().Builtin, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "portable.p4" {
			mustLoadSource(t, fmt.Sprintf("#include <%s>\n#include %[1]q\nparser P(packet_in p) { state start {} }", name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTofinoHeadersAreWholeBytes(t *testing.T) {
	for include, egressBits := range map[string]int{"tna.p4": 216, "t2na.p4": 224} {
		p := mustLoadSource(t, "#include <"+include+`>
parser P(out ingress_intrinsic_metadata_t i, out egress_intrinsic_metadata_t e) { state start {} }`)
		if i, e := p.Params[0].Var.Type.FixedWidth(), p.Params[1].Var.Type.FixedWidth(); i != 64 || e != egressBits {
			t.Errorf("%s: %d and %d bits", include, i, e)
		}
	}
}

func TestSettings(t *testing.T) {
	left, right := mustLoadSource(t, v1model), mustLoadSource(t, strings.ReplaceAll(v1model, "sm", "std"))
	for assignments, want := range map[string]string{
		"ingress_port=PORT+1":          "map[standard_metadata_t.ingress_port:81]",
		"std.parser_error=NoMatch":     "map[standard_metadata_t.parser_error:2]",
		"services=(6,PORT),(17,0x35)":  "map[] (6,80) (17,53)",
		"services=":                    "map[]",
		"ingress_port=512":             "does not fit in bit<9>",
		"ingress_port=-1":              "does not fit in bit<9>",
		"ingress_port=1,2":             "takes one value",
		"ingress_prot=1":               "did you mean ingress_port?",
		"ingress_port":                 "expected NAME=VALUE",
		"sm.priority=1 std.priority=1": "is already set",
		"services=6":                   "has 2 parts, not 1",
		"services=(1,1),(2,2),(3,3)":   "holds at most 2 members",
		"services=(3&&&1,PORT..99)":    "map[] (0x1&&&0x1,80..99)",
		"services=(_,1000-2000)":       "map[] (_,1000..2000)",
		"services=(90-80,100/4)":       "map[] (10,25)",
		"services=((bit<8>)6,0x100/8)": "map[] (6,256..511)",
		"services=(6,9..1)":            "the range ends before it begins",
		"services=(6,10.0.0.0/8)":      "an IPv4 address has 32 bits, and this is a bit<16>",
		"instance_type=10.0.0.1":       "map[standard_metadata_t.instance_type:167772161]",
		"ingress_port=1&&&1":           "makes a set, which can only be a case of a select",
	} {
		s, err := ParseSettings(strings.Fields(assignments), left, right)
		got := fmt.Sprint(s.Inputs)
		for _, entry := range s.ValueSets["services"] {
			got += " " + left.ValueSets[0].Declared().Format(entry)
		}
		if (err != nil || got != want) && !strings.HasSuffix(errorText(err), want) {
			t.Errorf("%s: got %s, error %v, want %s", assignments, got, err, want)
		}
	}
}

// evaluate computes a condition, given the value of each Observed by side and path.
func evaluate(t *testing.T, e Expr, values map[string]int) *Const {
	switch e := e.(type) {
	case *Observed:
		key := fmt.Sprint(e.Side, ":", e.Path)
		if _, ok := values[key]; !ok {
			t.Errorf("the condition observes %s", key)
		}
		return small(e.pos, e.typ, values[key])
	case *Cast:
		return cast(e.pos, evaluate(t, e.X, values), e.typ).(*Const)
	case *Slice:
		return slice(e.pos, evaluate(t, e.X, values), e.Hi, e.Lo).(*Const)
	case *Unary:
		return unary(e.pos, e.Op, evaluate(t, e.X, values)).(*Const)
	case *Binary:
		return binary(e.pos, e.Op, evaluate(t, e.X, values), evaluate(t, e.Y, values)).(*Const)
	case *Cond:
		return evaluate(t, choice(e.pos, evaluate(t, e.If, values), e.Then, e.Else), values)
	}
	return e.(*Const)
}

func TestConditions(t *testing.T) {
	left := Operand{Program: mustLoadSource(t, v1model)}
	reordered := strings.NewReplacer("Early, Late", "Late, Early", "Red, Green", "Green, Blue, Red", "SIDE = 1", "SIDE = 2")
	right := Operand{Program: mustLoadSource(t, reordered.Replace(v1model))}
	record := Operand{Record: []RecordLeaf{{"port", 16}, {"tags[0].id", 12}, {"tags[1].id", 12}}}
	values := map[string]int{
		"0:": 1, "0:m.e": 7, "0:m.colour": 0, "0:m.n": -1, "0:hdr.h[0]": 1, "0:hdr.h[0].port": 80, "0:hdr.h[1]": 0,
		"1:": 0, "1:m.e": 8, "1:m.colour": 2, "1:m.n": -1, "1:hdr.h[0]": 1, "1:hdr.h[0].port": 80, "1:hdr.h[1]": 0,
		"0:standard_metadata_t.ingress_port": 3, "1:port": 80, "1:tags[1].id": 5,
	}
	for _, c := range []struct {
		right          Operand
		source, refuse string
	}{
		{right, "left.accepted && !right.accepted", ""},
		{right, "left.hdr.h[0].port == PORT && left.hdr.h[0].port[7:4] == 5 && !right.hdr.h[1].isValid()", ""},
		{right, "left.hdr == right.hdr && left.m == right.m && left.m.n < 0 && left.sm.ingress_port == 3", ""},
		{right, "left.m.e == error.Early && right.m.e == error.Early && right.m.e != error.Late", ""},
		{right, "right.m.colour == Colour.Red && left.m.colour != Colour.Blue", ""},
		{record, "right.port == left.hdr.h[0].port && (bit<16>)right.tags[1].id + SIDE == 6", ""},
		{right, "left.hdr.h[0].port == SIDE", "different value in each program"},
		{right, "hdr.h[0].port == 1", "outputs start with left. or right."},
		{right, "left.hdr.h[0].port", "expected a value of type bool"},
		{right, "left.hdr.h.last.port == 1", "give an index"},
		{right, "left.hdr.h[left.m.n].port == 1", "only constant indices"},
		{record, "right.prot == 1", "did you mean port?"},
	} {
		e, err := ParseCondition("--assume", c.source, left, c.right)
		switch {
		case (err != nil) != (c.refuse != "") || !strings.Contains(errorText(err), c.refuse):
			t.Errorf("%s: got error %v, want %q", c.source, err, c.refuse)
		case err == nil && !isTrue(evaluate(t, e, values)):
			t.Errorf("%s is false", c.source)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	b.Run("v1model", func(b *testing.B) {
		for b.Loop() {
			mustLoadSource(b, v1model)
		}
	})
	for _, states := range []int{1000, 10000} {
		var headers, fields, body strings.Builder
		for i := range states {
			fmt.Fprintf(&headers, "header H%d { bit<8> a; bit<8> b; }\n", i)
			fmt.Fprintf(&fields, "H%d h%[1]d;\n", i)
			fmt.Fprintf(&body, "state s%d { p.extract(h.h%[1]d); transition select(h.h%[1]d.a) { 1: s%d; } }\n", i, (i+1)%states)
		}
		source := fmt.Sprintf("#include <core.p4>\n%s struct S { %s } parser P(packet_in p, out S h) { %s state start { transition s0; } }",
			&headers, &fields, &body)
		b.Run(fmt.Sprint(states, "states"), func(b *testing.B) {
			for b.Loop() {
				mustLoadSource(b, source)
			}
		})
	}
}
