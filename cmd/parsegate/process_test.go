package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/smt/z3"
	"github.com/parsegate/parsegate/internal/stock"
	"github.com/parsegate/parsegate/internal/testenv"
)

// These benchmarks time whole processes of the real binary, from start to exit, re-checking included.

type binary string

func buildBinary(b *testing.B) binary {
	path, tags := filepath.Join(b.TempDir(), "parsegate"), ""
	if z3.Available {
		tags = "z3"
	}
	if output, err := exec.Command("go", "build", "-tags", tags, "-o", path, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	return binary(path)
}

// measure runs command lines, each of which must succeed, and reports their total time and their
// greatest resident size. Linux starts a child's peak at its parent's, so that figure has a floor.
func (path binary) measure(b *testing.B, name string, lines ...[]string) {
	b.Run(name, func(b *testing.B) {
		var peak, cpu float64
		for b.Loop() {
			for _, args := range lines {
				command := exec.Command(string(path), args...)
				var log strings.Builder
				command.Stderr = &log
				if err := command.Run(); err != nil {
					b.Fatalf("%v: %v\n%s", args, err, &log)
				}
				state := command.ProcessState
				peak, cpu = max(peak, peakBytes(state)), cpu+(state.UserTime()+state.SystemTime()).Seconds()
			}
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1e3*b.Elapsed().Seconds()/float64(b.N), "ms/op")
		b.ReportMetric(1e3*cpu/float64(b.N), "cpu-ms/op")
		b.ReportMetric(peak/1e6, "peak-MB")
	})
}

func peakBytes(state *os.ProcessState) float64 {
	peak := float64(state.SysUsage().(*syscall.Rusage).Maxrss)
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak * 1024
}

func BenchmarkLeapfrog(b *testing.B) {
	rows, parsegate := publishedRows(b, "leapfrog", 12), buildBinary(b)
	var all [][]string
	for _, row := range rows {
		line := slices.Concat(row.args, row.condition)
		parsegate.measure(b, row.name, line)
		all = append(all, line)
	}
	parsegate.measure(b, "all", all...)
}

// BenchmarkWhippersnapper checks each parser against itself. Names give the source's size, which
// is what time should be linear in.
func BenchmarkWhippersnapper(b *testing.B) {
	root, parsegate := testenv.Corpus(b, "whippersnapper"), buildBinary(b)
	size := func(path string) int { return len(testenv.ReadFile(b, path)) }
	for _, family := range []string{"parse-field", "parse-header", "parse-complex"} {
		paths, _ := filepath.Glob(filepath.Join(root, family, "*.p4"))
		slices.SortStableFunc(paths, func(x, y string) int { return size(x) - size(y) })
		for _, path := range paths {
			parsegate.measure(b, fmt.Sprintf("%s/%s/%dB", family, filepath.Base(path), size(path)), asPublished(path, path))
		}
	}
}

func BenchmarkBuildBaselines(b *testing.B) {
	parsegate, object := buildBinary(b), filepath.Join(b.TempDir(), "out.o")
	for _, name := range testenv.Baselines {
		export := "key"
		if name == "filter" {
			export = "none"
		}
		parsegate.measure(b, name, []string{"build", testenv.BaselineSpec(b, name), "-o", object, "--export", export})
	}
}

func BenchmarkBuildStock(b *testing.B) {
	parsegate, dir := buildBinary(b), b.TempDir()
	for _, spec := range stock.Specs {
		path := filepath.Join(dir, spec.Name+".p4")
		if err := os.WriteFile(path, spec.Source(), 0o666); err != nil {
			b.Fatal(err)
		}
		parsegate.measure(b, spec.Name, []string{"build", path, "-o", filepath.Join(dir, "out.o")})
	}
}

func BenchmarkBuildLargePrograms(b *testing.B) {
	root, parsegate, object := testenv.Corpus(b, "p4c"), buildBinary(b), filepath.Join(b.TempDir(), "out.o")
	for _, program := range []struct{ name, path, flags string }{
		{"switch", "switch_p4_16.p4", ""},
		{"fabric", "fabric_20190420/fabric.p4", ""},
		{"fabric-full", "fabric_20190420/fabric.p4", "-DWITH_IPV6 -DWITH_SPGW -DWITH_INT_SOURCE -DWITH_INT_TRANSIT -DWITH_INT_SINK"},
		{"pins_middleblock", "pins/pins_middleblock.p4", ""},
	} {
		line := []string{"build", filepath.Join(root, program.path), "-o", object, "--unspecified", "zero"}
		parsegate.measure(b, program.name, append(line, strings.Fields(program.flags)...))
	}
}

func BenchmarkProveClang(b *testing.B) {
	parsegate := buildBinary(b)
	for _, name := range testenv.Baselines {
		for _, version := range []int{14, 19} {
			for _, build := range [][2]string{{"1", "v1"}, {"1", "v3"}, {"2", "v1"}, {"2", "v3"}} {
				clang := testenv.Clang{Version: version, Opt: build[0], CPU: build[1]}
				parsegate.measure(b, name+"/"+clang.String(), []string{"check", testenv.BaselineSpec(b, name), clang.Baseline(b, name)})
			}
		}
	}
}

// chain is a spec with count headers, each of which says whether another follows.
func chain(count int) []byte {
	var headers, states strings.Builder
	for i := range count {
		fmt.Fprintf(&headers, "  link_t h%d;\n", i)
		fmt.Fprintf(&states, "  state s%d { pkt.extract(hdr.h%d); transition select(hdr.h%d.next) { 0: accept; %d: s%d; } }\n", i, i, i, i+1, i+1)
	}
	return fmt.Appendf(nil, `#include <core.p4>
header link_t { bit<16> next; bit<16> data; }
struct headers_t {
%s}
parser P(packet_in pkt, out headers_t hdr) {
  state start { transition s0; }
%s  state s%d { transition accept; }
}
`, &headers, &states, count)
}

func BenchmarkTenfoldCapture(b *testing.B) {
	parsegate, path := buildBinary(b), filepath.Join(b.TempDir(), "traffic.pcap")
	frames := capturetest.Traffic(b, "flowkey", "common")
	for _, copies := range []int{4, 40, 400} {
		file, err := os.Create(path)
		if err != nil {
			b.Fatal(err)
		}
		if err := errors.Join(capture.WriteFrames(file, slices.Repeat(frames, copies)...), file.Close()); err != nil {
			b.Fatal(err)
		}
		parsegate.measure(b, fmt.Sprint(copies*len(frames)), []string{"parse", testenv.BaselineSpec(b, "flowkey"), path, "--json"})
	}
}
