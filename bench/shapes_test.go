package bench

import (
	"fmt"
	"math"
	"os"
	"testing"
	"text/tabwriter"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
)

func buildShape(t testing.TB, name string, options build.Options) (*build.Result, string) {
	t.Helper()
	spec, err := check.Load(testenv.BaselineSpec(t, name), claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	options.Export = likeC(name)
	built, err := build.Object(t.Context(), spec, options)
	if err != nil || built.Outcome != cert.Holds {
		t.Fatalf("%s: %v %+v", name, err, built)
	}
	return built, spec.Input().ParserName()
}

// callerSource does the plain program's whole job by calling the function. Its arguments are the header
// and the function's name.
const callerSource = `#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
%s
#ifdef HAS_RECORD
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct record);
} record SEC(".maps");
#endif

SEC("xdp") int caller(struct xdp_md *ctx)
{
#ifdef HAS_RECORD
	__u32 slot = 0;
	return %[2]s(ctx, bpf_map_lookup_elem(&record, &slot)) ? XDP_DROP : XDP_PASS;
#else
	return %[2]s(ctx) ? XDP_DROP : XDP_PASS;
#endif
}`

func linkedFunction(t testing.TB, name string) []byte {
	built, function := buildShape(t, name, build.Options{Function: true})
	header, err := built.CHeader()
	if err != nil {
		t.Fatal(err)
	}
	var clang testenv.Clang
	if built.RecordSize > 0 {
		clang.Flags = []string{"-DHAS_RECORD"}
	}
	caller := clang.Compile(t, "caller.c", fmt.Appendf(nil, callerSource, header, function))
	return testenv.Link(t, testenv.ReadFile(t, caller), built.Object)
}

func TestFragsAreTimedInTheSplicedLoop(t *testing.T) {
	testenv.NeedKernel(t)
	frags, _ := buildShape(t, "filter", build.Options{Frags: true})
	// The frames that are cut short make it ask for their length.
	frames := withCuts(capturetest.Traffic(t, "filter", "single"))
	if _, err := Time([][]byte{frags.Object}, frames, TimeOptions{Method: SplicedLoop, Loads: 1, Rounds: 1}); err != nil {
		t.Error(err)
	}
}

// againstPlain prints another shape's time beside the plain program's. It gives the geometric mean of
// the ratios, and the largest difference.
func againstPlain(b *testing.B, shape string, method Method, other func(name string) []byte) (ratio, worst float64) {
	testenv.NeedKernel(b)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nNanoseconds a packet in the %s. The control is the plain program again.\n", method)
	_, _ = fmt.Fprintf(table, "parser\ttraffic\tplain\t%s\tratio\tdifference\tcontrol\n", shape)
	var logSum, count float64
	for _, name := range testenv.Baselines {
		objects := [][]byte{mustBuild(b, name), other(name)}
		for _, kind := range []string{"common", "varied"} {
			got, err := Time(objects, capturetest.Traffic(b, name, kind), TimeOptions{Method: method})
			if err != nil {
				b.Fatal(err)
			}
			plain, shaped := got.Parsers[0].Nanoseconds, got.Parsers[1].Nanoseconds
			logSum, count, worst = logSum+math.Log(shaped/plain), count+1, max(worst, shaped-plain)
			_, _ = fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.2f\t%+.2f\t%.2f\n",
				name, kind, plain, shaped, shaped/plain, shaped-plain, got.Control.Nanoseconds)
		}
	}
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	return math.Exp(logSum / count), worst
}

// BenchmarkFragsAgainstPlain times frames in one buffer. The kernel does the repeating, so run it with -benchtime 1x.
func BenchmarkFragsAgainstPlain(b *testing.B) {
	ratio, _ := againstPlain(b, "frags", SplicedLoop, func(name string) []byte {
		built, _ := buildShape(b, name, build.Options{Frags: true})
		return built.Object
	})
	b.ReportMetric(ratio, "frags/plain")
}

// BenchmarkFunctionAgainstPlain times the linked function with its caller, and then the bare call of a function
// that does nothing. A kernel that guards returns against speculation makes that dear. Run it with -benchtime 1x.
func BenchmarkFunctionAgainstPlain(b *testing.B) {
	_, worst := againstPlain(b, "function", TailCall, func(name string) []byte { return linkedFunction(b, name) })
	const declaration = "extern int nothing(struct xdp_md *ctx);"
	compile := func(source []byte) []byte {
		return testenv.ReadFile(b, testenv.Clang{}.Compile(b, "nothing.c", source))
	}
	empty := testenv.Link(b, compile(fmt.Appendf(nil, callerSource, declaration, "nothing")),
		compile([]byte("#include <linux/bpf.h>\nint nothing(struct xdp_md *ctx) { return 0; }")))
	got, err := Time([][]byte{empty}, capturetest.Traffic(b, "filter", "common"), TimeOptions{Method: TailCall})
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(worst, "most-extra-ns")
	b.ReportMetric(got.Parsers[0].Nanoseconds, "bare-call-ns")
}
