package interop

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim/chain"
	"github.com/parsegate/parsegate/equiv/internal/situation"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// cause is why a run breaks a goal.
type cause struct {
	site chain.Place
	// steps are the senders' part in it, in order.
	steps []int
	// excuse takes in this run, and only others that have the same cause.
	excuse excuse
	// tested are the bytes of the input on which both a sender and the receiver branch.
	tested []uint64
}

// learn takes a situation that breaks g. If its cause is new, it becomes a suspect. learn reports
// whether the situation was as claimed and not yet excused.
func (s *search) learn(g *goal, at *situation.Situation) bool {
	run := s.shows(at, s.news(g))
	if run == nil {
		return false
	}
	if g.Kind == chain.Unexplored {
		site := s.Sites[g.Site]
		g.excuses = append(g.excuses, excuse{})
		s.gaps = append(s.gaps, Gap{site.Pos, site.Reason})
		return true
	}
	why := s.newTrace(at, run).explain(g)
	g.excuses = append(g.excuses, why.excuse)
	name := s.nameCause(g, why)
	if s.known[name] {
		return true
	}
	s.known[name] = true
	s.record(g, at, why)
	for _, offset := range why.tested {
		if s.Unchanged() && offset < uint64(len(at.Packet)) {
			s.leads = append(s.leads, lead{at, offset})
		}
	}
	return true
}

// nameCause gives one name to the causes that make one finding.
func (s *search) nameCause(g *goal, why cause) string {
	switch g.Kind {
	case Rejected:
		return fmt.Sprint(g.Kind, why.site, why.steps) + s.Sites[g.Site].Reason
	case Misread:
		return fmt.Sprint(g.Kind, g.Group.Name, why.steps)
	default:
		return fmt.Sprint(g.Kind, why.site, why.steps) // one wrong turn often misses several headers
	}
}

// record makes a suspect of the simplest situation with the same cause.
func (s *search) record(g *goal, found *situation.Situation, why cause) {
	condition := s.Terms.And(g.Broken, s.condition(why.excuse))
	at := s.simplify(found, condition)
	again := s.newTrace(at, s.shows(at, condition)).explain(g)
	if again.site != why.site || !slices.Equal(again.steps, why.steps) {
		at = found
	}
	f := suspect{kind: g.Kind, site: why.site, runs: s.apart(at, s.shows(at, condition))}
	if f.runs == nil {
		s.gaps = append(s.gaps, unconfirmed(why.site, at.Packet, errors.New("a stage takes another path alone")))
		return
	}
	for _, index := range why.steps {
		f.path = append(f.path, s.Marked[index].Place)
	}
	switch g.Kind {
	case Rejected:
		f.reason = s.Sites[g.Site].Reason
	case Missed:
		f.fields = s.missedHeaders()
	default:
		f.fields = s.misreadFields(g.Group)
	}
	s.suspects = append(s.suspects, f)
}

// missedHeaders lists those of the latest run.
func (s *search) missedHeaders() (missed []Mismatch) {
	for _, g := range s.goals {
		if g.Kind != Missed {
			continue
		}
		for _, l := range g.Group.Links {
			if s.isTrue(l.Missed(s.Terms)) {
				missed = append(missed, Mismatch{Sent: l.Sent.Header, Read: l.Read.Header})
				break
			}
		}
	}
	return missed
}

// misreadFields lists those of a group in the latest run.
func (s *search) misreadFields(group *chain.Group) (misread []Mismatch) {
	for _, l := range group.Links {
		if s.isTrue(l.Differs) {
			misread = append(misread, Mismatch{l.Sent.Path, l.Read.Path, s.value(l.Values[0]), s.value(l.Values[1])})
		}
	}
	return misread
}

// explain finds the receiver's site, and then the senders' steps that made what it looked at there.
func (t *trace) explain(g *goal) (why cause) {
	from := t.newOrigins(g.Kind == Misread)
	why.excuse = excuse{}
	switch g.Kind {
	case Misread:
		why.site = t.explainValues(g.Group, from)
	case Rejected:
		why.site = t.Sites[g.Site].Place
		branches := func(time int) bool { return len(t.Nodes[t.Steps[time].Node].Edges) > 1 }
		t.explainBranch(t.lastInReceiver(branches), from)
	default:
		turn := t.wrongTurn(g.Group)
		t.explainBranch(turn, from)
		why.site = t.placeAt(turn + 1)
		if taken := t.at(turn + 1).Step; taken != chain.None {
			why.excuse[taken] = true
		}
	}
	why.tested = slices.Sorted(maps.Keys(from.tested))
	why.steps = t.stepsOf(from)
	recovered := slices.IndexFunc(t.Marked, func(s chain.Step) bool { return s.Kind == chain.Recovery && t.passed(s) })
	switch {
	case recovered >= 0:
		// A sender that sends what its own parser rejected has no other cause worth naming.
		why.steps = []int{recovered}
	case t.Unchanged():
		// Side by side, an excuse can have only one step of the senders.
		why.steps = why.steps[max(0, len(why.steps)-1):]
	default:
		t.pinRivals(why.excuse, from)
	}
	for _, step := range why.steps {
		why.excuse[step] = true
	}
	return why
}

