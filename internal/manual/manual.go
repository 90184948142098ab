// Package manual finds the commands that a Markdown page shows, so that a test can run them.
//
// A block of code holds commands if it is fenced as sh or console, or if a line of it has a prompt
// or runs parsegate. After a prompt, the lines that follow are output. Comments in front of a
// block, which readers do not see, say how to run it:
//
//	<!-- not run: WHY -->        none of its commands is run
//	<!-- not run 2 3: WHY -->    its second and third are not
//	<!-- exit: 0 1 -->           their exit statuses, if the output shown does not tell
//	<!-- before: COMMAND -->     a command that prepares for them
package manual

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Command is a line of shell on a page.
type Command struct {
	Line int
	Text string
	// Shown is the output on the page, and Exit the status that goes with it.
	Shown []string
	Exit  int
	// NotRun is why the command is not to be run, if it is not.
	NotRun string
	// Hidden says that the command is in a comment.
	Hidden bool
}

type block struct {
	firstLine int
	language  string
	lines     []string
	marks     []mark
}

type mark struct{ kind, numbers, text string }

var (
	markLine    = regexp.MustCompile(`^\s*<!-- (not run|exit|before)((?: \d+)*): (.+) -->$`)
	prompt      = regexp.MustCompile(`^\w*\$ +`)
	commandLine = regexp.MustCompile(`^\w*\$ |(^|\| |sudo |netns exec \S+ )(bin/)?parsegate `)
	failure     = regexp.MustCompile(`^(found|not equivalent|unsafe|fails|\d+ findings?)\b`)
)

// Commands gives a page's commands in order.
func Commands(page string) (commands []Command, err error) {
	for _, b := range blocks(strings.Split(page, "\n")) {
		found, err := b.applyMarks(b.commands())
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", b.firstLine, err)
		}
		commands = append(commands, found...)
	}
	return commands, nil
}

func blocks(lines []string) (found []block) {
	var marks []mark
	inParagraph := false
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		b := block{firstLine: i + 1, marks: marks}
		if m := markLine.FindStringSubmatch(lines[i]); m != nil {
			marks, inParagraph = append(marks, mark{m[1], m[2], m[3]}), false
			continue
		} else if language, fenced := strings.CutPrefix(line, "```"); fenced {
			b.language, b.firstLine = language, i+2
			for i++; i < len(lines) && strings.TrimSpace(lines[i]) != "```"; i++ {
				b.lines = append(b.lines, strings.TrimSpace(lines[i]))
			}
		} else if line != "" && !inParagraph && strings.HasPrefix(lines[i], "    ") {
			for ; i < len(lines) && strings.HasPrefix(lines[i], "    "); i++ {
				b.lines = append(b.lines, strings.TrimSpace(lines[i]))
			}
			i--
		} else {
			inParagraph = line != ""
			continue
		}
		found, marks, inParagraph = append(found, b), nil, false
	}
	return found
}

func (b block) commands() (commands []Command) {
	if b.language != "sh" && b.language != "console" && !slices.ContainsFunc(b.lines, commandLine.MatchString) {
		return nil
	}
	prompted := slices.ContainsFunc(b.lines, prompt.MatchString)
	for i := 0; i < len(b.lines); i++ {
		switch line := b.lines[i]; {
		case line == "" || line[0] == '#':
		case !prompted || prompt.MatchString(line):
			command := Command{Line: b.firstLine + i, Text: prompt.ReplaceAllString(line, "")}
			for ; strings.HasSuffix(command.Text, `\`) && i+1 < len(b.lines); i++ {
				command.Text = strings.TrimSuffix(command.Text, `\`) + b.lines[i+1]
			}
			commands = append(commands, command)
		case len(commands) > 0:
			last := &commands[len(commands)-1]
			last.Shown = append(last.Shown, line)
			if failure.MatchString(last.Shown[0]) {
				last.Exit = 1
			}
		}
	}
	return commands
}

func (b block) applyMarks(commands []Command) ([]Command, error) {
	var before []Command
	for _, m := range b.marks {
		if len(commands) == 0 {
			return nil, fmt.Errorf("%q marks a block without commands", m.kind)
		}
		switch m.kind {
		case "before":
			before = append(before, Command{Line: b.firstLine, Text: m.text, Hidden: true})
		case "exit":
			statuses := strings.Fields(m.text)
			if len(statuses) != len(commands) {
				return nil, fmt.Errorf("%d exit statuses for %d commands", len(statuses), len(commands))
			}
			for i, status := range statuses {
				exit, err := strconv.Atoi(status)
				if err != nil {
					return nil, err
				}
				commands[i].Exit = exit
			}
		default:
			for i := range commands {
				if m.numbers == "" || slices.Contains(strings.Fields(m.numbers), strconv.Itoa(i+1)) {
					commands[i].NotRun = m.text
				}
			}
		}
	}
	return append(before, commands...), nil
}

// Missing gives the lines that are shown but are not in output. A line need only begin alike, the
// width of spaces does not count, and an ellipsis stands for anything.
func (c Command) Missing(output string) (missing []string) {
	loosen := strings.NewReplacer(" ", " +", "…", ".*", `\.\.\.`, ".*")
	for _, line := range c.Shown {
		pattern := loosen.Replace(regexp.QuoteMeta(strings.Join(strings.Fields(line), " ")))
		if !regexp.MustCompile(`(?m)^[ \t]*` + pattern).MatchString(output) {
			missing = append(missing, line)
		}
	}
	return missing
}
