package flow

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// This file and loop.go shape a program for the verifiers of Linux 6.1 to 6.12, which walk every path and
// every turn of a loop, skip a state only if they have seen one like it, and give up after a
// million instructions.

const (
	// MaxReach is the largest offset to which a rebuilt pointer can be held: the verifier reads
	// through no pointer whose offset may pass 65,535, and a header may be as long again.
	MaxReach = 1<<15 - 1
	// minReach is above any jumbo frame, so that the usual limits on frames all give the same guards.
	minReach = 1<<14 - 1
	// walkBudget is the estimated number of instructions walked above which pointers are rebuilt. It
	// is a tenth of the limit, since the estimate is rough and the loops need the rest.
	walkBudget = 100_000
	// arrivalCost is about what the verifier walks of a region before it finds its state known.
	arrivalCost = 20
	// maxForgetWidth keeps a number below BPF_MAX_VAR_OFF, so that it may be added to a pointer.
	maxForgetWidth = 28
)

// Reach is an offset that no frame in question passes.
func (p *Program) Reach() int { return max(p.MaxFrame, minReach) }

// PlaceRebases chooses the regions at which the packet pointer is rebuilt from its offset, so that
// all paths to them look alike to the verifier. That takes time, so beyond the heads of loops it
// picks those that save most for each packet that passes, until the walk is short enough.
func (p *Program) PlaceRebases() {
	gates := p.addGates()
	sizes := make([]float64, len(p.Regions))
	targets := make([][]int, len(p.Regions))
	steering := p.liveRegisters(false)
	for i, r := range p.Regions {
		r.Rebase = r.Head && r.Loop.Counter != p.Cursor
		sizes[i] = float64(r.Body.size() + tinySize)
		targets[i] = p.distinctTargets(r, steering)
	}
	forgettable := func(r *Region) []int {
		isWide := func(param int) bool { return p.Registers[param].Width > maxForgetWidth }
		return slices.DeleteFunc(slices.Clone(steering[r.Index]), isWide)
	}
	for _, gate := range gates {
		gate.Forget = forgettable(gate)
	}
	for {
		paths, walked := p.countPaths(sizes, targets)
		if walked <= walkBudget {
			return
		}
		best := p.bestRebase(paths, sizes, targets, steering)
		if best == nil {
			return
		}
		best.Rebase = true
		best.Forget = forgettable(best)
	}
}

// distinctTargets gives the index of the target of each jump in r, leaving out those that arrive as an earlier one
// does. Cases that differ only in what they store lead to one state of the verifier.
func (p *Program) distinctTargets(r *Region, steering [][]int) (targets []int) {
	seen := map[uint64]bool{}
	for _, jump := range r.Body.jumps() {
		arrival := uint64(jump.Target.Index)
		for _, register := range steering[jump.Target.Index] {
			arrival = term.Mix(arrival, p.Arg(jump, register).Hash())
		}
		if !seen[arrival] {
			targets = append(targets, jump.Target.Index)
		}
		seen[arrival] = true
	}
	return targets
}

// bestRebase gives the region at which a rebase saves the verifier most for each packet that it
// slows, or nil if none saves anything. After it, all paths but one end on arrival.
func (p *Program) bestRebase(paths, sizes []float64, targets, steering [][]int) (best *Region) {
	var bestGain float64
	// ahead is what the verifier walks for one path that enters a region.
	ahead := make([]float64, len(p.Regions))
	for i, r := range slices.Backward(p.Regions) {
		if r.Rebase || r.Loop != nil {
			ahead[i] = arrivalCost
			continue
		}
		ahead[i] = sizes[i]
		for _, target := range targets[i] {
			ahead[i] = min(ahead[i]+ahead[target], manyPaths)
		}
		saved := (paths[i]-1)*ahead[i] - paths[i]*arrivalCost
		gain := saved / (r.Body.Weight + unseenShare)
		if gain > bestGain && len(steering[i]) > 0 {
			best, bestGain = r, gain
		}
	}
	return best
}

// addGates leads all the jumps into a long loop over the packet through one region. The verifier
// evicts the states of a loop as it walks on, so it would walk all the turns again for each entry.
func (p *Program) addGates() []*Region {
	gateOf := map[*Region]*Region{}
	var regions, gates []*Region
	for _, r := range p.Regions {
		if gate := gateOf[r]; gate != nil {
			regions = append(regions, gate)
			gates = append(gates, gate)
		}
		regions = append(regions, r)
		for _, jump := range r.Body.jumps() {
			target := jump.Target
			if target.Loop == nil || target.Loop == r.Loop || target.Loop.Counter != p.Cursor || !target.Loop.IsLong() {
				continue
			}
			if gateOf[target] == nil {
				body := &Block{Pos: target.Body.Pos, Exit: Jump, Target: target}
				gateOf[target] = &Region{Label: target.Label, Params: target.Params, Body: body}
			}
			jump.Target = gateOf[target]
			jump.Target.Body.Weight += jump.Weight
		}
	}
	p.Regions = regions
	for i, r := range regions {
		r.Index = i
	}
	return gates
}

// manyPaths keeps counts of paths, and their products, finite.
const manyPaths = 1e100

// countPaths gives the paths that reach each region, and the instructions on them outside loops.
func (p *Program) countPaths(sizes []float64, targets [][]int) (paths []float64, walked float64) {
	paths = make([]float64, len(p.Regions))
	paths[0] = 1
	for i, r := range p.Regions {
		leaving := paths[i]
		switch {
		case r.Loop != nil:
			leaving = float64(r.Loop.Turns)
			walked += paths[i] * arrivalCost
		case r.Rebase:
			leaving = 1
			walked += paths[i] * arrivalCost
			walked += sizes[i]
		default:
			walked += paths[i] * sizes[i]
		}
		for _, target := range targets[i] {
			if r.Loop == nil || p.Regions[target].Loop != r.Loop {
				paths[target] = min(paths[target]+leaving, manyPaths)
			}
		}
	}
	return paths, walked
}
