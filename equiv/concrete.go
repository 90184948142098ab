package equiv

import (
	"github.com/parsegate/parsegate/equiv/internal/trial"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

var (
	// glance comes before the search about a spec, which mostly takes milliseconds and mostly ends in a proof.
	glance = trial.Effort{PerTerm: 60, Most: 500_000}
	// onPrograms comes before the search about two programs. It costs the largest under half a second.
	onPrograms = trial.Effort{PerTerm: 1500, Most: 20_000_000}
	// onAlarm comes before learning, or before a dear search, and takes a tenth of a second at most.
	onAlarm = trial.Effort{PerTerm: 5000, Most: 4_000_000}
	// onSuspicion is for a search that suspects a difference, and has no packet for it.
	onSuspicion = trial.Effort{PerTerm: 30_000, Most: 30_000_000}
)

// shorteningSteps bounds the hunt for a shorter packet than a concrete run found. Where there is one, it
// nearly always lies on one of the first paths.
const shorteningSteps = 20_000

func (p *problem) question() trial.Question {
	return trial.Question{Claim: p.claim, Goals: p.goals, IsPossible: p.isPossible}
}

// tryFirst runs concrete inputs before any search, and reports whether that settled the claim.
func (p *problem) tryFirst(found *findings, all bool) bool {
	if p.suitsSummary() {
		return p.tryConcrete(onPrograms, found, all)
	}
	if p.hasLongSum() {
		return p.tryConcrete(onAlarm, found, all)
	}
	return p.tryConcrete(glance, found, all)
}

// hasLongSum reports whether a side has a checksum, about which each query takes a tenth of a second.
func (p *problem) hasLongSum() (found bool) {
	term.Walk(func(t *term.Term) bool {
		found = found || t.Op == term.OpSum && len(t.Args) >= trial.LongSum
		return t.Contains(term.OpSum)
	}, termsOf(p.claim.Nodes)...)
	return found
}

// tryConcrete reports whether it found a witness, and no more are asked for. With all, the search lists the
// kinds, and the witness is kept in case that finds none in time.
func (p *problem) tryConcrete(effort trial.Effort, found *findings, all bool) bool {
	if p.spare != nil {
		return false
	}
	p.report("finding a packet")
	s := trial.Find(p.ctx, p.question(), effort)
	if s == nil {
		return false
	}
	p.spare = p.replay(s, p.runners(true))
	if p.spare == nil || all {
		return false
	}
	// Specs are small enough to afford the shortest packet, unless each shorter path has a checksum to prove.
	if !p.suitsSummary() && !p.hasLongSum() {
		p.analyse()
		short := p.strategies(Options{})[0]
		short.steps = shorteningSteps
		h := p.newHunt(short, found, false)
		h.longest, h.isCursory = int64(len(p.spare.Packet)), true
		h.run()
	}
	if found.toBeat(nil) > int64(len(p.spare.Packet)) {
		found.add(p.kindsIn(p.spare)[0], p.spare)
	}
	return true
}
