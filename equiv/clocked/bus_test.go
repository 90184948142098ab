package clocked_test

import (
	"math/rand/v2"
	"testing"

	"github.com/parsegate/parsegate/equiv/clocked"
	"github.com/parsegate/parsegate/equiv/ir/term"
)

// The checker assumes InLane without a proof. So it must hold for any offset, and speak of just the beat's bytes.
func TestInLaneSpeaksOfTheBeat(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []int{1, 2, 3, 8, 9, 12, 24, 40, 48, 64, 127, 128} {
		b := term.NewBuilder()
		beat, base, junk := b.Input("beat", term.LengthWidth), b.Input("base", term.MaxWidth), b.Input("junk", 8)
		var lanes []*term.Term
		for i := range size {
			offset := b.Sum(term.MaxWidth, uint64(i), []*term.Term{beat}, []uint64{uint64(size)})
			lanes = append(lanes, b.Xor(b.Byte(offset), junk))
		}
		for range 20 {
			distance := random.IntN(3 * size)
			holds := clocked.InLane(b, lanes, beat, base, distance)
			for range 50 {
				number := random.Uint64() & term.Mask(1+random.IntN(term.LengthWidth))
				lane := random.IntN(3*size) - size
				values := map[*term.Term]uint64{beat: number, junk: random.Uint64N(2)}
				values[base] = number*uint64(size) + uint64(lane-distance)
				eval := term.Evaluator{Symbol: func(symbol *term.Term, args []uint64) uint64 {
					if symbol.Op == term.OpByte {
						return args[0] % 251
					}
					return values[symbol]
				}}
				hasWrapped := int64(values[base]) < 0
				isBroken := values[junk] != 0 && lane >= 0 && lane < size
				if got := eval.Value(holds) == 1; !got && !isBroken || got && isBroken && !hasWrapped {
					t.Fatalf("%d lanes, beat %d, lane %d, distance %d: %v", size, number, lane, distance, got)
				}
			}
		}
	}
}
