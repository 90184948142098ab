package lift

import (
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

// StartsOver is the reason of an exit at which a run is given up, because another run stands for the rest of it.
const StartsOver = "it starts over"

// isRestart reports whether the program says that it starts over with a block.
func (l *lifter) isRestart(b *block) bool {
	build := l.object.Build
	begins := b.pc != prologue && b.answers == ""
	return l.wire && build != nil && build.Restart != 0 && begins && l.code[b.pc].Number == build.Restart
}

// forgetLists lets the second part of a run find the lists of live sets again. They may be others by now, and the
// model has only one for each set, so nothing that the first part found can be used any longer.
func (m *machine) forgetLists() {
	for _, r := range m.regionsInUse() {
		inList := r.home != nil && r.home.inner && m.liveSet(r.home) != nil
		if inList || r.kind == parkedRegion {
			m.revoke(r, "a list from before the parser started over")
		}
	}
	m.startLiveSets()
}

// cutAtRestarts cuts each run that starts over in two, so that no proof has to follow a spec twice.
//
// Every way to a restart becomes an exit with the reason StartsOver. An unknown may instead send
// the run there straight from the prologue, with arbitrary values in all locations that can have been
// assigned on the way. So a real run that never gets there is still a run, and one that does is a run
// to StartsOver followed by the end of a run of the second kind. A claim that holds at all other exits
// therefore holds of every real run, whichever instruction the program names.
func (l *lifter) cutAtRestarts(blocks []*block) ([]*block, error) {
	before := map[*block]map[*block]bool{}
	restarts := slices.DeleteFunc(slices.Clone(blocks), func(b *block) bool { return !l.isRestart(b) })
	for _, restart := range restarts {
		before[restart] = leadingTo(restart, blocks)
		if slices.ContainsFunc(restarts, func(other *block) bool { return before[restart][other] }) {
			return nil, diag.Limitf(l.code[restart.pc].Pos, "%s may start over more than once", l.program.Name)
		}
	}
	for i, restart := range restarts {
		l.cut(blocks[0], restart, before[restart], i)
	}
	return reachable(blocks[0]), nil
}

// cut cuts at one restart, to which the blocks in before lead.
func (l *lifter) cut(first, restart *block, before map[*block]bool, ordinal int) {
	assigned := map[ir.Reg]bool{}
	for b := range before {
		for _, assign := range b.assigns {
			// The prologue runs in both kinds of run, and nothing leads back to it.
			assigned[assign.Reg] = assigned[assign.Reg] || b != first
		}
		for i, e := range b.edges {
			if e.to == restart {
				b.edges[i] = edge{guard: e.guard, pc: restart.pc, exit: ir.Exit{Verdict: ir.Reject, Reason: StartsOver}}
			}
		}
	}
	again := &block{site: restart.site, order: restart.order}
	again.edges = []edge{{guard: l.b.Bool(true), pc: restart.pc, to: restart}}
	for _, reg := range slices.Sorted(maps.Keys(assigned)) {
		if assigned[reg] {
			left := l.havoc(l.code[restart.pc].Pos, "what the first attempt left in "+l.registers[reg].Name, wordBits)
			again.assigns = append(again.assigns, ir.Assign{Reg: reg, Value: left})
		}
	}
	startsOver := l.surrounding("whether the first buffer is too short for the parser"+strings.Repeat("'", ordinal), 1)
	first.edges = slices.Insert(first.edges, len(first.edges)-1, edge{guard: startsOver, to: again})
}

// leadingTo gives the blocks from which one edge or more lead to target.
func leadingTo(target *block, blocks []*block) map[*block]bool {
	sources := map[*block][]*block{}
	for _, b := range blocks {
		for _, e := range b.edges {
			sources[e.to] = append(sources[e.to], b)
		}
	}
	leading := map[*block]bool{}
	for pending := slices.Clone(sources[target]); len(pending) > 0; pending = pending[1:] {
		if !leading[pending[0]] {
			leading[pending[0]] = true
			pending = append(pending, sources[pending[0]]...)
		}
	}
	return leading
}
