package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/report"
	"github.com/parsegate/parsegate/xdp/deploy"
)

// emptySlot, as the value of --next, asks for a slot with no program in it.
const emptySlot = "none"

// modeAt gives the mode of each hook that has only one.
var modeAt = map[parsegate.Hook]deploy.Mode{parsegate.TCIngress: deploy.TCIngress, parsegate.TCEgress: deploy.TCEgress}

// deployJob is the flags of deploy.
type deployJob struct {
	load            loadFlags
	targets         targetFlags
	options         parsegate.DeployOptions
	how             deploy.Options
	reference, next string
	bundle          string
	restore         bool
	hook            parsegate.Hook
	output          resultFlags
	limit           limits
}

func deployCommand(c *console) *cobra.Command {
	d := new(deployJob)
	cmd := &cobra.Command{
		Use:   "deploy PARSER --dev IF",
		Short: "Prove a parser, then attach it or swap it in",
		Long: `Compile a spec, prove the bytes and attach exactly those. An object is proven against --reference.
By default the parser only observes: rejects are counted and passed. A parser that is already on
the device is swapped in one step, and deploying the same one again changes nothing.
A swap that would weaken the deployment is refused. Several devices change together or not at all.
--bundle proves on one machine what many are to run; there, the bundle is the PARSER.`,
		Example: `  sudo parsegate deploy edge.p4 --dev eth0
  sudo parsegate deploy edge.p4 --dev eth0 --dev eth1 --enforce --confirm-within 60s
  sudo parsegate deploy new.o --reference old.o --dev eth0 --enforce
  parsegate deploy edge.p4 --enforce --bundle edge.bundle`,
		Args: operands(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := d.targets.need(cmd); err != nil && d.bundle == "" {
				return err
			}
			if d.restore {
				return d.runRestore(c, cmd, args)
			}
			if err := operands(1, 1)(cmd, args); err != nil {
				return err
			}
			given := cmd.Flags().Changed
			if given("confirm-within") && d.how.ConfirmWithin <= 0 {
				return usageError(cmd, errors.New("--confirm-within takes a positive time, such as 60s"))
			}
			if d.hook != parsegate.XDP && given("mode") {
				return usageError(cmd, fmt.Errorf("--mode is for XDP, so it cannot go with --hook %v", d.hook))
			}
			d.options.Mode = cmp.Or(modeAt[d.hook], d.options.Mode)
			d.options.NoSamples = given("sample") && d.options.SampleEvery == 0
			if given("enforce") && !d.options.Enforce {
				d.how.AllowLoss = append(d.how.AllowLoss, deploy.LoseEnforcing)
			}
			if given("metadata") && !d.options.Metadata {
				d.how.AllowLoss = append(d.how.AllowLoss, deploy.LoseMetadata)
			}
			if d.bundle != "" {
				return d.writeBundle(c, cmd, args[0])
			}
			return d.run(c, args[0])
		},
	}
	d.addFlags(cmd)
	return cmd
}

