package link

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/parsegate/parsegate/internal/traffic"
	"github.com/parsegate/parsegate/xdp"
)

// Starting a live run takes some 20 ms, so a whole trial is one run, and the program keeps the
// pace. These are the words that it shares with this process.
const (
	// Set by the process. Nothing is sent while liveOpen is zero.
	liveOpen int16 = 8 * iota
	liveRate
	liveTotal
	liveMicroseconds
	liveNext
	// Set by the program.
	liveRunning
	liveStart
	liveAllowed
	liveSent
	liveDone
	liveStateSize
)

// An entry of the frame map has the frame's length, the number of bytes to copy, and those bytes.
const entryLength, entryCopied, entryBytes = 0, 4, 8

// liveSender runs a program with BPF_F_TEST_XDP_LIVE_FRAMES. The program is attached to nothing.
type liveSender struct {
	program       *ebpf.Program
	state, frames *ebpf.Map
	words         *ebpf.Memory
	// blank is what the kernel's buffers start as: zeros, and longer than any frame. Linux 6.1
	// describes a reused buffer afresh only if the program changes its length, and a driver such as
	// virtio_net leaves the old description with its own header in front.
	blank []byte
}

func openLive(station Station, frames traffic.Frames) (sender, error) {
	s := &liveSender{}
	if err := s.load(station.index, frames); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	// This shows whether the kernel allows live frames. The state is not open, so none is sent.
	if err := s.run(1); err != nil {
		return nil, errors.Join(fmt.Errorf("the kernel refuses them: %w", err), s.Close())
	}
	return s, nil
}

func (s *liveSender) load(device int, frames traffic.Frames) (err error) {
	// Payloads are zero but for the mark, so only as much as the longest headers needs copying.
	longest, copied := 0, xdp.MinFrame
	for _, frame := range frames {
		headers := bytes.TrimRight(frame[:len(frame)-len(traffic.Mark)], "\x00")
		longest, copied = max(longest, len(frame)), max(copied, len(headers))
	}
	s.blank = make([]byte, longest+1)
	entrySize := roundUp(entryBytes+copied, 8)
	entries := make([]byte, entrySize*len(frames))
	for i, frame := range frames {
		entry := entries[i*entrySize:][:entrySize]
		binary.NativeEndian.PutUint32(entry[entryLength:], uint32(len(frame)))
		binary.NativeEndian.PutUint32(entry[entryCopied:], uint32(copy(entry[entryBytes:][:copied], frame)))
	}
	var memory *ebpf.Memory
	s.frames, memory, err = sharedArray(entrySize, len(frames))
	if err != nil {
		return err
	}
	if _, err := memory.WriteAt(entries, 0); err != nil {
		return err
	}
	s.state, s.words, err = sharedArray(int(liveStateSize), 1)
	if err != nil {
		return err
	}
	s.program, err = ebpf.NewProgram(&ebpf.ProgramSpec{Name: "parsegate_send", Type: ebpf.XDP,
		Instructions: append(s.pacingCode(), s.sendingCode(int32(device), int32(copied))...)})
	return err
}

func sharedArray(valueSize, entries int) (*ebpf.Map, *ebpf.Memory, error) {
	m, err := ebpf.NewMap(&ebpf.MapSpec{
		Type:       ebpf.Array,
		KeySize:    4,
		ValueSize:  uint32(valueSize),
		MaxEntries: uint32(entries),
		Flags:      unix.BPF_F_MMAPABLE,
	})
	if err != nil {
		return nil, nil, err
	}
	memory, err := m.Memory()
	return m, memory, err
}

const regContext, regState, regSent, regEntry = asm.R6, asm.R7, asm.R8, asm.R9

func loadWord(to asm.Register, word int16) asm.Instruction {
	return asm.LoadMem(to, regState, word, asm.DWord)
}

func storeWord(word int16, from asm.Register) asm.Instruction {
	return asm.StoreMem(regState, word, from, asm.DWord)
}

