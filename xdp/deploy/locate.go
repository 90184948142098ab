package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/parsegate/parsegate/hw"
)

// place is where a device's deployment is kept, or would be.
type place struct {
	store store
	// device is the device's present name.
	device string
}

// sighting is a deployment as it looks without its lock.
type sighting struct {
	store store
	identity
	// on is the device of this namespace that runs the parser, or nil.
	on *hw.Identity
	// attached says that some device does, perhaps one of another namespace.
	attached bool
	// loadedAt is when the parser was last attached.
	loadedAt time.Time
}

func (s *sighting) place() place {
	if s.on != nil {
		return place{s.store, s.on.Name}
	}
	return place{s.store, s.Name}
}

// tie is why a deployment is a device's. The greater counts for more.
type tie int

const (
	unrelated tie = iota
	byFormerName
	byAddress
	byName
	byLink
)

// tieTo takes the name that was asked for, and every device.
func (s *sighting) tieTo(name string, devices []hw.Identity) tie {
	device := called(devices, name)
	switch {
	case device == nil && s.Name == name:
		return byName
	case device == nil && slices.Contains(s.FormerNames, name):
		return byFormerName
	case device == nil:
		return unrelated
	case s.on == device:
		return byLink
	case s.on != nil:
		// Its device was renamed, and this one has taken the name.
		return unrelated
	case device.IsCalled(s.Name):
		return byName
	case s.attached || called(devices, s.Name) != nil:
		return unrelated
	case s.PermanentAddress != "" && s.PermanentAddress == device.PermanentAddress:
		return byAddress
	case slices.ContainsFunc(s.FormerNames, device.IsCalled):
		return byFormerName
	}
	return unrelated
}

func called(devices []hw.Identity, name string) *hw.Identity {
	for i := range devices {
		if devices[i].IsCalled(name) {
			return &devices[i]
		}
	}
	return nil
}

// carrier gives the device that runs the deployment's parser, or nil. An index alone could be another
// namespace's, but a program's ID is the same in all.
func (r *record) carrier(devices []hw.Identity) *hw.Identity {
	for i, device := range devices {
		linked := r.link != nil && r.link.isOn(device.Index, device.Program)
		// A device with programs in several modes gives no ID.
		hasID := device.Program != nil && device.Program.ID != 0
		if linked || r.link == nil && hasID && r.accountsFor(device.Program.ID) {
			return &devices[i]
		}
	}
	return nil
}

// locate finds the target's deployment through renames and alternative names.
func (t Target) locate() (place, error) {
	devices, sightings, err := t.survey()
	if err != nil {
		return place{}, err
	}
	found, best := place{device: t.Device}, unrelated
	// Of two that are tied alike, the one that was attached later took the name last.
	slices.SortStableFunc(sightings, func(x, y sighting) int { return x.loadedAt.Compare(y.loadedAt) })
	for _, s := range sightings {
		tie := s.tieTo(t.Device, devices)
		if tie != unrelated && tie >= best {
			found, best = s.place(), tie
		}
	}
	if device := called(devices, t.Device); device != nil {
		found.device = device.Name
	}
	if best != unrelated {
		return found, nil
	}
	if found.device == "" || strings.ContainsAny(found.device, "/\x00") {
		return place{}, fmt.Errorf("%q is not the name of a device", t.Device)
	}
	plain := filepath.Join(t.StateDir, devicePrefix+found.device)
	found.store.dir = plain
	for n := 2; slices.ContainsFunc(sightings, func(s sighting) bool { return s.store == found.store }); n++ {
		found.store.dir = fmt.Sprint(plain, namesakeMark, n)
	}
	return found, nil
}

// survey lists the devices, and the deployments of the state directory.
func (t Target) survey() ([]hw.Identity, []sighting, error) {
	stores, err := t.stores()
	if err != nil {
		return nil, nil, err
	}
	devices, err := hw.Identities()
	if err != nil {
		return nil, nil, err
	}
	var sightings []sighting
	for _, at := range stores {
		s := sighting{store: at, identity: identity{Name: at.firstName()}}
		// What cannot be read is that deployment's problem alone.
		if r, err := readRecord(at); err == nil {
			s.identity, s.on, s.attached = r.Identity, r.carrier(devices), r.link != nil
			if r.Current != nil {
				s.loadedAt = r.Current.AttachedAt
			}
			r.close()
		}
		sightings = append(sightings, s)
	}
	return devices, sightings, nil
}

// stores takes in those that have been removed, if their pins remain.
func (t Target) stores() ([]store, error) {
	if err := checkOwner(t.StateDir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(t.StateDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, storageError(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, pins := range allPins() {
		if m := readMirror(pins); m != nil && samePlace(filepath.Dir(m.Dir), t.StateDir) {
			names = append(names, filepath.Base(m.Dir))
		}
	}
	slices.Sort(names)
	var stores []store
	for _, name := range slices.Compact(names) {
		if strings.HasPrefix(name, devicePrefix) {
			stores = append(stores, store{filepath.Join(t.StateDir, name)})
		}
	}
	return stores, nil
}
