package parsegate_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/parsegate/parsegate"
)

// snippet is a spec in brief. Whatever it leaves out is as in the defaults of source.
type snippet struct {
	decls, headers, meta, params, body, states string
}

func (s snippet) source() string {
	return fmt.Sprintf(`#include <core.p4>
header ab_t { bit<8> a; bit<8> b; }
header w_t { bit<16> w; }
%s
struct headers_t { %s }
struct meta_t { %s }
parser P(packet_in pkt, %s) {
    state start { %s }
    %s
}`, s.decls, cmp.Or(s.headers, "ab_t x; ab_t y;"), s.meta, cmp.Or(s.params, "out headers_t hdr, out meta_t meta"),
		cmp.Or(s.body, takeX+accept), s.states)
}

const (
	takeX  = "pkt.extract(hdr.x); "
	accept = "transition accept;"
)

type claimOptions = parsegate.ClaimOptions

func list(items ...string) []string { return items }

var (
	plain     = snippet{}
	skipsTwo  = snippet{body: takeX + "pkt.advance(16); " + accept}
	peeksTwo  = snippet{body: takeX + "bit<16> p = pkt.lookahead<bit<16>>(); " + accept}
	takesY    = snippet{body: takeX + "pkt.extract(hdr.y); " + accept}
	onlyOne   = snippet{body: takeX + "transition select(hdr.x.a) { 1: accept; default: reject; }"}
	noMatch   = snippet{body: takeX + "transition select(hdr.x.a) { 1: accept; }"}
	readsY    = snippet{body: takeX + "transition select(hdr.y.a) { 1: reject; default: accept; }"}
	writesY   = snippet{body: takeX + "hdr.y.a = 2; transition select(hdr.y.a) { 1: reject; default: accept; }"}
	wholeWord = snippet{headers: "w_t x; ab_t y;"}
	withM     = snippet{meta: "bit<8> m;"}
	inout     = "out headers_t hdr, inout meta_t meta"
)

func setsM(typ, value string) snippet {
	return snippet{meta: typ + " m;", body: takeX + "meta.m = " + value + "; " + accept}
}

func enum(members, onOne, otherwise string) snippet {
	s := setsM("e_t", "hdr.x.a == 1 ? e_t."+onOne+" : e_t."+otherwise)
	s.decls = "enum e_t { " + members + " }"
	return s
}

// varbit takes two bytes as a varbit from one of two places, if the guard holds.
func varbit(skipBefore, skipAfter int, guard string) snippet {
	return snippet{decls: "header v_t { varbit<32> v; }", headers: "v_t v;", body: fmt.Sprintf(
		"bit<32> p = pkt.lookahead<bit<32>>(); verify(%s, error.NoMatch); pkt.advance(%d); pkt.extract(hdr.v, 16); pkt.advance(%d); ",
		guard, skipBefore, skipAfter) + accept}
}

func onPort(params, port string) snippet {
	return snippet{decls: "struct in_t { bit<9> port; }", params: "out headers_t hdr, " + params,
		body: takeX + "transition select(" + port + ") { 7: reject; default: accept; }"}
}

func v1model(param, statement string) snippet {
	return snippet{decls: "#include <v1model.p4>", params: "out headers_t hdr, inout meta_t meta, inout standard_metadata_t " + param,
		body: takeX + statement + accept}
}

