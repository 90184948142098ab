package tcam

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/testenv"
)

// step runs a table as its description reads, with no terms. It gives the bytes consumed and the outputs that
// are set. Before each cycle it writes some row's values into the packet, so that runs go deep.
func (t *table) step(random *rand.Rand, packet []byte) (cursor int, outputs map[string]uint64) {
	outputs = map[string]uint64{}
	isRead := make([]bool, len(packet))
	read := func(offset int) int {
		isRead[cursor+offset] = true
		return int(packet[cursor+offset])
	}
	state, lookups := 0, t.firstLookups
	for state != endState && cursor < len(packet)/2 {
		offsetOf := func(i int) int { return lookups[i/t.lookupBytes] + i%t.lookupBytes }
		inState := slices.DeleteFunc(slices.Clone(t.rows), func(r *row) bool { return state&r.masks[0] != r.values[0] })
		aim := inState[random.IntN(len(inState))]
		for i, mask := range aim.masks[1:] {
			if at := cursor + offsetOf(i); !isRead[at] {
				packet[at] = packet[at]&^byte(mask) | byte(aim.values[1+i])
			}
		}
		index := slices.IndexFunc(inState, func(r *row) bool {
			for i, mask := range r.masks[1:] {
				if mask != 0 && read(offsetOf(i))&mask != r.values[1+i] {
					return false
				}
			}
			return true
		})
		if index < 0 {
			break
		}
		taken := inState[index]
		for _, x := range taken.extracts {
			outputs[fmt.Sprintf("vector[%d]", x.place)] = uint64(read(x.offset))
		}
		for _, s := range taken.starts {
			outputs[t.instances[s.number].path()+".offset"] = uint64(cursor + s.offset)
		}
		cursor += taken.advance
		state, lookups = state&^taken.stateMask|taken.nextState&taken.stateMask, taken.nextLookups
	}
	return cursor, outputs
}

func TestAutomatonRunsAsTheTableReads(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.Corpus(t, "parser-gen"), "*", "*.tcam"))
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range append(paths, testenv.Root(t, "examples", "tcam", "labels.tcam")) {
		open := func(path string) ([]byte, error) { return testenv.ReadFile(t, path), nil }
		parser, err := Read(path, testenv.ReadFile(t, path), open)
		if err != nil {
			t.Fatal(err)
		}
		lowered, err := parser.Lower(nil)
		if err != nil {
			t.Fatal(err)
		}
		runner := ir.NewRunner(lowered)
		for range 200 {
			packet := make([]byte, 1024)
			for i := range packet {
				packet[i] = byte(random.Uint32())
			}
			consumed, want := parser.table.step(random, packet)
			run, err := runner.Run(ir.World{Packet: packet})
			if err != nil || run.Exit.Verdict != ir.Accept || run.ConsumedBits != uint64(8*consumed) {
				t.Fatalf("%s on %x: %+v, %v; want %d bytes", path, packet[:consumed], run, err, consumed)
			}
			got := map[string]uint64{}
			for _, output := range lowered.Outputs {
				if _, isWanted := want[output.Path]; isWanted {
					got[output.Path] = term.JoinLimbs(runner.Values(output.Value)).Uint64()
				}
			}
			if !maps.Equal(got, want) {
				t.Fatalf("%s on %x: got %v, want %v", path, packet[:consumed], got, want)
			}
		}
	}
}
