package p4

import (
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/p4/types"
)

func (x *walker) statement(stmt types.Stmt) {
	switch stmt := stmt.(type) {
	case *types.Assign:
		if index, ok := stmt.Dst.(*types.NextIndex); ok {
			x.assignNextIndex(index.Stack, stmt.Src)
			return
		}
		x.withTarget(stmt.Dst, func(x *walker, dst *place) {
			x.write(dst, lowBit(stmt.Dst), x.defined(x.eval(stmt.Src)))
		})
	case *types.Copy:
		x.withTarget(stmt.Dst, func(x *walker, dst *place) {
			x.withPlace(stmt.Src, func(x *walker, src *place) {
				if dst.isLeaf() {
					x.write(dst, lowBit(stmt.Dst), x.part(x.carried(src), stmt.Src))
				} else {
					x.copy(dst, src)
				}
			})
		})
	case *types.Reset:
		x.withTarget(stmt.Dst, (*walker).reset)
	case *types.SetValid:
		x.withTarget(stmt.Header, func(x *walker, header *place) {
			if stmt.Valid {
				x.validate(header)
			} else {
				x.invalidate(header)
			}
		})
	case *types.Extract:
		x.withPlace(stmt.Header, func(x *walker, header *place) { x.extract(header, stmt.Size) })
	case *types.Lookahead:
		x.withPlace(stmt.Dst, (*walker).lookahead)
	case *types.Advance:
		x.advance(stmt.Bits)
	case *types.Verify:
		x.require(x.condition(stmt.Cond), stmt.Error)
	case *types.Unsupported:
		x.exit(x.b.Bool(true), stmt.Pos(), ir.Unmodelled, stmt.Message)
	default:
		panic(fmt.Sprintf("p4: statement %T", stmt))
	}
}

// branch gives the point to go on at if the condition is constant, and otherwise ends the node.
func (x *walker) branch(stmt *types.If) *point {
	condition := x.condition(stmt.Cond)
	switch {
	case condition.IsOnes():
		return x.at.then
	case condition.IsZero():
		return x.at.otherwise
	}
	x.goTo(condition, stmt.Pos(), x.at.then)
	x.jump(x.at.otherwise)
	return x.at.next
}

func (x *walker) transition(state *types.State) {
	if len(state.Cases) > wideSelect {
		x.cut() // only a node that assigns nothing can be split
	}
	keys := make([]term.Wide, len(state.Keys))
	for i, key := range state.Keys {
		keys[i] = x.eval(key)
	}
	for _, c := range state.Cases {
		matches := make([]*term.Term, len(c.Matches))
		for i, match := range c.Matches {
			matches[i] = x.matches(match, keys[match.Key:], state.Keys[match.Key].Type().Signed)
		}
		switch guard := x.b.And(matches...); c.Next {
		case types.Accept:
			x.exit(guard, c.Pos, ir.Accept, "")
		case types.Reject:
			x.exit(guard, c.Pos, ir.Reject, "")
		default:
			x.goTo(guard, c.Pos, x.entries[c.Next.Index])
		}
	}
	x.exit(x.b.Bool(true), state.TransitionPos, ir.Reject, "NoMatch")
}

// matches tests the first of keys, or for a value set as many as it has fields.
func (x *walker) matches(match types.Match, keys []term.Wide, signed bool) *term.Term {
	switch key := keys[0]; match.Kind {
	case types.MatchValue:
		return x.wide.Eq(key, x.eval(match.A))
	case types.MatchMask:
		value, mask := x.eval(match.A), x.eval(match.B)
		return x.wide.Eq(x.wide.And(key, mask), x.wide.And(value, mask))
	case types.MatchRange:
		return x.b.And(x.wide.Le(x.eval(match.A), key, signed), x.wide.Le(key, x.eval(match.B), signed))
	default:
		return x.isMember(match.Set, keys[:len(match.Set.Fields)])
	}
}

