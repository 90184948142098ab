package rtl_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/hw/rtl/build"
	"github.com/parsegate/parsegate/internal/testenv"
)

func built(t *testing.T, spec *check.Parser, width int, export ...string) *build.Result {
	result, err := build.Verilog(t.Context(), spec, build.Options{Width: width, Export: export})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func lint(t *testing.T, verilog []byte) {
	path := filepath.Join(t.TempDir(), "parser.v")
	if err := os.WriteFile(path, verilog, 0o600); err != nil {
		t.Fatal(err)
	}
	verilator := testenv.NeedTool(t, "verilator")
	if said, err := exec.CommandContext(t.Context(), verilator, "--lint-only", "-Wall", path).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, said)
	}
}

func agreesInIcarus(t *testing.T, spec *check.Parser, result *build.Result, capture string) {
	design, traffic := result.Statement.Input(claim.Right).Design(), testenv.Testdata(t, "baselines", "traffic", capture)
	replay, err := bench.ReplayDesign(t.Context(), spec.Program(), design, traffic, bench.ReplayOptions{})
	if err != nil || replay.Mismatches > 0 || replay.Accepted == 0 {
		t.Errorf("%+v, %v", replay, err)
	}
}

func TestBaselinesBuild(t *testing.T) {
	needTools(t)
	for name, width := range map[string]int{"filter": 1024, "flowkey": 64, "tunnel": 256} {
		t.Run(name, func(t *testing.T) {
			spec, err := check.Load(testenv.BaselineSpec(t, name), claim.LoadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			export := map[string][]string{"tunnel": {"key"}}[name]
			result := built(t, spec, width, export...)
			expect(t, result.Result, cert.Holds)
			lint(t, result.Verilog)
			if name == "flowkey" {
				agreesInIcarus(t, spec, result, "flowkey-varied.pcap")
			}
		})
	}
}

func specOf(t *testing.T, states string) *check.Parser {
	return load(t, "spec.p4", `#include <core.p4>
header byte_t { bit<8> v; }
header odd_t { bit<3> a; bit<9> b; }
header far_t { bit<160> skipped; bit<8> v; }
header list_t { varbit<120> data; }
enum kind_t { NONE, SOME, MANY }
struct out_t { bit<8> x; int<8> y; kind_t kind; bool valid; }
parser wire(packet_in p, out byte_t[3] s, out odd_t odd, out list_t list, out out_t o) {
    byte_t b;
    far_t far;
    bool seen = false;
    bit<32> left = 0;
    state start { o = {0, 0, kind_t.NONE, false}; p.advance(13 * 8); p.extract(b); transition body; }
`+states+"}", rtl.Options{})
}

const farLookahead = `state body { p.advance((bit<32>)b.v[2:0] * 8); transition peek; }
	state peek { left = (bit<32>)p.lookahead<far_t>().v[1:0]; p.advance(left * 8); transition take; }
	state take { p.extract(s.next); p.advance((bit<32>)s.last.v[1:0] * 8); p.extract(s.next); transition accept; }`

// These have words of 1, 4, 8 and 16 bytes. Icarus then runs each, which shares nothing with the proof.
func TestWidthsThatAreNoPowerOfTwo(t *testing.T) {
	needTools(t)
	udp := load(t, "udp.p4", baseline(t, "udp.p4"), rtl.Options{})
	for width, spec := range map[int]*check.Parser{72: specOf(t, farLookahead), 96: specOf(t, farLookahead), 320: udp, 384: udp} {
		t.Run(fmt.Sprint(width), func(t *testing.T) {
			result := built(t, spec, width)
			expect(t, result.Result, cert.Holds)
			lint(t, result.Verilog)
			agreesInIcarus(t, spec, result, "filter-varied.pcap")
		})
	}
	verilog := string(built(t, udp, 96, "key").Verilog)
	expect(t, compare(t, udp, load(t, "udp.v", verilog, rtl.Options{}), claim.ClaimOptions{}), cert.Holds)
	wrong := edited(t, verilog, "if (rst || ends) phase", "if (rst) phase")
	expect(t, compare(t, udp, load(t, "udp.v", wrong, rtl.Options{}), claim.ClaimOptions{}), cert.Fails)
}

func TestKindsOfSpec(t *testing.T) {
	needTools(t)
	for name, states := range map[string]string{
		"nothing more":  `state body { transition accept; }`,
		"never accepts": `state body { transition reject; }`,
		"odd bits": `state body { p.extract(odd); transition select(odd.a) { 1: more; default: accept; } }
			state more { p.extract(s.next); o.kind = kind_t.MANY; transition accept; }`,
		"a lookahead over several beats": farLookahead,
		"a varbit":                       `state body { p.extract(list, (bit<32>)b.v[4:0] * 8); p.extract(s.next); transition accept; }`,
		"a stack":                        `state body { p.extract(s.next); transition select(s.last.v) { 0: accept; default: body; } }`,
		"a wide counter": `state body { left = (bit<32>)b.v[2:0]; transition next; }
			state next { transition select(left) { 0: accept; default: item; } }
			state item { p.extract(b); verify(b.v != 0 && (bit<32>)b.v <= left, error.NoMatch);
				left = left - (bit<32>)b.v; o.x = o.x + b.v; transition next; }`,
		"a difference after a cut": `state body { p.extract(s.next); verify(s[0].v != 0, error.NoMatch);
				transition select(b.v) { 1: one; default: skip; } }
			state one { o.x = s[0].v + 1; transition select(s[0].v) { 7: seven; default: skip; } }
			state seven { o.valid = true; transition skip; }
			state skip { p.advance((bit<32>)s[0].v * 32 - 32); p.extract(s.next); transition accept; }`,
		"a checksum behind a branch": `state body { transition select(b.v) { 1: sum; default: accept; } }
			state sum { p.extract(far); bit<16> all = far.skipped[15:0] + far.skipped[31:16] + far.skipped[47:32] +
				far.skipped[63:48] + far.skipped[79:64] + far.skipped[95:80] + far.skipped[111:96] +
				far.skipped[127:112] + far.skipped[143:128] + far.skipped[159:144];
				verify(all == 0xffff, error.NoMatch); transition accept; }`,
		"a loop in a loop": `state body { left = 0; transition test; }
			state test { transition select(left) { 0: group; default: item; } }
			state group { verify(o.x < 3, error.NoMatch); o.x = o.x + 1; p.extract(b); left = (bit<32>)b.v[1:0];
				transition select(b.v) { 0xff: accept; default: test; } }
			state item { p.advance(8); left = left - 1; transition test; }`,
		"a hash behind a join": `state body { transition select(b.v) { 1: long; default: short; } }
			state long { p.extract(far); left = far.skipped[31:0] + far.skipped[63:32]; transition hash; }
			state short { left = p.lookahead<bit<32>>(); transition hash; }
			state hash { left = (left ^ (left >> 13)) * 0x85ebca6b; o.x = left[31:24]; transition accept; }`,
		"rising kinds": `state body { p.extract(b); verify(b.v[2:0] > o.x[2:0], error.NoMatch); o.x = b.v & 7;
			transition select(b.v[7:7]) { 1: accept; default: body; } }`,
		"each kind once": `state body { p.extract(b); transition select(b.v) { 1: one; 2: two; default: accept; } }
			state one { verify(!o.valid, error.NoMatch); o.valid = true; transition body; }
			state two { verify(!seen, error.NoMatch); seen = true; transition body; }`,
		"arithmetic": `state body { p.extract(s.next); o.x = (bit<8>)(b.v[3:0] * s[0].v[3:0]) ^ (b.v << s[0].v[2:0]) ^ (b.v |-| 7);
			o.y = (int<8>)b.v >> s[0].v[1:0]; o.valid = o.y < (int<8>)s[0].v; transition accept; }`,
	} {
		t.Run(name, func(t *testing.T) {
			result := built(t, specOf(t, states), 64)
			expect(t, result.Result, cert.Holds)
			lint(t, result.Verilog)
		})
	}
	for want, states := range map[string]string{
		"has no bound":        `state body { p.extract(b); transition select(b.v) { 0: accept; default: body; } }`,
		"the packet's length": `state body { o.x = p.length()[7:0]; transition accept; }`,
	} {
		if result := built(t, specOf(t, states), 64); result.Verilog != nil || !strings.Contains(result.Reason, want) {
			t.Errorf("%s: %v: %s", want, result.Outcome, result.Reason)
		}
	}
	open := built(t, specOf(t, `state body { o.x = odd.b[7:0]; transition accept; }`), 64)
	expect(t, open.Result, cert.Fails)
	if open.Verilog != nil {
		t.Error("a spec that leaves its result open gave Verilog")
	}
}

// The netlist has lost the comments from which the argument comes, so it is proven as anyone's design is.
func TestProvenAgainAfterSynthesis(t *testing.T) {
	needTools(t)
	spec := load(t, "udp.p4", baseline(t, "udp.p4"), rtl.Options{})
	verilog := string(built(t, spec, 64, "key").Verilog)
	netlist := yosys(t, verilog, "synth -flatten -auto-top; dffunmap; write_btor out")
	expect(t, compare(t, spec, load(t, "udp.btor", netlist, rtl.Options{}), claim.ClaimOptions{}), cert.Holds)
}

func TestSizeAgainstTheBaseline(t *testing.T) {
	needTools(t)
	luts := func(verilog string) (count int) {
		found := regexp.MustCompile(`LUT4 +(\d+)|(\d+) +LUT4`).FindStringSubmatch(yosys(t, verilog, "synth_ecp5; tee -o out stat"))
		_, _ = fmt.Sscan(found[1]+found[2], &count)
		return count
	}
	ours := luts(string(built(t, load(t, "udp.p4", baseline(t, "udp.p4"), rtl.Options{}), 64, "key").Verilog))
	if theirs := luts(baseline(t, "udp.v")); ours == 0 || 2*ours > 3*theirs {
		t.Errorf("%d LUTs, and %d by hand", ours, theirs)
	}
}

// A changed file still says that it was generated. Its argument must then be refused, unless it is right after all.
func TestChangedPipelinesAreFound(t *testing.T) {
	needTools(t)
	spec := load(t, "udp.p4", baseline(t, "udp.p4"), rtl.Options{})
	good := built(t, spec, 128, "key")
	verilog := string(good.Verilog)
	expect(t, compare(t, spec, load(t, "udp.v", verilog, rtl.Options{}), claim.ClaimOptions{}), cert.Holds)
	sites := regexp.MustCompile(`(?m)^ +if \(t\d+_valid && |^ +s\d\w+ <= |^ +t\d_ends <= `).FindAllStringIndex(verilog, -1)
	random := rand.New(rand.NewPCG(1, 2))
	for _, index := range random.Perm(len(sites))[:10] {
		at := sites[index][1]
		change := "1'b1 ^ "
		if strings.HasSuffix(verilog[:at], "&& ") {
			change = "!s_axis_tlast && "
		}
		result := compare(t, spec, load(t, "udp.v", verilog[:at]+change+verilog[at:], rtl.Options{}), claim.ClaimOptions{})
		if result.Outcome != cert.Fails {
			t.Errorf("%s after %q: %v: %s", change, verilog[sites[index][0]:at], result.Outcome, result.Reason)
		}
		refuseFor(t, good.Certificate, result.Statement)
	}
}

func TestClock(t *testing.T) {
	for _, c := range []struct {
		gigabits  float64
		width     int
		megahertz float64
	}{{10, 64, 156.25}, {100, 512, 280.9}, {100, 1024, 163.4}} {
		if got := build.Clock(c.gigabits, c.width); math.Abs(got-c.megahertz) > 0.01 {
			t.Errorf("%v: %v", c, got)
		}
	}
}
