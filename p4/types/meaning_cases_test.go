package types

// MeaningCase is a program in the form of InState, and what the specification says it makes of a packet.
type MeaningCase struct {
	Name, Declarations, Locals, Body, Packet string
	// Want lists path=hex (? if unset), +path for a valid header, -path for an invalid one, and !Error for a reject.
	Want string
}

const (
	bump  = "bit<8> bump(inout bit<8> x) { x = x + 1; return x; }"
	inner = "parser Q(packet_in p, out B b) { state start { p.extract(b); transition select(b.x) { 9: reject; _: accept; } } }"
	psa   = "#include <psa.p4>"
	tna   = "#include <tna.p4>"
)

// MeaningCases is exported for package types_test, which can import the interpreter.
var MeaningCases = []MeaningCase{
	{"operands are evaluated left to right", bump, "", "m.a = 1; m.b = m.a + bump(m.a) + m.a;", "", "m.a=2 m.b=5"},
	{"compound assignment reads first", bump, "", "m.a = 1; m.a += bump(m.a);", "", "m.a=3"},
	{"an inout argument is saved before later ones", bump + "void f(inout bit<8> x, in bit<8> y) { x = x * 16 + y; }", "",
		"m.a = 1; f(m.a, bump(m.a));", "", "m.a=12"},
	{"the target's index is fixed first", bump, "", "hdr.s[0].setValid(); hdr.s[1].setValid(); hdr.s[m.a].x = bump(m.a);", "",
		"hdr.s[0].x=1 hdr.s[1].x=?"},
	{"copy-out goes left to right", "void f(out bit<8> x, out bit<8> y) { y = 2; x = 1; }", "", "f(m.a, m.a);", "", "m.a=2"},
	{"named arguments are copied out as written", "void f(out bit<8> x, out bit<8> y) { x = 1; y = 2; }", "", "f(y = m.a, x = m.a);", "", "m.a=1"},
	{"chains of ?:", "", "", "m.a = m.b == 0 ? 8w1 : m.f ? 8w2 : 8w3; m.f = m.b == 0 ? true : (m.f ? false : false);", "", "m.a=1 m.f=1"},
	{"a run-time int stays one", "", "", "m.a = 7; m.b = (bit<8>)(int)((int)m.a + 1);", "", "m.b=8"},
	{"an in argument is a copy", "void f(inout bit<8> x, in bit<8> y) { x = 5; x = x + y; }", "", "m.a = 1; f(m.a, m.a);", "", "m.a=6"},
	{"an out argument starts invalid", "void f(out H h) {}", "", "hdr.h = {1, 2}; f(hdr.h);", "", "-hdr.h"},
	{"a slice as an argument", "void f(inout bit<4> x) { x = ~x; }", "", "f(m.a[7:4]);", "", "m.a=f0"},
	{"short circuits skip effects", bump, "", "m.f = m.a == 1 && bump(m.b) == 1 || m.a == 0 || bump(m.b) == 1;", "", "m.f=1 m.b=0"},
	{"short circuits skip failures", "", "", "m.f = m.a == 1 && pkt.lookahead<bit<8>>() == 0; m.b = m.f ? hdr.s.last.x : 8w7;", "", "m.b=7"},
	{"early return", "bit<8> f(in bit<8> x, out bit<8> y) { y = 1; if (x == 0) { return 10; } y = 2; return 20; }", "",
		"m.c = f(0, m.a) + f(1, m.b);", "", "m.a=1 m.b=2 m.c=1e"},
	{"generics, defaults and named arguments", "T pick<T>(in T a, in T b, in bool first = true) { return first ? a : b; }", "",
		"m.a = pick(b = 8w2, a = 1); hdr.h = pick<H>({1, 2}, {3, 4}, false);", "", "m.a=1 hdr.h.first=3"},
	{"switch", "bit<8> f(in bit<8> x) { switch (x) { 1: 2: { return 5; } 3: { return 6; } default: { return 7; } } }", "",
		"m.a = f(1); m.b = f(3); m.c = f(4);", "", "m.a=5 m.b=6 m.c=7"},
	{"for", `bit<8> ones(in bit<8> x) { bit<8> n = 0; for (bit<8> i = 0; i < 8; i += 1) { n += x >> i & 1; } return n; }
		bit<8> f() { bit<8> n = 0; for (bit<8> i in 1..9) { if (i == 2) { continue; } if (i == 5) { break; } n += i; } return n; }`, "",
		"m.a = ones(0xb1); m.b = f();", "", "m.a=4 m.b=8"},
	{"a literal reads before it writes", "", "", "hdr.h = {1, 2}; hdr.h = {hdr.h.second, hdr.h.first};", "", "hdr.h.first=2 hdr.h.second=1"},
	{"defaults", "", "", "hdr.h = {second = 5, ...}; hdr.g = {1, 1}; hdr.g = ...; hdr.s = {{1}, {#}, ...}; hdr.v = {...};", "",
		"hdr.h.first=0 hdr.h.second=5 -hdr.g +hdr.s[0] -hdr.s[1] +hdr.v"},
	{"invalid headers are equal", "", "", "m.f = hdr.h == hdr.g; hdr.h = {1, 2}; m.a = (bit<8>)(bit)(hdr.h != hdr.g); m.b = (bit<8>)(bit)(hdr.h == {1, 2});",
		"", "m.f=1 m.a=1 m.b=1"},
	{"a union has one valid member", "", "", "pkt.extract(hdr.u.h); pkt.extract(hdr.u.b); m.f = hdr.u.isValid();", "010203", "-hdr.u.h hdr.u.b.x=3 m.f=1"},
	{"an invalid member empties a union", "", "", "hdr.u.b = {1}; hdr.u.h = hdr.h;", "", "-hdr.u.b -hdr.u.h"},
	{"a stack of unions", "", "", "pkt.extract(hdr.us.next.b); pkt.extract(hdr.us.next.h); m.wide = hdr.us.lastIndex;", "010203",
		"hdr.us[0].b.x=1 hdr.us[1].h.second=3 m.wide=1"},
	{"push_front", "", "", "pkt.extract(hdr.s.next); hdr.s.push_front(1); pkt.extract(hdr.s.next);", "0102", "-hdr.s[0] hdr.s[1].x=1 hdr.s[2].x=2"},
	{"pop_front", "", "", "pkt.extract(hdr.s.next); pkt.extract(hdr.s.next); hdr.s.pop_front(1); m.a = hdr.s.last.x;", "0102", "m.a=2 -hdr.s[1]"},
	{"a full stack comes before a short packet", "", "", "hdr.s.push_front(7); pkt.extract(hdr.s.next);", "", "!StackOutOfBounds"},
	{"a negative index", "", "", "m.s = -1; pkt.extract(hdr.s[m.s]);", "01", "!StackOutOfBounds"},
	{"a write out of range is lost", "", "", "m.a = 3; hdr.s[m.a] = {1}; hdr.s[m.a - 1] = {2};", "", "-hdr.s[0] hdr.s[2].x=2"},
	{"a counter out of range, in a round that does not index", "", "",
		"for (bit<8> i in 0..4) { if (i < 2) { pkt.extract(hdr.s[i + 1]); } }", "0102", "-hdr.s[0] hdr.s[2].x=2"},
	{"a counter out of range in extract", "", "", "for (int<8> i in -1..1) { pkt.extract(hdr.s[i]); }", "01", "!StackOutOfBounds"},
	{"a counter out of range in a write", "void set(out B b, out bit<8> x) { b = {7}; x = b.x; }", "",
		"for (bit<8> i = 2; i < 5; i += 1) { hdr.s[i] = {i}; } for (bit<8> i in 3..3) { set(hdr.s[i], m.a); }", "",
		"-hdr.s[0] -hdr.s[1] hdr.s[2].x=2 m.a=7"},
	{"lookahead of an aggregate", "struct L { bool b; int<7> n; B[2] s; }", "",
		"L l = pkt.lookahead<L>(); m.f = l.b; m.s = (int<8>)l.n; m.a = l.s[1].x; pkt.extract<B>(_); pkt.extract(hdr.h);", "ff0102",
		"m.f=1 m.s=ff m.a=2 hdr.h.first=1"},
	{"a run-time error", "", "", "m.e = error.HeaderTooShort; verify(m.f, m.e);", "", "!HeaderTooShort"},
	{"zero width", "header Z { bit<0> none; bit<8> x; }", "Z z;", "pkt.extract(z); z.none = 0; m.a = z.none ++ z.x + (bit<8>)z.none;", "07", "m.a=7"},
	{"run-time int", "", "", "m.a = 200; m.wide = (bit<32>)((int)m.a * 300 - 1); m.f = -(int)m.a < -199;", "", "m.wide=ea5f m.f=1"},
	{"sizes", "", "", "m.a = U.maxSizeInBytes(); m.b = hdr.s.last.minSizeInBits(); m.c = V.minSizeInBits() + V.maxSizeInBits();", "", "m.a=2 m.b=8 m.c=10"},
	{"enums and distinct types", "enum bit<8> E { a = 5, b = a + 1 } type bit<8> T; const tuple<T, E> k = {(T)3, E.b};", "",
		"m.a = k[1] + 1; m.b = (bit<8>)k[0]; m.f = (E)m.a != E.a;", "", "m.a=7 m.b=3 m.f=1"},
	{"division by a power of two", "", "", "m.a = 29; m.b = m.a / 8; m.c = m.a % 8;", "", "m.b=3 m.c=5"},
	{"a sub-parser under if", inner, "Q() q;", "if (m.a == 0) { q.apply(pkt, hdr.s[0]); m.a = 1; } else { m.a = 2; } Q.apply(pkt, hdr.u.b); m.b = 3;",
		"0405", "hdr.s[0].x=4 hdr.u.b.x=5 m.a=1 m.b=3"},
	{"a sub-parser's reject ends the parse", inner, "", "Q.apply(pkt, hdr.s[0]); m.a = 1;", "09", "! m.a=0"},
	{"a sub-parser's locals start anew", "parser Q(out bit<8> r)(bit<8> k) { bit<8> n = k; state start { n = n + 1; r = n; transition accept; } }",
		"Q(4) q;", "q.apply(m.a); q.apply(m.b);", "", "m.a=5 m.b=5"},
	{"a generic sub-parser, and one as an argument", `parser Any<T>(packet_in p, out T t);
		parser One<T>(packet_in p, out T t) { state start { p.extract(t); transition accept; } }
		parser Two(packet_in p, out H a, out H b)(Any<H> one) { state start { one.apply(p, a); one.apply(p, b); transition accept; } }`,
		"Two(One<H>()) two; One() one;", "two.apply(pkt, hdr.h, hdr.g); one.apply(pkt, hdr.s[0]);", "0102030405", "hdr.g.second=4 hdr.s[0].x=5"},
	{"select on tuples and signed ranges", `enum bit<8> E { a = 1 }
		parser Q(in int<8> s, in tuple<E, bool> t, out bit<8> r) {
			state start { transition select(s, t) { (0..5, _): reject; (-3..2, {1, false}): reject; (-3..2, {E.a, true}): hit; } }
			state hit { r = 1; transition accept; } }`, "", "Q.apply(-2, {E.a, true}, m.a);", "", "m.a=1"},
	// RFC 1071 sums 0001 f203 f4f5 f6f7 to ddf2.
	{"internet checksum", psa, "InternetChecksum() ck;",
		"pkt.extract(hdr.h); ck.add({hdr.h, 4w0xf, 28w0x203f4f5}); ck.add(32w0xf6f71234); ck.subtract(16w0x1234); m.wide = ck.get_state() ++ ck.get();",
		"0001", "m.wide=ddf2220d"},
	{"checksum over a varbit", psa + "\nheader Opts { bit<16> a; varbit<64> v; bit<16> b; }", "InternetChecksum() ck; Opts x; Opts y;",
		"pkt.extract(x, 32); y = x; ck.add(y); m.wide[31:16] = ck.get_state(); ck.subtract(x.v); m.wide[15:0] = ck.get_state();",
		"0001f203f4f5f6f7", "m.wide=ddf2f6f8"},
	{"checksum over an empty varbit", psa + "\nheader Opts { varbit<64> v; }", "InternetChecksum() ck; Opts x;",
		"pkt.extract(x, 0); ck.subtract(x); m.wide = ck.get_state() ++ ck.get();", "ffff", "m.wide=ffff"},
	{"Tofino's checksum flags an error", tna, "Checksum() ck;", "ck.add({16w0xddf2, 16w0x220d}); m.a[0:0] = (bit)ck.verify(); ck.add(16w1); m.f = ck.verify();",
		"", "m.a=0 m.f=1"},
	// 12 3456 78 are the words 1234 and 5678.
	{"Tofino's checksum goes on in the middle of a word", tna, "Checksum() ck;",
		"ck.add(8w0x12); ck.add(16w0x3456); ck.subtract_all_and_deposit(m.wide[31:16]); ck.add(8w0x78); " +
			"ck.subtract_all_and_deposit(m.wide[15:0]);", "", "m.wide=683468ac"},
	// The words are 1000, 0102, 0304 and 0500, and the complement of their sum is e6f9.
	{"a residual loses the headers that follow", tna, "Checksum() ck;",
		"pkt.extract(hdr.h); ck.subtract(hdr.h); ck.subtract_all_and_deposit(m.wide[15:0]); ck.add(16w7); " +
			"pkt.extract(hdr.s.next); pkt.extract(hdr.g); pkt.extract(hdr.u.h);", "10000102030405", "m.wide=e6f9"},
	{"a residual is left alone on other paths", tna, "Checksum() ck;",
		"pkt.extract(hdr.h); if (hdr.h.first == 1) { ck.subtract_all_and_deposit(m.wide[15:0]); } pkt.extract(hdr.g);",
		"00001234", "m.wide=0"},
	{"PNA 0.7 chooses by a bool", "#include <tc/pna.p4>", "", "m.a = SelectByDirection(false, 8w1, 8w2);", "", "m.a=2"},
	{"Tofino's counter and port metadata", tna, "ParserCounter() n;",
		"hdr.h = port_metadata_unpack<H>(pkt); n.set(hdr.h.first, 0xff, 4, 1, 1); n.decrement(4); m.f = n.is_zero(); pkt.extract(hdr.g);",
		"70000000000000000102", "m.f=1 hdr.g.first=1"},
}
