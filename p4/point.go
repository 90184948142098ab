package p4

import (
	"slices"

	"github.com/parsegate/parsegate/p4/types"
)

// point is the moment before a statement, or before a state's transition if stmt is nil.
type point struct {
	state *types.State
	stmt  types.Stmt
	// next follows the statement; then and otherwise are where the branches of an If begin.
	next, then, otherwise *point
	before                []*point
}

// linkPoints builds the control-flow graph of the program.
func (l *lowering) linkPoints() {
	var transitions []*point
	for _, state := range l.program.States {
		transition := &point{state: state}
		l.points = append(l.points, transition)
		transitions = append(transitions, transition)
		l.entries = append(l.entries, l.linkBlock(state.Body, transition))
	}
	for _, p := range l.points {
		// The states that catch rejects all lead on alike, so one stands for all.
		if next := p.state.Caught[""]; next != nil {
			l.entries[next.Index].before = append(l.entries[next.Index].before, p)
		}
	}
	for _, transition := range transitions {
		for _, c := range transition.state.Cases {
			if c.Next.Index >= 0 {
				entry := l.entries[c.Next.Index]
				entry.before = append(entry.before, transition)
			}
		}
	}
}

func (l *lowering) linkBlock(block []types.Stmt, next *point) *point {
	for _, stmt := range slices.Backward(block) {
		p := &point{state: next.state, stmt: stmt, next: next}
		if branch, ok := stmt.(*types.If); ok {
			p.then, p.otherwise = l.linkBlock(branch.Then, next), l.linkBlock(branch.Else, next)
			p.then.before = append(p.then.before, p)
			p.otherwise.before = append(p.otherwise.before, p)
		} else {
			next.before = append(next.before, p)
		}
		l.points = append(l.points, p)
		next = p
	}
	return next
}

// findLiveStacks finds, for each stack, the points from which its next index may be read before
// it is overwritten. The code from a point on is copied for each value of those indices only.
func (l *lowering) findLiveStacks() {
	type use struct {
		stack *place
		at    *point
	}
	var work []use
	overwrites := map[use]bool{}
	for _, p := range l.points {
		for _, stack := range l.stacksRead(p) {
			work = append(work, use{stack, p})
		}
		for _, stack := range l.stacksOverwritten(p) {
			overwrites[use{stack, p}] = true
		}
	}
	for len(work) > 0 && l.budget.spend(1) {
		u := work[len(work)-1]
		work = work[:len(work)-1]
		if u.stack.liveAt[u.at] {
			continue
		}
		u.stack.liveAt[u.at] = true
		for _, p := range u.at.before {
			if earlier := (use{u.stack, p}); !overwrites[earlier] {
				work = append(work, earlier)
			}
		}
	}
}

// stacksRead gives the stacks whose next index the step at p may read.
func (l *lowering) stacksRead(p *point) (stacks []*place) {
	if stmt, ok := p.stmt.(*types.Copy); ok {
		stacks = l.stacksWithin(stmt.Src)
	}
	for work := p.expressions(); len(work) > 0 && l.budget.spend(1); {
		expr := work[len(work)-1]
		work = append(work[:len(work)-1], operands(expr)...)
		if index, ok := expr.(*types.NextIndex); ok {
			stacks = append(stacks, l.candidates(index.Stack)...)
		}
	}
	return stacks
}

// stacksOverwritten gives the stacks whose next index the step at p surely replaces.
func (l *lowering) stacksOverwritten(p *point) []*place {
	var dst types.Ref
	switch stmt := p.stmt.(type) {
	case *types.Copy:
		dst = stmt.Dst
	case *types.Reset:
		dst = stmt.Dst
	}
	// With a run-time index, any one of the candidates may be left as it was.
	if dst == nil || len(l.candidates(dst)) != 1 {
		return nil
	}
	return l.stacksWithin(dst)
}

func (l *lowering) stacksWithin(ref types.Ref) (stacks []*place) {
	for _, outer := range l.candidates(ref) {
		outer.visit(func(p *place) {
			if l.budget.spend(1) && p.typ.Kind == types.Stack {
				stacks = append(stacks, p)
			}
		})
	}
	return stacks
}

// expressions gives the expressions and references of the step at p.
func (p *point) expressions() []types.Expr {
	switch stmt := p.stmt.(type) {
	case nil:
		exprs := slices.Clone(p.state.Keys)
		for _, c := range p.state.Cases {
			for _, match := range c.Matches {
				exprs = append(exprs, match.A, match.B)
			}
		}
		return exprs
	case *types.Assign:
		return []types.Expr{stmt.Dst, stmt.Src}
	case *types.Copy:
		return []types.Expr{stmt.Dst, stmt.Src}
	case *types.Reset:
		return []types.Expr{stmt.Dst}
	case *types.SetValid:
		return []types.Expr{stmt.Header}
	case *types.Extract:
		return []types.Expr{stmt.Header, stmt.Size}
	case *types.Lookahead:
		return []types.Expr{stmt.Dst}
	case *types.Advance:
		return []types.Expr{stmt.Bits}
	case *types.Verify:
		return []types.Expr{stmt.Cond}
	case *types.If:
		return []types.Expr{stmt.Cond}
	default:
		return nil
	}
}

func operands(expr types.Expr) []types.Expr {
	switch expr := expr.(type) {
	case *types.FieldRef:
		return []types.Expr{expr.X}
	case *types.IndexRef:
		return []types.Expr{expr.X, expr.Index}
	case *types.SliceRef:
		return []types.Expr{expr.X}
	case *types.NextIndex:
		return []types.Expr{expr.Stack}
	case *types.Slice:
		return []types.Expr{expr.X}
	case *types.Cast:
		return []types.Expr{expr.X}
	case *types.Unary:
		return []types.Expr{expr.X}
	case *types.Binary:
		return []types.Expr{expr.X, expr.Y}
	case *types.Cond:
		return []types.Expr{expr.If, expr.Then, expr.Else}
	case *types.VarbitWords:
		return []types.Expr{expr.X}
	case *types.IsValid:
		return []types.Expr{expr.Header}
	default:
		return nil
	}
}
