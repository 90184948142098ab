package syntax

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Includes records what each #include of one reading found, in order. It never changes, so a second
// reading that is given it sees the same text whatever has happened to the files.
type Includes struct{ found []included }

type included struct {
	Name    string `json:"name"`
	Text    []byte `json:"text,omitempty"`
	Builtin bool   `json:"builtin,omitempty"`
	// Skipped says that #pragma once kept the file out.
	Skipped bool `json:"skipped,omitempty"`
}

// MarshalJSON gives the list of files.
func (i *Includes) MarshalJSON() ([]byte, error) { return json.Marshal(i.found) }

// UnmarshalJSON reads that list into a new Includes.
func (i *Includes) UnmarshalJSON(text []byte) error {
	if i.found != nil {
		return errors.New("a record of includes cannot be changed")
	}
	return json.Unmarshal(text, &i.found)
}

// resolve gives the file for the next #include, and whether to skip it.
func (p *preprocessor) resolve(name string, quoted bool) (source Source, skipped bool, err error) {
	if replay := p.options.Replay; replay != nil {
		if len(p.included) == len(replay.found) {
			return Source{}, false, errors.New("it was not saved with the spec")
		}
		next := replay.found[len(p.included)]
		p.included = append(p.included, next)
		return Source{Name: next.Name, Data: bytes.Clone(next.Text), Builtin: next.Builtin}, next.Skipped, nil
	}
	source, err = p.find(name, quoted)
	if err != nil {
		return Source{}, false, err
	}
	skipped = len(p.once) > 0 && p.once[source.identity()]
	record := included{Name: source.Name, Builtin: source.Builtin, Skipped: skipped}
	if !skipped {
		record.Text = bytes.Clone(source.Data)
	}
	p.included = append(p.included, record)
	return source, skipped, nil
}
