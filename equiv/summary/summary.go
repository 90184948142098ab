// Package summary runs each side of a claim once, along all its paths together, and lists what must
// then be shown for the claim to hold. Where paths join, each register becomes a choice among the
// values that arrive. So the work follows the size of a program and not the number of its paths, and
// code that is alike on both sides gives the very same terms.
//
// It is in the trusted base. It takes advice, but turns all that it takes into obligations.
package summary

import (
	"errors"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// maxVisits is the kernel's limit on the instructions that its verifier looks at.
const maxVisits = 1 << 20

// ErrEndless says that a loop was still turning at the limit.
var ErrEndless = errors.New("a loop does not end within the limit of steps")

// Visit is one execution of a node, for all the runs that have come to it together.
type Visit struct {
	// Number counts the visits of both sides from 1, the left side's first. It tells havocs apart.
	Number int
	Side   claim.Side
	Node   ir.NodeID
	// Joins says that no node is run: two arrivals are united in front of it, or two endings are compared.
	Joins bool
	// Like is, if they are compared, what the left side has in the place of the term that advice is asked for.
	Like *term.Term
	// Turn counts how often the runs have come back to this node, if it is the head of a loop.
	Turn int
	// Path holds exactly for those runs.
	Path []*term.Term
}

// Lemma says that From equals To wherever all of Given hold.
type Lemma struct {
	Given    []*term.Term
	From, To *term.Term
}

// Obligation is a list of conditions that must not hold together. The last is the one in question.
type Obligation struct {
	Conditions []*term.Term
	// Failure says what it means if they can.
	Failure string
	// Advised marks one that stems from advice, and not from the claim.
	Advised bool
}

// Guide gives advice, and is handed the obligations. An error from it ends the walk.
type Guide interface {
	Begin(*Visit) error
	// IsUnreachable may say that no run visits a node this time, so that it is left out.
	IsUnreachable(*Visit) bool
	// Advise may give a lemma from a term that the visit has computed.
	Advise(visit *Visit, computed *term.Term) *Lemma
	Discharge(Obligation) error
}

// arrival stands for the runs that meet path, and gives their registers. Nobody changes either slice.
type arrival struct {
	path      []*term.Term
	registers []*term.Term
}

// ending is all the runs of one side that end in the same way.
type ending struct {
	exit *ir.Exit
	arrival
}

type walker struct {
	claim *claim.Claim
	terms *term.Builder
	guide Guide
	*reader
	visits int
}

// Walk hands guide the obligations of a claim. If it returns nil and all of them are met, the claim holds.
//
// The invariant is that each run in the domain belongs to exactly one arrival that waits at a node or
// has ended, and that this arrival has its registers. A visit splits an arrival among the node's edges, and a
// join unites several. An edge to a fault is shown to be taken by no run. So once nothing waits, every run
// has ended, and the goals are asked of each pair of endings.
func Walk(c *claim.Claim, guide Guide) error {
	w := &walker{claim: c, terms: c.Terms, guide: guide}
	w.reader = newReader(c.Terms, guide)
	// With no exits, the assumption admits each packet that it does with any.
	start := arrival{path: slices.Clip(c.Terms.And(c.Domain, c.Assumption(claim.Exits{})).Conjuncts())}
	for _, register := range c.Registers {
		start.registers = append(start.registers, c.Terms.Const(0, register.Width))
	}
	var endings [2][]ending
	for side := range endings {
		var err error
		endings[side], err = w.run(claim.Side(side), start)
		if err != nil {
			return err
		}
	}
	for _, right := range endings[claim.Right] {
		// Two endings of one side share no run, so one with the very same path is the only partner.
		partners := endings[claim.Left]
		samePath := func(left ending) bool { return slices.Equal(left.path, right.path) }
		if twin := slices.IndexFunc(partners, samePath); twin >= 0 {
			partners = partners[twin : twin+1]
		}
		for _, left := range partners {
			if err := w.compare(left, right); err != nil {
				return err
			}
		}
	}
	return nil
}

// run takes one side from its start to its endings.
func (w *walker) run(side claim.Side, start arrival) ([]ending, error) {
	nodes := w.claim.Nodes[side]
	pending := newAgenda(nodes)
	pending.add(ir.Start, start)
	var exits []ir.NodeID
	ended := map[ir.Exit][]arrival{}
	for {
		id, turn, arrivals := pending.take()
		if arrivals == nil {
			break
		}
		if exit := nodes[id].Exit; exit != nil {
			if ended[*exit] == nil {
				exits = append(exits, id)
			}
			ended[*exit] = append(ended[*exit], arrivals...)
			continue
		}
		joined, err := w.join(Visit{Side: side, Node: id}, arrivals)
		if err != nil {
			return nil, err
		}
		if err := w.visit(&Visit{Side: side, Node: id, Turn: turn}, joined, pending); err != nil {
			return nil, err
		}
	}
	endings := make([]ending, len(exits))
	for i, id := range exits {
		joined, err := w.join(Visit{Side: side, Node: id}, ended[*nodes[id].Exit])
		if err != nil {
			return nil, err
		}
		endings[i] = ending{nodes[id].Exit, joined}
	}
	return endings, nil
}

// begin numbers a visit by the runs of an arrival, and turns to them.
func (w *walker) begin(visit *Visit, by arrival) error {
	w.visits++
	if w.visits > maxVisits {
		return ErrEndless
	}
	visit.Number, visit.Path = w.visits, by.path
	w.enter(visit, by, visit.Number)
	return w.guide.Begin(visit)
}

// proveLemmas ends a visit with the obligations for the advice that it took.
func (w *walker) proveLemmas() error {
	for _, lemma := range w.taken {
		conditions := with(lemma.Given, Differ(w.terms, lemma.From, lemma.To))
		if err := w.guide.Discharge(Obligation{conditions, "a lemma can be false", true}); err != nil {
			return err
		}
	}
	return nil
}

// visit runs a node, and sends what arrived along its edges.
func (w *walker) visit(visit *Visit, from arrival, pending *agenda) error {
	if err := w.begin(visit, from); err != nil {
		return err
	}
	if w.guide.IsUnreachable(visit) {
		return w.guide.Discharge(Obligation{from.path, "a node called unreachable can be reached", true})
	}
	nodes := w.claim.Nodes[visit.Side]
	node := &nodes[visit.Node]
	registers := from.registers
	if len(node.Assigns) > 0 {
		registers = slices.Clone(registers)
	}
	for _, assign := range node.Assigns {
		registers[assign.Reg] = w.read(assign.Value)
	}
	guards := make([]*term.Term, len(node.Edges))
	for i, edge := range node.Edges {
		guards[i] = w.read(edge.Guard)
	}
	if err := w.proveLemmas(); err != nil {
		return err
	}
	passed := from.path
	for i, edge := range node.Edges {
		guard, exit := guards[i], nodes[edge.To].Exit
		switch {
		case guard.IsZero():
		case exit != nil && exit.Verdict < ir.Reject:
			// No run takes this edge, so the paths of the later ones need not mention it.
			failure := "the " + visit.Side.String() + " side can end as " + exit.Verdict.String() + ": " + exit.Reason
			if err := w.guide.Discharge(Obligation{Conditions: with(passed, guard), Failure: failure}); err != nil {
				return err
			}
		default:
			pending.add(edge.To, arrival{with(passed, guard), registers})
			passed = with(passed, w.terms.Not(guard))
		}
		if guard.IsOnes() {
			break
		}
	}
	return nil
}

// with gives a path with one more condition, and leaves the old one as it is.
func with(path []*term.Term, condition *term.Term) []*term.Term {
	if condition.IsOnes() {
		return path
	}
	return append(slices.Clip(path), condition)
}
