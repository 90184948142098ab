package specs

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/internal/difftest/internal/executors"
	"github.com/parsegate/parsegate/internal/difftest/internal/model"
	"github.com/parsegate/parsegate/internal/difftest/shrink"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/xdp"
)

// tinySpace is all tiny parsers up to a size.
type tinySpace struct {
	all []tiny
	// loaded saves reading a parser again for each partner. It has room for all of size 2.
	loaded [2048]atomic.Pointer[loadedTiny]
}

type loadedTiny struct {
	index  int
	parser *parsegate.Parser
}

// tinyPairs numbers the unordered pairs, those of a parser with itself included.
func tinyPairs(size int) (uint64, func(uint64) trial.Case) {
	space := &tinySpace{all: allTiny(size)}
	// The pairs form a triangle, in which row r has r+1.
	before := func(row int) uint64 { return uint64(row) * uint64(row+1) / 2 }
	return before(len(space.all)), func(index uint64) trial.Case {
		row := sort.Search(len(space.all), func(row int) bool { return before(row+1) > index })
		pair := tinyPair{space, [2]int{row, int(index - before(row))}}
		// The search treats its sides differently, so each parser takes both.
		if (pair.sides[0]+pair.sides[1])%2 == 1 {
			slices.Reverse(pair.sides[:])
		}
		return pair
	}
}

func (s *tinySpace) load(index int) (*parsegate.Parser, error) {
	slot := &s.loaded[index%len(s.loaded)]
	if known := slot.Load(); known != nil && known.index == index {
		return known.parser, nil
	}
	parser, err := parsegate.LoadBytes(fmt.Sprintf("tiny%d.p4", index), s.all[index].spec().Source(),
		parsegate.LoadOptions{SpecOptions: parsegate.SpecOptions{Unspecified: parsegate.Zero}})
	if err == nil {
		slot.Store(&loadedTiny{index, parser})
	}
	return parser, err
}

// tinyPair is checked quickly here, and becomes a Pair to be shrunk or stored.
type tinyPair struct {
	space *tinySpace
	sides [2]int
}

func (t tinyPair) general(level model.Level, packets ...[]byte) *Pair {
	return &Pair{Sides: [2]*model.Spec{t.space.all[t.sides[0]].spec(), t.space.all[t.sides[1]].spec()},
		World: model.World{Reading: model.Zero}, Level: level, Packets: packets, Seed: 1, Mutated: true}
}

func (t tinyPair) load() (parsers [2]*parsegate.Parser, err error) {
	for side, index := range t.sides {
		parsers[side], err = t.space.load(index)
		if err != nil {
			break
		}
	}
	return parsers, err
}

// drawLine gives the coarsest level at which two parsers differ, and a packet that shows it. If there is none,
// the level is beyond the finest.
func drawLine(left, right tiny) (line model.Level, differing []byte) {
	for line = model.Verdict; line <= model.Errors; line++ {
		if packet, found := distinguish(left, right, line, make([]byte, 0, tinyLength)); found {
			return line, packet
		}
	}
	return line, nil
}

// Check asks the checker on both sides of the line: at the finest level at which enumeration finds
// the parsers equal, and at the next.
func (t tinyPair) Check(ctx context.Context, lab *trial.Lab) trial.Outcome {
	if t.sides[0] == t.sides[1] {
		return t.checkAlone(ctx, lab)
	}
	left, right := t.space.all[t.sides[0]], t.space.all[t.sides[1]]
	parsers, err := t.load()
	if err != nil {
		return executors.Refusal("the front end", err)
	}
	line, differing := drawLine(left, right)
	for level := max(line-1, model.Verdict); level <= min(line, model.Errors); level++ {
		_, outcome := executors.Judge(ctx, lab, parsers[0], parsers[1], claimAt(level), executors.Oracle{
			Refute: func() ([]byte, string) {
				if level < line {
					return nil, ""
				}
				return differing, fmt.Sprintf("%+v against %+v", left.run(differing), right.run(differing))
			},
			Confirms: func(w *equiv.Witness) bool {
				return left.run(w.Packet).at(level) != right.run(w.Packet).at(level)
			},
		})
		if outcome.Verdict != trial.Agreed {
			outcome.Pinned = t.general(level, differing)
			return outcome
		}
	}
	return trial.Outcome{}
}

// checkAlone runs a parser through every executor with all those packets, made up to a frame's length,
// and proves it against itself and against its object.
func (t tinyPair) checkAlone(ctx context.Context, lab *trial.Lab) trial.Outcome {
	pair := t.general(model.Errors)
	compiled := *pair
	compiled.Compile, compiled.AgainstObject = true, true
	compiled.Mutated = false
	compiled.MaxFrame = shortFrame
	for bits := range 1 << tinyLength {
		frame := make([]byte, xdp.MinFrame)
		for i := range frame {
			frame[i] = byte(2*(i+1) + bits>>i&1)
		}
		compiled.Packets = append(compiled.Packets, frame, frame[:bits%(tinyLength+1)])
	}
	for _, p := range []*Pair{&compiled, pair} {
		if outcome := p.Check(ctx, lab); outcome.Verdict != trial.Agreed {
			outcome.Pinned = p
			return outcome
		}
	}
	return trial.Outcome{}
}

func (t tinyPair) Cuts() []shrink.Cut[trial.Case] { return nil }

func (t tinyPair) Files() map[string][]byte { return t.general(model.Errors).Files() }

func (t tinyPair) Size() map[string]int { return t.general(model.Errors).Size() }

func (t tinyPair) MarshalJSON() ([]byte, error) { return json.Marshal(t.general(model.Errors)) }
