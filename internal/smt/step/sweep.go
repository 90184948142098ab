package step

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// Circuit is a proof about bits, for arithmetic that gini cannot compare in one go. It brings gates of its own,
// and shows move by move which of them compute a term, and which are equal.
type Circuit struct {
	// Gates are numbered from 1. Each is a blast.Table and three earlier wires, or all zeros for an input.
	Gates [][4]blast.Wire `json:"gates"`
	Moves []Move          `json:"moves"`
}

// Move is one piece of reasoning about a Circuit. Its Kind says which fields it uses.
type Move struct {
	Kind Kind `json:"kind"`
	// Terms are indices into those of the step.
	Terms []int      `json:"terms,omitempty"`
	X     blast.Word `json:"x,omitempty"`
	Y     blast.Word `json:"y,omitempty"`
	// Wire is what the move shows to be high, unless its kind says otherwise.
	Wire   blast.Wire `json:"wire,omitempty"`
	Number uint64     `json:"number,omitempty"`
	// Facts and Free make a window: gini is told that the Facts are high, and not how Free are computed.
	Facts blast.Word `json:"facts,omitempty"`
	Free  blast.Word `json:"free,omitempty"`
	// Columns has the wires that count 2^i, for each i.
	Columns []blast.Word `json:"columns,omitempty"`
	// By and AndBy are multiples of equations: pairs of an equation's number and a factor.
	By    [][2]uint64 `json:"by,omitempty"`
	AndBy [][2]uint64 `json:"and_by,omitempty"`
}

// Kind names a kind of Move. The method that moves has for it says what it takes and what it shows.
type Kind string

// The kinds of move.
const (
	Inputs    Kind = "inputs"
	SameRead  Kind = "same read"
	Reads     Kind = "reads"
	Compute   Kind = "compute"
	Hold      Kind = "hold"
	Bound     Kind = "bound"
	Below     Kind = "below"
	Imply     Kind = "imply"
	Merge     Kind = "merge"
	Adder     Kind = "adder"
	Total     Kind = "total"
	Stepped   Kind = "stepped"
	SameLow   Kind = "same low bits"
	Zero      Kind = "zero"
	Fold      Kind = "fold"
	Remainder Kind = "remainder"
	EitherArm Kind = "either arm"
	Alike     Kind = "alike"
)

// moves has each kind's check, and the least number of terms that it takes.
var moves = map[Kind]struct {
	check func(*sweep, Move, []*term.Term) bool
	terms int
}{
	Inputs:    {(*sweep).inputs, 1},
	SameRead:  {(*sweep).sameRead, 2},
	Reads:     {(*sweep).reads, 2},
	Compute:   {(*sweep).compute, 1},
	Hold:      {(*sweep).hold, 1},
	Bound:     {(*sweep).bound, 1},
	Below:     {(*sweep).below, 1},
	Imply:     {(*sweep).imply, 0},
	Merge:     {(*sweep).merge, 0},
	Adder:     {(*sweep).adder, 0},
	Total:     {(*sweep).total, 1},
	Stepped:   {(*sweep).stepped, 1},
	SameLow:   {(*sweep).sameLow, 0},
	Zero:      {(*sweep).zero, 0},
	Fold:      {(*sweep).fold, 0},
	Remainder: {(*sweep).remainder, 1},
	EitherArm: {(*sweep).eitherArm, 1},
	Alike:     {(*sweep).alike, 0},
}

// sweep checks the moves of a Circuit.
//
// Take any values of the symbols that meet the premises. Give each input the bit of the one term that claims
// it, or else zero. The invariant is that then each word has the value of its term, each known wire is high, each
// wire equals its replacement, and each equation holds. So if Low becomes known, there are no such values.
type sweep struct {
	*Checker
	premises []*Fact
	gates    [][4]blast.Wire
	// own is the checker's circuit, and twins has a wire of it for each gate. A move that names a construction
	// is checked by making that in own, and finding the very twins of the move's wires.
	own   *blast.Circuit
	twins blast.Word

	words     map[*term.Term]blast.Word
	isClaimed map[blast.Wire]bool
	known     map[blast.Wire]bool
	replaced  map[int]blast.Wire
	equations []equation
}

// sweep refutes its premises by the moves of a Circuit.
func (c *Checker) sweep(o Operands) *Fact {
	s := c.newSweep(o)
	for i := 0; s != nil && i < len(o.Circuit.Moves) && s.take(o.Circuit.Moves[i], o.Terms); i++ {
		if s.known[blast.Low] {
			fact := Resting(o.From)
			fact.Blasted = true
			return c.refutes(fact)
		}
	}
	return nil
}

