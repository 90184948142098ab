package bench

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/parsegate/parsegate/ebpf/lift"
	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/dissect"
	"github.com/parsegate/parsegate/internal/probe"
	"github.com/parsegate/parsegate/xdp"
)

// ObjectsOptions say how to compare two objects. The zero value works.
type ObjectsOptions struct {
	// Programs names each side's XDP or TC program, if its object has several.
	Programs [2]string
	// Ignore is as in claim.ClaimOptions.
	Ignore  []string
	Capture capture.Options
}

// Contrast is one thing that two programs do differently.
type Contrast struct {
	What  string `json:"what"`
	Left  string `json:"left"`
	Right string `json:"right"`
}

// Divergence is a packet after which two programs differ.
type Divergence struct {
	// Number is the packet's place in the capture, from 1.
	Number    int
	Frame     []byte
	Contrasts []Contrast
}

// ObjectsResult is what a replay of two objects found. Of the ReplayResult, it has the counts and the Fault.
type ObjectsResult struct {
	ReplayResult
	// Divergences are the first mismatches. A map counts only when it first differs.
	Divergences []Divergence
}

// fedHelpers give both programs the same: the packet's time in the capture, and for the last a random number.
var fedHelpers = []asm.BuiltinFunc{
	asm.FnKtimeGetNs, asm.FnKtimeGetBootNs, asm.FnKtimeGetCoarseNs, asm.FnKtimeGetTaiNs, asm.FnJiffies64,
	asm.FnGetPrandomU32,
}

// contender is one of the two programs.
type contender struct {
	file    *object.Object
	program *object.Program
	*xdp.Sandbox
}

// duel is a replay of two objects that is under way.
type duel struct {
	*ObjectsResult
	sides  [2]contender
	ignore []string
	random *rand.Rand
	start  time.Time
	// stores are the maps and globals that have not differed yet. They are next read after packet due.
	stores []store
	due    int
	// last is the latest packet that was run.
	last Divergence
}

// ReplayObjects runs two programs on each packet of a capture, in order, from maps as just loaded. It compares
// their actions, the packets that travel on, their events and their maps.
func ReplayObjects(
	ctx context.Context, files [2]*object.Object, path string, options ObjectsOptions,
) (*ObjectsResult, error) {
	d := &duel{ObjectsResult: &ObjectsResult{}, ignore: options.Ignore, random: rand.New(rand.NewPCG(0, 0))}
	d.Skipped = map[string]int{}
	if err := claim.CheckIgnored(options.Ignore, files[:]...); err != nil {
		return nil, err
	}
	reader, err := capture.Open(path, options.Capture)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	for side, file := range files {
		d.sides[side], err = newContender(file, options.Programs[side])
		if err != nil {
			return nil, err
		}
		defer func() { _ = d.sides[side].Close() }()
	}
	if d.sides[0].isTC() != d.sides[1].isTC() {
		return nil, fmt.Errorf("only one of %s and %s is a TC program", files[0].Name, files[1].Name)
	}
	d.listStores()
	for d.Fault == nil && ctx.Err() == nil {
		var packet capture.Packet
		packet, d.Fault = reader.Next()
		if d.Fault != nil {
			break
		}
		if err := d.play(packet); err != nil {
			return nil, fmt.Errorf("%w (packet %d)", err, packet.Number)
		}
	}
	if errors.Is(d.Fault, io.EOF) {
		d.Fault = nil
	}
	for reason, count := range reader.Stats().Skipped {
		d.Skipped[reason] += count
	}
	contrasts, err := d.compareStores()
	d.note(contrasts)
	return d.ObjectsResult, errors.Join(err, context.Cause(ctx))
}

func newContender(file *object.Object, name string) (c contender, err error) {
	c.file = file
	c.program, err = file.PacketProgram(name)
	if err != nil {
		return c, err
	}
	c.Sandbox, err = xdp.NewSandbox(file.Data, xdp.SandboxOptions{
		Program: c.program.Name,
		Rewrite: func(collection *ebpf.CollectionSpec, program *ebpf.ProgramSpec) error {
			return probe.Feed(collection, program, fedHelpers)
		},
	})
	return c, err
}

func (c contender) isTC() bool { return c.program.Kind == object.TC }

func (d *duel) ignores(word string) bool { return slices.Contains(d.ignore, word) }

