package difftest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/parsegate/parsegate/internal/difftest/internal/pushdowns"
	"github.com/parsegate/parsegate/internal/difftest/internal/specs"
	"github.com/parsegate/parsegate/internal/difftest/trial"
	"github.com/parsegate/parsegate/internal/option"
)

// plan numbers the cases of a run, in the same way on every shard.
type plan struct {
	count uint64
	// at gives a case's family and its maker.
	at func(number uint64) (family string, make func() trial.Case)
}

func newPlan(o Options) (plan, error) {
	families, err := chooseFamilies(o.Phase, o.Families)
	switch {
	case err != nil:
		return plan{}, err
	case o.Phase == Real:
		return realPlan(families, o)
	case len(o.Specs)+len(o.Captures)+len(o.Instances) > 0:
		return plan{}, fmt.Errorf("the %s phase makes its own inputs; files go with %s",
			o.Phase, option.Phase.With(string(Real)))
	case o.Phase == Random:
		return randomPlan(families, o), nil
	case o.Size < 0 || o.Size > trial.MaxSize:
		return plan{}, fmt.Errorf("%s: want 1 to %d", option.States.With(strconv.Itoa(o.Size)), trial.MaxSize)
	case o.Phase == Pairs:
		return pairsPlan(families, o)
	}
	return exhaustivePlan(families, o), nil
}

// realPlan has the cases of the specs, and then the pushdown instances.
func realPlan(families []trial.Family, o Options) (plan, error) {
	chosen := func(f trial.Family) bool {
		return slices.ContainsFunc(families, func(other trial.Family) bool { return other.Name == f.Name })
	}
	var cases []trial.Case
	var err error
	if len(o.Specs) == 0 && len(o.Captures) > 0 {
		return plan{}, errors.New("a capture needs at least one spec")
	}
	if len(o.Specs) > 0 && chosen(specs.RealFamily) {
		cases, err = specs.RealCases(o.Specs, o.Captures)
		if err != nil {
			return plan{}, err
		}
	}
	names := slices.Repeat([]string{specs.RealFamily.Name}, len(cases))
	for i := 0; i < len(o.Instances) && chosen(pushdowns.Family); i++ {
		instance, err := pushdowns.Load(o.Instances[i])
		if err != nil {
			return plan{}, err
		}
		cases = append(cases, instance)
		names = append(names, pushdowns.Family.Name)
	}
	if len(cases) == 0 {
		return plan{}, errors.New("the real phase needs at least one spec or pushdown instance")
	}
	count := uint64(len(cases))
	return plan{min(count, cmp.Or(o.Cases, count)), func(number uint64) (string, func() trial.Case) {
		return names[number], func() trial.Case { return cases[number] }
	}}, nil
}

func randomPlan(families []trial.Family, o Options) plan {
	var lots []*trial.Family
	for i := range families {
		for range families[i].Weight {
			lots = append(lots, &families[i])
		}
	}
	return plan{cmp.Or(o.Cases, DefaultCases), func(number uint64) (string, func() trial.Case) {
		// Each case has a generator of its own, so that it is the same on any shard and any worker.
		random := rand.New(rand.NewPCG(o.Seed, number))
		family := lots[random.IntN(len(lots))]
		return family.Name, func() trial.Case { return family.Random(random) }
	}}
}

// exhaustivePlan takes every case or, given a number of cases, that many different ones, shared
// evenly among the families.
func exhaustivePlan(families []trial.Family, o Options) plan {
	var parts []plan
	var total uint64
	for i, family := range families {
		count, at := family.Exhaustive(cmp.Or(o.Size, DefaultSize))
		taken, place := count, func(number uint64) uint64 { return number }
		if left := uint64(len(families) - i); o.Cases > 0 {
			// What a small family cannot take goes to those after it.
			taken = min(count, (o.Cases-total)/left)
			place = trial.Scatter(count, o.Seed)
		}
		total += taken
		parts = append(parts, plan{taken, func(number uint64) (string, func() trial.Case) {
			return family.Name, func() trial.Case { return at(place(number)) }
		}})
	}
	return plan{total, func(number uint64) (string, func() trial.Case) {
		part := 0
		for ; number >= parts[part].count; part++ {
			number -= parts[part].count
		}
		return parts[part].at(number)
	}}
}
