package bench

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/xdp"
)

// timer is one loaded copy of a parser. It runs the frames that a schedule names by index, and
// returns the time that the kernel reports and the sum of the parser's actions.
type timer func(schedule []int) (elapsed time.Duration, sum uint32, err error)

// harness loads parsers for one method of timing.
type harness func(collection *ebpf.CollectionSpec, parser *ebpf.ProgramSpec) (timer, error)

// loadParser loads spec in place of the collection's programs, with maps of its own.
func (r *resources) loadParser(collection *ebpf.CollectionSpec, spec *ebpf.ProgramSpec) (*ebpf.Program, error) {
	collection = collection.Copy()
	collection.Programs[spec.Name] = spec
	// A refusal only selects another method, and its log can run to hundreds of megabytes.
	quietly := ebpf.CollectionOptions{Programs: ebpf.ProgramOptions{LogDisabled: true}}
	loaded, err := ebpf.NewCollectionWithOptions(collection, quietly)
	if err != nil {
		return nil, err
	}
	for _, m := range loaded.Maps {
		*r = append(*r, m)
	}
	for _, program := range loaded.Programs {
		*r = append(*r, program)
	}
	return loaded.Programs[spec.Name], nil
}

func splicedHarness(owned *resources, frames [][]byte) (harness, error) {
	traffic, memory, err := owned.array(trafficSize, 1)
	if err != nil {
		return nil, err
	}
	entries := make([][]byte, len(frames))
	line := 0
	for i, frame := range frames {
		copy(memory[scheduleSize+line<<lineShift:][:len(frame)], frame)
		entries[i] = binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, uint16(line)), uint16(len(frame)))
		line += lines(frame)
	}
	var encoded []byte
	return func(collection *ebpf.CollectionSpec, parser *ebpf.ProgramSpec) (timer, error) {
		code, err := splice(parser.Instructions, traffic)
		if err != nil {
			return nil, err
		}
		spliced := parser.Copy()
		spliced.Instructions = code
		program, err := owned.loadParser(collection, spliced)
		if err != nil {
			// Linux 6 reports a loop with too many paths as EFAULT, which the library calls a bug.
			return nil, &diag.MachineError{Message: "the kernel refuses " + parser.Name + " in a loop", Err: err}
		}
		return func(schedule []int) (time.Duration, uint32, error) {
			encoded = encoded[:0]
			for _, index := range schedule {
				encoded = append(encoded, entries[index]...)
			}
			copy(memory[:len(encoded)], encoded)
			sum, elapsed, err := program.Benchmark(emptyFrame, 1, nil)
			return elapsed, sum, err
		}, nil
	}, nil
}

// lines is how many cache lines a frame takes in the traffic map.
func lines(frame []byte) int { return (len(frame)-1)>>lineShift + 1 }

func tailCallHarness(owned *resources, frames [][]byte) (harness, error) {
	return func(collection *ebpf.CollectionSpec, parser *ebpf.ProgramSpec) (timer, error) {
		program, err := owned.loadParser(collection, parser)
		if err != nil {
			return nil, xdp.KernelError("load "+parser.Name, err)
		}
		driver, err := newDriver(program, parser, nil)
		if err != nil {
			return nil, err
		}
		*owned = append(*owned, driver.owned...)
		if driver.batch != maxBatch {
			return nil, fmt.Errorf("cannot time %s, which makes tail calls or moves the start of the frame", parser.Name)
		}
		var batch [][]byte
		return func(schedule []int) (total time.Duration, sum uint32, err error) {
			for indices := range slices.Chunk(schedule, driver.batch) {
				batch = batch[:0]
				for _, index := range indices {
					batch = append(batch, frames[index])
				}
				elapsed, err := driver.run(batch)
				if err != nil {
					return 0, 0, err
				}
				total += elapsed
				for i := range batch {
					sum += uint32(driver.action(i))
				}
			}
			return total, sum, nil
		}, nil
	}, nil
}
