package claim

import (
	"slices"

	"github.com/parsegate/parsegate/ebpf/object"
)

// WithLiveSets gives the spec with the contents of these sets unknown, even under ZeroInputs.
func (in *Input) WithLiveSets(sets []object.LiveSet) *Input {
	if in.file.program == nil || len(sets) == 0 {
		return in
	}
	options := in.Options()
	for _, set := range sets {
		options.OpenSets = append(options.OpenSets, set.Name)
	}
	options.OpenSets = canonical(options.OpenSets)
	isLive := func(name string) bool { return slices.Contains(options.OpenSets, name) }
	return newSpecInput(in.file, options, in.settings, slices.DeleteFunc(slices.Clone(in.open), isLive))
}

// describeLiveSets says what the lifter takes an object's live sets for.
func (d *draft) describeLiveSets(code *Reading) {
	for _, set := range code.Object.LiveSets() {
		// That the object calls a set live says nothing of the spec, in which it may have one content.
		varying := "the value_set " + set.Name
		if d.sides[Left].Spec.fixes(set.Name) || d.sides[Right].Spec.fixes(set.Name) {
			varying = "the object's map " + set.Map
		}
		d.Compared = append(d.Compared, "all of that for every content of "+varying)
		d.notef("%s must find a list for %s in map %s; each result rests on one list", code.Name, set.Name, set.Map)
	}
}

// fixes reports whether a value set has one content, given or empty, in a spec, which may be nil.
func (s *Spec) fixes(set string) bool {
	return s != nil && (s.Settings.ValueSets[set] != nil || !s.LowerOptions().LeavesOpen(set))
}
