package claim

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
)

// variant holds the goals for a deployed variant, whose action is not the spec's verdict.
type variant struct {
	object.Variant
	counted, nextIsSet *term.Term
	// accepted and rejected are the goals about the record and the metadata, by the spec's verdict.
	accepted, rejected []Goal
	// uncounted are the goals about the classes for every reject, dropped or not.
	uncounted []Goal
}

// compareDeployed is compare for a spec on the left and its deployed variant on the right. The
// object must count the spec's verdict and reason once, and then do with the packet what it says.
func (c *Claim) compareDeployed(asked comparison, code *Reading) (Scope, error) {
	v, facts := *code.Object.Build.Variant, code.deployed
	v.Reasons = slices.Clone(v.Reasons)
	for _, effect := range code.Automaton.Effects {
		samples := effect.Kind == ir.Map && effect.Name == object.SamplesMap
		handsOn := effect.Kind == ir.Target && effect.Name == object.NextMap
		if !samples && !handsOn {
			return Scope{}, diag.Limitf(effect.Pos, "%s %s, which a deployed parser must not",
				code.Name, DescribeEffect(effect.Subject))
		}
	}
	scope, err := c.compare(asked)
	if err != nil {
		return Scope{}, err
	}
	scope.NotCompared = slices.DeleteFunc(scope.NotCompared, func(what string) bool { return what == "reject reason" })
	add := func(what string) { scope.Compared = append(scope.Compared, what) }
	add("the counters: that of the verdict and reject reason rises by one, and no other changes")
	onward := "passed"
	if v.Next {
		onward = "handed to the next program, or passed if none is set"
	}
	if v.Enforce {
		add("the action: a rejected packet is dropped, and an accepted one is " + onward + ", unchanged")
	} else {
		add("the action: every packet is " + onward + ", unchanged")
	}

	// The facts are terms of the reading, not of the claim's copy of it, so they need their own importer.
	b, fact := c.Terms, c.newImporter(Right).Rewrite
	d := &variant{
		Variant:   v,
		counted:   fact(facts.Counted),
		nextIsSet: fact(facts.NextIsSet),
		accepted:  slices.Clone(c.OnAccept),
	}
	if facts.Accepted != nil {
		flag := term.Wide{fact(facts.Accepted)}
		d.accepted = append(d.accepted, c.memberIs(object.AcceptedMember, flag, term.Wide{b.Const(1, flag.Width())}))
		d.rejected = append(d.rejected, c.memberIs(object.AcceptedMember, flag, c.wide().Zeros(flag.Width())))
		for _, member := range c.outputs(Right) {
			d.rejected = append(d.rejected, c.memberIs(member.path, member.bits, c.wide().Zeros(member.bits.Width())))
		}
		add("the record's flag " + object.AcceptedMember + ", and a record of zeros for a rejected packet that travels on")
	}
	hasMetadata := fact(facts.HasMetadata)
	metadata := []Goal{{Kind: Required, Name: "the packet has no metadata", Holds: b.Not(hasMetadata)}}
	if v.Metadata {
		isRecord := b.Implies(hasMetadata, fact(facts.MetadataIsRecord))
		metadata = []Goal{
			required("the packet has metadata if there is room", b.Implies(fact(facts.HasRoom), hasMetadata)),
			{Kind: Field, Name: "the metadata, which must be the record", Holds: isRecord},
		}
		add("the metadata: a copy of the record, whenever the driver has room")
	}
	d.accepted, d.rejected = append(d.accepted, metadata...), append(d.rejected, metadata...)
	if err := c.addClassGoals(d, code, &scope); err != nil {
		return Scope{}, err
	}
	d.rejected = append(d.rejected, d.uncounted...)
	if v.SampleEvery > 0 {
		scope.NotCompared = append(scope.NotCompared, "which rejects are sampled, and what the samples hold")
	}
	c.variant = d
	return scope, nil
}

// Counted gives a term over the registers that is zero until a deployed variant has counted its
// verdict, and so has finished parsing. It is nil in other claims.
func (c *Claim) Counted() *term.Term {
	if c.variant == nil {
		return nil
	}
	return c.variant.counted
}

func (c *Claim) memberIs(path string, member, want term.Wide) Goal {
	return Goal{Kind: Field, Name: path, Holds: c.wide().Eq(want, member), Values: [2][]*term.Term{want, member}}
}

// goals gives the goals for two exits that both have a result. Which registers they read depends
// on the spec's verdict alone.
func (v *variant) goals(b *term.Builder, spec, code *ir.Exit) []Goal {
	slot, rest := 0, v.accepted
	if spec.Verdict == ir.Reject {
		slot, rest = 1+slices.Index(v.Reasons, spec.Reason), v.rejected
		if slot == 0 {
			slot = 1 << 32 // a reason without a counter: no key is this large
		}
	}
	countsInSlot := b.Eq(v.counted, b.Const(uint64(slot)+1, term.MaxWidth))
	counts := required("the counter of the spec's verdict rises", countsInSlot)
	if spec.Verdict == ir.Reject && v.Enforce {
		dropped := code.Reason == lift.Drop || code.Reason == lift.TCShot
		return append([]Goal{counts, required("a rejected packet is dropped", b.Bool(dropped))}, v.uncounted...)
	}
	called := code.Reason == lift.TailCall
	passed := code.Reason == lift.Pass || code.Reason == lift.TCNext
	hasNext := b.And(b.Bool(v.Next), v.nextIsSet)
	return append([]Goal{counts,
		required("the packet travels on", b.Bool(called || passed)),
		required("the next program runs exactly if one is set", b.Eq(hasNext, b.Bool(called))),
	}, rest...)
}

func required(name string, holds *term.Term) Goal {
	return Goal{Kind: Required, Name: name, Holds: holds}
}
