package claim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/parsegate/parsegate/hw/rtl"
	"github.com/parsegate/parsegate/p4"
	"github.com/parsegate/parsegate/p4/syntax"
)

// ClaimOptions say what is to be proven. The zero value compares verdict, length and fields.
type ClaimOptions struct {
	Compare Level `json:"compare"`
	// Errors adds the reject reason of two specs.
	Errors bool `json:"errors,omitempty"`
	// Assume narrows the packets, and Require must hold when both sides accept. Each is a list of
	// P4 conditions over left.OUTPUT, right.OUTPUT, left.accepted and right.accepted.
	Assume  []string `json:"assume,omitempty"`
	Require []string `json:"require,omitempty"`
	// Pair lists LEFT=RIGHT for outputs or members whose names differ.
	Pair []string `json:"pair,omitempty"`
	// Export narrows the outputs compared to those within these paths, or to "none".
	Export []string `json:"export,omitempty"`
	// Ignore leaves effects of objects out: "packet", "maps", "map:NAME", "events", "context" and
	// "definitions". It also takes the doubts "egress", "headroom", "hints", "tstamp-type", "locks" and "classes".
	Ignore []string `json:"ignore,omitempty"`
	// MaxFrame is the longest frame covered if a side is an object. The default is 9216 bytes, and
	// 65535 for two objects with TC or xdp.frags programs.
	MaxFrame int `json:"max_frame,omitempty"`
	// FirstBuffer, if set, has a spec meet an xdp.frags program on frames in several buffers too. The first
	// holds at least so many bytes, or all of a shorter frame.
	FirstBuffer *int `json:"first_buffer,omitempty"`
	// Deployed asks for the claim about a deployed variant on the right, in which its counters
	// stand for its verdict.
	Deployed bool `json:"deployed,omitempty"`
}

// normal gives equal claims equal options, in lists of their own.
func (o ClaimOptions) normal(hasObject bool) ClaimOptions {
	o.Assume = canonical(o.Assume)
	o.Require = canonical(o.Require)
	o.Pair = canonical(o.Pair)
	o.Export = canonical(o.Export)
	o.Ignore = canonical(o.Ignore)
	if o.FirstBuffer != nil {
		o.FirstBuffer = new(*o.FirstBuffer)
	}
	if hasObject {
		o.MaxFrame = cmp.Or(o.MaxFrame, DefaultMaxFrame)
	}
	return o
}

// canonical gives a list whose order has no meaning one spelling.
func canonical(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

// LoadOptions say how to read a parser. The zero value works. A certificate stores them as JSON.
type LoadOptions struct {
	SpecOptions
	ObjectOptions
	// Design applies to Verilog and BTOR2, as do IncludeDirs and Defines.
	Design rtl.Options `json:"design,omitzero"`
	// Set fixes inputs, as NAME=VALUE: a spec's architecture inputs and value sets, and an
	// object's global variables.
	Set []string `json:"set,omitempty"`
}

func (o LoadOptions) clone() LoadOptions {
	o.IncludeDirs = slices.Clone(o.IncludeDirs)
	o.Defines = slices.Clone(o.Defines)
	o.Accept = slices.Clone(o.Accept)
	o.Set = slices.Clone(o.Set)
	o.OpenSets = slices.Clone(o.OpenSets)
	o.Design = o.Design.Normal()
	return o
}

// SpecOptions apply to a P4 spec.
type SpecOptions struct {
	// IncludeDirs are not stored: a certificate binds the contents of the included files.
	IncludeDirs []string `json:"-"`
	// Defines are NAME or NAME=VALUE, for the preprocessor.
	Defines []string `json:"defines,omitempty"`
	// Parser names the parser to use, if not the one that main leads to.
	Parser      string      `json:"parser,omitempty"`
	Unspecified Unspecified `json:"unspecified,omitzero"`
	// ZeroInputs makes the inputs that Set leaves open zero, and the value sets empty. Otherwise
	// they are unknown, and the same on both sides of a check.
	ZeroInputs bool `json:"zero_inputs,omitempty"`

	// includes, if set, takes the place of the included files.
	includes *syntax.Includes
	// OpenSets names value sets that stay unknown even so. A build lists its live sets here.
	OpenSets []string `json:"open_sets,omitempty"`
}

// ObjectOptions apply to an object.
type ObjectOptions struct {
	// Program names the program, if there are several.
	Program string `json:"program,omitempty"`
	// Accept lists the actions that mean accept, such as pass and tx. The default is pass.
	Accept []string `json:"accept,omitempty"`
	// At, as lookup:MAP or lookup:MAP#N, makes reaching that lookup mean accept, with its key as the outputs.
	At string `json:"at,omitempty"`
	// EmptyMaps makes lookups find nothing. Otherwise the contents of maps are unknown.
	EmptyMaps bool `json:"empty_maps,omitempty"`
	// Record names the array map or global struct that holds the outputs, if not "record".
	Record string `json:"record,omitempty"`
}

// Unspecified says what reading an invalid header or an unset value gives.
type Unspecified p4.Unspecified

const (
	Any   = Unspecified(p4.Any)   // a new arbitrary value at each read, as the P4 standard has it
	Stale = Unspecified(p4.Stale) // what was last written, and before that an arbitrary value
	Zero  = Unspecified(p4.Zero)  // what was last written, and before that zero
)

func (u Unspecified) String() string { return p4.Unspecified(u).String() }

// MarshalText gives the reading's name.
func (u Unspecified) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText reads a reading's name.
func (u *Unspecified) UnmarshalText(name []byte) error {
	reading, err := p4.ParseUnspecified(string(name))
	*u = Unspecified(reading)
	return err
}

// Terms are all the options behind a claim, as its certificate stores them.
type Terms struct {
	ClaimOptions
	Left  LoadOptions `json:"left"`
	Right LoadOptions `json:"right"`
}

// ParseTerms reads stored options. One that this release does not know could narrow the claim, so
// it is an error.
func ParseTerms(stored json.RawMessage) (Terms, error) {
	var terms Terms
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&terms); err != nil {
		return Terms{}, fmt.Errorf("the certificate's options cannot be read: %w", err)
	}
	return terms, nil
}

// JSON gives the stored form. Equal terms have equal bytes.
func (t Terms) JSON() json.RawMessage {
	text, _ := json.Marshal(t) // strings, numbers and names: none can fail
	return text
}

// TermsOf gives the terms of the claim that State makes of the same arguments.
func TermsOf(left, right *Input, options ClaimOptions) Terms {
	if left.choosesLongFrames() && right.choosesLongFrames() {
		options.MaxFrame = cmp.Or(options.MaxFrame, DefaultMergedFrame)
	}
	if left.IsObject() != right.IsObject() {
		longest := max(DefaultMaxFrameOf(left.Shape()), DefaultMaxFrameOf(right.Shape()))
		if options.FirstBuffer != nil {
			longest = max(longest, DefaultMergedFrame)
		}
		options.MaxFrame = cmp.Or(options.MaxFrame, longest)
	}
	return Terms{options.normal(left.IsObject() || right.IsObject()), left.Options(), right.Options()}
}
