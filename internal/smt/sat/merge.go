package sat

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/go-air/gini/z"

	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// sample holds the levels of a wire on 256 inputs, a bit for each.
type sample [4]uint64

// lookalikes sorts wires by their samples.
type lookalikes struct {
	// samples are by gate, for as many gates as were asked about.
	samples []sample
	random  *rand.Rand
	// classes has the wires that others may be replaced by. Each is negated if need be to be low at first.
	classes map[sample][]wire
	// sorted marks the gates that merge has dealt with.
	sorted map[int]bool
}

func newLookalikes() lookalikes {
	return lookalikes{
		random:  rand.New(rand.NewPCG(0, 0)),
		classes: map[sample][]wire{},
		sorted:  map[int]bool{low.gate(): true},
	}
}

// sampleSymbol chooses the samples of a new symbol. Half are uniform. In the rest it is mostly all
// ones or all zeros, without which long carries and empty sums would never show.
func (s *sweeper) sampleSymbol(bits word) {
	s.sampleOf(bits[len(bits)-1])
	next := s.random.Uint64
	// Seven bits in eight are set.
	extreme := next()
	extreme |= next()
	extreme |= next()
	for _, w := range bits {
		s.samples[w.gate()] = sample{next(), next(), next() | extreme, next() &^ extreme}
		s.enter(w)
	}
}

func (s *sweeper) sampleOf(w wire) sample {
	for len(s.samples) <= w.gate() {
		var out sample
		if g := s.gates[len(s.samples)]; g.kind != constantGate && g.kind != inputGate {
			x, y, z := s.sampleOf(g.x), s.sampleOf(g.y), s.sampleOf(g.z)
			for i := range out {
				out[i] = g.kind.compute(x[i], y[i], z[i])
			}
		}
		s.samples = append(s.samples, out)
	}
	out := s.samples[w.gate()]
	if w.negated() {
		return sample{^out[0], ^out[1], ^out[2], ^out[3]}
	}
	return out
}

// compute gives the outputs of 64 gates of one kind.
func (k gateKind) compute(x, y, z uint64) uint64 {
	switch k {
	case andGate:
		return x & y
	case xorGate:
		return x ^ y
	case majorityGate:
		return x&y | z&(x|y)
	default:
		return x&y | ^x&z
	}
}

// lowAtFirst gives w or its negation, whichever is low in the first sample.
func (s *sweeper) lowAtFirst(w wire) wire { return w ^ wire(s.sampleOf(w)[0]&1) }

func (s *sweeper) looksConstant(w wire) bool { return s.sampleOf(s.lowAtFirst(w)) == sample{} }

func (s *sweeper) lookAlike(x, y word) bool {
	return slices.EqualFunc(x, y, func(p, q wire) bool { return s.sampleOf(p) == s.sampleOf(q) })
}

// enter lets later wires be replaced by w.
func (s *sweeper) enter(w wire) {
	s.sorted[w.gate()] = true
	w = s.lowAtFirst(w)
	s.classes[s.sampleOf(w)] = append(s.classes[s.sampleOf(w)], w)
}

// candidates gives at most two wires that look like w or its negation. Of wires that differ only rarely,
// the first is the plain value and the last the most corrected.
func (s *sweeper) candidates(w wire) []wire {
	class := s.classes[s.sampleOf(s.lowAtFirst(w))]
	if len(class) < 2 {
		return class
	}
	return []wire{class[len(class)-1], class[0]}
}

// conjecture says that a new wire equals an old one.
type conjecture struct{ fresh, old wire }

// maxFailures is how many words, for each unit of effort, may turn out to only look like others before
// merge stops trying. That spends some seconds at first, and covers a checksum with a test for each carry.
const maxFailures = 8

// guesses says which conjectures are worth a try for a kind of word.
type guesses int

const (
	guessEqual guesses = 1 << iota
	// guessConstant is for carries. Most conditions that no sample meets can be met.
	guessConstant
)

// merge gives bits with each wire replaced that can be proven equal to an earlier one.
func (s *sweeper) merge(ctx context.Context, bits word, worth guesses) word {
	var fresh word
	var equalities, zeros []conjecture
	for _, w := range s.currentWord(bits) {
		if s.sorted[w.gate()] {
			continue
		}
		s.sorted[w.gate()] = true
		w = s.lowAtFirst(w)
		fresh = append(fresh, w)
		switch {
		case s.looksConstant(w) && worth&guessConstant != 0:
			zeros = append(zeros, conjecture{w, low})
		case !s.looksConstant(w) && worth&guessEqual != 0:
			for _, old := range s.candidates(w) {
				equalities = append(equalities, conjecture{w, s.current(old)})
			}
		}
	}
	s.attempt(ctx, equalities, equalityViews)
	s.attempt(ctx, zeros, constantViews)
	for _, w := range fresh {
		if s.current(w) == w {
			s.enter(w)
		}
	}
	return s.currentWord(bits)
}

// Conjectures are tried in these views in turn. The first holds a few adders, and the others a sum of
// fifty words. Equalities that need more are not worth finding one by one.
var (
	equalityViews = []view{{gates: 600}, {gates: 3000, congruences: 4}, {gates: 3000, heavy: true}}
	constantViews = []view{{gates: 600}, {gates: 3000}}
)

func (s *sweeper) attempt(ctx context.Context, conjectures []conjecture, views []view) {
	if len(conjectures) > 0 && s.failures < maxFailures*s.effort && !s.prove(ctx, conjectures, views) {
		s.failures++
	}
}

// prove replaces the wires of the conjectures that it can prove, and reports whether there were any.
func (s *sweeper) prove(ctx context.Context, open []conjecture, views []view) (useful bool) {
	for _, view := range views {
		var ends []wire
		for _, c := range open {
			ends = append(ends, c.fresh, c.old)
		}
		w := s.window(ends, view)
		merged := step.Move{Kind: step.Merge, Facts: logged(w.facts...), Free: logged(w.edge...)}
		logMerged := func() {
			if len(merged.X) > 0 {
				s.log.write(merged)
			}
		}
		var unproven []conjecture
		for len(open) > 0 {
			c := open[0]
			open = open[1:]
			if s.current(c.fresh) != c.fresh {
				continue
			}
			x, y := w.literal(c.fresh), w.literal(c.old)
			differ, err := w.canDiffer(ctx, x, y, s.effort)
			switch {
			case err != nil:
				logMerged()
				return useful
			case differ:
				// The values that tell these two apart usually do so for others too.
				unproven = append(unproven, c)
				open = slices.DeleteFunc(open, func(other conjecture) bool {
					apart := w.gini.Value(w.literal(other.fresh)) != w.gini.Value(w.literal(other.old))
					if apart {
						unproven = append(unproven, other)
					}
					return apart
				})
			default:
				// The next bit's proof needs this one's.
				w.add(w.premise.Not(), x, y.Not())
				w.add(w.premise.Not(), x.Not(), y)
				s.replace(c.fresh, s.current(c.old))
				merged.X, merged.Y = append(merged.X, blast.Wire(c.fresh)), append(merged.Y, blast.Wire(c.old))
				useful = true
			}
		}
		logMerged()
		open = slices.DeleteFunc(unproven, func(c conjecture) bool { return s.current(c.fresh) != c.fresh })
		if len(open) == 0 || w.complete {
			break
		}
	}
	return useful
}

func (w *window) canDiffer(ctx context.Context, x, y z.Lit, effort int) (bool, error) {
	differ, err := w.try(ctx, effort, x, y.Not())
	if differ || err != nil {
		return differ, err
	}
	return w.try(ctx, effort, x.Not(), y)
}