// newSweep loads the gates. It gives nil unless each comes after its operands.
func (c *Checker) newSweep(o Operands) *sweep {
	if o.Circuit == nil {
		return nil
	}
	s := &sweep{
		Checker: c, premises: o.From, gates: append(make([][4]blast.Wire, 1), o.Circuit.Gates...),
		own: blast.NewCircuit(), twins: blast.Word{blast.Low},
		words: map[*term.Term]blast.Word{}, isClaimed: map[blast.Wire]bool{},
		known: map[blast.Wire]bool{}, replaced: map[int]blast.Wire{},
	}
	for _, g := range o.Circuit.Gates {
		switch {
		case max(g[1], g[2], g[3]).Gate() >= len(s.twins):
			return nil
		case g == [4]blast.Wire{}:
			s.twins = append(s.twins, s.own.Input())
		default:
			s.twins = append(s.twins, s.own.Gate(blast.Table(g[0]), s.twin(g[1]), s.twin(g[2]), s.twin(g[3])))
		}
	}
	return s
}

// take makes a move, and reports whether it follows. If not, the invariant is lost, and the sweep must end.
func (s *sweep) take(m Move, table []*term.Term) bool {
	kind, isKind := moves[m.Kind]
	terms, hasTerms := lookUp(table, m.Terms)
	wires := slices.Concat(m.X, m.Y, blast.Word{m.Wire}, m.Facts, m.Free, slices.Concat(m.Columns...))
	isWellFormed := isKind && hasTerms && len(terms) >= kind.terms && slices.Max(wires).Gate() < len(s.twins)
	return isWellFormed && kind.check(s, m, terms) && s.ctx.Err() == nil
}

func (s *sweep) twin(w blast.Wire) blast.Wire { return s.twins[w.Gate()] ^ w.Sign() }

// current follows the replacements of a wire to their end.
func (s *sweep) current(w blast.Wire) blast.Wire {
	for {
		with, isReplaced := s.replaced[w.Gate()]
		if !isReplaced {
			return w
		}
		w = with ^ w.Sign()
	}
}

// replace records that two wires are equal. It links the ends of their chains, so there is no cycle, and it
// never replaces the constants.
func (s *sweep) replace(old, with blast.Wire) {
	old, with = s.current(old), s.current(with)
	if old <= blast.High {
		old, with = with, old
	}
	if old == with.Not() {
		s.known[blast.Low] = true
	} else if old != with {
		s.replaced[old.Gate()] = with ^ old.Sign()
	}
}

// same reports whether two words are known to be equal. A missing word equals none.
func (s *sweep) same(x, y blast.Word) bool {
	return len(x) > 0 && slices.Equal(x.Map(s.current), y.Map(s.current))
}

// word gives the current wires of t, or nil if no move has given it any.
func (s *sweep) word(t *term.Term) blast.Word {
	if s.words[t] == nil && blast.IsWiring(t) {
		if args, ok := s.wordsOf(t.Args); ok {
			s.words[t] = s.own.Operation(t, args)
		}
	}
	if s.words[t] == nil {
		return nil
	}
	return s.words[t].Map(s.current)
}

func (s *sweep) wordsOf(terms []*term.Term) (words []blast.Word, ok bool) {
	for _, t := range terms {
		bits := s.word(t)
		if bits == nil {
			return nil, false
		}
		words = append(words, bits)
	}
	return words, true
}

// isAll reports whether x is the words of some terms, one after another.
func (s *sweep) isAll(x blast.Word, terms ...*term.Term) bool {
	words, ok := s.wordsOf(terms)
	return ok && s.same(x, slices.Concat(words...))
}

// learn takes a wire as known, if it is the twin of one that a rule has made and that is surely high.
func (s *sweep) learn(w, made blast.Wire) bool {
	if s.twin(w) != made {
		return false
	}
	s.known[w] = true
	return true
}

// inputs gives any term the word X, of inputs that nothing else has claimed. Its higher bits must always be zero.
func (s *sweep) inputs(m Move, terms []*term.Term) bool {
	for _, w := range m.X {
		if w.Sign() == 1 || w == blast.Low || s.gates[w.Gate()] != [4]blast.Wire{} || s.isClaimed[w] {
			return false
		}
		s.isClaimed[w] = true
	}
	s.words[terms[0]] = m.X.Resize(terms[0].Width)
	return len(m.X) >= term.BitsFor(terms[0].Max())
}

// isOneFunction reports whether two symbols are equal whenever their arguments are.
func isOneFunction(x, y *term.Term) bool {
	sameWidth := func(p, q *term.Term) bool { return p.Width == q.Width }
	return x.IsSymbol() && sameOperation(x, y) && slices.EqualFunc(x.Args, y.Args, sameWidth)
}

// sameRead gives a symbol the word of another that reads the same function at the same wires.
func (s *sweep) sameRead(_ Move, terms []*term.Term) bool {
	read, earlier := terms[0], terms[1]
	place, ok := s.wordsOf(read.Args)
	if !ok || !isOneFunction(read, earlier) || !s.isAll(slices.Concat(place...), earlier.Args...) {
		return false
	}
	s.words[read] = s.word(earlier)
	return s.words[read] != nil
}

