package compile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/ebpf/build"
	"github.com/parsegate/parsegate/ebpf/compile"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/testenv"
)

// mustBuild compiles and proves a spec, and counts the styles that it took.
func mustBuild(t *testing.T, path string, defines []string, options build.Options) (result *build.Result, attempts int) {
	t.Helper()
	spec, err := check.Load(path, claim.LoadOptions{SpecOptions: claim.SpecOptions{Unspecified: claim.Zero, Defines: defines}})
	if err != nil {
		t.Fatal(err)
	}
	options.Rewrite = func(object []byte) ([]byte, error) {
		attempts++
		return object, nil
	}
	result, err = build.Object(t.Context(), spec, options)
	if err != nil {
		t.Fatal(err)
	}
	return result, attempts
}

// wantProven fails if the code that ships would be plainer than the fastest.
func wantProven(t *testing.T, result *build.Result, attempts int) {
	t.Helper()
	if result.Outcome != cert.Holds || attempts != 1 {
		t.Errorf("%v after %d styles: %s", result.Outcome, attempts, result.Reason)
	}
}

func TestFastestStyleIsProven(t *testing.T) {
	for name, export := range map[string]string{"filter": "none", "flowkey": "key", "tunnel": "key", "tcpopts": "key"} {
		t.Run(name, func(t *testing.T) {
			result, attempts := mustBuild(t, testenv.BaselineSpec(t, name), nil, build.Options{Export: []string{export}})
			wantProven(t, result, attempts)
		})
	}
	own, _ := filepath.Glob(filepath.Join("testdata", "*.p4"))
	for _, path := range own {
		// The proof search does not yet settle this one in good time. It is tested in the kernel only.
		if filepath.Base(path) == "long-jumps.p4" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			result, attempts := mustBuild(t, path, nil, build.Options{})
			wantProven(t, result, attempts)
		})
	}
}

func TestBlendsAreProven(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			source, profile := compile.LayeredCase(t, seed)
			path := filepath.Join(t.TempDir(), "layered.p4")
			if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
			result, attempts := mustBuild(t, path, nil, build.Options{Profile: profile})
			wantProven(t, result, attempts)
		})
	}
}

func TestCorpusIsProven(t *testing.T) {
	names := strings.Fields(string(testenv.ReadFile(t, testenv.Corpus(t, "p4c", "programs.txt"))))
	refused := 0
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			result, attempts := mustBuild(t, testenv.Corpus(t, "p4c", name), nil, build.Options{})
			if attempts == 0 && strings.Contains(result.Reason, "cannot compile this") {
				refused++
				return
			}
			wantProven(t, result, attempts)
		})
	}
	t.Run("fabric with options", func(t *testing.T) {
		options := []string{"WITH_IPV6", "WITH_SPGW", "WITH_XCONNECT", "WITH_INT_SOURCE", "WITH_INT_TRANSIT", "WITH_INT_SINK"}
		result, attempts := mustBuild(t, testenv.Corpus(t, "p4c", "fabric_20190420", "fabric.p4"), options, build.Options{})
		wantProven(t, result, attempts)
	})
	if refused > len(names)/20 {
		t.Errorf("%d of %d programs use something unmodelled", refused, len(names))
	}
}
