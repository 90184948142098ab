package parsegate

import (
	"context"

	"github.com/parsegate/parsegate/equiv/audit"
	"github.com/parsegate/parsegate/equiv/claim/holes"
)

type (
	// AuditOptions say what to ask and how. The zero value asks every question.
	AuditOptions = audit.Options
	// AuditResult has the answers about each program. Its Worst is nil if all that count are clear.
	AuditResult = audit.Result
	// AuditAnswer is that to one question: Holds if it is clear, and Fails if it has a finding.
	AuditAnswer = audit.Answer
	// AuditKind is a question, such as "priority-tag".
	AuditKind = holes.Kind
)

// AuditKinds lists the questions.
func AuditKinds() []AuditKind { return holes.Kinds() }

// Audit looks for holes that need no spec to be seen, in a spec or in each XDP and TC program of an object.
// Once ctx is done, the questions that are left are Undecided.
func Audit(ctx context.Context, p *Parser, options AuditOptions) (*AuditResult, error) {
	result, err := audit.Ask(ctx, p.Input(), options)
	if err != nil {
		return nil, err
	}
	// As in judge, the trusted base has the last word on each answer.
	for _, program := range result.Programs {
		for _, answer := range program.Answers {
			if answer.Outcome == Holds && !program.Subject.Clears(p.Input(), program.Name, answer.Kind, answer.Evidence) {
				answer.Outcome, answer.Reason = Undecided, misfit
			}
		}
	}
	return result, nil
}
