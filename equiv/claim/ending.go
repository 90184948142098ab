package claim

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Exits holds how each side ended, or nil for one that is still running.
type Exits [2]*ir.Exit

// Exits gives the exits at a pair of nodes.
func (c *Claim) Exits(at [2]ir.NodeID) Exits {
	return Exits{c.Nodes[Left][at[Left]].Exit, c.Nodes[Right][at[Right]].Exit}
}

// StartOver reports whether a side has ended in such a way that the other need only end too.
func (e Exits) StartOver() bool {
	return slices.ContainsFunc(e[:], func(exit *ir.Exit) bool { return exit != nil && exit.Reason == lift.StartsOver })
}

func (e Exits) hasResult(side Side) bool {
	return e[side] != nil && e[side].Verdict >= ir.Reject
}

// Assumption gives Assume for these exits. A side that has no result yet, or never will, could
// end with anything, so its verdict and registers become arbitrary values.
func (c *Claim) Assumption(exits Exits) *term.Term {
	if c.Assume.IsConst() {
		return c.Assume
	}
	return c.settle(c.Assume, exits)
}

func (c *Claim) settle(t *term.Term, exits Exits) *term.Term {
	rewriter := term.Rewriter{Terms: c.Terms, Symbol: func(symbol *term.Term) *term.Term {
		if symbol.Op != term.OpReg {
			return symbol
		}
		number := int(symbol.Value)
		side, isVerdict := c.Owner(ir.Reg(number)), number >= len(c.Registers)
		if isVerdict {
			side = Side(number - len(c.Registers))
		}
		switch {
		case !exits.hasResult(side):
			return c.Terms.Havoc(c.sites+number, 0, symbol.Width)
		case isVerdict:
			return c.Terms.Bool(exits[side].Verdict == ir.Accept)
		default:
			return symbol
		}
	}}
	return rewriter.Rewrite(t)
}

// Goals gives what must hold, over the registers, once both sides have ended. The caller must
// not change the result.
func (c *Claim) Goals(exits Exits) []Goal {
	left, right := exits[Left], exits[Right]
	broken := func(kind Kind) []Goal { return []Goal{{Kind: kind, Holds: c.Terms.Bool(false)}} }
	switch {
	case min(left.Verdict, right.Verdict) == ir.Unmodelled:
		return broken(Unmodelled)
	case min(left.Verdict, right.Verdict) == ir.Fault:
		return broken(Fault)
	case exits.StartOver():
		return nil // another run stands for the rest of this one
	case c.variant != nil:
		return c.variant.goals(c.Terms, left, right)
	case left.Verdict != right.Verdict:
		return broken(Verdict)
	case c.CompareReasons && left.Reason != right.Reason:
		return broken(Reason)
	case left.Reason == lift.TCShot && len(c.onShot) > 0:
		goals := c.withEffects(c.OnAccept, ir.Dropped)
		if left.Verdict == ir.Reject {
			goals = c.rejectGoals(ir.Dropped)
		}
		return slices.Concat(goals, c.onShot)
	case left.Verdict == ir.Reject:
		return c.rejectGoals(max(left.Fate, right.Fate))
	case !c.CompareLength:
		return c.withEffects(c.OnAccept, max(left.Fate, right.Fate))
	case left.Phase != right.Phase:
		return broken(Length)
	}
	cursor := func(side Side) *term.Term { return c.Terms.Reg(int(c.Cursor(side)), term.MaxWidth) }
	sameLength := Goal{Kind: Length, Holds: c.Terms.Eq(cursor(Left), cursor(Right))}
	return c.withEffects(append([]Goal{sameLength}, c.OnAccept...), max(left.Fate, right.Fate))
}

func (c *Claim) rejectGoals(fate ir.Fate) []Goal {
	if fate < c.rejectSeenFrom {
		return c.withEffects(nil, fate)
	}
	return c.withEffects(c.onReject, fate)
}

// withEffects adds the goals about effects that can be seen when a packet has this fate.
func (c *Claim) withEffects(goals []Goal, fate ir.Fate) []Goal {
	goals = slices.Clip(goals)
	for _, goal := range c.Effects {
		if fate >= goal.Subject.Kind.SeenFrom() {
			goals = append(goals, goal)
		}
	}
	return goals
}
