package lift

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/option"
)

// bpf_clone_redirect runs the programs at a device's egress before it returns. They may read and change every map
// and global of the caller, send records to its buffers, and overwrite its target.
//
// So each such call begins an era, and the era is part of each offset in the memories of a home. What a run wrote in
// one era is not there in the next, which starts with new unknown contents. Both sides share those. That is sound
// because they also end each era alike: the views of a home show the one that the probe chooses.

// eraName counts such calls.
const eraName = "clone.era"

// cloneModel leaves the call itself to the table.
func cloneModel(name string) model {
	if name != "bpf_clone_redirect" {
		return nil
	}
	return func(m *machine) value {
		if !m.hasEras {
			m.assume("no program that meets a clone of the packet uses its maps or globals, or chooses a target")
			return m.unknownCall()
		}
		// A clone for a device's ingress waits in a queue until the program has ended.
		const ingress = 1
		meets := m.b.And(m.doubt(Egress), m.b.Not(m.hasFlag(m.argument64(asm.R3), ingress)))
		turn := m.now(m.turns(ir.Calls))
		result := m.callWith(m.onlyIf(meets, m.seenAtEgress()))
		if !meets.IsZero() && !m.ended {
			m.beginEra(meets, turn)
		}
		return result
	}
}

// seenAtEgress stands for the target, and for the records that come before any of the other program's.
func (m *machine) seenAtEgress() *term.Term {
	// A sum does not depend on which buffers a side names.
	reserved := m.number(0)
	for _, h := range m.mapHomes() {
		holdsOne := m.b.Not(m.is(m.now(m.reservation(h.subject)), 0))
		reserved = m.b.Add(reserved, m.onlyIf(holdsOne, m.nameless("a reservation in "+h.subject.Name, wordBits)))
	}
	words := []*term.Term{m.now(m.turns(ir.Events))}
	for _, view := range m.viewTarget(m.now, viaDevice) {
		words = append(words, view.words...)
	}
	return m.digest(reserved, words...)
}

// beginEra does so if a condition holds. turn is that of the call.
func (m *machine) beginEra(when, turn *term.Term) {
	b, era := m.b, m.b.Add(m.now(m.location(eraName)), m.b.ZeroExtend(when, wordBits))
	homes, usesRecord := m.changeableHomes()
	if usesRecord || m.describe == nil {
		m.require(b.Not(when), ir.Exit{Verdict: ir.Unmodelled, Reason: fmt.Sprintf(
			"a clone before a lookup that is the verdict, or beside a record, is not modelled if %s; %s says that none does",
			Egress.Condition(), option.Ignore.With(string(Egress)))})
		return
	}
	m.set(m.location(eraName), number(era))
	for _, h := range homes {
		m.setIf(when, m.growth(h), number(m.number(0)))
		m.setIf(when, m.calledOn(h), number(b.AddConst(turn, 1)))
		m.setIf(when, m.history(h), number(m.digest(m.now(m.history(h)), era)))
	}
	for _, r := range m.regionsInUse() {
		if r.kind == sharedRegion && isChangeable(r.home) && (r.home.spec == nil || !isArray(r.home.spec)) {
			m.loseKey(r, when, era)
		}
	}
	chooses := b.And(when, m.nameless("a program at egress chooses a target", 1, era))
	m.setIf(chooses, m.location(targetWayName), number(m.number(viaNothing)))
}

// loseKey lets a pointer lead to any entry, since its own may have been deleted and its memory used again. A word
// that is too wide for a key leads to memory that the map no longer shows.
func (m *machine) loseKey(r *region, when, era *term.Term) {
	before := append(m.keyOf(r), m.now(m.detached(r)), m.now(m.history(r.home)), era)
	for i, loc := range r.key {
		name := fmt.Sprintf("word %d of %d in the key of %s after a clone", i, len(r.key), r.name)
		m.setIf(when, loc, number(m.nameless(name, wordBits, before...)))
	}
	m.setIf(when, m.detached(r), number(m.number(0)))
}

// isChangeable reports whether another program can write to a home.
func isChangeable(h *home) bool { return !h.readOnly && !h.reserved }

// changeableHomes lists those of the maps and globals that the program names.
func (m *machine) changeableHomes() (homes []*home, usesRecord bool) {
	homes = slices.Clone(m.mapHomes())
	usesRecord = slices.ContainsFunc(homes, func(h *home) bool { return m.cellsOf(h) != nil })
	for _, ins := range m.code {
		if !ins.IsLoadFromMap() || ins.Src != asm.PseudoMapValue {
			continue
		}
		switch r := m.immediate(ins).region; {
		case r == nil, slices.Contains(homes, r.home):
		case r.home == nil:
			usesRecord = true
		default:
			homes = append(homes, r.home)
		}
	}
	return slices.DeleteFunc(homes, func(h *home) bool { return !isChangeable(h) }), usesRecord
}

// era gives the present one for a home, or zero if no other program can change that.
func (m *machine) era(h *home) *term.Term {
	if !m.hasEras || !isChangeable(h) {
		return m.number(0)
	}
	return m.now(m.location(eraName))
}

func (l *lifter) probedEra() *term.Term {
	if !l.hasEras {
		return l.number(0)
	}
	return l.onlyIf(l.doubt(Egress), l.b.ZeroExtend(l.b.Input(ir.ProbeNumber, 32), wordBits))
}

// inEra gives the offset in a home's memories for one in a value, which is below farOffset.
func (l *lifter) inEra(era, offset *term.Term) *term.Term {
	const eraSize = 1 << 32
	if era.IsZero() {
		return offset
	}
	return l.b.Add(offset, l.b.Mul(era, l.number(eraSize)))
}

// atStartOf gives something about a home at the start of an era. atFirst is what it was before the run.
func (l *lifter) atStartOf(era *term.Term, h *home, what string, atFirst *term.Term, args ...*term.Term) *term.Term {
	if era.IsZero() {
		return atFirst
	}
	name := fmt.Sprintf("%s of %s after a clone/%d", what, h.name, len(args))
	return l.b.Ite(l.is(era, 0), atFirst, l.nameless(name, atFirst.Width, addressOf(args, era)...))
}
