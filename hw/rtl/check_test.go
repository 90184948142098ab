package rtl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/testenv"
)

func needTools(t *testing.T) {
	testenv.NeedTool(t, "yosys")
	testenv.NeedTool(t, "iverilog")
}

func baseline(t *testing.T, name string) string {
	return string(testenv.ReadFile(t, testenv.Testdata(t, "baselines", "rtl", name)))
}

// edited replaces the first of each pair by the second.
func edited(t *testing.T, text string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(text, pairs[i]) {
			t.Fatalf("there is no %q to replace", pairs[i])
		}
		text = strings.Replace(text, pairs[i], pairs[i+1], 1)
	}
	return text
}

func load(t *testing.T, name, text string, options rtl.Options) *check.Parser {
	parser, err := check.LoadBytes(name, []byte(text), claim.LoadOptions{Design: options})
	if err != nil {
		t.Fatal(err)
	}
	return parser
}

func compare(t *testing.T, spec, design *check.Parser, options claim.ClaimOptions) *check.Result {
	result, err := check.Compare(t.Context(), spec, design, check.Options{ClaimOptions: options})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func expect(t *testing.T, result *check.Result, want cert.Outcome) {
	t.Helper()
	if result.Outcome != want {
		t.Fatalf("%v, want %v: %s %v %v", result.Outcome, want, result.Reason, result.Objections, result.Environments)
	}
}

func TestBaselineAndItsBugs(t *testing.T) {
	needTools(t)
	spec := load(t, "udp.p4", baseline(t, "udp.p4"), rtl.Options{})
	for _, bytes := range []string{"8", "64"} {
		options := rtl.Options{Parameters: []string{"BYTES=" + bytes}}
		good := compare(t, spec, load(t, "udp.v", baseline(t, "udp.v"), options), claim.ClaimOptions{})
		expect(t, good, cert.Holds)
		for name, bug := range map[string]struct {
			from, to string
			frames   int
		}{
			"tkeep":         {" && s_axis_tkeep[(udp + 8'd7) % BYTES]", "", 1},
			"idle clock":    {"if (s_axis_tvalid) begin", "if (s_axis_tvalid || beat == 1) begin", 1},
			"beat counter":  {"beat == BEATS ? beat : beat + 1", "beat + 1", 1},
			"earlier frame": {"{good, whole, vid} = {1'b1, 1'b0, 12'd0}", "{good, whole} = 2'b10", 2},
			"idle result":   {"<= s_axis_tvalid && s_axis_tlast", "<= s_axis_tlast", 0},
			"lost result":   {"<= s_axis_tvalid && s_axis_tlast", "<= s_axis_tvalid && s_axis_tlast && good", 1},
			"no reset":      {"if (rst) {beat, result_valid} <= 0", "if (rst) result_valid <= 0", 1},
			// Random traffic finds neither of these.
			"one address":     {"good && whole;", "good && whole && src != 32'h12345678;", 1},
			"earlier address": {"{1'b1, 1'b0, 12'd0}", "{!result_accepted || result_dst != 32'h0a000001, 1'b0, 12'd0}", 1},
		} {
			t.Run(name+"/"+bytes, func(t *testing.T) {
				wrong := load(t, "udp.v", edited(t, baseline(t, "udp.v"), bug.from, bug.to), options)
				result := compare(t, spec, wrong, claim.ClaimOptions{})
				expect(t, result, cert.Fails)
				if got := len(result.Stream.Frames); got < bug.frames || got > bug.frames+1 {
					t.Errorf("%d frames, want about %d", got, bug.frames)
				}
				if !strings.Contains(string(result.Stream.Waveform), " s_axis_tdata $end") {
					t.Error("the waveform lacks the bus")
				}
				refuseFor(t, good.Certificate, result.Statement)
			})
		}
	}
}

// refuseFor binds a certificate to a false statement, which the checker must then refuse on its merits.
func refuseFor(t *testing.T, certificate *cert.Certificate, statement *claim.Statement) {
	c, err := statement.Claim()
	if err != nil {
		t.Fatal(err)
	}
	forged := *certificate
	forged.Inputs, forged.Options = cert.Digests(c), c.Options
	_, err = cert.Verify(t.Context(), statement, &forged, cert.Embedded)
	if refusal, refused := errors.AsType[*cert.RefusedError](err); !refused || refusal.Unbound {
		t.Errorf("a certificate of the right design gave %v", err)
	}
}

const typeSpec = `#include <core.p4>
header link_t { bit<96> addresses; bit<16> kind; }
parser Link(packet_in packet, out bit<16> kind) {
    state start {
        link_t link;
        packet.extract(link);
        kind = link.kind;
        transition select(kind) { 0: reject; default: accept; }
    }
}`

// typeDesign is typeSpec at 128 bits.
const typeDesign = `module link (
    input clk, rst, input [127:0] s_axis_tdata, input [15:0] s_axis_tkeep, input s_axis_tvalid, s_axis_tlast,
    output result_valid, result_accepted, output [15:0] result_kind
);
    reg first, done;
    reg [15:0] kind;
    always @(posedge clk) begin
        done <= s_axis_tvalid && s_axis_tlast;
        if (s_axis_tvalid) first <= s_axis_tlast;
        if (s_axis_tvalid && first) kind <= {s_axis_tdata[103:96], s_axis_tdata[111:104]};
        if (rst) {first, done} <= 2'b10;
    end
    assign {result_valid, result_accepted, result_kind} = {done, kind != 0, kind};
endmodule`

const drive = "assign {result_valid, result_accepted, result_kind} = {done, kind != 0, kind};"

func TestKindsOfDesign(t *testing.T) {
	needTools(t)
	spec := load(t, "link.p4", typeSpec, rtl.Options{})
	for name, c := range map[string]struct {
		edits   []string
		options rtl.Options
		claim   claim.ClaimOptions
		want    cert.Outcome
	}{
		"plain": {want: cert.Holds},
		"other names": {
			edits:   []string{"clk, rst,", "aclk, aresetn,", "posedge clk", "posedge aclk", "(rst)", "(!aresetn)"},
			options: rtl.Options{Ports: []string{"clk=aclk", "rst=!aresetn"}}, want: cert.Holds,
		},
		"initial values": {
			edits:   []string{"clk, rst,", "clk,", "reg first, done;", "reg first = 1, done = 0;", "if (rst)", "if (0)"},
			options: rtl.Options{Ports: []string{"rst=none"}}, want: cert.Holds,
		},
		"no initial value": {
			edits:   []string{"clk, rst,", "clk,", "reg first, done;", "reg first, done = 0;", "if (rst)", "if (0)"},
			options: rtl.Options{Ports: []string{"rst=none"}}, want: cert.Fails,
		},
		"a reset must not rely on initial values": {
			edits: []string{"reg first,", "reg first = 1,", "{first, done} <= 2'b10", "done <= 0"}, want: cert.Fails,
		},
		"a shift register in one vector": {edits: []string{drive, `reg [50:0] line;
			always @(posedge clk) line <= rst ? 0 : {line[33:0], done, kind};
			assign {result_valid, result_kind} = line[50:34];
			assign result_accepted = result_kind != 0;`}, want: cert.Holds},
		"a stage that is not reset": {edits: []string{drive, `reg [17:0] held;
			always @(posedge clk) held <= {done, kind != 0, kind};
			assign {result_valid, result_accepted, result_kind} = held;`}, want: cert.Fails},
		"a latency that depends on the frame": {edits: []string{drive, `reg late;
			reg [15:0] held;
			wire waits = done && (late || kind[0]);
			always @(posedge clk) {late, held} <= {!rst && waits, kind};
			assign {result_valid, result_kind} = late ? {1'b1, held} : {done && !waits, kind};
			assign result_accepted = result_kind != 0;`}, want: cert.Holds},
		"a further input": {edits: []string{"rst,", "rst, enable,", "kind != 0,", "enable && kind != 0,"}, want: cert.Fails},
		"a tied input": {
			edits:   []string{"rst,", "rst, enable,", "kind != 0,", "enable && kind != 0,"},
			options: rtl.Options{Ties: []string{"enable=1"}}, want: cert.Holds,
		},
		"an undefined value":  {edits: []string{"0, kind}", "0, kind == 7 ? 16'b0x111 : kind}"}, want: cert.Fails},
		"undefined on reject": {edits: []string{"0, kind}", "0, kind == 0 ? 16'bx : kind}"}, want: cert.Holds},
		"a select beyond its vector": {
			edits: []string{"kind != 0,", "kind != 0 && !zeros[kind[1:0]],", "reg first", "wire [2:0] zeros = 0; reg first"},
			want:  cert.Fails,
		},
		"an undriven wire":  {edits: []string{"kind != 0,", "kind != 0 || loose,", "reg first", "wire loose; reg first"}, want: cert.Fails},
		"a floating wire":   {edits: unless("wire bad = 1'bz;"), want: cert.Fails},
		"a table":           {edits: unless(zeroTable + "wire bad = zeros[kind[1:0]];"), want: cert.Holds},
		"beyond the table":  {edits: unless(zeroTable + "wire bad = zeros[kind[2:0]];"), want: cert.Fails},
		"a memory":          {edits: unless(memory + "wire bad = seen[{1'b0, kind[0]}];"), want: cert.Holds},
		"beyond the memory": {edits: unless(memory + "wire bad = seen[kind[1:0]];"), want: cert.Fails},
		"a write beyond the memory": {
			edits: unless(memory + "always @(posedge clk) seen[{1'b1, kind[0]}] <= 1; wire bad = seen[kind[0]];"),
			want:  cert.Holds,
		},
		"a parallel case": {edits: unless(`reg bad;
			always @* (* parallel_case *) casez (kind[1:0]) 2'b1?: bad = !kind[1]; 0, 1: bad = kind[1]; default: bad = 1;
			endcase`), want: cert.Holds},
		"text in an attribute":        {edits: unless(`(* src = "a\nb" *) wire bad = done & !done;`), want: cert.Holds},
		"a counter that wraps":        {edits: wrapping, want: cert.Fails},
		"frames too short to wrap it": {edits: wrapping, claim: claim.ClaimOptions{MaxFrame: 256}, want: cert.Holds},
		"a beat of 24 bytes":          {edits: []string{"[127:0]", "[191:0]", "[15:0] s_axis", "[23:0] s_axis"}, want: cert.Holds},
		"an assumption": {
			edits: []string{"kind != 0,", "kind > 1,"}, claim: claim.ClaimOptions{Assume: []string{"left.kind != 1"}}, want: cert.Holds,
		},
	} {
		t.Run(name, func(t *testing.T) {
			expect(t, compare(t, spec, load(t, "link.v", edited(t, typeDesign, c.edits...), c.options), c.claim), c.want)
		})
	}
	expect(t, compare(t, load(t, "link.v", typeDesign, rtl.Options{}), spec, claim.ClaimOptions{}), cert.Holds)
}

// unless adds logic that makes the design reject while its signal bad is high.
func unless(logic string) []string {
	return []string{drive, logic + "\n" + drive, "kind != 0,", "kind != 0 && !bad,"}
}

const (
	zeroTable = "reg zeros [0:3]; integer i; initial for (i = 0; i < 4; i = i + 1) zeros[i] = 0;"
	memory    = "(* nomem2reg *) reg seen [0:1]; always @(posedge clk) begin seen[0] <= 0; seen[1] <= 0; end "
)

var wrapping = []string{
	"reg first, done;", "reg done; reg [3:0] beat; wire first = beat == 0;",
	"first <= s_axis_tlast", "beat <= s_axis_tlast ? 0 : beat + 1", "{first, done} <= 2'b10", "{beat, done} <= 0",
}

func TestIndexOfASplitArrayMustFit(t *testing.T) {
	needTools(t)
	spec := load(t, "link.p4", typeSpec, rtl.Options{})
	const write = "begin set[0] = 0; set[1] = 0; set[2] = 0; set[3] = 0; set[%s] = 1; end"
	for index, fits := range map[string]bool{
		"two": true, "done": true, "kind[5:4]": true,
		"kind": false, "kind[2:0]": false, "{done, two}": false, "two + 1": false, "negative": false,
	} {
		for _, use := range []string{"wire bad = zeros[%s];", "wire bad = 0; always @* " + write} {
			text := edited(t, typeDesign, unless(`wire zeros [0:3]; reg set [0:3];
				wire [1:0] two = kind[1:0]; wire signed [1:0] negative = two;
				assign {zeros[0], zeros[1], zeros[2], zeros[3]} = 0;
				`+fmt.Sprintf(use, index))...)
			design, err := check.LoadBytes("link.v", []byte(text), claim.LoadOptions{})
			_, isLimit := errors.AsType[*diag.LimitError](err)
			switch {
			case fits && err == nil:
				expect(t, compare(t, spec, design, claim.ClaimOptions{}), cert.Holds)
			case fits || !isLimit || !strings.Contains(err.Error(), "may cut bits"):
				t.Errorf("%s with %s: %v", use, index, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	needTools(t)
	spec := load(t, "link.p4", typeSpec, rtl.Options{})
	const own = "reg extra; always "
	for want, edits := range map[string][]string{
		"several clocks":   {"rst,", "rst, other,", drive, own + "@(posedge other) extra <= done;" + usingExtra},
		"falling edge":     {drive, own + "@(negedge clk) extra <= done;" + usingExtra},
		"gated or derived": {drive, "wire gated = clk & done;" + own + "@(posedge gated) extra <= first;" + usingExtra},
		"extra: a latch":   {drive, own + "@* if (done) extra = first;" + usingExtra},
		"extra: an asynchronous": {
			drive, own + "@(posedge clk or posedge rst) if (rst) extra <= 0; else extra <= done;" + usingExtra,
		},
		"read as data":        {drive, "wire extra = clk;" + usingExtra},
		"several drivers":     {drive, "wire extra = done ^ first; assign extra = done & first;" + usingExtra},
		"conflicting drivers": unless("wire bad = 0; assign bad = done & first;"),
		"with several":        unless("wire bad; assign bad = 0; assign bad = 1;"),
		"may match together": unless(`reg bad;
			always @* begin bad = 1; (* parallel_case *) case (1'b1) kind[0]: bad = 1; done: bad = 0; endcase end`),
		"parallel or unique": unless(`reg bad;
			always @* begin bad = 1; (* parallel_case *) casez (kind[1:0]) 3: ; 0, 2'b1?: bad = 0; endcase end`),
		"in a loop": {drive, "wire extra = done ^ (extra & first);" + usingExtra},
		"inout":     {"input clk,", "inout pin, input clk,"},
		"S_AXIS_TREADY is not": {
			"output result_valid,", "output S_AXIS_TREADY, result_valid,", drive, drive + "assign S_AXIS_TREADY = done;",
		},
		"can stall": {"output result_valid,", "output s_axis_tready, result_valid,", drive, drive + "assign s_axis_tready = done;"},
	} {
		design, err := check.LoadBytes("link.v", []byte(edited(t, typeDesign, edits...)), claim.LoadOptions{})
		if err == nil {
			_, err = claim.State(spec.Input(), design.Input(), claim.ClaimOptions{})
		}
		if _, isLimit := errors.AsType[*diag.LimitError](err); !isLimit || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

const usingExtra = "assign {result_valid, result_accepted, result_kind} = {done, extra, kind};"

func TestNamesStayText(t *testing.T) {
	needTools(t)
	for _, options := range []rtl.Options{
		{Top: "link; shell"}, {Parameters: []string{"A=1; shell"}}, {Parameters: []string{"A B=1"}},
	} {
		_, err := check.LoadBytes("link.v", []byte(typeDesign), claim.LoadOptions{Design: options})
		if err == nil || !strings.Contains(err.Error(), "want") {
			t.Errorf("%v: %v", options, err)
		}
	}
	name := filepath.Join(t.TempDir(), `-a "b"; c $(d).v`)
	wrong := load(t, name, edited(t, typeDesign, "kind != 0,", "kind > 1,"), rtl.Options{})
	expect(t, compare(t, load(t, "link.p4", typeSpec, rtl.Options{}), wrong, claim.ClaimOptions{}), cert.Fails)
	_, err := check.LoadBytes(name, []byte("module m;\nwire;\nendmodule"), claim.LoadOptions{})
	if err == nil || !strings.Contains(err.Error(), name+":2") {
		t.Errorf("a syntax error gave %v", err)
	}
}

// yosys runs commands on some Verilog, and gives the file out that they write.
func yosys(t *testing.T, verilog, commands string) string {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "in.v"), []byte(verilog), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(context.Background(), "yosys", "-q", "-p", "read_verilog in.v; "+commands)
	command.Dir = dir
	if said, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return string(testenv.ReadFile(t, filepath.Join(dir, "out")))
}
