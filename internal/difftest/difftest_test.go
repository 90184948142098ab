package difftest_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/difftest"
	"github.com/parsegate/parsegate/internal/testenv"
)

// mustAgree is mustAgreeOn for a run that has specs.
func mustAgree(t *testing.T, options difftest.Options, work ...string) *difftest.Summary {
	t.Helper()
	return mustAgreeOn(t, options, append(work, "proofs", "interpreter and automaton runs")...)
}

// mustAgreeOn also bounds the share of cases that got no answer, and wants each named kind of work done.
func mustAgreeOn(t *testing.T, options difftest.Options, work ...string) *difftest.Summary {
	t.Helper()
	options.NoKernel, options.Timeout = !testenv.HaveKernel(t), time.Minute
	if options.NoKernel && os.Getenv("CI") == "true" {
		testenv.NeedKernel(t)
	}
	s, err := difftest.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%+v %v %v", s.Counts, s.Kinds, s.Work)
	for _, f := range s.Findings {
		t.Errorf("%s case %d: %s: %s", f.Family, f.Number, f.Kind, f.Detail)
	}
	if s.Cases == 0 || s.Undecided > s.Cases/25 {
		t.Errorf("%d of %d cases are undecided: %v", s.Undecided, s.Cases, s.Kinds)
	}
	if !options.NoKernel {
		work = append(work, "kernel runs")
	}
	for _, what := range append(work, "lifted runs") {
		if s.Work[what] == 0 {
			t.Errorf("there were no %s", what)
		}
	}
	return s
}

func TestRandomSlice(t *testing.T) {
	mustAgree(t, difftest.Options{Phase: difftest.Random, Seed: 1, Cases: 1600},
		"witnesses", "model runs", "forged certificates", "rewritten terms proven")
}

// A case that the kernel refuses is only skipped, so this makes sure that each kind of effect gets through.
func TestEffectsSlice(t *testing.T) {
	testenv.NeedKernel(t)
	options := difftest.Options{Phase: difftest.Random, Seed: 2, Cases: 120, Families: []string{"effects", "changes"}}
	s := mustAgreeOn(t, options, effectsWork...)
	if s.Skipped > s.Cases/4 {
		t.Errorf("%d of %d cases are skipped: %v", s.Skipped, s.Cases, s.Kinds)
	}
}

var effectsWork = []string{
	"proofs", "witnesses shown in the kernel",
	"programs with effects: packet", "programs with effects: context", "programs with effects: target",
	"programs with effects: map", "programs with effects: global", "programs with effects: events",
}

func TestExhaustiveSlice(t *testing.T) {
	if s := mustAgree(t, difftest.Options{Phase: difftest.Exhaustive, Size: 1, Families: []string{"specs"}}, "witnesses"); s.Cases != 30*31/2 {
		t.Errorf("there are %d pairs of the 30 parsers with one state", s.Cases)
	}
	if s, err := difftest.Run(t.Context(), difftest.Options{Phase: difftest.Exhaustive, Seed: 1, Cases: 2000, NoKernel: true}); err != nil ||
		s.Counts != (difftest.Counts{Cases: 2000}) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func load(t *testing.T, path string) *parsegate.Parser {
	t.Helper()
	spec, err := parsegate.Load(path, parsegate.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestRealSlice(t *testing.T) {
	mustAgree(t, difftest.Options{Phase: difftest.Real,
		Specs: []*parsegate.Parser{load(t, testenv.BaselineSpec(t, "filter")), load(t, testenv.BaselineSpec(t, "flowkey"))}})
}

func TestShardsMakeUpTheWhole(t *testing.T) {
	for _, options := range []difftest.Options{
		{Phase: difftest.Random, Cases: 50, Families: []string{"rewrites"}},
		{Phase: difftest.Exhaustive, Cases: 20, Families: []string{"specs"}},
	} {
		run := func(shard, shards uint64) *difftest.Summary {
			options.Seed, options.NoKernel, options.Shard, options.Shards = 5, true, shard, shards
			s, err := difftest.Run(t.Context(), options)
			if err != nil {
				t.Fatal(err)
			}
			return s
		}
		cases, work := uint64(0), map[string]int64{}
		for shard := range uint64(3) {
			part := run(shard, 3)
			cases += part.Cases
			for what, count := range part.Work {
				work[what] += count
			}
		}
		if whole := run(0, 1); cases != options.Cases || !maps.Equal(work, whole.Work) {
			t.Errorf("%s: the shards did %v in %d cases, the whole %v", options.Phase, work, cases, whole.Work)
		}
	}
}

func TestAnInterruptedRunIsAnError(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := difftest.Run(ctx, difftest.Options{Phase: difftest.Random, NoKernel: true, Progress: func(difftest.Counts, uint64) { stop() }})
	if err == nil {
		t.Error("it passed")
	}
}

// TestPastFindings runs the shrunk case of each fault that difftest has found.
func TestPastFindings(t *testing.T) {
	testenv.NeedKernel(t)
	dirs, err := filepath.Glob("testdata/found/*")
	if err != nil || len(dirs) == 0 {
		t.Fatal(dirs, err)
	}
	for _, dir := range dirs {
		if s, err := difftest.Reproduce(t.Context(), dir, difftest.Options{}); err != nil || s.Counts != (difftest.Counts{Cases: 1}) {
			t.Errorf("%s: got %+v, %v", dir, s, err)
		}
	}
}

func TestShrinkPairKeepsTheUsersDifference(t *testing.T) {
	path := testenv.BaselineSpec(t, "flowkey")
	text := string(testenv.ReadFile(t, path))
	for _, slip := range [][2]string{{"0x88a8", "0x88a9"}, {"ihl >= 5", "ihl >= 6"}} {
		changed := strings.ReplaceAll(text, slip[0], slip[1])
		right, err := parsegate.LoadBytes(filepath.Join(filepath.Dir(path), "changed.p4"), []byte(changed), parsegate.LoadOptions{})
		if err != nil || changed == text {
			t.Fatalf("%q: %v", slip, err)
		}
		shrunk, err := difftest.ShrinkPair(t.Context(), load(t, path), right, parsegate.CheckOptions{})
		if err != nil {
			t.Fatal(err)
		}
		left := string(shrunk.Sources[0])
		if !shrunk.Minimal || slices.Max(shrunk.After[:]) > 2 || !strings.Contains(left, slip[0]) && !strings.Contains(string(shrunk.Sources[1]), slip[1]) {
			t.Errorf("%q: got\n%s\n%s", slip, left, shrunk.Sources[1])
		}
	}
}
