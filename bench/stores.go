package bench

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/probe"
	"github.com/parsegate/parsegate/xdp"
)

// store is a map or a global that either of two programs has.
type store struct {
	name     string
	isGlobal bool
}

// entriesPerPacket is how many entries are read for each packet that is run. Small maps are then compared after
// each packet, and large ones cost about as much as the runs do.
const entriesPerPacket = 64

func (d *duel) listStores() {
	for _, c := range d.sides {
		var own []store
		for _, name := range c.Maps() {
			if name != probe.FeedMap && c.file.Section(name) == nil {
				own = append(own, store{name: name})
			}
		}
		for _, global := range c.file.Globals {
			if !object.IsReadOnly(global.Section) && slices.Contains(c.Maps(), global.Section) {
				own = append(own, store{global.Name, true})
			}
		}
		for _, s := range own {
			isIgnored := d.ignores(claim.IgnoreMaps) || d.ignores(claim.IgnoreMap+s.name)
			if !isIgnored && !slices.Contains(d.stores, s) {
				d.stores = append(d.stores, s)
			}
		}
	}
}

// compareStores gives the first entry in which each store differs, and then leaves that store out.
func (d *duel) compareStores() (contrasts []Contrast, err error) {
	var alike []store
	work := 0
	for _, s := range d.stores {
		var contents [2]map[string][]byte
		for side, c := range d.sides {
			var cost int
			contents[side], cost, err = c.read(s)
			if err != nil {
				return nil, err
			}
			work += cost
		}
		if contrast := firstContrast(s, contents); contrast != nil {
			contrasts = append(contrasts, *contrast)
		} else {
			alike = append(alike, s)
		}
	}
	d.stores, d.due = alike, d.Packets+max(1, work/entriesPerPacket)
	return contrasts, nil
}

// read gives a store's values by key, and about how many entries that took. It leaves out the zeros of an array,
// and a global that is as in the file if only this side has it.
func (c contender) read(s store) (values map[string][]byte, cost int, err error) {
	values = map[string][]byte{}
	name, global := s.name, c.file.Global(s.name)
	if s.isGlobal && global != nil {
		name = global.Section
	}
	if s.isGlobal && global == nil || !slices.Contains(c.Maps(), name) {
		return values, 0, nil
	}
	var entries []xdp.Entry
	entries, err = c.Contents(name)
	for i, entry := range entries {
		switch {
		case s.isGlobal:
			if value := entry.Value[global.Offset:][:global.Size]; slices.ContainsFunc(value, isSet) {
				values[""] = value
			}
		case entry.Outer != nil:
			values[fmt.Sprintf("[%x][%x]", entry.Outer, entry.Key)] = append([]byte{}, entry.Value...)
		case entry.Key == nil:
			values[fmt.Sprintf(", entry %d", i+1)] = entry.Value
		default:
			values[fmt.Sprintf("[%x]", entry.Key)] = entry.Value
		}
	}
	cost = 1 + len(entries)
	if spec := c.file.Maps[name]; spec != nil && (spec.Type == ebpf.Array || spec.Type == ebpf.PerCPUArray) {
		// An array is read in batches, which are some ten times faster.
		cost += int(spec.MaxEntries) / 10
	}
	return values, cost, err
}

func isSet(b byte) bool { return b != 0 }

func firstContrast(s store, contents [2]map[string][]byte) *Contrast {
	keys := slices.Concat(slices.Collect(maps.Keys(contents[0])), slices.Collect(maps.Keys(contents[1])))
	slices.Sort(keys)
	for _, key := range keys {
		left, right := contents[0][key], contents[1][key]
		if bytes.Equal(left, right) && (left == nil) == (right == nil) {
			continue
		}
		show := func(value []byte) string {
			if value == nil {
				return "absent or zero"
			}
			return fmt.Sprintf("%x", value)
		}
		what := "map " + s.name + key
		if s.isGlobal {
			what = "global " + s.name
		}
		return &Contrast{what, show(left), show(right)}
	}
	return nil
}
