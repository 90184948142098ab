package claim

import (
	"fmt"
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
		d.Compared = append(d.Compared, fmt.Sprintf("all of that for every content of the value_set %s", set.Name))
		d.notef("%s must find a list for %s in map %s; each result rests on one list", code.Name, set.Name, set.Map)
	}
}
