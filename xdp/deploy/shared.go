package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/internal/shell"
	"github.com/parsegate/parsegate/xdp"
)

// sharedMaps are the maps that a transaction is to pin by name, by path. Every device gets the same one.
type sharedMaps map[string]*ebpf.Map

func (set sharedMaps) close() { mapSet(set).close() }

// offer makes m the map for a path, unless that has one.
func (set sharedMaps) offer(path string, m *ebpf.Map) (err error) {
	if set[path] == nil && !exists(path) {
		set[path], err = m.Clone()
	}
	return err
}

// open gives nil if the path has no map yet.
func (set sharedMaps) open(path string) (*ebpf.Map, error) {
	if set[path] != nil {
		return set[path].Clone()
	}
	m, err := ebpf.LoadPinnedMap(path, nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, xdp.KernelError("open "+path, err)
	}
	return m, nil
}

// pin makes pins that outlast the deployment, as libbpf's outlast its process.
func (set sharedMaps) pin(undo *undoLog) error {
	for path, m := range set {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return storageError(err)
		}
		if err := m.Pin(path); err != nil {
			return xdp.KernelError("pin "+path, err)
		}
		undo.add(func() error { return storageError(os.Remove(path)) })
	}
	return nil
}

// sharedPath is where a map that is pinned by name is, or is to go. libbpf looks in /sys/fs/bpf unless
// it is told of another directory, as Target.BPFFS does here.
func (s *session) sharedPath(held *holding) string {
	root, name := filepath.Dir(s.Pins), filepath.Join(held.SharedIn, held.Name)
	beside, system := filepath.Join(root, name), filepath.Join(systemBPFFS, name)
	isPrivate := samePlace(root, filepath.Join(s.StateDir, ownBPFFS)) && s.BPFFS == ""
	if !exists(beside) && (exists(system) || isPrivate && isBPFFS(systemBPFFS)) {
		return system
	}
	return beside
}

// provideShared uses the map that is pinned under the name. If there is none, the deployment's own
// becomes that.
func (h *heir) provideShared(given mapSet, fresh *holding, wanted *ebpf.MapSpec) error {
	path := h.sharedPath(fresh)
	pinned, err := h.transaction.shared.open(path)
	if err != nil {
		return err
	}
	if pinned == nil {
		h.provideMap(given, fresh, wanted)
		fresh.Shared = true
		return nil
	}
	h.opened = append(h.opened, pinned)

	// The kernel knows only the sizes, but the layout is known if this deployment has used the map.
	why := shapeInKernel(pinned).misfit(fresh.Shape)
	isPinned := func(old *holding) bool { return old.m != nil && mapID(old.m) == mapID(pinned) }
	used := h.old.find(userMap, fresh.Name, isPinned)
	if used != nil && why == "" && !isEmpty(pinned) {
		why = used.Shape.misfit(fresh.Shape)
	}
	// On the way back, the map that everybody else uses is worth a size that differs.
	if h.wayBack && why == "" && (h.next.Current.Next != "" || slices.Contains(keyedTypes, pinned.Type())) {
		wanted.MaxEntries = pinned.MaxEntries()
	}
	if err := wanted.Compatible(pinned); err != nil && why == "" {
		why = err.Error()
	}
	if why != "" {
		message := fmt.Sprintf("map %s is pinned by name, and the object cannot use %s: %s", fresh.Name, path, why)
		if !h.wayBack {
			return fmt.Errorf("%s; to have a new one made, run: %s", message, shell.Command("rm", path))
		}
		h.warn(message)
		h.provideMap(given, fresh, wanted)
		fresh.Shared = false
		return nil
	}

	// As in libbpf, the object's own entries go only into a map that is new.
	given[fresh.Name], fresh.Shared, wanted.Contents = pinned, true, nil
	old := h.predecessor(userMap, fresh.Name)
	if used != nil {
		h.handedOn[used] = true
	} else if old != nil && old.m != nil && !old.Shared && !isPartOf(old.m, pinned) {
		h.loseMap(fresh.Name, "it is now "+path+", which lacks some of them")
	}
	return nil
}

// isPartOf is false if that cannot be told.
func isPartOf(part, whole *ebpf.Map) bool {
	if !canList(part.Type()) {
		return isEmpty(part)
	}
	some, partErr := readEntries(part)
	all, wholeErr := readEntries(whole)
	for key, value := range some {
		if !bytes.Equal(all[key], value) {
			return false
		}
	}
	return partErr == nil && wholeErr == nil
}

// unshared lists the maps that should be those pinned under their names, and are not.
func (s *session) unshared() (problems []string) {
	inv, err := s.openInventory()
	if err != nil {
		return []string{err.Error()}
	}
	defer inv.close()
	for _, held := range inv.Holdings {
		if !held.ByName || !held.inUse() || held.m == nil {
			continue
		}
		path := s.sharedPath(held)
		pinned, _ := ebpf.LoadPinnedMap(path, nil)
		if pinned == nil || mapID(pinned) != mapID(held.m) {
			problems = append(problems, fmt.Sprintf("the program's map %s is not the one at %s", held.Name, path))
		}
		_ = pinned.Close()
	}
	return problems
}
