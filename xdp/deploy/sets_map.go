package deploy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/deploy/internal/list"
)

// batchKeys makes the cost of a system call vanish beside that of its insertions.
const batchKeys = 1 << 13

// newListMap gives a map with a list's keys, and no room to spare. It is frozen: the proof takes it that a
// list does not change while a packet is handled.
func newListMap(set object.LiveSet, entries *list.List) (*ebpf.Map, error) {
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Name:       "parsegate_list",
		Type:       set.ListType(),
		KeySize:    uint32(set.KeySize()),
		ValueSize:  1,
		MaxEntries: uint32(max(1, entries.KeyCount())),
		Flags:      set.ListFlags(),
	})
	if err != nil {
		return nil, xdp.KernelError("make the map of a list", err)
	}
	if err := errors.Join(putKeys(m, entries), m.Freeze()); err != nil {
		return nil, errors.Join(xdp.KernelError("fill the map of a list", err), m.Close())
	}
	return m, nil
}

// keyBatch is keys as BatchUpdate takes them: a slice that counts them, and gives their bytes.
type keyBatch [][]byte

func (b keyBatch) MarshalBinary() ([]byte, error) { return bytes.Join(b, nil), nil }

func putKeys(m *ebpf.Map, entries *list.List) error {
	batch, values, count := make(keyBatch, batchKeys), make([]byte, batchKeys), 0
	flush := func() (err error) {
		if count > 0 {
			_, err = m.BatchUpdate(batch[:count], values[:count], nil)
		}
		count = 0
		return err
	}
	for key := range entries.Keys() {
		batch[count] = append(batch[count][:0], key...)
		count++
		if count < batchKeys {
			continue
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return flush()
}

// putInSlot returns once no packet is still in the list before.
func putInSlot(slot, listMap *ebpf.Map) error {
	if err := slot.Put(uint32(0), listMap); err != nil {
		return xdp.KernelError("put a list in its slot", err)
	}
	return nil
}

// inSlot reports whether the attached parser has a setting's list for a set.
func (s *session) inSlot(of *setting, set object.LiveSet) bool {
	slot := s.pinnedMap(set.Map)
	if slot == nil {
		return false
	}
	defer func() { _ = slot.Close() }()
	var id uint32
	return slot.Lookup(uint32(0), &id) == nil && id == of.listOf(set).MapID
}

// hasListsOf reports whether the attached parser has all the lists of a setting.
func (s *session) hasListsOf(of *setting) bool {
	return !slices.ContainsFunc(of.Current.Sets, func(set object.LiveSet) bool { return !s.inSlot(of, set) })
}

// wasMade reports whether the staged change took place, given the program on the device.
func (s *session) wasMade(running uint32) bool {
	keepsParser := s.holds(running)
	return s.Staged.holds(running) && (!keepsParser || s.hasListsOf(s.Staged))
}

func (s *session) listMismatches() (problems []string) {
	for _, set := range s.Current.Sets {
		if !s.inSlot(&s.setting, set) {
			problems = append(problems, fmt.Sprintf("map %s does not hold the stored list of %s", set.Map, set.Name))
		}
	}
	return problems
}
