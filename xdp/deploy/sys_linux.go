package deploy

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/internal/shell"
)

func lacking(wanted []string) (missing []string, err error) {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return nil, err
	}
	has := func(bit int) bool { return sets[bit/32].Effective>>(bit%32)&1 != 0 }
	bits := map[string]int{
		"CAP_BPF":       unix.CAP_BPF,
		"CAP_NET_ADMIN": unix.CAP_NET_ADMIN,
		"CAP_PERFMON":   unix.CAP_PERFMON,
		"CAP_SYS_ADMIN": unix.CAP_SYS_ADMIN,
	}
	for _, name := range wanted {
		// CAP_SYS_ADMIN takes in CAP_BPF and CAP_PERFMON.
		if !has(bits[name]) && (name == "CAP_NET_ADMIN" || !has(unix.CAP_SYS_ADMIN)) {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

// checkOwner refuses a directory in which another user could put a parser. It need not exist.
func checkOwner(dir string) error {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return storageError(err)
	}
	if !info.IsDir() {
		return fmt.Errorf("%s is not a directory", dir)
	}
	const byGroup, byOthers = 0o020, 0o002
	stat := info.Sys().(*syscall.Stat_t)
	ownedByOther := stat.Uid != 0 && int(stat.Uid) != os.Geteuid()
	openToOthers := stat.Mode&byOthers != 0 || stat.Mode&byGroup != 0 && stat.Gid != 0
	if ownedByOther || openToOthers {
		remedy := shell.Command("chown", "root", dir) + " && " + shell.Command("chmod", "go-w", dir)
		return diag.Machinef("other users can write to %s, so it cannot hold a deployment; "+
			"choose another %s, or run: %s", dir, option.StateDir, remedy)
	}
	return nil
}

func lockFile(file *os.File, exclusive bool) error {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	for {
		if err := unix.Flock(int(file.Fd()), how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// markDirectory takes a read lock of the kind that belongs to an open file. That kind has no bearing
// on lockFile's, and isMarked can test for it without taking it.
func markDirectory(dir string) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func isMarked(dir string) bool {
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock)
	return err == nil && lock.Type != unix.F_UNLCK
}

// enteredNamespace gives iproute2's name for this thread's network namespace, unless the parent
// process is in it too.
func enteredNamespace() string {
	const ours, named = "/proc/thread-self/ns/net", "/run/netns"
	if samePlace(ours, fmt.Sprintf("/proc/%d/ns/net", os.Getppid())) {
		return ""
	}
	entries, _ := os.ReadDir(named)
	for _, entry := range entries {
		if samePlace(ours, filepath.Join(named, entry.Name())) {
			return entry.Name()
		}
	}
	return ""
}

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})

func sinceBoot() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}

func isBPFFS(dir string) bool {
	var info unix.Statfs_t
	return unix.Statfs(dir, &info) == nil && uint32(info.Type) == unix.BPF_FS_MAGIC
}

func bpfMounts() (mounts []mount) {
	table, _ := os.ReadFile("/proc/thread-self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[2] == "bpf" {
			mounts = append(mounts, mount{fields[0], unescape.Replace(fields[1])})
		}
	}
	return mounts
}

// sharesMounts reports whether another process is known to be in this one's mount namespace.
func sharesMounts(pid int) bool {
	ours, err := os.Readlink("/proc/self/ns/mnt")
	theirs, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/mnt", pid))
	return err == nil && ours == theirs
}

func mountBPFFS(dir string) error {
	return unix.Mount(mountSource, dir, "bpf", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "mode=0700")
}

func unmount(dir string) error { return unix.Unmount(dir, 0) }

// networkNamespace names this thread's, for as long as it exists.
func networkNamespace() string {
	name, _ := os.Readlink("/proc/thread-self/ns/net")
	return name
}

// newDeviceMap makes a map in a NIC's memory, which cilium/ebpf has no option for.
func newDeviceMap(spec *ebpf.MapSpec, index int) (*ebpf.Map, error) {
	// This is the beginning of union bpf_attr for BPF_MAP_CREATE.
	attributes := struct {
		kind, keySize, valueSize, entries, flags, innerMap, numaNode uint32
		name                                                         [unix.BPF_OBJ_NAME_LEN]byte
		index                                                        uint32
	}{
		kind:      uint32(spec.Type),
		keySize:   spec.KeySize,
		valueSize: spec.ValueSize,
		entries:   spec.MaxEntries,
		flags:     spec.Flags,
		index:     uint32(index),
	}
	copy(attributes.name[:unix.BPF_OBJ_NAME_LEN-1], spec.Name)
	size := unsafe.Sizeof(attributes)
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_MAP_CREATE, uintptr(unsafe.Pointer(&attributes)), size)
	if errno != 0 {
		return nil, errno
	}
	return ebpf.NewMapFromFD(int(fd))
}

// GuardCommand gives an Options.StartGuard that runs a program in a session of its own, with no
// terminal. The program must print a line once it is running, and then call Guard.
func GuardCommand(path string, args ...string) func() error {
	return func() error {
		// logind may kill all that a login started. A scope of its own keeps the guard's namespaces.
		_, err := os.Stat("/run/systemd/system")
		inScope := append([]string{"--scope", "--quiet", "--collect", "--", path}, args...)
		if err == nil && startDetached("systemd-run", inScope) == nil {
			return nil
		}
		return startDetached(path, args)
	}
}

func startDetached(path string, args []string) error {
	guard := exec.Command(path, args...)
	guard.Dir, guard.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	output, err := guard.StdoutPipe()
	if err != nil {
		return err
	}
	if err := guard.Start(); err != nil {
		return err
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return errors.Join(errors.New("it ended at once"), guard.Wait())
	}
	go func() { _ = guard.Wait() }()
	return nil
}