func (d *deployJob) addFlags(cmd *cobra.Command) {
	d.targets.add(cmd)
	flags := cmd.Flags()
	flags.StringVar(&d.reference, "reference", "", "first prove that the parser equals `FILE`, a spec or an object")
	flags.StringVar(&d.bundle, "bundle", "", "attach nothing, and write all that a host needs to `FILE`")
	flags.BoolVar(&d.options.Enforce, "enforce", false, "drop rejected packets")
	flags.StringSliceVar(&d.options.AllowDrop, "allow-drop", nil,
		"enforce though that drops `KINDS`: "+strings.Join(parsegate.VitalKinds(), ", ")+" or all")
	flags.StringSliceVar(&d.how.AllowLoss, "allow-loss", nil,
		"swap though that loses `WHAT`: enforce, next, metadata, set:NAME, map:NAME or global:NAME")
	flags.DurationVar(&d.how.ConfirmWithin, "confirm-within", 0,
		"roll back unless 'parsegate confirm' runs within `TIME`")
	flags.BoolVar(&d.how.DryRun, "dry-run", false, "prove, check and show the plan, but change nothing")
	flags.TextVar(&d.options.Mode, "mode", deploy.Native, "run the parser in `native|generic|offload` mode")
	flags.BoolVar(&d.options.Frags, "frags", false, "take frames in several buffers even if the MTU does not need it yet")
	flags.BoolVar(&d.options.Share, "share", false, "join or start a libxdp dispatcher, as xdp-loader does")
	flags.TextVar(&d.hook, "hook", parsegate.XDP, "attach at the hook `xdp|tc-ingress|tc-egress`")
	flags.StringVar(&d.next, "next", "",
		"hand each packet that is not dropped to the program in `X.o`; none leaves the slot to you")
	flags.BoolVar(&d.options.Metadata, "metadata", false, "put the record in XDP metadata, for TC and AF_XDP readers")
	flags.StringSliceVar(&d.options.Export, "export", nil,
		"put the outputs within `PATHS` in the record (default all with --next or --metadata, else none)")
	flags.StringSliceVar(&d.options.Live, "live", nil,
		"keep the value sets called `NAMES` in maps, for 'parsegate set' to change")
	flags.StringVar(&d.options.CountBy, "count-by", "",
		"count accepted packets and bytes for each value of `OUTPUT`, which has up to 16 bits")
	flags.IntVar(&d.options.SampleEvery, "sample", 0,
		fmt.Sprintf("sample one reject in `N`, a power of two; 0 is none (default %d)", parsegate.DefaultSampleEvery))
	addMaxFrameFlag(cmd, &d.options.MaxFrame)
	flags.TextVar(&d.options.Compare, "compare", parsegate.CompareFields,
		"compare `verdict|length|fields` with the reference")
	flags.BoolVar(&d.options.Errors, "errors", false, "also compare a spec's reject reasons with the reference's")
	flags.StringArrayVar(&d.options.Assume, "assume", nil, "compare with the reference only where `EXPR` holds")
	flags.StringArrayVar(&d.options.Require, "require", nil, "`EXPR` must hold when the parser and the reference accept")
	flags.StringArrayVar(&d.options.Pair, "pair", nil, "compare outputs of different names, as `REFERENCE=PARSER[:be]`")
	flags.StringSliceVar(&d.options.Ignore, "ignore", nil,
		"leave these `EFFECTS` out; with packet, an object may change what it accepts")
	flags.StringVar(&d.targets.bpffs, "bpffs", "", "pin in the BPF file system at `DIR` (default /sys/fs/bpf)")
	flags.BoolVar(&d.restore, "restore", false, "with no PARSER: attach the stored deployment again, as after a boot")
	d.output.addFiles(cmd)
	d.load.addP4(cmd)
	d.load.addObject(cmd)
	d.limit.add(cmd)
	addSolverFlag(cmd, &d.options.Solver)
}

func (d *deployJob) runRestore(c *console, cmd *cobra.Command, args []string) error {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"restore", "dev", "state-dir", "bpffs", "json"}, flag.Name) {
			args = append(args, "--"+flag.Name)
		}
	})
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("--restore attaches what is stored, so it cannot go with %s", args[0]))
	}
	return d.targets.change(c, cmd, parsegate.RestoreAll)
}

// readInputs gives the parser, once it is sure that no output would replace an input.
func (d *deployJob) readInputs(c *console, path string) (*parsegate.Parser, error) {
	if err := d.output.settle(c, []string{path, d.reference, d.next}, d.bundle); err != nil {
		return nil, err
	}
	parser, err := within(c, d.limit, func(context.Context, progress) (*parsegate.Parser, error) { return d.read(path) })
	if err != nil {
		return nil, err
	}
	return parser, c.protect(parser, cmp.Or(d.options.Reference, parser))
}

// deploymentOrUndecided is orUndecided for a deployment.
func deploymentOrUndecided(prepared *parsegate.Deployment, err error) (*parsegate.Deployment, error) {
	if err == nil {
		return prepared, nil
	}
	result, err := orUndecided(nil, err)
	return &parsegate.Deployment{Result: result}, err
}

