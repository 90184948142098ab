package codegen

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// windowSize is the most bytes that one instruction can compare with a constant.
const windowSize = 4

// group is conjuncts that are tested at once.
type group struct {
	cond *term.Term
	pos  diag.Pos
	// window lists, in order of offset, the demands of a group that fixes bits in nearby packet bytes.
	window []bytePattern
}

// bytePattern demands that the bits under mask of one packet byte be value.
type bytePattern struct {
	from        *term.Term
	offset      int64
	mask, value uint64
	// group is the index of the group that the demand comes from.
	group int
}

// group joins the conjuncts on each byte, and then those that one load can test. Each group stands
// where its first conjunct did.
func (g *generator) group(conjuncts []flow.Require) []group {
	groups := g.groupBySymbol(conjuncts)
	for patterns := g.patternsOf(groups); len(patterns) > 0; {
		window := firstWindow(patterns)
		patterns = patterns[len(window):]
		if len(window) == 1 {
			continue
		}
		first := slices.MinFunc(window, func(x, y bytePattern) int { return x.group - y.group }).group
		joined := group{cond: g.terms.Bool(true), pos: groups[first].pos, window: window}
		for _, pattern := range window {
			joined.cond = g.terms.And(joined.cond, groups[pattern.group].cond)
			groups[pattern.group].cond = nil
		}
		groups[first] = joined
	}
	return slices.DeleteFunc(groups, func(g group) bool { return g.cond == nil })
}

func (g *generator) groupBySymbol(conjuncts []flow.Require) (groups []group) {
	bySymbol := map[*term.Term]int{}
	for _, conjunct := range conjuncts {
		symbol := g.byteSet(conjunct.Cond).symbol
		at, found := bySymbol[symbol]
		if found && symbol != nil {
			groups[at].cond = g.terms.And(groups[at].cond, conjunct.Cond)
			continue
		}
		bySymbol[symbol] = len(groups)
		groups = append(groups, group{cond: conjunct.Cond, pos: conjunct.Pos})
	}
	return groups
}

// patternsOf gives the groups that only fix bits of one packet byte, in the order of those bytes.
func (g *generator) patternsOf(groups []group) (patterns []bytePattern) {
	for i := range groups {
		set := g.byteSet(groups[i].cond)
		if set.symbol == nil || set.symbol.Op != term.OpByte {
			continue
		}
		if mask, value, ok := set.pattern(); ok {
			r, _ := g.packetBits(set.symbol)
			patterns = append(patterns, bytePattern{r.from, r.bit / 8, mask, value, i})
		}
	}
	slices.SortFunc(patterns, func(x, y bytePattern) int {
		return cmp.Or(term.Compare(x.from, y.from), cmp.Compare(x.offset, y.offset))
	})
	return patterns
}

// firstWindow gives the first pattern, and those after it that the same load reaches.
func firstWindow(patterns []bytePattern) []bytePattern {
	for i, pattern := range patterns {
		if pattern.from != patterns[0].from || pattern.offset >= patterns[0].offset+windowSize {
			return patterns[:i]
		}
	}
	return patterns
}

// condition computes the operands of a test of cond.
func (p *path) condition(cond *term.Term) machine.Cond {
	var steady, unsteady []flow.Require
	var others []*term.Term
	for _, conjunct := range cond.Conjuncts() {
		if p.isUnsteady(conjunct) {
			unsteady = append(unsteady, flow.Require{Cond: conjunct})
		} else {
			steady, others = append(steady, flow.Require{Cond: conjunct}), append(others, conjunct)
		}
	}
	var parts []machine.Cond
	for _, group := range p.group(append(steady, unsteady...)) {
		parts = append(parts, p.test(group))
	}
	// What comes after a rare condition is hardly ever tested.
	return p.all(parts, len(unsteady) > 0 && !flow.IsRare(p.terms.And(others...)))
}

// all gives the conjunction of tests. That is a jump for each, unless they must be one.
func (p *path) all(parts []machine.Cond, oneJump bool) machine.Cond {
	if len(parts) == 1 {
		return parts[0]
	}
	whole := machine.Cond{Parts: parts}
	distinct := slices.Compact(slices.Sorted(slices.Values(whole.Values())))
	switch {
	case isNoneOf(parts):
		return p.noneOf(parts)
	case oneJump, len(distinct) > machine.MaxCondValues:
		return p.isNegative(p.sign(whole))
	default:
		return whole
	}
}

