// Package claim goes from two inputs and the options to what must be proven.
//
// An [Input] is a file's bytes with the options to read it. [State] makes a [Statement] of two, which
// nobody can change, and which gives a fresh [Claim] to each who asks. So the search and the compiler
// work on copies, and equiv/cert checks a claim that no untrusted code has touched.
//
// Code that states a claim of another shape belongs in this package or below it. It builds the claim
// with [New] inside a function that it hands to [Compose], keeps the Statement, and believes the
// claim only of a cert.Proof that Proves that Statement.
package claim

import (
	"encoding/json"
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Side is one of the two parsers compared.
type Side int

const (
	Left Side = iota
	Right
)

// Other gives the opposite side.
func (s Side) Other() Side { return 1 - s }

func (s Side) String() string { return [...]string{"left", "right"}[s] }

// Kind is a way in which two parsers can differ, coarsest first.
type Kind int

const (
	Unmodelled Kind = iota // a side reaches something that parsegate cannot reason about
	Fault                  // a side touches memory that it must not
	Verdict                // one accepts and the other rejects
	Reason                 // the reject reasons or the XDP actions differ
	Length                 // both accept, but consume different amounts
	Field                  // both accept, but an output differs
	Required               // both accept, but a required condition is false
	Effect                 // the sides leave the world in different states
)

func (k Kind) String() string {
	return [...]string{"unmodelled", "fault", "verdict", "reason", "length", "field", "require", "effect"}[k]
}

// Goal is a condition that must hold when both sides have ended.
type Goal struct {
	Kind Kind
	// Name is the output compared or the text of the requirement.
	Name  string
	Holds *term.Term
	// Values are the limbs that a Field or Effect goal compares, by side, for reports.
	Values [2][]*term.Term
	// Subject and Aspect say what an Effect goal is about.
	Subject ir.Subject
	Aspect  ir.Aspect
}

// Claim says that on every packet in Domain both sides end, and that if Assume then holds, so
// does every goal.
type Claim struct {
	// Automata are the two parsers as they were given.
	Automata [2]*ir.Automaton
	// Terms built every term below.
	Terms *term.Builder
	// Registers are the left side's, then the right's.
	Registers []ir.Register
	// Nodes are each side's nodes over Registers. Havoc sites are numbered like the registers:
	// the left side's, then the right's, then those made by Unset.
	Nodes [2][]ir.Node

	// Domain is a condition on the packet's length and the inputs.
	Domain *term.Term
	// Usual is another, which a counterexample should meet if it can. It plays no part in a proof.
	Usual *term.Term
	// Assume is a condition on the registers at the exits, the Accepted symbols and Unset values.
	Assume *term.Term
	// MayBeEmpty says that the claim is of use even if no packet meets Assume. Otherwise a proof must
	// show one that does.
	MayBeEmpty bool
	// CompareReasons adds the reasons of exits with the same verdict.
	CompareReasons bool
	// CompareLength adds the bits consumed on accept.
	CompareLength bool
	// OnAccept are the goals for when both sides accept.
	OnAccept []Goal
	// Effects are the goals for every ending at which their subject can be seen.
	Effects []Goal
	// Design is set if a side is hardware.
	Design *Design
	// Options are the settings that produced the claim. A certificate stores and binds them.
	Options json.RawMessage

	// onReject are those of OnAccept that must also hold for a rejected packet of at least the fate rejectSeenFrom.
	onReject       []Goal
	rejectSeenFrom ir.Fate
	// onShot are further goals for when both sides return TC_ACT_SHOT.
	onShot []Goal
	// variant, if set, gives the goals in place of the verdict and OnAccept.
	variant   *variant
	importers [2]*term.Rewriter
	sites     int
}

// New returns the claim that left and right give the same verdict on every packet. The caller
// narrows or strengthens it through its fields.
func New(left, right *ir.Automaton) (*Claim, error) {
	b := term.NewBuilder()
	always := b.Bool(true)
	c := &Claim{Automata: [2]*ir.Automaton{left, right}, Terms: b, Domain: always, Usual: always, Assume: always}
	for side, a := range c.Automata {
		if err := a.Validate(); err != nil {
			return nil, fmt.Errorf("%s: internal error: %w", a.Name, err)
		}
		c.add(Side(side), a)
	}
	return c, nil
}

// newImporter turns the terms of one builder, which speak of a side's registers and havocs, into the claim's.
func (c *Claim) newImporter(side Side) *term.Rewriter {
	firstRegister, firstSite := 0, 0
	if side == Right {
		firstRegister, firstSite = len(c.Automata[Left].Registers), len(c.Automata[Left].Havocs)
	}
	return c.Terms.Import(func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			return c.Terms.Reg(firstRegister+int(symbol.Value), symbol.Width)
		case term.OpHavoc:
			return c.Terms.Havoc(firstSite+int(symbol.Value), 0, symbol.Width)
		default:
			return symbol
		}
	})
}

func (c *Claim) add(side Side, a *ir.Automaton) {
	firstRegister := len(c.Registers)
	c.Registers = append(c.Registers, a.Registers...)
	c.sites += len(a.Havocs)
	c.importers[side] = c.newImporter(side)
	c.Nodes[side] = make([]ir.Node, len(a.Nodes))
	for id, node := range a.Nodes {
		imported := ir.Node{Label: node.Label, Pos: node.Pos, Exit: node.Exit,
			Assigns: make([]ir.Assign, len(node.Assigns)), Edges: make([]ir.Edge, len(node.Edges))}
		for i, assign := range node.Assigns {
			imported.Assigns[i] = ir.Assign{Reg: assign.Reg + ir.Reg(firstRegister), Value: c.Import(side, assign.Value)}
		}
		for i, edge := range node.Edges {
			imported.Edges[i] = ir.Edge{Guard: c.Import(side, edge.Guard), To: edge.To, Pos: edge.Pos}
		}
		c.Nodes[side][id] = imported
	}
}

// Import gives a term of one side's automaton as a term of the claim.
func (c *Claim) Import(side Side, t *term.Term) *term.Term { return c.importers[side].Rewrite(t) }

// Unset gives a new arbitrary value, for an output that Assume or a goal reads though it was never set.
func (c *Claim) Unset(width int) *term.Term {
	c.sites++
	return c.Terms.Havoc(c.sites-1, 0, width)
}

// Accepted stands in Assume for a side's verdict. Goals must not use it: there it is true.
func (c *Claim) Accepted(side Side) *term.Term { return c.Terms.Reg(len(c.Registers)+int(side), 1) }

// Owner gives the side that a register belongs to.
func (c *Claim) Owner(reg ir.Reg) Side {
	if int(reg) < len(c.Automata[Left].Registers) {
		return Left
	}
	return Right
}

// Cursor gives a side's cursor among Registers, or ir.NoCursor.
func (c *Claim) Cursor(side Side) ir.Reg {
	cursor := c.Automata[side].Cursor
	if side == Right && cursor != ir.NoCursor {
		cursor += ir.Reg(len(c.Automata[Left].Registers))
	}
	return cursor
}
