package difftest_test

import (
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/difftest"
	"github.com/parsegate/parsegate/internal/testenv"
)

func TestPairsSlice(t *testing.T) {
	testenv.NeedKernel(t)
	s := mustAgreeOn(t, difftest.Options{Phase: difftest.Pairs, Seed: 1, Cases: 1000},
		"proofs about parsers", "witnesses about parsers", "differences that the kernel showed first")
	mix := s.Pairs
	if mix.Distinct != s.Cases-s.Skipped-s.Undecided || mix.Parsers != 960 || mix.Parsers+mix.Programs != mix.Distinct {
		t.Errorf("%+v gave %d distinct pairs, %d of parsers and %d of programs",
			s.Counts, mix.Distinct, mix.Parsers, mix.Programs)
	}
	if mix.ParserLoops == 0 || mix.ParserLoops == mix.Parsers || mix.ProgramLoops == 0 {
		t.Errorf("%d pairs of parsers and %d of programs have loops", mix.ParserLoops, mix.ProgramLoops)
	}
}

func TestPairsAreNotRepeated(t *testing.T) {
	options := difftest.Options{Phase: difftest.Pairs, Size: 1, Cases: 500, Families: []string{"specs"}, NoKernel: true}
	if _, err := difftest.Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), "only 435 pairs") {
		t.Errorf("500 pairs of 30 parsers: %v", err)
	}
}
