package sat

import (
	"context"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// sweeper builds the circuit of a query that compares arithmetic, so that what is equal shares gates.
// It goes from the leaves up. A word that looks like an earlier one on sample inputs is proven equal
// to it and replaced, and then all above the two is the same by its structure.
//
// The invariant is that, for all inputs that meet the conditions taken so far, each word has the value
// of its term, each wire equals its replacement, and each fact is high. Samples only choose what to try.
type sweeper struct {
	blaster
	// isCounted keeps the clock out of decide. That may miss the model of a large circuit.
	isCounted bool
	// effort is the ticks that the proof about one wire may take, and failures counts the proofs that were in vain.
	effort, failures int

	// isClosed says which terms get free bits. That only admits more values.
	isClosed func(*term.Term) bool

	// replaced has, by gate, a wire that equals it.
	replaced map[int]wire
	// facts has, by gate, wires that are high and that tell something of it.
	facts map[int][]wire
	// congruences marks the facts that are about folds.
	congruences map[wire]bool
	// heavy marks the outputs of products, quotients and long sums.
	heavy map[int]bool
	// reads has the first symbol of each function and wires of arguments.
	reads map[string]symbol

	lookalikes
	sums     sumTable
	residues residues
	log      logbook
}

func newSweeper(effort int) *sweeper {
	s := &sweeper{
		effort:      effort,
		isClosed:    func(*term.Term) bool { return false },
		replaced:    map[int]wire{},
		facts:       map[int][]wire{},
		congruences: map[wire]bool{},
		heavy:       map[int]bool{},
		reads:       map[string]symbol{},
		lookalikes:  newLookalikes(),
		sums:        newSumTable(),
		residues:    newResidues(),
		log:         logbook{indices: map[*term.Term]int{}},
	}
	s.reset()
	return s
}

// take gives wires that are all high exactly if the conditions hold, or nil if ctx is done.
func (s *sweeper) take(ctx context.Context, conditions []*term.Term) []wire {
	var conjuncts []*term.Term
	for _, condition := range conditions {
		conjuncts = append(conjuncts, condition.Conjuncts()...)
	}
	// A condition helps with those after it. Old terms are the small ones, and equations help most.
	rank := func(t *term.Term) int {
		if t.Op == term.OpEq {
			return t.ID() - 1<<30
		}
		return t.ID()
	}
	slices.SortFunc(conjuncts, func(x, y *term.Term) int { return rank(x) - rank(y) })
	roots := []wire{high}
	for _, conjunct := range conjuncts {
		bits := s.word(ctx, conjunct)
		if bits == nil {
			return nil
		}
		held, parts := bits[0], s.conjuncts(bits[0])
		s.log.write(step.Move{Kind: step.Hold, Wire: blast.Wire(held), Number: uint64(len(s.log.Refuted))}, conjunct)
		s.log.Refuted = append(s.log.Refuted, conjunct)
		if len(parts) > 0 && parts[0] != held {
			s.log.write(step.Move{Kind: step.Imply, X: logged(parts...), Facts: logged(held), Free: s.edgeOf(held)})
		}
		for _, root := range parts {
			roots = append(roots, root)
			s.assume(root)
		}
	}
	s.relateAgain()
	return roots
}

// conjuncts gives the wires that w is the conjunction of.
func (c *circuit) conjuncts(w wire) (parts []wire) {
	seen := map[wire]bool{high: true}
	for pending := []wire{w}; len(pending) > 0; pending = pending[1:] {
		w := pending[0]
		g := c.gates[w.gate()]
		switch {
		case seen[w]:
		case g.kind == andGate && !w.negated():
			pending = append(pending, g.x, g.y)
		default:
			parts = append(parts, w)
		}
		seen[w] = true
	}
	return parts
}

// implied gives pairs of wires that are equal if w is high.
func (c *circuit) implied(w wire) (pairs [][2]wire) {
	for _, part := range c.conjuncts(w) {
		pairs = append(pairs, [2]wire{part, high})
		if g := c.gates[part.gate()]; g.kind == xorGate {
			// The operands are equal if the gate is low, and opposite if it is high.
			pairs = append(pairs, [2]wire{g.x, g.y.not() ^ part&1})
		}
	}
	return pairs
}

// assume lets all that is built from now on rely on a root.
func (s *sweeper) assume(root wire) {
	merged := step.Move{Kind: step.Merge, Facts: logged(root), Free: s.edgeOf(root)}
	for _, pair := range s.implied(root) {
		s.note(pair[:], root)
		// This needs no equation in the log, where one wire replaces the other.
		s.residues.learn(difference(pair[:1], pair[1:]))
		old, with := pair[0], pair[1]
		if s.current(old) < s.current(with) {
			old, with = with, old
		}
		s.replace(s.current(old), s.current(with))
		merged.X, merged.Y = append(merged.X, blast.Wire(old)), append(merged.Y, blast.Wire(with))
	}
	s.log.write(merged)
}

// replace makes later words use with for old. Both are current, so replacements form no cycle.
func (s *sweeper) replace(old, with wire) {
	if old.gate() != with.gate() {
		s.replaced[old.gate()] = with ^ old&1
	}
}

// current follows the replacements of a wire to their end.
func (s *sweeper) current(w wire) wire {
	for {
		with, found := s.replaced[w.gate()]
		if !found {
			return w
		}
		w = with ^ w&1
	}
}

func (s *sweeper) currentWord(x word) word {
	return build(len(x), func(i int) wire { return s.current(x[i]) })
}

// note records a fact, for each proof that comes upon one of the given wires.
func (s *sweeper) note(about word, fact wire) {
	for _, w := range about {
		if fact != high && w.gate() != low.gate() {
			s.facts[w.gate()] = append(s.facts[w.gate()], fact)
		}
	}
}

// markHeavy marks those outputs of an operation that are its own gates: first and later ones.
func (s *sweeper) markHeavy(outputs word, first int) {
	for _, w := range outputs {
		if w.gate() >= first {
			s.heavy[w.gate()] = true
		}
	}
}

// word gives the bits of t, or nil if ctx is done. It builds the parts of t in the order in which they
// were made, so that a sum comes before the longer ones that took in its addends.
func (s *sweeper) word(ctx context.Context, t *term.Term) word {
	var missing []*term.Term
	term.Walk(func(part *term.Term) bool {
		_, found := s.words.Get(part)
		switch {
		case found:
			return false
		case s.isClosed(part):
			s.words.Set(part, s.free(part))
			return false
		}
		missing = append(missing, part)
		return true
	}, t)
	slices.SortFunc(missing, func(x, y *term.Term) int { return x.ID() - y.ID() })
	for _, part := range missing {
		if ctx.Err() != nil {
			return nil
		}
		args := make([]word, len(part.Args))
		for i, arg := range part.Args {
			args[i] = s.built(arg)
		}
		s.words.Set(part, s.compute(ctx, part, args))
	}
	return s.built(t)
}

// free gives bits that are known only to be within the bound of t.
func (s *sweeper) free(t *term.Term) word {
	inputs := build(term.BitsFor(t.Max()), func(int) wire { return s.input() })
	s.sampleSymbol(inputs)
	s.log.write(step.Move{Kind: step.Inputs, X: logged(inputs...)}, t)
	bits := moved(inputs, 0, t.Width, low)
	s.noteBound(t, bits)
	return bits
}

func (s *sweeper) built(t *term.Term) word {
	bits, _ := s.words.Get(t)
	return s.currentWord(bits)
}

func (s *sweeper) compute(ctx context.Context, t *term.Term, args []word) word {
	switch {
	case t.IsSymbol():
		return s.read(t, args)
	case t.Op == term.OpConst, t.Op == term.OpSlice, t.Op == term.OpConcat, t.Op == term.OpNot:
		return s.operation(t, args)
	case t.Op == term.OpSum:
		return s.sum(ctx, t, args)
	case t.Op == term.OpIte:
		return s.choice(ctx, t, args)
	case t.Op == term.OpURem && t.Args[1].IsConst() && t.Args[1].Value == modulus:
		return s.remainder(ctx, t, args[0])
	case t.Op == term.OpMul, t.Op == term.OpUDiv, t.Op == term.OpURem:
		return s.product(ctx, t, args)
	default:
		return s.merge(ctx, s.loggedOperation(t, t.Args, args), guessEqual)
	}
}

// loggedOperation builds t from its operands, which have these words.
func (s *sweeper) loggedOperation(t *term.Term, operands []*term.Term, args []word) word {
	bits := s.operation(t, args)
	s.log.write(step.Move{Kind: step.Compute, X: logged(bits...)}, append([]*term.Term{t}, operands...)...)
	return bits
}

// read gives one word to all symbols of one function whose arguments are the same wires.
func (s *sweeper) read(t *term.Term, args []word) word {
	key := fmt.Sprintf("%v %d %d %d %q %v", t.Op, t.Width, t.Value, t.Low, t.Name, args)
	if first, found := s.reads[key]; found {
		s.log.write(step.Move{Kind: step.SameRead}, t, first.term)
		return first.bits
	}
	bits := s.operation(t, args)
	s.reads[key] = symbol{term: t, bits: bits}
	s.sampleSymbol(bits)
	s.log.write(step.Move{Kind: step.Inputs, X: logged(bits...)}, t)
	return bits
}

// product builds a product, a quotient or a remainder.
func (s *sweeper) product(ctx context.Context, t *term.Term, args []word) word {
	operands := t.Args
	if t.Op == term.OpMul && slices.Compare(args[0], args[1]) > 0 {
		// Equal products must have their factors in one order to share gates.
		operands, args = []*term.Term{t.Args[1], t.Args[0]}, []word{args[1], args[0]}
	}
	first := len(s.gates)
	bits := s.loggedOperation(t, operands, args)
	s.markHeavy(bits, first)
	s.noteBound(t, bits)
	if t.Op == term.OpURem {
		// A remainder is less than its divisor, unless that is zero.
		fact := s.or(s.isZero(args[1]), s.atMost(args[1], bits).not())
		s.note(bits, fact)
		s.log.write(step.Move{Kind: step.Below, X: logged(bits...), Y: logged(args[1]...), Wire: blast.Wire(fact)}, t)
	}
	return s.merge(ctx, bits, guessEqual)
}

// noteBound keeps the bound of a term for proofs that leave out how it is computed.
func (s *sweeper) noteBound(t *term.Term, bits word) {
	fact := s.atMost(bits, constant(t.Max(), t.Width))
	s.note(bits, fact)
	s.log.write(step.Move{Kind: step.Bound, X: logged(bits...), Wire: blast.Wire(fact)}, t)
}

func (s *sweeper) choice(ctx context.Context, t *term.Term, args []word) word {
	condition, then, otherwise := args[0][0], args[1], args[2]
	if t.Args[1].Contains(term.OpSum) || t.Args[2].Contains(term.OpSum) {
		if bits := s.stepped(ctx, t, condition, then, otherwise); bits != nil {
			return bits
		}
	}
	bits := s.loggedOperation(t, t.Args, args)
	// A choice that no sample makes looks like its other arm, and like all else that does.
	if !s.looksConstant(condition) || s.lookAlike(then, otherwise) {
		bits = s.merge(ctx, bits, guessEqual)
	}
	if t.Width >= foldWidth && t.Contains(term.OpSum) {
		s.relateChoice(t, bits, condition, then, otherwise)
	}
	return bits
}

func (c *circuit) isZero(x word) wire { return c.equal(x, constant(0, len(x))) }
