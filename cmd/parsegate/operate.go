package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// guardFlag makes rollback the process that deploy --confirm-within leaves behind.
const guardFlag = "unless-confirmed"

// targetFlags name devices, and where their deployments are kept.
type targetFlags struct {
	devices         []string
	stateDir, bpffs string
}

func (t *targetFlags) add(cmd *cobra.Command) {
	// A device's name may have a comma in it.
	cmd.Flags().StringArrayVar(&t.devices, "dev", nil, "the network device `IF`; may be repeated")
	cmd.Flags().StringVar(&t.stateDir, "state-dir", deploy.DefaultStateDir, "keep deployments in `DIR`")
}

func (t *targetFlags) need(cmd *cobra.Command) error {
	if len(t.devices) == 0 || slices.Contains(t.devices, "") {
		return usageError(cmd, errors.New("name the device with --dev"))
	}
	return nil
}

func (t *targetFlags) group() (group deploy.Group) {
	for _, device := range t.devices {
		group = append(group, deploy.Target{Device: device, StateDir: t.stateDir, BPFFS: t.bpffs})
	}
	return group
}

// holdSignals keeps Ctrl-C, or a terminal that goes with the link, from stopping a change between
// two devices.
func (t *targetFlags) holdSignals() {
	if len(t.devices) > 1 {
		// A signal that is ignored, not caught, would stay so in the timer.
		signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	}
}

// startTimer runs this program again, as the process that rolls back.
func startTimer(target deploy.Target) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	start := deploy.GuardCommand(self, "rollback", "--"+guardFlag, "--dev="+target.Device, "--state-dir="+target.StateDir)
	return start()
}

// groupChange does one thing to the deployments of several devices.
type groupChange func(context.Context, deploy.Group) ([]*deploy.Change, error)

func (t *targetFlags) change(c *console, cmd *cobra.Command, change groupChange) error {
	if err := t.need(cmd); err != nil {
		return err
	}
	t.holdSignals()
	made, err := change(cmd.Context(), t.group())
	if err != nil {
		return err
	}
	if c.json {
		c.printJSON(struct {
			versioned
			changesJSON
		}{currentVersion, t.changesJSON(made, false)})
	}
	t.describe(c, made, false)
	return nil
}

// operation makes a command that changes deployments.
func operation(c *console, cmd *cobra.Command, change groupChange) *cobra.Command {
	var targets targetFlags
	cmd.Args = operands(0, 0)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return targets.change(c, cmd, change) }
	targets.add(cmd)
	return cmd
}

func rollbackCommand(c *console) *cobra.Command {
	var guard bool
	cmd := operation(c, &cobra.Command{
		Use:   "rollback --dev IF",
		Short: "Swap a device's parser for the one before it",
		Long: `Swap a device's parser for the confirmed one before it, in one step. The stored
proof is re-checked; no source file is needed. An unconfirmed first parser is detached. If a list
awaits confirmation, it is the list that goes back.`,
		Example: `  sudo parsegate rollback --dev eth0`,
	}, func(ctx context.Context, group deploy.Group) ([]*deploy.Change, error) {
		if !guard {
			return parsegate.RollbackAll(ctx, group)
		}
		if len(group) > 1 {
			return nil, errors.New("a timer watches one device")
		}
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		c.printf("waiting\n")
		change, err := parsegate.Guard(ctx, group[0])
		return []*deploy.Change{change}, err
	})
	cmd.Flags().BoolVar(&guard, guardFlag, false, "roll back only at the deadline of deploy --confirm-within")
	cmd.Flags().Lookup(guardFlag).Hidden = true
	return cmd
}

func confirmCommand(c *console) *cobra.Command {
	return operation(c, &cobra.Command{
		Use:     "confirm --dev IF",
		Short:   "Keep a parser or a list that was given --confirm-within",
		Example: `  sudo parsegate confirm --dev eth0`,
	}, func(_ context.Context, group deploy.Group) ([]*deploy.Change, error) { return group.Confirm() })
}

func detachCommand(c *console) *cobra.Command {
	return operation(c, &cobra.Command{
		Use:     "detach --dev IF",
		Short:   "Take the parser off a device, with its pins and stored state",
		Example: `  sudo parsegate detach --dev eth0`,
	}, func(_ context.Context, group deploy.Group) ([]*deploy.Change, error) { return group.Detach() })
}

// changesJSON has the change of the one device that was named, or else a list. Changed is for tools
// such as Ansible.
type changesJSON struct {
	*deploy.Change
	Devices []*deploy.Change `json:"devices,omitempty"`
	Changed bool             `json:"changed"`
}

func (t *targetFlags) changesJSON(changes []*deploy.Change, dryRun bool) changesJSON {
	acts := func(change *deploy.Change) bool { return change.Action != deploy.Nothing }
	changed := !dryRun && slices.ContainsFunc(changes, acts)
	if len(t.devices) == 1 {
		return changesJSON{Change: changes[0], Changed: changed}
	}
	return changesJSON{Devices: changes, Changed: changed}
}

// describe prints the warnings and, unless JSON is wanted, the changes.
func (t *targetFlags) describe(c *console, changes []*deploy.Change, dryRun bool) {
	for _, change := range changes {
		for _, warning := range change.Warnings {
			c.notef("warning: %s", warning)
		}
	}
	if c.json {
		return
	}
	var unconfirmed deploy.Group
	var deadlines []time.Time
	for _, change := range changes {
		c.printf("%s: %s\n", change.Device, inWords(change, dryRun))
		if !change.Deadline.IsZero() {
			unconfirmed = append(unconfirmed, deploy.Target{Device: change.Device, StateDir: t.stateDir})
			deadlines = append(deadlines, change.Deadline)
		}
	}
	if len(unconfirmed) == 0 {
		return
	}
	left := time.Until(slices.MinFunc(deadlines, time.Time.Compare)).Round(time.Second)
	confirm := unconfirmed.Command("confirm")
	c.printf("it %s rolled back in %v unless you run: %s\n", tense(dryRun, "is", "be"), left, confirm)
}

func tense(dryRun bool, done, planned string) string {
	if dryRun {
		return "would " + planned
	}
	return done
}

func inWords(change *deploy.Change, dryRun bool) string {
	switch {
	case change.Sets != nil:
		return setsInWords(change, dryRun)
	case change.Action == deploy.Attach:
		return tense(dryRun, "attached ", "attach ") + change.To.String()
	case change.Action == deploy.Swap:
		return tense(dryRun, "swapped ", "swap ") + change.From.String() + " for " + change.To.String()
	case change.Action == deploy.Detach:
		return "detached " + change.From.String()
	case change.Action == deploy.Confirm:
		return "confirmed " + change.To.String()
	case change.To != nil:
		return "unchanged; it already has " + change.To.String()
	}
	return "unchanged; nothing is deployed"
}
