package flow

import (
	"cmp"
	"slices"

	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

const (
	// constantTurns is the guess for a loop that the verifier runs with a constant counter: the
	// range of a byte.
	constantTurns = 256
	// maxCount is the highest value of a counter worth trying. The verifier could not walk more turns.
	maxCount = 1<<16 - 1
	// maxLoopWalk is the estimate at which the verifier's million instructions run out. It walks
	// about half as much again as estimated.
	maxLoopWalk = 650_000
	// maxSetAside is BPF_COMPLEXITY_LIMIT_JMP_SEQ: the branches that the verifier can have left for later.
	maxSetAside = 8192
)

// Loop is a set of regions that all lead to each other.
type Loop struct {
	Regions []*Region
	// Counter is the register whose range shrinks on every turn, which shows the verifier that the
	// loop ends. If it is the cursor, that is held as a number and not as a pointer. It is nil if
	// the loop only counts from a constant, which the verifier follows unaided.
	Counter *term.Term
	Falls   bool
	// Turns bounds the turns.
	Turns int64
	// Driven says that bpf_loop turns it. The verifier then walks one turn, and needs no counter.
	Driven bool

	// span is how far the counter can move, and steps the least that each jump within the loop moves it.
	span  int64
	steps map[*Block]int64
}

// IsLong reports whether the loop turns often enough to strain the verifier.
func (l *Loop) IsLong() bool { return l.Turns > constantTurns }

// BoundLoops finds the counter of each loop.
func (p *Program) BoundLoops() error {
	for _, r := range p.Regions {
		loop := r.Loop
		if loop == nil || loop.Turns > 0 {
			continue
		}
		p.findCounter(loop, r.Params)
		switch {
		case p.Indirect && (loop.Turns == 0 || loop.IsLong()):
			*loop = Loop{Regions: loop.Regions, Turns: 1, Driven: true}
		case loop.Turns == 0:
			return diag.Limitf(r.Body.Pos, "the kernel needs a bound on the loop through %s, "+
				"but no counter or offset moves the same way on every turn", source.StateName(r.Label))
		case loop.Turns*loop.size() > maxLoopWalk || loop.setAside() > maxSetAside:
			return diag.Limitf(r.Body.Pos,
				"the loop through %s can turn %d times, more than the verifier of Linux 6.1 can follow; "+
					"lower %s, or bound the loop with a header stack or a counter",
				source.StateName(r.Label), loop.Turns, option.BuildMaxFrame)
		}
	}
	return nil
}

// findCounter bounds a loop by the register among params that allows the fewest turns. If none
// bounds it, its Turns stay zero.
func (p *Program) findCounter(loop *Loop, params []int) {
	edges := p.edgesInto(loop)
	for _, param := range params {
		for _, falls := range []bool{true, false} {
			counted, idles := p.count(loop, edges, p.Registers[param], falls)
			bounds := counted.Turns > 0 && !idles
			if bounds && (loop.Turns == 0 || counted.Turns < loop.Turns) {
				*loop = counted
			}
		}
	}
	staysConstant := func(param int) bool { return p.staysConstant(loop, edges, param) }
	if loop.Turns == 0 && slices.ContainsFunc(params, staysConstant) {
		// The constant bounds the turns that consume nothing, and the cursor the others.
		*loop, _ = p.count(loop, edges, p.Cursor, false)
		loop.Turns = max(loop.Turns, constantTurns)
	}
}

// edge is a jump with what is known on the way to it.
type edge struct {
	from  *Region
	jump  *Block
	facts *Facts
}

// edgesInto gives the jumps to a loop's regions, from within it and from outside.
func (p *Program) edgesInto(loop *Loop) []edge {
	var edges []edge
	var visit func(*Region, *Block, *Facts)
	visit = func(r *Region, b *Block, facts *Facts) {
		for _, require := range b.Requires {
			facts.Assume(require.Cond)
		}
		for _, c := range b.Cases {
			visit(r, c.Body, facts.With(c.Guard))
			facts.Assume(p.Terms.Not(c.Guard))
		}
		if b.Exit == Jump && b.Target.Loop == loop {
			edges = append(edges, edge{r, b, facts})
		}
	}
	for _, r := range p.Regions {
		if slices.ContainsFunc(r.Body.jumps(), func(jump *Block) bool { return jump.Target.Loop == loop }) {
			visit(r, r.Body, NewFacts(p.Terms))
		}
	}
	return edges
}

// count gives a loop as one register would bound it, or with no turns if it does not. idles reports
// whether there are further turns that leave the register as it is.
func (p *Program) count(loop *Loop, edges []edge, counter *term.Term, falls bool) (counted Loop, idles bool) {
	unbounded := Loop{Regions: loop.Regions}
	counted = Loop{Regions: loop.Regions, Counter: counter, Falls: falls, steps: map[*Block]int64{}}
	// top is the counter's highest value. One that falls has it on entry, and one that rises after a step.
	var top uint64
	for _, e := range edges {
		if !p.Reads(e.jump.Target, counter) {
			return unbounded, false
		}
		next, inside := p.Arg(e.jump, int(counter.Value)), e.from.Loop == loop
		if falls && !inside || !falls && inside && next != counter {
			top = max(top, e.facts.Range(next).Hi)
		}
		if !inside {
			continue
		}
		form := e.facts.Flatten(next)
		step, hi, ok := e.facts.Span(form.Plus(counter, -1))
		if falls {
			step = -hi
		}
		if !ok || step < 0 || form.Coef(counter) != 1 {
			return unbounded, false
		}
		counted.steps[e.jump] = step
	}
	if counter == p.Cursor {
		top = uint64(p.MaxFrame)
	}
	if top > maxCount && counter != p.Cursor {
		return unbounded, false
	}
	least, idles := counted.shortestTurn(edges)
	counted.span = int64(top)
	counted.Turns = counted.span/least + 1
	return counted, idles
}

// shortestTurn gives the least that a turn moves the counter, leaving out the turns that idle.
// It finds the shortest paths from each head back to itself, as Bellman and Ford do.
func (l *Loop) shortestTurn(edges []edge) (least int64, idles bool) {
	least = maxAddend
	for _, head := range l.Regions {
		distance := map[*Region]int64{head: 0}
		for again := head.Head; again; {
			again = false
			for _, e := range edges {
				from, reached := distance[e.from]
				to, known := distance[e.jump.Target]
				through := from + l.steps[e.jump]
				switch {
				case !reached:
				case e.jump.Target == head && through == 0:
					idles = true
				case e.jump.Target == head:
					least = min(least, through)
				case !known || through < to:
					distance[e.jump.Target] = through
					again = true
				}
			}
		}
	}
	return least, idles
}

// size estimates the instructions that the verifier walks for each value of the counter.
func (l *Loop) size() int64 {
	var size int64
	for _, r := range l.Regions {
		size += int64(r.Body.size())
		for _, jump := range r.Body.jumps() {
			if _, stays := l.steps[jump]; !stays {
				size += arrivalCost
			}
		}
	}
	return size
}

// Stride ranks the arms of a fork in the loop: the verifier sets aside one arm of each test while it
// follows the other to the loop's end, so it should follow the arm that gets there soonest. It is
// negative for an arm that leaves the loop.
func (l *Loop) Stride(arm *Block) int64 {
	stride := int64(-1)
	for _, jump := range arm.jumps() {
		if step, stays := l.steps[jump]; stays {
			stride = max(stride, step)
		}
	}
	return stride
}

// setAside counts the branches that the verifier leaves for later on its first way to the loop's end.
func (l *Loop) setAside() int64 {
	type progress struct{ moved, branches int64 }
	var now progress
	passed := map[*Region]progress{}
	for r := l.Regions[0]; l.Counter != nil; {
		before, again := passed[r]
		if again && now.moved == before.moved {
			break
		}
		if again {
			// The way has closed a cycle, which it repeats until the counter has run through its span.
			return l.span * (now.branches - before.branches) / (now.moved - before.moved)
		}
		passed[r] = now
		jump, branches := l.firstWay(r.Body)
		now.branches += branches
		now.moved += l.steps[jump]
		r = jump.Target
	}
	return 0
}

// firstWay gives the jump that the verifier comes to first from b, and the arms within the loop that
// it sets aside on the way.
func (l *Loop) firstWay(b *Block) (jump *Block, branches int64) {
	leaves := func(c Case) bool { return l.Stride(c.Body) < 0 }
	byStride := func(x, y Case) int { return cmp.Compare(l.Stride(x.Body), l.Stride(y.Body)) }
	for b.Exit == Fork {
		staying := slices.DeleteFunc(slices.Clone(b.Cases), leaves)
		first := slices.MaxFunc(staying, byStride)
		// Each case up to that one is a test, except that the last case needs none.
		branches += int64(min(slices.Index(staying, first)+1, len(staying)-1))
		b = first.Body
	}
	return b, branches
}

// staysConstant reports whether a register enters a loop as a constant, changes in it, and is
// computed there from itself alone.
func (p *Program) staysConstant(loop *Loop, edges []edge, register int) bool {
	changes := false
	for _, e := range edges {
		next := p.Arg(e.jump, register)
		inside := e.from.Loop == loop
		if next.IsConst() {
			continue
		}
		fromItself := !next.Contains(term.OpByte) && slices.Equal(p.registersIn(next), []int{register})
		if !inside || !fromItself {
			return false
		}
		changes = changes || next != p.Registers[register]
	}
	return changes
}
