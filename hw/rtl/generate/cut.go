package generate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// maxFlags bounds the flags whose combinations are listed, at a query for each.
const maxFlags = 5

// cut ends the stage: it gives names to the runs that wait, and to their registers.
func (p *planner) cut() *cut {
	b, g := p.terms, p.graph
	c := &cut{}
	var arrivals []clocked.Arrival
	var labels []string
	for _, id := range p.run.Waiting() {
		at, node := p.run.At[id], &g.nodes[id]
		isOdd := node.Exit != nil && node.Exit.Verdict < ir.Reject
		if g.doomed[id] && node.Exit != nil || (g.inLoop(id) || isOdd) && !p.isPossible(at.Condition) {
			continue
		}
		if isOdd {
			p.fail(diag.Limitf(node.Pos, "%s", node.Exit.Reason))
		}
		c.places = append(c.places, &place{node: id, registers: make([]*term.Term, len(at.Registers)), track: p.tracks[id]})
		arrivals = append(arrivals, at)
		label := node.Label
		if node.Exit != nil {
			label = "accept"
		}
		labels = append(labels, fmt.Sprint(len(c.places), " ", label))
	}
	p.loosenChecks(arrivals)
	width := term.BitsFor(uint64(len(c.places)))
	state := b.Const(0, width)
	for i, at := range slices.Backward(arrivals) {
		state = b.Ite(at.Condition, b.Const(uint64(i+1), width), state)
	}
	c.state = p.name(&p.current.values, "state", "0 reject, "+strings.Join(labels, ", "), state)
	frontier := b.Slice(p.frontier, 0, term.BitsFor(p.frontier.Max()))
	c.frontier = b.ZeroExtend(p.name(&p.current.ghosts, "frontier", "", frontier), term.MaxWidth)
	for reg := range g.spec.Registers {
		p.carry(ir.Reg(reg), c.places, arrivals)
	}
	var facts []*term.Term
	for i, at := range c.places {
		at.condition = b.Eq(c.state, b.Const(uint64(i+1), width))
		facts = append(facts, b.Implies(at.condition, p.factsAt(c, at, arrivals[i])))
	}
	c.facts = b.And(b.Ule(c.state, b.Const(uint64(len(c.places)), width)), b.And(facts...))
	c.facts = b.And(c.facts, b.Ult(c.frontier, b.Const(p.reach, term.MaxWidth)))
	return c
}

