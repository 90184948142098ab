// Package codegen chooses the instructions for an optimised parser: how packet bits are loaded and
// compared, where lengths are checked, and how the record is written.
package codegen

import (
	"maps"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/compile/internal/flow"
	"github.com/parsegate/parsegate/ebpf/compile/internal/machine"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// Options turn off what makes code harder to prove, and say how it reads the frame.
type Options struct {
	// KeepChecks tests the length wherever the spec does, and for no more.
	KeepChecks bool
	// KeepMasks cuts each sum to its width, even if the path shows that it fits.
	KeepMasks bool
	// Offload keeps to the arithmetic of a NIC: see offload.go.
	Offload bool
	Reader  machine.Reader
}

type generator struct {
	Options
	p     *flow.Program
	terms *term.Builder
	// plain knows nothing of any path.
	plain   *flow.Facts
	demands *flow.Demands
	// sets remembers the answers of byteSet.
	sets map[*term.Term]byteSet
	// small has values that are at most maxSmall, whether or not the verifier knows it.
	small map[machine.Value]bool
	// eval gives every symbol the value trial.
	eval  term.Evaluator
	trial uint64
	// owners gives the cell that each byte of the record belongs to, or padding.
	owners []int

	regions []machine.Region
	// arrivals are the jumps to each region that wait for it to settle what it expects of them.
	arrivals [][]*path
	// highest has the verifier's bound on each parameter of a region, over the jumps to it so far.
	highest map[regionValue]uint64
	// lists has the list of each live set.
	lists []machine.Value
	// last is the highest value so far.
	last machine.Value
}

type regionValue struct {
	region *flow.Region
	value  machine.Value
}

// Generate gives the instructions for p, whose record has the given size.
func Generate(p *flow.Program, recordSize int, options Options) *machine.Program {
	g := &generator{
		Options:  options,
		p:        p,
		terms:    p.Terms,
		plain:    flow.NewFacts(p.Terms),
		demands:  p.NewDemands(),
		small:    map[machine.Value]bool{},
		sets:     map[*term.Term]byteSet{},
		highest:  map[regionValue]uint64{},
		owners:   owners(p, recordSize),
		regions:  make([]machine.Region, len(p.Regions)),
		arrivals: make([][]*path, len(p.Regions)),
		last:     machine.FirstValue + machine.Value(len(p.Registers)),
	}
	g.eval.Symbol = func(*term.Term, []uint64) uint64 { return g.trial }
	program := &machine.Program{Pos: p.Regions[0].Body.Pos, HasRecord: recordSize > 0, Reader: options.Reader}
	for i, r := range p.Regions {
		region := &g.regions[i]
		region.Body = &machine.Block{Weight: r.Body.Weight}
		if r.Loop != nil {
			region.Loop, region.Long, region.Driven = r.Loop.Regions[0].Index, r.Loop.IsLong(), r.Loop.Driven
		}
		start := g.enter(r, region.Body)
		if i == 0 {
			start.findLists()
		}
		start.markEntry()
		start.tree(r.Body)
		program.Regions = append(program.Regions, region)
	}
	program.LastValue, program.Fixed = g.last, g.lists
	return program
}

// param is the value that holds a register on entry to a region.
func param(register *term.Term) machine.Value {
	return machine.FirstValue + machine.Value(register.Value)
}

// path is the state of generation at one point of a region's tree.
type path struct {
	*generator
	region *flow.Region
	// source is the block at hand, and out receives its instructions.
	source *flow.Block
	out    *machine.Block
	pos    diag.Pos
	facts  *flow.Facts

	// values, results and loads hold what this path has computed already.
	values  map[*term.Term]machine.Operand
	results map[machine.Operation]machine.Value
	loads   map[loadKey]machine.Value
	// seen has the bounds that the kernel's verifier is sure to have on values.
	seen  map[machine.Value]flow.Range
	bases []base
	// debts are lengths that the spec has demanded and the code has not yet checked.
	debts []flow.Linear
}

// arm starts one side of a branch.
func (p *path) arm(guard *term.Term, weight float64) *path {
	arm := *p
	arm.out = &machine.Block{Weight: weight}
	arm.facts = p.facts.With(guard)
	arm.values = maps.Clone(p.values)
	arm.results = maps.Clone(p.results)
	arm.loads = maps.Clone(p.loads)
	arm.seen = maps.Clone(p.seen)
	arm.bases = slices.Clone(p.bases)
	arm.debts = slices.Clone(p.debts)
	return &arm
}

func (p *path) tree(b *flow.Block) {
	p.source = b
	// What a blend requires often lies at an offset of its own, after which the pointer for the stores is gone.
	last := slices.IndexFunc(b.Requires, p.isBlended)
	if last < 0 || b.Exit != flow.Accept {
		last = len(b.Requires)
	}
	p.requires(b.Requires[:last])
	if b.Exit == flow.Fork && len(b.Stores) > 0 && !b.Cases[0].Guard.Contains(term.OpLength) {
		// This only loads the fork's operands, so that they come before the stores.
		p.condition(b.Cases[0].Guard)
	}
	p.stores(p.recordStores(b))
	p.requires(b.Requires[last:])
	if b.Pos.Line > 0 {
		p.pos = b.Pos
	}
	p.out.Pos = p.pos
	switch b.Exit {
	case flow.Reject:
		p.out.Exit = machine.Reject
	case flow.Accept:
		p.payDebts()
		p.handOver(b)
		p.out.Exit = machine.Accept
	case flow.Jump:
		p.jump()
	case flow.Fork:
		p.fork(b.Cases)
	default:
		p.payDebts()
		p.out.Exit = machine.Accept
		p.out.Reason = 1 + int32(b.Exit-flow.Report)
	}
}

// isBlended reports whether a requirement holds for only one of two cases that were blended.
func (g *generator) isBlended(require flow.Require) bool {
	return slices.ContainsFunc(g.terms.Not(require.Cond).Conjuncts(), g.isUnsteady)
}

func (g *generator) isUnsteady(cond *term.Term) bool { return g.p.Unsteady[cond] }

// maxCasesLookedAt keeps the time for a long list of cases in proportion to it.
const maxCasesLookedAt = 16

// fork tests the cases one after another.
func (p *path) fork(cases []flow.Case) {
	first, rest := cases[0], cases[1:]
	p.pos = first.Pos
	if len(cases) <= maxCasesLookedAt {
		// The cases that are left may all demand more than the whole fork did.
		p.source = &flow.Block{Exit: flow.Fork, Cases: cases}
	}
	switch {
	case len(rest) == 0:
		p.tree(first.Body)
	case len(rest) == 1 && rest[0].Body.Exit == flow.Reject:
		p.requires([]flow.Require{{Cond: first.Guard, Pos: first.Pos}})
		p.tree(first.Body)
	case first.Body.Exit == flow.Reject:
		p.requires([]flow.Require{{Cond: p.terms.Not(first.Guard), Pos: first.Pos}})
		p.fork(rest)
	default:
		var restWeight float64
		for _, c := range rest {
			restWeight += c.Body.Weight
		}
		then, otherwise := p.branch(first.Guard, first.Body.Weight, restWeight)
		if loop := p.region.Loop; loop != nil {
			then.out.Stride = loop.Stride(first.Body)
			otherwise.out.Stride = loop.Stride(&flow.Block{Cases: rest})
		}
		then.tree(first.Body)
		otherwise.fork(rest)
	}
}

// branch ends the current block with a test of guard.
func (p *path) branch(guard *term.Term, thenWeight, otherWeight float64) (then, otherwise *path) {
	var spare base
	cond, at, count := p.lengthTest(guard)
	if at == noBase {
		cond = p.condition(guard)
		if thenWeight > otherWeight {
			cond = p.expected(cond)
		} else if thenWeight < otherWeight {
			cond = p.expected(cond.Not()).Not()
		}
	} else {
		spare = p.spare(p.bases[at], cond.A)
	}
	then, otherwise = p.arm(guard, thenWeight), p.arm(p.terms.Not(guard), otherWeight)
	then.learn(cond)
	otherwise.learn(cond.Not())
	if at != noBase {
		then.bases[at].have = max(then.bases[at].have, count)
		otherwise.bases[at] = spare
		// The pointer that failed the test is of no more use, so it must not be found again.
		isCompared := func(_ machine.Operation, result machine.Value) bool { return result == cond.A }
		maps.DeleteFunc(otherwise.results, isCompared)
	}
	p.out.Exit, p.out.Cond = machine.Branch, cond
	p.out.Then, p.out.Else = then.out, otherwise.out
	p.out.Pos = p.pos
	return then, otherwise
}

// requires checks what a block demands, leaving lengths for later.
func (p *path) requires(requires []flow.Require) {
	var conjuncts []flow.Require
	for _, require := range requires {
		for _, cond := range require.Cond.Conjuncts() {
			conjuncts = append(conjuncts, flow.Require{Cond: cond, Pos: require.Pos})
		}
	}
	for _, group := range p.group(conjuncts) {
		p.pos = group.pos
		if count := flow.Needed(p.terms, group.cond); count != nil {
			p.owe(p.offset(count))
			continue
		}
		p.require(p.expected(p.test(group)), group.cond.Contains(term.OpLength))
		p.facts.Assume(group.cond)
	}
}

// guard is require for a condition on how far the packet reaches, or on how far the code can follow it.
func (p *path) guard(cond machine.Cond) { p.require(cond, true) }

// require rejects the packet unless cond holds.
func (p *path) require(cond machine.Cond, short bool) {
	operation := machine.Operation{Op: machine.OpGuard}
	p.out.Insts = append(p.out.Insts, machine.Inst{Operation: operation, Cond: cond, Short: short, Pos: p.pos})
	p.learn(cond)
}

// learn narrows what the verifier has seen, as it does when cond holds.
func (p *path) learn(cond machine.Cond) {
	if !cond.Negated {
		for _, part := range cond.Parts {
			p.learn(part)
		}
	}
	if len(cond.Parts) > 0 || cond.Narrow || cond.B.Value != machine.Immediate || cond.B.Imm < 0 {
		return
	}
	limit, r := uint64(cond.B.Imm), anything
	switch {
	case cond.Jump == asm.JEq && !cond.Negated:
		r = flow.Range{Lo: limit, Hi: limit}
	case cond.Jump == asm.JLE && !cond.Negated:
		r.Hi = limit
	case cond.Jump == asm.JLE:
		r.Lo = limit + 1
	}
	p.seen[cond.A] = p.bounds(operand(cond.A)).Meet(r)
}
