package equiv

import (
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/internal/trial"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// strategy is one way to run the search. After a false alarm the next one forgets less.
//
// No value here bears on soundness. Each trades the size of the proof against what it remembers.
type strategy struct {
	leader claim.Side
	// lazy makes the follower wait for every guard that the leader may settle. That suits two
	// sides of one kind, which tend to make the same tests.
	lazy bool
	// paced makes the follower keep level with a leader that loops, by their places in the packet.
	paced bool
	// loopsOnly makes no cuts outside loops.
	loopsOnly bool
	// tailForks is how many branches one side takes, after the other has ended, before a cut.
	tailForks int
	// maxChoices is how many branches a path takes before it is cut even without a join, so that
	// facts do not pile up along a chain of states.
	maxChoices int
	// maxAddends does the same for the symbols in the cursor.
	maxAddends int
	// cutsAtPadding cuts sooner behind a wide length that is padded. That suits compiled code, which rounds it as
	// the spec does. Other code needs the quotients of both sides in one tree.
	cutsAtPadding bool
	// unroll is how many turns a loop makes on its own before a cut.
	unroll int
	// keyOffsets and keyFlags keep apart arrivals whose offsets, or whose one-bit data, are
	// different constants.
	keyOffsets, keyFlags bool
	// maxValues is how many constants one register may have at one pair of nodes before it is
	// treated as a number, and maxCounts the same for one that is added to.
	maxValues, maxCounts int
	// effort is how hard to try to show that an edge cannot be taken.
	effort words.Effort
	// visits is how many concrete paths the hunt for a packet follows into each state.
	visits int
	// steps bounds the search, and again the hunt.
	steps int

	// probes look into an alarm, in this order.
	probes []probe
	// relief, if set, gets a brief try when they have not settled it.
	relief *strategy
	// descents come before the hunt, and concrete runs of this effort after it.
	descents []descent
	runs     trial.Effort
}

// quickStrategy forgets as much as it can, so that its work follows the size of the two graphs and
// not the number of their paths.
func quickStrategy(leader claim.Side, lazy bool) strategy {
	return strategy{
		leader: leader,
		lazy:   lazy,
		paced:  true,
		// A side that is about to reject does so within a few tests. Six cost at most 64 paths.
		tailForks: 6,
		// Paths in real parsers join well before this. It only breaks up long generated chains.
		maxChoices: 32,
		// Few stacks have more than four headers of variable length in a row.
		maxAddends: 4,
		// The 40 bytes of IPv4 or TCP options give a register at most 41 values.
		maxValues: 48,
		// Counts of tags and labels stay apart. Whatever counts further is treated as a number.
		maxCounts: 6,
		effort:    words.Quick,
		// Most differences show on the shortest path into some state.
		visits: 1,
		// This strategy must get through the largest specs, so it has the most steps.
		steps:  2_000_000,
		probes: []probe{learning(maxAsked)},
		// These do not depend on how much a search forgets, so later strategies do not repeat them.
		descents: deepDescents,
		runs:     onSuspicion,
	}
}

// retrySteps bounds each later strategy. Their steps are dearer, and the three together should not
// take many more than the first.
const retrySteps = 500_000

// briefRetrySteps bounds the second strategy of a brief search. It has room for a stack of options that count down a
// length, as Geneve's do, behind each way through the outer headers.
const briefRetrySteps = 20_000

// offsetStrategy keeps constant offsets apart. That relates a loop on one side to its unrolled
// form on the other, where the place in the code stands for the counter.
func offsetStrategy(leader claim.Side) strategy {
	return strategy{
		leader: leader,
		// These go two to four times as far as the quick strategy, in case it cut just too early.
		tailForks:  12,
		maxChoices: 128,
		maxAddends: 12,
		// One turn more lets the follower finish a lap that it began behind the leader.
		unroll:     1,
		keyOffsets: true,
		// A loop of up to 64 turns is unrolled whole, with a few values to spare for its ways out.
		maxValues: 72,
		maxCounts: 72,
		effort:    words.Thorough,
		// The hunt grows about eightfold with each strategy, so the earlier ones add little to a later.
		visits: 6,
		steps:  retrySteps,
		probes: []probe{learning(maxAsked)},
	}
}

// byteCounts is above the 256 values of a byte, so that a counter of 8 bits is never merged.
const byteCounts = 300

// flagStrategy keeps one-bit data apart, such as the validity of headers, for outputs that agree
// only in some combinations of those.
func flagStrategy(leader claim.Side) strategy {
	s := offsetStrategy(leader)
	s.lazy = true
	s.keyOffsets, s.keyFlags = false, true
	// Two turns cover a loop that the other side has unrolled by two.
	s.unroll = 2
	s.maxValues, s.maxCounts = byteCounts, byteCounts
	s.visits = 48
	return s
}

// pathStrategy follows every path outside loops, and so forgets nothing there. It is the last
// resort, since paths multiply.
func pathStrategy(leader claim.Side, lazy bool) strategy {
	s := flagStrategy(leader)
	s.lazy = lazy
	s.keyOffsets = true
	s.loopsOnly = true
	s.tailForks = 0
	s.maxChoices, s.maxAddends = maxTreeDepth, maxTreeDepth
	// In effect only steps bounds this hunt.
	s.visits = 1024
	return s
}

// strategies lists the attempts in order. The first proves nearly everything.
func (p *problem) strategies(options Options) []strategy {
	c := p.claim
	leader := claim.Left
	if !c.Automata[claim.Left].Consumes() && c.Automata[claim.Right].Consumes() {
		leader = claim.Right
	}
	lazy := c.Automata[claim.Left].Consumes() == c.Automata[claim.Right].Consumes()
	// Between two sides of one kind the choice of leader was arbitrary, so one strategy tries the other.
	second := leader
	if lazy {
		second = leader.Other()
	}
	first := p.forLoops(quickStrategy(leader, lazy), options)
	if options.Brief {
		first.cutsAtPadding = true
		short := offsetStrategy(leader)
		short.steps = briefRetrySteps
		return []strategy{first, short}
	}
	return []strategy{first, offsetStrategy(leader), flagStrategy(second), pathStrategy(leader, lazy)}
}

// forLoops gives the first strategy its further ways to settle an alarm, if a side has a loop.
func (p *problem) forLoops(first strategy, options Options) strategy {
	if !p.hasLoop() {
		return first
	}
	// Where the next strategy has a proof, that mostly costs less than the dives that would find nothing.
	first.relief = new(offsetStrategy(first.leader))
	// The other probes stop at one packet.
	if !options.All && !options.ProofOnly {
		first.probes = inTurns(options.Likely)
	}
	return first
}
