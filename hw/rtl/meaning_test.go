package rtl

import (
	"fmt"
	"math/big"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The expected values are worked out on big numbers, from the definitions of SMT-LIB.
func TestOperators(t *testing.T) {
	for _, width := range []int{3, 70} {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(width))
		var samples []*big.Int
		for n := int64(-4); n < 4; n++ {
			samples = append(samples, new(big.Int).Mod(big.NewInt(n*n*n+2*n), modulus), new(big.Int).Mod(big.NewInt(n), modulus))
		}
		for _, op := range slices.Concat(unaryOps, reductionOps, binaryOps, signedOps, relationOps) {
			divides := op == "udiv" || op == "urem" || slices.Contains(signedOps, op)
			if divides && width > term.MaxWidth {
				continue
			}
			sort, operands := 1, "3 4"
			if slices.Contains(reductionOps, op) || slices.Contains(relationOps, op) {
				sort = 2
			}
			if slices.Contains(unaryOps, op) || slices.Contains(reductionOps, op) {
				operands = "3"
			}
			for _, x := range samples {
				for _, y := range samples {
					const format = "1 sort bitvec %d\n2 sort bitvec 1\n3 constd 1 %d\n4 consth 1 %x\n5 %s %d %s\n"
					n, err := readBTOR("t.btor", fmt.Sprintf(format, width, x, y, op, sort, operands))
					if err != nil {
						t.Fatal(err)
					}
					var limbs []uint64
					for _, limb := range newTranslator(term.NewBuilder(), nil).value(n.nodes[5]) {
						limbs = append(limbs, new(term.Evaluator).Value(limb))
					}
					want := expected(op, x, y, width)
					if got := term.JoinLimbs(limbs); got.Cmp(new(big.Int).Mod(want, modulus)) != 0 {
						t.Fatalf("%s of %d and %d in %d bits is %d, want %d", op, x, y, width, got, want)
					}
				}
			}
		}
	}
}

func expected(op string, x, y *big.Int, width int) *big.Int {
	z, one := func() *big.Int { return new(big.Int) }, big.NewInt(1)
	signed := func(n *big.Int) *big.Int { return z().Sub(n, z().Lsh(big.NewInt(int64(n.Bit(width-1))), uint(width))) }
	sx, sy, amount, ones := signed(x), signed(y), uint(width), 0
	if y.IsInt64() {
		amount = uint(min(y.Int64(), int64(width)))
	}
	for i := range width {
		ones += int(x.Bit(i))
	}
	order, signedOrder := x.Cmp(y), sx.Cmp(sy)
	truth, isTest := map[string]bool{
		"redand": ones == width, "redor": ones > 0, "redxor": ones%2 == 1, "eq": order == 0, "neq": order != 0,
		"ugt": order > 0, "ugte": order >= 0, "ult": order < 0, "ulte": order <= 0,
		"sgt": signedOrder > 0, "sgte": signedOrder >= 0, "slt": signedOrder < 0, "slte": signedOrder <= 0,
	}[op]
	if isTest {
		return map[bool]*big.Int{false: z(), true: one}[truth]
	}
	values := map[string]*big.Int{
		"not": z().Not(x), "inc": z().Add(x, one), "dec": z().Sub(x, one), "neg": z().Neg(x),
		"and": z().And(x, y), "nand": z().Not(z().And(x, y)), "or": z().Or(x, y), "nor": z().Not(z().Or(x, y)),
		"xor": z().Xor(x, y), "xnor": z().Not(z().Xor(x, y)), "iff": z().Not(z().Xor(x, y)), "implies": z().Or(z().Not(x), y),
		"sll": z().Lsh(x, amount), "srl": z().Rsh(x, amount), "sra": z().Rsh(sx, amount),
		"add": z().Add(x, y), "sub": z().Sub(x, y), "mul": z().Mul(x, y),
		"udiv": big.NewInt(-1), "urem": x, "sdiv": big.NewInt(2*int64(x.Bit(width-1)) - 1), "srem": x, "smod": x,
	}
	if y.Sign() != 0 {
		values["udiv"], values["urem"], values["sdiv"], values["srem"] = z().Quo(x, y), z().Rem(x, y), z().Quo(sx, sy), z().Rem(sx, sy)
		values["smod"] = z().Mod(sx, sy)
		if sy.Sign() < 0 && values["smod"].Sign() != 0 {
			values["smod"].Add(values["smod"], sy)
		}
	}
	return values[op]
}

const smallest = `1 sort bitvec 1
2 sort bitvec 8
3 input 1 rst
4 input 2 s_axis_tdata
5 input 1 s_axis_tkeep
6 input 1 s_axis_tvalid
7 input 1 s_axis_tlast
8 and 1 6 -7
9 state 1 held
10 next 1 9 8
11 output 9 result_valid
12 slice 1 4 3 3
13 output 12 result_accepted
14 sext 2 12 7
15 output 14 result_x
`

// No text may make the reader panic.
func FuzzBTOR(f *testing.F) {
	f.Add(smallest)
	f.Add(smallest + "16 concat 2 4 4\n")
	f.Add(smallest + "16 next 2 4 99\n")
	f.Add("1 sort array 1 1\n")
	f.Add("1 sort bitvec 4\n2 const 1 10101\n")
	f.Fuzz(func(t *testing.T, text string) {
		design, err := Read(t.Context(), Text{Files: []ir.Source{{Name: "f.btor", Data: []byte(text)}}}, nil, nil)
		if err == nil {
			_, err = design.Circuit(term.NewBuilder())
		}
		if text == smallest && err != nil {
			t.Error(err)
		}
	})
}
