package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parsegate/parsegate/internal/manual"
	"github.com/parsegate/parsegate/internal/testenv"
)

// pageFiles lays out what every page may take for granted. A page starts in a directory that looks
// like a checkout, with these files at its top. $ROOT is the real checkout.
const pageFiles = `mkdir bin testdata && ln -s "$(command -v parsegate)" bin/ &&
cp -R "$ROOT/examples" . && cp -R "$ROOT/testdata/baselines" testdata/ &&
cp examples/edge/edge.p4 examples/edge/headers.p4 testdata/baselines/flowkey.p4 testdata/baselines/filter.p4 . &&
cp edge.p4 old.p4 && cp examples/edge/edge-buggy.p4 new.p4 && cp testdata/baselines/traffic/flowkey-varied.pcap traffic.pcap`

var (
	// harmless are the programs that a page's commands may run. Any other must be marked.
	harmless = []string{"parsegate", "clang", "gcc", "uname", "cat", "cd", "cp", "echo", "grep", "head", "ls", "mkdir", "sed", "tail"}
	// outwardFlags name a device or another host.
	outwardFlags = []string{"dev", "tx", "rx", "listen", "peer", "connect", "metrics"}
	// keepsState matches the commands whose effect on the shell must last.
	keepsState = regexp.MustCompile(`^(cd [^;&|]+$|[A-Z]+=)`)
	inlineCall = regexp.MustCompile("`((?:sudo )?parsegate [a-z][^`]*)`")
)

func markdownPages(t *testing.T) (pages []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(testenv.Root(t, pattern))
		pages = append(pages, found...)
	}
	if len(pages) == 0 {
		t.Fatal("found no pages")
	}
	return pages
}

// TestDocs runs the commands on each page. Package manual says how to mark those that it should not.
func TestDocs(t *testing.T) {
	for _, path := range markdownPages(t) {
		name, _ := filepath.Rel(testenv.Root(t), path)
		t.Run(strings.ReplaceAll(name, "/", "_"), func(t *testing.T) {
			t.Parallel()
			page := string(testenv.ReadFile(t, path))
			for _, inline := range inlineCall.FindAllStringSubmatch(page, -1) {
				if _, err := parseCall(strings.Fields(inline[1])); err != nil && strings.HasPrefix(err.Error(), "unknown") {
					t.Errorf("%s: %s: %v", name, inline[0], err)
				}
			}
			commands, err := manual.Commands(page)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			commands = slices.DeleteFunc(commands, func(command manual.Command) bool {
				run, err := screen(t, command)
				if err != nil {
					t.Errorf("%s:%d: %s\n%v", name, command.Line, command.Text, err)
				}
				return !run
			})
			if len(commands) > 0 {
				runPage(t, name, commands)
			}
		})
	}
}

// screen checks a command without running it, and says whether to run it.
func screen(t *testing.T, command manual.Command) (run bool, err error) {
	if err := checkUsage(command.Text); err != nil {
		return false, err
	}
	calls, _ := shellCalls(command.Text)
	run = command.NotRun == ""
	for _, words := range calls {
		switch words[0] {
		case "make":
			// These build and test the project, as this test's caller is doing.
			run, err = false, checkTargets(t, words[1:])
		case "go", "git":
			run = false
		}
		if err != nil {
			return false, err
		}
	}
	for _, words := range calls {
		if why := reachesOut(words); run && why != "" {
			return false, fmt.Errorf("it %s; mark its block with <!-- not run: WHY -->", why)
		}
	}
	return run, nil
}

func checkTargets(t *testing.T, words []string) error {
	makefile := string(testenv.ReadFile(t, testenv.Root(t, "Makefile")))
	for _, word := range words {
		if !strings.ContainsAny(word, "=") && word[0] != '-' && !strings.Contains(makefile, "\n"+word+":") {
			return fmt.Errorf("the Makefile has no target %s", word)
		}
	}
	return nil
}

// reachesOut says how a call could touch the machine outside the page's directory, if it could.
func reachesOut(words []string) string {
	if words[0] == "sudo" {
		words = words[1:]
	}
	if !slices.Contains(harmless, filepath.Base(words[0])) {
		return "runs " + words[0]
	}
	if i := slices.IndexFunc(words, filepath.IsAbs); i >= 0 && words[0] != "ls" {
		return "names " + words[i]
	}
	cmd, _ := parseCall(words)
	if cmd == nil {
		return ""
	}
	// Making a bundle is the one use of deploy that refuses a device.
	takesDevice := cmd.Flags().Lookup("dev") != nil && !cmd.Flags().Changed("bundle")
	if takesDevice || slices.ContainsFunc(outwardFlags, cmd.Flags().Changed) {
		return "uses a device or another host"
	}
	return ""
}

func TestDocsLeaveTheMachineAlone(t *testing.T) {
	for _, line := range []string{"sudo parsegate deploy a.p4 --dev eth0", "parsegate status", "parsegate bench a.p4 --tx a --rx b",
		"parsegate version | sudo tee x", "cp a /etc/", "echo $(reboot)"} {
		if run, err := screen(t, manual.Command{Text: line}); run || err == nil {
			t.Errorf("%s would be run or passed over", line)
		}
	}
}

func runPage(t *testing.T, page string, commands []manual.Command) {
	shell := newShell(t, fmt.Sprint(commands))
	state := "sudo() { \"$@\"; }\n"
	for _, command := range append([]manual.Command{{Text: pageFiles}}, commands...) {
		if strings.Contains(command.Text, "sudo ") && !testenv.HaveKernel(t) {
			t.Logf("%s:%d: not run without kernel access", page, command.Line)
			continue
		}
		output, status := shell.run(state + command.Text)
		fail := func(problem string) {
			t.Errorf("%s:%d: %s\n%s, in:\n%.2000s", page, command.Line, command.Text, problem, output)
		}
		if status != command.Exit {
			fail(fmt.Sprintf("exit status %d, not %d", status, command.Exit))
		} else if missing := command.Missing(output); len(missing) > 0 {
			fail(fmt.Sprintf("no lines like %q", missing))
		} else if differsFromObject.MatchString(output) && testenv.HaveKernel(t) && !kernelRan.MatchString(output) {
			fail("the kernel did not confirm the packet")
		}
		if keepsState.MatchString(command.Text) {
			state += command.Text + "\n"
		}
	}
}

var differsFromObject = regexp.MustCompile(`^not equivalent: .*\.o\b`)

func TestDocsLinkToFilesThatExist(t *testing.T) {
	link := regexp.MustCompile(`\]\(([\w./@-]+)(#[\w-]+)?\)`)
	for _, path := range markdownPages(t) {
		for _, found := range link.FindAllStringSubmatch(string(testenv.ReadFile(t, path)), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), found[1])); err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
			}
		}
	}
}

func TestEachCommandIsInTheDocs(t *testing.T) {
	page := string(testenv.ReadFile(t, testenv.Root(t, "docs", "commands.md")))
	for _, cmd := range subcommands(rootCommand(&console{})) {
		if !regexp.MustCompile("(?m)^\\| [^|]*`" + cmd.Name() + "\\b").MatchString(page) {
			t.Errorf("docs/commands.md has no row for %s", cmd.Name())
		}
	}
}

// kernelRan matches what a result says of a test run that went as predicted.
var kernelRan = regexp.MustCompile(` in the kernel|a kernel test run of each side shows|is as predicted`)
