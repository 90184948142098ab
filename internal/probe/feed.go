package probe

import (
	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// FeedMap is the array that Feed adds. Its one value has a word for each helper.
const FeedMap = Map + "_feed"

// Feed makes the calls of each helper give its word of FeedMap, which the caller may change between runs.
// The helpers are no longer called, so they must be such as change nothing.
func Feed(collection *ebpf.CollectionSpec, program *ebpf.ProgramSpec, helpers []asm.BuiltinFunc) error {
	size := uint32(8 * len(helpers))
	collection.Maps[FeedMap] = &ebpf.MapSpec{Name: Map, Type: ebpf.Array, KeySize: 4, ValueSize: size, MaxEntries: 1}
	for i, helper := range helpers {
		reading := asm.Instructions{
			asm.LoadMapValue(asm.R1, 0, 0).WithReference(FeedMap),
			asm.LoadMem(asm.R0, asm.R1, int16(8*i), asm.DWord),
		}
		if err := divert(program, callsOf(program, helper), reading); err != nil {
			return err
		}
	}
	return nil
}

func callsOf(program *ebpf.ProgramSpec, helper asm.BuiltinFunc) (calls []int) {
	for i, ins := range program.Instructions {
		if ins.IsBuiltinCall() && asm.BuiltinFunc(ins.Constant) == helper {
			calls = append(calls, i)
		}
	}
	return calls
}
