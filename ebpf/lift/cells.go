package lift

import (
	"fmt"
	"strconv"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	// stackSize is the kernel's MAX_BPF_STACK.
	stackSize = 512
	// maxChoices bounds the words among which a computed offset chooses, to keep terms small.
	maxChoices = 1024
)

func wordsFor(size int) int { return (size + wordSize - 1) / wordSize }

// cellRegion gives r with a location for each word.
func (l *lifter) cellRegion(r region, cellName func(offset int) string) *region {
	r.kind = cellRegion
	shared := l.region(r)
	for i := len(shared.cells); i < wordsFor(r.size); i++ {
		shared.cells = append(shared.cells, l.location("%s", cellName(i*wordSize)))
	}
	return shared
}

func (l *lifter) stack(f *frame) *region {
	return l.cellRegion(region{name: "the stack", id: strconv.Itoa(f.depth), size: stackSize}, func(offset int) string {
		return fmt.Sprintf("frame%d.fp%d", f.depth, offset-stackSize)
	})
}

func (m *machine) startStack(f *frame) {
	for i, cell := range m.stack(f).cells {
		m.set(cell, number(m.havoc(m.code[m.pc].Pos, fmt.Sprintf(UnwrittenStack, i*wordSize-stackSize), wordBits)))
	}
}

// gather reads size bytes at a constant offset from memory made of words.
func (m *machine) gather(offset, size int, word func(index int) value) value {
	index, from := offset/wordSize, offset%wordSize
	first := min(size, wordSize-from)
	v := m.extract(word(index), from, first)
	if first < size {
		v = m.insert(v, first, size-first, word(index+1))
	}
	return v
}

// scatter is the opposite of gather.
func (m *machine) scatter(offset, size int, v value, word func(index int) location) {
	index, from := offset/wordSize, offset%wordSize
	first := min(size, wordSize-from)
	m.set(word(index), m.insert(m.get(word(index)), from, first, v))
	if first < size {
		m.set(word(index+1), m.insert(m.get(word(index+1)), 0, size-first, m.extract(v, first, size-first)))
	}
}

// gatherAt reads size bytes at any offset from memory made of words.
func (m *machine) gatherAt(offset *term.Term, size int, word func(index *term.Term) *term.Term) *term.Term {
	b := m.b
	index, within := b.LShr(offset, m.number(3)), b.ZeroExtend(b.Slice(offset, 0, 3), wordBits)
	shift := b.Shl(within, m.number(3))
	bits := b.LShr(word(index), shift)
	if int(within.Max())+size > wordSize {
		bits = b.Or(bits, b.Shl(word(b.AddConst(index, 1)), b.Sub(m.number(wordBits), shift)))
	}
	return b.Slice(bits, 0, 8*size)
}

// choices gives the first and last word that an access within r can touch.
func (m *machine) choices(r *region, offset *term.Term, size int) (first, last int) {
	span := interval{0, uint64(r.size - size)}.meet(m.bounds.of(offset))
	first, last = int(span.low)/wordSize, (int(span.high)+size-1)/wordSize
	if last-first >= maxChoices {
		m.refuse("a computed offset that ranges over more than %d bytes of %s", maxChoices*wordSize, r.name)
		return first, first
	}
	return first, last
}

// choose gives the word at an index from first to last.
func (l *lifter) choose(index *term.Term, first, last int, word func(index int) *term.Term) *term.Term {
	if first == last {
		return word(first)
	}
	middle := (first + last) / 2
	low, high := l.choose(index, first, middle, word), l.choose(index, middle+1, last, word)
	return l.b.Ite(l.b.Ule(index, l.number(middle)), low, high)
}

// avoid requires an access at a computed offset to miss some bytes of a word.
func (m *machine) avoid(offset *term.Term, size, index int, bytes byteSet, why string) {
	for from := 0; from < wordSize; from++ {
		count := 0
		for bytes&byteRange(from+count, 1) != 0 {
			count++
		}
		if start := index*wordSize + from; count > 0 {
			endsBefore := m.b.Ule(m.b.AddConst(offset, int64(size)), m.number(start))
			startsAfter := m.b.Ule(m.number(start+count), offset)
			m.require(m.b.Or(endsBefore, startsAfter), m.unmodelled("a computed offset that reaches %s", why))
		}
		from += count
	}
}

func (m *machine) loadCells(r *region, offset *term.Term, size int) value {
	if offset.IsConst() {
		return m.gather(int(offset.Value), size, func(index int) value { return m.get(r.cells[index]) })
	}
	first, last := m.choices(r, offset, size)
	for index := first; index <= last; index++ {
		cell := m.get(r.cells[index])
		if cell.region != nil && !cell.isInKernel() {
			cell = m.opaque("a saved pointer")
		}
		m.avoid(offset, size, index, cell.opaque, cell.why)
	}
	return m.derived(m.gatherAt(offset, size, func(index *term.Term) *term.Term {
		return m.choose(index, first, last, func(index int) *term.Term { return m.get(r.cells[index]).bits })
	}))
}

func (m *machine) storeCells(r *region, offset *term.Term, size int, v value) {
	if r.id == recordID || !offset.IsConst() {
		v = m.derived(m.needNumber(v, size))
	} else if r.home != nil {
		// The kernel forgets that a value is a pointer once it is in a map.
		v = m.asNumber(v)
	}
	if offset.IsConst() {
		m.scatter(int(offset.Value), size, v, func(index int) location { return r.cells[index] })
		return
	}
	b := m.b
	first, last := m.choices(r, offset, size)
	for index := first; index <= last; index++ {
		cell := m.get(r.cells[index])
		if cell.region != nil && !cell.isInKernel() {
			m.avoid(offset, size, index, allBytes, "a saved pointer")
			continue
		}
		// A negative distance is a huge shift, which gives zero.
		distance := b.Shl(b.AddConst(offset, int64(-index*wordSize)), m.number(3))
		place := func(t *term.Term) *term.Term { return b.Or(b.Shl(t, distance), b.LShr(t, b.Neg(distance))) }
		cell.bits = b.Or(b.And(cell.bits, b.Not(place(b.Const(term.Mask(8*size), wordBits)))), place(v.bits))
		m.set(r.cells[index], cell)
	}
}

// UnwrittenStack is the format of what the havoc for a word of the stack is, with its offset.
const UnwrittenStack = "stack memory at fp%d that was never written"
