package interp

import (
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/p4/types"
)

// Report is a lasting copy of a Result, for printing and for JSON.
type Report struct {
	Packet  string  `json:"packet"`  // in hex
	Verdict string  `json:"verdict"` // accept or reject
	Error   *string `json:"error"`
	// Parsed is nil on a reject.
	*Parsed
	UnspecifiedReads []diag.Pos `json:"unspecified_reads,omitempty"`
	Path             []Step     `json:"path,omitempty"`
}

// Parsed is the outputs of a parser.
type Parsed struct {
	ConsumedBits int      `json:"consumed_bits"`
	Valid        []string `json:"valid"`
	// Fields has the fields of valid headers and all other outputs.
	Fields Fields `json:"fields"`
	// Unset names the Fields in which some bit was never set, and shows as zero.
	Unset []string `json:"unset,omitempty"`
}

// Field is an output. Its value is its bits in hex, or the name of a member of an error or a plain enum.
type Field struct{ Path, Value string }

// Fields is written as a JSON object in order of declaration.
type Fields []Field

// MarshalJSON implements json.Marshaler.
func (fields Fields) MarshalJSON() ([]byte, error) {
	text := []byte{'{'}
	for i, f := range fields {
		if i > 0 {
			text = append(text, ',')
		}
		// Paths and values are made of identifiers, digits, dots and brackets, which need no escapes.
		text = append(text, `"`+f.Path+`":"`+f.Value+`"`...)
	}
	return append(text, '}'), nil
}

// Report copies the result.
func (r *Result) Report() Report {
	report := Report{
		Packet: hex.EncodeToString(r.m.packet), Verdict: "reject",
		UnspecifiedReads: slices.Clone(r.UnspecifiedReads), Path: slices.Clone(r.Path),
	}
	if r.Accepted {
		report.Verdict, report.Parsed = "accept", r.Parsed()
	}
	if r.Error != "" {
		report.Error = new(r.Error)
	}
	return report
}

// Parsed copies the outputs, whatever the verdict.
func (r *Result) Parsed() *Parsed {
	parsed := &Parsed{ConsumedBits: r.ConsumedBits, Valid: []string{}}
	for i, header := range r.m.program.Headers {
		if r.Valid(i) {
			parsed.Valid = append(parsed.Valid, header.Path)
		}
	}
	for i, leaf := range r.m.program.Outputs {
		if r.m.OutputWord(i, 0).valid.value == 0 {
			continue
		}
		parsed.Fields = append(parsed.Fields, Field{leaf.Path, r.text(i)})
		if !r.IsSet(i) {
			parsed.Unset = append(parsed.Unset, leaf.Path)
		}
	}
	return parsed
}

func (r *Result) text(output int) string {
	o := r.outputs[output]
	isNamed := o.Kind == types.Error || o.Kind == types.Enum
	if isNamed && r.Uint64(output) < uint64(len(o.Members)) {
		return o.Members[r.Uint64(output)]
	}
	return "0x" + r.Value(output).Text(16)
}

// MarshalJSON writes the result's Report.
func (r *Result) MarshalJSON() ([]byte, error) { return json.Marshal(r.Report()) }
