package equiv

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt"
	"github.com/parsegate/parsegate/internal/smt/words"
)

// MaxWitness is the length in bytes of the longest packet that is looked for. It is well above
// any frame that a device delivers, and a witness must be held in memory and replayed many times.
const MaxWitness = 1 << 20

// differenceKind is what makes two differences the same to a user.
type differenceKind struct {
	kind claim.Kind
	name string
	// sites are the places in the sources that are to blame.
	sites [2]diag.Pos
}

// kindOf names a broken goal. Different verdicts are blamed on the side that ended worse, and
// different reasons or lengths on both. A field is told by its name alone.
func (p *problem) kindOf(kind claim.Kind, name string, at pair) differenceKind {
	result := differenceKind{kind: kind, name: name}
	exits := p.claim.Exits(at)
	for side, exit := range exits {
		worst := exit.Verdict < exits[1-side].Verdict || exit.Verdict < ir.Reject
		blamed := kind == claim.Reason || kind == claim.Length || kind <= claim.Verdict && worst
		if !blamed {
			continue
		}
		result.sites[side] = p.claim.Nodes[side][at[side]].Pos
		result.name = strings.TrimSpace(result.name + " " + exit.Reason)
		if result.sites[side].File == "" {
			// Without line information, the node's number still tells the places apart.
			result.sites[side] = diag.Pos{File: p.claim.Automata[side].Name, Line: int(at[side])}
		}
	}
	return result
}

// findings are the confirmed differences, the shortest of each kind.
type findings struct {
	kinds     []differenceKind
	witnesses []*Witness
	// unmodelled is a run that reaches something unmodelled, and so shows nothing.
	unmodelled *Witness
}

func (f *findings) isEmpty() bool { return len(f.witnesses) == 0 && f.unmodelled == nil }

// toBeat gives the length below which a packet would be news: of that kind, or with nil of any.
func (f *findings) toBeat(kind *differenceKind) int64 {
	length := int64(MaxWitness + 1)
	for i, w := range f.witnesses {
		if kind == nil || f.kinds[i] == *kind {
			length = min(length, int64(len(w.Packet)))
		}
	}
	return length
}

func (f *findings) add(kind differenceKind, w *Witness) {
	at := slices.Index(f.kinds, kind)
	switch {
	case kind.kind == claim.Unmodelled:
		f.unmodelled = w
	case at >= 0:
		f.witnesses[at] = w
	default:
		f.kinds = append(f.kinds, kind)
		f.witnesses = append(f.witnesses, w)
	}
}

// hunt looks for real differences. It runs both sides from the start and forgets nothing, the
// shortest packets first, and follows only a few paths into each place where the search would cut.
//
// Every path is one that runs can take, so a model of its facts is a real packet. Facts only grow
// along a path, and with them its least length. So once the next pending path cannot beat the best
// packet, none can.
type hunt struct {
	*keyMaker
	found *findings
	// all looks for every kind of difference, not just the shortest.
	all     bool
	pending queue[path]
	// visits counts the paths that were followed on from each key.
	visits map[key]int
	// aim is set in a dive, and says from which nodes to go on.
	aim func(pair) bool
	// chain is how many bytes an offset may depend on in an optional hunt. Then they are pinned, so that the facts of
	// a path stay simple however long it gets.
	chain int
	// isCursory says that a miss costs little, since there is a packet already or other hunts follow.
	isCursory bool
	// laps is that of the path in hand.
	laps int
	// longest is the length of a packet that is known from elsewhere, or else MaxWitness.
	longest int64
}

// path is a run that waits at a cut. No packet of under shortest bytes takes it.
type path struct {
	position
	registers []*term.Term
	shortest  int64
	key       key
	// laps counts the turns of loops so far. Only a dive keeps count.
	laps int
}

// shorterHuntSteps bounds what a hunt in loops spends on a shorter packet, once there is one. Paths
// through loops are many, and few are shorter.
const shorterHuntSteps = 3000

// shorterHuntCalls does the same for the questions to a solver, which take milliseconds each.
const shorterHuntCalls = 80

func (p *problem) newHunt(chosen strategy, found *findings, all bool) *hunt {
	// A cut forgets nothing here, so it may come early.
	chosen.tailForks = 1
	h := &hunt{found: found, all: all, visits: map[key]int{}, longest: MaxWitness, chain: 2 * maxChained}
	h.keyMaker = newKeyMaker(newStepper(p, chosen, h))
	return h
}

func (p *problem) hunt(chosen strategy, found *findings, all bool) {
	p.newHunt(chosen, found, all).run()
}

func (h *hunt) run() {
	found, all := h.found, h.all
	h.pending.before = func(x, y path) int { return cmp.Compare(x.shortest, y.shortest) }
	h.grow(h.zeroRegisters(), position{facts: h.domain})
	lastCall := math.MaxInt
	for !h.over() && h.pending.Len() > 0 && h.words.BackendCalls < lastCall {
		next := h.pending.pop()
		if !all && next.shortest >= found.toBeat(nil) || next.shortest > h.longest {
			return
		}
		if h.visits[next.key] >= h.strategy.visits {
			continue
		}
		h.visits[next.key]++
		if h.visits[next.key] == 1 {
			h.siteAt(next.at).keys++
		}
		if !all && len(found.witnesses) > 0 {
			next.facts = next.facts.Assume(h.atMost(found.toBeat(nil) - 1))
			if h.hasLoop() {
				h.limit = min(h.limit, h.stats.Steps+shorterHuntSteps)
			}
		}
		if h.hasLoop() && h.isOptional() {
			lastCall = min(lastCall, h.words.BackendCalls+shorterHuntCalls)
		}
		h.grow(next.registers, next.position)
	}
}

