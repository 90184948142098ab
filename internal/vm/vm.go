// Package vm runs a test inside other kernels, under QEMU. `make test-vm` fetches the kernels and
// runs every test whose name begins with TestVM.
//
// The guest's root file system holds the test binary and the files that the test provides. It has
// two virtio devices, eth0 and eth1, which reach only each other, and it can make veth pairs, taps,
// bridges, bonds, VLAN devices, macvlans and netdevsim devices. It is emulated and so about fifteen times
// slower than the host: compile and prove before booting.
package vm

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parsegate/parsegate/internal/testenv"
)

const (
	// kernelsVariable lists directories as scripts/kernels.sh makes them.
	kernelsVariable = "PARSEGATE_VM_KERNELS"
	// testVariable is set only in the guest, by the kernel's command line. It names the test.
	testVariable = "PARSEGATE_VM_TEST"
	modulesDir   = "modules"
	// passed is the guest's last word if the test ran and passed.
	passed = "vm: the test passed"
	// patience is many times what a test needs on a busy machine.
	patience = 8 * time.Minute
)

// Test calls prepare on the host, to fill the directory that becomes the guest's root. It then
// boots each kernel and calls guest there. It must be the only thing that a top-level test does.
func Test(t *testing.T, prepare func(root string), guest func(t *testing.T)) {
	t.Helper()
	if os.Getenv(testVariable) != "" {
		guest(t)
		return
	}
	kernels := filepath.SplitList(os.Getenv(kernelsVariable))
	if len(kernels) == 0 {
		t.Skip("runs under make test-vm")
	}
	qemu := testenv.NeedTool(t, "qemu-system-x86_64")
	root := t.TempDir()
	prepare(root)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	Write(t, root, "init", testenv.ReadFile(t, self))
	files := archive(t, root, ".")
	var boots sync.WaitGroup
	for _, kernel := range kernels {
		// The kernel unpacks archives that follow each other.
		initrd := filepath.Join(t.TempDir(), "initrd")
		Write(t, filepath.Dir(initrd), "initrd", append(archive(t, kernel, modulesDir), files...))
		boots.Go(func() {
			t.Run(filepath.Base(kernel), func(sub *testing.T) { boot(sub, qemu, kernel, initrd, t.Name()) })
		})
	}
	boots.Wait()
}

func boot(t *testing.T, qemu, kernel, initrd, test string) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	console, err := exec.CommandContext(ctx, qemu, "-accel", "tcg", "-m", "1536", "-nodefaults", "-display", "none",
		"-serial", "stdio", "-no-reboot", "-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", initrd,
		"-append", "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off ipv6.disable=1 "+testVariable+"="+test,
		"-netdev", "hubport,id=a,hubid=0", "-device", "virtio-net-pci,netdev=a,romfile=",
		"-netdev", "hubport,id=b,hubid=0", "-device", "virtio-net-pci,netdev=b,romfile=").CombinedOutput()
	// The prefix keeps go test from reading the guest's results as this test's own.
	log := "| " + strings.ReplaceAll(strings.TrimSpace(string(console)), "\r\n", "\n| ")
	if err != nil || !bytes.Contains(console, []byte(passed)) || !bytes.Contains(console, []byte("--- PASS: "+test+" ")) {
		t.Fatalf("the test did not pass in the guest (QEMU: %v)\n%s", errors.Join(err, ctx.Err()), log)
	}
	t.Logf("\n%s", log)
}

// archive packs what lies at and below a path in dir.
func archive(t *testing.T, dir, path string) []byte {
	t.Helper()
	var names strings.Builder
	err := fs.WalkDir(os.DirFS(dir), path, func(name string, _ fs.DirEntry, err error) error {
		names.WriteString(name + "\n")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	cpio := exec.Command(testenv.NeedTool(t, "cpio"), "--quiet", "-o", "-H", "newc", "-R", "0:0")
	cpio.Dir, cpio.Stdin = dir, strings.NewReader(names.String())
	data, err := cpio.Output()
	if err != nil {
		t.Fatalf("cpio: %v", err)
	}
	return data
}

// Write gives the guest a file, which it may also execute.
func Write(t testing.TB, root, path string, data []byte) {
	t.Helper()
	path = filepath.Join(root, path)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o755)); err != nil {
		t.Fatal(err)
	}
}

var libraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// AddTool gives the guest one of the host's programs, on its PATH, with the libraries that it needs.
func AddTool(t testing.TB, root, name string) {
	t.Helper()
	tool := testenv.NeedTool(t, name)
	Write(t, root, filepath.Join("bin", name), testenv.ReadFile(t, tool))
	libraries, err := exec.Command("ldd", tool).Output()
	if err != nil {
		t.Fatalf("ldd %s: %v", tool, err)
	}
	for _, match := range libraryPath.FindAllStringSubmatch(string(libraries), -1) {
		Write(t, root, match[1], testenv.ReadFile(t, match[1]))
	}
}

// AddCommand builds a main package of this module and puts it on the guest's PATH.
func AddCommand(t testing.TB, root, pkg string) {
	t.Helper()
	build := exec.Command("go", "build", "-o", filepath.Join(root, "bin", filepath.Base(pkg)), "./"+pkg)
	build.Dir, build.Env = testenv.Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if log, err := build.CombinedOutput(); err != nil {
		t.Fatalf("go build %s: %v\n%s", pkg, err, log)
	}
}
