package interp_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/p4/interp"
)

func pow2(n int) *big.Int { return new(big.Int).Lsh(big.NewInt(1), uint(n)) }

// samples gives the edges of a type's range and a few values between.
func samples(random *rand.Rand, width int, least *big.Int) (values []*big.Int) {
	size := pow2(width)
	add := func(offset *big.Int) { values = append(values, offset.Add(offset.Mod(offset, size), least)) }
	for _, near := range []int64{-1, 0, 1} {
		add(big.NewInt(near))
		add(new(big.Int).Add(pow2(width-1), big.NewInt(near)))
	}
	for range 3 {
		add(new(big.Int).Exp(new(big.Int).SetUint64(random.Uint64()), big.NewInt(4), nil))
	}
	return values
}

// TestOperators checks each operator against plain integer arithmetic, on both sides of the width at
// which the interpreter changes its representation, and with fields that straddle bytes and words.
func TestOperators(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, width := range []int{2, 7, 32, 33, 63, 64, 65, 128, 131} {
		for _, base := range []string{"bit", "int"} {
			t.Run(fmt.Sprint(base, width), func(t *testing.T) { checkOperators(t, random, base, width) })
		}
	}
}

func checkOperators(t *testing.T, random *rand.Rand, base string, width int) {
	least := new(big.Int)
	if base == "int" {
		least.Neg(pow2(width - 1))
	}
	greatest := new(big.Int).Add(least, pow2(width))
	greatest.Sub(greatest, big.NewInt(1))

	var a, b *big.Int
	var n uint
	unit := big.NewInt(1)
	z := func() *big.Int { return new(big.Int) }
	bitsOf := func(x *big.Int) *big.Int { return z().Mod(x, pow2(width)) }
	clamp := func(x *big.Int) *big.Int {
		if x.Cmp(least) < 0 {
			return least
		} else if x.Cmp(greatest) > 0 {
			return greatest
		}
		return x
	}
	truth := func(b bool) *big.Int { return big.NewInt(map[bool]int64{true: 1}[b]) }
	same := fmt.Sprintf("%s<%d>", base, width)
	sized := func(width int) string { return fmt.Sprintf("%s<%d>", base, width) }
	high := fmt.Sprintf("bit<%d>", width-1)
	operators := []struct {
		typ, expr string
		want      func() *big.Int
	}{
		{same, "h.a + h.b", func() *big.Int { return z().Add(a, b) }},
		{same, "h.a - h.b", func() *big.Int { return z().Sub(a, b) }},
		{same, "h.a * h.b", func() *big.Int { return z().Mul(a, b) }},
		{same, "h.a |+| h.b", func() *big.Int { return clamp(z().Add(a, b)) }},
		{same, "h.a |-| h.b", func() *big.Int { return clamp(z().Sub(a, b)) }},
		{same, "h.a & h.b", func() *big.Int { return z().And(a, b) }},
		{same, "h.a | h.b", func() *big.Int { return z().Or(a, b) }},
		{same, "h.a ^ h.b", func() *big.Int { return z().Xor(a, b) }},
		{same, "-h.a", func() *big.Int { return z().Neg(a) }},
		{same, "~h.a", func() *big.Int { return z().Not(a) }},
		{same, "h.a << h.n", func() *big.Int { return z().Lsh(a, n) }},
		{same, "h.a >> h.n", func() *big.Int { return z().Rsh(a, n) }},
		{same, "h.a >> (h.n ++ 64w0)", func() *big.Int { return z().Rsh(a, n*1000) }},
		{same, "h.a != h.b ? h.a : ~h.b", func() *big.Int { return map[bool]*big.Int{true: a, false: z().Not(b)}[a.Cmp(b) != 0] }},
		{"bool", "h.a == h.b", func() *big.Int { return truth(a.Cmp(b) == 0) }},
		{"bool", "h.a < h.b", func() *big.Int { return truth(a.Cmp(b) < 0) }},
		{"bool", "h.a <= h.b", func() *big.Int { return truth(a.Cmp(b) <= 0) }},
		{"bool", "h.a > h.b", func() *big.Int { return truth(a.Cmp(b) > 0) }},
		{"bool", "h.a >= h.b", func() *big.Int { return truth(a.Cmp(b) >= 0) }},
		{sized(2 * width), "h.a ++ h.b", func() *big.Int { return z().Add(z().Lsh(a, uint(width)), bitsOf(b)) }},
		{same, "h.a + 1", func() *big.Int { return z().Add(a, unit) }},
		{same, "(h.a - 1) * (" + same + ")(bit<" + fmt.Sprint(width) + ">)3 + 1", func() *big.Int { return z().Sub(z().Mul(a, big.NewInt(3)), big.NewInt(2)) }},
		{same, "(h.a - 1) << 1", func() *big.Int { return z().Lsh(z().Sub(a, unit), 1) }},
		{same, "h.a << 64", func() *big.Int { return z().Lsh(a, 64) }},
		{sized(width + 3), "(" + sized(width+3) + ")h.a - 1", func() *big.Int { return z().Sub(a, unit) }},
		{sized(width + 3), "(" + sized(width+3) + ")(h.a - 1)", func() *big.Int {
			return map[bool]*big.Int{true: greatest, false: z().Sub(a, unit)}[a.Cmp(least) == 0]
		}},
		{sized(width + 3), "h.a ++ 3w5", func() *big.Int { return z().Add(z().Lsh(a, 3), big.NewInt(5)) }},
		{fmt.Sprintf("bit<%d>", width+70), "70w0x2fedcba98765432101 ++ h.a", func() *big.Int {
			prefix, _ := z().SetString("2fedcba98765432101", 16)
			return z().Add(z().Lsh(prefix, uint(width)), bitsOf(a))
		}},
		{"bool", "h.a == 1", func() *big.Int { return truth(a.Cmp(unit) == 0) }},
		{"bool", "h.a != 1", func() *big.Int { return truth(a.Cmp(unit) != 0) }},
		{"bool", "h.a < 1", func() *big.Int { return truth(a.Cmp(unit) < 0) }},
		{"bool", "h.a <= 1", func() *big.Int { return truth(a.Cmp(unit) <= 0) }},
		{"bool", "h.a > 1", func() *big.Int { return truth(a.Cmp(unit) > 0) }},
		{"bool", "h.a >= 1 && h.b != 0 || h.a == 0", func() *big.Int { return truth(a.Sign() > 0 && b.Sign() != 0 || a.Sign() == 0) }},
		{sized(2), "(" + sized(2) + ")h.a", func() *big.Int { return a }},
		{sized(64), "(" + sized(64) + ")h.a", func() *big.Int { return a }},
		{sized(200), "(" + sized(200) + ")h.a", func() *big.Int { return a }},
		{high, fmt.Sprintf("h.a[%d:1]", width-1), func() *big.Int { return z().Rsh(a, 1) }},
		{high, fmt.Sprintf("(h.a + h.b)[%d:1]", width-1), func() *big.Int { return z().Rsh(z().Add(a, b), 1) }},
	}

	var fields, body strings.Builder
	for i, op := range operators {
		fmt.Fprintf(&fields, "%s f%d;", op.typ, i)
		fmt.Fprintf(&body, "o.f%d = %s;\n", i, op.expr)
		if op.typ == "bool" {
			// A branch must go the way that the value says.
			fmt.Fprintf(&body, "if (%s) { verify(o.f%d, error.Bad); } else { verify(!o.f%[2]d, error.Bad); }\n", op.expr, i)
		}
	}
	lead := 8 - 2*width%8
	program := compile(t, fmt.Sprintf(`header W { bit<%d> lead; %s a; %[2]s b; bit<8> n; } struct O { %s }
		parser P(packet_in p, out O o) { W h; state start { p.extract(h); %s transition accept; } }`, lead, same, &fields, &body))
	m := must(interp.New(program, interp.Options{}))(t)
	values := samples(random, width, least)
	for _, a = range values {
		for _, b = range values {
			n = []uint{0, 1, uint(width - 1), uint(width), 255, random.UintN(uint(width))}[random.IntN(6)]
			packet := z().Lsh(big.NewInt(1), uint(width))
			packet.Add(packet, bitsOf(a)).Lsh(packet, uint(width)).Add(packet, bitsOf(b))
			result := must(m.Run(append(packet.FillBytes(make([]byte, (lead+2*width)/8)), byte(n))))(t)
			if !result.Accepted {
				t.Fatalf("with a=%d b=%d, the branch at %v goes the wrong way", a, b, result.Pos)
			}
			for i, op := range operators {
				want := z().Mod(op.want(), pow2(program.Outputs[i].Ref.Type().Width))
				if got := result.Value(i); got.Cmp(want) != 0 || !result.IsSet(i) {
					t.Fatalf("%s with a=%d b=%d n=%d: got %#x, want %#x", op.expr, a, b, n, got, want)
				}
			}
		}
	}
}
