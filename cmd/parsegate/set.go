package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// setJob is the flags of set.
type setJob struct {
	targets targetFlags
	edit    parsegate.SetEdit
	options parsegate.SetOptions
}

func setCommand(c *console) *cobra.Command {
	s := new(setJob)
	cmd := &cobra.Command{
		Use:   "set NAME --dev IF",
		Short: "List or change a live value set",
		Long: `List or change a value_set that was deployed with --live. A change needs no proof, and each packet
sees the old list or the new. An entry is a number, a name or an address, a prefix such as
10.0.0.0/8, a range such as 1024..2047, or a mask such as '0x0800 &&& 0xff00'. A change that would
drop one of the host's SSH connections is refused.`,
		Example: `  sudo parsegate set blocked --dev eth0 --add 192.0.2.0/24 --remove 198.51.100.7
  sudo parsegate set blocked --dev eth0 --replace drop.txt --confirm-within 60s
  sudo parsegate set blocked --dev eth0`,
		Args: operands(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.targets.need(cmd); err != nil {
				return err
			}
			if firstGiven(cmd, "add", "remove", "replace", "clear") == "" {
				return s.list(c, cmd, args[0])
			}
			if cmd.Flags().Changed("confirm-within") && s.options.ConfirmWithin <= 0 {
				return usageError(cmd, errors.New("--confirm-within takes a positive time, such as 60s"))
			}
			return s.change(c, args[0])
		},
	}
	s.targets.add(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&s.edit.Add, "add", nil, "put `ENTRIES` in the set; may be repeated")
	flags.StringArrayVar(&s.edit.Remove, "remove", nil, "take `ENTRIES` out of the set; may be repeated")
	flags.StringVar(&s.edit.FileName, "replace", "",
		"replace the whole list with `FILE`, which has an entry a line; - is standard input")
	flags.BoolVar(&s.edit.Clear, "clear", false, "take every entry out of the set")
	flags.StringSliceVar(&s.options.AllowDrop, "allow-drop", nil, "make the change though that drops `KINDS`: ssh")
	flags.DurationVar(&s.options.ConfirmWithin, "confirm-within", 0,
		"roll back unless 'parsegate confirm' runs within `TIME`")
	flags.BoolVar(&s.options.DryRun, "dry-run", false, "check the change, but do not make it")
	return cmd
}

func (s *setJob) list(c *console, cmd *cobra.Command, name string) error {
	const changes = "--add, --remove, --replace or --clear"
	if err := refuseFlags(cmd, changes, "allow-drop", "confirm-within", "dry-run"); err != nil {
		return err
	}
	if len(s.targets.devices) > 1 {
		return usageError(cmd, errors.New("each device has a list of its own, so name one"))
	}
	entries, err := parsegate.ListSet(s.targets.group()[0], name)
	c.verbatim = true
	switch {
	case err != nil:
		return err
	case c.json:
		c.printJSON(struct {
			versioned
			Device  string   `json:"device"`
			Name    string   `json:"name"`
			Entries []string `json:"entries"`
		}{currentVersion, s.targets.devices[0], name, entries})
	case len(entries) > 0:
		c.printf("%s\n", strings.Join(entries, "\n"))
	}
	return nil
}

func (s *setJob) change(c *console, name string) error {
	switch s.edit.FileName {
	case "":
	case os.DevNull:
		s.edit.Clear = true
	case "-":
		s.edit.Replace, s.edit.FileName = c.in, "standard input"
	default:
		file, err := os.Open(s.edit.FileName)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		s.edit.Replace = file
	}
	s.options.StartGuardOf = startTimer
	s.targets.holdSignals()
	changes, err := parsegate.ChangeSetAll(s.targets.group(), name, s.edit, s.options)
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(struct {
			versioned
			changesJSON
			DryRun bool `json:"dry_run"`
		}{currentVersion, s.targets.changesJSON(changes, s.options.DryRun), s.options.DryRun})
	}
	s.targets.describe(c, changes, s.options.DryRun)
	return nil
}

func countOfEntries(count int) string {
	if count == 1 {
		return "1 entry"
	}
	return fmt.Sprintf("%d entries", count)
}

func setsInWords(change *deploy.Change, dryRun bool) string {
	var parts []string
	for _, set := range change.Sets {
		entries := countOfEntries(set.After)
		switch change.Action {
		case deploy.Nothing:
			parts = append(parts, fmt.Sprintf("unchanged; %s already has this list of %s", set.Name, entries))
		case deploy.Confirm:
			parts = append(parts, fmt.Sprintf("confirmed %s with %s", set.Name, entries))
		default:
			verb := tense(dryRun, "now has", "have")
			parts = append(parts, fmt.Sprintf("%s %s %s, in place of %d", set.Name, verb, entries, set.Before))
		}
	}
	return strings.Join(parts, "; ")
}

func printSets(c *console, sets []deploy.SetStatus) {
	for _, set := range sets {
		trial := ""
		if set.Unconfirmed {
			trial = ", unconfirmed"
		}
		c.row("live set", "%s has %s of %d, in a %s%s", set.Name, countOfEntries(set.Entries), set.Size, set.Map, trial)
	}
}
