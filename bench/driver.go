package bench

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/xdp"
)

const (
	// maxBatch is just under the 33 tail calls that the kernel allows in one run.
	maxBatch = 32

	// A slot holds a frame's length, the parser's action and the frame.
	slotLength = 0
	slotAction = 4
	slotFrame  = 8
	slotSize   = slotFrame + xdp.MaxTestFrame

	// notRun stays in a slot whose frame never reached the parser.
	notRun = 0x7fffffff

	// maxMoved is the largest record that is copied a word at a time.
	maxMoved = 256
)

// driver passes a batch of frames through an unchanged parser in one system call. Its program
// copies each frame into the packet buffer, tail-calls the parser and saves action and record.
type driver struct {
	owned   resources
	program *ebpf.Program
	// batch is how many frames one run takes.
	batch          int
	slots, records []byte
	recordSize     int
}

// newDriver drives parser, which was loaded from spec. The record may be nil.
func newDriver(parser *ebpf.Program, spec *ebpf.ProgramSpec, record *ebpf.Map) (_ *driver, err error) {
	d := &driver{batch: maxBatch}
	defer func() {
		if err != nil {
			d.close()
			err = xdp.KernelError("load the batch driver", err)
		}
	}()
	if slices.ContainsFunc(spec.Instructions, affectsNextFrame) {
		d.batch = 1
	}
	maps := driverMaps{record: record}
	maps.slots, d.slots, err = d.owned.array(slotSize, d.batch)
	if err != nil {
		return nil, err
	}
	if record != nil {
		// The entry after the batch's records holds the junk.
		d.recordSize = int(record.ValueSize())
		maps.records, d.records, err = d.owned.array(d.recordSize, d.batch+1)
		if err != nil {
			return nil, err
		}
		copy(d.record(d.batch), bytes.Repeat([]byte{xdp.Junk}, d.recordSize))
	}
	maps.parser, err = ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.ProgramArray, KeySize: 4, ValueSize: 4, MaxEntries: 1})
	if err != nil {
		return nil, err
	}
	d.owned = append(d.owned, maps.parser)
	// Programs that share a program array must agree in attach type and in support for fragments.
	d.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{
		Name: "parsegate_batch", Type: ebpf.XDP, AttachType: spec.AttachType, Flags: spec.Flags,
		Instructions: driverCode(maps, int32(d.batch)),
	})
	if err != nil {
		return nil, err
	}
	d.owned = append(d.owned, d.program)
	return d, maps.parser.Put(uint32(0), parser)
}

// affectsNextFrame finds calls that use up what a run's frames share: tail calls and headroom.
func affectsNextFrame(ins asm.Instruction) bool {
	helper := asm.BuiltinFunc(ins.Constant)
	movesStart := helper == asm.FnXdpAdjustHead || helper == asm.FnXdpAdjustMeta
	return ins.IsBuiltinCall() && (helper == asm.FnTailCall || movesStart)
}

func (d *driver) close() { d.owned.close() }

var emptyFrame = make([]byte, xdp.MinFrame)

// run takes at most d.batch frames, each of a length that a test run allows, and returns the time
// that the kernel reports.
func (d *driver) run(frames [][]byte) (time.Duration, error) {
	for i := range min(len(frames)+1, d.batch) {
		var frame []byte // a zero length ends a short batch
		if i < len(frames) {
			frame = frames[i]
		}
		slot := d.slots[i*stride(slotSize):][:slotSize]
		binary.NativeEndian.PutUint32(slot[slotLength:], uint32(len(frame)))
		binary.NativeEndian.PutUint32(slot[slotAction:], notRun)
		copy(slot[slotFrame:], frame)
	}
	_, elapsed, err := d.program.Benchmark(emptyFrame, 1, nil)
	if err != nil {
		return 0, xdp.KernelError("run a batch", err)
	}
	return elapsed, nil
}

// action returns the last run's action for one frame, or notRun.
func (d *driver) action(index int) xdp.Action {
	return xdp.Action(binary.NativeEndian.Uint32(d.slots[index*stride(slotSize)+slotAction:]))
}

// record returns the last run's record for one frame, and what follows it: at least the junk.
func (d *driver) record(index int) []byte { return d.records[index*stride(d.recordSize):] }

// actionsOf runs a program once on each frame.
func actionsOf(program *xdp.Program, frames [][]byte) (actions []xdp.Action, err error) {
	d, err := newDriver(program.Handle(), program.Spec(), nil)
	if err != nil {
		return nil, err
	}
	defer d.close()
	for batch := range slices.Chunk(frames, d.batch) {
		for _, frame := range batch {
			if len(frame) < xdp.MinFrame || len(frame) > xdp.MaxTestFrame {
				return nil, &xdp.FrameSizeError{Length: len(frame)}
			}
		}
		if _, err := d.run(batch); err != nil {
			return nil, err
		}
		for i, frame := range batch {
			action := d.action(i)
			if action == notRun {
				alone, err := program.Run(frame, xdp.RunOptions{})
				if err != nil {
					return nil, err
				}
				action = alone.Action
			}
			actions = append(actions, action)
		}
	}
	return actions, nil
}
