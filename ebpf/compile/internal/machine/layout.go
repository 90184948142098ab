package machine

import (
	"cmp"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/internal/diag"
)

// basic is a basic block. It goes to taken if there is one and test holds, and else to next. With
// no next, its code ends the program.
type basic struct {
	code        []Instruction
	test        asm.Instruction
	taken, next *basic
	pos         diag.Pos
	weight      float64
	// reader is that of the copy which the block belongs to.
	reader Reader

	// loop and long are the region's. loopEntry marks the first block of a region in a loop.
	loop            int
	long, loopEntry bool
	stride          int64
	// later is the arm of test that the verifier must take second, if it matters.
	later *basic

	// before and after are the neighbours in a chain of blocks that fall into each other.
	before, after *basic
	address       int
}

func (b *basic) successors() []*basic {
	return slices.DeleteFunc([]*basic{b.next, b.taken}, func(s *basic) bool { return s == nil })
}

// mayFallInto is false for what could close a loop: Linux 6.1 demands a jump there.
func (b *basic) mayFallInto(next *basic) bool { return !next.loopEntry || next.loop != b.loop }

// skipEmpty gives the first block from b on that does something.
func (b *basic) skipEmpty() *basic {
	for b != nil && len(b.code) == 0 && b.taken == nil && !b.loopEntry {
		b = b.next
	}
	return b
}

// layOut orders the blocks so that the likeliest edges need no jump, and the likeliest blocks come first.
//
// It is the method of Pettis and Hansen: take the edges by falling weight, and let each join two chains
// of blocks if it leads from the end of one to the start of the other.
func layOut(blocks []*basic) []*basic {
	markLong(blocks)
	edges, reached := shortenedEdges(blocks[0])
	slices.SortStableFunc(edges, func(x, y edge) int { return cmp.Compare(y.weight, x.weight) })

	// otherEnd joins the two ends of each chain. A block that is not in it is a chain by itself.
	otherEnd := map[*basic]*basic{}
	for _, e := range edges {
		head, tail := cmp.Or(otherEnd[e.from], e.from), cmp.Or(otherEnd[e.to], e.to)
		joinsTwoChains := e.from.after == nil && e.to.before == nil && head != e.to
		mustJump := !e.from.mayFallInto(e.to) || e.to == e.from.later.skipEmpty() || e.to.reader != e.from.reader
		if joinsTwoChains && !mustJump {
			e.from.after, e.to.before = e.to, e.from
			otherEnd[head], otherEnd[tail] = tail, head
		}
	}
	heads := slices.DeleteFunc(slices.Clone(blocks), func(b *basic) bool { return !reached[b] || b.before != nil })
	// The entry's chain stays first.
	slices.SortStableFunc(heads[1:], func(x, y *basic) int {
		return cmp.Or(cmp.Compare(x.reader, y.reader), cmp.Compare(y.weight, x.weight))
	})
	var order []*basic
	for _, head := range heads {
		for b := head; b != nil; b = b.after {
			order = append(order, b)
		}
	}
	return order
}

type edge struct {
	from, to *basic
	weight   float64
}

// shortenedEdges leads every jump past empty blocks, and gives the edges and blocks that remain.
func shortenedEdges(entry *basic) (edges []edge, reached map[*basic]bool) {
	reached = map[*basic]bool{entry: true}
	for pending := []*basic{entry}; len(pending) > 0; pending = pending[1:] {
		b := pending[0]
		for _, link := range []**basic{&b.next, &b.taken} {
			if *link == nil {
				continue
			}
			weight := min(b.weight, (*link).weight)
			*link = (*link).skipEmpty()
			edges = append(edges, edge{b, *link, weight})
			if !reached[*link] {
				reached[*link] = true
				pending = append(pending, *link)
			}
		}
	}
	return edges, reached
}

// staysWith reports whether the long loop that b is in can turn again from next.
func (b *basic) staysWith(next *basic) bool { return next.long && next.loop == b.loop }

// markLong leaves long set only on the blocks from which their loop can turn again, and orders their arms.
func markLong(blocks []*basic) {
	for again := true; again; {
		again = false
		for _, b := range slices.Backward(blocks) {
			if b.long && !slices.ContainsFunc(b.successors(), b.staysWith) {
				b.long = false
				again = true
			}
		}
	}
	for _, b := range blocks {
		b.later = b.laterArm()
	}
}

// laterArm picks the arm of a test in a long loop that must be the jump. The verifier sets that
// aside while it follows the other, and has room for 8,192: so the other must leave the loop, or
// else get through it in fewer turns.
func (b *basic) laterArm() *basic {
	if !b.long || b.taken == nil {
		return nil
	}
	if b.staysWith(b.taken) && (!b.staysWith(b.next) || b.taken.stride < b.next.stride) {
		return b.taken
	}
	return b.next
}
