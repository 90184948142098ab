package report

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv"
	"github.com/parsegate/parsegate/equiv/audit"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/equiv/evidence"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/dissect"
	"github.com/parsegate/parsegate/internal/frame"
	"github.com/parsegate/parsegate/internal/graph"
)

// Finding is a hole that an audit found.
type Finding struct {
	Program string `json:"program,omitempty"`
	Kind    string `json:"kind"`
	Allowed bool   `json:"allowed,omitempty"`
	Summary string `json:"summary"`
	// Packets are in hex, as the program is given them: the frame, and then its twin if it has one.
	Packets []string      `json:"packets"`
	Runs    []*FindingRun `json:"runs"`
	// Cause says what happens at Pos, and Source is that line.
	Cause  string   `json:"cause,omitempty"`
	Pos    diag.Pos `json:"position,omitzero"`
	Source string   `json:"source,omitempty"`
	// Slots are those that the object fills with the program, as MAP/INDEX.
	Slots []string `json:"slots,omitempty"`
	// The rest is as in a Witness.
	Environment  []string         `json:"environment,omitempty"`
	Entries      []evidence.Entry `json:"map_entries,omitempty"`
	Confirmed    bool             `json:"confirmed"`
	Confirmation string           `json:"confirmation"`

	question *Question
	// program is a report with the program on both sides, which draws it.
	program *Report
}

// FindingRun is the program on one of a finding's packets.
type FindingRun struct {
	Fields []Field `json:"fields"`
	// OuterTag is in hex. A TC program finds it in its context, and on a link it follows the addresses.
	OuterTag string `json:"outer_tag,omitempty"`
	Path
	// Sent is the frame that leaves, in hex, if the finding is about that.
	Sent string `json:"sent,omitempty"`

	label  string
	packet *Witness
	onWire []byte
}

func newFinding(q *Question, found *audit.Finding) *Finding {
	a := found.Automaton
	f := &Finding{
		Program: q.Program, Kind: q.Kind, Allowed: q.Allowed, question: q,
		Environment: found.Needs, Entries: found.Entries, Confirmed: found.Confirmed, Confirmation: found.Confirmation,
		program: &Report{Left: a.Name, claim: &claim.Claim{Automata: [2]*ir.Automaton{a, a}}},
	}
	for _, link := range found.Slots {
		f.Slots = append(f.Slots, fmt.Sprintf("%s/%d", link.Map, link.Index))
	}
	for i, run := range found.Runs {
		witness := &equiv.Witness{Packet: run.Frame, Runs: [2]*ir.Run{run.Run, run.Run}}
		shown := &FindingRun{
			Fields: dissected(run.Frame), OuterTag: hex.EncodeToString(run.Outer), Sent: hex.EncodeToString(run.Sent),
			Path:  scene{f.program, witness, f.program.claim.Automata}.path(claim.Left),
			label: []string{"frame", "twin"}[i], onWire: run.OnWire(),
		}
		shown.packet = barePacket(run.Frame)
		f.Packets, f.Runs = append(f.Packets, shown.packet.Packet), append(f.Runs, shown)
	}
	switch found.Kind {
	case holes.BrokenChecksum:
		f.explainChecksum(found.Runs[0])
	case holes.StaleBytes:
		f.explainStale(found.Runs)
	default:
		f.Summary = f.twinSummary(found)
		f.markParting(a)
	}
	f.Source = f.program.graph(claim.Left).Lines.At(f.Pos)
	return f
}

// Settings lists all of a frame that is not zero, by the fields of the usual protocols.
func Settings(data []byte) string { return new(printer).settings(barePacket(data)) }

// barePacket is a witness with nothing but its packet.
func barePacket(data []byte) *Witness {
	return &Witness{Packet: hex.EncodeToString(data), Length: len(data), Fields: dissected(data), bytes: data}
}

func (f *Finding) twinSummary(found *audit.Finding) string {
	first, second := f.Runs[0].Ending, f.Runs[1].Ending
	var change string
	switch found.Kind {
	case holes.LaterFragment:
		return fmt.Sprintf("a later fragment gets %s, but %s with another payload", first, second)
	case holes.IPv4Options:
		change = "with " + Count(4*found.Options, "byte") + " of IPv4 options"
	case holes.AtomicFragment:
		change = "as the only fragment of its packet"
	case holes.PriorityTag:
		change = "with a VLAN tag of id 0" + placeOfTag(found)
	default:
		change = "with an extension header of padding"
		if found.Extensions > 0 {
			change += " besides " + Count(found.Extensions, "other")
		}
	}
	return fmt.Sprintf("a frame gets %s, but %s %s", first, second, change)
}

