package deploy

import (
	"encoding/binary"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/option"
)

// heir hands what the user has put in a deployment on to its next parser.
//
// A map whose definition stays the same is given to the new program, so whoever has it open goes on
// using it. One that changes only in size or flags is copied. Any other is a loss, unless it is empty.
// A map that is not handed on whole is set aside, for a rollback or a later release. Until the switch,
// nothing is written to a map that is in use.
type heir struct {
	*plan
	old, fresh *inventory
	// oldUser is the ID of the parser that has the old inventory.
	oldUser uint32
	// handedOn has the old holdings that live on in the fresh ones.
	handedOn map[*holding]bool
	copies   []*mapCopy
	globals  []globalCopy
	losses   []Loss
	// opened are the maps, besides those of old, that close must close.
	opened []*ebpf.Map
}

func (h *heir) close() {
	h.old.close()
	for _, m := range h.opened {
		_ = m.Close()
	}
}

// mapCopy is a map that takes its entries from another.
type mapCopy struct {
	from, to *holding
	// entries is what the original held when it was read.
	entries entries
	// preset says that the object fills some of the slots itself.
	preset bool
}

func (p *plan) newHeir() (*heir, error) {
	holdings, err := holdingsOf(p.next.Current, p.contents)
	if err != nil {
		return nil, err
	}
	old, err := p.openInventory()
	if err != nil {
		return nil, err
	}
	oldUser, _ := strconv.ParseUint(filepath.Base(p.currentMaps()), 10, 32)
	h := &heir{plan: p, old: old, fresh: &inventory{holdings}, oldUser: uint32(oldUser), handedOn: map[*holding]bool{}}
	h.compareSettings()
	return h, nil
}

// predecessor gives the holding that a fresh one takes over from, or nil.
func (h *heir) predecessor(kind holdingKind, name string) *holding {
	// A revision keeps the ID of its latest load until it is attached again.
	wasItsOwn := func(old *holding) bool { return !old.inUse() && old.LastUser == h.next.Current.ProgramID }
	if own := h.old.find(kind, name, wasItsOwn); own != nil && h.wayBack {
		return own
	}
	// A program that was put in a slot comes back only with a rollback.
	return h.old.find(kind, name, func(old *holding) bool { return old.inUse() || kind == userMap })
}

// provide gives the maps that the object with the holdings is to be loaded with. They stay the heir's.
func (h *heir) provide(spec *ebpf.CollectionSpec) (mapSet, error) {
	given := mapSet{}
	h.provideSlot(given)
	for _, fresh := range h.fresh.Holdings {
		wanted := spec.Maps[fresh.Name]
		switch {
		case fresh.Kind == dataSection:
			h.provideSection(given, fresh)
		case fresh.Kind != userMap:
		case fresh.pinning > object.PinnedByName && !h.wayBack:
			return nil, fmt.Errorf("map %s is pinned %v, which only its configuration names; "+
				"use PIN_GLOBAL_NS or LIBBPF_PIN_BY_NAME", fresh.Name, fresh.pinning)
		case fresh.ByName:
			if err := h.provideShared(given, fresh, wanted); err != nil {
				return nil, err
			}
		default:
			h.provideMap(given, fresh, wanted)
		}
	}
	h.suspectRenames()
	return given, nil
}

// provideSlot keeps a program that the user put in the slot. That program was loaded with the old
// record, so the new parser must fill that very map.
func (h *heir) provideSlot(given mapSet) {
	slot := h.predecessor(handSlot, object.NextMap)
	if slot == nil || slot.m == nil {
		return
	}
	record := h.predecessor(slotRecord, object.RecordMap)
	wanted := h.fresh.find(slotRecord, object.RecordMap, (*holding).inUse)
	// A slot takes programs for one buffer or for several, as its first user did.
	changesBuffers := h.Current != nil && h.Current.Fragments != h.next.Current.Fragments
	switch {
	case wanted != nil && changesBuffers:
		if !isEmpty(slot.m) {
			h.lose(LoseNext, "only one of the two parsers is an xdp.frags program, so the program in the slot cannot stay")
		}
	case wanted != nil && record != nil && record.m != nil && record.Shape.Value.equal(wanted.Shape.Value):
		given[object.NextMap], given[object.RecordMap] = slot.m, record.m
		h.handedOn[slot], h.handedOn[record] = true, true
	case isEmpty(slot.m) || h.next.Current.Next != "":
	case wanted != nil:
		h.lose(LoseNext, "the record changes, so the program that was put in the slot cannot stay")
	default:
		h.lose(LoseNext, "packets would no longer reach the program that was put in the slot; %s keeps it",
			option.Next.With("none"))
	}
}

