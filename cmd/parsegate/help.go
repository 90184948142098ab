package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

type newCommand = func(*console) *cobra.Command

// task is a group of commands in the help text.
type task struct {
	title    string
	commands []newCommand
}

// tasks has every command, in the order of the help text.
var tasks = []task{
	{"Prove a program, spec or design that you have", []newCommand{auditCommand, checkCommand, verifyCommand}},
	{"Start a spec and compile it", []newCommand{initCommand, buildCommand}},
	{"Look into a parser", []newCommand{parseCommand, showCommand, genCommand}},
	{"Run on a device", []newCommand{
		nicsCommand, deployCommand, setCommand, statusCommand, confirmCommand, rollbackCommand, detachCommand,
	}},
	{"Test and measure", []newCommand{replayCommand, benchCommand, conformCommand, difftestCommand}},
	{"Check a network", []newCommand{interopCommand, reachCommand}},
	{"Set up", []newCommand{versionCommand, completionCommand, manCommand}},
}

const exitStatuses = `0 holds or done, 1 does not hold, 2 bad input or usage, 3 undecided,
4 this machine cannot (privilege, kernel, device).`

// helpWidth is where the descriptions of flags wrap.
const helpWidth = 120

// addTasks adds the commands, with their help and their completions.
func addTasks(root *cobra.Command, c *console) {
	for _, t := range tasks {
		root.AddGroup(&cobra.Group{ID: t.title, Title: t.title})
		for _, command := range t.commands {
			cmd := command(c)
			cmd.GroupID = t.title
			root.AddCommand(cmd)
		}
	}
	for _, cmd := range allCommands(root) {
		cmd.Flags().SortFlags = false
		completeChoices(cmd)
	}
	root.SetHelpCommand(helpCommand())
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { c.printf("%s", helpText(cmd)) })
}

// helpCommand differs from cobra's in that an unknown topic is an error.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "help [COMMAND]",
		Short:  "Explain a command",
		Hidden: true,
		RunE: func(help *cobra.Command, args []string) error {
			cmd, rest, err := help.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				return usageError(cmd, fmt.Errorf("unknown command %q", rest[0]))
			}
			return cmd.Help()
		},
	}
}

// allCommands gives cmd and the commands below it that help shows.
func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range subcommands(cmd) {
		all = append(all, allCommands(sub)...)
	}
	return all
}

func subcommands(cmd *cobra.Command) (shown []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			shown = append(shown, sub)
		}
	}
	return shown
}

func helpText(cmd *cobra.Command) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n\nUsage:\n  %s\n", description(cmd), synopsis(cmd))
	if cmd.HasExample() {
		fmt.Fprintf(&text, "\nExamples:\n%s\n", cmd.Example)
	}
	listCommands(&text, cmd)
	fmt.Fprintf(&text, "\nFlags:\n%s", flagsOf(cmd).FlagUsagesWrapped(helpWidth))
	if !cmd.HasParent() {
		fmt.Fprintf(&text, "\nExit status: %s\n", exitStatuses)
	}
	if cmd.HasSubCommands() {
		fmt.Fprintf(&text, "\n'%s COMMAND --help' says more.\n", cmd.CommandPath())
	}
	return text.String()
}

func listCommands(text *strings.Builder, cmd *cobra.Command) {
	for i, sub := range subcommands(cmd) {
		if i == 0 || sub.GroupID != subcommands(cmd)[i-1].GroupID {
			fmt.Fprintf(text, "\n%s:\n", groupTitle(sub))
		}
		fmt.Fprintf(text, "  %-12s%s\n  %-12s  $ %s\n", sub.Name(), sub.Short, "", firstExample(sub))
	}
}

func groupTitle(cmd *cobra.Command) string {
	if cmd.GroupID == "" {
		return "Commands"
	}
	return cmd.GroupID
}

func description(cmd *cobra.Command) string {
	if cmd.Long == "" {
		return cmd.Short + "."
	}
	return cmd.Long
}

func synopsis(cmd *cobra.Command) string {
	if cmd.HasSubCommands() {
		return cmd.CommandPath() + " COMMAND [flags]"
	}
	return cmd.UseLine()
}

// firstExample gives the first line of a command's examples, or of those of its first subcommand.
func firstExample(cmd *cobra.Command) string {
	if !cmd.HasExample() && cmd.HasSubCommands() {
		return firstExample(subcommands(cmd)[0])
	}
	line, _, _ := strings.Cut(cmd.Example, "\n")
	return strings.TrimSpace(line)
}

// flagsOf gives a command's own flags in the order of their declaration, and then the common ones.
func flagsOf(cmd *cobra.Command) *pflag.FlagSet {
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	return cmd.Flags()
}
