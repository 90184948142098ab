package graph

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/parsegate/parsegate/ebpf/object"
	"github.com/parsegate/parsegate/equiv/ir"
	"github.com/parsegate/parsegate/internal/diag"
)

// Lines finds the source text at an automaton's positions.
type Lines struct {
	text map[diag.Pos]string // by file and line, with no column
}

// ReadLines takes a spec's lines from its files, and an object's from its line information.
func ReadLines(a *ir.Automaton) Lines {
	lines := Lines{map[diag.Pos]string{}}
	for _, source := range a.Sources {
		if a.Traits.Instructions {
			lines.addObject(source)
			continue
		}
		for i, line := range strings.Split(strings.TrimPrefix(string(source.Data), "\ufeff"), "\n") {
			lines.text[diag.Pos{File: source.Name, Line: i + 1}] = line
		}
	}
	return lines
}

// addObject leaves out what it cannot read: the lines only adorn a report.
func (l Lines) addObject(source ir.Source) {
	o, err := object.Read(source.Name, source.Data)
	if err != nil {
		return
	}
	for _, definition := range o.Programs() {
		program, err := o.AnyProgram(definition.Name)
		if err != nil {
			continue
		}
		for _, instruction := range program.Instructions {
			l.text[diag.Pos{File: instruction.Pos.File, Line: instruction.Pos.Line}] = instruction.Line
		}
	}
}

func (l Lines) raw(pos diag.Pos) string { return l.text[diag.Pos{File: pos.File, Line: pos.Line}] }

// At gives the line that pos points into, fit to print, or "".
func (l Lines) At(pos diag.Pos) string { return Printable(l.raw(pos)) }

var (
	selectCase = regexp.MustCompile(`^([^;{}]+?)\s*:\s*\w+\s*;`)
	// mapCase is a value in a map of a parse graph.
	mapCase = regexp.MustCompile(`^(\d\w*|b[01x]+)(?:\s*,\s*\w+)*\s*:\s*[A-Za-z][\w-]*\s*(?:[,}#]|$)`)
)

// Case gives the keyset of the select case that starts at pos, or "".
func (l Lines) Case(pos diag.Pos) string {
	line := l.raw(pos)
	if pos.Column < 1 || pos.Column > len(line) {
		return ""
	}
	if match := selectCase.FindStringSubmatch(line[pos.Column-1:]); match != nil && strings.Count(match[1], "?") == 0 {
		return Printable(match[1])
	}
	if match := mapCase.FindStringSubmatch(line[pos.Column-1:]); match != nil {
		return match[1]
	}
	return ""
}

// Printable puts text on one line, with nothing in it that a terminal would obey.
func Printable(text string) string {
	isGap := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\ufffd"), isGap), " ")
}
