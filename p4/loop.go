package p4

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/blast"
)

// The search for an endless run only makes for a better message, so it gives up early. A loop that
// it misses is never proven, since a certificate must show that every cycle makes progress.
const (
	// maxLoopSteps and maxLoopQueries bound the trails that are extended and put to the solver.
	maxLoopSteps   = 4096
	maxLoopQueries = 64
	// maxLoopRounds lets a loop settle, as when its first round sets a flag that later ones keep.
	maxLoopRounds = 3
	// maxLoopTime is for the one query that is hard.
	maxLoopTime = 2 * time.Second
)

// refuseIdleLoops reports a loop that some packet takes forever. It looks for a run that comes
// back to a node with the cursor, and every register that steers, unchanged.
func (l *lowering) refuseIdleLoops() {
	distance := l.distancesTo(l.idleLoopHeads())
	if _, leadsToLoop := distance[ir.Start]; !leadsToLoop {
		return
	}
	l.findLive((*node).guards)
	ctx, cancel := context.WithTimeout(context.Background(), maxLoopTime)
	defer cancel()
	solver, queries := blast.Solver{}, 0
	// Trails are taken in the order of A*: by the length at which they could first reach a loop.
	estimate := func(t *trail) int { return t.length + distance[t.at] }
	open := []*trail{{at: ir.Start, condition: l.terms.Bool(true)}}
	for step := 0; len(open) > 0 && step < maxLoopSteps && queries < maxLoopQueries && l.budget.err == nil; step++ {
		t := slices.MinFunc(open, func(a, b *trail) int { return estimate(a) - estimate(b) })
		open = slices.DeleteFunc(open, func(other *trail) bool { return other == t })
		if round := l.idleRound(t); round != nil && distance[t.at] == 0 {
			t.rounds++
			queries++
			if isPossible(ctx, solver, l.terms.And(t.condition, l.unchanged(round[0], t))) {
				l.budget.fail(l.loopError(round))
			}
		}
		if t.rounds < maxLoopRounds {
			open = append(open, l.extend(t, distance)...)
		}
	}
}

// isPossible reports whether the solver finds a packet that meets a condition. The length checks
// are the costly part and seldom the reason why not, so it first asks without them.
func isPossible(ctx context.Context, solver smt.Solver, condition *term.Term) bool {
	all := condition.Conjuncts()
	cheap := slices.DeleteFunc(slices.Clone(all), func(t *term.Term) bool { return t.Contains(term.OpLength) })
	for _, conditions := range [][]*term.Term{cheap, all} {
		if answer, _, err := solver.Check(ctx, conditions); err != nil || answer != smt.Sat {
			return false
		}
	}
	return true
}

// trail is a symbolic run from the start up to a node.
type trail struct {
	at        ir.NodeID
	previous  *trail
	length    int
	rounds    int
	condition *term.Term
	// values holds the cursor and the registers that steer. One that is absent is zero.
	values map[ir.Reg]*term.Term
}

func (l *lowering) valueOn(t *trail, r ir.Reg) *term.Term {
	if value, found := t.values[r]; found {
		return value
	}
	return l.terms.Const(0, l.registers[r].Width)
}

// extend gives the trails one node longer that end in one of wanted.
func (l *lowering) extend(t *trail, wanted map[ir.NodeID]int) (longer []*trail) {
	b, n := l.terms, l.nodes[t.at]
	rewriter := term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term {
		switch symbol.Op {
		case term.OpReg:
			return l.valueOn(t, ir.Reg(symbol.Value))
		case term.OpHavoc:
			return b.Havoc(int(symbol.Value), t.length, symbol.Width)
		default:
			return symbol
		}
	}}
	values := map[ir.Reg]*term.Term{}
	maps.Copy(values, t.values)
	for _, assign := range n.Assigns {
		if assign.Reg == cursor || l.liveAfter(n, assign.Reg) {
			values[assign.Reg] = rewriter.Rewrite(assign.Value)
		}
	}
	// The first edge whose guard holds is taken, so each edge also needs those before it to fail.
	remaining := t.condition
	for _, edge := range n.Edges {
		guard := rewriter.Rewrite(edge.Guard)
		if _, found := wanted[edge.To]; found {
			if condition := b.And(remaining, guard); !condition.IsZero() {
				longer = append(longer, &trail{edge.To, t, t.length + 1, t.rounds, condition, values})
			}
		}
		remaining = b.And(remaining, b.Not(guard))
	}
	return longer
}

// idleRound gives the steps since t was last at its node, unless one of them surely consumes.
func (l *lowering) idleRound(t *trail) (round []*trail) {
	for step := t.previous; step != nil && l.mayIdle(step.at); step = step.previous {
		round = append(round, step)
		if step.at == t.at {
			slices.Reverse(round)
			return round
		}
	}
	return nil
}

func (l *lowering) unchanged(before, after *trail) *term.Term {
	equal := []*term.Term{l.terms.Eq(l.valueOn(before, cursor), l.valueOn(after, cursor))}
	for _, r := range slices.Sorted(maps.Keys(l.nodes[after.at].live)) {
		equal = append(equal, l.terms.Eq(l.valueOn(before, r), l.valueOn(after, r)))
	}
	return l.terms.And(equal...)
}

func (l *lowering) loopError(round []*trail) error {
	// A round is a cycle, so it opens at least one state.
	var opened []*node
	var states []string
	for _, step := range round {
		if n := l.nodes[step.at]; n.opensState {
			opened = append(opened, n)
			states = append(states, source.StateName(n.Label))
		}
	}
	return l.program.Explain(diag.Errorf(opened[0].Pos, "this loop can go round forever, consuming nothing: %s > %s",
		strings.Join(states, " > "), states[0]))
}

// mayIdle reports whether a node adds no constant to the cursor.
func (l *lowering) mayIdle(id ir.NodeID) bool {
	moved := l.nodes[id].assigned(cursor)
	return moved == nil || moved.Op != term.OpSum || moved.Value == 0
}

// idleLoopHeads gives a node of each reachable cycle in which every node may idle.
func (l *lowering) idleLoopHeads() (heads []ir.NodeID) {
	onPath, seen := make([]bool, len(l.nodes)), make([]bool, len(l.nodes))
	var search func(ir.NodeID)
	search = func(id ir.NodeID) {
		if onPath[id] {
			heads = append(heads, id)
		}
		if seen[id] || !l.mayIdle(id) {
			return
		}
		seen[id], onPath[id] = true, true
		for _, edge := range l.nodes[id].Edges {
			search(edge.To)
		}
		onPath[id] = false
	}
	for _, id := range l.reachable() {
		search(id)
	}
	return heads
}

// distancesTo counts the edges to the nearest target, from each node that leads to one.
func (l *lowering) distancesTo(targets []ir.NodeID) map[ir.NodeID]int {
	before, distance := l.predecessors(), map[ir.NodeID]int{}
	for _, id := range targets {
		distance[id] = 0
	}
	for queue := targets; len(queue) > 0; queue = queue[1:] {
		for _, id := range before[queue[0]] {
			if _, found := distance[id]; !found {
				distance[id] = distance[queue[0]] + 1
				queue = append(queue, id)
			}
		}
	}
	return distance
}
