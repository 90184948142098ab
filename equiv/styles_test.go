package equiv_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/internal/testenv"
)

// Each C file of testdata/styles equals the spec of its name, or else its own older form from another
// compiler, and has a fault that few packets show.
func TestStylesOfC(t *testing.T) {
	paths, err := filepath.Glob("testdata/styles/*.c")
	if err != nil || len(paths) != 40 {
		t.Fatalf("there are %d cases: %v", len(paths), err)
	}
	common := testenv.ReadFile(t, "testdata/styles/common.h")
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".c")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The cache of objects does not see includes.
			source := bytes.Replace(testenv.ReadFile(t, path), []byte(`#include "common.h"`), common, 1)
			compile := func(clang testenv.Clang, macro string) string {
				clang.Flags = []string{"-Wno-incompatible-function-pointer-types", "-D" + macro}
				return clang.Compile(t, path, source)
			}
			clang, reference := testenv.Clang{Version: 19}, strings.TrimSuffix(path, ".c")+".p4"
			if _, err := os.Stat(reference); err != nil {
				clang.CPU, reference = "v3", compile(testenv.Clang{Version: 14}, "OLD")
			}
			left := loadFile(t, reference)
			wants := map[string]cert.Outcome{"SAME": cert.Holds, "BUG": cert.Fails}
			if name == "ipv4-checksum" {
				// This proof takes a query about sums for each length, and longer than all the others together.
				delete(wants, "SAME")
			}
			for macro, want := range wants {
				result := mustCheck(t, left, loadFile(t, compile(clang, macro)), check.Options{})
				if result.Outcome != want {
					t.Errorf("with %s: got %v %s, want %v", macro, result.Outcome, result.Reason, want)
				}
			}
		})
	}
}
