package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
)

// maxDeepening is how many more headers are tried than a program was seen to read. The guess falls short
// only if a map or a global stands in front of the loop, and few loops have more than eight turns.
const maxDeepening = 10

// Up to these sizes, the solver is quick and gives the plainest packet. A larger program is hunted first.
// Code that hashes or sums has many terms in few nodes.
const maxSmallNodes, maxSmallTerms = 200, 400

func isSmall(a *ir.Automaton) bool {
	var roots []*term.Term
	for _, node := range a.Nodes {
		roots = node.AppendTerms(roots)
	}
	count := 0
	term.Walk(func(*term.Term) bool {
		count++
		return true
	}, roots...)
	return len(a.Nodes) <= maxSmallNodes && count <= maxSmallTerms
}

// auditor is what the questions about one program share.
type auditor struct {
	ctx     context.Context
	subject *holes.Subject
	options Options
	// plain is the program as the questions about its verdict read it. Nobody changes it.
	plain *claim.Reading

	// sweeps has a func() settled for each case with no kind.
	sweeps *sync.Map
	// isHunting leaves the solvers out, and isProving the search for packets.
	isHunting, isProving bool
}

func newAuditor(ctx context.Context, input *claim.Input, program string, room int, options Options) (*auditor, error) {
	subject, err := holes.New(input, program, cmp.Or(options.MaxFrame, claim.DefaultMaxFrame), room)
	if err != nil {
		return nil, err
	}
	a := &auditor{ctx: ctx, subject: subject, options: options, sweeps: new(sync.Map)}
	a.plain, err = subject.Read(holes.PriorityTag)
	return a, err
}

// settled is what came of a case. At most one field is set.
type settled struct {
	proof   *cert.Proof
	finding *Finding
	// isShallow says that the program reads on behind the headers of an open case.
	isShallow bool
	doubt     string
	err       error
}

func (a *auditor) newAnswer(kind holes.Kind) *Answer {
	return &Answer{Kind: kind, Allowed: slices.Contains(a.options.Allow, kind), Subject: a.subject}
}

func (a *auditor) answer(kind holes.Kind) (*Answer, error) {
	answer := a.newAnswer(kind)
	first := a.guessDepth(kind)
	answer.Evidence = holes.Evidence{Depth: first, Proofs: map[holes.Case]*cert.Proof{}}
	asked, method := map[holes.Case]bool{}, newMethod(a)
	for {
		cases := a.subject.Cases(kind, answer.Evidence.Depth)
		next := slices.IndexFunc(cases, func(c holes.Case) bool { return !asked[c] })
		// If chance explains one packet, it explains those of the other cases too.
		if next < 0 || answer.Finding != nil || answer.Reason == errChance.Error() {
			break
		}
		if a.ctx.Err() != nil {
			answer.Reason = cmp.Or(answer.Reason, context.Cause(a.ctx).Error())
			break
		}
		c := cases[next]
		got := method.choose(c, answer.Reason != "" || a.subject.SendsCopies(kind))
		asked[c] = true
		switch {
		case got.err != nil:
			return nil, got.err
		case got.isShallow && answer.Evidence.Depth < first+maxDeepening:
			answer.Evidence.Depth++
		case got.isShallow:
			got.doubt = fmt.Sprintf("no hole was found in frames with under %d such headers, and the program reads more",
				answer.Evidence.Depth)
		}
		answer.Evidence.Proofs[c], answer.Finding = got.proof, got.finding
		answer.Reason = cmp.Or(answer.Reason, got.doubt)
	}
	answer.Outcome = a.subject.Judge(kind, answer.Evidence, answer.Finding != nil)
	if a.subject.SendsCopies(kind) {
		answer.Reason = "the program sends copies of frames with " + holes.Copier + ", and an audit does not follow those"
	}
	if answer.Outcome != cert.Undecided {
		answer.Reason = ""
	}
	return answer, nil
}

// sweep settles a case with no kind, once for all questions.
func (a *auditor) sweep(c holes.Case) settled {
	once, _ := a.sweeps.LoadOrStore(c, sync.OnceValue(func() settled { return a.settle(c, holes.Variation{}, true) }))
	return once.(func() settled)()
}

// check runs the checker. If a proof is likely, no concrete runs come first.
func (a *auditor) check(c holes.Case, v holes.Variation, isLikely bool) (*equiv.Result, error) {
	if a.ctx.Err() != nil {
		return &equiv.Result{Reason: context.Cause(a.ctx).Error()}, nil
	}
	return equiv.Check(a.ctx, a.subject.Statement(c, v), equiv.Options{
		Likely: isLikely, OnlyConcrete: a.isHunting, ProofOnly: a.isProving,
		AboutChecksums: c.Kind == holes.BrokenChecksum,
		// Without Admitted, the case is asked again.
		Brief:     v.Admitted && !v.Idle,
		Rechecker: a.options.Solver, Progress: a.options.Progress, IsPossible: a.isPossible,
	})
}

