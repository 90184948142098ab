package parsegate

import (
	"context"
	"errors"
	"slices"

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

// Audit looks for holes that need no spec to be seen, in a spec or in each XDP and TC program of an object.
// Once ctx is done, the questions that are left are Undecided.
func Audit(ctx context.Context, p *Parser, options AuditOptions) (*AuditResult, error) {
	programs, allowed := p.Input().PacketPrograms(), slices.Clone(options.Allow)
	result, err := audit.Ask(ctx, p.Input(), options)
	if err != nil {
		return nil, err
	}
	// As in judge, the result is held to the question that was noted before any other code ran.
	isNamed := func(program *audit.Program, name string) bool { return program.Name == name }
	isOfKind := func(answer *AuditAnswer, kind AuditKind) bool { return answer.Kind == kind }
	if !slices.EqualFunc(result.Programs, programs, isNamed) {
		return nil, errors.New(misfit)
	}
	for _, program := range result.Programs {
		if !slices.EqualFunc(program.Answers, holes.Kinds(), isOfKind) {
			return nil, errors.New(misfit)
		}
		for _, answer := range program.Answers {
			answer.Allowed = slices.Contains(allowed, answer.Kind)
			if answer.Outcome == Holds && !answer.Subject.Clears(p.Input(), program.Name, answer.Kind, answer.Evidence) {
				answer.Outcome, answer.Reason = Undecided, misfit
			}
		}
	}
	return result, nil
}
