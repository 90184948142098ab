// Package trial looks for a difference by running both sides of a claim on concrete inputs, with no solver.
//
// It starts from one input, and edits it so as to take each branch that no run has taken, the branches that
// lead to code which only one side has first. In such code it also tries both sides of each comparison's
// boundary. An input that takes a new branch is edited in turn. All is seeded, and bounded by counting
// work, so equal arguments give equal results. Finding nothing says nothing.
package trial

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Question says what counts as a witness.
type Question struct {
	Claim *claim.Claim
	// Goals gives what must hold at a pair of exits.
	Goals func(claim.Exits) []claim.Goal
	// IsPossible, if set, rules out unknowns that cannot have their values together.
	IsPossible func([]situation.Unknown) bool
}

// Effort bounds the work, in terms evaluated. Some fifty million take a second.
type Effort struct {
	// PerTerm is the work for each term of the two automata, and Most the limit for the largest.
	PerTerm, Most int
}

const (
	// rounds is how often the search starts afresh: twice for each filler.
	rounds = 2 * len(fillers)
	// firstLength holds the headers of most packets.
	firstLength = 128
	// maxTries is how often a round aims at one branch, from different inputs.
	maxTries = 3
	// maxRepairs is how often an edit that leaves the path too early is edited again.
	maxRepairs = 3
	// maxLaps is how many turns of a loop count as different places. IPv4 and TCP have 40 bytes of options.
	maxLaps = 48
	// mutations is how many blind changes each input gets that took a new branch.
	mutations = 3
	// refills is how often a new path through changed code is taken again on each side, with other values.
	refills = 2
	// maxCandidates is how many witnesses are shrunk in search of one with nothing odd.
	maxCandidates = 4
	// The entries of a journal, and the bytes of each, that are probed one by one.
	maxEntries, maxOffsets = 4, 256
)

// Ranks order the inputs that wait. One that aims at changed code has its distance from there.
const (
	refillRank = 1 << 9
	blindRank  = 1 << 10
	oddRank    = 1 << 11
)

// place is an edge or a comparison of a node, as a run meets it.
type place struct {
	side claim.Side
	node ir.NodeID
	// which is the index of an edge, or below zero stands for a comparison and its outcome.
	which, lap int
	// afterChange says that the run has been through changed code, so that a difference may be on its way.
	afterChange bool
}

// attempt is an input that waits to be run. If it has a path, it is meant to take that, which ends at aim.
type attempt struct {
	in   *input
	path []step
	edge int
	aim  place
	// isRepeat says that the path was taken before, and is to be taken with other values.
	isRepeat bool
	// equation, if set, is to hold in the last step of path. An edit of a sum may miss by a carry.
	equation *term.Term
}

type finder struct {
	*judge
	ctx    context.Context
	random *rand.Rand
	limit  int

	// waiting has a queue for each rank, and ranks lists those that are not empty, in order.
	waiting map[int][]attempt
	ranks   []int
	covered map[place]bool
	tries   map[place]int

	// deepest is the input of the longest run since the latest filler, which took depth steps.
	deepest *input
	depth   int

	best       *situation.Situation
	oddness    int
	candidates int
}

// Find gives a short and plain situation that breaks a goal, or nil. It passes over runs that reach what
// is not modelled.
func Find(ctx context.Context, question Question, effort Effort) *situation.Situation {
	f := &finder{judge: newJudge(question), ctx: ctx, random: rand.New(rand.NewPCG(0, 0))}
	if f.isAlike() {
		return nil
	}
	budget := min(effort.PerTerm*f.size, effort.Most)
	for round := 0; round < rounds && f.work < budget; round++ {
		// The first rounds get the most, so that a large program still gets far.
		f.limit = f.work + (budget-f.work)/min(3, rounds-round)
		// A branch that was first taken by a run that ended soon may matter only to one that goes on. So
		// every other round starts from the longest run so far, and takes each of its branches anew.
		if round%2 == 1 && f.deepest != nil {
			f.explore(f.deepest)
		} else {
			f.explore(f.firstInput(fillers[round/2]))
		}
	}
	return f.best
}

// fillers begin with random values, since those show a wrong byte at once.
var fillers = [...]filler{{seed: 1}, {seed: 2, sparse: true}, {seed: 3}, {}}

