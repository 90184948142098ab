package parsegate_test

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/testenv"
)

// Z3 shares nothing with the checker but the terms that it is given.
func TestZ3AnswersEveryObligationOfTheBaselines(t *testing.T) {
	z3 := testenv.NeedTool(t, "z3")
	for _, name := range testenv.Baselines {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			spec := load(t, testenv.BaselineSpec(t, name), parsegate.LoadOptions{})
			object := load(t, testenv.Clang{}.Baseline(t, name), parsegate.LoadOptions{})
			found, err := parsegate.Check(t.Context(), spec, object, parsegate.CheckOptions{})
			wantAnswer(t, found, err, "holds")
			dir := filepath.Join(t.TempDir(), "obligations")
			verified, err := parsegate.Verify(t.Context(), found.Certificate, spec, object, parsegate.VerifyOptions{SMTLIB: dir})
			wantAnswer(t, verified, err, "holds")

			tally := verified.Proof.Tally()
			if 20*tally.BySolver > tally.BySteps {
				t.Errorf("re-checked with %v; steps should settle nearly all", tally)
			}
			// Starting afresh for each script takes Z3 four times as long as a scope does.
			input := bytes.NewBufferString("(set-logic QF_UFBV)\n")
			files, _ := filepath.Glob(filepath.Join(dir, "*.smt2"))
			for _, file := range files {
				_, query, _ := strings.Cut(string(testenv.ReadFile(t, file)), "(set-info :status unsat)\n")
				input.WriteString("(push)\n" + query + "(pop)\n")
			}
			command := exec.CommandContext(t.Context(), z3, "-in")
			command.Stdin = input
			output, err := command.CombinedOutput()
			if count := tally.BySteps + tally.BySolver; err != nil || string(output) != strings.Repeat("unsat\n", count) {
				t.Errorf("%d obligations, and %d times unsat, with the error %v. Else Z3 says: %s",
					count, bytes.Count(output, []byte("unsat\n")), err, bytes.ReplaceAll(output, []byte("unsat\n"), nil))
			}
		})
	}
}
