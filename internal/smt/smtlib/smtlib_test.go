package smtlib_test

import (
	"bytes"
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/smtlib"
	"github.com/parsegate/parsegate/internal/smt/smttest"
	"github.com/parsegate/parsegate/internal/termtest"
	"github.com/parsegate/parsegate/internal/testenv"
)

// recorder keeps each query of a solver as a script, with the answer as its status.
type recorder struct {
	smt.Solver
	scripts *[][]byte
}

func (r recorder) Check(ctx context.Context, conditions []*term.Term) (smt.Answer, smt.Model, error) {
	answer, model, err := r.Solver.Check(ctx, conditions)
	*r.scripts = append(*r.scripts, smtlib.Script(conditions, answer))
	return answer, model, err
}

// The solver tests and seeded queries run through recorders, and cvc5 then answers every file.
func TestCVC5ConfirmsEachFile(t *testing.T) {
	cvc5 := testenv.NeedTool(t, "cvc5")
	var recorded [][]byte
	record := func(b *term.Builder) smt.Solver { return recorder{sat.New(b), &recorded} }
	smttest.Run(t, 100, record)
	for seed := range uint64(150) {
		g := termtest.New(seed, []int{4, 8, 32}[seed%3])
		smttest.Check(t, record(g.Terms), smttest.Query(g)...)
	}

	var scripts, want []string
	for _, text := range recorded {
		script := string(text)
		for _, answer := range []string{"sat", "unsat"} {
			if status := "(set-info :status " + answer + ")\n"; strings.Contains(script, status) {
				scripts, want = append(scripts, strings.Replace(script, status, "", 1)), append(want, answer)
			}
		}
	}
	command := exec.CommandContext(t.Context(), cvc5, "--lang=smt2")
	command.Stdin = strings.NewReader(strings.Join(scripts, "(reset)\n"))
	output, err := command.CombinedOutput()
	got := strings.Fields(string(output))
	if err != nil || len(got) != len(want) || len(want) < 450 {
		t.Fatalf("%d answers to %d queries, %v:\n%s", len(got), len(want), err, output)
	}
	for i := range want {
		if got[i] != want[i] {
			t.Errorf("cvc5 says %s and gini %s of\n%s", got[i], want[i], scripts[i])
		}
	}
}

func TestNamesStayComments(t *testing.T) {
	b := term.NewBuilder()
	name := "é|\r\n(assert false)"
	script := smtlib.Script([]*term.Term{b.Apply(name, 1, b.Input(name, 8))}, smt.Sat)
	for line := range bytes.Lines(script) {
		if code, _, _ := bytes.Cut(line, []byte(";")); bytes.Contains(code, []byte("false")) || bytes.ContainsAny(line, "é\r") {
			t.Errorf("a name escaped in %q", line)
		}
	}
}