// feed gives the words of fedHelpers for a packet.
func (d *duel) feed(packet capture.Packet) (words []byte) {
	if d.Packets == 0 {
		d.start = packet.Time
	}
	// A clock at zero is often taken for one that was never read.
	now := time.Hour + max(packet.Time.Sub(d.start), 0)
	for _, helper := range fedHelpers {
		word := uint64(now)
		switch helper {
		case asm.FnJiffies64:
			word = uint64(now.Milliseconds())
		case asm.FnGetPrandomU32:
			word = uint64(d.random.Uint32())
		default:
		}
		words = binary.LittleEndian.AppendUint64(words, word)
	}
	return words
}

// skippedCutIP is a reason not to compare a packet.
const skippedCutIP = "cut off within its IP header, which a test run of a TC program refuses"

func (d *duel) skips(frame []byte) bool {
	if d.ReplayResult.skips(frame) {
		return true
	}
	least := map[string]int{"\x08\x00": 34, "\x86\xdd": 54}[string(frame[12:14])]
	if d.sides[0].isTC() && len(frame) < least {
		d.Skipped[skippedCutIP]++
		return true
	}
	return false
}

func (d *duel) play(packet capture.Packet) error {
	if d.skips(packet.Data) {
		return nil
	}
	fed := xdp.Entry{Key: make([]byte, 4), Value: d.feed(packet)}
	var outcomes [2]xdp.Outcome
	for side, c := range d.sides {
		err := c.Put(probe.FeedMap, fed)
		if err == nil {
			outcomes[side], err = c.Run(xdp.Input{Frame: packet.Data})
		}
		if err != nil {
			return err
		}
	}
	d.count(packet)
	d.Packets++
	d.last = Divergence{Number: packet.Number, Frame: bytes.Clone(packet.Data)}
	d.note(d.compareOutcomes(outcomes))
	if d.Packets < d.due {
		return nil
	}
	contrasts, err := d.compareStores()
	d.note(contrasts)
	return err
}

// note adds contrasts to the latest packet.
func (d *duel) note(contrasts []Contrast) {
	if len(contrasts) == 0 {
		return
	}
	if d.last.Contrasts == nil {
		d.Mismatches++
		if len(d.Divergences) < MaxExamples {
			d.Divergences = append(d.Divergences, d.last)
		}
	}
	d.last.Contrasts = append(d.last.Contrasts, contrasts...)
	if latest := &d.Divergences[len(d.Divergences)-1]; latest.Number == d.last.Number {
		*latest = d.last
	}
}

func (d *duel) compareOutcomes(outcomes [2]xdp.Outcome) (contrasts []Contrast) {
	differ := func(what string, show func(xdp.Outcome) string) {
		if left, right := show(outcomes[0]), show(outcomes[1]); left != right {
			contrasts = append(contrasts, Contrast{what, left, right})
		}
	}
	kind := d.sides[0].program.Kind
	differ("the action", func(o xdp.Outcome) string {
		name := lift.ActionName(kind, o.Return)
		if !strings.Contains(name, "_") {
			name += fmt.Sprintf(" (%d)", int32(o.Return))
		}
		return name
	})
	travels := len(contrasts) == 0 && !lift.Drops(kind, outcomes[0].Return)
	if travels && !d.ignores(claim.IgnorePacket) {
		for _, part := range dissect.Contrast(outcomes[0].Frame, outcomes[1].Frame) {
			contrasts = append(contrasts, Contrast{part.Name + " of the outgoing packet", part.First, part.Second})
		}
		differ("the metadata", func(o xdp.Outcome) string { return fmt.Sprintf("{%x}", o.Metadata) })
	}
	if travels && !d.ignores(claim.IgnoreContext) {
		differ("ctx->mark", func(o xdp.Outcome) string { return fmt.Sprint(o.Context.Mark) })
		differ("ctx->priority", func(o xdp.Outcome) string { return fmt.Sprint(o.Context.Priority) })
		differ("ctx->cb", func(o xdp.Outcome) string { return fmt.Sprint(o.Context.CB) })
		differ("ctx->tstamp", func(o xdp.Outcome) string { return fmt.Sprint(o.Context.Tstamp) })
	}
	differ("the events", func(o xdp.Outcome) string {
		var records []string
		for _, event := range o.Events {
			if !d.ignores(claim.IgnoreEvents) && !d.ignores(claim.IgnoreMap+event.Map) {
				records = append(records, fmt.Sprintf("%s %x", event.Map, event.Data))
			}
		}
		return "{" + strings.Join(records, ", ") + "}"
	})
	return contrasts
}
