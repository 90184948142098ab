package equiv

import (
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// bound is the lower bound that a state has had in one direction.
type bound struct {
	least    int64
	loosened int
	// samples counts the state's first samples that are known to meet it.
	samples int
}

// A bound that keeps moving is given up, which is what ends loops. Within the loop, it
// first jumps to the constants that the loop tests.
const (
	// maxLoosenings lets a bound settle that moves only because the ways into a state arrive one by one.
	maxLoosenings = 2
	// maxJumps is enough to pass a limit and its neighbours. Each jump explores the loop once more.
	maxJumps = 4
)

// widen records that the samples have a lower bound in the direction with this identity. It gives
// the bound to keep, and whether to keep one at all.
//
// The result never rises from one revision to the next, and falls only a few times. If a loop tests
// i < 8, the bound on -i goes 0, -1, -2, and then to a threshold such as -8, where it stays.
func (g *generaliser) widen(identity uint64, least int64) (int64, bool) {
	h := &g.state.history
	if h.bounds == nil {
		h.bounds = map[uint64]bound{}
	}
	old, seen := h.bounds[identity]
	if seen && least < old.least {
		old.loosened++
	}
	if seen {
		least = min(least, old.least)
	}
	kept := old.loosened <= maxLoosenings
	if !kept && old.loosened <= maxLoosenings+maxJumps && g.inLoop(g.state.at) {
		least, kept = roundDown(least, g.thresholds())
	}
	h.bounds[identity] = bound{least, old.loosened, old.samples}
	return least, kept && least > -words.Unbounded
}

// roundDown gives the greatest threshold that is at most value, or value and false if there is none.
func roundDown(value int64, thresholds []int64) (int64, bool) {
	at, found := slices.BinarySearch(thresholds, value)
	if found || at == 0 {
		return value, found
	}
	return thresholds[at-1], true
}

// thresholds lists, in rising order, the lengths that the state's loops check for, and the
// constants that they compare with, with their neighbours and negations.
func (g *generaliser) thresholds() []int64 {
	var guards []*term.Term
	for side, shape := range g.graphs {
		for _, id := range shape.postorder {
			if shape.nodes[id].component == shape.nodes[g.state.at[side]].component {
				for _, edge := range g.layout.nodes[side][id].Edges {
					guards = append(guards, edge.Guard)
				}
			}
		}
	}
	thresholds := []int64{0}
	term.Walk(func(t *term.Term) bool {
		comparesWithConstant := t.Width == 1 && len(t.Args) == 2 && t.Args[1].IsConst()
		if comparesWithConstant && t.Args[1].Value < endless {
			limit := int64(t.Args[1].Value)
			thresholds = append(thresholds, limit, limit+1, -limit, -limit-1)
		}
		if t.Op == term.OpSum && t.Value < slack {
			thresholds = append(thresholds, int64(t.Value))
		}
		return !t.IsSymbol()
	}, guards...)
	slices.Sort(thresholds)
	return thresholds
}

// keepBounds bounds each number, each difference of two, and each combination that a sample has a
// fact about. The packet's length counts as a number.
func (g *generaliser) keepBounds() {
	for _, d := range g.directions() {
		form, identity, ok := g.formAlong(d)
		if !ok {
			continue
		}
		least, kept := g.boundAlong(d, identity)
		excess, ok := form.Plus(words.Form{Const: least}, -1)
		if !ok || !kept || g.result.assumed.AtLeast(excess, 0) {
			continue
		}
		if fact := excess.NonNegative(g.terms); fact != nil {
			g.keep(fact)
		}
	}
}

// boundAlong widens the bound in a direction over the samples that are new to it.
func (g *generaliser) boundAlong(d direction, identity uint64) (least int64, kept bool) {
	old, seen := g.state.history.bounds[identity]
	if seen && (old.loosened > maxLoosenings+maxJumps || old.least <= -words.Unbounded) {
		return 0, false
	}
	least = words.Unbounded
	if seen {
		least = old.least
	}
	inSample := func(i int) (words.Form, bool) { return g.affine.span.combine(d, i) }
	least, kept = g.widen(identity, g.lowerFrom(old.samples, least, inSample))
	latest := g.state.history.bounds[identity]
	latest.samples = len(g.samples)
	g.state.history.bounds[identity] = latest
	return least, kept
}

// direction is a combination of the axes, as one coefficient for each, with none for the constant.
type direction []int64

// formAlong gives a direction in terms of the state's variables, with an identity that outlasts
// this revision of the state.
func (g *generaliser) formAlong(d direction) (form words.Form, identity uint64, ok bool) {
	for i, coef := range d {
		if coef == 0 {
			continue
		}
		identity += term.Mix(g.affine.axes[i].identity, uint64(coef))
		part, ok := g.domain.Linear(g.affine.axes[i].term)
		if ok {
			form, ok = form.Plus(part, coef)
		}
		if !ok {
			return words.Form{}, 0, false
		}
	}
	return form, identity, true
}

// difference gives the direction of x - y. Either may lack its last coefficients, or be nil.
func (g *generaliser) difference(x, y []int64) direction {
	d := make(direction, len(g.affine.axes))
	copy(d, x)
	for i, coef := range y {
		d[i] -= coef
	}
	d[oneAxis] = 0
	return d
}

// directionSet lists distinct directions that are not zero, in the order added.
type directionSet []direction

func (set *directionSet) add(d direction) {
	isZero := !slices.ContainsFunc(d, func(coef int64) bool { return coef != 0 })
	if !isZero && !slices.ContainsFunc(*set, func(old direction) bool { return slices.Equal(old, d) }) {
		*set = append(*set, d)
	}
}

// maxRelated is how many numbers are bounded against each other, the largest ones. The pairs grow
// with its square. It has room for the length, and for a cursor, an end and a count.
const maxRelated = 6

// directions lists what to bound from below. A bound that earlier ones imply is not kept, so the
// order decides how small the invariant is.
func (g *generaliser) directions() directionSet {
	var directions, numbers directionSet
	for _, n := range g.affine.numbers {
		numbers.add(g.difference(n.coefs, nil))
	}
	length := g.difference([]int64{lengthAxis: 1}, nil)
	// Lower bounds of the length come first: they imply most of the others.
	for _, x := range slices.Backward(numbers) {
		directions.add(g.difference(length, x))
	}
	g.boundDirect(&directions, numbers)
	numbers.add(length)
	for _, x := range numbers {
		directions.add(x)
		directions.add(g.difference(nil, x))
	}
	related := numbers[max(0, len(numbers)-maxRelated):]
	for _, x := range related {
		for _, y := range related {
			directions.add(g.difference(x, y))
		}
	}
	for _, row := range g.sampleRows() {
		directions.add(g.difference(row, nil))
	}
	for _, counter := range g.affine.counters {
		for _, x := range g.affine.numbers {
			for _, d := range g.strides(x, counter) {
				directions.add(d)
			}
		}
	}
	for _, d := range g.conserved() {
		directions.add(d)
	}
	// A loop counter is bounded by the distance between two pointers.
	for _, counter := range g.affine.counters {
		for _, x := range related {
			for _, y := range related {
				directions.add(g.difference(g.difference(x, y), counter.coefs))
			}
		}
	}
	return directions
}

// sampleRows gives linear facts of the samples as combinations of the axes, where they are such.
func (g *generaliser) sampleRows() (rows [][]int64) {
	for i := range min(len(g.samples), maxProposals) {
		rows = append(rows, g.rowsOf(i, i)...)
	}
	// In one sample a loop's counter and cursor may both be constants, which hides their share.
	last := len(g.samples) - 1
	if last > 0 && g.inLoop(g.state.at) {
		rows = append(rows, g.rowsOf(0, last)...)
	}
	return rows
}

// rowsOf gives the combinations of the axes that are a fact in each of two samples.
func (g *generaliser) rowsOf(first, second int) (rows [][]int64) {
	var both span
	for _, member := range g.affine.span.members {
		both.add([]words.Form{member[first], member[second]})
	}
	for i, x := range g.samples[first].facts.Rows() {
		for j, y := range g.samples[second].facts.Rows() {
			if first == second && i != j {
				continue
			}
			if coefs, ok := both.express([]words.Form{x, y}); ok {
				rows = append(rows, coefs)
			}
		}
	}
	return rows
}
