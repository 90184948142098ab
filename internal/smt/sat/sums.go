package sat

import (
	"context"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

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
