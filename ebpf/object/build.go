package object

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"fmt"
)

const (
	// BuildSection holds a Build as JSON. It is not loaded: type SHT_PROGBITS, no flags.
	BuildSection = ".parsegate"
	// BuildVersion is the format of that JSON.
	BuildVersion = 1
)

// Build records what parsegate compiled an object from, so that a later check makes the same claim.
// It is a statement by the file: it may narrow a claim, which the result must then show.
type Build struct {
	Version int `json:"version"`
	// Parser names the P4 parser.
	Parser string `json:"parser,omitempty"`
	// Exports are the paths that the record covers, such as "key" or "hdr.ipv4.src". It is empty if
	// there is no record.
	Exports []string `json:"exports"`
	// Root is the path of the single exported struct whose members are the record's own, or "".
	Root string `json:"root,omitempty"`
	// Unspecified is the mode for reads of unset values: "any", "stale" or "zero".
	Unspecified string `json:"unspecified"`
	// Settings gives each architecture input and value_set the value that it was built with, as
	// --set takes it.
	Settings map[string]string `json:"settings,omitempty"`
	// Defaulted names the settings that were zero or empty only because nothing set them.
	Defaulted []string `json:"defaulted,omitempty"`
	// Live lists the value sets whose contents lie in maps.
	Live []LiveSet `json:"live,omitempty"`
	// Variant is nil unless the object is a deployed variant.
	Variant *Variant `json:"variant,omitempty"`
	Shape
	// Symbol names a function, and Codes the P4 errors that its results stand for, from TooShortCode up.
	Symbol string   `json:"symbol,omitempty"`
	Codes  []string `json:"codes,omitempty"`
	// Restart is the number of the instruction at which the code starts over for a scattered frame, or
	// zero. It says only where to cut a proof in two.
	Restart int `json:"restart,omitempty"`
}

// readBuilds sets Build, and notes the compiled functions. A linker puts the sections of several one
// after another, with zeros between them.
func (o *Object) readBuilds(file *elf.File) error {
	section := file.Section(BuildSection)
	if section == nil {
		return nil
	}
	data, err := section.Data()
	if err != nil {
		return fmt.Errorf("section %s is damaged: %w", BuildSection, err)
	}
	o.compiledFunctions = map[string]*Build{}
	decoder := json.NewDecoder(bytes.NewReader(bytes.ReplaceAll(data, []byte{0}, nil)))
	for first := true; first || decoder.More(); first = false {
		build := new(Build)
		if err := decoder.Decode(build); err != nil {
			return fmt.Errorf("section %s is damaged: %w", BuildSection, err)
		}
		switch {
		case build.Version != BuildVersion:
			return fmt.Errorf("section %s has format version %d; this parsegate reads version %d",
				BuildSection, build.Version, BuildVersion)
		case build.Function:
			o.compiledFunctions[build.Symbol] = build
		case o.Build == nil:
			o.Build = build
		}
	}
	return nil
}