// loosenChecks drops from each check's condition what all runs meet that do not reject.
func (p *planner) loosenChecks(arrivals []clocked.Arrival) {
	isCommon := func(conjunct *term.Term) bool {
		return !slices.ContainsFunc(arrivals, func(at clocked.Arrival) bool {
			return !slices.Contains(at.Condition.Conjuncts(), conjunct)
		})
	}
	for i, check := range p.current.checks {
		p.current.checks[i].condition = p.terms.And(slices.DeleteFunc(slices.Clone(check.condition.Conjuncts()), isCommon)...)
	}
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9]+`)

// name gives the ghost that stands for a term from here on.
func (p *planner) name(list *[]*value, hint, comment string, definition *term.Term) *term.Term {
	for _, earlier := range *list {
		if earlier.definition == definition {
			return earlier.ghost
		}
	}
	stem := fmt.Sprintf("s%d_%s", p.current.number, strings.Trim(notInName.ReplaceAllString(hint, "_"), "_"))
	name := stem
	isTaken := func(v *value) bool { return v.name == name }
	for n := 2; slices.ContainsFunc(slices.Concat(p.current.values, p.current.ghosts), isTaken); n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	ghost := clocked.Ghost.Symbol(p.terms, name, definition.Width)
	*list = append(*list, &value{name, comment, ghost, definition})
	return ghost
}

// carry takes a register across the cut, to the places where it is live.
func (p *planner) carry(reg ir.Reg, places []*place, arrivals []clocked.Arrival) {
	var holders []*place
	var joined, values, conditions []*term.Term
	for i, at := range places {
		if p.graph.isLive(at.node, reg) {
			holders = append(holders, at)
			joined = append(joined, arrivals[i].Registers[reg])
			for _, part := range p.parts[at.node] {
				values, conditions = append(values, part.Registers[reg]), append(conditions, part.Condition)
			}
		}
	}
	areConstant := !slices.ContainsFunc(joined, func(t *term.Term) bool { return !t.IsConst() })
	isKept := !areConstant && len(slices.Compact(slices.Clone(values))) == 1 && isWiring(values[0])
	var named *term.Term
	switch {
	case areConstant, isKept:
	case reg == p.graph.spec.Cursor:
		named = p.nameCursor(holders, values, conditions)
	default:
		chosen, hint := p.choose(values, conditions), p.graph.spec.Registers[reg].Name
		narrow := p.terms.Slice(chosen, 0, term.BitsFor(chosen.Max()))
		named = p.terms.ZeroExtend(p.name(&p.current.values, hint, "", narrow), chosen.Width)
	}
	for i, at := range holders {
		at.registers[reg] = joined[i]
		if named != nil {
			at.registers[reg] = named
		}
	}
}

// isWiring reports whether a term only arranges bits of earlier values.
func isWiring(t *term.Term) bool {
	isPlain := t.IsConst() || t.Op == term.OpInput || t.Op == term.OpSlice || t.Op == term.OpConcat
	return isPlain && !slices.ContainsFunc(t.Args, func(arg *term.Term) bool { return !isWiring(arg) })
}

// choose gives the value whose condition holds. The most frequent serves when none does.
func (p *planner) choose(values, conditions []*term.Term) *term.Term {
	var distinct []*term.Term
	when := map[*term.Term][]*term.Term{}
	for i, value := range values {
		if when[value] == nil {
			distinct = append(distinct, value)
		}
		when[value] = append(when[value], conditions[i])
	}
	slices.SortStableFunc(distinct, func(x, y *term.Term) int { return len(when[y]) - len(when[x]) })
	chosen := distinct[0]
	for _, value := range distinct[1:] {
		chosen = p.terms.Ite(p.terms.Or(when[value]...), value, chosen)
	}
	return chosen
}

// nameCursor stores only how many steps the cursor lies beyond its least value. After an optional VLAN tag that is
// one bit, so the next stage picks each byte from two lanes, and not from all.
func (p *planner) nameCursor(holders []*place, values, conditions []*term.Term) *term.Term {
	b := p.terms
	all, low := holders[0].cursor, p.residueOf(values[0])
	for _, at := range holders {
		all = all.or(at.cursor)
	}
	for _, value := range values {
		low = low.or(p.residueOf(value))
	}
	shift := min(low.known, term.BitsFor(all.most))
	step := uint64(1) << shift
	least := all.least + (low.value-all.least)%step
	width := term.BitsFor(less(all.most, least) >> shift)
	// The subtraction goes into the arms of a choice, where it mostly joins a constant.
	made := map[*term.Term]*term.Term{}
	var countOf func(cursor *term.Term) *term.Term
	countOf = func(cursor *term.Term) *term.Term {
		switch choice := b.Slice(cursor, 0, term.BitsFor(cursor.Max())); {
		case made[cursor] != nil:
		case choice.Op == term.OpIte:
			made[cursor] = b.Ite(choice.Args[0], countOf(choice.Args[1]), countOf(choice.Args[2]))
		default:
			made[cursor] = b.Slice(b.AddConst(b.ZeroExtend(cursor, term.MaxWidth), -int64(least)), shift, width)
		}
		return made[cursor]
	}
	counts := make([]*term.Term, len(values))
	for i, value := range values {
		counts[i] = countOf(value)
	}
	comment := fmt.Sprintf("the cursor is %d + %d * this", least, step)
	count := p.name(&p.current.values, "cursor", comment, p.choose(counts, conditions))
	return b.Sum(term.MaxWidth, least, []*term.Term{count}, []uint64{step})
}

// factsAt gives what later stages may take for granted of the runs at a place.
func (p *planner) factsAt(c *cut, at *place, arrived clocked.Arrival) *term.Term {
	b := p.terms
	facts := []*term.Term{b.Ult(c.frontier, b.Length())}
	if cursor := at.registers[p.graph.spec.Cursor]; cursor != nil {
		facts = append(facts, at.cursor.holds(b, cursor), b.Ult(c.frontier, b.AddConst(cursor, int64(at.ahead))))
		if at.covered > 0 {
			facts = append(facts, b.Has(b.AddConst(cursor, int64(at.covered))))
		}
	}
	// bound notes the span of a value, which had another term before the cut.
	bound := func(value, before *term.Term) {
		if value != nil && !value.IsConst() && p.graph.nodes[at.node].Exit == nil {
			bounds := p.spanOf(before, arrived.Condition)
			at.counts, facts = append(at.counts, bounds), append(facts, bounds.holds(b, value))
		}
	}
	for _, reg := range p.counters {
		bound(at.registers[reg], arrived.Registers[reg])
	}
	marked := func(registers []*term.Term) *term.Term {
		sum := b.Const(0, term.MaxWidth)
		for _, reg := range p.marks {
			if at.registers[reg] != nil {
				sum = b.Add(sum, b.ZeroExtend(registers[reg], term.MaxWidth))
			}
		}
		return sum
	}
	bound(marked(at.registers), marked(arrived.Registers))
	flags := slices.DeleteFunc(slices.Clone(p.graph.flags), func(reg ir.Reg) bool {
		return at.registers[reg] == nil || at.registers[reg].IsConst()
	})
	flags = flags[:min(len(flags), maxFlags)]
	for combination := 0; combination < 1<<len(flags) && len(flags) > 0; combination++ {
		has := func(registers []*term.Term) *term.Term {
			var bits []*term.Term
			for i, reg := range flags {
				bits = append(bits, b.Eq(registers[reg], b.Bool(combination>>i&1 == 1)))
			}
			return b.And(bits...)
		}
		if !p.isPossible(arrived.Condition, has(arrived.Registers)) {
			facts = append(facts, b.Not(has(at.registers)))
		}
	}
	return b.And(facts...)
}