func TestSpecAgainstSpec(t *testing.T) {
	verdict, length := claimOptions{Compare: parsegate.CompareVerdict}, claimOptions{Compare: parsegate.CompareLength}
	pair := func(pairs ...string) claimOptions { return claimOptions{Pair: pairs} }
	assume := func(conditions ...string) claimOptions { return claimOptions{Assume: conditions} }
	require := func(conditions ...string) claimOptions {
		return claimOptions{Compare: parsegate.CompareVerdict, Require: conditions}
	}
	for _, test := range []struct {
		name        string
		left, right snippet
		options     claimOptions
		reading     parsegate.Unspecified
		want, says  string
	}{
		{name: "same", want: "holds", says: `"outputs on accept (hdr)"]; not ["reject reason"]`},
		{name: "verdict differs", right: onlyOne, options: verdict, want: "fails: verdict"},
		{name: "verdict ignores length", left: skipsTwo, right: peeksTwo, options: verdict, want: "holds", says: `not ["reject reason" "bits consumed" "outputs (hdr)"]`},
		{name: "length differs", left: skipsTwo, right: peeksTwo, options: length, want: "fails: length"},
		{name: "fields take in length", left: skipsTwo, right: peeksTwo, want: "fails: length"},
		{name: "length ignores fields", left: skipsTwo, right: takesY, options: length, want: "holds"},
		{name: "validity differs", left: skipsTwo, right: takesY, want: "fails: field hdr.y"},
		{name: "field differs", right: snippet{body: takeX + "hdr.x.b = 0; " + accept}, want: "fails: field hdr.x.b"},
		{name: "reasons ignored", left: onlyOne, right: noMatch, want: "holds"},
		{name: "reasons differ", left: onlyOne, right: noMatch, options: claimOptions{Errors: true}, want: "fails: reason"},
		{name: "fields at a reject are free", left: onlyOne, right: snippet{body: takeX + "if (hdr.x.a != 1) { hdr.x.b = 0; } transition select(hdr.x.a) { 1: accept; }"}, want: "holds"},

		{name: "any: a read of an invalid header", left: readsY, right: readsY, want: "fails: verdict"},
		{name: "stale: a read of an invalid header", left: readsY, right: readsY, reading: parsegate.Stale, want: "fails: verdict"},
		{name: "zero: a read of an invalid header", left: readsY, right: readsY, reading: parsegate.Zero, want: "holds", says: "LoadOptions.Unspecified=zero"},
		{name: "any: a write is lost", left: writesY, right: writesY, options: length, want: "fails: verdict"},
		{name: "stale: a write is kept", left: writesY, right: writesY, options: length, reading: parsegate.Stale, want: "holds"},
		{name: "any: neither sets", left: withM, right: withM, want: "holds"},
		{name: "any: one sets to zero", left: withM, right: setsM("bit<8>", "0"), want: "fails: field the mask of bits set in meta.m"},
		{name: "any: one sets some bits", left: setsM("bit<8>", "0"), right: snippet{meta: "bit<8> m;", body: takeX + "meta.m[6:0] = 0; " + accept}, want: "fails: field the mask of bits set in meta.m"},
		{name: "zero: one sets to zero", left: withM, right: setsM("bit<8>", "0"), reading: parsegate.Zero, want: "holds"},
		{name: "inout starts at zero", left: snippet{meta: "bit<8> m;", params: inout}, right: setsM("bit<8>", "0"), want: "holds"},
		{name: "valid but unset", left: snippet{body: takeX + "hdr.y.setValid(); " + accept}, right: snippet{body: takeX + "hdr.y = {0, 0}; " + accept}, want: "fails: field the mask of bits set in hdr.y.a"},

		{name: "lone header, never valid", right: snippet{headers: "ab_t x; w_t z;"}, want: "holds", says: "has hdr.z, which"},
		{name: "lone header, valid", left: skipsTwo, right: snippet{headers: "ab_t x; w_t z;", body: takeX + "pkt.extract(hdr.z); " + accept}, want: "fails: field hdr.z"},
		{name: "lone output, unset", right: withM, want: "holds"},
		{name: "lone output, set", right: setsM("bit<8>", "0"), want: "fails: field the mask of bits set in meta.m"},
		{name: "lone output, untouched", left: snippet{meta: "bit<70> m;", params: inout}, want: "holds"},
		{name: "lone output, changed", left: snippet{meta: "bit<70> m;", params: inout, body: takeX + "meta.m[69:62] = hdr.x.a; " + accept}, want: "fails: field meta.m"},
		{name: "lone output, unset again", left: snippet{meta: "bit<8> m;", params: inout, body: takeX + "meta_t t; meta = t; " + accept}, want: "fails: field the mask of bits set in meta.m"},
		{name: "lone output, zero again", left: snippet{meta: "bit<8> m;", params: inout, body: takeX + "meta_t t; meta = t; meta.m = 0; " + accept}, want: "holds"},
		{name: "lone field", right: wholeWord, want: "fails: field the mask of bits set in hdr.x.a", says: "ClaimOptions.Pair"},
		{name: "lone stack element", left: snippet{headers: "ab_t x; ab_t[1] s;", body: takeX + "hdr.s[0] = hdr.x; " + accept},
			right: snippet{headers: "ab_t x; ab_t[2] s;", body: takeX + "hdr.s[0] = hdr.x; hdr.s[1] = hdr.x; " + accept}, want: "fails: field hdr.s[1]"},

		{name: "wider, same number", left: setsM("bit<8>", "hdr.x.a"), right: setsM("bit<100>", "(bit<100>)hdr.x.a"), want: "holds", says: "bit<8> on the left and bit<100>"},
		{name: "wider, more bits", left: setsM("bit<8>", "hdr.x.a"), right: setsM("bit<16>", "hdr.x.b ++ hdr.x.a"), want: "fails: field meta.m"},
		{name: "wider, signed", left: setsM("int<8>", "(int<8>)hdr.x.a"), right: setsM("int<16>", "(int<16>)(int<8>)hdr.x.a"), want: "holds"},
		{name: "wider, sign lost", left: setsM("int<8>", "(int<8>)hdr.x.a"), right: setsM("bit<16>", "(bit<16>)hdr.x.a"), want: "fails: field meta.m"},
		{name: "bool and bit", left: setsM("bool", "hdr.x.a == 1"), right: setsM("bit<1>", "hdr.x.a == 1 ? 1w1 : 1w0"), want: "holds"},
		{name: "enums by name", left: enum("A, B", "A", "B"), right: enum("C, B, A", "A", "B"), want: "holds"},
		{name: "enums not by number", left: enum("A, B", "A", "B"), right: enum("B, A", "B", "A"), want: "fails: field meta.m"},
		{name: "enums with other names", left: enum("A, B", "A", "B"), right: enum("A, C", "A", "C"), want: "fails: field meta.m"},
		{name: "enums, both unset", left: snippet{decls: "enum e_t { A, B }", meta: "e_t m;"}, right: snippet{decls: "enum e_t { B, A }", meta: "e_t m;"}, want: "holds"},
		{name: "enum and number", left: enum("A, B", "A", "B"), right: setsM("bit<1>", "0"), want: "error: meta.m is an enum or error in left.p4, but meta.m is bit<1>"},
		{name: "enum and number, not compared", left: enum("A, B", "A", "B"), right: setsM("bit<1>", "0"), options: claimOptions{Export: list("hdr")}, want: "holds", says: `"outputs (meta)"`},

		{name: "varbits in one place", left: varbit(0, 16, "true"), right: varbit(0, 16, "true"), want: "holds"},
		{name: "varbits in two places", left: varbit(0, 16, "true"), right: varbit(16, 0, "true"), want: "fails: field hdr.v.v"},
		{name: "varbits with equal bits", left: varbit(0, 16, "p[31:16] == p[19:4]"), right: varbit(12, 4, "p[31:16] == p[19:4]"), want: "holds"},
		{name: "varbits but for the last bit", left: varbit(0, 16, "p[31:17] == p[19:5]"), right: varbit(12, 4, "p[31:17] == p[19:5]"), want: "fails: field hdr.v.v"},

		{name: "parameters renamed", right: snippet{params: "out meta_t m, out headers_t h", body: "pkt.extract(h.x); " + accept}, want: "holds", says: "parameter hdr is compared with the right parameter h"},
		{name: "parameters renamed, field differs", right: snippet{params: "out headers_t h", body: "pkt.extract(h.x); h.x.a = 1; " + accept}, want: "fails: field hdr.x.a"},
		{name: "input renamed", left: onPort("in in_t i", "i.port"), right: onPort("in in_t j", "j.port"), want: "holds", says: "i.port is taken to equal"},
		{name: "input unknown", left: onPort("in in_t i", "i.port"), want: "fails: verdict"},
		{name: "metadata renamed", left: v1model("std", "std.egress_spec = std.ingress_port; "), right: v1model("sm", "sm.egress_spec = sm.ingress_port; "), want: "holds"},
		{name: "metadata written by one", left: v1model("std", "std.egress_spec = 0; "), right: v1model("sm", ""), want: "fails: field std.egress_spec"},
		{name: "metadata written back", left: v1model("std", "std.egress_spec = std.egress_spec + 0; "), right: v1model("sm", ""), want: "holds"},

		{name: "pair joined fields", right: wholeWord, options: pair("hdr.x.a ++ hdr.x.b = hdr.x.w"), want: "holds"},
		{name: "pair joined wrongly", right: wholeWord, options: pair("hdr.x.b++hdr.x.a=hdr.x.w"), want: "fails: field hdr.x.b++hdr.x.a=hdr.x.w"},
		{name: "pair slices", right: wholeWord, options: pair("hdr.x.a=hdr.x.w[15:8]", "hdr.x.b=hdr.x.w[7:0]"), want: "holds"},
		{name: "pair leaves bits over", right: wholeWord, options: pair("hdr.x.a=hdr.x.w[15:8]", "hdr.x.b[6:0]=hdr.x.w[6:0]"), want: "fails: field the mask of bits set in hdr.x.b[7:7]"},
		{name: "pair alone", right: wholeWord, options: claimOptions{Compare: parsegate.CompareLength, Pair: list("hdr.x.a=hdr.x.w[15:8]")}, want: "holds", says: "hdr.x.w[7:0]"},
		{name: "pair counts at any level", right: wholeWord, options: claimOptions{Compare: parsegate.CompareVerdict, Pair: list("hdr.x.a=hdr.x.w[7:0]")}, want: "fails: field hdr.x.a=hdr.x.w[7:0]"},
		{name: "pair alone sees validity", left: skipsTwo, right: snippet{body: takeX + "pkt.advance(16); hdr.y = {0, 0}; " + accept},
			options: claimOptions{Compare: parsegate.CompareVerdict, Pair: list("hdr.y.a=hdr.y.a")}, want: "fails: field hdr.y"},
		{name: "pair alone claims no more", right: snippet{body: takeX + "hdr.x.b = hdr.x.a; " + accept},
			options: claimOptions{Compare: parsegate.CompareVerdict, Pair: list("hdr.x.a[3:0]=hdr.x.b[3:0]")}, want: "holds", says: "outputs (hdr.x.a[7:4], hdr.x.b, hdr.y"},
		{name: "pair headers", right: snippet{headers: "ab_t first; ab_t y;", body: "pkt.extract(hdr.first); " + accept}, options: pair("hdr.x=hdr.first"), want: "holds"},
		{name: "pair swaps headers", right: snippet{body: "pkt.extract(hdr.y); " + accept}, options: pair("hdr.x=hdr.y", "hdr.y=hdr.x"), want: "holds"},
		{name: "pair splits a header", left: takesY, right: snippet{decls: "header l_t { bit<32> l; }", headers: "l_t l;", body: "pkt.extract(hdr.l); " + accept},
			options: pair("hdr.x.a++hdr.x.b++hdr.y.a++hdr.y.b=hdr.l.l"), want: "holds"},
		{name: "pair unknown", options: pair("hdr.x.c=hdr.x.a"), want: "error: left.p4: no output hdr.x.c"},
		{name: "pair out of range", options: pair("hdr.x.a[8:1]=hdr.x.a"), want: "error: has no bits [8:1]"},
		{name: "pair malformed", options: pair("hdr.x.a"), want: "error: write LEFT=RIGHT"},
		{name: "pair byte order", options: pair("hdr.x.a=hdr.x.a:be"), want: "error: :be is for the members of an object"},

		{name: "export narrows", right: snippet{body: takeX + "hdr.x.b = 0; " + accept}, options: claimOptions{Export: list("hdr.x.a")}, want: "holds", says: `"outputs (hdr.x.b, hdr.y)"`},
		{name: "export keeps validity", left: skipsTwo, right: snippet{body: takeX + "pkt.advance(16); hdr.y = {0, 0}; " + accept}, options: claimOptions{Export: list("hdr.y.a")}, want: "fails: field hdr.y"},
		{name: "export unknown", options: claimOptions{Export: list("hdr.xx")}, want: "error: ClaimOptions.Export=hdr.xx: no such output"},
		{name: "max-frame", options: claimOptions{MaxFrame: 100}, want: "error: ClaimOptions.MaxFrame applies to objects"},

		{name: "assume one way", left: onlyOne, options: assume("left.accepted"), want: "holds", says: "packets outside the assumption left.accepted"},
		{name: "assume the other way", left: onlyOne, options: assume("right.accepted"), want: "fails: verdict"},
		{name: "assume sees outputs at a reject", left: onlyOne, options: assume("left.hdr.x.a == 2"), want: "fails: verdict"},
		{name: "assume a field", left: onlyOne, options: assume("right.hdr.x.a == 1"), want: "holds"},
		{name: "assume of an unset field keeps the packet", left: onlyOne, options: assume("right.hdr.y.a == 1"), want: "fails: verdict"},
		{name: "assume of a zero field", left: onlyOne, options: assume("right.hdr.y.a == 1"), reading: parsegate.Zero, want: "error: no packet meets"},
		{name: "assume nothing", options: assume("left.accepted", "!right.accepted"), want: "error: no packet meets"},
		{name: "assume an input", left: onPort("in in_t i", "i.port"), options: assume("left.i.port != 7"), want: "holds"},
		{name: "assume malformed", options: assume("left.hdr.q.a == 1"), want: "error: ClaimOptions.Assume:1:"},
		{name: "require", right: wholeWord, options: require("left.accepted && left.hdr.x.a ++ left.hdr.x.b == right.hdr.x.w"), want: "holds"},
		{name: "require is false", options: require("left.hdr.x.a != 9"), want: "fails: require left.hdr.x.a != 9"},
		{name: "require of an unset field", options: require("left.hdr.y.a == 0"), want: "fails: require left.hdr.y.a == 0"},
		{name: "require does not inherit a choice", options: claimOptions{Assume: list("left.hdr.y.a == 0"), Require: list("left.hdr.y.a == 0")}, want: "fails: require left.hdr.y.a == 0"},
		{name: "require enums by name", left: enum("A, B", "A", "B"), right: enum("B, A", "A", "B"), options: require("left.meta.m == right.meta.m"), want: "holds"},
	} {
		t.Run(test.name, func(t *testing.T) {
			left := loadText(t, "left.p4", test.left.source(), reading(test.reading))
			right := loadText(t, "right.p4", test.right.source(), reading(test.reading))
			result, err := parsegate.Check(t.Context(), left, right, parsegate.CheckOptions{ClaimOptions: test.options})
			wantAnswer(t, result, err, test.want)
			if err != nil {
				return
			}
			if !strings.Contains(wording(result), test.says) {
				t.Errorf("the result does not say %s:\n%s", test.says, wording(result))
			}
			if len(test.options.Pair)+len(test.options.Assume)+len(test.options.Require) == 0 {
				if mirrored := mustCheck(t, right, left, test.options); mirrored.Outcome != result.Outcome {
					t.Errorf("with the sides swapped: %s", summary(mirrored, nil))
				}
			}
		})
	}
}

