// Command parsegate proves, compiles and deploys packet parsers. This package holds only
// flags and printing; the work is done by the packages that it calls.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/parsegate/parsegate"
	"github.com/parsegate/parsegate/internal/atomicfile"
	"github.com/parsegate/parsegate/internal/diag"
	"github.com/parsegate/parsegate/internal/watchdog"
)

// exitCode is an error that ends a command whose result is already printed.
type exitCode int

const (
	exitDone exitCode = iota
	exitFails
	exitBadInput
	exitUndecided
	exitMachine
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// An interrupt keeps its default action and so stops the process at once. atomicfile holds it back
// while there are temporary files, and a command that holds a device catches it itself.
func main() {
	code := run(&console{in: os.Stdin, out: os.Stdout, log: os.Stderr}, os.Args[1:])
	atomicfile.Finish()
	os.Exit(int(code))
}

func run(c *console, args []string) (code exitCode) {
	defer func() {
		if cause := recover(); cause != nil {
			code = c.fail(watchdog.InternalError(cause))
		}
	}()
	root := rootCommand(c)
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		c.command = cmd
		if err := refuseLostValues(cmd, args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
	err := root.ExecuteContext(context.Background())
	if err != nil && !errors.As(err, &code) {
		return c.fail(err)
	}
	if c.outErr != nil {
		return c.fail(&diag.MachineError{Message: "cannot write the result: " + c.outErr.Error()})
	}
	return code
}

func rootCommand(c *console) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "parsegate",
		Short: "Prove what a packet parser does, or show the packet on which it goes wrong",
		Long: `parsegate proves what a parser does on every packet, or shows the packet on which it goes wrong.
It reads XDP and TC objects, P4 and Verilog. From P4 it also compiles XDP, TC and Verilog, proves
the result, and deploys it.`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetIn(c.in)
	root.SetOut(c.out)
	root.SetErr(c.log)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().BoolVar(&c.json, "json", false, "print the result as JSON")
	addTasks(root, c)
	return root
}

// codeOf gives the exit code for a kind of error.
func codeOf(err error) exitCode {
	if _, ok := errors.AsType[*diag.MachineError](err); ok {
		return exitMachine
	}
	if _, ok := errors.AsType[*diag.LimitError](err); ok {
		return exitUndecided
	}
	if _, ok := errors.AsType[*parsegate.SSHError](err); ok {
		return exitFails
	}
	return exitBadInput
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\nsee '%s --help'", err, synopsis(cmd), cmd.CommandPath())
}

// operands checks that a command has from least to most operands, and shows its usage if not.
func operands(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, errors.New("missing operand"))
		case len(args) > most:
			return usageError(cmd, fmt.Errorf("unexpected operand %q", args[most]))
		}
		return nil
	}
}
