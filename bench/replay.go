package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/affinity"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/xdp"
)

const (
	// MaxExamples bounds the mismatches that are kept in full. All are counted.
	MaxExamples = 10
	// Verdict is the What of a Difference in accept or reject.
	Verdict = "verdict"

	// maxWorkers is about as many as one reader can feed.
	maxWorkers = 8
	// A chunk is large enough to hide the cost of taking turns, and small enough to stay in cache.
	chunkFrames = 32 * maxBatch
	chunkBytes  = 256 << 10
)

// Why a packet is not compared. A test run would show the program only part of a long frame.
var (
	skippedShort = fmt.Sprintf("shorter than the %d bytes that XDP needs", xdp.MinFrame)
	skippedLong  = fmt.Sprintf("longer than the %d bytes that a kernel test run holds", xdp.MaxTestFrame)
)

// ReplayOptions say how to run each side. The zero value works.
type ReplayOptions struct {
	Interpreter interp.Options
	// Program names the XDP program, if the object has several.
	Program string
	// Accept lists the actions that mean accept; all others then mean reject. If it is empty,
	// accept is XDP_PASS, reject is XDP_DROP, and any other action is a mismatch.
	Accept []xdp.Action
	// Pairs join record members to outputs where names do not.
	Pairs []object.Override
	// Capture says where to find standard input and to show progress.
	Capture capture.Options
}

// Difference is the verdict, or one member of the record, as each side has it.
type Difference struct {
	What        string `json:"what"`
	Interpreter string `json:"interpreter"`
	Kernel      string `json:"kernel"`
}

// Mismatch is a packet on which the two sides differ.
type Mismatch struct {
	// Number is the packet's place in the capture, from 1.
	Number      int
	Frame       []byte
	Differences []Difference
	// UnspecifiedReads are where the interpreter took zero for a value that P4 leaves open.
	UnspecifiedReads []diag.Pos
}

// ReplayResult is what a replay found. Every packet of the capture is in Packets or in Skipped.
type ReplayResult struct {
	// Packets were compared. The other counts are of packets among them.
	Packets, Accepted, Mismatches, Truncated, Synthetic int
	// Skipped counts the rest by reason.
	Skipped map[string]int
	// Fault, if set, is why the capture could not be read to its end. All else is about what came before.
	Fault error
	// Examples are the first mismatches, and Shrunk is the first of them made short and mostly zero.
	Examples []Mismatch
	Shrunk   *Mismatch
	// Compared lists the record's members, and NotCompared the outputs other than headers that it lacks.
	Compared, NotCompared []string

	// InterpreterTime, which includes comparing, and KernelTime, which includes copying and system
	// calls, are summed over the Workers. Elapsed is the whole replay, with reading but not loading.
	InterpreterTime, KernelTime, Elapsed time.Duration
	Workers                              int
	// Simulator names what ran a design. It takes the kernel's place in all of the above.
	Simulator string
}

// Replay passes every packet of the capture at path ("-" for standard input) through the reference
// interpreter and through the object's JIT-compiled program, and compares verdict and record.
func Replay(
	ctx context.Context, spec *types.Program, file *object.Object, path string, options ReplayOptions,
) (*ReplayResult, error) {
	check, err := newRecordCheck(spec, file, options.Pairs)
	if err != nil {
		return nil, err
	}
	reader, err := capture.Open(path, options.Capture)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()

	var workers []*worker
	for range workersFor(file) {
		w, err := newWorker(spec, file, check, options)
		if err != nil {
			return nil, err
		}
		defer w.close()
		workers = append(workers, w)
	}

	result := &ReplayResult{Skipped: map[string]int{}, NotCompared: check.uncovered, Workers: len(workers)}
	start := time.Now()
	if err := result.stream(ctx, reader, workers); err != nil {
		return nil, err
	}
	result.Elapsed = time.Since(start)

	for reason, count := range reader.Stats().Skipped {
		result.Skipped[reason] += count
	}
	for _, f := range check.fields {
		result.Compared = append(result.Compared, f.member.Path)
	}
	for _, w := range workers {
		result.add(&w.tally)
	}
	if len(result.Examples) > 0 {
		result.Shrunk = new(workers[0].shrink(result.Examples[0]))
	}
	return result, nil
}

