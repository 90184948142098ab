package holes

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Fate is what becomes of a frame.
type Fate uint64

const (
	Dropped  Fate = iota
	Through       // it is passed, sent back or redirected
	HandedOn      // a tail call finds a program, which may do either
)

// FateOf takes an exit that accepts or rejects.
func FateOf(a *ir.Automaton, exit ir.Exit) Fate {
	switch {
	case exit.Verdict == ir.Accept:
		return Through
	case a.Traits.Acts && exit.Reason == lift.TailCall:
		return HandedOn
	default:
		return Dropped
	}
}

// ActionOf names a program's action, or a spec's verdict.
func ActionOf(a *ir.Automaton, exit ir.Exit) string {
	if a.Traits.Acts {
		return exit.Reason
	}
	return exit.Verdict.String()
}

// run is a program on one Frame. Each exit that accepted or rejected now accepts, and leaves its fate and
// its action in registers. So a claim needs no assumption, and covers every pair of frames in its domain.
type run struct {
	*ir.Automaton
	// viewer is nil if the run stands in for one that does not matter.
	*viewer
	fate, action *term.Term
	// fates are those of its exits.
	fates []Fate
}

// newRun only reads the program.
func newRun(program *ir.Automaton, p *Pair, side claim.Side, isOwn func(name string) bool) *run {
	f := p.Frames[side]
	r := emptyRun(program, f.b)
	r.viewer = &viewer{b: f.b, frame: f, isOwn: isOwn, isFilled: p.isFilled, upper: p.upper, facts: map[*term.Term]bool{}}
	for _, fact := range p.WellFormed().Conjuncts() {
		r.facts[fact], r.facts[f.b.Not(fact)] = true, false
	}
	if program.Traits.Acts {
		r.inputs = f.Context()
	}
	r.partsWrites = p.Kind == BrokenChecksum
	places := foldFrame(program, r.viewer)
	for _, p := range places {
		r.Nodes = append(r.Nodes, p.made)
	}
	actions := actionsOf(program)
	for _, p := range places {
		if exit := p.made.Exit; exit != nil && exit.Verdict >= ir.Reject {
			action := ActionOf(program, *exit)
			// Runs that have moved or written the frame differently end apart, so that its bytes have fixed places.
			reason := fmt.Sprint(action, " ", int64(p.head), " ", p.writes)
			r.end(p.id, FateOf(program, *exit), slices.Index(actions, action), reason)
		}
	}
	return r
}

func emptyRun(program *ir.Automaton, b *term.Builder) *run {
	const fateWidth, actionWidth = 2, 8
	own := []ir.Register{{Name: "$fate", Width: fateWidth}, {Name: "$action", Width: actionWidth}}
	return &run{
		fate: b.Reg(len(program.Registers), fateWidth), action: b.Reg(len(program.Registers)+1, actionWidth),
		Automaton: &ir.Automaton{
			Name: program.Name, Terms: b, Cursor: ir.NoCursor,
			Traits:    ir.Traits{Framed: true, Instructions: program.Traits.Instructions},
			Registers: slices.Concat(program.Registers, own),
			Havocs:    slices.Clone(program.Havocs), Rare: slices.Clone(program.Rare),
		},
	}
}

// fixedRun has one fate, whatever the frame.
func fixedRun(program *ir.Automaton, b *term.Builder, fate Fate) *run {
	r := emptyRun(program, b)
	r.Nodes = make([]ir.Node, 1)
	r.end(ir.Start, fate, 0, "")
	return r
}

// end makes a node the last before an exit.
func (r *run) end(id ir.NodeID, fate Fate, action int, reason string) {
	b, node := r.Terms, &r.Nodes[id]
	node.Exit = nil
	node.Assigns = []ir.Assign{
		{Reg: ir.Reg(r.fate.Value), Value: b.Const(uint64(fate), r.fate.Width)},
		{Reg: ir.Reg(r.action.Value), Value: b.Const(uint64(action), r.action.Width)},
	}
	node.Edges = []ir.Edge{{Guard: b.Bool(true), To: ir.NodeID(len(r.Nodes)), Pos: node.Pos}}
	exit := &ir.Exit{Verdict: ir.Accept, Reason: reason}
	r.Nodes = append(r.Nodes, ir.Node{Label: node.Label, Pos: node.Pos, Exit: exit})
	r.fates = append(r.fates, fate)
}

// hasOnly reports whether every exit with a result has this fate.
func (r *run) hasOnly(fate Fate) bool {
	return !slices.ContainsFunc(r.fates, func(other Fate) bool { return other != fate })
}

// actionsOf lists the different actions that a program can end in.
func actionsOf(a *ir.Automaton) (actions []string) {
	for _, node := range a.Nodes {
		if node.Exit != nil && node.Exit.Verdict >= ir.Reject && !slices.Contains(actions, ActionOf(a, *node.Exit)) {
			actions = append(actions, ActionOf(a, *node.Exit))
		}
	}
	return actions
}

// PacketView gives the word that shows an aspect of the packet at an exit, or nil if the program writes none.
func PacketView(a *ir.Automaton, aspect ir.Aspect) *term.Term {
	for _, effect := range a.Effects {
		for _, view := range effect.Views {
			if effect.Subject == packetSubject && view.Aspect == aspect {
				return view.Final[0]
			}
		}
	}
	return nil
}

// leaving gives the length and the bytes of the frame that a run leaves. A view shows zeros beyond the length,
// but read is right only below it, and so spares each byte that test.
func (r *run) leaving(program *ir.Automaton) (length *term.Term, read reader) {
	b := r.Terms
	probed := r.view(PacketView(program, ir.Byte))
	length = r.view(PacketView(program, ir.Length))
	return length, func(offset *term.Term) *term.Term {
		moved := term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
			if symbol.Op == term.OpInput && symbol.Name == ir.ProbeOffset {
				return b.Slice(offset, 0, symbol.Width)
			}
			if symbol == length && symbol.Op == term.OpReg {
				return b.Const(term.Mask(term.LengthWidth), length.Width)
			}
			return symbol
		}}
		return moved.Rewrite(probed)
	}
}

var sides = [2]claim.Side{claim.Left, claim.Right}
