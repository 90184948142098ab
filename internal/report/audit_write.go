package report

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/fatih/color"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/diag"
)

// WriteText writes the audit for a terminal or a log.
func (r *Audit) WriteText(w io.Writer, colour bool) error {
	p := &printer{colour: colour}
	tint := color.FgGreen
	if r.worst != nil {
		tint = tints[r.worst.Outcome]
	}
	p.linef("%s %s", p.paint(r.Outcome+":", color.Bold, tint), r.sentence())
	p.rows(r.questionRows())
	for _, finding := range r.Findings {
		if !finding.Allowed {
			p.linef("\n%s", p.paint(r.title(finding.question), color.Bold))
			p.finding(finding)
		}
	}
	p.linef("")
	p.rows(r.noteRows())
	_, err := io.WriteString(w, p.String())
	return err
}

func (p *printer) finding(f *Finding) {
	var rows []row
	for i, run := range f.Runs {
		if i < len(f.Packets) {
			rows = append(rows, row{fmt.Sprintf("%s (%s)", run.label, Count(run.packet.Length, "byte")), p.settings(run.packet)})
			rows = append(rows, run.facts()...)
		}
	}
	last := f.Runs[len(f.Runs)-1]
	if sent, _ := hex.DecodeString(last.Sent); len(sent) > 0 {
		rows = append(rows, row{"leaves as", p.settings(barePacket(sent))})
	}
	p.rows(append(rows, f.facts()...))
}

func (r *FindingRun) facts() (rows []row) {
	if r.OuterTag != "" {
		rows = append(rows, row{"  outer tag", "0x" + r.OuterTag + ", which the kernel has moved into the context"})
	}
	if r.packet.Length <= maxHexBytes {
		rows = append(rows, row{"  hex", r.packet.Packet})
	}
	ending := r.Ending
	if r.Pos.Line > 0 {
		ending += "   " + line(r.Pos)
	}
	return append(rows, row{"  ends in", ending})
}

func (f *Finding) plainText() string {
	var p printer
	p.linef("%s", f.Summary)
	p.finding(f)
	return p.String()
}

// WriteJUnit writes a test case for each question. As in a check, undecided is an error.
func (r *Audit) WriteJUnit(w io.Writer) error {
	suite := junitSuite{Name: "parsegate"}
	for _, q := range r.Questions {
		c := junitCase{Class: "parsegate.audit", Name: r.File + ": " + r.title(q)}
		switch {
		case q.outcome == cert.Holds:
		case q.Allowed:
			c.Output = q.status()
		case q.finding != nil:
			c.Failure = &junitProblem{q.Kind, q.finding.Summary, q.finding.plainText()}
		default:
			c.Error = &junitProblem{q.Outcome, q.Reason, q.Reason}
		}
		suite.add(c)
	}
	return suite.write(w)
}

// WriteSARIF writes a result for each question that is not clear. One that is allowed is only a note.
func (r *Audit) WriteSARIF(w io.Writer, toolVersion string) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{Name: "parsegate", Version: toolVersion}
	for _, kind := range holes.Kinds() {
		run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, sarifRule{string(kind), sarifText{holeTexts[kind]}})
	}
	undecided := sarifRule{cert.Undecided.String(), sarifText{"A question has no answer"}}
	run.Tool.Driver.Rules = append(run.Tool.Driver.Rules, undecided)
	run.Properties.Outcome, run.Properties.Notes = r.Outcome, r.Notes
	run.Properties.Compared, run.Properties.NotCompared = []string{}, []string{}
	for _, q := range r.Questions {
		if q.outcome == cert.Holds {
			continue
		}
		result := sarifResult{RuleID: undecided.ID, Message: plainMessage(r.title(q) + ": " + q.status())}
		result.Locations = []sarifLocation{sarifAt(diag.Pos{File: r.File}, "")}
		if q.finding != nil {
			result = q.finding.sarifResult(r.File)
		}
		result.Level = "error"
		if q.Allowed {
			result.Level = "note"
		}
		run.Results = append(run.Results, result)
	}
	return run.write(w)
}

func (f *Finding) sarifResult(file string) sarifResult {
	result := sarifResult{RuleID: f.Kind, Message: plainMessage(f.plainText())}
	result.Locations = []sarifLocation{sarifIn(file, f.Pos, f.Cause)}
	for _, run := range f.Runs {
		result.CodeFlows = append(result.CodeFlows, run.sarifFlow(file, "path of the "+run.label))
	}
	return result
}

// WriteHTML writes one page that loads nothing else. Each packet has a section.
func (r *Audit) WriteHTML(w io.Writer) error {
	p := page{Outcome: "holds", Word: r.Outcome, Sentence: r.sentence(), Left: r.File, Scope: r.noteRows()}
	p.Listed, p.Programs = "question", r.questionRows()
	if r.worst != nil {
		p.Outcome = r.worst.Outcome.String()
	}
	for _, f := range r.Findings {
		for _, run := range f.Runs[:len(f.Packets)] {
			shown := newPageWitness(run.packet, len(p.Witnesses)+1)
			shown.Heading = fmt.Sprintf("%s: the %s", r.title(f.question), run.label)
			shown.Facts = append(run.facts(), f.facts()...)
			shown.Sides = []pageSide{{Name: cmp.Or(f.Program, r.File), Path: &run.Path}}
			if len(p.Witnesses) < maxDrawnWitnesses {
				shown.Sides[0].Drawing = new(f.program.draw(claim.Left, &run.Path))
			}
			p.Witnesses = append(p.Witnesses, shown)
		}
	}
	return pageTemplate().Execute(w, p)
}
