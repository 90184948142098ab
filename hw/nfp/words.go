package nfp

// The NIC keeps a counter in another byte order than the rest of a map's value. So the driver lets each
// word of four bytes be read or be added to, but not both (nfp_bpf_map_mark_used_one).

const wordSize = 4

// use is what a program does with a word of a map's values.
type use int

const (
	read use = iota + 1
	added
	// updated is a write by bpf_map_update_elem, of bytes that are not known to be zero.
	updated
)

// span is a use of the words first to last of a map. An empty name stands for any of several maps.
type span struct {
	mapName     string
	first, last int64
	use         use
}

func (s span) clashesWith(other span) bool {
	sameMap := s.mapName == other.mapName || s.mapName == "" || other.mapName == ""
	overlaps := s.first <= other.last && other.first <= s.last
	return sameMap && overlaps && (s.use == added) != (other.use == added)
}

// mark notes a use of size bytes of a map's value.
func (c *checker) mark(mapName string, offset, size int64, how use) {
	fresh := span{mapName, offset / wordSize, (offset + size - 1) / wordSize, how}
	for _, earlier := range c.spans {
		switch {
		case !fresh.clashesWith(earlier):
		case how == updated || earlier.use == updated:
			c.refuse("leads to a counter in a map that an update may set to other than zero")
		default:
			c.refuse("uses a word of a map's value that is both read and added to")
		}
	}
	c.spans = append(c.spans, fresh)
}

// markUpdate notes the bytes that bpf_map_update_elem takes from the stack at offset.
func (c *checker) markUpdate(mapName string, offset int64, at *state) {
	spec := c.maps[mapName]
	if spec == nil {
		c.mark(mapName, 0, MaxStack, updated)
		return
	}
	for i := range int64(spec.ValueSize) {
		if at.spills[(offset+i)&^7] != exactly(0) {
			c.mark(mapName, i, 1, updated)
		}
	}
}
