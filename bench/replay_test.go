package bench

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/xdp"
)

func baselineSpec(t testing.TB, name string) *types.Program {
	t.Helper()
	spec, err := types.Load(testenv.BaselineSpec(t, name), types.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func readObject(t testing.TB, data []byte) *object.Object {
	t.Helper()
	file, err := object.Read("test.o", data)
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func clangBaseline(t testing.TB, name string) *object.Object {
	t.Helper()
	return readObject(t, testenv.ReadFile(t, testenv.Clang{}.Baseline(t, name)))
}

func pcap(t testing.TB, frames ...[]byte) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := capture.WriteFrames(&file, frames...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func replay(t testing.TB, spec *types.Program, file *object.Object, options ReplayOptions, frames ...[]byte) *ReplayResult {
	t.Helper()
	testenv.NeedKernel(t)
	options.Capture.Stdin = bytes.NewReader(pcap(t, frames...))
	result, err := Replay(t.Context(), spec, file, "-", options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestHandWrittenBaselinesAgree(t *testing.T) {
	for _, name := range testenv.Baselines {
		frames := withCuts(append(capturetest.Traffic(t, name, "varied"), capturetest.Traffic(t, name, "common")...))
		got := replay(t, baselineSpec(t, name), clangBaseline(t, name), ReplayOptions{}, frames...)
		if got.Packets != len(frames) || got.Mismatches != 0 || got.Accepted == 0 || got.Accepted == got.Packets || len(got.NotCompared) > 0 {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEveryMutantIsCaughtOnItsPacket(t *testing.T) {
	var mutants []struct{ Patch, Baseline, Packet string }
	if err := json.Unmarshal(testenv.ReadFile(t, testenv.Testdata(t, "baselines", "mutants", "expected.json")), &mutants); err != nil {
		t.Fatal(err)
	}
	for _, mutant := range mutants {
		packet, err := hex.DecodeString(mutant.Packet)
		if err != nil {
			t.Fatal(err)
		}
		file := readObject(t, testenv.ReadFile(t, testenv.Clang{}.Mutant(t, strings.TrimSuffix(mutant.Patch, ".patch"))))
		// The packet ends a short batch in the second chunk.
		frames := append(slices.Repeat([][]byte{emptyFrame}, chunkFrames+5), packet)
		got := replay(t, baselineSpec(t, mutant.Baseline), file, ReplayOptions{}, frames...)
		if got.Mismatches != 1 || got.Examples[0].Number != len(frames) || !bytes.Equal(got.Examples[0].Frame, packet) {
			t.Errorf("%s: got %+v", mutant.Patch, got)
		}
	}
}

func TestMismatchesAreCountedAndTheFirstIsShrunk(t *testing.T) {
	frames := slices.Repeat(capturetest.Traffic(t, "filter", "single"), 3*chunkFrames)
	dropAll := readObject(t, compileC(t, `SEC("xdp") int f(struct xdp_md *c) { return XDP_DROP; }`))
	got := replay(t, baselineSpec(t, "filter"), dropAll, ReplayOptions{}, frames...)
	if got.Mismatches != len(frames) || len(got.Examples) != MaxExamples || got.Examples[MaxExamples-1].Number != MaxExamples {
		t.Fatalf("got %+v", got)
	}
	// Acceptance needs the EtherType, version and IHL, the protocol and at most TCP's data offset.
	shrunk := got.Shrunk.Frame
	if len(shrunk) > 54 || len(shrunk)-bytes.Count(shrunk, []byte{0}) > 4 || got.Shrunk.Differences[0] != (Difference{Verdict, "accept", "XDP_DROP"}) {
		t.Errorf("got %+v", got.Shrunk)
	}
}

const smallSpec = `
#include <core.p4>
header h_t { bit<16> port; int<8> delta; bit<8> flag; }
struct out_t { bit<16> port; int<8> delta; bit<8> sometimes; bit<32> length; }
parser P(packet_in p, out h_t h, out out_t o) {
	state start {
		p.extract(h);
		o.port = h.port; o.delta = h.delta; o.length = p.length();
		transition select(h.flag) { 0: accept; 1: set; }
	}
	state set { o.sometimes = 7; transition accept; }
}`

// smallC is a parser for smallSpec with a given record and body.
func smallC(t *testing.T, members, body string) *object.Object {
	t.Helper()
	return readObject(t, compileC(t, `
		struct out { `+members+` };
		struct { __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); __uint(max_entries, 1); __type(key, __u32); __type(value, struct out); } record SEC(".maps");
		SEC("xdp") int f(struct xdp_md *c) {
			__u32 zero = 0;
			struct out *o = bpf_map_lookup_elem(&record, &zero);
			__u8 *p = (void *)(long)c->data, *end = (void *)(long)c->data_end;
			if (!o || p + 4 > end || p[3] > 1) return XDP_DROP;
			`+body+`;
			return XDP_PASS;
		}`))
}

func loadSmallSpec(t *testing.T) *types.Program {
	t.Helper()
	spec, err := types.LoadSource("small.p4", []byte(smallSpec), types.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestRecordComparison(t *testing.T) {
	spec := loadSmallSpec(t)
	frame := func(flag byte) []byte { return append([]byte{0x12, 0x34, 0xfe, flag}, emptyFrame...) }
	wireOrder := ReplayOptions{Pairs: []object.Override{{Output: "o.port", Member: "raw", BigEndian: true}}}
	for _, test := range []struct {
		name, members, body string
		compiled            bool
		options             ReplayOptions
		want                []Difference
	}{
		{name: "wider member", members: "__u32 port;", body: "o->port = p[0] << 8 | p[1]"},
		{name: "junk in a wider member", members: "__u32 port;", body: "*(__u16 *)o = p[0] << 8 | p[1]",
			want: []Difference{{"port", "0x1234", "0xa5a51234"}}},
		{name: "narrower member", members: "__u8 port;", body: "o->port = p[1]", want: []Difference{{"port", "0x1234", "0x34"}}},
		{name: "bitfield", members: "__u32 : 3, port : 17;", body: "o->port = p[0] << 8 | p[1]"},
		{name: "bytes", members: "__u8 port[2];", body: "o->port[0] = p[0]; o->port[1] = p[1]"},
		{name: "wire order", members: "__u32 raw;", body: "o->raw = *(__u16 *)p", options: wireOrder},
		{name: "wrong order", members: "__u32 raw;", body: "o->raw = p[0] << 8 | p[1]", options: wireOrder,
			want: []Difference{{"raw", "0x1234", "0x3412"}}},
		{name: "sign", members: "__s16 delta;", body: "o->delta = (__s8)p[2]"},
		{name: "lost sign", members: "__s16 delta;", body: "o->delta = p[2]", want: []Difference{{"delta", "0xfffe", "0xfe"}}},
		{name: "unset, by hand", members: "__u8 sometimes;", body: "if (p[3]) o->sometimes = 7"},
		{name: "unset, compiled", members: "__u8 sometimes;", body: "if (p[3]) o->sometimes = 7", compiled: true,
			want: []Difference{{"sometimes", "0x0", "0xa5"}}},
		{name: "other action", members: "__u8 sometimes;", body: "return XDP_TX", want: []Difference{{Verdict, "accept", "XDP_TX"}}},
		{name: "other action accepted", members: "__u8 sometimes;", body: "o->sometimes = 7; return XDP_TX",
			options: ReplayOptions{Accept: []xdp.Action{xdp.Tx}}},
		{name: "headroom", members: "__u8 sometimes;", body: "o->sometimes = 7; if (bpf_xdp_adjust_head(c, -200)) return XDP_DROP"},
	} {
		file := smallC(t, test.members, test.body)
		if test.compiled {
			file.Build = &object.Build{}
		}
		var got []Difference
		if result := replay(t, spec, file, test.options, frame(1), frame(0), frame(2)); result.Mismatches > 0 {
			got = result.Examples[0].Differences
		}
		if !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}

func TestEveryLengthIsComparedOrSkipped(t *testing.T) {
	var frames [][]byte
	for length := range xdp.MaxTestFrame + 3 {
		frames = append(frames, make([]byte, length), emptyFrame)
	}
	got := replay(t, loadSmallSpec(t), smallC(t, "__u32 length;", "o->length = end - p"), ReplayOptions{}, frames...)
	skipped := map[string]int{skippedShort: xdp.MinFrame, skippedLong: 2}
	if got.Mismatches != 0 || got.Packets != len(frames)-xdp.MinFrame-2 || !maps.Equal(got.Skipped, skipped) {
		t.Errorf("got %+v", got)
	}
	if want := []string{"o.port", "o.delta", "o.sometimes"}; !slices.Equal(got.NotCompared, want) {
		t.Errorf("not compared: got %v, want %v", got.NotCompared, want)
	}
}

func TestReplayStopsAtACutOrACancellation(t *testing.T) {
	testenv.NeedKernel(t)
	spec, file := baselineSpec(t, "filter"), clangBaseline(t, "filter")
	whole := pcap(t, slices.Repeat([][]byte{emptyFrame}, 20*chunkFrames)...)
	from := func(data []byte) ReplayOptions {
		return ReplayOptions{Capture: capture.Options{Stdin: bytes.NewReader(data)}}
	}
	if got, err := Replay(t.Context(), spec, file, "-", from(whole[:len(whole)-1])); err != nil || !capture.IsCut(got.Fault) || got.Packets != 20*chunkFrames-1 {
		t.Errorf("cut-off capture: got %+v, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got, err := Replay(ctx, spec, file, "-", from(whole)); got != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %+v, %v", got, err)
	}
}
