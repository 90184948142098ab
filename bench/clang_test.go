package bench

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"
	"text/tabwriter"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
)

var (
	// The compiler is never tuned on keptAside, so those show how it does on parsers that it has not met.
	tunedOn   = []string{"gtpu", "mpls", "dhcp", "http"}
	keptAside = []string{"l2tp", "srv6", "lldp", "dns"}

	trafficKinds = []string{"single", "common", "varied"}
)

func protocolSpec(t testing.TB, name string) string {
	return testenv.Testdata(t, "protocols", name+".p4")
}

// protocolC gives the path of clang's object. The header is put in place, since the cache of objects goes by
// the source's text.
func protocolC(t testing.TB, name string) string {
	read := func(file string) []byte { return testenv.ReadFile(t, testenv.Testdata(t, "protocols", file)) }
	source := bytes.Replace(read(name+".c"), []byte(`#include "front.h"`), read("front.h"), 1)
	return testenv.Clang{}.Compile(t, name+".c", source)
}

func TestProtocolsEqualTheirC(t *testing.T) {
	for _, name := range slices.Concat(tunedOn, keptAside) {
		t.Run(name, func(t *testing.T) {
			spec, code := loadParser(t, protocolSpec(t, name)), loadParser(t, protocolC(t, name))
			result, err := check.Compare(t.Context(), spec, code, check.Options{})
			if err != nil || result.Outcome != cert.Holds {
				t.Fatalf("%v, %+v", err, result)
			}
			for _, file := range [][]byte{code.Object(), buildSpec(t, protocolSpec(t, name), nil)} {
				frames := protocolTraffic(name, "common")
				got := replay(t, spec.Program(), readObject(t, file), ReplayOptions{}, frames...)
				if got.Mismatches != 0 || got.Accepted < len(frames)*9/10 {
					t.Errorf("common traffic: %+v", got)
				}
				frames = withCuts(protocolTraffic(name, "varied"))
				if got := replay(t, spec.Program(), readObject(t, file), ReplayOptions{}, frames...); got.Mismatches != 0 {
					t.Errorf("varied traffic: %+v", got)
				}
			}
		})
	}
}

// race is one parser as clang and as parsegate compile it, with its traffic of each kind.
type race struct {
	clang, ours []byte
	traffic     func(kind string) [][]byte
}

func raceOf(b *testing.B, name string) race {
	if slices.Contains(testenv.Baselines, name) {
		traffic := func(kind string) [][]byte { return capturetest.Traffic(b, name, kind) }
		return race{clangBaseline(b, name).Data, mustBuild(b, name), traffic}
	}
	traffic := func(kind string) [][]byte { return protocolTraffic(name, kind) }
	return race{testenv.ReadFile(b, protocolC(b, name)), buildSpec(b, protocolSpec(b, name), nil), traffic}
}

// BenchmarkAgainstClang prints our time beside clang's for each parser and kind of traffic. The
// kernel does the repeating, so run it with -benchtime 1x.
func BenchmarkAgainstClang(b *testing.B) {
	testenv.NeedKernel(b)
	b.Run("baselines", func(b *testing.B) { raceAll(b, testenv.Baselines) })
	b.Run("tuned-on", func(b *testing.B) { raceAll(b, tunedOn) })
	b.Run("kept-aside", func(b *testing.B) { raceAll(b, keptAside) })
}

func raceAll(b *testing.B, names []string) {
	var ratios []float64
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\nNanoseconds a packet in kernel test runs, against %s -O2. ", testenv.Clang{}.Path(b))
	_, _ = fmt.Fprintln(table, "The control is clang's object against itself.")
	_, _ = fmt.Fprintln(table, "parser\ttraffic\tours\tclang\tratio\tcontrol\tmethod")
	for _, name := range names {
		r := raceOf(b, name)
		for _, kind := range trafficKinds {
			got, err := Time([][]byte{r.clang, r.ours}, r.traffic(kind), TimeOptions{})
			if err != nil {
				b.Fatal(err)
			}
			clang, ours := got.Parsers[0].Nanoseconds, got.Parsers[1].Nanoseconds
			if clang <= 0 || ours <= 0 {
				b.Logf("%s on %s traffic is too fast for the %s to measure, and is left out of the mean", name, kind, got.Method)
			} else {
				ratios = append(ratios, ours/clang)
			}
			_, _ = fmt.Fprintf(table, "%s\t%s\t%.2f\t%.2f\t%.2f\t%.2f\t%s\n",
				name, kind, ours, clang, ours/clang, got.Control.Nanoseconds/clang, got.Method)
		}
	}
	logSum := 0.0
	for _, ratio := range ratios {
		logSum += math.Log(ratio)
	}
	mean := math.Exp(logSum / float64(len(ratios)))
	_, _ = fmt.Fprintf(table, "geometric mean of %d ratios: %.2f\n\n", len(ratios), mean)
	if err := table.Flush(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(mean, "ours/clang")
}
