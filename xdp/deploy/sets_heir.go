package deploy

import (
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/xdp"
	"github.com/parsegate/parsegate/xdp/deploy/internal/list"
)

// provideSets gives each live set of the new parser a slot with the deployment's list in it. A list that
// the parser has no use for stays in the store, for a rollback or a later release.
func (h *heir) provideSets(given mapSet, spec *ebpf.CollectionSpec) error {
	if h.listsOnTrial() && h.attached() && !h.wayBack {
		return fmt.Errorf("a list on %s awaits confirmation; first run %s or %s",
			h.Device, h.Command("confirm"), h.Command("rollback"))
	}
	h.next.Lists = h.confirmedLists()
	h.noteLostLists()
	for i := range h.next.Lists {
		h.next.Lists[i].MapID = 0
	}
	for _, set := range h.next.Current.Sets {
		// The loader would put the object's own empty list in the slot.
		spec.Maps[set.Map].Contents = nil
		delete(spec.Maps, set.FirstList())
		slot, err := h.slotFor(set, spec.Maps[set.Map])
		if err != nil {
			return err
		}
		given[set.Map] = slot
	}
	return nil
}

func (h *heir) slotFor(set object.LiveSet, wanted *ebpf.MapSpec) (*ebpf.Map, error) {
	stored := h.listOf(set).confirmed()
	if slot := h.slotInUse(set, stored); slot != nil {
		h.opened = append(h.opened, slot)
		h.next.putList(set, stored)
		return slot, nil
	}
	entries, err := h.fitting(set, stored)
	if err != nil {
		return nil, err
	}
	listMap, err := newListMap(set, entries)
	if err != nil {
		return nil, err
	}
	h.opened = append(h.opened, listMap)
	slot, err := ebpf.NewMap(wanted)
	if err != nil {
		return nil, xdp.KernelError("make map "+set.Map, err)
	}
	h.opened = append(h.opened, slot)
	stored.MapID = uint32(mapID(listMap))
	h.next.putList(set, stored)
	return slot, putInSlot(slot, listMap)
}

// slotInUse gives the attached parser's slot for a set, if the new parser can take it as it is.
func (h *heir) slotInUse(set object.LiveSet, stored storedList) *ebpf.Map {
	if h.Current == nil || stored.MapID == 0 || stored.Entries > set.Size && !h.wayBack {
		return nil
	}
	for _, old := range h.Current.Sets {
		if old.Name == set.Name && reflect.DeepEqual(old.Fields, set.Fields) && h.inSlot(&h.setting, old) {
			return h.pinnedMap(old.Map)
		}
	}
	return nil
}

// fitting reads a stored list for a set that may be declared otherwise than when it was filled.
func (p *plan) fitting(set object.LiveSet, stored storedList) (*list.List, error) {
	text, err := p.textOf(stored)
	if err != nil {
		return nil, err
	}
	entries, misfit := list.Load(set.Set, text)
	switch {
	case misfit == nil:
	case !p.wayBack:
		return nil, fmt.Errorf("%s has a list for %s that does not fit the new parser: %w; first change it with: %s",
			p.Device, set.Name, misfit, p.Command("set", set.Name, "--replace", "FILE"))
	case entries.Len() < stored.Entries:
		p.warn(fmt.Sprintf("this parser can use only %d of the %d entries of %s: %v",
			entries.Len(), stored.Entries, set.Name, misfit))
	}
	return entries, nil
}

// noteLostLists looks for entries that are in force and would no longer be.
func (h *heir) noteLostLists() {
	fresh := h.next.Current.Sets
	if h.Current == nil {
		files, _ := fs.Glob(os.DirFS(h.store.dir), "*"+listSuffix)
		for _, set := range fresh {
			if len(files) > 0 {
				h.lose(LoseSet+set.Name, "the state is lost, so %s would start empty; the lists are text, in %s/*%s",
					set.Name, h.store.dir, listSuffix)
			}
		}
		return
	}
	for _, old := range h.Current.Sets {
		stored := h.listOf(old).confirmed()
		isNamesake := func(set object.LiveSet) bool { return set.Name == old.Name }
		switch {
		case stored.Entries == 0 || slices.ContainsFunc(fresh, stored.isFor):
		case slices.ContainsFunc(fresh, isNamesake):
			h.lose(LoseSet+old.Name, "the fields of %s have other widths, so its list is set aside", old.Name)
		case h.wayBack:
			h.lose(LoseSet+old.Name, "this parser has no live set %s, so its list is set aside", old.Name)
		default:
			h.lose(LoseSet+old.Name, "the list of %s would no longer count; %s keeps it",
				old.Name, option.DeployLive.With(old.Name))
		}
	}
}
