package build

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/check"
	"github.com/parsegate/parsegate/equiv/ir/term"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/option"
	"github.com/parsegate/parsegate/p4/types"
	"github.com/parsegate/parsegate/p4/valueset"
)

// LiveSets gives the value sets of a spec that names stand for, as an object is to have them.
func LiveSets(spec *check.Parser, names []string) (sets []object.LiveSet, err error) {
	chosen := map[string]*types.ValueSet{}
	for _, name := range names {
		set, err := findLiveSet(spec, name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", option.Live.With(name), err)
		}
		chosen[set.Name] = set
	}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		set := object.LiveSet{Set: chosen[name].Declared(), Map: mapName(name)}
		for slices.ContainsFunc(sets, func(other object.LiveSet) bool { return other.Map == set.Map }) {
			set.Map += "_"
		}
		sets = append(sets, set)
	}
	return sets, nil
}

func findLiveSet(spec *check.Parser, name string) (*types.ValueSet, error) {
	if err := spec.Input().NeedSpec(); err != nil {
		return nil, err
	}
	set, err := spec.Program().FindValueSet(name)
	switch {
	case err != nil:
		return nil, err
	case spec.Settings().ValueSets[set.Name] != nil:
		return nil, fmt.Errorf("%s fixes its contents; a live set is filled once it is loaded", option.Set)
	case set.Size == 0:
		return nil, errors.New("its size is 0, so it can hold nothing")
	case set.Declared().KeyBits() > valueset.MaxKeyBits:
		return nil, diag.Limitf(set.Pos, "the members of a live set have at most %d bits", valueset.MaxKeyBits)
	}
	return set, nil
}

var notInIdentifier = regexp.MustCompile(`\W`)

// mapName gives a C name that is well within the length that the kernel allows in BTF.
func mapName(set string) string {
	const maxLength = 80
	return "set_" + notInIdentifier.ReplaceAllString(set[:min(len(set), maxLength)], "_")
}

// ClassesBy gives the classes of the output of a spec that has this path, or whose path ends in it.
func ClassesBy(spec *check.Parser, name string) (*object.Classes, error) {
	refuse := func(format string, args ...any) (*object.Classes, error) {
		return nil, fmt.Errorf("%s: %s", option.CountBy.With(name), fmt.Sprintf(format, args...))
	}
	var found []types.Leaf
	var paths []string
	for _, leaf := range slices.Concat(spec.Program().Outputs, spec.Program().Headers) {
		if leaf.Path == name {
			found = []types.Leaf{leaf}
			break
		}
		if strings.HasSuffix(leaf.Path, "."+name) {
			found, paths = append(found, leaf), append(paths, leaf.Path)
		}
	}
	if len(found) == 0 {
		return refuse("%s has no such output; name one field, enum or header", spec.Name())
	}
	if len(found) > 1 {
		return refuse("that could be %s", strings.Join(paths, " or "))
	}
	t := found[0].Ref.Type()
	classes := &object.Classes{Output: found[0].Path}
	if t.Kind == types.Header {
		classes.Field = valueset.Field{Width: 1, Names: map[string]uint64{"invalid": 0, "valid": 1}}
		return classes, nil
	}
	classes.Field, classes.InHeader = types.SetField{Type: t}.Declared(), found[0].Header != nil
	if classes.OnlyNames {
		classes.Width = term.BitsFor(uint64(len(t.Members) - 1))
	}
	if !t.IsScalar() || classes.Width > object.MaxClassBits {
		return refuse("it is a %s, and classes are values of up to %d bits; assign a slice of it to another output",
			t, object.MaxClassBits)
	}
	return classes, nil
}
