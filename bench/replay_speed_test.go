package bench

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/capture/capturetest"
	"github.com/parsegate/parsegate/internal/testenv"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// roundPackets makes a round last some tens of milliseconds: long beside the start of its threads, and short
// beside changes in the machine's speed.
const roundPackets = 1 << 18

// BenchmarkReplay sets replay beside its kernel driver alone, in alternating rounds. Both sides use the
// same loaded programs, number of threads, packets and batches. Replay reads a file, and interprets and
// compares. The driver alone takes its frames from memory and does not look at the results.
func BenchmarkReplay(b *testing.B) {
	testenv.NeedKernel(b)
	for _, name := range testenv.Baselines {
		b.Run(name, func(b *testing.B) {
			workers := baselineWorkers(b, name)
			for _, kind := range []string{"common", "varied"} {
				b.Run(kind, func(b *testing.B) { replayBesideDriver(b, workers, capturetest.Traffic(b, name, kind)) })
			}
		})
	}
}

func baselineWorkers(b *testing.B, name string) (workers []*worker) {
	spec, file := baselineSpec(b, name), readObject(b, mustBuild(b, name))
	check, err := newRecordCheck(spec, file, nil)
	if err != nil {
		b.Fatal(err)
	}
	for range workersFor(file) {
		w, err := newWorker(spec, file, check, ReplayOptions{})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(w.close)
		workers = append(workers, w)
	}
	return workers
}

func replayBesideDriver(b *testing.B, workers []*worker, traffic [][]byte) {
	frames := slices.Repeat(traffic, roundPackets/len(traffic)+1)[:roundPackets]
	path := filepath.Join(b.TempDir(), "traffic.pcap")
	if err := os.WriteFile(path, pcap(b, frames...), 0o600); err != nil {
		b.Fatal(err)
	}
	runtime.GC() // or the first round would pay for the above
	var replayed, alone cost
	for b.Loop() {
		replayed.add(b, func() error { return replayFile(b, workers, path) })
		alone.add(b, func() error { return driveAlone(workers, frames) })
	}
	var total ReplayResult
	for _, w := range workers {
		total.add(&w.tally)
		w.tally = ReplayResult{}
	}
	if total.Packets != b.N*roundPackets || total.Mismatches > 0 {
		b.Fatalf("got %+v", total)
	}
	packets := float64(total.Packets)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(packets/1e6/replayed.wall.Seconds(), "Mpps")
	b.ReportMetric(float64(replayed.cpu)/packets, "cpu-ns/packet")
	b.ReportMetric(float64(alone.cpu)/packets, "driver-cpu-ns/packet")
	b.ReportMetric(float64(alone.cpu)/float64(replayed.cpu), "ratio-by-cpu")
	b.ReportMetric(float64(alone.wall)/float64(replayed.wall), "ratio-by-wall")
}

func replayFile(b *testing.B, workers []*worker, path string) error {
	reader, err := capture.Open(path, capture.Options{})
	if err != nil {
		return err
	}
	result := ReplayResult{Skipped: map[string]int{}}
	err = result.stream(b.Context(), reader, workers)
	return errors.Join(err, result.Fault, reader.Close())
}

// driveAlone hands out the frames in chunks, as replay does, so that no thread waits for a slower one.
func driveAlone(workers []*worker, frames [][]byte) error {
	chunks := make(chan [][]byte, len(frames)/chunkFrames+1)
	for chunk := range slices.Chunk(frames, chunkFrames) {
		chunks <- chunk
	}
	close(chunks)
	errs := make([]error, len(workers))
	var group sync.WaitGroup
	for i, w := range workers {
		group.Go(func() {
			for chunk := range chunks {
				for batch := range slices.Chunk(chunk, w.driver.batch) {
					if _, err := w.driver.run(batch); err != nil {
						errs[i] = err
					}
				}
			}
		})
	}
	group.Wait()
	return errors.Join(errs...)
}

// cost sums the time of one side's rounds.
type cost struct{ cpu, wall time.Duration }

func (c *cost) add(b *testing.B, round func() error) {
	cpuBefore, start := watchdog.CPUTime(), time.Now()
	if err := round(); err != nil {
		b.Fatal(err)
	}
	c.wall += time.Since(start)
	c.cpu += watchdog.CPUTime() - cpuBefore
}