// pacingCode is pace.drive in the kernel. It falls through if a frame is due.
func (s *liveSender) pacingCode() asm.Instructions {
	return asm.Instructions{
		asm.Mov.Reg(regContext, asm.R1),
		asm.LoadMapValue(regState, s.state.FD(), 0),
		loadWord(regSent, liveSent),
		loadWord(asm.R1, liveAllowed),
		asm.JLT.Reg(regSent, asm.R1, "send"),

		asm.Mov.Imm(asm.R1, 1),
		storeWord(liveRunning, asm.R1),
		loadWord(asm.R1, liveOpen),
		asm.JEq.Imm(asm.R1, 0, "idle"),
		asm.FnKtimeGetNs.Call(),
		loadWord(asm.R1, liveStart),
		asm.JNE.Imm(asm.R1, 0, "started"),
		asm.Mov.Reg(asm.R1, asm.R0),
		storeWord(liveStart, asm.R1),
		asm.Sub.Reg(asm.R0, asm.R1).WithSymbol("started"),
		asm.Div.Imm(asm.R0, 1e3),
		loadWord(asm.R1, liveMicroseconds),
		asm.JGE.Reg(asm.R0, asm.R1, "done"),
		loadWord(asm.R1, liveTotal),
		asm.JGE.Reg(regSent, asm.R1, "done"),

		loadWord(asm.R2, liveRate),
		asm.Mul.Reg(asm.R0, asm.R2),
		asm.Div.Imm(asm.R0, 1e6),
		asm.Add.Imm(asm.R0, 1),
		asm.JLE.Reg(asm.R0, asm.R1, "within total"),
		asm.Mov.Reg(asm.R0, asm.R1),
		asm.Mov.Reg(asm.R1, regSent).WithSymbol("within total"),
		asm.Add.Imm(asm.R1, burst),
		asm.JLE.Reg(asm.R0, asm.R1, "within burst"),
		asm.Mov.Reg(asm.R0, asm.R1),
		storeWord(liveAllowed, asm.R0).WithSymbol("within burst"),
		asm.JGE.Reg(regSent, asm.R0, "idle"),
	}
}

// sendingCode turns the buffer, which may hold an earlier frame, into the next one.
func (s *liveSender) sendingCode(device, copied int32) asm.Instructions {
	return asm.Instructions{
		loadWord(asm.R1, liveNext).WithSymbol("send"),
		asm.StoreMem(asm.RFP, -4, asm.R1, asm.Word),
		asm.Add.Imm(asm.R1, 1),
		asm.JLT.Imm(asm.R1, int32(s.frames.MaxEntries()), "within cycle"),
		asm.Mov.Imm(asm.R1, 0),
		storeWord(liveNext, asm.R1).WithSymbol("within cycle"),
		asm.LoadMapPtr(asm.R1, s.frames.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, -4),
		asm.FnMapLookupElem.Call(),
		asm.JEq.Imm(asm.R0, 0, "failed"),
		asm.Mov.Reg(regEntry, asm.R0),

		// The kernel zeroes what a frame grows by, so shrinking it first wipes out an earlier frame's mark.
		asm.Mov.Reg(asm.R1, regContext),
		asm.FnXdpGetBuffLen.Call(),
		asm.Mov.Imm(asm.R2, xdp.MinFrame),
		asm.Sub.Reg(asm.R2, asm.R0),
		asm.Mov.Reg(asm.R1, regContext),
		asm.FnXdpAdjustTail.Call(),
		asm.JNE.Imm(asm.R0, 0, "failed"),
		asm.LoadMem(asm.R2, regEntry, entryLength, asm.Word),
		asm.Add.Imm(asm.R2, -xdp.MinFrame),
		asm.Mov.Reg(asm.R1, regContext),
		asm.FnXdpAdjustTail.Call(),
		asm.JNE.Imm(asm.R0, 0, "failed"),

		asm.LoadMem(asm.R4, regEntry, entryCopied, asm.Word),
		asm.JLT.Imm(asm.R4, xdp.MinFrame, "failed"),
		asm.JGT.Imm(asm.R4, copied, "failed"),
		asm.Mov.Reg(asm.R1, regContext),
		asm.Mov.Imm(asm.R2, 0),
		asm.Mov.Reg(asm.R3, regEntry),
		asm.Add.Imm(asm.R3, entryBytes),
		asm.FnXdpStoreBytes.Call(),
		asm.JNE.Imm(asm.R0, 0, "failed"),

		asm.StoreImm(asm.RFP, -4, int64(markWord), asm.Word),
		asm.Mov.Reg(asm.R1, regContext),
		asm.LoadMem(asm.R2, regEntry, entryLength, asm.Word),
		asm.Add.Imm(asm.R2, -int32(len(traffic.Mark))),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, -4),
		asm.Mov.Imm(asm.R4, int32(len(traffic.Mark))),
		asm.FnXdpStoreBytes.Call(),
		asm.JNE.Imm(asm.R0, 0, "failed"),

		asm.Add.Imm(regSent, 1),
		storeWord(liveSent, regSent),
		asm.Mov.Imm(asm.R1, device),
		asm.Mov.Imm(asm.R2, 0),
		asm.FnRedirect.Call(),
		asm.Return(),

		asm.Mov.Imm(asm.R1, 0).WithSymbol("failed"),
		storeWord(liveAllowed, asm.R1),
		asm.Mov.Imm(asm.R1, liveFailed),
		asm.Ja.Label("stop"),
		asm.Mov.Imm(asm.R1, liveFinished).WithSymbol("done"),
		storeWord(liveDone, asm.R1).WithSymbol("stop"),
		asm.Mov.Imm(asm.R1, 0),
		storeWord(liveOpen, asm.R1),
		asm.Mov.Imm(asm.R0, int32(xdp.Drop)).WithSymbol("idle"),
		asm.Return(),
	}
}

