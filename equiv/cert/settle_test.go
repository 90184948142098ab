package cert_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/smt/step"
)

func TestSaysWhatSettledTheObligations(t *testing.T) {
	statement, certificate := statementOf(t, early, late), read(t, stored(t))
	tally := func(recheck cert.Recheck) cert.Tally {
		proof, _, err := recheck.Verify(t.Context(), statement, certificate)
		if err != nil {
			t.Fatal(err)
		}
		return proof.Tally()
	}
	withSteps := tally(cert.Recheck{})
	if withSteps.BySteps == 0 || withSteps.BySolver > 0 || strings.Contains(withSteps.String(), "gini") {
		t.Errorf("with steps: %v", withSteps)
	}
	scripts := 0
	recorded := tally(cert.Recheck{Record: func([]byte) { scripts++ }})
	if recorded != withSteps || scripts != withSteps.BySteps {
		t.Errorf("%d scripts for %v", scripts, recorded)
	}

	certificate.Reasons = nil
	blasted := tally(cert.Recheck{})
	isCounted := blasted.BySolver > 0 && blasted.BySteps+blasted.BySolver == withSteps.BySteps
	if !isCounted || !strings.Contains(blasted.String(), "bit-blasting with gini") {
		t.Errorf("without steps: %v", blasted)
	}
	if afresh := tally(equiv.Recheck(cert.Embedded)); afresh != withSteps || certificate.Reasons != nil {
		t.Errorf("with new steps: %v", afresh)
	}
}

func TestRefusesForgedSteps(t *testing.T) {
	text := stored(t)
	for name, change := range map[string]func(reasons *cert.Reasons, sum *step.Step){
		"an unknown rule":      func(_ *cert.Reasons, sum *step.Step) { sum.Rule = "trust" },
		"another rule":         func(_ *cert.Reasons, sum *step.Step) { sum.Rule = step.Sweep },
		"no multiples":         func(_ *cert.Reasons, sum *step.Step) { clear(sum.Numbers) },
		"a negative multiple":  func(_ *cert.Reasons, sum *step.Step) { sum.Numbers[0] *= -1 },
		"a vast multiple":      func(_ *cert.Reasons, sum *step.Step) { sum.Numbers[0] = 1<<63 - 1 },
		"too few premises":     func(_ *cert.Reasons, sum *step.Step) { sum.From = sum.From[1:] },
		"a premise from later": func(reasons *cert.Reasons, sum *step.Step) { sum.From[0] = len(reasons.Steps) - 1 },
		"a missing term":       func(reasons *cert.Reasons, _ *step.Step) { reasons.Steps[0].Terms[0] = -1 },
		"another order":        func(reasons *cert.Reasons, _ *step.Step) { slices.Reverse(reasons.Steps) },
	} {
		certificate := read(t, text)
		reasons := &certificate.Reasons[0]
		isSum := func(s step.Step) bool { return s.Rule == step.Sum }
		change(reasons, &reasons.Steps[slices.IndexFunc(reasons.Steps, isSum)])
		wantRefusal(t, name, verify(t, statementOf(t, early, late), certificate), "does not follow")
	}
}

// A later release may have other normal forms, in which a step that was right is not.
func TestStepsInOtherNormalFormsAreLeftOut(t *testing.T) {
	certificate := read(t, stored(t))
	reasons := &certificate.Reasons[0]
	count := len(reasons.Terms)
	reasons.Terms = append(reasons.Terms,
		term.Entry{Op: term.OpConst, Width: 1}, term.Entry{Op: term.OpNot, Width: 1, Args: []int{count}})
	reasons.Steps[0].Rule = step.Sum
	proof, err := cert.Verify(t.Context(), statementOf(t, early, late), certificate, cert.Embedded)
	if err != nil || proof.Tally().BySolver == 0 {
		t.Errorf("re-checked with %v, with the error %v", proof.Tally(), err)
	}
}

// A Writer can cost a proof, but never make one.
func TestWriterIsNotTrusted(t *testing.T) {
	text, statement := stored(t), statementOf(t, early, strings.Replace(late, "> 7", "> 8", 1))
	honest := read(t, text).Reasons[0]
	type result = []term.Entry
	for name, write := range map[string]cert.Writer{
		"nothing": func(context.Context, *step.Obligations) ([]step.Step, result, error) { return nil, nil, nil },
		"the steps of a true claim": func(context.Context, *step.Obligations) ([]step.Step, result, error) {
			return honest.Steps, honest.Terms, nil
		},
		"false, assumed": func(context.Context, *step.Obligations) ([]step.Step, result, error) {
			return []step.Step{{Rule: step.Given, Terms: []int{0}}}, result{{Op: term.OpConst, Width: 1}}, nil
		},
		"spoiled terms": func(_ context.Context, obligations *step.Obligations) ([]step.Step, result, error) {
			for _, conditions := range obligations.All() {
				*conditions[len(conditions)-1] = *obligations.Terms.Bool(false)
			}
			return nil, nil, nil
		},
	} {
		certificate := read(t, text)
		certificate.Inputs, certificate.Reasons = cert.Digests(claimOf(t, statement)), nil
		_, _, err := cert.Recheck{Write: write}.Verify(t.Context(), statement, certificate)
		wantRefusal(t, name, err, "in state")
	}
}

func TestUnknownIsNoProof(t *testing.T) {
	certificate := read(t, stored(t))
	certificate.Reasons = nil
	for _, cause := range []error{nil, errors.New("too hard")} {
		// Time runs out after the walk, with the obligations still open.
		ctx, cancel := context.WithCancel(t.Context())
		giveUp := func(context.Context, *step.Obligations) ([]step.Step, []term.Entry, error) {
			cancel()
			return nil, nil, cause
		}
		proof, _, err := cert.Recheck{Write: giveUp}.Verify(ctx, statementOf(t, early, late), certificate)
		if _, isLimit := errors.AsType[*diag.LimitError](err); proof != nil || !isLimit {
			t.Errorf("got %v, %v", proof, err)
		}
	}
}
