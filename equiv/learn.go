package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// alarm is a leaf of a state's tree at which a goal may fail, with the facts under which it does.
type alarm struct {
	kind  differenceKind
	facts *words.Facts
}

// cube is a conjunction over the registers at a state, and the packet.
type cube []*term.Term

const (
	// maxAsked bounds the conditions that one search puts to the solver in order to learn. A lemma that
	// ends an alarm takes some tens of queries, of some tens of conditions each.
	maxAsked = 12_000
	// firstAsked is for a first try, before the dives. Most lemmas are found within it.
	firstAsked = 800
	// maxRounds is how often a trace may come to one state. More often, it is counting down a loop.
	maxRounds = 2
)

// learner traces alarms back through the states, as property-directed reachability does.
//
// An alarm is a cube of configurations that a state allows. If no arrival can lie in the cube, the
// state forgot why, and gets a lemma that excludes it. If some arrival can, the part of its source that
// leads there is traced in turn. A trace that reaches the start is the path of a real packet.
//
// Lemmas are guesses like the rest of an invariant: one that a later arrival breaks is dropped. So
// the states of a later strategy can start with those that earlier ones learnt at their nodes.
type learner struct {
	*search
	found *findings
	// asked counts towards most.
	asked, most int
	// into lists the arrivals at each state. kind is that of the alarm in hand.
	into map[*state][]link
	kind differenceKind
	// trace holds the cubes that are being excluded. Each may be taken as excluded where a cycle
	// leads back to its state, which is induction over the run.
	trace []traced
}

type traced struct {
	state *state
	cube  cube
}

// learn goes on with a search that has raised alarms, for as long as it can rule them out. It
// reports whether none is left. A packet that it comes across is added to found.
func (s *search) learn(found *findings, most int) bool {
	l := &learner{search: s, found: found, most: most}
	s.exhaustive = false
	for {
		states := append(s.reachable(), &s.start)
		l.into = map[*state][]link{}
		for _, st := range states {
			for _, a := range st.arrivals {
				l.into[a.to] = append(l.into[a.to], link{st, a})
			}
		}
		for _, st := range states {
			if !l.silence(st) {
				return false
			}
		}
		s.halted = false
		suspects, err := s.settle()
		if err != nil || len(suspects) == 0 {
			return err == nil
		}
	}
}

// silence rules out the alarms of a state.
func (l *learner) silence(st *state) bool {
	for _, raised := range st.alarms {
		l.kind = raised.kind
		if !l.exclude(st, raised.facts) {
			return false
		}
	}
	st.alarms = nil
	return true
}

// exclude gives a state a lemma under which facts, from a leaf of its tree, cannot hold.
func (l *learner) exclude(st *state, facts *words.Facts) bool {
	if st == &l.start {
		l.showPacket(facts)
		return false
	}
	rounds := 0
	for _, outer := range l.trace {
		if outer.state == st {
			rounds++
		}
	}
	if rounds == maxRounds {
		return false
	}
	// A havoc is a new value in each tree, so a state can say nothing of it.
	known := st.invariant.assumed.Conditions()
	bad := slices.DeleteFunc(cube(facts.Conditions()), func(condition *term.Term) bool {
		return condition.Contains(term.OpHavoc) || slices.Contains(known, condition)
	})
	l.trace = append(l.trace, traced{st, bad})
	defer func() { l.trace = l.trace[:len(l.trace)-1] }()
	for _, in := range l.into[st] {
		entering, possible := l.enters(in, bad)
		if possible && (l.isSpent() || !l.exclude(in.from, entering)) {
			return false
		}
	}
	lemma := l.negation(l.shrink(st, bad))
	st.lemmas = append(st.lemmas, lemma)
	if !slices.Contains(l.learnt[st.at], lemma) {
		l.learnt[st.at] = append(l.learnt[st.at], lemma)
	}
	l.requeue(st)
	return true
}

func (l *learner) isSpent() bool { return l.asked >= l.most || l.stopped != nil }

func (l *learner) negation(c cube) *term.Term {
	if len(c) == 0 {
		return l.terms.Bool(false)
	}
	return l.terms.Not(l.terms.And(c...))
}

// enters gives the facts under which an arrival lies in a cube, and whether they may hold.
func (l *learner) enters(in link, bad cube) (facts *words.Facts, possible bool) {
	facts = in.sample.facts
	if l.isSpent() {
		return facts, true
	}
	l.asked += len(facts.Conditions()) + len(bad)
	for _, condition := range bad {
		facts = facts.Assume(l.instance.of(condition, in.sample))
		if l.refuted(facts, words.Quick) {
			return nil, false
		}
	}
	assumed := facts
	for _, lemma := range in.from.lemmas {
		assumed = assumed.Assume(l.atSource(in, lemma))
	}
	for _, outer := range l.trace {
		if outer.state == in.from {
			assumed = assumed.Assume(l.atSource(in, l.negation(outer.cube)))
		}
	}
	return facts, l.mayHold(assumed)
}

// atSource gives a condition on the registers in terms of the variables of an arrival's source.
func (l *learner) atSource(in link, condition *term.Term) *term.Term {
	l.machine.Registers = l.registersOf(in.from.invariant)
	l.machine.Enter(0)
	return l.machine.Value(condition)
}

// shrink leaves out each condition without which no arrival enters the cube either. The smaller the
// cube, the more its lemma says. The cube is the last of the trace.
func (l *learner) shrink(st *state, bad cube) cube {
	for i := 0; i < len(bad) && !l.isSpent(); {
		fewer := slices.Delete(slices.Clone(bad), i, i+1)
		l.trace[len(l.trace)-1].cube = fewer
		entered := slices.ContainsFunc(l.into[st], func(in link) bool {
			_, possible := l.enters(in, fewer)
			return possible
		})
		if entered {
			i++
		} else {
			bad = fewer
		}
	}
	return bad
}

// showPacket replays a packet that meets facts, which speak of a run from the start.
func (l *learner) showPacket(facts *words.Facts) {
	if l.wantsNoPacket {
		return
	}
	if model := l.shortestModel(facts, MaxWitness); model != nil {
		if w := l.confirm(model, l.kind); w != nil {
			l.found.add(l.kind, w)
		}
	}
}

// dropBrokenLemmas takes from a state the lemmas that an arrival may not meet.
func (s *search) dropBrokenLemmas(st *state, arrived *sample) (dropped bool) {
	before := len(st.lemmas)
	st.lemmas = slices.DeleteFunc(st.lemmas, func(lemma *term.Term) bool {
		holds := s.instance.of(lemma, arrived)
		if s.implies(arrived.facts, holds, words.Thorough) {
			return false
		}
		return s.mayHold(arrived.facts.Assume(s.terms.Not(holds)))
	})
	return len(st.lemmas) < before
}
