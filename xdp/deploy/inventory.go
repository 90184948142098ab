package deploy

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/xdp"
)

// inventory is the note, among a program's maps, of all that the user may have put something in.
// Those in use come first, and then those set aside, the latest first.
type inventory struct {
	Holdings []*holding `json:"holdings"`
}

type holdingKind string

const (
	// userMap belongs to the next program, or to an object that is attached as it is.
	userMap holdingKind = "map"
	// dataSection holds such a program's globals.
	dataSection holdingKind = "section"
	// handSlot is a slot that the user fills, and slotRecord is the record that its program reads.
	handSlot   holdingKind = "slot"
	slotRecord holdingKind = "record"
)

// holding is one map of an inventory.
type holding struct {
	Kind holdingKind `json:"kind"`
	Name string      `json:"name"`
	// Pin is a path from the directory that has the inventory.
	Pin     string   `json:"pin"`
	Shape   shape    `json:"shape"`
	Globals []global `json:"globals,omitempty"`
	// ByName says that the object asks for the map to be pinned by name, and Shared that it is.
	ByName bool `json:"by_name,omitempty"`
	Shared bool `json:"shared,omitempty"`
	// SharedIn is where such a map lies within the BPF file system. It is empty for the root.
	SharedIn string `json:"shared_in,omitempty"`
	// LastUser is zero for a map in use. One that is set aside has the ID of the parser that ran it last.
	LastUser uint32 `json:"last_user,omitempty"`

	// m is nil if the pin has been removed.
	m *ebpf.Map
	// pinning is known only of a holding that was read from its object.
	pinning object.Pinning
}

// iproute2Globals is where `tc` and `ip link` pin a map with PIN_GLOBAL_NS.
const iproute2Globals = "tc/globals"

func (h *holding) inUse() bool { return h.LastUser == 0 }

func (inv *inventory) close() {
	for _, h := range inv.Holdings {
		_ = h.m.Close()
	}
}

// find gives the first holding of this kind and name that meets the condition, or nil.
func (inv *inventory) find(kind holdingKind, name string, meets func(*holding) bool) *holding {
	for _, h := range inv.Holdings {
		if h.Kind == kind && h.Name == name && meets(h) {
			return h
		}
	}
	return nil
}

// openInventory opens the maps of the current parser, which outlast its device.
func (s *session) openInventory() (*inventory, error) {
	inv, dir := new(inventory), s.currentMaps()
	if dir == "" {
		return inv, nil
	}
	err := readNote(filepath.Join(dir, inventoryPin), inv)
	if errors.Is(err, fs.ErrNotExist) {
		inv.Holdings, err = s.takeStock(dir), nil
	}
	for _, h := range inv.Holdings {
		m, openErr := ebpf.LoadPinnedMap(filepath.Join(dir, h.Pin), nil)
		if !errors.Is(openErr, fs.ErrNotExist) {
			err = errors.Join(err, openErr)
		}
		h.m = m
		if m != nil && h.Shape.Type == ebpf.UnspecifiedMap {
			h.Shape = shapeInKernel(m)
		}
	}
	if err != nil {
		inv.close()
		return nil, xdp.KernelError("open the maps in "+dir, err)
	}
	// Removing the pin of a map that is set aside is how the user frees it.
	inv.Holdings = slices.DeleteFunc(inv.Holdings, func(h *holding) bool { return h.m == nil && !h.inUse() })
	return inv, nil
}

// takeStock lists the holdings of a parser that has no inventory: it has none, or is of format 1.
func (s *session) takeStock(dir string) []*holding {
	if s.Current == nil || dir != s.mapsDir(s.Current.ProgramID) {
		return holdingsAmongPins(dir)
	}
	if s.Current.Variant != nil && !s.Current.hasSlot() {
		return nil
	}
	contents, err := s.store.get(s.Current)
	if err != nil {
		return holdingsAmongPins(dir)
	}
	holdings, err := holdingsOf(s.Current, contents)
	if err != nil {
		return holdingsAmongPins(dir)
	}
	return holdings
}

// holdingsAmongPins goes by the names of the pins alone, for want of the object.
func holdingsAmongPins(dir string) (holdings []*holding) {
	within := nextMapsDir
	switch has := func(name string) bool { return exists(filepath.Join(dir, name)) }; {
	case has(nextMapsDir):
	case has(object.CountersMap) && has(object.NextMap):
		return []*holding{{Kind: handSlot, Name: object.NextMap, Pin: object.NextMap}}
	case has(object.CountersMap):
		return nil
	default:
		within = ""
	}
	pins, _ := os.ReadDir(filepath.Join(dir, within))
	for _, pin := range pins {
		// The pins of data sections begin with "_", and parsegate's own have a "-".
		name := pin.Name()
		if name[0] != '_' && !strings.Contains(name, "-") && name != object.RecordMap {
			holdings = append(holdings, &holding{Kind: userMap, Name: name, Pin: filepath.Join(within, name)})
		}
	}
	return holdings
}

// holdingsOf lists what a revision has for the user to fill.
func holdingsOf(r *Revision, contents files) (holdings []*holding, err error) {
	objectFile, within := contents.object, ""
	switch {
	case r.Next != "":
		objectFile, within = contents.next, nextMapsDir
	case r.hasSlot():
		record := shape{Type: ebpf.PerCPUArray, Value: recordLayout(contents.object)}
		return []*holding{
			{Kind: handSlot, Name: object.NextMap, Pin: object.NextMap},
			{Kind: slotRecord, Name: object.RecordMap, Pin: object.RecordMap, Shape: record},
		}, nil
	case r.Variant != nil:
		return nil, nil
	}
	spec, err := object.Collection(objectFile)
	if err != nil {
		return nil, err
	}
	pinnings, err := object.Pinnings(objectFile)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Maps)) {
		m := spec.Maps[name]
		h := &holding{Kind: userMap, Name: name, Pin: filepath.Join(within, pinName(name))}
		switch {
		case name == object.RecordMap && isArray(m.Type) && m.MaxEntries == 1:
			continue // it lasts for one packet
		case r.Next == "" && object.IsMapOf(r.Sets, name):
			continue // its contents are stored
		case object.KindOfSection(name) == object.Zeroed, object.KindOfSection(name) == object.Writable:
			h.Kind, h.Globals = dataSection, globalsOf(spec, name)
		case name[0] == '.':
			continue // constants are the release's own
		default:
			h.Shape, h.pinning = shapeOf(m), pinnings[name].Pinning
			h.ByName = h.pinning == object.PinnedByName
			if h.ByName && pinnings[name].IsLegacy {
				h.SharedIn = iproute2Globals
			}
		}
		holdings = append(holdings, h)
	}
	return holdings, nil
}