func TestOpenInputs(t *testing.T) {
	inSet := strings.Replace(snippet{body: takeX + "transition select(hdr.x.a) { ports: reject; default: accept; }"}.source(),
		"state start", "value_set<bit<8>>(4) ports; state start", 1)
	for _, test := range []struct {
		name, source string
		set          []string
		want, needs  string
	}{
		{"open set", inSet, nil, "fails: verdict", "ports = "},
		{"empty set", inSet, list("ports="), "holds", ""},
		{"filled set", inSet, list("ports=9"), "fails: verdict", ""},
		{"open input", onPort("in in_t i", "i.port").source(), nil, "fails: verdict", "i.port = 7"},
		{"fixed input", onPort("in in_t i", "i.port").source(), list("port=6"), "holds", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			left := loadText(t, "left.p4", test.source, parsegate.LoadOptions{Set: test.set})
			wantHolds(t, mustCheck(t, left, left, claimOptions{}))
			result := mustCheck(t, left, loadText(t, "right.p4", plain.source(), parsegate.LoadOptions{}), claimOptions{})
			wantAnswer(t, result, nil, test.want)
			if result.Outcome != parsegate.Fails {
				return
			}
			if how := result.Replays[0][0]; how != "in the reference interpreter" {
				t.Errorf("replayed %s", how)
			}
			if needs := strings.Join(result.Environments[0], "\n"); !strings.Contains(needs, test.needs) {
				t.Errorf("the witness needs %q, want %q", needs, test.needs)
			}
		})
	}
}

