package report

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/graph"
	"github.com/parsegate/parsegate/internal/terminal"
)

// What the text leaves out is in the JSON and on the page.
const (
	maxHexBytes         = 160
	maxSettingsShown    = 40
	maxDifferencesShown = 6
	maxHopsShown        = 24
	maxSourceRunes      = 100
	// maxAlignedRunes is the longest pair of paths whose positions are still put in one column.
	maxAlignedRunes = 100
)

// UseColour reports whether w is a terminal whose user has not asked for plain text.
func UseColour(w io.Writer) bool {
	return terminal.TakesEscapes(w) && os.Getenv("NO_COLOR") == ""
}

var tints = map[cert.Outcome]color.Attribute{
	cert.Holds: color.FgGreen, cert.Fails: color.FgRed, cert.Undecided: color.FgYellow,
}

type printer struct {
	strings.Builder
	report *Report
	colour bool
}

func (p *printer) linef(format string, args ...any) {
	p.WriteString(strings.TrimRight(fmt.Sprintf(format, args...), " ") + "\n")
}

func (p *printer) paint(text string, attributes ...color.Attribute) string {
	if !p.colour || text == "" {
		return text
	}
	style := color.New(attributes...)
	style.EnableColor()
	return style.Sprint(text)
}

// WriteText writes the report for a terminal or a log.
func (r *Report) WriteText(w io.Writer, colour bool) error {
	p := &printer{report: r, colour: colour}
	word, sentence := r.verdict()
	p.linef("%s %s", p.paint(word+":", color.Bold, tints[r.outcome]), graph.Printable(sentence))
	p.rows(r.objectionRows())
	p.rows(r.programRows())
	for i, witness := range r.all {
		if len(r.all) > 1 {
			p.linef("\n%s", p.paint(fmt.Sprintf("%d. %s", i+1, r.heading(witness)), color.Bold))
		} else if len(r.Programs) > 1 {
			p.linef("")
		}
		p.witness(witness)
	}
	if len(r.all)+len(r.programRows()) > 0 && len(r.scope()) > 0 {
		p.linef("")
	}
	p.rows(r.scope())
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *printer) rows(rows []row) {
	width := 0
	for _, row := range rows {
		width = max(width, utf8.RuneCountInString(row.Label))
	}
	for _, row := range rows {
		p.linef("%s   %s", p.paint(fmt.Sprintf("%-*s", width, row.Label), color.Faint), row.Text)
	}
}

func (p *printer) witness(w *Witness) {
	var others []string
	for _, difference := range w.Differences[1:] {
		if !isEffect(difference) || len(w.Effects) == 0 {
			others = append(others, difference.Text)
		}
	}
	for _, other := range graph.Abridge(others, maxDifferencesShown) {
		p.linef("  also: %s", other)
	}
	p.linef("packet (%s)   %s", Count(w.Length, "byte"), p.settings(w))
	rows := w.conditions()
	if w.Length > 0 && w.Length <= maxHexBytes {
		rows = append(rows, row{"hex", w.Packet})
	}
	// Two objects have outgoing packets to show, so all of the input comes before them.
	if w.Confirmed != nil {
		p.rows(rows)
		rows = nil
	}
	p.paths(w)
	p.parting(w)
	p.effects(w)
	p.rows(append(rows, p.report.replays(w)...))
}

// conditions lists what the witness needs besides its packet.
func (w *Witness) conditions() (rows []row) {
	for _, read := range w.Unspecified {
		rows = append(rows, row{"unspecified", read.String()})
	}
	for _, given := range w.Environment {
		rows = append(rows, row{"given", graph.Printable(given)})
	}
	for _, entry := range w.Entries {
		if text := command(entry); text != "" {
			rows = append(rows, row{"set with", text})
		}
	}
	return rows
}

func (r *Report) replays(w *Witness) (rows []row) {
	if w.Confirmed != nil && *w.Confirmed {
		return []row{{"confirmed", graph.Printable(w.Confirmation)}}
	}
	if w.Confirmed != nil {
		return []row{{"not confirmed", graph.Printable(w.Confirmation)}}
	}
	if w.Left.Replayed == w.Right.Replayed && w.Left.Replayed != "" {
		return []row{{"replayed", "both sides " + w.Left.Replayed}}
	}
	for side, path := range w.paths() {
		if path.Replayed != "" {
			rows = append(rows, row{"replayed", r.name(claim.Side(side)) + " " + path.Replayed})
		}
	}
	return rows
}