func (d *deployJob) run(c *console, path string) error {
	parser, err := d.readInputs(c, path)
	if err != nil {
		return err
	}
	var proof *report.Report
	d.how.StartGuardOf = startTimer
	d.how.Supervise = func(prove deploy.Prover) (*parsegate.Deployment, error) {
		prepared, err := deploymentOrUndecided(within(c, d.limit, prove))
		if err != nil {
			return nil, err
		}
		// A file that cannot be written stops the command while no device has changed.
		proof = c.newReport(prepared.Result, cmp.Or(d.reference, path), path)
		d.output.render(c, prepared.Result, proof)
		err = c.files.Commit()
		d.targets.holdSignals()
		return prepared, err
	}
	prepared, changes, err := parsegate.DeployAll(context.Background(), parser, d.targets.group(), d.options, d.how)
	switch {
	case err != nil:
		return err
	case prepared.Outcome != parsegate.Holds:
		d.printRefusal(c, prepared, proof)
		return exitFor(prepared.Outcome)
	case c.json:
		c.printJSON(struct {
			*report.Report
			changesJSON
			DryRun bool `json:"dry_run"`
		}{proof, d.targets.changesJSON(changes, d.how.DryRun), d.how.DryRun})
	default:
		if prepared.Gate != nil {
			d.output.print(c, c.newReport(prepared.Gate, d.reference, path))
		}
		d.output.print(c, proof)
	}
	d.targets.describe(c, changes, d.how.DryRun)
	return nil
}

// read loads the parser, and the reference and the next program into the options.
func (d *deployJob) read(path string) (parser *parsegate.Parser, err error) {
	parser, err = d.readBundle(path)
	if parser != nil || err != nil {
		return parser, err
	}
	d.options.NextSlot = d.next == emptySlot
	if d.next != "" && !d.options.NextSlot {
		d.options.Next, err = parsegate.Load(d.next, parsegate.LoadOptions{})
		if err != nil {
			return nil, err
		}
	}
	if d.reference == "" {
		return d.load.parser(path)
	}
	sides, err := d.load.sides(2)
	if err != nil {
		return nil, err
	}
	d.options.Reference, parser, err = d.load.pair(context.Background(), [2]string{d.reference, path}, sides)
	return parser, err
}

type lockoutJSON struct {
	Kind   string `json:"kind"`
	Packet string `json:"packet"`
	Reason string `json:"reason"`
	At     string `json:"at"`
}

func (d *deployJob) printRefusal(c *console, prepared *parsegate.Deployment, proof *report.Report) {
	var drops []lockoutJSON
	kinds := slices.Clone(d.options.AllowDrop)
	for _, lockout := range prepared.Lockouts {
		packet := hex.EncodeToString(lockout.Packet)
		drops = append(drops, lockoutJSON{lockout.Kind, packet, lockout.Reason, lockout.Place})
		kinds = append(kinds, lockout.Kind)
	}
	switch {
	case c.json:
		c.printJSON(struct {
			*report.Report
			Changed bool          `json:"changed"`
			Drops   []lockoutJSON `json:"drops,omitempty"`
		}{proof, false, drops})
		return
	case len(drops) == 0:
		d.output.print(c, proof)
	default:
		c.printf("refused: enforcing would drop traffic that keeps a machine reachable\n")
		for i, lockout := range prepared.Lockouts {
			c.printf("  %s: %s at %s\n", lockout.What, strings.TrimSpace("reject "+lockout.Reason), lockout.Place)
			c.printf("    packet (%d bytes) %s\n", len(lockout.Packet), drops[i].Packet)
		}
		c.printf("accept these in the spec or, if %s does not depend on them, add: --allow-drop %s\n",
			cmp.Or(strings.Join(d.targets.devices, " or "), "the fleet"), strings.Join(kinds, ","))
	}
	for _, device := range d.targets.devices {
		c.printf("%s was not changed\n", device)
	}
}
