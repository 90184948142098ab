package bench

import (
	"strconv"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/compile"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/types"
)

// unproven compiles a spec without the proof, so that replay alone judges the compiler.
func unproven(t *testing.T, spec *types.Program, exports []string) *object.Object {
	t.Helper()
	lowered, err := p4.Lower(spec, p4.Options{})
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := compile.Compile(lowered, compile.Options{Exports: exports, Build: object.Build{Parser: spec.Parser, Unspecified: "any"}})
	if err != nil {
		t.Fatal(err)
	}
	return readObject(t, compiled.Object)
}

// mustBuild compiles and proves a baseline, as a user would.
func mustBuild(t testing.TB, name string) []byte {
	t.Helper()
	return buildSpec(t, testenv.BaselineSpec(t, name), likeC(name))
}

func loadParser(t testing.TB, path string) *check.Parser {
	t.Helper()
	parser, err := check.Load(path, claim.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return parser
}

func buildSpec(t testing.TB, path string, exports []string) []byte {
	t.Helper()
	built, err := build.Object(t.Context(), loadParser(t, path), build.Options{Export: exports})
	if err != nil {
		t.Fatal(err)
	}
	if built.Outcome != cert.Holds {
		t.Fatalf("%s: %v %s", path, built.Outcome, built.Reason)
	}
	return built.Object
}

// likeC gives the exports of a baseline's hand-written C.
func likeC(name string) []string {
	if name == "filter" {
		return []string{"none"}
	}
	return []string{"key"}
}

func TestCompiledBaselinesAgree(t *testing.T) {
	testenv.NeedKernel(t)
	for _, name := range testenv.Baselines {
		for label, exports := range map[string][]string{"like-C": likeC(name), "all": nil} {
			t.Run(name+"/"+label, func(t *testing.T) {
				spec := baselineSpec(t, name)
				file := unproven(t, spec, exports)
				frames := withCuts(capturetest.Traffic(t, name, "varied"))
				if got := replay(t, spec, file, ReplayOptions{}, frames...); got.Mismatches != 0 || got.Packets != len(frames) {
					t.Errorf("got %+v", got)
				}
				t.Run("corpus", func(t *testing.T) {
					for path, packets := range corpusCaptures(t) {
						got, err := Replay(t.Context(), spec, file, path, ReplayOptions{})
						if err != nil || got.Mismatches != 0 || got.Packets+got.Skipped[skippedLong] != packets {
							t.Errorf("%s, of %d packets: got %+v, %v", path, packets, got, err)
						}
					}
				})
			})
		}
	}
}

// corpusCaptures gives each capture's number of packets.
func corpusCaptures(t *testing.T) map[string]int {
	t.Helper()
	captures := map[string]int{}
	index := strings.TrimSpace(string(testenv.ReadFile(t, testenv.Corpus(t, "captures", "index.tsv"))))
	for _, line := range strings.Split(index, "\n")[1:] {
		column := strings.Split(line, "\t")
		packets, err := strconv.Atoi(column[3])
		if err != nil {
			t.Fatal(err)
		}
		captures[testenv.Corpus(t, "captures", column[0])] = packets
	}
	return captures
}