// isNoneOf reports whether some tests ask that a value differ from each of a few constants. A jump for each
// would be mispredicted whenever packets vary among constants that all lead to the same place.
func isNoneOf(parts []machine.Cond) bool {
	// Each constant takes three instructions, so beyond this many a jump for each is cheaper.
	const maxConstants = 4
	isOther := func(part machine.Cond) bool {
		isEqual := part.Jump == asm.JEq || part.Jump == asm.JLE && part.B == constant(0)
		return !isEqual || !part.Negated || part.A != parts[0].A || !isConstant(part.B)
	}
	return len(parts) <= maxConstants && !slices.ContainsFunc(parts, isOther)
}

// noneOf makes such tests with one jump.
func (p *path) noneOf(parts []machine.Cond) machine.Cond {
	low, high := min(parts[0].B.Imm, parts[1].B.Imm), max(parts[0].B.Imm, parts[1].B.Imm)
	if len(parts) > 2 || low < 0 || high > math.MaxInt32 || bits.OnesCount64(uint64(high-low)) != 1 {
		return p.isNegative(p.sign(machine.Cond{Parts: parts, Negated: true})).Not()
	}
	// Neighbours such as 0x8847 and 0x8848 are a power of two apart, in either byte order.
	distance := p.arith(asm.Sub, operand(parts[0].A), machine.Operand{Imm: low})
	return machine.Cond{Jump: asm.JSet, A: p.register(distance), B: machine.Operand{Imm: ^(high - low)}}
}

// test computes the operands of a group's test.
func (p *path) test(g group) machine.Cond {
	if g.window != nil {
		return p.window(g.window)
	}
	t := g.cond
	if set := p.byteSet(t); set.symbol != nil {
		if cond, ok := p.member(set); ok {
			return cond
		}
	}
	if flow.IsTangled(t) && !p.goesBySign(t) {
		// As a value, each of its parts is computed once.
		return p.isNonzero(p.value(t))
	}
	switch t.Op {
	case term.OpNot:
		return p.condition(t.Args[0]).Not()
	case term.OpAnd:
		var parts []machine.Cond
		for _, conjunct := range t.Args {
			parts = append(parts, p.test(group{cond: conjunct}))
		}
		return p.all(parts, slices.ContainsFunc(t.Args, p.isUnsteady))
	case term.OpEq:
		return p.compare(asm.JEq, p.value(t.Args[0]), p.value(t.Args[1]), t.Args[0].Width)
	case term.OpUle:
		return p.compare(asm.JLE, p.value(t.Args[0]), p.value(t.Args[1]), t.Args[0].Width)
	case term.OpSle:
		width := t.Args[0].Width
		x := p.leftAlign(p.value(t.Args[0]), width)
		y := p.leftAlign(p.value(t.Args[1]), width)
		return p.compare(asm.JSLE, x, y, term.MaxWidth)
	default:
		if cond, isBit := p.bitTest(t); isBit {
			return cond
		}
		return p.isNonzero(p.value(t))
	}
}

func (p *path) isNonzero(x machine.Operand) machine.Cond {
	return p.compare(asm.JEq, x, constant(0), term.MaxWidth).Not()
}

// compare tests two numbers of the given width.
func (p *path) compare(jump asm.JumpOp, x, y machine.Operand, width int) machine.Cond {
	cond := machine.Cond{Jump: jump, A: p.register(x), B: y}
	switch {
	case jump == asm.JEq && y == constant(0):
		// Linux 6.1 learns that a counter is at least 1 from > 0, but not from != 0.
		cond.Jump = asm.JLE
	case isWide(y) && width <= 32 && uint64(y.Imm) <= math.MaxUint32:
		cond.Narrow = true
	case isWide(y):
		cond.B = operand(p.register(y))
	}
	return cond
}

