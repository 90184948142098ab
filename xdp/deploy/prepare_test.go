package deploy

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/asm"
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/compile"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/xdp"
)

func loadFile(t testing.TB, path string, set ...string) *check.Parser {
	t.Helper()
	p, err := check.Load(path, claim.LoadOptions{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func loadText(t testing.TB, text string, set ...string) *check.Parser {
	t.Helper()
	p, err := check.LoadBytes("test.p4", []byte("#include <core.p4>\n"+text), claim.LoadOptions{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func mustPrepare(t testing.TB, p *check.Parser, options PrepareOptions) *Deployment {
	t.Helper()
	d, err := Prepare(t.Context(), p, options)
	if err != nil {
		t.Fatal(err)
	}
	if d.Outcome != cert.Holds {
		t.Fatalf("%v: %s %+v", d.Outcome, d.Reason, d.Lockouts)
	}
	return d
}

var anyDrop = []string{"all"}

// The interpreter and the kernel share no code with the proof, so they check the claim itself.
func TestVariantsCountWhatTheInterpreterSays(t *testing.T) {
	variants := map[string]PrepareOptions{
		"observe": {},
		"enforce": {Enforce: true, AllowDrop: anyDrop, NoSamples: true},
		"next":    {NextSlot: true},
		"offload": {Mode: Offload},
	}
	for _, baseline := range testenv.Baselines {
		for name, options := range variants {
			t.Run(baseline+"-"+name, func(t *testing.T) {
				spec := loadFile(t, testenv.BaselineSpec(t, baseline))
				if options.NextSlot && baseline != "filter" {
					options.Export = []string{"key"}
				}
				d := mustPrepare(t, spec, options)
				if testenv.HaveKernel(t) {
					runVariant(t, spec, d)
				}
			})
		}
	}
}

func runVariant(t *testing.T, spec *check.Parser, d *Deployment) {
	variant := d.candidate.Variant
	program, err := xdp.Load(d.Object(), xdp.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = program.Close() }()
	interpreter, err := spec.Interpreter(false)
	if err != nil {
		t.Fatal(err)
	}
	coverage, err := equiv.Cover(t.Context(), d.Claim.Automata[0], equiv.CoverOptions{})
	if err != nil {
		t.Fatal(err)
	}
	want := make([]uint64, 1+len(variant.Reasons))
	for _, packet := range coverage.Packets {
		if len(packet.Data) < xdp.MinFrame || len(packet.Data) > xdp.MaxTestFrame {
			continue
		}
		parsed, err := interpreter.Run(packet.Data)
		if err != nil {
			t.Fatal(err)
		}
		got, err := program.Run(packet.Data, xdp.RunOptions{})
		if err != nil {
			t.Fatal(err)
		}
		slot, action := 0, xdp.Pass
		if !parsed.Accepted {
			slot = 1 + slices.Index(variant.Reasons, parsed.Error)
			if variant.Enforce {
				action = xdp.Drop
			}
		}
		want[slot]++
		zeroed := !slices.ContainsFunc(got.Record, func(b byte) bool { return b != 0 })
		if got.Action != action || !bytes.Equal(got.Frame, packet.Data) || variant.Next && zeroed == parsed.Accepted {
			t.Fatalf("packet %x (%q): %v with record %x", packet.Data, parsed.Error, got.Action, got.Record)
		}
	}
	for slot, want := range want {
		counts := make([]uint64, 1)
		if variant.Offload {
			err = program.Map(object.CountersMap).Lookup(uint32(slot), &counts[0])
		} else {
			counts = nil
			err = program.Map(object.CountersMap).Lookup(uint32(slot), &counts)
		}
		var got uint64
		for _, count := range counts {
			got += count
		}
		if err != nil || got != want || want == 0 && slot < 2 {
			t.Errorf("counter %d: %d, want %d (%v)", slot, got, want, err)
		}
	}
}

func TestStoredProofIsRecheckedWithoutSearch(t *testing.T) {
	for _, baseline := range testenv.Baselines {
		d := mustPrepare(t, loadFile(t, testenv.BaselineSpec(t, baseline)), PrepareOptions{Metadata: baseline == "flowkey"})
		c, certificate, err := readEvidence(d.Object(), d.candidate.Evidence)
		if err != nil {
			t.Fatal(err)
		}
		if proof, err := cert.Verify(t.Context(), c, certificate, cert.Embedded); err != nil || !bytes.Equal(proof.Object(), d.Object()) {
			t.Errorf("%s: %v", baseline, err)
		}
	}
}

const tinySpec = `
error { Odd }
header h_t { bit<112> ethernet; bit<8> kind; bit<8> value; }
struct key_t { bit<8> value; }
parser P(packet_in p, out key_t key) {
	h_t h;
	state start { p.extract(h); key.value = h.value; verify(h.kind != 1, error.Odd); transition select(h.kind) { 2: reject; default: accept; } }
}`

// Each instruction of a variant is changed in turn. What survives must be something that the claim leaves open.
func TestProofNoticesAChangedVariant(t *testing.T) {
	spec := loadText(t, tinySpec)
	lowered, err := spec.Automaton()
	if err != nil {
		t.Fatal(err)
	}
	for _, variant := range []object.Variant{{Next: true, Metadata: true}, {Enforce: true, Next: true}} {
		compiled, err := compile.Compile(lowered, compile.Options{Build: object.Build{Unspecified: "any", Variant: &variant}})
		if err != nil {
			t.Fatal(err)
		}
		holds := func(file []byte) bool {
			statement, err := claim.StateBuilt(spec.Input(), "x.o", file, claim.Order{Variant: &variant})
			if err != nil {
				return false
			}
			result, err := equiv.Check(t.Context(), statement, equiv.Options{})
			return err == nil && result.Proof != nil
		}
		if !holds(compiled.Object) {
			t.Fatalf("%+v is not proven", variant)
		}
		file, err := elf.NewFile(bytes.NewReader(compiled.Object))
		if err != nil {
			t.Fatal(err)
		}
		section, changed := file.Section("xdp"), 0
		for at := section.Offset; at < section.Offset+section.Size; at += asm.InstructionSize {
			mutant := bytes.Clone(compiled.Object)
			ins := mutant[at:][:asm.InstructionSize]
			switch op := asm.OpCode(ins[0]); {
			case op.Class().IsALU() && op.Source() == asm.ImmSource, op.Class() == asm.StClass && op.Size() == asm.Word:
				ins[4] ^= 1 // another constant: a key, an increment, an action or a size
			case op.Class() == asm.StXClass, op.JumpOp() == asm.Call:
				binary.LittleEndian.PutUint64(ins, uint64(asm.Ja.Op(asm.ImmSource))) // left out
			default:
				continue
			}
			changed++
			if holds(mutant) {
				t.Errorf("%+v: a change to instruction %d (%x) is not noticed", variant, (at-section.Offset)/asm.InstructionSize, compiled.Object[at:][:8])
			}
		}
		if changed < 20 {
			t.Errorf("only %d instructions were changed", changed)
		}
	}
}

func TestVariantIsHeldToTheReasonAndThePacket(t *testing.T) {
	d := mustPrepare(t, loadText(t, tinySpec), PrepareOptions{})
	code, err := check.LoadBytes("x.o", d.Object(), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	options := PrepareOptions{Export: []string{"none"}}
	for change, want := range map[[2]string]cert.Outcome{
		{"", ""}:                       cert.Holds,
		{"error.Odd", "error.NoMatch"}: cert.Fails,
		{"2: reject", "3: reject"}:     cert.Fails,
		{"bit<8> value; }\nstruct", "bit<16> v; bit<8> value; }\nstruct"}: cert.Fails,
	} {
		options.Reference = loadText(t, strings.Replace(tinySpec, change[0], change[1], 1))
		if got, err := Prepare(t.Context(), code, options); err != nil || got.Outcome != want {
			t.Errorf("%q: %v (%v), want %v", change, got.Outcome, err, want)
		}
	}
}

func TestLockouts(t *testing.T) {
	const narrow = `header h_t { bit<96> macs; bit<16> kind; }
		parser P(packet_in p, out h_t h) { state start { p.extract(h); transition select(h.kind) { %s: reject; default: accept; } } }`
	const tagged = "0x8100"
	for _, test := range []struct {
		dropped string
		options PrepareOptions
		want    string
	}{
		{"0x0806", PrepareOptions{}, "arp"},
		{"0x0806", PrepareOptions{AllowDrop: []string{"arp"}}, ""},
		{"0x86dd", PrepareOptions{}, "nd mld dhcp ssh too-big"},
		{"0x0800", PrepareOptions{AllowDrop: []string{"ssh"}}, "dhcp too-big"},
		{"0x8809", PrepareOptions{}, "lacp"},
		{"0x88cc", PrepareOptions{}, "lldp"},
		{"0x1234", PrepareOptions{}, ""},
		{tagged, PrepareOptions{}, ""},
		{tagged, PrepareOptions{Tagged: true}, "arp nd mld dhcp ssh too-big"},
		{"0x0800", PrepareOptions{AllowDrop: anyDrop}, ""},
	} {
		test.options.Enforce = true
		d, err := Prepare(t.Context(), loadText(t, fmt.Sprintf(narrow, test.dropped)), test.options)
		if err != nil {
			t.Fatal(err)
		}
		var kinds []string
		for _, lockout := range d.Lockouts {
			kinds = append(kinds, lockout.Kind)
			checkWellFormed(t, lockout)
		}
		if got := strings.Join(kinds, " "); got != test.want || (d.Outcome == cert.Holds) != (got == "") || (d.Object() == nil) != (got != "") {
			t.Errorf("dropping %s with %+v: %v, %q; want %q", test.dropped, test.options, d.Outcome, got, test.want)
		}
	}
}

// checkWellFormed has gopacket read the packet.
func checkWellFormed(t *testing.T, lockout Lockout) {
	t.Helper()
	wanted := map[string][]gopacket.LayerType{
		"arp": {layers.LayerTypeARP}, "nd": {layers.LayerTypeICMPv6}, "mld": {layers.LayerTypeICMPv6}, "lldp": {layers.LayerTypeLinkLayerDiscovery}, "ssh": {layers.LayerTypeTCP},
		"dhcp": {layers.LayerTypeDHCPv4, layers.LayerTypeDHCPv6}, "too-big": {layers.LayerTypeICMPv4, layers.LayerTypeICMPv6},
	}[lockout.Kind]
	packet := gopacket.NewPacket(lockout.Packet, layers.LayerTypeEthernet, gopacket.Default)
	// gopacket takes every packet with a hop-by-hop header for cut.
	isCut := packet.Metadata().Truncated && packet.Layer(layers.LayerTypeIPv6HopByHop) == nil
	if wanted != nil && (packet.ErrorLayer() != nil || isCut || packet.LayerClass(gopacket.NewLayerClass(wanted)) == nil) {
		t.Errorf("not well-formed %s:\n%s", lockout.Kind, packet.Dump())
	}
	if ip := packet.Layer(layers.LayerTypeIPv4); ip != nil {
		var sum int
		for word := range slices.Chunk(ip.LayerContents(), 2) {
			sum += int(binary.BigEndian.Uint16(word))
		}
		if sum%0xffff != 0 {
			t.Errorf("%s has a wrong header checksum: %x", lockout.Kind, lockout.Packet)
		}
	}
}

func TestSoundParsersAreNoLockout(t *testing.T) {
	mustPrepare(t, loadFile(t, testenv.Root(t, "examples", "edge", "edge.p4")), PrepareOptions{Enforce: true})
	mustPrepare(t, loadFile(t, testenv.BaselineSpec(t, "filter")), PrepareOptions{Enforce: true, AllowDrop: []string{"arp", "mld", "lacp", "lldp", "ip-options", "fragments"}})
	mustPrepare(t, loadFile(t, testenv.BaselineSpec(t, "tcpopts")), PrepareOptions{Enforce: true, AllowDrop: []string{"arp", "nd", "mld", "lacp", "lldp", "dhcp", "too-big", "ip-options", "fragments"}})
}

func TestDeployDemandsInputsThatMatter(t *testing.T) {
	const spec = `header h_t { bit<96> macs; bit<16> kind; } struct in_t { bit<9> port; bit<8> colour; } struct key_t { bit<8> colour; }
		parser P(packet_in p, in in_t arch, out h_t h, out key_t key) {
			value_set<bit<16>>(4) banned;
			state start { p.extract(h); key.colour = arch.colour; transition select(h.kind) { banned: reject; default: other; } }
			state other { transition select(arch.port) { 7: accept; default: accept; } } }`
	for _, test := range []struct {
		set     []string
		options PrepareOptions
		want    string
	}{
		{nil, PrepareOptions{}, "depend on banned;"},
		{[]string{"banned=1,2"}, PrepareOptions{}, ""},
		{[]string{"banned="}, PrepareOptions{NextSlot: true}, "depend on arch.colour;"},
		{nil, PrepareOptions{Export: []string{"key"}}, "depend on arch.colour, banned;"},
	} {
		d, err := Prepare(t.Context(), loadText(t, spec, test.set...), test.options)
		if test.want == "" && (err != nil || d.Outcome != cert.Holds) || test.want != "" && (err == nil || !strings.Contains(err.Error(), test.want)) {
			t.Errorf("%v: got %v, want %q", test.set, err, test.want)
		}
	}
}

func TestAnObjectIsDeployedOnlyAsItWasProven(t *testing.T) {
	const source = `#include <linux/bpf.h>
		__attribute__((section("tc"))) int classify(struct __sk_buff *skb) { return 0; }
		__attribute__((section("xdp"))) int stamp(struct xdp_md *ctx) {
			char *p = (char *)(long)ctx->data;
			if (p + 1 <= (char *)(long)ctx->data_end) *p = 2;
			return XDP_PASS;
		}`
	path := testenv.Clang{}.Compile(t, "two.c", []byte(source))
	passAll := loadText(t, "parser P(packet_in p) { state start { transition accept; } }")
	for _, test := range []struct {
		program string
		ignore  []string
		want    string
	}{
		{"", nil, "fails"},
		{"", []string{claim.IgnorePacket}, "holds"},
		{"classify", nil, "classify"},
	} {
		code, err := check.Load(path, claim.LoadOptions{ObjectOptions: claim.ObjectOptions{Program: test.program}})
		if err != nil {
			t.Fatal(err)
		}
		d, err := Prepare(t.Context(), code, PrepareOptions{Reference: passAll, Enforce: true, Ignore: test.ignore})
		got := fmt.Sprint(err)
		if err == nil {
			got = d.Outcome.String()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestStoredProofFromBeforeDoubtsStillServes(t *testing.T) {
	const source = `#include <linux/bpf.h>
		static long (*move)(struct xdp_md *, int) = (void *)BPF_FUNC_xdp_adjust_head;
		__attribute__((section("xdp"))) int peek(struct xdp_md *ctx) {
			if (!move(ctx, 4)) move(ctx, -4);
			return XDP_PASS;
		}`
	code := loadFile(t, testenv.Clang{}.Compile(t, "peek.c", []byte(source)))
	passAll := loadText(t, "parser P(packet_in p) { state start { transition accept; } }")
	d := mustPrepare(t, code, PrepareOptions{Reference: passAll, Enforce: true, Ignore: []string{"headroom"}})

	unqualified := strings.Replace(string(d.candidate.Evidence), `"ignore":["headroom"],`, "", 1)
	if _, err := Reprover(t.Context())(d.Object(), []byte(unqualified)); err == nil {
		t.Error("a proof of this edition serves without its doubt")
	}
	first := strings.Replace(unqualified, fmt.Sprintf(`"edition":%d,`, cert.Edition), "", 1)
	if _, err := Reprover(t.Context())(d.Object(), []byte(first)); err != nil {
		t.Error(err)
	}
}

func TestVitalTrafficThatIsSentBackIsLost(t *testing.T) {
	const source = `#include <linux/bpf.h>
		__attribute__((section("xdp"))) int reflect(struct xdp_md *ctx) { return XDP_TX; }`
	path := testenv.Clang{}.Compile(t, "reflect.c", []byte(source))
	for _, accept := range [][]string{nil, {"pass", "tx"}} {
		code, err := check.Load(path, claim.LoadOptions{ObjectOptions: claim.ObjectOptions{Accept: accept}})
		if err != nil {
			t.Fatal(err)
		}
		d, err := Prepare(t.Context(), code, PrepareOptions{Reference: code, Enforce: true})
		if err != nil {
			t.Fatal(err)
		}
		if isLockedOut := len(d.Lockouts) > 0; isLockedOut != (accept == nil) {
			t.Errorf("accepting with %v: %v, with %d lock-outs", accept, d.Outcome, len(d.Lockouts))
		}
	}
}

func TestFingerprintIgnoresHowAFileWasNamed(t *testing.T) {
	path := testenv.Root(t, "examples", "edge", "edge.p4")
	fingerprint := func(path string, options PrepareOptions) string {
		return mustPrepare(t, loadFile(t, path), options).candidate.Fingerprint
	}
	first := fingerprint(path, PrepareOptions{})
	if fingerprint(filepath.Join("..", "..", "examples", "edge", "edge.p4"), PrepareOptions{}) != first {
		t.Error("a relative path changes the fingerprint")
	}
	if fingerprint(path, PrepareOptions{Enforce: true}) == first || fingerprint(strings.Replace(path, "edge.p4", "edge-buggy.p4", 1), PrepareOptions{}) == first {
		t.Error("another parser has the same fingerprint")
	}
}

func TestEveryCorpusProgramCanBeDeployed(t *testing.T) {
	list := testenv.Corpus(t, "p4c", "programs.txt")
	for _, name := range strings.Fields(string(testenv.ReadFile(t, list))) {
		spec, err := check.Load(filepath.Join(filepath.Dir(list), name), claim.LoadOptions{SpecOptions: claim.SpecOptions{Unspecified: claim.Zero, ZeroInputs: true}})
		if err != nil {
			t.Fatal(err)
		}
		a, err := spec.Automaton()
		if err != nil || slices.ContainsFunc(a.Nodes, func(n ir.Node) bool { return n.Exit != nil && n.Exit.Verdict == ir.Unmodelled }) {
			continue
		}
		built, err := build.Variant(t.Context(), spec, &object.Variant{SampleEvery: DefaultSampleEvery}, build.Options{Export: []string{"none"}})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if built.Outcome != cert.Holds {
			t.Errorf("%s: %v %s", name, built.Outcome, built.Reason)
		}
	}
}
