package main

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/parsegate/parsegate/bench"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/report"
)

func perSecond(packets int, elapsed time.Duration) int {
	if elapsed <= 0 {
		return 0
	}
	return int(float64(packets) / elapsed.Seconds())
}

func skippedCount(result *bench.ReplayResult) (count int) {
	for _, n := range result.Skipped {
		count += n
	}
	return count
}

func printRow(c *console, label, format string, args ...any) {
	c.printf("%-14s%s\n", label, fmt.Sprintf(format, args...))
}

func printCounts(c *console, r *bench.ReplayResult) {
	c.printf("packets compared: %d, mismatches: %d, skipped: %d\n", r.Packets, r.Mismatches, skippedCount(r))
	for _, reason := range slices.Sorted(maps.Keys(r.Skipped)) {
		printRow(c, "skipped", "%d: %s", r.Skipped[reason], reason)
	}
	if r.Fault != nil {
		printRow(c, "not read", "the rest of the capture, which is cut off or damaged")
	}
	if r.Truncated > 0 {
		printRow(c, "cut short", "%d by the snap length, and compared as captured", r.Truncated)
	}
	if r.Synthetic > 0 {
		printRow(c, "synthetic", "%d given an Ethernet header: %s", r.Synthetic, capture.SyntheticHeader)
	}
}

func printReplay(c *console, r *bench.ReplayResult) {
	printCounts(c, r)
	if r.Packets == 0 {
		return
	}
	printRow(c, "verdicts", "%d accepted and %d rejected by the spec", r.Accepted, r.Packets-r.Accepted)
	printRow(c, "compared", "%s", firstFew(append([]string{bench.Verdict}, r.Compared...)))
	if len(r.NotCompared) > 0 {
		printRow(c, "not compared", "%s (not in the record)", firstFew(r.NotCompared))
	}
	printRow(c, "interpreter", "%d packets/s a core", perSecond(r.Packets, r.InterpreterTime))
	printRow(c, executorOf(r), "%d packets/s a core, in %s",
		perSecond(r.Packets, r.KernelTime), cmp.Or(r.Simulator, "test runs"))
	printRow(c, "both", "%d packets/s, with reading", perSecond(r.Packets, r.Elapsed))
	for _, mismatch := range r.Examples {
		c.printf("\npacket %d (%d bytes)\n", mismatch.Number, len(mismatch.Frame))
		printDifferences(c, mismatch, executorOf(r))
	}
	if more := r.Mismatches - len(r.Examples); more > 0 {
		c.printf("\nand %d more\n", more)
	}
	if r.Shrunk != nil {
		c.printf("\npacket %d shrinks to %d bytes: %x\n", r.Shrunk.Number, len(r.Shrunk.Frame), r.Shrunk.Frame)
		c.printf("  %s\n", report.Settings(r.Shrunk.Frame))
		printDifferences(c, *r.Shrunk, executorOf(r))
	}
}

func printDifferences(c *console, mismatch bench.Mismatch, executor string) {
	for _, difference := range mismatch.Differences {
		c.printf("  %s: %s in the interpreter, %s in the %s\n",
			difference.What, difference.Interpreter, difference.Kernel, executor)
	}
	for _, pos := range mismatch.UnspecifiedReads {
		c.printf("  an unspecified value was read, as zero, at %s\n", pos)
	}
}

func firstFew(names []string) string {
	const shown = 8
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// replayCounts begins the JSON of every replay.
type replayCounts struct {
	versioned
	Packets        int            `json:"packets"`
	Mismatches     int            `json:"mismatches"`
	Skipped        int            `json:"skipped"`
	SkippedReasons map[string]int `json:"skipped_reasons"`
	Unread         string         `json:"unread,omitempty"`
	Truncated      int            `json:"truncated"`
	Synthetic      int            `json:"synthetic_headers"`
}

type replayJSON struct {
	replayCounts
	Accepted       int            `json:"accepted"`
	Compared       []string       `json:"compared"`
	NotCompared    []string       `json:"not_compared,omitempty"`
	InterpreterPPS int            `json:"interpreter_pps"`
	KernelPPS      int            `json:"kernel_pps"`
	OverallPPS     int            `json:"overall_pps"`
	Workers        int            `json:"workers"`
	Simulator      string         `json:"simulator,omitempty"`
	Examples       []mismatchJSON `json:"examples,omitempty"`
	Shrunk         *mismatchJSON  `json:"shrunk,omitempty"`
}

type mismatchJSON struct {
	Number           int                `json:"number"`
	Packet           string             `json:"packet"`
	Differences      []bench.Difference `json:"differences"`
	UnspecifiedReads []diag.Pos         `json:"unspecified_reads,omitempty"`
}

func newMismatchJSON(m bench.Mismatch) mismatchJSON {
	return mismatchJSON{m.Number, hex.EncodeToString(m.Frame), m.Differences, m.UnspecifiedReads}
}

func newReplayCounts(r *bench.ReplayResult) replayCounts {
	counts := replayCounts{
		versioned: currentVersion,
		Packets:   r.Packets, Mismatches: r.Mismatches, Skipped: skippedCount(r), SkippedReasons: r.Skipped,
		Truncated: r.Truncated, Synthetic: r.Synthetic,
	}
	if r.Fault != nil {
		counts.Unread = r.Fault.Error()
	}
	return counts
}

func newReplayJSON(r *bench.ReplayResult) replayJSON {
	result := replayJSON{
		replayCounts: newReplayCounts(r), Accepted: r.Accepted,
		Compared: append([]string{bench.Verdict}, r.Compared...), NotCompared: r.NotCompared,
		InterpreterPPS: perSecond(r.Packets, r.InterpreterTime), KernelPPS: perSecond(r.Packets, r.KernelTime),
		OverallPPS: perSecond(r.Packets, r.Elapsed), Workers: r.Workers, Simulator: r.Simulator,
	}
	for _, mismatch := range r.Examples {
		result.Examples = append(result.Examples, newMismatchJSON(mismatch))
	}
	if r.Shrunk != nil {
		result.Shrunk = new(newMismatchJSON(*r.Shrunk))
	}
	return result
}
