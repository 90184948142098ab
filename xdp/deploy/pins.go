package deploy

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/xdp"
)

// A deployment's directory of pins holds the link, the mirror, a directory of maps named by the
// program's ID, and a symbolic link to that.
const (
	linkPin   = "link"
	mirrorPin = "mirror-of-state"
	mapsLink  = "maps"
)

// These lie among a program's maps. No map's name has a "-".
const (
	// nextMapsDir holds the maps of the next program.
	nextMapsDir  = "next-program"
	programPin   = "parser-program"
	inventoryPin = "inventory-of-maps"
	// asideDir holds the maps that only an earlier release has.
	asideDir = "set-aside"
	// originalsDir holds the maps that were copied, until the copies have caught up.
	originalsDir = "being-copied"
)

const (
	systemBPFFS = "/sys/fs/bpf"
	// ownBPFFS is a mount point in the state directory.
	ownBPFFS = "bpf"
	// mountSource marks a file system that parsegate mounted, and so may unmount.
	mountSource = "parsegate"
	// pinsDepth is how far below a mount point lost pins are looked for. Other tools keep large trees there.
	pinsDepth = 4
)

var pinsName = regexp.MustCompile(`^parsegate-[0-9a-f]{12}$`)

func (s store) pinsName() string { return "parsegate-" + digest([]byte(s.dir))[:12] }

// mount is a mounted BPF file system.
type mount struct{ source, dir string }

// allPins lists the directory of pins of every deployment, whatever its state directory.
func allPins() (found []string) {
	var search func(dir string, depth int)
	search = func(dir string, depth int) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch {
			case !entry.IsDir():
			case pinsName.MatchString(entry.Name()):
				found = append(found, path)
			case depth > 1:
				search(path, depth-1)
			}
		}
	}
	for _, m := range bpfMounts() {
		// Another file system may have been mounted over it.
		if isBPFFS(m.dir) {
			search(m.dir, pinsDepth)
		}
	}
	return found
}

// choosePins finds the directory for a new link. Pins that have outlasted their device stay where
// they are, for they hold the user's maps.
func (p *plan) choosePins() error {
	own := filepath.Join(p.StateDir, ownBPFFS)
	candidates := []string{filepath.Dir(p.Pins), own, systemBPFFS}
	if p.BPFFS != "" {
		given, err := filepath.Abs(p.BPFFS)
		if err != nil || !isBPFFS(given) {
			return diag.Machinef("%s is not in a BPF file system; mount one with: %s", given, mountCommand(given))
		}
		candidates = []string{given}
	}
	if isBPFFS(p.Pins) {
		return nil
	}
	// A new mount ends with its namespace, and takes the parser with it. So outside the namespace of
	// the first process, any mount that is there already is the better bet.
	if !sharesMounts(1) {
		for _, other := range bpfMounts() {
			candidates = append(candidates, other.dir)
		}
	}
	for _, dir := range candidates {
		if filepath.IsAbs(dir) && isBPFFS(dir) {
			p.Pins = filepath.Join(dir, p.store.pinsName())
			return nil
		}
	}
	if !sharesMounts(1) && !sharesMounts(os.Getppid()) {
		return diag.Machinef("no BPF file system is mounted, and one mounted from here would vanish with this command, "+
			"as under 'ip netns exec'; first run, outside it: %s", mountCommand(p.StateDir, own))
	}
	p.Pins = filepath.Join(own, p.store.pinsName())
	p.warn("no BPF file system was mounted, so the pins go in a new one on " + own +
		"; the parser lasts as long as that mount and its namespace")
	return nil
}

// mountCommand makes the directories, and mounts a BPF file system on the last.
func mountCommand(dirs ...string) string {
	mkdir := shell.Command(append([]string{"mkdir", "-p", "-m", "700"}, dirs...)...)
	return mkdir + " && " + shell.Command("mount", "-t", "bpf", "bpf", dirs[len(dirs)-1])
}

