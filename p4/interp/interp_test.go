package interp_test

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
)

const prelude = `#include <core.p4>
error { Bad } header B { bit<8> x; } header V { bit<4> n; varbit<72> v; } header_union U { B a; B b; }
`

func compile(t *testing.T, source string) *types.Program {
	t.Helper()
	return must(types.LoadSource("a.p4", []byte(prelude+source), types.Options{}))(t)
}

// parser makes a program of outputs and the body of one state.
func parser(params, body string) string {
	if !strings.Contains(body, "transition") {
		body += " transition accept;"
	}
	return fmt.Sprintf("parser P(packet_in p, %s) { state start { %s } }", params, body)
}

// summary is the verdict or error, the bits consumed, and the outputs, with ? after those not fully set.
func summary(t *testing.T, m *interp.Interpreter, packet string) string {
	t.Helper()
	result := must(m.Run(must(hex.DecodeString(packet))(t)))(t)
	words := []string{result.Report().Verdict, fmt.Sprint(result.ConsumedBits)}
	if result.Error != "" {
		words[0] = result.Error
	}
	parsed := result.Parsed()
	for _, f := range parsed.Fields {
		word := f.Path + "=" + strings.TrimPrefix(f.Value, "0x")
		if slices.Contains(parsed.Unset, f.Path) {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestConstructs(t *testing.T) {
	type runs map[string]string
	for name, c := range map[string]struct {
		source string
		runs   runs
	}{
		"a failed extract changes nothing": {parser("out B h", "p.extract(h); p.advance(4); p.extract(h);"),
			runs{"": "PacketTooShort 0", "1234": "PacketTooShort 12 h.x=12", "123456": "accept 20 h.x=45"}},
		"verify and reject": {parser("out B h", "p.extract(h); verify(h.x != 1, error.Bad); transition select(h.x) { 2: reject; 3: accept; }"),
			runs{"01": "Bad 8 h.x=1", "02": "reject 8 h.x=2", "03": "accept 8 h.x=3", "04": "NoMatch 8 h.x=4"}},
		"varbit": {parser("out V h", "p.extract(h, (bit<32>)p.lookahead<bit<4>>() * 7);"), runs{
			"0f": "accept 4 h.n=0 h.v=0", "1abc": "accept 11 h.n=1 h.v=55", "2abc": "PacketTooShort 0", "f0": "PacketTooShort 0",
			"affffffffffffffffffff0": "accept 74 h.n=a h.v=3fffffffffffffffff", "b000000000000000000000": "HeaderTooShort 0",
		}},
		"a length near 2^32 does not wrap": {parser("out V h", "p.extract(h, 0xfffffffc);"), runs{"00": "PacketTooShort 0"}},
		"a field after a varbit": {"header M { varbit<16> v; bit<4> t; }" + parser("out M h", "p.extract(h, 12);"),
			runs{"abcd": "accept 16 h.v=abc h.t=d"}},
		"fields that share a word": {"header M { bit<3> a; bit<50> b; bit<11> c; bit<1> d; }" +
			parser("out M h", "p.advance(7); p.extract(h); h.b[49:46] = 0; h.c = h.c + 1;"),
			runs{"ffffffffffffffffff": "accept 72 h.a=7 h.b=3fffffffffff h.c=0 h.d=1", "000000000000000000": "accept 72 h.a=0 h.b=0 h.c=1 h.d=0"}},
		"one field of a word is set": {"header M { bit<4> a; bit<4> b; bit<4> c; }" + parser("out M h", "h.setValid(); h.b = 9;"),
			runs{"": "accept 0 h.a=0? h.b=9 h.c=0?"}},
		"wide halves change places": {parser("out bit<128> o", "o = 64w1 ++ 64w2; o = o[63:0] ++ o[127:64];"),
			runs{"": "accept 0 o=20000000000000001"}},
		"several keys": {parser("out B h", "p.extract(h); transition select(h.x[7:4], h.x[3:0]) { (1, 2): accept; (_, 0xb &&& 3): reject; (2, _): accept; }"),
			runs{"12": "accept 8 h.x=12", "27": "reject 8 h.x=27", "21": "accept 8 h.x=21", "11": "NoMatch 8 h.x=11"}},
		"lookahead": {parser("out bit<72> o", "p.advance(4); o = p.lookahead<bit<72>>();"),
			runs{"0123456789abcdef0123": "accept 4 o=123456789abcdef012", "0123456789abcdef01": "PacketTooShort 4 o=0?"}},
		"length": {parser("out bit<32> o", "o = p.length();"), runs{"000000": "accept 0 o=3"}},
		"next and last": {parser("out B[2] s", "p.extract(s.next); transition select(s.last.x) { 1: start; _: accept; }"),
			runs{"0102": "accept 16 s[0].x=1 s[1].x=2", "010102": "StackOutOfBounds 16 s[0].x=1 s[1].x=1"}},
		"run-time index": {parser("out B[2] s", "p.extract(s[p.lookahead<bit<8>>()]);"),
			runs{"01": "accept 8 s[1].x=1", "02": "StackOutOfBounds 0"}},
		"push and pop": {parser("out B[3] s", "p.extract(s.next); s.push_front(2); s[0] = {7}; s.pop_front(1); p.extract(s.next);"),
			runs{"0102": "accept 16 s[1].x=1 s[2].x=2"}},
		"union": {parser("out U u", "p.extract(u.a); p.extract(u.b);"), runs{"0102": "accept 16 u.b.x=2", "01": "PacketTooShort 8 u.a.x=1"}},
		"slices across words": {parser("out bit<136> o", "o = 0; o[67:60] = 0xab; o[135:68] = 0x123456789abcdef01; o[7:0] = o[71:64];"),
			runs{"": "accept 0 o=123456789abcdef01ab00000000000001a"}},
		"copying a slice in and out": {"void f(inout bit<8> a) { a[3:0] = 5; }" + parser("out bit<72> o", "o[67:64] = 9; f(o[67:60]);"),
			runs{"": "accept 0 o=95000000000000000?"}},
		"masks and ranges": {parser("out B h", "p.extract(h); transition select(h.x, (int<8>)h.x) { (0x1f &&& 0xf0, _): accept; (_, -2..2): reject; (9..8, _): accept; }"),
			runs{"13": "accept 8 h.x=13", "fe": "reject 8 h.x=fe", "02": "reject 8 h.x=2", "fd": "NoMatch 8 h.x=fd", "08": "NoMatch 8 h.x=8"}},
		"wide keys": {parser("out bool o", "o = true; transition select(p.lookahead<int<8>>() ++ 64w1) { 0x050000000000000001: accept; -72s0x010000000000000000..1: reject; 0x1f0000000000000000 &&& 0x700000000000000000: accept; }"),
			runs{"05": "accept 0 o=1", "ff": "reject 0 o=1", "00": "reject 0 o=1", "01": "NoMatch 0 o=1", "12": "accept 0 o=1"}},
		"short circuit": {parser("out bool o", "o = p.length() > 0 && p.lookahead<bit<8>>() == 1;"), runs{"": "accept 0 o=0", "01": "accept 0 o=1"}},
		"if and enums": {"enum E { a, b }" + parser("out E e, out error r", "r = error.Bad; if (p.length() == 0) { e = E.a; } else { e = E.b; }"),
			runs{"": "accept 0 e=a r=Bad", "00": "accept 0 e=b r=Bad"}},
		"sub-parser": {"parser S(packet_in p, out B h) { state start { p.extract(h); transition accept; } }" +
			"parser T(packet_in p, out B a, out B b); package K(T t);" + parser("out B a, out B b", "S.apply(p, a); S.apply(p, b);") + "K(P()) main;",
			runs{"0102": "accept 16 a.x=1 b.x=2"}},
		"inout starts at zero": {"struct M { bit<8> n; B h; }" + parser("inout M m", "m.n = m.n + 1;"), runs{"": "accept 0 m.n=1", "00": "accept 0 m.n=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := must(interp.New(compile(t, c.source), interp.Options{}))(t)
			for packet, want := range c.runs {
				if got := summary(t, m, packet); got != want {
					t.Errorf("%q: got %s, want %s", packet, got, want)
				}
			}
		})
	}
}

// In TestUnspecified every arbitrary value is 0xee, and the packet is 0x12.
func TestUnspecified(t *testing.T) {
	arbitrary := big.NewInt(0xee)
	for body, want := range map[string][3]string{
		"":                                       {"o=0?", "o=0?", "o=0"},
		"o = h.x;":                               {"o=ee", "o=ee", "o=0"},
		"o[3:0] = 1;":                            {"o=1?", "o=1?", "o=1"},
		"o[3:0] = 1; o = o;":                     {"o=e1", "o=e1", "o=1"},
		"h.x = 5; o = h.x;":                      {"o=ee", "h.x=5 o=5", "o=5"},
		"o = 0; h.x = 5; h.setValid();":          {"h.x=0? o=0", "h.x=5 o=0", "h.x=5 o=0"},
		"o = 0; p.extract(h); h.setValid();":     {"h.x=12 o=0", "h.x=12 o=0", "h.x=12 o=0"},
		"p.extract(h); h.setInvalid(); o = 0;":   {"o=0", "o=0", "o=0"},
		"p.extract(h); h.setInvalid(); o = h.x;": {"o=ee", "o=12", "o=12"},
		"B l; l.setValid(); h = l; o = h.x;":     {"h.x=0? o=ee", "h.x=0? o=ee", "h.x=0 o=0"},
		"B l; l.setValid(); h = l; o = 0;":       {"h.x=0? o=0", "h.x=0? o=0", "h.x=0 o=0"},
		"p.extract(h); B l; h = l; o = 0;":       {"o=0", "o=0", "o=0"},
	} {
		program := compile(t, parser("out B h, out bit<8> o", body))
		for i, mode := range []interp.Mode{interp.Any, interp.Stale, interp.Zero} {
			m := must(interp.New(program, interp.Options{
				Unspecified: mode,
				Read:        func(diag.Pos, int) *big.Int { return arbitrary },
				Start:       func(string, int) *big.Int { return arbitrary },
			}))(t)
			if got := strings.SplitN(summary(t, m, "12"), " ", 3)[2]; got != want[i] {
				t.Errorf("%s in mode %d: got %s, want %s", body, mode, got, want[i])
			}
		}
	}
}

func TestLocalAtEachEntry(t *testing.T) {
	program := compile(t, parser("out bit<8> o", "bit<8> l; o = l; l = 7; p.advance(8); transition start;"))
	for mode, want := range map[interp.Mode]string{interp.Any: "0", interp.Stale: "7", interp.Zero: "0"} {
		if got := summary(t, must(interp.New(program, interp.Options{Unspecified: mode}))(t), "00"); got != "PacketTooShort 8 o="+want {
			t.Errorf("mode %d: %s", mode, got)
		}
	}
}

func TestEachReadIsFresh(t *testing.T) {
	program := compile(t, parser("out bit<72> o", "bit<72> l; l[3:0] = 0; o = l\n - l;"))
	supply := []int64{0x5f, 0x21}
	m := must(interp.New(program, interp.Options{Read: func(pos diag.Pos, width int) *big.Int {
		if width != 72 {
			t.Errorf("read of %d bits", width)
		}
		return big.NewInt(supply[pos.Line-3])
	}}))(t)
	result := must(m.Run(nil))(t)
	if result.Uint64(0) != 0x30 || len(result.UnspecifiedReads) != 2 {
		t.Errorf("got %#x after reads at %v", result.Uint64(0), result.UnspecifiedReads)
	}
}

func TestSettings(t *testing.T) {
	program := compile(t, `parser P(packet_in p, in bit<8> port, out bit<8> o) {
		value_set<tuple<bit<8>, bit<72>>>(4) set;
		state start { o = port; transition select(p.lookahead<bit<8>>(), (bit<72>)port) { set: accept; } } }`)
	if got := summary(t, must(interp.New(program, interp.Options{}))(t), "01"); got != "NoMatch 0 o=0" {
		t.Errorf("by default: %s", got)
	}
	settings := must(types.ParseSettings([]string{"port=9", "set=(1,8),(2,9)"}, program))(t)
	m := must(interp.New(program, interp.Options{Settings: settings}))(t)
	for packet, want := range map[string]string{"01": "NoMatch 0 o=9", "02": "accept 0 o=9"} {
		if got := summary(t, m, packet); got != want {
			t.Errorf("%s: got %s, want %s", packet, got, want)
		}
	}
}

func TestLoops(t *testing.T) {
	run := func(step string) (*interp.Result, error) {
		return must(interp.New(compile(t, `parser P(packet_in p, inout bit<32> n) {
			state start { transition a; }
			state a { n = n + `+step+`; p.advance(0); transition b; }
			state b { transition select(n) { 0x10000: accept; _: a; } } }`), interp.Options{}))(t).Run(nil)
	}
	if result, err := run("1"); err != nil || !result.Accepted {
		t.Errorf("a loop that ends: %v", err)
	}
	_, err := run("0")
	if _, ok := errors.AsType[*diag.Error](err); !ok || !strings.HasSuffix(err.Error(), "through a, b") {
		t.Errorf("an endless loop: %v", err)
	}
	_, err = run("3")
	if _, ok := errors.AsType[*diag.LimitError](err); !ok || !strings.HasSuffix(err.Error(), "through a, b") {
		t.Errorf("a very long loop: %v", err)
	}
}

func TestLoopsThatMayNotConsumeAreWatched(t *testing.T) {
	for _, body := range []string{"", "p.extract(e, 0);", "if (p.length() > 9) { p.extract(h); }"} {
		program := compile(t, "header E { varbit<8> v; }"+parser("out B h, out E e", body+"transition start;"))
		_, err := must(interp.New(program, interp.Options{}))(t).Run(nil)
		if err == nil || !strings.Contains(err.Error(), "loops for ever") {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestUnknownExternIsAnErrorOnlyWhenReached(t *testing.T) {
	m := must(interp.New(compile(t, "extern void f();"+parser("out B h", "p.extract(h); if (h.x == 1) { f(); }")), interp.Options{}))(t)
	_, err := m.Run([]byte{1})
	if _, ok := errors.AsType[*diag.LimitError](err); !ok {
		t.Errorf("got %v", err)
	}
	if got := summary(t, m, "02"); got != "accept 8 h.x=2" {
		t.Error(got)
	}
}

func TestResult(t *testing.T) {
	program := compile(t, `parser P(packet_in p, out V h, out bit<72> o) {
		state start { p.advance(8); transition two; }
		state two { p.extract(h, (bit<32>)p.lookahead<bit<4>>()); o[67:60] = 0xab; transition accept; } }`)
	m := must(interp.New(program, interp.Options{Trace: true}))(t)
	h, v, o := m.HeaderIndex("h"), m.OutputIndex("h.v"), m.OutputIndex("o")
	for packet, want := range map[string]string{
		"\x00\x3f": "true 12 3 true 0ab000000000000000 ff000000000000000",
		"\x00\x0f": "true 0 0 true 0ab000000000000000 ff000000000000000",
		"\x00":     "false 0 0 false 000000000000000000 0",
	} {
		r := must(m.Run([]byte(packet)))(t)
		offset, length := r.Varbit(v)
		if got := fmt.Sprintf("%v %d %d %v %x %x", r.Valid(h), offset, length, r.IsSet(v), r.AppendBytes(nil, o), r.SetMask(o)); got != want {
			t.Errorf("%x: got %s, want %s", packet, got, want)
		}
		if len(r.Path) != 2 || r.Path[1].State != "two" || r.Path[1].Offset != 8 || r.Path[1].Pos.Line != 5 || r.Pos.Line != 5 {
			t.Errorf("%x: path %v, ending at %v", packet, r.Path, r.Pos)
		}
	}
	m = must(interp.New(program, interp.Options{}))(t)
	for packet, want := range map[string]string{
		"\x00": `{"packet":"00","verdict":"reject","error":"PacketTooShort"}`,
		"\x00\x3f": `{"packet":"003f","verdict":"accept","error":null,"consumed_bits":15,"valid":["h"],` +
			`"fields":{"h.n":"0x3","h.v":"0x7","o":"0xab000000000000000"},"unset":["o"]}`,
	} {
		if got := must(json.Marshal(must(m.Run([]byte(packet)))(t)))(t); string(got) != want {
			t.Errorf("got %s", got)
		}
	}
}
