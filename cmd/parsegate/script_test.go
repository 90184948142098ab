package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/parsegate/parsegate/internal/smt/z3"
	"github.com/parsegate/parsegate/internal/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"parsegate": main})
}

type testKey struct{}

// TestScripts runs testdata/script. Besides the usual commands a script has:
//
//	exits N COMMAND...      run a command that must end with status N
//	clang SOURCE.c OBJECT   compile C, with any flags that follow; a baseline's or a mutant's name also serves
//	cut FROM TO BYTES       copy the start of a file
//	need kernel|TOOL        skip without it, or fail in CI
//
// It also has the conditions [kernel] and [z3], and the directories $BASELINES, $CASES, $INTEROP and $TCAM.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			env.Setenv("BASELINES", testenv.Testdata(t, "baselines"))
			env.Setenv("INTEROP", testenv.Root(t, "examples", "interop"))
			env.Setenv("TCAM", testenv.Root(t, "examples", "tcam"))
			env.Setenv("CASES", testenv.Testdata(t, "cases"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "clang": clang, "cut": cut, "need": need},
		Condition: func(name string) (bool, error) {
			switch name {
			case "kernel":
				return testenv.HaveKernel(t), nil
			case "z3":
				return z3.Available, nil
			}
			return false, fmt.Errorf("no condition %q", name)
		},
	})
}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits N COMMAND...")
	}
	got := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

func clang(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: clang SOURCE.c OBJECT [FLAG...]")
	}
	t, compiler := testOf(ts), testenv.Clang{Flags: args[2:]}
	var object string
	if source, err := os.ReadFile(ts.MkAbs(args[0])); err == nil {
		object = compiler.Compile(t, args[0], source)
	} else if _, err := os.Stat(testenv.Testdata(t, "baselines", args[0]+".c")); err == nil {
		object = compiler.Baseline(t, args[0])
	} else {
		object = compiler.Mutant(t, args[0])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), testenv.ReadFile(t, object), 0o666))
}

func cut(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) != 3 {
		ts.Fatalf("usage: cut FROM TO BYTES")
	}
	size, err := strconv.Atoi(args[2])
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(ts.ReadFile(args[0])[:size]), 0o666))
}

func need(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		if name == "kernel" {
			testenv.NeedKernel(testOf(ts))
		} else {
			testenv.NeedTool(testOf(ts), name)
		}
	}
}