// makePinsDir mounts a file system if choosePins found none.
func (s *session) makePinsDir() error {
	if root := filepath.Dir(s.Pins); !isBPFFS(root) {
		err := os.MkdirAll(root, 0o700)
		if err == nil {
			err = mountOnce(root)
		}
		if err != nil {
			_ = os.Remove(root)
			return diag.Machinef("no BPF file system is mounted, and mounting one, which takes CAP_SYS_ADMIN, "+
				"failed (%w); run: %s", err, mountCommand(systemBPFFS))
		}
	}
	return storageError(os.MkdirAll(s.Pins, 0o700))
}

// mountOnce keeps deployments to two devices from mounting one file system over the other.
func mountOnce(dir string) error {
	lock, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	err = lockFile(lock, true)
	if err != nil || isBPFFS(dir) {
		return err
	}
	return mountBPFFS(dir)
}

// releaseMount unmounts the file system that makePinsDir mounted, once no deployment uses it.
func (s *session) releaseMount() error {
	own := filepath.Join(s.StateDir, ownBPFFS)
	resolved, _ := filepath.EvalSymlinks(own)
	for _, m := range bpfMounts() {
		if m.source != mountSource || m.dir != resolved {
			continue
		}
		entries, err := os.ReadDir(own)
		if err != nil {
			return storageError(err)
		}
		for _, entry := range entries {
			// Only the kernel can make names with dots there, and it puts a few in a new file system.
			if !strings.Contains(entry.Name(), ".") {
				return nil
			}
		}
		return storageError(errors.Join(unmount(own), os.Remove(own)))
	}
	return nil
}

func (s *session) mapsDir(programID uint32) string {
	return filepath.Join(s.Pins, strconv.FormatUint(uint64(programID), 10))
}

func pinName(mapName string) string { return strings.ReplaceAll(mapName, ".", "_") }

// currentMaps is the directory of the maps that the next parser takes over, or "" if there is none.
func (s *session) currentMaps() string {
	switch {
	case s.Pins == "":
		return ""
	case s.Current != nil && s.Boot == bootID() && exists(s.mapsDir(s.Current.ProgramID)):
		return s.mapsDir(s.Current.ProgramID)
	}
	// The state is lost, or the timer has taken the parser off.
	target, err := os.Readlink(filepath.Join(s.Pins, mapsLink))
	if dir := filepath.Join(s.Pins, target); err == nil && exists(dir) {
		return dir
	}
	return ""
}

// pinMaps pins each map at its path from dir. That also keeps program arrays filled: the kernel
// empties one that only programs refer to.
func pinMaps(dir string, maps map[string]*ebpf.Map) error {
	for name, m := range maps {
		path := filepath.Join(dir, pinName(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return storageError(err)
		}
		// Pinning a map that came from a pin would move that pin, but a clone has none.
		clone, err := m.Clone()
		if err == nil {
			err = errors.Join(clone.Pin(path), clone.Close())
		}
		if err != nil {
			return xdp.KernelError("pin map "+name, err)
		}
	}
	return nil
}

// pointAtMaps makes the path that users know lead to the current maps.
func (s *session) pointAtMaps() error {
	current, path := s.currentMaps(), filepath.Join(s.Pins, mapsLink)
	target, _ := os.Readlink(path)
	if current == "" || target == filepath.Base(current) {
		return nil
	}
	return replacePin(path, func(fresh string) error { return os.Symlink(filepath.Base(current), fresh) })
}

// sweepPins removes the maps of every program but the current one.
func (s *session) sweepPins() error {
	needed := map[string]bool{mirrorPin: true, mapsLink: true, filepath.Base(s.currentMaps()): true}
	for _, h := range hooks {
		needed[h.anchor()] = true
	}
	return errors.Join(s.forgetDispatchers(), storageError(removeAllBut(s.Pins, needed)))
}

// pinnedMap opens a map of the attached program. It gives nil if there is none.
func (s *session) pinnedMap(elem ...string) *ebpf.Map {
	if s.link == nil {
		return nil
	}
	m, err := ebpf.LoadPinnedMap(filepath.Join(s.mapsDir(s.held), filepath.Join(elem...)), nil)
	if err != nil {
		return nil
	}
	return m
}
