package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/audit"
	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim/holes"
	"github.com/parsegate/parsegate/internal/graph"
)

// Audit is the result of one in its user's terms. It marshals to JSON as it is.
type Audit struct {
	Version int `json:"version"`
	// Outcome is "clear", "found" or "undecided", by the questions that are not allowed.
	Outcome   string      `json:"outcome"`
	File      string      `json:"file"`
	Questions []*Question `json:"questions"`
	Findings  []*Finding  `json:"findings"`
	Notes     []string    `json:"notes,omitempty"`

	// worst is nil if all is clear.
	worst *audit.Answer
	// several says that the file has more than one program.
	several bool
}

// Question is the answer to one, about one program.
type Question struct {
	Program string `json:"program,omitempty"`
	Kind    string `json:"kind"`
	Outcome string `json:"outcome"`
	Allowed bool   `json:"allowed,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// Certificates counts those that were re-checked, if the question is clear.
	Certificates int `json:"certificates,omitempty"`

	outcome cert.Outcome
	finding *Finding
}

var auditWords = map[cert.Outcome]string{cert.Holds: "clear", cert.Fails: "found", cert.Undecided: "undecided"}

// holeTexts says what it means that a question has a finding.
var holeTexts = map[holes.Kind]string{
	holes.PriorityTag:    "A dropped frame gets through once a VLAN tag with id 0 is added",
	holes.IPv4Options:    "A dropped frame gets through once harmless IPv4 options are added",
	holes.IPv6Extension:  "A dropped frame gets through once a padding-only extension header is added",
	holes.AtomicFragment: "A dropped frame gets through as the only fragment of its IPv6 packet",
	holes.LaterFragment:  "Two later fragments that differ only in payload get different actions",
	holes.BrokenChecksum: "A frame with a right IPv4 header checksum leaves with a wrong one",
	holes.StaleBytes:     "A frame leaves with bytes that neither the sender nor the program wrote",
}

// NewAudit puts a result in words. reword puts flags in the place of the options that its reasons name.
func NewAudit(result *audit.Result, reword func(string) string) *Audit {
	r := &Audit{Version: Version, Outcome: "clear", File: result.Name, Findings: []*Finding{}}
	r.worst, r.several = result.Worst(), len(result.Programs) > 1
	if r.worst != nil {
		r.Outcome = auditWords[r.worst.Outcome]
	}
	for _, program := range result.Programs {
		for _, answer := range program.Answers {
			q := &Question{
				Program: program.Name, Kind: string(answer.Kind), Outcome: auditWords[answer.Outcome],
				Allowed: answer.Allowed, Reason: reword(answer.Reason), outcome: answer.Outcome,
			}
			if answer.Outcome == cert.Holds {
				q.Certificates = len(answer.Subject.Cases(answer.Kind, answer.Evidence.Depth))
			}
			if answer.Finding != nil {
				q.finding = newFinding(q, answer.Finding)
				r.Findings = append(r.Findings, q.finding)
			}
			r.Questions = append(r.Questions, q)
		}
		for _, note := range program.Notes {
			if !slices.Contains(r.Notes, note) {
				r.Notes = append(r.Notes, note)
			}
		}
	}
	return r
}

// Packets gives the frames of each finding, as they are on a link.
func (r *Audit) Packets() (packets [][]byte) {
	for _, finding := range r.Findings {
		for _, run := range finding.Runs {
			packets = append(packets, run.onWire)
		}
	}
	return packets
}

// title names a question, with its program if there are several.
func (r *Audit) title(q *Question) string {
	if r.several {
		return graph.Printable(q.Program) + ": " + q.Kind
	}
	return q.Kind
}

func (q *Question) status() string {
	word := q.Outcome
	if q.Allowed && q.outcome != cert.Holds {
		word += ", allowed"
	}
	switch {
	case q.finding != nil:
		return word + ": " + q.finding.Summary
	case q.Reason != "":
		return word + ": " + graph.Printable(q.Reason)
	default:
		return word
	}
}

// sentence follows the outcome in the first line.
func (r *Audit) sentence() string {
	counts := map[string]int{}
	for _, q := range r.Questions {
		if q.Allowed && q.outcome != cert.Holds {
			counts["allowed"]++
		} else {
			counts[q.Outcome]++
		}
	}
	var parts []string
	for _, word := range []string{"found", "undecided", "allowed", "clear"} {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[word], word))
		}
	}
	return fmt.Sprintf("%s (%s)", graph.Printable(r.File), strings.Join(parts, ", "))
}

func (r *Audit) questionRows() (rows []row) {
	for _, q := range r.Questions {
		rows = append(rows, row{r.title(q), q.status()})
	}
	return rows
}

func (r *Audit) noteRows() (rows []row) {
	for _, note := range r.Notes {
		rows = append(rows, row{"note", graph.Printable(note)})
	}
	return rows
}
