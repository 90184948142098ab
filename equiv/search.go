package equiv

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// state stands for all arrivals with one key. Unless it is queued, its invariant covers them all,
// and its tree was grown from that invariant.
type state struct {
	index int
	at    pair
	// samples are the arrivals that the invariant was, or will be, made to cover.
	samples   []*sample
	invariant *invariant
	// lemmas are conditions on the registers that were learnt from false alarms. Every arrival meets them.
	lemmas  []*term.Term
	history history
	queued  bool
	// turn counts the laps that led here within the present loop, to finish one before the next.
	turn int

	// The rest comes from the latest exploration: the tree, its leaves that lead to states, and the
	// goals that may fail at its other leaves.
	tree     []cert.Move
	arrivals []arrival
	alarms   []alarm
	// measure is set last, by findMeasures.
	measure []*term.Term
}

// suspects gives the kinds of the state's alarms.
func (st *state) suspects() []differenceKind {
	kinds := make([]differenceKind, len(st.alarms))
	for i, raised := range st.alarms {
		kinds[i] = raised.kind
	}
	return kinds
}

// arrival is a leaf that leads to a state.
type arrival struct {
	to     *state
	sample *sample
}

// maxRevisions is far above what widening needs; reaching it means that an invariant fails to
// cover its own samples.
const maxRevisions = 64

// search looks for an inductive invariant with one strategy.
//
// It explores each state from its invariant. An arrival that the target's invariant does not cover
// becomes one more sample of the target, which is queued to be generalised and explored again. When
// the queue is empty, every arrival is covered, which is what inductive means.
//
// Take a loop that adds 4 to a spec's cursor and to a program's pointer. The first arrival gives the
// invariant cursor = pointer = 14. The next, with both at 18, is not covered, and the two together
// give pointer = cursor, 14 <= cursor <= 18. The upper bound keeps moving and is given up. What
// remains covers the arrival that it leads to.
type search struct {
	*keyMaker
	instance *instance
	// exhaustive goes on after a goal was found that may fail.
	exhaustive bool

	start   state
	current *state
	states  []*state
	byKey   map[key]*state
	pending queue[*state]
	// inherited are the lemmas of earlier searches.
	inherited map[pair][]*term.Term
	// alarmed lists the exits at which an alarm was ever raised.
	alarmed []pair

	// zeros are the registers at the start, and goalsOf lists the goals on accept that read each.
	zeros   []*term.Term
	goalsOf map[ir.Reg][]int
	// names has a name for each bit of the state in hand, by its signature: what it is in each sample.
	names bitNames
	// scratch has room for all registers, which is too much to allocate for each state.
	scratch struct{ registers, values, later []*term.Term }
}

func newSearch(p *problem, chosen strategy, exhaustive bool) *search {
	s := &search{exhaustive: exhaustive, byKey: map[key]*state{}, instance: newInstance(p.terms)}
	s.inherited = maps.Clone(p.learnt)
	s.keyMaker = newKeyMaker(newStepper(p, chosen, s))
	s.pending.before = s.compare
	s.zeros, s.scratch.values = p.zeroRegisters(), make([]*term.Term, len(p.layout.registers))
	return s
}

// compare puts a state after those that lead to it, so that most are generalised only once.
func (s *search) compare(x, y *state) int {
	leader, follower := s.strategy.leader, s.strategy.leader.Other()
	return cmp.Or(
		s.shapeAt(x.at, leader).component-s.shapeAt(y.at, leader).component,
		x.turn-y.turn,
		s.shapeAt(x.at, leader).order-s.shapeAt(y.at, leader).order,
		s.shapeAt(x.at, follower).order-s.shapeAt(y.at, follower).order,
		x.index-y.index,
	)
}

// run explores until every arrival is covered. It gives the kinds of difference that it could not
// rule out, and an error if it did not get to the end.
func (s *search) run() ([]differenceKind, error) {
	s.start.invariant = s.atStart()
	s.writes = make([]int, len(s.start.invariant.frame))
	s.explore(&s.start)
	return s.settle()
}

// settle is run for the states that are queued.
func (s *search) settle() ([]differenceKind, error) {
	for !s.over() && s.pending.Len() > 0 {
		st := s.pending.pop()
		st.history.revisions++
		if st.history.revisions > maxRevisions {
			return nil, errors.New("no stable invariant was found at " + s.describe(st.at))
		}
		st.queued = false
		st.invariant = s.generalise(st)
		s.explore(st)
	}
	var suspects []differenceKind
	for _, st := range append(s.reachable(), &s.start) {
		suspects = append(suspects, st.suspects()...)
	}
	switch {
	case s.stopped != nil:
		return nil, s.stopped
	case s.halted:
		return s.current.suspects(), nil
	case s.over():
		return suspects, errStepLimit
	}
	return suspects, nil
}

