package difftest

import (
	"cmp"
	"fmt"

	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/internal/option"
)

// DefaultPairs leaves a million distinct pairs after those that are skipped or repeat.
const DefaultPairs = 1_020_000

// Mix describes the distinct pairs on which the checker and the oracle agreed, in the pairs phase.
type Mix struct {
	Distinct uint64 `json:"distinct"`
	// Parsers and Programs add up to Distinct. Each program has effects.
	Parsers  uint64 `json:"parsers"`
	Programs uint64 `json:"programs"`
	// These count the pairs of each kind in which a side has a loop.
	ParserLoops  uint64 `json:"parsers_with_loops"`
	ProgramLoops uint64 `json:"programs_with_loops"`

	seen map[[2]uint64]bool
}

// add leaves out a pair of a side with itself, and one that it has counted in either order.
func (m *Mix) add(pair *trial.Pair) {
	sides := [2]uint64{min(pair.Sides[0], pair.Sides[1]), max(pair.Sides[0], pair.Sides[1])}
	if sides[0] == sides[1] || m.seen[sides] {
		return
	}
	m.seen[sides] = true
	m.Distinct++
	all, looping := &m.Parsers, &m.ParserLoops
	if pair.Programs {
		all, looping = &m.Programs, &m.ProgramLoops
	}
	*all++
	if pair.Loops {
		*looping++
	}
}

// pairsPlan deals the cases out in rounds, in which each family has its share.
func pairsPlan(families []trial.Family, o Options) (plan, error) {
	type lot struct {
		family *trial.Family
		// turn counts the family's lots before this one.
		turn uint64
		at   func(uint64) trial.Case
	}
	var round uint64
	for _, family := range families {
		round += family.PairShare
	}
	total := cmp.Or(o.Cases, DefaultPairs)
	var lots []lot
	for i := range families {
		family := &families[i]
		count, at := family.Pairs(cmp.Or(o.Size, DefaultSize), o.Seed)
		if (total-1)/round >= count/family.PairShare {
			return plan{}, fmt.Errorf("the family %s has only %d pairs; lower %s or raise %s",
				family.Name, count, option.Cases, option.States)
		}
		for turn := range family.PairShare {
			lots = append(lots, lot{family, turn, at})
		}
	}
	return plan{total, func(number uint64) (string, func() trial.Case) {
		l := lots[number%round]
		return l.family.Name, func() trial.Case { return l.at(number/round*l.family.PairShare + l.turn) }
	}}, nil
}