// settle asks a case. If its packet is no finding, it asks a variation that rules that packet out. Each
// variation sets one more flag, so this ends.
func (a *auditor) settle(c holes.Case, v holes.Variation, isLikely bool) settled {
	found, err := a.check(c, v, isLikely)
	if _, isLimit := errors.AsType[*diag.LimitError](err); isLimit {
		return settled{doubt: err.Error()}
	}
	switch {
	case err != nil:
		return settled{err: err}
	case found.Proof != nil:
		return settled{proof: found.Proof}
	case len(found.Witnesses) == 0:
		// A run that reaches something unmodelled ends the search, and other runs may still show a hole.
		if isLikely && !a.isHunting && a.ctx.Err() == nil {
			return a.lookFurther(c, v, found.Reason)
		}
		return settled{doubt: found.Reason}
	}
	witness := &found.Witnesses[0]
	breaks := func(goal string) bool {
		return slices.ContainsFunc(witness.Differences, func(d equiv.Difference) bool { return d.Name == goal })
	}
	switch {
	case witness.Differences[0].Kind != claim.Required:
		return settled{doubt: describeEnd(found.Claim, witness, ir.Fault)}
	case breaks(holes.Question) && c.IsOpen():
		return settled{isShallow: true}
	case breaks(holes.NoTailCall):
		doubt := "the answer depends on the program that a tail call finds; audit that on its own, and count " +
			"the call as getting through with " + option.Accept.With("pass,tx,redirect,tail-call")
		return a.lookFurther(c, v, doubt)
	case breaks(holes.Question) && !v.Partial && slices.ContainsFunc(witness.Unknowns, a.isEmptySlot):
		return a.lookFurther(c, v, emptySlot)
	case breaks(holes.Question):
		return a.followUp(c, v, witness)
	case !v.Apart && c.Kind != holes.StaleBytes:
		v.Apart = true
		if apart := a.settle(c, v, true); apart.doubt == "" {
			return apart
		}
	}
	return a.lookFurther(c, v, "the answer depends on calls of the kernel that differ between the two frames")
}

// emptySlot is no finding: whoever loads a program fills its slots, and what it does if one is empty is a last resort.
const emptySlot = "the packets that were found need a tail call to find its slot empty, " +
	"so the answer depends on the program that belongs there"

func (a *auditor) isEmptySlot(u equiv.Unknown) bool {
	return u.Value == 0 && a.plain.Code != nil && a.plain.Code.IsSlot(u.Name)
}

// lookFurther looks for a finding in a case that cannot be proven.
func (a *auditor) lookFurther(c holes.Case, v holes.Variation, doubt string) settled {
	if c.Kind != "" && !c.IsOpen() {
		v.Partial, v.Apart = true, false
		if got := a.settle(c, v, false); got.finding != nil || got.err != nil {
			return got
		}
	}
	return settled{doubt: doubt}
}

// followUp makes what it can of a packet against the question.
func (a *auditor) followUp(c holes.Case, v holes.Variation, witness *equiv.Witness) settled {
	if v.Apart {
		return settled{doubt: "the kernel may answer otherwise for the two frames"}
	}
	finding, err := a.examine(c, witness)
	// A packet that is not well formed may owe its fate to its length too.
	mayBeLength := errors.Is(err, errLengthAlone) || errors.Is(err, errUnsealed) && c.Kind.Adds()
	if mayBeLength && !v.Padded {
		v.Padded = true
		return a.settle(c, v, true)
	}
	if err != nil {
		return settled{doubt: err.Error()}
	}
	return settled{finding: finding}
}

// describeEnd names the place at which a run ends with a verdict.
func describeEnd(c *claim.Claim, witness *equiv.Witness, verdict ir.Verdict) string {
	side := claim.Left
	if witness.Runs[side].Exit.Verdict != verdict {
		side = claim.Right
	}
	node := c.Automata[side].Nodes[witness.Runs[side].End]
	return fmt.Sprintf("%s: at %s the program %s", node.Pos, node.Label, node.Exit.Reason)
}

func (a *auditor) isPossible(unknowns []equiv.Unknown) bool {
	return a.plain.Code == nil || a.plain.Code.IsPossible(lifted(unknowns))
}

func lifted(unknowns []equiv.Unknown) []lift.Unknown {
	converted := make([]lift.Unknown, len(unknowns))
	for i, unknown := range unknowns {
		converted[i] = lift.Unknown(unknown)
	}
	return converted
}

// maxGuess is twice the longest walk over tags or extension headers in common programs.
const maxGuess = 40

// guessDepth gives the number of tags or extension headers from which on one more changes nothing in a run.
func (a *auditor) guessDepth(kind holes.Kind) int {
	if kind != holes.PriorityTag && kind != holes.IPv6Extension {
		return 0
	}
	const size, protocolAt, udp = 128, 20, 17
	packet := make([]byte, size)
	packet[protocolAt] = udp
	least := 1
	if kind == holes.PriorityTag && a.subject.Strips() && !isSmall(a.plain.Automaton) {
		// Only a second tag moves any byte, and with empty maps a large program may stop before it reads one.
		least = 2
	}
	for depth := least; depth < maxGuess; depth++ {
		c := holes.Case{Kind: kind, Network: holes.ClosedIPv6, Extensions: depth}
		if kind == holes.PriorityTag {
			c.Tags, c.Extensions = depth, 0
		}
		runs, err := a.newScene(c, a.plain, &equiv.Witness{}).play(packet)
		if err != nil || slices.Equal(runs[claim.Left].Run.Steps, runs[claim.Right].Run.Steps) {
			return depth
		}
	}
	// A loop without a bound needs an invariant, and more cases would not help with that.
	return 1
}