// member tests a set with one jump, if it can. It tries the set and its complement, each as an
// interval and as a pattern. The operands of the offers that lose are dead, and are removed later.
func (p *path) member(set byteSet) (machine.Cond, bool) {
	x, width := p.value(set.symbol), set.symbol.Width
	var best machine.Cond
	bestCost := math.MaxInt
	for i, set := range []byteSet{set, set.complement()} {
		offer := func(cond machine.Cond, cost int) {
			if i == 1 {
				cond = cond.Not()
			}
			if cost < bestCost {
				best, bestCost = cond, cost
			}
		}
		lo, hi, ok := set.interval()
		switch {
		case !ok:
		case lo == hi:
			offer(p.compare(asm.JEq, x, constant(lo), width), 0)
		case lo == 0:
			offer(p.compare(asm.JLE, x, constant(hi), width), 0)
		case hi < set.symbol.Max():
			offer(p.compare(asm.JLE, p.arith(asm.Sub, x, constant(lo)), constant(hi-lo), term.MaxWidth), 2)
		}
		if mask, value, ok := set.pattern(); ok {
			offer(p.matches(x, mask, value, width), 1)
		}
	}
	if bestCost == math.MaxInt {
		return p.lookUpBit(x, set)
	}
	return best, true
}

// lookUpBit tests a set, or all but a set, that is mostly small numbers. Those are bits of a constant, so packets
// that vary among them are not mispredicted. Each of the others has a jump of its own.
func (p *path) lookUpBit(x machine.Operand, set byteSet) (machine.Cond, bool) {
	const maxLarge = 3
	isComplement := len(set.values()) > len(set.complement().values())
	if isComplement {
		set = set.complement()
	}
	values := set.values()
	count, _ := slices.BinarySearch(values, term.MaxWidth)
	if count < 2 || len(values)-count > maxLarge {
		return machine.Cond{}, false
	}
	highest := values[count-1]
	// The bits are set for the others, since a jump can only be taken on a set bit, and members are the likelier.
	others := constant(^set.members[0] & term.Mask(int(highest)+1))
	isSmall := machine.Cond{Parts: []machine.Cond{
		p.compare(asm.JLE, x, constant(highest), term.MaxWidth),
		p.compare(asm.JSet, p.arith(asm.RSh, others, x), constant(1), term.MaxWidth).Not(),
	}}
	isNone := machine.Cond{Parts: []machine.Cond{isSmall.Not()}, Negated: !isComplement}
	for _, large := range values[count:] {
		isNone.Parts = append(isNone.Parts, p.compare(asm.JEq, x, constant(large), term.MaxWidth).Not())
	}
	return isNone, true
}

// expected gives a test that takes no jump if cond holds. JSET has no opposite, so it would.
func (p *path) expected(cond machine.Cond) machine.Cond {
	if cond.Negated {
		return cond
	}
	if cond.Jump == asm.JSet {
		return p.isNonzero(p.arith(asm.And, operand(cond.A), cond.B))
	}
	cond.Parts = slices.Clone(cond.Parts)
	for i, part := range cond.Parts {
		cond.Parts[i] = p.expected(part)
	}
	return cond
}

// matches tests that the bits of x under mask are value.
func (p *path) matches(x machine.Operand, mask, value uint64, width int) machine.Cond {
	switch {
	case mask == term.Mask(width):
		return p.compare(asm.JEq, x, constant(value), width)
	case value == 0:
		return p.compare(asm.JSet, x, constant(mask), width).Not()
	case bits.OnesCount64(mask) == 1:
		return p.compare(asm.JSet, x, constant(mask), width)
	}
	return p.compare(asm.JEq, p.arith(asm.And, x, constant(mask)), constant(value), width)
}

// window compares packet bytes as they are loaded, against a constant whose bytes are swapped to suit.
func (p *path) window(patterns []bytePattern) machine.Cond {
	first := patterns[0]
	count := int(patterns[len(patterns)-1].offset-first.offset) + 1
	loaded, start, size := p.load(first.from, first.offset, count)
	var mask, value uint64
	for ; len(patterns) > 0 && patterns[0].offset < start+int64(size); patterns = patterns[1:] {
		shift := 8 * (patterns[0].offset - start)
		mask |= patterns[0].mask << shift
		value |= patterns[0].value << shift
	}
	cond := p.matches(loaded, mask, value, 8*size)
	if len(patterns) == 0 {
		return cond
	}
	return p.all([]machine.Cond{cond, p.window(patterns)}, false)
}
