package main

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/capture"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/terminal"
	"github.com/parsegate/parsegate/xdp/deploy"
	"github.com/parsegate/parsegate/xdp/metrics"
)

// statusJob is the flags of status.
type statusJob struct {
	targets          targetFlags
	watch            time.Duration
	metrics, samples string
}

func statusCommand(c *console) *cobra.Command {
	s := new(statusJob)
	cmd := &cobra.Command{
		Use:   "status [--dev IF]",
		Short: "Show what is attached, its proof and its counters",
		Long: `Show the parser on a device, or on every device that has one: what was proven of it, whether the
kernel still runs that program, and its counters by reject reason. The exit status is 1 if
anything is amiss.`,
		Example: `  sudo parsegate status --dev eth0 --watch
  sudo parsegate status --dev eth0 --samples rejects.pcap
  sudo parsegate status --metrics 9435`,
		Args: operands(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case cmd.Flags().Changed("watch") && s.watch <= 0:
				return usageError(cmd, errors.New("--watch takes a positive time, such as --watch=5s"))
			case s.metrics != "":
				return s.serve(c)
			case s.samples == "":
				return s.show(c)
			}
			if err := s.targets.need(cmd); err != nil {
				return err
			}
			return s.writeSamples(c)
		},
	}
	s.targets.add(cmd)
	flags := cmd.Flags()
	flags.DurationVar(&s.watch, "watch", 0, "show it again every `TIME`, with rates, until interrupted")
	flags.Lookup("watch").NoOptDefVal = "1s"
	flags.StringVar(&s.metrics, "metrics", "",
		"serve Prometheus metrics at `[HOST:]PORT`, on loopback unless HOST is given")
	flags.StringVar(&s.samples, "samples", "", "write the sampled rejects to `FILE.pcap`")
	cmd.MarkFlagsMutuallyExclusive("watch", "metrics", "samples")
	return cmd
}

func (s *statusJob) read() ([]*deploy.Status, error) {
	if len(s.targets.devices) == 0 {
		return deploy.Statuses(s.targets.stateDir)
	}
	return s.targets.group().Status()
}

func (s *statusJob) show(c *console) error {
	earlier, then := map[string]*deploy.Status{}, time.Now()
	for {
		all, err := s.read()
		if err != nil {
			return err
		}
		seconds := time.Since(then).Seconds()
		then = time.Now()
		if c.json {
			s.printJSON(c, all)
		} else {
			s.printText(c, all, earlier, seconds)
		}
		if s.watch > 0 && c.outErr == nil {
			time.Sleep(s.watch)
			continue
		}
		if slices.ContainsFunc(all, func(status *deploy.Status) bool { return len(status.Problems) > 0 }) {
			return exitFails
		}
		return nil
	}
}

func (s *statusJob) printJSON(c *console, all []*deploy.Status) {
	if len(s.targets.devices) == 1 {
		c.printJSON(struct {
			versioned
			*deploy.Status
		}{currentVersion, all[0]})
		return
	}
	c.printJSON(struct {
		versioned
		Devices []*deploy.Status `json:"devices"`
	}{currentVersion, all})
}

// printText takes what each device showed so many seconds earlier, and brings that up to date.
func (s *statusJob) printText(c *console, all []*deploy.Status, earlier map[string]*deploy.Status, seconds float64) {
	const clearScreen = "\x1b[H\x1b[2J"
	if s.watch > 0 && terminal.Is(c.out) {
		c.printf(clearScreen)
	}
	if len(all) == 0 {
		c.printf("nothing is deployed from %s\n", s.targets.stateDir)
	}
	for _, status := range all {
		s.printStatus(c, status)
		printCounters(c, status, earlier[status.Device], seconds)
		earlier[status.Device] = status
	}
}

func (s *statusJob) printStatus(c *console, status *deploy.Status) {
	current := status.Current
	switch {
	case current != nil:
		c.printf("%s: %s\n", status.Device, current)
	case len(status.Problems) > 0:
		c.printf("%s: the deployment cannot be read\n", status.Device)
	default:
		c.printf("%s: nothing is deployed\n", status.Device)
	}
	if status.OtherOwner != "" {
		c.row("other owner", "%s", status.OtherOwner)
	}
	for _, problem := range status.Problems {
		c.row("PROBLEM", "%s", problem)
	}
	if current == nil {
		return
	}
	if status.Matches {
		since := current.AttachedAt.Format(time.DateTime)
		c.row("kernel", "runs the proven program (id %d, tag %s) since %s", current.ProgramID, current.Tag, since)
	}
	if status.Cause != "" {
		c.row("origin", "%s", status.Cause)
	}
	confirm := deploy.Target{Device: status.Device, StateDir: s.targets.stateDir}.Command("confirm")
	switch {
	case status.Deadline.IsZero():
	case !status.Attached:
		c.row("unconfirmed", "a restore discards it")
	case status.TimerDied:
		c.row("unconfirmed", "a boot discards it unless you run: %s", confirm)
	default:
		c.row("unconfirmed", "rolled back at %s unless you run: %s", status.Deadline.Format(time.TimeOnly), confirm)
	}
	printSets(c, status.Sets)
	if s.watch == 0 {
		printDetails(c, status)
	}
}

