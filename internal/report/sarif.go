package report

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/equiv/cert"
	"github.com/parsegate/parsegate/equiv/claim"
	"github.com/parsegate/parsegate/internal/diag"
)

// These types are the parts of SARIF 2.1.0 that a check needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Results    []sarifResult `json:"results"`
		Properties struct {
			Outcome     string   `json:"outcome"`
			Compared    []string `json:"compared"`
			NotCompared []string `json:"notCompared"`
			Notes       []string `json:"notes,omitempty"`
			Ignored     []string `json:"ignored,omitempty"`
			// Programs has the outcome of each, by name.
			Programs map[string]string `json:"programs,omitempty"`
		} `json:"properties"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version,omitempty"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    string          `json:"ruleId"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations,omitempty"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
		CodeFlows []sarifCodeFlow `json:"codeFlows,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region,omitzero"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifCodeFlow struct {
		Message sarifText     `json:"message"`
		Threads []sarifThread `json:"threadFlows"`
	}
	sarifThread struct {
		Steps []sarifStep `json:"locations"`
	}
	sarifStep struct {
		Location sarifLocation `json:"location"`
	}
)

const sarifSchema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

// The kinds of objection.
const (
	definitionRule = "definition"
	verifierRule   = "verifier"
)

var sarifRules = []sarifRule{
	{claim.Fault.String(), sarifText{"A program touches memory that it must not"}},
	{claim.Verdict.String(), sarifText{"One parser accepts a packet that the other rejects"}},
	{claim.Reason.String(), sarifText{"The reject reasons or the XDP actions differ"}},
	{claim.Length.String(), sarifText{"The parsers consume different amounts of a packet"}},
	{claim.Field.String(), sarifText{"An output differs"}},
	{claim.Required.String(), sarifText{"A required condition is false"}},
	{claim.Effect.String(), sarifText{"The programs leave a packet, a map, a global, an event or a context differently"}},
	{definitionRule, sarifText{"A loader sees the objects differently"}},
	{verifierRule, sarifText{"The kernel's verifier refuses a program that it accepted before"}},
	{cert.Undecided.String(), sarifText{"The check ended without an answer"}},
}

// WriteSARIF writes a result for each witness, objection and undecided check, so that only a proof
// gives an empty list.
func (r *Report) WriteSARIF(w io.Writer, toolVersion string) error {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{"parsegate", toolVersion, sarifRules}
	run.Properties.Outcome, run.Properties.Notes = r.Outcome, r.Notes
	run.Properties.Compared, run.Properties.NotCompared = r.Compared, r.NotCompared
	for _, witness := range r.all {
		run.Results = append(run.Results, r.sarifResult(witness))
	}
	for _, objection := range r.Objections {
		rule := definitionRule
		if r.refusedBy(objection) != nil {
			rule = verifierRule
		}
		run.Results = append(run.Results, r.inObject(rule, objection))
	}
	run.Properties.Ignored, run.Properties.Programs = r.Ignored, map[string]string{}
	for _, p := range r.Programs {
		run.Properties.Programs[p.Name] = p.Outcome
		if p.report.outcome == cert.Undecided {
			run.Results = append(run.Results, r.inObject(p.Outcome, "undecided: "+p.title()+": "+p.Reason))
		}
	}
	if r.outcome != cert.Holds && len(run.Results) == 0 {
		run.Results = append(run.Results, r.inObject(r.Outcome, "undecided: "+r.Reason))
	}
	return run.write(w)
}

func (run sarifRun) write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{sarifSchema, "2.1.0", []sarifRun{run}})
}

// inObject gives a result that has no line.
func (r *Report) inObject(rule, text string) sarifResult {
	result := sarifResult{RuleID: rule, Level: "error", Message: plainMessage(text)}
	if r.Right != "" {
		result.Locations = []sarifLocation{sarifAt(diag.Pos{File: r.Right}, "")}
	}
	return result
}

// sarifResult points into the right side, which is usually the one being changed.
func (r *Report) sarifResult(w *Witness) sarifResult {
	result := sarifResult{RuleID: w.Differences[0].Kind, Level: "error", Message: plainMessage(r.plainText(w))}
	var places [2]sarifLocation
	for side, path := range w.paths() {
		name := [2]string{r.Left, r.Right}[side]
		flow := path.sarifFlow(name, "path through "+r.name(claim.Side(side)))
		result.CodeFlows = append(result.CodeFlows, flow)
		steps := flow.Threads[0].Steps
		places[side] = steps[len(steps)-1].Location
		if i := path.marked(); i >= 0 {
			places[side] = steps[i].Location
		}
		if pos := w.writer(claim.Side(side)); pos.Line > 0 {
			places[side] = sarifIn(name, pos, "written here")
		}
	}
	if w.Right.Pos.Line == 0 {
		slices.Reverse(places[:])
	}
	result.Locations, result.Related = places[1:], places[:1]
	return result
}

// sarifFlow has a step for each hop, and one for the ending.
func (p *Path) sarifFlow(file, title string) sarifCodeFlow {
	var steps []sarifStep
	for _, hop := range p.Hops {
		steps = append(steps, sarifStep{sarifIn(file, hop.Pos, hop.Label)})
	}
	steps = append(steps, sarifStep{sarifIn(file, p.Pos, p.Ending)})
	return sarifCodeFlow{plainMessage(title), []sarifThread{{steps}}}
}

// sarifIn takes a position with no file to lie in this one.
func sarifIn(file string, pos diag.Pos, text string) sarifLocation {
	pos.File = cmp.Or(pos.File, file)
	return sarifAt(pos, text)
}

// In a SARIF message, [text](target) makes a link and braces make placeholders.
var sarifEscapes = strings.NewReplacer(`](`, `] (`, `{`, `{{`, `}`, `}}`)

func plainMessage(text string) sarifText { return sarifText{sarifEscapes.Replace(text)} }

func sarifAt(pos diag.Pos, text string) (location sarifLocation) {
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(pos.File))}
	if filepath.IsAbs(pos.File) {
		uri.Scheme = "file"
	}
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = uri.String(), pos.Line
	location.Message = plainMessage(text)
	return location
}