func (s *search) explore(st *state) {
	s.current, s.frame = st, st.invariant.frame
	st.arrivals, st.alarms = nil, nil
	st.tree = s.grow(s.registersOf(st.invariant), position{at: st.at, facts: st.invariant.assumed})
}

// cut implements leaves. It adds the arrival to the state with its key.
func (s *search) cut(p position) cert.Move {
	arrived := s.sample(p)
	name := s.keyOf(arrived)
	st := s.byKey[name]
	if st == nil {
		st = &state{index: len(s.states), at: p.at, lemmas: slices.Clone(s.inherited[p.at])}
		s.states = append(s.states, st)
		s.byKey[name] = st
		site := s.siteAt(p.at)
		site.keys++
		site.states = append(site.states, st)
		s.stats.States++
	}
	dropped := s.dropBrokenLemmas(st, arrived)
	if dropped || st.queued || st.invariant == nil || !s.covers(st, arrived) {
		st.samples = append(st.samples, arrived)
		s.enqueue(st, p)
	}
	s.current.arrivals = append(s.current.arrivals, arrival{st, arrived})
	return cert.Move(st.index)
}

func (s *search) enqueue(st *state, p position) {
	if st.queued {
		return
	}
	leader := s.strategy.leader
	st.queued, st.turn = true, 0
	if s.shapeAt(st.at, leader).component == s.shapeAt(s.current.at, leader).component {
		st.turn = s.current.turn + min(p.turns-p.catchUps, 1)
	}
	s.pending.push(st)
}

// requeue has a state explored again in its old turn.
func (s *search) requeue(st *state) {
	if !st.queued {
		st.queued = true
		s.pending.push(st)
	}
}

// covers reports whether an arrival surely meets a state's invariant.
func (s *search) covers(st *state, arrived *sample) bool {
	inv := st.invariant
	for index, b := range inv.frame {
		// Another state's block may speak of bits that are dead here, of which a sample says nothing.
		if b != nil && b != arrived.frame[index] && (b.maker != st || !s.meets(arrived, b.equations)) {
			return false
		}
	}
	mayFail := func(fact *term.Term) bool {
		return !s.implies(arrived.facts, s.instance.of(fact, arrived), words.Thorough)
	}
	return s.meets(arrived, inv.equations) && !slices.ContainsFunc(inv.facts[:inv.generalised], mayFail)
}

func (s *search) meets(arrived *sample, equations []equation) bool {
	for _, e := range equations {
		have := s.terms.Slice(arrived.registers.of(e.reg), e.low, e.value.Width)
		want := s.instance.of(e.value, arrived)
		if have != want && !s.implies(arrived.facts, s.terms.Eq(have, want), words.Thorough) {
			return false
		}
	}
	return true
}

// finish implements leaves. It notes each goal that may fail as a suspect.
func (s *search) finish(p position, exits claim.Exits) {
	s.violations(p, exits, func(goal claim.Goal, facts *words.Facts) bool {
		kind := s.kindOf(goal.Kind, goal.Name, p.at)
		if slices.Contains(s.current.suspects(), kind) {
			return true
		}
		if !s.mayHold(facts) {
			return !s.halted
		}
		// The hunt will not find such a packet, so the user should learn why.
		isShort := facts.Simplify(s.atMost(MaxWitness)).IsOnes()
		if !isShort && !s.mayHold(facts.Assume(s.atMost(MaxWitness))) {
			kind.name = strings.TrimSpace(kind.name + " on packets over 1 MiB only")
		}
		s.current.alarms = append(s.current.alarms, alarm{kind, facts})
		s.alarmed = append(s.alarmed, p.at)
		s.halted = !s.exhaustive
		return !s.halted
	})
}

// reachable leaves out the states that only an outdated tree led to.
func (s *search) reachable() []*state {
	seen := make([]bool, len(s.states))
	found := []*state{&s.start}
	for i := 0; i < len(found); i++ {
		for _, a := range found[i].arrivals {
			if !seen[a.to.index] {
				seen[a.to.index] = true
				found = append(found, a.to)
			}
		}
	}
	return found[1:]
}

func (p *problem) describe(at pair) string {
	return p.describeNode(claim.Left, at[claim.Left]) + " and " + p.describeNode(claim.Right, at[claim.Right])
}

func (p *problem) describeNode(side claim.Side, id ir.NodeID) string {
	node := &p.claim.Nodes[side][id]
	if node.Pos.Line == 0 {
		return source.StateName(node.Label) + " of " + p.claim.Automata[side].Name
	}
	return source.StateName(node.Label) + " (" + node.Pos.String() + ")"
}
