package prove

import (
	"maps"
	"slices"

	"github.com/parsegate/parsegate/hw/rtl/sim"
)

// shrinkingWork bounds the terms evaluated to make a counterexample plain, to a second or two.
const shrinkingWork = 100_000_000

// shrinker keeps each change to a script after which it still fails.
type shrinker struct {
	*search
	best  *Counterexample
	limit int
}

// shrink gives a counterexample with few frames, few idle clocks, and mostly zeros.
func (s *search) shrink(found *Counterexample) *Counterexample {
	k := &shrinker{s, found, s.work + shrinkingWork}
	k.tryEach(func(clock *sim.Clock) { clock.Others = nil })
	k.try(sim.Script{Clocks: k.clocks()})
	for before := -1; before != len(k.clocks()); {
		before = len(k.clocks())
		k.keepLatestFrames()
		k.dropClocks()
		k.cutFrames()
	}
	k.clearIdleClocks()
	k.clearBytes()
	for _, name := range slices.Sorted(maps.Keys(k.best.Script.Initial)) {
		initial := maps.Clone(k.best.Script.Initial)
		delete(initial, name)
		k.try(sim.Script{Initial: initial, Clocks: k.clocks()})
	}
	return k.best
}

func (k *shrinker) clocks() []sim.Clock { return k.best.Script.Clocks }

func (k *shrinker) isSpent() bool { return k.work > k.limit || k.ctx.Err() != nil }

func (k *shrinker) try(script sim.Script) bool {
	if k.isSpent() {
		return false
	}
	found := k.play(script, k.best.unknowns)
	if found == nil || len(found.Script.Clocks) > len(k.clocks()) {
		return false
	}
	k.best = found
	return true
}

// replace tries other clocks in place of those from one index up to another.
func (k *shrinker) replace(from, to int, with ...sim.Clock) bool {
	clocks := k.clocks()
	if k.isSpent() || to > len(clocks) {
		return false
	}
	return k.try(sim.Script{Initial: k.best.Script.Initial, Clocks: slices.Concat(clocks[:from], with, clocks[to:])})
}

func (k *shrinker) tryEach(change func(*sim.Clock)) {
	clocks := slices.Clone(k.clocks())
	for i := range clocks {
		change(&clocks[i])
	}
	k.replace(0, len(clocks), clocks...)
}

// keepLatestFrames tries the frame at fault alone, then with the one before, and so on.
func (k *shrinker) keepLatestFrames() {
	frames := k.best.Script.Frames()
	for first := min(k.best.Frame, len(frames)) - 1; first >= 0; first-- {
		if k.replace(0, frames[first].Last+1) {
			return
		}
	}
}

// dropClocks removes runs of clocks, the long ones first. A script stays legal: play refuses a frame that has
// become too short. play also adds idle clocks at the end, so only a change that makes the run shorter counts.
func (k *shrinker) dropClocks() {
	for size := len(k.clocks()); size > 0; size /= 2 {
		for from := 0; from+size <= len(k.clocks()); {
			before := len(k.clocks())
			if !k.replace(from, from+size) || len(k.clocks()) == before {
				from += size
			}
		}
	}
}

// cutFrames ends each frame at the earliest beat, and then with the fewest bytes.
func (k *shrinker) cutFrames() {
	for i := 0; i < len(k.clocks()) && !k.isSpent(); i++ {
		beat := k.clocks()[i]
		end := slices.IndexFunc(k.clocks()[i:], func(clock sim.Clock) bool { return clock.Valid && clock.Last })
		if !beat.Valid || end < 0 {
			continue
		}
		cut := func(kept int) bool {
			shorter := beat
			shorter.Last, shorter.Keep = true, make([]bool, len(beat.Keep))
			for lane := range kept {
				shorter.Keep[lane] = true
			}
			return k.replace(i, i+end+1, shorter)
		}
		if end > 0 && !cut(beat.Kept()) {
			continue
		}
		end = 0
		for kept := 1; kept < beat.Kept(); kept++ {
			if cut(kept) {
				break
			}
		}
	}
}

func (k *shrinker) clearIdleClocks() {
	k.tryEach(func(clock *sim.Clock) {
		if !clock.Valid {
			clock.Last, clock.Keep = false, make([]bool, len(clock.Keep))
		}
	})
}

func (k *shrinker) clearBytes() {
	for i := 0; i < len(k.clocks()); i++ {
		k.clearLanes(i, 0, len(k.clocks()[i].Data))
	}
}

// clearLanes clears some lanes of a clock, or else each half of them.
func (k *shrinker) clearLanes(i, from, to int) {
	if i >= len(k.clocks()) {
		return
	}
	cleared := k.clocks()[i]
	cleared.Data = slices.Clone(cleared.Data)
	clear(cleared.Data[from:to])
	if slices.Equal(cleared.Data, k.clocks()[i].Data) || k.replace(i, i+1, cleared) || to-from == 1 {
		return
	}
	k.clearLanes(i, from, (from+to)/2)
	k.clearLanes(i, (from+to)/2, to)
}
