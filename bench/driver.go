package bench

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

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

	// mappable is BPF_F_MMAPABLE.
	mappable = 1 << 10
)

// resources closes everything that was added to it.
type resources []io.Closer

func (r resources) close() {
	for _, resource := range r {
		_ = resource.Close()
	}
}

// mapping is a map's memory.
type mapping []byte

func (m mapping) Close() error { return unix.Munmap(m) }

// array creates an array map that this process reads and writes without system calls, until r is
// closed. Unlike an ebpf.Memory, it can be read without a copy.
func (r *resources) array(valueSize, entries int) (*ebpf.Map, []byte, error) {
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Type: ebpf.Array, KeySize: 4, ValueSize: uint32(valueSize), MaxEntries: uint32(entries), Flags: mappable,
	})
	if err != nil {
		return nil, nil, err
	}
	*r = append(*r, m)
	memory, err := unix.Mmap(m.FD(), 0, entries*stride(valueSize), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, nil, err
	}
	*r = append(*r, mapping(memory))
	return m, memory, nil
}

// stride allows for the kernel rounding array values up to 8 bytes.
func stride(valueSize int) int { return (valueSize + 7) &^ 7 }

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

type driverMaps struct {
	slots, parser   *ebpf.Map
	record, records *ebpf.Map
}

func driverCode(maps driverMaps, batch int32) asm.Instructions {
	const (
		context, index, slot, length = asm.R6, asm.R7, asm.R8, asm.R9
		indexKey, zeroKey, junkKey   = -4, -8, -12
		action                       = -16
	)
	var code asm.Instructions
	emit := func(instructions ...asm.Instruction) { code = append(code, instructions...) }
	mapAndKey := func(m *ebpf.Map, key int32) {
		emit(asm.LoadMapPtr(asm.R1, m.FD()), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, key))
	}
	lookup := func(m *ebpf.Map, key int32) {
		mapAndKey(m, key)
		emit(asm.FnMapLookupElem.Call(), asm.JEq.Imm(asm.R0, 0, "done"))
	}
	copyValue := func(to *ebpf.Map, toKey int32, from *ebpf.Map, fromKey int32) {
		lookup(from, fromKey)
		// Moves cost less than the helper does. The length's register is free by now.
		if size := int16(from.ValueSize()); from.ValueSize() <= maxMoved {
			emit(asm.Mov.Reg(length, asm.R0))
			lookup(to, toKey)
			for at := int16(0); at < size; {
				unit := asm.Byte
				for _, larger := range []asm.Size{asm.Half, asm.Word, asm.DWord} {
					if at+int16(larger.Sizeof()) <= size {
						unit = larger
					}
				}
				emit(asm.LoadMem(asm.R1, length, at, unit), asm.StoreMem(asm.R0, at, asm.R1, unit))
				at += int16(unit.Sizeof())
			}
			return
		}
		mapAndKey(to, toKey)
		emit(asm.Mov.Reg(asm.R3, asm.R0), asm.Mov.Imm(asm.R4, 0), asm.FnMapUpdateElem.Call(), asm.JNE.Imm(asm.R0, 0, "done"))
	}

	emit(xdp.StartFunction("batch", btf.GlobalFunc, asm.Mov.Reg(context, asm.R1)),
		asm.Mov.Imm(index, 0),
		asm.StoreImm(asm.RFP, zeroKey, 0, asm.Word),
		asm.StoreImm(asm.RFP, junkKey, int64(batch), asm.Word),
		asm.StoreMem(asm.RFP, indexKey, index, asm.Word).WithSymbol("next"))
	lookup(maps.slots, indexKey)
	emit(asm.Mov.Reg(slot, asm.R0),
		asm.LoadMem(length, slot, slotLength, asm.Word),
		asm.JLT.Imm(length, xdp.MinFrame, "done"),
		asm.JGT.Imm(length, xdp.MaxTestFrame, "done"),

		asm.Mov.Reg(asm.R1, context),
		asm.FnXdpGetBuffLen.Call(),
		asm.Mov.Reg(asm.R1, context),
		asm.Mov.Reg(asm.R2, length),
		asm.Sub.Reg(asm.R2, asm.R0),
		asm.FnXdpAdjustTail.Call(),
		asm.JNE.Imm(asm.R0, 0, "done"),

		asm.Mov.Reg(asm.R1, context),
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, slot),
		asm.Add.Imm(asm.R3, slotFrame),
		asm.Mov.Reg(asm.R4, length),
		asm.FnXdpStoreBytes.Call(),
		asm.JNE.Imm(asm.R0, 0, "done"))
	if maps.record != nil {
		copyValue(maps.record, zeroKey, maps.records, junkKey)
	}
	emit(asm.Mov.Reg(asm.R1, context), asm.Call.Label("parse"), asm.StoreMem(asm.RFP, action, asm.R0, asm.Word))
	if maps.record != nil {
		copyValue(maps.records, indexKey, maps.record, zeroKey)
	}
	emit(asm.LoadMem(asm.R0, asm.RFP, action, asm.Word),
		asm.StoreMem(slot, slotAction, asm.R0, asm.Word),
		asm.Add.Imm(index, 1),
		asm.JLT.Imm(index, batch, "next"),
		asm.Mov.Imm(asm.R0, int32(xdp.Drop)).WithSymbol("done"),
		asm.Return(),

		// A tail call from a subprogram returns to that subprogram's caller. The verifier allows
		// it only if BTF describes every function.
		xdp.StartFunction("parse", btf.StaticFunc, asm.LoadMapPtr(asm.R2, maps.parser.FD())),
		asm.Mov.Imm(asm.R3, 0),
		asm.FnTailCall.Call(),
		asm.Mov.Imm(asm.R0, notRun),
		asm.Return())
	return code
}
