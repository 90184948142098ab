package sat

import (
	"math/bits"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// identity says that two sums agree in their low width bits: the addends of an adder and its outputs.
type identity struct {
	from, to *weights
	width    int
	// anchor is that of from, and order tells the adders apart by age.
	anchor, order int
}

// multipleIn gives m such that f holds m times from, as far as its low width bits go, and can have m
// times to in its place. It gives zero if there is no such m.
func (id *identity) multipleIn(f *weights, width int) uint64 {
	mask := term.Mask(width)
	m := f.of[id.anchor] * term.Inverse(id.from.of[id.anchor]) & mask
	// The sides differ by a multiple of 2^id.width, which m must move out of reach.
	if m == 0 || id.width+bits.TrailingZeros64(m) < width {
		return 0
	}
	for gate, weight := range id.from.of {
		if part := m * weight & mask; part != 0 && part != f.of[gate]&mask {
			return 0
		}
	}
	return m
}

func (id *identity) apply(f *weights, m uint64) {
	f.add(id.from, -m)
	f.add(id.to, m)
}

// sumTable has the identities of the adders so far, by their anchors.
type sumTable struct {
	// openings go from outputs to addends, and closings the other way.
	openings, closings map[int][]*identity
	count              int
	// sources has, by gate, the first adder with that output.
	sources map[int]*source
}

// source says that a wire is the last of some low bits of a sum.
type source struct {
	addends *weights
	outputs word
	// equation is the one that ties the two in the log.
	equation int
}

func newSumTable() sumTable {
	return sumTable{openings: map[int][]*identity{}, closings: map[int][]*identity{}, sources: map[int]*source{}}
}

// cutWidths are those at which programs cut sums short.
var cutWidths = [...]int{32, 16, 8}

// enter records that the addends and the outputs agree in their low width bits, as an equation of the log says.
func (table *sumTable) enter(addends *weights, outputs word, width, equation int) {
	result := weightsOf(outputs)
	result.why[equation] = 1
	for place, w := range outputs {
		if table.sources[w.gate()] == nil {
			table.sources[w.gate()] = &source{addends, outputs[:place+1], equation}
		}
	}
	add := func(index map[int][]*identity, from, to *weights, width int) {
		table.count++
		if anchor := from.anchor(); anchor != 0 {
			index[anchor] = append(index[anchor], &identity{from, to, width, anchor, table.count})
		}
	}
	opened := addends.clone()
	table.open(opened, width)
	add(table.closings, opened, result, width)
	// Cut short, the addends may open further. That is the form in which narrower sums will hold them.
	further := opened
	for _, cut := range cutWidths {
		next := further.clone()
		if cut < width && cut <= len(outputs) && table.open(next, cut) {
			further = next
			add(table.closings, further, result, cut)
		}
	}
	add(table.openings, result, opened, width)
}

// open replaces the outputs of earlier adders in f by their addends, the newest adder first. It reports
// whether there were any.
func (table *sumTable) open(f *weights, width int) (changed bool) {
	for before := table.count + 1; ; {
		var newest *identity
		var multiple uint64
		for gate := range f.of {
			for _, id := range table.openings[gate] {
				if id.order >= before || newest != nil && id.order < newest.order {
					continue
				}
				if m := id.multipleIn(f, width); m != 0 {
					newest, multiple = id, m
				}
			}
		}
		if newest == nil {
			return changed
		}
		newest.apply(f, multiple)
		before, changed = newest.order, true
	}
}

// distance gives x - y in the low width bits, if opening them shows that to be a constant. Else why is nil.
func (table *sumTable) distance(x, y *weights, width int) (distance uint64, why multiples) {
	x, y = x.clone(), y.clone()
	table.open(x, width)
	table.open(y, width)
	x.add(y, ^uint64(0))
	if x.size(1, width) > 0 {
		return 0, nil
	}
	return x.constant & term.Mask(width), x.why
}

// close replaces addends in f by the outputs of earlier adders, as long as that leaves fewer wires. So
// a sum that was built in another order is not built again, and the folds of a checksum, which the normal
// form of terms spreads over all its words, are small adders on top of one large one.
func (table *sumTable) close(f *weights, width int) {
	for {
		var best *identity
		var multiple uint64
		// A score is twice the wires saved, plus one if no constant is left.
		bestScore := 1
		for _, gate := range f.gates(width) {
			for _, id := range table.closings[gate] {
				m := id.multipleIn(f, width)
				if m == 0 {
					continue
				}
				score := 2 * (id.from.size(m, width) - id.to.size(m, width))
				if (f.constant-m*id.from.constant)&term.Mask(width) == 0 {
					score++
				}
				if score > bestScore {
					best, multiple, bestScore = id, m, score
				}
			}
		}
		if best == nil {
			return
		}
		best.apply(f, multiple)
	}
}
