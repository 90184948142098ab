package cover

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

// Branch is one of the two ways out of a conditional jump.
type Branch struct {
	// From is the jump, and To the instruction that comes next.
	From, To object.Instruction
	Status   Status
	// IsFirst says that the jump itself has a better status, so that this is where the packets stop.
	IsFirst bool
}

// ProgramCoverage is what FindInProgram found.
type ProgramCoverage struct {
	// Packets go from the shortest to the longest. Their exits are those of a program that was just loaded.
	Packets  []Packet
	Branches []Branch
}

// FindInProgram covers an object's program. A branch is Reached if a packet takes it in a program that was just
// loaded, and NeedsInputs if only other maps, globals or results of helpers let one.
func FindInProgram(ctx context.Context, input *claim.Input, options Options) (*ProgramCoverage, error) {
	how := claim.Alone{Program: input.Options().Program, Accept: []string{"pass"}, EveryBlock: true, Anywhere: true}
	open, err := input.ReadAlone(how)
	if err != nil {
		return nil, err
	}
	how.Fresh, how.Anywhere = true, false
	fresh, err := input.ReadAlone(how)
	if err != nil {
		return nil, err
	}
	coverage, random := &ProgramCoverage{}, rand.New(rand.NewPCG(options.Seed, 0))
	loaded, anyway := newSweep(ctx, fresh.Automaton), newSweep(ctx, open.Automaton)
	var packets [][]byte
	loaded.keep = func(world *sat.World, path []*term.Term) *sat.World {
		world = loaded.shortest(world, path)
		packets = append(packets, loaded.packetOf(world, path, random))
		return world
	}
	if err := loaded.run(MaxTestFrame); err != nil {
		return nil, err
	}
	if err := anyway.run(claim.DefaultMergedFrame); err != nil {
		return nil, err
	}
	reached := coverage.add(fresh.Automaton, packets)
	for _, s := range []*sweep{loaded, anyway} {
		if s.err != nil {
			return nil, &diag.LimitError{Message: s.err.Error()}
		}
	}

	code := open.Code.Program.Instructions
	isReached, isLoaded := jumpsOf(code, fresh.Automaton, reached), jumpsOf(code, fresh.Automaton, loaded.taken)
	isPossible := jumpsOf(code, open.Automaton, anyway.taken)
	statusOf := func(j jump) Status {
		switch {
		case isReached[j]:
			return Reached
		case isPossible[j] && loaded.isWhole && !isLoaded[j]:
			return NeedsInputs
		case !isPossible[j] && anyway.isWhole:
			return Unreachable
		default:
			return NotReached
		}
	}
	for from, ins := range code {
		if !isConditional(ins) || from+1 == len(code) {
			continue
		}
		ways := [2]jump{{from, from + 1}, {from, ins.Target}}
		for i, way := range ways {
			status, other := statusOf(way), statusOf(ways[1-i])
			coverage.Branches = append(coverage.Branches, Branch{ins, code[way.to], status, either(status, other) != status})
		}
	}
	return coverage, nil
}

// add keeps the packets that take an edge which no longer one takes, and gives all edges that are taken.
func (c *ProgramCoverage) add(a *ir.Automaton, packets [][]byte) [][]bool {
	taken := make([][]bool, len(a.Nodes))
	for id, node := range a.Nodes {
		taken[id] = make([]bool, len(node.Edges))
	}
	if len(packets) == 0 {
		packets = [][]byte{make([]byte, claim.MinFrame)}
	}
	runner := ir.NewRunner(a)
	slices.SortStableFunc(packets, func(x, y []byte) int { return len(x) - len(y) })
	for _, packet := range slices.Backward(packets) {
		run, err := runner.Run(ir.World{Packet: packet})
		if err != nil || !slices.ContainsFunc(run.Steps, func(step ir.Step) bool { return !taken[step.Node][step.Edge] }) {
			continue
		}
		for _, step := range run.Steps {
			taken[step.Node][step.Edge] = true
		}
		c.Packets = append(c.Packets, Packet{packet, run.Exit, a.Nodes[run.End].Pos})
	}
	slices.Reverse(c.Packets)
	return taken
}

// jump has two indices into a program's instructions.
type jump struct{ from, to int }

func isConditional(ins object.Instruction) bool {
	isPlain := slices.Contains([]asm.JumpOp{asm.InvalidJumpOp, asm.Ja, asm.Call, asm.Exit}, ins.OpCode.JumpOp())
	return !isPlain && ins.Target != object.NoTarget
}

// jumpsOf gives the jumps that some edges of an automaton stand for. A node ends at the first jump behind its start.
func jumpsOf(code []object.Instruction, a *ir.Automaton, taken [][]bool) map[jump]bool {
	// The entry has another label, and begins at the first instruction.
	starts, isTarget := map[string]int{}, map[int]bool{}
	for i, ins := range code {
		starts[fmt.Sprintf("instruction %d", ins.Number)], isTarget[ins.Target] = i, true
	}
	jumps := map[jump]bool{}
	for id, node := range a.Nodes {
		last := starts[node.Label]
		for last+1 < len(code) && !isTarget[last+1] && !isConditional(code[last]) {
			last++
		}
		for i, edge := range node.Edges {
			if to := &a.Nodes[edge.To]; taken[id][i] && to.Exit == nil {
				jumps[jump{last, starts[to.Label]}] = true
			}
		}
	}
	return jumps
}
