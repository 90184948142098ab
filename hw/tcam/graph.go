package tcam

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/digraph"
)

// noLimit is the limit of a counter, or the longest length of a header, for which none is given.
const noLimit = -1

// graph is a list of headers, of which the first is the root.
type graph struct {
	headers []*header
	// limits gives, by name, the most headers that a counter allows.
	limits map[string]int
}

type header struct {
	name  word
	index int
	// fields are those of fixed width. tail is the one of variable width that follows, if any.
	fields []field
	tail   *word
	// lookahead are the pseudo-fields, which lie after the header.
	lookahead []field
	length    *expression
	maxBits   int
	// counter names the max_var, or the header itself if it has only a max. Otherwise it is empty.
	counter string

	// key names the fields that are joined to choose among the cases. A next_header with no map has none,
	// and one case.
	key   []word
	cases []choice
}

// field counts in bits, from the start of the header or of the lookahead.
type field struct {
	name          word
	offset, width int
	isExtracted   bool
}

// choice is one value of a map.
type choice struct {
	at          word
	value, mask uint64
	target      word
	next        *header
}

func bitsOf(fields []field) int {
	if len(fields) == 0 {
		return 0
	}
	last := fields[len(fields)-1]
	return last.offset + last.width
}

func findField(fields []field, name string) *field {
	index := slices.IndexFunc(fields, func(f field) bool { return f.name.text == name })
	if index < 0 {
		return nil
	}
	return &fields[index]
}

// always is the header that follows whatever the packet holds, or nil.
func (h *header) always() *header {
	if len(h.key) > 0 || len(h.cases) == 0 {
		return nil
	}
	return h.cases[0].next
}

// extractedBytes lists, in order, each byte that holds a bit of an extracted field.
func (h *header) extractedBytes() (offsets []int) {
	for _, f := range h.fields {
		for offset := f.offset / 8; f.isExtracted && offset*8 < f.offset+f.width; offset++ {
			offsets = append(offsets, offset)
		}
	}
	return slices.Compact(offsets)
}

func (g *graph) limitOf(h *header) int {
	limit, isLimited := g.limits[h.counter]
	if !isLimited {
		return noLimit
	}
	return limit
}

func (g *graph) successors(index int) (indices []int) {
	for _, c := range g.headers[index].cases {
		indices = append(indices, c.next.index)
	}
	return indices
}

// check refuses a graph whose meaning is in doubt, and resolves its names.
func (g *graph) check() error {
	byName := map[string]*header{}
	for _, h := range g.headers {
		if byName[h.name.text] != nil {
			return h.name.errorf("the header %s is declared twice", h.name.text)
		}
		byName[h.name.text] = h
	}
	for _, h := range g.headers {
		for i, c := range h.cases {
			h.cases[i].next = byName[c.target.text]
			if h.cases[i].next == nil {
				return c.target.errorf("no header is named %s", c.target.text)
			}
		}
		if err := h.checkLength(); err != nil {
			return err
		}
		if err := h.checkCases(); err != nil {
			return err
		}
	}
	return g.checkLoops()
}

func (h *header) checkLength() error {
	fixed := bitsOf(h.fields)
	switch {
	case fixed%8 != 0:
		return h.name.errorf("the fields of %s have %d bits, which is not a whole number of bytes", h.name.text, fixed)
	case h.maxBits != noLimit && h.maxBits < fixed:
		return h.name.errorf("the fields of %s have %d bits, more than its max_length", h.name.text, fixed)
	case h.length == nil && h.tail != nil:
		return h.tail.errorf("the field %s has a variable width, so %s needs a length", h.tail.text, h.name.text)
	case h.length == nil:
		return nil
	}
	if _, err := h.length.bound(h); err != nil {
		return err
	}
	b := term.NewBuilder()
	unknown := func(f *field) *term.Term { return b.Input(f.name.text, f.width) }
	if h.tail == nil && h.length.lower(b, h, unknown) != b.Const(uint64(fixed), term.MaxWidth) {
		return h.length.at.errorf("the length is not the %d bits of the fields, and no field has the width *", fixed)
	}
	return nil
}

// checkCases lets two cases overlap only if the first is an exception to the second. parser-gen sorts a
// map, and in just that case its order and the file's must agree.
func (h *header) checkCases() error {
	for i, later := range h.cases {
		for _, earlier := range h.cases[:i] {
			overlap := (earlier.value^later.value)&earlier.mask&later.mask == 0
			isException := earlier.mask != later.mask && earlier.mask&later.mask == later.mask
			if overlap && !isException && earlier.next != later.next {
				return later.at.errorf("%s overlaps %s on line %d, which leads to another header",
					later.at.text, earlier.at.text, earlier.at.pos.Line)
			}
		}
	}
	return nil
}

// checkLoops asks for a max on every loop that a packet can reach.
func (g *graph) checkLoops() error {
	unlimited := func(index int) []int {
		if g.limitOf(g.headers[index]) != noLimit {
			return nil
		}
		return g.successors(index)
	}
	reachable := digraph.Postorder(len(g.headers), []int{0}, g.successors)
	for _, group := range digraph.Components(len(g.headers), reachable, unlimited) {
		first := slices.Min(group)
		if len(group) > 1 || slices.Contains(unlimited(first), first) {
			name := g.headers[first].name
			return name.errorf("%s can repeat without end; give a header of the loop a max", name.text)
		}
	}
	return nil
}
