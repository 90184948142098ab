package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/harness"
)

// kernelFlags are those of bench in test runs.
type kernelFlags struct {
	against []string
	load    parsegate.LoadOptions
	options harness.KernelOptions
}

// These keep a slip from loading programs, or running, without end.
const maxBenchLoads, maxBenchRounds = 100, 10000

func (k *kernelFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&k.against, "against", nil,
		"also time the object `FILE`, once it is proven to do the same job")
	flags.BoolVar(&k.options.Unproven, "unproven", false, "time it even if it is not")
	flags.StringVar(&k.load.Program, "program", "", "use an object's program `NAME`, if it has several")
	flags.StringSliceVar(&k.load.Accept, "accept", nil,
		"its `ACTIONS` that mean accept, such as pass,tx (default pass)")
	flags.StringArrayVar(&k.options.Pair, "pair", nil,
		"compare an output with a member of another name, as `OUTPUT=MEMBER[:be]`")
	flags.IntVar(&k.options.Time.Loads, "loads", 7, "time `N` loaded copies of each program")
	flags.IntVar(&k.options.Time.Rounds, "rounds", 41, "time each copy `N` times")
}

func (k *kernelFlags) check(cmd *cobra.Command, onLink bool) error {
	if name := firstGiven(cmd, "against", "loads", "rounds"); name != "" && onLink {
		return fmt.Errorf("--%s is for test runs, and cannot go with a link", name)
	}
	if name := firstGiven(cmd, "unproven", "pair"); name != "" && len(k.against) == 0 {
		return fmt.Errorf("--%s needs --against", name)
	}
	loads, rounds := k.options.Time.Loads, k.options.Time.Rounds
	if loads < 1 || loads > maxBenchLoads || rounds < 1 || rounds > maxBenchRounds {
		return fmt.Errorf("--loads takes 1 to %d, and --rounds 1 to %d", maxBenchLoads, maxBenchRounds)
	}
	return nil
}

func (k *kernelFlags) measure(session *harness.Session) error {
	for _, path := range k.against {
		rival, err := parsegate.Load(path, k.load)
		if err != nil {
			return err
		}
		k.options.Against = append(k.options.Against, rival)
	}
	return session.InKernel(k.options)
}
