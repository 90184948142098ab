package interop_test

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/interop"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/watchdog"
)

func checkFiles(t testing.TB, assume []string, paths ...string) *interop.Result {
	t.Helper()
	path, err := check.LoadAll(paths, make([]claim.LoadOptions, len(paths)))
	if err != nil {
		t.Fatal(err)
	}
	result, err := interop.Check(t.Context(), path, interop.Options{Assume: assume})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestSurveyProgramsSendToThemselves(t *testing.T) {
	for name, want := range map[string]cert.Outcome{
		"basic_forward": cert.Holds, "basic_tunnel": cert.Holds, "ecmp": cert.Holds, "ndp_router_16": cert.Holds,
		"stag": cert.Fails, "linearroad_16": cert.Fails, "beamer_16": cert.Undecided,
	} {
		file := testenv.Corpus(t, "survey", name+".p4")
		if result := checkFiles(t, []string{"left.accepted"}, file, file); result.Outcome != want {
			t.Errorf("%s: got %s, want %s", name, summary(result), want)
		}
	}
}

func TestBaselines(t *testing.T) {
	for pair, want := range map[[2]string]int{{"tcpopts", "tunnel"}: 0, {"filter", "flowkey"}: 3, {"flowkey", "filter"}: 10} {
		result := checkFiles(t, nil, testenv.BaselineSpec(t, pair[0]), testenv.BaselineSpec(t, pair[1]))
		if len(result.Findings) != want || len(result.Unexplored) > 0 {
			t.Errorf("%v: got %s, want %d findings", pair, summary(result), want)
		}
	}
}

// BenchmarkBaselinePairs also reports processor time, and the most memory that the process has held so far.
func BenchmarkBaselinePairs(b *testing.B) {
	for _, sender := range testenv.Baselines {
		for _, receiver := range testenv.Baselines {
			b.Run(sender+"-"+receiver, func(b *testing.B) {
				debug.FreeOSMemory()
				var result *interop.Result
				before := watchdog.CPUTime()
				for b.Loop() {
					result = checkFiles(b, nil, testenv.BaselineSpec(b, sender), testenv.BaselineSpec(b, receiver))
				}
				if len(result.Unexplored) > 0 {
					b.Fatal(result.Unexplored)
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric((watchdog.CPUTime()-before).Seconds()/float64(b.N), "cpu-s/op")
				b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
				b.ReportMetric(float64(len(result.Findings)), "findings")
			})
		}
	}
}
