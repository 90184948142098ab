package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Link joins BPF objects with bpftool.
func Link(t testing.TB, objects ...[]byte) []byte {
	t.Helper()
	dir := t.TempDir()
	linked := filepath.Join(dir, "linked.o")
	args := []string{"gen", "object", linked}
	for i, object := range objects {
		path := filepath.Join(dir, fmt.Sprint(i, ".o"))
		if err := os.WriteFile(path, object, 0o644); err != nil {
			t.Fatal(err)
		}
		args = append(args, path)
	}
	if log, err := exec.Command(NeedTool(t, "bpftool"), args...).CombinedOutput(); err != nil {
		t.Fatalf("bpftool: %v\n%s", err, log)
	}
	return ReadFile(t, linked)
}