func (f *finder) isOver() bool {
	isContent := f.best != nil && (f.oddness == 0 || f.candidates == maxCandidates)
	return isContent || f.work >= f.limit || f.ctx.Err() != nil
}

func (f *finder) firstInput(fill filler) *input {
	f.deepest, f.depth = nil, 0
	first := &input{values: map[slot]uint64{}, fill: fill}
	first.resize(firstLength)
	f.makeUsual(first)
	f.load(first)
	edit := f.edit()
	edit.force(f.claim.Domain, 0, 1)
	return edit.edited
}

func (f *finder) explore(first *input) {
	f.waiting, f.ranks, f.covered, f.tries = map[int][]attempt{}, nil, map[place]bool{}, map[place]int{}
	f.push(0, attempt{in: first})
	for len(f.ranks) > 0 && !f.isOver() {
		next := f.pop()
		if next.path != nil && !next.isRepeat && f.covered[next.aim] {
			continue
		}
		for repairs := 0; f.try(next.in) && repairs < maxRepairs; repairs++ {
			next.in = f.repair(next)
			if next.in == nil {
				break
			}
		}
	}
}

func (f *finder) push(rank int, a attempt) {
	if at, found := slices.BinarySearch(f.ranks, rank); !found {
		f.ranks = slices.Insert(f.ranks, at, rank)
	}
	f.waiting[rank] = append(f.waiting[rank], a)
}

func (f *finder) pop() attempt {
	rank := f.ranks[0]
	next := f.waiting[rank][0]
	f.waiting[rank] = f.waiting[rank][1:]
	if len(f.waiting[rank]) == 0 {
		f.ranks = f.ranks[1:]
	}
	return next
}

// edit starts a change to the input of the latest run.
func (f *finder) edit() *editor {
	f.work += len(f.input.packet)/16 + len(f.input.values)
	return &editor{machine: f.machine, edited: f.input.clone(), random: f.random}
}

// try runs an input, and reports whether the machine still has that run.
func (f *finder) try(in *input) bool {
	if !f.run(in) || f.note() {
		return false
	}
	if len(f.steps) > f.depth {
		f.deepest, f.depth = in, len(f.steps)
	}
	places, isNew := f.cover()
	if !isNew {
		return true
	}
	f.branchOut(places)
	isChanged := slices.ContainsFunc(places, func(p place) bool { return p.afterChange })
	return !isChanged || !f.probeJournals(in) || f.run(in)
}

func isModelled(goal claim.Goal, _ [2]ir.NodeID) bool { return goal.Kind != claim.Unmodelled }

// note shrinks the latest run if it is a witness, and reports whether it was.
func (f *finder) note() bool {
	goal := f.broken(isModelled)
	if goal == nil {
		return false
	}
	// The kind stays, so that a wrong action does not shrink into a counter that is off.
	same := func(other claim.Goal, _ [2]ir.NodeID) bool {
		return other.Kind == goal.Kind && other.Subject == goal.Subject
	}
	work := f.work
	k := newShrinker(f.ctx, f.judge, same)
	if k.shows() {
		k.shrink()
		f.candidates++
		if f.best == nil || k.oddness() < f.oddness {
			f.best, f.oddness = k.result(), k.oddness()
		}
	}
	f.work = work
	return true
}

// cover gives the place of each step of the latest run, and reports whether any is new.
func (f *finder) cover() (places []place, isNew bool) {
	var afterChange bool
	var laps map[ir.NodeID]int
	for _, s := range f.steps {
		if s.number == 0 {
			afterChange, laps = false, map[ir.NodeID]int{}
		}
		afterChange = afterChange || f.nodes[s.side][s.Node].distance == 0
		taken := place{s.side, s.Node, s.Edge, min(laps[s.Node], maxLaps), afterChange}
		laps[s.Node]++
		isNew = isNew || !f.covered[taken]
		f.covered[taken] = true
		places = append(places, taken)
	}
	f.work += 4 * len(places)
	return places, isNew
}

// mayTry counts a try at a place.
func (f *finder) mayTry(aim place) bool {
	if f.covered[aim] || f.tries[aim] == maxTries || f.work >= f.limit {
		return false
	}
	f.tries[aim]++
	return true
}

