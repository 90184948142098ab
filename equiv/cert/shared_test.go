package cert_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// row is a spec with count headers, each of which is there or not. So a proof has a state for each.
func row(count int) string {
	var members, states strings.Builder
	for i := range count {
		fmt.Fprintf(&members, "two h%d; ", i)
		fmt.Fprintf(&states, `
			state s%[1]d { transition select(pkt.lookahead<bit<8>>()) { %[1]d: t%[1]d; default: u%[1]d; } }
			state t%[1]d { pkt.extract(h.h%[1]d); transition s%[2]d; }
			state u%[1]d { pkt.advance(8); transition s%[2]d; }`, i, i+1)
	}
	return fmt.Sprintf(`#include <core.p4>
		header two { bit<8> kind; bit<8> v; }
		struct headers { %s }
		parser P(packet_in pkt, out headers h) {
			state start { transition s0; } %s state s%d { transition accept; }
		}`, &members, &states, count)
}

func proveRow(t *testing.T, count int) *cert.Certificate {
	t.Helper()
	result, err := equiv.Check(t.Context(), statementOf(t, row(count), row(count)), equiv.Options{})
	if err != nil || result.Proof == nil {
		t.Fatalf("got %+v, %v", result, err)
	}
	return result.Certificate
}

func TestStatesShareWhatNothingHasWritten(t *testing.T) {
	equations := func(c *cert.Certificate) int {
		count := len(slices.Concat(c.Shared...))
		for _, state := range c.States {
			count += len(state.Equations)
		}
		return count
	}
	small, large := equations(proveRow(t, 40)), equations(proveRow(t, 160))
	if large > 6*small {
		t.Errorf("four times the headers take %d equations, against %d", large, small)
	}
}

func TestRefusesTamperingWithSharedEquations(t *testing.T) {
	const count = 24
	var text bytes.Buffer
	if err := proveRow(t, count).Write(&text); err != nil {
		t.Fatal(err)
	}
	if err := verify(t, statementOf(t, row(count), row(count)), read(t, text.Bytes())); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		change func(*cert.Certificate)
		reason string
	}{
		"no lists":         {func(c *cert.Certificate) { c.Shared = nil }, "does not fit"},
		"a negative index": {func(c *cert.Certificate) { c.States[0].Shared[0] = -1 }, "does not fit"},
		"another register": {func(c *cert.Certificate) { c.Shared[0][0][0] = 1 << 20 }, "do not fit"},
		"empty lists":      {func(c *cert.Certificate) { clear(c.Shared) }, "can"},
		// The first state has the later headers invalid. That is true of the next few too, until they are written.
		"lists that were true before": {func(c *cert.Certificate) {
			for i := range c.States {
				c.States[i].Shared = slices.Concat(c.States[i].Shared, c.States[0].Shared)
			}
		}, "equation for"},
	} {
		certificate := read(t, text.Bytes())
		test.change(certificate)
		wantRefusal(t, name, verify(t, statementOf(t, row(count), row(count)), certificate), test.reason)
	}
}

// Whatever was settled before, a goal is open exactly if it is not plainly true.
func TestSettledMissesNoChange(t *testing.T) {
	const count = 300
	b := term.NewBuilder()
	var goals []claim.Goal
	for reg := range count / 2 {
		goals = append(goals, claim.Goal{Holds: b.Eq(b.Reg(reg, 8), b.Reg(count-1-reg, 8))})
	}
	settled := claim.NewSettled(func(exits claim.Exits) []claim.Goal { return goals[exits[claim.Left].Phase:] })
	registers := slices.Repeat([]*term.Term{b.Const(0, 8)}, count)
	now := term.Rewriter{Terms: b, Symbol: func(symbol *term.Term) *term.Term { return registers[symbol.Value] }}
	for turn := range uint64(3000) {
		random := term.Mix(turn, 1)
		registers[random%count] = b.Const(random>>32%4/3, 8)
		now.Reset()
		exit := &ir.Exit{Phase: int(random >> 48 % 3)}
		isTrue := func(goal claim.Goal) bool { return now.Rewrite(goal.Holds).IsOnes() }
		want := slices.DeleteFunc(slices.Clone(goals[exit.Phase:]), isTrue)
		got := settled.Open(claim.Exits{exit, exit}, registers, now.Rewrite)
		if !slices.EqualFunc(got, want, func(x, y claim.Goal) bool { return x.Holds == y.Holds }) {
			t.Fatalf("turn %d: %d goals are open, want %d", turn, len(got), len(want))
		}
	}
}