// settings lists all of a packet that is not zero.
func (p *printer) settings(w *Witness) string {
	var parts []string
	for _, s := range w.settings() {
		parts = append(parts, graph.Printable(s.Name)+" = "+p.paint(s.Value, color.FgCyan))
	}
	switch {
	case len(parts) > maxSettingsShown:
		parts = graph.Abridge(parts, maxSettingsShown)
	case len(parts) > 0:
		parts = append(parts, "everything else zero")
	case w.Length > 0:
		parts = append(parts, "all zero")
	}
	return strings.Join(parts, "   ")
}

func (p *printer) paths(w *Witness) {
	plain := printer{}
	var nameWidth, routeWidth int
	for side, path := range w.paths() {
		nameWidth = max(nameWidth, utf8.RuneCountInString(p.report.name(claim.Side(side))))
		routeWidth = max(routeWidth, utf8.RuneCountInString(plain.route(path)))
	}
	for side, path := range w.paths() {
		padding, place := "", ""
		if routeWidth <= maxAlignedRunes {
			padding = strings.Repeat(" ", routeWidth-utf8.RuneCountInString(plain.route(path)))
		}
		if path.Pos.Line > 0 {
			place = line(path.Pos)
		}
		name := p.report.name(claim.Side(side))
		p.linef("%-*s   %s%s   %s", nameWidth, name, p.route(path), padding, p.paint(place, color.Faint))
		if lines := path.sourceLines(); path.exitLabel != "" && len(lines) > 1 {
			way := "by way of " + strings.Join(elide(lines, path.marked()), " > ")
			p.linef("%-*s   %s", nameWidth, "", p.paint(way, color.Faint))
		}
	}
}

// route is a spec's states and ending, or an object's ending.
func (p *printer) route(path *Path) string {
	ending := p.paint(path.Ending, color.FgRed)
	if path.Verdict == "accept" {
		ending = p.paint(path.Ending, color.FgGreen)
	}
	if path.exitLabel != "" {
		return ending + " at " + path.exitLabel
	}
	var states []string
	marked := -1
	for i := 0; i < len(path.Hops); {
		hop, repeats := path.Hops[i], 0
		for ; i < len(path.Hops) && path.Hops[i].Label == hop.Label; i++ {
			hop.Marked = hop.Marked || path.Hops[i].Marked
			if path.Hops[i].copy == hop.copy {
				repeats++
			}
		}
		state := graph.Printable(hop.Label)
		if repeats > 1 {
			state += fmt.Sprintf(" (%d times)", repeats)
		}
		if hop.Marked {
			state, marked = p.paint(state, color.Bold, color.FgYellow), len(states)
		}
		states = append(states, state)
	}
	return strings.Join(append(elide(states, marked), ending), " > ")
}

// sourceLines gives a line for each hop that has one, with its file where that changes.
func (p *Path) sourceLines() (lines []string) {
	file := ""
	for _, hop := range p.Hops {
		switch {
		case hop.Pos.Line == 0:
		case hop.Pos.File == file:
			lines = append(lines, fmt.Sprint(hop.Pos.Line))
		default:
			// The ending's place gives a whole path. Here they would drown the line numbers.
			short := diag.Pos{File: filepath.Base(hop.Pos.File), Line: hop.Pos.Line}
			lines, file = append(lines, line(short)), hop.Pos.File
		}
	}
	return lines
}

// elide shortens a long path to its two ends and the surroundings of one item.
func elide(items []string, keep int) (kept []string) {
	if len(items) <= maxHopsShown {
		return items
	}
	const around = maxHopsShown / 4
	for i, item := range items {
		if i >= around && i < len(items)-around && (i < keep-around/2 || i > keep+around/2) {
			item = "..."
			if kept[len(kept)-1] == item {
				continue
			}
		}
		kept = append(kept, item)
	}
	return kept
}

func (p *printer) parting(w *Witness) {
	var hops []Hop
	width := 0
	for _, path := range w.paths() {
		// A design has no line to show, and nor has an object that was compiled without -g.
		if i := path.marked(); i >= 0 && path.Hops[i].Pos.Line > 0 {
			hops = append(hops, path.Hops[i])
			width = max(width, utf8.RuneCountInString(line(path.Hops[i].Pos)))
		}
	}
	if len(hops) == 0 {
		return
	}
	p.linef("%s:", w.Parting)
	for _, hop := range hops {
		p.linef("  %-*s   %s", width, line(hop.Pos), shorten(hop.Source, maxSourceRunes))
	}
}

func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}