// branchOut queues the edits of the latest run.
func (f *finder) branchOut(places []place) {
	path := slices.Clone(f.steps)
	queue := func(rank int, edit *editor, a attempt) {
		if edit.isOdd {
			rank += oddRank
		}
		a.in = edit.edited
		f.push(rank, a)
	}
	for index, taken := range places {
		aim, facts := taken, f.nodes[taken.side]
		for which, edge := range f.claim.Nodes[taken.side][taken.node].Edges {
			aim.which = which
			distance := facts[edge.To].distance
			if taken.afterChange {
				distance = 0
			}
			// The verifier has ruled out most faults, and what is not modelled shows nothing.
			exit := f.claim.Nodes[taken.side][edge.To].Exit
			isHopeless := exit != nil && exit.Verdict < ir.Reject
			if distance == far || isHopeless || !f.mayTry(aim) {
				continue
			}
			if edit := f.edit(); edit.takeEdge(index, which) {
				queue(distance, edit, attempt{path: path[:index+1], edge: which, aim: aim})
			}
		}
		if facts[taken.node].distance > 0 {
			continue
		}
		for i, comparison := range facts[taken.node].comparisons {
			for outcome := range 2 {
				aim.which = -1 - 2*i - outcome
				// One try in a round will do, since it aims at no path.
				if f.tries[aim] > 0 || !f.mayTry(aim) {
					continue
				}
				var next attempt
				if outcome == 1 && comparison.Op == term.OpEq && comparison.Contains(term.OpSum) {
					next = attempt{path: path[:index+1], edge: taken.which, isRepeat: true, equation: comparison}
				}
				if edit := f.edit(); edit.compare(comparison, index, uint64(outcome), 0) {
					queue(1, edit, next)
				}
			}
		}
	}
	// Another filler gives new values to all that no edit has chosen, and repairs bring the run back here.
	for last, taken := range places {
		endsSide := last+1 == len(path) || path[last+1].number == 0
		for i := 0; i < refills && endsSide && taken.afterChange; i++ {
			edit := f.edit()
			edit.refill()
			queue(refillRank, edit, attempt{path: path[:last+1], edge: path[last].Edge, isRepeat: true})
		}
	}
	for range mutations {
		edit := f.edit()
		edit.mutate()
		queue(blindRank, edit, attempt{})
	}
}

// repair edits the latest run where it first leaves an attempt's path. It gives nil if it does not, or cannot.
func (f *finder) repair(a attempt) *input {
	if a.path == nil {
		return nil
	}
	// The other side's run may have changed its length.
	goal := a.path[len(a.path)-1]
	path := a.path[len(a.path)-1-goal.number:]
	start := slices.IndexFunc(f.steps, func(s step) bool { return s.side == goal.side })
	for i, wanted := range path {
		if i == len(path)-1 && a.equation != nil {
			if edit := f.edit(); f.valueAt(a.equation, start+i) == 0 && edit.force(a.equation, start+i, 1) {
				return edit.edited
			}
			break
		}
		if i == len(path)-1 {
			wanted.Edge = a.edge
		}
		if f.steps[start+i].Edge == wanted.Edge {
			continue
		}
		if edit := f.edit(); edit.takeEdge(start+i, wanted.Edge) {
			return edit.edited
		}
		break
	}
	return nil
}

// probeJournals runs an input again for each byte of its records and calls, and reports whether there were any.
// It leaves most of a round's work to the branches.
func (f *finder) probeJournals(in *input) bool {
	entries, _ := f.journalExtent()
	if entries == 0 || in.fill.seed == 0 {
		return false
	}
	probed := in.clone()
	number, offset := slot{name: f.number(ir.ProbeNumber)}, slot{name: f.number(ir.ProbeOffset)}
	limit := f.work + (f.limit-f.work)/8
	for entry := range min(entries, maxEntries) {
		for at, extent := uint64(0), uint64(1); at < min(extent, maxOffsets) && f.work < limit; at++ {
			probed.values[number], probed.values[offset] = entry, at
			if !f.run(probed) || f.note() {
				return true
			}
			_, extent = f.journalExtent()
		}
	}
	return true
}
