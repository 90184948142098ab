package specs

import (
	"context"

	"github.com/parsegate/parsegate/internal/difftest/internal/executors"
	"github.com/parsegate/parsegate/internal/difftest/internal/model"
	"github.com/parsegate/parsegate/internal/difftest/trial"
)

// proofShare says that one in so many pairs which differ only in finer points is asked at the level where they
// agree. A proof costs five times as much as a witness.
const proofShare = 4

// quickPair is a tinyPair about which the checker gets one question.
type quickPair struct {
	tinyPair
	wantsProof bool
}

// quickPairs numbers the unordered pairs of two different parsers, in a seeded order.
func quickPairs(size int, seed uint64) (uint64, func(uint64) trial.Case) {
	space := &tinySpace{all: allTiny(size)}
	count := uint64(len(space.all)) * uint64(len(space.all)-1) / 2
	place := trial.Scatter(count, seed)
	return count, func(index uint64) trial.Case {
		return quickPair{tinyPair{space, trial.NthPair(place(index))}, index%proofShare == 0}
	}
}

// Check asks at a level next to the line, and holds the answer against enumeration.
func (q quickPair) Check(ctx context.Context, lab *trial.Lab) trial.Outcome {
	left, right := q.space.all[q.sides[0]], q.space.all[q.sides[1]]
	parsers, err := q.load()
	if err != nil {
		return executors.Refusal("the front end", err)
	}
	line, differing := drawLine(left, right)
	level := line
	if line > model.Errors || line > model.Verdict && q.wantsProof {
		level--
	}
	found, err := executors.Ask(ctx, lab, parsers[0].Input(), parsers[1].Input(), claimAt(level))
	if err != nil {
		return executors.Refusal("the checker", err)
	}
	var outcome trial.Outcome
	switch {
	case found.Proof != nil && level == line:
		outcome = trial.Disagree(`a false "holds"`, "the parsers differ on packet %x", differing)
	case found.Proof != nil:
		lab.Count("proofs about parsers", 1)
	case len(found.Witnesses) == 0:
		outcome = trial.Undecide("the checker reaches a limit", "%s", found.Reason)
	case left.run(found.Witnesses[0].Packet).at(level) == right.run(found.Witnesses[0].Packet).at(level):
		outcome = trial.Disagree(`a false "fails"`, "the sides agree on the witness %x", found.Witnesses[0].Packet)
	default:
		lab.Count("witnesses about parsers", 1)
	}
	if outcome.Verdict != trial.Agreed {
		outcome.Pinned = q.general(level, differing)
	}
	outcome.Pair = &trial.Pair{
		Sides: [2]uint64{uint64(q.sides[0]), uint64(q.sides[1])},
		Loops: left.loops() || right.loops(),
	}
	return outcome
}
