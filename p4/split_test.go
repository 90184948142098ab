package p4

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir"
)

// randomKeyset gives a keyset for 16 bits, and the values at its edges.
func randomKeyset(random *rand.Rand) (text string, edges []uint16) {
	value := uint16(random.Uint32())
	switch random.IntN(12) {
	case 0:
		return "_", []uint16{value}
	case 1, 2:
		mask := uint16(random.Uint32() | random.Uint32())
		return fmt.Sprintf("%d &&& %d", value, mask), []uint16{value, value ^ ^mask}
	case 3, 4:
		last := value + min(^value, uint16(random.IntN(1<<random.IntN(12))))
		return fmt.Sprintf("%d .. %d", value, last), []uint16{value - 1, value, last, last + 1}
	default:
		return fmt.Sprint(value), []uint16{value, value ^ 1<<random.IntN(16)}
	}
}

func TestWideSelectsKeepTheirFirstMatch(t *testing.T) {
	const cases = 200
	for seed, keys := range []string{
		"h.p.a ++ h.p.b, h.q.a ++ h.q.b",
		"h.p.a ++ h.p.b, pkt.lookahead<bit<16>>()",
		"(h.p.a ++ h.p.b) + 0, h.q.a ++ h.q.b",
		"(h.p.a ++ h.p.b) ^ (bit<16>)h.x.v, h.q.a ++ h.q.b",
	} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var packets [][]byte
		var list, targets strings.Builder
		for i := range cases {
			first, firstEdges := randomKeyset(random)
			second, secondEdges := randomKeyset(random)
			fmt.Fprintf(&list, "(%s, %s): s%d;\n", strings.Replace(first, "_", "7", 1), second, i)
			fmt.Fprintf(&targets, "state s%d { r.a = %d; transition accept; }\n", i, i)
			for _, x := range firstEdges {
				for _, y := range secondEdges {
					packet, _ := binary.Append([]byte{0}, binary.BigEndian, []uint16{x, y, y})
					packets = append(packets, packet, packet[:6])
				}
			}
		}
		d := newDuel(t, loadBody(t, fmt.Sprintf(`state start {
			pkt.extract(h.x); pkt.extract(h.p); pkt.extract(h.q); transition select(%s) { %s } } %s`,
			keys, &list, &targets)), Options{Unspecified: Zero})
		if slices.ContainsFunc(d.automaton.Nodes, func(n ir.Node) bool { return len(n.Edges) > wideSelect }) {
			t.Errorf("select(%s) is not split", keys)
		}
		for _, packet := range packets {
			d.play(t, packet)
		}
	}
}