// reads takes two symbols of one function. X and Y each have the word of one, and then those of its arguments.
// Wire says that the arguments differ or the values agree.
func (s *sweep) reads(m Move, terms []*term.Term) bool {
	first, second := terms[0], terms[1]
	if !isOneFunction(first, second) || !s.isAll(m.X, slices.Concat(terms[:1], first.Args)...) ||
		!s.isAll(m.Y, slices.Concat(terms[1:2], second.Args)...) {
		return false
	}
	x, y, width := m.X.Map(s.twin), m.Y.Map(s.twin), first.Width
	return s.learn(m.Wire, s.own.Or(s.own.Equal(x[width:], y[width:]).Not(), s.own.Equal(x[:width], y[:width])))
}

// compute gives an operation the word X, which is what the checker's blaster makes of its arguments' words.
// The other terms are those arguments, in any order if it commutes and has no coefficients.
func (s *sweep) compute(m Move, terms []*term.Term) bool {
	t, args := terms[0], terms[1:]
	sorted := func(terms []*term.Term) []*term.Term {
		return slices.SortedFunc(slices.Values(terms), term.Compare)
	}
	isReordered := commutes(t.Op) && t.Op != term.OpSum && slices.Equal(sorted(args), sorted(t.Args))
	words, ok := s.wordsOf(args)
	if !ok || t.IsSymbol() || !isReordered && !slices.Equal(args, t.Args) {
		return false
	}
	for i, bits := range words {
		words[i] = bits.Map(s.twin)
	}
	s.words[t] = m.X
	return slices.Equal(m.X.Map(s.twin), s.own.Operation(t, words))
}

// hold takes the condition of premise Number, whose word is Wire.
func (s *sweep) hold(m Move, terms []*term.Term) bool {
	s.known[m.Wire] = true
	isPremise := m.Number < uint64(len(s.premises)) && s.premises[m.Number].Condition() == terms[0]
	return isPremise && s.isAll(blast.Word{m.Wire}, terms[0])
}

// bound takes a term with its word X. Wire says that this is at most the term's Max.
func (s *sweep) bound(m Move, terms []*term.Term) bool {
	t := terms[0]
	return s.isAll(m.X, t) && s.learn(m.Wire, s.own.AtMost(m.X.Map(s.twin), blast.Constant(t.Max(), t.Width)))
}

// below takes a remainder with its word X, and its divisor's Y. Wire says that Y is zero or X is less than Y.
func (s *sweep) below(m Move, terms []*term.Term) bool {
	t, rest, divisor := terms[0], m.X.Map(s.twin), m.Y.Map(s.twin)
	return t.Op == term.OpURem && s.isAll(m.X, t) && s.isAll(m.Y, t.Args[1]) &&
		s.learn(m.Wire, s.own.Or(s.own.IsZero(divisor), s.own.AtMost(divisor, rest).Not()))
}

// areEqual has gini show that each wire of x equals that of y in the window of a move, if supposed is high. The
// gates at a window's edge are free. That only admits more values, so what cannot happen there cannot happen.
func (s *sweep) areEqual(x, y blast.Word, m Move, supposed blast.Wire) bool {
	f := blast.NewFormula()
	shown := map[int]blast.Wire{0: blast.Low}
	for _, w := range m.Free {
		if w > blast.High {
			shown[w.Gate()] = f.Input()
		}
	}
	var show func(w blast.Wire) blast.Wire
	show = func(w blast.Wire) blast.Wire {
		made, found := shown[w.Gate()]
		switch g := s.gates[w.Gate()]; {
		case found:
		case g == [4]blast.Wire{}:
			made = f.Input()
		default:
			made = f.Gate(blast.Table(g[0]), show(g[1]), show(g[2]), show(g[3]))
		}
		shown[w.Gate()] = made
		return made ^ w.Sign()
	}
	f.Require(show(supposed))
	for _, fact := range m.Facts {
		if !s.known[fact] && s.current(fact) != blast.High {
			return false
		}
		f.Require(show(fact))
	}
	for i := range min(len(x), len(y)) {
		p, q := show(x[i]), show(y[i])
		for _, differ := range [2]blast.Word{{p, q.Not()}, {p.Not(), q}} {
			if canHold, _ := f.CanHold(s.ctx, differ...); canHold {
				return false
			}
			// The proof for the next bit needs this one.
			f.Require(differ.Map(blast.Wire.Not)...)
		}
	}
	return len(x) == len(y)
}

// imply shows in a window that each wire of X is high.
func (s *sweep) imply(m Move, _ []*term.Term) bool {
	if !s.areEqual(m.X, slices.Repeat(blast.Word{blast.High}, len(m.X)), m, blast.High) {
		return false
	}
	for _, w := range m.X {
		s.known[w] = true
	}
	return true
}

// merge shows in a window that X equals Y, which replaces it.
func (s *sweep) merge(m Move, _ []*term.Term) bool {
	if !s.areEqual(m.X, m.Y, m, blast.High) {
		return false
	}
	for i, w := range m.X {
		s.replace(w, m.Y[i])
	}
	return true
}
