package report

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/graph"
)

// maxReadsTried bounds the runs made to find out which reads matter.
const maxReadsTried = 4096

// Read is a read of an unspecified value.
type Read struct {
	Side  string   `json:"side"`
	Pos   diag.Pos `json:"position"`
	What  string   `json:"what"`
	Value string   `json:"value"`
}

func (r Read) String() string {
	return graph.Printable(fmt.Sprintf("%s: %s gives %s on the %s", line(r.Pos), r.What, r.Value, r.Side))
}

// reads lists the unspecified values that the witness chose, and those that it left zero but that
// bear on the difference all the same.
func (s scene) reads() (reads []Read) {
	type visit struct{ site, step int }
	for _, side := range sides {
		a, world := s.automata[side], s.world(side, s.found.Packet)
		chosen, runner := world.Havoc, ir.NewRunner(a)
		var visits []visit
		world.Havoc = func(site, step int) uint64 {
			visits = append(visits, visit{site, step})
			return chosen(site, step)
		}
		usual := s.observe(side, runner, world)
		for i, v := range visits {
			world.Havoc = func(site, step int) uint64 {
				if v == (visit{site, step}) {
					return ^uint64(0)
				}
				return chosen(site, step)
			}
			value := chosen(v.site, v.step)
			if value == 0 && (i >= maxReadsTried || s.observe(side, runner, world) == usual) {
				continue
			}
			havoc := a.Havocs[v.site]
			read := Read{side.String(), havoc.Pos, source.StateName(havoc.What), fmt.Sprintf("%#x", value)}
			if !slices.Contains(reads, read) {
				reads = append(reads, read)
			}
		}
	}
	return reads
}

// observe runs one side, and sums up how it ends and what the broken goals then see.
func (s scene) observe(side claim.Side, runner *ir.Runner, world ir.World) string {
	run, err := runner.Run(world)
	if err != nil {
		return err.Error()
	}
	runs := s.found.Runs
	runs[side] = run
	registers := slices.Concat(runs[claim.Left].Registers, runs[claim.Right].Registers)
	world.Havoc = func(int, int) uint64 { return 0 }
	eval := term.Evaluator{Symbol: symbols(world, registers, 0)}
	var seen []uint64
	for _, difference := range s.found.Differences {
		if goal := s.goal(difference); goal.Holds != nil {
			for _, t := range append([]*term.Term{goal.Holds}, goal.Values[side]...) {
				seen = append(seen, eval.Value(t))
			}
		}
	}
	return fmt.Sprint(run.Exit, run.ConsumedBits, seen)
}