// The values of liveDone other than zero.
const liveFinished, liveFailed = 1, 2

// get and set cannot fail, since every word lies within the state.
func (s *liveSender) get(word int16) uint64 {
	var value [8]byte
	_, _ = s.words.ReadAt(value[:], int64(word))
	return binary.NativeEndian.Uint64(value[:])
}

func (s *liveSender) set(word int16, value uint64) {
	_, _ = s.words.WriteAt(binary.NativeEndian.AppendUint64(nil, value), int64(word))
}

// send must be called on a locked thread, in the device's namespace.
func (s *liveSender) send(ctx context.Context, first int, p pace, ready func()) (uint64, error) {
	for word := liveOpen; word < liveStateSize; word += 8 {
		s.set(word, 0)
	}
	s.set(liveRate, p.rate)
	s.set(liveTotal, p.total())
	s.set(liveMicroseconds, uint64(p.duration.Microseconds()))
	s.set(liveNext, uint64(first))

	over := func() bool { return s.get(liveDone) != 0 || ctx.Err() != nil }
	thread, returned := unix.Gettid(), make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		open := sync.OnceFunc(func() { ready(); s.set(liveOpen, 1) })
		// If the run fails, the other senders must not wait for this one.
		defer ready()
		for tick := time.Tick(2 * time.Millisecond); ; {
			select {
			case <-returned:
				return
			case <-tick:
			}
			if over() {
				// Only a signal ends a run early. The Go runtime takes this one as a harmless hint.
				_ = unix.Tgkill(unix.Getpid(), thread, unix.SIGURG)
			} else if s.get(liveRunning) != 0 {
				open()
			}
		}
	})
	var err error
	for !over() && (err == nil || errors.Is(err, unix.EINTR)) {
		err = s.run(1 << 31)
	}
	close(returned)
	watcher.Wait()
	switch {
	case err != nil && !errors.Is(err, unix.EINTR):
		return 0, fmt.Errorf("run live frames: %w", err)
	case s.get(liveDone) == liveFailed:
		return 0, errors.New("the kernel's buffer cannot hold a frame")
	}
	return s.get(liveSent), nil
}

// testRun is the part of union bpf_attr for BPF_PROG_TEST_RUN.
type testRun struct {
	program, _, dataSize, _ uint32
	data, _                 uint64
	repeat, _, _, _         uint32
	_, _                    uint64
	flags, _, batchSize, _  uint32
}

// run makes the system call itself, because the library starts an interrupted run again.
func (s *liveSender) run(repeat uint32) error {
	var pinner runtime.Pinner
	pinner.Pin(&s.blank[0])
	defer pinner.Unpin()
	attributes := testRun{
		program:   uint32(s.program.FD()),
		dataSize:  uint32(len(s.blank)),
		data:      uint64(uintptr(unsafe.Pointer(&s.blank[0]))),
		repeat:    repeat,
		flags:     unix.BPF_F_TEST_XDP_LIVE_FRAMES,
		batchSize: 2 * burst,
	}
	size := unsafe.Sizeof(attributes)
	_, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_PROG_TEST_RUN, uintptr(unsafe.Pointer(&attributes)), size)
	if errno != 0 {
		return errno
	}
	return nil
}

func (s *liveSender) Close() error {
	return errors.Join(s.program.Close(), s.state.Close(), s.frames.Close())
}
