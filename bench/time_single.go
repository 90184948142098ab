package bench

import (
	"math/rand/v2"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/xdp"
)

// singleRuns is how many frames a copy gets in a round. Each costs a system call.
const singleRuns = 256

// timeSingly gives each frame a test run of its own.
func timeSingly(objects, frames [][]byte, options TimeOptions) (*Timings, error) {
	var owned resources
	defer func() { owned.close() }()
	// As in measure, the last two are the control and the program that does nothing.
	subjects := len(objects) + 2
	var copies []*loadedCopy
	var sandboxes []*xdp.Sandbox
	for range options.Loads {
		for i := range subjects {
			which := i
			if i >= len(objects) {
				which = 0
			}
			load := xdp.SandboxOptions{Program: options.program(which), Rewrite: options.fill}
			if i == subjects-1 {
				load.Rewrite = doNothing
			}
			sandbox, err := xdp.NewSandbox(objects[which], load)
			if err != nil {
				return nil, err
			}
			owned, sandboxes = append(owned, sandbox), append(sandboxes, sandbox)
			copies = append(copies, &loadedCopy{subject: i})
		}
	}
	for range options.Rounds {
		var batch [][]byte
		for _, index := range newSchedule(len(frames))[:singleRuns] {
			batch = append(batch, frames[index])
		}
		for _, i := range rand.Perm(len(copies)) {
			elapsed, err := sandboxes[i].Time(batch)
			if err != nil {
				return nil, err
			}
			copies[i].samples = append(copies[i].samples, float64(elapsed.Nanoseconds())/singleRuns)
		}
	}
	return summarise(SingleRuns, copies, subjects), nil
}

func doNothing(_ *ebpf.CollectionSpec, program *ebpf.ProgramSpec) error {
	program.Instructions = asm.Instructions{asm.Mov.Imm(asm.R0, 0).WithSymbol(program.Name), asm.Return()}
	return nil
}