func (h *heir) loseMap(name, why string) {
	h.lose(LoseMap+name, "map %s cannot keep its contents: %s", name, why)
}

func (h *heir) provideMap(given mapSet, fresh *holding, wanted *ebpf.MapSpec) {
	old := h.predecessor(userMap, fresh.Name)
	if old == nil {
		return
	}
	if old.m == nil {
		h.loseMap(fresh.Name, "its pin has been removed")
		return
	}
	if why := old.Shape.misfit(fresh.Shape); why != "" {
		if !isEmpty(old.m) {
			h.loseMap(fresh.Name, why)
		}
		return
	}
	if h.wayBack && h.needsMoreRoom(old.m, wanted) {
		wanted.MaxEntries = old.m.MaxEntries()
	}
	// The loader would write an object's own entries over those of the map in use.
	preset := len(wanted.Contents) > 0
	switch {
	case wanted.Compatible(old.m) == nil && !preset && h.canShareMaps():
		given[fresh.Name], h.handedOn[old] = old.m, true
		fresh.Shared = old.Shared
	case canList(old.m.Type()) && !old.Shape.Managed:
		h.copies = append(h.copies, &mapCopy{from: old, to: fresh, preset: preset})
	case !isEmpty(old.m):
		h.loseMap(fresh.Name, fmt.Sprintf("its size or flags change, and this %s cannot be copied", old.m.Type()))
	}
}

// canShareMaps is false if the old maps or the new lie in a NIC that the other program does not run on.
func (h *heir) canShareMaps() bool {
	offloaded := h.next.Current.Mode == Offload || h.Current != nil && h.Current.Mode == Offload
	return !offloaded || h.link != nil
}

// needsMoreRoom reports whether a rollback must keep a map's present size so as to keep its entries.
// An array's size may be part of what was proven, so only a next program's can grow.
func (h *heir) needsMoreRoom(old *ebpf.Map, wanted *ebpf.MapSpec) bool {
	if old.MaxEntries() <= wanted.MaxEntries || !canList(old.Type()) {
		return false
	}
	held, err := readEntries(old)
	if slices.Contains(keyedTypes, old.Type()) {
		mayEvict := wanted.Type != withoutEviction(wanted.Type)
		return err != nil || len(held) > int(wanted.MaxEntries) || mayEvict && len(held) > 0
	}
	beyond := func(key string) bool { return binary.NativeEndian.Uint32([]byte(key)) >= wanted.MaxEntries }
	return h.next.Current.Next != "" && slices.ContainsFunc(slices.Collect(maps.Keys(held)), beyond)
}

// suspectRenames refuses to start a map empty while a full one just like it is left behind.
func (h *heir) suspectRenames() {
	for _, old := range h.old.Holdings {
		left := old.Kind == userMap && old.inUse() && h.fresh.find(userMap, old.Name, (*holding).inUse) == nil
		if !left || old.m == nil || h.wayBack {
			continue
		}
		for _, fresh := range h.fresh.Holdings {
			isNew := fresh.Kind == userMap && h.predecessor(userMap, fresh.Name) == nil
			if isNew && old.Shape.misfit(fresh.Shape) == "" && !isEmpty(old.m) {
				h.loseMap(old.Name, "it seems to be called "+fresh.Name+" now, and contents go by name")
				break
			}
		}
	}
}

