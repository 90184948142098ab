package cert

import (
	"context"
	"errors"

	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/equiv/summary"
)

// Summary is a proof without states: each side runs once, along all its paths together, as
// equiv/summary does it. The Move of a step is the number of a visit.
type Summary struct {
	Steps []Step `json:"steps,omitempty"`
}

// The rules of a Summary's steps.
const (
	// Equal proves that its first term equals its second wherever the rest hold. From that visit on, the second
	// takes the place of the first wherever they do.
	Equal Rule = "equal"
	// Unreachable proves that no run makes the visit, and leaves it out. It has no terms.
	Unreachable Rule = "unreachable"
)

// summaryChecker is a summary.Guide that advises as a certificate says, and notes each obligation.
type summaryChecker struct {
	*agenda
	// unreachable and lemmas are by the number of a visit.
	unreachable map[int]bool
	lemmas      map[int][]*summary.Lemma
	// offered has the latest lemma from each term, of the visits so far.
	offered map[*term.Term]*summary.Lemma
}

func walkSummary(a *agenda, certificate *Certificate) error {
	c := a.claim
	a.obligations.AreVast = true
	// Steps are proven for all values of their symbols, so any symbol may occur in them.
	terms, err := c.Terms.Load(certificate.Terms)
	if err != nil {
		return refuse("%v", err)
	}
	l := &loader{claim: c, terms: terms}
	checker := &summaryChecker{
		agenda:      a,
		unreachable: map[int]bool{},
		lemmas:      map[int][]*summary.Lemma{},
		offered:     map[*term.Term]*summary.Lemma{},
	}
	for i, s := range certificate.Summary.Steps {
		switch {
		case s.Rule == Unreachable:
			checker.unreachable[s.Move] = true
		case s.Rule != Equal:
			return refuse("step %d is by the rule %.40q, which this parsegate does not know", i, s.Rule)
		case len(s.Terms) < 2:
			l.misfit = true
		default:
			lemma := &summary.Lemma{From: l.term(s.Terms[0]), To: l.term(s.Terms[1]), Given: l.termsOfWidth(s.Terms[2:], 1)}
			checker.lemmas[s.Move] = append(checker.lemmas[s.Move], lemma)
		}
		if l.misfit {
			return refuse("step %d does not fit these programs", i)
		}
	}
	err = summary.Walk(c, checker)
	if errors.Is(err, summary.ErrEndless) {
		return refuse("%v", err)
	}
	return err
}

func (s *summaryChecker) Begin(visit *summary.Visit) error {
	if err := context.Cause(s.ctx); err != nil {
		return undecided(err)
	}
	for _, lemma := range s.lemmas[visit.Number] {
		s.offered[lemma.From] = lemma
	}
	return nil
}

func (s *summaryChecker) IsUnreachable(visit *summary.Visit) bool { return s.unreachable[visit.Number] }

func (s *summaryChecker) Advise(_ *summary.Visit, computed *term.Term) *summary.Lemma {
	return s.offered[computed]
}

func (s *summaryChecker) Discharge(obligation summary.Obligation) error {
	s.add(obligation.Conditions, failure{what: obligation.Failure})
	return nil
}
