package ir

import (
	"errors"
	"fmt"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

// Validate checks the invariants that the checker relies on.
func (a *Automaton) Validate() error {
	if len(a.Nodes) == 0 {
		return errors.New("automaton has no nodes")
	}
	if a.Cursor != NoCursor && !a.hasRegister(a.Cursor, term.MaxWidth) {
		return errors.New("the cursor is not a 64-bit register")
	}
	var terms []*term.Term
	assignedBy := make([]*Node, len(a.Registers))
	for id := range a.Nodes {
		node := &a.Nodes[id]
		if err := a.validateNode(node, assignedBy); err != nil {
			return fmt.Errorf("node %d (%s): %w", id, node.Label, err)
		}
		terms = node.AppendTerms(terms)
	}
	for t := range a.ExitTerms {
		terms = append(terms, *t)
	}
	var err error
	term.Walk(func(t *term.Term) bool {
		switch {
		case t.Op == term.OpReg && (t.Low != 0 || !a.hasRegister(Reg(t.Value), t.Width)):
			err = fmt.Errorf("%v is not a register", t)
		case t.Op == term.OpHavoc && (t.Low != 0 || t.Value >= uint64(len(a.Havocs))):
			err = fmt.Errorf("%v is not a described site", t)
		}
		return true
	}, terms...)
	return err
}

func (a *Automaton) validateNode(node *Node, assignedBy []*Node) error {
	if node.Exit != nil {
		if len(node.Assigns)+len(node.Edges) > 0 {
			return errors.New("an exit has assignments or edges")
		}
		return nil
	}
	if len(node.Edges) == 0 || !node.Edges[len(node.Edges)-1].Guard.IsOnes() {
		return errors.New("the last guard is not true")
	}
	for _, edge := range node.Edges {
		if edge.Guard.Width != 1 || edge.To < 0 || int(edge.To) >= len(a.Nodes) {
			return errors.New("malformed edge")
		}
	}
	for _, assign := range node.Assigns {
		if !a.hasRegister(assign.Reg, assign.Value.Width) || assignedBy[assign.Reg] == node {
			return fmt.Errorf("bad or repeated assignment to register %d", assign.Reg)
		}
		assignedBy[assign.Reg] = node
	}
	return nil
}

func (a *Automaton) hasRegister(reg Reg, width int) bool {
	return reg >= 0 && int(reg) < len(a.Registers) && a.Registers[reg].Width == width
}
