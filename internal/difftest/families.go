package difftest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parsegate/parsegate/internal/difftest/internal/bytecode"
	"github.com/parsegate/parsegate/internal/difftest/internal/pushdowns"
	"github.com/parsegate/parsegate/internal/difftest/internal/rewrites"
	"github.com/parsegate/parsegate/internal/difftest/internal/specs"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/internal/option"
)

// Families lists every source of cases. Their order and weights decide what a seed means.
var Families = []trial.Family{
	specs.Family,
	bytecode.Family,
	bytecode.EffectsFamily,
	bytecode.ChangesFamily,
	rewrites.Family,
	pushdowns.Family,
	specs.RealFamily,
}

func familyNamed(name string) (trial.Family, error) {
	at := slices.IndexFunc(Families, func(f trial.Family) bool { return f.Name == name })
	if at < 0 {
		return trial.Family{}, fmt.Errorf("there is no family of cases called %q", name)
	}
	return Families[at], nil
}

func (p Phase) has(f trial.Family) bool {
	switch p {
	case Random:
		return f.Random != nil
	case Exhaustive:
		return f.Exhaustive != nil
	case Pairs:
		return f.Pairs != nil
	case Real:
		return f.Name == specs.RealFamily.Name || f.Name == pushdowns.Family.Name
	}
	return false
}

// chooseFamilies gives those of the phase that are named, or all of them if none is.
func chooseFamilies(phase Phase, names []string) (chosen []trial.Family, err error) {
	var offered []string
	for _, f := range Families {
		if phase.has(f) {
			offered = append(offered, f.Name)
			if len(names) == 0 || slices.Contains(names, f.Name) {
				chosen = append(chosen, f)
			}
		}
	}
	if offered == nil {
		return nil, fmt.Errorf("%s: want real, random, exhaustive or pairs", option.Phase.With(string(phase)))
	}
	for _, name := range names {
		if !slices.Contains(offered, name) {
			return nil, fmt.Errorf("%s: the %s phase has %s", option.Families.With(name), phase, strings.Join(offered, ", "))
		}
	}
	return chosen, nil
}
