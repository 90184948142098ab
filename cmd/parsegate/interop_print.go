package main

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/interop"
	"github.com/parsegate/parsegate/internal/diag"
)

type interopJSON struct {
	versioned
	Outcome     string        `json:"outcome"`
	Findings    []findingJSON `json:"findings"`
	Unexplored  []interop.Gap `json:"unexplored,omitempty"`
	Compared    []string      `json:"compared,omitempty"`
	NotCompared []string      `json:"not_compared,omitempty"`
	Notes       []string      `json:"notes,omitempty"`
	Solver      string        `json:"recheck_solver,omitempty"`
	Obligations cert.Tally    `json:"obligations,omitzero"`
}

type findingJSON struct {
	Kind   string                 `json:"kind"`
	Label  string                 `json:"label,omitempty"`
	Site   parsegate.SourceLine   `json:"receiver_site"`
	Reason string                 `json:"reason,omitempty"`
	Path   []parsegate.SourceLine `json:"sender_path"`
	Fields []fieldPairJSON        `json:"fields,omitempty"`
	Input  string                 `json:"input"`
	Packet string                 `json:"packet"`
	Runs   []parsegate.StageRun   `json:"runs"`
}

type fieldPairJSON struct {
	Sent      string `json:"sent"`
	Read      string `json:"read"`
	SentValue string `json:"sent_value,omitempty"`
	ReadValue string `json:"read_value,omitempty"`
}

func newInteropJSON(r *parsegate.InteropResult) interopJSON {
	out := interopJSON{
		versioned:   currentVersion,
		Outcome:     r.Outcome.String(),
		Findings:    []findingJSON{},
		Unexplored:  r.Unexplored,
		Compared:    r.Compared,
		NotCompared: r.NotCompared,
		Notes:       r.Notes,
		Solver:      r.Solver,
		Obligations: r.Obligations,
	}
	for _, f := range r.Findings {
		entry := findingJSON{
			Kind:   f.Kind.String(),
			Label:  f.Blame,
			Site:   f.Site,
			Reason: f.Reason,
			Path:   append([]parsegate.SourceLine{}, f.Path...),
			Input:  hex.EncodeToString(f.Input),
			Packet: hex.EncodeToString(f.Packet),
			Runs:   f.Runs,
		}
		for _, field := range f.Fields {
			m := fieldPairJSON{Sent: field.Sent, Read: field.Read}
			if field.SentValue != nil {
				m.SentValue, m.ReadValue = fmt.Sprintf("%#x", field.SentValue), fmt.Sprintf("%#x", field.ReadValue)
			}
			entry.Fields = append(entry.Fields, m)
		}
		out.Findings = append(out.Findings, entry)
	}
	return out
}

func printInterop(c *console, names []string, r *parsegate.InteropResult) {
	sender, receiver := strings.Join(names[:len(names)-1], " through "), names[len(names)-1]
	switch count := len(r.Findings); {
	case r.Outcome == parsegate.Holds:
		c.printf("proven: %s understands all that %s sends\n", receiver, sender)
	case count == 0:
		c.printf("undecided: no finding between %s and %s, but not all was explored\n", sender, receiver)
	case count == 1:
		c.printf("1 finding between %s and %s\n", sender, receiver)
	default:
		c.printf("%d findings between %s and %s\n", count, sender, receiver)
	}
	for i, f := range r.Findings {
		c.printf("\n%d. %s\n", i+1, headline(f))
		printFinding(c, f)
	}
	if len(r.Findings) > 0 {
		c.printf("\n")
	}
	var gaps []string
	for _, gap := range r.Unexplored {
		gaps = append(gaps, strings.TrimPrefix(gap.Pos.String()+": "+gap.Reason, ": "))
	}
	printRows(c, "unexplored", gaps...)
	printRows(c, "compared", r.Compared...)
	printRows(c, "not compared", r.NotCompared...)
	printRows(c, "note", r.Notes...)
	if r.Outcome == parsegate.Holds {
		printRows(c, "re-checked by", r.Obligations.String())
	}
}

func headline(f parsegate.Finding) string {
	var names []string
	for _, field := range f.Fields {
		names = append(names, field.Read)
	}
	text := f.Runs[len(f.Runs)-1].Name
	switch f.Kind {
	case interop.Rejected:
		text += " rejects the packet"
		if f.Reason != "" {
			text += " with " + f.Reason
		}
	case interop.Missed:
		text += " accepts, but does not find " + strings.Join(names, ", ")
	default:
		text += " accepts, but misreads " + strings.Join(names, ", ")
	}
	if f.Blame != "" {
		text += " (" + f.Blame + ")"
	}
	return text
}

func printFinding(c *console, f parsegate.Finding) {
	var path, values, needs, confirmed []string
	for _, line := range f.Path {
		path = append(path, describeLine(line))
	}
	for _, field := range f.Fields {
		if field.SentValue != nil {
			values = append(values, fmt.Sprintf("%s is sent as %#x, and %s is read as %#x",
				field.Sent, field.SentValue, field.Read, field.ReadValue))
		}
	}
	for i, run := range f.Runs {
		isSameFile := func(other parsegate.StageRun) bool { return other.Name == run.Name }
		if i == len(f.Runs)-1 && slices.ContainsFunc(f.Runs[:i], isSameFile) {
			run.Name += " as the receiver"
		}
		for _, need := range run.Needs {
			needs = append(needs, run.Name+": "+need)
		}
		confirmed = append(confirmed, run.Name+" "+run.Confirmed)
	}
	printRows(c, "   sender", slices.Compact(path)...)
	printRows(c, "   receiver", describeLine(f.Site))
	printRows(c, "   values", values...)
	printRows(c, "   given", needs...)
	if !slices.Equal(f.Input, f.Packet) {
		printRows(c, "   input", hexRows(f.Input)...)
	}
	printRows(c, "   on the wire", hexRows(f.Packet)...)
	printRows(c, "   confirmed", confirmed...)
}

func describeLine(line parsegate.SourceLine) string {
	line.Column = 0
	text := fmt.Sprintf("%s (%s)  %s", line.Pos, line.Label, line.Text)
	if line.Otherwise {
		text += "  [not taken]"
	}
	return strings.TrimSpace(text)
}

func hexRows(packet []byte) []string {
	const perRow = 32
	var rows []string
	for row := range slices.Chunk(packet, perRow) {
		rows = append(rows, hex.EncodeToString(row))
	}
	if rows == nil {
		return []string{"(no bytes)"}
	}
	rows[len(rows)-1] += fmt.Sprintf("  (%d bytes)", len(packet))
	return rows
}

// printRows prints a labelled list, and keeps the control characters of a user's file off the terminal.
func printRows(c *console, label string, rows ...string) {
	for _, row := range rows {
		c.printf("%-16s%s\n", label, diag.Printable(row))
		label = ""
	}
}
