package claim

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/internal/option"
)

// describe adds what the options mean for the claim. None may go unsaid: the reader of a
// certificate did not choose them.
func (d *draft) describe() {
	d.describeEffects()
	if least := d.options.FirstBuffer; least != nil && *least > 0 {
		d.notef("the first buffer holds at least %d bytes of a frame, or all of a shorter one", *least)
	}
	if len(d.options.Pair) > 0 {
		d.notef("matched by %s: %s", option.Pair, strings.Join(d.options.Pair, ", "))
	}
	for _, side := range d.sides {
		if choices := side.Options.choices(); len(choices) > 0 {
			d.notef("%s is read with %s", side.Name, strings.Join(choices, " "))
		}
		if len(side.Options.Set) > 0 {
			d.notef("inputs fixed: %s", strings.Join(side.Options.Set, " "))
		}
		if side.Code != nil {
			d.describeObject(side)
		} else if side.Spec != nil {
			d.describeSpec(side.Spec)
		}
	}
}

// choices gives the options that decide which parser a file stands for.
func (o LoadOptions) choices() (said []string) {
	add := func(name option.Name, value string) {
		if value != "" {
			said = append(said, name.With(value))
		}
	}
	for _, define := range o.Defines {
		add(option.Defines, define)
	}
	add(option.Parser, o.Parser)
	add(option.Program, o.Program)
	add(option.Record, o.Record)
	return said
}

func (d *draft) describeSpec(spec *Spec) {
	if open := spec.OpenInputs(); len(open) > 0 && spec.Options.ZeroInputs {
		d.notef("taken as zero or empty, unless %s gives a value: %s", option.Set, strings.Join(open, ", "))
	}
	if reading := spec.Options.Unspecified; reading != Any {
		d.notef("invalid and unset values are read as %s, not as the P4 standard has it",
			option.Unspecified.With(reading.String()))
	}
}

func (d *draft) describeObject(side *Reading) {
	if side.Options.At != "" {
		d.notef("%s accepts a packet by reaching %s; what it does from there on is not compared", side.Name, side.Options.At)
	} else if len(side.Options.Accept) > 0 {
		d.notef("%s accepts with %s", side.Name, strings.Join(side.Options.Accept, " or "))
	}
	// A variant shares no memory but what its claim accounts for.
	if !d.options.Deployed {
		for _, assumption := range side.Code.Assumptions {
			d.notef("%s", assumption)
		}
	}
	if d.sides[Left].Code == nil || d.sides[Right].Code == nil {
		d.describeLiveSets(side)
	}
	for _, other := range d.sides {
		if lacking := other.Spec.lacks(side.Object.Build); len(lacking) > 0 {
			d.notef("%s says that it was built with %s", side.Name, strings.Join(lacking, " "))
		}
	}
}

// lacks gives the options of a build that the spec was not loaded with. Either may be nil.
func (s *Spec) lacks(build *object.Build) (lacking []string) {
	if s == nil || build == nil {
		return nil
	}
	open, values := s.OpenInputs(), s.InputValues()
	for _, name := range slices.Sorted(maps.Keys(build.Settings)) {
		isUnknown := slices.Contains(open, name) && !s.Options.ZeroInputs
		if isUnknown || values[name] != build.Settings[name] {
			lacking = append(lacking, option.Set.With(name+"="+build.Settings[name]))
		}
	}
	if build.Unspecified != s.Options.Unspecified.String() {
		lacking = append(lacking, option.Unspecified.With(build.Unspecified))
	}
	return lacking
}

// notef adds a note, once however many sides give cause for it.
func (s *Scope) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}
