package sat

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/blast"
	"github.com/parsegate/parsegate/internal/smt/step"
)

// Sweep is a refutation by the sweeper, as the rule step.Sweep takes it.
type Sweep struct {
	// Refuted are the conditions that cannot hold together.
	Refuted []*term.Term
	Terms   []*term.Term
	Circuit step.Circuit
}

// logbook writes down each thing that the sweeper comes to rely on, as a move that the checker can repeat.
type logbook struct {
	Sweep
	indices map[*term.Term]int
	// equations counts those that the moves have added.
	equations int
}

func (l *logbook) write(m step.Move, terms ...*term.Term) {
	for _, t := range terms {
		index, found := l.indices[t]
		if !found {
			index = len(l.Terms)
			l.indices[t], l.Terms = index, append(l.Terms, t)
		}
		m.Terms = append(m.Terms, index)
	}
	l.Circuit.Moves = append(l.Circuit.Moves, m)
}

// writeEquation writes a move that adds an equation, and gives the number of that.
func (l *logbook) writeEquation(m step.Move, terms ...*term.Term) int {
	l.write(m, terms...)
	l.equations++
	return l.equations - 1
}

var gateTables = map[gateKind]blast.Table{
	andGate:      blast.X & blast.Y,
	xorGate:      blast.X ^ blast.Y,
	majorityGate: blast.X&blast.Y | blast.Z&(blast.X|blast.Y),
	muxGate:      blast.X&blast.Y | ^blast.X&blast.Z,
}

// proof gives the log of a sweeper that has refuted its conditions.
func (s *sweeper) proof() *Sweep {
	proof := s.log.Sweep
	for _, g := range s.gates[1:] {
		stored := [4]blast.Wire{blast.Wire(gateTables[g.kind]), blast.Wire(g.x), blast.Wire(g.y), blast.Wire(g.z)}
		proof.Circuit.Gates = append(proof.Circuit.Gates, stored)
	}
	return &proof
}

// logged gives wires as a step.Circuit has them, which numbers them as a circuit here does.
func logged(wires ...wire) blast.Word {
	result := make(blast.Word, len(wires))
	for i, w := range wires {
		result[i] = blast.Wire(w)
	}
	return result
}

// multiples has a factor for some of the log's equations, by their numbers.
type multiples map[int]uint64

func (m multiples) add(other multiples, coef uint64) multiples {
	for number, factor := range other {
		m[number] += coef * factor
	}
	return m
}

func (m multiples) logged() (pairs [][2]uint64) {
	for _, number := range slices.Sorted(maps.Keys(m)) {
		if m[number] != 0 {
			pairs = append(pairs, [2]uint64{uint64(number), m[number]})
		}
	}
	return pairs
}

// edgeOf gives the wires at which a window can end that shows what w implies: those below its conjunctions and
// the exclusive ors among their parts.
func (c *circuit) edgeOf(w wire) blast.Word {
	var edge word
	isInner := map[int]bool{}
	for pending := []wire{w}; len(pending) > 0; pending = pending[1:] {
		part := pending[0]
		switch g := c.gates[part.gate()]; {
		case isInner[part.gate()]:
		case g.kind == andGate && !part.negated():
			isInner[part.gate()] = true
			pending = append(pending, g.x, g.y)
		case g.kind == xorGate:
			isInner[part.gate()] = true
			edge = append(edge, g.x, g.y)
		default:
			edge = append(edge, part)
		}
	}
	return logged(slices.DeleteFunc(edge, func(w wire) bool { return isInner[w.gate()] })...)
}

// logRefutation ends the log: in a window with this edge, the facts cannot all be high.
func (s *sweeper) logRefutation(facts, edge word) {
	s.log.write(step.Move{Kind: step.Imply, X: logged(low), Facts: logged(facts...), Free: logged(edge...)})
}
