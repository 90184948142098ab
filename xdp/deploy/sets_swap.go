package deploy

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/xdp/deploy/internal/list"
)

// listCause begins the cause of a setting whose lists were rolled back.
const listCause = "with a list that was "

// listSwap is one set's part in a plan.
type listSwap struct {
	set object.LiveSet
	// text is nil if the list is stored already or is empty, and listMap if it is only to be stored.
	text    []byte
	listMap *ebpf.Map
	slot    *ebpf.Map
}

// addListSwap takes a swap whose list is in p.next, and notes the ID of its map there.
func (p *plan) addListSwap(swap listSwap) (err error) {
	if swap.listMap != nil {
		stored := p.next.listOf(swap.set)
		stored.MapID = uint32(mapID(swap.listMap))
		p.next.putList(swap.set, stored)
		swap.slot, err = p.variantMap(swap.set.Map)
	}
	p.listSwaps = append(p.listSwaps, swap)
	return err
}

func (p *plan) closeLists() {
	for _, swap := range p.listSwaps {
		_, _ = swap.listMap.Close(), swap.slot.Close()
	}
}

// stageLists does all but put the new lists in their slots.
func (p *plan) stageLists(undo *undoLog) error {
	undo.add(func() error {
		_ = p.settle() // a staged list that is not in its slot counts for nothing
		return nil
	})
	for _, swap := range p.listSwaps {
		if len(swap.text) == 0 {
			continue
		}
		if err := p.store.replace(p.next.listOf(swap.set).name(), swap.text); err != nil {
			return err
		}
	}
	step("stored")
	if p.listSwaps[0].slot == nil {
		p.rewrite = true
		return p.stageRewrite(undo)
	}
	staged := p.state
	staged.Staged = new(p.next)
	write := p.saveStaged
	if p.wayBack {
		write = p.writeMirror
	}
	err := write(staged)
	step("staged")
	return err
}

func (p *plan) switchLists(undo *undoLog) error {
	for _, swap := range p.listSwaps {
		if swap.slot == nil {
			continue
		}
		if err := putInSlot(swap.slot, swap.listMap); err != nil {
			return err
		}
		undo.add(func() error { return p.putBack(swap) })
		step("switched")
	}
	return nil
}

// putBack undoes a swap. The old map went when it left the slot, so it is made anew.
func (p *plan) putBack(swap listSwap) error {
	stored := p.listOf(swap.set)
	text, err := p.textOf(stored)
	if err != nil {
		return err
	}
	entries, _ := list.Load(swap.set.Set, text) // what does not fit was not in the old map either
	listMap, err := newListMap(swap.set, entries)
	if err != nil {
		return err
	}
	stored.MapID = uint32(mapID(listMap))
	p.putList(swap.set, stored)
	return errors.Join(putInSlot(swap.slot, listMap), listMap.Close())
}

func (p *plan) finishLists() {
	if p.listSwaps == nil {
		return
	}
	p.setting = p.next
	// The change is made, and its staged form tells whoever reads it so. Nothing may fail it now.
	if err := p.settle(); err != nil {
		p.warn("the list is changed, but: " + err.Error())
	}
}

// setsOnTrial lists the current parser's sets whose lists await confirmation.
func (s *session) setsOnTrial() []object.LiveSet {
	isConfirmed := func(set object.LiveSet) bool { return s.listOf(set).Confirmed == nil }
	return slices.DeleteFunc(slices.Clone(s.Current.Sets), isConfirmed)
}

// rollBackLists brings back the confirmed lists.
func (p *plan) rollBackLists(cause string) error {
	if err := p.checkReach(); err != nil {
		return err
	}
	p.wayBack = true
	p.next.Lists, p.next.Deadline, p.next.Cause = p.confirmedLists(), time.Time{}, listCause+strings.TrimSuffix(cause, ",")
	p.change.Action, p.change.Deadline = Edit, time.Time{}
	for _, set := range p.setsOnTrial() {
		stored, swap := p.next.listOf(set), listSwap{set: set}
		p.change.Sets = append(p.change.Sets, SetChange{set.Name, p.listOf(set).Entries, stored.Entries})
		if p.attached() {
			entries, err := p.fitting(set, stored)
			if err != nil {
				return err
			}
			swap.listMap, err = newListMap(set, entries)
			if err != nil {
				return err
			}
		}
		if err := p.addListSwap(swap); err != nil {
			return err
		}
	}
	return nil
}

// confirmLists keeps the lists that await confirmation.
func (p *plan) confirmLists() {
	for _, set := range p.setsOnTrial() {
		stored := p.listOf(set)
		p.change.Sets = append(p.change.Sets, SetChange{set.Name, stored.Confirmed.Entries, stored.Entries})
		stored.Confirmed = nil
		p.next.putList(set, stored)
	}
}