// workersFor gives one worker to a program that may remember packets, so that it sees them all and in
// order. Otherwise the result would depend on the number of cores. Compiled code remembers nothing.
func workersFor(file *object.Object) int {
	for name := range file.Maps {
		if file.Build == nil && name != object.RecordMap && !strings.HasPrefix(name, ".rodata") {
			return 1
		}
	}
	return min(runtime.GOMAXPROCS(0), maxWorkers)
}

// Missed counts the skipped packets that a device could give to the program. The others, such as
// netlink messages, have no Ethernet frame to compare.
func (r *ReplayResult) Missed() int {
	return r.Skipped[skippedLong] + r.Skipped[skippedCutIP] + r.Skipped[capture.SkippedSection]
}

func (r *ReplayResult) add(tally *ReplayResult) {
	r.Packets += tally.Packets
	r.Accepted += tally.Accepted
	r.Mismatches += tally.Mismatches
	r.InterpreterTime += tally.InterpreterTime
	r.KernelTime += tally.KernelTime
	r.Examples = append(r.Examples, tally.Examples...)
	slices.SortFunc(r.Examples, func(a, b Mismatch) int { return a.Number - b.Number })
	r.Examples = r.Examples[:min(len(r.Examples), MaxExamples)]
}

// enter counts a packet that was compared. It keeps neither frame nor parsed.
func (r *ReplayResult) enter(parsed *interp.Result, frame []byte, number int, differences []Difference) {
	r.Packets++
	if parsed.Accepted {
		r.Accepted++
	}
	if len(differences) == 0 {
		return
	}
	r.Mismatches++
	if len(r.Examples) < MaxExamples {
		r.Examples = append(r.Examples, Mismatch{
			Number: number, Frame: slices.Clone(frame), Differences: differences,
			UnspecifiedReads: slices.Clone(parsed.UnspecifiedReads),
		})
	}
}

// stream lets the workers take turns at reading a chunk. So a packet stays in the cache of one core, and
// memory is bounded.
func (r *ReplayResult) stream(ctx context.Context, reader *capture.Reader, workers []*worker) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var turn sync.Mutex
	work := func(w *worker) error {
		chunk := capture.NewBatch(chunkBytes)
		for ctx.Err() == nil {
			turn.Lock()
			readErr := r.fill(chunk, reader)
			if !errors.Is(readErr, io.EOF) {
				r.Fault = readErr
			}
			turn.Unlock()
			if err := w.replay(chunk); err != nil || readErr != nil {
				return err
			}
		}
		return nil
	}
	var group sync.WaitGroup
	for _, w := range workers {
		group.Go(func() {
			var err error
			if len(workers) == 1 {
				// A lone worker's program may remember packets in per-CPU maps.
				err = affinity.Stay(func() error { return work(w) })
			} else {
				err = work(w)
			}
			if err != nil {
				stop(err)
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

// fill reads the next chunk. What it has read stands, even with an error.
func (r *ReplayResult) fill(c *capture.Batch, reader *capture.Reader) error {
	c.Clear()
	for {
		reader.AddPlain(c, chunkFrames, xdp.MinFrame, xdp.MaxTestFrame)
		if len(c.Frames) == chunkFrames || c.Room() < xdp.MaxTestFrame {
			return nil
		}
		packet, err := reader.Next()
		if err != nil {
			return err
		}
		if !r.skips(packet.Data) {
			r.count(packet)
			c.Add(packet)
		}
	}
}

// skips counts a frame that no test run takes.
func (r *ReplayResult) skips(frame []byte) bool {
	switch {
	case len(frame) < xdp.MinFrame:
		r.Skipped[skippedShort]++
	case len(frame) > xdp.MaxTestFrame:
		r.Skipped[skippedLong]++
	default:
		return false
	}
	return true
}

// count notes how a packet that is compared was captured.
func (r *ReplayResult) count(packet capture.Packet) {
	if packet.Truncated {
		r.Truncated++
	}
	if packet.Synthetic {
		r.Synthetic++
	}
}