// stepsOf gives the senders' steps that made some bits, in order.
func (t *trace) stepsOf(from *origins) (steps []int) {
	for _, time := range slices.Sorted(maps.Keys(from.makers)) {
		step := t.at(time).Step
		if step != chain.None && t.inSender(time) && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	if len(steps) == 0 {
		return t.lastStep()
	}
	return steps
}

// lastInReceiver gives the last time in the receiver that passes a test, or else that of the junction.
func (t *trace) lastInReceiver(test func(time int) bool) int {
	time := len(t.Steps) - 1
	for t.Steps[time].Node != t.Junction && !test(time) {
		time--
	}
	return time
}

// wrongTurn is the receiver's last branch from which it could still have come to the header missed.
func (t *trace) wrongTurn(g *chain.Group) int {
	if t.ahead[g] == nil {
		t.ahead[g] = t.nodesBefore(g)
	}
	return t.lastInReceiver(func(time int) bool { return t.at(time).Decides && t.ahead[g][t.Steps[time].Node] })
}

// nodesBefore marks the receiver's nodes from which it can come to make a group's header valid.
func (s *search) nodesBefore(g *chain.Group) []bool {
	flags := map[ir.Reg]bool{}
	for _, l := range g.Links {
		for _, reg := range ir.RegistersIn(l.Read.Present) {
			flags[reg] = true
		}
	}
	before := make([]bool, len(s.Nodes))
	raises := func(a ir.Assign) bool { return flags[a.Reg] && !a.Value.IsZero() }
	leadsOn := func(e ir.Edge) bool { return before[e.To] }
	for changed := true; changed; {
		changed = false
		for id := len(s.Nodes) - 1; id > int(s.Junction); id-- {
			node := &s.Nodes[id]
			if !before[id] && (slices.ContainsFunc(node.Assigns, raises) || slices.ContainsFunc(node.Edges, leadsOn)) {
				before[id], changed = true, true
			}
		}
	}
	return before
}

// explainBranch finds the senders' steps that wrote or tested what a branch of the receiver looked at.
func (t *trace) explainBranch(branch int, from *origins) {
	about := t.at(branch)
	if !about.Decides {
		return
	}
	// A packet is too short because of where its sender stopped, whatever the offset was made of.
	taken := t.Receiver().Automaton.Nodes[about.Origin].Edges[t.Steps[branch].Edge]
	if taken.Guard.Contains(term.OpLength) {
		return
	}
	from.followBranch(branch)
	for time := range branch {
		if !t.inSender(time) || !t.at(time).Decides || t.at(time+1).Origin != chain.None {
			continue
		}
		tested := t.newOrigins(false)
		tested.followBranch(time)
		for offset := range tested.bytes {
			if from.bytes[offset] {
				from.makers[time+1], from.tested[offset] = true, true
			}
		}
	}
}

func (t *trace) placeAt(time int) chain.Place { return t.PlaceOf(t.Steps[time].Node) }

// explainValues finds where the receiver last stored into a group. The senders' part is where they
// put the bits that it took for the first field that differs or, if they only read the packet too,
// where they last stored into the group.
func (t *trace) explainValues(g *chain.Group, from *origins) chain.Place {
	end := len(t.Steps)
	lastStore := func(of func(chain.Link) *chain.Field) (time int) {
		for _, l := range g.Links {
			for _, reg := range ir.RegistersIn(of(l).Bits...) {
				time = max(time, t.latest(reg, end).time)
			}
		}
		return time
	}
	if t.Unchanged() {
		from.makers[lastStore(func(l chain.Link) *chain.Field { return l.Sent })] = true
	} else {
		first := slices.IndexFunc(g.Links, func(l chain.Link) bool { return t.valueAt(l.Differs, end) != 0 })
		for _, limb := range g.Links[first].Read.Bits {
			from.follow(limb, ^uint64(0), end)
		}
	}
	junction := t.lastInReceiver(func(int) bool { return false })
	return t.placeAt(max(junction+1, lastStore(func(l chain.Link) *chain.Field { return l.Read })))
}

// lastStep stands for a run of the senders that had no hand in what the receiver looked at: the
// last header emitted, or else the way out.
func (t *trace) lastStep() []int {
	for _, kind := range []chain.StepKind{chain.Emit, chain.Branch} {
		for time := range slices.Backward(t.Steps) {
			step := t.at(time).Step
			if step != chain.None && t.inSender(time) && t.Marked[step].Kind == kind {
				return []int{step}
			}
		}
	}
	return nil
}

// pinRivals narrows an excuse to the runs that emit the same headers, and in which the same steps
// write the registers that the bits went through. So a later write cannot hide behind this cause.
func (t *trace) pinRivals(e excuse, from *origins) {
	if t.writers == nil {
		t.writers = map[ir.Reg][]int{}
		for id, node := range t.Nodes {
			for _, a := range node.Assigns {
				if step := t.About[id].Step; step != chain.None {
					t.writers[a.Reg] = append(t.writers[a.Reg], step)
				}
			}
		}
	}
	pin := func(step int) { e[step] = t.passed(t.Marked[step]) }
	for reg := range from.through {
		for _, step := range t.writers[reg] {
			pin(step)
		}
	}
	for index, step := range t.Marked {
		if step.Kind == chain.Emit || step.Kind == chain.Recovery {
			pin(index)
		}
	}
}
