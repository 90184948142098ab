package list

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/big"
	"math/bits"

	"github.com/parsegate/parsegate/p4/valueset"
)

// A hash has a key for each member, and a trie one for each prefix. So an entry may take many: a range is
// first cut into prefixes, and then every free bit that comes before a fixed one is tried both ways.

// maxKeysOfEntry lets an entry stand for every port, or for every address of a /16.
const maxKeysOfEntry = 1 << 16

// maxKeys bounds the kernel's memory by the set's size. It has room for a few of the widest entries, and
// for a set full of ranges of some hundred values.
func maxKeys(set valueset.Set) int { return 16*maxKeysOfEntry + 8*set.Size }

// expander turns entries into keys.
type expander struct {
	set valueset.Set
	// starts has the place in a key's data of each field's first bit.
	starts []int
	// value and mask are the data of a key, and the bits of it that are fixed.
	value, mask []byte
}

func newExpander(set valueset.Set) *expander {
	size := set.KeySize() - set.DataOffset()
	e := &expander{set: set, starts: make([]int, len(set.Fields)), value: make([]byte, size), mask: make([]byte, size)}
	at := 0
	for _, i := range set.KeyOrder() {
		e.starts[i], at = at, at+set.Fields[i].Width
	}
	return e
}

// masks puts each way to choose one mask for each field from first on in value and mask, and calls visit,
// until that gives false.
func (e *expander) masks(entry valueset.Entry, first int, visit func() bool) bool {
	if first == len(entry) {
		return visit()
	}
	field, choices := e.set.Fields[first], entry[first:first+1]
	if entry[first].IsRange {
		choices = prefixesOf(field, entry[first])
	}
	for _, p := range choices {
		field.Put(e.value, e.starts[first], p.A)
		field.Put(e.mask, e.starts[first], p.B)
		if !e.masks(entry, first+1, visit) {
			return false
		}
	}
	return true
}

// length is how many bits of data the keys for the present mask have, and free how many of those it leaves free.
func (e *expander) length() (length, free int) {
	fixed := 0
	for i, part := range e.mask {
		fixed += bits.OnesCount8(part)
		if part != 0 {
			length = 8*(i+1) - bits.TrailingZeros8(part)
		}
	}
	if !e.set.IsTrie() {
		length = e.set.KeyBits()
	}
	return length, length - fixed
}

// count gives the number of an entry's keys, or some number above maxKeysOfEntry.
func (e *expander) count(entry valueset.Entry) (keys int) {
	e.masks(entry, 0, func() bool {
		_, free := e.length()
		keys += 1 << min(free, bits.Len(maxKeysOfEntry))
		return keys <= maxKeysOfEntry
	})
	return keys
}

func (e *expander) tooMany() error {
	if !e.set.IsTrie() {
		return fmt.Errorf("%s holds single values, and this stands for more than %d; for prefixes, declare it with "+
			"a struct such as { @match(lpm) %s value; }", e.set.Name, maxKeysOfEntry, e.set.Fields[0])
	}
	return fmt.Errorf("%s holds prefixes, and this takes more than %d, since it leaves bits free before others "+
		"that it fixes", e.set.Name, maxKeysOfEntry)
}

// keys yields those of the present mask, in one buffer.
func (e *expander) keys(key []byte, yield func([]byte) bool) bool {
	length, free := e.length()
	if e.set.IsTrie() {
		binary.LittleEndian.PutUint32(key, uint32(length))
	}
	data := key[e.set.DataOffset():]
	for choice := range 1 << free {
		copy(data, e.value)
		// The bits of choice go to the free places in turn.
		for at, left := 0, choice; left != 0; at++ {
			if bit := byte(0x80) >> (at % 8); e.mask[at/8]&bit == 0 {
				data[at/8] |= bit * byte(left&1)
				left >>= 1
			}
		}
		if !yield(key) {
			return false
		}
	}
	return true
}

// KeyCount counts what Keys yields.
func (l *List) KeyCount() (keys int) {
	for _, entry := range l.all() {
		keys += l.keys.count(entry)
	}
	return keys
}

// Keys yields the keys that a map must have so as to find just the list's members. One may come twice. Each
// overwrites the one before.
func (l *List) Keys() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		key := make([]byte, l.set.KeySize())
		visit := func() bool { return l.keys.keys(key, yield) }
		for _, entry := range l.all() {
			if !l.keys.masks(entry, 0, visit) {
				return
			}
		}
	}
}

// prefixesOf cuts a range into prefixes. Each is the largest that begins where the last one ended and
// stays within the range: 5..12 is 5, 6..7, 8..11 and 12.
func prefixesOf(f valueset.Field, p valueset.Pattern) (prefixes []valueset.Pattern) {
	low, high, one := f.Number(p.A), f.Number(p.B), big.NewInt(1)
	for left := new(big.Int); low.Cmp(high) <= 0; {
		left.Sub(high, low).Add(left, one)
		free := left.BitLen() - 1
		if low.Sign() != 0 {
			free = min(free, int(low.TrailingZeroBits()))
		}
		prefixes = append(prefixes, valueset.Pattern{A: f.Bits(low), B: f.PrefixMask(f.Width - free)})
		low.Add(low, left.Lsh(one, uint(free)))
	}
	return prefixes
}
