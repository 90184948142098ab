package audit

import (
	"context"
	"slices"
	"time"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/equiv/ir"
)

// method chooses how to state each case of one question. The cases are much alike, so what settled the last is
// tried first. Every choice is sound, and the clock bears only on which proof is found.
type method struct {
	*auditor
	// sums are tried in order.
	sums []holes.Sum
	// padFirst says that a padded frame gave the last proof.
	padFirst bool
	// wider has the proofs of wider cases. Once one has failed, those with more tags would too.
	wider       map[holes.Case]*cert.Proof
	widerFailed bool
	// last is how long the case before took.
	last time.Duration
}

const (
	// headStart is more than most cases take, so that those are stated only once. Where cases are slow, it is
	// twice the time of the last.
	headStart = 200 * time.Millisecond
	// widerShare is how many cases' time a wider one may take. It stands for ten.
	widerShare = 5
)

func newMethod(a *auditor) *method {
	sums := []holes.Sum{holes.Untouched, holes.Kept, holes.Fresh, holes.Either}
	return &method{auditor: a, sums: sums, wider: map[holes.Case]*cert.Proof{}}
}

// choose settles a case. isLost says that an earlier one has no proof, so that only a finding is of use.
func (m *method) choose(c holes.Case, isLost bool) settled {
	defer func(start time.Time) { m.last = time.Since(start) }(time.Now())
	switch {
	case c.Kind == "":
		return m.sweep(c)
	case c.Kind == holes.BrokenChecksum:
		if got := m.proveSum(c, isLost); got.proof != nil || got.finding != nil {
			return got
		}
		return m.settle(c, holes.Variation{Partial: isLost}, true)
	case isLost:
		return m.settle(c, holes.Variation{Partial: true}, true)
	case c.Kind == holes.PriorityTag && c.IsOpen() && m.plain.Code == nil:
		// A spec may read any number of tags. Over such a loop, the search forgets which ids it has let through.
		found, err := m.check(c, holes.Variation{Idle: c.IsDeep, Admitted: true}, true)
		if err == nil && found.Proof != nil {
			return settled{proof: found.Proof}
		}
		return m.race(c)
	case c.Kind.Adds():
		return m.race(c)
	case c.Kind == holes.LaterFragment:
		return m.preferFates(c, m.settlePlainly(c))
	default:
		return m.settlePlainly(c)
	}
}

// preferFates looks for a fragment that is dropped and one that is not, where a finding has two ways to drop.
func (a *auditor) preferFates(c holes.Case, got settled) settled {
	getsThrough := func(r *Run) bool { return holes.FateOf(a.plain.Automaton, r.Run.Exit) == holes.Through }
	if got.finding == nil || slices.ContainsFunc(got.finding.Runs, getsThrough) {
		return got
	}
	if better := a.settle(c, holes.Variation{Partial: true, ByFate: true}, false); better.finding != nil {
		return better
	}
	return got
}

// under gives an auditor that stops with ctx.
func (a *auditor) under(ctx context.Context) *auditor {
	bounded := *a
	bounded.ctx = ctx
	return &bounded
}

// prove gives a proof or nil. Whatever keeps it from one, the plain statement meets it again and reports it.
func (a *auditor) prove(c holes.Case, v holes.Variation) *cert.Proof {
	prover := *a
	prover.isProving = true
	found, err := prover.check(c, v, true)
	if err != nil {
		return nil
	}
	return found.Proof
}

// proveSum tries the stronger claims about a checksum. Unless a program writes behind the header, one proof
// does for all sizes of options.
func (m *method) proveSum(c holes.Case, isLost bool) settled {
	wider := c.Wider()
	if wider != c && m.wider[wider] == nil && !m.widerFailed {
		ctx, stop := context.WithTimeout(m.ctx, max(widerShare*m.last, headStart))
		defer stop()
		m.wider[wider] = m.under(ctx).prove(wider, holes.Variation{Sum: m.sums[0], Partial: isLost})
		m.widerFailed = m.wider[wider] == nil
	}
	if m.wider[wider] != nil {
		return settled{proof: m.wider[wider]}
	}
	for i, sum := range m.sums {
		found, err := m.check(c, holes.Variation{Sum: sum, Partial: isLost}, true)
		switch {
		case err != nil:
		case found.Proof != nil:
			m.sums[0], m.sums[i] = sum, m.sums[0]
			return settled{proof: found.Proof}
		case len(found.Witnesses) > 0:
			// What breaks a stronger claim often breaks the checksum too, and is far easier to find.
			if finding, err := m.examine(c, &found.Witnesses[0]); err == nil {
				return settled{finding: finding}
			}
		}
	}
	return settled{}
}

// proveApart spares comparing calls. That is dear, and most verdicts do not depend on them.
func (a *auditor) proveApart(c holes.Case, isPadded bool) *cert.Proof {
	makesCalls := slices.ContainsFunc(a.plain.Automaton.Effects, func(e ir.Effect) bool { return e.Kind == ir.Calls })
	if !makesCalls || c.Kind.Sends() {
		return nil
	}
	return a.prove(c, holes.Variation{Apart: true, Padded: isPadded})
}

func (a *auditor) settlePlainly(c holes.Case) settled {
	if proof := a.proveApart(c, false); proof != nil {
		return settled{proof: proof}
	}
	return a.settle(c, holes.Variation{}, true)
}

func (a *auditor) provePadded(c holes.Case) *cert.Proof {
	if proof := a.proveApart(c, true); proof != nil {
		return proof
	}
	return a.prove(c, holes.Variation{Padded: true})
}

// race states a case with and without padding. Without it, both runs test their bounds alike. With it, they
// compute alike from the length, as a rate limit or a tunnel does. Either may be easy where the other is hopeless.
// A finding refutes both, so the two never disagree.
func (m *method) race(c holes.Case) settled {
	ctx, stop := context.WithCancel(m.ctx)
	defer stop()
	type entry struct {
		settled
		isPadded bool
	}
	a, finished := m.under(ctx), make(chan entry, 2)
	enter := func(isPadded bool) {
		e := entry{isPadded: isPadded}
		defer func() { finished <- e }()
		defer recoverInto(&e.err)
		if isPadded {
			e.proof = a.provePadded(c)
		} else {
			e.settled = a.settlePlainly(c)
		}
	}
	padFirst, start := m.padFirst, time.Now()
	go enter(padFirst)
	second := time.AfterFunc(max(headStart, 2*m.last), func() { enter(!padFirst) })
	defer second.Stop()
	var plain settled
	for range cap(finished) {
		e := <-finished
		if e.proof != nil {
			m.padFirst = e.isPadded
		}
		if e.proof != nil || e.finding != nil || e.isShallow || e.err != nil {
			return e.settled
		}
		if !e.isPadded {
			plain = e.settled
			// Padding seldom lifts a doubt, so it must not keep the later cases from their findings.
			time.AfterFunc(max(headStart, time.Since(start)), stop)
		}
		if second.Stop() {
			go enter(!padFirst)
		}
	}
	return plain
}
