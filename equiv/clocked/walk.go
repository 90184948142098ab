// Package clocked lists what must be shown for a design to agree with a spec, on a stream of frames with idle
// clocks anywhere. It takes an Argument as advice, and turns all that it takes into obligations.
//
// It is in the trusted base.
package clocked

import (
	"fmt"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/hw/rtl"
)

// Discharge is given conditions that must not hold together, and what it means if they can.
type Discharge func(conditions []*term.Term, failure string) error

type walker struct {
	claim     *claim.Claim
	terms     *term.Builder
	machine   *Machine
	argument  *Argument
	table     []*term.Term
	discharge Discharge
	err       error

	ghosts      map[*term.Term]*term.Term
	rigidGhosts map[*term.Term]bool
	opaque      map[*term.Term]bool
	lemmas      []*term.Term
	// correct is the spec's whole say about the ports.
	correct *term.Term
	states  []*state
}

// situation is where obligations are stated: for every packet, or during one kind of clock in one state.
type situation struct {
	name string
	// scope gives a term in the situation's symbols, and definition what a symbol that it leaves stands for.
	scope      *Scope
	definition func(symbol *term.Term) *term.Term
	// path is true there. known is too, but is told only where it is asked for. scope has read neither.
	path, known []*term.Term
	isBeat      bool
}

// Walk hands discharge the obligations of a claim about a design. If it returns nil and all of them are met,
// the claim holds. table has the argument's terms, and registers the claim's number for each of the spec's.
//
// The argument is an induction over the machine's clocks. The reset leads to a state that is Between frames,
// and so holds for whichever packet comes. From each state, a clock without a beat and one with the packet's
// next beat lead to a state, and one with its last beat leads Between frames again. No clock gives a result that
// is not owed. After a last beat, the results that were owed before it and then one more come within the
// Delay, and that one meets the goals. So each frame gets exactly one result, in order, and it is the spec's.
func Walk(c *claim.Claim, a *Argument, table []*term.Term, registers []int, discharge Discharge) error {
	machine, err := NewMachine(c.Design.Circuit, a.Timing)
	if err != nil {
		return &MisfitError{err.Error()}
	}
	w := &walker{claim: c, terms: c.Terms, machine: machine, argument: a, table: table, discharge: discharge,
		ghosts: map[*term.Term]*term.Term{}, rigidGhosts: map[*term.Term]bool{}, opaque: map[*term.Term]bool{}}
	w.need(a.Delay >= 0 && a.Delay <= MaxLatency-a.Timing.Outputs, "the delay is out of range")
	w.loadGhosts(a.Ghosts)
	for _, index := range a.Opaque {
		w.opaque[w.term(index)] = true
	}
	for i := range a.States {
		w.states = append(w.states, w.loadState(i, &a.States[i]))
	}
	w.need(len(w.states) > 0 && w.states[0].Between, "the first state is not between frames")
	if w.err != nil {
		return w.err
	}
	always := &situation{name: "for some packet", path: []*term.Term{c.Domain}}
	always.scope = NewScope(c.Terms, func(*term.Term) *term.Term { return nil })
	always.definition = func(symbol *term.Term) *term.Term { return w.ghosts[symbol] }
	w.learn(always, a.Lemmas)
	w.lemmas = always.known
	w.runSpec(always, registers)
	always.name = "after the reset"
	w.prove(always, Reason{}, machine.Quiet(), "a result can come before any frame")
	w.prove(always, Reason{}, w.inside(w.states[0], machine.Initial), "the first state can be false")
	for _, s := range w.states {
		w.checkState(s)
	}
	return w.err
}

// learn proves lemmas, each of which may use those before it.
func (w *walker) learn(in *situation, lemmas []Lemma) {
	for i, lemma := range lemmas {
		holds := w.termOfWidth(lemma.Holds, 1)
		w.prove(in, lemma.Reason, in.scope.Read(holds), fmt.Sprintf("lemma %d can be false", i))
		in.known = append(in.known, holds)
	}
}

func (w *walker) runSpec(in *situation, registers []int) {
	nodes := w.claim.Nodes[w.claim.Design.Side.Other()]
	run, ranked := NewRun(w.terms, nodes, w.claim.Registers), Ranked(nodes)
	for i, leg := range w.argument.Legs {
		for _, rank := range leg.Nodes {
			run.Step(pick(w, ranked, rank, ir.Start))
		}
		if leg.Cut == nil {
			continue
		}
		restated, same := w.restate(run, i, ranked, registers)
		w.prove(in, leg.Reason, same, fmt.Sprintf("leg %d of the spec can end otherwise than its cut says", i))
		run.At = restated
	}
	w.correct = Correct(w.claim, run)
}

