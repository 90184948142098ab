package cert

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
)

// registerNames gives each register of a claim a name that is unique on its side and survives
// renumbering. Namesakes, such as the locals of two states, are told apart by which is written first.
func registerNames(c *claim.Claim) (names [2][]string) {
	for side, a := range c.Automata {
		first := firstWrites(a)
		order := make([]int, len(a.Registers))
		for reg := range order {
			order[reg] = reg
		}
		slices.SortStableFunc(order, func(x, y int) int { return cmp.Compare(first[x], first[y]) })

		names[side] = make([]string, len(a.Registers))
		uses := map[string]int{}
		for _, reg := range order {
			name := a.Registers[reg].Name
			uses[name]++
			names[side][reg] = name
			if uses[name] > 1 {
				names[side][reg] = fmt.Sprintf("%s#%d", name, uses[name])
			}
		}
	}
	return names
}

// firstWrites ranks registers by their first assignment, in a walk that follows each node's edges in
// order. That order is part of an automaton's meaning. A register that is never written ranks 0.
func firstWrites(a *ir.Automaton) []int {
	ranks := make([]int, len(a.Registers))
	written := 0
	seen := make([]bool, len(a.Nodes))
	seen[ir.Start] = true
	for queue := []ir.NodeID{ir.Start}; len(queue) > 0; queue = queue[1:] {
		node := &a.Nodes[queue[0]]
		for _, assign := range node.Assigns {
			if ranks[assign.Reg] == 0 {
				written++
				ranks[assign.Reg] = written
			}
		}
		for _, edge := range node.Edges {
			if !seen[edge.To] {
				seen[edge.To] = true
				queue = append(queue, edge.To)
			}
		}
	}
	return ranks
}

// noRegister stands for a name that the claim lacks. It is an error only if the proof uses it.
const noRegister = -1

// resolveRegisters gives the claim's number for each of the certificate's. A wrong answer cannot
// make a false proof: it only makes another certificate, which is then checked.
func resolveRegisters(c *claim.Claim, certificate *Certificate) (numbers []int) {
	if certificate.Version == 1 {
		for reg := range c.Registers {
			numbers = append(numbers, reg)
		}
		return numbers
	}
	return resolveNames(c, certificate.Registers)
}

func resolveNames(c *claim.Claim, stored [2][]string) (numbers []int) {
	if len(stored[claim.Left])+len(stored[claim.Right]) == 0 {
		return nil
	}
	first := 0
	for side, names := range registerNames(c) {
		numberOf := make(map[string]int, len(names))
		for reg, name := range names {
			numberOf[name] = first + reg
		}
		for _, name := range stored[side] {
			number, found := numberOf[name]
			if !found {
				number = noRegister
			}
			numbers = append(numbers, number)
		}
		first += len(names)
	}
	return numbers
}
