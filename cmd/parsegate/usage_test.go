package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/parsegate/parsegate/internal/testenv"
)

// shellCalls gives the words of each simple command in a line of shell, without running any.
// What a variable or a substitution would give is "1".
func shellCalls(line string) (calls [][]string, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil, err
	}
	config := &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return " "
			}
			return "1"
		}),
		CmdSubst:  func(w io.Writer, _ *syntax.CmdSubst) error { _, err := io.WriteString(w, "1"); return err },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "1", nil },
	}
	for node := range syntax.Preorder(file) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			words, err := expand.Fields(config, call.Args...)
			if err != nil {
				return nil, err
			}
			calls = append(calls, words)
		}
	}
	return calls, nil
}

// wrapper matches what may stand in front of parsegate in a command that runs it.
var wrapper = regexp.MustCompile(`^(sudo ?)?(ip netns exec \S+)?$`)

// parseCall holds a call of parsegate to the command tree. It gives nil for another program's.
func parseCall(words []string) (*cobra.Command, error) {
	at := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == "parsegate" })
	if at < 0 || !wrapper.MatchString(strings.Join(words[:at], " ")) {
		return nil, nil
	}
	root := rootCommand(&console{})
	root.InitDefaultHelpCmd()
	cmd, rest, err := root.Find(words[at+1:])
	if err != nil {
		return nil, err
	}
	flagsOf(cmd)
	return cmd, cmd.ParseFlags(rest)
}

// checkUsage holds the commands, flags and number of operands in a line of shell to the command tree.
func checkUsage(line string) error {
	calls, err := shellCalls(line)
	for _, words := range calls {
		cmd, callErr := parseCall(words)
		// A variable may hold flags, and so stand for any number of words.
		if cmd != nil && callErr == nil && !cmd.Flags().Changed("help") && !slices.Contains(cmd.Flags().Args(), "1") {
			callErr = cmd.ValidateArgs(cmd.Flags().Args())
		}
		err = errors.Join(err, callErr)
	}
	return err
}

func TestUsageCheckFindsMistakes(t *testing.T) {
	for _, line := range []string{"parsegate chek a b", "sudo parsegate check a b --al", "parsegate check a",
		"cat a | parsegate check a b --compare all", "source <(parsegate completion)"} {
		if checkUsage(line) == nil {
			t.Errorf("%s: no error", line)
		}
	}
}

func TestEachCommandHasAnExample(t *testing.T) {
	_, overview := execute("--help")
	for _, cmd := range allCommands(rootCommand(&console{}))[1:] {
		if !strings.Contains(firstExample(cmd), cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if !cmd.Parent().HasParent() && !strings.Contains(overview, "$ "+firstExample(cmd)+"\n") {
			t.Errorf("--help has no example of %s", cmd.Name())
		}
		if err := checkUsage(cmd.Example); err != nil {
			t.Errorf("the examples of %s: %v", cmd.CommandPath(), err)
		}
	}
}

// otherMeanings are the flags that differ on purpose: these commands take a parser as an option,
// not as an operand, a network has routers, and a history can be made live.
var otherMeanings = []string{"reach --parser", "tcp --parser", "script --parser", "reach --at", "history --live"}

// valueKind says roughly what a flag takes.
func valueKind(flag *pflag.Flag) string {
	placeholder, _ := pflag.UnquoteUsage(flag)
	switch {
	case flag.Value.Type() == "bool":
		return "no value"
	case strings.Contains(placeholder, "|"):
		return "a choice"
	case strings.Contains(placeholder, "="):
		return "a pair"
	case strings.HasPrefix(placeholder, "FILE") || placeholder == "DIR":
		return "a path"
	}
	return placeholder
}

func TestFlagsMeanTheSameEverywhere(t *testing.T) {
	type use struct{ command, shape string }
	first := map[string]use{}
	for _, cmd := range allCommands(rootCommand(&console{})) {
		hold := func(name, shape string) {
			if earlier, seen := first[name]; !seen {
				first[name] = use{cmd.Name(), shape}
			} else if earlier.shape != shape {
				t.Errorf("%s: %s has %s, but %s has %s", name, earlier.command, earlier.shape, cmd.Name(), shape)
			}
		}
		flagsOf(cmd).VisitAll(func(flag *pflag.Flag) {
			if flag.Hidden || slices.Contains(otherMeanings, cmd.Name()+" --"+flag.Name) {
				return
			}
			hold("--"+flag.Name, fmt.Sprintf("%s and the short form %q", valueKind(flag), flag.Shorthand))
			if flag.Shorthand != "" {
				hold("-"+flag.Shorthand, flag.Name)
			}
		})
	}
}

func TestManPagesHaveEveryFlag(t *testing.T) {
	dir := t.TempDir()
	if code, output := execute("man", dir); code != exitDone {
		t.Fatal(output)
	}
	pages, _ := filepath.Glob(filepath.Join(dir, "*.1"))
	man := exec.Command(testenv.NeedTool(t, "man"), append([]string{"--warnings", "-l"}, pages...)...)
	var warnings strings.Builder
	man.Env, man.Stderr = append(os.Environ(), "MANWIDTH=400", "LC_ALL=C.UTF-8"), &warnings
	output, err := man.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%v\n%s", err, &warnings)
	}
	for _, cmd := range allCommands(rootCommand(&console{})) {
		heading := regexp.QuoteMeta(strings.ToUpper(pageName(cmd)) + "(1)")
		page := regexp.MustCompile(`(?ms)^` + heading + `.*?^EXIT STATUS`).FindString(string(output))
		wanted := slices.Collect(strings.Lines(cmd.Example))
		flagsOf(cmd).VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden {
				wanted = append(wanted, "--"+flag.Name)
			}
		})
		for _, text := range wanted {
			if !strings.Contains(page, strings.TrimSpace(text)) {
				t.Errorf("%s(1) lacks %q", pageName(cmd), text)
			}
		}
	}
}