// restate gives the arrivals of a leg's cut, and the condition that they stand for the same runs as the run's.
func (w *walker) restate(run *Run, leg int, ranked []ir.NodeID, registers []int) (map[ir.NodeID]Arrival, *term.Term) {
	b := w.terms
	forgotten := make([]*term.Term, len(w.claim.Registers))
	for reg, register := range w.claim.Registers {
		forgotten[reg] = lost.Symbol(b, fmt.Sprint(reg, " after leg ", leg), register.Width)
	}
	restated := map[ir.NodeID]Arrival{}
	var same []*term.Term
	for _, stored := range w.argument.Legs[leg].Cut {
		id := pick(w, ranked, stored.Node, ir.Start)
		after := Arrival{w.rigidTerm(stored.Condition, 1), slices.Clone(forgotten)}
		before, waits := run.At[id]
		if !waits {
			before = Arrival{b.Bool(false), forgotten}
		}
		var equal []*term.Term
		for _, pair := range stored.Values {
			reg := pick(w, registers, pair[0], 0)
			if pick(w, forgotten, reg, nil) != nil {
				after.Registers[reg] = w.rigidTerm(pair[1], forgotten[reg].Width)
				equal = append(equal, b.Eq(before.Registers[reg], after.Registers[reg]))
			}
		}
		same = append(same, b.Eq(before.Condition, after.Condition), b.Implies(before.Condition, b.And(equal...)))
		restated[id] = after
	}
	for _, id := range run.Waiting() {
		if _, isKept := restated[id]; !isKept {
			same = append(same, b.Not(run.At[id].Condition))
		}
	}
	return restated, b.And(same...)
}

func (w *walker) rigidTerm(index, width int) *term.Term {
	t := w.termOfWidth(index, width)
	w.need(all(t, w.isRigid), "term %d is not about the packet alone", index)
	return t
}

// inside is the condition that registers with these values lie in a state.
func (w *walker) inside(s *state, held func(register *term.Term) *term.Term) *term.Term {
	b := w.terms
	there := NewScope(b, func(symbol *term.Term) *term.Term {
		if rtl.KindOf(symbol) != rtl.Current {
			return nil
		}
		return held(symbol)
	})
	conditions := each(s.facts, there.Read)
	for _, register := range s.registers {
		conditions = append(conditions, b.Eq(held(register), there.Read(s.equations[register])))
	}
	if s.Between {
		conditions = append(conditions, b.Eq(held(w.machine.Position), b.Const(0, term.LengthWidth)))
	}
	return b.And(conditions...)
}

// during gives the situation of a clock in a state. stream has the symbols of the stream that are not arbitrary.
func (w *walker) during(s *state, name string, stream map[*term.Term]*term.Term) *situation {
	m := w.machine
	in := &situation{name: "in " + s.name + " " + name, path: []*term.Term{w.claim.Domain, m.Unfinished()}}
	in.known = slices.Concat(w.lemmas, s.facts)
	in.definition = func(symbol *term.Term) *term.Term {
		for _, value := range []*term.Term{w.ghosts[symbol], stream[symbol], m.Definition(symbol)} {
			if value != nil {
				return value
			}
		}
		return nil
	}
	in.scope = NewScope(w.terms, func(symbol *term.Term) *term.Term {
		switch value := in.definition(symbol); {
		case s.Between && symbol == m.Position:
			return w.terms.Const(0, term.LengthWidth)
		case s.equations[symbol] != nil:
			return in.scope.Read(s.equations[symbol])
		case s.Between && rtl.KindOf(symbol) == rtl.Current:
			// The state says nothing of these symbols, so this is where they get their values.
			return Was.Of(w.terms, symbol)
		case value == nil || !value.IsConst() && (w.opaque[symbol] || w.ghosts[symbol] != nil):
			return nil
		default:
			return in.scope.Read(value)
		}
	})
	return in
}