// assignNextIndex forks for a value that only a run can tell, since a next index lives in no register.
func (x *walker) assignNextIndex(ref types.Ref, src types.Expr) {
	x.withPlace(ref, func(x *walker, stack *place) {
		index := x.eval(src)[0]
		if index.IsConst() {
			x.setNextIndex(stack, int(index.Value))
			return
		}
		x.fork(x.equalsEach(index, len(stack.parts)+1), func(x *walker, index int) { x.setNextIndex(stack, index) })
	})
}

func (x *walker) setNextIndex(stack *place, index int) {
	x.nextIndex[stack] = index
	if index == 0 {
		delete(x.nextIndex, stack)
	}
}

// equalsEach gives the conditions that value is 0, 1 and so on, below count.
func (x *walker) equalsEach(value *term.Term, count int) []*term.Term {
	var conditions []*term.Term
	for i := uint64(0); i < uint64(count) && i <= value.Max(); i++ {
		conditions = append(conditions, x.b.Eq(value, x.b.Const(i, value.Width)))
	}
	x.budget.spend(len(conditions))
	return conditions
}

// resolve gives the places that a reference may name, each with the condition that it does.
func (x *walker) resolve(ref types.Ref) (places []*place, guards []*term.Term) {
	switch ref := ref.(type) {
	case *types.VarRef:
		return []*place{x.vars[ref.Var.Index]}, []*term.Term{x.b.Bool(true)}
	case *types.SliceRef:
		return x.resolve(ref.X)
	case *types.FieldRef:
		places, guards = x.resolve(ref.X)
		for i, outer := range places {
			places[i] = outer.parts[ref.Index]
		}
	case *types.IndexRef:
		stacks, outerGuards := x.resolve(ref.X)
		index := x.wide.ClampToLimb(x.eval(ref.Index))
		for i, stack := range stacks {
			if !index.IsConst() {
				for element, guard := range x.equalsEach(index, len(stack.parts)) {
					places = append(places, stack.parts[element])
					guards = append(guards, x.b.And(outerGuards[i], guard))
				}
			} else if index.Value < uint64(len(stack.parts)) {
				places = append(places, stack.parts[index.Value])
				guards = append(guards, outerGuards[i])
			}
		}
	}
	return places, guards
}

// withPlace runs the rest of the statement on the place that a reference names.
func (x *walker) withPlace(ref types.Ref, rest func(*walker, *place)) {
	places, guards := x.resolve(ref)
	x.fork(guards, func(x *walker, choice int) { rest(x, places[choice]) })
}

// withTarget is withPlace for a place that is about to be written.
func (x *walker) withTarget(ref types.Ref, rest func(*walker, *place)) {
	x.withPlace(ref, func(x *walker, dst *place) {
		if dst.root.hasOutputs {
			x.seal()
		}
		rest(x, dst)
	})
}

// read evaluates an expression that depends on the parser's state.
func (x *walker) read(expr types.Expr) term.Wide {
	width := expr.Type().Width
	among := func(ref types.Ref, read func(*place) term.Wide) term.Wide {
		// Where there is no such place, a check in front keeps control from getting here.
		value := x.wide.Zeros(width)
		places, guards := x.resolve(ref)
		for i, p := range places {
			if i == 0 {
				value = read(p)
			} else {
				value = x.wide.Ite(guards[i], read(p), value)
			}
		}
		return value
	}
	switch expr := expr.(type) {
	case *types.PacketLength:
		return term.Wide{x.b.Slice(x.b.Length(), 0, width)}
	case *types.VarbitWords:
		return among(expr.X, func(leaf *place) term.Wide { return x.readWords(leaf, expr.X) })
	case *types.IsValid:
		return among(expr.Header, func(header *place) term.Wide { return term.Wide{x.isValid(header)} })
	case *types.NextIndex:
		return among(expr.Stack, func(stack *place) term.Wide {
			return term.Wide{x.b.Const(uint64(x.nextIndex[stack]), width)}
		})
	case types.Ref:
		return among(expr, func(leaf *place) term.Wide { return x.readLeaf(leaf, expr) })
	default:
		panic(fmt.Sprintf("p4: expression %T", expr))
	}
}

// lowBit is the lowest bit of its leaf that a reference names.
func lowBit(ref types.Ref) int {
	if slice, ok := ref.(*types.SliceRef); ok {
		return slice.Lo
	}
	return 0
}
