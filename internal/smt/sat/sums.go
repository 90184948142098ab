package sat

import (
	"context"
	"maps"
	"math/bits"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// weights is a sum of gates, each times its weight, modulo 2^64. It does not depend on how the bits
// were grouped into words, or on the order in which those were added.
type weights struct {
	of       map[int]uint64
	constant uint64
	// why has the equations that were added to what the sum first was, each as its left side minus its right.
	why multiples
}

func newWeights() *weights { return &weights{of: map[int]uint64{}, why: multiples{}} }

func weightsOf(x word) *weights {
	f := newWeights()
	f.addWord(x, 1)
	return f
}

func (f *weights) clone() *weights { return &weights{maps.Clone(f.of), f.constant, maps.Clone(f.why)} }

func (f *weights) addGate(gate int, weight uint64) {
	f.of[gate] += weight
	if f.of[gate] == 0 || gate == low.gate() {
		delete(f.of, gate)
	}
}

func (f *weights) addWord(x word, coef uint64) {
	for i, w := range x {
		weight := coef << i
		if w.negated() {
			// The negation of a bit is one minus the bit.
			f.constant += weight
			weight = -weight
		}
		f.addGate(w.gate(), weight)
	}
}

func (f *weights) add(other *weights, coef uint64) {
	f.constant += coef * other.constant
	f.why.add(other.why, coef)
	for gate, weight := range other.of {
		f.addGate(gate, coef*weight)
	}
}

// gates lists, in rising order, the gates that bear on the low width bits.
func (f *weights) gates(width int) []int {
	all := slices.Sorted(maps.Keys(f.of))
	return slices.DeleteFunc(all, func(gate int) bool { return f.of[gate]&term.Mask(width) == 0 })
}

// digits counts the wires that a weight puts into columns: the digits of its non-adjacent form that are
// not zero. The digits of a sum are at most those of its parts together.
func digits(weight uint64, width int) int {
	half := weight & term.Mask(width) >> 1
	return bits.OnesCount64((half ^ (weight + half)) & term.Mask(width))
}

// size counts the wires that m times f puts into columns.
func (f *weights) size(m uint64, width int) (count int) {
	for _, weight := range f.of {
		count += digits(m*weight, width)
	}
	return count
}

// anchor gives the first gate with an odd weight, or zero.
func (f *weights) anchor() (first int) {
	for gate, weight := range f.of {
		if weight&1 == 1 && (first == 0 || gate < first) {
			first = gate
		}
	}
	return first
}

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

// columns is a sum as the wires that count 2^i for each i, and a constant. It does not wrap.
type columns struct {
	wires    [][]wire
	constant uint64
}

// columns gives a sum that agrees with f in its low width bits. It writes each weight with the digits
// -1, 0 and 1, so that a run of ones costs two wires.
func (f *weights) columns(width int) columns {
	sum := columns{wires: make([][]wire, width), constant: f.constant}
	for _, gate := range f.gates(width) {
		// rest is what remains to be added, in units of 2^place. Its bits above the width only pick the sign
		// of the last digit, which keeps the carry out of the columns the one that a program would test.
		rest, w := f.of[gate], wire(gate<<1)
		for place := 0; place < width && rest != 0; place++ {
			switch rest & 3 {
			case 1:
				sum.wires[place] = append(sum.wires[place], w)
			case 3:
				sum.wires[place] = append(sum.wires[place], w.not())
				sum.constant -= 1 << place
				rest++
			}
			rest >>= 1
		}
	}
	sum.constant &= term.Mask(width)
	return sum
}

// total gives all bits of a sum, with those that it carries out of its columns. No bit depends on the
// columns above it, so sums that differ only in width share their gates.
func (c *circuit) total(sum columns) word {
	var result word
	var carries []wire
	for place := 0; place < len(sum.wires) || len(carries) > 0; place++ {
		var column []wire
		if place < len(sum.wires) {
			column = sum.wires[place]
		}
		column, carries = slices.Concat(column, carries), nil
		for len(column) > 1 {
			x, y, z := column[0], column[1], low
			if len(column) > 2 {
				z = column[2]
			}
			carries = append(carries, c.majority(x, y, z))
			column = append(column[min(3, len(column)):], c.xor(c.xor(x, y), z))
		}
		result = append(result, append(column, low)[0])
	}
	result = append(result, low)
	return c.add(result, constant(sum.constant, len(result)), low)
}

func (sum columns) height() (most int) {
	for _, column := range sum.wires {
		most = max(most, len(column))
	}
	return most
}

// worthTrying leaves out equalities for a word plus a constant, whose high bits look like those of the
// word and of all its other offsets.
func (sum columns) worthTrying() guesses {
	if sum.height() <= 1 {
		return guessConstant
	}
	return guessConstant | guessEqual
}

// longSum is the height of a column from which a sum is heavy. The fold of 64 bits to 16 is one less.
const longSum = 5

func (s *sweeper) sum(ctx context.Context, t *term.Term, args []word) word {
	addends := newWeights()
	addends.constant = t.Value
	for i, arg := range args {
		addends.addWord(arg, t.Coefs[i])
	}
	if !t.NeverWraps() {
		return s.wrappingSum(ctx, t, addends, step.Move{Kind: step.Total})
	}
	added := s.adder(t, addends, step.Move{Kind: step.Total})
	outputs := s.currentWord(added.all[:t.Width])
	s.noteBound(t, outputs)
	parts := constant(t.Value, term.MaxWidth)
	for i, arg := range args {
		if t.Coefs[i] != 0 {
			parts = append(parts, arg...)
		}
	}
	s.noteZero(outputs, parts, added.ofTerm)
	outputs = s.merge(ctx, outputs, added.worthTrying())
	// The outputs equal the addends as integers, and so in all bits and modulo 65535.
	s.sums.enter(addends, outputs, term.MaxWidth, added.ofTerm)
	total := residue{}
	total.addKey(unit, t.Value)
	for i, arg := range args {
		total.addWord(arg, t.Coefs[i])
	}
	s.relateSum(outputs, total, added.ofTerm)
	return outputs
}

// wrappingSum gives the word of t, which is the low bits of the addends for the reason that a move gives.
func (s *sweeper) wrappingSum(ctx context.Context, t *term.Term, addends *weights, reason step.Move) word {
	added, width := s.adder(t, addends, reason), t.Width
	if width >= foldWidth {
		s.noteZero(added.all, slices.Concat(append(added.wires, constant(added.constant, width))...), added.ofColumns)
	}
	// Carries that turn out to be constant are what shows that nothing was lost.
	all := s.merge(ctx, added.all, added.worthTrying())
	s.sums.enter(addends, all[:width], width, added.ofTerm)
	if width >= foldWidth {
		s.relateSum(all, added.residue(), added.ofColumns)
	}
	return all[:width]
}

// addition is columns with all bits of their total.
type addition struct {
	columns
	all word
	// ofColumns and ofTerm are the log's equations between the total and the columns, and between its low bits
	// and the addends of a term.
	ofColumns, ofTerm int
}

// adder adds up columns that agree with the addends in the width of t. reason is the move that gives t its word.
func (s *sweeper) adder(t *term.Term, addends *weights, reason step.Move) addition {
	closed, width := addends.clone(), t.Width
	s.sums.open(closed, width)
	s.sums.close(closed, width)
	sum := closed.columns(width)
	first := len(s.gates)
	all := s.total(sum)
	if sum.height() >= longSum {
		s.markHeavy(all, first)
	}
	added := addition{columns: sum, all: all}
	built := step.Move{Kind: step.Adder, X: logged(all...), Number: sum.constant}
	for _, column := range sum.wires {
		built.Columns = append(built.Columns, logged(column...))
	}
	added.ofColumns = s.log.writeEquation(built)
	closed.why[added.ofColumns] = 1
	reason.X, reason.By = logged(all[:width]...), multiples{}.add(closed.why, ^uint64(0)).logged()
	added.ofTerm = s.log.writeEquation(reason, t)

	earlier, why := s.sameLowBits(addends, all[:width])
	if earlier == nil {
		return added
	}
	why[added.ofTerm]--
	same := step.Move{Kind: step.SameLow, X: logged(all[:len(earlier)]...), Y: logged(earlier...), By: why.logged()}
	for place, old := range earlier {
		fresh := s.current(all[place])
		if fresh.gate() >= first {
			s.replace(fresh, s.current(old))
			same.Number |= 1 << place
		}
	}
	s.log.write(same)
	return added
}

// sameLowBits gives the most low bits of an earlier adder that are those of a new one, because their
// addends agree that far. A hash has each of its sums at many widths, and each may be grouped otherwise.
// The multiples take the addends minus those bits to zero.
func (s *sweeper) sameLowBits(addends *weights, outputs word) (word, multiples) {
	for place, w := range slices.Backward(outputs) {
		for _, old := range s.candidates(w) {
			from := s.sums.sources[old.gate()]
			if from == nil || len(from.outputs) != place+1 || !s.lookAlike(from.outputs, outputs[:place+1]) {
				continue
			}
			distance, why := s.sums.distance(addends, from.addends, place+1)
			if why != nil && distance == 0 {
				why[from.equation]++
				return from.outputs, why
			}
		}
	}
	return nil, nil
}

// stepped gives a choice between sums that are a constant apart as one of them plus that constant times
// the condition, or else nil. That is how a branch adds a carry.
func (s *sweeper) stepped(ctx context.Context, t *term.Term, condition wire, then, otherwise word) word {
	addends := weightsOf(otherwise)
	distance, why := s.sums.distance(weightsOf(then), addends, t.Width)
	if why == nil {
		return nil
	}
	addends.addWord(word{condition}, distance)
	return s.wrappingSum(ctx, t, addends, step.Move{Kind: step.Stepped, Number: distance, AndBy: why.logged()})
}

// noteZero records that a whole total is zero exactly if all bits that it adds up are. That tells the
// two checksums apart that are one modulo 65535.
func (s *sweeper) noteZero(total, parts word, equation int) {
	fact := s.xor(s.isZero(total), s.isZero(parts)).not()
	s.note(total, fact)
	s.log.write(step.Move{
		Kind: step.Zero, X: logged(total...), Y: logged(parts...), Wire: blast.Wire(fact), Number: uint64(equation),
	})
}