func (w *walker) checkState(s *state) {
	b, m, c := w.terms, w.machine, w.machine.Circuit
	if s.Within != nil {
		still := w.during(s, "at once", nil)
		target := pick(w, w.states, s.Within.To, s)
		w.need(target.Within == nil, "%s lies within a state that has no moves", s.name)
		w.prove(still, s.Within.Reason, w.inside(target, still.scope.Read), "the state around it can be false")
		return
	}
	w.move(w.during(s, "without a beat", map[*term.Term]*term.Term{c.Valid: b.Bool(false)}), s.Idle)

	stream := m.Beat()
	beat := w.during(s, "during a beat", stream)
	beat.isBeat = true
	w.learn(beat, s.Lemmas)
	// part gives the beats that are the last, or those that are not. The latter keep every byte.
	part := func(name string, isLast bool) *situation {
		own := maps.Clone(stream)
		own[c.Last] = b.Bool(isLast)
		for _, keep := range c.Keep {
			if !isLast {
				own[keep] = b.Bool(true)
			}
		}
		in := w.during(s, name, own)
		in.known, in.isBeat = beat.known, true
		in.path = append(in.path, b.Eq(stream[c.Last], own[c.Last]))
		return in
	}
	w.move(part("before the last beat", false), s.More)
	last := part("at the last beat", true)
	w.move(last, s.Last)
	if s.Last.To != Never && w.err == nil {
		w.need(w.states[s.Last.To].Between, "a last beat in %s does not lead between frames", s.name)
		w.prove(last, s.Result, m.Answered(last.scope, w.argument.Delay, w.correct), "the result can be missing or wrong")
	}
}

func (w *walker) move(in *situation, move Move) {
	if move.To == Never {
		w.prove(in, move.Reason, w.terms.Bool(false), "a move that was ruled out can be made")
		return
	}
	target := pick(w, w.states, move.To, w.states[0])
	w.prove(in, move.Reason, in.scope.Read(w.machine.Orderly), "a result can come that no frame is owed")
	w.prove(in, move.Reason, w.inside(target, w.machine.After(in.scope)), target.name+" can be false afterwards")
}

// prove shows a condition that the situation's scope has read.
func (w *walker) prove(in *situation, reason Reason, goal *term.Term, otherwise string) {
	b := w.terms
	if w.err != nil || goal.IsOnes() {
		return
	}
	unfolds := map[*term.Term]bool{}
	for _, index := range reason.Unfold {
		unfolds[w.term(index)] = true
	}
	var unfolded *Scope
	unfolded = NewScope(b, func(symbol *term.Term) *term.Term {
		if !unfolds[symbol] || in.definition(symbol) == nil {
			return nil
		}
		return unfolded.Read(in.scope.Read(in.definition(symbol)))
	})
	given := slices.Clone(in.path)
	for _, index := range reason.Using {
		given = append(given, pick(w, in.known, index, b.Bool(true)))
	}
	for _, read := range reason.Reads {
		given = append(given, w.inLane(in, w.termOfWidth(read[0], term.MaxWidth), read[1]))
	}
	premises := unfolded.Read(in.scope.Read(b.And(given...))).Conjuncts()
	isGiven := map[*term.Term]bool{}
	for _, premise := range premises {
		isGiven[premise] = true
	}
	open := slices.DeleteFunc(slices.Clone(unfolded.Read(goal).Conjuncts()), func(t *term.Term) bool { return isGiven[t] })
	query := b.And(b.And(premises...), b.Not(b.And(open...)))
	var cases, others []*term.Term
	for _, index := range reason.Cases {
		chosen := unfolded.Read(in.scope.Read(w.termOfWidth(index, 1)))
		cases, others = append(cases, chosen), append(others, b.Not(chosen))
	}
	for _, chosen := range append(cases, b.And(others...)) {
		conditions := propagate(b, b.And(query, chosen))
		if reason.Split {
			conditions = split(b, conditions)
		}
		if w.err == nil && !conditions.IsZero() {
			w.err = w.discharge(conditions.Conjuncts(), in.name+", "+otherwise)
		}
	}
}

// inLane tells where a byte is during a beat. That follows from Machine.Beat, but only by trying each lane.
func (w *walker) inLane(in *situation, base *term.Term, distance int) *term.Term {
	if !w.need(in.isBeat && distance >= 0, "a read needs a beat, and a distance that is not negative") {
		return w.terms.Bool(true)
	}
	return InLane(w.terms, w.machine.Circuit.Lanes, w.machine.Position, base, distance)
}