// cut implements leaves. The hunt makes no certificate, so the move means nothing.
func (h *hunt) cut(p position) cert.Move {
	var name key
	if h.aim == nil {
		arrived := h.sample(p)
		name = h.keyOf(arrived)
		name.control = term.Mix(name.control, h.divergence(arrived))
	}
	if h.visits[name] < h.strategy.visits && (h.aim == nil || h.aim(p.at)) {
		if h.isOptional() {
			p.facts = h.narrow(p.facts)
		}
		h.pending.push(path{
			position:  position{at: p.at, facts: p.facts, steps: p.steps},
			registers: slices.Clone(h.machine.Registers),
			shortest:  p.facts.Least(h.length()),
			key:       name,
			laps:      h.laps + min(p.turns-p.catchUps, 1),
		})
	}
	return cert.Infeasible
}

// divergence digests how far the sides have drifted apart, so that a path on which they have is
// not dropped for a shorter one on which they agree.
func (h *hunt) divergence(s *sample) (digest uint64) {
	// First, which goals would not plainly hold if both sides accepted now.
	isDead := func(reg ir.Reg) bool { return s.registers.of(reg) == nil }
	for i, goal := range h.claim.OnAccept {
		if slices.ContainsFunc(h.registersIn(goal.Holds), isDead) {
			continue
		}
		if !s.facts.Simplify(h.machine.Value(goal.Holds)).IsOnes() {
			digest = term.Mix(digest, uint64(i))
		}
	}
	// Then, how far each of the leader's offsets is from the nearest of the follower's.
	var offsets [2][]words.Form
	for reg, u := range h.live(s.at) {
		form, ok := s.facts.Congruent(s.registers.of(reg))
		if u.position && ok {
			offsets[h.layout.owner(reg)] = append(offsets[h.layout.owner(reg)], form)
		}
	}
	for _, x := range offsets[h.strategy.leader] {
		nearest := int64(endless)
		for _, y := range offsets[h.strategy.leader.Other()] {
			gap := y.Const - x.Const
			if slices.Equal(x.Addends, y.Addends) && max(gap, -gap) < max(nearest, -nearest) {
				nearest = gap
			}
		}
		digest = term.Mix(digest, uint64(nearest))
	}
	return digest
}

// finish implements leaves. It looks for a packet that breaks each goal and is shorter than the known.
func (h *hunt) finish(p position, exits claim.Exits) {
	if !h.all && p.facts.Least(h.length()) >= h.found.toBeat(nil) {
		return
	}
	h.violations(p, exits, func(goal claim.Goal, facts *words.Facts) bool {
		kind := h.kindOf(goal.Kind, goal.Name, p.at)
		limit := h.found.toBeat(nil)
		if h.all {
			limit = h.found.toBeat(&kind)
		}
		if kind.kind == claim.Unmodelled && h.found.unmodelled != nil {
			return true
		}
		if model := h.modelOf(facts, limit-1); model != nil {
			if w := h.confirm(model, kind); w != nil {
				h.found.add(kind, w)
			}
		}
		return !h.over()
	})
}

func (h *hunt) isOptional() bool { return h.isCursory || !h.all && len(h.found.witnesses) > 0 }

// modelOf spares an optional hunt the question whether a long path has any at all.
func (h *hunt) modelOf(facts *words.Facts, longest int64) smt.Model {
	if !h.isOptional() || !h.isChained(facts) {
		return h.shortestModel(facts, longest)
	}
	if pinned := h.pinBytes(facts); pinned != facts {
		return h.bisectLength(pinned, longest)
	}
	return nil
}

// shortestModel meets facts with a packet of at most longest bytes. It is as short as there is, unless
// that is hard to know.
func (p *problem) shortestModel(facts *words.Facts, longest int64) smt.Model {
	if pinned := p.pinBytes(facts); pinned != facts {
		if model := p.bisectLength(pinned, longest); model != nil {
			return model
		}
	}
	return p.bisectLength(facts, longest)
}

// bisectLength is a binary search: no packet is under shortest bytes, and best is the one of longest+1.
func (p *problem) bisectLength(facts *words.Facts, longest int64) (best smt.Model) {
	shortest := facts.Least(p.length())
	for try := shortest; shortest <= longest; {
		answer, model := p.solve(facts.Assume(p.atMost(try)))
		switch answer {
		case smt.Sat:
			best = model
			longest = int64(model[p.terms.LengthSymbol()]) - 1
		case smt.Unsat:
			shortest = try + 1
		default:
			return best
		}
		// The lower bound is usually exact. If not, see whether there is any packet before halving.
		try = (shortest + longest) / 2
		if best == nil {
			try = longest
		}
	}
	return best
}

func (p *problem) atMost(length int64) *term.Term {
	return p.terms.Ule(p.terms.Length(), p.terms.Const(uint64(length), term.MaxWidth))
}

// mayHold is solve for when only the answer matters. It takes "unknown" for "yes".
func (p *problem) mayHold(facts *words.Facts) bool {
	if pinned := p.pinBytes(facts); pinned != facts {
		if answer, _ := p.solve(pinned); answer == smt.Sat {
			return true
		}
	}
	if facts.Impossible() {
		return false
	}
	p.words.BackendCalls++
	answer, err := smt.Decide(p.ctx, p.finder, facts.Conditions())
	if p.stopped == nil {
		p.stopped = err
	}
	return answer != smt.Unsat
}

// solve asks about all of facts.
func (p *problem) solve(facts *words.Facts) (smt.Answer, smt.Model) {
	if facts.Impossible() {
		return smt.Unsat, nil
	}
	p.words.BackendCalls++
	answer, model, err := p.finder.Check(p.ctx, facts.Conditions())
	if p.stopped == nil {
		p.stopped = err
	}
	return answer, model
}
