package report

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/parsegate/parsegate/equiv/claim"
)

const (
	bytesPerRow = 16
	// hues is the number of colours that page.html defines for fields.
	hues = 8
	// maxDrawnWitnesses bounds the page: each witness has its own copy of both graphs.
	maxDrawnWitnesses = 20
)

//go:embed page.html
var pageSource string

// pageTemplate is parsed on first use, as most runs write no page.
var pageTemplate = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"line": line, "place": place}).Parse(pageSource))
})

type page struct {
	Outcome, Word, Sentence, Left, Right string
	Scope, Programs, Objections          []row
	// Listed, if set, is what the rows of Programs are instead.
	Listed    string
	Witnesses []pageWitness
	// Sides are drawn without a path if there is no witness.
	Sides []pageSide
}

type pageWitness struct {
	*Witness
	Number   int
	Heading  string
	Size     string
	Rows     []dumpRow
	Settings []pageSetting
	Facts    []row
	Sides    []pageSide
}

type pageSide struct {
	Name    string
	Path    *Path
	Drawing *drawing
}

type pageSetting struct {
	setting
	Class string
}

// dumpRow is a line of the hex dump, or stands for Skipped bytes of zeros.
type dumpRow struct {
	Offset  int
	Cells   []dumpCell
	Headers string
	Skipped int
}

// dumpCell is a byte, whose two digits can belong to different fields.
type dumpCell struct {
	Digits [2]dumpDigit
	// Opens says that a field starts here.
	Opens, Zero bool
}

type dumpDigit struct {
	Text, Class, Tip string
	Field            int
}

// WriteHTML writes one page that loads nothing else.
func (r *Report) WriteHTML(w io.Writer) error {
	p := page{Outcome: r.Outcome, Left: r.Left, Right: r.Right, Scope: r.scope()}
	p.Programs, p.Objections = r.programRows(), r.objectionRows()
	p.Word, p.Sentence = r.verdict()
	for i, witness := range r.all {
		shown := newPageWitness(witness, i+1)
		shown.Heading, shown.Facts = r.heading(witness), append(witness.conditions(), r.replays(witness)...)
		for side, path := range witness.paths() {
			shown.Sides = append(shown.Sides, pageSide{Name: r.name(claim.Side(side)), Path: path})
			if i < maxDrawnWitnesses {
				shown.Sides[side].Drawing = new(witness.report.draw(claim.Side(side), path))
			}
		}
		p.Witnesses = append(p.Witnesses, shown)
	}
	if len(r.all) == 0 && r.claim != nil && len(r.Programs) <= 1 {
		for _, side := range sides {
			p.Sides = append(p.Sides, pageSide{Name: r.name(side), Drawing: new(r.draw(side, nil))})
		}
	}
	return pageTemplate().Execute(w, p)
}

func newPageWitness(w *Witness, number int) pageWitness {
	shown := pageWitness{Witness: w, Number: number, Size: Count(w.Length, "byte"), Rows: w.dump()}
	for _, s := range w.settings() {
		shown.Settings = append(shown.Settings, pageSetting{s, hue(s.Field)})
	}
	return shown
}

func hue(field int) string {
	if field < 0 {
		return "unnamed"
	}
	return fmt.Sprint("hue", field%hues)
}

// dump gives the packet in rows, folding long stretches of zeros within one field.
func (w *Witness) dump() (rows []dumpRow) {
	dull := func(offset int) bool {
		from, to := offset-bytesPerRow, offset+2*bytesPerRow
		startsHere := func(f Field) bool { return f.Offset/8 >= from && f.Offset/8 < to }
		return from >= 0 && to <= w.Length && slices.Max(w.bytes[from:to]) == 0 && !slices.ContainsFunc(w.Fields, startsHere)
	}
	for offset := 0; offset < w.Length; offset += bytesPerRow {
		switch {
		case !dull(offset):
			rows = append(rows, w.dumpRow(offset))
		case rows[len(rows)-1].Skipped > 0:
			rows[len(rows)-1].Skipped += bytesPerRow
		default:
			rows = append(rows, dumpRow{Offset: offset, Skipped: bytesPerRow})
		}
	}
	return rows
}

func (w *Witness) dumpRow(offset int) dumpRow {
	row := dumpRow{Offset: offset}
	var headers []string
	for at := offset; at < min(offset+bytesPerRow, w.Length); at++ {
		cell := dumpCell{Zero: w.bytes[at] == 0, Opens: at == 0 || w.fieldAt(8*at) != w.fieldAt(8*at-1)}
		for half := range cell.Digits {
			var tips []string
			for bit := 8*at + 4*half; bit < 8*at+4*half+4; bit++ {
				if i := w.fieldAt(bit); i >= 0 {
					tips = append(tips, w.Fields[i].Path+" = "+shorten(w.Fields[i].Value, maxSourceRunes))
					headers = append(headers, w.Fields[i].Header)
				}
			}
			// A digit that several fields share takes the colour of the one that holds its lowest bit.
			field := w.fieldAt(8*at + 4*half + 3)
			tip := strings.Join(append(slices.Compact(tips), fmt.Sprint("byte ", at)), "\n")
			cell.Digits[half] = dumpDigit{w.Packet[2*at+half:][:1], hue(field), tip, field}
		}
		row.Cells = append(row.Cells, cell)
	}
	row.Headers = strings.Join(slices.Compact(headers), ", ")
	return row
}