func printDetails(c *console, status *deploy.Status) {
	current := status.Current
	checker := current.Solver
	if current.Obligations.Solver != "" {
		checker = current.Obligations.String()
	}
	c.row("proof", "against %s, re-checked by %s", cmp.Or(current.Reference, current.Source), checker)
	for _, list := range []struct {
		label string
		lines []string
	}{{"compared", current.Compared}, {"not compared", current.NotCompared}, {"notes", current.Notes}} {
		for _, line := range list.lines {
			c.row(list.label, "%s", line)
			list.label = ""
		}
	}
	switch {
	case status.NextID != 0:
		c.row("next", "%s (id %d)", cmp.Or(current.NextSource, "a program set by hand"), status.NextID)
	case status.Attached && current.Variant != nil && current.Variant.Next:
		c.row("next", "none is set, so packets go to the network stack")
	}
	if len(status.SharesWith) > 0 {
		c.row("shares with", "%s", strings.Join(status.SharesWith, ", "))
	}
	if status.Maps != "" {
		c.row("maps", "%s", status.Maps)
	}
	if len(status.History) > 0 {
		c.row("rollback to", "%s", status.History[0])
	}
}

// printCounters adds rates if earlier, from so many seconds before, is about the same program.
func printCounters(c *console, status, earlier *deploy.Status, seconds float64) {
	now := status.Counters
	if now == nil {
		if status.Current != nil && status.Current.Variant == nil {
			c.row("counters", "none: an object is attached as it is")
		}
		return
	}
	var before deploy.Counters
	rates := earlier != nil && earlier.Counters != nil && earlier.Current.ProgramID == status.Current.ProgramID
	if rates {
		before = *earlier.Counters
	}
	line := func(label string, count, old uint64, what string) {
		if rates {
			c.row(label, "%12d %10.0f/s  %s", count, float64(count-old)/seconds, what)
		} else {
			c.row(label, "%12d  %s", count, what)
		}
	}
	line("accepted", now.Accepted, before.Accepted, "packets")
	fate := "packets, passed all the same"
	if status.Current.Enforces() {
		fate = "packets, dropped"
	}
	line("rejected", now.TotalRejected(), before.TotalRejected(), fate)
	for _, reason := range slices.Sorted(maps.Keys(now.Rejected)) {
		line("", now.Rejected[reason], before.Rejected[reason], reason)
	}
	printClasses(c, now, &before, seconds)
}

func (s *statusJob) serve(c *console) error {
	if _, err := s.read(); err != nil {
		return err
	}
	listener, err := metrics.Listen(s.metrics)
	if err != nil {
		return err
	}
	c.notef("serving http://%s/metrics", listener.Addr())
	server := http.Server{Handler: metrics.Handler(s.read), ReadHeaderTimeout: 10 * time.Second}
	err = server.Serve(listener)
	return diag.Machinef("cannot serve metrics: %w", err)
}

func (s *statusJob) writeSamples(c *console) error {
	samples, err := s.targets.group().Samples()
	if err != nil {
		return err
	}
	var packets []capture.Packet
	reasons := []string{}
	for _, sample := range samples {
		packets = append(packets, capture.Packet{Time: sample.Time, Data: sample.Data, WireLength: sample.Length})
		reasons = append(reasons, sample.Reason)
	}
	var contents bytes.Buffer
	if err := cmp.Or(c.expect(s.samples), capture.WritePackets(&contents, packets...)); err != nil {
		return err
	}
	// The frames are other people's traffic, so a new file is for its owner alone.
	c.files.Add(atomicfile.File{Path: s.samples, Data: contents.Bytes(), Private: true})
	err = c.files.Commit()
	switch {
	case err != nil:
		return err
	case c.json:
		c.printJSON(struct {
			versioned
			File    string   `json:"file"`
			Packets int      `json:"packets"`
			Reasons []string `json:"reasons"`
		}{currentVersion, s.samples, len(samples), reasons})
	default:
		c.printf("wrote %s: %d rejected packets\n", outputName(s.samples), len(samples))
	}
	return nil
}
