package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/terminal"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// execute runs a command line in this process.
func execute(args ...string) (code exitCode, output string) {
	var both bytes.Buffer
	code = run(&console{out: &both, log: &both}, args)
	return code, both.String()
}

// withCommand makes command the only one for the rest of the test.
func withCommand(t *testing.T, command func(*console) *cobra.Command) {
	saved := tasks
	t.Cleanup(func() { tasks = saved })
	tasks = []task{{"Test", []newCommand{command}}}
}

type work = func(context.Context, func(parsegate.Stats)) (bool, error)

func TestNothingButAnAnswerEndsInZeroOrOne(t *testing.T) {
	panics := func(context.Context, func(parsegate.Stats)) (bool, error) { panic("boom") }
	deaf := func(context.Context, func(parsegate.Stats)) (bool, error) { <-t.Context().Done(); return true, nil }
	limited := func(l limits, w work) func(*console) error {
		return func(c *console) error { _, err := within(c, l, w); return err }
	}
	for name, test := range map[string]struct {
		run  func(*console) error
		want string
	}{
		"panic":         {func(*console) error { panic("boom") }, "internal error, please report it: boom"},
		"panic in work": {limited(limits{}, panics), "internal error, please report it: boom"},
		"time":          {limited(limits{Limits: watchdog.Limits{Timeout: time.Millisecond}}, deaf), "time limit of 1ms"},
		"memory":        {limited(limits{Limits: watchdog.Limits{Memory: 1 << 20}}, deaf), "memory budget of 1M"},
	} {
		t.Run(name, func(t *testing.T) {
			withCommand(t, func(c *console) *cobra.Command {
				return &cobra.Command{Use: "try", RunE: func(*cobra.Command, []string) error { return test.run(c) }}
			})
			code, output := execute("try", "--json")
			if code != exitUndecided || !strings.Contains(output, test.want) || !strings.Contains(output, `"outcome":"undecided"`) {
				t.Errorf("%v: %s", code, output)
			}
		})
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestLostResultIsAnError(t *testing.T) {
	var log bytes.Buffer
	if code := run(&console{out: fullDisk{}, log: &log}, []string{"version"}); code != exitMachine || !strings.Contains(log.String(), "no space") {
		t.Errorf("%v: %s", code, &log)
	}
}

func TestInterruptStopsAtOnce(t *testing.T) {
	dir := t.TempDir()
	spec := filepath.Join(dir, "spec.p4")
	if err := syscall.Mkfifo(spec, 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "parsegate", "build", spec, "-o", filepath.Join(dir, "spec.o"))
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	// Opening returns once the command is reading, which it then does for ever.
	pipe, err := os.OpenFile(spec, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = pipe.Close() }()
	if err := command.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	exit, ok := errors.AsType[*exec.ExitError](command.Wait())
	if !ok || exit.ExitCode() == int(exitFails) {
		t.Errorf("ended with %v", command.ProcessState)
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("left behind: %v", files)
	}
}

func TestStatusLineIsErased(t *testing.T) {
	var screen bytes.Buffer
	if status := newStatusLine(&screen); status.Screen != nil {
		t.Error("a buffer is taken for a terminal")
	}
	status := statusLine{Line: terminal.Line{Screen: &screen}, start: time.Now()}
	status.show(&parsegate.Stats{Phase: "searching", States: 7})
	status.Clear()
	if got := screen.String(); !strings.Contains(got, "searching: 7 states") || !strings.HasSuffix(got, "\r\x1b[K") {
		t.Errorf("%q", got)
	}
}
