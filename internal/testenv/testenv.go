// Package testenv gives tests their data, their tools and the kernel. A test that lacks one of
// them skips and names it, except under CI=true, where it fails.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// Missing ends a test that cannot run without the thing described.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	message := "missing " + fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(message)
	}
	t.Skip(message)
}

// Must gives the value of a call, or ends the test with its error: Must(os.Open(path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// moduleRoot is found once, so tests may change directory afterwards.
var moduleRoot, moduleRootErr = findModuleRoot()

func findModuleRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("no go.mod above %s", start)
}

// Root returns an absolute path below the top of the repository.
func Root(t testing.TB, elem ...string) string {
	t.Helper()
	if moduleRootErr != nil {
		t.Fatal(moduleRootErr)
	}
	return filepath.Join(moduleRoot, filepath.Join(elem...))
}

// Testdata returns an absolute path below the repository's top-level testdata directory.
func Testdata(t testing.TB, elem ...string) string {
	t.Helper()
	return Root(t, "testdata", filepath.Join(elem...))
}

// Corpus returns an absolute path below the directory named by PARSEGATE_CORPUS. The corpus is
// not part of the repository, so without it the test skips even in CI.
func Corpus(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("PARSEGATE_CORPUS")
	if dir == "" {
		t.Skip("missing corpus: set PARSEGATE_CORPUS")
	}
	if !filepath.IsAbs(dir) {
		dir = Root(t, dir)
	}
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("PARSEGATE_CORPUS: %v", err)
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

// ReadFile returns a file's contents or fails the test.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// NeedTool returns the path of the first of the named programs that is installed.
func NeedTool(t testing.TB, name string, alternatives ...string) string {
	t.Helper()
	for _, candidate := range append([]string{name}, alternatives...) {
		// Debian keeps bpftool and ip in /usr/sbin, which is not on a plain user's PATH.
		for _, file := range []string{candidate, "/usr/sbin/" + candidate} {
			if path, err := exec.LookPath(file); err == nil {
				return path
			}
		}
	}
	Missing(t, "tool %s", name)
	return ""
}

var kernelErr = sync.OnceValue(probeKernel)

// NeedKernel ends the test unless this process can load and run XDP programs.
func NeedKernel(t testing.TB) {
	t.Helper()
	if err := kernelErr(); err != nil {
		Missing(t, "kernel access: %v", err)
	}
}

// HaveKernel is NeedKernel for tests that have work to do either way. In CI it fails rather than
// return false.
func HaveKernel(t testing.TB) bool {
	t.Helper()
	if os.Getenv("CI") == "true" {
		NeedKernel(t)
	}
	return kernelErr() == nil
}
