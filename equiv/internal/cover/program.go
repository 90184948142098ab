package cover

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/summary"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt/sat"
)

const (
	// MaxTurns is how far a program's loop is followed. It covers the 40 bytes of options one by one.
	MaxTurns = 48
	// MaxTestFrame is the longest that a kernel test run holds, and so the longest that is written for a program.
	MaxTestFrame = 3520
)

var errLongLoop = errors.New("a loop turns too often")

// sweep finds which edges of a program some run takes. A program has too many paths to follow one by one, so
// it is run along all of them together, with a node on each edge. It is the guide of that walk.
type sweep struct {
	ctx       context.Context
	automaton *ir.Automaton
	terms     *term.Builder
	solver    *sat.Lazy
	// edges has the edge that each added node lies on.
	edges []ir.Step
	taken [][]bool
	// worlds are those found so far. keep, if set, is handed each new one with the conditions that it meets.
	worlds []*sat.World
	keep   func(*sat.World, []*term.Term) *sat.World
	// isWhole says that no run takes an edge which is not marked.
	isWhole bool
	err     error
}

func newSweep(ctx context.Context, a *ir.Automaton) *sweep {
	s := &sweep{ctx: ctx, automaton: a, terms: a.Terms, solver: sat.NewLazy(a.Terms), isWhole: true}
	for _, node := range a.Nodes {
		s.taken = append(s.taken, make([]bool, len(node.Edges)))
	}
	return s
}

// run covers frames of up to longest bytes.
func (s *sweep) run(longest int) error {
	a, b := s.automaton, s.terms
	always := b.Bool(true)
	nodes := slices.Clone(a.Nodes)
	for id, node := range a.Nodes {
		nodes[id].Edges = slices.Clone(node.Edges)
		for i, edge := range node.Edges {
			nodes[id].Edges[i].To = ir.NodeID(len(nodes))
			nodes = append(nodes, ir.Node{Edges: []ir.Edge{{Guard: always, To: edge.To}}})
			s.edges = append(s.edges, ir.Step{Node: ir.NodeID(id), Edge: i})
		}
	}
	fits := b.And(b.Has(b.Const(claim.MinFrame, term.MaxWidth)), b.Not(b.Has(b.Const(uint64(longest+1), term.MaxWidth))))
	// This is no claim that anything is proven of. Its right side ends at once.
	err := summary.Walk(&claim.Claim{
		Automata: [2]*ir.Automaton{a, {}}, Terms: b, Registers: a.Registers,
		Nodes:  [2][]ir.Node{nodes, {{Exit: &ir.Exit{}}}},
		Domain: b.And(fits, cmp.Or(a.Given, always)), Assume: always,
	}, s)
	if errors.Is(err, errLongLoop) {
		s.isWhole, err = false, nil
	}
	if err != nil {
		return &diag.LimitError{Message: err.Error()}
	}
	return nil
}

// Begin ends the walk at a limit.
func (s *sweep) Begin(visit *summary.Visit) error {
	if visit.Turn > MaxTurns {
		return errLongLoop
	}
	return cmp.Or(context.Cause(s.ctx), s.err)
}

// IsUnreachable looks for a run on an edge that none has taken, and on each new turn of a loop.
func (s *sweep) IsUnreachable(visit *summary.Visit) bool {
	index := int(visit.Node) - len(s.automaton.Nodes)
	isOpenEdge := index >= 0 && !s.taken[s.edges[index].Node][s.edges[index].Edge]
	if visit.Side != claim.Left || !isOpenEdge && visit.Turn == 0 {
		return false
	}
	if !slices.ContainsFunc(s.worlds, func(w *sat.World) bool { return w.Meets(visit.Path) }) {
		world := s.solve(visit.Path)
		if world == nil {
			return true
		}
		if s.keep != nil {
			world = s.keep(world, visit.Path)
		}
		s.worlds = append(s.worlds, world)
	}
	if isOpenEdge {
		step := s.edges[index]
		s.taken[step.Node][step.Edge] = true
		// The real program goes on where the automaton ends.
		exit := s.automaton.Nodes[s.automaton.Nodes[step.Node].Edges[step.Edge].To].Exit
		s.isWhole = s.isWhole && (exit == nil || exit.Verdict != ir.Unmodelled)
	}
	return false
}

func (s *sweep) solve(conditions []*term.Term) *sat.World {
	var near *sat.World
	if len(s.worlds) > 0 {
		near = s.worlds[len(s.worlds)-1]
	}
	world, _, err := s.solver.Solve(s.ctx, conditions, near)
	s.err = cmp.Or(s.err, err)
	return world
}

// Advise has no advice.
func (s *sweep) Advise(*summary.Visit, *term.Term) *summary.Lemma { return nil }

// Discharge lets every obligation pass, since nothing is being proven.
func (s *sweep) Discharge(summary.Obligation) error { return nil }

// shortest gives a world with the shortest packet that meets conditions.
func (s *sweep) shortest(world *sat.World, conditions []*term.Term) *sat.World {
	b, length := s.terms, s.terms.LengthSymbol()
	for least := uint64(claim.MinFrame); least < world.Value(length); {
		middle := min((least+world.Value(length))/2, 2*least)
		atMost := b.Ule(b.Length(), b.Const(middle, term.MaxWidth))
		if shorter := s.solve(append([]*term.Term{atMost}, conditions...)); shorter != nil {
			world = shorter
		} else {
			least = middle + 1
		}
	}
	return world
}

// packetOf gives a world's packet, with random bytes where the conditions read none.
func (s *sweep) packetOf(world *sat.World, conditions []*term.Term, random *rand.Rand) []byte {
	packet := make([]byte, world.Value(s.terms.LengthSymbol()))
	for i := range packet {
		packet[i] = byte(random.Uint32())
	}
	term.Walk(func(t *term.Term) bool {
		if t.Op == term.OpByte && world.Value(t.Args[0]) < uint64(len(packet)) {
			packet[world.Value(t.Args[0])] = byte(world.Value(t))
		}
		return true
	}, conditions...)
	return packet
}
