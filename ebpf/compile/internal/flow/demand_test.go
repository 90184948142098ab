package flow

import (
	"testing"

	"github.com/parsegate/parsegate/equiv/ir/term"
)

func TestChecksDoNotLookPastWideFields(t *testing.T) {
	b := term.NewBuilder()
	first := b.Byte(b.Const(14, term.MaxWidth))
	high := b.Byte(b.ZeroExtend(first, term.MaxWidth))
	low := b.Byte(b.AddConst(b.ZeroExtend(first, term.MaxWidth), 1))
	lessOne := func(t *term.Term) *term.Term { return b.Add(b.ZeroExtend(t, 32), b.Const(1<<32-1, 32)) }
	from := Linear{}.Plus(first, 1)
	wide := from.Plus(high, 256).Plus(low, 1)
	for _, c := range []struct {
		name         string
		length, from Linear
		isNear       bool
	}{
		{"a byte that counts units of 8", from.Plus(high, 8), from, true},
		{"a byte less one", from.Plus(lessOne(high), 4), from, true},
		{"a register", from.Plus(b.Reg(1, 32), 1), from, true},
		{"two bytes", wide, from, false},
		{"two bytes less one", from.Plus(lessOne(b.Concat(high, low)), 1), from, false},
		{"two bytes that are behind", wide, wide, true},
		{"an earlier place", from, wide, false},
	} {
		if got := c.length.IsNear(c.from); got != c.isNear {
			t.Errorf("%s: IsNear gives %v", c.name, got)
		}
	}
}
