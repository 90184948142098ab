package cert_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

const (
	prelude = `#include <core.p4>
header one { bit<8> v; }
struct headers { one first; one last; }
parser P(packet_in pkt, out headers h) {`
	// The two test the first byte before and after a loop, so the proof needs equations and facts.
	early = prelude + `
	state start { pkt.extract(h.first); verify(h.first.v > 7, error.NoMatch); transition more; }
	state more { pkt.extract(h.last); transition select(h.last.v) { 0: accept; default: more; } } }`
	late = prelude + `
	state start { pkt.extract(h.first); transition more; }
	state more { pkt.extract(h.last); transition select(h.last.v) { 0: last; default: more; } }
	state last { verify(h.first.v > 7, error.NoMatch); transition accept; } }`
)

func statementOf(t testing.TB, left, right string) *claim.Statement {
	t.Helper()
	var sides []*claim.Input
	for _, source := range []string{left, right} {
		input, err := claim.LoadBytes("spec.p4", []byte(source), claim.LoadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		sides = append(sides, input)
	}
	statement, err := claim.State(sides[0], sides[1], claim.ClaimOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return statement
}

func claimOf(t testing.TB, statement *claim.Statement) *claim.Claim {
	t.Helper()
	c, err := statement.Claim()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// stored gives a certificate of early against late, as JSON.
func stored(t testing.TB) []byte {
	t.Helper()
	result, err := equiv.Check(t.Context(), statementOf(t, early, late), equiv.Options{})
	if err != nil || result.Proof == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	var text bytes.Buffer
	if err := result.Certificate.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func read(t testing.TB, text []byte) *cert.Certificate {
	t.Helper()
	certificate, err := cert.Read(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return certificate
}

func verify(t testing.TB, c *claim.Statement, certificate *cert.Certificate) error {
	_, err := cert.Verify(t.Context(), c, certificate, cert.Embedded)
	return err
}

func wantRefusal(t *testing.T, what string, err error, reason string) {
	t.Helper()
	if refused := new(cert.RefusedError); !errors.As(err, &refused) || !strings.Contains(refused.Reason, reason) {
		t.Errorf("%s: got %v, want a refusal that says %q", what, err, reason)
	}
}

// loopState is the state in which both sides are still running.
func loopState(t *testing.T, certificate *cert.Certificate) *cert.State {
	for i := range certificate.States {
		if state := &certificate.States[i]; slices.Contains(state.Tree, cert.StepLeft) && slices.Contains(state.Tree, cert.StepRight) &&
			slices.Contains(state.Tree, cert.Move(i)) {
			return state
		}
	}
	t.Fatal("no state loops")
	return nil
}

func TestRefusesTampering(t *testing.T) {
	text := stored(t)
	add := func(c *cert.Certificate, entry term.Entry) int {
		c.Terms = append(c.Terms, entry)
		return len(c.Terms) - 1
	}
	for name, test := range map[string]struct {
		change func(*cert.Certificate, *cert.State)
		reason string
	}{
		"no states":    {func(c *cert.Certificate, _ *cert.State) { c.States = nil }, "does not fit"},
		"no start":     {func(c *cert.Certificate, _ *cert.State) { c.Start = nil }, "does not cover"},
		"a short tree": {func(_ *cert.Certificate, s *cert.State) { s.Tree = s.Tree[:len(s.Tree)-1] }, "does not cover"},
		"a long tree":  {func(_ *cert.Certificate, s *cert.State) { s.Tree = append(s.Tree, cert.Finished) }, "left over"},
		"no equations": {func(_ *cert.Certificate, s *cert.State) { s.Equations = nil }, "can be"},
		"no facts":     {func(_ *cert.Certificate, s *cert.State) { s.Facts = nil }, "can be"},
		"a false fact": {func(c *cert.Certificate, s *cert.State) {
			s.Facts, s.Tree = append(s.Facts, add(c, term.Entry{Op: term.OpConst, Width: 1})), []cert.Move{cert.Infeasible}
		}, "a fact of the next state"},
		"a havoc": {func(c *cert.Certificate, _ *cert.State) { add(c, term.Entry{Op: term.OpHavoc, Width: 1}) }, "does not fit"},
		"a level measure": {func(c *cert.Certificate, s *cert.State) {
			s.Measure[1] = add(c, term.Entry{Op: term.OpConst, Width: 64})
		}, "cycle"},
		"no measures": {func(c *cert.Certificate, _ *cert.State) {
			for i := range c.States {
				c.States[i].Measure = nil
			}
		}, "does not fit"},
		"a state that is its own proof": {func(c *cert.Certificate, s *cert.State) {
			for i := range c.States {
				if &c.States[i] == s {
					s.Tree = []cert.Move{cert.Move(i)}
				}
			}
		}, "cycle"},
		"an early finish": {func(_ *cert.Certificate, s *cert.State) { s.Tree = []cert.Move{cert.Finished} }, "does not fit"},
		"an exclusion":    {func(_ *cert.Certificate, s *cert.State) { s.Tree = []cert.Move{cert.Excluded} }, "excluded"},
		"other options":   {func(c *cert.Certificate, _ *cert.State) { c.Options = []byte(`{"compare":"verdict"}`) }, "other options"},
		"other inputs":    {func(c *cert.Certificate, _ *cert.State) { slices.Reverse(c.Inputs[:]) }, "other contents"},
		"a false lemma": {func(c *cert.Certificate, s *cert.State) {
			s.Steps = []cert.Step{{Rule: cert.Lemma, Terms: []int{add(c, term.Entry{Op: term.OpConst, Width: 1})}}}
			s.Tree = []cert.Move{cert.Infeasible}
		}, "a lemma can be false"},
		"an unknown rule": {func(_ *cert.Certificate, s *cert.State) { s.Steps = []cert.Step{{Rule: "trust"}} }, "does not know"},
		"a stray step":    {func(_ *cert.Certificate, s *cert.State) { s.Steps = []cert.Step{{Move: -1, Rule: cert.Lemma}} }, "left over"},
		"other registers": {func(c *cert.Certificate, _ *cert.State) { clear(c.Registers[claim.Left]) }, "does not fit"},
		"another version": {func(c *cert.Certificate, _ *cert.State) { c.Version++ }, "format"},
	} {
		c, certificate := statementOf(t, early, late), read(t, text)
		test.change(certificate, loopState(t, certificate))
		wantRefusal(t, name, verify(t, c, certificate), test.reason)
	}
}

func TestTakesALemma(t *testing.T) {
	certificate := read(t, stored(t))
	state := loopState(t, certificate)
	if len(state.Facts) == 0 {
		t.Fatal("the loop has no facts")
	}
	state.Steps = []cert.Step{{Rule: cert.Lemma, Terms: state.Facts}}
	if err := verify(t, statementOf(t, early, late), certificate); err != nil {
		t.Error(err)
	}
}

func TestOnlyAProofOfTheQuestionHolds(t *testing.T) {
	asked, other := statementOf(t, early, late), statementOf(t, early, late)
	proof, err := cert.Verify(t.Context(), asked, read(t, stored(t)), cert.Embedded)
	if err != nil {
		t.Fatal(err)
	}
	is := func(want *claim.Statement) func(*claim.Statement) bool {
		return func(got *claim.Statement) bool { return got == want }
	}
	anything := func(*claim.Statement) bool { return true }
	got := []cert.Outcome{cert.Judge(proof, is(asked), false), cert.Judge(proof, is(asked), true),
		cert.Judge(proof, is(other), false), cert.Judge(nil, anything, false), cert.Judge(new(cert.Proof), anything, false)}
	if want := []cert.Outcome{cert.Holds, cert.Fails, cert.Undecided, cert.Undecided, cert.Undecided}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRefusesEachLeafCalledInfeasible(t *testing.T) {
	text := stored(t)
	c := statementOf(t, early, late)
	for i, state := range read(t, text).States {
		for at, move := range state.Tree {
			if move >= 0 || move == cert.Finished {
				certificate := read(t, text)
				certificate.States[i].Tree[at] = cert.Infeasible
				wantRefusal(t, "a leaf removed", verify(t, c, certificate), "called infeasible")
			}
		}
	}
}

// TestDigestsAreNotTheProof relabels a certificate for parsers of the same shape that differ.
func TestDigestsAreNotTheProof(t *testing.T) {
	text := stored(t)
	for _, other := range []string{strings.Replace(late, "> 7", "> 8", 1), strings.Replace(late, "0: last", "1: last", 1)} {
		c, certificate := statementOf(t, early, other), read(t, text)
		certificate.Inputs = cert.Digests(claimOf(t, c))
		wantRefusal(t, "relabelled", verify(t, c, certificate), "in state")
	}
}

// FuzzVerify checks that no certificate proves a false claim or panics.
func FuzzVerify(f *testing.F) {
	f.Add(stored(f))
	c := statementOf(f, early, strings.Replace(late, "> 7", "> 8", 1))
	f.Fuzz(func(t *testing.T, text []byte) {
		certificate, err := cert.Read(bytes.NewReader(text))
		if err != nil {
			return
		}
		certificate.Inputs = cert.Digests(claimOf(t, c))
		if verify(t, c, certificate) == nil {
			t.Error("a false claim was proven")
		}
	})
}