// fill makes the copies, once the object with the holdings is loaded.
func (h *heir) fill(loaded map[string]*ebpf.Map) error {
	for _, fresh := range h.fresh.Holdings {
		fresh.m = loaded[fresh.Name]
		if fresh.Shared && fresh.ByName {
			if err := h.transaction.shared.offer(h.sharedPath(fresh), fresh.m); err != nil {
				return err
			}
		}
	}
	for _, c := range h.copies {
		if err := h.copyEntries(c); err != nil {
			h.loseMap(c.to.Name, err.Error())
		} else {
			h.handedOn[c.from] = true
		}
	}
	h.copies = slices.DeleteFunc(h.copies, func(c *mapCopy) bool { return !h.handedOn[c.from] })
	if err := h.copyGlobals(); err != nil {
		return err
	}
	if len(h.losses) > 0 {
		return &WeakerError{h.Device, h.losses}
	}
	return nil
}

func (h *heir) copyEntries(c *mapCopy) (err error) {
	c.entries, err = readEntries(c.from.m)
	if err != nil {
		return err
	}
	if !c.preset {
		return c.entries.putAll(c.to.m)
	}
	// A slot that holds the old object's own map or program is for the new object to fill.
	own := []uint32{h.oldUser}
	if h.Current != nil {
		own = append(own, h.Current.NextID)
	}
	if c.from.m.Type() != ebpf.ProgramArray {
		own = nil
		for _, old := range h.old.Holdings {
			if old.m != nil {
				own = append(own, uint32(mapID(old.m)))
			}
		}
	}
	byUser := maps.Clone(c.entries)
	maps.DeleteFunc(byUser, func(_ string, id []byte) bool {
		return slices.Contains(own, binary.NativeEndian.Uint32(id))
	})
	return byUser.putAll(c.to.m)
}

// setAside gives the old holdings that a rollback or a later release could want.
func (h *heir) setAside() (aside []*holding) {
	// later has the maps and globals that a later holding stands for.
	later := map[string]bool{}
	standsFor := func(held *holding) (anyNew bool) {
		for _, name := range held.losses() {
			anyNew = anyNew || !later[name]
			later[name] = true
		}
		return anyNew
	}
	for _, fresh := range h.fresh.Holdings {
		standsFor(fresh)
	}
	for _, old := range h.old.Holdings {
		if h.handedOn[old] || old.m == nil {
			continue
		}
		kept := *old
		kept.Globals = h.globalsLeftIn(old)
		if kept.inUse() {
			kept.LastUser = h.claimant(old)
		}
		inHistory := slices.ContainsFunc(h.next.History, func(r *Revision) bool { return r.ProgramID == kept.LastUser })
		isLatest := standsFor(&kept)
		if isLatest || inHistory && (kept.Kind != dataSection || len(kept.Globals) > 0) {
			kept.Pin = filepath.Join(asideDir, fmt.Sprintf("%s-%d", pinName(kept.Name), kept.LastUser))
			aside = append(aside, &kept)
		}
	}
	return aside
}

// claimant gives the parser whose rollback is to bring back a map that is now set aside. One that was
// never confirmed is not rolled back to, so the map is then that of the parser before it.
func (h *heir) claimant(old *holding) uint32 {
	if h.wayBack || len(h.next.History) == 0 {
		return h.oldUser
	}
	confirmed := h.next.History[0].ProgramID
	if h.old.find(old.Kind, old.Name, func(aside *holding) bool { return aside.LastUser == confirmed }) != nil {
		return h.oldUser
	}
	return confirmed
}

// losses names the contents as Options.AllowLoss does.
func (h *holding) losses() (names []string) {
	if h.Kind == userMap {
		return []string{LoseMap + h.Name}
	}
	for _, g := range h.Globals {
		names = append(names, LoseGlobal+g.Name)
	}
	return names
}

// pin writes the inventory into the new program's directory, with the maps that are not that program's.
func (h *heir) pin(dir string) error {
	aside := h.setAside()
	pins := map[string]*ebpf.Map{}
	for _, kept := range aside {
		pins[kept.Pin] = kept.m
	}
	for _, c := range h.copies {
		pins[filepath.Join(originalsDir, c.to.Name)] = c.from.m
	}
	if err := pinMaps(dir, pins); err != nil {
		return err
	}
	all := inventory{slices.Concat(h.fresh.Holdings, aside)}
	if len(all.Holdings) == 0 {
		return nil
	}
	return writeNote(filepath.Join(dir, inventoryPin), all)
}
