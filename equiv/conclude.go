package equiv

import (
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
)

// unexplained names a suspicion for which no packet was found.
func (f *findings) unexplained(suspects []differenceKind, all bool) error {
	if !all && len(f.witnesses) > 0 {
		return nil
	}
	for _, suspect := range suspects {
		if slices.Contains(f.kinds, suspect) {
			continue
		}
		what := "a difference in " + suspect.kind.String()
		if suspect.name != "" {
			what += " (" + suspect.name + ")"
		}
		for _, site := range suspect.sites {
			if site.File != "" {
				what += " at " + site.String()
			}
		}
		return fmt.Errorf("%s could be neither ruled out nor shown with a packet", what)
	}
	return nil
}

func (p *problem) conclude(found *findings, doubt error, all bool) *Result {
	result := &Result{}
	switch {
	case found.unmodelled != nil:
		result.Reason = p.describeUnmodelled(found.unmodelled)
		if slices.ContainsFunc(found.unmodelled.Runs[:], func(run *ir.Run) bool { return run.Exit.IsUnassigned() }) {
			result.Unassigned = result.Reason
		}
	case p.stopped != nil:
		result.Reason = p.stopped.Error()
	case doubt != nil:
		result.Reason = doubt.Error()
	}
	if len(found.witnesses) == 0 && p.spare != nil {
		found.add(p.kindsIn(p.spare)[0], p.spare)
	}
	if len(found.witnesses) == 0 {
		return result
	}
	slices.SortStableFunc(found.witnesses, func(x, y *Witness) int { return len(x.Packet) - len(y.Packet) })
	if !all {
		result.Reason, found.witnesses = "", found.witnesses[:1]
	}
	for _, w := range found.witnesses {
		// One packet often shows several kinds, such as all the fields of a shifted header.
		if !slices.ContainsFunc(result.Witnesses, func(shown Witness) bool { return p.shownBy(&shown, w) }) {
			result.Witnesses = append(result.Witnesses, *w)
		}
	}
	return result
}

// shownBy reports whether shown has every kind of difference that w has.
func (p *problem) shownBy(shown, w *Witness) bool {
	kinds := p.kindsIn(shown)
	return !slices.ContainsFunc(p.kindsIn(w), func(kind differenceKind) bool { return !slices.Contains(kinds, kind) })
}

func (p *problem) describeUnmodelled(w *Witness) string {
	side := claim.Left
	if w.Runs[side].Exit.Verdict != ir.Unmodelled {
		side = claim.Right
	}
	return p.describeNode(side, w.Runs[side].End) + ": " + w.Runs[side].Exit.Reason
}
