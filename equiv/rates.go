package equiv

import (
	"maps"
	"math/big"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// This file proposes directions to bound from the rates at which a loop moves its numbers.

// strides gives the directions that say how far a number moves for each count, at least and at most.
// The rates come from the site's first states, in which the counter was still a constant.
//
// If a cursor is at most 118 after one turn and 182 after two, then 64*count - cursor has a lower bound.
func (g *generaliser) strides(x, counter definition) (found []direction) {
	counts := g.siteAt(g.state.at).constants[counter.reg]
	if len(counts) < 3 || x.reg == counter.reg {
		return nil
	}
	// The first count may be that of the way into the loop, where the number is not yet in step.
	before, after := counts[1], counts[2]
	step := term.Signed(after.Value-before.Value, after.Width)
	for _, sign := range []int64{1, -1} {
		least := g.leastAt(x.reg, sign, counter.reg, after)
		moved := least - g.leastAt(x.reg, sign, counter.reg, before)
		if max(moved, -moved, least, -least) > slack || moved/step == 0 {
			continue
		}
		rate := moved / step
		d := g.difference(scaled(x.coefs, sign), scaled(counter.coefs, rate))
		// A direction leaves out the constants of its numbers.
		g.expect(d, least-sign*x.coefs[oneAxis]-rate*(int64(after.Value)-counter.coefs[oneAxis]))
		found = append(found, d)
	}
	return found
}

// expect starts a new bound at least. The samples would creep towards it, and widening then pass it.
func (g *generaliser) expect(d direction, least int64) {
	_, identity, ok := g.formAlong(d)
	if _, seen := g.state.history.bounds[identity]; ok && !seen {
		g.widen(identity, least)
	}
}

// conserved gives the directions that a way round the state's loop has left as they were. They outlast
// the revision that found them, since a later sample may come another way.
func (g *generaliser) conserved() (found []direction) {
	if !g.inLoop(g.state.at) {
		return nil
	}
	h := &g.state.history
	for _, d := range g.balanced(g.latestSteps()) {
		named := map[uint64]int64{}
		for i, coef := range d {
			if coef != 0 {
				named[g.affine.axes[i].identity] = coef
			}
		}
		if !slices.ContainsFunc(h.conserved, func(old map[uint64]int64) bool { return maps.Equal(old, named) }) {
			h.conserved = append(h.conserved, named)
		}
	}
	for _, named := range h.conserved {
		d, missing := make(direction, len(g.affine.axes)), len(named)
		for i, a := range g.affine.axes {
			d[i] = named[a.identity]
			if d[i] != 0 {
				missing--
			}
		}
		if missing == 0 {
			found = append(found, d)
		}
	}
	return found
}

// latestSteps gives the steps of the latest sample that came from the state's own site.
func (g *generaliser) latestSteps() []int64 {
	for _, s := range slices.Backward(g.samples) {
		if s.from == s.at {
			return g.stepsTo(s)
		}
	}
	return g.stepsTo(g.samples[len(g.samples)-1])
}

// stepsTo gives, by axis, the constant that the way to a sample added to it, or else zero.
func (g *generaliser) stepsTo(last *sample) []int64 {
	steps := make([]int64, len(g.affine.axes))
	for i, a := range g.affine.axes {
		isVariable, _ := g.numbers.Get(a.term)
		if !isVariable {
			continue
		}
		reg := ir.Reg(a.term.Value)
		change := g.terms.Sub(last.registers.of(reg), last.origin.of(reg))
		change = last.facts.Simplify(g.terms.Slice(change, 0, g.liveWidth(reg)))
		step := term.Signed(change.Value, change.Width)
		if change.IsConst() && max(step, -step) <= slack && !last.origin.of(reg).IsConst() {
			steps[i] = step
		}
	}
	return steps
}

// balanced gives directions along which steps add up to nothing: the pairs of axes that move, and the
// latest samples' facts with one more axis to make up for their change.
//
// If a cursor gains 2 as a count gains 1, then length - cursor - 2*size becomes that plus 2*count.
func (g *generaliser) balanced(steps []int64) (found []direction) {
	var moving []int
	for i, step := range steps {
		if step != 0 {
			moving = append(moving, i)
		}
	}
	if len(moving) < 2 {
		return nil
	}
	for at, i := range moving {
		for _, j := range moving[:at] {
			d, divisor := make(direction, len(steps)), gcd(steps[i], steps[j])
			d[i], d[j] = steps[j]/divisor, -steps[i]/divisor
			found = append(found, d, scaled(d, -1))
		}
	}
	// Only the reason why a side has ended needs this. Other facts speak of numbers that registers hold.
	if !g.loopsAlone(g.state.at) {
		return found
	}
	var rows [][]int64
	for i := max(0, len(g.samples)-maxProposals); i < len(g.samples); i++ {
		rows = append(rows, g.rowsOf(i, i)...)
	}
	for _, row := range rows {
		var change int64
		for i, coef := range row {
			change += coef * steps[i]
		}
		for _, i := range moving {
			if change != 0 && row[i] == 0 && change%steps[i] == 0 {
				d := g.difference(row, nil)
				d[i] = -change / steps[i]
				found = append(found, d)
			}
		}
	}
	return found
}

func gcd(x, y int64) int64 { return new(big.Int).GCD(nil, nil, big.NewInt(x), big.NewInt(y)).Int64() }

// leastAt bounds sign*reg from below, in all the site's samples in which a counter has this count.
func (g *generaliser) leastAt(reg ir.Reg, sign int64, counter ir.Reg, count *term.Term) int64 {
	least := int64(words.Unbounded)
	for _, st := range g.siteAt(g.state.at).states {
		for _, s := range st.samples {
			if s.registers.of(counter) != count {
				continue
			}
			form, ok := s.facts.Linear(s.registers.of(reg))
			if !ok {
				return -words.Unbounded
			}
			if sign < 0 {
				form = form.Negated()
			}
			least = min(least, s.facts.Least(form))
		}
	}
	return least
}

func scaled(coefs []int64, factor int64) []int64 {
	products := make([]int64, len(coefs))
	for i, coef := range coefs {
		products[i] = factor * coef
	}
	return products
}
