package interop

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim/chain"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/internal/symbolic"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/source"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/sat"
	"github.com/parsegate/parsegate/internal/smt/words"
)

const (
	// maxDepth bounds the nodes on one path, well within what equiv/cert will follow.
	maxDepth = 1 << 14
	// stepsPerPoll keeps the look at the clock cheap beside the steps.
	stepsPerPoll = 64
)

// packetLengths are the bounds that a model is asked to keep to, in turn: headers alone, a usual
// frame, and the longest witness.
var packetLengths = []int{1 << 8, 1 << 11, equiv.MaxWitness}

var (
	errLimit = errors.New("there are too many paths, and not all were followed")
	errSwept = errors.New("only some paths were followed")
)

// reach says how much of the chain a walk covers.
type reach struct {
	// turns is how often one path may branch at the same node.
	turns int
	// visits, if not zero, is how many paths may take an edge after the senders have ended alike.
	// That steers the walk to each of the receiver's sites, however many paths there are.
	visits int
	// inSenders applies visits to the senders too, so that a loop there cannot use up the walk.
	inSenders bool
	// budget bounds the nodes run.
	budget int
}

// Two turns take a loop round once. The walks that skip paths are for findings, and get the larger
// budgets. The one that skips none gives way to induction soon, and comes back deeper if that fails.
var (
	glance = reach{turns: 2, visits: 2, inSenders: true, budget: 50_000}
	sweep  = reach{turns: 2, visits: 2, budget: 400_000}
	brief  = reach{turns: 2, budget: 15_000}
	deep   = reach{turns: 64, budget: 400_000}
)

// crossing is an edge, with a digest of how the senders ended.
type crossing struct {
	ir.Step
	ending uint64
}

// walker runs the chain symbolically along every path, so the receiver is explored only under each
// sender path's conditions. It forgets nothing, so what it finds is real.
type walker struct {
	*search
	nodes   []ir.Node
	backend smt.Solver
	reach
	// first is the count of steps at which the walk began.
	first int

	machine *symbolic.Machine
	// path lists the nodes run, and forks counts the choices made at each on this path.
	path    []ir.NodeID
	forks   []int
	crossed map[crossing]int
	ending  uint64
	moves   []cert.Move
	// sent is a model of a packet that is sent, once there is one.
	sent smt.Model
	// stopped ends the walk, and skipped says that a part was left out.
	stopped, skipped error
}

// walk follows the paths within reach. If that is all of them and none breaks a goal, the tree of
// paths is a certificate.
func (s *search) walk(r reach) (*cert.Proof, error) {
	w := &walker{
		search:  s,
		nodes:   s.Merged(),
		backend: sat.New(s.Terms),
		reach:   r,
		first:   s.stats.Steps,
		machine: symbolic.New(s.Terms, symbolic.Options{}),
		forks:   make([]int, len(s.Nodes)),
		crossed: map[crossing]int{},
	}
	w.machine.Registers = symbolic.Zeros(s.Terms, s.Registers)
	w.visit(ir.Start, words.New(s.Terms, w.backend).NoFacts().Assume(s.Domain))
	switch {
	case w.stopped != nil:
		return nil, w.stopped
	case w.skipped != nil:
		return nil, w.skipped
	case s.hasNews():
		return nil, nil
	case w.sent == nil:
		return nil, ErrSilent
	}
	return w.prove()
}

func (w *walker) prove() (*cert.Proof, error) {
	w.report("re-checking", w.stats.Steps)
	statement := w.hop.Statement(chain.ForPaths)
	stated, err := statement.Claim()
	if err != nil {
		return nil, err
	}
	certificate := cert.New(stated)
	certificate.Start = w.moves
	certificate.Example = situation.Of(w.Terms, w.sent).Example(stated)
	proof, _, err := equiv.Recheck(w.options.Rechecker).Verify(w.ctx, statement, certificate)
	return proof, err
}

func (w *walker) visit(id ir.NodeID, facts *words.Facts) {
	w.countStep()
	w.machine.Enter(len(w.path))
	node := &w.nodes[id]
	switch {
	case w.stopped != nil:
	case node.Exit == nil && (w.forks[id] >= w.turns || len(w.path) > maxDepth):
		w.skipped = fmt.Errorf("the loop through %s (%s) was not followed to its end", source.StateName(node.Label), node.Pos)
	case node.Exit == nil:
		w.step(id, facts)
	case node.Exit.Verdict == ir.Accept:
		w.moves = append(w.moves, cert.Finished)
		w.finish(facts)
	default:
		w.moves = append(w.moves, cert.Excluded)
	}
}

func (w *walker) countStep() {
	w.stats.Steps++
	if w.stats.Steps%stepsPerPoll != 0 || w.stopped != nil {
		return
	}
	w.report("searching", w.stats.Steps)
	w.stopped = context.Cause(w.ctx)
	if w.stats.Steps-w.first > w.budget || w.spent(w.stats.Steps) {
		w.stopped = errLimit
	}
}

