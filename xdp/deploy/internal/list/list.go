// Package list holds the contents of a live set: it reads them as people save them, edits them, and
// turns them into the keys of a map.
package list

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/p4/valueset"
)

// List is the entries of one set. Between calls they are sorted and distinct, so equal lists have equal text.
//
// There may be millions, so they hold no pointer for the collector or the sort to follow.
type List struct {
	set   valueset.Set
	items []item
	// rows has a row of rowSize bytes for each item. That has, for each field, whether it is a range and
	// the two values, and then the styles.
	rows    *strings.Builder
	rowSize int
	keys    *expander
}

// item is an entry.
type item struct {
	// head is the first bytes of its meaning, which settle most comparisons.
	head uint64
	row  uint32
	// origin counts the lines of a file or the entries of an edit from 1. It is 0 for an earlier entry.
	origin int32
}

// New gives an empty list.
func New(set valueset.Set) *List {
	l := &List{set: set, rows: new(strings.Builder), keys: newExpander(set)}
	for _, field := range set.Fields {
		l.rowSize += 2 + 2*field.Size()
	}
	return l
}

// reserve makes room for so many more entries.
func (l *List) reserve(count int) {
	l.items = slices.Grow(l.items, count)
	l.rows.Grow(count * l.rowSize)
}

// Len counts the entries.
func (l *List) Len() int { return len(l.items) }

// appendMeaning gives the part of a row that is the same for entries that differ only in style.
func appendMeaning(row []byte, entry valueset.Entry) []byte {
	for _, p := range entry {
		kind := byte(0)
		if p.IsRange {
			kind = 1
		}
		row = append(append(append(row, kind), p.A...), p.B...)
	}
	return row
}

// add leaves the list to be settled.
func (l *List) add(entry valueset.Entry, origin int) {
	row := appendMeaning(make([]byte, 0, 64), entry)
	var head [8]byte
	copy(head[:], row)
	for _, p := range entry {
		row = append(row, byte(p.Style))
	}
	l.items = append(l.items, item{binary.BigEndian.Uint64(head[:]), uint32(l.rows.Len() / l.rowSize), int32(origin)})
	l.rows.Write(row)
}

func (l *List) rowOf(it item) string { return l.rows.String()[int(it.row)*l.rowSize:][:l.rowSize] }

func (l *List) meaning(it item) string { return l.rowOf(it)[:l.rowSize-len(l.set.Fields)] }

// all yields each entry in one buffer, which the next overwrites.
func (l *List) all() iter.Seq2[item, valueset.Entry] {
	return func(yield func(item, valueset.Entry) bool) {
		entry := make(valueset.Entry, len(l.set.Fields))
		for _, it := range l.items {
			rest := valueset.Bits(l.rowOf(it))
			styles := rest[len(rest)-len(entry):]
			for i, field := range l.set.Fields {
				size := field.Size()
				entry[i] = valueset.Pattern{IsRange: rest[0] == 1, Style: valueset.Style(styles[i])}
				entry[i].A, entry[i].B, rest = rest[1:1+size], rest[1+size:1+2*size], rest[1+2*size:]
			}
			if !yield(it, entry) {
				return
			}
		}
	}
}

// parse reads one entry, and makes sure that a map can hold it.
func (l *List) parse(parts []string) (valueset.Entry, error) {
	if len(parts) != len(l.set.Fields) {
		return nil, fmt.Errorf("the values in an entry of %s number %d, not %d", l.set.Name, len(l.set.Fields), len(parts))
	}
	entry := make(valueset.Entry, len(parts))
	for i, part := range parts {
		var err error
		entry[i], err = l.set.Fields[i].Parse(part, nil)
		if err != nil {
			return nil, err
		}
	}
	if l.keys.count(entry) > maxKeysOfEntry {
		return nil, l.keys.tooMany()
	}
	return entry, nil
}

// settle sorts the items and their rows, and keeps the earliest of each meaning.
func (l *List) settle() {
	slices.SortFunc(l.items, func(x, y item) int {
		if x.head != y.head {
			return cmp.Compare(x.head, y.head)
		}
		return cmp.Or(strings.Compare(l.meaning(x), l.meaning(y)), cmp.Compare(x.origin, y.origin))
	})
	l.items = slices.CompactFunc(l.items, func(x, y item) bool { return x.head == y.head && l.meaning(x) == l.meaning(y) })
	rows := new(strings.Builder)
	rows.Grow(len(l.items) * l.rowSize)
	for i, it := range l.items {
		rows.WriteString(l.rowOf(it))
		l.items[i].row = uint32(i)
	}
	l.rows = rows
}

// overflow gives the origin of the first entry for which a settled list has no room, and why.
func (l *List) overflow() (origin int, err error) {
	keyLimit := maxKeys(l.set)
	if l.Len() <= l.set.Size && l.KeyCount() <= keyLimit {
		return 0, nil
	}
	inOrder := *l
	inOrder.items = slices.Clone(l.items)
	slices.SortFunc(inOrder.items, func(x, y item) int { return cmp.Compare(x.origin, y.origin) })
	entries, keys := 0, 0
	for it, entry := range inOrder.all() {
		entries, keys, origin = entries+1, keys+l.keys.count(entry), int(it.origin)
		if entries > l.set.Size {
			return origin, fmt.Errorf("%s is full: the spec gives it room for %d entries", l.set.Name, l.set.Size)
		}
		if keys > keyLimit {
			break
		}
	}
	return origin, fmt.Errorf("%s is full: its ranges and masks take more than %d keys", l.set.Name, keyLimit)
}

// Text gives an entry a line.
func (l *List) Text() []byte {
	var text bytes.Buffer
	text.Grow(l.Len() * len("255.255.255.0/24\n"))
	for _, entry := range l.all() {
		text.WriteString(l.set.Format(entry))
		text.WriteByte('\n')
	}
	return text.Bytes()
}

// Load reads what Text gave, perhaps for another declaration of the set. If not all fits this one, the
// error says why, and the list has each entry that a map of the set can hold, however many those are.
func Load(set valueset.Set, text []byte) (l *List, misfit error) {
	l = New(set)
	l.reserve(bytes.Count(text, []byte("\n")))
	for line := range bytes.Lines(text) {
		entry, err := l.parse(valueset.Parts(string(line)))
		if err != nil {
			misfit = cmp.Or(misfit, fmt.Errorf("%s: %w", bytes.TrimSpace(line), err))
			continue
		}
		l.add(entry, 0)
	}
	l.settle()
	_, full := l.overflow()
	return l, cmp.Or(misfit, full)
}

// Contains reports whether some entry takes in a member.
func (l *List) Contains(member []valueset.Bits) bool {
	for _, entry := range l.all() {
		matches := true
		for i := 0; matches && i < len(entry); i++ {
			matches = l.set.Fields[i].Matches(entry[i], member[i])
		}
		if matches {
			return true
		}
	}
	return false
}
