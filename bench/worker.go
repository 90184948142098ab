package bench

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/p4/interp"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/xdp"
)

// worker has an interpreter and a loaded program to itself, so workers share no record.
type worker struct {
	interpreter *interp.Interpreter
	program     *xdp.Program
	driver      *driver
	comparer    *comparer
	accept      []xdp.Action
	tally       ReplayResult
}

func newWorker(spec *types.Program, file *object.Object, check *recordCheck, options ReplayOptions) (*worker, error) {
	interpreter, err := interp.New(spec, options.Interpreter)
	if err != nil {
		return nil, err
	}
	program, err := xdp.Load(file.Data, xdp.Options{Program: options.Program})
	if err != nil {
		return nil, err
	}
	w := &worker{interpreter: interpreter, program: program, accept: options.Accept}
	w.comparer = newComparer(check, interpreter)
	record := program.Map(xdp.RecordMap)
	if program.RecordSize() == 0 {
		record = nil
	}
	w.driver, err = newDriver(program.Handle(), program.Spec(), record)
	if err != nil {
		_ = program.Close()
		return nil, err
	}
	return w, nil
}

func (w *worker) close() {
	w.driver.close()
	_ = w.program.Close()
}

func (w *worker) replay(c *capture.Batch) error {
	// Reading the clock costs as much as interpreting a packet, and Since reads half as much as Now.
	start := time.Now()
	var before time.Duration
	for first := 0; first < len(c.Frames); first += w.driver.batch {
		frames := c.Frames[first:min(first+w.driver.batch, len(c.Frames))]
		if _, err := w.driver.run(frames); err != nil {
			return err
		}
		middle := time.Since(start)
		for i, frame := range frames {
			if err := w.settle(i, frame, c.Numbers[first+i]); err != nil {
				return fmt.Errorf("packet %d: %w", c.Numbers[first+i], err)
			}
		}
		end := time.Since(start)
		w.tally.KernelTime += middle - before
		w.tally.InterpreterTime += end - middle
		before = end
	}
	return nil
}

// settle compares one frame of the last batch and counts it.
func (w *worker) settle(index int, frame []byte, number int) error {
	parsed, err := w.interpreter.Run(frame)
	if err != nil {
		return err
	}
	action, record := w.driver.action(index), w.driver.record(index)
	if action == notRun {
		action, record, err = w.runAlone(frame)
		if err != nil {
			return err
		}
	}
	w.tally.enter(parsed, frame, number, w.differences(parsed, action, record))
	return nil
}

// runAlone runs a frame without the driver.
func (w *worker) runAlone(frame []byte) (action xdp.Action, record []byte, err error) {
	result, err := w.program.Run(frame, xdp.RunOptions{})
	record = make([]byte, w.driver.recordSize+recordSlack)
	copy(record, result.Record)
	return result.Action, record, err
}

func (w *worker) differences(parsed *interp.Result, action xdp.Action, record []byte) []Difference {
	accepted, rejected := action == xdp.Pass, action == xdp.Drop
	if len(w.accept) > 0 {
		accepted = slices.Contains(w.accept, action)
		rejected = !accepted
	}
	switch {
	case parsed.Accepted && accepted:
		return w.comparer.differences(parsed, record)
	case parsed.Accepted:
		return []Difference{{What: Verdict, Interpreter: "accept", Kernel: action.String()}}
	case !rejected:
		reject := "reject (" + cmp.Or(parsed.Error, "no error") + ")"
		return []Difference{{What: Verdict, Interpreter: reject, Kernel: action.String()}}
	}
	return nil
}

// shrink cuts a mismatch's frame short and clears its bytes for as long as the same thing differs.
func (w *worker) shrink(mismatch Mismatch) Mismatch {
	what := mismatch.Differences[0].What
	try := func(frame []byte) bool {
		action, record, err := w.runAlone(frame)
		if err != nil {
			return false
		}
		parsed, err := w.interpreter.Run(frame)
		if err != nil {
			return false
		}
		differences := w.differences(parsed, action, record)
		if len(differences) == 0 || differences[0].What != what {
			return false
		}
		mismatch.Frame, mismatch.Differences = frame, differences
		mismatch.UnspecifiedReads = slices.Clone(parsed.UnspecifiedReads)
		return true
	}
	for length := xdp.MinFrame; length < len(mismatch.Frame); length++ {
		try(mismatch.Frame[:length])
	}
	for i := range mismatch.Frame {
		if mismatch.Frame[i] != 0 {
			cleared := bytes.Clone(mismatch.Frame)
			cleared[i] = 0
			try(cleared)
		}
	}
	return mismatch
}