// step runs a node, walks on along each edge, and leaves the walker as it was.
func (w *walker) step(id ir.NodeID, facts *words.Facts) {
	node := &w.nodes[id]
	branches := w.machine.Branches(facts, node.Edges, w.refuted)
	stores := w.machine.Stores(node.Assigns, nil)
	forked, ending := min(1, branches.Count-1), w.ending
	if w.shapesPacket(id) {
		w.ending = term.Mix(ending+1, uint64(w.About[id].Step))
	}
	w.machine.Swap(stores)
	w.moves = append(w.moves, cert.StepLeft)
	w.path = append(w.path, id)
	w.forks[id] += forked
	rationed := w.visits > 0 && branches.Count > 1 && (w.inSenders || id >= w.Junction)
	for i, edge := range node.Edges {
		way := crossing{ir.Step{Node: id, Edge: i}, w.ending}
		switch {
		case branches.Facts[i] == nil:
			w.moves = append(w.moves, cert.Infeasible)
		case rationed && w.crossed[way] >= w.visits:
			w.skipped = errSwept
		default:
			w.crossed[way]++
			w.visit(edge.To, branches.Facts[i])
		}
	}
	w.ending = ending
	w.path = w.path[:len(w.path)-1]
	w.forks[id] -= forked
	w.machine.Swap(stores)
}

// shapesPacket reports whether a node is part of how a sender ends: an emit, a recovery or an exit.
func (w *walker) shapesPacket(id ir.NodeID) bool {
	about := w.About[id]
	if about.Step == chain.None {
		return false
	}
	isExit := about.Origin != chain.None && w.Parts[about.Stage].Automaton.Nodes[about.Origin].Exit != nil
	return isExit || w.Marked[about.Step].Kind >= chain.Emit
}

func (w *walker) refuted(facts *words.Facts) bool {
	refuted, err := facts.Refuted(w.ctx, words.Thorough)
	if err != nil {
		w.stopped = err
	}
	return refuted
}

// finish looks for each cause for which this path breaks a goal.
func (w *walker) finish(facts *words.Facts) {
	if w.sent == nil {
		w.sent = w.solve(facts)
	}
	for _, g := range w.goals {
		if facts.Simplify(w.machine.Value(g.Broken)).IsZero() {
			continue
		}
		for w.stopped == nil {
			model := w.solve(facts.Assume(facts.Simplify(w.machine.Value(w.news(g)))))
			if model == nil {
				break
			}
			if !w.learn(g, w.situationOf(model)) {
				w.skipped = errors.New("a packet that the solver gave did not show what it should")
				break
			}
		}
	}
}

// solve gives a model with a packet of a sensible length, or nil if there is none.
func (w *walker) solve(facts *words.Facts) smt.Model {
	check := func(facts *words.Facts) smt.Model {
		if facts.Impossible() || w.refuted(facts) {
			return nil
		}
		w.stats.SolverCalls++
		answer, model, err := w.backend.Check(w.ctx, facts.Conditions())
		if answer == smt.Unknown {
			w.stopped = err
		}
		if answer == smt.Sat && model == nil {
			return smt.Model{}
		}
		return model
	}
	model := check(facts)
	for _, longest := range packetLengths {
		if model == nil || model[w.Terms.LengthSymbol()] <= uint64(longest) {
			return model
		}
		shorter := check(facts.Assume(w.Terms.Ule(w.Terms.Length(), w.Number(longest))))
		if shorter != nil {
			return shorter
		}
	}
	w.skipped = fmt.Errorf("packets of over %d bytes were not tried", equiv.MaxWitness)
	return nil
}

func (w *walker) situationOf(model smt.Model) *situation.Situation {
	at := situation.Of(w.Terms, model)
	w.unmerge(at)
	return at
}

// unmerge renumbers the steps of choices, since a node that stands for controls runs as several.
func (w *walker) unmerge(at *situation.Situation) {
	for i, id := range w.path {
		if !w.About[id].Control || len(at.Choices) == 0 {
			continue
		}
		run, err := w.runner.Run(at.World())
		if err != nil {
			return
		}
		// The choices before this stage's controls are in place, and those after do not matter yet.
		inStage := func(s ir.Step) bool {
			return w.About[s.Node].Control && w.About[s.Node].Stage == w.About[id].Stage
		}
		first := slices.IndexFunc(run.Steps, inStage)
		extra := len(run.Steps) - len(slices.DeleteFunc(run.Steps, inStage)) - 1
		for j := range at.Choices {
			if first >= i && at.Choices[j].Step > first {
				at.Choices[j].Step += extra
			}
		}
	}
}