func TestWitnessMustFitTheValueSet(t *testing.T) {
	both := snippet{body: takeX + "verify(hdr.x.a != hdr.x.b, error.NoMatch); transition select(hdr.x.a) { ports: second; default: accept; }",
		states: "state second { transition select(hdr.x.b) { ports: reject; default: accept; } }"}
	right := loadText(t, "right.p4", snippet{body: takeX + "verify(hdr.x.a != hdr.x.b, error.NoMatch); " + accept}.source(), parsegate.LoadOptions{})
	for size, want := range map[int]parsegate.Outcome{1: parsegate.Undecided, 2: parsegate.Fails} {
		source := strings.Replace(both.source(), "state start", fmt.Sprintf("value_set<bit<8>>(%d) ports; state start", size), 1)
		if result := mustCheck(t, loadText(t, "left.p4", source, parsegate.LoadOptions{}), right, claimOptions{}); result.Outcome != want {
			t.Errorf("with room for %d: %s", size, summary(result, nil))
		}
	}
}

// FuzzClaimOptions looks for options that make a panic, or a witness that the interpreter disowns.
func FuzzClaimOptions(f *testing.F) {
	source := func(headers, members string) string {
		return snippet{decls: "header v_t { bit<72> f; varbit<16> v; } enum e_t { " + members + " }", headers: headers + " v_t v; ab_t[2] s;",
			meta: "e_t e; int<8> i; bool t; bit<8> u;", params: "out headers_t hdr, out meta_t meta, in bit<8> port",
			body: takeX + "pkt.extract(hdr.v, 8); meta.e = e_t.A; meta.i = -1; meta.t = port == 1; " + accept}.source()
	}
	left := loadText(f, "left.p4", source("ab_t x;", "A, B"), parsegate.LoadOptions{})
	right := loadText(f, "right.p4", source("w_t x; w_t z;", "C, B, A"), parsegate.LoadOptions{})
	f.Add("hdr.x.a++hdr.x.b=hdr.x.w", "", "left.accepted", "left.meta.e == right.meta.e")
	f.Add("hdr.v.f[70:3]=hdr.v.f[67:0] hdr.s[0]=hdr.s[1] hdr.s=hdr.s", "hdr.v meta", "left.port == 1", "left.hdr.v.isValid()")
	f.Add("hdr.x=meta.t meta.i=hdr.z.w hdr.v.v=hdr.v.v meta.u=hdr.z", "hdr.s[1].a", "left.hdr.s[0] == right.hdr.s[1]", "left.meta.i < 0")
	f.Add("hdr.v.v=meta.e meta.e[0:0]=meta.t:be", "none", "left.hdr.v == right.hdr.v", "left.meta == right.meta")
	f.Fuzz(func(t *testing.T, pairs, exports, assume, require string) {
		options := claimOptions{Pair: strings.Fields(pairs), Export: strings.Fields(exports)}
		for _, conditions := range [][2][]string{{}, {list(assume), nil}, {nil, list(require)}} {
			options.Assume, options.Require = conditions[0], conditions[1]
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			result, err := parsegate.Check(ctx, left, right, parsegate.CheckOptions{ClaimOptions: options})
			cancel()
			if err == nil && strings.Contains(result.Reason, "not confirmed") {
				t.Error(result.Reason)
			}
		}
	})
}

func TestWitnessWithUnspecifiedValueNamesTheRead(t *testing.T) {
	spec := loadText(t, "left.p4", readsY.source(), parsegate.LoadOptions{})
	result := mustCheck(t, spec, spec, claimOptions{})
	choice := result.Witnesses[0].Choices[0]
	if read := result.Claim.Automata[choice.Side].Havocs[choice.Site].What; !strings.Contains(read, "hdr.y.a") {
		t.Errorf("the read is %q", read)
	}
	if how := result.Replays[0][choice.Side]; !strings.Contains(how, "automaton only") {
		t.Errorf("replayed %s", how)
	}
}