// placeOfTag says where the twin's new tag lies among the frame's own.
func placeOfTag(found *audit.Finding) string {
	const tagsAt, tagSize = 12, 4
	first, twin := found.Runs[0].OnWire(), found.Runs[1].OnWire()
	before := 0
	for at := tagsAt; before < found.Tags && !bytes.Equal(first[at:], twin[at+tagSize:]); at += tagSize {
		before++
	}
	switch {
	case before > 0:
		return " behind " + Count(before, "other")
	case found.Tags > 0:
		return " in front of " + Count(found.Tags, "other")
	default:
		return ""
	}
}

// markParting finds the first step at which the two runs take different edges.
func (f *Finding) markParting(a *ir.Automaton) {
	first, second := f.Runs[0].run.Steps, f.Runs[1].run.Steps
	for i, step := range first[:min(len(first), len(second))] {
		if step == second[i] {
			continue
		}
		// The earlier edge is the test that one run meets and the other does not.
		f.Cause, f.Pos = "the runs part at", a.Nodes[step.Node].Edges[min(step.Edge, second[i].Edge)].Pos
		for _, run := range f.Runs {
			run.mark(i)
		}
		return
	}
}

func (f *Finding) explainChecksum(run *audit.Run) {
	const checksumAt = 10
	start, _ := audit.BrokenHeader(run.Sent)
	right := slices.Clone(run.Sent[start:])
	frame.SealIPv4(right)
	f.Summary = fmt.Sprintf("a frame leaves by %s with ipv4.checksum = %#x, where %#x is right",
		f.Runs[0].Ending, run.Sent[start+checksumAt:][:2], right[checksumAt:][:2])
	// Writes count from where the packet began.
	from := uint64(start)
	if moved := lastWrite(run, func(w ir.Written) bool { return w.Aspect == ir.Length }); moved != nil {
		from += moved.Address[0]
		f.Cause, f.Pos = "the frame is resized at", moved.Pos
	}
	size := 4 * uint64(right[0]&15)
	inHeader := func(w ir.Written) bool { return w.Aspect == ir.Byte && w.Address[0]-from < size }
	if last := lastWrite(run, inHeader); last != nil {
		f.Cause, f.Pos = "the header is last written at", last.Pos
	}
}

func (f *Finding) explainStale(runs []*audit.Run) {
	first, second := runs[0].Sent, runs[1].Sent
	var names []string
	for _, part := range dissect.Contrast(first, second) {
		names = append(names, part.Name)
	}
	f.Summary = fmt.Sprintf("a frame leaves by %s with stale memory in %s",
		f.Runs[0].Ending, strings.Join(graph.Abridge(names, maxPartsShown), ", "))
	f.Runs[1].label = "again"
	if bytes.Equal(runs[0].Frame, runs[1].Frame) {
		f.Packets = f.Packets[:1]
	}
	at, head := uint64(0), uint64(0)
	for int(at) < min(len(first), len(second)) && first[at] == second[at] {
		at++
	}
	if moved := lastWrite(runs[1], func(w ir.Written) bool { return w.Aspect == ir.Length }); moved != nil {
		f.Cause, f.Pos, head = "the frame is resized at", moved.Pos, moved.Address[0]
	}
	covers := func(w ir.Written) bool { return w.Aspect == ir.Byte && head+at-w.Address[0] < w.Count }
	if last := lastWrite(runs[1], covers); last != nil {
		f.Cause, f.Pos = "it is copied in at", last.Pos
	}
}

// lastWrite gives the last change to the packet that matches, or nil.
func lastWrite(run *audit.Run, matches func(ir.Written) bool) *ir.Written {
	for _, write := range slices.Backward(run.Run.Writes) {
		if write.Subject == (ir.Subject{Kind: ir.Packet}) && matches(write) {
			return &write
		}
	}
	return nil
}

// facts are the rows below a finding's packets.
func (f *Finding) facts() (rows []row) {
	if f.Pos.Line > 0 {
		rows = append(rows, row{"cause", f.Cause + " " + line(f.Pos) + "   " + shorten(f.Source, maxSourceRunes)})
	}
	if f.Slots != nil {
		slots := graph.Printable(strings.Join(f.Slots, ", "))
		rows = append(rows, row{"given", "a tail call to " + slots + " hands it such frames; its callers may never do so"})
	}
	w := &Witness{Environment: f.Environment, Entries: f.Entries, Confirmed: &f.Confirmed, Confirmation: f.Confirmation}
	return slices.Concat(rows, w.conditions(), f.program.replays(w))
}
